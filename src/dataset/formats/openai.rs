//! OpenAI's messages, which several formats hold, and the cases of the runners that send them.

use serde_json::{Value, json};

use crate::dataset::conversation::{Call, Message, Turn, messages};
use crate::dataset::drafts::{Example, Goal};
use crate::dataset::output::Output;
use crate::error::Result;

/// As the API takes it: arguments are JSON text, and content may be null beside calls.
pub fn message(message: Message) -> Value {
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

pub fn for_template(message: Message) -> Value {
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
                let shaped = |call: &Call| json!({"id": call.id, "type": "function", "function": {"name": call.tool, "arguments": arguments(call)}});
                message["tool_calls"] = calls.into_iter().map(shaped).collect();
            }
            message
        }
    }
}

/// What is sent to the model under test.
pub fn request(example: &Example) -> Value {
    let messages: Vec<Value> = messages(example.input).into_iter().map(message).collect();
    json!({"id": example.id, "messages": messages, "tools": example.tools.declarations()})
}

/// What the starters' scorers hold its answer against.
pub fn reference(goal: &Goal) -> Value {
    match goal {
        Goal::None => Value::Null,
        Goal::Outcome(reference) => json!(reference),
        Goal::Reply(reply) => {
            let calls = reply.calls.iter().map(|call| json!({"name": call.tool, "arguments": call.arguments}));
            json!({"content": reply.text, "tool_calls": calls.collect::<Value>()})
        }
    }
}

/// The modules that both JavaScript runners use.
pub fn write_modules(out: &mut Output) -> Result<()> {
    out.folder.write("model.mjs", include_str!("../starters/model.mjs"))?;
    out.folder.write("scoring.mjs", include_str!("../starters/scoring.mjs"))
}
