//! The operations by which a commit changes an archive's folder.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read};
use std::path::Path;

use crate::error::{AtPath, Result};
use crate::private;

/// Each call is one step of a commit. An archive must be whole if the process dies between any two steps, or if
/// any one fails. The crash tests implement this trait to bring about both.
pub trait Storage: Sync {
    /// Creates a folder, unless it is there already.
    fn create_folder(&self, path: &Path) -> Result<()>;

    /// Creates or replaces a file. It need not survive a power cut until it is synced.
    fn write(&self, path: &Path, content: &mut dyn Read) -> Result<()>;

    /// Makes a file's content, or a folder's list of names, survive a power cut.
    fn sync(&self, path: &Path) -> Result<()>;

    /// Moves a file atomically, and replaces any file at `to`.
    fn rename(&self, from: &Path, to: &Path) -> Result<()>;

    /// Removes a file, or a folder with all that it holds.
    fn remove(&self, path: &Path) -> Result<()>;
}

/// The local file system.
pub struct Disk;

impl Storage for Disk {
    fn create_folder(&self, path: &Path) -> Result<()> {
        private::create_folder(path)
    }

    fn write(&self, path: &Path, content: &mut dyn Read) -> Result<()> {
        io::copy(content, &mut private::create_file(path)?).map(drop).at("write", path)
    }

    fn sync(&self, path: &Path) -> Result<()> {
        if !path.is_dir() {
            open_for_writing(path)?.sync_all().at("sync", path)
        } else if cfg!(unix) {
            File::open(path).and_then(|folder| folder.sync_all()).at("sync", path)
        } else {
            Ok(())
        }
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        fs::rename(from, to).at("write", to)
    }

    fn remove(&self, path: &Path) -> Result<()> {
        let removed = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
        removed.at("remove", path)
    }
}

/// Windows cannot sync a file that is open only for reading.
pub(super) fn open_for_writing(path: &Path) -> Result<File> {
    OpenOptions::new().read(true).write(true).open(path).at("open", path)
}
