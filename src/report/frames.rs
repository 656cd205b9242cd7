//! Rows as Arrow or Parquet, which keep their types.

use std::io::{self, Write};

use itertools::Itertools;
use polars::io::ipc::IpcWriter;
use polars::prelude::*;
use serde_json::Value;

use super::Format;
use super::rows::cell;
use crate::analysis::Row;
use crate::analysis::frame::lists_of_text;
use crate::error::Result;

const BATCH_ROWS: usize = 16_384;

pub fn write(out: &mut dyn Write, format: Format, frame: DataFrame) -> Result<()> {
    let mut frame = DataFrame::new(frame.height(), frame.columns().iter().map(in_utc).try_collect()?)?;
    if format == Format::Parquet {
        let mut bytes = Vec::new();
        ParquetWriter::new(&mut bytes).finish(&mut frame)?;
        return Ok(out.write_all(&bytes)?);
    }
    let written = IpcWriter::new(out).with_compat_level(CompatLevel::oldest()).finish(&mut in_batches(&frame)?);
    // A closed pipe must be known for one, so that the command can end quietly.
    written.map_err(|error| match error {
        PolarsError::IO { error, .. } => io::Error::new(error.kind(), error).into(),
        other => other.into(),
    })
}

/// The same rows, in chunks. Each is converted and written before the next, so there is never a second copy of all.
fn in_batches(frame: &DataFrame) -> Result<DataFrame> {
    let mut batches = frame.head(Some(BATCH_ROWS));
    for start in (BATCH_ROWS..frame.height()).step_by(BATCH_ROWS) {
        batches.vstack_mut(&frame.slice(start as i64, BATCH_ROWS))?;
    }
    Ok(batches)
}

/// Every time is in UTC, but only says so outside the program.
fn in_utc(column: &Column) -> Result<Column> {
    let DataType::Datetime(unit, None) = column.dtype() else { return Ok(column.clone()) };
    Ok(column
        .cast(&DataType::Int64)?
        .take_materialized_series()
        .into_datetime(*unit, Some(TimeZone::UTC))
        .into_column())
}

/// Rows that all have the first one's keys. A column with no value is a figure, unless it is one of the `keys`.
pub fn of_rows(rows: &[Row], keys: &[String]) -> Result<DataFrame> {
    let column = |name: &String| {
        let values = rows.iter().map(|row| row.get(name).unwrap_or(&Value::Null));
        let known = values.clone().filter(|value| !value.is_null()).collect_vec();
        let is_count =
            if known.is_empty() { name.ends_with("_tokens") } else { known.iter().all(|value| value.is_i64()) };
        match known.first() {
            _ if is_count => Column::new(name.into(), values.map(Value::as_i64).collect_vec()),
            Some(Value::Bool(_)) => Column::new(name.into(), values.map(Value::as_bool).collect_vec()),
            Some(Value::Array(_)) => {
                lists_of_text(name, values.map(|list| list.as_array().into_iter().flatten().filter_map(Value::as_str)))
            }
            Some(Value::Number(_)) => Column::new(name.into(), values.map(Value::as_f64).collect_vec()),
            None if !keys.contains(name) => Column::full_null(name.into(), rows.len(), &DataType::Float64),
            _ => Column::new(name.into(), values.map(|value| (!value.is_null()).then(|| cell(value))).collect_vec()),
        }
    };
    let names = rows.first().map_or_else(|| keys.iter().collect_vec(), |first| first.keys().collect());
    Ok(DataFrame::new(rows.len(), names.into_iter().map(column).collect())?)
}
