//! Brings the runs of an archive of format version 2 up to date. That version had no addresses.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::attempt::{Attempt, attempts};
use super::links::linked_groups;
use super::prefixes::for_each_in_order;
use crate::archive::Columns;
use crate::error::Result;
use crate::ingest::forgotten::{Forgotten, tombstone};
use crate::ingest::job::Job;
use crate::ingest::shard::{FragmentRef, Shard, fragment_mut, fragments};
use crate::model::{Fact, Fragment, identity};
use crate::parallel::in_parallel;
use crate::source::{self, version_2};

/// Gives each attempt the address that its stored events and its path show. Its id stays as it is.
pub fn add_addresses(shards: &mut [Shard]) -> Result<()> {
    let of_runs = |fragment: &Fragment| !fragment.is_sessionless && source::records(&fragment.source, Fact::Attempts);
    if !fragments(shards).any(of_runs) {
        return Ok(());
    }
    let all: HashSet<_> = fragments(shards).map(|it| (it.origin_key(), it.session_id.clone())).collect();
    // A worker goes with its attempt, unless that was forgotten or the worker was traced on its own.
    let needs_one = |fragment: &Fragment| {
        let has_parent =
            |id: &str| fragment.snapshot_rank.is_some() && all.contains(&(fragment.origin_key(), id.into()));
        of_runs(fragment) && !fragment.extras.parent_id.as_deref().is_some_and(has_parent)
    };
    in_parallel(shards.iter_mut().filter(|shard| shard.fragments.iter().any(needs_one)).collect(), |shard| {
        let mut updated: Vec<Option<Fragment>> = vec![None; shard.fragments.len()];
        for_each_in_order(shard, &["payload"], |index, event| {
            let stored = &shard.fragments[index];
            if needs_one(stored) {
                let fragment = updated[index].get_or_insert_with(|| version_2::with_address(stored, event.payload));
                fragment.address_mut().into_iter().for_each(|address| address.add_event(event));
            }
        })?;
        for (stored, updated) in shard.fragments.iter_mut().zip(updated).filter(|(stored, _)| needs_one(stored)) {
            *stored = updated.unwrap_or_else(|| version_2::with_address(stored, None));
        }
        Ok(())
    })?;
    join_inspect_logs(shards);
    // The stamp of one file has its time. That of several has only a sum.
    for origin in shards.iter_mut().flat_map(|shard| &mut shard.origins) {
        let is_one_file = origin.text_bytes > 0 && origin.container.is_none();
        let is_of_run = origin.source.as_deref().is_some_and(|source| source::records(source, Fact::Attempts));
        origin.written_ns = origin.stamp.filter(|_| is_one_file && is_of_run).map_or(0, |stamp| stamp.modified_ns);
    }
    Ok(())
}

/// A log's header was not stored. Logs that share a sample are of one run, as a retry and the log that it retried are.
fn join_inspect_logs(shards: &mut [Shard]) {
    let samples = attempts(shards).filter(|attempt| attempt.fragment.source == version_2::INSPECT).collect_vec();
    let links = |it: &Attempt| [identity(&[&it.address.run.place]), it.fragment.given_identity()].map(Some);
    let groups = linked_groups(&samples.iter().map(links).collect_vec());
    let ids = samples.iter().zip(groups).map(|(it, first)| (it.at, samples[first].fragment.given_identity()));
    for (at, run_id) in ids.collect_vec() {
        fragment_mut(shards, at).address_mut().into_iter().for_each(|address| address.run_mut().run_id = Some(run_id));
    }
}

/// True if an archive of version 2 forgot this attempt under `id`, or under `id` with its run at the end.
pub fn was_forgotten_as(attempt: &Attempt, id: &str, forgotten: &Forgotten) -> bool {
    let has = |id: &str| forgotten.attempts.by_id_alone.contains(&tombstone((&attempt.fragment.source, id)));
    !forgotten.attempts.by_id_alone.is_empty() && (has(id) || has(&format!("{id}~{}", attempt.address.run.run_name)))
}

/// The attempts that an archive of version 2 forgot.
///
/// That version kept only a digest of the id, and made some ids from all that was said. So those ids are worked out
/// again from the stored records.
pub fn forgotten_attempts(shards: &[Shard], forgotten: &Forgotten, job: &Job) -> Result<Vec<FragmentRef>> {
    let new = attempts(shards)
        .take_while(|_| !forgotten.attempts.by_id_alone.is_empty())
        .filter(|it| !it.address.is_stored || forgotten.has_unchecked_ids);
    let by_shard = new.into_group_map_by(|attempt| attempt.at.0).into_iter().sorted_by_key(|(shard, _)| *shard);
    let found = in_parallel(by_shard.collect(), |(shard, attempts)| {
        let by_index: HashMap<i64, &Attempt> = attempts.iter().map(|it| (i64::from(it.at.1), it)).collect();
        let by_own_id = attempts.iter().filter(|it| was_forgotten_as(it, it.fragment.given_id(), forgotten));
        let mut found = by_own_id.map(|attempt| attempt.at).collect_vec();
        let Some(part) = &shards[shard as usize].part else { return Ok(found) };
        part.for_each_event(Columns::Only(&["fragment", "position", "payload"]), |event| {
            let attempt = by_index.get(&event.fragment.unwrap_or(0)).filter(|_| event.position == Some(0));
            if let Some((attempt, record)) = attempt.zip(event.payload) {
                let ids = version_2::possible_ids(attempt.fragment, record, job.columns_of(&attempt.fragment.origin));
                found.extend(ids.iter().any(|id| was_forgotten_as(attempt, id, forgotten)).then_some(attempt.at));
            }
        })?;
        Ok(found)
    })?;
    Ok(found.concat())
}
