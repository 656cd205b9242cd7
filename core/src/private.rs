//! Files and folders that only their owner can read, since transcripts hold secrets.

use std::fs::{DirBuilder, File, OpenOptions};
use std::path::Path;

use tempfile::TempDir;

use crate::error::{AtPath, Result};

/// Creates a folder, unless it is there already.
pub fn create_folder(path: &Path) -> Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path).at("create", path)
}

pub fn create_file(path: &Path) -> Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(true).open(path).at("create", path)
}

/// A folder that is removed when the value is dropped.
pub fn temp_folder(parent: &Path, prefix: &str) -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix(prefix).tempdir_in(parent).at("create a folder in", parent)
}

pub fn restrict_folder(path: &Path) -> Result<()> {
    #[cfg(unix)]
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700)).at("protect", path)?;
    Ok(())
}
