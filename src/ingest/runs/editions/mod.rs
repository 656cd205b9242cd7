//! Compares what a run's files held at different times.
//!
//! A later edition replaces an earlier one if it has all of its attempts, grown or scored again, or if the harness says
//! that it is the same run. Otherwise the earlier one stays, whole, as a run that was overwritten.

mod changes;
mod elsewhere;
mod in_place;
mod joined;
mod reading;

use foldhash::HashSet;
use itertools::Itertools;

use super::attempt::{Attempt, RunKey};
use super::forgetting;
use super::pairing::Pairing;
use super::prefixes::Prefixes;
use crate::error::Result;
use crate::ingest::forgotten::Forgotten;
use crate::ingest::shard::{Arrival, FragmentRef, Shard};
use crate::model::identity;
use changes::Changes;
use reading::{Reading, Recency};

/// The readings that one run had at one time.
struct Edition<'a> {
    key: RunKey<'a>,
    readings: Vec<Reading<'a>>,
    /// Its files have since been written again, and what they hold now does not replace it.
    is_newly_overwritten: bool,
}

struct Editions<'a, 'f> {
    prefixes: Prefixes<'a>,
    forgotten: &'f Forgotten,
    /// The attempts that were forgotten. An edition that lacks them has lost nothing.
    unwanted: HashSet<FragmentRef>,
    changes: Changes,
}

/// Marks for removal the attempts that a later edition replaces. The origins must say which of them are past.
pub fn replace_editions(shards: &mut [Shard], forgotten: &mut Forgotten) -> Result<()> {
    let (prefixes, unwanted) = (Prefixes::new(shards), forgetting::matches(shards, forgotten)?);
    let mut editions = Editions { prefixes, forgotten, unwanted, changes: Changes::default() };
    let mut readings = Reading::all(shards);
    for of_one_file in readings.chunk_by_mut(|a, b| a.origin.path == b.origin.path) {
        editions.replace_repeated(of_one_file)?;
    }
    let mut left = Vec::new();
    for (key, readings) in editions.by_run(readings) {
        match key.overwritten {
            Some(_) => left.push(Edition { key, readings, is_newly_overwritten: false }),
            None => left.extend(editions.compare_in_place(key, readings)?),
        }
    }
    editions.compare_elsewhere(&left)?;
    editions.mark_overwritten(&left);
    let changes = editions.changes;
    changes.apply(shards, forgotten);
    Ok(())
}

impl<'a> Editions<'a, '_> {
    /// A file that is read again as it was, or with more at its end, replaces the earlier reading whatever a reader
    /// makes of it now. `readings` are of one path, from the latest.
    fn replace_repeated(&mut self, readings: &mut [Reading<'a>]) -> Result<()> {
        for index in 1..readings.len() {
            let (later, rest) = readings.split_at_mut(index);
            let earlier = &mut rest[0];
            let Some(later) = later.iter().find(|later| !later.attempts.is_empty() && later.repeats(earlier)) else {
                continue;
            };
            let attempts = std::mem::take(&mut earlier.attempts);
            let mut pairing = Pairing::new(&attempts, later.attempts.clone(), &mut self.prefixes)?;
            pairing.pair_by(|attempt| Some(attempt.address.transcript_digest), |_| true);
            pairing.pair_by(Attempt::key, |_| true);
            for (earlier, partner) in pairing.pairs() {
                self.changes.replace(earlier, partner);
                if let Some(partner) = partner.filter(|it| self.changes.overwritten(it).is_none()) {
                    self.changes
                        .overwritten
                        .extend(earlier.address.run.overwritten.map(|time| (partner.at, Some(time))));
                }
            }
        }
        Ok(())
    }

    /// Sorts the readings into runs. A file that holds several runs is split.
    fn by_run(&mut self, readings: Vec<Reading<'a>>) -> Vec<(RunKey<'a>, Vec<Reading<'a>>)> {
        let mut parts = Vec::new();
        for mut reading in readings {
            let attempts = std::mem::take(&mut reading.attempts);
            // An overwritten file has been put back.
            let restored = attempts.iter().filter(|it| reading.is_on_disk() && self.changes.overwritten(it).is_some());
            self.changes.overwritten.extend(restored.map(|attempt| (attempt.at, None)).collect_vec());
            let key = |it: &Attempt<'a>| RunKey { overwritten: self.changes.overwritten(it), ..it.run_key() };
            let runs = attempts.into_iter().into_group_map_by(key);
            parts.extend(runs.into_iter().map(|(key, attempts)| (key, Reading { attempts, ..reading.clone() })));
        }
        parts.into_iter().into_group_map().into_iter().sorted_by_key(|(key, _)| *key).collect()
    }

    /// Makes a run of each edition that was overwritten and not replaced.
    ///
    /// A folder is overwritten a file at a time, perhaps between several exports. So such an edition joins the last
    /// one of its place, unless they have a file in common.
    fn mark_overwritten(&mut self, editions: &[Edition<'a>]) {
        let by_place = editions.iter().into_group_map_by(|edition| RunKey { overwritten: None, ..edition.key });
        for edition in editions.iter().filter(|edition| edition.is_newly_overwritten) {
            let earlier = by_place[&edition.key].iter().filter_map(|other| {
                let first = other.attempts().find(|attempt| !self.changes.is_removed(attempt))?;
                Some((self.changes.overwritten(&first)?, other))
            });
            let earlier = earlier.into_group_map();
            let paths: HashSet<&str> = edition.readings.iter().map(|reading| &*reading.origin.path).collect();
            let is_disjoint = |time: &u64| {
                let mut readings = earlier[time].iter().flat_map(|other| &other.readings);
                readings.all(|reading| !paths.contains(&*reading.origin.path))
            };
            let own = (edition.recency().written_ns..).find(|time| !earlier.contains_key(time));
            let time = earlier.keys().max().copied().filter(is_disjoint).or(own);
            let staying = edition.attempts().filter(|attempt| !self.changes.is_removed(attempt)).collect_vec();
            self.changes.overwritten.extend(staying.into_iter().map(|attempt| (attempt.at, time)));
        }
    }

    fn is_missed(&self, (earlier, partner): &(Attempt, Option<Attempt>)) -> bool {
        partner.is_none() && !self.unwanted.contains(&earlier.at)
    }
}

impl<'a> Edition<'a> {
    fn attempts(&self) -> impl Iterator<Item = Attempt<'a>> {
        self.readings.iter().flat_map(|reading| reading.attempts.iter().copied())
    }

    fn recency(&self) -> Recency {
        let all = self.readings.iter().map(Reading::recency);
        all.fold(Recency::default(), |a, b| Recency {
            is_just_read: a.is_just_read || b.is_just_read,
            is_on_disk: a.is_on_disk || b.is_on_disk,
            written_ns: a.written_ns.max(b.written_ns),
        })
    }

    fn has_arrived(&self) -> bool {
        self.readings.iter().any(|reading| reading.arrival != Arrival::Stored)
    }
}

/// A digest of where a run is, by which an archive remembers that it has moved.
fn place_of(edition: &Edition) -> i64 {
    identity(&[edition.key.source, edition.key.place, edition.key.name])
}
