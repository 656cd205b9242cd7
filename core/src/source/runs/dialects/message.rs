//! The one form that every dialect's messages are read into.

use foldhash::HashMap;

use crate::json::Json;
use crate::model::time;
use crate::source::failures::Failure;
use crate::source::usage::{SideRequest, Usage};

/// The session ids of format version 2 take in these numbers, so they must never change.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Role {
    System = 0,
    #[default]
    User = 1,
    Assistant = 2,
    Tool = 3,
}

#[derive(Debug, Clone, Default)]
pub struct Message {
    pub role: Role,
    pub text: String,
    pub reasoning: String,
    pub calls: Vec<Request>,
    pub results: Vec<Answer>,
    pub time: Option<i64>,
    pub model: Option<String>,
    pub usage: Usage,
    pub side_requests: Vec<SideRequest>,
    /// It is only a part of a reply, in a dialect that writes each call as a message.
    pub is_part: bool,
    /// Its calls were written in its text, so their results come as the user's next message.
    pub has_calls_in_text: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Request {
    pub id: Option<String>,
    pub tool: String,
    pub arguments: String,
    pub needs_no_result: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Answer {
    /// Without one, it answers the earliest call that is waiting.
    pub call_id: Option<String>,
    pub text: String,
    /// Absent where the dialect has no such flag.
    pub is_error: Option<bool>,
    pub exit_code: Option<i64>,
    pub failure: Option<Failure>,
}

impl Request {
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

impl Message {
    /// Its calls, each once. A message may list a call both among its content and among its `tool_calls`.
    pub fn distinct_calls(&self) -> impl Iterator<Item = &Request> {
        let mut latest_with_id = HashMap::default();
        self.calls.iter().filter(move |call| {
            latest_with_id.insert(call.id.as_deref(), *call).is_none_or(|earlier| !call.repeats(earlier))
        })
    }

    pub fn new(role: Role, text: impl Into<String>) -> Self {
        Self { role, text: text.into(), ..Self::default() }
    }

    pub fn of_call(request: Request) -> Self {
        Self { role: Role::Assistant, calls: vec![request], is_part: true, ..Self::default() }
    }

    pub fn of_result(answer: Answer) -> Self {
        Self { role: Role::Tool, results: vec![answer], ..Self::default() }
    }
}

/// A string that is not empty, or any other value as its JSON.
pub fn owned<T: From<String>>(value: Json) -> Option<T> {
    value.text_or_raw().filter(|text| !text.is_empty()).map(|text| text.into_owned().into())
}

/// RFC 3339, or seconds since 1970. A time without a zone is taken as UTC, since its writer's zone is not recorded.
pub fn time_of(value: Json) -> Option<i64> {
    if let Some(seconds) = value.number() {
        return time::from_millis((seconds * 1e3) as i64);
    }
    let text = value.text()?;
    time::parse(&text).or_else(|| time::parse(&format!("{text}Z")))
}
