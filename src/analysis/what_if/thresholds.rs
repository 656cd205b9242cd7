//! What each threshold on one column would pass, on top of the active filter.

use itertools::Itertools;
use polars::prelude::*;
use serde::Serialize;
use serde_json::Number;
use serde_with::skip_serializing_none;

use super::held_out::HeldOut;
use super::trial::{Outcome, Sample, Trial};
use crate::analysis::columns::tables::names_in;
use crate::analysis::filter::goodness::Goodness;
use crate::analysis::filter::survivors::Rated;
use crate::analysis::{Filter, Population, Unit, Verdicts};
use crate::error::{Error, Result};
use crate::model::Reading;

/// What a sweep over one column works out beyond the counts.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct VaryOptions {
    /// A SQL condition that is true for the good sessions, and false for the bad.
    pub against: Option<String>,
    /// Find the thresholds that keep this many.
    pub target: Option<u64>,
    /// The thresholds to try. With none, every value that occurs is.
    pub values: Vec<f64>,
}

/// The exact number that each threshold on a column passes.
#[skip_serializing_none]
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Thresholds {
    schema_version: u32,
    /// What is counted.
    pub unit: Unit,
    /// The column.
    pub column: String,
    /// How many were judged.
    pub sessions: u64,
    /// How many the active filter passes, with no threshold.
    pub passed: u64,
    /// Those that its rules let through and that have no value, so that any threshold drops them.
    pub not_recorded: u64,
    /// The active filter, as in its JSON.
    pub filter: serde_json::Value,
    /// What is known of those that the active filter passes.
    pub against: Option<Known>,
    /// In rising order.
    pub thresholds: Vec<Threshold>,
    /// The one that keeps the largest share of the good less the share of the bad, if any gains something.
    pub best: Option<Cut>,
    /// What `best` passes of all the sessions, if the ratings are a weighted sample. It is then chosen by those shares.
    pub weighted: Option<WeightedShares>,
    /// How a threshold that is chosen in that way does on other tasks.
    pub held_out: Option<HeldOut>,
    /// The number of passes that was asked for.
    pub target: Option<u64>,
    /// In each direction, the strictest threshold that keeps that many.
    pub for_target: Option<Vec<Cut>>,
    #[serde(flatten)]
    pub(crate) reading: Reading,
}

/// The sessions that a condition calls good and bad.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Known {
    /// The condition.
    pub condition: String,
    /// Those for which it is true.
    pub good: u64,
    /// Those for which it is false.
    pub bad: u64,
}

/// Shares in which each rating counts by the sessions that it stands for.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct WeightedShares {
    /// The share of the good that pass.
    pub good_passed: f64,
    /// The share of the bad that pass.
    pub bad_passed: f64,
}

/// One value, as a lower and as an upper bound.
#[skip_serializing_none]
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Threshold {
    /// The value.
    pub value: Number,
    /// How many pass with `COLUMN >= value`.
    pub at_least: u64,
    /// How many with `COLUMN <= value`.
    pub at_most: u64,
    /// The good ones among `at_least`.
    pub good_at_least: Option<u64>,
    /// The good ones among `at_most`.
    pub good_at_most: Option<u64>,
    /// The bad ones among `at_least`.
    pub bad_at_least: Option<u64>,
    /// The bad ones among `at_most`.
    pub bad_at_most: Option<u64>,
}

/// A threshold with its direction.
#[skip_serializing_none]
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Cut {
    /// As a rule, such as `failed_commands <= 2`.
    pub condition: String,
    /// The threshold.
    pub value: Number,
    /// How many pass with it.
    pub passed: u64,
    /// The good ones among those.
    pub good_passed: Option<u64>,
    /// The bad ones.
    pub bad_passed: Option<u64>,
    #[serde(skip)]
    pub(crate) is_upper: bool,
}

impl Thresholds {
    pub(crate) fn new(
        population: &Population,
        filter: &Filter,
        column: &str,
        options: &VaryOptions,
        reading: Reading,
    ) -> Result<Self> {
        let (units, column) = (&population.units, column.trim().to_lowercase());
        let (values, is_whole) = values_of(units, &column).map_err(|error| error.during("in --vary"))?;
        let verdicts = Verdicts::new(units, filter.rules())?;
        let goodness = options.against.as_deref().map(|against| Goodness::new(against, units)).transpose();
        let goodness = goodness.map_err(|error| error.during("in --against"))?;
        let is_good = goodness.iter().flat_map(|goodness| goodness.verdicts.iter()).collect_vec();
        let candidates = verdicts.candidates(&[])?;
        let weights = goodness.as_ref().and_then(Goodness::whole_weights).unwrap_or_default();
        let sample = Sample {
            verdicts: &verdicts,
            values: &values,
            is_good: &is_good,
            weights: &weights,
            thresholds: &options.values,
        };
        let trial = sample.try_on(&candidates);

        let if_known = |rated: Rated| goodness.is_some().then_some(rated.count);
        let number = |value: f64| match Number::from_f64(value) {
            Some(number) if !is_whole || value.fract() != 0.0 => number,
            _ => Number::from(value as i64),
        };
        let cut = |Outcome { is_upper, value, tally }| Cut {
            condition: format!("{column} {} {}", if is_upper { "<=" } else { ">=" }, number(value)),
            value: number(value),
            passed: tally.all,
            good_passed: if_known(tally.good),
            bad_passed: if_known(tally.bad),
            is_upper,
        };
        let keeping = |target: u64| {
            let is_enough = |outcome: &Outcome| outcome.tally.all >= target;
            [trial.lower().find(is_enough), trial.upper().find(is_enough)].into_iter().flatten().map(cut).collect()
        };
        let Trial { tried, at_least, at_most, whole } = &trial;
        let thresholds = itertools::izip!(tried, at_least, at_most).map(|(value, least, most)| Threshold {
            value: number(*value),
            at_least: least.all,
            at_most: most.all,
            good_at_least: if_known(least.good),
            good_at_most: if_known(most.good),
            bad_at_least: if_known(least.bad),
            bad_at_most: if_known(most.bad),
        });
        Ok(Self {
            schema_version: 1,
            reading,
            unit: population.unit,
            sessions: units.height() as u64,
            passed: whole.all,
            not_recorded: candidates.iter().filter(|row| values[**row].is_none()).count() as u64,
            filter: filter.to_json(),
            against: goodness.as_ref().map(|it| Known {
                condition: it.condition.clone(),
                good: whole.good.count,
                bad: whole.bad.count,
            }),
            thresholds: thresholds.collect(),
            best: trial.best().map(cut),
            weighted: trial.best().filter(|_| !weights.is_empty()).map(|best| WeightedShares {
                good_passed: best.tally.good.weight as f64 / whole.good.weight as f64,
                bad_passed: best.tally.bad.weight as f64 / whole.bad.weight as f64,
            }),
            held_out: if goodness.is_some() { HeldOut::new(&sample, &candidates)? } else { None },
            target: options.target,
            for_target: options.target.map(keeping),
            column: column.clone(),
        })
    }
}

/// By row, and whether they are whole numbers.
fn values_of(units: &DataFrame, name: &str) -> Result<(Vec<Option<f64>>, bool)> {
    if !names_in(units).contains(&name) {
        return Err(Error::unknown("column", name, names_in(units)));
    }
    let column = units.column(name)?;
    if !column.dtype().is_primitive_numeric() {
        return Err(Error::usage(format!("`{name}` is not a number, so it has no thresholds"))
            .with_hint(format!("`sessift stats --by {name}` compares its values")));
    }
    Ok((column.cast(&DataType::Float64)?.f64()?.iter().collect(), column.dtype().is_integer()))
}
