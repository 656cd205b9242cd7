//! What could make the sessions of one archive depend on those of another.

use std::path::Path;

use foldhash::HashMap;
use itertools::Itertools;

use super::collector::Collected;
use super::forgotten::Forgotten;
use super::shard::{Shard, fragments, origins};
use crate::archive::{Snapshot, read_derived};
use crate::error::{Error, Result};
use crate::model::{Dependency, Fragment, identity};

/// Digests of all that an archive's sessions may share with others: ids, history, runs, numbered tasks and files.
///
/// Two archives with no digest in common have the same sessions apart as their captures have when read together. That
/// lets a cluster read captures in shares. A digest in common is only a reason to read two shares again as one.
pub fn ties(archive: &Path) -> Result<Vec<i64>> {
    let snapshot = Snapshot::open(archive)?;
    let shards = Shard::stored(&snapshot, &mut Forgotten::default())?;
    let mut ties = fragments(&shards).flat_map(of_session).chain(of_runs(&shards)).collect_vec();
    for origin in origins(&shards) {
        ties.extend(origin.dependencies.iter().map(of_dependency).chain(origin.replayed.map(|it| it.session)));
    }
    for part in shards.iter().filter_map(|shard| shard.part.as_ref()) {
        let outdated = || Error::archive("an earlier release wrote this archive").with_hint("export it again");
        let Collected { tallied, copy_keys, .. } = read_derived(part.summary.as_ref().ok_or_else(outdated)?)?;
        ties.extend(
            copy_keys.iter().map(|(key, _)| *key).chain(tallied.links.iter().map(|link| link.id.cast_signed())),
        );
    }
    ties.sort_unstable();
    ties.dedup();
    Ok(ties)
}

fn of_session(fragment: &Fragment) -> Vec<i64> {
    let extras = &*fragment.extras;
    let ids = [Some(fragment.given_id()), extras.parent_id.as_deref(), extras.root_id.as_deref()];
    let mut ties = ids.into_iter().flatten().map(|id| identity(&[&fragment.source, id])).collect_vec();
    let spawns = extras.spawned_as.as_deref().into_iter().chain(&extras.aliased_spawns);
    ties.extend(spawns.map(|spawn| spawn.alias).chain(extras.opening_time));
    match fragment.address() {
        Some(address) => ties.extend(address.local_task.iter().map(|task| identity(&["task", &task.id]))),
        // A fork looks for its parent's file by this name.
        None => ties.push(identity(&[&fragment.session_id])),
    }
    ties
}

/// Each run's name and id, and the least of its attempts' digests, which a copy of it has too.
fn of_runs(shards: &[Shard]) -> Vec<i64> {
    let mut least: HashMap<_, i64> = HashMap::default();
    for address in fragments(shards).filter_map(Fragment::address) {
        let known = least.entry((&address.run.place, &address.run.run_name, address.run.run_id)).or_insert(i64::MAX);
        *known = address.transcript_digest.min(*known);
    }
    let of_run = least.into_iter().map(|((_, name, id), digest)| [Some(identity(&["run", name])), id, Some(digest)]);
    of_run.flatten().flatten().collect()
}

/// Each share is read from a folder of its own, so only the end of a path can be compared.
fn of_dependency(dependency: &Dependency) -> i64 {
    let end_of = |path: &str| identity(&path.rsplit(std::path::is_separator).take(2).collect_vec());
    dependency.path.as_deref().map_or(dependency.name, end_of)
}
