//! The column `success`, where the scores alone cannot say what one is.

use polars::prelude::*;

use super::roll_up::with_derived;
use crate::analysis::filter::rule::Rule;
use crate::analysis::frame::{is_known, is_unknown};
use crate::error::Result;
use crate::model::{Warning, WarningKind};
use crate::wording::listed;

/// `sessions` with the user's own `condition` for a success. A worker is no attempt, so it has none.
pub fn with_success(mut sessions: DataFrame, condition: &str) -> Result<DataFrame> {
    let verdicts = Rule::custom(condition, condition).and_then(|rule| rule.evaluate(&sessions));
    sessions.with_column(verdicts.map_err(|error| error.during("in --success"))?.with_name("success".into()))?;
    let of_attempts = when(col("is_child")).then(lit(NULL)).otherwise(col("success")).alias("success");
    Ok(with_derived(sessions.lazy().with_column(of_attempts).collect()?)?.collect()?)
}

/// Names the runs whose scores are on a scale that does not say what a success is.
pub fn unknown_success(sessions: &DataFrame) -> Result<Option<Warning>> {
    if !(sessions.column("score")?.is_not_null() & sessions.column("success")?.is_null()).any() {
        return Ok(None);
    }
    let unknown =
        sessions.select(["run", "score", "success"])?.lazy().filter(is_known("score").and(is_unknown("success")));
    let runs = unknown.select([col("run").unique().sort(SortOptions::default())]).collect()?;
    let runs: Vec<&str> = runs.column("run")?.str()?.iter().flatten().collect();
    let message = format!(
        "the scores of {} are not from 0 to 1, so `success` is null; say which are a success, such as with --success 'score >= 4', or filter on the score with --where",
        listed(&runs, 3)
    );
    Ok(Some(Warning::general(WarningKind::Doubt, message)))
}
