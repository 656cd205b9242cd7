//! The other files that go where a capture goes, so that it reads the same there.

use std::path::{Path, PathBuf};

use crate::json::Json;
use crate::source::input::compression::{plain_name, plain_or_compressed};
use crate::source::input::links;
use crate::source::input::names::suggests_capture;
use crate::source::input::related::files_behind;
use crate::source::input::text::read_small_file;
use crate::source::{Limits, Reader, file_name};

/// The files and folders that belong to the capture at `path`. They need not exist.
pub fn belongings(reader: &dyn Reader, path: &Path) -> Vec<PathBuf> {
    let others = reader.belongings().of_capture(path).into_iter().map(plain_or_compressed);
    others.chain(reader.surroundings().sidecars(path, &file_name(path))).collect()
}

/// Of the files behind a dependency on `path`, those that its captures cannot do without.
pub fn companions(reader: &dyn Reader, path: &Path, limits: Limits) -> Vec<PathBuf> {
    let mut files = files_behind(reader, path);
    files.retain(|file| reader.belongings().is_needed(file, limits));
    files
}

/// The task, such as `owner__repo-123`, if this is a report on that alone. It is then in a folder of that name.
pub fn task_reported_on(path: &Path, limits: Limits) -> Option<String> {
    let task = Some(file_name(path.parent()?)).filter(|folder| folder.contains("__"))?;
    let text = read_small_file(path, limits).ok()?;
    let report = Json::parse(&text, limits.nesting).ok()?;
    let names_only_it = matches!(&report.members()[..], [(only, _)] if *only == task);
    (names_only_it || report.get("resolved").boolean().is_some()).then(|| task.into())
}

/// The file at `path`, or those in that folder.
///
/// An agent can leave a link to any file of this machine. So a link out of the folder is followed only to what a
/// reader may need, or into a store such as Hugging Face's.
pub fn files_in(path: &Path) -> Vec<PathBuf> {
    let Ok(real) = path.canonicalize() else { return Vec::new() };
    let is_its_own = |file: &PathBuf| {
        let name = file_name(file);
        let is_read = suggests_capture(&name) || plain_name(&name) == "reward.txt";
        is_read || file.canonicalize().is_ok_and(|target| target.starts_with(&real) || links::is_blob(&target))
    };
    let files = links::members(path).filter(|entry| entry.file_type().is_file());
    files.map(walkdir::DirEntry::into_path).filter(is_its_own).collect()
}
