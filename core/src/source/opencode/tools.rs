//! OpenCode's `tool` parts, each of which is a call and, once finished, its result.

use foldhash::HashMap;

use super::delegation::Delegation;
use super::part::{Part, State};
use crate::json::Json;
use crate::model::vocabulary::{action, status};
use crate::model::{Event, identity, time};
use crate::paths;
use crate::source::calls::{Call, CallBook};
use crate::source::failures::{
    DENIED, Failure, INTERRUPTED, INVALID_CALL, NOT_PERMITTED, TIMED_OUT, TOOL_FAILED, failure_by_prefix, with_failure,
};
use crate::source::texts::{detail, joined_text, patched_paths};

/// The tools that neither run a command, edit a file nor start a worker.
#[rustfmt::skip]
const OTHER_TOOLS: &[&str] = &[
    "read", "glob", "grep", "list", "lsp", "webfetch", "websearch", "codesearch", "todowrite", "todoread", "skill",
    "question", "batch", "invalid",
];

#[derive(Default)]
pub struct Tools {
    directory: Option<String>,
    calls: CallBook,
    delegation: Delegation,
    /// The commands that went to the background, by shell id.
    shells: HashMap<String, Call>,
}

impl Tools {
    pub fn new(directory: Option<String>) -> Self {
        Self { directory, ..Self::default() }
    }

    pub fn read(&mut self, part: &Part, reply: i64, fallback_time: Option<i64>, emit: &mut dyn FnMut(Event)) -> Call {
        let state = State::from(part.state);
        // 2.x has the times on the part, and not in its state.
        let [start, end, created, ran, completed] =
            state.time.or(part.time).pick(["start", "end", "created", "ran", "completed"]);
        let [start, end] =
            [start.or(ran).or(created), end.or(completed)].map(|millis| millis.integer().and_then(time::from_millis));
        let call = Call { reply: Some(reply), timestamp: start.or(fallback_time), ..self.describe(part, state.input) };
        let call = self.calls.open(call, None).clone();
        emit(Event { text: state.input.raw(), ..call.event() });

        let is_error = state.status.tag() == "error";
        let text = match is_error {
            true => state.error.get("message").or(state.error).text_or_raw().unwrap_or_default(),
            false => state.output.text_or_raw().unwrap_or_else(|| joined_text(state.content)),
        };
        let reason = detail(&text);
        let [exit, timeout, shell_id] = state.metadata.pick(["exit", "timeout", "shellID"]);
        let exit_code = exit.integer();
        let is_timed_out = || timeout.is_true() || text.contains("terminated command after exceeding timeout");
        let failure = match call.action {
            _ if call.tool == "invalid" => Some(INVALID_CALL),
            _ if is_error => Some(failure(state.error.get("type").tag(), &text)),
            Some(action::SHELL) if exit_code != Some(0) && is_timed_out() => Some(TIMED_OUT),
            _ => None,
        };
        let is_finished = is_error || state.status.tag() == "completed";
        let result = Event {
            status: Some(if is_error { status::ERROR } else { status::OK }),
            detail: (failure.is_some() || exit_code.is_some_and(|code| code != 0)).then_some(&reason),
            exit_code,
            output_hash: exit_code.map(|_| identity(&[&text])),
            text: Some(&text),
            duration_ms: call.result(end).duration_ms,
            ..with_failure(call.result(end.or(fallback_time)), failure)
        };
        if is_finished {
            emit(result);
        }
        if call.action == Some(action::SPAWN) {
            self.delegation.saw_call(&call, &state, is_finished.then_some(&result), emit);
        } else if shell_id.is_string() && exit_code.is_none() {
            self.shells.insert(shell_id.tag().to_owned(), call.clone());
        }
        call
    }

    /// Takes any text that the harness wrote, with the `metadata` that 2.x gives it.
    pub fn read_notice(&mut self, metadata: Json, text: Json, time: Option<i64>, emit: &mut dyn FnMut(Event)) {
        let [source, shell_id, exit] = metadata.pick(["source", "shellID", "exit"]);
        if source.tag() != "shell" {
            return self.delegation.saw_notice(metadata, text, time, emit);
        }
        if let Some((call, exit_code)) = self.shells.remove(shell_id.tag()).zip(exit.integer()) {
            emit(Event { text: text.text().as_deref(), ..call.ending(time, exit_code) });
        }
    }

    fn describe(&self, part: &Part, input: Json) -> Call {
        let tool = part.tool.or(part.name).text().unwrap_or_default();
        let mut call = Call { id: part.call_id.or(part.id).tag().into(), tool: tool.into(), ..Call::default() };
        let [command, workdir, file, path, patch] = input.pick(["command", "workdir", "filePath", "path", "patchText"]);
        match call.tool.as_str() {
            "bash" | "shell" => {
                (call.action, call.command) = (Some(action::SHELL), command.text().map(Into::into));
                let workdir = workdir.filled().map(|workdir| paths::resolve(self.directory.as_deref(), &workdir));
                call.directory = workdir.or_else(|| self.directory.clone());
            }
            "edit" | "write" | "multiedit" | "patch" | "apply_patch" => {
                (call.action, call.directory) = (Some(action::EDIT), self.directory.clone());
                call.paths = file.or(path).filled().map(Into::into).or_else(|| patched_paths(&patch.text()?));
            }
            "task" | "subagent" => call.action = Some(action::SPAWN),
            "execute" => call.action = Some(action::SCRIPT),
            _ => {}
        }
        call
    }
}

/// A tool of an MCP server or a plugin has its owner's name and `_` in front, and is no sign of a new format.
pub fn is_known(call: &Call) -> bool {
    call.action.is_some() || call.tool.contains('_') || OTHER_TOOLS.contains(&call.tool.as_str())
}

/// How a call in the state `error` failed. Only 2.x gives the error a type.
pub fn failure(error_type: &str, message: &str) -> Failure {
    const OPENINGS: &[(&str, Failure)] = &[
        ("The user rejected permission", DENIED),
        ("The user dismissed", DENIED),
        ("The user declined", DENIED),
        ("The user has specified a rule", NOT_PERMITTED),
        ("Unknown agent type", INVALID_CALL),
        ("Unknown agent: ", INVALID_CALL),
        ("Invalid arguments for tool", INVALID_CALL),
        ("No tool named", INVALID_CALL),
        ("Tool execution aborted", INTERRUPTED),
        ("Tool execution interrupted", INTERRUPTED),
    ];
    let by_type = match error_type {
        "permission.rejected" if message.starts_with("Permission denied: ") => NOT_PERMITTED,
        "permission.rejected" => DENIED,
        "aborted" => INTERRUPTED,
        "tool.input-json" | "tool.input-incomplete" | "tool.unknown" => INVALID_CALL,
        _ => TOOL_FAILED,
    };
    failure_by_prefix(message.trim_start_matches("Error: "), OPENINGS).unwrap_or(by_type)
}
