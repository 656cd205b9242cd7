//! The two rules whose verdict on a session depends on which others are left: duplicates, and the cap for a task.

use std::collections::BTreeSet;

use foldhash::HashMap;
use itertools::{Itertools, izip};
use polars::prelude::*;

use crate::digest::sha256;
use crate::error::Result;

/// The columns that name who took a session's place.
pub const DUPLICATE_OF: &str = "duplicate_of";
pub const DISPLACED_BY: &str = "displaced_by";
const MOST_NAMED: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Thinning {
    /// The first by source and id stays.
    Duplicates,
    /// Those stay whose `seed:source:session_id` has the lowest SHA-256, which every engine can work out.
    PerTask { most: u32, seed: u64 },
}

/// By row, what the two rules go by. A row with no group is left alone.
#[derive(Debug, Default)]
pub struct ThinningKeys {
    conversations: Vec<Option<i64>>,
    /// Its task's number, and its random priority. The lowest are kept.
    tasks: Vec<Option<(usize, u64)>>,
    most_per_task: usize,
}

impl ThinningKeys {
    pub fn draw(units: &DataFrame, thinnings: impl Iterator<Item = Thinning>) -> Result<Self> {
        let mut keys = Self::default();
        for thinning in thinnings {
            let Thinning::PerTask { most, seed } = thinning else {
                keys.conversations = units.column("conversation_hash")?.i64()?.iter().collect();
                continue;
            };
            let [tasks, sources, ids] = ["task", "source", "session_id"].map(|name| units.column(name)?.str());
            let mut numbers = HashMap::default();
            let drawn = izip!(0.., tasks?.iter(), sources?.iter(), ids?.iter()).map(|(row, task, source, id)| {
                let number = *numbers.entry(task?).or_insert(row);
                let digest = sha256(&format!("{seed}:{}:{}", source?, id?));
                Some((number, u64::from_be_bytes(*digest.as_ref().first_chunk()?)))
            });
            (keys.tasks, keys.most_per_task) = (drawn.collect(), most as usize);
        }
        Ok(keys)
    }
}

/// Who is left of the rows that have been admitted, in whatever order they were.
pub struct Survivors<'a> {
    keys: &'a ThinningKeys,
    removes_duplicates: bool,
    caps: bool,
    /// Whether each row is good, bad or unknown, for the tally.
    goodness: &'a [Option<bool>],
    originals: HashMap<i64, usize>,
    queues: HashMap<usize, Queue>,
    pub tally: Tally,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Tally {
    pub all: u64,
    pub good: u64,
    pub bad: u64,
}

/// The priorities and rows of one task.
#[derive(Default)]
struct Queue {
    kept: BTreeSet<(u64, usize)>,
    waiting: BTreeSet<(u64, usize)>,
}

impl<'a> Survivors<'a> {
    pub fn new(keys: &'a ThinningKeys, thinnings: &[Thinning]) -> Self {
        Self {
            keys,
            removes_duplicates: thinnings.contains(&Thinning::Duplicates),
            caps: thinnings.iter().any(|thinning| *thinning != Thinning::Duplicates),
            goodness: &[],
            originals: HashMap::default(),
            queues: HashMap::default(),
            tally: Tally::default(),
        }
    }

    pub fn tallying(self, goodness: &'a [Option<bool>]) -> Self {
        Self { goodness, ..self }
    }

    pub fn admit(&mut self, row: usize) {
        if let Some(conversation) = self.conversation_of(row) {
            let original = *self.originals.entry(conversation).or_insert(row);
            if original < row {
                return;
            }
            if original > row {
                self.originals.insert(conversation, row);
                self.leave_queue(original);
            }
        }
        self.count(row, 1);
        let Some((task, priority)) = self.priority_of(row) else { return };
        let queue = self.queues.entry(task).or_default();
        queue.kept.insert((priority, row));
        if queue.kept.len() > self.keys.most_per_task
            && let Some(last) = queue.kept.pop_last()
        {
            queue.waiting.insert(last);
            self.count(last.1, -1);
        }
    }

    fn leave_queue(&mut self, row: usize) {
        if let Some((task, priority)) = self.priority_of(row) {
            let queue = self.queues.entry(task).or_default();
            if queue.waiting.remove(&(priority, row)) {
                return;
            }
            queue.kept.remove(&(priority, row));
            if let Some(next) = queue.waiting.pop_first() {
                queue.kept.insert(next);
                self.count(next.1, 1);
            }
        }
        self.count(row, -1);
    }

    fn count(&mut self, row: usize, change: i64) {
        let (tally, goodness) = (&mut self.tally, self.goodness.get(row).copied().flatten());
        tally.all = tally.all.saturating_add_signed(change);
        match goodness {
            Some(true) => tally.good = tally.good.saturating_add_signed(change),
            Some(false) => tally.bad = tally.bad.saturating_add_signed(change),
            None => {}
        }
    }

    fn conversation_of(&self, row: usize) -> Option<i64> {
        self.removes_duplicates.then(|| self.keys.conversations[row])?
    }

    fn priority_of(&self, row: usize) -> Option<(usize, u64)> {
        self.caps.then(|| self.keys.tasks[row])?
    }

    /// The first few of the rows that took an admitted row's place. None did if it is left.
    pub fn displacing(&self, row: usize) -> Vec<usize> {
        let original = self.conversation_of(row).and_then(|conversation| self.originals.get(&conversation));
        if let Some(original) = original.filter(|original| **original != row) {
            return vec![*original];
        }
        let full = self.priority_of(row).and_then(|(task, priority)| {
            self.queues.get(&task).filter(|queue| queue.waiting.contains(&(priority, row)))
        });
        full.iter().flat_map(|queue| &queue.kept).map(|(_, row)| *row).take(MOST_NAMED).collect_vec()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_order_of_admission_leaves_the_first_of_each_conversation_with_the_lowest_priorities() {
        let mut dice = fastrand::Rng::with_seed(2);
        for _ in 0..300 {
            let conversations = (0..24).map(|_| dice.bool().then(|| dice.i64(0..4))).collect_vec();
            let tasks = (0..24).map(|_| (dice.u8(0..5) > 0).then(|| (dice.usize(0..3), dice.u64(..)))).collect_vec();
            let keys = ThinningKeys { conversations: conversations.clone(), tasks: tasks.clone(), most_per_task: 2 };
            let mut survivors = Survivors::new(&keys, &[Thinning::Duplicates, Thinning::PerTask { most: 2, seed: 0 }]);
            let mut order = (0..24).collect_vec();
            dice.shuffle(&mut order);
            order.into_iter().for_each(|row| survivors.admit(row));

            let is_first =
                |row: &usize| conversations[*row].is_none() || !conversations[..*row].contains(&conversations[*row]);
            let firsts = (0..24).filter(is_first).collect_vec();
            let beats = |a: usize, b: usize| tasks[a].zip(tasks[b]).is_some_and(|(a, b)| a.0 == b.0 && a.1 < b.1);
            let expected = firsts
                .iter()
                .copied()
                .filter(|row| firsts.iter().filter(|other| beats(**other, *row)).count() < 2)
                .collect_vec();
            assert_eq!((0..24).filter(|row| survivors.displacing(*row).is_empty()).collect_vec(), expected);
            assert_eq!(survivors.tally.all, expected.len() as u64);
        }
    }
}
