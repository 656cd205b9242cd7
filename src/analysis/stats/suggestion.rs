//! What an audit offers when the default filter has nothing to say about what was read.

use serde::Serialize;

use super::against::Against;
use super::overview::{SourceOverview, cost_notes, overview};
use crate::analysis::filter::built_in::CLEAN;
use crate::analysis::frame::{count_rows, is, is_known};
use crate::analysis::{CascadeStep, Command, Filter, Note, Population, Verdicts};
use crate::error::Result;
use crate::model::vocabulary::outcome;

/// A profile that was not applied, and what it would do.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Suggestion {
    /// Why the default filter does not help here.
    pub reason: Misfit,
    /// What was read, by source.
    pub overview: Vec<SourceOverview>,
    /// What the costs in it leave out.
    pub notes: Vec<Note>,
    /// The profile.
    pub profile: &'static str,
    /// How many it would pass.
    pub passed: u64,
    /// What each of its rules would do.
    pub cascade: Vec<CascadeStep>,
    /// How it would do against what is known to be good.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub against: Option<Against>,
    /// The command that applies it.
    pub command: Command,
}

/// Why the default filter does not help. It displays as one sentence, which is also its JSON.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Misfit {
    /// It has no rules.
    NoRules,
    /// It asks for reviews, which no session records.
    ReviewsNotRecorded,
    /// It passes nothing.
    PassesNone,
}

impl Suggestion {
    /// `default` has the default filter's verdicts. There is nothing to suggest without conversations.
    pub(crate) fn new(
        population: &Population,
        default: &Verdicts,
        against: Option<&str>,
        flags: &[String],
    ) -> Result<Option<Self>> {
        let units = &population.units;
        if !default.rules.is_empty() && default.passed()? > 0 || count_rows(units, is_known("tool_calls"))? == 0 {
            return Ok(None);
        }
        let reason = if default.rules.is_empty() {
            Misfit::NoRules
        } else if count_rows(units, is_known("reviews"))? == 0 {
            Misfit::ReviewsNotRecorded
        } else {
            Misfit::PassesNone
        };
        let verdicts = Verdicts::new(units, Filter::profile(CLEAN)?.rules())?;
        let mut cascade = verdicts.cascade()?;
        let mut notes = cost_notes(population.counted_members())?;
        if let count @ 1.. = count_rows(units, is_known("score").and(is("outcome", outcome::UNVERIFIED)))? {
            notes.push(Note::VerifierDidNotRun(count as usize, population.unit));
        }
        Ok(Some(Self {
            reason,
            overview: overview(units)?,
            notes,
            profile: CLEAN,
            passed: verdicts.passed()?,
            against: against.map(|against| Against::new(against, &verdicts, &mut cascade)).transpose()?,
            cascade,
            command: Command::audit(CLEAN, flags),
        }))
    }
}
