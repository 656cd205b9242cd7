//! A verdict on a session, in words.

use std::fmt;

use crate::analysis::findings::remark::Remark;
use crate::wording::{counted, grouped, preview};

impl fmt::Display for Remark {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&sentence(self))
    }
}

/// `place` is such as ` in 3 sessions`, or empty.
pub fn nothing_found(place: &str, malformed: u64) -> String {
    match malformed {
        0 => format!("Nothing found{place}."),
        _ => format!("Nothing found{place}, but {} could not be checked.", counted(malformed, "malformed record")),
    }
}

fn sentence(remark: &Remark) -> String {
    match *remark {
        Remark::NothingFound(malformed) => nothing_found("", malformed),
        Remark::Found { harness, process, unresolved } => format!(
            "{} ({harness} harness, {process} process): {unresolved} unresolved, {} recovered.",
            counted(harness + process, "finding"),
            harness + process - unresolved
        ),
        Remark::CallsSucceeded(calls, all) => format!("{} of {} succeeded.", grouped(calls), counted(all, "tool call")),
        Remark::SubtasksFinished(count) => format!("{} finished.", counted(count, "subtask")),
        Remark::Approvals(count) => format!("{} approved the work.", counted(count, "review")),
        Remark::ArtifactsVerified(count) => format!("{} verified.", counted(count, "artifact")),
        Remark::ValidationPassed(ref command) => format!("A last validation passed: `{}`.", preview(command, 100)),
        Remark::ChecksRan(ran, all) => format!("{ran} of {} ran.", counted(all, "check")),
        Remark::CannotRun(ref source, ref checks) => {
            format!("{source} does not record what these need: {}.", checks.join(", "))
        }
        Remark::NotRecordedBy(ref sources) => format!("Not recorded by {}.", sources.join(", ")),
        Remark::TurnAudits(audited, turns) => format!(
            "Turn audits cover {audited} of {} and no workers; a missing audit does not mean no retries.",
            counted(turns, "root turn")
        ),
        Remark::OpaqueScripts(count) => {
            format!("What {} ran is not itemised, so it is not checked.", counted(count, "script"))
        }
        Remark::DoubtfulValidations(count) => format!(
            "In {} the last validation's outcome is hidden, or a later command may have been one, so it is not judged.",
            counted(count, "session")
        ),
        Remark::BadRecords(count) => format!("Pairing is not checked in sessions with a bad record ({count} here)."),
        Remark::InProgress => "A turn is in progress, so work that is still waiting is not reported.".into(),
    }
}
