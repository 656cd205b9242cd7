//! How a conversation began, and how it ended.

use serde::{Deserialize, Serialize};

use super::citations::{Citations, Topic};
use crate::model::vocabulary::*;
use crate::model::{Event, Text};
use crate::wording::preview;

const FIRST_PROMPT_LENGTH: usize = 200;

#[derive(Default)]
pub struct PromptFollower {
    first_prompt: Option<Text>,
    /// The latest slash command and its `seq`. Many only change a setting, so it is no prompt until it is answered.
    command: Option<(Text, Option<i64>)>,
}

impl PromptFollower {
    pub fn push(&mut self, event: &Event, starts_reply: bool, citations: &mut Citations) {
        if self.first_prompt.is_some() {
            return;
        }
        if event.is(HARNESS_MESSAGE) && event.status == Some(status::REQUEST) {
            self.command = event.detail.map(|command| (command.into(), event.seq));
        }
        let typed = event.text.filter(|text| event.is(USER_MESSAGE) && !text.trim().is_empty());
        let typed = typed.map(|text| (preview(text, FIRST_PROMPT_LENGTH).into(), event.seq));
        if let Some((prompt, seq)) = typed.or_else(|| self.command.take_if(|_| starts_reply)) {
            self.first_prompt = Some(prompt);
            citations.add(Topic::FirstPrompt, seq);
        }
    }

    pub fn finish(self) -> Option<Text> {
        self.first_prompt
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
