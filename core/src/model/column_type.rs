//! The types that a column of a table can have.

use arrow::datatypes::{DataType, TimeUnit};

/// Every match on this is exhaustive, so a new type does not compile until each engine has a form for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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
