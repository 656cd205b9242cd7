//! Lists the sessions behind any total of an audit.

use itertools::Itertools;
use polars::prelude::*;

use super::rule::Rule;
use super::sample::sample;
use super::verdicts::{FAILED_RULES, Verdicts};
use crate::analysis::columns::added;
use crate::analysis::columns::definitions::SESSION_COLUMNS;
use crate::analysis::columns::roll_up::MEMBERS;
use crate::analysis::columns::tables::{column_named, names_in, sort_key};
use crate::analysis::frame::{FrameExt, Row, any, is, lists_of_text};
use crate::analysis::producers::are_swarms_in_question;
use crate::analysis::providers::scores::SCORES;
use crate::analysis::{Needs, Population, Unit};
use crate::error::Result;
use crate::model::Reading;

/// The columns that a table of sessions chooses among.
#[rustfmt::skip]
const BRIEF: [&str; 15] = [
    "session_id", "session_type", "events", "worker_spawns", "reviews", "duration_ms", "test_reason", "run", "task",
    "outcome", "name", "first_prompt", "start_time", "cost_usd", "priced_cost_usd",
];

/// Which sessions to list. Each field that is set narrows the list.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Listing {
    /// Only those that pass, or only those that do not.
    pub passed: Option<bool>,
    /// Only those whose first failed rule is this one.
    pub dropped_by: Option<String>,
    /// Only those that fail this rule, whatever the others say.
    pub fails: Option<String>,
    /// Only those that fail exactly one rule.
    pub near_miss: bool,
    /// Only those dropped because their source cannot record what a rule asks for.
    pub not_recorded: bool,
    /// Only those of this type.
    pub session_type: Option<String>,
    /// Only those with an event of this type or subtype.
    pub has_event: Option<String>,
    /// Only those that meet this SQL condition, which changes no verdict.
    pub matching: Option<String>,
    /// Only so many of those, at random by the filter's seed.
    pub sample: Option<usize>,
    /// Sample in proportion from each value of this column.
    pub stratify: Option<String>,
    /// Columns to sort by. One that starts with `-` sorts downwards.
    pub sort: Vec<String>,
    /// Only these columns, in this order.
    pub columns: Vec<String>,
    /// Without `columns`, only the few that a table shows, which is quicker than all.
    pub is_brief: bool,
    /// Only the first so many rows.
    pub limit: Option<u32>,
}

/// Sessions with their verdicts.
pub struct SessionList {
    /// The columns of a row.
    pub(crate) columns: Vec<String>,
    /// The user chose them, so a table shows them all.
    pub(crate) has_chosen_columns: bool,
    pub(crate) has_scores: bool,
    pub(crate) is_of_attempts: bool,
    pub(crate) is_about_swarms: bool,
    pub(crate) has_rules: bool,
    pub(crate) infer_reviews: bool,
    pub(crate) reading: Reading,
    listed: Verdicts,
}

impl SessionList {
    pub(crate) fn new(
        population: &Population,
        verdicts: Verdicts,
        listing: &Listing,
        seed: u64,
        reading: Reading,
    ) -> Result<Self> {
        let has_scores = population.shows_scores;
        let shown = SESSION_COLUMNS.iter().filter(|column| !column.is_about_storage);
        let mut columns = if listing.is_brief { BRIEF.to_vec() } else { shown.map(|column| column.name).collect() };
        columns.extend((population.unit == Unit::Family).then_some(MEMBERS));
        columns.extend(SCORES.into_iter().filter(|_| has_scores));
        columns.extend(["passed", "dropped_by", FAILED_RULES]);
        let mut columns = columns.into_iter().map(String::from).collect_vec();
        columns.extend(
            added::names_in(&population.units)
                .filter(|name| !SCORES.contains(name) && *name != added::NEAR_GROUP)
                .map(String::from),
        );
        columns.extend(verdicts.rules.iter().filter(|rule| rule.thinning.is_some()).map(|rule| rule.observes.concat()));
        if !listing.columns.is_empty() {
            let known = [known_columns(&verdicts), vec![FAILED_RULES]].concat();
            let chosen = listing.columns.iter().map(|name| column_named(name, &known));
            let chosen: Vec<&str> = chosen.collect::<Result<_>>().map_err(|error| error.during("in --columns"))?;
            columns = chosen.into_iter().unique().map(String::from).collect();
        }
        let judged = listing.apply(population, &verdicts, seed)?.limit(listing.limit.unwrap_or(u32::MAX)).collect()?;
        Ok(Self {
            reading,
            columns,
            has_chosen_columns: !listing.columns.is_empty(),
            is_of_attempts: population.is_of_attempts()?,
            is_about_swarms: are_swarms_in_question(&population.units, &verdicts.rules)?,
            has_rules: !verdicts.rules.is_empty(),
            has_scores,
            infer_reviews: population.infer_reviews,
            listed: Verdicts { judged, ..verdicts },
        })
    }

    /// One row for each, with `passed`, `dropped_by` and the columns that describe it.
    pub fn frame(&self) -> Result<DataFrame> {
        Ok(self.listed.judged.select(self.columns.iter().filter(|name| *name != FAILED_RULES))?)
    }

    /// One row for each session, with every listed column, `failed_rules` included.
    pub(crate) fn frame_with_failed_rules(&self) -> Result<DataFrame> {
        let Verdicts { rules, judged, .. } = &self.listed;
        let verdicts: Vec<Vec<Option<bool>>> = (0..rules.len())
            .map(|index| PolarsResult::Ok(judged.column(&Verdicts::column(index))?.bool()?.iter().collect()))
            .try_collect()?;
        let failed_in = |row: usize| {
            let failed = rules.iter().zip(&verdicts).filter(move |(_, verdicts)| verdicts[row] != Some(true));
            failed.map(|(rule, _)| rule.name.as_str())
        };
        let failed = lists_of_text(FAILED_RULES, (0..judged.height()).map(failed_in));
        Ok(judged.hstack(&[failed])?.select(&self.columns)?)
    }

    pub(crate) fn rows(&self) -> Result<impl Iterator<Item = Row>> {
        let rows = self.listed.rows(self.listed.lazy(), &self.columns.iter().map(String::as_str).collect_vec())?;
        // `failed_rules` comes last where it was not asked for.
        Ok(rows.map(|row| row.into_iter().take(self.columns.len()).collect()))
    }
}

/// The columns that a user can name. The frame has others, which are only for working out the verdicts.
fn known_columns(verdicts: &Verdicts) -> Vec<&str> {
    let thinned_by = verdicts.rules.iter().filter(|rule| rule.thinning.is_some()).flat_map(|rule| &rule.observes);
    names_in(&verdicts.judged)
        .into_iter()
        .chain(["passed", "dropped_by"])
        .chain(thinned_by.map(String::as_str))
        .collect()
}

impl From<&Listing> for Needs {
    fn from(listing: &Listing) -> Self {
        let shown = match &listing.columns[..] {
            [] if listing.is_brief => Self::columns(BRIEF),
            [] => Self::sessions(),
            chosen => Self::columns(chosen),
        };
        let keys = listing.sort.iter().map(|key| key.trim().trim_start_matches('-'));
        let others = Self::columns(
            keys.chain(listing.stratify.as_deref()).chain(listing.session_type.as_ref().map(|_| "session_type")),
        );
        let matching: Self = listing.matching.iter().map(|sql| Self::condition(sql)).collect();
        Self { kinds: listing.has_event.is_some(), places: false, ..shown }.and(others).and(matching)
    }
}

impl Listing {
    fn apply(&self, population: &Population, verdicts: &Verdicts, seed: u64) -> Result<LazyFrame> {
        let mut judged = verdicts.judged.clone();
        if let Some(condition) = &self.matching {
            judged = judged.filter(Rule::custom(condition, condition)?.evaluate(&judged)?.bool()?)?;
        }
        let mut listed = self.conditions(verdicts)?.into_iter().fold(judged.lazy(), LazyFrame::filter);
        if let Some(kind) = &self.has_event {
            let names = population.kind_names();
            let is_meant = |number: usize| names[number].0 == *kind || names[number].1.as_ref() == Some(kind);
            let holders = population.kind_counts()?.filter(|(_, number, _)| is_meant(*number));
            let holders = df!["unit" => holders.map(|(unit, ..)| unit as i64).collect_vec()]?.lazy();
            listed = listed.join_on(holders, &["unit"], JoinType::Semi);
        }
        let known = known_columns(verdicts);
        if let Some(size) = self.sample {
            let stratify = self.stratify.as_deref().map(|name| column_named(name, &known)).transpose();
            let all = listed.collect()?;
            let (taken, _) = sample(&all, size, seed, stratify.map_err(|error| error.during("in --stratify"))?)?;
            listed = all.take(&IdxCa::from_iter_values("".into(), taken.into_iter().map(|row| row as IdxSize)))?.lazy();
        }
        let keys = self.sort.iter().map(|key| sort_key(key, &known));
        let keys: Vec<String> = keys.collect::<Result<_>>().map_err(|error| error.during("in --sort"))?;
        Ok(if keys.is_empty() { listed } else { listed.order_by(&keys.iter().map(String::as_str).collect_vec()) })
    }

    fn conditions(&self, verdicts: &Verdicts) -> Result<Vec<Expr>> {
        let fails = |index: usize| Verdicts::passes(index).not();
        let dropped_by = |index: usize| Verdicts::passes_all(0..index).and(fails(index));
        let rules = || 0..verdicts.rules.len();
        let mut conditions = Vec::new();
        if let Some(passed) = self.passed {
            conditions.push(col("passed").eq(lit(passed)));
        }
        if let Some(rule) = &self.dropped_by {
            conditions.push(dropped_by(verdicts.index_of(rule)?));
        }
        if let Some(rule) = &self.fails {
            conditions.push(fails(verdicts.index_of(rule)?));
        }
        if self.near_miss {
            conditions.push(any(rules().map(|index| verdicts.passes_all_but(index).and(fails(index)))));
        }
        if self.not_recorded {
            conditions.push(any(rules().map(|index| dropped_by(index).and(col(Verdicts::column(index)).is_null()))));
        }
        if let Some(name) = &self.session_type {
            conditions.push(is("session_type", name));
        }
        Ok(conditions)
    }
}
