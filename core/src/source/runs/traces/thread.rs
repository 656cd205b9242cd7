//! Tells a request that goes on with a conversation from one that starts again, such as a retry or a chain's next step.

use itertools::Itertools;
use serde_json::json;

use crate::json::Json;
use crate::model::{Seen, Voice, identity};
use crate::source::runs::dialects::{Message, Role};

#[derive(Default)]
pub struct Thread {
    /// The digests of the latest request's instructions and prompts.
    prompts: Vec<i64>,
    /// How many replies a request has that goes on from it.
    replies: usize,
}

impl Thread {
    /// Takes the next request. False if it lacks, or has changed, something that was said before.
    pub fn goes_on_in(&mut self, request: &[Message]) -> bool {
        let is_prompt =
            |message: &&Message| matches!(message.role, Role::System | Role::User) && !message.text.is_empty();
        let prompts = request.iter().filter(is_prompt).map(|message| identity(&[message.text.trim()])).collect_vec();
        let replies = request.iter().filter(|message| message.role == Role::Assistant).count();
        // Where the server keeps the history, a request has only the results that are new.
        if replies == 0 && request.iter().all(|message| !message.results.is_empty() || message.role == Role::System) {
            return true;
        }
        let has_replies = replies >= self.replies || !is_only_text(request);
        let goes_on = self.replies == 0 || prompts.starts_with(&self.prompts) && has_replies;
        *self = Self { prompts, replies };
        goes_on
    }

    pub fn add_reply(&mut self) {
        self.replies += 1;
    }
}

fn is_only_text(request: &[Message]) -> bool {
    request.iter().all(|it| it.calls.is_empty() && it.results.is_empty() && !it.has_media && !it.has_unread_part)
}

/// The text of the marker before a request that starts again.
pub fn written(request: &[Message]) -> Option<String> {
    let role = |message: &Message| ["system", "user", "assistant", "tool"][message.role as usize];
    let messages = request.iter().map(|message| json!({"role": role(message), "content": message.text}));
    is_only_text(request).then(|| serde_json::Value::from_iter(messages).to_string())
}

/// What such a marker says that the model saw.
pub fn seen_in(marker: Option<&str>) -> Seen {
    let message = |message: Json| {
        let voice = match message.get("role").tag() {
            "system" => Voice::System,
            "assistant" => Voice::Model,
            _ => Voice::User,
        };
        (voice, message.get("content").text().unwrap_or_default().into())
    };
    marker.map_or(Seen::Unknown, |text| Seen::History(Json::embedded(text).items().into_iter().map(message).collect()))
}
