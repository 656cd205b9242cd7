//! What other settings would pass, from the same columns and the same rule definitions.

use itertools::{Itertools, iproduct};
use polars::prelude::*;
use serde::Serialize;
use serde_with::skip_serializing_none;

use super::variations::{self, Variation};
use crate::analysis::filter::built_in::{IS_COORDINATOR, MIN_EVENTS, REQUIRE_REVIEW, REQUIRE_SPAWN, Setting};
use crate::analysis::filter::settings::Filter;
use crate::analysis::filter::verdicts::Verdicts;
use crate::analysis::producers::are_swarms_in_question;
use crate::analysis::{Note, Population, Unit};
use crate::error::{Error, Result};
use crate::model::Reading;

/// The rules that a sweep turns on and off, in the order of the cascade.
const SWITCHES: [&str; 3] = [IS_COORDINATOR, REQUIRE_SPAWN, REQUIRE_REVIEW];
const DEFAULT_THRESHOLDS: usize = 16;
/// Every subset of the rules is tried, so their number must stay small.
pub const MOST_RELAXABLE: usize = 12;

/// What every combination of three switches and `minEvents` would pass.
#[skip_serializing_none]
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Sweep {
    pub(crate) schema_version: u32,
    /// What is counted.
    pub unit: Unit,
    /// How many were judged.
    pub sessions: u64,
    /// How many the active filter passes.
    pub passed: u64,
    /// The active filter, as in its JSON.
    pub filter: serde_json::Value,
    #[serde(skip)]
    pub(crate) active: Cell,
    /// The rules that stay on in every cell.
    pub fixed_rules: Vec<String>,
    /// One cell for each combination.
    pub grid: Vec<Cell>,
    /// Spawns, reviews or thresholds on events are in question, which is what the grid is of.
    #[serde(skip)]
    pub(crate) shows_grid: bool,
    /// The active filter with each of its own rules changed.
    pub what_ifs: Vec<Variation>,
    /// The number of passes that was asked for.
    pub target: Option<u64>,
    /// The smallest changes that reach it.
    pub relaxations: Option<Vec<Relaxation>>,
    /// What the sources cannot record, and which reviews are inferred.
    pub notes: Vec<Note>,
    #[serde(flatten)]
    pub(crate) reading: Reading,
}

/// One combination of settings.
#[derive(Debug, Serialize, Clone, Copy)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Cell {
    /// The threshold of `minEvents`.
    pub min_events: u32,
    /// `requireWorkerSpawn` is on.
    pub require_worker_spawn: bool,
    /// `requireReview` is on.
    pub require_review: bool,
    /// `isCoordinatorSession` is on.
    pub is_coordinator_session: bool,
    /// How many pass.
    pub passed: u64,
}

impl Cell {
    fn new(min_events: u32, switches: [bool; 3], passed: u64) -> Self {
        let [is_coordinator_session, require_worker_spawn, require_review] = switches;
        Self { min_events, require_worker_spawn, require_review, is_coordinator_session, passed }
    }

    /// In the order of [`SWITCHES`].
    pub(crate) fn switches(&self) -> [bool; 3] {
        [self.is_coordinator_session, self.require_worker_spawn, self.require_review]
    }

    /// The rules that it turns off, and the condition that it adds.
    fn what_if(&self, verdicts: &Verdicts) -> (Vec<usize>, Expr) {
        let is_off = |name: &str| SWITCHES.iter().zip(self.switches()).any(|(rule, is_on)| *rule == name && !is_on);
        let has_events = col("events").gt_eq(lit(i64::from(self.min_events)));
        (verdicts.rules.iter().positions(|rule| is_off(&rule.name)).collect(), has_events)
    }
}

/// A change to the active filter that passes more.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Relaxation {
    /// The rules that it turns off.
    pub rules_off: Vec<String>,
    /// The threshold that it needs.
    #[serde(rename = "minEvents")]
    pub min_events: u32,
    /// How many pass then.
    pub passed: u64,
}

impl Sweep {
    /// With no `thresholds`, they are taken from the data.
    pub(crate) fn new(
        population: &Population,
        filter: &Filter,
        thresholds: &[u32],
        target: Option<u64>,
        reading: Reading,
    ) -> Result<Self> {
        let own = Verdicts::without_reasons(&population.units, filter.rules())?;
        let passed = own.passed()?;
        let shows_grid = !thresholds.is_empty() || are_swarms_in_question(&population.units, &own.rules)?;
        let active = Cell::new(filter.threshold(MIN_EVENTS), SWITCHES.map(|rule| filter.is_on(rule)), passed);
        let thresholds = match thresholds {
            [] => thresholds_from_data(population, active.min_events)?,
            given => given.iter().copied().sorted().dedup().collect(),
        };
        let verdicts = with_every_switch(population, filter)?;
        let combinations = iproduct!(thresholds, [false, true], [false, true], [false, true]);
        let mut grid = combinations.map(|(least, a, b, c)| Cell::new(least, [a, b, c], 0)).collect_vec();
        let by_cell = verdicts.what_ifs(&grid.iter().map(|cell| cell.what_if(&verdicts)).collect_vec())?;
        grid.iter_mut().zip(by_cell).for_each(|(cell, passes)| cell.passed = passes.num_trues() as u64);
        let names = verdicts.rules.iter().map(|rule| rule.name.clone());
        Ok(Self {
            schema_version: 1,
            reading,
            unit: population.unit,
            sessions: population.units.height() as u64,
            passed,
            filter: filter.to_json(),
            active,
            grid,
            shows_grid,
            what_ifs: variations::of(&own)?,
            fixed_rules: names.filter(|name| !SWITCHES.contains(&name.as_str())).collect(),
            target,
            relaxations: target.map(|target| relaxations(population, filter, target)).transpose()?,
            notes: review_notes(population, active.require_review)?,
        })
    }

    /// For each cell of the grid, whether each unit passes in it.
    pub(crate) fn passes_by_cell(&self, population: &Population, filter: &Filter) -> Result<Vec<BooleanChunked>> {
        let verdicts = with_every_switch(population, filter)?;
        verdicts.what_ifs(&self.grid.iter().map(|cell| cell.what_if(&verdicts)).collect_vec())
    }
}

/// Judged once in this way, each cell can pick the verdicts that it needs.
fn with_every_switch(population: &Population, filter: &Filter) -> Result<Verdicts> {
    let all_on = filter.clone().min_events(0).with(&SWITCHES.map(|rule| (rule, Setting::Switch(true))));
    Verdicts::new(&population.units, all_on.rules())
}

pub(super) fn review_notes(population: &Population, is_required: bool) -> Result<Vec<Note>> {
    let unknown = population.units.clone().lazy().filter(col("reviews").is_null()).select([col("source")]).collect()?;
    let sources = unknown.column("source")?.str()?.iter().flatten().dedup().map_into().collect();
    let (count, unit) = (unknown.height(), population.unit);
    let not_recorded = (count > 0).then_some(Note::ReviewsNotRecorded { sources, count, unit, is_required });
    let inferred = population.infer_reviews.then_some(Note::ReviewsInferred);
    Ok(not_recorded.into_iter().chain(inferred).collect())
}

/// The event counts that occur, thinned evenly if there are many, with the small and the active thresholds.
fn thresholds_from_data(population: &Population, active: u32) -> Result<Vec<u32>> {
    let distinct = population.units.column("events")?.unique()?.sort(SortOptions::default())?;
    let distinct = distinct.i64()?.into_no_null_iter().filter_map(|events| u32::try_from(events).ok()).collect_vec();
    let thinned = distinct.iter().copied().step_by(distinct.len().div_ceil(DEFAULT_THRESHOLDS).max(1));
    Ok(thinned.chain([1, 2, 3, active]).sorted().dedup().collect())
}

/// The relaxations that reach `target` and of which no part can be left undone.
fn relaxations(population: &Population, filter: &Filter, target: u64) -> Result<Vec<Relaxation>> {
    let active_threshold = filter.threshold(MIN_EVENTS);
    let verdicts = Verdicts::new(&population.units, filter.clone().min_events(0).rules())?;
    if verdicts.rules.len() > MOST_RELAXABLE {
        return Err(Error::usage(format!("--target handles at most {MOST_RELAXABLE} rules"))
            .with_hint("join some --where rules with AND"));
    }
    let mut found: Vec<(Vec<usize>, Relaxation)> = Vec::new();
    let events = verdicts.judged.column("events")?.i64()?.iter().flatten().collect_vec();
    let threshold_of = |row: &usize| u32::try_from(events[*row]).unwrap_or(u32::MAX).min(active_threshold);
    for off in (0..verdicts.rules.len()).powerset() {
        // The threshold is lowered until enough pass.
        let mut candidates = verdicts.candidates(&off)?;
        candidates.sort_by_key(|row| std::cmp::Reverse(threshold_of(row)));
        let mut survivors = verdicts.survivors_of(&[], &off);
        let mut min_events = active_threshold;
        for rows in candidates.chunk_by(|a, b| threshold_of(a) == threshold_of(b)) {
            if survivors.tally.all >= target && threshold_of(&rows[0]) < min_events {
                break;
            }
            rows.iter().for_each(|row| survivors.admit(*row));
            min_events = threshold_of(&rows[0]);
        }
        let passed = survivors.tally.all;
        if passed < target {
            continue;
        }
        let is_smaller = |(other_off, other): &(Vec<usize>, Relaxation)| {
            other.min_events >= min_events && other_off.iter().all(|index| off.contains(index))
        };
        if !found.iter().any(is_smaller) {
            let rules_off = off.iter().map(|index| verdicts.rules[*index].name.clone()).collect();
            found.push((off, Relaxation { rules_off, min_events, passed }));
        }
    }
    let changes =
        |relaxation: &Relaxation| relaxation.rules_off.len() + usize::from(relaxation.min_events < active_threshold);
    Ok(found
        .into_iter()
        .map(|(_, relaxation)| relaxation)
        .sorted_by_key(|relaxation| (changes(relaxation), relaxation.passed))
        .collect())
}
