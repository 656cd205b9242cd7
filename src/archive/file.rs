//! Files that never change once written, and are named and checked by their digest.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use crate::digest::Hashing;
use crate::error::{AtPath, Error, Result};
use crate::private;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StoredFile {
    /// Its place within an archive.
    pub path: String,
    pub bytes: u64,
    pub sha256: String,
    /// Where it is now: in an archive, or waiting to be committed to one.
    #[serde(skip)]
    pub location: PathBuf,
    #[serde(skip)]
    verified: Arc<OnceLock<()>>,
}

impl StoredFile {
    /// Opens the file, having made sure that it is what the manifest says.
    pub fn open(&self) -> Result<File> {
        self.verify()?;
        File::open(&self.location).at("read", &self.location)
    }

    pub fn check_size(&self) -> Result<()> {
        match self.location.metadata() {
            Ok(metadata) if metadata.len() == self.bytes => Ok(()),
            Ok(metadata) => Err(self.damaged(format!("is {} bytes, not {}", metadata.len(), self.bytes))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(self.damaged("is missing")),
            Err(error) => Err(error).at("read", &self.location),
        }
    }

    pub fn verify(&self) -> Result<()> {
        if self.verified.get().is_none() {
            self.check_size()?;
            if Hashing::of_file(&self.location)?.digest() != self.sha256 {
                return Err(self.damaged("does not match its digest"));
            }
            self.verified.get_or_init(|| ());
        }
        Ok(())
    }

    fn damaged(&self, how: impl std::fmt::Display) -> Error {
        Error::archive(format!("the archive is damaged: {} {how}", self.location.display()))
            .with_hint("restore that file from a backup, or export the captures to a new folder")
    }
}

/// A private folder for files on their way into an archive, or needed only while one command runs.
pub struct Staging {
    folder: tempfile::TempDir,
    next: AtomicUsize,
    /// Its files are meant to last, so they are compressed well.
    pub is_durable: bool,
}

impl Staging {
    pub const PREFIX: &str = ".staging-";

    pub fn scratch() -> Result<Self> {
        let folder = private::temp_folder(&std::env::temp_dir(), "sessift-")
            .map_err(|error| error.with_hint("set TMPDIR to a writable folder"))?;
        Ok(Self { folder, next: AtomicUsize::new(0), is_durable: false })
    }

    pub(super) fn within(archive: &Path) -> Result<Self> {
        Ok(Self { folder: private::temp_folder(archive, Self::PREFIX)?, next: AtomicUsize::new(0), is_durable: true })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Starts a file that belongs in the archive's folder `table`.
    pub fn create(&self, table: &'static str, extension: &'static str) -> Result<NewFile> {
        let location = self.path().join(self.next.fetch_add(1, Ordering::Relaxed).to_string());
        let out = Hashing::new(BufWriter::with_capacity(1 << 16, private::create_file(&location)?));
        Ok(NewFile { out, location, table, extension })
    }
}

pub struct NewFile {
    out: Hashing<BufWriter<File>>,
    location: PathBuf,
    table: &'static str,
    extension: &'static str,
}

impl NewFile {
    pub fn finish(mut self) -> Result<StoredFile> {
        self.out.flush().at("write", &self.location)?;
        let sha256 = self.out.digest();
        Ok(StoredFile {
            path: format!("{}/{}.{}", self.table, &sha256[..20], self.extension),
            bytes: self.out.bytes,
            sha256,
            location: self.location,
            verified: Arc::new(OnceLock::from(())),
        })
    }
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
