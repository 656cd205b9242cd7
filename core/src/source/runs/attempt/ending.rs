//! How an attempt ended, whatever its score.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::Event;
use crate::model::vocabulary::{TURN, ending, layer, status};
use crate::source::failures::layer_of;
use crate::source::texts::detail;

/// The default is that the source does not say.
#[derive(Default)]
pub struct Ending {
    pub kind: Option<&'static str>,
    reason: Option<String>,
}

impl Ending {
    pub const COMPLETED: Self = Self { kind: Some(ending::COMPLETED), reason: None };

    pub fn new(kind: &'static str, reason: &str) -> Self {
        Self { kind: Some(kind), reason: Some(detail(reason)) }
    }

    /// From the name or the message of what stopped it. A limit is one that was set on the agent's work.
    pub fn after_error(name: &str, reason: &str) -> Self {
        static LIMIT: LazyLock<Regex> = LazyLock::new(|| {
            let limits = "AgentTimeout|^timeout$|context.?(length|window)|OutputLength|LimitsExceeded|TimeExceeded|\
                          CostLimit|max(imum)?.?(iteration|budget|steps)|too_many_errors|exit_(cost|context|total)";
            Regex::new(&format!("(?i){limits}")).expect("valid")
        });
        let kind = match name {
            _ if LIMIT.is_match(name) => ending::LIMIT,
            _ if name.contains("Cancelled") || name.contains("Interrupt") => ending::INTERRUPTED,
            _ => ending::ERROR,
        };
        Self::new(kind, &itertools::join([name, reason].into_iter().filter(|part| !part.is_empty()), ": "))
    }

    pub fn event(&self, time: Option<i64>) -> Option<Event<'_>> {
        let reason = self.reason.as_deref();
        let (status, layer) = match self.kind? {
            ending::COMPLETED => (status::COMPLETED, None),
            ending::ERROR => (status::FAILED, reason.map(layer_of)),
            ending::LIMIT => (ending::LIMIT, Some(layer::SCHEDULER)),
            other => (other, Some(layer::UNKNOWN)),
        };
        Some(Event { status: Some(status), layer, detail: reason, ..Event::of(TURN, time) })
    }
}
