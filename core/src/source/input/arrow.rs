//! Arrow's streams, in which `datasets` keeps its rows, and its files, which are also called Feather.

use std::io::BufReader;
use std::path::{Path, PathBuf};

use arrow::array::{RecordBatch, RecordBatchReader};
use arrow::compute::cast;
use arrow::datatypes::{Fields, Schema, SchemaRef};
use arrow::ipc::reader::{FileReader, StreamReader};
use itertools::Itertools;

use super::compression::{head_of, open_seekable};
use super::container::damaged;
use super::parquet::{unless_it_panics, with_views};
use crate::error::Result;
use crate::source::Limits;
use crate::value::{Column, Value};

/// A batch can be as large as its file. So many of its rows are converted at a time.
const ROWS_AT_A_TIME: usize = 1024;
const FILE_MAGIC: &[u8] = b"ARROW1";
const STREAM_MAGIC: &[u8] = &[0xff; 4];

pub fn is_start(head: &[u8]) -> bool {
    head.starts_with(FILE_MAGIC) || head.starts_with(STREAM_MAGIC)
}

pub struct File {
    path: PathBuf,
    limits: Limits,
    pub schema: SchemaRef,
}

/// The batches of the file at `path`, and whether it is a stream.
pub fn batches(path: &Path, limits: Limits) -> Result<(Box<dyn RecordBatchReader>, bool)> {
    let is_stream = head_of(super::compression::open(path)?.0)?.starts_with(STREAM_MAGIC);
    let content = BufReader::new(open_seekable(path, limits)?);
    unless_it_panics(|| {
        let reader: Box<dyn RecordBatchReader> = match is_stream {
            true => Box::new(StreamReader::try_new(content, None).map_err(damaged)?),
            false => Box::new(FileReader::try_new(content, None).map_err(damaged)?),
        };
        Ok((reader, is_stream))
    })
}

impl File {
    pub fn open(path: &Path, limits: Limits) -> Result<Self> {
        Ok(Self { path: path.into(), limits, schema: batches(path, limits)?.0.schema() })
    }

    pub fn visit(&self, mut visit: impl FnMut(Value) -> bool) -> Result<()> {
        let (mut batches, _) = batches(&self.path, self.limits)?;
        while let Some(batch) = unless_it_panics(|| batches.next().transpose().map_err(damaged))? {
            for start in (0..batch.num_rows()).step_by(ROWS_AT_A_TIME) {
                let rows = compacted(&batch, start, ROWS_AT_A_TIME.min(batch.num_rows() - start))?;
                if !Column::of_rows(rows)?.rows().all(&mut visit) {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}

/// Some rows, in the types that Parquet's reader gives. A mere slice of a list would still hold every row's items.
fn compacted(batch: &RecordBatch, start: usize, rows: usize) -> Result<RecordBatch> {
    let indexes = arrow::array::UInt64Array::from_iter_values((start..start + rows).map(|row| row as u64));
    let taken =
        if rows == batch.num_rows() { batch.clone() } else { arrow::compute::take_record_batch(batch, &indexes)? };
    let fields: Fields = taken.schema_ref().fields().iter().map(with_views).collect();
    let columns =
        fields.iter().zip(taken.columns()).map(|(field, array)| cast(array, field.data_type())).try_collect()?;
    Ok(RecordBatch::try_new(Schema::new(fields).into(), columns)?)
}
