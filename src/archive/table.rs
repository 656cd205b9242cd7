//! Moves whole frames, such as `sessions`, to and from Parquet in types that every engine reads.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray,
};
use parquet::arrow::ArrowWriter;
use polars::prelude::{Column, DataFrame, DataType, ParquetReader, SerReader, TimeUnit};

use super::{Staging, StoredFile, parquet_options};
use crate::error::{AtPath, Result};

const SLICE_ROWS: usize = 16_384;

pub fn write_table(frame: &DataFrame, staging: &Staging, table: &'static str) -> Result<StoredFile> {
    let schema = frame_to_batch(&frame.head(Some(0)))?.schema();
    let mut writer =
        ArrowWriter::try_new(staging.create(table, "parquet")?, schema, Some(parquet_options(3)?.build()))?;
    for start in (0..frame.height()).step_by(SLICE_ROWS) {
        writer.write(&frame_to_batch(&frame.slice(start as i64, SLICE_ROWS))?)?;
    }
    writer.into_inner()?.finish()
}

/// Times come back without their zone, which is always UTC, so that SQL can compare them with plain dates.
pub fn read_table(file: &StoredFile) -> Result<DataFrame> {
    let frame = ParquetReader::new(file.open()?).finish().at("read", &file.location)?;
    let zoneless = |column: &Column| match column.dtype() {
        DataType::Datetime(..) => {
            column.cast(&DataType::Int64)?.cast(&DataType::Datetime(TimeUnit::Microseconds, None))
        }
        _ => Ok(column.clone()),
    };
    Ok(DataFrame::new(frame.height(), frame.columns().iter().map(zoneless).collect::<Result<_, _>>()?)?)
}

fn frame_to_batch(frame: &DataFrame) -> Result<RecordBatch> {
    let fields = frame.columns().iter().map(|column| Ok((column.name().as_str(), to_array(column)?, true)));
    Ok(RecordBatch::try_from_iter_with_nullable(fields.collect::<Result<Vec<_>>>()?)?)
}

fn to_array(column: &Column) -> Result<ArrayRef> {
    Ok(match column.dtype() {
        DataType::String => Arc::new(StringArray::from_iter(column.str()?.iter())),
        DataType::Boolean => Arc::new(BooleanArray::from_iter(column.bool()?.iter())),
        DataType::Float64 => Arc::new(Float64Array::from_iter(column.f64()?.iter())),
        DataType::Datetime(..) => Arc::new(
            TimestampMicrosecondArray::from_iter(column.cast(&DataType::Int64)?.i64()?.iter()).with_timezone("UTC"),
        ),
        _ => Arc::new(Int64Array::from_iter(column.cast(&DataType::Int64)?.i64()?.iter())),
    })
}
