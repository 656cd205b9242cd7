//! What Codex's tools do, and what their output says.

use std::borrow::Cow;

use foldhash::HashMap;

use super::failures;
use super::item::Item;
use crate::json::Json;
use crate::model::vocabulary::{action, status};
use crate::model::{Event, identity};
use crate::paths;
use crate::source::calls::{Call, CallBook};
use crate::source::failures::{Failure, TIMED_OUT, with_failure};
use crate::source::texts::{command_of, detail, joined_text, patched_paths};

/// The tools that neither run a command, edit a file nor start a worker.
#[rustfmt::skip]
const OTHER_TOOLS: &[&str] = &[
    "write_stdin", "wait", "update_plan", "view_image", "read_file", "list_dir", "grep_files", "tool_search", "web_search",
    "wait_agent", "close_agent", "resume_agent", "interrupt_agent", "list_agents", "send_input", "send_message",
    "followup_task", "request_user_input", "request_permissions", "list_mcp_resources", "list_mcp_resource_templates",
    "read_mcp_resource", "create_goal", "get_goal", "update_goal", "js_repl", "js_repl_reset", "sleep",
];

#[derive(Default)]
pub struct Tools {
    calls: CallBook,
    /// Commands that outlived their call, by process id: a later `write_stdin` reports how they end.
    processes: HashMap<String, Call>,
    /// The process that each `write_stdin` call is about.
    polls: HashMap<String, String>,
}

pub struct ToolResult<'a> {
    pub call: Call,
    pub text: Cow<'a, str>,
    pub is_error: bool,
    pub failure: Option<Failure>,
    pub exit_code: Option<i64>,
    pub output_hash: Option<i64>,
    pub reason: Option<String>,
}

impl ToolResult<'_> {
    pub fn event(&self, time: Option<i64>) -> Event<'_> {
        Event {
            status: Some(if self.is_error { status::ERROR } else { status::OK }),
            exit_code: self.exit_code,
            output_hash: self.output_hash,
            detail: self.reason.as_deref(),
            text: Some(&self.text),
            ..with_failure(self.call.result(time), self.failure)
        }
    }
}

impl Tools {
    /// `call` has what the turn tells: the reply, the time and the working directory.
    pub fn open(&mut self, item: &Item, arguments: &str, mut call: Call) -> &Call {
        call.id = item.call_id.or(item.id).tag().into();
        call.tool = item.name.text().unwrap_or(item.kind.tag().trim_end_matches("_call").into()).into();
        let [cmd, command, patch, process, workdir, older_workdir] =
            Json::embedded(arguments).pick(["cmd", "command", "input", "session_id", "workdir", "working_directory"]);
        let cwd = call.directory.take();
        let directory = match workdir.or(older_workdir).filled() {
            Some(workdir) => Some(paths::resolve(cwd.as_deref(), &workdir)),
            None => cwd,
        };
        match call.tool.as_str() {
            "shell" | "local_shell" | "shell_command" | "exec_command" | "container.exec" => {
                let command = command_line(cmd.or(command));
                call.paths = command.contains("*** Begin Patch").then(|| patched_paths(&command)).flatten();
                call.action = Some(if call.paths.is_some() { action::EDIT } else { action::SHELL });
                (call.command, call.directory) = (call.paths.is_none().then_some(command), directory);
            }
            "apply_patch" => {
                (call.action, call.directory) = (Some(action::EDIT), directory);
                call.paths = patched_paths(patch.text().as_deref().unwrap_or(arguments));
            }
            "write_stdin" => {
                self.polls.extend(process.text_or_raw().map(|process| (call.id.to_string(), process.into())))
            }
            "spawn_agent" => call.action = Some(action::SPAWN),
            "exec" => call.action = Some(action::SCRIPT),
            _ => {}
        }
        self.calls.open(call, None)
    }

    pub fn answer<'a>(&mut self, item: &Item<'a>) -> ToolResult<'a> {
        let mut call = self.calls.answer(item.call_id.tag(), None);
        let text = item.output.text().unwrap_or_else(|| match item.output.is_object() {
            true => item.output.raw().unwrap_or_default().into(),
            false => joined_text(item.output),
        });
        let (header, body, exit_code) = split(&text);
        let own_message = failures::in_output(&text);
        let is_error = own_message.is_some() || exit_code.is_some_and(|code| code != 0);
        let failure =
            own_message.or((exit_code == Some(124) && body.contains("command timed out")).then_some(TIMED_OUT));
        let is_direct = call.action == Some(action::SHELL);
        let polled = self.polls.remove(item.call_id.tag());
        if let Some(process) = header.lines().find_map(|line| line.strip_prefix("Process running with session ID ")) {
            self.processes.entry(process.trim().to_owned()).or_insert_with(|| call.clone());
        } else if let Some(process) = polled.filter(|_| exit_code.is_some()) {
            let started = self.processes.remove(&process).unwrap_or_default();
            (call.action, call.command, call.directory) = (Some(action::SHELL), started.command, started.directory);
        }
        let output_hash = exit_code.filter(|_| is_direct).map(|_| identity(&[&body]));
        let reason = is_error.then(|| detail(&body));
        ToolResult { call, is_error, failure, exit_code, output_hash, reason, text }
    }
}

/// Users add MCP tools of their own, so those are no sign of a new format.
pub fn is_known(call: &Call, namespace: Json) -> bool {
    let is_mcp = call.tool.contains("__") || namespace.tag().contains("__");
    call.action.is_some() || is_mcp || OTHER_TOOLS.contains(&call.tool.as_str())
}

/// True unless the text of a script shows that it runs no command.
pub fn may_run_commands(script: &str) -> bool {
    ["exec_command", "shell", "write_stdin", "tools["].iter().any(|word| script.contains(word))
}

/// Separates Codex's header, with its timings and ids, from what the command printed.
fn split(text: &str) -> (&str, Cow<'_, str>, Option<i64>) {
    if text.starts_with('{') {
        let (output, exit_code) = in_wrapper(text);
        return ("", output, exit_code.integer());
    }
    let is_header = ["Exit code: ", "Process exited with code "].iter().any(|opening| text.starts_with(opening));
    let (header, body) = text.split_once("\nOutput:").unwrap_or((if is_header { text } else { "" }, text));
    let exit_code = header.lines().rev().find_map(|line| {
        line.strip_prefix("Process exited with code ").or_else(|| line.strip_prefix("Exit code: "))?.trim().parse().ok()
    });
    (header, body.into(), exit_code)
}

/// The output and the exit code in the JSON that Codex used to wrap a result in.
fn in_wrapper(text: &str) -> (Cow<'_, str>, Json<'_>) {
    let [output, metadata] = Json::embedded(text).pick(["output", "metadata"]);
    (output.text().unwrap_or(text.into()), metadata.get("exit_code"))
}

/// What a tool printed, without that JSON. Any other result stays as it is.
pub fn without_wrapper(text: &str) -> Cow<'_, str> {
    let wrapped = text.starts_with(r#"{"output":"#).then(|| in_wrapper(text));
    wrapped.filter(|(_, exit_code)| exit_code.is_set()).map_or(text.into(), |(output, _)| output)
}

/// A command given as a string, or as an argument list such as `["bash", "-lc", script]`.
pub fn command_line(command: Json) -> String {
    let words: Vec<Cow<str>> = command.items().into_iter().filter_map(Json::text).collect();
    command.text().map_or_else(|| command_of(&words), Into::into)
}
