//! Writes some of a capture's records to a new file, each as it was.

mod belongings;
mod eval_file;
mod parquet;
mod reductions;
mod text;

use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::path::Path;

use flate2::write::GzEncoder;

pub use belongings::{belongings, companions, files_in, task_reported_on};

use super::Limits;
use super::input::compression::Compression;
use crate::error::Result;
use crate::model::{Extent, Layout};

/// The records to keep. They are sorted, and do not overlap.
#[derive(Debug, Default)]
pub struct Kept(pub Vec<Extent>);

impl Kept {
    fn has(&self, record: u32) -> bool {
        self.0.get(self.0.partition_point(|extent| extent.last < record)).is_some_and(|extent| extent.first <= record)
    }
}

/// Writes the `kept` records of `from` to `to`, compressed as `from` is. It may use so many `threads`.
pub fn cut(from: &Path, to: &Path, layout: Layout, kept: &Kept, limits: Limits, threads: usize) -> Result<()> {
    compressed_like(from, File::create(to)?, |out| match layout {
        Layout::Rows => parquet::cut(from, out, kept, limits, threads),
        Layout::Entries => eval_file::cut(from, out, kept, limits),
        _ => text::cut(from, out, layout, kept, limits),
    })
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
    }
    Ok(out.flush()?)
}

fn compression_of(path: &Path) -> Result<Option<Compression>> {
    Ok(Compression::of(&head_of(File::open(path)?)?))
}

fn head_of(content: impl Read) -> Result<Vec<u8>> {
    let mut head = Vec::new();
    content.take(4).read_to_end(&mut head)?;
    Ok(head)
}
