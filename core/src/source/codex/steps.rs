//! The commands and edits that Codex describes as items: those inside a script, and all that `exec --json` prints.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

use super::tools::{ToolResult, command_line};
use crate::json::{Json, json_record};
use crate::model::identity;
use crate::model::vocabulary::action;
use crate::source::calls::Call;
use crate::source::failures::{DENIED, TOOL_FAILED};
use crate::source::texts::{detail, one_a_line};

json_record!(pub Step { id, call_id, command, cwd, status, success, exit_code, aggregated_output, changes, stdout, stderr });

impl<'a> Step<'a> {
    pub fn id(&self) -> &'a str {
        self.call_id.or(self.id).tag()
    }

    /// Any other repeats a call that the rollout has already.
    pub fn is_inside_script(&self) -> bool {
        self.id().starts_with("exec-")
    }

    pub fn call(&self) -> Call {
        let call =
            Call { id: self.id().into(), directory: self.cwd.filled().map(|cwd| folder(&cwd)), ..Call::default() };
        if self.command.is_set() {
            let command = Some(command_line(self.command));
            Call { tool: "exec_command".into(), action: Some(action::SHELL), command, ..call }
        } else {
            Call { tool: "apply_patch".into(), action: Some(action::EDIT), paths: changed_paths(self.changes), ..call }
        }
    }

    pub fn outcome(&self, call: Call) -> ToolResult<'a> {
        let printed = [self.aggregated_output, self.stderr, self.stdout].into_iter().find_map(Json::filled);
        let text = printed.unwrap_or_default();
        let is_declined = self.status.tag() == "declined";
        let exit_code = self.exit_code.integer().filter(|_| !is_declined);
        let has_failed = self.status.tag() == "failed" || self.success.boolean() == Some(false);
        let failure = match exit_code {
            _ if is_declined => Some(DENIED),
            None if has_failed => Some(TOOL_FAILED),
            _ => None,
        };
        let is_error = failure.is_some() || exit_code.is_some_and(|code| code != 0);
        let output_hash = exit_code.map(|_| identity(&[&text]));
        ToolResult { call, is_error, failure, exit_code, output_hash, reason: is_error.then(|| detail(&text)), text }
    }
}

/// Changes are an object by path, or a list of objects that each have one.
fn changed_paths(changes: Json) -> Option<String> {
    let mut paths: Vec<Cow<str>> =
        changes.items().into_iter().filter_map(|change| change.get("path").filled()).collect();
    changes.for_each_member(|path, change| {
        paths.push(path.to_owned().into());
        paths.extend(change.get("move_path").filled());
    });
    one_a_line(paths)
}

/// A folder that is given as a path or as a `file:` URI.
fn folder(written: &str) -> String {
    let Some(encoded) = written.strip_prefix("file://") else { return written.to_owned() };
    let path = percent_decode_str(encoded).decode_utf8_lossy();
    let has_drive = path.get(2..3) == Some(":");
    path.strip_prefix('/').filter(|_| has_drive).unwrap_or(&path).to_owned()
}
