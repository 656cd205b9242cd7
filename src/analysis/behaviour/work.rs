//! What a session did to its project: commands, edits and validations.

use serde::{Deserialize, Serialize};

use foldhash::HashSet;

use super::citations::{Citations, Topic};
use crate::analysis::conduct::outcome::Outcome;
use crate::analysis::conduct::validation_history::{ValidationHistory, is_prose};
use crate::model::vocabulary::{TOOL_CALL, TOOL_STEP, action, status};
use crate::model::{Event, identity};
use crate::paths;
use crate::shell;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Work {
    commands: i64,
    validations: i64,
    /// A script may have run commands that its source did not record.
    has_hidden_commands: bool,
    pub edits: i64,
    /// The distinct hashes of the paths that were edited, in order.
    pub files: Vec<i64>,
    /// A command has changed files that it does not name.
    pub has_unnamed_files: bool,
    /// The last edit of anything but prose, the version and temporary files.
    pub last_edit: Option<Moment>,
    pub last_validation: Option<(Moment, Outcome)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Moment {
    pub seq: Option<i64>,
    pub time: Option<i64>,
}

impl Work {
    pub fn commands(&self) -> Option<i64> {
        (!self.has_hidden_commands).then_some(self.commands)
    }

    pub fn files_edited(&self) -> Option<i64> {
        (!self.has_unnamed_files).then_some(self.files.len() as i64)
    }

    pub fn validations(&self) -> Option<i64> {
        (!self.has_hidden_commands).then_some(self.validations)
    }

    pub fn last_validation_word(&self) -> Option<&'static str> {
        let (moment, outcome) = self.last_validation?;
        validation_word(outcome, self.last_edit.is_some_and(|edit| edit.seq > moment.seq))
    }
}

/// A value of `last_validation`.
pub fn validation_word(outcome: Outcome, has_edits_since: bool) -> Option<&'static str> {
    match outcome {
        _ if has_edits_since => Some("stale"),
        Outcome::Passed => Some("passed"),
        Outcome::Failed => Some("failed"),
        Outcome::Unknown => None,
    }
}

#[derive(Default)]
pub struct WorkFollower {
    work: Work,
    validations: ValidationHistory,
    /// The hashes of the ids of the commands so far, and of those that have no result yet.
    commands: HashSet<i64>,
    unanswered: HashSet<i64>,
}

impl WorkFollower {
    /// To be given the tool events.
    pub fn push(&mut self, event: &Event, citations: &mut Citations) {
        let id = event.call_id.map_or(event.seq.unwrap_or(0), |id| identity(&[id]));
        // A step is a command of its own inside a script, or the end of one that went on in the background.
        let may_start_command = event.action == Some(action::SHELL) && (event.is(TOOL_CALL) || event.is(TOOL_STEP));
        if may_start_command && self.commands.insert(id) {
            self.work.commands += 1;
            self.unanswered.insert(id);
            citations.add(Topic::Command, event.seq);
        }
        if !event.is_ending() {
            self.work.has_hidden_commands |=
                event.action == Some(action::SCRIPT) && event.status != Some(status::ITEMISED);
            return;
        }
        let is_first_answer = self.unanswered.remove(&id);
        let is_validation = self.validations.push(event, &event.command.map(shell::commands).unwrap_or_default());
        if is_validation && is_first_answer {
            self.work.validations += 1;
            citations.add(Topic::Validation, event.seq);
        }
        let is_command = event.action == Some(action::SHELL);
        if event.took_effect() && (is_first_answer || !is_command) {
            self.work.edits += 1;
            let edited = event.paths.unwrap_or_default().lines();
            self.work.has_unnamed_files |= edited.clone().any(|path| shell::is_unnamed(event.action, path));
            let is_in_temporary_project = event.directory.is_none_or(paths::is_temporary);
            let is_unread = |path: &str| is_prose(path) || paths::is_temporary(path) && !is_in_temporary_project;
            if event.is_version_bump.is_none() && !edited.clone().all(is_unread) {
                self.work.last_edit = Some(Moment { seq: event.seq, time: event.timestamp });
            }
            self.work.files.extend(edited.map(|path| identity(&[&paths::resolve(event.directory, path)])));
            citations.add(Topic::Edit, event.seq);
        }
    }

    pub fn finish(mut self, citations: &mut Citations) -> Work {
        if let Some((last, deciding)) = self.validations.last.as_ref().zip(self.validations.deciding_run()) {
            let moment = Moment { seq: Some(last.seq), time: last.timestamp };
            self.work.last_validation = Some((moment, deciding.outcome));
            citations.add(Topic::LastValidation, Some(deciding.seq));
            citations.add(
                Topic::LastValidation,
                self.work.last_edit.and_then(|edit| edit.seq).filter(|seq| *seq > last.seq),
            );
        }
        self.work.files.sort_unstable();
        self.work.files.dedup();
        self.work.files.shrink_to_fit();
        self.work
    }
}
