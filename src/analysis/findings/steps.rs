//! What a timeline says about an event, if anything.

use itertools::Itertools;
use serde::Serialize;

use super::calls;
use crate::analysis::conduct::outcome::Outcome;
use crate::analysis::conduct::validation::{is_validation, outcome_of};
use crate::model::Event;
use crate::model::vocabulary::*;
use crate::source::without_wrapper;
use crate::wording::{counted, preview};

/// How long the account of a result or an event may be, in characters.
pub const ONE_LINE: usize = 160;

/// Who a step is from, which decides how it is shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Person,
    Agent,
    Harness,
    Call,
    /// Its text is one line about its output.
    Result,
    /// Its text is one line about something that happened.
    Event,
    /// What was submitted, and how it was graded.
    Verifier,
}

pub struct Step {
    pub kind: &'static str,
    pub role: Role,
    pub text: String,
    pub output: Option<String>,
    /// Something went wrong in it.
    pub is_trouble: bool,
    pub is_diff: bool,
}

impl Step {
    pub fn new(role: Role, kind: &'static str, text: impl Into<String>) -> Self {
        Self { kind, role, text: text.into(), output: None, is_trouble: false, is_diff: false }
    }

    /// One line, of the parts that are known.
    fn account(role: Role, kind: &'static str, parts: &[Option<&str>]) -> Self {
        Self::new(role, kind, preview(&parts.iter().flatten().unique().join(": "), ONE_LINE))
    }

    /// Makes a plain result say which call it is of. The others name their command or their file already.
    pub fn name_call(&mut self, call: &Event) {
        if self.kind == "result" {
            let call = format!("of {} {}", call.tool.unwrap_or("the call"), calls::describe(call).0);
            self.text = preview(format!("{} {call}", self.text).trim_start(), ONE_LINE / 2);
        }
    }

    fn troubled_if(self, is_trouble: bool) -> Self {
        Self { is_trouble, ..self }
    }
}

/// One step for a stretch that was rewound. Its output is all that was said and done there.
pub fn taken_back(events: &[&Event], with_reasoning: bool) -> Step {
    let prompt = events.iter().find(|event| event.is(USER_MESSAGE)).and_then(|event| event.text);
    let steps = events.iter().flat_map(|event| of(event, true, false, with_reasoning));
    let told = steps.map(|step| [format!("{}: {}", step.kind, step.text)].into_iter().chain(step.output).join("\n"));
    let step = Step::account(Role::Event, "taken back", &[Some(&counted(events.len(), "event")), prompt]);
    Step { output: Some(told.format("\n\n").to_string()), ..step }
}

/// `is_answered` tells whether a call has a result.
pub fn of(event: &Event, is_answered: bool, is_worker: bool, with_reasoning: bool) -> Vec<Step> {
    match event.event_type {
        Some(TOOL) if event.is(TOOL_CALL) => {
            let effect = if event.took_effect() { "applied" } else { "no result" };
            [call(event)].into_iter().chain(edits(event, effect, None).filter(|_| !is_answered)).collect()
        }
        Some(TOOL) => of_result(event),
        _ => Vec::from_iter(of_text(event, is_worker, with_reasoning).or_else(|| of_event(event))),
    }
}

fn call(event: &Event) -> Step {
    let (text, is_diff) = calls::describe(event);
    Step { is_diff, ..Step::new(Role::Call, "call", text) }
}

fn edits(event: &Event, effect: &str, reason: Option<&str>) -> impl Iterator<Item = Step> {
    let paths = event.paths.unwrap_or_default().lines();
    paths.map(move |path| Step::account(Role::Result, "edit", &[Some(effect), Some(path), reason]))
}

/// Each edited file, and how it ended. The last of those has the output.
fn of_result(event: &Event) -> Vec<Step> {
    // A command that ran inside a script has no call of its own.
    let command = event.command.filter(|_| event.is(TOOL_STEP));
    let mut steps = Vec::from_iter(command.map(|command| Step::new(Role::Call, "call", command)));
    if event.paths.is_some() && !event.took_effect() {
        steps.extend(edits(event, "not applied", event.detail).map(|step| step.troubled_if(true)));
    } else {
        // A line can edit, and then validate or fail.
        steps.extend(edits(event, "applied", None).chain(of_ending(event)));
    }
    if steps.last().is_none_or(|step| step.role == Role::Call) {
        steps.push(Step::account(Role::Result, "result", &[exit(event).as_deref()]));
    }
    if let Some(last) = steps.last_mut() {
        last.output =
            event.text.map(without_wrapper).filter(|output| !last.text.contains(output.trim())).map(Into::into);
    }
    steps
}

fn exit(event: &Event) -> Option<String> {
    event.exit_code.map(|code| format!("exit {code}"))
}

fn of_ending(event: &Event) -> Option<Step> {
    let (is_error, exit) = (event.is_error(), exit(event));
    let ending = event.failure.or(exit.as_deref()).or(is_error.then_some(status::ERROR));
    let step = |kind, parts: &[Option<&str>]| Step::account(Role::Result, kind, parts).troubled_if(true);
    Some(match event.command {
        Some(line) if is_validation(line) => {
            let is_hidden_failure = !is_error && outcome_of(event) == Some(Outcome::Failed);
            let ending = if is_hidden_failure { Some("failed, by its output") } else { ending };
            let is_trouble = is_hidden_failure || is_error && event.failure.is_none();
            step("validation", &[ending, event.command]).troubled_if(is_trouble)
        }
        Some(_) if is_error && event.layer.is_none() => step("failed command", &[ending, event.command]),
        _ if is_error || event.layer.is_some() => {
            step("failed call", &[event.tool, event.failure, event.command, event.detail])
        }
        _ => return None,
    })
}

/// A step that is the event's own text.
fn of_text(event: &Event, is_worker: bool, with_reasoning: bool) -> Option<Step> {
    let text = event.text.filter(|text| !text.trim().is_empty()).or(event.has_media.map(|_| ""))?;
    let is = |kind| event.is(kind);
    let is_rejection = event.status == Some(status::FORMAT_ERROR);
    let (role, kind) = match () {
        _ if is_rejection => (Role::Harness, "reply rejected"),
        _ if is(USER_MESSAGE) => (Role::Person, if is_worker { "assignment" } else { "user" }),
        _ if is(ASSISTANT_MESSAGE) && event.status == Some(status::FINAL) => (Role::Agent, "final answer"),
        _ if is(ASSISTANT_MESSAGE) => (Role::Agent, "update"),
        _ if is(REASONING) && with_reasoning => (Role::Agent, "reasoning"),
        _ if event.status == Some(status::REQUEST) => (Role::Person, "user's command"),
        _ if is(HARNESS_MESSAGE) || is(SESSION_CREATED) => (Role::Harness, "harness"),
        _ if is(MAIL_DELIVERED) => (Role::Harness, "mail"),
        _ if is(COMPACTED) => (Role::Harness, "compaction"),
        _ if is(USER_TOOL_CALL) => (Role::Harness, "user's call"),
        _ if is(USER_TOOL_RESULT) => (Role::Harness, "user's result"),
        _ if is(PATCH) => (Role::Verifier, "patch"),
        _ if is(VERIFIER_OUTPUT) => (Role::Verifier, "verifier output"),
        _ if is(VERIFIER_REPORT) => (Role::Verifier, "verifier report"),
        _ if is(GRADE) => (Role::Verifier, "grade"),
        _ => return None,
    };
    Some(Step { is_diff: is(PATCH), ..Step::new(role, kind, text).troubled_if(is_rejection) })
}

fn of_event(event: &Event) -> Option<Step> {
    let subject = event.task_id.or(event.peer_id);
    let is = |kind| event.is(kind);
    let (kind, parts) = match event.event_type? {
        _ if is(WORKER_SPAWNED) => ("spawn", vec![event.detail.or(subject)]),
        _ if is(SUBTASK_SUCCESS) => ("completed", vec![event.detail.or(subject)]),
        _ if is(SUBTASK_FAILED) => ("failed", vec![subject, event.detail]),
        _ if is(SUBTASK_RETRY) => ("retry", vec![subject]),
        _ if is(REVIEW_COMPLETED) => ("review", vec![event.status, event.task_id, event.detail]),
        _ if is(INTEGRATION) => ("integration", vec![event.status, event.call_id, event.paths]),
        _ if is(APPLY) => ("apply", vec![event.status, event.call_id, event.paths]),
        _ if is(TURN) && event.status != Some(status::COMPLETED) => ("turn ended", vec![event.status, event.detail]),
        _ if event.status == Some(status::RESTART) => {
            ("restart", vec![Some("the next request does not go on from here")])
        }
        COMPACTION => ("compaction", Vec::new()),
        _ if event.inferred == Some(true) => return None,
        VIOLATION => ("violation", vec![event.subtype, event.task_id]),
        DECISION | OUTCOME => ("event", vec![event.subtype, event.task_id]),
        _ => return None,
    };
    Some(Step::account(Role::Event, kind, &parts).troubled_if(is(SUBTASK_FAILED) || kind == "violation"))
}
