//! Hashes all that was said, which shows a session's longest loop and which sessions are duplicates.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::citations::{Citations, Topic};
use crate::json::Json;
use crate::model::vocabulary::{MESSAGE, TOOL_CALL, TOOL_RESULT};
use crate::model::{Event, identity, identity_after};

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Exchanges {
    pub longest_loop: i64,
    /// Nothing if nothing was said.
    pub hash: Option<i64>,
}

#[derive(Default)]
pub struct ExchangesFollower {
    hash: Option<i64>,
    calls: Vec<Exchange>,
    /// By the hash of its id, the place in `calls` of each call that has no result yet.
    unanswered: HashMap<i64, usize>,
}

/// The hashes of a call and of its result.
struct Exchange {
    asked: i64,
    answered: Option<i64>,
    seq: Option<i64>,
}

impl ExchangesFollower {
    pub fn push(&mut self, event: &Event) {
        let (text, call_id) = (event.text.unwrap_or_default(), || identity(&[event.call_id.unwrap_or_default()]));
        if event.is(TOOL_CALL) {
            // Spacing, nulls and the order of keys do not make other arguments.
            let parsed = Json::embedded(text);
            let arguments = if parsed.is_object() { parsed.hash_without_nulls() } else { identity(&[text]) };
            let asked = identity_after(arguments, &[event.tool.unwrap_or_default()]);
            self.unanswered.insert(call_id(), self.calls.len());
            self.calls.push(Exchange { asked, answered: None, seq: event.seq });
            self.add_to_hash(event, asked);
        } else if event.is(TOOL_RESULT) {
            // A command's own output, where that is known, is without the harness's timings.
            let output = event.output_hash.unwrap_or_else(|| identity(&[text]));
            let answered = output.wrapping_add(event.exit_code.unwrap_or(0));
            if let Some(place) = self.unanswered.remove(&call_id()) {
                self.calls[place].answered = Some(answered);
            }
            self.add_to_hash(event, answered);
        } else if event.event_type == Some(MESSAGE) {
            self.add_to_hash(event, identity(&[text]));
        }
    }

    fn add_to_hash(&mut self, event: &Event, content: i64) {
        let so_far = self.hash.unwrap_or(0).wrapping_add(content);
        self.hash = Some(identity_after(so_far, &[event.subtype.unwrap_or_default()]));
    }

    /// Gives what it has learnt, and is then ready for another session.
    pub fn finish(&mut self, citations: &mut Citations) -> Exchanges {
        let runs = self.calls.chunk_by(|a, b| (a.asked, a.answered) == (b.asked, b.answered));
        let longest = runs.rev().max_by_key(|run| run.len()).unwrap_or_default();
        longest.iter().for_each(|call| citations.add(Topic::Loop, call.seq));
        let exchanges = Exchanges { longest_loop: longest.len() as i64, hash: self.hash.take() };
        self.calls.clear();
        self.unanswered.clear();
        exchanges
    }
}
