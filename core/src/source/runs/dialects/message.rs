//! The one form that every dialect's messages are read into.

use std::borrow::Cow;

use foldhash::HashMap;

use crate::json::Json;
use crate::model::{Sparse, time};
use crate::source::failures::Failure;
use crate::source::usage::{SideRequest, Usage};
use crate::value::Value;

/// The session ids of format version 2 take in these numbers, so they must never change.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Role {
    System = 0,
    #[default]
    User = 1,
    Assistant = 2,
    Tool = 3,
}

/// Its texts borrow from the record where they can.
#[derive(Debug, Clone, Default)]
pub struct Message<'a> {
    pub role: Role,
    pub text: Cow<'a, str>,
    pub reasoning: Cow<'a, str>,
    pub calls: Vec<Request<'a>>,
    pub results: Vec<Answer<'a>>,
    pub time: Option<i64>,
    pub model: Option<Cow<'a, str>>,
    pub usage: Sparse<Usage>,
    pub side_requests: Vec<SideRequest>,
    /// It is only a part of a reply, in a dialect that writes each call as a message.
    pub is_part: bool,
    /// If its calls were written in its text, all of that. Their results then come as the user's next message.
    pub written_as: Option<Cow<'a, str>>,
    /// It has an image, a sound or a document, which is not in its text.
    pub has_media: bool,
    /// Its data set says not to train on it.
    pub is_untrained: bool,
    /// It is a reply in a prompt, which the model was given and did not write.
    pub is_given: bool,
    /// What the model went on to say in the same reply, after each result of a tool that its provider ran.
    pub sequels: Vec<Message<'a>>,
    /// The harness marks it as its complaint about a reply that it could not parse.
    pub is_rejection: bool,
    /// It is in the user's turn, and the harness or the environment wrote it.
    pub is_aside: bool,
    /// It has a call or a block in a shape that no dialect knows.
    pub has_unread_part: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Request<'a> {
    pub id: Option<Cow<'a, str>>,
    pub tool: Cow<'a, str>,
    pub arguments: Cow<'a, str>,
    pub needs_no_result: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Answer<'a> {
    /// Without one, it answers the earliest call that is waiting.
    pub call_id: Option<Cow<'a, str>>,
    pub text: Cow<'a, str>,
    /// Absent where the dialect has no such flag.
    pub is_error: Option<bool>,
    pub exit_code: Option<i64>,
    pub failure: Option<Failure>,
    pub has_media: bool,
}

fn detached(text: Cow<str>) -> Cow<'static, str> {
    text.into_owned().into()
}

impl<'a> Answer<'a> {
    /// A result that says what `content` does.
    pub fn of(content: Message<'a>) -> Self {
        Self { text: content.text, has_media: content.has_media, ..Self::default() }
    }

    pub fn into_owned(self) -> Answer<'static> {
        Answer { call_id: self.call_id.map(detached), text: detached(self.text), ..self }
    }
}

impl Request<'_> {
    pub fn into_owned(self) -> Request<'static> {
        Request { id: self.id.map(detached), tool: detached(self.tool), arguments: detached(self.arguments), ..self }
    }

    /// True if this is `other` listed again. Some providers give different calls one id, so that alone is not enough.
    fn repeats(&self, other: &Self) -> bool {
        let parsed = |request: &Self| {
            Some(Json::embedded(&request.arguments)).filter(|json| json.is_set()).map(Json::content_hash)
        };
        let has_same_arguments =
            || self.arguments == other.arguments || parsed(self).is_some_and(|own| Some(own) == parsed(other));
        self.id.is_some() && self.id == other.id && self.tool == other.tool && has_same_arguments()
    }
}

impl<'a> Message<'a> {
    /// The message with texts of its own, so that it can outlive its record.
    pub fn into_owned(self) -> Message<'static> {
        Message {
            text: detached(self.text),
            reasoning: detached(self.reasoning),
            calls: self.calls.into_iter().map(Request::into_owned).collect(),
            results: self.results.into_iter().map(Answer::into_owned).collect(),
            model: self.model.map(detached),
            written_as: self.written_as.map(detached),
            sequels: self.sequels.into_iter().map(Message::into_owned).collect(),
            ..self
        }
    }

    /// Its calls, each once. A message may list a call both among its content and among its `tool_calls`.
    #[inline(always)]
    pub fn distinct_calls(&self) -> impl Iterator<Item = &Request<'a>> {
        let mut latest_with_id = (self.calls.len() > 1).then(HashMap::default);
        self.calls.iter().filter(move |call| {
            let earlier = latest_with_id.as_mut().and_then(|latest| latest.insert(call.id.as_deref(), *call));
            earlier.is_none_or(|earlier| !call.repeats(earlier))
        })
    }

    #[inline(always)]
    pub fn new(role: Role, text: impl Into<Cow<'a, str>>) -> Self {
        Self { role, text: text.into(), ..Self::default() }
    }

    /// Text that the harness or the environment gave the model in the user's turn.
    pub fn aside(text: impl Into<Cow<'a, str>>, time: Option<i64>) -> Self {
        Self { time, is_aside: true, ..Self::new(Role::User, text) }
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.reasoning.is_empty() && self.calls.is_empty() && self.results.is_empty()
    }

    /// Takes in a further part of the same reply.
    pub fn joined(mut self, part: Self) -> Self {
        for (text, more) in [(&mut self.text, part.text), (&mut self.reasoning, part.reasoning)] {
            append_text(text, more);
        }
        self.calls.extend(part.calls);
        self.results.extend(part.results);
        self.sequels.extend(part.sequels);
        (self.has_media, self.is_part) = (self.has_media || part.has_media, false);
        self.has_unread_part |= part.has_unread_part;
        self
    }

    pub fn of_call(request: Request<'a>) -> Self {
        Self { role: Role::Assistant, calls: vec![request], is_part: true, ..Self::default() }
    }

    pub fn of_result(answer: Answer<'a>) -> Self {
        Self { role: Role::Tool, results: vec![answer], ..Self::default() }
    }
}

/// Adds a paragraph.
#[inline]
pub fn append_text<'a>(text: &mut Cow<'a, str>, more: Cow<'a, str>) {
    if text.is_empty() {
        *text = more;
    } else if !more.is_empty() {
        text.to_mut().extend(["\n\n", &more]);
    }
}

/// A string that is not empty, or any other value as its JSON.
#[inline(always)]
pub fn owned<'a, T: From<Cow<'a, str>>>(value: impl Into<Value<'a>>) -> Option<T> {
    value.into().text_or_raw().filter(|text| !text.is_empty()).map(T::from)
}

/// RFC 3339, or seconds since 1970. A time without a zone is taken as UTC, since its writer's zone is not recorded.
pub fn time_of<'a>(value: impl Into<Value<'a>>) -> Option<i64> {
    let value = value.into();
    if let Some(seconds) = value.number() {
        return time::from_millis((seconds * 1e3) as i64);
    }
    let text = value.text()?;
    time::parse(&text).or_else(|| time::parse(&format!("{text}Z")))
}
