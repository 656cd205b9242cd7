//! Saves a small file so that no kill can leave half of it.

use std::io::Write;
use std::path::Path;

use crate::error::{AtPath, Result};

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The file is either as it was or as it is now. A new one is private.
pub fn replace_file(path: &Path, bytes: &[u8]) -> Result<()> {
    // A link stays a link.
    let path = &path.canonicalize().unwrap_or_else(|_| path.into());
    let mut file = tempfile::NamedTempFile::new_in(folder_of(path)).at("write", path)?;
    if let Ok(existing) = path.metadata() {
        file.as_file().set_permissions(existing.permissions()).at("write", path)?;
    }
    file.write_all(bytes).and_then(|()| file.as_file().sync_all()).at("write", path)?;
    file.persist(path).map(drop).map_err(|error| error.error).at("write", path)
}
