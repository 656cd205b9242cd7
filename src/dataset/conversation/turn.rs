//! The turns of a conversation, and the flat list of messages that chat formats want.

use serde_json::Value;

use crate::masking::Masker;
use crate::model::{Event, TokenCounts, Voice, add_tokens};

/// `docs/datasets.md` says how near these come to a real tokenizer.
const BYTES_PER_TOKEN: f64 = 3.3;
/// What a chat template puts around a message or a call.
const WRAPPING_BYTES: usize = 24;
const COMPACTION_NOTE: &str = "[The context was compacted here: the model no longer saw the messages above.]";
const RESTART_NOTE: &str = "[The next reply answers a request that did not go on from the messages above.]";

#[derive(Debug, Clone)]
#[allow(clippy::large_enum_variant, reason = "most turns are replies")]
pub enum Turn {
    Prompt(Prompt),
    Reply(Reply),
    /// With what took the place of the earlier turns, unless that is unknown. It is empty if that follows as turns.
    Compaction(Option<Vec<Turn>>),
    /// The next request did not go on from the turns so far. With all that it held, unless that is unknown.
    Restart(Option<Vec<Turn>>),
}

#[derive(Debug, Clone)]
pub struct Prompt {
    pub voice: Voice,
    pub text: String,
    pub seq: Option<i64>,
    pub time: Option<i64>,
    /// With it the harness rejects a reply that it could not parse.
    pub is_complaint: bool,
}

/// Why no model should learn to give a reply.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Untrained {
    /// Its data set or the user says so, or the harness retells it.
    Masked,
    /// It is not in the form that its prompt asks for.
    Malformed,
}

#[derive(Debug, Clone, Default)]
pub struct Reply {
    pub text: String,
    pub reasoning: String,
    pub calls: Vec<Call>,
    pub seq: Option<i64>,
    pub time: Option<i64>,
    pub model: Option<String>,
    pub spent: Spent,
    /// It is a copy that a compaction kept, or has lost a call. No model should be asked to repeat it.
    pub is_altered: bool,
    /// It is only the text that a compaction or a restart left in the model's name.
    pub is_retold: bool,
    /// It is an example or history in a prompt.
    pub is_given: bool,
    /// Its text with its calls in it, if that is how the model wrote them.
    pub written_as: Option<String>,
    /// Its text was made from its calls.
    pub is_rebuilt: bool,
    /// It has calls, where its prompt asks for actions as text.
    pub is_against_prompt: bool,
    /// It had reasoning, which is left out.
    pub has_lost_reasoning: bool,
    /// Its prompt asks for that reasoning, between tags.
    pub lacks_asked_reasoning: bool,
    /// Since the reply before, or in this one, the model saw or wrote something that the turns lack.
    pub follows_gap: Option<Gap>,
    pub untrained: Option<Untrained>,
    /// The key under which its message says whether it is trained on.
    pub weight_key: Option<&'static str>,
}

/// What a conversation had and its turns lack.
#[derive(Debug, Clone, Copy)]
pub enum Gap {
    /// An image or the like.
    Media,
    /// A message or a call in a shape that no reader knows.
    Unread,
    /// What a call returned.
    Result,
}

#[derive(Debug, Clone)]
pub struct Call {
    pub id: String,
    pub tool: String,
    /// Always an object: free text, such as a patch, is under the key `input`.
    pub arguments: Value,
    pub result: Option<String>,
    pub is_error: Option<bool>,
    /// It ends the session, or the result of a later call answers it too.
    pub needs_no_result: bool,
    /// It is kept although no result follows it.
    pub is_open: bool,
}

/// The sums of [`Event::TOKENS`] and of the recorded cost.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Spent {
    pub tokens: TokenCounts,
    pub cost: Option<f64>,
}

pub enum Message<'a> {
    System(&'a str),
    User(&'a str),
    Assistant(&'a Reply, Vec<&'a Call>),
    Tool(&'a Call),
}

pub fn estimated_tokens(bytes: usize) -> u64 {
    (bytes as f64 / BYTES_PER_TOKEN).ceil() as u64
}

/// Each call is directly followed by its result. One that got none is left out unless it is open, since chat APIs refuse it.
pub fn messages(turns: &[Turn]) -> Vec<Message<'_>> {
    let mut messages = Vec::new();
    for turn in turns {
        match turn {
            Turn::Compaction(_) => messages.push(Message::System(COMPACTION_NOTE)),
            Turn::Restart(_) => messages.push(Message::System(RESTART_NOTE)),
            Turn::Prompt(Prompt { voice: Voice::System | Voice::Harness, text, .. }) => {
                messages.push(Message::System(text))
            }
            Turn::Prompt(prompt) => messages.push(Message::User(&prompt.text)),
            Turn::Reply(reply) => {
                let calls: Vec<&Call> = reply.calls.iter().filter(|call| call.is_answered() || call.is_open).collect();
                if !reply.text.is_empty() || !reply.reasoning.is_empty() || !calls.is_empty() {
                    messages.push(Message::Assistant(reply, calls.clone()));
                    messages.extend(calls.into_iter().filter(|call| !call.is_open).map(Message::Tool));
                }
            }
        }
    }
    messages
}

impl Turn {
    pub fn message(voice: Voice, text: String) -> Self {
        match voice {
            Voice::Model => Self::Reply(Reply { text, is_altered: true, is_retold: true, ..Reply::default() }),
            _ => Self::Prompt(Prompt { voice, text, seq: None, time: None, is_complaint: false }),
        }
    }

    pub fn reply(&self) -> Option<&Reply> {
        if let Self::Reply(reply) = self { Some(reply) } else { None }
    }

    pub fn reply_mut(&mut self) -> Option<&mut Reply> {
        if let Self::Reply(reply) = self { Some(reply) } else { None }
    }

    pub fn is_from(&self, voice: Voice) -> bool {
        matches!(self, Self::Prompt(prompt) if prompt.voice == voice)
    }

    /// About how long it is in a chat template.
    pub fn bytes(&self) -> usize {
        let of_call = |call: &Call| call.tool.len() + call.arguments.to_string().len() + call.result_text().len();
        WRAPPING_BYTES
            + match self {
                Self::Prompt(prompt) => prompt.text.len(),
                Self::Reply(reply) => {
                    let calls: usize = reply.calls.iter().map(|call| of_call(call) + 4 * WRAPPING_BYTES).sum();
                    reply.text.len() + reply.reasoning.len() + calls
                }
                Self::Compaction(_) => COMPACTION_NOTE.len(),
                Self::Restart(_) => RESTART_NOTE.len(),
            }
    }

    pub fn mask(&mut self, masker: &mut Masker) {
        match self {
            Self::Prompt(prompt) => masker.text(&mut prompt.text),
            Self::Compaction(history) | Self::Restart(history) => {
                history.iter_mut().flatten().for_each(|turn| turn.mask(masker))
            }
            Self::Reply(reply) => {
                [&mut reply.text, &mut reply.reasoning]
                    .into_iter()
                    .chain(&mut reply.model)
                    .for_each(|text| masker.text(text));
                for call in &mut reply.calls {
                    masker.value(&mut call.arguments);
                    [&mut call.id, &mut call.tool]
                        .into_iter()
                        .chain(&mut call.result)
                        .for_each(|text| masker.text(text));
                }
            }
        }
    }
}

impl Reply {
    pub fn is_silent(&self) -> bool {
        self.text.is_empty() && self.calls.is_empty()
    }

    /// Keeps its calls that have no result, unless a later one has, which answers them too.
    pub fn leave_calls_open(&mut self) {
        self.calls.iter_mut().rev().take_while(|call| call.result.is_none()).for_each(|call| call.is_open = true);
    }
}

impl Call {
    /// True if its message of a result is empty only because the source has none.
    pub fn has_made_up_result(&self) -> bool {
        self.result.is_none() && self.needs_no_result && !self.is_open
    }

    pub fn is_answered(&self) -> bool {
        self.result.is_some() || self.needs_no_result
    }

    pub fn result_text(&self) -> &str {
        self.result.as_deref().unwrap_or_default()
    }
}

impl Spent {
    pub fn of(event: &Event) -> Self {
        Self { tokens: event.tokens(), cost: event.cost_usd }
    }

    pub fn plus(mut self, other: Self) -> Self {
        add_tokens(&mut self.tokens, other.tokens);
        Self { cost: self.cost.into_iter().chain(other.cost).reduce(|sum, cost| sum + cost), ..self }
    }
}
