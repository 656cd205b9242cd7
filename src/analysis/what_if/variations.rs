//! What a filter would pass with each of its own rules off, or at a few other thresholds.

use itertools::Itertools;
use polars::prelude::*;
use serde::Serialize;

use crate::analysis::filter::bound::{Bound, rounded};
use crate::analysis::frame::true_rows;
use crate::analysis::{Rule, Verdicts};
use crate::error::Result;

/// The active filter with one rule changed.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Variation {
    /// The rule.
    pub rule: String,
    /// What it would ask instead. It is null for the rule turned off.
    pub condition: Option<String>,
    /// How many would pass.
    pub passed: u64,
    /// By unit, whether it would.
    #[serde(skip)]
    pub(crate) passes: BooleanChunked,
}

/// For each rule, its thresholds in rising order, and then the rule turned off.
pub fn of(verdicts: &Verdicts) -> Result<Vec<Variation>> {
    let mut variations = Vec::new();
    for (index, rule) in verdicts.rules.iter().enumerate() {
        for condition in other_conditions(verdicts, index)?.into_iter().map(Some).chain([None]) {
            let passes = match &condition {
                Some(condition) => {
                    let meets = Rule { condition: condition.clone(), ..rule.clone() }.evaluate(&verdicts.judged)?;
                    verdicts.passes_what_if(&[index], &true_rows(&meets)?)?
                }
                None => verdicts.passing_without(index)?,
            };
            variations.push(Variation {
                rule: rule.name.clone(),
                condition,
                passed: passes.num_trues() as u64,
                passes,
            });
        }
    }
    // A threshold that changes nothing, or leaves nothing, is no choice.
    let unchanged = verdicts.passed()?;
    variations.retain(|it| it.condition.is_none() || ![0, unchanged].contains(&it.passed));
    Ok(variations)
}

/// Two thresholds on each side of a rule's own, from the values of those that the other rules let through.
fn other_conditions(verdicts: &Verdicts, index: usize) -> Result<Vec<String>> {
    let Some(bound) = Bound::of(&verdicts.rules[index].condition) else { return Ok(Vec::new()) };
    let Some((values, is_whole)) = bound.values_in(&verdicts.judged) else { return Ok(Vec::new()) };
    let distinct = values.filter(&verdicts.passing_without(index)?)?.unique()?.sort(false);
    let distinct = distinct.iter().flatten().filter(|value| value.is_finite());
    let distinct = distinct.map(|value| if is_whole { value } else { rounded(value, 3) }).dedup();
    let (mut below, above): (Vec<f64>, Vec<f64>) =
        distinct.filter(|value| *value != bound.value).partition(|value| *value < bound.value);
    below.reverse();
    let picks = [below, above].map(|outwards| [6, 2].map(|part| outwards.get(outwards.len() / part).copied()));
    Ok(picks.into_iter().flatten().flatten().sorted_by(f64::total_cmp).dedup().map(|value| bound.at(value)).collect())
}
