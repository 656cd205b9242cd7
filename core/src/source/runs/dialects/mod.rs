//! Reads one message, in whichever dialect it is written, from JSON or from Arrow.

mod langchain;
mod message;
mod responses;
mod roles;
mod tags;
mod usual;

use std::borrow::Cow;
use std::fmt;

pub use message::{Answer, Message, Request, Role, append_text, owned, time_of};
pub use roles::{add_calls, content_of, request_of};
pub use usual::{Bare, UsualList};

use crate::json::Json;
pub use crate::source::usage::Usage;
use crate::value::Value;

/// Nothing if it is no message of any dialect.
#[inline]
pub fn message<'a>(item: impl Into<Value<'a>>) -> Option<Message<'a>> {
    let (item, mut message) = (item.into(), Message::default());
    match roles::read(item, &mut message) {
        Some(()) => tags::unpack(&mut message),
        None => return without_role(item),
    }
    Some(message)
}

fn without_role(item: Value<'_>) -> Option<Message<'_>> {
    match item.text() {
        Some(text) => message_in(&text),
        None => langchain::message(item).or_else(|| responses::message(item)),
    }
}

/// A reply that is only its text.
pub fn reply_of(text: Cow<str>) -> Message {
    let mut reply = Message::new(Role::Assistant, text);
    tags::unpack(&mut reply);
    reply
}

fn message_in(text: &str) -> Option<Message<'static>> {
    message(Some(Json::embedded(text)).filter(|inner| inner.is_object())?).map(Message::into_owned)
}

/// True for a path within a message that some dialect reads. A columnar file need not decode the others.
pub fn reads_leaf(path: &[&str]) -> bool {
    match path {
        [] => true,
        ["tool_calls", "type"] => false,
        [key, ..] => roles::KEYS.into_iter().chain([responses::KEYS, langchain::KEYS]).any(|keys| keys.contains(key)),
    }
}

/// Where a message is in its record, such as `.messages[3]`. It is only written out if a locator needs it.
#[derive(Clone)]
pub struct Path<'a> {
    start: Cow<'a, str>,
    index: Option<usize>,
}

impl<'a> Path<'a> {
    fn of_item(list: &'a str, index: usize) -> Self {
        Self { start: list.into(), index: Some(index) }
    }

    pub fn is_in(&self, list: &str) -> bool {
        self.start == list
    }
}

impl<'a, T: Into<Cow<'a, str>>> From<T> for Path<'a> {
    fn from(whole: T) -> Self {
        Self { start: whole.into(), index: None }
    }
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.start)?;
        self.index.map_or(Ok(()), |index| write!(out, "[{index}]"))
    }
}

/// A conversation's messages, each with its path in the record.
pub type Conversation<'a> = Vec<(Path<'a>, Option<Message<'a>>)>;

/// The messages of the list at `path`, which may be held in a string.
pub fn conversation<'a>(path: &'a str, list: impl Into<Value<'a>>) -> Conversation<'a> {
    let (list, at) = (list.into(), |index| Path::of_item(path, index));
    if let Some(usual) = UsualList::of(path, list) {
        return usual.indexes().map(|index| (at(index), usual.message(index))).collect();
    }
    if list.is_array() {
        return list.items().enumerate().map(|(index, item)| (at(index), message(item))).collect();
    }
    let held = list.text().or_else(|| as_list_of_structs(list).map(Into::into)).unwrap_or_default();
    let items = Json::embedded(&held).items().into_iter().enumerate();
    items.map(|(index, item)| (at(index), message(item).map(Message::into_owned))).collect()
}

/// Says that the replies in a `prompt` are examples or history, and not this attempt's.
pub fn mark_as_given(prompt: &mut [(Path, Option<Message>)]) {
    let last_request = prompt.iter().rposition(|(_, it)| it.as_ref().is_some_and(|it| it.role != Role::Assistant));
    prompt[..last_request.unwrap_or(0)].iter_mut().flat_map(|(_, it)| it).for_each(|message| message.is_given = true);
}

/// The messages of the list at `path` or, if it has none, its text as one message.
pub fn messages_or_text<'a>(path: &'a str, value: impl Into<Value<'a>>, role: Role) -> Conversation<'a> {
    let value = value.into();
    let listed = conversation(path, value);
    if value.is_array() || listed.iter().any(|(_, message)| message.is_some()) {
        return listed;
    }
    let as_text = || {
        Some(if role == Role::Assistant {
            reply_of(owned(value)?)
        } else {
            Message::new(role, owned::<Cow<str>>(value)?)
        })
    };
    Vec::from_iter(message(value).or_else(as_text).map(|message| (path.into(), Some(message))))
}

/// The JSON of messages that are written as a list of roles beside a list of contents, as `datasets` has them.
fn as_list_of_structs(lists: Value) -> Option<String> {
    let [role, from] = lists.pick(["role", "from"]);
    let mut messages =
        vec![serde_json::Map::new(); Some(role.or(from)).filter(|roles| roles.is_array())?.items().len()];
    lists.json().for_each_member(|key, list| {
        messages
            .iter_mut()
            .zip(list.items())
            .for_each(|(message, value)| _ = message.insert(key.into(), value.to_value()));
    });
    serde_json::to_string(&messages).ok()
}
