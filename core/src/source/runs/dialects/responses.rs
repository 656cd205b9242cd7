//! The items of OpenAI's Responses API that have no role.

use super::message::{Answer, Message, Request, Role, owned};
use super::roles::{content_of, request_of};
use crate::value::{Value, value_record};

value_record!(Item { kind = "type", id, call_id, output, summary, content, action });

/// The members of an item that are read here, beside those of a call.
pub const KEYS: &[&str] = Item::KEYS;

pub fn message(item: Value<'_>) -> Option<Message<'_>> {
    let Item { kind, id, call_id, output, summary, content, action } = Item::of(item);
    let kind = kind.tag();
    if kind == "reasoning" {
        let texts = [content, summary].map(|parts| content_of(parts).text);
        let reasoning = texts.into_iter().find(|text| !text.is_empty()).unwrap_or_default();
        return Some(Message { role: Role::Assistant, reasoning, is_part: true, ..Message::default() });
    }
    if kind.ends_with("_call_output") {
        return Some(Message::of_result(Answer { call_id: owned(call_id), ..Answer::of(content_of(output)) }));
    }
    let built_in = kind.strip_suffix("_call")?;
    let of_built_in = || Request {
        id: owned(call_id.or(id)),
        tool: built_in.into(),
        arguments: owned(action).unwrap_or_default(),
        ..Request::default()
    };
    // Without a `call_id`, the provider ran it and nothing answers it.
    let request = Request { needs_no_result: !call_id.is_set(), ..request_of(item).unwrap_or_else(of_built_in) };
    Some(Message::of_call(request))
}
