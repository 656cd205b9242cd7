//! Brings an archive up to date with its captures, reading only what has changed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use serde::Serialize;

use super::changes::{Known, mark_past, remove_outdated_skips, remove_read_through_links};
use super::prepare::{merge_small_parts, prepare_commit};
use super::prune::{PrunedSession, Pruning};
use super::supersede::supersede;
use super::upgrade;
use crate::archive::{Disk, FORMAT_VERSION, Manifest, Storage, Writer, read_table};
use crate::error::{Error, Result};
use crate::ingest::assemble::assemble;
use crate::ingest::file_sets::refuse_missing;
use crate::ingest::forgotten::Forgotten;
use crate::ingest::found::Found;
use crate::ingest::job::Job;
use crate::ingest::no_sessions;
use crate::ingest::options::ReadOptions;
use crate::ingest::problems;
use crate::ingest::purge::purge;
use crate::ingest::read::read_all;
use crate::ingest::runs::{mark_stored, replace_editions, settle};
use crate::ingest::shard::{Arrival, Shard, fragments, fragments_mut, origins};
use crate::ingest::warnings::Warnings;
use crate::model::{Fragment, Incomplete, Ledger, Warning};
use crate::source::{self, Form, Related};

/// How an export reads, and what it may remove.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ExportOptions {
    /// How the captures are read.
    pub read: ReadOptions,
    /// Remove the sessions that are certainly gone from these inputs. Otherwise they stay.
    pub prune: bool,
    /// Let pruning remove every session of an input.
    pub force: bool,
}

/// What an export did.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct ExportReport {
    /// The archive.
    #[serde(skip)]
    pub out: PathBuf,
    /// What was skipped or looks wrong.
    #[serde(skip)]
    pub warnings: Vec<Warning>,
    /// Files and stores that were new or had changed.
    pub files_read: usize,
    /// Files and stores that were not read, because they had not changed.
    pub files_unchanged: usize,
    /// Sessions that the archive did not have.
    pub sessions_added: usize,
    /// Sessions that it had, and that were read again.
    pub sessions_updated: usize,
    /// Sessions that were pruned, or that an imported archive had forgotten.
    pub sessions_removed: usize,
    /// Sessions in the archive now.
    pub sessions: usize,
    /// Where the records behind the whole archive went.
    pub ledger: Ledger,
    /// The files behind the whole archive that were skipped or only partly read.
    pub incomplete: Vec<Incomplete>,
    /// What was pruned, by session and file.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pruned: Vec<PrunedSession>,
    /// The format version that the archive had, if it was an earlier one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upgraded_from: Option<u64>,
}

/// Writes captures and other archives to the archive `out`, or brings it up to date.
pub fn export(paths: &[PathBuf], out: &Path, options: &ExportOptions) -> Result<ExportReport> {
    export_to(&Disk, paths, out, options)
}

/// Exports, and commits through `storage`.
pub(super) fn export_to(
    storage: &dyn Storage,
    paths: &[PathBuf],
    out: &Path,
    options: &ExportOptions,
) -> Result<ExportReport> {
    options.read.check()?;
    if !options.read.labels.is_empty() || options.read.prices.is_some() || options.read.success.is_some() {
        return Err(Error::usage(
            "an archive holds what the captures say, with no labels, prices or successes of your own",
        )
        .with_hint("give --labels, --prices and --success to the command that reads the archive"));
    }
    if options.read.from_export.is_some() {
        return Err(Error::usage("an export reads its own inputs, so it takes no --from-export")
            .with_hint("to copy an archive, name it as an input"));
    }
    let warnings = Warnings::new(&*options.read.observer);
    let writer = Writer::begin(out, storage)?;
    let previous = writer.previous.as_ref().map(|snapshot| &snapshot.manifest);
    let mut forgotten = Forgotten::default();
    let read_catalog = || writer.previous.as_ref().map(|snapshot| Shard::stored(snapshot, &mut forgotten)).transpose();

    // Find and read what has changed.
    let roots: Vec<PathBuf> = paths.iter().filter_map(|path| source::input_path(path).ok()).collect();
    let (stored, found) = rayon::join(read_catalog, || Found::still_packed(paths, &warnings, Some(writer.root())));
    let (mut shards, mut found) = (stored?.unwrap_or_default(), found?);
    mark_stored(&mut shards);
    let mut earlier_options = previous.map(|manifest| manifest.input_options.clone()).unwrap_or_default();
    found.archives.iter().for_each(|snapshot| earlier_options.import(&snapshot.manifest.input_options));
    earlier_options.follow_moves(&shards, &found.inputs);
    let mut input_options = earlier_options.updated(&roots, &options.read);
    let known = Known::new(&shards, &options.read, &input_options);
    found.unpack_containers(options.read.limits, |input| known.is_unchanged(input))?;
    let is_search_complete = !found.inputs.iter().any(|input| matches!(input.form, Form::Unreachable(_)));
    let remembered = known.remembered(&found.inputs);
    let related = Related::new(&found.inputs, &remembered);
    let to_read = known.to_read(&found.inputs, &remembered, &related);
    known.refuse_lost_maps(&to_read)?;
    drop(known);
    let job =
        Job::new(&related, &options.read, &warnings, Some(&writer.staging)).with_input_options(input_options.clone());
    let (mut imported, own_tombstones) = (HashMap::default(), forgotten.attempts.by_id_alone.len());
    for snapshot in &found.archives {
        let mut theirs = Shard::import(snapshot, &mut forgotten)?;
        keep_wanted_sources(&mut theirs, &options.read);
        imported.insert(snapshot.name.clone(), fragments(&theirs).map(Fragment::given_identity).collect());
        shards.extend(theirs);
    }
    forgotten.has_unchecked_ids = forgotten.attempts.by_id_alone.len() > own_tombstones;
    upgrade::refuse_later_columns(&shards)?;
    shards.extend(read_all(&to_read, &job, true)?);
    refuse_missing(&shards, &found.inputs)?;
    input_options.revert_mistake(&earlier_options, &options.read, &shards);
    let before = sessions_of(shards.iter().filter(|shard| shard.arrival == Arrival::Stored));
    let arrived = shards.iter().filter(|shard| shard.arrival != Arrival::Stored);
    let mut report = ExportReport {
        out: out.to_owned(),
        files_read: arrived.map(|shard| shard.origins.len()).sum(),
        files_unchanged: found.inputs.len().saturating_sub(to_read.len()),
        upgraded_from: previous.map(|manifest| manifest.format_version).filter(|version| *version < FORMAT_VERSION),
        ..ExportReport::default()
    };

    let mut has_marks_changed = mark_past(&mut shards, &found.inputs);
    has_marks_changed |= remove_outdated_skips(&mut shards, &found.inputs, &roots);
    remove_read_through_links(&mut shards, &found.inputs);
    let has_news =
        report.files_read > 0 || !found.archives.is_empty() || has_marks_changed || input_options != earlier_options;
    let mut inputs: BTreeSet<String> = previous.map(|manifest| manifest.inputs.clone()).unwrap_or_default();
    inputs.extend(roots.iter().map(|root| root.to_string_lossy().into_owned()));

    // Decide what leaves: what is forgotten, what a later reading holds all of, and what is to be pruned.
    let mut emptied = Vec::new();
    let has_earlier_readings = previous.is_some() || !found.archives.is_empty();
    let is_due = has_news || previous.map_or(Ok(true), |manifest| upgrade::is_due(manifest, &shards))?;
    if is_due && has_earlier_readings {
        replace_editions(&mut shards, &mut forgotten)?;
    }
    if has_news {
        (shards, emptied) = purge(shards, &mut forgotten, &job)?;
        if has_earlier_readings {
            supersede(&mut shards, options.read.limits)?;
        }
    }
    if is_due {
        settle(&mut shards, &job)?;
    }
    let origins_before_pruning = origins(&shards).count();
    if options.prune {
        let pruning = Pruning {
            roots: &roots,
            found: &found,
            imported: &imported,
            emptied: &emptied,
            options: &options.read,
            is_search_complete,
            may_empty_an_input: options.force,
        };
        report.pruned = pruning.apply(&mut shards)?;
    }
    let has_pruned = !report.pruned.is_empty() || origins(&shards).count() < origins_before_pruning;
    if has_pruned {
        settle(&mut shards, &job)?;
    }
    count_sessions(&mut report, &shards, &before);

    match previous {
        Some(manifest) if !is_due && !has_pruned => {
            return report.about(manifest, &warnings);
        }
        None if report.sessions == 0 && forgotten.sessions.is_empty() => {
            let assembled = assemble(&mut upgrade::rewrite_outdated(shards, &job)?, &job, &job.needs)?;
            warnings.add_for_problems(&assembled.summary, problems::listed(&assembled.tables.finish()?.problems)?);
            return Err(no_sessions(paths));
        }
        _ => {}
    }
    let shards = merge_small_parts(upgrade::rewrite_outdated(shards, &job)?, &job)?;
    let manifest = prepare_commit(shards, &job, inputs, forgotten)?.remembering(input_options);
    drop(job);
    let report = report.about(&manifest, &warnings)?;
    writer.commit(&manifest)?;
    Ok(report)
}

impl ExportReport {
    /// Adds what is said of the archive as a whole.
    fn about(self, manifest: &Manifest, warnings: &Warnings) -> Result<Self> {
        let incomplete =
            problems::incomplete(&manifest.summary, &problems::listed(&read_table(&manifest.tables.problems)?)?);
        Ok(Self { ledger: manifest.summary.ledger(), warnings: warnings.take(), incomplete, ..self })
    }
}

fn keep_wanted_sources(shards: &mut [Shard], options: &ReadOptions) {
    fragments_mut(shards).for_each(|fragment| fragment.is_removed = !options.wants(&fragment.source));
    for shard in shards {
        shard.origins.retain(|origin| origin.source.as_ref().is_none_or(|source| options.wants(source)));
    }
}

fn sessions_of<'a>(shards: impl Iterator<Item = &'a Shard<'a>>) -> HashSet<i64> {
    let all = shards.flat_map(|shard| fragments(std::slice::from_ref(shard)));
    all.filter(|fragment| !fragment.is_sessionless).map(Fragment::session_identity).collect()
}

/// A session of a run can change its id, so it is known by the edition that it has replaced.
fn count_sessions(report: &mut ExportReport, shards: &[Shard], before: &HashSet<i64>) {
    // By session, whether the archive had it, and whether this export has brought any of it.
    let mut sessions: HashMap<i64, (bool, bool)> = HashMap::default();
    for shard in shards {
        let mut is_in_stored_attempt = false;
        for fragment in fragments(std::slice::from_ref(shard)).filter(|fragment| !fragment.is_sessionless) {
            let (id, of_worker) = (fragment.session_identity(), fragment.is_child && is_in_stored_attempt);
            is_in_stored_attempt = fragment.address().map_or(of_worker, |address| address.is_stored);
            let (is_known, has_arrived) = sessions.entry(id).or_default();
            *is_known |= is_in_stored_attempt || before.contains(&id);
            *has_arrived |= shard.arrival != Arrival::Stored;
        }
    }
    let known = sessions.values().filter(|(is_known, _)| *is_known).count().min(before.len());
    report.sessions = sessions.len();
    report.sessions_added = sessions.len() - known;
    report.sessions_removed = before.len() - known;
    report.sessions_updated = sessions.values().filter(|flags| **flags == (true, true)).count().min(known);
}
