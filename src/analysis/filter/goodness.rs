//! What is known to be good, which a filter or a threshold is judged against.

use polars::prelude::*;

use super::rule::Rule;
use crate::analysis::stats::strata::Rating;
use crate::error::Result;

/// The label that says how many sessions a rating stands for.
const SAMPLE_WEIGHT: &str = "label_sample_weight";

pub struct Goodness {
    /// As SQL that `sessions --matching` takes.
    pub condition: String,
    /// By unit. Null is unknown.
    pub verdicts: BooleanChunked,
    /// By unit, how many it stands for, where the labels say.
    pub weights: Vec<Option<f64>>,
}

impl Goodness {
    pub fn new(condition: &str, units: &DataFrame) -> Result<Self> {
        // Ratings are often 1 and 0.
        let bare =
            units.column(&condition.trim().to_lowercase()).ok().filter(|column| column.dtype().is_primitive_numeric());
        let numbers = bare.map(|column| column.cast(&DataType::Float64)).transpose()?;
        let is_binary = numbers
            .as_ref()
            .and_then(|numbers| numbers.f64().ok())
            .is_some_and(|numbers| numbers.iter().flatten().all(|number| number == 0.0 || number == 1.0));
        let condition = if is_binary { format!("{} = 1", condition.trim()) } else { condition.to_owned() };
        let verdicts = Rule::custom(&condition, &condition)?.evaluate(units)?.bool()?.clone();
        Ok(Self { condition, verdicts, weights: sample_weights(units)? })
    }

    /// By unit, how much its rating counts, in thousandths so that sums are exact. Nothing if the ratings are no sample.
    pub fn whole_weights(&self) -> Option<Vec<u64>> {
        let ratings = self.ratings(&vec![0; self.weights.len()]);
        let whole = |weight: &Option<f64>| (weight.unwrap_or(1.0).min(1e9) * 1e3).ceil() as u64;
        Rating::are_weighted(&ratings).then(|| self.weights.iter().map(whole).collect())
    }

    /// `strata` has each unit's stratum.
    pub fn ratings(&self, strata: &[u32]) -> Vec<Rating> {
        let rating = |(is_good, stratum, weight): (Option<bool>, &u32, &Option<f64>)| {
            Some(Rating { stratum: *stratum as usize, is_good: is_good?, weight: *weight })
        };
        itertools::izip!(self.verdicts.iter(), strata, &self.weights).filter_map(rating).collect()
    }
}

fn sample_weights(units: &DataFrame) -> Result<Vec<Option<f64>>> {
    let Ok(weights) = units.column(SAMPLE_WEIGHT) else { return Ok(vec![None; units.height()]) };
    let weights = weights.cast(&DataType::Float64)?;
    Ok(weights.f64()?.iter().map(|weight| weight.filter(|weight| weight.is_finite() && *weight > 0.0)).collect())
}
