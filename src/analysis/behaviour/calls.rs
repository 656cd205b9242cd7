//! Whether a session's calls were well formed, and how many it made at once.

use serde::{Deserialize, Serialize};

use super::citations::{Citations, Topic};
use crate::json::Json;
use crate::model::vocabulary::{TOOL_CALL, TOOL_RESULT, failure, layer};
use crate::model::{Event, identity};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Calls {
    pub invalid: u32,
    pub most_in_a_reply: u32,
}

/// Some tools take free text, so only arguments that set out to be an object have to parse.
pub fn are_broken(arguments: &str) -> bool {
    arguments.starts_with('{') && !Json::embedded(arguments).is_set()
}

#[derive(Default)]
pub struct CallsFollower {
    /// The hashes of the ids of the invalid calls, since a call and its result may both show that.
    invalid: Vec<i64>,
    /// The latest reply that made a call, and how many it has made.
    latest: (Option<i64>, u32),
    /// The most in any reply, and the `seq` of the last of those.
    most: (u32, Option<i64>),
}

impl CallsFollower {
    pub fn push(&mut self, event: &Event, citations: &mut Citations) {
        let is_invalid = if event.is(TOOL_CALL) {
            let (reply, calls) = self.latest;
            self.latest = (event.reply, if reply == event.reply && reply.is_some() { calls + 1 } else { 1 });
            if self.latest.1 > self.most.0 {
                self.most = (self.latest.1, event.seq);
            }
            event.failure == Some(failure::INVALID) || event.tool.is_none() || event.text.is_some_and(are_broken)
        } else {
            event.is(TOOL_RESULT) && event.failure == Some(failure::NOT_RUN) && event.layer == Some(layer::PROVIDER)
        };
        if is_invalid {
            self.invalid.push(identity(&[event.call_id.unwrap_or_default()]));
            citations.add(Topic::InvalidCall, event.seq);
        }
    }

    pub fn finish(mut self, citations: &mut Citations) -> Calls {
        citations.add(Topic::MostCalls, self.most.1);
        self.invalid.sort_unstable();
        self.invalid.dedup();
        Calls { invalid: self.invalid.len() as u32, most_in_a_reply: self.most.0 }
    }
}
