//! What each threshold on one column would pass, on top of the active filter.

use itertools::Itertools;
use polars::prelude::*;
use serde::Serialize;
use serde_json::Number;
use serde_with::skip_serializing_none;

use crate::analysis::columns::tables::names_in;
use crate::analysis::filter::goodness::Goodness;
use crate::analysis::filter::survivors::Tally;
use crate::analysis::frame::every_row;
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
        let goodness = options.against.as_deref().map(|against| Goodness::new(against, units)).transpose()?;
        let is_good = goodness.iter().flat_map(|goodness| goodness.verdicts.iter()).collect_vec();
        let candidates = verdicts.candidates(&[], every_row())?;
        let mut rising = candidates.iter().filter_map(|row| Some((values[*row]?, *row))).collect_vec();
        rising.sort_by(|a, b| a.0.total_cmp(&b.0));
        let tried = if options.values.is_empty() {
            rising.iter().map(|(value, _)| *value).collect()
        } else {
            options.values.clone()
        };
        let tried = tried.into_iter().filter(|value| value.is_finite()).sorted_by(f64::total_cmp).dedup().collect_vec();

        // Each looser threshold admits more rows to those that the one before it did.
        let nobody = || verdicts.survivors_of(&[], &[]).tallying(&is_good);
        let loosen = |rows: &mut dyn Iterator<Item = &(f64, usize)>, bounds: Vec<f64>, fits: fn(&f64, &f64) -> bool| {
            let (mut survivors, mut rows) = (nobody(), rows.peekable());
            let tally_at = |bound: f64| {
                rows.peeking_take_while(|(value, _)| fits(value, &bound)).for_each(|(_, row)| survivors.admit(*row));
                survivors.tally
            };
            bounds.into_iter().map(tally_at).collect_vec()
        };
        let at_most = loosen(&mut rising.iter(), tried.clone(), f64::le);
        let mut at_least = loosen(&mut rising.iter().rev(), tried.iter().rev().copied().collect(), f64::ge);
        at_least.reverse();
        let mut unbounded = nobody();
        candidates.iter().for_each(|row| unbounded.admit(*row));
        let whole = unbounded.tally;

        let if_known = |count: u64| goodness.is_some().then_some(count);
        let number = |value: f64| match Number::from_f64(value) {
            Some(number) if !is_whole || value.fract() != 0.0 => number,
            _ => Number::from(value as i64),
        };
        let cut = |(sign, value, tally): (&str, &f64, &Tally)| Cut {
            condition: format!("{column} {sign} {}", number(*value)),
            value: number(*value),
            passed: tally.all,
            good_passed: if_known(tally.good),
            bad_passed: if_known(tally.bad),
        };
        // Both from the strictest to the loosest.
        let upper = || tried.iter().zip(&at_most).map(|(value, tally)| ("<=", value, tally));
        let lower = || tried.iter().zip(&at_least).rev().map(|(value, tally)| (">=", value, tally));
        // Youden's J, times both totals so that it is exact.
        let gain = |tally: &Tally| {
            i128::from(tally.good) * i128::from(whole.bad) - i128::from(tally.bad) * i128::from(whole.good)
        };
        let best = lower()
            .chain(upper())
            .filter(|(.., tally)| gain(tally) > 0)
            .max_by_key(|(.., tally)| (gain(tally), tally.all));
        let keeping = |target: u64| {
            let is_enough = |(.., tally): &(&str, &f64, &Tally)| tally.all >= target;
            [lower().find(is_enough), upper().find(is_enough)].into_iter().flatten().map(cut).collect()
        };
        let thresholds = itertools::izip!(&tried, &at_least, &at_most).map(|(value, least, most)| Threshold {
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
            not_recorded: (candidates.len() - rising.len()) as u64,
            filter: filter.to_json(),
            against: goodness.as_ref().map(|it| Known {
                condition: it.condition.clone(),
                good: whole.good,
                bad: whole.bad,
            }),
            thresholds: thresholds.collect(),
            best: best.map(cut),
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
