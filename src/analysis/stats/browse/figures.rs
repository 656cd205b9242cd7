//! Which columns a page shows of its sessions.

use itertools::Itertools;
use polars::prelude::*;

use crate::analysis::Verdicts;
use crate::error::Result;

#[derive(Debug)]
pub struct Figure {
    pub column: String,
    pub is_numeric: bool,
}

/// The first columns that the rules look at, and then the usual ones. One that is the same in every row says nothing.
pub fn choose(judged: &DataFrame, verdicts: &Verdicts) -> Result<Vec<Figure>> {
    const MOST_OF_RULES: usize = 3;
    const MOST: usize = 8;
    const IN_THE_TITLE: [&str; 3] = ["session_id", "name", "first_prompt"];
    #[rustfmt::skip]
    const USUAL: [&str; 15] = [
        "source", "task", "outcome", "score", "tool_errors", "tool_calls", "start_time", "events", "duration_ms",
        "cost_usd", "session_type", "worker_spawns", "reviews", "edits", "run",
    ];
    let varies = |name: &&str| {
        judged.column(name).is_ok_and(|column| match column.len() {
            1 => !column.has_nulls(),
            _ => column.not_equal_missing(&column.head(Some(1))).is_ok_and(|differs| differs.any()),
        })
    };
    let judging = verdicts.rules.iter().filter(|rule| rule.thinning.is_none());
    let observed = judging.flat_map(|rule| &rule.observes).map(String::as_str).unique();
    let of_rules = observed.filter(|name| !IN_THE_TITLE.contains(name)).filter(varies).take(MOST_OF_RULES);
    let names = of_rules.chain(USUAL.into_iter().filter(varies)).unique().take(MOST);
    let figure = |name: &str| {
        Ok(Figure { column: name.into(), is_numeric: judged.column(name)?.dtype().is_primitive_numeric() })
    };
    let figures: Result<Vec<Figure>> = names.map(figure).collect();
    Ok(figures?.into_iter().sorted_by_key(|figure| figure.is_numeric).collect())
}
