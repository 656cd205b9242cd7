//! Cuts an Arrow file or stream. The new one has the schema and the metadata of the old.

use std::io::Write;
use std::path::Path;

use arrow::array::{BooleanArray, RecordBatchReader, RecordBatchWriter};
use arrow::compute::filter_record_batch;
use arrow::ipc::writer::{FileWriter, StreamWriter};

use super::Kept;
use crate::error::Result;
use crate::source::Limits;
use crate::source::input::arrow::batches;

pub fn cut(from: &Path, out: &mut dyn Write, kept: &Kept, limits: Limits) -> Result<()> {
    let (batches, is_stream) = batches(from, limits)?;
    let schema = batches.schema();
    match is_stream {
        true => copy(batches, StreamWriter::try_new(out, &schema)?, kept),
        false => copy(batches, FileWriter::try_new(out, &schema)?, kept),
    }
}

fn copy(batches: impl RecordBatchReader, mut writer: impl RecordBatchWriter, kept: &Kept) -> Result<()> {
    let mut is_kept = kept.each();
    for batch in batches {
        let batch = batch?;
        let mask = BooleanArray::from(Vec::from_iter(is_kept.by_ref().take(batch.num_rows())));
        if mask.true_count() > 0 {
            writer.write(&filter_record_batch(&batch, &mask)?)?;
        }
    }
    Ok(writer.close()?)
}
