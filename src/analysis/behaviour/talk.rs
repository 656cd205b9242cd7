//! The conversation: its first prompt, its replies, its longest loop, how it ended, and a hash of all that was said.

use foldhash::HashMap;

use super::citations::{Citations, Topic};
use crate::json::Json;
use crate::model::vocabulary::*;
use crate::model::{Event, identity, identity_after};
use crate::wording::preview;

const FIRST_PROMPT_LENGTH: usize = 200;

#[derive(Debug, Default)]
pub struct Talk {
    pub first_prompt: Option<String>,
    pub replies: i64,
    pub longest_loop: i64,
    /// What the last events show. Nothing if it stops in the middle of a turn.
    pub ending: Option<&'static str>,
    /// Nothing if nothing was said.
    pub hash: Option<i64>,
}

#[derive(Default)]
pub struct TalkFollower {
    talk: Talk,
    reply: Option<i64>,
    /// The latest slash command and its `seq`. Many only change a setting, so it is no prompt until it is answered.
    command: Option<(String, Option<i64>)>,
    calls: Vec<Exchange>,
    /// By the hash of its id, the place in `calls` of each call that has no result yet.
    unanswered: HashMap<i64, usize>,
    /// The `seq` and the reply of the event that last told of the ending.
    ending_seq: Option<i64>,
    ending_reply: Option<i64>,
}

/// The hashes of a call and of its result.
struct Exchange {
    asked: i64,
    answered: Option<i64>,
    seq: Option<i64>,
}

impl TalkFollower {
    pub fn push(&mut self, event: &Event, citations: &mut Citations) {
        let (text, call_id) = (event.text.unwrap_or_default(), || identity(&[event.call_id.unwrap_or_default()]));
        if event.is(TOOL_CALL) {
            // Spacing and the order of keys do not make other arguments.
            let parsed = Json::embedded(text);
            let arguments = if parsed.is_object() { parsed.content_hash() } else { identity(&[text]) };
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

        if event.is(USER_MESSAGE) && self.talk.first_prompt.is_none() && !text.trim().is_empty() {
            self.talk.first_prompt = Some(preview(text, FIRST_PROMPT_LENGTH));
            citations.add(Topic::FirstPrompt, event.seq);
        }
        if event.is(HARNESS_MESSAGE) && event.status == Some(status::REQUEST) {
            self.command = event.detail.map(|command| (command.to_owned(), event.seq));
        }
        let is_from_model = event.is(ASSISTANT_MESSAGE) || event.is(REASONING) || event.is(TOOL_CALL);
        if is_from_model && event.reply.is_some() && event.reply != self.reply {
            self.reply = event.reply;
            self.talk.replies += 1;
            citations.add(Topic::Reply, event.seq);
            if let Some((command, seq)) = self.command.take().filter(|_| self.talk.first_prompt.is_none()) {
                self.talk.first_prompt = Some(command);
                citations.add(Topic::FirstPrompt, seq);
            }
        }
        self.follow_ending(event);
    }

    fn add_to_hash(&mut self, event: &Event, content: i64) {
        let so_far = self.talk.hash.unwrap_or(0).wrapping_add(content);
        self.talk.hash = Some(identity_after(so_far, &[event.subtype.unwrap_or_default()]));
    }

    fn follow_ending(&mut self, event: &Event) {
        self.talk.ending = match event.status {
            Some(status::INTERRUPTED) => Some(ending::INTERRUPTED),
            Some(status::COMPLETED) if event.is(TURN) => Some(ending::COMPLETED),
            _ if event.is(TURN) && event.layer == Some(layer::USER) => Some(ending::INTERRUPTED),
            Some(status::FAILED) if event.is(TURN) => Some(ending::ERROR),
            _ if event.is(TURN) => (event.layer == Some(layer::RETRY_POLICY)).then_some(ending::ERROR),
            // Some sources tell of a reply's failure before they give what it had said by then.
            _ if event.reply.is_some() && self.is_cut_short() && event.reply == self.ending_reply => return,
            _ if event.is(ASSISTANT_MESSAGE) => Some(ending::COMPLETED),
            _ if event.is(USER_MESSAGE) || event.is(TOOL_CALL) => None,
            _ => return,
        };
        (self.ending_seq, self.ending_reply) = (event.seq, event.reply);
    }

    fn is_cut_short(&self) -> bool {
        matches!(self.talk.ending, Some(ending::ERROR | ending::INTERRUPTED))
    }

    pub fn finish(self, citations: &mut Citations) -> Talk {
        let runs = self.calls.chunk_by(|a, b| (a.asked, a.answered) == (b.asked, b.answered));
        let longest = runs.rev().max_by_key(|run| run.len()).unwrap_or_default();
        longest.iter().for_each(|call| citations.add(Topic::Loop, call.seq));
        citations.add(Topic::Ending, self.ending_seq);
        Talk { longest_loop: longest.len() as i64, ..self.talk }
    }
}
