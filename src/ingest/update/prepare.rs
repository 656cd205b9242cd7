//! Prepares the next version of an archive from its shards.

use std::collections::BTreeSet;
use std::path::Path;

use itertools::Itertools;

use super::prune::is_under;
use crate::analysis::columns::definitions::analysis_key;
use crate::archive::{self, Catalog, Manifest, Part, write_derived, write_table};
use crate::error::Result;
use crate::ingest::assemble::assemble;
use crate::ingest::forgotten::Forgotten;
use crate::ingest::job::Job;
use crate::ingest::problems;
use crate::ingest::shard::{Arrival, Shard, index_of_parts, origins};
use crate::model::TakenBack;
use crate::parallel::in_parallel;

/// Parts under this size are merged once there are `SMALL_PARTS` of them.
const SMALL_PART_BYTES: u64 = 2 << 20;
const SMALL_PARTS: usize = 4;

/// Deduplicates the shards, whose runs must be settled, writes the tables made from them, and returns the manifest to commit.
pub fn prepare_commit(
    mut shards: Vec<Shard>,
    job: &Job,
    mut inputs: BTreeSet<String>,
    forgotten: Forgotten,
) -> Result<Manifest> {
    let assembled = assemble(&mut shards, job, &job.needs)?;
    let tables = assembled.tables.finish()?;
    job.warnings.add_for_problems(&assembled.summary, problems::listed(&tables.problems)?);
    if !forgotten.sessions.is_empty() {
        // The path of an input that held only forgotten sessions is a trace of them.
        let holds = |input: &str| {
            origins(&shards).any(|origin| is_under(origin.via.as_ref().unwrap_or(&origin.path), Path::new(input)))
        };
        inputs.retain(|input| !forgotten.is_named_in(input) && holds(input));
    }
    let staging = job.staging()?;
    // A part whose fragments have all gone is left out.
    shards.iter_mut().filter(|shard| shard.fragments.is_empty()).for_each(|shard| shard.part = None);
    let summarise = |shard: &mut Shard| {
        if let (Some(part @ Part { summary: None, .. }), Some(collected)) = (&mut shard.part, shard.collected.take()) {
            part.summary = Some(write_derived(&collected, staging)?);
        }
        Ok(())
    };
    in_parallel(shards.iter_mut().collect(), summarise)?;
    let index = Some(write_derived(&index_of_parts(&shards), staging)?);
    let mut catalog =
        Catalog { forgotten_history: forgotten.history, former_attempts: forgotten.attempts, ..Catalog::default() };
    let mut parts = Vec::new();
    catalog.origins.reserve_exact(origins(&shards).count());
    for shard in shards {
        catalog.origins.extend(shard.origins);
        if let Some(part) = shard.part {
            catalog.parts.push(shard.fragments);
            parts.push(part);
        }
    }
    // Those of a first export are in order already, and even sorting those would take room for a copy.
    if !catalog.origins.is_sorted_by_key(|origin| (&origin.path, origin.edition)) {
        catalog.origins.sort_by(|a, b| (&a.path, a.edition).cmp(&(&b.path, b.edition)));
    }
    // The plain glob must match a file even when every session has been removed.
    if parts.is_empty() {
        catalog.parts.push(Vec::new());
        parts.push(archive::PartWriter::new(staging)?.finish(&TakenBack::default())?);
    }
    let write = |frame, name| write_table(frame, staging, name);
    // The catalog is freed before the kinds are spelt out.
    let write_kinds = || write_table(&tables.kinds.to_table()?, staging, "kinds");
    let ((catalog, kinds), sessions) =
        rayon::join(|| (catalog.write(staging), write_kinds()), || write(&tables.sessions, "sessions"));
    let tables = archive::Tables {
        sessions: sessions?,
        kinds: kinds?,
        problems: write(&tables.problems, "problems")?,
        catalog: catalog?,
        index,
    };
    Ok(Manifest::new(inputs, analysis_key(), assembled.summary, parts, tables, forgotten.sessions))
}

/// Hourly exports each leave a small part. Merging them keeps the number of files from growing with time.
pub fn merge_small_parts<'a>(shards: Vec<Shard<'a>>, job: &Job) -> Result<Vec<Shard<'a>>> {
    // What this run has read or imported is as large as it can be made already.
    let size =
        |shard: &Shard| shard.part.as_ref().filter(|_| shard.arrival == Arrival::Stored).map_or(u64::MAX, Part::bytes);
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
    kept.extend(in_parallel(runs, |run| Shard::rewrite(run, job, |event| Some(event)))?);
    Ok(kept)
}
