//! The rules that are about one producer alone. They show only when its sessions were read.

mod polly;
mod swarm_tools;

use itertools::Itertools;
use polars::prelude::*;

use super::Rule;
use super::findings::check::Check;
use super::frame::is_one_of;
use super::stats::diagnosis::NeededEvent;
use crate::error::Result;

pub const PRODUCERS: &[Producer] = &[polly::POLLY, swarm_tools::SWARM_TOOLS];

/// What one producer adds to the neutral checks, columns and diagnoses.
pub struct Producer {
    /// The name of its source.
    pub source: &'static str,
    pub checks: &'static [Check],
    /// More ways for a neutral check to fire. Each has that check's id, and runs whenever it does.
    pub further_cases: &'static [Check],
    /// The columns of `sessions` that are its own. The table has them whatever was read.
    pub columns: &'static [&'static str],
    /// The events that its scorers depend on. An audit says so when there is none of a kind.
    pub needed_events: &'static [NeededEvent],
    /// It records lost turns and retries for some turns only, and says which.
    pub audits_turns: bool,
}

impl Producer {
    /// One that adds nothing.
    const fn of(source: &'static str) -> Self {
        Self { source, checks: &[], further_cases: &[], columns: &[], needed_events: &[], audits_turns: false }
    }
}

/// The producers of these sessions or families.
pub fn producers_of(sessions: &DataFrame) -> Result<Vec<&'static Producer>> {
    let sources = sessions.column("source")?.unique()?;
    let sources = sources.str()?.iter().flatten().collect_vec();
    Ok(PRODUCERS.iter().filter(|producer| sources.contains(&producer.source)).collect())
}

/// True if these are an orchestrator's sessions, or if a rule asks for what an orchestrator does.
pub fn are_swarms_in_question(sessions: &DataFrame, rules: &[Rule]) -> Result<bool> {
    const OF_SWARMS: [&str; 3] = ["coordinator_decisions", "worker_spawns", "reviews"];
    Ok(rules.iter().any(|rule| OF_SWARMS.iter().any(|name| rule.is_about(name))) || !producers_of(sessions)?.is_empty())
}

pub fn sources_that_audit_turns() -> Vec<&'static str> {
    PRODUCERS.iter().filter(|producer| producer.audits_turns).map(|producer| producer.source).collect()
}

/// True in the rows of a producer that audits its turns.
pub fn has_audited_turns() -> Expr {
    is_one_of("source", &sources_that_audit_turns())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_producer_names_only_what_exists() {
        let columns = crate::columns().into_iter().map(|column| column.name).collect_vec();
        for producer in PRODUCERS {
            assert!(crate::source_names().contains(&producer.source));
            assert!(producer.columns.iter().all(|name| columns.iter().any(|column| column == name)));
            assert!(producer.further_cases.iter().all(|case| crate::check_names().contains(&case.id)));
        }
    }
}
