//! Which sessions a page lists, when there are too many for all.

use foldhash::HashMap;
use itertools::{Itertools, izip};
use polars::prelude::*;

use super::figures::Figure;
use crate::analysis::frame::{FrameExt, columns, is, is_known};
use crate::error::Result;

const MOST_SESSIONS: usize = 3000;
const HIGHEST_OF_EACH: IdxSize = 20;
const FROM_EACH_CELL: usize = 2;
const MOST_GOOD_LOST: IdxSize = 500;
/// The tasks that are lost and that a page gives a bar each.
pub const MOST_LOST_TASKS: usize = 24;

/// Rows of `judged`, the most wanted first: the one that a diagnosis names, the highest in each column, some of each
/// cell of the sweep, the good ones that are lost, some of each lost task, and then one of each kind in turn.
pub fn choose(
    judged: &DataFrame,
    figures: &[Figure],
    passes_by_cell: &[BooleanChunked],
    lost_tasks: &[String],
) -> Result<Vec<usize>> {
    let mut wanted = rows_of(judged.clone().lazy().filter(is_known("test_reason")).limit(1))?;
    for Figure { column, .. } in figures.iter().filter(|figure| figure.is_numeric) {
        let falling = judged.clone().lazy().select(columns(["unit", column])).order_by(&[&format!("-{column}")]);
        wanted.extend(rows_of(falling.limit(HIGHEST_OF_EACH))?);
    }
    for passes in passes_by_cell {
        wanted.extend(passes.iter().positions(|passes| passes == Some(true)).take(FROM_EACH_CELL));
    }
    wanted
        .extend(rows_of(judged.clone().lazy().filter(col("is_good").and(col("passed").not())).limit(MOST_GOOD_LOST))?);
    for task in lost_tasks.iter().take(MOST_LOST_TASKS) {
        wanted.extend(rows_of(judged.clone().lazy().filter(is("task", task)).limit(HIGHEST_OF_EACH))?);
    }
    Ok(wanted.into_iter().chain(in_turn(judged)?).unique().take(MOST_SESSIONS).collect())
}

/// A unit's number is its row.
fn rows_of(units: LazyFrame) -> Result<Vec<usize>> {
    let units = units.select([col("unit")]).collect()?;
    Ok(units.column("unit")?.i64()?.iter().flatten().map(|unit| unit as usize).collect())
}

/// A kind is a combination of failed rules at one order of size, so that every bar has some sessions to show.
fn in_turn(judged: &DataFrame) -> Result<impl Iterator<Item = usize>> {
    let mut taken: HashMap<_, usize> = HashMap::default();
    let mut turns = Vec::new();
    for (row, pattern, events) in
        izip!(0.., judged.column("pattern")?.str()?.iter(), judged.column("events")?.i64()?.iter())
    {
        let size = events.unwrap_or(0).unsigned_abs().next_power_of_two();
        turns.push((*taken.entry((pattern, size)).and_modify(|turn| *turn += 1).or_default(), row));
    }
    Ok(turns.into_iter().k_smallest(MOST_SESSIONS).map(|(_, row)| row))
}
