//! OpenAI-style chat JSONL.

use serde_json::Value;

use crate::dataset::case::Case;
use crate::dataset::conversation::openai::for_api;
use crate::dataset::format::{CaseWriter, DatasetFormat, Purpose};
use crate::dataset::output::Output;
use crate::dataset::output::ledger::Reason;
use crate::dataset::shape::{Cases, Cut, MaskKey};
use crate::error::Result;

pub const FORMAT: DatasetFormat = DatasetFormat {
    name: "chat",
    description: "OpenAI-style chat JSONL",
    cuts: &[(Cases::Session, Cut::Whole)],
    purpose: Purpose::Training(Some(MaskKey::Weight)),
    usage: "# Each line has OpenAI-style messages. For a chat template, use --to trl.\nhead -n 1 *.jsonl",
    writer: |_| Box::new(Chat),
};

struct Chat;

impl CaseWriter for Chat {
    fn write(&mut self, case: &mut Case, out: &mut Output) -> Result<()> {
        let (label, recording) = (case.label(), case.recording(for_api));
        if recording.messages.is_empty() {
            out.ledger.leave_out(label.omitted(Reason::NoMessages));
            return Ok(());
        }
        let mut metadata = case.metadata(recording.workers);
        if let Some(actions) = case.conversations.first().and_then(|head| head.actions()) {
            metadata["actions"] = actions.into();
        }
        if case.is_truncated {
            metadata["truncated"] = true.into();
        }
        if case.shape.tokenizer.is_some() {
            case.shape.note_tokens(&mut metadata, label.tokens);
        }
        // `json!` would copy the messages.
        out.row(&label, "chat", Value::from_iter([("messages", recording.messages.into()), ("metadata", metadata)]))
    }

    fn finish(self: Box<Self>, out: &mut Output) -> Result<()> {
        out.declare_rows("chat", "");
        Ok(())
    }
}
