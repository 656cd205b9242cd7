//! Files that never change once written, and are named and checked by their digest.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{FooterTail, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length};
use parquet::schema::types::SchemaDescPtr;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::digest::{Hashing, hash_file};
use crate::error::{AtPath, Error, ErrorCode, Result};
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
    #[serde(skip)]
    columns: Arc<OnceLock<Vec<String>>>,
}

pub(super) fn path_for(table: &str, sha256: &str, extension: &str) -> String {
    format!("{table}/{}.{extension}", &sha256[..20])
}

/// Most of a footer describes the row groups, and decoding that for each part would be most of a small command.
fn schema_in_footer(file: &File) -> Option<SchemaDescPtr> {
    let tail_start = file.len().checked_sub(FOOTER_SIZE as u64)?;
    let length = FooterTail::try_from(&file.get_bytes(tail_start, FOOTER_SIZE).ok()?[..]).ok()?.metadata_length();
    let footer = file.get_bytes(tail_start.checked_sub(length as u64)?, length).ok()?;
    ParquetMetaDataReader::decode_schema(&footer).ok()
}

impl StoredFile {
    /// The columns of a Parquet file, from its footer alone.
    pub fn column_names(&self) -> Result<&[String]> {
        if let Some(columns) = self.columns.get() {
            return Ok(columns);
        }
        let file = File::open(&self.location).at("read", &self.location)?;
        let schema = schema_in_footer(&file).ok_or_else(|| self.damaged("is not Parquet"))?;
        let fields = schema.root_schema().get_fields();
        Ok(self.columns.get_or_init(|| fields.iter().map(|field| field.name().to_owned()).collect()))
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

    /// Makes sure, once, that it has not been damaged. One digest is enough for that.
    pub fn check(&self) -> Result<()> {
        if self.verified.get().is_none() {
            self.compare(Digests::default().with_sha256(self.xxh3.is_none()).with_xxh3(self.xxh3.is_some()))?;
            self.verified.get_or_init(|| ());
        }
        Ok(())
    }

    /// Holds it against all that the manifest says of it.
    pub fn verify(&self) -> Result<()> {
        self.compare(Digests::default().with_sha256(true).with_xxh3(self.xxh3.is_some()))
    }

    fn compare(&self, mut digests: Digests) -> Result<()> {
        self.check_size()?;
        hash_file(&self.location, &mut digests)?;
        let has_its_sha256 = digests.sha256().is_none_or(|found| found == self.sha256);
        if has_its_sha256 && digests.xxh3() == self.xxh3 {
            Ok(())
        } else {
            Err(self.damaged("does not match its digest"))
        }
    }

    fn damaged(&self, how: impl std::fmt::Display) -> Error {
        Error::archive(format!("the archive is damaged: {} {how}", self.location.display()))
            .with_code(ErrorCode::ArchiveDamaged)
            .with_hint("restore that file from a backup, or export the captures to a new folder")
    }
}

/// Takes either digest, or both, of what is written to it.
#[derive(Default)]
struct Digests {
    sha256: Option<Hashing<io::Sink>>,
    xxh3: Option<Box<Xxh3>>,
}

impl Digests {
    fn with_sha256(self, is_wanted: bool) -> Self {
        Self { sha256: is_wanted.then(|| Hashing::new(io::sink())), ..self }
    }

    fn with_xxh3(self, is_wanted: bool) -> Self {
        Self { xxh3: is_wanted.then(Box::default), ..self }
    }

    fn sha256(&self) -> Option<String> {
        self.sha256.as_ref().map(Hashing::digest)
    }

    fn xxh3(&self) -> Option<String> {
        self.xxh3.as_ref().map(|hasher| format!("{:032x}", hasher.digest128()))
    }
}

impl Write for Digests {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.sha256.iter_mut().try_for_each(|hasher| hasher.write_all(bytes))?;
        self.xxh3.iter_mut().for_each(|hasher| hasher.update(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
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
        let digests = Digests::default().with_sha256(self.is_durable).with_xxh3(self.is_durable);
        Ok(NewFile { out, bytes: 0, digests, location, table, extension })
    }
}

pub struct NewFile {
    out: BufWriter<File>,
    bytes: u64,
    digests: Digests,
    location: PathBuf,
    table: &'static str,
    extension: &'static str,
}

impl NewFile {
    pub fn finish(mut self) -> Result<StoredFile> {
        self.out.flush().at("write", &self.location)?;
        let sha256 = self.digests.sha256();
        Ok(StoredFile {
            path: sha256.as_ref().map(|sha256| path_for(self.table, sha256, self.extension)).unwrap_or_default(),
            bytes: self.bytes,
            sha256: sha256.unwrap_or_default(),
            xxh3: self.digests.xxh3(),
            location: self.location,
            verified: Arc::new(OnceLock::from(())),
            columns: Arc::default(),
        })
    }
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.out.write(bytes)?;
        self.bytes += written as u64;
        self.digests.write_all(&bytes[..written])?;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
