//! Finds the files that bear on a capture: those that it names, such as a fork's parent, and those beside it.

use std::any::{Any, TypeId};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::Input;
use super::compression::{plain_or_compressed, plain_path};
use crate::model::{Dependency, Stamp, identity};
use crate::source::{Limits, Reader, file_name, stamp, surroundings};

#[derive(Default)]
pub struct Related<'a> {
    discovered: &'a [Input],
    /// Captures that an archive knows of and this run did not name.
    remembered: &'a [Input],
    /// Made on first use, since most runs have no fork.
    by_name: OnceLock<HashMap<i64, Vec<Input>>>,
    landmarks: Mutex<HashMap<i64, Option<Landmarks>>>,
    by_folder: OnceLock<HashMap<PathBuf, Vec<Input>>>,
    run_folders: OnceLock<HashSet<PathBuf>>,
    learnt: Mutex<HashMap<(TypeId, PathBuf), Arc<Learnt>>>,
}

type Learnt = OnceLock<Box<dyn Any + Send + Sync>>;

/// What a reader has picked out of some captures, as hashes.
pub type Landmarks = Arc<HashSet<i64>>;

impl<'a> Related<'a> {
    pub fn new(discovered: &'a [Input], remembered: &'a [Input]) -> Self {
        Self { discovered, remembered, ..Self::default() }
    }

    pub fn named(&self, name: &str) -> &[Input] {
        self.with_identity(identity(&[name]))
    }

    /// What `pick` finds in the captures of a name. They are read once, however many forks they have.
    pub fn landmarks(&self, name: &str, pick: impl FnOnce() -> Option<HashSet<i64>>) -> Option<Landmarks> {
        let mut known = self.landmarks.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(identity(&[name])).or_insert_with(|| pick().map(Arc::new)).clone()
    }

    fn with_identity(&self, name: i64) -> &[Input] {
        let by_name = self.by_name.get_or_init(|| {
            let mut by_name: HashMap<i64, Vec<Input>> = HashMap::default();
            for input in self.discovered.iter().chain(self.remembered) {
                let file = file_name(input.named_path());
                for name in surroundings().filter_map(|it| it.known_as(input.named_path(), &file)) {
                    by_name.entry(identity(&[name])).or_default().push(input.clone());
                }
            }
            by_name
        });
        by_name.get(&name).map_or(&[], Vec::as_slice)
    }

    pub fn dependency(&self, name: &str) -> Dependency {
        Dependency { name: identity(&[name]), path: None, stamp: stamp_of(self.named(name)) }
    }

    /// A dependency on the file at `path` or, if that is a folder, on the reader's companions in it.
    pub fn dependency_on(&self, reader: &dyn Reader, path: &Path) -> Dependency {
        let stamp = *self.once(&path.join(reader.source().name), || stamp_of_files(&files_behind(reader, path)));
        Dependency { name: 0, path: Some(path.to_string_lossy().into()), stamp }
    }

    pub(in crate::source) fn dependency_on_file(&self, path: &Path) -> Dependency {
        let stamp = *self.once(path, || stamp_of_files(&[plain_or_compressed(path.into())]));
        Dependency { name: 0, path: Some(path.to_string_lossy().into()), stamp }
    }

    /// What `learn` finds out about a path. It runs once, however many captures ask.
    pub fn once<T: Any + Send + Sync>(&self, path: &Path, learn: impl FnOnce() -> T) -> Arc<T> {
        let mut learnt = self.learnt.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = learnt.entry((TypeId::of::<T>(), path.to_owned())).or_default().clone();
        drop(learnt);
        let value = slot.get_or_init(|| Box::new(Arc::new(learn())));
        value.downcast_ref::<Arc<T>>().expect("its key has its type").clone()
    }

    /// The inputs that lie directly in a folder.
    pub fn in_folder(&self, folder: &Path) -> &[Input] {
        let by_folder = self.by_folder.get_or_init(|| {
            let mut by_folder: HashMap<PathBuf, Vec<Input>> = HashMap::default();
            for input in self.discovered.iter().chain(self.remembered) {
                by_folder.entry(input.folder().into()).or_default().push(input.clone());
            }
            by_folder
        });
        by_folder.get(folder).map_or(&[], Vec::as_slice)
    }

    /// True for a file anywhere in the folder of a run that is being read.
    pub fn is_part_of_a_run(&self, path: &Path, limits: Limits) -> bool {
        let folders = self.run_folders.get_or_init(|| {
            let folder_of = |input| surroundings().find_map(|it| it.run_folder(input, limits));
            self.discovered.iter().filter_map(folder_of).map(Path::to_owned).collect()
        });
        path.ancestors().any(|folder| folders.contains(folder))
    }

    /// The inputs outside `changed` that one of those links to. What was a capture of its own may now be a part of that.
    pub fn linked_from(&self, changed: &[Input], limits: Limits) -> Vec<&'a Input> {
        let links_in = |input| surroundings().flat_map(move |it| it.links_in(input, limits));
        let mut linked: HashSet<PathBuf> = changed.par_iter().flat_map_iter(links_in).collect();
        if linked.is_empty() {
            return Vec::new();
        }
        changed.iter().for_each(|input| _ = linked.remove(&plain_path(&input.path)));
        self.discovered
            .iter()
            .chain(self.remembered)
            .filter(|input| linked.contains(&plain_path(&input.path)))
            .collect()
    }

    /// What was learnt from a capture that has since been deleted still holds, so that is no change.
    pub fn has_changed(&self, reader: &dyn Reader, dependency: &Dependency) -> bool {
        if let Some(path) = &dependency.path {
            let now = self.dependency_on(reader, Path::new(&**path)).stamp;
            return now != Stamp::default() && now != dependency.stamp;
        }
        let inputs = self.with_identity(dependency.name);
        !inputs.is_empty() && stamp_of(inputs) != dependency.stamp
    }
}

/// The files that a dependency on `path` stands for. They need not exist.
pub fn files_behind(reader: &dyn Reader, path: &Path) -> Vec<PathBuf> {
    if path.is_dir() { reader.surroundings().companions(path) } else { vec![plain_or_compressed(path.into())] }
}

fn stamp_of_files(files: &[PathBuf]) -> Stamp {
    files.iter().filter(|file| file.is_file()).map(|file| stamp(file)).fold(Stamp::default(), Stamp::and)
}

fn stamp_of(inputs: &[Input]) -> Stamp {
    inputs.iter().fold(Stamp::default(), |all, input| all.and(input.stamp))
}
