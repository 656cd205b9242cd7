//! Turns as OpenAI's messages.

use serde_json::{Value, json};

use super::turn::{Call, Message, Reply, Turn, messages};

/// As the API takes it: arguments are JSON text, and content may be null beside calls.
pub fn for_api(message: Message) -> Value {
    let mut message = shaped(message, |call| call.arguments.to_string().into());
    if message["content"] == "" && message["tool_calls"].is_array() {
        message["content"] = Value::Null;
    }
    message
}

/// As chat templates take them: arguments are objects, and nothing is null.
pub fn for_templates(turns: &[Turn]) -> Vec<Value> {
    messages(turns).into_iter().map(for_template).collect()
}

/// A reply that is to be learnt, with all its calls and none of their results.
pub fn as_completion(reply: &Reply) -> Value {
    for_template(Message::Assistant(reply, reply.calls.iter().collect()))
}

fn for_template(message: Message) -> Value {
    shaped(message, |call| call.arguments.clone())
}

fn shaped(message: Message, arguments: fn(&Call) -> Value) -> Value {
    match message {
        Message::System(text) => json!({"role": "system", "content": text}),
        Message::User(text) => json!({"role": "user", "content": text}),
        Message::Tool(call) => json!({"role": "tool", "tool_call_id": call.id, "content": call.result_text()}),
        Message::Assistant(reply, calls) => {
            let mut message = json!({"role": "assistant", "content": reply.text});
            if !reply.reasoning.is_empty() {
                message["reasoning_content"] = reply.reasoning.as_str().into();
            }
            if !calls.is_empty() {
                let shaped = |call: &Call| {
                    let mut shaped = json!({"id": call.id, "type": "function", "function": {"name": call.tool}});
                    // `json!` would copy them once more.
                    shaped["function"]["arguments"] = arguments(call);
                    shaped
                };
                message["tool_calls"] = calls.into_iter().map(shaped).collect();
            }
            if let Some(key) = reply.weight_key {
                message[key] = u8::from(reply.untrained.is_none()).into();
            }
            message
        }
    }
}
