//! LangChain's messages, which have a type or a class in the place of a role.

use super::message::Message;
use super::roles::message_from;
use crate::value::Value;

/// The members of a message that are read here.
pub const KEYS: &[&str] = &["type", "id", "kwargs", "data", "status"];

/// A message is flat, or has its fields under `kwargs` beside the path of its class, or under `data`.
pub fn message(item: Value<'_>) -> Option<Message<'_>> {
    let [kind, class, kwargs, data] = item.pick(["type", "id", "kwargs", "data"]);
    let fields = Some(kwargs.or(data)).filter(|fields| fields.is_object()).unwrap_or(item);
    let name = class.items().last().unwrap_or(kind).tag().trim_end_matches("Chunk").trim_end_matches("Message");
    let role =
        Some(name.to_lowercase()).filter(|role| matches!(&**role, "human" | "ai" | "system" | "tool" | "function"))?;
    let [content, status] = fields.pick(["content", "status"]);
    let mut message = message_from(fields, &role).filter(|_| content.is_present())?;
    if status.is_string() {
        message.results.iter_mut().for_each(|result| result.is_error = Some(status.tag() == "error"));
    }
    Some(message)
}
