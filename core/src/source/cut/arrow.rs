//! Cuts an Arrow file or stream. The new one has the schema and the metadata of the old.

use std::io::Write;
use std::path::Path;

use arrow::array::{BooleanArray, RecordBatch, RecordBatchWriter};
use arrow::compute::filter_record_batch;
use arrow::ipc::writer::{FileWriter, StreamWriter};

use super::Kept;
use super::leftovers::{Categories, Leftovers, dictionaries};
use crate::error::Result;
use crate::source::Limits;
use crate::source::input::arrow::batches;
use crate::source::input::container::damaged;
use crate::source::input::parquet::unless_it_panics;

pub fn cut(from: &Path, out: &mut dyn Write, kept: &Kept, limits: Limits) -> Result<()> {
    let (reader, is_stream) = batches(from, limits)?;
    let (schema, mut leftovers) = (reader.schema(), Leftovers::default());
    // A file's batches share one dictionary, so all of them must be seen before the first is written.
    if dictionaries(&schema).contains(&Some(Categories::Unordered)) {
        for_each_kept(from, kept, limits, |rows| leftovers.spare(&rows))?;
    }
    match is_stream {
        true => copy(from, StreamWriter::try_new(out, &schema)?, kept, limits, leftovers),
        false => copy(from, FileWriter::try_new(out, &schema)?, kept, limits, leftovers),
    }
}

fn copy(
    from: &Path,
    mut to: impl RecordBatchWriter,
    kept: &Kept,
    limits: Limits,
    mut leftovers: Leftovers,
) -> Result<()> {
    for_each_kept(from, kept, limits, |rows| Ok(to.write(&leftovers.removed_from(&rows)?)?))?;
    Ok(to.close()?)
}

/// Visits the kept rows of each batch that has any.
fn for_each_kept(
    from: &Path,
    kept: &Kept,
    limits: Limits,
    mut visit: impl FnMut(RecordBatch) -> Result<()>,
) -> Result<()> {
    let ((mut batches, _), mut is_kept) = (batches(from, limits)?, kept.each());
    while let Some(batch) = unless_it_panics(|| batches.next().transpose().map_err(damaged))? {
        let mask = BooleanArray::from(Vec::from_iter(is_kept.by_ref().take(batch.num_rows())));
        if mask.true_count() > 0 {
            visit(filter_record_batch(&batch, &mask)?)?;
        }
    }
    Ok(())
}
