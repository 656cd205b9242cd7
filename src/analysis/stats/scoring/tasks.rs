//! A row for each task: how often it was tried and solved, and whether it is of any use.

use itertools::Itertools;
use polars::prelude::*;

use super::attempts::{Attempts, Unscored};
use crate::analysis::columns::tables::sort_key;
use crate::analysis::expression::{Expression, Type};
use crate::analysis::frame::{FrameExt, columns, count, count_rows, is, is_known};
use crate::analysis::stats::audit::group_key;
use crate::analysis::{Note, Unit};
use crate::error::{Error, ErrorCode, Result};
use crate::guard::guarded;
use crate::model::Reading;
use crate::model::vocabulary::outcome;

/// The values of `flag`.
pub const BROKEN: &str = "broken";
pub const NEVER_SOLVED: &str = "never_solved";
pub const ALWAYS_SOLVED: &str = "always_solved";

const FIGURES: [&str; 6] = ["attempts", "successes", "success_rate", "unverified", "verified_success_rate", "flag"];

/// Which tasks to list. The default is all of them, by name.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct TasksOptions {
    /// Columns of `sessions` that divide a task into several rows, such as `run`.
    pub by: Vec<String>,
    /// Only the rows that meet this SQL condition over their own columns, such as `success_rate BETWEEN 0.2 AND 0.8`.
    pub matching: Option<String>,
    /// Columns to sort by. One that starts with `-` sorts downwards.
    pub sort: Vec<String>,
    /// How to count every session that has no score.
    pub unscored: Option<Unscored>,
}

/// The tasks of the sessions that pass.
#[derive(Debug)]
pub struct TaskList {
    frame: DataFrame,
    /// The columns that a row goes by, beside its task.
    pub(crate) by: Vec<String>,
    /// The rows before `matching`.
    pub(crate) all_rows: usize,
    /// What the figures leave out.
    pub notes: Vec<Note>,
    pub(crate) reading: Reading,
}

impl TaskList {
    pub(crate) fn new(attempts: &Attempts, options: &TasksOptions, reading: Reading) -> Result<Self> {
        let by = options
            .by
            .iter()
            .map(|name| name.trim().to_lowercase())
            .filter(|name| name != "task")
            .unique()
            .collect_vec();
        let all = figures(attempts, &by)?;
        let mut rows = all.clone().lazy();
        if let Some(condition) = &options.matching {
            let types = all.columns().iter().filter_map(|it| Some((it.name().as_str(), Type::of(it.dtype())?)));
            let condition = Expression::condition(condition, &types.collect_vec());
            let condition = condition.map_err(|error| error.during("in --matching, over the columns of a task"))?;
            rows =
                rows.with_column(condition.to_polars().alias("matches")).filter(col("matches")).drop(cols(["matches"]));
        }
        let known = all.columns().iter().map(|column| column.name().as_str()).collect_vec();
        let keys = options.sort.iter().map(|key| sort_key(key, &known));
        let keys: Vec<String> = keys.collect::<Result<_>>().map_err(|error| error.during("in --sort"))?;
        let keys = keys.iter().map(String::as_str).chain(["task"]).chain(by.iter().map(String::as_str)).collect_vec();
        let frame = guarded(|| Ok(rows.order_by(&keys).collect()?))?;
        let mut notes = attempts.notes.clone();
        notes.retain(|note| matches!(note, Note::FilteredOut { .. } | Note::UnfinishedRun(..) | Note::BadScores(_)));
        if let without @ 1.. = count_rows(&attempts.frame, col("task").is_null())? {
            notes.push(Note::WithoutTask(without as usize, attempts.unit));
        }
        Ok(Self { frame, by, all_rows: all.height(), notes, reading })
    }

    /// A row for each, with `task`, `attempts`, `successes`, `success_rate`, `unverified`, `verified_success_rate` and `flag`.
    pub fn frame(&self) -> DataFrame {
        self.frame.clone()
    }
}

fn figures(attempts: &Attempts, by: &[String]) -> Result<DataFrame> {
    if count_rows(&attempts.frame, is_known("task"))? == 0 {
        let noun = if attempts.unit == Unit::Family { "family" } else { "session" };
        return Err(Error::input(format!("no {noun} has a task"))
            .with_code(ErrorCode::NothingPasses)
            .with_hint("a benchmark run has tasks; for a chat data set, name their column with --map task=COLUMN"));
    }
    let keys = by.iter().map(|name| Ok(group_key(name, &attempts.frame)?.alias(name)));
    let keys: Vec<Expr> = [Ok(col("task"))].into_iter().chain(keys).collect::<Result<_>>()?;
    let is_unverified = || is("outcome", outcome::UNVERIFIED).fill_null(lit(false));
    let sums = [
        len().cast(DataType::Int64).alias("attempts"),
        count(col("success")).alias("successes"),
        count(is_unverified()).alias("unverified"),
        // Each counts as it does in `stats`.
        count(is_known("success")).alias("counted"),
        count(is_known("success").and(is_unverified().not())).alias("verified"),
    ];
    let rate_among = |name: &str| {
        let share = col("successes").cast(DataType::Float64) / col(name).cast(DataType::Float64);
        when(col(name).gt(lit(0))).then(share).otherwise(lit(NULL))
    };
    let flag = when(col("unverified").eq(col("attempts")))
        .then(lit(BROKEN))
        .when(col("success_rate").eq(lit(0.0)))
        .then(lit(NEVER_SOLVED))
        .when(col("success_rate").eq(lit(1.0)))
        .then(lit(ALWAYS_SOLVED))
        .otherwise(lit(NULL));
    Ok(attempts
        .frame
        .clone()
        .lazy()
        .filter(is_known("task"))
        .group_by(keys)
        .agg(sums)
        .with_columns([
            rate_among("counted").alias("success_rate"),
            rate_among("verified").alias("verified_success_rate"),
        ])
        .with_column(flag.alias("flag"))
        .select(columns(["task"].into_iter().chain(by.iter().map(String::as_str)).chain(FIGURES)))
        .collect()?)
}
