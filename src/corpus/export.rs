//! Brings an archive up to date with its captures, reading only what has changed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::assemble::assemble;
use super::no_sessions;
use super::shard::Shard;
use super::workshop::{Found, ReadOptions, Workshop, in_parallel};
use crate::analysis::find_session;
use crate::archive::{self, Catalog, Manifest, Writer, read_table, write_table};
use crate::digest::Hashing;
use crate::error::{Error, Result};
use crate::model::{Fragment, Ledger, Origin, OriginKey};
use crate::source::Input;

/// Parts under this size are merged once there are `SMALL_PARTS` of them.
const SMALL_PART_BYTES: u64 = 2 << 20;
const SMALL_PARTS: usize = 4;

/// What an export did.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct ExportReport {
    /// Files and stores that were new or had changed.
    pub files_read: usize,
    /// Files and stores that were not read, because they had not changed.
    pub files_unchanged: usize,
    /// Sessions that the archive did not have.
    pub sessions_added: usize,
    /// Sessions that it had, and that were read again.
    pub sessions_updated: usize,
    /// Sessions that were pruned or forgotten.
    pub sessions_removed: usize,
    /// Sessions in the archive now.
    pub sessions: usize,
    /// Where the records behind the whole archive went.
    pub ledger: Ledger,
}

/// With `prune`, sessions whose source has vanished are removed; otherwise they stay.
pub fn export(paths: &[PathBuf], out: &Path, options: &ReadOptions, prune: bool) -> Result<ExportReport> {
    let writer = Writer::begin(out)?;
    let mut found = Found::search(paths, options, Some(writer.root()))?;
    // Each stream is an origin of its own, or tomorrow's would replace today's.
    for input in found.inputs.iter_mut().filter(|input| input.alias.is_some()) {
        input.alias = Some(format!("{}.{}", Input::STDIN, &Hashing::of_file(&input.path)?.digest()[..12]));
    }
    let mut old = writer.previous.as_ref().map(Shard::stored).transpose()?.unwrap_or_default();
    let known: HashMap<&str, &Origin> =
        origins(&old).filter(|origin| origin.via.is_none()).map(|origin| (&*origin.path, origin)).collect();
    let is_changed = |input: &&Input| known.get(&*input.name()).is_none_or(|origin| origin.stamp != Some(input.stamp));
    let changed: Vec<Input> = found.inputs.iter().filter(is_changed).cloned().collect();

    let workshop = Workshop::new(&found.inputs, options, Some(&writer.staging));
    let mut new = workshop.read(&changed, true)?;
    for snapshot in &found.archives {
        new.extend(Shard::import(snapshot)?);
    }
    let forgotten = writer.previous.as_ref().map(|previous| previous.manifest.forgotten.clone()).unwrap_or_default();
    let mut report = ExportReport {
        files_read: origins(&new).count(),
        files_unchanged: found.inputs.len() - changed.len(),
        ..ExportReport::default()
    };
    let gone = if prune { vanished_origins(&old) } else { HashSet::default() };
    let has_leftovers = prune && fragments(&old).any(|fragment| fragment.vanished);
    if let Some(previous) =
        writer.previous.as_ref().filter(|_| report.files_read == 0 && gone.is_empty() && !has_leftovers)
    {
        let sessions = fragments(&old).map(Fragment::session).collect::<HashSet<_>>().len();
        return Ok(ExportReport { sessions, ledger: previous.manifest.summary.ledger(), ..report });
    }

    // An origin that failed part of the way through must not replace what was read of it before.
    let had: HashSet<OriginKey> = fragments(&old).map(Fragment::origin_key).collect();
    let failed = origins(&new).filter(|origin| origin.stamp.is_none()).map(Origin::key);
    let failed: HashSet<OriginKey> = failed.filter(|key| had.contains(key)).collect();
    let is_wanted = |fragment: &Fragment| {
        options.wants(&fragment.source)
            && (failed.is_empty() || !failed.contains(&fragment.origin_key()))
            && (forgotten.is_empty() || !forgotten.contains(&tombstone(fragment.session())))
    };
    let mut new = in_parallel(new, |shard| shard.retain(&workshop, is_wanted))?;
    new.iter_mut().for_each(|shard| {
        shard.origins.retain(|origin| origin.source.as_ref().is_none_or(|source| options.wants(source)))
    });
    if writer.previous.is_none() && fragments(&new).next().is_none() {
        let assembled = assemble(&mut new, &workshop)?;
        options.observer.finished(&assembled.summary, &assembled.tables.problems);
        return Err(no_sessions(paths));
    }

    let before = session_keys(&old);
    let read = session_keys(&new);
    report.sessions_updated = read.intersection(&before).count();
    report.sessions_added = read.len() - report.sessions_updated;
    if !old.is_empty() {
        let reread: HashSet<OriginKey> = origins(&new).map(Origin::key).collect();
        let replaced: HashSet<(OriginKey, i64)> =
            fragments(&new).map(|fragment| (fragment.origin_key(), session_key(fragment))).collect();
        for shard in &mut old {
            for fragment in &mut shard.fragments {
                fragment.vanished |=
                    reread.contains(&fragment.origin_key()) && !failed.contains(&fragment.origin_key());
            }
            shard.origins.retain(|origin| !reread.contains(&origin.key()) && !gone.contains(&origin.key()));
        }
        let stays = |fragment: &Fragment| {
            let is_pruned = prune && (fragment.vanished || gone.contains(&fragment.origin_key()));
            !is_pruned && !replaced.contains(&(fragment.origin_key(), session_key(fragment)))
        };
        old = merge_small_parts(in_parallel(old, |shard| shard.retain(&workshop, stays))?, &workshop)?;
    }
    old.extend(new);

    let mut inputs = writer.previous.as_ref().map(|previous| previous.manifest.inputs.clone()).unwrap_or_default();
    inputs.extend(
        paths.iter().filter_map(|path| path.canonicalize().ok()).map(|path| path.to_string_lossy().into_owned()),
    );
    let manifest = stage(old, &workshop, inputs, forgotten, &mut report)?;
    report.sessions_removed = before.len() + report.sessions_added - report.sessions;
    drop(workshop);
    writer.commit(&manifest)?;
    Ok(report)
}

/// Removes a session from every part, and records that it must not come back. Returns its id.
pub fn forget(archive: &Path, query: &str, options: &ReadOptions) -> Result<String> {
    let not_an_archive = || Error::archive(format!("{} is not a sessift archive", archive.display()));
    if !archive::is_archive(archive) {
        return Err(not_an_archive());
    }
    let writer = Writer::begin(archive)?;
    let previous = writer.previous.as_ref().ok_or_else(not_an_archive)?;
    let sessions = crate::analysis::of_sources(read_table(&previous.manifest.tables.sessions)?, &options.sources)?;
    let found = find_session(&sessions, query)?;
    let session = (found.source.as_str(), found.session_id.as_str());
    let workshop = Workshop::new(&[], options, Some(&writer.staging));
    let shards = in_parallel(Shard::stored(previous)?, |shard| {
        shard.retain(&workshop, |fragment| fragment.session() != session)
    })?;
    let mut forgotten = previous.manifest.forgotten.clone();
    forgotten.insert(tombstone(session));
    let manifest = stage(shards, &workshop, previous.manifest.inputs.clone(), forgotten, &mut ExportReport::default())?;
    drop(workshop);
    writer.commit(&manifest)?;
    Ok(found.session_id)
}

/// Settles the shards, writes the tables made from them, and returns the manifest to commit.
fn stage(
    mut shards: Vec<Shard>,
    workshop: &Workshop,
    inputs: BTreeSet<String>,
    forgotten: BTreeSet<String>,
    report: &mut ExportReport,
) -> Result<Manifest> {
    let assembled = assemble(&mut shards, workshop)?;
    workshop.options.observer.finished(&assembled.summary, &assembled.tables.problems);
    (report.sessions, report.ledger) = (assembled.tables.sessions.height(), assembled.summary.ledger());
    let (mut catalog, mut parts) = (Catalog::default(), Vec::new());
    for shard in shards {
        catalog.origins.extend(shard.origins);
        if let Some(part) = shard.part.filter(|_| !shard.fragments.is_empty()) {
            catalog.parts.push(shard.fragments);
            parts.push(part);
        }
    }
    catalog.origins.sort_by(|a, b| (&a.path, &a.via).cmp(&(&b.path, &b.via)));
    let staging = workshop.staging()?;
    // The plain glob must match a file even when every session has been removed.
    if parts.is_empty() {
        catalog.parts.push(Vec::new());
        parts.push(archive::PartWriter::new(staging)?.finish()?);
    }
    let tables = &assembled.tables;
    let (catalog, sessions) =
        rayon::join(|| catalog.write(staging), || write_table(&tables.sessions, staging, "sessions"));
    let tables = archive::Tables {
        sessions: sessions?,
        kinds: write_table(&tables.ordered_kinds()?, staging, "kinds")?,
        problems: write_table(&tables.problems, staging, "problems")?,
        catalog: catalog?,
    };
    Ok(Manifest::new(inputs, assembled.summary, parts, tables, forgotten))
}

/// Hourly exports each leave a small part. Merging them keeps the number of files from growing with time.
fn merge_small_parts<'a>(shards: Vec<Shard<'a>>, workshop: &Workshop) -> Result<Vec<Shard<'a>>> {
    let size = |shard: &Shard| shard.part.as_ref().map_or(u64::MAX, archive::Part::bytes);
    let (small, mut kept): (Vec<Shard>, Vec<Shard>) =
        shards.into_iter().partition(|shard| size(shard) < SMALL_PART_BYTES);
    if small.len() < SMALL_PARTS {
        kept.extend(small);
        return Ok(kept);
    }
    let mut bytes = 0;
    let runs = small.into_iter().chunk_by(|shard| {
        bytes += size(shard);
        bytes / (4 * SMALL_PART_BYTES)
    });
    let runs = runs.into_iter().map(|(_, run)| run.collect()).collect();
    kept.extend(in_parallel(runs, |run| Shard::rewrite(run, workshop, |_| true, |event| event.seq))?);
    Ok(kept)
}

/// Origins that are known to be gone. One that merely cannot be checked is not.
fn vanished_origins(shards: &[Shard]) -> HashSet<OriginKey> {
    let is_gone = |origin: &&Origin| {
        let path = Path::new(origin.via.as_deref().unwrap_or(&origin.path));
        path.is_absolute() && path.try_exists().is_ok_and(|exists| !exists)
    };
    origins(shards).filter(is_gone).map(Origin::key).collect()
}

fn origins<'a>(shards: &'a [Shard]) -> impl Iterator<Item = &'a Origin> {
    shards.iter().flat_map(|shard| &shard.origins)
}

fn fragments<'a>(shards: &'a [Shard]) -> impl Iterator<Item = &'a Fragment> {
    shards.iter().flat_map(|shard| &shard.fragments)
}

fn session_key(fragment: &Fragment) -> i64 {
    crate::model::identity(&[&fragment.source, &fragment.session_id])
}

fn session_keys(shards: &[Shard]) -> HashSet<i64> {
    fragments(shards).map(session_key).collect()
}

/// A digest, so that the manifest does not itself keep the id of a forgotten session.
fn tombstone((source, session_id): (&str, &str)) -> String {
    hex::encode(Sha256::digest(format!("{source}\n{session_id}")))
}
