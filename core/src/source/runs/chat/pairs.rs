//! Rows that have a text and its answer in the place of a list of messages.

use std::sync::LazyLock;

use regex::Regex;

use crate::source::runs::dialects::{self, Conversation, Message, Role, owned};
use crate::value::Value;

/// Alpaca's instruction with its input, after the earlier exchanges that LLaMA-Factory adds.
pub fn alpaca<'a>(instruction: Value<'a>, input: Value<'a>, history: Value<'a>) -> Option<Conversation<'a>> {
    let earlier = history.items().flat_map(|pair| pair.items().zip([Role::User, Role::Assistant]));
    let mut conversation: Conversation =
        earlier.map(|(text, role)| (".history".into(), text.text().map(|text| Message::new(role, text)))).collect();
    let mut prompt = instruction.text()?;
    dialects::append_text(&mut prompt, owned(input).unwrap_or_default());
    conversation.push((".instruction".into(), Some(Message::new(Role::User, prompt))));
    Some(conversation)
}

/// A whole conversation in one text, as in Anthropic's preference data.
pub fn written_out<'a>(path: &'a str, text: &str) -> Option<Conversation<'a>> {
    static SPEAKER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\n\n(Human|Assistant): ?").expect("valid"));
    let roles =
        SPEAKER.captures_iter(text).map(|speaker| if &speaker[1] == "Human" { Role::User } else { Role::Assistant });
    let messages = roles
        .zip(SPEAKER.split(text).skip(1))
        .map(|(role, text)| (path.into(), Some(Message::new(role, text.to_owned()))));
    text.starts_with("\n\nHuman:").then(|| messages.collect())
}
