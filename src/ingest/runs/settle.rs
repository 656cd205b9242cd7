//! Gives every session of a run its final id, run, task and success.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;

use super::attempt::{Attempt, attempts, has_attempts, with_workers, write_times};
use super::grouping::{Grouping, Run};
use super::ids::{Placement, Placements, placements};
use super::names::run_names;
use super::tasks::qualified_tasks;
use crate::error::Result;
use crate::ingest::job::Job;
use crate::ingest::shard::{FragmentRef, RenamedWorkers, Shard, fragment, fragment_mut, par_fragments};
use crate::model::{Fragment, Text};
use crate::parallel::in_parallel;

/// How close to 1 a score must be to count as a full success.
const TOLERANCE: f64 = 1e-6;

/// All that is decided before anything is changed.
struct Plan {
    runs: Vec<Labels>,
    /// By shard and fragment, the number of the run that an attempt counts in.
    run_numbers: Vec<Vec<Option<u32>>>,
    tasks: HashMap<FragmentRef, Text>,
    placements: Placements,
}

/// What the attempts of a run get from it.
struct Labels {
    name: Text,
    /// All its scores are from 0 to 1.
    is_on_scale: bool,
    /// No attempt has a count in the column that looks like a flag.
    has_flags: bool,
}

pub fn settle(shards: &mut Vec<Shard>, job: &Job) -> Result<()> {
    if !has_attempts(shards) {
        return Ok(());
    }
    let plan = loop {
        let plan = Plan::new(shards);
        // The events of a session with several fragments are compared later, and reading them then would undo this.
        let shared = plan.shards_with_shared_sessions(shards);
        let unread = (0..).zip(shards.iter_mut()).filter(|(number, it)| it.part.is_none() && shared.contains(number));
        if in_parallel(unread.collect(), |(_, shard)| shard.ensure_part(job))?.is_empty() {
            break plan;
        }
    };
    plan.label(shards);
    let (renamed, workers) = plan.place(shards);
    *shards = in_parallel((0..).zip(std::mem::take(shards)).collect(), |(number, shard)| {
        let has_stale_ids = renamed.contains(&number) && shard.part.is_some();
        if has_stale_ids { Shard::rewrite_renaming(vec![shard], &workers, job, |event| Some(event)) } else { Ok(shard) }
    })?;
    Ok(())
}

impl Plan {
    fn new(shards: &[Shard]) -> Self {
        let grouping = Grouping::new(shards);
        let names = run_names(&grouping.runs, write_times(shards));
        let is_off_scale =
            |it: &Attempt| it.details.score.is_some_and(|score| !(0.0..=1.0 + TOLERANCE).contains(&score));
        let oddities_in = |run: &Run| {
            let of_each = run.on_every_core().map(|it| [is_off_scale(it), it.details.has_count_for_flag]);
            of_each.reduce(Default::default, |a, b| [a[0] | b[0], a[1] | b[1]])
        };
        let runs = grouping.runs.iter().zip(&names).map(|(run, name)| (run.key, name, oddities_in(run))).collect_vec();
        // The runs that a column names within one file were scored alike.
        let off_scale = runs.iter().filter(|(.., [is_off_scale, _])| *is_off_scale);
        let (places, named): (HashSet<_>, HashSet<_>) =
            off_scale.map(|(key, name, _)| ((key.place, key.overwritten), *name)).unzip();
        let runs = runs.iter().map(|(key, name, [_, has_counts])| {
            let is_on_scale = !places.contains(&(key.place, key.overwritten)) && !named.contains(name);
            Labels { name: (*name).clone(), is_on_scale, has_flags: !has_counts }
        });
        let ((run_numbers, tasks), placements) = rayon::join(
            || (run_numbers(shards, &grouping.runs), qualified_tasks(&grouping.runs, &names)),
            || placements(shards, &grouping, &names),
        );
        Self { runs: runs.collect(), run_numbers, tasks, placements }
    }

    fn shards_with_shared_sessions(&self, shards: &[Shard]) -> HashSet<u32> {
        let is_shared = |(at, placement): &(&FragmentRef, &Placement)| {
            placement.is_copy
                || placement.retried_as.is_some()
                || Attempt::at(shards, **at).is_some_and(|it| it.is_trace())
        };
        self.placements.iter().filter(is_shared).flat_map(|(at, placement)| [at.0, placement.counted_as.0]).collect()
    }

    /// Sets each attempt's run, task and success.
    fn label(&self, shards: &mut [Shard]) {
        shards.par_iter_mut().enumerate().for_each(|(number, shard)| self.label_shard(number, shard));
        for (at, placement) in self.placements.iter().filter(|(at, placement)| placement.counted_as != **at) {
            let run = fragment_mut(shards, placement.counted_as).details_mut().run.clone();
            with_workers(shards, *at).iter_mut().for_each(|it| it.details_mut().run = run.clone());
        }
    }

    fn label_shard(&self, number: usize, shard: &mut Shard) {
        // Each shard has its own copy of a name, or the threads would take turns at its count of references.
        let (mut name, mut named) = (Text::new(), None);
        let counted = self.run_numbers[number].iter().zip(0..).filter_map(|(run, index)| Some(((*run)?, index)));
        for (run_number, index) in counted {
            let run = &self.runs[run_number as usize];
            if named.replace(run_number) != Some(run_number) {
                name = run.name.as_str().into();
            }
            let fragments = with_workers(std::slice::from_mut(shard), (0, index));
            fragments.iter_mut().for_each(|it| it.details_mut().run = Some(name.clone()));
            let details = fragments[0].details_mut();
            let is_full = details.score.filter(|_| run.is_on_scale).map(|score| score >= 1.0 - TOLERANCE);
            details.success = details.verdict.filter(|_| run.has_flags).or(is_full);
            if let Some(local) = details.address.as_ref().and_then(|address| address.local_task.as_ref()) {
                let task = self.tasks.get(&(number as u32, index)).unwrap_or(&local.id);
                if details.task.as_ref() != Some(task) {
                    details.task = Some(task.clone());
                }
            }
        }
    }

    /// Sets each attempt's id and parent. Returns the shards whose events now have stale ids, and the workers' new ones.
    fn place(&self, shards: &mut [Shard]) -> (HashSet<u32>, RenamedWorkers) {
        let has_been_placed =
            |it: &Attempt| it.details.given.id.is_some() || it.fragment.is_shadowed || it.address.is_earlier_try;
        let placed = par_fragments(shards).filter_map(|(at, it)| Attempt::of(it, at)).filter(has_been_placed);
        let placed: Vec<FragmentRef> = placed.map(|it| it.at).collect();
        let all = placed.into_iter().chain(self.placements.keys().copied()).sorted().dedup().collect_vec();
        let (mut renamed, mut workers, mut traces) =
            (HashSet::default(), RenamedWorkers::default(), HashMap::default());
        for at in &all {
            let (before, placement) = (fragment(shards, *at).session_id.to_string(), self.placements.get(at));
            place_one(with_workers(shards, *at), placement, &mut workers);
            let Some(attempt) = Attempt::at(shards, *at).filter(|it| it.fragment.session_id != before) else {
                continue;
            };
            renamed.insert(at.0);
            if attempt.is_trace() {
                traces.insert((attempt.folder().into_owned(), before), attempt.fragment.session_id.to_string());
            }
        }
        if !traces.is_empty() {
            renamed.extend(follow_traced_workers(shards, &traces, &mut workers));
        }
        (renamed, workers)
    }
}

fn run_numbers(shards: &[Shard], runs: &[Run]) -> Vec<Vec<Option<u32>>> {
    let mut numbers = shards.iter().map(|shard| vec![None; shard.fragments.len()]).collect_vec();
    for (number, run) in (0..).zip(runs) {
        run.attempts.iter().for_each(|it| numbers[it.at.0 as usize][it.at.1 as usize] = Some(number));
    }
    numbers
}

/// `fragments` are an attempt and its workers, whose ids start with its own.
fn place_one(fragments: &mut [Fragment], placement: Option<&Placement>, renamed: &mut RenamedWorkers) {
    let attempt = &mut fragments[0];
    let before = attempt.session_id.to_string();
    let id = placement.map_or(attempt.given_id(), |placement| &placement.session_id).to_owned();
    let retried_as = placement.and_then(|placement| placement.retried_as.as_deref());
    if let Some(address) = attempt.address_mut()
        && (std::mem::replace(&mut address.is_earlier_try, retried_as.is_some()) || retried_as.is_some())
    {
        (attempt.is_child, attempt.extras.parent_id) = (retried_as.is_some(), retried_as.map(Into::into));
    }
    let follow = |old: &str| old.strip_prefix(&before).map_or(old.to_owned(), |rest| format!("{id}{rest}"));
    for (index, fragment) in fragments.iter_mut().enumerate() {
        let new_id = follow(&fragment.session_id);
        if index > 0 {
            fragment.extras.parent_id = fragment.extras.parent_id.as_deref().map(|parent| follow(parent).into());
            let parent = fragment.extras.parent_id.as_deref().unwrap_or_default().to_owned();
            renamed.insert((parent, fragment.session_id.to_string()), new_id.clone());
        }
        let given = (fragment.given_id() != new_id).then(|| fragment.given_id().into());
        (fragment.details_mut().given.id, fragment.session_id) = (given, new_id.into());
        if fragment.snapshot_rank.is_some() {
            fragment.is_shadowed = placement.is_some_and(|placement| placement.is_copy);
        }
    }
}

/// A traced worker has an address of its own, and may be in another file than its parent.
///
/// `ids` has the new ids by folder and earlier id. Returns the shards of the parents whose workers were renamed.
fn follow_traced_workers(
    shards: &mut [Shard],
    ids: &HashMap<(String, String), String>,
    renamed: &mut RenamedWorkers,
) -> Vec<u32> {
    let earlier_ids: HashMap<&str, &str> =
        ids.iter().map(|((_, before), now)| (now.as_str(), before.as_str())).collect();
    let mut parents = HashSet::default();
    let workers = attempts(shards).filter(|it| it.is_trace() && it.fragment.is_child);
    for (at, folder) in workers.map(|it| (it.at, it.folder().into_owned())).collect_vec() {
        let worker = fragment_mut(shards, at);
        let before = (folder, worker.extras.parent_id.as_deref().unwrap_or_default().to_owned());
        let parent = ids.get(&before).unwrap_or(&before.1);
        worker.extras.parent_id = Some(parent.as_str().into());
        if let Some(earlier_id) = earlier_ids.get(worker.session_id.as_str()) {
            renamed.insert((parent.clone(), (*earlier_id).into()), worker.session_id.to_string());
            parents.insert(parent.clone());
        }
    }
    attempts(shards).filter(|it| parents.contains(it.fragment.session_id.as_str())).map(|it| it.at.0).collect()
}
