//! OpenAI-style chat JSONL.

use serde_json::Value;

use super::openai;
use crate::dataset::case::Case;
use crate::dataset::format::{CaseWriter, DatasetFormat};
use crate::dataset::output::Output;
use crate::dataset::output::ledger::Reason;
use crate::dataset::shape::{Cases, Cut};
use crate::error::Result;

pub const FORMAT: DatasetFormat = DatasetFormat {
    name: "chat",
    description: "OpenAI-style chat JSONL",
    cuts: &[(Cases::Session, Cut::Whole)],
    usage: "# Each line has OpenAI-style messages. For a chat template, use --to trl.\nhead -n 1 *.jsonl",
    writer: |_| Box::new(Chat),
};

struct Chat;

impl CaseWriter for Chat {
    fn write(&mut self, mut case: Case, out: &mut Output) -> Result<()> {
        let (label, recording) = (case.label(), case.recording(&mut out.masker, openai::message));
        if recording.messages.is_empty() {
            out.ledger.leave_out(label.omitted(Reason::NoMessages));
            return Ok(());
        }
        let metadata = case.metadata(&mut out.masker, recording.workers);
        // `json!` would copy the messages.
        out.row(&label, "chat", Value::from_iter([("messages", recording.messages.into()), ("metadata", metadata)]))
    }

    fn finish(self: Box<Self>, out: &mut Output) -> Result<()> {
        out.declare_rows("chat", "");
        Ok(())
    }
}
