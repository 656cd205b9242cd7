//! The two rules whose verdict on a session depends on which others are left: duplicates, and the cap for a task.

use std::borrow::Cow;
use std::collections::BTreeSet;

use foldhash::HashMap;
use polars::prelude::*;
use rayon::prelude::*;
use smallvec::SmallVec;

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

/// By row, the number of its task.
#[derive(Debug, Clone, Default)]
pub struct Tasks {
    numbers: Vec<Option<u32>>,
    /// How many different ones there are.
    pub count: usize,
}

impl Tasks {
    fn new(units: &DataFrame) -> Result<Self> {
        let (mut known, mut last): (HashMap<&str, u32>, _) = (HashMap::default(), None);
        let tasks = units.column("task")?.str()?;
        let numbers = tasks.iter().map(|task| {
            // The attempts at a task mostly lie together.
            let (task, next) = (task?, known.len() as u32);
            let same = last.filter(|(other, _)| *other == task);
            Some(last.insert(same.unwrap_or_else(|| (task, *known.entry(task).or_insert(next)))).1)
        });
        Ok(Self { numbers: numbers.collect(), count: known.len() })
    }

    pub fn of(&self, row: usize) -> Option<usize> {
        self.numbers[row].map(|number| number as usize)
    }
}

/// By row, what the two rules go by. A row with no group is left alone.
#[derive(Debug, Default)]
pub struct ThinningKeys {
    conversations: Vec<Option<i64>>,
    tasks: Option<Tasks>,
    /// A random number for each row. The lowest of a task are kept.
    priorities: Vec<u64>,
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
            let (tasks, priorities) = rayon::join(|| Tasks::new(units), || priorities(units, seed));
            (keys.tasks, keys.priorities, keys.most_per_task) = (Some(tasks?), priorities?, most as usize);
        }
        Ok(keys)
    }

    /// The tasks of `units`, which these keys were drawn for.
    pub fn tasks(&self, units: &DataFrame) -> Result<Cow<'_, Tasks>> {
        self.tasks.as_ref().map_or_else(|| Tasks::new(units).map(Cow::Owned), |tasks| Ok(Cow::Borrowed(tasks)))
    }
}

fn priorities(units: &DataFrame, seed: u64) -> Result<Vec<u64>> {
    let [sources, ids] = ["source", "session_id"].map(|name| units.column(name)?.str().map(|texts| texts.rechunk()));
    let (sources, ids, seed) = (sources?, ids?, seed.to_string());
    let (sources, ids) = (sources.downcast_as_array(), ids.downcast_as_array());
    let priority = |text: &mut String, row: usize| {
        text.clear();
        text.extend([&*seed, ":", sources.value(row), ":", ids.value(row)]);
        sha256(text).as_ref().first_chunk().map_or(0, |start| u64::from_be_bytes(*start))
    };
    Ok((0..units.height()).into_par_iter().map_init(String::new, priority).collect())
}

/// Who is left of the rows that have been admitted, in whatever order they were.
pub struct Survivors<'a> {
    keys: &'a ThinningKeys,
    removes_duplicates: bool,
    caps: bool,
    /// Whether each row is good, bad or unknown, for the tally.
    goodness: &'a [Option<bool>],
    originals: HashMap<i64, usize>,
    /// By task, the priorities and rows of those that it keeps, in order.
    kept: Vec<SmallVec<[Place; 2]>>,
    /// By task, the others. They are noted only if a kept one can still turn out to be a duplicate.
    waiting: HashMap<usize, BTreeSet<Place>>,
    pub tally: Tally,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Tally {
    pub all: u64,
    pub good: u64,
    pub bad: u64,
}

/// A priority and a row.
type Place = (u64, usize);

impl<'a> Survivors<'a> {
    pub fn new(keys: &'a ThinningKeys, thinnings: &[Thinning]) -> Self {
        let caps = thinnings.iter().any(|thinning| *thinning != Thinning::Duplicates);
        Self {
            keys,
            removes_duplicates: thinnings.contains(&Thinning::Duplicates),
            caps,
            goodness: &[],
            originals: HashMap::default(),
            kept: vec![SmallVec::new(); keys.tasks.as_ref().filter(|_| caps).map_or(0, |tasks| tasks.count)],
            waiting: HashMap::default(),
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
        let (kept, place) = (&mut self.kept[task], (priority, row));
        let is_full = kept.len() == self.keys.most_per_task;
        let displaced = if is_full && kept.last() < Some(&place) {
            Some(place)
        } else {
            let last = if is_full { kept.pop() } else { None };
            kept.insert(kept.partition_point(|other| *other < place), place);
            last
        };
        if let Some(displaced) = displaced {
            if self.removes_duplicates {
                self.waiting.entry(task).or_default().insert(displaced);
            }
            self.count(displaced.1, -1);
        }
    }

    fn leave_queue(&mut self, row: usize) {
        if let Some((task, priority)) = self.priority_of(row) {
            let (kept, waiting) = (&mut self.kept[task], self.waiting.entry(task).or_default());
            if waiting.remove(&(priority, row)) {
                return;
            }
            kept.retain(|(_, other)| *other != row);
            if let Some(next) = waiting.pop_first() {
                kept.push(next);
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
        Some((self.keys.tasks.as_ref().filter(|_| self.caps)?.of(row)?, self.keys.priorities[row]))
    }

    fn original_of(&self, row: usize) -> Option<usize> {
        self.originals.get(&self.conversation_of(row)?).copied().filter(|original| *original != row)
    }

    /// Those that its task keeps, if they all come before it.
    fn ahead_of(&self, row: usize) -> Option<&[Place]> {
        let (task, priority) = self.priority_of(row)?;
        Some(&self.kept[task][..]).filter(|kept| kept.last() < Some(&(priority, row)))
    }

    /// True if nobody has taken an admitted row's place.
    pub fn is_left(&self, row: usize) -> bool {
        self.original_of(row).is_none() && self.ahead_of(row).is_none()
    }

    /// The first few of the rows that took an admitted row's place.
    pub fn displacing(&self, row: usize) -> Vec<usize> {
        let ahead = || self.ahead_of(row).unwrap_or_default().iter().map(|(_, row)| *row).take(MOST_NAMED).collect();
        self.original_of(row).map_or_else(ahead, |original| vec![original])
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn any_order_of_admission_leaves_the_first_of_each_conversation_with_the_lowest_priorities() {
        let mut dice = fastrand::Rng::with_seed(2);
        for _ in 0..300 {
            let conversations = (0..24).map(|_| dice.bool().then(|| dice.i64(0..4))).collect_vec();
            let tasks = (0..24).map(|_| (dice.u8(0..5) > 0).then(|| (dice.usize(0..3), dice.u64(..)))).collect_vec();
            let keys = ThinningKeys {
                conversations: conversations.clone(),
                tasks: Some(Tasks {
                    numbers: tasks.iter().map(|it| it.map(|(task, _)| task as u32)).collect(),
                    count: 3,
                }),
                priorities: tasks.iter().map(|it| it.map_or(0, |(_, priority)| priority)).collect(),
                most_per_task: 2,
            };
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
            assert_eq!((0..24).filter(|row| survivors.is_left(*row)).collect_vec(), expected);
            assert_eq!(survivors.tally.all, expected.len() as u64);
        }
    }
}
