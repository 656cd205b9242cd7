//! Turns the paths that a user names into a sorted list of things to read.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use foldhash::HashSet;
use rayon::prelude::*;

use super::compression::{hold_the_same, plain_name, plain_or_compressed};
use super::{Form, Input, links, sqlite};
use crate::error::{AtPath, Result};
use crate::json::Json;
use crate::model::{Stamp, Warning, WarningKind};
use crate::source::reader::Probe;
use crate::source::{claimant, file_name, surroundings};

#[derive(Default)]
pub struct Discovery {
    pub inputs: Vec<Input>,
    pub archives: Vec<PathBuf>,
    /// What was passed over, and why.
    pub warnings: Vec<Warning>,
}

/// The folder in which `filter` says what it did. Its name hides it from other loaders too.
pub const FILTER_NOTES: &str = ".sessift-filter";
/// The `format` in a dataset's manifest.
pub const DATASET_FORMAT: &str = "sessift-dataset";
/// With this many files, work is shared out evenly enough by count, and their sizes are not worth fetching.
const MANY_FILES: usize = 50_000;
/// Some sizes come from the cache and some from the disk, so threads fetch them in small shares.
const FILES_AT_A_TIME: usize = 2048;

/// The absolute path under which something that the user named is read.
pub fn input_path(named: &Path) -> io::Result<PathBuf> {
    let mut path = named.canonicalize()?;
    if named.is_symlink() && path.is_file() {
        let folder = std::path::absolute(named)?.with_file_name("").canonicalize()?;
        path = folder.join(named.file_name().unwrap_or_default());
    }
    let whole = surroundings().find_map(|it| it.folder_for(&path)).map(Path::to_owned);
    Ok(whole.unwrap_or(path))
}

/// Searches `paths`. Results are sorted by absolute path, so the order given changes nothing.
pub fn discover(paths: &[PathBuf], is_archive: impl Fn(&Path) -> bool + Sync, needs_stamps: bool) -> Result<Discovery> {
    let hint = "an input is a capture file, a folder of captures, an archive, or - for standard input";
    let absolute = |path: &PathBuf| input_path(path).at("read", path).map_err(|error| error.with_hint(hint));
    let named = paths.iter().map(absolute).collect::<Result<Vec<_>>>()?;

    // Links are followed last, so that what can be reached without one goes by its own name.
    let (mut links, plain): (Vec<PathBuf>, Vec<PathBuf>) = named.iter().cloned().partition(|path| path.is_symlink());
    let mut visited = HashSet::default();
    let mut direct = search(plain, &is_archive, &named, |path| visited.insert(path.into()));
    let mut linked = Sighting::default();
    links.append(&mut direct.links);
    while !links.is_empty() {
        linked.add(search(links, &is_archive, &named, |path| is_first_visit(path, &mut visited)));
        links = std::mem::take(&mut linked.links);
    }

    let mut inputs = inputs_of(direct.candidates, linked.candidates);
    let mut is_twin = inputs.par_iter().map(|input| is_twin(&input.path, &inputs)).collect::<Vec<_>>().into_iter();
    inputs.retain(|_| is_twin.next() == Some(false));
    if needs_stamps || inputs.len() < MANY_FILES {
        let reachable = inputs.par_iter_mut().with_max_len(FILES_AT_A_TIME);
        reachable
            .filter(|input| !matches!(input.form, Form::Unreachable(_)))
            .for_each(|input| input.stamp = stamp(&input.path));
    }
    let mut passed_over = BTreeSet::new();
    for path in named {
        if let Some(place) = place_of(&path, &inputs) {
            inputs[place].is_named = true;
        } else if path.is_file() && is_passed_over(&path) && !is_sqlite_log(&path, plain_name(&file_name(&path))) {
            passed_over.insert(path);
        }
    }
    let mut warnings = [direct.warnings, linked.warnings, warnings_about(passed_over, &inputs)].concat();
    warnings.sort();
    let mut archives = [direct.archives, linked.archives].concat();
    archives.sort();
    Ok(Discovery { inputs, archives, warnings })
}

/// Finds all that lies at or under `pending`, but for what is behind further links.
fn search(
    mut pending: Vec<PathBuf>,
    is_archive: &(impl Fn(&Path) -> bool + Sync),
    named: &[PathBuf],
    mut is_new: impl FnMut(&Path) -> bool,
) -> Sighting {
    let mut all = Sighting::default();
    // A level at a time, since telling what a folder is takes several looks at the disk.
    while !pending.is_empty() {
        pending.par_sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        pending.retain(|path| is_new(path));
        let sightings: Vec<Sighting> = pending.into_par_iter().map(|path| look_at(path, is_archive, named)).collect();
        sightings.into_iter().for_each(|seen| all.add(seen));
        pending = std::mem::take(&mut all.folders);
    }
    all
}

/// A folder is searched once, however many links lead to it. Files are told apart later.
fn is_first_visit(path: &Path, visited: &mut HashSet<OsString>) -> bool {
    let real = path.canonicalize().ok().filter(|real| real.is_dir());
    visited.insert(real.unwrap_or_else(|| path.into()).into())
}

/// The candidates that are to be read, each once, sorted by path.
fn inputs_of(mut direct: Vec<Candidate>, mut linked: Vec<Candidate>) -> Vec<Input> {
    if direct.par_iter().any(|(path, form)| *form == Form::File && links::is_blob(path)) {
        let folders = direct.iter().filter(|(_, form)| *form == Form::Folder);
        let blobs = links::blobs_behind(folders.chain(&linked).map(|(path, _)| path.as_path()));
        direct.retain(|(path, _)| !blobs.contains(path));
    }
    let by_path = |a: &Candidate, b: &Candidate| a.0.as_os_str().cmp(b.0.as_os_str());
    direct.par_sort_unstable_by(by_path);
    direct.dedup_by(|a, b| by_path(a, b).is_eq());
    let wanted = |(path, form): Candidate| (!is_passed_over(&path)).then(|| Input { path, form, ..Input::default() });
    let mut inputs: Vec<Input> = direct.into_par_iter().filter_map(wanted).collect();

    linked.sort_unstable_by(by_path);
    linked.dedup_by(|a, b| by_path(a, b).is_eq());
    let mut linked: Vec<Input> = linked.into_par_iter().filter_map(wanted).collect();
    linked.par_iter_mut().for_each(|input| input.target = input.path.canonicalize().ok().map(Into::into));
    let mut targets = HashSet::default();
    linked.retain(|input| {
        let Some(target) = input.target.as_ref().filter(|target| !links::is_blob(target)) else { return true };
        target.ancestors().all(|path| place_of(path, &inputs).is_none()) && targets.insert(target.clone())
    });
    if !linked.is_empty() {
        inputs.append(&mut linked);
        inputs.par_sort_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
    }
    inputs
}

/// True for `x.zst` where `x` is read too and holds the same, as while Codex compresses an old rollout.
fn is_twin(path: &Path, sorted: &[Input]) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(b".zst")
        && place_of(&path.with_extension(""), sorted)
            .is_some_and(|plain| hold_the_same(path, &sorted[plain].path).unwrap_or(false))
}

fn place_of(path: &Path, sorted: &[Input]) -> Option<usize> {
    sorted.binary_search_by(|input| input.path.as_os_str().cmp(path.as_os_str())).ok()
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

type Candidate = (PathBuf, Form);

/// What some paths turned out to be, or to hold.
#[derive(Default)]
struct Sighting {
    candidates: Vec<Candidate>,
    folders: Vec<PathBuf>,
    links: Vec<PathBuf>,
    archives: Vec<PathBuf>,
    warnings: Vec<Warning>,
}

impl Sighting {
    fn add(&mut self, other: Self) {
        self.candidates.extend(other.candidates);
        self.folders.extend(other.folders);
        self.links.extend(other.links);
        self.archives.extend(other.archives);
        self.warnings.extend(other.warnings);
    }
}

fn look_at(path: PathBuf, is_archive: impl Fn(&Path) -> bool, named: &[PathBuf]) -> Sighting {
    let mut seen = Sighting::default();
    let unreachable = |what: &str, error: io::Error| Form::Unreachable(format!("{what}: {error}").into());
    match path.metadata() {
        Err(error) if path.is_symlink() => seen.candidates.push((path, unreachable("cannot follow the link", error))),
        Err(error) => seen.candidates.push((path, unreachable("cannot be searched", error))),
        Ok(kind) if kind.is_file() => seen.candidates.push((path, Form::File)),
        Ok(kind) if !kind.is_dir() => {
            seen.warnings.push(Warning::about_file(WarningKind::Skipped, path.display(), "not a regular file; skipped"))
        }
        Ok(_) if is_archive(&path) => seen.archives.push(path.canonicalize().unwrap_or(path)),
        Ok(_) if claimant(Probe::Folder(&path)).is_some() => seen.candidates.push((path, Form::Folder)),
        Ok(_) if is_dataset(&path) && !named.contains(&path) => {}
        Ok(_) => {
            if let Err(error) = list(&path, &mut seen) {
                seen.candidates.push((path, unreachable("cannot be searched", error)));
            }
        }
    }
    seen
}

/// True for a folder that `dataset` wrote. Its rows are copies of sessions, so it is read only when it is named.
fn is_dataset(folder: &Path) -> bool {
    let manifest = fs::read_to_string(folder.join("manifest.json")).unwrap_or_default();
    Json::embedded(&manifest).get("format").tag() == DATASET_FORMAT
}

fn list(folder: &Path, seen: &mut Sighting) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (kind, path) = (entry.file_type()?, entry.path());
        if kind.is_file() {
            seen.candidates.push((path, Form::File));
        } else if kind.is_symlink() {
            seen.links.extend(Some(path).filter(|link| !link.is_dir() || !links::leads_back(link)));
        } else if entry.file_name() != ".git" && entry.file_name() != FILTER_NOTES {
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
        || surroundings().any(|it| it.passes_over(path, name))
}

/// One of the files that SQLite keeps beside a database. `name` is its name without any compression.
fn is_sqlite_log(path: &Path, name: &str) -> bool {
    let database = ["-wal", "-shm", "-journal"].iter().find_map(|ending| name.strip_suffix(ending));
    database.is_some_and(|database| plain_or_compressed(path.with_file_name(database)).is_file())
}

fn sidecars(path: &Path) -> Vec<PathBuf> {
    let name = file_name(path);
    surroundings().flat_map(|it| it.sidecars(path, &name)).collect()
}

/// The stamp of a file with the files read along with it, or of everything in a folder.
pub fn stamp(path: &Path) -> Stamp {
    let Some(own) = file_stamp(path) else {
        let members = links::members(path).filter(|entry| entry.file_type().is_file() && !is_passed_over(entry.path()));
        return members.filter_map(|entry| file_stamp(entry.path())).fold(Stamp::default(), Stamp::and);
    };
    // A database is a whole number of pages, which spares most text files a second look-up.
    // SQLite keeps the log beside the database itself, and not beside a link to it.
    let database = own.bytes.is_multiple_of(512).then(|| path.canonicalize().ok()).flatten();
    let others = sidecars(path).into_iter().chain(database.map(|database| sqlite::beside(&database, "-wal")));
    others.filter_map(|path| file_stamp(&path)).fold(own, Stamp::and)
}

/// Nothing for what is no file. A link that has been pointed at another file is a change, however old that file is.
fn file_stamp(path: &Path) -> Option<Stamp> {
    let own = fs::symlink_metadata(path).ok()?;
    let target = if own.is_symlink() { fs::metadata(path).ok()? } else { own.clone() };
    let modified =
        own.modified().ok().max(target.modified().ok()).and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let modified_ns = modified.unwrap_or_default().as_nanos() as u64;
    target.is_file().then(|| match target.len() {
        // SQLite leaves an empty log behind after a mere read, which must not look like a change.
        0 => Stamp::default(),
        bytes => Stamp { bytes, modified_ns, latest_ns: modified_ns },
    })
}
