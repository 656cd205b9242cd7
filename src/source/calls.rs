//! Pairs tool results with their calls, and numbers a session's model replies.

use std::borrow::Cow;

use foldhash::HashMap;

use crate::json::Json;
use crate::model::Event;
use crate::model::vocabulary::{TOOL_CALL, TOOL_RESULT, TOOL_STEP, failure, layer, status};
use crate::wording::preview;

/// The length of the `detail` column.
pub const DETAIL_LENGTH: usize = 200;

/// What a call asked for. Its result repeats this, so that analysis can work from results alone.
#[derive(Debug, Clone, Default)]
pub struct Call {
    pub id: String,
    pub tool: String,
    pub reply: Option<i64>,
    pub action: Option<&'static str>,
    pub command: Option<String>,
    pub paths: Option<String>,
    pub directory: Option<String>,
    pub timestamp: Option<i64>,
}

impl Call {
    pub fn event(&self) -> Event<'_> {
        self.describing(Event::of(TOOL_CALL, self.timestamp))
    }

    /// The result's event. Its duration is the time since the call, unless the source knows better.
    pub fn result(&self, timestamp: Option<i64>) -> Event<'_> {
        let elapsed = timestamp.zip(self.timestamp).map(|(end, start)| (end - start) / 1000);
        self.describing(Event {
            duration_ms: elapsed.filter(|millis| *millis >= 0),
            ..Event::of(TOOL_RESULT, timestamp)
        })
    }

    /// How a command ended, once its call has had a result that only said it had started.
    pub fn ending(&self, timestamp: Option<i64>, exit_code: i64) -> Event<'_> {
        let status = Some(if exit_code == 0 { status::OK } else { status::ERROR });
        Event { subtype: Some(TOOL_STEP.subtype), status, exit_code: Some(exit_code), ..self.result(timestamp) }
    }

    fn describing<'a>(&'a self, event: Event<'a>) -> Event<'a> {
        Event {
            call_id: Some(&self.id),
            tool: Some(self.tool.as_str()).filter(|tool| !tool.is_empty()),
            reply: self.reply,
            action: self.action,
            command: self.command.as_deref(),
            paths: self.paths.as_deref(),
            directory: self.directory.as_deref(),
            ..event
        }
    }
}

/// The calls of one session.
#[derive(Default)]
pub struct CallBook {
    /// Providers reuse ids, so each id has a list of calls, with whether each is answered.
    by_id: HashMap<String, Vec<(Call, bool)>>,
    by_alias: HashMap<String, (String, usize)>,
}

impl CallBook {
    /// Enters a call. A reused id gets the suffix `#2`, `#3`, and so on.
    pub fn open(&mut self, mut call: Call, alias: Option<&str>) -> &Call {
        let provider_id = call.id.clone();
        let calls = self.by_id.entry(provider_id.clone()).or_default();
        let index = calls.len();
        if index > 0 {
            call.id = format!("{provider_id}#{}", index + 1);
        }
        if let Some(alias) = alias {
            self.by_alias.insert(alias.to_owned(), (provider_id, index));
        }
        calls.push((call, false));
        &calls[index].0
    }

    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    /// The latest call with this id.
    pub fn find(&self, id: &str) -> Option<&Call> {
        self.by_id.get(id)?.last().map(|(call, _)| call)
    }

    /// The call that a result answers: the one with its alias, else the nearest unanswered one with its
    /// id, else the last with its id. A result with no call gets a stand-in that has no `reply`.
    pub fn answer(&mut self, id: &str, alias: Option<&str>) -> Call {
        let aliased = alias.and_then(|alias| self.by_alias.get(alias));
        let found = self.by_id.get_mut(aliased.map_or(id, |(id, _)| id)).and_then(|calls| {
            let index = aliased.map(|(_, index)| *index).or_else(|| calls.iter().rposition(|(_, answered)| !answered));
            let index = index.unwrap_or(calls.len().saturating_sub(1));
            calls.get_mut(index)
        });
        match found {
            Some((call, answered)) => {
                *answered = true;
                call.clone()
            }
            None => Call { id: id.to_owned(), ..Call::default() },
        }
    }
}

/// How a call failed, where the tool and not a command that it ran was at fault.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Failure {
    pub how: Option<&'static str>,
    pub layer: &'static str,
}

const fn failure(how: &'static str, layer: &'static str) -> Failure {
    Failure { how: Some(how), layer }
}

pub const TIMED_OUT: Failure = failure(failure::TIMEOUT, layer::TOOL_TIMEOUT);
pub const INVALID_CALL: Failure = failure(failure::NOT_RUN, layer::PROVIDER);
pub const NOT_PERMITTED: Failure = failure(failure::NOT_RUN, layer::SANDBOX);
pub const DENIED: Failure = failure(failure::NOT_RUN, layer::USER);
pub const NO_CAPACITY: Failure = failure(failure::NOT_RUN, layer::SCHEDULER);
pub const INTERRUPTED: Failure = failure(failure::INTERRUPTED, layer::UNKNOWN);
pub const STOPPED: Failure = failure(failure::INTERRUPTED, layer::USER);
pub const TOOL_FAILED: Failure = Failure { how: None, layer: layer::UNKNOWN };

/// The failure whose telltale opens `text`.
pub fn failure_by_prefix(text: &str, telltales: &[(&str, Failure)]) -> Option<Failure> {
    telltales.iter().find(|(prefix, _)| text.starts_with(prefix)).map(|(_, failure)| *failure)
}

pub fn with_failure(event: Event<'_>, failure: Option<Failure>) -> Event<'_> {
    Event { failure: failure.and_then(|failure| failure.how), layer: failure.map(|failure| failure.layer), ..event }
}

pub fn detail(text: &str) -> String {
    preview(text, DETAIL_LENGTH)
}

/// The files named by a patch in the `*** Update File:` format, one a line.
pub fn patched_paths(patch: &str) -> Option<String> {
    let headers = ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];
    one_a_line(patch.lines().filter_map(|line| headers.iter().find_map(|header| line.strip_prefix(header))))
}

pub fn one_a_line(parts: impl IntoIterator<Item = impl std::fmt::Display>) -> Option<String> {
    Some(itertools::join(parts, "\n")).filter(|joined| !joined.is_empty())
}

/// The `text` of each part in a list, with a blank line between them.
pub fn joined_text(parts: Json<'_>) -> Cow<'_, str> {
    paragraphs(parts.items().into_iter().map(|part| part.pick(["text", "tool_name"])))
}

/// The same, given each part's `text` and `tool_name`. A reference to a tool has only the name.
pub fn paragraphs<'a>(parts: impl Iterator<Item = [Json<'a>; 2]>) -> Cow<'a, str> {
    let texts = parts.filter_map(|[text, tool_name]| text.text().or_else(|| tool_name.text()));
    texts.reduce(|joined, next| (joined.into_owned() + "\n\n" + &next).into()).unwrap_or_default()
}

/// The text between `<tag>` and `</tag>`.
pub fn tagged<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("<{tag}>"))?;
    Some(rest.split_once(&format!("</{tag}>")).map_or(rest, |(inside, _)| inside).trim())
}

/// The command in `bash -lc COMMAND`, or else the words as one line.
pub fn command_of(words: &[impl AsRef<str>]) -> String {
    let words: Vec<&str> = words.iter().map(AsRef::as_ref).collect();
    match words[..] {
        [_, "-lc" | "-c" | "-Command", script] | [_, "-NoProfile", "-Command", script] => script.to_owned(),
        _ => words.join(" "),
    }
}

/// How far `claimed` is above `most`, which it then raises. So the sum of the rises is the largest figure.
pub fn rise<const N: usize>(mut claimed: [Option<i64>; N], most: &mut [Option<i64>; N]) -> [Option<i64>; N] {
    for (claimed, most) in claimed.iter_mut().zip(most) {
        let before = std::mem::replace(most, (*claimed).max(*most));
        *claimed = claimed.map(|claimed| (claimed - before.unwrap_or(0)).max(0));
    }
    claimed
}
