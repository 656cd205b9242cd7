//! Whether an attempt ended by submitting, for a source that does not say so itself.

use std::sync::LazyLock;

use regex::Regex;

use super::citations::{Citations, Topic};
use crate::model::Event;
use crate::model::vocabulary::{ASSISTANT_MESSAGE, HARNESS_MESSAGE, TOOL_CALL, USER_MESSAGE};
use crate::source::is_submit_tool;

/// A way to submit that a harness describes in its prompt.
#[derive(Clone, Copy, PartialEq)]
enum Protocol {
    /// A command that prints a marker, as in mini-swe-agent.
    Marker,
    /// A field of the reply, as in Terminus.
    Field,
    /// A call of `submit` or `finish`, as in SWE-agent and OpenHands.
    Tool,
}

const MARKER: &str = "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT|(?:MINI|MICRO)_SWE_AGENT_FINAL_OUTPUT";

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("valid")
}

impl Protocol {
    fn described_in(prompt: &str) -> Option<Self> {
        static SIGNS: LazyLock<Regex> = LazyLock::new(|| {
            pattern(&format!(
                r#"{MARKER}|task_complete"|<task_complete>|FUNCTION #\d+: (?:submit|finish) |docstring: submits your"#
            ))
        });
        Some(match SIGNS.find(prompt)?.as_str() {
            sign if sign.ends_with("FINAL_OUTPUT") => Self::Marker,
            sign if sign.contains("task_complete") => Self::Field,
            _ => Self::Tool,
        })
    }

    /// True for a call that submits, or for a reply that does where its actions are still text.
    fn is_met_by(self, event: &Event) -> bool {
        static ACTS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
            [
                pattern(MARKER),
                pattern(&format!(r"(?s)```\w*\s[^`]*(?:{MARKER})")),
                pattern(r#"task_complete"\s*:\s*true|<task_complete>\s*true"#),
                pattern(r"```\w*\s*submit\s*```"),
            ]
        });
        let act = match (self, event.is(TOOL_CALL)) {
            (Self::Marker, true) => 0,
            (Self::Marker, false) => 1,
            (Self::Field, false) => 2,
            (Self::Tool, false) => 3,
            (Self::Field | Self::Tool, true) => return false,
        };
        ACTS[act].is_match(event.text.unwrap_or_default())
    }
}

#[derive(Default)]
pub struct SubmissionFollower {
    protocol: Option<Protocol>,
    has_replied: bool,
    /// The latest reply submits.
    has_submitted: bool,
    /// The `seq` of its latest event.
    seq: Option<i64>,
}

impl SubmissionFollower {
    #[inline]
    pub fn push(&mut self, event: &Event, starts_reply: bool) {
        (self.has_replied, self.has_submitted) =
            (self.has_replied || starts_reply, self.has_submitted && !starts_reply);
        if event.is(TOOL_CALL) || event.is(ASSISTANT_MESSAGE) {
            self.has_submitted |=
                event.tool.is_some_and(is_submit_tool) || self.protocol.is_some_and(|it| it.is_met_by(event));
            self.seq = event.seq;
            // A trajectory may lack its harness's prompt, but no other harness has this tool.
            self.protocol = self.protocol.or((event.tool == Some("bash_command")).then_some(Protocol::Field));
        } else if !self.has_replied && self.protocol.is_none() && (event.is(USER_MESSAGE) || event.is(HARNESS_MESSAGE))
        {
            self.protocol = event.text.and_then(Protocol::described_in);
        }
    }

    /// Nothing if it has not submitted, and nothing shows that it could have.
    pub fn finish(self, citations: &mut Citations) -> Option<bool> {
        citations.add(Topic::Submission, self.seq);
        (self.has_submitted || self.protocol.is_some()).then_some(self.has_submitted)
    }
}
