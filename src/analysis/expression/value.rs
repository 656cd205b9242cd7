//! Types and single values, and how they go into and out of polars' columns.

use std::fmt;

use polars::prelude::*;

use crate::model::ColumnType;

/// The four kinds of time are all held as whole microseconds, in every engine, so that no time zone can touch them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Type {
    /// A bare `NULL`, which fits anywhere.
    Null,
    Boolean,
    Integer,
    Float,
    Text,
    /// Since 1970 in UTC.
    Time,
    /// The time at which the day starts.
    Date,
    /// Since midnight.
    Clock,
    Interval,
    /// Only polars' own functions make and take these.
    List,
}

impl Type {
    pub fn of(data_type: &DataType) -> Option<Self> {
        Some(match data_type {
            DataType::Null => Self::Null,
            DataType::Boolean => Self::Boolean,
            DataType::String => Self::Text,
            DataType::Datetime(..) => Self::Time,
            DataType::Date => Self::Date,
            DataType::Time => Self::Clock,
            DataType::Duration(_) => Self::Interval,
            DataType::List(_) => Self::List,
            number if number.is_integer() => Self::Integer,
            number if number.is_float() => Self::Float,
            _ => return None,
        })
    }

    pub(super) fn held_as(self) -> DataType {
        match self {
            Self::Null | Self::Boolean => DataType::Boolean,
            Self::Float => DataType::Float64,
            Self::Text => DataType::String,
            Self::List => DataType::List(Box::new(DataType::String)),
            Self::Integer | Self::Time | Self::Date | Self::Clock | Self::Interval => DataType::Int64,
        }
    }
}

impl From<ColumnType> for Type {
    fn from(kind: ColumnType) -> Self {
        match kind {
            ColumnType::Text => Self::Text,
            ColumnType::Integer => Self::Integer,
            ColumnType::Float => Self::Float,
            ColumnType::Boolean => Self::Boolean,
            ColumnType::Time => Self::Time,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Null => "null",
            Self::Boolean => "a boolean",
            Self::Integer => "an integer",
            Self::Float => "a float",
            Self::Text => "text",
            Self::Time => "a time",
            Self::Date => "a date",
            Self::Clock => "a time of day",
            Self::Interval => "an interval",
            Self::List => "a list",
        })
    }
}

/// A float is always finite, so values of one type have a total order.
#[derive(Debug, Clone, PartialEq, PartialOrd)]
pub enum Value {
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    Text(String),
}

impl Value {
    /// Infinity and NaN are undefined, and so null.
    pub fn finite(number: f64) -> Self {
        if number.is_finite() { Self::Float(number) } else { Self::Null }
    }

    pub fn known(&self) -> Option<&Self> {
        (*self != Self::Null).then_some(self)
    }

    pub fn boolean(&self) -> Option<bool> {
        if let Self::Boolean(flag) = self { Some(*flag) } else { None }
    }

    pub fn integer(&self) -> Option<i64> {
        if let Self::Integer(number) = self { Some(*number) } else { None }
    }

    pub fn float(&self) -> Option<f64> {
        if let Self::Float(number) = self { Some(*number) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

pub fn read(column: &Column) -> PolarsResult<Vec<Value>> {
    let or_null = |value: Option<Value>| value.unwrap_or(Value::Null);
    Ok(match column.dtype() {
        DataType::Boolean => column.bool()?.iter().map(|flag| or_null(flag.map(Value::Boolean))).collect(),
        DataType::Float64 => column.f64()?.iter().map(|number| or_null(number.map(Value::finite))).collect(),
        DataType::String => {
            column.str()?.iter().map(|text| or_null(text.map(|text| Value::Text(text.into())))).collect()
        }
        _ => column.cast(&DataType::Int64)?.i64()?.iter().map(|number| or_null(number.map(Value::Integer))).collect(),
    })
}

pub fn write(name: PlSmallStr, kind: Type, values: &[Value]) -> Column {
    let values = values.iter();
    match kind.held_as() {
        DataType::Boolean => Column::new(name, values.map(Value::boolean).collect::<Vec<_>>()),
        DataType::Float64 => Column::new(name, values.map(Value::float).collect::<Vec<_>>()),
        DataType::String => Column::new(name, values.map(Value::text).collect::<Vec<_>>()),
        _ => Column::new(name, values.map(Value::integer).collect::<Vec<_>>()),
    }
}

/// polars passes a constant as a column of one value, which stands for every row.
pub fn at(values: &[Value], row: usize) -> &Value {
    if let [constant] = values { constant } else { values.get(row).unwrap_or(&Value::Null) }
}
