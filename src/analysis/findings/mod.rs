//! What went wrong in a session: checks over the neutral tables, for every source that records their facts.

mod calls;
pub mod check;
mod claims;
mod collisions;
mod commands;
pub mod coverage;
pub mod facts;
pub mod finding;
pub mod gaps;
mod harness;
mod original;
pub mod outline;
pub mod phrase;
mod process;
pub mod remark;
pub mod steps;
mod story_order;
pub mod timeline;
mod walk;
mod workers;

use itertools::Itertools;
use polars::prelude::*;
use serde::Serialize;

use crate::analysis::Population;
use crate::analysis::producers::{PRODUCERS, producers_of};
use crate::choice::Choice;
use crate::error::{Error, Result};
use crate::model::Reading;
use check::{Area, Check};
use coverage::{Coverage, Root};
use facts::Facts;
use finding::{Finding, all_checks, checks_with, find};

/// Which checks to run. By default these are all, except those of a producer that was not read.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct InspectOptions {
    /// Only those of one area.
    pub focus: Option<Area>,
    /// Only those with these names, from [`check_names`].
    pub checks: Vec<String>,
}

/// The name of every check.
pub fn check_names() -> Vec<&'static str> {
    all_checks().map(|check| check.id).collect()
}

impl InspectOptions {
    /// Fails unless the check of this name is among those that run.
    pub fn require(&self, name: &str) -> Result<()> {
        let check =
            all_checks().find(|check| check.id == name).ok_or_else(|| Error::unknown("check", name, check_names()))?;
        if self.includes(check) {
            return Ok(());
        }
        Err(Error::usage(format!("the {} check `{name}` is not among those chosen", check.area.name()))
            .with_hint("drop --focus, or add it with --check"))
    }

    fn includes(&self, check: &Check) -> bool {
        self.focus.is_none_or(|area| area == check.area)
            && (self.checks.is_empty() || self.checks.iter().any(|name| name == check.id))
    }
}

/// What went wrong in each session, and how much the checks could see.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Inspection {
    schema_version: u32,
    /// One for each family.
    pub roots: Vec<Root>,
    /// By root, and within one in order of impact.
    pub findings: Vec<Finding>,
    /// One for each check.
    pub coverage: Vec<Coverage>,
    /// Transcript rows written to a live store since it was read, if a store was looked at again.
    #[serde(skip_serializing_if = "is_nothing")]
    pub rows_after_cutoff: Option<i64>,
    /// Documents show every session and finding, and not only the worst.
    #[serde(skip)]
    pub show_all: bool,
    /// The records of files that are too damaged to tell whose they are.
    #[serde(skip)]
    pub(crate) stray_malformed: u64,
    #[serde(flatten)]
    pub(crate) reading: Reading,
}

fn is_nothing(rows: &Option<i64>) -> bool {
    rows.unwrap_or(0) == 0
}

impl Inspection {
    /// `population` must be of families.
    pub(crate) fn new(
        population: &Population,
        events: LazyFrame,
        options: &InspectOptions,
        reading: Reading,
    ) -> Result<Self> {
        options.checks.iter().try_for_each(|name| options.require(name))?;
        // A check that was asked for by name is listed even if it cannot run.
        let producers = match options.checks.is_empty() {
            true => producers_of(&population.members)?,
            false => PRODUCERS.iter().collect(),
        };
        let checks = checks_with(producers).filter(|check| options.includes(check)).collect_vec();
        let facts = Facts::new(population, events)?;
        let findings = find(&facts, &checks)?;
        let (roots, coverage) = coverage::assess(&facts, &findings, &checks)?;
        Ok(Self {
            schema_version: 1,
            roots,
            findings,
            coverage,
            rows_after_cutoff: None,
            show_all: false,
            stray_malformed: 0,
            reading,
        })
    }
}

/// What every check finds. `population` must be of families.
pub fn all(population: &Population, events: LazyFrame) -> Result<Vec<Finding>> {
    find(&Facts::new(population, events)?, &all_checks().collect_vec())
}

/// The `findings` table of `query`.
pub fn table(population: &Population, events: LazyFrame) -> Result<DataFrame> {
    let findings = all(population, events)?;
    let text = |value: fn(&Finding) -> &str| findings.iter().map(value).collect_vec();
    let first = || findings.iter().map(|finding| &finding.evidence[0]);
    Ok(df![
        "check" => text(|finding| finding.check),
        "area" => text(|finding| finding.area.name()),
        "source" => text(|finding| &finding.source),
        "session_id" => text(|finding| &finding.session_id),
        "family_id" => text(|finding| &finding.family_id),
        "state" => text(|finding| finding.state),
        "layer" => findings.iter().map(|finding| finding.layer.as_deref()).collect_vec(),
        "occurrences" => findings.iter().map(|finding| finding.occurrences as i64).collect_vec(),
        "cost_ms" => findings.iter().map(|finding| finding.cost_ms).collect_vec(),
        "summary" => text(|finding| &finding.summary),
        "seq" => first().map(|evidence| evidence.seq).collect_vec(),
        "file" => first().map(|evidence| evidence.locator.file.as_str()).collect_vec(),
        "line" => first().map(|evidence| evidence.locator.line).collect_vec(),
        "record_key" => first().map(|evidence| evidence.locator.record_key.as_deref()).collect_vec(),
    ]?)
}
