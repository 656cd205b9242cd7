//! What the rules go by whose verdict on a session depends on which others are left: duplicates, and the cap for a task.

use std::borrow::Cow;
use std::hash::Hash;

use foldhash::HashMap;
use itertools::Itertools;
use polars::prelude::*;
use rayon::prelude::*;

use super::rule::Rule;
use crate::analysis::columns::added::NEAR_GROUP;
use crate::analysis::columns::tables::{names_in, sort_key};
use crate::analysis::frame::{FrameExt, by_row, numbered};
use crate::digest::sha256;
use crate::error::Result;
use crate::repeats::repeated;

/// The columns that name who took a session's place.
pub const DUPLICATE_OF: &str = "duplicate_of";
pub const NEAR_DUPLICATE_OF: &str = "near_duplicate_of";
pub const DISPLACED_BY: &str = "displaced_by";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Thinning {
    /// The first by source and id stays.
    Duplicates,
    /// The preferred one stays, and else the first.
    NearDuplicates,
    /// The preferred ones stay, and else those whose `seed:source:session_id` has the lowest SHA-256, which every
    /// engine can work out.
    PerTask { most: u32, seed: u64 },
}

impl Thinning {
    /// The column that those who compete for a place have in common.
    pub fn group_column(self) -> &'static str {
        match self {
            Self::Duplicates => "conversation_hash",
            Self::NearDuplicates => NEAR_GROUP,
            Self::PerTask { .. } => "task",
        }
    }
}

/// By row, the number of its group. A row without one is left alone.
#[derive(Debug, Clone, Default)]
pub struct Groups {
    pub(super) numbers: Vec<Option<u32>>,
    /// How many different ones there are.
    pub count: usize,
}

impl Groups {
    fn new<T: Copy + Eq + Hash>(values: impl Iterator<Item = Option<T>>) -> Self {
        let (mut known, mut last): (HashMap<T, u32>, _) = (HashMap::default(), None);
        let numbers = values.map(|value| {
            // The attempts at a task mostly lie together.
            let (value, next) = (value?, known.len() as u32);
            let same = last.filter(|(other, _)| *other == value);
            Some(last.insert(same.unwrap_or_else(|| (value, *known.entry(value).or_insert(next)))).1)
        });
        Self { numbers: numbers.collect(), count: known.len() }
    }

    fn of_tasks(units: &DataFrame) -> Result<Self> {
        Ok(Self::new(units.column("task")?.str()?.iter()))
    }

    /// Most sessions have no duplicate, and need no group.
    fn of_repeated(values: &Int64Chunked) -> Self {
        let repeated = repeated(&values.iter().flatten().collect_vec());
        Self::new(values.iter().map(|value| value.filter(|value| repeated.contains(value))))
    }

    pub fn of(&self, row: usize) -> Option<usize> {
        self.numbers[row].map(|number| number as usize)
    }
}

/// Who competes for the places that one rule has.
#[derive(Debug)]
pub struct Contest {
    pub(super) thinning: Thinning,
    pub(super) groups: Groups,
    /// By row. The lowest of a group are kept. With none, the first rows are.
    pub(super) priorities: Vec<u64>,
    /// The places in each group.
    pub(super) places: usize,
}

impl Contest {
    fn new(units: &DataFrame, thinning: Thinning, prefer: &[String]) -> Result<Self> {
        let (groups, priorities, places) = match thinning {
            Thinning::PerTask { most, seed } => {
                let (tasks, lots) = rayon::join(|| Groups::of_tasks(units), || lots(units, seed));
                (tasks?, lots?, most as usize)
            }
            _ => (Groups::of_repeated(units.column(thinning.group_column())?.i64()?), Vec::new(), 1),
        };
        let priorities = if prefer.is_empty() { priorities } else { ranks(units, prefer, priorities)? };
        Ok(Self { thinning, groups, priorities, places })
    }
}

/// The contests of one filter, in the order of its cascade.
#[derive(Debug, Default)]
pub struct ThinningKeys(pub(super) Vec<Contest>);

impl ThinningKeys {
    pub fn draw(units: &DataFrame, rules: &[Rule]) -> Result<Self> {
        let contests = rules.iter().filter_map(|rule| Some(Contest::new(units, rule.thinning?, &rule.prefer)));
        contests.try_collect().map(Self)
    }

    /// The tasks of `units`, which these keys were drawn for.
    pub fn tasks(&self, units: &DataFrame) -> Result<Cow<'_, Groups>> {
        match self.0.iter().find(|contest| matches!(contest.thinning, Thinning::PerTask { .. })) {
            Some(contest) => Ok(Cow::Borrowed(&contest.groups)),
            None => Groups::of_tasks(units).map(Cow::Owned),
        }
    }
}

/// A random number for each row.
fn lots(units: &DataFrame, seed: u64) -> Result<Vec<u64>> {
    let ([sources, ids], seed) = (by_row(units, ["source", "session_id"])?, seed.to_string());
    let lot = |text: &mut String, row: usize| {
        text.clear();
        text.extend([&*seed, ":", sources.text(row).unwrap_or_default(), ":", ids.text(row).unwrap_or_default()]);
        sha256(text).as_ref().first_chunk().map_or(0, |start| u64::from_be_bytes(*start))
    };
    Ok((0..units.height()).into_par_iter().map_init(String::new, lot).collect())
}

/// Each row's place in the preferred order. Ties go by `lots`, or by row if there are none.
fn ranks(units: &DataFrame, prefer: &[String], lots: Vec<u64>) -> Result<Vec<u64>> {
    let keys = prefer.iter().map(|key| sort_key(key, &names_in(units)));
    let keys: Vec<String> = keys.collect::<Result<_>>().map_err(|error| error.during("in --prefer"))?;
    let mut keys = keys.iter().map(String::as_str).collect_vec();
    let mut rows = units.select(keys.iter().map(|key| key.trim_start_matches('-')).unique())?;
    if !lots.is_empty() {
        rows.with_column(Column::new("lot".into(), lots))?;
        keys.push("lot");
    }
    let in_order = numbered(rows, "row")?.lazy().order_by(&keys).select([col("row")]).collect()?;
    let mut ranks = vec![0; units.height()];
    (0..).zip(in_order.column("row")?.i64()?.into_no_null_iter()).for_each(|(rank, row)| ranks[row as usize] = rank);
    Ok(ranks)
}
