//! Puts a dataset in the place of an earlier one, and leaves the user's own work in that folder as it is.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::digest::Hashing;
use crate::error::{AtPath, Error, Result};
use crate::private;
use crate::wording::listed;

/// A kind of folder that sessift writes.
pub struct Kind {
    /// Its manifest's path in it.
    pub manifest: &'static str,
    pub format: &'static str,
    pub noun: &'static str,
}

pub const DATASET: Kind = Kind { manifest: "manifest.json", format: crate::source::DATASET_FORMAT, noun: "dataset" };

/// A file as sessift wrote it.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Written {
    pub sha256: String,
    pub bytes: u64,
}

/// A manifest's `files`, by their paths in the folder.
pub type Files = BTreeMap<String, Written>;

/// The files of the dataset in `folder`, or nothing if it holds none.
pub fn files_of(folder: &Path, kind: &Kind) -> Option<Files> {
    #[derive(Deserialize)]
    struct Manifest {
        format: String,
        #[serde(default)]
        files: Files,
    }
    let Manifest { format, mut files } = serde_json::from_slice(&fs::read(folder.join(kind.manifest)).ok()?).ok()?;
    files.retain(|name, _| Path::new(name).components().all(|part| matches!(part, Component::Normal(_))));
    (format == kind.format).then_some(files)
}

/// Moves the `new` files from `staged` to `out`, where the `old` ones are. Returns the edited files that it kept.
///
/// An edit is kept if the new dataset has that file just as the old one had it. Any other edit, and any file of the
/// user's that is in the way, is an error before anything has changed.
pub fn replace(out: &Path, kind: &Kind, old: &Files, staged: &Path, new: &Files) -> Result<Vec<String>> {
    let (mut unchanged, mut kept, mut in_the_way) = (Vec::new(), Vec::new(), Vec::new());
    for name in old.keys().merge(new.keys()).dedup() {
        let (before, after) = (old.get(name), new.get(name));
        match look_at(out, name)? {
            Found::Nothing => {}
            Found::File(file) if Some(&file) == before || Some(&file) == after => unchanged.push(name),
            _ if before == after => kept.push(name.clone()),
            _ => in_the_way.push(name),
        }
    }
    if !in_the_way.is_empty() {
        let (out, names) = (out.display(), listed(&in_the_way, 5));
        return Err(Error::input(format!("replacing the {} in {out} would lose your own work in {names}", kind.noun))
            .with_hint("rename or remove what is named, or write to another folder with --out"));
    }

    // In this order the folder never mixes two datasets, and its manifest lists every file that is sessift's.
    // So if the process is killed, the same command finishes the work.
    for name in unchanged {
        let path = out.join(name);
        fs::remove_file(&path).at("replace", &path)?;
        // This removes only folders that are now empty.
        let _ = path.ancestors().skip(1).take_while(|folder| *folder != out).try_for_each(fs::remove_dir);
    }
    for name in [kind.manifest].into_iter().chain(new.keys().filter(|name| !kept.contains(name)).map(String::as_str)) {
        let path = out.join(name);
        path.parent().map_or(Ok(()), private::create_folder)?;
        fs::rename(staged.join(name), &path).at("create", &path)?;
    }
    Ok(kept)
}

enum Found {
    Nothing,
    File(Written),
    /// A link, or a folder and a file in each other's places. sessift made none of these.
    Other,
}

fn look_at(folder: &Path, name: &str) -> Result<Found> {
    let (mut path, file) = (folder.to_owned(), folder.join(name));
    for part in Path::new(name) {
        path.push(part);
        match path.symlink_metadata() {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Found::Nothing),
            found => {
                let found = found.at("read", &path)?;
                if !(if path == file { found.is_file() } else { found.is_dir() }) {
                    return Ok(Found::Other);
                }
            }
        }
    }
    Ok(Found::File(Hashing::of_file(&file)?.into()))
}

impl<W> From<Hashing<W>> for Written {
    fn from(file: Hashing<W>) -> Self {
        Self { sha256: file.digest(), bytes: file.bytes }
    }
}
