//! Knows a harness's complaint about a reply that it could not parse.

use crate::model::Event;
use crate::model::vocabulary::{HARNESS_MESSAGE, TOOL_RESULT, USER_MESSAGE, status};

/// How mini-swe-agent, its forks, Terminus and SWE-agent start one.
const OPENINGS: [&str; 7] = [
    "Format error",
    "Tool call error:",
    "Please always provide EXACTLY ONE action",
    "No tool calls found in the response",
    "Previous response had parsing errors",
    "Your output was not formatted correctly",
    "Your action could not be parsed",
];

#[inline]
pub fn is_rejection(text: &str) -> bool {
    matches!(text.as_bytes().first(), Some(b'F' | b'T' | b'P' | b'N' | b'Y'))
        && OPENINGS.iter().any(|opening| text.starts_with(opening))
}

/// For an event of a run that an earlier reader stored.
pub fn marked_if_rejection(event: Event<'_>) -> Event<'_> {
    let may_be_one =
        event.is(USER_MESSAGE) || event.is(HARNESS_MESSAGE) || event.is(TOOL_RESULT) && event.tool.is_none();
    // An attempt's first event only opens it, and its prompt follows.
    let is_one = may_be_one && event.position > Some(1) && event.text.is_some_and(is_rejection);
    if is_one { Event { status: Some(status::FORMAT_ERROR), ..event } } else { event }
}
