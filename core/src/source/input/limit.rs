//! Holds what is read to a limit, and fails by name where that would cut it short.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::rc::Rc;

use crate::error::{Error, ErrorKind};
use crate::source::Limits;

/// Any file may decompress to this much, whatever its ratio.
const FREE_BYTES: u64 = 2 << 30;
/// Transcripts compress some tens to one. One repeated byte gives gzip's best, which is 1,030 to one.
const BOMB_RATIO: u64 = 1000;

/// How much one file on disk may still decompress to.
///
/// The ratio is of what has been taken from the file so far, so even a large bomb is refused early.
#[derive(Clone)]
pub struct Budget {
    /// The size that the user gave, which takes the place of the ratio.
    fixed: Option<u64>,
    file_bytes: u64,
    taken: Rc<Cell<u64>>,
    spent: u64,
}

impl Budget {
    pub fn of(path: &Path, limits: Limits) -> Self {
        Self {
            fixed: Some(limits.decompressed_bytes).filter(|bytes| *bytes > 0),
            file_bytes: path.metadata().map_or(0, |metadata| metadata.len()),
            taken: Rc::default(),
            spent: 0,
        }
    }

    /// Counts what is taken from a compressed file.
    pub fn counting(&self, file: File) -> Counted {
        Counted { file, taken: self.taken.clone() }
    }

    pub fn spend(&mut self, bytes: u64) -> io::Result<()> {
        self.spent = self.spent.saturating_add(bytes);
        // The members of a zip can overlap, and those of a nested one are taken twice.
        let by_ratio = FREE_BYTES.max(self.taken.get().min(self.file_bytes).saturating_mul(BOMB_RATIO));
        let excess = match self.fixed {
            Some(limit) if self.spent > limit => format!("{limit} bytes; raise the limit with --max-decompressed"),
            None if self.spent > by_ratio => format!(
                "{BOMB_RATIO} times its size, as a decompression bomb does; \
                 if you trust it, allow its whole size with --max-decompressed"
            ),
            _ => return Ok(()),
        };
        Err(past_limit(&format!("it decompresses to more than {excess}")))
    }
}

/// A file whose bytes a [`Budget`] counts as they are read.
pub struct Counted {
    file: File,
    taken: Rc<Cell<u64>>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer).inspect(|count| self.taken.set(self.taken.get() + *count as u64))
    }
}

impl Seek for Counted {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

/// Decompressed content, which fails once its budget is spent.
pub struct Limited<R> {
    pub content: R,
    pub budget: Budget,
}

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.content.read(buffer)?;
        self.budget.spend(count as u64).map(|()| count)
    }
}

pub fn past_limit(refusal: &str) -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, refusal)
}

pub fn is_past_limit(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::FileTooLarge
}

/// True if the input may well be sound, and only a limit or a full disk kept it from being read.
///
/// That fails the command, where damage is noted and the command goes on.
pub fn is_fatal(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Io(io::ErrorKind::FileTooLarge | io::ErrorKind::StorageFull))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    /// How many MiB come out of a file of this size and ratio before it ends or is refused.
    fn mebibytes_allowed(file_bytes: u64, ratio: u64, fixed: Option<u64>) -> u64 {
        let mut budget = Budget { fixed, file_bytes, taken: Rc::default(), spent: 0 };
        let mut is_allowed = || {
            budget.taken.set(budget.taken.get() + MIB.div_ceil(ratio));
            budget.spend(MIB).is_ok()
        };
        (0..file_bytes * ratio / MIB).take_while(|_| is_allowed()).count() as u64
    }

    #[test]
    fn size_alone_refuses_nothing_and_a_bomb_is_refused_early() {
        assert_eq!(mebibytes_allowed(5000 * MIB, 10, None), 50_000);
        assert_eq!(mebibytes_allowed(10 * MIB, 950, None), 9500);
        assert_eq!(mebibytes_allowed(100 * MIB, 1030, None), 2048);
        assert_eq!(mebibytes_allowed(100 * MIB, 30_000, None), 2048);
    }

    #[test]
    fn a_size_that_is_given_takes_the_place_of_the_ratio() {
        assert_eq!(mebibytes_allowed(MIB, 30_000, Some(40_000 * MIB)), 30_000);
        assert_eq!(mebibytes_allowed(100 * MIB, 10, Some(7 * MIB)), 7);
    }
}
