//! Adds up the shards' tallies for each session: its counts of events.

use itertools::Itertools;
use polars::prelude::*;

use super::kinds::Kinds;
use super::tally::{Mix, Tallied};
use crate::error::Result;

/// A shard's tally, with the session number of each of its fragments.
pub type Numbered<'a> = (&'a Tallied, &'a [u32]);

/// By session, the counts of each column that any event counts towards.
pub struct Totals(Vec<(&'static str, Vec<u32>)>);

impl Totals {
    /// `counted` has each counting column's name, and its condition over a [kind](Kinds).
    pub fn new(tallies: &[Numbered], sessions: usize, counted: &[(&'static str, Expr)]) -> Result<Self> {
        let conditions = counted.iter().map(|(name, condition)| condition.clone().alias(*name));
        let verdicts = all_kinds(tallies)?.lazy().with_columns(conditions.collect_vec()).collect()?;
        let mut totals = Vec::new();
        for (name, _) in counted {
            let is_counted = verdicts.column(name)?.bool()?.iter().map(|met| met == Some(true)).collect_vec();
            if is_counted.contains(&true) {
                let mut sums = vec![0; sessions];
                for ((tallied, rows), start) in with_first_kinds(tallies) {
                    let sum = |mix: &Mix| {
                        mix.iter().map(|(kind, events)| events * u32::from(is_counted[start + *kind as usize])).sum()
                    };
                    let by_mix: Vec<u32> = tallied.mixes.iter().map(sum).collect();
                    tallied
                        .counts
                        .iter()
                        .for_each(|(it, mix)| sums[rows[*it as usize] as usize] += by_mix[*mix as usize]);
                }
                totals.push((*name, sums));
            }
        }
        Ok(Self(totals))
    }

    /// What a column counts in the session of any row.
    pub fn counts_of(&self, column: &str) -> impl Fn(usize) -> i64 {
        let counts = self.0.iter().find(|(name, _)| *name == column);
        move |row| counts.map_or(0, |(_, counts)| counts[row].into())
    }
}

/// The kinds of every shard, one after another.
fn all_kinds(tallies: &[Numbered]) -> Result<DataFrame> {
    Kinds::frame(tallies.iter().flat_map(|(tallied, _)| &tallied.kinds))
}

/// Each tally, with the row of its first kind in [`all_kinds`].
fn with_first_kinds<'a>(tallies: &'a [Numbered]) -> impl Iterator<Item = (Numbered<'a>, usize)> {
    tallies.iter().scan(0, |next, it| Some((*it, std::mem::replace(next, *next + it.0.kinds.len()))))
}
