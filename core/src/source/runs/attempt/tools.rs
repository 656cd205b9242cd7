//! What the tools of benchmark agents do, and what their output says.

use std::sync::LazyLock;

use regex::Regex;

use crate::json::{Json, json_record};
use crate::model::vocabulary::action;
use crate::source::calls::Call;
use crate::source::failures::{Failure, TOOL_FAILED, failure_by_prefix};
use crate::source::runs::dialects::Request;
use crate::source::texts::{command_of, patched_paths};

#[rustfmt::skip]
const SHELLS: &[&str] = &[
    "bash", "bash_command", "execute_bash", "shell", "local_shell", "shell_command", "exec_command", "terminal", "run",
    "run_command", "run_shell_command", "run_terminal_cmd", "execute_command", "powershell",
];
/// These also view files, as their `command` says.
const EDITORS: &[&str] = &["str_replace_editor", "str_replace_based_edit_tool", "text_editor", "file_editor"];
#[rustfmt::skip]
const WRITERS: &[&str] = &[
    "edit", "multiedit", "write", "create", "insert", "append", "patch", "apply_patch", "replace", "edit_file",
    "write_file", "create_file", "write_to_file", "replace_in_file", "strreplace", "applypatch", "delete",
];
/// The calls that end a session.
const FINISHERS: &[&str] = &["finish"];

json_record!(Arguments { command, cmd, keystrokes, is_input, path, file_path, camel_path = "filePath", filename, input, patch, dir_path });

/// The action, command and paths of a call.
pub fn describe(request: &Request) -> Call {
    let mut call = Call::default();
    let tool = request.tool.to_lowercase();
    if ![SHELLS, EDITORS, WRITERS].iter().any(|tools| tools.contains(&tool.as_str())) {
        return call;
    }
    let arguments = Arguments::from(Json::embedded(&request.arguments));
    if SHELLS.contains(&tool.as_str()) {
        let command = arguments.command.or(arguments.cmd).or(arguments.keystrokes);
        let words: Vec<_> = command.items().into_iter().filter_map(Json::text).collect();
        let line = command.text().map_or_else(|| command_of(&words), |line| line.trim_end().into());
        // Keys that are sent to a running program are no command.
        let is_typing = arguments.is_input.is_true() || arguments.is_input.tag() == "true";
        if !line.is_empty() && !is_typing {
            (call.action, call.command) = (Some(action::SHELL), Some(line));
            call.directory = arguments.dir_path.filled().map(Into::into);
        }
    } else if !EDITORS.contains(&tool.as_str()) || !matches!(arguments.command.tag(), "view" | "") {
        let path = arguments.path.or(arguments.file_path).or(arguments.camel_path).or(arguments.filename);
        let in_patch =
            || patched_paths(arguments.input.or(arguments.patch).text().as_deref().unwrap_or(&request.arguments));
        call.paths = path.filled().map(Into::into).or_else(in_patch);
        // Tools with such names also create tickets and edit orders.
        call.action = (call.paths.is_some() || tool == "edit").then_some(action::EDIT);
    }
    call
}

pub fn ends_the_session(request: &Request) -> bool {
    FINISHERS.contains(&&*request.tool)
}

/// The code that a harness has put at the start or the end of a command's output.
pub fn exit_code_in(output: &str) -> Option<i64> {
    static AT_START: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\A\s*(?:<returncode>|Exit code:? |Process exited with code )(-?\d+)").expect("valid")
    });
    static AT_END: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:\(exit_code=|\[Command finished with exit code )(-?\d+)[)\]]\s*\z").expect("valid")
    });
    let end = &output[output.floor_char_boundary(output.len().saturating_sub(64))..];
    match AT_START.captures(output).or_else(|| AT_END.captures(end)) {
        Some(found) => found[1].parse().ok(),
        None => Json::embedded(output).get("exit_code").integer(),
    }
}

/// An editor's own words for an edit that it did not make.
pub fn failed_edit(output: &str) -> Option<Failure> {
    const OPENINGS: &[(&str, Failure)] = &[
        ("ERROR:", TOOL_FAILED),
        ("Error:", TOOL_FAILED),
        ("No replacement was performed", TOOL_FAILED),
        ("File already exists at", TOOL_FAILED),
        ("Your proposed edit has introduced new syntax error", TOOL_FAILED),
        ("Your edit was not applied", TOOL_FAILED),
        ("No file open", TOOL_FAILED),
        ("Usage: edit", TOOL_FAILED),
    ];
    failure_by_prefix(output.trim_start_matches("OBSERVATION:").trim_start(), OPENINGS)
}

/// True for an editor's complaint that a call lacks an argument which its command needs.
pub fn lacks_an_argument(output: &str) -> bool {
    let complaint = output.trim_start_matches("OBSERVATION:").trim_start().trim_start_matches("ERROR:").trim_start();
    complaint
        .strip_prefix("Parameter `")
        .and_then(|rest| rest.split_once('`'))
        .is_some_and(|(_, rest)| rest.starts_with(" is required"))
}

/// True for a tool with which an agent tells its harness that it is done.
pub fn is_submit_tool(tool: &str) -> bool {
    matches!(tool, "submit" | "finish" | "mark_task_complete" | "final_answer" | "submit_answer" | "attempt_completion")
}
