//! Fills the output folder, which appears only once it is whole.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use itertools::Itertools;
use rayon::prelude::*;

use super::card::{self, Card};
use super::destination::SURVIVORS;
use super::fates::Fates;
use super::files::{Content, Files};
use super::plan::Plan;
use super::{FilterOptions, Filtered, Written, dropped};
use crate::dataset::output::folder::Folder;
use crate::error::{AtPath, Error, ErrorCode, Result};
use crate::ingest::holdings::Holdings;
use crate::ingest::options::ReadOptions;
use crate::model::{Layout, Origin, Stamp, Warning, WarningKind};
use crate::parallel::{in_parallel, threads_for_each};
use crate::source::{self, FILTER_NOTES, Related, suggests_capture};

/// Writes the survivors to `out`, and adds to `report` what was written.
pub fn write(
    report: &mut Filtered,
    (out, options): (&Path, &FilterOptions),
    (inputs, read): (&[PathBuf], &ReadOptions),
    holdings: &Holdings,
    fates: &Fates,
) -> Result<()> {
    let inputs = inputs.iter().filter_map(|input| source::input_path(input).ok()).collect_vec();
    let paths = || holdings.pieces.iter().map(|(path, _)| Path::new(&**path));
    // A subset that repeats another is loaded by its own name, and so needs its own rows.
    let carded = LazyCell::new(|| cards(&inputs, paths()));
    let is_a_subset = |path: &Path| carded.iter().any(|(folder, card)| card.has_configs() && path.starts_with(folder));
    // A job needs all its trials, and a backup such as `train.jsonl.bak` must not be written in place of its file.
    let is_loadable = |path: &Path| suggests_capture(&source::file_name(path));
    let has_backup = LazyCell::new(|| paths().any(|path| !is_loadable(path) && path.is_file()));
    let keeps_copy = |path: &Path| is_a_subset(path) || path.is_dir() || is_loadable(path) && *has_backup;
    let plan = Plan::new(holdings, fates, read.limits, keeps_copy)?;
    if plan.cuts.is_empty() {
        let cause = if report.passed == 0 { "no session passes" } else { "only workers of dropped sessions pass" };
        return Err(Error::input(format!("{cause}, so there is nothing to write"))
            .with_code(ErrorCode::NothingPasses)
            .with_hint("the same command without --out shows which rules drop them"));
    }
    check_unchanged(&plan, holdings)?;
    let files = Files::new(&plan, holdings, fates, &inputs, read.limits)?;
    if out.exists() {
        // A link among the inputs can lead into what is to be replaced.
        options.check_destination(&holdings.origins().map(|origin| PathBuf::from(&*origin.path)).collect_vec())?;
    }

    let mut folder = Folder::begin(out, &SURVIVORS, options.force)?;
    let list_name = format!("{FILTER_NOTES}/dropped.csv");
    let mut list = folder.lend_stream(&list_name)?;
    let (copied, listed) = std::thread::scope(|scope| {
        let listing = scope.spawn(|| dropped::write(&plan, &files, holdings, fates, &mut list));
        (write_files(&files, &mut folder, read), listing.join().unwrap_or_else(|panic| resume_unwind(panic)))
    });
    // A change is the likely cause of any failure to write.
    check_unchanged(&plan, holdings)?;
    copied.and(listed.at("write", &out.join(&list_name)))?;
    folder.return_stream(&list_name, list);
    write_cards(&files, &inputs, &mut folder)?;
    let count = |passes: bool, is_written: bool| {
        (0..fates.len()).filter(|row| (fates.passes(*row), plan.is_written[*row]) == (passes, is_written)).count()
            as u64
    };
    report.written = Some(Written {
        out: out.to_string_lossy().into(),
        sessions: count(true, true) + count(false, true),
        files: folder.names().len() as u64 - 1,
        workers_carried: count(false, true),
        workers_left_out: count(true, false),
        copies_left_out: plan.copies_left_out,
        malformed_left_out: plan.malformed_left_out,
        masked: false,
    });
    for edited in folder.commit(manifest(report, &files)?)? {
        let message = "you have edited it, and it would be written as before, so your edit is kept";
        read.observer.warned(&Warning::about_file(WarningKind::Doubt, out.join(edited).display(), message));
    }
    Ok(())
}

/// Fails if a capture that is written, or a report on it, is no longer what was judged.
fn check_unchanged(plan: &Plan, holdings: &Holdings) -> Result<()> {
    let related = Related::default();
    let has_changed = |origin: &&Origin| {
        let now = source::stamp(Path::new(&*origin.path));
        let itself = match origin.stamp.filter(|stamp| *stamp != Stamp::default()) {
            Some(then) => now != then,
            // Of very many files, none is stamped.
            None => {
                (holdings.read_since..=SystemTime::now()).contains(&(UNIX_EPOCH + Duration::from_nanos(now.latest_ns)))
            }
        };
        let reader = source::reader_of(origin.source.as_deref().unwrap_or_default());
        let mut others = origin.dependencies.iter().filter_map(|it| Some((Path::new(it.path.as_deref()?), it.stamp)));
        itself
            || now == Stamp::default()
            || reader.is_ok_and(|reader| others.any(|(path, then)| related.dependency_on(reader, path).stamp != then))
    };
    match plan.cuts.par_iter().map(|cut| cut.origin).find_first(has_changed) {
        None => Ok(()),
        Some(origin) => {
            Err(Error::input(format!("{} or a file that goes with it has changed since it was judged", origin.path))
                .with_code(ErrorCode::InputChanged)
                .with_hint("nothing was written; run the command again once nothing is writing to it"))
        }
    }
}

fn write_files(files: &Files, folder: &mut Folder, read: &ReadOptions) -> Result<()> {
    let tables = files.files.values().filter(|file| matches!(file.content, Content::Cut(Layout::Rows, _))).count();
    // Files are written side by side, and the row groups of each get the threads that are left.
    let threads = threads_for_each(tables);
    let jobs = files.files.iter().map(|(from, file)| Ok((from, folder.reserve(&files.name_of(&file.renamed))?, file)));
    let jobs = jobs.collect::<Result<Vec<_>>>()?;
    read.observer.began("writing", jobs.len() as u64);
    in_parallel(jobs, |(from, to, file)| {
        let written = file.write(from, &to, read.limits, threads);
        read.observer.advanced(1);
        written.at("write the survivors of", from)
    })?;
    Ok(())
}

/// The cards in the folders that were searched, on the way to these files.
fn cards<'p>(inputs: &[PathBuf], files: impl Iterator<Item = &'p Path>) -> Vec<(&'p Path, Card)> {
    let above: BTreeSet<&Path> = files.filter_map(Path::parent).dedup().flat_map(Path::ancestors).collect();
    let searched =
        above.into_iter().filter(|folder| folder.ancestors().any(|it| inputs.iter().any(|input| input == it)));
    searched.filter_map(|folder| Some((folder, Card::in_folder(folder)?))).collect()
}

fn write_cards(files: &Files, inputs: &[PathBuf], folder: &mut Folder) -> Result<()> {
    for (place, card) in cards(inputs, files.files.keys().map(PathBuf::as_path)) {
        let path = place.join(card::NAME);
        let beside =
            |file: &Path| Some(file.strip_prefix(place).ok()?.iter().map(|part| part.to_string_lossy()).join("/"));
        // One that is part of a session's own folder has been copied.
        if !files.files.contains_key(&path) {
            let renames = files.files.iter().filter_map(|(old, file)| beside(old).zip(beside(&file.renamed))).collect();
            folder.write(&files.name_of(&path), &card.fitted_to(&renames))?;
        }
    }
    Ok(())
}

/// The report, without the paths of this machine.
fn manifest(report: &Filtered, files: &Files) -> Result<serde_json::Value> {
    let mut manifest = serde_json::to_value(report)?;
    manifest["written"].as_object_mut().and_then(|written| written.shift_remove("out"));
    for (index, incomplete) in report.reading.incomplete.iter().enumerate() {
        manifest["incomplete"][index]["file"] = files.name_of(Path::new(&incomplete.file)).into();
    }
    Ok(manifest)
}
