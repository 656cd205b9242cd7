//! What Claude Code's tools do, and how they report failure.

use crate::json::Json;
use crate::model::vocabulary::action;
use crate::source::calls::Call;
use crate::source::failures::{
    DENIED, Failure, HOOK_REFUSED, INTERRUPTED, INVALID_CALL, NO_CAPACITY, NOT_PERMITTED, TIMED_OUT, TOOL_FAILED,
    failure_by_prefix,
};

/// The tools that neither run a command, edit a file nor start a worker.
#[rustfmt::skip]
const OTHER_TOOLS: &[&str] = &[
    "Read", "Glob", "Grep", "LS", "LSP", "NotebookRead", "WebFetch", "WebSearch", "ToolSearch", "Skill", "SlashCommand",
    "TodoRead", "TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskOutput", "TaskStop", "Monitor",
    "BashOutput", "KillBash", "KillShell", "AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "exit_plan_mode",
    "EnterWorktree", "ExitWorktree", "SendMessage", "TeamCreate", "TeamDelete", "CronCreate", "CronDelete", "CronList",
    "ScheduleWakeup", "StructuredOutput", "ListMcpResourcesTool", "ReadMcpResourceTool",
];

pub fn call(id: Json, name: Json, input: Json, cwd: Json) -> Call {
    let mut call = Call { id: id.tag().into(), tool: name.text().unwrap_or_default().into(), ..Call::default() };
    match name.tag() {
        "Bash" | "PowerShell" => {
            call.action = Some(action::SHELL);
            call.command = input.get("command").text().map(Into::into);
            call.directory = cwd.filled().map(Into::into);
        }
        "Edit" | "MultiEdit" | "Write" | "NotebookEdit" => {
            let [file, notebook] = input.pick(["file_path", "notebook_path"]);
            call.action = Some(action::EDIT);
            call.paths = file.or(notebook).filled().map(Into::into);
            call.directory = cwd.filled().map(Into::into);
        }
        "Task" | "Agent" => call.action = Some(action::SPAWN),
        "Workflow" => call.action = Some(action::SCRIPT),
        _ => {}
    }
    call
}

/// Users add MCP tools of their own, so those are no sign of a new format.
pub fn is_known(call: &Call) -> bool {
    call.action.is_some() || call.tool.starts_with("mcp__") || OTHER_TOOLS.contains(&call.tool.as_str())
}

/// Reads an error result. Only the harness's own openings count, since the rest is a program's output.
///
/// A hook or the user can refuse a call in any words, which `denial_kind` then marks.
pub fn failure(text: &str, denial_kind: &str) -> Option<Failure> {
    const OPENINGS: &[(&str, Failure)] = &[
        ("The user doesn't want to", DENIED),
        ("[Request interrupted by user", INTERRUPTED),
        ("Sibling tool call errored", INTERRUPTED),
        ("Cancelled: parallel tool call", INTERRUPTED),
        ("InputValidationError", INVALID_CALL),
        ("Error: No such tool available", INVALID_CALL),
        ("Agent type '", INVALID_CALL),
        ("Claude requested permissions to", NOT_PERMITTED),
        ("Permission to use ", NOT_PERMITTED),
        ("Permission for this ", NOT_PERMITTED),
        ("This command requires approval", NOT_PERMITTED),
        ("This Bash command contains multiple operations", NOT_PERMITTED),
        ("PreToolUse:", HOOK_REFUSED),
        ("Hook PreToolUse:", HOOK_REFUSED),
        ("Cannot create agent worktree", NOT_PERMITTED),
        ("Concurrent subagent limit reached", NO_CAPACITY),
        ("Subagent nesting limit reached", NO_CAPACITY),
        ("Command timed out", TIMED_OUT),
    ];
    let inside_tag = text.strip_prefix("<tool_use_error>");
    let text = inside_tag.unwrap_or(text);
    let mut lines = text.lines();
    let first = lines.next().unwrap_or_default();
    if first.starts_with("Exit code ") {
        let second = lines.next().unwrap_or_default();
        return failure_by_prefix(second, &[("Command timed out", TIMED_OUT), ("[Request interrupted", INTERRUPTED)]);
    }
    let denial = match denial_kind {
        "" => first.contains(" was blocked. For security, ").then_some(NOT_PERMITTED),
        "user-rejected" => Some(DENIED),
        kind if kind.contains("hook") => Some(HOOK_REFUSED),
        _ => Some(NOT_PERMITTED),
    };
    failure_by_prefix(text, OPENINGS).or(denial).or(inside_tag.map(|_| TOOL_FAILED))
}

/// A shell command's exit code. A command left running in the background has none yet.
pub fn exit_code(content: Json, error: Option<&str>, details: Json) -> Option<i64> {
    if let Some(text) = error {
        return text.lines().next()?.strip_prefix("Exit code ")?.trim().parse().ok();
    }
    // Decoding or searching every long output would slow an audit, and these are short.
    let is_short = details.raw().is_some_and(|raw| raw.len() < 2048);
    let is_running = content.tag().starts_with("Command running in background")
        || content.tag().starts_with("Command was manually backgrounded")
        || is_short && details.get("backgroundTaskId").is_set();
    (!is_running).then_some(0)
}

/// The code in a notice such as `Background command "Test" failed with exit code 1`.
pub fn exit_code_in_notice(summary: &str) -> Option<i64> {
    summary.rsplit_once("exit code ")?.1.trim_end_matches([')', '.']).parse().ok()
}
