//! The other files that go where a capture goes, so that it reads the same there.

use std::path::{Path, PathBuf};

use crate::json::Json;
use crate::source::input::compression::{plain_name, plain_or_compressed};
use crate::source::input::links;
use crate::source::input::names::suggests_capture;
use crate::source::input::text::{read_small_file, text_of};
use crate::source::{Input, Limits, Lines, Reader, file_name, stem};

/// The files and folders that belong to the capture at `path`. They need not exist.
pub fn belongings(reader: &dyn Reader, path: &Path) -> Vec<PathBuf> {
    let (folder, name) = (path.parent().unwrap_or(path), file_name(path));
    let is_in_its_own_folder = || plain_name(&name).starts_with(&format!("{}.traj", file_name(folder)));
    let others = match reader.source().name {
        "claude-code" => vec![folder.join(stem(path)).join("tool-results")],
        // The job's result has its id, which tells its trials from another job's.
        "harbor" if path.is_dir() && is_job(folder) => vec![folder.join("result.json"), folder.join("config.json")],
        "swe-agent" | "mini-swe-agent" if is_in_its_own_folder() => vec![folder.into()],
        "tau-bench" if folder.ends_with("simulations") => vec![folder.with_file_name("results.json")],
        _ => Vec::new(),
    };
    others.into_iter().map(plain_or_compressed).chain(reader.sidecars(path, &name)).collect()
}

/// Only the start of its result is read, since the rest can list every trial.
fn is_job(folder: &Path) -> bool {
    let result = Input { path: plain_or_compressed(folder.join("result.json")), ..Input::default() };
    Lines::open(&result, &mut Vec::new(), Limits::default(), false)
        .is_ok_and(|lines| text_of(lines.head()).contains("\"n_total_trials\""))
}

fn is_report(path: &Path, limits: Limits) -> bool {
    ["report.json", "results.json"].contains(&plain_name(&file_name(path)))
        || read_small_file(path, limits).is_ok_and(|text| text.contains("\"resolved"))
}

/// Of the files behind a dependency on `path`, those that its captures cannot do without.
pub fn companions(reader: &dyn Reader, path: &Path, limits: Limits) -> Vec<PathBuf> {
    let mut files = reader.companions(path);
    match reader.source().name {
        // Each file of traces is written for the sessions that it holds.
        "otel" => files.clear(),
        // A run's other JSON files, such as its predictions, are only looked at in case they are reports.
        "swe-agent" | "mini-swe-agent" | "openhands" => files.retain(|file| is_report(file, limits)),
        _ => {}
    }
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
