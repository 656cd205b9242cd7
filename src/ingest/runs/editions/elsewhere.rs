//! Finds the later edition of a run whose own files no longer have it: they were renamed, joined, split or rotated.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::{Edition, Editions, place_of};
use crate::error::{Error, Result};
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
        let past = editions.iter().filter(|edition| !edition.recency().is_on_disk);
        // The largest first, so that a run is not taken for the later edition of its own filtered copy.
        let past = past.sorted_by_cached_key(|edition| Reverse(edition.attempts().count())).collect_vec();
        // A folder that is still there may have had some of its files moved out.
        let moved_out = editions.iter().filter(|edition| edition.recency().is_on_disk).filter_map(|edition| {
            let readings =
                edition.readings.iter().filter(|it| !it.is_on_disk() && !it.attempts.is_empty()).cloned().collect_vec();
            (!readings.is_empty()).then_some(Edition { readings, ..*edition })
        });
        let moved_out = moved_out.collect_vec();
        if past.is_empty() && moved_out.is_empty() {
            return Ok(());
        }
        // Most runs that are missing have only moved. Those are found at once, and before any could pass for another.
        self.replace_by_sign(&past, editions, content_sign, false)?;
        self.replace_by_sign(&past, editions, key_sign, false)?;
        self.replace_by_sign(&past, editions, key_sign, true)?;
        self.replace_split(&past.iter().copied().chain(&moved_out).collect_vec(), editions)?;
        self.replace_joined(editions);
        Ok(())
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
                if self.replace_with(earlier, &[later], may_be_rescored)? {
                    break;
                }
            }
        }
        Ok(())
    }

    /// A run that was split is in several editions. Each has some of its attempts, and no other attempt at their tasks.
    fn replace_split(&mut self, past: &[&Edition<'a>], editions: &[Edition<'a>]) -> Result<()> {
        let past = past.iter().filter(|edition| self.first_wanted(edition).is_some()).collect_vec();
        let has_past_arrived = past.iter().any(|edition| edition.has_arrived());
        let candidates =
            editions.iter().enumerate().filter(|(_, it)| !past.is_empty() && (has_past_arrived || it.has_arrived()));
        let held =
            candidates.flat_map(|(number, it)| it.attempts().map(move |attempt| (content_sign(attempt), number)));
        let holders = held.into_group_map();
        for earlier in past {
            let (subjects, contents): (HashSet<i64>, HashSet<i64>) =
                earlier.attempts().map(|attempt| (attempt.subject(), content_sign(attempt))).unzip();
            let agrees = |it: Attempt| !subjects.contains(&it.subject()) || contents.contains(&content_sign(it));
            let found = earlier.attempts().filter_map(|it| holders.get(&content_sign(it))).flatten().unique();
            let parts = found.map(|number| &editions[*number]);
            let parts = parts
                .filter(|part| self.succession(earlier, part).is_some() && part.attempts().all(agrees))
                .collect_vec();
            if !parts.is_empty() {
                self.replace_with(earlier, &parts, false)?;
            }
        }
        Ok(())
    }

    pub(super) fn first_wanted(&self, edition: &Edition<'a>) -> Option<Attempt<'a>> {
        let first = edition.attempts().find(|attempt| !self.unwanted.contains(&attempt.at));
        first.filter(|attempt| !self.changes.is_removed(attempt))
    }

    fn succession(&self, earlier: &Edition, later: &Edition) -> Option<Succession> {
        let has_news = earlier.has_arrived() || later.has_arrived();
        let is_itself = earlier.key == later.key && !earlier.is_newly_overwritten || std::ptr::eq(earlier, later);
        if is_itself || !has_news || later.recency() < earlier.recency() {
            return None;
        }
        let has_moved_there = self.forgotten.attempts.moves.contains(&(place_of(earlier), place_of(later)));
        if place_of(earlier) == place_of(later) || has_moved_there {
            return Some(Succession::Known);
        }
        later.recency().is_just_read.then_some(Succession::Moved)
    }

    /// Returns false, and changes nothing, unless the `later` editions together have every attempt of `earlier`.
    fn replace_with(&mut self, earlier: &Edition<'a>, later: &[&Edition<'a>], may_be_rescored: bool) -> Result<bool> {
        // A copy that was not counted follows its original. Any other run can only be what is new to the archive.
        let is_copy = earlier.attempts().all(|attempt| attempt.fragment.is_shadowed);
        // The files of another machine may well be there still, and an older copy has no newer scores.
        let is_own = earlier.readings.iter().all(|reading| reading.origin.via.is_none());
        let (mut free, mut moves, mut is_later) = (Vec::new(), Vec::new(), true);
        for later in later {
            let Some(succession) = self.succession(earlier, later) else { return Ok(false) };
            let is_known = succession == Succession::Known;
            let readings = later.readings.iter().filter(|it| is_known || it.arrival == Arrival::Read);
            let is_free =
                |it: &Attempt| !self.changes.is_removed(it) && (is_known || is_copy || !self.changes.is_successor(it));
            free.extend(readings.flat_map(|it| it.attempts.iter().copied()).filter(is_free));
            moves.extend((!is_known).then(|| (place_of(earlier), place_of(later))));
            is_later &= is_known || is_own && later.recency().written_ns >= earlier.recency().written_ns;
        }
        let attempts = earlier.attempts().collect_vec();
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
        if pairing.pairs().any(|(earlier, later)| later.is_some_and(|later| later.grade() != earlier.grade())) {
            refuse_lost_map(earlier, later)?;
        }
        if pairing.has_lost_its_scores() {
            return Ok(false);
        }
        for (earlier, later) in pairing.pairs().filter_map(|(earlier, later)| Some((earlier, later?))) {
            let has_two_scores = earlier.details.score.is_some() && later.details.score.is_some();
            let is_rescored = has_two_scores && earlier.grade() != later.grade();
            if is_rescored && !(may_be_rescored && is_later) || self.has_lost_some(earlier, later)? {
                return Ok(false);
            }
        }
        pairing.pairs().for_each(|(earlier, later)| self.changes.replace(earlier, later));
        self.changes.moves.extend(moves);
        Ok(true)
    }
}

/// Other scores in a run that has moved are no news if it was only read without its `--map`.
fn refuse_lost_map(earlier: &Edition, later: &[&Edition]) -> Result<()> {
    let is_mapped = |edition: &Edition| edition.readings.iter().any(|reading| reading.origin.column_map != 0);
    match later.iter().find(|later| later.recency().is_just_read && is_mapped(earlier) && !is_mapped(later)) {
        None => Ok(()),
        Some(later) => Err(Error::input(format!(
            "{} has the run that was read from {} with a --map",
            later.key.place, earlier.key.place
        ))
        .with_hint("give that --map for its new place too, and the archive will remember it")),
    }
}

/// A digest that the attempt keeps for as long as it does not grow.
pub(super) fn content_sign(attempt: Attempt) -> i64 {
    attempt.subject() ^ attempt.address.transcript_digest
}

/// A digest that any later edition of the attempt has too.
fn key_sign(attempt: Attempt) -> i64 {
    attempt.key().map_or_else(|| attempt.subject(), |key| identity(&[&attempt.fragment.source, key]))
}
