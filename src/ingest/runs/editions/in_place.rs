//! Compares the earlier and the later readings of one run's own files.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::reading::Reading;
use super::{Edition, Editions};
use crate::error::Result;
use crate::ingest::runs::attempt::{Attempt, RunKey};
use crate::ingest::runs::pairing::Pairing;
use crate::ingest::shard::{Arrival, FragmentRef};
use crate::model::identity_after;
use crate::model::vocabulary::ending;
use crate::source::plain_name;

impl<'a> Editions<'a, '_> {
    /// Returns the editions that are left: the present one first, and then those that it does not replace.
    pub(super) fn compare_in_place(&mut self, key: RunKey<'a>, readings: Vec<Reading<'a>>) -> Result<Vec<Edition<'a>>> {
        let mut layers = in_layers(readings).into_iter();
        let mut present = layers.next().unwrap_or_default();
        let is_on_disk = present.iter().any(Reading::is_on_disk);
        let mut vanished = present.extract_if(.., |reading| is_on_disk && !reading.is_on_disk()).collect_vec();
        let mut layers = layers.collect_vec();
        if layers.is_empty() && !vanished.is_empty() {
            layers.push(Vec::new());
        }

        let (mut overwritten, mut kept) = (Vec::new(), Vec::new());
        for rewritten in layers {
            let earlier = Earlier { rewritten, vanished: std::mem::take(&mut vanished) };
            let stays = match key.run_id {
                Some(_) => self.compare_by_key(earlier, &present)?,
                None => self.compare_by_content(earlier, &present, &mut overwritten)?,
            };
            kept.extend(stays);
        }
        present.extend(kept);
        present.iter_mut().for_each(|reading| reading.attempts.retain(|attempt| !self.changes.is_removed(attempt)));
        let edition = |readings, is_newly_overwritten| Edition { key, readings, is_newly_overwritten };
        Ok([edition(present, false)].into_iter().chain(overwritten.into_iter().map(|it| edition(it, true))).collect())
    }

    /// The harness says that this is one run, so each attempt is replaced by the one that has its key now.
    fn compare_by_key(&mut self, earlier: Earlier<'a>, present: &[Reading<'a>]) -> Result<Vec<Reading<'a>>> {
        let attempts = earlier.attempts();
        let mut pairing = Pairing::new(&attempts, attempts_of(present), &mut self.prefixes)?;
        let by_key: HashSet<FragmentRef> = pairing.partners.iter().flatten().map(|later| later.at).collect();

        // Harbor resumes a job by deleting the trials that did not complete, and starts others under new names.
        let just_read = present.iter().filter(|reading| reading.arrival == Arrival::Read);
        let is_new = |later: &&Attempt| !self.changes.is_successor(later);
        let new: HashSet<FragmentRef> = just_read.flat_map(|it| &it.attempts).filter(is_new).map(|it| it.at).collect();
        let deleted: HashSet<FragmentRef> = attempts_of(&earlier.vanished).iter().map(|it| it.at).collect();
        pairing.pair_by(
            |it| (new.contains(&it.at) || deleted.contains(&it.at)).then(|| (it.given_task(), it.model())),
            |earlier| !earlier.details.ended_as(ending::COMPLETED),
        );

        for (earlier, later) in pairing.pairs() {
            let trial = identity_after(earlier.address.run.run_id.unwrap_or(0), &[earlier.key().unwrap_or_default()]);
            match later {
                Some(later) if !by_key.contains(&later.at) => self.changes.retried.push(trial),
                Some(later) if !self.has_lost_some(earlier, later)? => {}
                None if self.forgotten.attempts.retried.contains(&trial) => {}
                _ => continue,
            }
            self.changes.replace(earlier, later);
        }
        Ok(earlier.into_readings())
    }

    /// True if `later` is a damaged or unfinished reading of an attempt that had ended, or only its start.
    pub(super) fn has_lost_some(&mut self, earlier: Attempt, later: Attempt) -> Result<bool> {
        if earlier.has_ended() && !later.has_ended() {
            return Ok(true);
        }
        let may_be_its_start = later.fragment.rows < earlier.fragment.rows && later.grade() == earlier.grade();
        Ok(may_be_its_start
            && self.prefixes.passed_through(earlier.at)?.contains(&self.prefixes.growth_point(later.at)?))
    }

    /// Returns the earlier readings that are still part of the run. Those that were overwritten go to `overwritten`.
    fn compare_by_content(
        &mut self,
        earlier: Earlier<'a>,
        present: &[Reading<'a>],
        overwritten: &mut Vec<Vec<Reading<'a>>>,
    ) -> Result<Vec<Reading<'a>>> {
        let (attempts, later) = (earlier.attempts(), attempts_of(present));
        let rewritten: HashSet<&str> = earlier.rewritten.iter().map(|it| plain_name(&it.origin.path)).collect();
        let is_untouched = |reading: &Reading| {
            let is_old =
                reading.arrival != Arrival::Read || reading.attempts.iter().any(|it| self.changes.is_successor(it));
            is_old && !rewritten.contains(plain_name(&reading.origin.path))
        };
        let has_untouched_file = present.iter().any(is_untouched);
        let mut pairing = Pairing::new(&attempts, later.clone(), &mut self.prefixes)?;
        let has_finished_one = pairing.pairs().any(|(it, later)| later.is_some() && !it.details.has_broken_off());
        if has_untouched_file || has_finished_one {
            pairing.pair_retries();
        }
        let keeps_scores = !pairing.has_lost_its_scores();
        let partners: HashMap<FragmentRef, Attempt> = pairing
            .pairs()
            .filter(|_| keeps_scores)
            .filter_map(|(earlier, later)| Some((earlier.at, later?)))
            .collect();

        // A file that was merely deleted stays in its run, unless the run has gone on without it.
        let keys: HashSet<&str> = pairing.free().iter().filter_map(Attempt::key).collect();
        let models: HashSet<Option<&str>> = later.iter().map(Attempt::model).collect();
        let is_deleted = |it: &Attempt| models.contains(&it.model()) && it.key().is_none_or(|key| !keys.contains(key));
        let Earlier { rewritten, vanished } = earlier;
        let mut judged = Vec::new();
        for (reading, has_vanished) in
            rewritten.into_iter().map(|it| (it, false)).chain(vanished.into_iter().map(|it| (it, true)))
        {
            let is_lost = |it: &Attempt| {
                self.is_missed(&(*it, partners.get(&it.at).copied())) && !(has_vanished && is_deleted(it))
            };
            let has_lost_some = reading.attempts.iter().any(is_lost);
            judged.push((reading, has_lost_some));
        }
        // While some of its files are as they were, it is the same run, and each other file is judged alone.
        let is_all_lost = !has_untouched_file && judged.iter().any(|(_, has_lost_some)| *has_lost_some);

        let (mut kept, mut lost) = (Vec::new(), Vec::new());
        for (reading, has_lost_some) in judged {
            if has_lost_some && self.drop_torn_reading(&reading, present)? {
                kept.push(reading);
            } else if has_lost_some || is_all_lost {
                lost.push(reading);
            } else {
                let paired = reading.attempts.iter().filter_map(|it| Some((*it, *partners.get(&it.at)?)));
                paired.for_each(|(earlier, later)| self.changes.replace(earlier, Some(later)));
                kept.push(reading);
            }
        }
        overwritten.extend((!lost.is_empty()).then_some(lost));
        Ok(kept)
    }

    /// A file that was read while it was being written again is no new run, if it has nothing that `earlier` lacks.
    fn drop_torn_reading(&mut self, earlier: &Reading<'a>, present: &[Reading<'a>]) -> Result<bool> {
        let is_it = |reading: &&Reading| reading.is_damaged() && reading.origin.path == earlier.origin.path;
        let Some(torn) = present.iter().find(is_it) else { return Ok(false) };
        let pairing = Pairing::new(&torn.attempts, earlier.attempts.clone(), &mut self.prefixes)?;
        let is_part = !pairing.pairs().any(|pair| self.is_missed(&pair));
        if is_part {
            pairing.pairs().for_each(|(torn, whole)| self.changes.replace(torn, whole));
        }
        Ok(is_part)
    }
}

/// The readings of a run that are not its present ones.
struct Earlier<'a> {
    /// Their files hold something else now.
    rewritten: Vec<Reading<'a>>,
    /// Their files are gone, or hold nothing of this run.
    vanished: Vec<Reading<'a>>,
}

impl<'a> Earlier<'a> {
    fn attempts(&self) -> Vec<Attempt<'a>> {
        [attempts_of(&self.rewritten), attempts_of(&self.vanished)].concat()
    }

    fn into_readings(self) -> Vec<Reading<'a>> {
        self.rewritten.into_iter().chain(self.vanished).collect()
    }
}

fn attempts_of<'a>(readings: &[Reading<'a>]) -> Vec<Attempt<'a>> {
    readings.iter().flat_map(|reading| reading.attempts.iter().copied()).collect()
}

/// The latest reading of each file, then the one before that of each, and so on. Compression makes no other file.
fn in_layers(mut readings: Vec<Reading<'_>>) -> Vec<Vec<Reading<'_>>> {
    readings.sort_by_key(|reading| (plain_name(&reading.origin.path), std::cmp::Reverse(reading.recency())));
    let (mut layers, mut last_path, mut depth): (Vec<Vec<Reading>>, _, _) = (Vec::new(), None, 0);
    for reading in readings {
        let path = Some(plain_name(&reading.origin.path));
        // A file and a compressed one beside it are both present.
        let is_twin = reading.is_on_disk()
            && layers.first().and_then(|it| it.last()).is_some_and(|it| it.origin.path != reading.origin.path);
        depth = if path == last_path && !is_twin { depth + 1 } else { 0 };
        last_path = path;
        layers.resize_with(layers.len().max(depth + 1), Vec::new);
        layers[depth].push(reading);
    }
    layers
}
