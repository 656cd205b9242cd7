//! Sorts attempts into runs, and finds the ones that do not count as attempts: copies, and tries that a retry replaced.

use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;

use super::attempt::{Attempt, RunKey, write_times};
use crate::ingest::shard::{FragmentRef, Shard};
use crate::model::vocabulary::ending;
use crate::model::{RunAddress, RunKind, Scalar, Text, identity};
use crate::repeats::repeated;

/// Fewer attempts than this are not worth another thread.
const LEAST_SHARED: usize = 4096;

pub struct Run<'a> {
    /// That of its fullest place, which gives it its name.
    pub key: RunKey<'a>,
    /// The attempts that count. There is at least one.
    pub attempts: Vec<Attempt<'a>>,
}

impl<'a> Run<'a> {
    pub fn on_every_core(&self) -> impl IndexedParallelIterator<Item = &Attempt<'a>> {
        self.attempts.par_iter().with_min_len(LEAST_SHARED)
    }
}

/// Why an attempt does not count, with the one that does in its place.
#[derive(Clone, Copy)]
pub enum Standing {
    CopyOf(FragmentRef),
    EarlierTryOf(FragmentRef),
}

pub struct Grouping<'a> {
    pub runs: Vec<Run<'a>>,
    /// The attempts that are in no run's list.
    pub others: HashMap<FragmentRef, Standing>,
}

impl<'a> Grouping<'a> {
    pub fn new(shards: &'a [Shard]) -> Self {
        let in_shards: Vec<Vec<Stretch>> =
            (0..shards.len()).into_par_iter().map(|number| stretches(shards, number)).collect();
        let by_place = in_shards.into_iter().flatten().into_group_map_by(|stretch| stretch.key);
        let places = by_place.into_iter().map(|(key, parts)| Run { key, attempts: attempts_in(&parts, shards) });
        let places = places.sorted_by_key(|run| run.key);
        let (named, unnamed): (Vec<Run>, Vec<Run>) = places.partition(|run| run.key.run_id.is_some());
        let (labelled, unnamed): (Vec<Run>, Vec<Run>) = unnamed.into_iter().partition(may_be_a_part);
        let mut grouping = Self { runs: unnamed, others: HashMap::default() };
        grouping
            .runs
            .extend(labelled.into_iter().into_group_map_by(|run| run.key.name).into_values().flat_map(join_parts));
        let written = write_times(shards);
        let by_id = named.into_iter().into_group_map_by(|run| (run.key.source, run.key.run_id));
        grouping.runs.extend(by_id.into_values().flat_map(join_places));
        grouping.runs.sort_by_key(|run| run.key);
        for run in grouping.runs.iter_mut().filter(|run| !run.attempts[0].is_trace()) {
            keep_one_at_each_key(run, &mut grouping.others, &written);
        }
        grouping.hide_copies(&written);
        grouping
    }

    /// A run with the same attempts and scores as another counts once.
    fn hide_copies(&mut self, written: impl Fn(&Attempt) -> Option<u64>) {
        let size = |run: &Run<'a>| (run.key.source, run.attempts.len());
        let sizes = self.runs.iter().counts_by(size);
        let may_be_copy =
            |run: &mut Run<'a>| sizes[&size(run)] > 1 && run.key.run_id.is_none() && !run.attempts[0].is_trace();
        let candidates = self.runs.extract_if(.., may_be_copy).into_group_map_by(fingerprint);
        for mut alike in candidates.into_values() {
            // The one with the most to say counts. Of equals, a copy tends to be the later, or to have the longer path.
            alike.sort_by_cached_key(|run| {
                let attributes: usize = run.attempts.iter().map(|attempt| attempt.details.attributes.all().len()).sum();
                let time = run.attempts.iter().map(&written).max();
                (Reverse(attributes), run.key.overwritten.is_some(), time, run.key.place.len(), run.key)
            });
            let mut originals: Vec<Run> = Vec::new();
            for run in alike {
                match originals.iter().find_map(|original| as_copy_of(&run, original)) {
                    Some(pairs) => self.others.extend(pairs),
                    None => originals.push(run),
                }
            }
            self.runs.extend(originals);
        }
        self.runs.sort_by_key(|run| run.key);
    }
}

/// Neighbouring fragments that are all attempts of one run.
struct Stretch<'a> {
    key: RunKey<'a>,
    run: &'a Arc<RunAddress>,
    shard: u32,
    indexes: Range<u32>,
}

fn stretches<'a>(shards: &'a [Shard], number: usize) -> Vec<Stretch<'a>> {
    let (mut stretches, shard) = (Vec::<Stretch>::new(), number as u32);
    let fragments = shards[number].fragments.iter().zip(0..).filter(|(fragment, _)| !fragment.is_removed);
    for attempt in fragments.filter_map(|(fragment, index)| Attempt::of(fragment, (shard, index))) {
        let (run, index) = (&attempt.address.run, attempt.at.1);
        let is_its = |last: &&mut Stretch| {
            last.indexes.end == index && (Arc::ptr_eq(last.run, run) || last.key == attempt.run_key())
        };
        match stretches.last_mut().filter(is_its) {
            Some(last) => last.indexes.end += 1,
            None => stretches.push(Stretch { key: attempt.run_key(), run, shard, indexes: index..index + 1 }),
        }
    }
    stretches
}

fn attempts_in<'a>(stretches: &[Stretch], shards: &'a [Shard]) -> Vec<Attempt<'a>> {
    let mut attempts = Vec::with_capacity(stretches.iter().map(|stretch| stretch.indexes.len()).sum());
    for Stretch { shard, indexes, .. } in stretches {
        let attempt = |index| Attempt::at(shards, (*shard, index)).expect("a stretch has only attempts");
        attempts.par_extend(indexes.clone().into_par_iter().with_min_len(LEAST_SHARED).map(attempt));
    }
    attempts
}

/// True for rows whose column `run` names their run, unless that is only a number, such as a seed.
fn may_be_a_part(run: &Run) -> bool {
    let is_labelled = run.attempts[0].address.run.kind == RunKind::Labelled;
    is_labelled && run.key.overwritten.is_none() && run.key.name.parse::<f64>().is_err()
}

/// Files with one value of `run` are parts of one run, unless they have an attempt in common.
fn join_parts(parts: Vec<Run>) -> Vec<Run> {
    if parts.len() == 1 {
        return parts;
    }
    let mut runs: Vec<(Run, HashSet<(i64, i64)>)> = Vec::new();
    for part in parts.into_iter().sorted_by_key(|part| Reverse(part.attempts.len())) {
        let contents: HashSet<(i64, i64)> = part.attempts.iter().map(Attempt::content).collect();
        match runs.iter_mut().find(|(_, known)| known.is_disjoint(&contents)) {
            Some((run, known)) => {
                run.attempts.extend(part.attempts);
                known.extend(contents);
            }
            None => runs.push((part, contents)),
        }
    }
    runs.into_iter().map(|(run, _)| run).collect()
}

/// Places with one id from their harness are one run, unless they have scored the same attempts differently.
fn join_places(mut places: Vec<Run>) -> Vec<Run> {
    if places.len() == 1 {
        return places;
    }
    places.sort_by_cached_key(|run| {
        let finished = run.attempts.iter().filter(|attempt| !attempt.details.has_broken_off()).count();
        (Reverse((run.attempts.len(), finished, run.attempts[0].try_rank())), run.key.place.len(), run.key)
    });
    let mut runs: Vec<(Run, HashMap<Option<&str>, Attempt>)> = Vec::new();
    for place in places {
        let agrees = |by_key: &HashMap<Option<&str>, Attempt>| {
            place.attempts.iter().all(|own| by_key.get(&own.key()).is_none_or(|other| can_be_of_one_run(own, other)))
        };
        let number = runs.iter().position(|(_, by_key)| agrees(by_key)).unwrap_or_else(|| {
            runs.push((Run { key: place.key, attempts: Vec::new() }, HashMap::default()));
            runs.len() - 1
        });
        let (run, by_key) = &mut runs[number];
        place.attempts.iter().for_each(|attempt| _ = by_key.entry(attempt.key()).or_insert(*attempt));
        run.attempts.extend(place.attempts);
    }
    runs.into_iter().map(|(run, _)| run).collect()
}

/// True if two attempts with one key are the same, or if one is a retry or an unfinished state of the other.
fn can_be_of_one_run(a: &Attempt, b: &Attempt) -> bool {
    let is_retry = a.try_rank() != b.try_rank();
    let has_failed = |it: &Attempt| it.details.ended_as(ending::ERROR);
    if !a.has_ended() || !b.has_ended() {
        true
    } else if a.address.transcript_digest == b.address.transcript_digest {
        a.grade() == b.grade() || is_retry && [a, b].iter().any(|it| it.details.score.is_none())
    } else {
        is_retry || has_failed(a) || has_failed(b)
    }
}

/// Takes out of a run the attempts that repeat another with their key, and the tries that a later one replaced.
fn keep_one_at_each_key(
    run: &mut Run,
    others: &mut HashMap<FragmentRef, Standing>,
    written: impl Fn(&Attempt) -> Option<u64>,
) {
    let digest_of = |key: &str| identity(&[key]);
    let has_run_id = run.key.run_id.is_some();
    let keys: Vec<i64> = run.on_every_core().filter_map(|it| it.key().map(digest_of)).collect();
    let repeated = repeated(&keys);
    if repeated.is_empty() {
        return;
    }
    let keyed = run.attempts.iter().filter_map(|attempt| Some((attempt.key()?, *attempt)));
    let by_key = keyed.filter(|(key, _)| repeated.contains(&digest_of(key))).into_group_map();
    for mut tries in by_key.into_values() {
        tries.sort_by_cached_key(|it| {
            let has_failed = it.details.ended_as(ending::ERROR);
            Reverse((it.has_ended(), it.try_rank(), !has_failed, it.fragment.rows, written(it)))
        });
        let (last, mut by_content) = (tries[0], HashMap::default());
        for attempt in tries {
            let is_retried = attempt.try_rank() < last.try_rank();
            // Without a harness's word, another score makes another attempt.
            let content = (attempt.content(), (!has_run_id && !is_retried).then(|| attempt.grade()));
            let same = if is_retried && attempt.content() == last.content() {
                last.at
            } else {
                *by_content.entry(content).or_insert(attempt.at)
            };
            let has_its_id = attempt.fragment.given_id() == last.fragment.given_id();
            let standing = match attempt.at {
                at if at == last.at => continue,
                at if at != same => Standing::CopyOf(same),
                _ if is_retried && !has_its_id => Standing::EarlierTryOf(last.at),
                _ if is_retried || has_run_id => Standing::CopyOf(last.at),
                _ => continue,
            };
            others.insert(attempt.at, standing);
        }
    }
    run.attempts.retain(|attempt| !others.contains_key(&attempt.at));
}

/// Equal for two runs with the same attempts and scores, in any order.
fn fingerprint(run: &Run) -> u64 {
    let hasher = FixedState::default();
    let label = Some(run.key.name).filter(|_| run.attempts[0].address.run.kind == RunKind::Labelled);
    let each = run.attempts.iter().map(|attempt| hasher.hash_one((attempt.content(), attempt.grade())));
    each.fold(hasher.hash_one(label), u64::wrapping_add)
}

/// Pairs the attempts of a run with those of `original`, unless it says something of them that `original` does not.
fn as_copy_of(run: &Run, original: &Run) -> Option<Vec<(FragmentRef, Standing)>> {
    let [own, theirs] = [run, original].map(|run| {
        run.attempts
            .iter()
            .sorted_by_cached_key(|attempt| (attempt.content(), attempt.grade(), attempt.address.usage_digest))
    });
    let is_copy = |copy: &Attempt, original: &Attempt| {
        let has_its_usage = copy.address.usage_digest.zip(original.address.usage_digest).is_none_or(|(a, b)| a == b);
        // Parquet writes the 1 of a column of fractions as 1.0.
        let is_in_original = |(name, value): &(Text, Scalar)| {
            let theirs = original.details.attributes.get(name);
            theirs
                .is_some_and(|theirs| theirs == value || value.as_f64().is_some() && theirs.as_f64() == value.as_f64())
        };
        (copy.content(), copy.grade()) == (original.content(), original.grade())
            && has_its_usage
            && copy.details.given.agent == original.details.given.agent
            // What seems a copy is read again with its attributes, and is then compared again.
            && (original.details.lacks_attributes || copy.details.attributes.all().iter().all(is_in_original))
    };
    own.zip(theirs)
        .map(|(copy, original)| is_copy(copy, original).then_some((copy.at, Standing::CopyOf(original.at))))
        .collect()
}
