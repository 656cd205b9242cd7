//! How calls and turns fail, and which layer an error's wording points to.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::Event;
use crate::model::vocabulary::{TURN, failure, layer, status};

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
pub const HOOK_REFUSED: Failure = failure(failure::NOT_RUN, layer::HOOK);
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

/// The layer that an error message points to. Only unmistakable wording counts.
pub fn layer_of(error: &str) -> &'static str {
    static TELLTALES: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
        [
            ("by (the )?user|interactive.stop", layer::USER),
            ("retr(y|ies).*(exhausted|limit|budget)|exhausted.*retr", layer::RETRY_POLICY),
            ("tool execution timed out", layer::TOOL_TIMEOUT),
            ("sandbox|operation not permitted", layer::SANDBOX),
            ("sqlite|database|disk (is )?full|no space left|lease|store.closed", layer::STORAGE),
            ("iteration|execution (limit|budget)|thread limit", layer::SCHEDULER),
            (
                r"provider|api.?error|rate.?limit|overloaded|stream (error|disconnected)|\b(429|50[0234]|529)\b",
                layer::PROVIDER,
            ),
        ]
        .map(|(pattern, layer)| (Regex::new(&format!(r"(?i)\b({pattern})")).expect("valid"), layer))
        .into()
    });
    TELLTALES.iter().find(|(pattern, _)| pattern.is_match(error)).map_or(layer::UNKNOWN, |(_, layer)| layer)
}

/// A turn that ended in an error.
pub fn lost_turn(timestamp: Option<i64>, reason: &str) -> Event<'_> {
    let layer = Some(layer_of(reason));
    Event { status: Some(status::FAILED), layer, detail: Some(reason), ..Event::of(TURN, timestamp) }
}
