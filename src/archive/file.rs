//! Files that never change once written, and are named and checked by their digest.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::digest::Hashing;
use crate::error::{AtPath, Error, Result};
use crate::private;
use crate::scratch::Scratch;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StoredFile {
    /// Its place within an archive.
    pub path: String,
    pub bytes: u64,
    /// Empty for a scratch file, which never enters an archive.
    pub sha256: String,
    /// It shows damage as surely, and many times as fast. The files of earlier releases have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    xxh3: Option<String>,
    /// Where it is now: in an archive, or waiting to be committed to one.
    #[serde(skip)]
    pub location: PathBuf,
    #[serde(skip)]
    verified: Arc<OnceLock<()>>,
}

pub(super) fn path_for(table: &str, sha256: &str, extension: &str) -> String {
    format!("{table}/{}.{extension}", &sha256[..20])
}

impl StoredFile {
    /// The columns of a Parquet file, from its footer alone.
    pub fn column_names(&self) -> Result<Vec<String>> {
        let file = File::open(&self.location).at("read", &self.location)?;
        let footer =
            ArrowReaderMetadata::load(&file, Default::default()).map_err(|_| self.damaged("is not Parquet"))?;
        Ok(footer.schema().fields().iter().map(|field| field.name().clone()).collect())
    }

    /// Opens the file, having made sure that it is what the manifest says.
    pub fn open(&self) -> Result<File> {
        self.check()?;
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

    /// Makes sure, once, that it has not been damaged.
    pub fn check(&self) -> Result<()> {
        if self.verified.get().is_none() {
            self.check_size()?;
            if self.xxh3.is_some() {
                self.check_xxh3()?
            } else {
                self.check_sha256()?
            }
            self.verified.get_or_init(|| ());
        }
        Ok(())
    }

    /// Holds it against all that the manifest says of it.
    pub fn verify(&self) -> Result<()> {
        self.check_size()?;
        self.check_sha256()?;
        self.check_xxh3()
    }

    fn check_sha256(&self) -> Result<()> {
        self.expect_digest(Hashing::of_file(&self.location)?.digest() == self.sha256)
    }

    fn check_xxh3(&self) -> Result<()> {
        let Some(expected) = &self.xxh3 else { return Ok(()) };
        self.expect_digest(xxh3_of_file(&self.location).at("read", &self.location)? == *expected)
    }

    fn expect_digest(&self, matches: bool) -> Result<()> {
        if matches { Ok(()) } else { Err(self.damaged("does not match its digest")) }
    }

    fn damaged(&self, how: impl std::fmt::Display) -> Error {
        Error::archive(format!("the archive is damaged: {} {how}", self.location.display()))
            .with_hint("restore that file from a backup, or export the captures to a new folder")
    }
}

fn xxh3_of_file(path: &Path) -> io::Result<String> {
    let (mut file, mut hasher) = (BufReader::with_capacity(1 << 17, File::open(path)?), Xxh3::new());
    while let bytes @ [_, ..] = file.fill_buf()? {
        hasher.update(bytes);
        let length = bytes.len();
        file.consume(length);
    }
    Ok(in_hex(&hasher))
}

fn in_hex(hasher: &Xxh3) -> String {
    format!("{:032x}", hasher.digest128())
}

/// A private folder for files on their way into an archive, or needed only while one command runs.
pub struct Staging {
    folder: Box<dyn AsRef<Path> + Send + Sync>,
    next: AtomicUsize,
    /// Its files are meant to last, so they are compressed well.
    pub is_durable: bool,
}

impl Staging {
    pub const PREFIX: &str = ".staging-";

    pub fn scratch() -> Result<Self> {
        Ok(Self { folder: Box::new(Scratch::new()?), next: AtomicUsize::new(0), is_durable: false })
    }

    pub(super) fn within(archive: &Path) -> Result<Self> {
        Ok(Self {
            folder: Box::new(private::temp_folder(archive, Self::PREFIX)?),
            next: AtomicUsize::new(0),
            is_durable: true,
        })
    }

    pub fn path(&self) -> &Path {
        (*self.folder).as_ref()
    }

    /// Starts a file that belongs in the archive's folder `table`.
    pub fn create(&self, table: &'static str, extension: &'static str) -> Result<NewFile> {
        let location = self.path().join(self.next.fetch_add(1, Ordering::Relaxed).to_string());
        let out = BufWriter::with_capacity(1 << 16, private::create_file(&location)?);
        let hashers = self.is_durable.then(|| Box::new((Hashing::new(io::sink()), Xxh3::new())));
        Ok(NewFile { out, bytes: 0, hashers, location, table, extension })
    }
}

pub struct NewFile {
    out: BufWriter<File>,
    bytes: u64,
    hashers: Option<Box<(Hashing<io::Sink>, Xxh3)>>,
    location: PathBuf,
    table: &'static str,
    extension: &'static str,
}

impl NewFile {
    pub fn finish(mut self) -> Result<StoredFile> {
        self.out.flush().at("write", &self.location)?;
        let digests = self.hashers.map(|hashers| (hashers.0.digest(), in_hex(&hashers.1)));
        let (sha256, xxh3) = digests.unzip();
        Ok(StoredFile {
            path: sha256.as_ref().map(|sha256| path_for(self.table, sha256, self.extension)).unwrap_or_default(),
            bytes: self.bytes,
            sha256: sha256.unwrap_or_default(),
            xxh3,
            location: self.location,
            verified: Arc::new(OnceLock::from(())),
        })
    }
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.out.write(bytes)?;
        self.bytes += written as u64;
        if let Some((sha256, xxh3)) = self.hashers.as_deref_mut() {
            sha256.write_all(&bytes[..written])?;
            xxh3.update(&bytes[..written]);
        }
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
