//! Replaces an archive's content so that, whenever the process dies, it is the old one or the new one.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use super::manifest::{FOLDERS, LOCK, MANIFEST};
use super::storage::open_for_writing;
use super::{Manifest, Snapshot, Staging, Storage, is_archive};
use crate::error::{AtPath, Error, ErrorCode, Result};
use crate::private;

/// The one writer of an archive. Dropping it without a commit leaves the archive as it was.
pub struct Writer<'a> {
    pub staging: Staging,
    pub previous: Option<Snapshot>,
    claim: Claim,
    storage: &'a dyn Storage,
}

/// The write lock, and what to undo if an archive's first export fails.
struct Claim {
    root: PathBuf,
    _lock: Lock,
    created_root: bool,
}

/// Closing the file is not enough: a child process that another thread is just starting holds it open too.
struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

impl<'a> Writer<'a> {
    pub fn begin(root: &Path, storage: &'a dyn Storage) -> Result<Self> {
        let created_root = !root.exists();
        let is_empty = || fs::read_dir(root).is_ok_and(|mut entries| entries.next().is_none());
        if !created_root && !is_empty() && !is_archive(root) {
            return Err(Error::archive(format!("{} exists and is not a sessift archive", root.display()))
                .with_code(ErrorCode::OutputExists)
                .with_hint("name a new or empty folder"));
        }
        private::create_folder(root)?;
        let root = root.canonicalize().at("open", root)?;
        let lock = private::create_file(&root.join(LOCK))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::Error(error)) => return Err(error).at("lock", &root),
            Err(TryLockError::WouldBlock) => {
                return Err(Error::archive(format!("{} is locked: another sessift is writing to it", root.display()))
                    .with_code(ErrorCode::Locked)
                    .with_hint("try again when it has finished"));
            }
        }
        let previous = root.join(MANIFEST).exists().then(|| Snapshot::open(&root)).transpose()?;
        if previous.is_none() {
            refuse_if_manifest_was_lost(&root)?;
            private::restrict_folder(&root)?;
        }
        remove_unlisted(storage, &root, previous.as_ref().map(|snapshot| &snapshot.manifest))?;
        let claim = Claim { root, _lock: Lock(lock), created_root };
        Ok(Self { staging: Staging::within(&claim.root)?, previous, claim, storage })
    }

    pub fn root(&self) -> &Path {
        &self.claim.root
    }

    pub fn commit(self, manifest: &Manifest) -> Result<()> {
        let root = self.root().to_owned();
        // Opened before it is replaced, and for writing, without which NFS refuses an exclusive lock.
        let replaced = self.previous.as_ref().map(|_| open_for_writing(&root.join(MANIFEST))).transpose()?;
        if let Err(error) = self.publish(manifest) {
            // Best effort: whatever stays is unlisted, and the next export removes it.
            let _ = remove_unlisted(self.storage, &root, self.previous.as_ref().map(|snapshot| &snapshot.manifest));
            return Err(error);
        }
        self.storage.sync(&root)?;
        if let Some(replaced) = &replaced {
            // This process is a reader of it too, and would wait for itself.
            drop(self.previous);
            replaced.lock().at("wait for the readers of", &root)?;
        }
        remove_unlisted(self.storage, &root, Some(manifest))
    }

    /// Moves the new files in, then the manifest. That last rename is the commit.
    fn publish(&self, manifest: &Manifest) -> Result<()> {
        let (root, storage) = (self.root(), self.storage);
        for folder in FOLDERS {
            storage.create_folder(&root.join(folder))?;
        }
        let mut moved = BTreeSet::new();
        for file in manifest.files().filter(|file| file.location != root.join(&file.path) && moved.insert(&file.path)) {
            let mut source = file.location.clone();
            if !source.starts_with(self.staging.path()) {
                source = self.staging.path().join("imported");
                storage.write(&source, &mut file.open()?)?;
            }
            storage.sync(&source)?;
            storage.rename(&source, &root.join(&file.path))?;
        }
        FOLDERS.iter().try_for_each(|folder| storage.sync(&root.join(folder)))?;
        let staged = self.staging.path().join(MANIFEST);
        let text = serde_json::to_string_pretty(manifest)? + "\n";
        storage.write(&staged, &mut text.as_bytes())?;
        storage.sync(&staged)?;
        storage.rename(&staged, &root.join(MANIFEST))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if !self.root.join(MANIFEST).exists() {
            for folder in FOLDERS {
                let _ = fs::remove_dir(self.root.join(folder));
            }
            let _ = fs::remove_file(self.root.join(LOCK));
            if self.created_root {
                let _ = fs::remove_dir(&self.root);
            }
        }
    }
}

/// Parts with no manifest are debris only if a first export died, which leaves its staging folder.
fn refuse_if_manifest_was_lost(root: &Path) -> Result<()> {
    if staging_folders(root)?.is_empty() && !entries(&root.join("events"))?.is_empty() {
        return Err(Error::archive(format!("the archive is damaged: {} is missing", root.join(MANIFEST).display()))
            .with_code(ErrorCode::ArchiveDamaged)
            .with_hint("restore it from a backup, or export to a new folder"));
    }
    Ok(())
}

/// The files in the archive's folders that look like ours and that `manifest` does not list.
pub(super) fn unlisted(root: &Path, manifest: Option<&Manifest>) -> Result<Vec<PathBuf>> {
    let live: BTreeSet<PathBuf> =
        manifest.into_iter().flat_map(Manifest::files).map(|file| root.join(&file.path)).collect();
    let is_ours =
        |path: &PathBuf| path.extension().is_some_and(|extension| extension == "parquet" || extension == "zst");
    let mut found = Vec::new();
    for folder in FOLDERS {
        found.extend(
            entries(&root.join(folder))?
                .into_iter()
                .filter(|path| is_ours(path) && path.is_file() && !live.contains(path)),
        );
    }
    Ok(found)
}

fn remove_unlisted(storage: &dyn Storage, root: &Path, manifest: Option<&Manifest>) -> Result<()> {
    // The staging folders go last, since they are what shows the files of a first export to be debris.
    unlisted(root, manifest)?.iter().chain(&staging_folders(root)?).try_for_each(|path| storage.remove(path))
}

fn staging_folders(root: &Path) -> Result<Vec<PathBuf>> {
    let is_staging =
        |path: &PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(Staging::PREFIX));
    Ok(entries(root)?.into_iter().filter(is_staging).collect())
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        listing => listing.and_then(|listing| listing.map(|entry| Ok(entry?.path())).collect()).at("list", folder),
    }
}
