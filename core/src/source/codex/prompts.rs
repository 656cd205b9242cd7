//! Tells typed prompts from the text that Codex injects in the user's name.
//!
//! Both are `user` items. Only a typed one is repeated, by the event on the next line.

use std::borrow::Cow;

use super::item::Item;
use crate::json::Json;
use crate::source::texts::joined_text;

/// The prompt in an event that says what the user typed.
pub fn typed_text<'a>(event: &Item<'a>) -> Option<Cow<'a, str>> {
    match event.kind.tag() {
        "user_message" => Some(event.message.text().unwrap_or_default()),
        "item_completed" => {
            let [kind, content] = event.item.pick(["type", "content"]);
            (kind.tag() == "UserMessage").then(|| joined_text(content))
        }
        _ => None,
    }
}

/// True if a `user` item is the same prompt as the event beside it. The item may add the names of images.
pub fn are_twins(item: Json, typed: &str) -> bool {
    let text = joined_text(item.get("content"));
    !looks_injected(&text) || text.contains(typed)
}

/// All there is to go by in the oldest rollouts, which have no events.
pub fn looks_injected(text: &str) -> bool {
    const OPENINGS: [&str; 10] = [
        "<environment_context>",
        "# AGENTS.md",
        "<user_instructions>",
        "<subagent_notification>",
        "<turn_aborted>",
        "<recommended_plugins>",
        "<user_action>",
        "<skill>",
        "<user_shell_command>",
        "<hook_prompt ",
    ];
    OPENINGS.iter().any(|opening| text.trim_start().starts_with(opening))
}
