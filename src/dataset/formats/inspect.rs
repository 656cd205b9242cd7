//! Samples for Inspect AI's `json_dataset`.

use foldhash::HashMap;
use serde_json::{Value, json};

use super::openai;
use crate::dataset::case::Case;
use crate::dataset::conversation::openai::for_api;
use crate::dataset::conversation::{Message, messages};
use crate::dataset::drafts::{Example, Goal};
use crate::dataset::format::{CaseWriter, DatasetFormat, FOR_EVALS, Purpose};
use crate::dataset::output::Output;
use crate::dataset::shape::Cut;
use crate::error::Result;

pub const FORMAT: DatasetFormat = DatasetFormat {
    name: "inspect",
    description: "JSONL samples for Inspect AI, and a task that runs them",
    cuts: FOR_EVALS,
    purpose: Purpose::Reading,
    usage: "inspect eval task.py --model PROVIDER/NAME",
    writer: |_| Box::new(Inspect::default()),
};

/// The target of a recording, which a grader holds it against. Any answer would include an empty one.
const CRITERION: &str = "The agent did what it was asked to do, and what it reported agrees with what it did.";

#[derive(Default)]
struct Inspect {
    uses_of_id: HashMap<String, usize>,
}

impl CaseWriter for Inspect {
    fn write(&mut self, case: &mut Case, out: &mut Output) -> Result<()> {
        if case.shape.cut != Cut::Whole {
            return case.examples().try_for_each(|example| out.row(&example.label, "samples", self.sample(&example)));
        }
        let (label, recording) = (case.label(), case.recording(message));
        let events = Value::from(std::mem::take(&mut case.coordination));
        let mut metadata = case.metadata(recording.workers);
        // `input` may not be empty, so a session with no conversation is given as its events.
        let input = if recording.messages.is_empty() {
            events.to_string().into()
        } else {
            metadata["coordination"] = events;
            Value::from(recording.messages)
        };
        let id = self.unique(&case.masker.copy_of(&case.plan.unique_id));
        out.row(&label, "samples", json!({"id": id, "input": input, "target": CRITERION, "metadata": metadata}))
    }

    fn finish(self: Box<Self>, out: &mut Output) -> Result<()> {
        out.folder.write("task.py", include_str!("../starters/task.py"))
    }
}

impl Inspect {
    fn sample(&mut self, example: &Example) -> Value {
        let (reference, mut metadata) = (openai::reference(&example.goal), example.metadata.clone());
        let target = match &example.goal {
            Goal::Outcome(outcome) => match &outcome.as_texts()[..] {
                [] => json!(""),
                [only] => json!(only),
                several => json!(several),
            },
            Goal::Reply(reply) if reply.calls.is_empty() => json!(reply.text),
            _ => json!(reference["tool_calls"].to_string()),
        };
        metadata["tools"] = example.tools.declarations().into();
        metadata["reference"] = reference;
        let input: Value = messages(example.input).into_iter().map(message).collect();
        json!({"id": self.unique(&example.id), "input": input, "target": target, "metadata": metadata})
    }

    /// Two sources can have one id, and masking can make two alike.
    fn unique(&mut self, id: &str) -> String {
        match *self.uses_of_id.entry(id.into()).and_modify(|uses| *uses += 1).or_insert(1) {
            1 => id.into(),
            uses => self.unique(&format!("{id}#{uses}")),
        }
    }
}

fn message(message: Message) -> Value {
    match message {
        Message::Tool(call) => {
            let text = call.result_text();
            let mut message = json!({"role": "tool", "tool_call_id": call.id, "function": call.tool, "content": text});
            if call.is_error == Some(true) {
                message["error"] = json!({"type": "unknown", "message": text});
            }
            message
        }
        Message::Assistant(reply, calls) => {
            let content = match reply.reasoning.as_str() {
                "" => json!(reply.text),
                reasoning => {
                    json!([{"type": "reasoning", "reasoning": reasoning}, {"type": "text", "text": reply.text}])
                }
            };
            let mut message = json!({"role": "assistant", "content": content});
            if !calls.is_empty() {
                let calls =
                    calls.iter().map(|call| json!({"id": call.id, "function": call.tool, "arguments": call.arguments}));
                message["tool_calls"] = calls.collect();
            }
            message
        }
        prompt => for_api(prompt),
    }
}
