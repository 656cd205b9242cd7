//! Two filters side by side, with each session whose verdict flips.

use polars::prelude::*;
use serde::{Deserialize, Serialize};

use super::sweep::review_notes;
use crate::analysis::Note;
use crate::analysis::filter::built_in::REQUIRE_REVIEW;
use crate::analysis::filter::settings::Filter;
use crate::analysis::filter::verdicts::Verdicts;
use crate::analysis::frame::{count_rows, typed};
use crate::analysis::{Population, Unit};
use crate::error::Result;
use crate::model::Reading;

/// What two filters agree and disagree on.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    schema_version: u32,
    /// What is counted.
    pub unit: Unit,
    /// The name of the first filter.
    pub a: String,
    /// The name of the second.
    pub b: String,
    /// How many both pass.
    pub both: u64,
    /// How many both drop.
    pub neither: u64,
    /// Those that only the first passes.
    pub only_a: Vec<Flip>,
    /// Those that only the second passes.
    pub only_b: Vec<Flip>,
    /// What the sources cannot record, and which reviews are inferred.
    pub notes: Vec<Note>,
    #[serde(flatten)]
    pub(crate) reading: Reading,
}

/// A session that one filter passes and the other drops.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Flip {
    /// Its source.
    pub source: String,
    /// Its id.
    pub session_id: String,
    /// The rule that drops it.
    #[serde(alias = "dropped_by")]
    pub rule: String,
    /// Every rule of that filter that it fails.
    pub failed_rules: Vec<String>,
}

impl Comparison {
    /// Each filter has its name, and the same units with the columns that it adds.
    pub(crate) fn new(
        (name_a, a, population): (&str, &Filter, &Population),
        (name_b, b, of_b): (&str, &Filter, &Population),
        reading: Reading,
    ) -> Result<Self> {
        let needs_reviews = a.is_on(REQUIRE_REVIEW) || b.is_on(REQUIRE_REVIEW);
        let (a, b) = (Verdicts::new(&population.units, a.rules())?, Verdicts::new(&of_b.units, b.rules())?);
        let side_by_side = beside(&a, &b)?;
        Ok(Self {
            schema_version: 1,
            reading,
            unit: population.unit,
            a: name_a.into(),
            b: name_b.into(),
            both: count_rows(&side_by_side, col("passed").and(col("passed_other")))?,
            neither: count_rows(&side_by_side, col("passed").or(col("passed_other")).not())?,
            only_a: dropped_only_by(&b, &a)?,
            only_b: dropped_only_by(&a, &b)?,
            notes: if needs_reviews { review_notes(population, true)? } else { Vec::new() },
        })
    }
}

fn beside(own: &Verdicts, other: &Verdicts) -> Result<DataFrame> {
    Ok(own.judged.hstack(&[other.judged.column("passed")?.clone().with_name("passed_other".into())])?)
}

fn dropped_only_by(own: &Verdicts, other: &Verdicts) -> Result<Vec<Flip>> {
    let flipped = beside(own, other)?.lazy().filter(col("passed_other").and(col("passed").not()));
    own.rows(flipped, &["source", "session_id", "dropped_by"])?.map(|row| typed(&row)).collect()
}
