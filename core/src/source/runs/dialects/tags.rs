//! Calls, results and reasoning that are only tags in a message's text.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, Value};

use super::message::{Answer, Message, Request, Role};
use super::roles::request_of;
use crate::json::Json;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("valid")
}

static THINKING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)\A\s*<think>(.*?)</think>\s*"));
/// A stop sequence may have cut off the last closing tag.
static JSON_CALL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)<tool_call>\s*(\{.*?\})\s*(?:</tool_call>|\z)"));
static XML_CALL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?s)(?:<tool_call>\s*)?<function=([\w.-]+)>(.*?)(?:</function>(?:\s*</tool_call>)?|\z)")
});
static PARAMETER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)<parameter=([\w.-]+)>\n?(.*?)\n?</parameter>"));
static RESPONSE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)<tool_response>\s*(.*?)\s*</tool_response>"));

/// False for most texts, which is quick to see.
#[inline(always)]
pub fn may_be_in(role: Role, text: &str) -> bool {
    match role {
        Role::Assistant => memchr::memchr(b'<', text.as_bytes()).is_some(),
        Role::User => text.trim_start().starts_with("<tool_response>"),
        Role::Tool => true,
        Role::System => false,
    }
}

#[inline]
pub fn unpack(message: &mut Message) {
    match message.role {
        role if !may_be_in(role, &message.text) => {}
        Role::Assistant => {
            unpack_reasoning(message);
            if message.calls.is_empty() {
                unpack_calls(message);
            }
        }
        Role::User => {
            message.results.extend(responses(&message.text));
            message.text = RESPONSE.replace_all(&message.text, "").trim().to_owned().into();
        }
        Role::Tool => {
            if let [Answer { call_id: None, text, .. }] = &message.results[..]
                && RESPONSE.is_match(text)
                && RESPONSE.replace_all(text, "").trim().is_empty()
            {
                message.results = responses(text);
            }
        }
        Role::System => {}
    }
}

/// Session ids go by what this gives, so any further reasoning is only taken out when the events are written.
fn unpack_reasoning(message: &mut Message) {
    if let Some(thinking) = THINKING.captures(&message.text).filter(|_| message.reasoning.is_empty()) {
        message.reasoning = thinking[1].trim().to_owned().into();
        message.text = message.text[thinking[0].len()..].to_owned().into();
    }
}

fn unpack_calls(message: &mut Message) {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| pattern("<tool_call>|<function="));
    if !OPENING.is_match(&message.text) {
        return;
    }
    let mut calls = Vec::new();
    let mut take = |call: Option<Request<'static>>, written: &Captures| match call {
        Some(call) => {
            calls.push(call);
            String::new()
        }
        None => written[0].to_owned(),
    };
    let text = JSON_CALL.replace_all(&message.text, |call: &Captures| {
        take(request_of(Json::embedded(&call[1])).map(Request::into_owned), call)
    });
    let text = XML_CALL.replace_all(&text, |call: &Captures| take(Some(xml_call(&call[1], &call[2])), call));
    if !calls.is_empty() {
        let text = text.trim().to_owned();
        (message.written_as, message.calls) = (Some(std::mem::replace(&mut message.text, text.into())), calls);
    }
}

fn xml_call(tool: &str, body: &str) -> Request<'static> {
    let parameters: Map<String, Value> =
        PARAMETER.captures_iter(body).map(|parameter| (parameter[1].to_owned(), parameter[2].into())).collect();
    let is_json = parameters.is_empty() && Json::embedded(body).is_object();
    let arguments = if is_json { body.trim().to_owned() } else { Value::from(parameters).to_string() };
    Request { tool: tool.to_owned().into(), arguments: arguments.into(), ..Request::default() }
}

fn responses(text: &str) -> Vec<Answer<'static>> {
    RESPONSE
        .captures_iter(text)
        .map(|response| Answer { text: response[1].to_owned().into(), ..Answer::default() })
        .collect()
}
