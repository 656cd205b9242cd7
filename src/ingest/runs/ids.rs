//! Gives each attempt a session id that no other has, and each copy the id of its original.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;

use super::attempt::Attempt;
use super::grouping::{Grouping, Standing};
use super::links::linked_groups;
use crate::ingest::shard::{FragmentRef, Shard, origins};
use crate::model::{Origin, Text, identity};
use crate::repeats::repeated;

/// Where an attempt is shown, if that is not simply under the id that its reader gave it.
#[derive(Clone)]
pub struct Placement {
    pub session_id: String,
    /// The attempt that counts for it. Its own run and task are that one's.
    pub counted_as: FragmentRef,
    pub is_copy: bool,
    /// The session that a retry made, if this is a try that it replaced.
    pub retried_as: Option<String>,
}

pub type Placements = HashMap<FragmentRef, Placement>;

pub fn placements(shards: &[Shard], grouping: &Grouping, names: &[Text]) -> Placements {
    let mut placements = break_ties(shards, grouping, names);
    let given_id = |at| Attempt::at(shards, at).map(|attempt| attempt.fragment.given_id()).unwrap_or_default();
    let placed = |placements: &Placements, at: FragmentRef| {
        let plain = || Placement { session_id: given_id(at).into(), counted_as: at, is_copy: false, retried_as: None };
        placements.get(&at).cloned().unwrap_or_else(plain)
    };
    // A copy's original can itself be a try, or be in a run that is a copy.
    let original = |at: FragmentRef| {
        let next = |at: &FragmentRef| match grouping.others.get(at)? {
            Standing::CopyOf(original) => Some(*original),
            Standing::EarlierTryOf(_) => None,
        };
        std::iter::successors(Some(at), next).last().unwrap_or(at)
    };

    let tries = grouping.others.iter().filter_map(|(at, standing)| match standing {
        Standing::EarlierTryOf(last) => Some((original(*last), Attempt::at(shards, *at)?)),
        Standing::CopyOf(_) => None,
    });
    for (last, mut tries) in tries.into_group_map() {
        tries.sort_by_key(|it| (it.try_rank(), it.address.transcript_digest, &it.fragment.origin, it.at));
        let retry = placed(&placements, last).session_id;
        for (number, alike) in
            (1..).zip(tries.chunk_by(|a, b| (a.try_rank(), a.content()) == (b.try_rank(), b.content())))
        {
            for (index, attempt) in alike.iter().enumerate() {
                let (session_id, retried_as) = (format!("{retry}/try-{number}"), Some(retry.clone()));
                placements
                    .insert(attempt.at, Placement { session_id, counted_as: last, is_copy: index > 0, retried_as });
            }
        }
    }
    for at in grouping.others.keys().filter(|at| original(**at) != **at) {
        let copy = Placement { is_copy: true, ..placed(&placements, original(*at)) };
        placements.insert(*at, copy);
    }
    placements
}

/// Where attempts of different runs have one id, each gets `~RUN` at its end.
fn break_ties(shards: &[Shard], grouping: &Grouping, names: &[Text]) -> Placements {
    let all = || grouping.runs.iter().zip(names).flat_map(|(run, name)| run.attempts.iter().map(move |it| (it, name)));
    let mut ids = Vec::with_capacity(grouping.runs.iter().map(|run| run.attempts.len()).sum());
    grouping.runs.iter().for_each(|run| ids.par_extend(run.on_every_core().map(|it| it.fragment.given_identity())));
    let tied = repeated(&ids);
    let mut placements = Placements::default();
    if tied.is_empty() {
        return placements;
    }
    let past: HashSet<_> = origins(shards).filter(|origin| origin.is_past).map(Origin::key).collect();
    let is_on_disk = |attempt: &Attempt| !past.contains(&attempt.fragment.origin_key());
    let by_id = all().map(|named| (named.0.fragment.given_identity(), named)).filter(|(id, _)| tied.contains(id));
    for namesakes in by_id.into_group_map().into_values() {
        let sessions = sessions_among(&namesakes.iter().map(|(attempt, _)| *attempt).collect_vec());
        let is_one_session = sessions.iter().all_equal();
        // A conversation is not left in the run of a copy that has since been deleted.
        let present = namesakes.iter().rev().map(|(it, _)| it).filter(|it| it.is_trace() && is_on_disk(it));
        let present: HashMap<i64, FragmentRef> =
            present.filter_map(|it| Some((it.address.run.run_id?, it.at))).collect();
        let (mut uses, mut ids): (HashMap<&str, usize>, HashMap<usize, String>) = Default::default();
        for ((attempt, run), session) in namesakes.iter().zip(sessions) {
            let id = ids.entry(session).or_insert_with(|| {
                let given = attempt.fragment.given_id();
                match *uses.entry(run).and_modify(|uses| *uses += 1).or_insert(1) {
                    _ if is_one_session => given.into(),
                    1 => format!("{given}~{run}"),
                    uses => format!("{given}~{run}~{uses}"),
                }
            });
            let start = attempt.address.run.run_id.filter(|_| !is_on_disk(attempt));
            let counted_as = start.and_then(|start| present.get(&start)).copied().unwrap_or(attempt.at);
            let placement = Placement { session_id: id.clone(), counted_as, is_copy: false, retried_as: None };
            placements.insert(attempt.at, placement);
        }
    }
    placements
}

/// For each of the attempts with one id, the first that is of the same session.
///
/// Only the parts of a traced conversation are: those that start with one trace, and those in one folder.
fn sessions_among(namesakes: &[&Attempt]) -> Vec<usize> {
    // A file that was started again may number its conversations from the start too.
    let starts = namesakes.iter().map(|it| (&it.address.run.place, it.address.run.run_id)).unique();
    let restarted: HashSet<&Text> = starts.map(|(file, _)| file).duplicates().collect();
    let links = |it: &&Attempt| {
        let is_of_folder = !it.fragment.is_earlier_history && !restarted.contains(&it.address.run.place);
        [it.address.run.run_id, is_of_folder.then(|| identity(&[&it.folder()]))]
            .map(|link| link.filter(|_| it.is_trace()))
    };
    linked_groups(&namesakes.iter().map(links).collect_vec())
}
