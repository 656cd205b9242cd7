//! Finds commands that were run again to no purpose: nothing could have changed, and nothing did.

use foldhash::HashMap;

use super::looking::{looks_or_validates, only_looks, tool_only_looks};
use crate::model::vocabulary::{SUBTASK_FAILED, SUBTASK_SUCCESS, TOOL_CALL, WORKER_SPAWNED, action};
use crate::model::{Event, identity};
use crate::shell::{Command, Then};

#[derive(Default)]
pub struct Repeats {
    /// By command, folder and result, the `seq` of the first run since anything changed.
    first_runs: HashMap<(i64, i64, Option<i64>), i64>,
    /// Each later run, with that first one.
    pub found: Vec<(i64, i64)>,
    running_workers: u32,
    has_background_process: bool,
}

impl Repeats {
    /// To be given, in order, the session's tool events, prompts, compactions, spawns and outcomes.
    /// `commands` are those of the event's line.
    pub fn push(&mut self, event: &Event, commands: &[Command]) {
        if event.is(TOOL_CALL) {
            return;
        }
        self.running_workers += u32::from(event.is(WORKER_SPAWNED));
        self.running_workers =
            self.running_workers.saturating_sub(u32::from(event.is(SUBTASK_SUCCESS) || event.is(SUBTASK_FAILED)));
        let Some(line) = event.command.filter(|_| event.action == Some(action::SHELL)) else {
            if !event.tool.is_some_and(tool_only_looks) {
                self.first_runs.clear();
            }
            return;
        };
        let is_unfinished = event.exit_code.is_none() && event.output_hash.is_none() && event.layer.is_none();
        self.has_background_process |= is_unfinished || commands.iter().any(|command| command.then == Then::Background);
        if !commands.iter().all(looks_or_validates) || event.paths.is_some() {
            return self.first_runs.clear();
        }
        // While something else is at work, looking again is how one learns of it.
        let is_watching = (self.has_background_process || self.running_workers > 0) && commands.iter().all(only_looks);
        if let Some(output) = event.output_hash.filter(|_| !is_watching && event.layer.is_none()) {
            let (run, seq) = (identity(&[line, event.directory.unwrap_or_default()]), event.seq.unwrap_or(0));
            let first = *self.first_runs.entry((run, output, event.exit_code)).or_insert(seq);
            self.found.extend((first != seq).then_some((seq, first)));
        }
    }
}
