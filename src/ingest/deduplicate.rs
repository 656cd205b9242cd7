//! Makes an event that was found more than once count once.
//!
//! Two cases: one session has several origins, or one session holds a copy of another's history.
//! Most fragments are in neither, and are never looked at here.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashMapExt, HashSet};
use itertools::Itertools;
use rayon::prelude::*;

use super::job::Job;
use super::sessions::Sessions;
use super::shard::{FragmentRef, Shard, fragment, fragment_mut, split_off_each};
use super::{forks, printouts};
use crate::analysis::columns::family::DisjointSets;
use crate::archive::Columns;
use crate::error::Result;
use crate::json::Json;
use crate::model::{Event, Fragment, identity};
use crate::parallel::in_parallel;

/// How many events are compared at a time, which bounds memory when everything is found twice.
const ROUND_EVENTS: usize = 2_000_000;

/// The groups of sessions whose events must be compared, or numbered afresh after an earlier comparison.
fn overlapping_groups(sessions: &Sessions, shards: &[Shard]) -> Vec<Vec<usize>> {
    let mut holders: Vec<(i64, u32)> = Vec::new();
    for (shard, numbers) in shards.iter().zip(&sessions.numbers) {
        let keys = shard.collected.iter().flat_map(|collected| &collected.copy_keys);
        holders.extend(keys.filter_map(|(key, index)| Some((*key, *numbers.get(*index as usize)?))));
    }
    holders.par_sort_unstable();
    holders.dedup();
    let mut sets = DisjointSets::new(sessions.len());
    let mut overlapping = BTreeSet::new();
    for run in holders.chunk_by(|a, b| a.0 == b.0).filter(|run| run.len() > 1) {
        if run.iter().any(|(_, session)| fragment(shards, sessions.fragments(*session as usize)[0]).may_hold_copies) {
            for (_, session) in run {
                sets.join(run[0].1 as usize, *session as usize);
                overlapping.insert(*session as usize);
            }
        }
    }
    for kin in forks::with_one_opening(sessions, shards) {
        kin.iter().for_each(|session| sets.join(kin[0], *session));
        overlapping.extend(kin);
    }
    overlapping.par_extend((0..sessions.len()).into_par_iter().filter(|session| match sessions.fragments(*session) {
        [only] => fragment(shards, *only).overlaps,
        _ => true,
    }));
    let groups = overlapping.into_iter().into_group_map_by(|session| sets.find(*session));
    groups.into_values().sorted_by_key(|group| sessions.fragments(group[0])[0]).collect()
}

/// Brings every shard's part, and what was collected from it, to the state in which each event counts once.
pub fn deduplicate(shards: &mut Vec<Shard>, job: &Job) -> Result<Sessions> {
    in_parallel(shards.iter_mut().collect(), |shard| shard.ensure_collected(job))?;
    let (sessions, groups_to_compare) = loop {
        let sessions = Sessions::index(shards);
        let groups_to_compare = overlapping_groups(&sessions, shards);
        let involved = groups_to_compare.iter().flatten().flat_map(|session| sessions.fragments(*session));
        let uncompared = involved.copied().filter(|(shard, _)| shards[*shard as usize].part.is_none()).into_group_map();
        if uncompared.is_empty() {
            break (sessions, groups_to_compare);
        }
        split_off_each(shards, &uncompared, job)?;
    };

    let groups_to_compare = printouts::join_runs(groups_to_compare, &sessions, shards, job)?;
    let fragments_of =
        |group: &Vec<usize>| group.iter().flat_map(|session| sessions.fragments(*session)).copied().collect_vec();
    // An export compares again only the groups that it has changed.
    let is_settled = |members: &[FragmentRef]| {
        let digest = digest_of(members, shards);
        members
            .iter()
            .all(|at| shards[at.0 as usize].is_untouched() && fragment(shards, *at).extras.compared_in == digest)
    };
    let groups_to_compare =
        groups_to_compare.into_iter().filter(|group| !is_settled(&fragments_of(group))).collect_vec();
    let mut remaining = groups_to_compare.as_slice();
    while !remaining.is_empty() {
        let mut events = 0;
        let fits = |group: &&Vec<usize>| {
            let has_room = events < ROUND_EVENTS;
            events += fragments_of(group).iter().map(|at| fragment(shards, *at).rows as usize).sum::<usize>();
            has_room
        };
        let (round, rest) = remaining.split_at(remaining.iter().take_while(fits).count());
        remaining = rest;
        let mut rows = load_rows(shards, round.iter().flat_map(fragments_of))?;
        for group in round {
            choose_survivors(group, &sessions, shards, &mut rows);
            let members = fragments_of(group);
            let (overlaps, digest) = (members.len() > 1, digest_of(&members, shards));
            for at in members {
                let member = fragment_mut(shards, at);
                (member.overlaps, member.extras.compared_in) = (overlaps, if overlaps { digest } else { 0 });
            }
        }
        apply(&rows, shards, job)?;
    }
    Ok(sessions)
}

/// Equal for two groups of fragments whose comparison comes out the same, as long as their events are the same.
fn digest_of(members: &[FragmentRef], shards: &[Shard]) -> i64 {
    let digest = |it: &Fragment| {
        let standing = (it.edition, it.snapshot_rank, it.is_shadowed, it.is_child, it.is_earlier_history);
        identity(&[&it.source, &it.session_id, &it.origin, &format!("{standing:?}")])
    };
    members.iter().map(|at| digest(fragment(shards, *at))).fold(1, forks::after)
}

/// What is needed of one event to compare it.
#[derive(Clone, Copy, Default)]
struct Row {
    key: i64,
    /// The latest time so far in its fragment, which unlike the time itself never goes back.
    clock: i64,
    is_copyable: bool,
    /// The key of the event that it says it is a copy of.
    copied_from: Option<i64>,
    /// Equal in two sessions that are alike up to and including this event, whatever their records' ids.
    likeness: i64,
    /// How many such steps lead to the original, whose key it then takes.
    generation: u32,
    /// It was a copy of a forgotten session's event, and never counts again.
    is_erased: bool,
    stored_seq: Option<u32>,
    seq: Option<u32>,
}

type Rows = HashMap<FragmentRef, Vec<Row>>;

fn load_rows(shards: &[Shard], wanted: impl Iterator<Item = FragmentRef>) -> Result<Rows> {
    const COLUMNS: [&str; 15] = [
        "fragment",
        "position",
        "seq",
        "copy_key",
        "copied_from",
        "timestamp",
        "event_type",
        "subtype",
        "epic_id",
        "task_id",
        "call_id",
        "payload",
        "reply",
        "input_tokens",
        "output_tokens",
    ];
    let by_shard = wanted.into_group_map().into_iter().collect();
    let loaded = in_parallel(by_shard, |(number, indexes): (u32, Vec<u32>)| {
        let shard = &shards[number as usize];
        let blank = |index: u32| ((number, index), vec![Row::default(); shard.fragments[index as usize].rows as usize]);
        let mut rows: Rows = indexes.into_iter().map(blank).collect();
        if let Some(part) = &shard.part {
            part.for_each_event(Columns::Only(&COLUMNS), |event| {
                let rows = rows.get_mut(&(number, event.fragment.unwrap_or(0) as u32));
                if let Some(row) = rows.and_then(|rows| rows.get_mut(event.position? as usize)) {
                    *row = Row {
                        key: event.copy_key.unwrap_or_else(|| content_key(&event)),
                        clock: event.timestamp.unwrap_or(i64::MIN),
                        is_copyable: event.copy_key.is_some(),
                        copied_from: event.copied_from,
                        likeness: forks::likeness(&event),
                        generation: 0,
                        is_erased: event.event_type.is_none(),
                        stored_seq: event.seq.map(|seq| seq as u32),
                        seq: None,
                    };
                }
            })?;
        }
        for rows in rows.values_mut() {
            for index in 1..rows.len() {
                rows[index].clock = rows[index].clock.max(rows[index - 1].clock);
                rows[index].likeness = forks::after(rows[index - 1].likeness, rows[index].likeness);
            }
        }
        Ok(rows)
    })?;
    Ok(loaded.into_iter().flatten().collect())
}

/// Times are compared to the millisecond, as a database keeps them, and payloads as parsed JSON.
pub fn content_key(event: &Event) -> i64 {
    let time = event.timestamp.map(|micros| micros.div_euclid(1000).to_string());
    let labels = [time.as_deref(), event.event_type, event.subtype, event.epic_id, event.task_id, event.call_id];
    identity(&labels.map(Option::unwrap_or_default)) ^ Json::trusted(event.payload.unwrap_or("null")).content_hash()
}

fn choose_survivors(group: &[usize], sessions: &Sessions, shards: &[Shard], rows: &mut Rows) {
    let mut survivors: Vec<Vec<(FragmentRef, usize)>> =
        group.iter().map(|session| merge_origins(sessions.fragments(*session), shards, rows)).collect();
    if group.len() > 1 {
        trace_to_originals(&group.iter().flat_map(|session| sessions.fragments(*session)).copied().collect_vec(), rows);
        let heads = group.iter().map(|session| fragment(shards, sessions.fragments(*session)[0])).collect_vec();
        drop_copies(&heads, &mut survivors, rows);
    }
    for (seq, (at, position)) in survivors.into_iter().flat_map(|events| (0..).zip(events)) {
        if let Some(rows) = rows.get_mut(&at) {
            rows[position].seq = Some(seq);
        }
    }
}

/// One session's events in order. Per key, as many are kept as the origin that has most of them.
fn merge_origins(fragments: &[FragmentRef], shards: &[Shard], rows: &Rows) -> Vec<(FragmentRef, usize)> {
    let first = fragment(shards, fragments[0]);
    let alike = fragments.iter().take_while(|at| fragment(shards, **at).is_printout == first.is_printout);
    let mut most: HashMap<i64, u32> = HashMap::new();
    let mut kept = Vec::new();
    for at in alike.take(if first.snapshot_rank.is_some() { 1 } else { usize::MAX }) {
        let mut seen: HashMap<i64, u32> = HashMap::new();
        for (position, row) in rows[at].iter().enumerate().filter(|(_, row)| !row.is_erased) {
            let (seen, most) = (seen.entry(row.key).or_default(), most.entry(row.key).or_default());
            *seen += 1;
            if *seen > *most {
                *most = *seen;
                kept.push((*at, position));
            }
        }
    }
    kept.sort_by_cached_key(|(at, position)| rows[at][*position].clock);
    kept
}

/// A fork of a fork names only the copy that it was made from.
fn trace_to_originals(fragments: &[FragmentRef], rows: &mut Rows) {
    let copies = fragments.iter().flat_map(|at| &rows[at]).filter_map(|row| Some((row.key, row.copied_from?)));
    let sources: HashMap<i64, i64> = copies.filter(|(key, source)| key != source).collect();
    for at in fragments {
        for row in rows.get_mut(at).into_iter().flatten() {
            let Some(named) = row.copied_from else { continue };
            let lineage = std::iter::successors(Some(named), |key| sources.get(key).copied());
            // The bound ends a circle, which only a damaged capture has.
            for key in lineage.take(fragments.len()) {
                (row.key, row.generation) = (key, row.generation + 1);
            }
        }
    }
    trace_by_likeness(fragments, rows);
}

/// Where a session on the way is missing, a copy's trail ends at a key that nobody has. It takes that of its like.
fn trace_by_likeness(fragments: &[FragmentRef], rows: &mut Rows) {
    let all = || fragments.iter().flat_map(|at| &rows[at]).filter(|row| row.is_copyable);
    let originals: HashSet<i64> = all().filter(|row| row.generation == 0).map(|row| row.key).collect();
    if all().all(|row| originals.contains(&row.key)) {
        return;
    }
    let mut by_likeness: HashMap<i64, i64> = HashMap::new();
    for row in all().sorted_by_key(|row| (!originals.contains(&row.key), row.key)) {
        by_likeness.entry(row.likeness).or_insert(row.key);
    }
    for at in fragments {
        for row in rows.get_mut(at).into_iter().flatten().filter(|row| row.is_copyable && !originals.contains(&row.key))
        {
            row.key = by_likeness[&row.likeness];
        }
    }
}

/// Leaves shared history with the session that made it. Where copies do not name their origin, that is taken to be
/// a root before a worker, and then the session that ended or went its own way first.
fn drop_copies(heads: &[&Fragment], survivors: &mut [Vec<(FragmentRef, usize)>], rows: &Rows) {
    let row = |(at, position): &(FragmentRef, usize)| rows[at][*position];
    let holders = survivors.iter().flat_map(|events| events.iter().map(|event| row(event).key).unique()).counts();
    let order = (0..heads.len()).sorted_by_cached_key(|session| {
        let (head, events) = (heads[*session], &survivors[*session]);
        let is_fork = events.iter().any(|event| row(event).copied_from.is_some());
        let parting = events.iter().find(|event| holders[&row(event).key] == 1).or(events.last());
        (head.may_hold_copies, head.is_child, is_fork, parting.map(|event| row(event).clock))
    });
    // By key, the earliest generation and the first session that has it.
    let mut owners: HashMap<i64, (u32, usize)> = HashMap::new();
    for session in order {
        for row in survivors[session].iter().map(row) {
            let owner = owners.entry(row.key).or_insert((row.generation, session));
            if row.generation < owner.0 {
                *owner = (row.generation, session);
            }
        }
    }
    for (session, events) in survivors.iter_mut().enumerate().filter(|(session, _)| heads[*session].may_hold_copies) {
        events.retain(|event| !row(event).is_copyable || owners[&row(event).key].1 == session);
    }
}

/// Rewrites the shards in which the new numbering differs from what is stored.
fn apply(rows: &Rows, shards: &mut Vec<Shard>, job: &Job) -> Result<()> {
    let changed = rows.iter().filter(|(_, rows)| rows.iter().any(|row| row.seq != row.stored_seq));
    let changed: BTreeSet<u32> = changed.map(|((shard, _), _)| *shard).collect();
    *shards = in_parallel((0..).zip(std::mem::take(shards)).collect(), |(number, shard)| {
        let seq = |event: &Event| match rows.get(&(number, event.fragment.unwrap_or(0) as u32)) {
            Some(rows) => rows.get(event.position? as usize)?.seq.map(i64::from),
            None => event.seq,
        };
        if !changed.contains(&number) {
            return Ok(shard);
        }
        Shard::rewrite(vec![shard], job, |event| Some(Event { seq: seq(&event), ..event }))
    })?;
    Ok(())
}
