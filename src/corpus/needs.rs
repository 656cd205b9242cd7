//! What each question needs beside its filter and its selection.
//!
//! A column that is not listed here is absent from the question's frames, so an omission is an error and never a null.

use super::AuditOptions;
use crate::analysis::columns::population::NAMED_BY;
use crate::analysis::findings::InspectOptions;
use crate::analysis::needs::{Kept, Needs};
use crate::analysis::providers::scores::SCORES;
use crate::analysis::search::Search;
use crate::analysis::stats::audit::column_behind;
use crate::analysis::stats::scoring::{StatsOptions, TasksOptions};
use crate::analysis::what_if::thresholds::VaryOptions;
use crate::dataset::options::DatasetOptions;
use crate::judge::options::JudgeOptions;
use crate::model::Event;
use crate::survivors::FilterOptions;

#[rustfmt::skip]
const OF_AUDIT: &[&str] = &[
    "family_id", "housekeeping", "session_type", "start_time", "duration_ms", "violations", "decompositions",
    "subtask_successes", "subtask_failures", "inferred_reviews", "split_events", "project", "model", "epic_id",
    "cost_usd", "cost_basis", "unpriced_models", "priced_cost_usd", "edits", "last_validation", "outcome",
];
#[rustfmt::skip]
const OF_STATS: &[&str] = &[
    "family_id", "is_child", "housekeeping", "events", "messages", "tool_calls", "model",
    "file", "attempt", "unscored_as_zero", "ending", "cost_usd", "unpriced_models", "priced_cost_usd", "usage_by_model",
    "cost_basis", "outcome", "task_attempts", "task_success_rate",
];
#[rustfmt::skip]
const OF_DATASET: &[&str] = &[
    "family_id", "parent_id", "housekeeping", "session_type", "start_time", "duration_ms", "events", "worker_spawns",
    "reviews", "inferred_reviews", "tool_calls", "tool_errors", "model", "agent", "agent_version", "project", "file",
    "conversation_hash", "outcome", "messages",
];
#[rustfmt::skip]
const OF_CHECKS: &[&str] = &[
    "name", "parent_id", "family_id", "session_type", "start_time", "end_time", "duration_ms", "events", "tool_calls",
    "problems", "invalid_lines", "is_child", "housekeeping", "in_progress", "project", "spawn_call_id", "file",
    "first_prompt",
];
const OF_TIMELINE: [&str; 6] = ["outcome", "parent_id", "spawn_call_id", "session_type", "housekeeping", "start_time"];

impl Needs {
    /// For [`Corpus::family`](super::Corpus::family). Only the files of that family are read for their events.
    pub fn family(session: &str) -> Self {
        Self { families: vec![session.into()], ..Self::columns(NAMED_BY.into_iter().chain(OF_TIMELINE)) }
    }

    /// For [`Corpus::explain`](super::Corpus::explain).
    pub fn explanation(session: &str) -> Self {
        Self::family(session).and(Self::columns(["inferred_reviews"])).and(Self::of_any_profile())
    }

    /// For [`Selected::sweep`](super::Selected::sweep).
    pub fn sweep() -> Self {
        Self::of_any_profile()
    }

    /// For [`Selected::with_scores`](super::Selected::with_scores).
    pub fn scores() -> Self {
        Self::columns(SCORES)
    }

    /// For [`Selected::contrast`](super::Selected::contrast), which compares every column.
    pub fn contrast(a: &str, b: &str, options: &StatsOptions) -> Self {
        Self::sessions().and(Self::condition(a)).and(Self::condition(b)).and(options)
    }

    /// For [`Selected::vary`](super::Selected::vary).
    pub fn vary(column: &str, options: &VaryOptions) -> Self {
        Self::columns([column].into_iter().chain(options.against.as_ref().map(|_| "family_id")))
            .and(conditions(&options.against))
    }
}

fn conditions(sql: &Option<String>) -> Needs {
    sql.iter().map(|sql| Needs::condition(sql)).collect()
}

fn groups<'a>(by: impl IntoIterator<Item = &'a String>) -> Needs {
    Needs::columns(by.into_iter().map(|name| column_behind(&name.trim().to_lowercase()).to_owned()))
}

/// A page shows much of each session that it lists.
fn of_page(is_interactive: bool) -> Needs {
    if is_interactive { Needs::everything() } else { Needs::default() }
}

impl From<&AuditOptions> for Needs {
    fn from(options: &AuditOptions) -> Self {
        let own = Self { kinds: true, ..Self::columns(OF_AUDIT).and(Self::of_any_profile()) };
        own.and(groups(&options.by_column)).and(conditions(&options.against)).and(of_page(options.interactive))
    }
}

impl From<&StatsOptions> for Needs {
    fn from(options: &StatsOptions) -> Self {
        // An attribute says that a run is unfinished, or how its harness reduces a task's attempts.
        Self { attributes: true, ..Self::columns(OF_STATS.iter().chain(&Event::TOKENS)) }
            .and(groups(&options.by))
            .and(conditions(&options.rate).and(conditions(&options.truth)))
            .and(of_page(options.interactive))
    }
}

impl From<&TasksOptions> for Needs {
    fn from(options: &TasksOptions) -> Self {
        Self::from(&StatsOptions { by: options.by.clone(), ..StatsOptions::default() })
    }
}

impl From<&FilterOptions> for Needs {
    fn from(options: &FilterOptions) -> Self {
        options.out.iter().map(|_| Self { places: true, ..Self::columns(["parent_id"]) }).collect()
    }
}

impl From<&JudgeOptions> for Needs {
    fn from(_: &JudgeOptions) -> Self {
        Self::columns(["family_id", "events", "housekeeping", "start_time"]).and(Self::events(Kept::WithoutPayloads))
    }
}

impl From<&Search> for Needs {
    fn from(_: &Search) -> Self {
        Self::events(Kept::WithoutPayloads)
    }
}

impl From<&InspectOptions> for Needs {
    fn from(_: &InspectOptions) -> Self {
        Self { kinds: true, ..Self::columns(OF_CHECKS) }.and(Self::events(Kept::WithoutOutputs))
    }
}

impl From<&DatasetOptions> for Needs {
    fn from(options: &DatasetOptions) -> Self {
        let chosen_by = Self::columns(options.sampling.stratify.iter().chain(&options.sampling.split_by));
        // A limit on tokens is a rule, and so takes the events of all.
        let takes_few = options.sampling.sample.or(options.sampling.limit).is_some() && options.max_tokens.is_none();
        let events = match takes_few {
            true => Self { sampled_events: options.kept(), places: true, ..Self::default() },
            false => Self::events(options.kept()),
        };
        Self { attributes: true, ..Self::columns(OF_DATASET) }.and(chosen_by).and(events)
    }
}
