//! Turns the paths that a user names into a sorted list of things to read.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use foldhash::HashSet;
use rayon::prelude::*;

use super::compression::{plain_name, plain_or_compressed};
use super::{Form, Input, sqlite};
use crate::error::{AtPath, Error, Result};
use crate::model::{Stamp, Warning, WarningKind};
use crate::source::{READERS, file_name};

#[derive(Default)]
pub struct Discovery {
    pub inputs: Vec<Input>,
    pub archives: Vec<PathBuf>,
    /// What could not be searched, and why.
    pub warnings: Vec<Warning>,
}

/// With this many files, work is shared out evenly enough by count, and their sizes are not worth fetching.
const MANY_FILES: usize = 50_000;
/// Some sizes come from the cache and some from the disk, so threads fetch them in small shares.
const FILES_AT_A_TIME: usize = 2048;

/// Searches `paths`. Results are sorted by real path, so the order given changes nothing.
pub fn discover(paths: &[PathBuf], is_archive: impl Fn(&Path) -> bool + Sync, needs_stamps: bool) -> Result<Discovery> {
    let mut pending = Vec::new();
    for path in paths {
        let real = path.canonicalize().at("read", path).map_err(|error| {
            error.with_hint("an input is a capture file, a folder of captures, an archive, or - for standard input")
        })?;
        let whole = READERS.iter().find_map(|reader| reader.folder_for(&real)).map(Path::to_owned);
        pending.push(whole.unwrap_or(real));
    }
    let named = pending.clone();
    let mut found = Discovery::default();
    let mut candidates = Vec::new();
    let mut visited = HashSet::default();
    while !pending.is_empty() {
        // A level at a time, since telling what a folder is takes several looks at the disk.
        let level =
            std::mem::take(&mut pending).into_iter().filter(|path| visited.insert(path.clone().into_os_string()));
        let sightings: Vec<Sighting> =
            level.collect::<Vec<_>>().into_par_iter().map(|path| look_at(path, &is_archive)).collect();
        for Sighting { candidates: own, folders, archives, warnings } in sightings {
            candidates.extend(own);
            pending.extend(folders);
            found.archives.extend(archives);
            found.warnings.extend(warnings);
        }
    }
    candidates.par_sort_unstable_by(|a, b| a.0.as_os_str().cmp(b.0.as_os_str()));
    candidates.dedup_by(|a, b| a.0.as_os_str() == b.0.as_os_str());
    let stamp = if needs_stamps || candidates.len() < MANY_FILES { stamp } else { |_: &Path| Stamp::default() };
    let is_found = |path: &Path| candidates.binary_search_by(|other| other.0.as_os_str().cmp(path.as_os_str())).is_ok();
    let has_plain_twin =
        |path: &Path| path.as_os_str().as_encoded_bytes().ends_with(b".zst") && is_found(&path.with_extension(""));
    let wanted: Vec<bool> =
        candidates.par_iter().map(|(path, _)| !is_passed_over(path) && !has_plain_twin(path)).collect();
    found.inputs = candidates
        .into_par_iter()
        .zip(wanted)
        .with_max_len(FILES_AT_A_TIME)
        .filter_map(|(candidate, is_wanted)| is_wanted.then_some(candidate))
        .map(|(path, is_folder)| Input {
            stamp: stamp(&path),
            form: if is_folder { Form::Folder } else { Form::File },
            path,
            ..Input::default()
        })
        .collect();
    let mut passed_over = BTreeSet::new();
    for path in named {
        if let Ok(place) = found.inputs.binary_search_by(|input| input.path.as_os_str().cmp(path.as_os_str())) {
            found.inputs[place].is_named = true;
        } else if path.is_file() && is_passed_over(&path) && !is_sqlite_log(&path, plain_name(&file_name(&path))) {
            passed_over.insert(path);
        }
    }
    found.warnings.extend(warnings_about(passed_over, &found.inputs));
    found.archives.sort();
    found.warnings.sort();
    Ok(found)
}

/// For files that the user named and that are not read, not even along with another.
fn warnings_about(mut passed_over: BTreeSet<PathBuf>, inputs: &[Input]) -> Vec<Warning> {
    if !passed_over.is_empty() {
        for sidecar in inputs.iter().flat_map(|input| sidecars(&input.path)) {
            passed_over.remove(&sidecar);
        }
    }
    let message = "its name says that it is no capture, so it is skipped; to read it, rename it";
    passed_over.iter().map(|path| Warning::about_file(WarningKind::Skipped, path.display(), message)).collect()
}

/// What one path turned out to be, or to hold.
#[derive(Default)]
struct Sighting {
    /// Each with whether it is a folder.
    candidates: Vec<(PathBuf, bool)>,
    folders: Vec<PathBuf>,
    archives: Vec<PathBuf>,
    warnings: Vec<Warning>,
}

fn look_at(path: PathBuf, is_archive: impl Fn(&Path) -> bool) -> Sighting {
    let mut seen = Sighting::default();
    if !path.is_dir() {
        match path.is_file() {
            true => seen.candidates.push((path, false)),
            false => seen.warnings.push(Warning::about_file(
                WarningKind::Skipped,
                path.display(),
                "not a regular file; skipped",
            )),
        }
    } else if is_archive(&path) {
        seen.archives.push(path);
    } else if READERS.iter().any(|reader| reader.recognises_folder(&path)) {
        seen.candidates.push((path, true));
    } else if let Err(error) = list(&path, &mut seen) {
        let message = format!("cannot be searched: {error}");
        seen.warnings.push(Warning::about_file(WarningKind::Unread, path.display(), message));
    }
    seen
}

fn list(folder: &Path, seen: &mut Sighting) -> Result<(), Error> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (kind, path) = (entry.file_type()?, entry.path());
        if kind.is_file() {
            seen.candidates.push((path, false));
        } else if kind.is_symlink() {
            match path.canonicalize() {
                // A link back to an enclosing folder would pull in everything beside the input.
                Ok(target) if folder.starts_with(&target) => {}
                Ok(target) => seen.folders.push(target),
                Err(error) => seen.warnings.push(Warning::about_file(
                    WarningKind::Skipped,
                    path.display(),
                    format!("cannot follow the link: {error}"),
                )),
            }
        } else if entry.file_name() != ".git" {
            seen.folders.push(path);
        }
    }
    Ok(())
}

fn is_passed_over(path: &Path) -> bool {
    let name = file_name(path);
    let name = plain_name(&name);
    // macOS puts a `._` file beside each one that it packs.
    name.starts_with("._")
        || name.ends_with(".DS_Store")
        || is_sqlite_log(path, name)
        || READERS.iter().any(|reader| reader.passes_over(path, name))
}

/// One of the files that SQLite keeps beside a database. `name` is its name without any compression.
fn is_sqlite_log(path: &Path, name: &str) -> bool {
    let database = ["-wal", "-shm", "-journal"].iter().find_map(|ending| name.strip_suffix(ending));
    database.is_some_and(|database| plain_or_compressed(path.with_file_name(database)).is_file())
}

fn sidecars(path: &Path) -> Vec<PathBuf> {
    let name = file_name(path);
    READERS.iter().flat_map(|reader| reader.sidecars(path, &name)).collect()
}

/// The stamp of a file with the files read along with it, or of everything in a folder.
pub fn stamp(path: &Path) -> Stamp {
    let Ok(metadata) = fs::metadata(path) else { return Stamp::default() };
    if metadata.is_dir() {
        let entries = walkdir::WalkDir::new(path).into_iter().flatten().filter(|entry| !is_passed_over(entry.path()));
        return entries.filter_map(|entry| entry.metadata().ok()).fold(Stamp::default(), including);
    }
    // A database is a whole number of pages, which spares most text files a second look-up.
    let log = metadata.len().is_multiple_of(512).then(|| sqlite::beside(path, "-wal"));
    let others = sidecars(path).into_iter().chain(log);
    others.filter_map(|path| fs::metadata(path).ok()).chain([metadata]).fold(Stamp::default(), including)
}

fn including(stamp: Stamp, metadata: fs::Metadata) -> Stamp {
    // SQLite leaves an empty log behind after a mere read, which must not look like a change.
    if !metadata.is_file() || metadata.len() == 0 {
        return stamp;
    }
    let modified = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    stamp.and(Stamp { bytes: metadata.len(), modified_ns: modified.unwrap_or_default().as_nanos() as u64 })
}
