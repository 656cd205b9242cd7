//! Reads one message, in whichever dialect it is written.

mod message;
mod responses;
mod roles;
mod tags;

pub use message::{Answer, Message, Request, Role, owned, time_of};
pub use roles::{content_of, request_of};
pub use tags::half_tagged_reasoning;

use crate::json::Json;
pub use crate::source::usage::Usage;

/// Nothing if it is no message of any dialect.
pub fn message(item: Json) -> Option<Message> {
    if item.is_string() {
        return message(Some(Json::embedded(&item.text()?)).filter(|inner| inner.is_object())?);
    }
    roles::message(item).map(tags::unpack).or_else(|| responses::message(item))
}

/// A conversation's messages, each with its path in the record.
pub type Conversation = Vec<(String, Option<Message>)>;

/// The messages of a list, which may be held in a string.
pub fn conversation(path: &str, list: Json) -> Conversation {
    let text = list.text();
    let list = text.as_deref().map_or(list, Json::embedded);
    list.items().into_iter().enumerate().map(|(index, item)| (format!("{path}[{index}]"), message(item))).collect()
}
