//! Marks for removal the transcripts and traces that another reading holds all of. Nothing else is ever replaced.
//!
//! So a file that has grown, moved or been compressed leaves one reading, and one that was cut short or
//! started again leaves two, whose events are then merged like those of any session with two origins.
//! The attempts of runs are compared before this, a run at a time, by `runs::replace_editions`.

use std::cmp::Reverse;
use std::path::Path;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::coverage::Holdings;
use super::misread::remove_misread;
use crate::error::Result;
use crate::ingest::shard::{
    Arrival, FragmentRef, Shard, fragment, fragment_mut, fragment_refs, fragments, fragments_mut, origins,
};
use crate::model::{Fact, Fragment, Origin, OriginKey, Text, identity};
use crate::source::{self, Limits};

pub fn supersede(shards: &mut [Shard], limits: Limits) -> Result<()> {
    remove_continued(shards);
    remove_repeated(shards);
    remove_misread(shards, limits)?;
    let had_fragments: HashSet<OriginKey> = fragments(shards).map(Fragment::origin_key).collect();
    let covered = remove_covered(shards)?;
    inherit_labels(shards);
    remove_spent_origins(shards, &had_fragments, &covered);
    Ok(())
}

/// A file that starts with the very text that was read before replaces that reading, whatever a reader makes of it now.
fn remove_continued(shards: &mut [Shard]) {
    let continued: HashSet<OriginKey> =
        origins(shards).filter_map(|origin| Some((origin.path.clone(), origin.continues?))).collect();
    for shard in shards.iter_mut().filter(|shard| shard.arrival != Arrival::Read) {
        shard.origins.retain(|origin| !continued.contains(&origin.key()));
        for fragment in &mut shard.fragments {
            fragment.is_removed |= continued.contains(&fragment.origin_key());
        }
    }
}

/// One of several copies of an origin.
struct Reading {
    knowledge: Knowledge,
    arrival: Arrival,
    via: Option<Text>,
}

/// The reader's version, when a run's files were written, and how much of a fork's parent there was.
type Knowledge = (u32, u64, u64);

fn knowledge(origin: &Origin) -> Knowledge {
    let parents = origin.dependencies.iter().filter(|other| other.path.is_none());
    (origin.reader_version, origin.written_ns, parents.map(|other| other.stamp.bytes).sum())
}

/// One edition of one path is one reading, however many archives it has come through. The best informed is kept.
fn remove_repeated(shards: &mut [Shard]) {
    let mut readings: HashMap<OriginKey, Vec<Reading>> = HashMap::default();
    for shard in shards.iter() {
        for origin in &shard.origins {
            let reading = Reading { knowledge: knowledge(origin), arrival: shard.arrival, via: origin.via.clone() };
            readings.entry(origin.key()).or_default().push(reading);
        }
    }
    readings.retain(|_, readings| readings.len() > 1);

    let is_repeated = |fragment: &Fragment| readings.contains_key(&fragment.origin_key());
    let repeated = fragment_refs(shards).filter(|at| is_repeated(fragment(shards, *at)));
    let groups =
        repeated.into_group_map_by(|at| (fragment(shards, *at).origin_key(), fragment(shards, *at).given_identity()));
    for ((key, _), mut group) in groups {
        group.sort_by_cached_key(|at| {
            let (arrival, fragment) = (shards[at.0 as usize].arrival, fragment(shards, *at));
            let own =
                readings[&key].iter().find(|reading| reading.arrival == arrival && reading.via == fragment.extras.via);
            Reverse((own.map(|reading| reading.knowledge), fragment.records, arrival))
        });
        group[1..].iter().for_each(|at| fragment_mut(shards, *at).is_removed = true);
    }

    let mut kept = HashSet::default();
    for shard in shards {
        shard.origins.retain(|origin| {
            let Some(readings) = readings.get(&origin.key()) else { return true };
            let best = readings.iter().map(|reading| (reading.knowledge, reading.arrival)).max();
            best == Some((knowledge(origin), shard.arrival)) && kept.insert(origin.key())
        });
    }
}

/// Removes each fragment of a past reading that another holds all of. Returns the origins that lost one.
fn remove_covered(shards: &mut [Shard]) -> Result<HashSet<OriginKey>> {
    let past: HashSet<OriginKey> = origins(shards).filter(|origin| origin.is_past).map(Origin::key).collect();
    let is_past = |fragment: &Fragment| past.contains(&fragment.origin_key());
    let may_replace = |whole: &Fragment, part: &Fragment| {
        let is_same_file = whole.origin == part.origin;
        let is_as_recent = is_same_file || whole.snapshot_rank >= part.snapshot_rank;
        let is_as_full = part.snapshot_rank.is_none() || whole.records >= part.records && is_as_recent;
        (is_past(part) || is_same_file && !is_past(whole)) && whole.from_database == part.from_database && is_as_full
    };
    let mut groups = rivals(shards);
    groups.retain(|group| {
        let mut pairs = group.iter().map(|at| fragment(shards, *at)).tuple_combinations();
        pairs.any(|(a, b)| is_past(a) || is_past(b) || a.origin == b.origin)
    });
    let holdings = Holdings::load(shards, groups.iter().flatten().copied())?;

    let mut covered = HashSet::default();
    for mut group in groups {
        // The least wanted first, so that of two which hold the same, that is the one to go.
        group.sort_by_cached_key(|at| {
            let fragment = fragment(shards, *at);
            (
                !is_past(fragment),
                fragment.records,
                Reverse(fragment.extras.malformed),
                shards[at.0 as usize].arrival,
                fragment.origin_key(),
            )
        });
        for part in group.clone() {
            let replaces = |whole: &FragmentRef| {
                *whole != part
                    && may_replace(fragment(shards, *whole), fragment(shards, part))
                    && holdings.covers(*whole, part)
            };
            if group.iter().any(replaces) {
                group.retain(|other| *other != part);
                fragment_mut(shards, part).is_removed = true;
                covered.insert(fragment(shards, part).origin_key());
            }
        }
        mark_survivors(shards, &group, is_past);
    }
    Ok(covered)
}

/// An attempt that one record holds whole, or a worker of one.
fn is_attempt(fragment: &Fragment) -> bool {
    fragment.snapshot_rank.is_some() && source::records(&fragment.source, Fact::Attempts)
}

/// The fragments of each session that has several. Those of no session go by the name of their file.
fn rivals(shards: &[Shard]) -> Vec<Vec<FragmentRef>> {
    let group_of = |fragment: &Fragment| match fragment.is_sessionless {
        true => identity(&[&source::stem(Path::new(&*fragment.origin))]),
        false => fragment.given_identity(),
    };
    let transcripts = fragment_refs(shards).filter(|at| !is_attempt(fragment(shards, *at)));
    let all = transcripts.map(|at| (group_of(fragment(shards, at)), at)).sorted_unstable().collect_vec();
    let several = all.chunk_by(|a, b| a.0 == b.0).filter(|group| group.len() > 1);
    several.map(|group| group.iter().map(|(_, at)| *at).collect()).collect()
}

/// Marks what is left of one session where a file has several readings.
fn mark_survivors(shards: &mut [Shard], group: &[FragmentRef], is_past: impl Fn(&Fragment) -> bool) {
    for at in group {
        let own = fragment(shards, *at);
        let same_file = group.iter().map(|other| fragment(shards, *other)).filter(|other| other.origin == own.origin);
        let same_file = same_file.collect_vec();
        let is_earlier_history = is_past(own) && same_file.iter().any(|other| !is_past(other));
        // Snapshots are never mixed. The latest is in view, unless the store has lost rows since a fuller one.
        let has_shrunk =
            |one: &Fragment| same_file.iter().any(|other| other.records > one.records && other.rows > one.rows);
        let in_view =
            same_file.iter().max_by_key(|one| (!has_shrunk(one), !is_past(one), one.snapshot_rank, one.edition));
        let is_shadowed = own.snapshot_rank.is_some() && in_view.is_some_and(|one| one.edition != own.edition);
        let own = fragment_mut(shards, *at);
        own.is_shadowed = is_shadowed;
        own.is_earlier_history |= is_earlier_history;
    }
}

/// A worker's labels come from a sidecar, which may be deleted before the worker's own file is.
fn inherit_labels(shards: &mut [Shard]) {
    let replaced =
        shards.iter().flat_map(|shard| &shard.fragments).filter(|fragment| fragment.is_removed && fragment.is_child);
    let labels: HashMap<i64, _> =
        replaced.map(|old| (old.session_identity(), (old.name.clone(), old.extras.spawn_call_id.clone()))).collect();
    for fragment in fragments_mut(shards).filter(|fragment| fragment.is_child) {
        if let Some((name, spawn_call_id)) = labels.get(&fragment.session_identity()) {
            fragment.name = fragment.name.take().or_else(|| name.clone());
            fragment.extras.spawn_call_id = fragment.extras.spawn_call_id.take().or_else(|| spawn_call_id.clone());
        }
    }
}

/// Drops the past origins that no longer account for anything.
fn remove_spent_origins(shards: &mut [Shard], had_fragments: &HashSet<OriginKey>, covered: &HashSet<OriginKey>) {
    if !origins(shards).any(|origin| origin.is_past) {
        return;
    }
    let has_fragments: HashSet<OriginKey> = fragments(shards).map(Fragment::origin_key).collect();
    // A file with no session is replaced by a later one of the same name, wherever that is.
    let recency = |origin: &Origin| (!origin.is_past, origin.stamp.map(|stamp| stamp.modified_ns), origin.key());
    let name = |origin: &Origin| source::stem(Path::new(&*origin.path));
    let latest = origins(shards).map(|origin| (name(origin), recency(origin))).into_grouping_map().max();
    let is_spent = |origin: &Origin| {
        let accounts_for_nothing = origin.loose_records() == 0 && origin.problems.is_empty();
        had_fragments.contains(&origin.key()) || accounts_for_nothing || latest[&name(origin)] != recency(origin)
    };
    for shard in shards {
        shard.origins.retain(|origin| !origin.is_past || has_fragments.contains(&origin.key()) || !is_spent(origin));
        for origin in shard.origins.iter_mut().filter(|origin| covered.contains(&origin.key())) {
            origin.clear_loose_records();
        }
    }
}
