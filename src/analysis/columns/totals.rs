//! Adds up the shards' tallies for each session: its counts of events, and its tokens.

use std::cmp::Reverse;

use itertools::Itertools;
use polars::prelude::*;

use super::tally::{COUNTED_BY, Tallied};
use crate::error::Result;
use crate::model::{TokenCounts, add_tokens};
use crate::polars_types::PolarsType;

/// A shard's tally, with the session number of each of its fragments.
pub type Numbered<'a> = (Tallied, &'a [u32]);

pub struct Totals<'a> {
    /// By session, the counts of each column that any event counts towards.
    counts: Vec<(&'static str, Vec<i64>)>,
    usage: Vec<Option<Box<Usage<'a>>>>,
    /// `events` per `event_type`, `subtype` and `row` of `sessions`. A key can have several rows.
    pub kinds: DataFrame,
}

#[derive(Default)]
pub struct Usage<'a> {
    pub tokens: TokenCounts,
    /// The one that wrote most.
    pub model: Option<&'a str>,
}

impl<'a> Totals<'a> {
    /// `counted` has each counting column's name, and its condition over [`COUNTED_BY`].
    pub fn new(tallies: &'a [Numbered], sessions: usize, counted: &[(&'static str, Expr)]) -> Result<Self> {
        let (mut rows, mut kind_numbers, mut events, mut earlier_kinds) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for (tallied, numbers) in tallies {
            rows.extend(tallied.counts.iter().map(|((fragment, _), _)| i64::from(numbers[*fragment as usize])));
            kind_numbers.extend(tallied.counts.iter().map(|((_, kind), _)| earlier_kinds + *kind as IdxSize));
            events.extend(tallied.counts.iter().map(|(_, events)| *events));
            earlier_kinds += tallied.kinds.len() as IdxSize;
        }

        // There are few kinds, so each column's condition is tried on those and not on the sessions.
        let distinct = distinct_kinds(tallies)?;
        let conditions = counted.iter().map(|(name, condition)| condition.clone().alias(*name));
        let verdicts = distinct.clone().lazy().with_columns(conditions.collect_vec()).collect()?;
        let mut counts = Vec::new();
        for (name, _) in counted {
            let is_counted = verdicts.column(name)?.bool()?.iter().map(|met| met == Some(true)).collect_vec();
            if is_counted.contains(&true) {
                let mut sums = vec![0; sessions];
                for (row, kind, events) in itertools::izip!(&rows, &kind_numbers, &events) {
                    sums[*row as usize] += events * i64::from(is_counted[*kind as usize]);
                }
                counts.push((*name, sums));
            }
        }

        let mut kinds = distinct.select(["event_type", "subtype"])?.take(&IdxCa::from_vec("".into(), kind_numbers))?;
        kinds.insert_column(0, Int64Chunked::from_vec("row".into(), rows).into_column())?;
        kinds.with_column(Int64Chunked::from_vec("events".into(), events).into_column())?;
        Ok(Self { counts, usage: usage_of(tallies, sessions), kinds })
    }

    /// What a column counts in the session of any row.
    pub fn counts_of(&self, column: &str) -> impl Fn(usize) -> i64 {
        let counts = self.counts.iter().find(|(name, _)| *name == column);
        move |row| counts.map_or(0, |(_, counts)| counts[row])
    }

    pub fn usage(&self, row: usize) -> Option<&Usage<'a>> {
        self.usage[row].as_deref()
    }
}

/// The kinds of every shard, one after another.
fn distinct_kinds(tallies: &[Numbered]) -> Result<DataFrame> {
    let kinds = tallies.iter().flat_map(|(tallied, _)| &tallied.kinds).collect_vec();
    let mut columns = Vec::new();
    for (index, (name, kind)) in COUNTED_BY.into_iter().enumerate() {
        let values = kinds.iter().map(|label| label[index].as_deref());
        columns.push(StringChunked::from_iter_options(name.into(), values).into_column().cast(&kind.in_polars())?);
    }
    Ok(DataFrame::new(kinds.len(), columns)?)
}

fn usage_of<'a>(tallies: &'a [Numbered], sessions: usize) -> Vec<Option<Box<Usage<'a>>>> {
    let mut spent: Vec<(u32, Option<&str>, TokenCounts)> = Vec::new();
    for (tallied, numbers) in tallies {
        for ((fragment, model), tokens) in &tallied.usage {
            let [model] = &tallied.models[*model as usize];
            spent.push((numbers[*fragment as usize], model.as_deref(), *tokens));
        }
    }
    spent.sort_unstable_by_key(|(row, model, _)| (*row, *model));
    let sum = |parts: &[(u32, Option<&str>, TokenCounts)]| {
        let mut sums = TokenCounts::default();
        parts.iter().for_each(|(.., tokens)| add_tokens(&mut sums, *tokens));
        sums
    };
    let mut usage = std::iter::repeat_with(|| None).take(sessions).collect_vec();
    for own in spent.chunk_by(|a, b| a.0 == b.0) {
        let by_model = own.chunk_by(|a, b| a.1 == b.1).filter_map(|parts| Some((parts[0].1?, sum(parts))));
        let model = by_model.min_by_key(|(_, [_, output, ..])| Reverse(*output)).map(|(model, _)| model);
        usage[own[0].0 as usize] = Some(Box::new(Usage { tokens: sum(own), model }));
    }
    usage
}
