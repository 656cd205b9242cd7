//! Draws the next session to rate: at random, from those that pass and from each rule's drops alike.

use foldhash::HashMap;
use itertools::Itertools;

use super::ratings::Rated;
use super::workbench::Judged;
use crate::model::identity;
use crate::wording::preview;

/// The draw depends only on the seed, the ratings and the skips, so a reload or a restart shows the same session.
pub fn draw(
    judged: &Judged,
    rated: &HashMap<usize, Rated>,
    skips: usize,
    last_skipped: Option<usize>,
) -> Option<usize> {
    let mut draws = (skips..skips + 20).map(|skipped| draw_once(judged, rated, skipped));
    draws.find(|row| row.is_none() || *row != last_skipped).unwrap_or(last_skipped)
}

fn draw_once(judged: &Judged, rated: &HashMap<usize, Rated>, skipped: usize) -> Option<usize> {
    let is_rated = |row: &usize| rated.get(row).is_some_and(|rating| rating.is_good.is_some());
    let mut left = (0..=judged.cascade.len()).map(|stratum| size_of(judged, stratum)).collect_vec();
    let mut has_rating = vec![false; left.len()];
    for stratum in rated.keys().filter(|row| is_rated(row)).map(|row| judged.strata[*row] as usize) {
        (left[stratum], has_rating[stratum]) = (left[stratum] - 1, true);
    }
    let turn = format!("{} {} {skipped}", judged.filter.seed, left.iter().sum::<u64>());
    let random = |purpose: &str, choices: usize| (identity(&[&turn, purpose]).unsigned_abs() % choices as u64) as usize;
    // Recall needs a rating in every stratum, so those without one come first.
    let open = left.iter().positions(|left| *left > 0).min_set_by_key(|stratum| has_rating[*stratum] || skipped > 0);
    let stratum = *open.get(random("stratum", open.len().max(1)))?;
    let rows = judged.strata.iter().positions(|own| *own as usize == stratum);
    rows.filter(|row| !is_rated(row)).nth(random("session", left[stratum] as usize))
}

fn size_of(judged: &Judged, stratum: usize) -> u64 {
    let passed = || judged.cascade.last().map_or(judged.strata.len() as u64, |last| last.remaining);
    judged.cascade.get(stratum).map_or_else(passed, |step| step.dropped)
}

/// The name and the size of a row's stratum. The name starts with a mark of the filter and the number of sessions.
pub fn stratum_of(judged: &Judged, row: usize) -> (String, u64) {
    let mark = identity(&[&judged.filter.to_toml(), &judged.strata.len().to_string()]).unsigned_abs() % 0x100_0000;
    let stratum = judged.strata[row] as usize;
    let verdict =
        judged.dropped_by(row).map_or("passed".into(), |rule| format!("rule {}: {}", stratum + 1, preview(rule, 60)));
    (format!("filter-{mark:06x} {verdict}"), size_of(judged, stratum))
}
