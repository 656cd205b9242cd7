//! The cases of the runners that send OpenAI's messages.

use serde_json::{Value, json};

use crate::dataset::conversation::messages;
use crate::dataset::conversation::openai::for_api;
use crate::dataset::drafts::{Example, Goal};
use crate::dataset::output::Output;
use crate::error::Result;

/// What is sent to the model under test.
pub fn request(example: &Example) -> Value {
    let messages: Vec<Value> = messages(example.input).into_iter().map(for_api).collect();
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
