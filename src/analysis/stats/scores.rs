//! How each score is spread over the sessions that pass.

use polars::prelude::*;
use serde::{Deserialize, Serialize};

use crate::analysis::Verdicts;
use crate::analysis::frame::FrameExt;
use crate::analysis::providers::scores::SCORES;
use crate::error::Result;

/// One scorer over the passing sessions.
#[derive(Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ScoreSummary {
    /// The score's column.
    pub score: String,
    /// Those for which it is known.
    pub sessions: u64,
    /// Its lowest value.
    pub min: Option<f64>,
    /// Its mean.
    pub mean: Option<f64>,
    /// Its highest value.
    pub max: Option<f64>,
    /// It has one value for all of them, so it cannot tell them apart.
    pub constant: bool,
}

pub fn summarise(verdicts: &Verdicts) -> Result<Vec<ScoreSummary>> {
    let summary = |score: &str| -> Result<ScoreSummary> {
        let mut summary: ScoreSummary = verdicts
            .lazy()
            .filter(col("passed"))
            .select([
                lit(score).alias("score"),
                col(score).count().alias("sessions"),
                col(score).min().alias("min"),
                col(score).mean().alias("mean"),
                col(score).max().alias("max"),
                col(score).drop_nulls().n_unique().eq(lit(1)).alias("constant"),
            ])
            .record()?;
        // The last digits of a float sum depend on how it was split between threads.
        summary.mean = summary.mean.map(|mean| (mean * 1e9).round() / 1e9);
        Ok(summary)
    };
    SCORES.into_iter().map(summary).collect()
}
