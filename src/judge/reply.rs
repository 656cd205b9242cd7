//! What a server said, and whether that is an answer. Every reply is checked here, whatever the server promises.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::question::Question;
use super::request::Request;
use crate::wording::{grouped, preview};

/// A completion, as the store keeps it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub id: String,
    /// The model, as the server names it.
    pub model: Option<String>,
    content: Option<String>,
    refusal: Option<String>,
    finish_reason: Option<String>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
}

/// The answer for one part.
#[derive(Debug, Clone, Deserialize)]
pub struct Finding {
    pub answer: Value,
    pub reason: String,
    pub quotes: Vec<String>,
    #[serde(default)]
    pub settles: bool,
}

/// Why there is no answer.
#[derive(Debug, Clone, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum NoAnswer {
    NoTranscript,
    NotAsked,
    Refused(String),
    CutOff,
    Unparsable(String),
    OffSchema(String),
    /// The tokens that the server read, and the fewest that were sent.
    PromptCut([u64; 2]),
    PromptTooLong,
    RequestFailed(String),
    PartsDisagree,
}

impl fmt::Display for NoAnswer {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoTranscript => write!(out, "the session has no transcript"),
            Self::NotAsked => write!(out, "it has not been asked yet"),
            Self::Refused(words) => write!(out, "the model refused: {}", preview(words, 200)),
            Self::CutOff => write!(out, "the reply was cut off at its length limit; raise --answer-tokens"),
            Self::Unparsable(text) => write!(out, "the reply is not JSON: {}", preview(text, 200)),
            Self::OffSchema(fault) => write!(out, "the reply is off the schema: {}", preview(fault, 200)),
            Self::PromptCut([read, sent]) => write!(
                out,
                "the server cut the prompt: it read {} tokens of at least {}; give its window as --context-tokens",
                grouped(*read),
                grouped(*sent)
            ),
            Self::PromptTooLong => write!(out, "the prompt is too long for the server; lower --context-tokens"),
            Self::RequestFailed(why) => write!(out, "the request failed: {}", preview(why, 300)),
            Self::PartsDisagree => write!(out, "the session was split, and the answers for its parts disagree"),
        }
    }
}

impl NoAnswer {
    /// For a response that holds no completion.
    pub fn of_failure(status: u16, body: &str) -> Self {
        const TOO_LONG: [&str; 5] = [
            "context_length_exceeded",
            "exceed_context_size",
            "maximum context length",
            "maximum model length",
            "prompt is too long",
        ];
        if status == 413 || TOO_LONG.iter().any(|words| body.contains(words)) {
            return Self::PromptTooLong;
        }
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let message = [&json["error"]["message"], &json["message"], &json["error"]].into_iter().find_map(Value::as_str);
        Self::RequestFailed(format!("status {status}: {}", message.unwrap_or(body)))
    }
}

impl Reply {
    /// Nothing unless `body` is a chat completion.
    pub fn of_completion(id: &str, body: &Value) -> Option<Self> {
        let choice = body["choices"].get(0)?;
        let text = |value: &Value| value.as_str().map(String::from);
        let content = &choice["message"]["content"];
        let in_parts = || Some(content.as_array()?.iter().filter_map(|part| part["text"].as_str()).collect());
        Some(Self {
            id: id.into(),
            model: text(&body["model"]),
            content: text(content).or_else(in_parts),
            refusal: text(&choice["message"]["refusal"]).filter(|words| !words.is_empty()),
            finish_reason: text(&choice["finish_reason"]),
            // Some servers write 0 for what they did not count.
            input_tokens: body["usage"]["prompt_tokens"].as_u64().filter(|tokens| *tokens > 0),
            output_tokens: body["usage"]["completion_tokens"].as_u64(),
        })
    }

    pub fn finding(&self, request: &Request, question: &Question) -> Result<Finding, NoAnswer> {
        if let Some(read) = self.input_tokens.filter(|read| *read < request.fewest_tokens) {
            return Err(NoAnswer::PromptCut([read, request.fewest_tokens]));
        }
        match (&self.refusal, self.finish_reason.as_deref()) {
            (Some(words), _) => return Err(NoAnswer::Refused(words.clone())),
            (_, Some(reason @ ("content_filter" | "refusal"))) => return Err(NoAnswer::Refused(reason.into())),
            (_, Some("length" | "max_tokens")) => return Err(NoAnswer::CutOff),
            _ => {}
        }
        let content = self.content.as_deref().unwrap_or_default();
        let json = json_in(content).ok_or_else(|| NoAnswer::Unparsable(content.into()))?;
        let finding = Finding::deserialize(&json).map_err(|error| NoAnswer::OffSchema(error.to_string()))?;
        match json.is_object() && question.kind.admits(&finding.answer) {
            true => Ok(finding),
            false => Err(NoAnswer::OffSchema(format!("the answer is {}", finding.answer))),
        }
    }
}

/// A server that ignores the schema lets a model think aloud first, or wrap its one object in prose or a code fence.
fn json_in(content: &str) -> Option<Value> {
    let outermost = |text: &str| serde_json::from_str(text.get(text.find('{')?..=text.rfind('}')?)?).ok();
    let after_thought = content.split_once("</think>").map(|(_, rest)| rest);
    match serde_json::from_str(content) {
        Ok(json) => Some(json),
        Err(_) if after_thought.is_none() && content.trim_start().starts_with("<think>") => None,
        Err(_) => outermost(after_thought.unwrap_or(content)),
    }
}
