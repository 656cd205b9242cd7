//! gzip, zstd, xz and bzip2, known by their first bytes.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use bzip2::read::MultiBzDecoder;
use flate2::read::MultiGzDecoder;
use liblzma::read::XzDecoder;

use super::limit::{Budget, Limited};
use crate::source::{Limits, file_name};

const ENDINGS: [&str; 4] = [".zst", ".gz", ".xz", ".bz2"];
/// The largest window of `zstd --long`, as a power of two. Its decoder takes one past 27 only if it is told to.
const LARGEST_WINDOW: u32 = 31;

#[derive(Clone, Copy)]
pub enum Compression {
    Gzip,
    Zstd,
    Xz,
    Bzip2,
}

impl Compression {
    pub fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            // The second is a skippable frame, which pzstd starts with.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [0xfd, b'7', b'z', b'X', ..] => Some(Self::Xz),
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Some(Self::Bzip2),
            _ => None,
        }
    }

    pub fn decoder(self, compressed: impl Read + 'static) -> io::Result<Box<dyn Read>> {
        Ok(match self {
            Self::Gzip => Box::new(MultiGzDecoder::new(compressed)),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::new(compressed)?;
                decoder.window_log_max(LARGEST_WINDOW)?;
                Box::new(decoder)
            }
            Self::Xz => Box::new(XzDecoder::new_multi_decoder(compressed)),
            Self::Bzip2 => Box::new(MultiBzDecoder::new(compressed)),
        })
    }
}

/// A file's content, and whether it had to be decompressed.
pub fn open(path: &Path) -> io::Result<(Box<dyn Read>, bool)> {
    content_of(File::open(path)?)
}

/// The content of a file that is open at its start, and whether it had to be decompressed.
pub fn content_of(mut file: impl Read + 'static) -> io::Result<(Box<dyn Read>, bool)> {
    let mut head = Vec::new();
    file.by_ref().take(4).read_to_end(&mut head)?;
    let compression = Compression::of(&head);
    // A pipe cannot be opened a second time.
    let whole = io::Cursor::new(head).chain(file);
    Ok(match compression {
        Some(compression) => (compression.decoder(whole)?, true),
        None => (Box::new(whole), false),
    })
}

/// A file's content, which fails once it has decompressed to more than `limits` allow.
pub fn open_limited(path: &Path, limits: Limits) -> io::Result<Box<dyn Read>> {
    let budget = Budget::of(path, limits);
    let (content, is_compressed) = content_of(budget.counting(File::open(path)?))?;
    Ok(if is_compressed { Box::new(Limited { content, budget }) } else { content })
}

/// A file's content for a format whose index is at its end. What is compressed goes through a temporary file.
pub fn open_seekable(path: &Path, limits: Limits) -> io::Result<File> {
    if compression_of(path)?.is_none() {
        return File::open(path);
    }
    let mut plain = tempfile::tempfile()?;
    io::copy(&mut open_limited(path, limits)?, &mut plain)?;
    plain.rewind()?;
    Ok(plain)
}

/// The name that a file had before it was compressed.
pub fn plain_name(name: &str) -> &str {
    ENDINGS.iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name)
}

/// The path that a file had before it was compressed.
pub fn plain_path(path: &Path) -> PathBuf {
    path.with_file_name(plain_name(&file_name(path)))
}

/// The file, or else the one that it has been compressed to.
pub fn plain_or_compressed(path: PathBuf) -> PathBuf {
    if path.is_file() {
        return path;
    }
    ENDINGS
        .iter()
        .map(|ending| path.with_added_extension(ending.trim_start_matches('.')))
        .find(|compressed| compressed.is_file())
        .unwrap_or(path)
}

/// True if two files have the same content, whether or not they are compressed.
pub fn hold_the_same(a: &Path, b: &Path) -> io::Result<bool> {
    let next_chunk = |content: &mut dyn Read| {
        let mut chunk = Vec::new();
        content.take(1 << 20).read_to_end(&mut chunk).map(|_| chunk)
    };
    let (mut a, mut b) = (open(a)?.0, open(b)?.0);
    loop {
        let (of_a, of_b) = (next_chunk(&mut a)?, next_chunk(&mut b)?);
        if of_a != of_b || of_a.is_empty() {
            return Ok(of_a == of_b);
        }
    }
}

pub fn compression_of(path: &Path) -> io::Result<Option<Compression>> {
    Ok(Compression::of(&head_of(File::open(path)?)?))
}

/// The first bytes, which tell a format.
pub fn head_of(content: impl Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    content.take(4).read_to_end(&mut head)?;
    Ok(head)
}
