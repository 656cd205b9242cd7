//! Finds the later edition of a run whose own files no longer have it: they were renamed, merged or rotated.

use std::cmp::Reverse;

use foldhash::HashMap;
use itertools::Itertools;

use super::{Edition, Editions};
use crate::error::Result;
use crate::ingest::runs::attempt::Attempt;
use crate::ingest::runs::pairing::Pairing;
use crate::ingest::shard::Arrival;
use crate::model::identity;

/// Why one edition may be the later edition of another.
#[derive(PartialEq)]
enum Succession {
    /// It is at the same place, or at one that the run is known to have moved to.
    Known,
    /// It has turned up just as the other is missing.
    Moved,
}

impl<'a> Editions<'a, '_> {
    pub(super) fn compare_elsewhere(&mut self, editions: &[Edition<'a>]) -> Result<()> {
        let past = editions.iter().filter(|edition| !edition.recency().1);
        // The largest first, so that a run is not taken for the later edition of its own filtered copy.
        let past = past.sorted_by_cached_key(|edition| Reverse(edition.attempts().count())).collect_vec();
        if past.is_empty() {
            return Ok(());
        }
        // Most runs that are missing have only moved. Those are found at once, and before any could pass for another.
        self.replace_by_sign(&past, editions, content_sign, false)?;
        self.replace_by_sign(&past, editions, key_sign, false)?;
        self.replace_by_sign(&past, editions, key_sign, true)
    }

    /// Compares each past edition with those that have an attempt with the `sign` of its first.
    fn replace_by_sign(
        &mut self,
        past: &[&Edition<'a>],
        editions: &[Edition<'a>],
        sign: fn(Attempt) -> i64,
        may_be_rescored: bool,
    ) -> Result<()> {
        let sought = past.iter().filter_map(|edition| self.first_wanted(edition));
        let mut holders: HashMap<i64, Vec<&Edition>> = sought.map(|first| (sign(first), Vec::new())).collect();
        // Two editions that the archive had before have been compared before.
        let has_past_arrived = past.iter().any(|edition| edition.has_arrived());
        let candidates = editions.iter().filter(|edition| has_past_arrived || edition.has_arrived());
        for edition in candidates.sorted_by_cached_key(|edition| edition.attempts().count()) {
            for sign in edition.attempts().map(sign).filter(|sign| holders.contains_key(sign)).unique().collect_vec() {
                holders.entry(sign).or_default().push(edition);
            }
        }
        for earlier in past {
            let Some(first) = self.first_wanted(earlier) else { continue };
            for later in &holders[&sign(first)] {
                if self.replace_with(earlier, later, may_be_rescored)? {
                    break;
                }
            }
        }
        Ok(())
    }

    fn first_wanted(&self, edition: &Edition<'a>) -> Option<Attempt<'a>> {
        let first = edition.attempts().find(|attempt| !self.unwanted.contains(&attempt.at));
        first.filter(|attempt| !self.changes.is_removed(attempt))
    }

    fn succession(&self, earlier: &Edition, later: &Edition) -> Option<Succession> {
        let has_news = earlier.has_arrived() || later.has_arrived();
        if std::ptr::eq(earlier, later) || !has_news || later.recency() < earlier.recency() {
            return None;
        }
        let has_moved_there = self.forgotten.attempts.moves.contains(&(place_of(earlier), place_of(later)));
        if place_of(earlier) == place_of(later) || has_moved_there {
            return Some(Succession::Known);
        }
        later.recency().0.then_some(Succession::Moved)
    }

    /// Returns false, and changes nothing, unless `later` has every attempt of `earlier`.
    fn replace_with(&mut self, earlier: &Edition<'a>, later: &Edition<'a>, may_be_rescored: bool) -> Result<bool> {
        let Some(succession) = self.succession(earlier, later) else { return Ok(false) };
        // A copy that was not counted follows its original. Any other run can only be what is new to the archive.
        let is_copy = earlier.attempts().all(|attempt| attempt.fragment.gives_way);
        let readings =
            later.readings.iter().filter(|it| succession == Succession::Known || it.arrival == Arrival::Read);
        let is_free = |it: &Attempt| succession == Succession::Known || is_copy || !self.changes.is_successor(it);
        let free = readings.flat_map(|it| it.attempts.iter().copied()).filter(|it| !self.changes.is_removed(it));
        let (attempts, free) = (earlier.attempts().collect_vec(), free.filter(is_free).collect_vec());
        if free.len() < attempts.iter().filter(|attempt| !self.unwanted.contains(&attempt.at)).count() {
            return Ok(false);
        }
        let mut pairing = Pairing::new(&attempts, free, &mut self.prefixes)?;
        if pairing.pairs().any(|(it, later)| later.is_some() && !it.details.has_broken_off()) {
            pairing.pair_retries();
        }
        if pairing.pairs().any(|pair| self.is_missed(&pair)) {
            return Ok(false);
        }
        // The files of another machine may well be there still, and an older copy has no newer scores.
        let is_own = earlier.readings.iter().all(|reading| reading.origin.via.is_none());
        let is_later = succession == Succession::Known || is_own && later.recency().2 >= earlier.recency().2;
        for (earlier, later) in pairing.pairs().filter_map(|(earlier, later)| Some((earlier, later?))) {
            let has_two_scores = earlier.details.score.is_some() && later.details.score.is_some();
            let is_rescored = has_two_scores && earlier.grade() != later.grade();
            let is_unscored_now = earlier.details.score.is_some() && !has_two_scores && !later.details.awaits_report;
            if is_unscored_now || is_rescored && !(may_be_rescored && is_later) || self.has_lost_some(earlier, later)? {
                return Ok(false);
            }
        }
        pairing.pairs().for_each(|(earlier, later)| self.changes.replace(earlier, later));
        self.changes.moves.extend((succession == Succession::Moved).then(|| (place_of(earlier), place_of(later))));
        Ok(true)
    }
}

/// A digest that the attempt keeps for as long as it does not grow.
fn content_sign(attempt: Attempt) -> i64 {
    attempt.subject() ^ attempt.address.transcript_digest
}

/// A digest that any later edition of the attempt has too.
fn key_sign(attempt: Attempt) -> i64 {
    attempt.key().map_or_else(|| attempt.subject(), |key| identity(&[&attempt.fragment.source, key]))
}

fn place_of(edition: &Edition) -> i64 {
    identity(&[edition.key.source, edition.key.place, edition.key.name])
}
