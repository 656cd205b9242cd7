//! Joins the runs of one session that a tool printed to several files.
//!
//! Each run numbers its calls and replies from the start, and prints the session's total of tokens so far. A reader
//! sees one file, so what each run adds can only be worked out here.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use itertools::Itertools;

use super::job::Job;
use super::sessions::Sessions;
use super::shard::{FragmentRef, RenamedWorkers, Shard, fragment, fragment_mut};
use crate::archive::Columns;
use crate::error::Result;
use crate::json::Json;
use crate::model::vocabulary::{SESSION_CREATED, USAGE};
use crate::model::{Event, Fragment, Tokens, identity};
use crate::parallel::in_parallel;
use crate::source::{self, rise};

/// An event's fragment, and its position there.
type Place = (FragmentRef, i64);

/// An event of a printout.
#[derive(Default)]
struct Printed {
    /// A digest of its line.
    line: i64,
    starts_run: bool,
    /// The total so far that its line states.
    total: Option<Tokens>,
    stored: Numbering,
}

/// What depends on the runs that came before.
#[derive(Clone, Default, PartialEq)]
struct Numbering {
    seq: Option<i64>,
    reply: Option<i64>,
    call_id: Option<String>,
    tokens: Tokens,
}

type Run<'a> = &'a [(Place, Printed)];

/// Joins each of `groups` that is one such session, and returns the others.
pub fn join_runs(
    groups: Vec<Vec<usize>>,
    sessions: &Sessions,
    shards: &mut Vec<Shard>,
    job: &Job,
) -> Result<Vec<Vec<usize>>> {
    // A session's own transcript would be its first fragment.
    let is_printed =
        |group: &Vec<usize>| running_totals_in(fragment(shards, sessions.fragments(group[0])[0])).is_some();
    let (printed, others): (Vec<_>, Vec<_>) = groups.into_iter().partition(is_printed);
    let printed = printed.into_iter().flatten().map(|session| sessions.fragments(session)).collect_vec();
    let mut by_fragment = load(printed.iter().copied().flatten().copied(), shards)?;
    let mut changes: HashMap<Place, Numbering> = HashMap::default();
    for fragments in printed {
        let events = fragments.iter().flat_map(|at| by_fragment.remove(at).unwrap_or_default()).collect_vec();
        let mut numberings = number(&distinct_runs(&events));
        for (place, event) in &events {
            let numbering = numberings.remove(place).unwrap_or_else(|| Numbering { seq: None, ..event.stored.clone() });
            changes.extend((numbering != event.stored).then_some((*place, numbering)));
        }
        fragments.iter().for_each(|at| fragment_mut(shards, *at).overlaps = fragments.len() > 1);
    }
    apply(&changes, shards, job)?;
    Ok(others)
}

fn running_totals_in(fragment: &Fragment) -> Option<fn(Json) -> Tokens> {
    source::reader_of(&fragment.source).ok()?.payloads().running_totals().filter(|_| fragment.is_printout)
}

/// The events of each fragment, in order.
fn load(
    wanted: impl Iterator<Item = FragmentRef>,
    shards: &[Shard],
) -> Result<HashMap<FragmentRef, BTreeMap<Place, Printed>>> {
    let own = ["fragment", "position", "seq", "event_type", "subtype", "reply", "call_id", "payload"];
    let columns = [&own[..], &Event::TOKENS].concat();
    let mut by_fragment: HashMap<FragmentRef, BTreeMap<_, _>> = wanted.map(|at| (at, BTreeMap::new())).collect();
    for number in by_fragment.keys().map(|(shard, _)| *shard).unique().collect_vec() {
        let Some(part) = &shards[number as usize].part else { continue };
        part.for_each_event(Columns::Only(&columns), |event| {
            let at = (number, event.fragment.unwrap_or(0) as u32);
            let Some((events, position)) = by_fragment.get_mut(&at).zip(event.position) else { return };
            let line = Json::trusted(event.payload.unwrap_or("null"));
            let total = running_totals_in(fragment(shards, at)).filter(|_| event.is(USAGE)).map(|read| read(line));
            let [tokens @ .., _] = event.tokens();
            let stored =
                Numbering { seq: event.seq, reply: event.reply, call_id: event.call_id.map(Into::into), tokens };
            let line = identity(&[event.subtype.unwrap_or_default()]) ^ line.content_hash();
            events.insert((at, position), Printed { line, starts_run: event.is(SESSION_CREATED), total, stored });
        })?;
    }
    Ok(by_fragment)
}

/// The runs in the order in which they ran, without any that is a copy of another or of its start.
fn distinct_runs(events: &[(Place, Printed)]) -> Vec<Run<'_>> {
    let mut runs: Vec<(Option<i64>, Run)> = Vec::new();
    for file in events.chunk_by(|((a, _), _), ((b, _), _)| a == b) {
        let mut reached = None;
        for run in file.chunk_by(|_, (_, next)| !next.starts_run) {
            // One that failed states no total. It follows the run before it in its file, or else all the others.
            reached = run.iter().filter_map(|(_, event)| event.total?[0]).max().or(reached);
            runs.push((reached, run));
        }
    }
    let is_start_of =
        |run: Run, other: Run| run.len() <= other.len() && run.iter().zip(other).all(|(a, b)| a.1.line == b.1.line);
    let is_copy = |index: usize, run: Run| {
        let holds_it = |(place, (_, other)): (usize, &(_, Run))| {
            (other.len() > run.len() || place < index) && is_start_of(run, other)
        };
        runs.iter().enumerate().any(holds_it)
    };
    let distinct = runs.iter().enumerate().filter(|(index, (_, run))| !is_copy(*index, run)).map(|(_, run)| *run);
    distinct.sorted_by_key(|(reached, _)| reached.unwrap_or(i64::MAX)).map(|(_, run)| run).collect()
}

/// Numbers the events as their reader would, had the runs been in one file.
fn number(runs: &[Run]) -> HashMap<Place, Numbering> {
    let (mut numberings, mut most) = (HashMap::default(), Tokens::default());
    let (mut replies, mut calls) = (HashMap::default(), HashMap::default());
    let mut uses: HashMap<&str, u32> = HashMap::default();
    let events = runs.iter().enumerate().flat_map(|(run, events)| events.iter().map(move |event| (run, event)));
    for (seq, (run, (place, Printed { total, stored, .. }))) in (0..).zip(events) {
        let next_reply = replies.len() as i64 + 1;
        let reply = stored.reply.map(|reply| *replies.entry((run, reply)).or_insert(next_reply));
        let call_id = stored.call_id.as_deref().map(|id| {
            let printed = id.split('#').next().unwrap_or(id);
            let unused = || match uses.entry(printed).and_modify(|uses| *uses += 1).or_insert(1) {
                1 => printed.to_owned(),
                uses => format!("{printed}#{uses}"),
            };
            calls.entry((run, id)).or_insert_with(unused).clone()
        });
        let tokens = total.map_or(stored.tokens, |total| rise(total, &mut most));
        numberings.insert(*place, Numbering { seq: Some(seq), reply, call_id, tokens });
    }
    numberings
}

fn apply(changes: &HashMap<Place, Numbering>, shards: &mut Vec<Shard>, job: &Job) -> Result<()> {
    let changed: BTreeSet<u32> = changes.keys().map(|((shard, _), _)| *shard).collect();
    *shards = in_parallel((0..).zip(std::mem::take(shards)).collect(), |(number, shard)| {
        if !changed.contains(&number) {
            return Ok(shard);
        }
        Shard::rewrite_borrowing(vec![shard], &RenamedWorkers::default(), job, changes, |event, changes| {
            let place = event.position.map(|position| ((number, event.fragment.unwrap_or(0) as u32), position));
            let Some(new) = place.and_then(|place| changes.get(&place)) else { return Some(event) };
            Some(Event {
                seq: new.seq,
                reply: new.reply,
                call_id: new.call_id.as_deref(),
                ..event.with_tokens(new.tokens)
            })
        })
    })?;
    Ok(())
}
