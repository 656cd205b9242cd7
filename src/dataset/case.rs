//! One session or family, in the views that formats need: its conversations and its coordination events.

use itertools::Itertools;
use serde_json::{Value, json};

use super::choosing::plan::PlannedCase;
use super::conversation::{Conversation, Message, Turn, estimated_tokens, messages, with_one_call_each};
use super::output::ledger::Label;
use super::shape::{Cut, Shape};
use crate::error::Result;
use crate::json::Json;
use crate::masking::Masker;
use crate::model::vocabulary::{COMPACTION, DECISION, OUTCOME, TOOL, VIOLATION};
use crate::model::{Event, Fact, Source, time};
use crate::source;

pub struct Case<'a> {
    pub plan: &'a PlannedCase,
    pub shape: Shape,
    pub source: &'static Source,
    /// Of the members that have one, the family's head first. They are not masked yet.
    pub conversations: Vec<Conversation<'a>>,
    events: &'a [Event<'a>],
}

/// A case's own messages, and those of the family's other members.
pub struct Recording {
    pub messages: Vec<Value>,
    pub workers: Vec<Value>,
}

impl<'a> Case<'a> {
    /// A run can tell of its tools and its target in any record. In a transcript, a tool's record adds nothing.
    pub fn needs_payload(event: &Event) -> bool {
        event.event_type != Some(TOOL) || event.source.is_some_and(|name| source::records(name, Fact::Attempts))
    }

    /// `events` are by session, and in order.
    pub fn new(plan: &'a PlannedCase, events: &'a [Event<'a>], shape: Shape) -> Result<Self> {
        let reader = source::reader_of(&plan.source)?;
        let sessions = events.chunk_by(|a, b| a.session_id == b.session_id);
        let mut conversations =
            sessions.filter_map(|events| Conversation::read(events, reader, shape.reasoning)).collect_vec();
        // The other cuts do this once they have joined the turns that belong together.
        for conversation in conversations.iter_mut().filter(|_| shape.one_call_per_turn && shape.cut == Cut::Whole) {
            conversation.turns = with_one_call_each(std::mem::take(&mut conversation.turns));
        }
        Ok(Self { plan, shape, source: reader.source(), conversations, events })
    }

    /// For a row that holds all of it.
    pub fn label(&self) -> Label {
        let bytes = match &self.conversations[..] {
            [] => self.coordination_lines().map(|line| line.to_string().len()).sum(),
            all => all.iter().flat_map(|conversation| &conversation.turns).map(Turn::bytes).sum(),
        };
        self.plan.label(estimated_tokens(bytes))
    }

    /// The events of the four coordination types, each as a line. A family's are merged by time.
    pub fn coordination(&self, masker: &mut Masker) -> Vec<Value> {
        self.coordination_lines().update(|line| masker.value(line)).collect()
    }

    fn coordination_lines(&self) -> impl Iterator<Item = Value> {
        let mut events = self
            .events
            .iter()
            .filter(|event| matches!(event.event_type, Some(DECISION | VIOLATION | OUTCOME | COMPACTION)))
            .filter(|event| !event.is_taken_back())
            .collect_vec();
        if !events.iter().map(|event| event.session_id).all_equal() {
            events.sort_by_key(|event| (event.timestamp.is_none(), event.timestamp, event.session_id));
        }
        events.into_iter().map(|event| line(event, self.source.records(Fact::LinePayloads)))
    }

    /// Masks its conversations. `shape` turns a message into the format's JSON.
    pub fn recording(&mut self, masker: &mut Masker, shape: fn(Message) -> Value) -> Recording {
        let mut spoken = Vec::new();
        for conversation in &mut self.conversations {
            conversation
                .turns
                .iter_mut()
                .filter(|turn| !matches!(turn, Turn::Compaction(_)))
                .for_each(|turn| turn.mask(masker));
            let shaped = messages(&conversation.turns).into_iter().map(shape).collect_vec();
            spoken.extend((!shaped.is_empty()).then(|| (masker.copy_of(conversation.session_id), shaped)));
        }
        let mut spoken = spoken.into_iter();
        Recording {
            messages: spoken.next().map(|(_, messages)| messages).unwrap_or_default(),
            workers: spoken
                .map(|(session_id, messages)| json!({"session_id": session_id, "messages": messages}))
                .collect(),
        }
    }

    /// The case's metadata, with its workers if it has any.
    pub fn metadata(&self, masker: &mut Masker, workers: Vec<Value>) -> Value {
        let mut metadata = Value::from(self.plan.metadata.clone());
        masker.values_in(&mut metadata);
        if !workers.is_empty() {
            metadata["workers"] = workers.into();
        }
        metadata
    }
}

fn line(event: &Event, has_line_payloads: bool) -> Value {
    let timestamp = event.timestamp.map(time::format);
    if let Some(envelope) = event.envelope {
        let mut line = Json::trusted(envelope).to_value();
        // A database row keeps its time in a column.
        if event.table_name.is_some() && line.is_object() {
            line["timestamp"] = timestamp.into();
        }
        return line;
    }
    let event_type = event.event_type.unwrap_or_default();
    let mut line = json!({
        "session_id": event.session_id,
        "epic_id": event.epic_id.unwrap_or("unknown"),
        "timestamp": timestamp,
        "event_type": event_type,
        format!("{}_type", event_type.to_lowercase()): event.subtype,
    });
    // Other sources keep their whole record as the payload, which is not in this shape and may hold reasoning.
    if has_line_payloads {
        event.payload.into_iter().for_each(|payload| line["payload"] = Json::trusted(payload).to_value());
    } else {
        let fields = [
            ("bead_id", json!(event.task_id.or(event.peer_id))),
            ("worker_id", json!(event.peer_id)),
            ("status", json!(event.status)),
            ("subtask_count", json!(event.subtask_count)),
            ("detail", json!(event.detail)),
            ("inferred", json!(event.inferred)),
        ];
        line["payload"] = Value::Object(
            fields.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.into(), value)).collect(),
        );
    }
    line
}
