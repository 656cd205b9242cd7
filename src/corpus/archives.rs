//! What can be asked of archives without reading their sessions.

use std::path::Path;

use itertools::Itertools;
use rayon::prelude::*;

use crate::archive::{Snapshot, Verification};
use crate::error::Result;
use crate::ingest::options::Observer;

/// Checks every file of an archive against its size and digest. `&()` is an observer that does nothing.
pub fn verify(archive: &Path, observer: &dyn Observer) -> Result<Verification> {
    let snapshot = Snapshot::open_unchecked(archive)?;
    let files = snapshot.manifest.files().unique_by(|file| &file.path).collect_vec();
    let bytes = files.iter().map(|file| file.bytes).sum();
    observer.began("verifying", bytes);
    let checked = files.par_iter().inspect(|file| observer.advanced(file.bytes));
    let faults = checked.filter_map(|file| file.verify().err()).collect();
    Ok(Verification { files: files.len(), bytes, faults, unlisted: snapshot.unlisted_files()? })
}
