//! A private temporary folder that goes when it is dropped or, if the process is killed, with the next run.

use std::fs::{self, File, OpenOptions};
use std::path::Path;

use tempfile::TempDir;

use crate::error::{AtPath, Result};
use crate::private;

const PREFIX: &str = ".sessift-";
/// Locked for as long as the folder's process lives. The Python module marks its folders in the same way.
const LOCK: &str = ".sessift-scratch";

pub struct Scratch {
    // Closed before the folder is removed, which Windows insists on.
    _lock: File,
    folder: TempDir,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        Self::within(&std::env::temp_dir()).map_err(|error| error.with_hint("set TMPDIR to a writable folder"))
    }

    pub fn within(parent: &Path) -> Result<Self> {
        let folder = private::temp_folder(parent, PREFIX)?;
        // It gets its name only once it is locked, or another run could take the folder for an abandoned one.
        let unnamed = folder.path().join("lock");
        let lock = private::create_file(&unnamed)?;
        if lock.try_lock().is_ok() {
            fs::rename(&unnamed, folder.path().join(LOCK)).at("write", folder.path())?;
        }
        Ok(Self { _lock: lock, folder })
    }

    /// Removes the folders of runs that were killed. One that cannot be removed, such as another user's, stays.
    pub fn remove_abandoned(parent: &Path) {
        let entries = fs::read_dir(parent).into_iter().flatten().flatten();
        for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX)) {
            let lock = entry.path().join(LOCK);
            let is_unlocked = || OpenOptions::new().write(true).open(&lock).is_ok_and(|lock| lock.try_lock().is_ok());
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) && lock.is_file() && is_unlocked() {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
    }
}

impl AsRef<Path> for Scratch {
    fn as_ref(&self) -> &Path {
        self.folder.path()
    }
}
