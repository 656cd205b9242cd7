//! Tells what a person typed from what the harness put in a `user` record.

use std::borrow::Cow;

use crate::json::Json;
use crate::model::vocabulary::{HARNESS_MESSAGE, status};
use crate::model::{Event, Seen};
use crate::source::texts::{detail, joined_text, tagged};

const INTERRUPTION: &str = "[Request interrupted by user";

/// How a record starts when the harness wrote all of it.
const HARNESS_OPENINGS: [&str; 10] = [
    "<task-notification>",
    "<local-command-",
    "<teammate-message",
    "<command-name>",
    "<command-message>",
    "<bash-input>",
    "<bash-stdout>",
    "<bash-stderr>",
    INTERRUPTION,
    "Another Claude session sent a message:",
];

/// How the tags start that the harness puts around its own text, beside what was typed.
const CONTEXT_TAGS: [&str; 2] = ["<ide_", "<system-reminder"];

/// A record's text. Any of the three may be empty.
#[derive(Default)]
pub struct Prompt<'t> {
    pub harness_before: &'t str,
    pub typed: &'t str,
    pub harness_after: &'t str,
}

impl<'t> Prompt<'t> {
    pub fn of_harness(text: &'t str) -> Self {
        Self { harness_before: text, ..Self::default() }
    }

    pub fn split(text: &'t str) -> Self {
        let mut rest = text;
        while let Some(after) = after_context(rest) {
            rest = after;
        }
        if HARNESS_OPENINGS.iter().any(|opening| rest.trim_start().starts_with(opening)) {
            return Self::of_harness(text);
        }
        let is_context_to_end = |start: &usize| {
            std::iter::successors(after_context(&rest[*start..]), |rest| after_context(rest)).any(str::is_empty)
        };
        let typed_end = rest.match_indices("\n\n<").map(|(start, _)| start).find(is_context_to_end);
        let (typed, after) = rest.split_at(typed_end.unwrap_or(rest.len()));
        Self { harness_before: text[..text.len() - rest.len()].trim_end(), typed, harness_after: after.trim_start() }
    }
}

/// What follows the harness's tagged text, if `text` starts with some.
fn after_context(text: &str) -> Option<&str> {
    let text = text.trim_start();
    CONTEXT_TAGS.iter().find(|tag| text.starts_with(**tag))?;
    let (name, inside) = text[1..].split_once('>')?;
    Some(inside.split_once(&format!("</{name}>"))?.1.trim_start())
}

pub fn marked_if_interruption(event: Event<'_>) -> Event<'_> {
    let is_one =
        event.is(HARNESS_MESSAGE) && event.text.is_some_and(|text| text.trim_start().starts_with(INTERRUPTION));
    if is_one { Event { status: Some(status::INTERRUPTED), ..event } } else { event }
}

/// The start of a slash command as it was typed.
pub fn slash_command(text: &str) -> Option<String> {
    if is_slash_command(text) { typed_command(text).map(|command| detail(&command)) } else { None }
}

fn typed_command(text: &str) -> Option<String> {
    let (name, arguments) = (tagged(text, "command-name")?, tagged(text, "command-args").unwrap_or_default());
    Some(format!("{name} {arguments}").trim_end().into())
}

/// A transcript has no system prompt: all of the harness's text is in the user's turn.
pub fn seen_of_harness(text: &str) -> Seen {
    let own = std::iter::successors(Some(text), |rest| after_context(rest)).last().unwrap_or(text).trim_start();
    if own.starts_with("<local-command-") || own.starts_with("Caveat: The messages below were generated") {
        return Seen::Nothing;
    }
    if is_slash_command(own) { typed_command(own).map_or(Seen::Nothing, Seen::Command) } else { Seen::AsAside }
}

pub fn is_slash_command(text: &str) -> bool {
    text.trim_start().starts_with("<command-")
}

/// Content that is a string, or the text blocks of a list.
pub fn prompt_text(content: Json<'_>) -> Cow<'_, str> {
    content.text().unwrap_or_else(|| joined_text(content))
}
