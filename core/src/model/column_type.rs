//! The types that a column of a table can have.

use arrow::datatypes::{DataType, TimeUnit};

/// Every match on this is exhaustive, so a new type does not compile until each engine has a form for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ColumnType {
    Text,
    Integer,
    Float,
    Boolean,
    /// Microseconds since 1970 in UTC.
    Time,
}

impl ColumnType {
    /// Its name in the docs and in `sessift columns`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Integer => "integer",
            Self::Float => "float",
            Self::Boolean => "boolean",
            Self::Time => "time",
        }
    }

    /// The type that an archive stores it as.
    pub fn in_arrow(self) -> DataType {
        match self {
            Self::Text => DataType::Utf8,
            Self::Integer => DataType::Int64,
            Self::Float => DataType::Float64,
            Self::Boolean => DataType::Boolean,
            Self::Time => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        }
    }
}

/// One value of a column. A time is its microseconds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cell<'a> {
    Null,
    Text(&'a str),
    Integer(i64),
    Float(f64),
    Boolean(bool),
}

impl Cell<'_> {
    /// The length of its text.
    pub fn bytes(self) -> usize {
        if let Self::Text(text) = self { text.len() } else { 0 }
    }
}

macro_rules! cell_from {
    ($($variant:ident($value:ty)),*) => {$(
        impl<'a> From<Option<$value>> for Cell<'a> {
            #[inline]
            fn from(value: Option<$value>) -> Self {
                value.map_or(Self::Null, Self::$variant)
            }
        }
    )*};
}

cell_from!(Text(&'a str), Integer(i64), Float(f64), Boolean(bool));
