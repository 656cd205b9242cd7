//! One version of an archive, kept whole for as long as it is being read.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::Manifest;
use super::manifest::MANIFEST;
use crate::error::{AtPath, Error, Result};
use crate::model::Text;

pub struct Snapshot {
    pub root: PathBuf,
    /// What other archives know it by: its path, unless it was unpacked from a container.
    pub name: Text,
    pub manifest: Manifest,
    /// A shared lock on this version's manifest. A writer waits for it before removing what it replaced.
    guard: File,
}

/// Whether an archive's files are what its manifest says.
#[derive(Debug)]
#[non_exhaustive]
pub struct Verification {
    /// The files checked.
    pub files: usize,
    /// Their size.
    pub bytes: u64,
    /// One for each file that is missing or damaged. The archive is whole if there are none.
    pub faults: Vec<Error>,
    /// What an interrupted export has left beside the live files.
    pub unlisted: Vec<PathBuf>,
}

impl Snapshot {
    /// Opens the current version, and checks that each of its files is there at its full size.
    pub fn open(root: &Path) -> Result<Self> {
        let snapshot = Self::open_unchecked(root)?;
        snapshot.manifest.files().try_for_each(super::StoredFile::check_size)?;
        Ok(snapshot)
    }

    /// What an interrupted export has left beside the live files.
    pub fn unlisted_files(&self) -> Result<Vec<PathBuf>> {
        super::commit::unlisted(&self.root, Some(&self.manifest))
    }

    /// Gives up the lock, so that its files may go at any time.
    pub fn release(&self) {
        let _ = self.guard.unlock();
    }

    /// True if a commit has put another manifest in the place of this version's.
    pub fn is_outdated(&self) -> bool {
        let stamp = |metadata: io::Result<Metadata>| metadata.and_then(|it| Ok((it.modified()?, it.len()))).ok();
        stamp(self.guard.metadata()) != stamp(self.root.join(MANIFEST).metadata())
    }

    pub fn open_unchecked(root: &Path) -> Result<Self> {
        let path = root.join(MANIFEST);
        if !path.is_file() {
            return Err(Error::archive(format!("{} is missing", path.display()))
                .with_hint("the folder is not an archive, or its first export has not finished"));
        }
        loop {
            let mut guard = File::open(&path).at("read", &path)?;
            // Some file systems have no locks. Reading one of those is still right while nothing writes.
            let _ = guard.lock_shared();
            let mut bytes = Vec::new();
            guard.read_to_end(&mut bytes).at("read", &path)?;
            // A commit between the open and the lock would have removed this version's files.
            if std::fs::read(&path).at("read", &path)? == bytes {
                return Ok(Self {
                    root: root.to_owned(),
                    name: root.to_string_lossy().into(),
                    manifest: Manifest::parse(&bytes, root)?,
                    guard,
                });
            }
        }
    }
}
