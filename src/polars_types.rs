//! Column types to and from polars' own. They are apart from `model`, which does without polars.

use polars::prelude::*;

use crate::error::{Error, ErrorKind, Result};
use crate::model::{Cell, ColumnType};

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

/// Builds a column of one of those types. A value of another type is null.
pub struct ColumnBuilder {
    name: &'static str,
    kind: ColumnType,
    values: Values,
}

enum Values {
    Text(StringChunkedBuilder),
    Integer(PrimitiveChunkedBuilder<Int64Type>),
    Float(PrimitiveChunkedBuilder<Float64Type>),
    Boolean(BooleanChunkedBuilder),
}

impl ColumnBuilder {
    pub fn new(name: &'static str, kind: ColumnType, capacity: usize) -> Self {
        let label = PlSmallStr::from_static(name);
        let values = match kind {
            ColumnType::Text => Values::Text(StringChunkedBuilder::new(label, capacity)),
            ColumnType::Integer | ColumnType::Time => Values::Integer(PrimitiveChunkedBuilder::new(label, capacity)),
            ColumnType::Float => Values::Float(PrimitiveChunkedBuilder::new(label, capacity)),
            ColumnType::Boolean => Values::Boolean(BooleanChunkedBuilder::new(label, capacity)),
        };
        Self { name, kind, values }
    }

    #[inline(always)]
    pub fn push(&mut self, cell: Cell) {
        match (&mut self.values, cell) {
            (Values::Text(values), Cell::Text(text)) => values.append_value(text),
            (Values::Integer(values), Cell::Integer(number)) => values.append_value(number),
            (Values::Float(values), Cell::Float(number)) => values.append_value(number),
            (Values::Boolean(values), Cell::Boolean(flag)) => values.append_value(flag),
            (Values::Text(values), _) => values.append_null(),
            (Values::Integer(values), _) => values.append_null(),
            (Values::Float(values), _) => values.append_null(),
            (Values::Boolean(values), _) => values.append_null(),
        }
    }

    /// The column so far. The builder then starts another.
    pub fn finish(&mut self) -> Result<Column> {
        let column = match std::mem::replace(self, Self::new(self.name, self.kind, 0)).values {
            Values::Text(values) => values.finish().into_column(),
            Values::Integer(values) => values.finish().into_column(),
            Values::Float(values) => values.finish().into_column(),
            Values::Boolean(values) => values.finish().into_column(),
        };
        Ok(column.cast(&self.kind.in_polars())?)
    }
}

/// A column with one value in every row, which takes no room.
pub fn repeated(name: &'static str, kind: ColumnType, cell: Cell, rows: usize) -> Result<Column> {
    let mut builder = ColumnBuilder::new(name, kind, 1);
    builder.push(cell);
    let value = builder.finish()?.get(0)?.into_static();
    Ok(Column::new_scalar(name.into(), Scalar::new(kind.in_polars(), value), rows))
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
