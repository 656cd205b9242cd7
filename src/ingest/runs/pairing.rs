//! Finds each attempt of an earlier edition in a later one.

use std::hash::Hash;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::attempt::Attempt;
use super::prefixes::Prefixes;
use crate::error::Result;

/// One-to-one pairs of earlier and later attempts. Each step pairs some of those that are still free.
pub struct Pairing<'a, 'e> {
    earlier: &'e [Attempt<'a>],
    /// By earlier attempt, the later one that it has become.
    pub partners: Vec<Option<Attempt<'a>>>,
    free: Vec<Attempt<'a>>,
}

impl<'a, 'e> Pairing<'a, 'e> {
    /// Pairs the attempts that are the same, grown or scored again, and those that their harness says are one.
    pub fn new(earlier: &'e [Attempt<'a>], later: Vec<Attempt<'a>>, prefixes: &mut Prefixes) -> Result<Self> {
        let mut pairing = Self { earlier, partners: vec![None; earlier.len()], free: later };
        pairing.pair_by(|attempt| attempt.address.run.run_id.zip(attempt.key()), |_| true);
        pairing.pair_by(|attempt| attempt.address.run.run_id.map(|_| attempt.fragment.given_id()), |_| true);
        // Where the harness has ids, attempts that only read alike are not one.
        let is_unnamed = |attempt: &Attempt| attempt.address.run.run_id.is_none();
        pairing.pair_by(|attempt| Some((attempt.content(), attempt.fragment.given_id())), is_unnamed);
        pairing.pair_by(|attempt| Some(attempt.content()), is_unnamed);
        pairing.pair_grown(prefixes)?;
        Ok(pairing)
    }

    /// Pairs each attempt that crashed or was cut off with the one that now has its key.
    pub fn pair_retries(&mut self) {
        self.pair_by(|attempt| attempt.key(), |earlier| earlier.details.has_broken_off());
    }

    /// Pairs the attempts that have one `key`, of the earlier ones that are `wanted`.
    pub fn pair_by<K: Hash + Eq>(
        &mut self,
        key: impl Fn(&Attempt<'a>) -> Option<K>,
        is_wanted: impl Fn(&Attempt<'a>) -> bool,
    ) {
        let unpaired = self.unpaired().filter(|(_, earlier)| is_wanted(earlier));
        let mut waiting = unpaired.filter_map(|(index, earlier)| Some((key(&earlier)?, index))).rev().into_group_map();
        if waiting.is_empty() {
            return;
        }
        self.free.retain(|later| {
            let index = key(later).and_then(|key| waiting.get_mut(&key)?.pop());
            index.map(|index| self.partners[index] = Some(*later)).is_none()
        });
    }

    fn pair_grown(&mut self, prefixes: &mut Prefixes) -> Result<()> {
        let subjects: HashSet<i64> = self.free.iter().map(Attempt::subject).collect();
        let mut waiting: HashMap<(i64, i64), Vec<usize>> = HashMap::default();
        for (index, earlier) in self.unpaired().filter(|(_, earlier)| earlier.address.run.run_id.is_none()) {
            if subjects.contains(&earlier.subject()) {
                waiting.entry((earlier.subject(), prefixes.growth_point(earlier.at)?)).or_default().push(index);
            }
        }
        let wanted: HashSet<i64> = waiting.keys().map(|(subject, _)| *subject).collect();
        for later in std::mem::take(&mut self.free) {
            let subject = later.subject();
            let digests = if wanted.contains(&subject) { prefixes.passed_through(later.at)? } else { Vec::new() };
            match digests.into_iter().rev().find_map(|digest| waiting.get_mut(&(subject, digest))?.pop()) {
                Some(index) => self.partners[index] = Some(later),
                None => self.free.push(later),
            }
        }
        Ok(())
    }

    pub fn unpaired(&self) -> impl DoubleEndedIterator<Item = (usize, Attempt<'a>)> {
        self.earlier.iter().copied().enumerate().filter(|(index, _)| self.partners[*index].is_none())
    }

    /// Each earlier attempt with the later one that it has become, if any.
    pub fn pairs(&self) -> impl Iterator<Item = (Attempt<'a>, Option<Attempt<'a>>)> {
        self.earlier.iter().copied().zip(self.partners.iter().copied())
    }

    /// True if some earlier attempt had a score, and no later one has. That is a loss, and no rescoring.
    pub fn has_lost_its_scores(&self) -> bool {
        let mut later = self.partners.iter().flatten().chain(&self.free);
        self.earlier.iter().any(|it| it.details.score.is_some())
            && later.all(|it| it.details.score.is_none() && !it.details.given.awaits_report)
    }

    /// The later attempts that no earlier one has become.
    pub fn free(&self) -> &[Attempt<'a>] {
        &self.free
    }
}
