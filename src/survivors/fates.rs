//! The verdict on every session that was read, by its row in `sessions`.

use polars::prelude::{DataFrame, Float64Chunked};

use crate::analysis::frame::{ByRow, by_row};
use crate::analysis::{Population, Verdicts};
use crate::error::Result;

const NOT_SELECTED: &str = "notSelected";

pub struct Fates<'a> {
    sources: ByRow,
    ids: ByRow,
    parent_ids: ByRow,
    tasks: ByRow,
    scores: &'a Float64Chunked,
    /// The names of the rules, then nothing for those that pass, and then the reason of those that were not judged.
    reasons: Vec<Option<&'a str>>,
    /// By session, the place of its reason. That is the first rule that it failed, or that its family did.
    dropped_by: Vec<u32>,
}

impl<'a> Fates<'a> {
    pub fn new(sessions: &'a DataFrame, population: &Population, verdicts: &'a Verdicts) -> Result<Self> {
        let [sources, ids, parent_ids, tasks] = by_row(sessions, ["source", "session_id", "parent_id", "task"])?;
        let names = verdicts.rules.iter().map(|rule| Some(rule.name.as_str()));
        let reasons: Vec<_> = names.chain([None, Some(NOT_SELECTED)]).collect();
        let mut dropped_by = vec![reasons.len() as u32 - 1; sessions.height()];
        // A unit's number is its row among the judged.
        let by_unit = verdicts.strata()?;
        let [rows, units] = ["row", "unit"].map(|name| population.members.column(name)?.i64());
        for (row, unit) in rows?.into_no_null_iter().zip(units?.into_no_null_iter()) {
            dropped_by[row as usize] = by_unit[unit as usize];
        }
        let scores = sessions.column("score")?.f64()?;
        Ok(Self { sources, ids, parent_ids, tasks, scores, reasons, dropped_by })
    }

    pub fn len(&self) -> usize {
        self.dropped_by.len()
    }

    pub fn passes(&self, row: usize) -> bool {
        self.dropped_by(row).is_none()
    }

    pub fn dropped_by(&self, row: usize) -> Option<&'a str> {
        self.reasons[self.dropped_by[row] as usize]
    }

    pub fn source(&self, row: usize) -> &str {
        self.sources.text(row).unwrap_or_default()
    }

    pub fn id(&self, row: usize) -> &str {
        self.ids.text(row).unwrap_or_default()
    }

    pub fn parent_id(&self, row: usize) -> Option<&str> {
        self.parent_ids.text(row)
    }

    pub fn task(&self, row: usize) -> Option<&str> {
        self.tasks.text(row)
    }

    pub fn is_scored(&self, row: usize) -> bool {
        self.scores.get(row).is_some()
    }
}
