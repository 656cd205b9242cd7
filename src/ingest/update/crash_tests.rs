//! Whichever step of a commit the process dies at, and whichever step fails, the archive is the old one or the new one.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use itertools::Itertools;
use parquet::file::reader::{FileReader, SerializedFileReader};
use polars::prelude::DataFrame;
use serde_json::json;
use tempfile::{TempDir, tempdir};
use walkdir::WalkDir;

use super::export::{ExportReport, export_to};
use crate::archive::{Disk, FORMAT_VERSION, Snapshot, Storage};
use crate::{Corpus, ErrorKind, ExportOptions, Ledger, Result, Selection, verify};

/// The disk, with a function that runs before each step and can make it fail.
struct BeforeEachStep<F>(F);

impl<F: Fn() -> io::Result<()> + Sync> Storage for BeforeEachStep<F> {
    fn create_folder(&self, path: &Path) -> Result<()> {
        self.0()?;
        Disk.create_folder(path)
    }

    fn write(&self, path: &Path, content: &mut dyn Read) -> Result<()> {
        self.0()?;
        Disk.write(path, content)
    }

    fn sync(&self, path: &Path) -> Result<()> {
        self.0()?;
        Disk.sync(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        self.0()?;
        Disk.rename(from, to)
    }

    fn remove(&self, path: &Path) -> Result<()> {
        self.0()?;
        Disk.remove(path)
    }
}

fn export(storage: &dyn Storage, input: &Path, archive: &Path) -> Result<ExportReport> {
    export_to(storage, &[input.to_owned()], archive, &ExportOptions::default())
}

fn copy_of(folder: &Path) -> TempDir {
    let copy = tempdir().unwrap();
    for entry in WalkDir::new(folder).min_depth(1).into_iter().map(Result::unwrap) {
        let target = copy.path().join(entry.path().strip_prefix(folder).unwrap());
        if entry.file_type().is_dir() {
            fs::create_dir(target).unwrap();
        } else {
            fs::copy(entry.path(), target).unwrap();
        }
    }
    copy
}

/// For each step of an export into a copy of `start`, the folder that death just before that step would leave.
///
/// The folder is copied while the export waits, so no destructor and no clean-up ever touches what is returned.
fn after_each_death(input: &Path, start: &Path) -> Vec<TempDir> {
    let (archive, left) = (copy_of(start), Mutex::new(Vec::new()));
    let keep_a_copy = || {
        left.lock().unwrap().push(copy_of(archive.path()));
        Ok(())
    };
    export(&BeforeEachStep(keep_a_copy), input, archive.path()).unwrap();
    left.into_inner().unwrap()
}

/// For each step of an export into a copy of `start`, the folder that is left when that step finds the disk full.
fn after_each_failure(input: &Path, start: &Path) -> Vec<TempDir> {
    let fail_at = |failing: usize| {
        let (archive, steps) = (copy_of(start), AtomicUsize::new(0));
        let fail_once = || match steps.fetch_add(1, Ordering::Relaxed) == failing {
            true => Err(io::ErrorKind::StorageFull.into()),
            false => Ok(()),
        };
        let Err(error) = export(&BeforeEachStep(fail_once), input, archive.path()) else {
            assert_eq!(steps.into_inner(), failing, "a step failed, and the export did not say so");
            return None;
        };
        assert_eq!(error.kind(), ErrorKind::Io(io::ErrorKind::StorageFull));
        Some(archive)
    };
    (0..).map_while(fail_at).collect()
}

/// The sessions, the ledger and the events of an archive, which must pass `verify`.
fn content(archive: &Path) -> (DataFrame, Ledger, DataFrame) {
    assert!(verify(archive, &()).unwrap().faults.is_empty());
    let corpus = Corpus::open([archive]).unwrap();
    let events = corpus.select(&Selection::default()).unwrap().events().unwrap().collect().unwrap();
    (corpus.sessions(), corpus.ledger(), events)
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(folder).into_iter().map(Result::unwrap);
    entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).collect()
}

/// What another engine would count through the plain glob.
fn rows_in(table: &Path) -> i64 {
    let open = |path| SerializedFileReader::new(File::open(path).unwrap()).unwrap();
    files_in(table).into_iter().map(|path| open(path).metadata().file_metadata().num_rows()).sum()
}

/// Writes one synthetic swarm-tools session.
fn write_session(folder: &Path, events: usize) {
    let line = |second| {
        json!({
            "session_id": "a", "epic_id": "epic", "timestamp": format!("2026-01-01T00:00:{second:02}.000Z"),
            "event_type": "DECISION", "decision_type": "worker_spawned", "payload": {"bead_id": format!("b{second}")},
        })
    };
    fs::write(folder.join("a.jsonl"), (0..events).map(line).join("\n") + "\n").unwrap();
}

/// `input` has a session of three events, of which `start` has `events_before`.
fn assert_old_or_new(input: &Path, start: &Path, events_before: usize) {
    for archives in [after_each_death(input, start), after_each_failure(input, start)] {
        let mut outcomes = BTreeSet::new();
        for (step, archive) in archives.iter().map(TempDir::path).enumerate() {
            outcomes.insert(if archive.join("manifest.json").exists() { content(archive).2.height() } else { 0 });
            export(&Disk, input, archive).unwrap();
            assert_eq!(["events", "sessions"].map(|table| rows_in(&archive.join(table))), [3, 1], "step {step}");
            assert_eq!(
                files_in(archive).len(),
                9,
                "five tables, a summary, the index, the manifest and the lock, after step {step}"
            );
        }
        assert_eq!(Vec::from_iter(outcomes), [events_before, 3]);
    }
}

#[test]
fn a_first_export_leaves_no_archive_or_a_whole_one() {
    let (input, empty) = (tempdir().unwrap(), tempdir().unwrap());
    write_session(input.path(), 3);
    assert_old_or_new(input.path(), empty.path(), 0);
}

#[test]
fn a_later_export_leaves_the_old_archive_or_the_new() {
    let (input, archive) = (tempdir().unwrap(), tempdir().unwrap());
    write_session(input.path(), 1);
    export(&Disk, input.path(), archive.path()).unwrap();
    write_session(input.path(), 3);
    assert_old_or_new(input.path(), archive.path(), 1);
}

#[test]
fn a_copy_of_an_archive_is_absent_or_whole() {
    let (input, original, empty) = (tempdir().unwrap(), tempdir().unwrap(), tempdir().unwrap());
    write_session(input.path(), 3);
    export(&Disk, input.path(), original.path()).unwrap();
    assert_old_or_new(original.path(), empty.path(), 0);
}

fn assert_one_version_is_whole(fixture: &str, version: u64, after_each_fault: fn(&Path, &Path) -> Vec<TempDir>) {
    let (start, no_input) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(fixture), tempdir().unwrap());
    let expected = content(&start);
    let mut versions = BTreeSet::new();
    for (step, archive) in after_each_fault(no_input.path(), &start).iter().map(TempDir::path).enumerate() {
        let found = Snapshot::open(archive).unwrap().manifest.format_version;
        versions.insert(found);
        assert!(content(archive) == expected, "step {step}");
        let report = export(&Disk, no_input.path(), archive).unwrap();
        assert_eq!(report.upgraded_from, (found == version).then_some(version));
        assert!(content(archive) == expected, "after step {step}");
        assert_eq!(rows_in(&archive.join("events")), expected.2.height() as i64);
    }
    assert_eq!(Vec::from_iter(versions), [version, FORMAT_VERSION]);
}

#[test]
fn death_in_an_upgrade_from_version_1_leaves_one_version_whole() {
    assert_one_version_is_whole("archive-v1", 1, after_each_death);
}

#[test]
fn death_in_an_upgrade_from_version_2_leaves_one_version_whole() {
    assert_one_version_is_whole("archive-v2-every-source", 2, after_each_death);
}

#[test]
fn a_failed_write_in_an_upgrade_from_version_1_leaves_one_version_whole() {
    assert_one_version_is_whole("archive-v1", 1, after_each_failure);
}

#[test]
fn a_failed_write_in_an_upgrade_from_version_2_leaves_one_version_whole() {
    assert_one_version_is_whole("archive-v2-every-source", 2, after_each_failure);
}
