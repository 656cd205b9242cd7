//! The things that can be followed in a session's events. A column names those that it is made from.

use strum::VariantArray;

use crate::model::{Event, EventColumns};

#[derive(Debug, Clone, Copy, PartialEq, VariantArray)]
pub enum Aspect {
    /// How many events there are of each type, subtype and status.
    Kinds,
    /// Those kinds are also told apart by what a tool did, and how it failed.
    Failures,
    /// The ids that tie sessions into families.
    Links,
    Activity,
    /// The tokens, and the model that wrote most.
    Usage,
    Spending,
    Ending,
    Prompts,
    FinalAnswer,
    Submission,
    /// The patch, and the output of the benchmark's tests.
    Verdict,
    /// Invalid calls, and the most in one reply.
    Calls,
    /// The hashes of all that was said, which show loops and duplicates.
    Exchanges,
    /// Commands, edits and validations.
    Work,
}

/// What is always followed: the number and the order of events and replies.
const ALWAYS: EventColumns = EventColumns::of(&["fragment", "position", "seq", "event_type", "subtype", "reply"]);

impl Aspect {
    /// The further columns of `events` that following it reads.
    pub fn reads(self) -> EventColumns {
        let tokens = EventColumns::of(&Event::TOKENS).and(EventColumns::of(&["model", "cost_usd", "detail"]));
        match self {
            Self::Kinds => EventColumns::of(&["status"]),
            Self::Failures => EventColumns::of(&["action", "layer", "exit_code", "found_nothing"]),
            Self::Links => EventColumns::of(&["source", "epic_id", "task_id", "linked_ids"]),
            Self::Activity => EventColumns::of(&["timestamp"]),
            Self::Usage => tokens,
            Self::Spending => tokens.and(EventColumns::of(&[
                "timestamp",
                "status",
                "cache_write_1h_tokens",
                "web_searches",
                "tier",
                "region",
                "provider",
            ])),
            Self::Ending => EventColumns::of(&["status", "layer"]),
            Self::Prompts => EventColumns::of(&["text", "status", "detail"]),
            Self::FinalAnswer | Self::Submission => EventColumns::of(&["text", "tool"]),
            Self::Verdict => EventColumns::of(&["text"]),
            Self::Calls => EventColumns::of(&["text", "tool", "call_id", "failure", "layer"]),
            Self::Exchanges => EventColumns::of(&["text", "tool", "call_id", "output_hash", "exit_code"]),
            Self::Work => EventColumns::of(&[
                "timestamp",
                "status",
                "tool",
                "call_id",
                "action",
                "command",
                "directory",
                "paths",
                "exit_code",
                "found_nothing",
                "is_version_bump",
                "output_hash",
                "failure",
                "layer",
                "detail",
                "text",
            ]),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Aspects(u16);

impl Aspects {
    pub fn all() -> Self {
        Aspect::VARIANTS.iter().copied().collect()
    }

    #[inline]
    pub fn has(self, aspect: Aspect) -> bool {
        self.0 >> aspect as u16 & 1 == 1
    }

    /// True if none of them depends on the order of events.
    #[inline]
    pub fn are_only_tallied(self) -> bool {
        self.0 & !Self::from_iter([Aspect::Kinds, Aspect::Failures, Aspect::Links]).0 == 0
    }

    /// The columns of `events` that following them reads.
    pub fn reads(self) -> EventColumns {
        Aspect::VARIANTS.iter().filter(|aspect| self.has(**aspect)).fold(ALWAYS, |all, aspect| all.and(aspect.reads()))
    }
}

impl FromIterator<Aspect> for Aspects {
    fn from_iter<I: IntoIterator<Item = Aspect>>(aspects: I) -> Self {
        Self(aspects.into_iter().fold(0, |set, aspect| set | 1 << aspect as u16))
    }
}
