//! Messages that have a role: OpenAI's, Anthropic's, Gemini's and ShareGPT's, and the forms that Inspect and OpenTelemetry derive.
//!
//! They are read together, because data sets mix them within one message.

use std::borrow::Cow;

use super::message::{Answer, Message, Request, Role, append_text, owned, time_of};
use crate::json::Json;
use crate::source::briefings::without_nulls;
use crate::source::usage::{Usage, UsageFields};
use crate::value::{Column, Value, value_record};

/// A result's content can hold results. Past this depth it stays JSON, since following it could overflow the stack.
const MOST_NESTED_RESULTS: usize = 16;

value_record!(Fields {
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
    thinking,
    thinking_blocks,
    reasoning_details,
    images,
    weight,
    step_loss_mask,
    loss_weight,
    train,
    training,
    loss,
    masked,
    channel,
    refusal,
    camel_calls = "toolCalls",
    function_calls,
    tool_call,
    camel_call_id = "toolCallId",
    camel_is_error = "isError",
    additional_kwargs,
    invalid_tool_calls,
});
value_record!(Block {
    kind = "type",
    text,
    content,
    thinking,
    reasoning,
    summary,
    redacted,
    id,
    tool_use_id,
    is_error,
    response,
    result,
    output,
    refusal,
    citations,
    camel_call_id = "toolCallId",
});
value_record!(CallFields {
    id,
    call_id,
    function,
    name,
    arguments,
    args,
    input,
    parameters,
    camel_id = "toolCallId",
    camel_name = "toolName",
    tool_name,
    tool,
});
value_record!(Function { name, arguments });
value_record!(GeminiPart {
    thought,
    call = "functionCall",
    function_call,
    response = "functionResponse",
    function_response,
    inline = "inlineData",
    inline_data,
    file = "fileData",
    file_data,
});

/// The types of the blocks that hold no text.
#[rustfmt::skip]
const MEDIA: &[&str] = &[
    "image", "image_url", "input_image", "audio", "audio_url", "input_audio", "video", "video_url", "file", "input_file",
    "document", "blob", "uri",
];

/// The types of the blocks that say nothing.
const BLANK: &[&str] = &["redacted_thinking", "step-start", "cache_point", "text", "input_text", "output_text"];

/// The members of a message that are read here.
pub const KEYS: [&[&str]; 2] = [Fields::KEYS, CallFields::KEYS];

enum Author {
    Of(Role),
    /// ShareGPT writes a call, or a list of them, as JSON in a message of its own.
    Calls,
}

#[inline(always)]
fn author_named(name: &str) -> Option<Author> {
    Some(Author::Of(match name {
        "system" | "developer" => Role::System,
        "user" | "human" => Role::User,
        "assistant" | "gpt" | "ai" | "model" | "agent" | "bot" | "chatgpt" => Role::Assistant,
        "tool" | "function" | "observation" | "ipython" | "environment" | "function_response" | "tool_response"
        | "toolResult" => Role::Tool,
        "function_call" | "tool_call" => return Some(Author::Calls),
        _ => return None,
    }))
}

/// Nothing unless it is a role's name as that is usually written.
#[inline(always)]
pub fn role_of(name: Value) -> Option<Role> {
    if let Some(Author::Of(role)) = author_named(name.tag()) { Some(role) } else { None }
}

/// Fills an empty `message`, since a move of one takes as long as reading it. Nothing if `item` has no known role.
#[inline(always)]
pub fn read<'a>(item: Value<'a>, message: &mut Message<'a>) -> Option<()> {
    let fields = Fields::of(item);
    read_fields(&fields, fields.role.or(fields.from).tag(), message)
}

/// For a message that says its role in another way.
pub fn message_from<'a>(item: Value<'a>, role: &str) -> Option<Message<'a>> {
    let mut message = Message::default();
    read_fields(&Fields::of(item), role, &mut message).map(|()| message)
}

/// The columns of a table's messages, where those have only the usual four of the members that are read here.
#[derive(Clone, Copy)]
pub struct UsualColumns<'a>([Option<&'a Column>; 4]);

impl<'a> UsualColumns<'a> {
    pub fn of(messages: &'a Column) -> Option<Self> {
        let mut usual = [None; 4];
        for member in messages.members()? {
            match member.name() {
                "role" => usual[0] = Some(member),
                "content" => usual[1] = Some(member),
                "tool_calls" => usual[2] = Some(member),
                "tool_call_id" => usual[3] = Some(member),
                other if Fields::KEYS.contains(&other) => return None,
                _ => {}
            }
        }
        Some(Self(usual))
    }

    /// Does what [`read`] does. The compiler sees that the other members are absent, and leaves out their code.
    #[inline(always)]
    pub fn read(self, row: usize, message: &mut Message<'a>) -> Option<()> {
        let (role, content) = (self.role(row), self.content(row));
        let (tool_calls, tool_call_id) = (self.calls(row), self.call_id(row));
        read_fields(&Fields { role, content, tool_calls, tool_call_id, ..Fields::default() }, role.tag(), message)
    }

    #[inline(always)]
    pub fn role(self, row: usize) -> Value<'a> {
        self.cell(0, row)
    }

    #[inline(always)]
    pub fn content(self, row: usize) -> Value<'a> {
        self.cell(1, row)
    }

    #[inline(always)]
    pub fn calls(self, row: usize) -> Value<'a> {
        self.cell(2, row)
    }

    #[inline(always)]
    pub fn call_id(self, row: usize) -> Value<'a> {
        self.cell(3, row)
    }

    #[inline(always)]
    fn cell(self, place: usize, row: usize) -> Value<'a> {
        match self.0[place] {
            Some(column) => column.value(row),
            None => Value::Absent,
        }
    }
}

#[inline(always)]
fn read_fields<'a>(fields: &Fields<'a>, name: &str, message: &mut Message<'a>) -> Option<()> {
    let author = author_named(name).or_else(|| author_named(&name.to_lowercase()))?;
    let content = fields.content.or(fields.value).or(fields.parts).or(fields.text).or(fields.system_prompt);
    match content.text() {
        Some(text) => message.text = text,
        None if content.is_set() => *message = content_within(content, MOST_NESTED_RESULTS),
        None => {}
    }
    let Author::Of(role) = author else {
        *message = written_calls(&message.text);
        return Some(());
    };
    if role == Role::Assistant && !message.results.is_empty() {
        *message = in_sequels(content);
    }
    message.role = role;
    append(&mut message.text, fields.refusal);
    // Harmony writes each part of a reply as a message.
    if role == Role::Assistant && fields.channel.tag() == "analysis" {
        (message.reasoning, message.is_part) = (std::mem::take(&mut message.text), true);
    }
    message.has_unread_part &= role != Role::Tool;
    if role == Role::Tool && message.results.is_empty() {
        let listed_id = fields.tool_call_ids.is_set().then(|| fields.tool_call_ids.items().next()).flatten();
        let call_id = listed_id.unwrap_or(fields.tool_call_id.or(fields.camel_call_id));
        let (text, is_error, has_media) =
            (std::mem::take(&mut message.text), fields.is_error.or(fields.camel_is_error).boolean(), message.has_media);
        message.results = vec![Answer { call_id: owned(call_id), text, is_error, has_media, ..Answer::default() }];
    }
    let calls = fields.tool_calls.or(fields.camel_calls).or(fields.function_calls).or(fields.tool_call);
    add_calls(message, calls);
    add_calls(message, fields.function_call);
    add_calls(message, fields.invalid_tool_calls);
    // LangChain keeps the provider's own form here, and it is the only one in its older messages.
    if fields.additional_kwargs.is_set() && message.calls.is_empty() {
        let [several, one] = fields.additional_kwargs.pick(["tool_calls", "function_call"]);
        add_calls(message, several.or(one));
    }
    append(&mut message.reasoning, fields.reasoning_content.or(fields.reasoning));
    // Where a message has its reasoning in several of these, they say the same.
    let more_reasoning = fields.thinking_blocks.or(fields.reasoning_details).or(fields.thinking);
    if more_reasoning.is_set() && message.reasoning.is_empty() {
        append(&mut message.reasoning, more_reasoning);
        more_reasoning.items().for_each(|block| append(&mut message.reasoning, thought_in(&Block::of(block))));
    }
    let weight = fields.weight.or(fields.step_loss_mask).or(fields.loss_weight).or(fields.train).or(fields.training);
    message.is_untrained = weight.is_set() && (weight.number() == Some(0.0) || weight.boolean() == Some(false))
        || fields.loss.boolean() == Some(false)
        || fields.masked.boolean() == Some(true);
    message.has_media |= fields.images.is_set() && fields.images.items().len() > 0;
    if fields.usage.is_set() {
        let usage = UsageFields::from(fields.usage.json());
        (message.usage, message.side_requests) = (Usage::of_fields(&usage).into(), usage.side_requests());
    }
    if fields.timestamp.is_set() || fields.model.is_set() {
        (message.time, message.model) = (time_of(fields.timestamp), owned(fields.model));
    }
    Some(())
}

/// A reply that holds results, cut after each of those that something else follows.
#[cold]
fn in_sequels(content: Value<'_>) -> Message<'_> {
    let blocks: Vec<Value> = content.items().collect();
    let is_result = |block: &Value| block.get("type").tag().ends_with("tool_result");
    let pieces = blocks.chunk_by(|before, block| !is_result(before) || is_result(block));
    let mut pieces =
        pieces.map(|piece| Message { role: Role::Assistant, ..of_blocks(piece.iter().copied(), MOST_NESTED_RESULTS) });
    let first = pieces.next().unwrap_or_default();
    Message { sequels: pieces.collect(), ..first }
}

/// Reads one call or a list of them. Parquet cannot hold arguments of many shapes, so either may be held in a string.
#[inline(always)]
pub fn add_calls<'a>(message: &mut Message<'a>, calls: Value<'a>) {
    if calls.is_array() {
        calls.items().for_each(|call| add_call(message, call));
    } else if calls.is_set() {
        add_call(message, calls);
    }
}

fn add_call<'a>(message: &mut Message<'a>, call: Value<'a>) {
    if let Some(held) = call.text() {
        let json = Json::embedded(&held);
        let mut inner = Message::default();
        add_calls(&mut inner, Some(json).filter(|json| !json.is_string()).unwrap_or_default().into());
        message.calls.extend(inner.calls.into_iter().map(|call| -> Request<'a> { call.into_owned() }));
        message.has_unread_part |= inner.has_unread_part || json.raw().is_none() && !matches!(held.trim(), "" | "None");
    } else if let Some(request) = request_of(call) {
        message.calls.push(request);
    } else {
        // A struct whose members are all null is a column's way to have no call.
        call.for_each_member(|key, value| message.has_unread_part |= key != "type" && has_content(value));
    }
}

fn has_content(value: Value) -> bool {
    let mut has_member = false;
    value.for_each_member(|_, member| has_member |= member.text_or_raw().is_some_and(|text| !text.is_empty()));
    has_member || !value.is_object() && value.text_or_raw().is_some_and(|text| !text.is_empty())
}

fn written_calls(text: &str) -> Message<'static> {
    let json = Json::embedded(text);
    let mut calls: Vec<Request> =
        json.items().into_iter().chain([json]).filter_map(request_of).map(Request::into_owned).collect();
    // One that does not parse was still a call, and its result follows.
    if calls.is_empty() {
        calls.push(Request { arguments: text.to_owned().into(), ..Request::default() });
    }
    Message { role: Role::Assistant, calls, is_part: true, ..Message::default() }
}

#[inline]
pub fn request_of<'a>(call: impl Into<Value<'a>>) -> Option<Request<'a>> {
    let call = call.into();
    if let Some([id, function]) = call.exactly(["id", "function"])
        && let Some([name, arguments]) = function.exactly(["name", "arguments"])
    {
        // Here too, the compiler leaves out the code for the other members.
        return request_in(CallFields { id, ..CallFields::default() }, Function { name, arguments });
    }
    let call = CallFields::of(call);
    let function = Function::of(call.function);
    request_in(call, function)
}

#[inline(always)]
fn request_in<'a>(call: CallFields<'a>, inner: Function<'a>) -> Option<Request<'a>> {
    let CallFields { id, call_id, function, name, arguments, args, input, parameters, .. } = call;
    let Function { name: inner_name, arguments: inner_arguments } = inner;
    Some(Request {
        id: owned(call_id.or(call.camel_id).or(id)),
        tool: inner_name.or(name).or(call.camel_name).or(call.tool_name).or(call.tool).or(function).filled()?,
        arguments: arguments_in(inner_arguments.or(arguments).or(args).or(input).or(parameters)).unwrap_or_default(),
        needs_no_result: false,
    })
}

/// In a column of structs, each call has the arguments of every other one, as nulls.
#[inline(always)]
fn arguments_in(arguments: Value<'_>) -> Option<Cow<'_, str>> {
    let is_struct = matches!(arguments, Value::Nested(..)) && arguments.is_object();
    if is_struct { Some(without_nulls(arguments.json().to_value()).to_string().into()) } else { owned(arguments) }
}

/// Where a block is `redacted`, its reasoning is cipher text, and only its summary has words.
fn thought_in<'a>(block: &Block<'a>) -> Value<'a> {
    match block.redacted.boolean() {
        Some(true) => block.summary,
        _ => block.thinking.or(block.reasoning).or(block.text).or(block.content).or(block.summary),
    }
}

/// Reads content that is a string or a list of blocks.
#[inline(always)]
pub fn content_of<'a>(content: impl Into<Value<'a>>) -> Message<'a> {
    let content = content.into();
    match content.text() {
        Some(text) => Message { text, ..Message::default() },
        None => content_within(content, MOST_NESTED_RESULTS),
    }
}

fn content_within<'a>(content: Value<'a>, levels: usize) -> Message<'a> {
    let items = content.items();
    let is_block = |item: Value| {
        item.is_string()
            || item.pick(["type", "text"]).iter().any(|value| value.is_string())
            || GeminiPart::KEYS.iter().any(|key| item.get(key).is_object())
    };
    if levels == 0 || !content.is_array() || !items.clone().all(is_block) {
        // A tool's result may be any JSON.
        return Message { text: owned(content).unwrap_or_default(), ..Message::default() };
    }
    of_blocks(items, levels)
}

fn of_blocks<'a>(items: impl Iterator<Item = Value<'a>>, levels: usize) -> Message<'a> {
    let (mut message, mut unknown_blocks, mut follows_citation) = (Message::default(), Vec::new(), false);
    for item in items {
        let block = Block::of(item);
        // A cited phrase is a block of its own, in the middle of a sentence.
        let is_cited = block.citations.is_set() && block.citations.items().len() > 0;
        let goes_on = std::mem::replace(&mut follows_citation, is_cited) || is_cited;
        let answer = |call_id: Value<'a>, content, is_error| Answer {
            call_id: owned(call_id),
            is_error,
            ..Answer::of(content_within(content, levels - 1))
        };
        match block.kind.tag() {
            "thinking" | "reasoning" => append(&mut message.reasoning, thought_in(&block)),
            "text" if goes_on => message.text.to_mut().push_str(&block.text.text().unwrap_or_default()),
            "" if !item.is_string() => add_gemini_part(&mut message, GeminiPart::of(item), block.text),
            kind if MEDIA.contains(&kind) && !block.text.is_set() => message.has_media = true,
            "tool_use" | "tool_call" | "server_tool_use" | "mcp_tool_use" | "function_call" | "toolCall"
            | "tool-call" => {
                add_calls(&mut message, item);
                // A tool that the provider ran has its result in the same block.
                message.results.extend(block.result.is_set().then(|| answer(block.id, block.result, None)));
            }
            "tool_call_response" => message.results.push(answer(block.id, block.response.or(block.result), None)),
            "tool-result" => {
                let output = block.output.get("value").or(block.output).or(block.result);
                message.results.push(answer(block.camel_call_id, output, None))
            }
            kind if kind.ends_with("tool_result") => {
                let is_error = block.is_error.boolean() == Some(true);
                message.results.push(answer(block.tool_use_id, block.content, Some(is_error)))
            }
            kind => {
                let text = block.text.or(block.content).or(block.refusal).or(item);
                append(&mut message.text, text);
                if !text.is_string() && !BLANK.contains(&kind) {
                    unknown_blocks.push(item);
                }
            }
        }
    }
    // A tool's result may be a list of any things that have a `type`.
    for block in unknown_blocks {
        append_text(&mut message.text, owned(block).unwrap_or_default());
        message.has_unread_part = true;
    }
    message
}

/// Gemini's parts have no type. Its API writes their names in camel case, and its Python library in snake case.
fn add_gemini_part<'a>(message: &mut Message<'a>, part: GeminiPart<'a>, text: Value<'a>) {
    append(if part.thought.boolean() == Some(true) { &mut message.reasoning } else { &mut message.text }, text);
    message.calls.extend(request_of(part.call.or(part.function_call)));
    let [id, response] = part.response.or(part.function_response).pick(["id", "response"]);
    message.results.extend(owned(response).map(|text| Answer { call_id: owned(id), text, ..Answer::default() }));
    message.has_media |= part.inline.or(part.inline_data).or(part.file).or(part.file_data).is_set();
}

#[inline(always)]
fn append<'a>(text: &mut Cow<'a, str>, more: Value<'a>) {
    if let Some(more) = more.filled() {
        append_text(text, more);
    }
}
