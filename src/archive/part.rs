//! A part: the events of some fragments, with those that repeat another origin's set aside.
//!
//! Duplicates are kept so that they can take over when the origin that won is rewritten or pruned. Records of
//! unknown types are kept for a later reader, since their captures may be gone by then.

use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReaderBuilder, RowSelection};
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::file::NewFile;
use super::{Staging, StoredFile};
use crate::error::{AtPath, Result};
use crate::model::{Event, EventBatchBuilder, EventRows, TakenBack};

const BATCH_ROWS: usize = 4096;
const BATCH_BYTES: usize = 4 << 20;
/// A batch may be this many times as large while an origin is being read, whose events may yet be taken back.
const OPEN_ORIGIN_FACTOR: usize = 6;
const ROW_GROUP_BYTES: usize = 32 << 20;

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Part {
    pub events: StoredFile,
    pub duplicates: Option<StoredFile>,
    pub unknown: Option<StoredFile>,
    /// What its events come to, by the manifest's `analysis`. With it, an export need not read them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<StoredFile>,
}

#[derive(Clone, Copy)]
pub enum Columns<'a> {
    All,
    Only(&'a [&'a str]),
}

impl Part {
    /// The files of its rows.
    pub fn files(&self) -> impl Iterator<Item = &StoredFile> {
        std::iter::once(&self.events).chain(&self.duplicates).chain(&self.unknown)
    }

    pub fn bytes(&self) -> u64 {
        self.files().map(|file| file.bytes).sum()
    }

    /// Visits every row, duplicates and unknown records included.
    pub fn for_each_event(&self, columns: Columns, mut visit: impl FnMut(Event)) -> Result<()> {
        self.files().try_for_each(|file| for_each_row(file, columns, &mut visit))
    }

    pub fn for_each_unknown(&self, mut visit: impl FnMut(Event)) -> Result<()> {
        self.unknown.iter().try_for_each(|file| for_each_row(file, Columns::All, &mut visit))
    }

    /// Visits the batches of events, without the duplicates.
    pub fn for_each_batch(&self, columns: Columns, visit: impl FnMut(&RecordBatch) -> Result<()>) -> Result<()> {
        for_each_batch(&self.events, columns, None, visit)
    }

    /// Visits the batches of some sessions' events. Pages that have none of theirs are not decompressed.
    pub fn for_each_batch_of(
        &self,
        is_wanted: impl Fn(&str, &str) -> bool,
        visit: impl FnMut(&RecordBatch) -> Result<()>,
    ) -> Result<()> {
        match self.rows_of(is_wanted)? {
            rows if rows.selects_any() => for_each_batch(&self.events, Columns::All, Some(rows), visit),
            _ => Ok(()),
        }
    }

    fn rows_of(&self, is_wanted: impl Fn(&str, &str) -> bool) -> Result<RowSelection> {
        let mut masks = Vec::new();
        self.for_each_batch(Columns::Only(&["source", "session_id"]), |batch| {
            let [sources, ids] = ["source", "session_id"].map(|name| batch[name].as_string::<i32>());
            let mask = sources
                .iter()
                .zip(ids)
                .map(|(source, id)| source.zip(id).is_some_and(|(source, id)| is_wanted(source, id)));
            masks.push(BooleanArray::from(mask.collect::<Vec<bool>>()));
            Ok(())
        })?;
        Ok(RowSelection::from_filters(&masks))
    }
}

fn for_each_row(file: &StoredFile, columns: Columns, mut visit: impl FnMut(Event)) -> Result<()> {
    for_each_batch(file, columns, None, |batch| {
        EventRows::new(batch).events().for_each(&mut visit);
        Ok(())
    })
}

fn for_each_batch(
    file: &StoredFile,
    columns: Columns,
    selection: Option<RowSelection>,
    mut visit: impl FnMut(&RecordBatch) -> Result<()>,
) -> Result<()> {
    let mut builder = ParquetRecordBatchReaderBuilder::try_new(file.open()?).at("read", &file.location)?;
    let (mask, rows) = match columns {
        Columns::All => (ProjectionMask::all(), 512),
        Columns::Only(names) => (ProjectionMask::columns(builder.parquet_schema(), names.iter().copied()), 2048),
    };
    if let Some(selection) = selection {
        builder = builder.with_row_selection(selection);
    }
    let mut batches = builder.with_projection(mask).with_batch_size(rows).build().at("read", &file.location)?;
    batches.try_for_each(|batch| visit(&batch.at("read", &file.location)?))
}

/// The settings of every Parquet file that sessift writes.
pub fn parquet_options(level: i32) -> Result<WriterPropertiesBuilder> {
    Ok(WriterProperties::builder()
        .set_created_by("sessift".into())
        .set_compression(Compression::ZSTD(ZstdLevel::try_new(level)?))
        .set_statistics_enabled(EnabledStatistics::None))
}

pub struct PartWriter<'a> {
    staging: &'a Staging,
    events: EventFile,
    duplicates: Option<EventFile>,
    unknown: Option<EventFile>,
    /// Some events of the origin being read are written already.
    has_written_early: bool,
}

impl<'a> PartWriter<'a> {
    pub fn new(staging: &'a Staging) -> Result<Self> {
        Ok(Self {
            staging,
            events: EventFile::new(staging, "events")?,
            duplicates: None,
            unknown: None,
            has_written_early: false,
        })
    }

    pub fn push(&mut self, event: &Event, taken_back: &TakenBack) -> Result<()> {
        let (aside, table) = match (event.seq, event.position) {
            (Some(_), _) => {
                self.events.batch.push(event);
                self.has_written_early |= self.events.write_if_past(OPEN_ORIGIN_FACTOR, taken_back)?;
                return Ok(());
            }
            (None, Some(_)) => (&mut self.duplicates, "duplicates"),
            (None, None) => (&mut self.unknown, "unknown"),
        };
        let file = match aside {
            Some(file) => file,
            None => aside.insert(EventFile::new(self.staging, table)?),
        };
        file.batch.push(event);
        file.write_if_past(1, taken_back).map(drop)
    }

    /// True if it may be too late to flag an event of the origin being read.
    pub fn has_written_early(&self) -> bool {
        self.has_written_early
    }

    /// Says that none of the events so far will be taken back any more.
    pub fn end_origin(&mut self, taken_back: &TakenBack) -> Result<()> {
        self.has_written_early = false;
        self.events.write_if_past(1, taken_back).map(drop)
    }

    pub fn finish(self, taken_back: &TakenBack) -> Result<Part> {
        let finish = |file: EventFile| file.finish(taken_back);
        Ok(Part {
            events: finish(self.events)?,
            duplicates: self.duplicates.map(finish).transpose()?,
            unknown: self.unknown.map(finish).transpose()?,
            summary: None,
        })
    }
}

struct EventFile {
    batch: EventBatchBuilder,
    writer: ArrowWriter<NewFile>,
}

impl EventFile {
    fn new(staging: &Staging, table: &'static str) -> Result<Self> {
        let mut options =
            parquet_options(if staging.is_durable { 1 } else { -1 })?.set_data_page_row_count_limit(1 << 17);
        // For columns that seldom repeat a value, these take less room than the default dictionary.
        let encodings: [(Encoding, &[&str]); 3] = [
            (Encoding::DELTA_BINARY_PACKED, &["timestamp", "seq", "position", "line", "sequence", "duration_ms"]),
            (Encoding::DELTA_BYTE_ARRAY, &["payload", "epic_id", "task_id", "call_id", "record_key", "detail"]),
            (Encoding::PLAIN, &["text", "envelope", "copy_key", "copied_from", "output_hash"]),
        ];
        for (encoding, columns) in encodings {
            for column in columns.iter().copied() {
                options = options
                    .set_column_dictionary_enabled(column.into(), false)
                    .set_column_encoding(column.into(), encoding);
            }
        }
        // Lets other engines skip whole row groups when asked about one session or period.
        for column in ["session_id", "timestamp"] {
            options = options.set_column_statistics_enabled(column.into(), EnabledStatistics::Chunk);
        }
        let writer = ArrowWriter::try_new(staging.create(table, "parquet")?, Event::schema(), Some(options.build()))?;
        Ok(Self { batch: EventBatchBuilder::default(), writer })
    }

    /// Writes the batch if it has reached `factor` times the usual size, and says whether it did.
    #[inline]
    fn write_if_past(&mut self, factor: usize, taken_back: &TakenBack) -> Result<bool> {
        let is_full = self.batch.rows() >= factor * BATCH_ROWS || self.batch.bulk() >= factor * BATCH_BYTES;
        if is_full {
            self.write_batch(taken_back)?;
        }
        Ok(is_full)
    }

    fn write_batch(&mut self, taken_back: &TakenBack) -> Result<()> {
        let mut batch = self.batch.finish()?;
        if !taken_back.is_empty() {
            let flags: BooleanArray = EventRows::new(&batch).events().map(|event| taken_back.flag_of(&event)).collect();
            let mut columns = batch.columns().to_vec();
            columns[batch.schema().index_of("taken_back")?] = Arc::new(flags);
            batch = RecordBatch::try_new(batch.schema(), columns)?;
        }
        self.writer.write(&batch)?;
        if self.writer.in_progress_size() >= ROW_GROUP_BYTES {
            self.writer.flush()?;
        }
        Ok(())
    }

    fn finish(mut self, taken_back: &TakenBack) -> Result<StoredFile> {
        self.write_batch(taken_back)?;
        self.writer.into_inner()?.finish()
    }
}
