//! How a conversation began, and how it ended.

use serde::{Deserialize, Serialize};

use super::citations::{Citations, Topic};
use crate::json::Json;
use crate::model::vocabulary::*;
use crate::model::{Event, Text};
use crate::source::is_submit_tool;
use crate::wording::preview;

/// How many characters of a prompt or an answer its column has.
const EXCERPT_LENGTH: usize = 200;

#[derive(Default)]
pub struct PromptFollower {
    first_prompt: Option<Text>,
    prompts: u32,
    /// The latest slash command and its `seq`. Many only change a setting, so it is no prompt until it is answered.
    command: Option<(Text, Option<i64>)>,
}

impl PromptFollower {
    pub fn push(&mut self, event: &Event, starts_reply: bool, citations: &mut Citations) {
        if event.is(HARNESS_MESSAGE) && event.status == Some(status::REQUEST) {
            self.command = event.detail.map(|command| (command.into(), event.seq));
        } else if event.is(USER_MESSAGE) && event.status != Some(status::FORMAT_ERROR) {
            self.command = None;
            self.add(event.text.unwrap_or_default(), event.seq, citations);
        } else if let Some((command, seq)) = self.command.take_if(|_| starts_reply) {
            self.add(&command, seq, citations);
        }
    }

    fn add(&mut self, prompt: &str, seq: Option<i64>, citations: &mut Citations) {
        self.prompts += 1;
        citations.add(Topic::Prompt, seq);
        if self.first_prompt.is_none() && !prompt.trim().is_empty() {
            self.first_prompt = Some(preview(prompt, EXCERPT_LENGTH).into());
            citations.add(Topic::FirstPrompt, seq);
        }
    }

    /// The first prompt, and how many there were.
    pub fn finish(self) -> (Option<Text>, u32) {
        (self.first_prompt, self.prompts)
    }
}

#[derive(Default)]
pub struct AnswerFollower {
    /// The start of what the latest reply says, and where.
    start: String,
    seq: Option<i64>,
}

impl AnswerFollower {
    pub fn push(&mut self, event: &Event, starts_reply: bool) {
        if starts_reply {
            self.start.clear();
        }
        let text = event.text.unwrap_or_default();
        if event.is(ASSISTANT_MESSAGE) && self.start.is_empty() {
            self.keep(text, event.seq);
        } else if event.is(TOOL_CALL) && event.tool.is_some_and(is_submit_tool) {
            // What is handed in is the answer, whatever was said before it.
            let handed_in = Json::embedded(text).pick(["answer", "message", "result", "final_thought"]);
            handed_in.into_iter().find_map(Json::filled).into_iter().for_each(|answer| self.keep(&answer, event.seq));
        }
    }

    /// Only the last reply is shown, so until then a plain copy of enough bytes will do.
    fn keep(&mut self, text: &str, seq: Option<i64>) {
        let text = text.trim_start();
        text[..text.floor_char_boundary(20 * EXCERPT_LENGTH)].clone_into(&mut self.start);
        self.seq = seq;
    }

    pub fn finish(&mut self, citations: &mut Citations) -> Option<Text> {
        let answer = (!self.start.is_empty()).then(|| preview(&self.start, EXCERPT_LENGTH).into());
        citations.add(Topic::FinalAnswer, self.seq.filter(|_| answer.is_some()));
        self.start.clear();
        answer
    }
}

/// The endings that a transcript can show.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    Completed,
    Error,
    Interrupted,
}

impl Ending {
    pub fn name(self) -> &'static str {
        match self {
            Self::Completed => ending::COMPLETED,
            Self::Error => ending::ERROR,
            Self::Interrupted => ending::INTERRUPTED,
        }
    }
}

#[derive(Default)]
pub struct EndingFollower {
    ending: Option<Ending>,
    /// The `seq` and the reply of the event that last told of the ending.
    seq: Option<i64>,
    reply: Option<i64>,
}

impl EndingFollower {
    pub fn push(&mut self, event: &Event) {
        let is_cut_short = matches!(self.ending, Some(Ending::Error | Ending::Interrupted));
        self.ending = match event.status {
            Some(status::INTERRUPTED) => Some(Ending::Interrupted),
            Some(status::COMPLETED) if event.is(TURN) => Some(Ending::Completed),
            _ if event.is(TURN) && event.layer == Some(layer::USER) => Some(Ending::Interrupted),
            Some(status::FAILED) if event.is(TURN) => Some(Ending::Error),
            _ if event.is(TURN) => (event.layer == Some(layer::RETRY_POLICY)).then_some(Ending::Error),
            // Some sources tell of a reply's failure before they give what it had said by then.
            _ if event.reply.is_some() && is_cut_short && event.reply == self.reply => return,
            _ if event.is(ASSISTANT_MESSAGE) => Some(Ending::Completed),
            _ if event.is(USER_MESSAGE) || event.is(TOOL_CALL) => None,
            _ => return,
        };
        (self.seq, self.reply) = (event.seq, event.reply);
    }

    pub fn finish(self, citations: &mut Citations) -> Option<Ending> {
        citations.add(Topic::Ending, self.seq);
        self.ending
    }
}
