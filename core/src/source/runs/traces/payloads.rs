//! Finds the messages in a traced call's input and output, which keep the shapes of its provider or framework.

use std::borrow::Cow;

use crate::json::Json;
use crate::model::Tool;
use crate::shell::has;
use crate::source::briefings::tools_in;
use crate::source::runs::dialects::{self, Answer, Message, Role, add_calls, content_of, owned};

/// The text of a value whose JSON may be held in a string, even twice over.
pub fn unwrapped(value: Json<'_>) -> Cow<'_, str> {
    let mut text = Cow::from(value.raw().unwrap_or_default());
    for _ in 0..2 {
        let is_json = |held: &Cow<str>| held.trim_start().starts_with(['{', '[', '"']) && Json::embedded(held).is_set();
        match Json::trusted(&text).text().filter(is_json) {
            Some(held) => text = held.into_owned().into(),
            None => break,
        }
    }
    text
}

/// True unless it is absent, null or empty.
pub fn is_filled(value: Json) -> bool {
    !matches!(value.raw(), None | Some("null" | "{}" | "[]" | "\"\"" | "\"{}\"" | "\"null\""))
}

/// The messages of a request.
pub fn messages_in(input: Json) -> Vec<Message<'static>> {
    let text = unwrapped(input);
    let input = Json::trusted(&text);
    let [system, instructions, config, messages, contents, items, prompt, prompts] =
        input.pick(["system", "instructions", "config", "messages", "contents", "input", "prompt", "prompts"]);
    let [snake_case, camel_case] = config.pick(["system_instruction", "systemInstruction"]);
    let system = system.or(instructions).or(snake_case).or(camel_case);
    let system = Some(content_of(system.get("parts").or(system)).text).filter(|text| !text.is_empty());
    let mut found = Vec::from_iter(system.map(|text| Message::new(Role::System, text)));
    add_messages(&mut found, messages.or(contents).or(items).or(prompt).or(prompts).or(input));
    found.into_iter().map(Message::into_owned).collect()
}

fn add_messages<'a>(found: &mut Vec<Message<'a>>, value: Json<'a>) {
    let [role, content, call_id] = value.pick(["role", "content", "tool_call_id"]);
    match dialects::message(value) {
        // LangChain has a list for each prompt of a batch.
        _ if value.is_array() => value.items().into_iter().for_each(|item| add_messages(found, item)),
        _ if is_declaration(value) => {}
        Some(message) => found.push(message),
        // LangChain for JavaScript gives a result the name of its tool as its role.
        None if role.is_string()
            && found.last().is_some_and(|last| !last.calls.is_empty() || last.role == Role::Tool) =>
        {
            found.push(Message::of_result(Answer { call_id: owned(call_id), ..Answer::of(content_of(content)) }))
        }
        // Some integrations write this in the place of a history that they do not have.
        None if !is_filled(value) || content.tag() == "role" => {}
        None => found.push(Message::new(Role::User, content_of(content.or(value)).text)),
    }
}

/// LangChain for Python puts each tool's declaration among the messages.
fn is_declaration(message: Json) -> bool {
    let [role, content, call_id] = message.pick(["role", "content", "tool_call_id"]);
    let declares = |tool: Json| {
        tool.get("name").is_string() && tool.pick(["parameters", "input_schema"]).iter().any(|it| it.is_object())
    };
    role.tag() == "tool" && !call_id.is_set() && declares(content.get("function").or(content))
}

/// The tools that a request declares.
pub fn tools_of(input: Json) -> Vec<Tool> {
    let text = unwrapped(input);
    let input = Json::trusted(&text);
    let among_messages = input.items().into_iter().filter(|message| is_declaration(*message));
    let list = format!("[{}]", itertools::join(among_messages.filter_map(|message| message.get("content").raw()), ","));
    [tools_in(input.get("tools")), tools_in(Json::trusted(&list))].concat()
}

/// The reply in a response. Of several choices, the first.
pub fn reply_in(output: Json) -> Option<Message<'static>> {
    let text = unwrapped(output);
    let reply = Some(Json::trusted(&text)).filter(|output| is_filled(*output)).map(reply_of)?;
    // The span has the usage, the model and the time.
    let (usage, side_requests) = Default::default();
    Some(Message { role: Role::Assistant, is_part: false, usage, side_requests, ..reply }.into_owned())
}

fn first(list: Json) -> Json {
    list.items().first().map_or(list, |item| first(*item))
}

/// False for an object that the model wrote, as when it was asked for JSON, though that too may have a `text`.
fn is_response(object: Json) -> bool {
    const OF_PROVIDERS: &str = "choices generations candidates toolCalls tool_calls role object model usage usage_metadata \
        finish_reason finishReason stop_reason generation_info generationInfo response_metadata additional_kwargs logprobs";
    let keys = || object.members().into_iter().map(|(key, _)| key);
    keys().any(|key| has(OF_PROVIDERS, &key))
        || keys().all(|key| has("message output content text parts type id index", &key))
}

fn reply_of(output: Json) -> Message {
    if let Some(message) = dialects::message(output).filter(|_| output.is_object()) {
        return message;
    }
    if output.is_object() && !is_response(output) {
        return content_of(output);
    }
    let [choices, generations, candidates, message, inner, content, text, calls] =
        output.pick(["choices", "generations", "candidates", "message", "output", "content", "text", "toolCalls"]);
    let items = output.items();
    let parts: Vec<Message> = items.iter().filter_map(|item| dialects::message(*item)).collect();
    if let Some(wrapped) =
        [first(choices.or(generations).or(candidates)), message, content].into_iter().find(|it| it.is_object())
    {
        return reply_of(wrapped);
    }
    match output.text() {
        Some(text) => dialects::reply_of(text),
        None if inner.is_set() => reply_of(inner),
        // The Responses API has an item for each part of a reply. Other lists have a message for each choice.
        None if !parts.is_empty() => {
            let is_one_reply = items.iter().all(|item| item.get("type").is_string());
            parts
                .into_iter()
                .take(if is_one_reply { usize::MAX } else { 1 })
                .reduce(Message::joined)
                .unwrap_or_default()
        }
        None if items.iter().any(|item| item.get("toolName").is_set() && !item.get("type").is_set())
            || calls.is_set() =>
        {
            let mut reply = content_of(text);
            add_calls(&mut reply, calls.or(output).into());
            reply
        }
        None => content_of(content.or(text).or(output.get("parts")).or(output)),
    }
}

/// What a tool returned: a message, blocks of content, or any other value.
pub fn result_in(output: Json) -> Option<Answer<'static>> {
    let text = unwrapped(output);
    let output = Some(Json::trusted(&text)).filter(|output| output.is_set())?;
    let as_message = dialects::message(output).and_then(|message| message.results.into_iter().next());
    let [content, is_error] = output.pick(["content", "isError"]);
    let as_blocks = || Answer {
        is_error: is_error.boolean(),
        ..Answer::of(content_of(if content.is_array() { content } else { output }))
    };
    Some(as_message.unwrap_or_else(as_blocks).into_owned())
}

/// The whole conversation of an agent that records only what it was given and what it returned.
pub fn conversation_in(input: Json, output: Json) -> Vec<Message<'static>> {
    if Json::trusted(&unwrapped(output)).get("messages").is_array() {
        return messages_in(output);
    }
    messages_in(input).into_iter().chain(reply_in(output)).collect()
}
