//! Decides under which name a file is read when links lead to it.
//!
//! A linked file keeps the name and folder of its link, since its run, its task and its neighbours go by those.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use itertools::Itertools;
use walkdir::{DirEntry, WalkDir};

use crate::source::file_name;

/// A capture's own folders lie no deeper in it than this. A link below that leads to an agent's work.
const DEEPEST_FOLDER_LINK: usize = 3;

/// True for a file that is named by its content, as in the stores of Hugging Face, DVC and git-annex.
///
/// Each link to it stands for a file of its own, and the name that it has itself says nothing.
pub fn is_blob(path: &Path) -> bool {
    let name = file_name(path);
    let is_digest = name.len() >= 8 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_digest || name.contains("--") && path.ancestors().any(|folder| folder.ends_with("annex/objects"))
}

/// True for a link back to a folder that it lies in, which would pull in everything beside the input.
pub fn leads_back(link: &Path) -> bool {
    let (Some(folder), Ok(target)) = (link.parent(), link.canonicalize()) else { return false };
    folder.starts_with(&target) || folder.canonicalize().is_ok_and(|folder| folder.starts_with(&target))
}

/// Everything in a folder that is one capture, with its links followed.
pub fn members(folder: &Path) -> impl Iterator<Item = DirEntry> {
    let leads_away = |entry: &DirEntry| {
        let is_folder_link = entry.depth() > 0 && entry.path_is_symlink() && entry.file_type().is_dir();
        is_folder_link && (entry.depth() > DEEPEST_FOLDER_LINK || leads_back(entry.path()))
    };
    WalkDir::new(folder).follow_links(true).into_iter().filter_entry(move |entry| !leads_away(entry)).flatten()
}

/// The files in a folder that is one capture, sorted, and named as a zip of it would name them.
pub fn member_names(folder: &Path) -> Vec<String> {
    let name = |path: &Path| Some(path.strip_prefix(folder).ok()?.iter().map(OsStr::display).join("/"));
    members(folder)
        .filter(|entry| entry.file_type().is_file())
        .filter_map(|entry| name(entry.path()))
        .sorted()
        .collect()
}

/// The blobs that these files are links to, or that the members of these folders are.
pub fn blobs_behind<'a>(paths: impl Iterator<Item = &'a Path>) -> HashSet<PathBuf> {
    let links = paths.flat_map(members).filter(DirEntry::path_is_symlink);
    links.filter_map(|link| link.path().canonicalize().ok()).filter(|target| is_blob(target)).collect()
}
