//! Writes some of a capture's records to a new file, each as it was.

mod arrow;
mod belongings;
mod eval_file;
mod leftovers;
mod parquet;
mod reductions;
mod text;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use bzip2::write::BzEncoder;
use flate2::write::GzEncoder;
use liblzma::write::XzEncoder;

pub use belongings::{belongings, companions, files_in, task_reported_on};
pub use eval_file::cut_unzipped;

use super::Limits;
use super::input::compression::{Compression, compression_of};
use crate::error::Result;
use crate::model::{Extent, Layout};

/// The records to keep. They are sorted, and do not overlap.
#[derive(Debug, Default)]
pub struct Kept(pub Vec<Extent>);

impl Kept {
    fn has(&self, record: u32) -> bool {
        self.0.get(self.0.partition_point(|extent| extent.last < record)).is_some_and(|extent| extent.first <= record)
    }

    /// Whether each record is kept, from the first on.
    fn each(&self) -> impl Iterator<Item = bool> {
        let mut extents = self.0.iter().peekable();
        (1..).map(move |record| {
            while extents.next_if(|extent| extent.last < record).is_some() {}
            extents.peek().is_some_and(|extent| extent.first <= record)
        })
    }
}

/// Writes the `kept` records of `from` to `to`, compressed as `from` is. It may use so many `threads`.
pub fn cut(from: &Path, to: &Path, layout: Layout, kept: &Kept, limits: Limits, threads: usize) -> Result<()> {
    compressed_like(from, File::create(to)?, |out| match layout {
        Layout::Rows => parquet::cut(from, out, kept, limits, threads),
        Layout::Batches => arrow::cut(from, out, kept, limits),
        Layout::Entries => eval_file::cut(from, out, kept, limits),
        _ => text::cut(from, out, layout, kept, limits),
    })
}

/// True for a table whose dictionaries or buffers can also hold the values of other files' rows.
pub fn may_have_leftovers(path: &Path, layout: Layout, limits: Limits) -> Result<bool> {
    match layout {
        Layout::Rows => parquet::may_have_leftovers(path, limits),
        // A slice of a table is written with all its dictionaries and views, and even a plain text runs on into the next.
        Layout::Batches => Ok(true),
        _ => Ok(false),
    }
}

fn compressed_like(model: &Path, file: File, write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 17, file);
    match compression_of(model)? {
        None => write(&mut out)?,
        Some(Compression::Gzip) => {
            let mut encoder = GzEncoder::new(&mut out, flate2::Compression::default());
            write(&mut encoder)?;
            encoder.finish()?;
        }
        Some(Compression::Zstd) => {
            let mut encoder = zstd::Encoder::new(&mut out, zstd::DEFAULT_COMPRESSION_LEVEL)?;
            write(&mut encoder)?;
            encoder.finish()?;
        }
        Some(Compression::Xz) => {
            let mut encoder = XzEncoder::new(&mut out, liblzma::stream::PRESET_DEFAULT);
            write(&mut encoder)?;
            encoder.finish()?;
        }
        Some(Compression::Bzip2) => {
            let mut encoder = BzEncoder::new(&mut out, bzip2::Compression::default());
            write(&mut encoder)?;
            encoder.finish()?;
        }
    }
    Ok(out.flush()?)
}
