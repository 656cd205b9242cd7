//! A Parquet file's rows as Arrow arrays, with only the columns that are asked for.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::sync_channel;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, FieldRef, Fields, Schema};
use itertools::Itertools;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::file::metadata::ParquetMetaData;
use parquet::schema::types::SchemaDescriptor;
use tempfile::NamedTempFile;

use super::compression::{compression_of, open_seekable};
use super::container::damaged;
use crate::error::{Error, Result};
use crate::guard::caught;
use crate::source::Limits;
use crate::value::{Column, Value};

/// About how much is decoded at a time, which stays in the processor's cache until it is read.
const BATCH_BYTES: i64 = 1 << 20;
const BATCH_ROWS: i64 = 1024;
/// How many batches a thread may decode before the first of them is read.
const BATCHES_AHEAD: usize = 16;

pub struct File {
    /// Each thread opens it for itself.
    path: PathBuf,
    metadata: ArrowReaderMetadata,
    /// What is compressed as a whole is read from a plain copy.
    _copy: Option<NamedTempFile>,
}

impl File {
    pub fn open(path: &Path, limits: Limits) -> Result<Self> {
        let mut copy = compression_of(path)?.map(|_| NamedTempFile::new()).transpose()?;
        if let Some(copy) = &mut copy {
            io::copy(&mut open_seekable(path, limits)?, copy)?;
        }
        let path = copy.as_ref().map_or(path, |copy| copy.path()).to_owned();
        let file = std::fs::File::open(&path)?;
        let metadata = unless_it_panics(|| {
            // Parquet's own types are enough, and give times in UTC whatever zone the writer named.
            let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
            let plain = ArrowReaderMetadata::load(&file, options.clone()).map_err(damaged)?;
            let schema = Schema::new(plain.schema().fields().iter().map(with_views).collect::<Fields>());
            ArrowReaderMetadata::try_new(plain.metadata().clone(), options.with_schema(schema.into())).map_err(damaged)
        })?;
        Ok(Self { path, metadata, _copy: copy })
    }

    pub fn schema(&self) -> &Arc<Schema> {
        self.metadata.schema()
    }

    pub fn metadata(&self) -> &ParquetMetaData {
        self.metadata.metadata()
    }

    pub fn leaves(&self) -> &SchemaDescriptor {
        self.metadata.parquet_schema()
    }

    /// The leaf columns that `is_wanted`. It is given the number of a leaf's column and, if that is a list of structs,
    /// the names of the members that lead to the leaf.
    pub fn projection(&self, is_wanted: impl Fn(usize, &[&str]) -> bool) -> ProjectionMask {
        let mut leaves = Vec::new();
        for (number, field) in self.schema().fields().iter().enumerate() {
            let is_list =
                matches!(field.data_type(), DataType::List(item) if matches!(item.data_type(), DataType::Struct(_)));
            leaves.extend(leaf_paths(field).iter().map(|path| is_wanted(number, if is_list { path } else { &[] })));
        }
        ProjectionMask::leaves(self.leaves(), leaves.into_iter().positions(|is_wanted| is_wanted))
    }

    pub fn rows(&self) -> u64 {
        self.metadata().file_metadata().num_rows().unsigned_abs()
    }

    /// Goes through the rows in order until `visit` returns false. Other threads decode the row groups ahead of it.
    pub fn visit(&self, columns: &ProjectionMask, threads: usize, mut visit: impl FnMut(Value) -> bool) -> Result<()> {
        let decode = |group: usize, send: &mut dyn FnMut(RecordBatch) -> Result<bool>| {
            let mut batches = unless_it_panics(|| self.batches(group, columns.clone()))?;
            while let Some(batch) = unless_it_panics(|| batches.next().transpose().map_err(damaged))?
                && send(batch)?
            {}
            Ok(())
        };
        let groups = (0..self.metadata().num_row_groups()).collect();
        in_order(groups, threads, BATCHES_AHEAD, decode, |batch| Ok(Column::of_rows(batch)?.rows().all(&mut visit)))
    }

    /// The batches of one row group.
    fn batches(&self, group: usize, columns: ProjectionMask) -> Result<ParquetRecordBatchReader> {
        let described = self.metadata().row_group(group);
        let row_bytes = described.total_byte_size() / described.num_rows().max(1);
        ParquetRecordBatchReaderBuilder::new_with_metadata(self.reopen()?, self.metadata.clone())
            .with_row_groups(vec![group])
            .with_projection(columns)
            .with_batch_size((BATCH_BYTES / row_bytes.max(1)).clamp(1, BATCH_ROWS) as usize)
            .build()
            .map_err(damaged)
    }

    pub fn reopen(&self) -> Result<std::fs::File> {
        Ok(std::fs::File::open(&self.path)?)
    }
}

/// The field with views for its strings, which point into the decompressed page and so need no copy.
pub fn with_views(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Utf8 | DataType::LargeUtf8 => DataType::Utf8View,
        DataType::List(item) | DataType::LargeList(item) => DataType::List(with_views(item)),
        DataType::Struct(members) => DataType::Struct(members.iter().map(with_views).collect()),
        _ => return field.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

/// For each leaf of a field, the names of the members that lead to it.
fn leaf_paths(field: &FieldRef) -> Vec<Vec<&str>> {
    match field.data_type() {
        DataType::List(inner) | DataType::Map(inner, _) => leaf_paths(inner),
        DataType::Struct(members) => members
            .iter()
            .flat_map(|member| leaf_paths(member).into_iter().map(|rest| [vec![member.name().as_str()], rest].concat()))
            .collect(),
        _ => vec![Vec::new()],
    }
}

/// Gives `take` all that `make` sends for each of `groups`, in their order, until it returns false.
///
/// With several `threads`, so many groups are made at a time, each up to `ahead` items before they are taken.
pub fn in_order<G: Send, T: Send>(
    groups: Vec<G>,
    threads: usize,
    ahead: usize,
    make: impl Fn(G, &mut dyn FnMut(T) -> Result<bool>) -> Result<()> + Sync,
    mut take: impl FnMut(T) -> Result<bool>,
) -> Result<()> {
    let mut goes_on = true;
    if threads <= 1 {
        for group in groups {
            make(group, &mut |item| take(item).inspect(|more| goes_on = *more))?;
            if !goes_on {
                break;
            }
        }
        return Ok(());
    }
    std::thread::scope(|scope| {
        let start = |group: G| {
            let ((sender, made), make) = (sync_channel(ahead), &make);
            // A send fails once nothing more is taken, which ends the thread.
            let work = move || {
                make(group, &mut |item| Ok(sender.send(Ok(item)).is_ok()))
                    .map_err(|error| sender.send(Err(error)))
                    .is_ok()
            };
            std::thread::Builder::new().spawn_scoped(scope, work).map(|_| made)
        };
        let mut started = groups.into_iter().map(start);
        let mut running: std::collections::VecDeque<_> = started.by_ref().take(threads).try_collect()?;
        while let Some(made) = running.pop_front() {
            for item in made {
                if !take(item?)? {
                    return Ok(());
                }
            }
            running.extend(started.next().transpose()?);
        }
        Ok(())
    })
}

/// All the rows of a small file that has been read already, as a pipe can be only once.
pub fn parquet_rows(bytes: &[u8]) -> Result<Vec<serde_json::Value>> {
    let (mut rows, mut copy) = (Vec::new(), NamedTempFile::new()?);
    copy.write_all(bytes)?;
    File::open(copy.path(), Limits::default())?.visit(&ProjectionMask::all(), 1, |row| {
        rows.push(row.json().to_value());
        true
    })?;
    Ok(rows)
}

/// The decoder panics on some damaged pages.
pub fn unless_it_panics<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    caught(decode).unwrap_or_else(|| Err(Error::input("it is damaged, and cannot be decoded")))
}
