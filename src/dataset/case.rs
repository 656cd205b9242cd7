//! One session or family, in the views that formats need: its conversations and its coordination events.

use itertools::Itertools;
use serde_json::{Value, json};

use super::choosing::plan::PlannedCase;
use super::conversation::{
    Conversation, Message, Reply, Tools, Turn, estimated_tokens, mask_tool, messages, with_one_call_each,
};
use super::drafts::{Draft, mark_for_training};
use super::lengths::Misfit;
use super::output::checks::RowChecks;
use super::output::ledger::{Label, Omission, Reason};
use super::shape::{Actions, Cut, Shape};
use crate::error::Result;
use crate::json::Json;
use crate::masking::{Masker, Names};
use crate::model::vocabulary::{COMPACTION, DECISION, OUTCOME, TOOL, VIOLATION};
use crate::model::{Event, Fact, Source, time};
use crate::source;

pub struct Case<'a> {
    pub plan: &'a PlannedCase,
    pub shape: &'a Shape,
    pub source: &'static Source,
    /// Of the members that have one, the family's head first. They give way to `drafts` unless the case stays whole.
    pub conversations: Vec<Conversation<'a>>,
    pub drafts: Vec<Draft>,
    /// In a whole case, the events of the four coordination types, each as a line. A family's are merged by time.
    pub coordination: Vec<Value>,
    /// It knows the names and the credentials of this case.
    pub masker: Masker,
    pub omissions: Vec<Omission>,
    /// The tokens of its shortest row, whether or not that fits.
    pub fewest_tokens: Option<u64>,
    /// What the chat template said against one of its rows.
    pub refusal: Option<String>,
    pub is_truncated: bool,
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

    /// `events` are by session, and in order. `masker` is the dataset's.
    pub fn new(plan: &'a PlannedCase, events: &'a [Event<'a>], shape: &'a Shape, masker: &Masker) -> Result<Self> {
        let reader = source::reader_of(&plan.source)?;
        let sessions = events.chunk_by(|a, b| a.session_id == b.session_id);
        let mut conversations = sessions.filter_map(|events| Conversation::read(events, reader, shape)).collect_vec();
        for conversation in &mut conversations {
            if shape.teaches && reader.source().records(Fact::Attempts) {
                conversation.settle_complaints();
                match shape.actions {
                    Actions::Recorded => conversation.write_actions_as_text(),
                    Actions::Calls => conversation.mark_calls_against_prompt(),
                }
            }
            // The other cuts do this once they have joined the turns that belong together.
            if shape.one_call_per_turn && shape.cut == Cut::Whole {
                conversation.turns = with_one_call_each(std::mem::take(&mut conversation.turns));
            }
        }
        let instructions = conversations.iter().filter_map(|it| it.briefing.instructions.as_deref());
        Ok(Self {
            masker: masker
                .for_session(|names| learn_names(names, plan, events), instructions.chain(texts_of(events)))?,
            plan,
            shape,
            source: reader.source(),
            conversations,
            drafts: Vec::new(),
            coordination: Vec::new(),
            omissions: Vec::new(),
            fewest_tokens: None,
            refusal: None,
            is_truncated: false,
            events,
        })
    }

    /// Cuts it into rows, keeps those that fit, and masks them.
    pub fn make_rows(&mut self) {
        self.measure_rows();
        if self.shape.tokenizer.is_none() {
            self.mask();
        }
    }

    /// A tokenizer must count a row as it will be written. An estimate can come first, which spares masking the rest.
    pub fn measure_rows(&mut self) {
        let is_whole = self.shape.cut == Cut::Whole;
        if is_whole {
            self.ready_whole()
        } else {
            self.cut_into_drafts()
        }
        if self.shape.tokenizer.is_some() {
            self.mask();
        }
        match is_whole {
            false => self.keep_rows_that_fit(),
            true if self.omissions.is_empty() => {
                if let Err(misfit) = self.fit_whole() {
                    let reason = self.reason_for(misfit);
                    self.omissions.push(self.plan.label(0).omitted(reason));
                }
            }
            true => {}
        }
    }

    pub fn has_rows(&self) -> bool {
        if self.shape.cut == Cut::Whole { self.omissions.is_empty() } else { !self.drafts.is_empty() }
    }

    fn ready_whole(&mut self) {
        self.coordination = self.coordination_lines().collect();
        for conversation in self.conversations.iter_mut().filter(|_| self.shape.teaches) {
            conversation.turns.last_mut().and_then(Turn::reply_mut).into_iter().for_each(Reply::leave_calls_open);
            if let Err(reason) = mark_for_training(&mut conversation.turns, self.shape) {
                self.omissions = vec![self.plan.label(0).omitted(reason)];
            }
        }
    }

    /// A family's row is as long as all its members together. Only a lone session's can be cut.
    fn fit_whole(&mut self) -> Result<(), Misfit> {
        let shape = self.shape;
        // Only a template shows the tools.
        let tools = |it: &Conversation| if shape.tokenizer.is_some() { it.tools() } else { Tools::default() };
        let tokens = match &mut self.conversations[..] {
            [] => shape.admit(estimated_tokens(self.coordination.iter().map(|line| line.to_string().len()).sum()))?,
            [only] => {
                let fit = shape.fit(&only.turns, &tools(only))?;
                self.is_truncated = fit.turns < only.turns.len();
                only.turns.truncate(fit.turns);
                fit.tokens
            }
            all => shape.admit(all.iter().map(|it| shape.tokens_of(&it.turns, &tools(it))).sum::<Result<_, _>>()?)?,
        };
        self.saw_length(tokens);
        Ok(())
    }

    pub(super) fn saw_length(&mut self, tokens: u64) {
        self.fewest_tokens = Some(tokens.min(self.fewest_tokens.unwrap_or(tokens)));
    }

    pub(super) fn reason_for(&mut self, misfit: Misfit) -> Reason {
        self.saw_length(misfit.tokens);
        self.refusal = self.refusal.take().or(misfit.refusal);
        misfit.reason
    }

    fn mask(&mut self) {
        let Self { conversations, drafts, coordination, masker, .. } = self;
        let mut mask_all = |masker: &mut Masker| {
            drafts.iter_mut().for_each(|draft| draft.mask(masker));
            coordination.iter_mut().for_each(|line| masker.value(line));
            for conversation in conversations.iter_mut() {
                conversation.turns.iter_mut().for_each(|turn| turn.mask(masker));
                conversation.briefing.tools.iter_mut().for_each(|tool| mask_tool(tool, masker));
            }
        };
        mask_all(masker);
        masker.spread(mask_all);
    }

    /// For a row that holds all of it.
    pub fn label(&self) -> Label {
        let taught = self.conversations.iter().filter(|_| self.shape.teaches);
        let truncated = RowChecks { truncated_rows: self.is_truncated.into(), ..RowChecks::default() };
        let checks = taught.map(|conversation| RowChecks::of(&conversation.turns)).fold(truncated, RowChecks::plus);
        Label { checks, ..self.plan.label(self.fewest_tokens.unwrap_or(0)) }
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

    /// `shape` turns a message into the format's JSON.
    pub fn recording(&mut self, shape: fn(Message) -> Value) -> Recording {
        let mut spoken = Vec::new();
        for conversation in &self.conversations {
            let shaped = messages(&conversation.turns).into_iter().map(shape).collect_vec();
            spoken.extend((!shaped.is_empty()).then(|| (self.masker.copy_of(conversation.session_id), shaped)));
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
    pub fn metadata(&mut self, workers: Vec<Value>) -> Value {
        let mut metadata = Value::from(self.plan.metadata.clone());
        self.masker.values_in(&mut metadata);
        if !workers.is_empty() {
            metadata["workers"] = workers.into();
        }
        metadata
    }
}

/// The texts in which people's names are looked for.
pub fn texts_of<'e>(events: &'e [Event<'e>]) -> impl Iterator<Item = &'e str> + Clone {
    events.iter().flat_map(|event| event.text.or(event.payload).into_iter().chain(event.command))
}

/// The names that a case gives away outside its texts.
fn learn_names(names: &mut Names, plan: &PlannedCase, events: &[Event]) {
    plan.facts.project.iter().for_each(|project| names.learn_from_path(project));
    names.learn_from_events(events);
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
