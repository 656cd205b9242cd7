//! Messages that have a role: OpenAI's, Anthropic's and ShareGPT's, and the forms that Inspect and OpenTelemetry derive.
//!
//! They are read together, because data sets mix them within one message.

use super::message::{Answer, Message, Request, Role, owned, time_of};
use crate::json::{Json, json_record};
use crate::source::usage::{Usage, UsageFields};

/// A result's content can hold results. Past this depth it stays JSON, since following it could overflow the stack.
const MOST_NESTED_RESULTS: usize = 16;

json_record!(Fields {
    role,
    from,
    content,
    value,
    text,
    system_prompt,
    parts,
    reasoning_content,
    reasoning,
    tool_calls,
    function_call,
    tool_call_id,
    tool_call_ids,
    is_error,
    usage,
    model,
    timestamp,
});
json_record!(Block { kind = "type", text, content, thinking, reasoning, id, tool_use_id, is_error, response, result });

pub fn message(item: Json) -> Option<Message> {
    let fields = Fields::from(item);
    let content = fields.content.or(fields.value).or(fields.parts).or(fields.text).or(fields.system_prompt);
    let mut message = content_of(content);
    message.role = match fields.role.or(fields.from).tag().to_lowercase().as_str() {
        "system" | "developer" => Role::System,
        "user" | "human" => Role::User,
        "assistant" | "gpt" | "ai" | "model" | "agent" | "bot" | "chatgpt" => Role::Assistant,
        "tool" | "function" | "observation" | "ipython" | "environment" | "function_response" | "tool_response" => {
            Role::Tool
        }
        "function_call" | "tool_call" => return Some(written_calls(message.text)),
        _ => return None,
    };
    if message.role == Role::Tool && message.results.is_empty() {
        let call_id = fields.tool_call_ids.items().first().map_or(fields.tool_call_id, |id| *id);
        let (text, is_error) = (std::mem::take(&mut message.text), fields.is_error.boolean());
        message.results.push(Answer { call_id: owned(call_id), text, is_error, ..Answer::default() });
    }
    // Parquet cannot hold arguments of many shapes, so data sets keep the calls as a string.
    let held = fields.tool_calls.text();
    let calls = held.as_deref().map_or(fields.tool_calls, Json::embedded).items();
    message.calls.extend(calls.into_iter().chain([fields.function_call]).filter_map(request_of));
    append(&mut message.reasoning, fields.reasoning_content.or(fields.reasoning));
    let usage = UsageFields::from(fields.usage);
    Some(Message {
        time: time_of(fields.timestamp),
        model: owned(fields.model),
        usage: Usage::of_fields(&usage),
        side_requests: usage.side_requests(),
        ..message
    })
}

/// ShareGPT writes a call, or a list of them, as JSON in a message of its own.
fn written_calls(text: String) -> Message {
    let json = Json::embedded(&text);
    let calls: Vec<Request> = json.items().into_iter().chain([json]).filter_map(request_of).collect();
    // One that does not parse was still a call, and its result follows.
    let calls = if calls.is_empty() { vec![Request { arguments: text.clone(), ..Request::default() }] } else { calls };
    Message { role: Role::Assistant, calls, is_part: true, ..Message::default() }
}

pub fn request_of(call: Json) -> Option<Request> {
    let [id, call_id, function, name, arguments, input, parameters] =
        call.pick(["id", "call_id", "function", "name", "arguments", "input", "parameters"]);
    let [inner_name, inner_arguments] = function.pick(["name", "arguments"]);
    Some(Request {
        id: owned(call_id.or(id)),
        tool: inner_name.or(name).or(function).filled()?.into(),
        arguments: owned(inner_arguments.or(arguments).or(input).or(parameters)).unwrap_or_default(),
        needs_no_result: false,
    })
}

/// Reads content that is a string or a list of blocks. Images and sound are left out.
pub fn content_of(content: Json) -> Message {
    content_within(content, MOST_NESTED_RESULTS)
}

fn content_within(content: Json, levels: usize) -> Message {
    let mut message = Message::default();
    let items = content.items();
    let is_block = |item: &Json| item.is_string() || item.pick(["type", "text"]).iter().any(|value| value.is_string());
    if levels == 0 || !content.is_array() || !items.iter().all(is_block) {
        // A tool's result may be any JSON.
        message.text = owned(content).unwrap_or_default();
        return message;
    }
    for item in items {
        let block = Block::from(item);
        let answer = |call_id: Json, content: Json, is_error| Answer {
            call_id: owned(call_id),
            text: content_within(content, levels - 1).text,
            is_error,
            ..Answer::default()
        };
        match block.kind.tag() {
            "thinking" | "reasoning" => {
                append(&mut message.reasoning, block.thinking.or(block.reasoning).or(block.text).or(block.content))
            }
            "tool_use" | "tool_call" | "server_tool_use" => {
                message.calls.extend(request_of(item));
                // A tool that the provider ran has its result in the same block.
                message.results.extend(block.result.is_set().then(|| answer(block.id, block.result, None)));
            }
            "tool_call_response" => message.results.push(answer(block.id, block.response.or(block.result), None)),
            kind if kind.ends_with("tool_result") => {
                message.results.push(answer(block.tool_use_id, block.content, Some(block.is_error.is_true())))
            }
            _ => append(&mut message.text, block.text.or(block.content).or(item)),
        }
    }
    message
}

fn append(text: &mut String, more: Json) {
    if let Some(more) = more.filled() {
        text.push_str(if text.is_empty() { "" } else { "\n\n" });
        text.push_str(&more);
    }
}
