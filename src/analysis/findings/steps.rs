//! What a timeline says about an event, if anything.

use itertools::Itertools;

use crate::analysis::conduct::outcome::Outcome;
use crate::analysis::conduct::validation::{is_validation, outcome_of};
use crate::model::Event;
use crate::model::vocabulary::*;
use crate::wording::counted;

pub struct Step {
    pub kind: &'static str,
    pub text: String,
    /// Something went wrong in it.
    pub is_trouble: bool,
}

impl Step {
    pub fn plain(kind: &'static str, text: String) -> Self {
        Self { kind, text, is_trouble: false }
    }

    fn trouble(kind: &'static str, text: String) -> Self {
        Self { kind, text, is_trouble: true }
    }
}

fn joined(parts: &[Option<&str>]) -> String {
    parts.iter().flatten().unique().join(": ")
}

pub fn taken_back(events: &[&Event]) -> Step {
    let prompt = events.iter().find(|event| event.is(USER_MESSAGE)).and_then(|event| event.text);
    Step::plain("taken back", joined(&[Some(&counted(events.len(), "event")), prompt]))
}

/// Each edited file, each validation, and whatever failed. A call that went well and only looked is left out.
pub fn of_tool(event: &Event, is_answered: bool) -> Vec<Step> {
    let edits = |step: fn(&'static str, String) -> Step, effect: &str, reason: Option<&str>| {
        let paths = event.paths.unwrap_or_default().lines();
        paths.map(|path| step("edit", joined(&[Some(effect), Some(path), reason]))).collect()
    };
    let mut steps = match event.paths {
        _ if event.is(TOOL_CALL) && is_answered => return Vec::new(),
        _ if event.is(TOOL_CALL) => return edits(Step::plain, "no result", None),
        Some(_) if event.took_effect() => edits(Step::plain, "applied", None),
        Some(_) => return edits(Step::trouble, "not applied", event.detail),
        None => Vec::new(),
    };
    // A line can edit, and then validate or fail.
    steps.extend(of_ending(event));
    steps
}

fn of_ending(event: &Event) -> Option<Step> {
    let is_error = event.is_error();
    let exit = event.exit_code.map(|code| format!("exit {code}"));
    let ending = event.failure.or(exit.as_deref()).or(is_error.then_some(status::ERROR));
    Some(match event.command {
        Some(line) if is_validation(line) => {
            let is_hidden_failure = !is_error && outcome_of(event) == Some(Outcome::Failed);
            let ending = if is_hidden_failure { Some("failed, by its output") } else { ending };
            let is_trouble = is_hidden_failure || is_error && event.failure.is_none();
            Step { kind: "validation", text: joined(&[ending, event.command]), is_trouble }
        }
        Some(_) if is_error && event.layer.is_none() => {
            Step::trouble("failed command", joined(&[ending, event.command]))
        }
        _ if is_error || event.layer.is_some() => {
            Step::trouble("failed call", joined(&[event.tool, event.failure, event.command, event.detail]))
        }
        _ => return None,
    })
}

pub fn of_other(event: &Event, is_worker: bool, with_reasoning: bool) -> Option<Step> {
    let text = || event.text.unwrap_or_default().to_owned();
    let subject = event.task_id.or(event.peer_id);
    let is = |kind| event.is(kind);
    let (kind, text) = match event.event_type? {
        MESSAGE if event.text.is_none_or(|text| text.trim().is_empty()) => return None,
        _ if is(USER_MESSAGE) => (if is_worker { "assignment" } else { "user" }, text()),
        _ if is(ASSISTANT_MESSAGE) => {
            (if event.status == Some(status::FINAL) { "final answer" } else { "update" }, text())
        }
        _ if is(REASONING) && with_reasoning => ("reasoning", text()),
        _ if is(WORKER_SPAWNED) => ("spawn", joined(&[event.detail.or(subject)])),
        _ if is(SUBTASK_SUCCESS) => ("completed", joined(&[event.detail.or(subject)])),
        _ if is(SUBTASK_FAILED) => ("failed", joined(&[subject, event.detail])),
        _ if is(SUBTASK_RETRY) => ("retry", joined(&[subject])),
        _ if is(REVIEW_COMPLETED) => ("review", joined(&[event.status, event.task_id, event.detail])),
        _ if is(INTEGRATION) || is(APPLY) => {
            (if is(APPLY) { "apply" } else { "integration" }, joined(&[event.status, event.call_id, event.paths]))
        }
        _ if is(TURN) && event.status != Some(status::COMPLETED) => {
            ("turn ended", joined(&[event.status, event.detail]))
        }
        COMPACTION => ("compaction", String::new()),
        DECISION | VIOLATION | OUTCOME if event.inferred != Some(true) => (
            if event.event_type == Some(VIOLATION) { "violation" } else { "event" },
            joined(&[event.subtype, event.task_id]),
        ),
        _ => return None,
    };
    Some(Step { kind, text, is_trouble: is(SUBTASK_FAILED) || event.event_type == Some(VIOLATION) })
}
