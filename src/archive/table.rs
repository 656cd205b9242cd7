//! Moves whole frames, such as `sessions`, to and from Parquet in types that every engine reads.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, StringArray, TimestampMicrosecondArray, new_null_array,
};
use arrow::datatypes::{Field, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, compute_leaves};
use polars::prelude::{Column, DataFrame, DataType, ParquetReader, SerReader};
use rayon::prelude::*;

use super::{Staging, StoredFile, parquet_options};
use crate::error::{AtPath, Result};
use crate::model::ColumnType;
use crate::polars_types::PolarsType;

const GROUP_ROWS: usize = 1 << 20;
/// How much of a column is copied at a time.
const SLICE_ROWS: usize = 16_384;

pub fn write_table(frame: &DataFrame, staging: &Staging, table: &'static str) -> Result<StoredFile> {
    let schema = schema_of(frame)?;
    let options = Some(parquet_options(3)?.build());
    let (mut file, groups) =
        ArrowWriter::try_new(staging.create(table, "parquet")?, schema.clone(), options)?.into_serialized_writer()?;
    for (number, start) in (0..frame.height()).step_by(GROUP_ROWS).enumerate() {
        let rows = frame.slice(start as i64, GROUP_ROWS);
        let columns = (groups.create_column_writers(number)?, rows.columns(), &schema.fields()[..]).into_par_iter();
        let chunks =
            columns.map(|(writer, column, field)| encode(writer, column, field)).collect::<Result<Vec<_>>>()?;
        let mut group = file.next_row_group()?;
        chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
        group.close()?;
    }
    file.into_inner()?.finish()
}

fn encode(mut writer: ArrowColumnWriter, column: &Column, field: &Field) -> Result<ArrowColumnChunk> {
    for start in (0..column.len()).step_by(SLICE_ROWS) {
        let slice = column.slice(start as i64, SLICE_ROWS);
        let array =
            if slice.is_full_null() { new_null_array(field.data_type(), slice.len()) } else { to_array(&slice)? };
        compute_leaves(field, &array)?.iter().try_for_each(|leaf| writer.write(leaf))?;
    }
    Ok(writer.close()?)
}

/// Times come back without their zone, which is always UTC, so that SQL can compare them with plain dates.
pub fn read_table(file: &StoredFile) -> Result<DataFrame> {
    read_columns(file, |_| true)
}

/// Reads only some of a table's columns.
pub fn read_columns(file: &StoredFile, is_wanted: impl Fn(&str) -> bool) -> Result<DataFrame> {
    let reader = ParquetReader::new(file.open()?);
    let wanted = file.column_names()?.iter().filter(|name| is_wanted(name)).cloned().collect();
    let frame = reader.with_columns(Some(wanted)).finish().at("read", &file.location)?;
    let zoneless = |column: &Column| match column.dtype() {
        DataType::Datetime(..) => column.cast(&DataType::Int64)?.cast(&ColumnType::Time.in_polars()),
        _ => Ok(column.clone()),
    };
    Ok(DataFrame::new(frame.height(), frame.columns().iter().map(zoneless).collect::<Result<_, _>>()?)?)
}

fn schema_of(frame: &DataFrame) -> Result<SchemaRef> {
    let mut fields = Vec::new();
    for column in frame.columns() {
        fields.push(Field::new(column.name().as_str(), ColumnType::of(column)?.in_arrow(), true));
    }
    Ok(Arc::new(Schema::new(fields)))
}

fn to_array(column: &Column) -> Result<ArrayRef> {
    let integers = || column.cast(&DataType::Int64);
    Ok(match ColumnType::of(column)? {
        ColumnType::Text => Arc::new(StringArray::from_iter(column.str()?.iter())),
        ColumnType::Integer => Arc::new(Int64Array::from_iter(integers()?.i64()?.iter())),
        ColumnType::Float => Arc::new(Float64Array::from_iter(column.f64()?.iter())),
        ColumnType::Boolean => Arc::new(BooleanArray::from_iter(column.bool()?.iter())),
        ColumnType::Time => {
            Arc::new(TimestampMicrosecondArray::from_iter(integers()?.i64()?.iter()).with_timezone("UTC"))
        }
    })
}
