//! Who is left by the rules that thin, as sessions are admitted one by one.

use std::collections::BTreeSet;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::thinning::{Contest, Thinning, ThinningKeys};

const MOST_NAMED: usize = 3;

/// A priority and a row.
type Place = (u64, usize);

/// Who is left of the rows that have been admitted, in whatever order they were.
pub struct Survivors<'a> {
    /// Those whom one keeps go on to the next.
    rounds: Vec<Round<'a>>,
    /// Whether each row is good, bad or unknown, for the tally.
    goodness: &'a [Option<bool>],
    /// How much each row's rating counts. Without any, each counts once.
    weights: &'a [u64],
    pub tally: Tally,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Tally {
    pub all: u64,
    pub good: Rated,
    pub bad: Rated,
}

/// Some ratings: their number, and the sums of their weights and of the squares of those.
#[derive(Debug, Clone, Copy, Default)]
pub struct Rated {
    pub count: u64,
    pub weight: i128,
    pub squares: i128,
}

impl Rated {
    pub fn and(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            weight: self.weight + other.weight,
            squares: self.squares + other.squares,
        }
    }
}

/// How one contest stands.
struct Round<'a> {
    contest: &'a Contest,
    /// By group, those that it keeps, in order.
    kept: Vec<SmallVec<[Place; 2]>>,
    /// By group, the others. They are noted only if an earlier round can still take a kept one away.
    waiting: HashMap<usize, BTreeSet<Place>>,
}

impl Round<'_> {
    #[inline]
    fn place_of(&self, row: usize) -> Option<(usize, Place)> {
        Some((self.contest.groups.of(row)?, (self.contest.priorities.get(row).copied().unwrap_or(0), row)))
    }

    /// Returns the row that loses its place, which may be this one.
    #[inline]
    fn add(&mut self, row: usize, notes_losers: bool) -> Option<usize> {
        let (group, place) = self.place_of(row)?;
        let kept = &mut self.kept[group];
        let is_full = kept.len() == self.contest.places;
        let loser = if is_full && kept.last() < Some(&place) {
            Some(place)
        } else {
            let last = if is_full { kept.pop() } else { None };
            kept.insert(kept.partition_point(|other| *other < place), place);
            last
        }?;
        if notes_losers {
            self.waiting.entry(group).or_default().insert(loser);
        }
        Some(loser.1)
    }

    /// Returns whether the row had a place, and who gets that.
    fn remove(&mut self, row: usize) -> (bool, Option<usize>) {
        let Some((group, place)) = self.place_of(row) else { return (true, None) };
        let (kept, waiting) = (&mut self.kept[group], self.waiting.entry(group).or_default());
        if waiting.remove(&place) {
            return (false, None);
        }
        kept.retain(|other| *other != place);
        let next = waiting.pop_first();
        kept.extend(next);
        (true, next.map(|(_, row)| row))
    }

    /// Those that the row's group keeps, if they all come before it.
    #[inline]
    fn ahead_of(&self, row: usize) -> Option<&[Place]> {
        let (group, place) = self.place_of(row)?;
        Some(&self.kept[group][..]).filter(|kept| kept.last() < Some(&place))
    }
}

impl<'a> Survivors<'a> {
    pub fn new(keys: &'a ThinningKeys, thinnings: &[Thinning]) -> Self {
        let contests = keys.0.iter().filter(|contest| thinnings.contains(&contest.thinning));
        let round = |contest: &'a Contest| Round {
            contest,
            kept: vec![SmallVec::new(); contest.groups.count],
            waiting: HashMap::default(),
        };
        Self { rounds: contests.map(round).collect(), goodness: &[], weights: &[], tally: Tally::default() }
    }

    pub fn tallying(self, goodness: &'a [Option<bool>], weights: &'a [u64]) -> Self {
        Self { goodness, weights, ..self }
    }

    pub fn admit(&mut self, row: usize) {
        self.enter(0, row);
    }

    fn enter(&mut self, round: usize, row: usize) {
        let Some(current) = self.rounds.get_mut(round) else { return self.count(row, 1) };
        let loser = current.add(row, round > 0);
        if loser != Some(row) {
            loser.into_iter().for_each(|loser| self.leave(round + 1, loser));
            self.enter(round + 1, row);
        }
    }

    fn leave(&mut self, round: usize, row: usize) {
        let Some(current) = self.rounds.get_mut(round) else { return self.count(row, -1) };
        if let (true, successor) = current.remove(row) {
            self.leave(round + 1, row);
            successor.into_iter().for_each(|successor| self.enter(round + 1, successor));
        }
    }

    fn count(&mut self, row: usize, change: i64) {
        let (tally, goodness) = (&mut self.tally, self.goodness.get(row).copied().flatten());
        tally.all = tally.all.saturating_add_signed(change);
        let Some(is_good) = goodness else { return };
        let rated = if is_good { &mut tally.good } else { &mut tally.bad };
        let weight = i128::from(self.weights.get(row).copied().unwrap_or(1));
        rated.count = rated.count.saturating_add_signed(change);
        rated.weight += i128::from(change) * weight;
        rated.squares += i128::from(change) * weight * weight;
    }

    /// True if nobody has taken an admitted row's place.
    pub fn is_left(&self, row: usize) -> bool {
        self.rounds.iter().all(|round| round.ahead_of(row).is_none())
    }

    /// The first few of the rows that took an admitted row's place.
    pub fn displacing(&self, row: usize) -> Vec<usize> {
        let ahead = self.rounds.iter().find_map(|round| round.ahead_of(row)).unwrap_or_default();
        ahead.iter().map(|(_, row)| *row).take(MOST_NAMED).collect()
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::analysis::filter::thinning::Groups;

    #[test]
    fn any_order_of_admission_leaves_what_the_rules_leave_one_after_another() {
        let mut dice = fastrand::Rng::with_seed(2);
        let thinnings = [Thinning::Duplicates, Thinning::NearDuplicates, Thinning::PerTask { most: 2, seed: 0 }];
        for _ in 0..300 {
            let contests = thinnings.into_iter().zip([1, 1, 2]).map(|(thinning, places)| Contest {
                thinning,
                groups: Groups { numbers: (0..24).map(|_| dice.bool().then(|| dice.u32(0..4))).collect(), count: 4 },
                priorities: (0..24).map(|_| dice.u64(0..9)).collect(),
                places,
            });
            let keys = ThinningKeys(contests.collect());
            let mut survivors = Survivors::new(&keys, &thinnings);
            let mut order = (0..24).collect_vec();
            dice.shuffle(&mut order);
            order.into_iter().for_each(|row| survivors.admit(row));

            let mut expected = (0..24).collect_vec();
            for Contest { groups, priorities, places, .. } in &keys.0 {
                let beats = |a: usize, b: usize| {
                    groups.of(a).is_some() && groups.of(a) == groups.of(b) && (priorities[a], a) < (priorities[b], b)
                };
                let entered = expected.clone();
                expected.retain(|row| entered.iter().filter(|other| beats(**other, *row)).count() < *places);
            }
            assert_eq!((0..24).filter(|row| survivors.is_left(*row)).collect_vec(), expected);
            assert_eq!(survivors.tally.all, expected.len() as u64);
        }
    }
}
