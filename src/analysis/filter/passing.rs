//! Who passes each of several filters, where nobody asks why.

use foldhash::HashMap;
use itertools::Itertools;
use polars::prelude::*;

use super::built_in::PROFILES;
use super::rule::Rule;
use super::settings::Filter;
use super::survivors::Survivors;
use super::thinning::ThinningKeys;
use crate::error::Result;

/// For each filter, whether each of `units` passes. A rule that several filters have is judged once.
pub fn passing(units: &DataFrame, filters: &[Filter]) -> Result<Vec<BooleanChunked>> {
    let mut by_condition: HashMap<String, BooleanChunked> = HashMap::default();
    let mut by_filter = Vec::new();
    for rules in filters.iter().map(Filter::rules) {
        let mut passes = BooleanChunked::full(PlSmallStr::EMPTY, true, units.height());
        for rule in rules.iter().filter(|rule| rule.thinning.is_none()) {
            if !by_condition.contains_key(&rule.condition) {
                let meets = rule.evaluate(units)?.bool()?.fill_null_with_values(false)?;
                by_condition.insert(rule.condition.clone(), meets);
            }
            passes = &passes & &by_condition[&rule.condition];
        }
        by_filter.push(if rules.iter().all(|rule| rule.thinning.is_none()) || !passes.any() {
            passes
        } else {
            thinned(units, &passes, &rules)?
        });
    }
    Ok(by_filter)
}

/// For each built-in profile in order, which units pass it.
pub fn passing_each_profile(units: &DataFrame) -> Result<Vec<BooleanChunked>> {
    passing(units, &PROFILES.iter().map(Filter::of).collect_vec())
}

fn thinned(units: &DataFrame, candidates: &BooleanChunked, rules: &[Rule]) -> Result<BooleanChunked> {
    let thinning_keys = ThinningKeys::draw(units, rules)?;
    let mut survivors = Survivors::new(&thinning_keys, &rules.iter().filter_map(|rule| rule.thinning).collect_vec());
    let candidates = || candidates.iter().map(|passes| passes == Some(true));
    candidates().positions(|passes| passes).for_each(|row| survivors.admit(row));
    Ok(candidates().enumerate().map(|(row, passes)| passes && survivors.is_left(row)).collect())
}
