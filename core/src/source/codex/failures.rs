//! Codex's own messages about a call that failed. Its results have no error flag.

use crate::source::failures::{
    DENIED, Failure, INTERRUPTED, INVALID_CALL, NO_CAPACITY, NOT_PERMITTED, TOOL_FAILED, failure_by_prefix,
};

const OPENINGS: &[(&str, Failure)] = &[
    ("unsupported call: ", INVALID_CALL),
    ("unsupported custom tool call: ", INVALID_CALL),
    ("failed to parse function arguments: ", INVALID_CALL),
    ("Full-history forked agents", INVALID_CALL),
    ("exec command rejected by user", DENIED),
    ("patch rejected by user", DENIED),
    ("patch rejected: ", NOT_PERMITTED),
    ("Command blocked by PreToolUse hook: ", NOT_PERMITTED),
    ("Tool call blocked by PreToolUse hook: ", NOT_PERMITTED),
    ("collab spawn failed", NO_CAPACITY),
    ("aborted by user", INTERRUPTED),
    ("apply_patch verification failed", TOOL_FAILED),
    ("Script failed", TOOL_FAILED),
    ("execution error: ", TOOL_FAILED),
    ("write_stdin failed: ", TOOL_FAILED),
    ("collab tool failed: ", TOOL_FAILED),
    ("unable to locate image at ", TOOL_FAILED),
    ("unable to read image at ", TOOL_FAILED),
];

/// Only the opening counts, since the same words further on are a command's output.
pub fn in_output(text: &str) -> Option<Failure> {
    let mut lines = text.lines();
    let first = lines.next()?;
    if first.starts_with("exec_command failed") {
        return match first {
            _ if first.contains("rejected by user") => Some(DENIED),
            _ if first.contains("Rejected(") => Some(NOT_PERMITTED),
            // The command ran, and the sandbox stopped it.
            _ if first.contains("SandboxDenied") => Some(Failure { how: None, ..NOT_PERMITTED }),
            _ => Some(TOOL_FAILED),
        };
    }
    if first.starts_with("Wall time: ") && lines.next() == Some("aborted by user") {
        return Some(INTERRUPTED);
    }
    if first.starts_with("image path `") && first.ends_with("` is not a file") {
        return Some(TOOL_FAILED);
    }
    failure_by_prefix(first, OPENINGS)
}
