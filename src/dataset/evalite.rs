//! The cases that swarm-tools' loader builds for evalite, so that its scorers run unchanged.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{About, Case, Folder, Format, chat};
use crate::error::Result;

#[derive(Default)]
pub struct Evalite {
    files: BTreeSet<String>,
}

impl Format for Evalite {
    fn write(&mut self, case: &mut Case, folder: &mut Folder) -> Result<bool> {
        let (events, conversations, plan) = (case.coordination(), case.conversations(chat::message), case.plan);
        let field =
            |event: Option<&Value>, key: &str| event.map(|event| event[key].clone()).filter(|value| !value.is_null());
        let epic_id = field(events.first(), "epic_id").unwrap_or("unknown".into());
        let mut input = json!({
            "session_id": plan.session_id,
            "epic_id": epic_id,
            "start_time": field(events.first(), "timestamp").unwrap_or(plan.metadata["start_time"].clone()),
            "end_time": field(events.last(), "timestamp"),
            "events": events,
            "source": plan.source,
        });
        for (key, list) in [("messages", conversations.messages), ("workers", conversations.workers)] {
            if !list.is_empty() {
                input[key] = list.into();
            }
        }
        let file = case.file("cases", "json");
        folder.append(&file, if self.files.insert(file.clone()) { "[\n" } else { ",\n" })?;
        folder.append(
            &file,
            &json!({"input": input, "expected": {"session_id": plan.session_id, "epic_id": epic_id}}).to_string(),
        )?;
        Ok(true)
    }

    fn finish(self: Box<Self>, folder: &mut Folder, _about: &About) -> Result<()> {
        self.files.iter().try_for_each(|file| folder.append(file, "\n]\n"))?;
        folder.append(
            "sessions.eval.ts",
            &include_str!("starters/sessions.eval.ts").replace("FILES", &json!(self.files).to_string()),
        )
    }
}
