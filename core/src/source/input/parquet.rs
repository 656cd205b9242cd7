//! A Parquet file's rows as JSON, a few at a time.

use std::io::Write;

use arrow::json::WriterBuilder;
use arrow::json::writer::LineDelimited;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};

use super::compression::open_seekable;
use super::container::damaged;
use crate::error::{Error, Result};
use crate::guard::caught;
use crate::json::Json;
use crate::model::Layout;
use crate::source::record::{Malformed, Place, Record};
use crate::source::{Input, Limits, Sink};

const BATCH_ROWS: usize = 64;
/// How many rows are tried before a file is given up as holding none that is wanted.
const SAMPLED_ROWS: usize = 200;

pub struct File {
    file: std::fs::File,
    metadata: ArrowReaderMetadata,
}

impl File {
    pub fn open(input: &Input, limits: Limits) -> Result<Self> {
        Self::of(open_seekable(&input.path, limits)?)
    }

    fn of(file: std::fs::File) -> Result<Self> {
        // Parquet's own types are enough, and give times in UTC whatever zone the writer named.
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let metadata = unless_it_panics(|| ArrowReaderMetadata::load(&file, options).map_err(damaged))?;
        Ok(Self { file, metadata })
    }

    pub fn has_column<'n>(&self, mut names: impl Iterator<Item = &'n str>) -> bool {
        let fields = self.metadata.schema().fields();
        names
            .any(|name| fields.iter().any(|field| field.name() == name || name.split('.').next() == Some(field.name())))
    }

    /// True if one of the first rows passes `test`, or if it has no rows.
    pub fn starts_with(&self, mut test: impl FnMut(Json) -> bool) -> Result<bool> {
        let (mut tried, mut has_passed) = (0, false);
        self.visit(|row| {
            (tried, has_passed) = (tried + 1, test(Json::trusted(row)));
            !has_passed && tried < SAMPLED_ROWS
        })?;
        Ok(has_passed || tried == 0)
    }

    pub fn read(
        &self,
        sink: &mut Sink,
        mut read: impl FnMut(&mut Sink, &mut Record, Json) -> Result<(), Malformed>,
    ) -> Result<()> {
        sink.expect_records(self.metadata.metadata().file_metadata().num_rows().unsigned_abs());
        let mut indexes = 0..;
        self.visit(|row| {
            sink.leave_session();
            let place = Place { index: indexes.next(), ..Place::default() };
            sink.at_record(Layout::Rows, indexes.start);
            sink.read(place, row, |sink, record| read(sink, record, sink.object(record)?));
            true
        })
    }

    /// Goes through the rows until `visit` returns false.
    pub fn visit(&self, mut visit: impl FnMut(&str) -> bool) -> Result<()> {
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(self.file.try_clone()?, self.metadata.clone());
        let mut batches = unless_it_panics(|| builder.with_batch_size(BATCH_ROWS).build().map_err(damaged))?;
        while let Some(batch) = unless_it_panics(|| batches.next().transpose().map_err(damaged))? {
            let mut writer = WriterBuilder::new().with_explicit_nulls(true).build::<_, LineDelimited>(Vec::new());
            writer.write(&batch)?;
            if !String::from_utf8_lossy(&writer.into_inner()).lines().all(&mut visit) {
                break;
            }
        }
        Ok(())
    }
}

/// All the rows of a small file that has been read already, as a pipe can be only once.
pub fn parquet_rows(bytes: &[u8]) -> Result<Vec<serde_json::Value>> {
    let mut rows = Vec::new();
    let mut copy = tempfile::tempfile()?;
    copy.write_all(bytes)?;
    File::of(copy)?.visit(|row| {
        rows.push(Json::trusted(row).to_value());
        true
    })?;
    Ok(rows)
}

/// The decoder panics on some damaged pages.
pub fn unless_it_panics<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    caught(decode).unwrap_or_else(|| Err(Error::input("it is a damaged Parquet file")))
}
