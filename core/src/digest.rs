//! SHA-256 of what is written or read. polars needs `ring` anyway, and its assembly is quick on any processor.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::Path;

use ring::digest::{Context, Digest, SHA256};

use crate::error::{AtPath, Result};

pub fn sha256(text: &str) -> Digest {
    ring::digest::digest(&SHA256, text.as_bytes())
}

/// Counts and hashes what passes through it.
pub struct Hashing<W> {
    inner: W,
    hasher: Context,
    pub bytes: u64,
}

impl<W> Hashing<W> {
    pub fn new(inner: W) -> Self {
        Self { inner, hasher: Context::new(&SHA256), bytes: 0 }
    }

    pub fn digest(&self) -> String {
        hex::encode(self.hasher.clone().finish())
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.inner.write(bytes)?;
        self.hasher.update(&bytes[..written]);
        self.bytes += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

impl Hashing<io::Sink> {
    pub fn of_file(path: &Path) -> Result<Self> {
        let mut hashing = Self::new(io::sink());
        hash_file(path, &mut hashing)?;
        Ok(hashing)
    }
}

/// Gives a file's bytes to a hasher.
pub fn hash_file(path: &Path, hasher: &mut impl Write) -> Result<()> {
    let file = File::open(path).at("read", path)?;
    io::copy(&mut BufReader::with_capacity(1 << 17, file), hasher).at("read", path)?;
    Ok(())
}
