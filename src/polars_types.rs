//! Column types to and from polars' own. They are apart from `model`, which does without polars.

use polars::prelude::{Column, DataType, TimeUnit};

use crate::error::{Error, ErrorKind, Result};
use crate::model::ColumnType;

/// A time has no zone in a frame, so that SQL can compare it with a plain date.
pub const TIME: DataType = DataType::Datetime(TimeUnit::Microseconds, None);

pub trait PolarsType: Sized {
    /// Its type in a frame.
    fn in_polars(self) -> DataType;

    /// The type of a frame's column. One that no table can have is an error, and is never taken for another.
    fn of(column: &Column) -> Result<Self>;
}

impl PolarsType for ColumnType {
    fn in_polars(self) -> DataType {
        match self {
            Self::Text => DataType::String,
            Self::Integer => DataType::Int64,
            Self::Float => DataType::Float64,
            Self::Boolean => DataType::Boolean,
            Self::Time => TIME,
        }
    }

    fn of(column: &Column) -> Result<Self> {
        match column.dtype() {
            DataType::String => Ok(Self::Text),
            DataType::Float64 => Ok(Self::Float),
            DataType::Boolean => Ok(Self::Boolean),
            DataType::Datetime(TimeUnit::Microseconds, _) => Ok(Self::Time),
            number if number.is_integer() => Ok(Self::Integer),
            other => {
                let message = format!("the column `{}` has the type {other}, which no table can hold", column.name());
                Err(Error::new(ErrorKind::Compute, message))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_type_is_known_again_in_a_frame_and_no_other_is_guessed() {
        let type_of = |data_type| ColumnType::of(&Column::new_empty("x".into(), &data_type)).ok();
        for kind in [ColumnType::Text, ColumnType::Integer, ColumnType::Float, ColumnType::Boolean, ColumnType::Time] {
            assert_eq!(type_of(kind.in_polars()), Some(kind));
        }
        assert_eq!(type_of(DataType::Date), None);
    }
}
