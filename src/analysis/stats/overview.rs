//! What was read, at a glance, and what its cost leaves out.

use itertools::Itertools;
use polars::prelude::*;
use serde::{Deserialize, Serialize};

use crate::analysis::Note;
use crate::analysis::frame::{
    FrameExt, columns, count, count_rows, counts, is, is_known, is_positive, is_unknown, known_sum,
};
use crate::error::Result;

/// The sessions of one source.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SourceOverview {
    /// The source.
    pub source: String,
    /// How many there are.
    pub sessions: u64,
    /// Their calls of tools.
    pub tool_calls: Option<u64>,
    /// How many edited a file.
    pub with_edits: u64,
    /// How many ended on a validation that failed.
    pub last_validation_failed: u64,
    /// How many have a score.
    pub scored: u64,
    /// How many succeeded. It is absent if any score does not say.
    pub successes: Option<u64>,
    /// Their cost. It is absent if any request is unpriced.
    pub cost_usd: Option<f64>,
    /// The cost of the requests that are priced.
    pub priced_cost_usd: Option<f64>,
}

pub fn overview(units: &DataFrame) -> Result<Vec<SourceOverview>> {
    // Whole millionths add up alike in any order.
    let millionths = (col("priced_cost_usd") * lit(1e6)).round(0, RoundMode::HalfToEven);
    let has_gap = is_positive("unpriced_requests").any(true);
    let by_source = units.clone().lazy().with_column(millionths).group_by([col("source")]).agg([
        len().alias("sessions"),
        known_sum("tool_calls"),
        count(is_positive("edits")).alias("with_edits"),
        count(is("last_validation", "failed")).alias("last_validation_failed"),
        count(is_known("score")).alias("scored"),
        when(is_known("score").and(col("success").is_null()).any(true))
            .then(lit(NULL))
            .otherwise(count(col("success")))
            .alias("successes"),
        known_sum("priced_cost_usd"),
        when(has_gap).then(lit(NULL)).otherwise(known_sum("priced_cost_usd")).alias("cost_usd"),
    ]);
    let mut sources: Vec<SourceOverview> = by_source.order_by(&["source"]).records()?;
    let costs = sources.iter_mut().flat_map(|source| [&mut source.cost_usd, &mut source.priced_cost_usd]);
    costs.flatten().for_each(|millionths| *millionths /= 1e6);
    Ok(sources)
}

/// What a reader of these sessions' total cost must know.
pub fn cost_notes(sessions: LazyFrame) -> Result<Vec<Note>> {
    let sessions = &sessions
        .select(columns(["cost_basis", "unpriced_models", "unpriced_requests", "priced_cost_usd"]))
        .collect()?;
    let mut notes = Vec::new();
    if let estimated @ 1.. = count_rows(sessions, is("cost_basis", "estimated"))? {
        notes.push(Note::EstimatedCost(estimated));
    }
    let unpriced = sessions.column("unpriced_models")?.str()?.iter().flatten().collect_vec();
    if !unpriced.is_empty() {
        let models = unpriced.iter().flat_map(|names| names.split(", ")).unique().sorted();
        notes.push(Note::UnpricedModels(models.map_into().collect(), unpriced.len()));
    }
    // Where nothing has a cost, nobody takes one for the total.
    let is_uncounted = is_positive("unpriced_requests").and(is_unknown("unpriced_models"));
    if let [uncounted @ (1..), (1..)] = counts(sessions, [is_uncounted, is_known("priced_cost_usd")])?[..] {
        notes.push(Note::UncountedReplies(uncounted));
    }
    Ok(notes)
}
