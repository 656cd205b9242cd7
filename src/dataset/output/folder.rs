//! A dataset's folder, built beside its final place and moved there only when it is whole.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::{Value, json};

pub use super::replace::{DATASET, Kind};
use super::replace::{Files, files_of, replace};
use super::stream::{Piece, Stream};
use crate::digest::Hashing;
use crate::error::{AtPath, Error, ErrorCode, Result};
use crate::parallel::in_parallel;
use crate::private;
use crate::scratch::Scratch;

pub struct Folder {
    out: PathBuf,
    kind: &'static Kind,
    force: bool,
    /// Holds the new dataset.
    scratch: Scratch,
    open: BTreeMap<String, Stream>,
    names: Vec<String>,
}

pub fn check(out: &Path, kind: &Kind, force: bool) -> Result<()> {
    // A fresh clone, as of a data set's repository, counts as empty.
    let is_gits = |entry: fs::DirEntry| entry.file_name().to_string_lossy().starts_with(".git");
    if !out.exists() || fs::read_dir(out).is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(is_gits))) {
        return Ok(());
    }
    match files_of(out, kind).is_some() {
        true if force => Ok(()),
        true => Err(Error::input(format!("{} already holds a {}", out.display(), kind.noun))
            .with_code(ErrorCode::OutputExists)
            .with_hint("pass --force to replace it")),
        false => Err(Error::input(format!("{} exists and is not a sessift {}", out.display(), kind.noun))
            .with_code(ErrorCode::OutputExists)
            .with_hint("name a new or empty folder")),
    }
}

/// A test for the files and folders of the dataset in `out`. Every path is canonical.
pub fn is_part_of(out: &Path, kind: &Kind) -> impl Fn(&Path) -> bool + use<> {
    let names = files_of(out, kind).unwrap_or_default().into_keys().chain([kind.manifest.into()]);
    let own: HashSet<PathBuf> =
        names.flat_map(|name| Path::new(&name).ancestors().map(|part| out.join(part)).collect_vec()).collect();
    move |path| own.contains(path)
}

impl Folder {
    pub fn begin(out: &Path, kind: &'static Kind, force: bool) -> Result<Self> {
        let out = out.canonicalize().or_else(|_| std::path::absolute(out)).at("create", out)?;
        let parent = out.parent().unwrap_or(&out);
        fs::create_dir_all(parent).at("create", parent)?;
        Scratch::remove_abandoned(parent);
        Ok(Self { scratch: Scratch::within(parent)?, out, kind, force, open: BTreeMap::new(), names: Vec::new() })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.scratch.as_ref().join("new").join(name)
    }

    /// The names of the files started so far, in order.
    pub fn names(&self) -> Vec<String> {
        itertools::sorted(self.names.iter().cloned()).collect()
    }

    /// Where the caller is to create the file of this name.
    pub fn reserve(&mut self, name: &str) -> Result<PathBuf> {
        let path = self.path(name);
        path.parent().map_or(Ok(()), private::create_folder)?;
        self.names.push(name.into());
        Ok(path)
    }

    pub fn create(&mut self, name: &str) -> Result<File> {
        let path = self.reserve(name)?;
        File::create(&path).at("create", &path)
    }

    /// Writes a whole file, and does not keep it open.
    pub fn write(&mut self, name: &str, text: &str) -> Result<()> {
        self.create(name)?.write_all(text.as_bytes()).at("write", &self.out.join(name))
    }

    /// The stream to the file of this name. It must be returned before the folder is committed.
    pub fn lend_stream(&mut self, name: &str) -> Result<Stream> {
        match self.open.remove(name) {
            Some(stream) => Ok(stream),
            None => Stream::to(self.create(name)?).at("write", &self.out.join(name)),
        }
    }

    pub fn return_stream(&mut self, name: &str, stream: Stream) -> &mut Stream {
        self.open.entry(name.into()).or_insert(stream)
    }

    fn open_file(&mut self, name: &str) -> Result<&mut Stream> {
        self.lend_stream(name).map(|stream| self.return_stream(name, stream))
    }

    pub fn append(&mut self, name: &str, text: impl Into<String>) -> Result<()> {
        self.open_file(name)?.add(Piece::Text(text.into())).at("write", &self.out.join(name))
    }

    pub fn append_line(&mut self, name: &str, value: Value) -> Result<()> {
        self.open_file(name)?.add(Piece::Line(value)).at("write", &self.out.join(name))
    }

    /// Adds the format and the files' digests to `description`, writes it as the manifest, and moves the folder into place.
    ///
    /// Returns the files of an earlier dataset that the user had edited, and that were kept.
    pub fn commit(mut self, description: Value) -> Result<Vec<String>> {
        let mut manifest = json!({"format": self.kind.format});
        description.as_object().into_iter().flatten().for_each(|(key, value)| manifest[key] = value.clone());
        let mut files = Files::new();
        for (name, stream) in std::mem::take(&mut self.open) {
            let written = stream.finish().at("write", &self.out.join(&name))?;
            files.insert(name, written.into());
        }
        let others =
            self.names().into_iter().filter(|name| !files.contains_key(name)).map(|name| (self.path(&name), name));
        let hashed = |(path, name): (PathBuf, String)| Ok((name, Hashing::of_file(&path)?.into()));
        files.extend(in_parallel(others.collect(), hashed)?);
        manifest["files"] = json!(files);
        fs::write(self.path(self.kind.manifest), serde_json::to_string_pretty(&manifest)? + "\n")
            .at("write", &self.out.join(self.kind.manifest))?;

        check(&self.out, self.kind, self.force)?;
        if fs::read_dir(&self.out).is_ok_and(|mut entries| entries.next().is_some()) {
            let old = files_of(&self.out, self.kind).unwrap_or_default();
            return replace(&self.out, self.kind, &old, &self.path(""), &files);
        }
        if self.out.exists() {
            fs::remove_dir(&self.out).at("replace", &self.out)?;
        }
        fs::rename(self.path(""), &self.out).at("create", &self.out)?;
        Ok(Vec::new())
    }
}
