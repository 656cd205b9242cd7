//! Turns one session's `messages` rows into events.

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::HashMap;

use super::artifacts::Artifacts;
use super::instant;
use super::store::{SessionRow, Store};
use super::turns::{self, Attempts};
use crate::error::Result;
use crate::json::{Json, json_record};
use crate::model::vocabulary::{
    ASSISTANT_MESSAGE, CALL_DENIED, COMPACTED, HARNESS_MESSAGE, MAIL_DELIVERED, MARKER, REASONING, REVIEW_COMPLETED,
    SEQUENCE_GAP, USAGE, USER_MESSAGE, action, status,
};
use crate::model::{Event, Tokens, identity};
use crate::source::calls::{Call, CallBook};
use crate::source::failures::{
    DENIED, Failure, INTERRUPTED, INVALID_CALL, NOT_PERMITTED, TIMED_OUT, failure_by_prefix, with_failure,
};
use crate::source::record::{Place, Record};
use crate::source::sink::Sink;
use crate::source::texts::{detail, joined_text, one_a_line};

json_record!(Message {
    role,
    content,
    parts,
    text_blocks,
    tool_calls,
    tool_call_id,
    tool_name,
    reasoning,
    stop_reason,
    metadata
});
json_record!(Metadata {
    input_tokens,
    output_tokens,
    cache_read_input_tokens,
    cache_write_input_tokens,
    usage_model,
    tool_succeeded,
    tool_ms,
    tool_data,
    turn_id,
    turn_started_at,
    turn_audit,
    compaction,
    swarm_messages,
    agent_synthetic,
    display_id,
    display_tool_calls,
});

const FAILURE_OPENINGS: [(&str, Failure); 6] = [
    ("Error: tool execution timed out", TIMED_OUT),
    ("Error parsing arguments", INVALID_CALL),
    ("Tool not found", INVALID_CALL),
    ("Tool not allowed", NOT_PERMITTED),
    ("Tool execution was interrupted", INTERRUPTED),
    ("Tool call denied by user", DENIED),
];

/// The time of each successful `swarm_review`, by task and revision.
pub type Reviews = BTreeMap<(String, Option<i64>), Option<i64>>;

/// What the swarm records need to know of a transcript.
#[derive(Default)]
pub struct Summary {
    pub reviews: Reviews,
    pub admitted_mail: Vec<String>,
}

#[derive(Default)]
struct Transcript {
    summary: Summary,
    calls: CallBook,
    attempts: Attempts,
    model: Option<String>,
    /// The arguments of `swarm_review` calls that await their result.
    review_calls: HashMap<String, String>,
    is_mid_turn: bool,
}

pub fn read(store: &Store, row: &SessionRow, artifacts: &mut Artifacts, sink: &mut Sink) -> Result<Summary> {
    let session = sink.session(&row.id);
    let model = Json::embedded(&row.settings).get("model").filled().map(Into::into);
    let mut transcript = Transcript { model, ..Transcript::default() };
    // An audit follows the replies that it dates.
    store.for_each_message(row, |_, payload| {
        if payload.contains("turn_audit") {
            turns::collect_attempts(
                Json::embedded(payload).get("metadata").get("turn_audit"),
                &mut transcript.attempts,
            );
        }
        Ok(())
    })?;
    let note_gap = |sink: &mut Sink, first: i64, end: i64| {
        if end > first {
            let key = format!("{}/{first}", row.id);
            let missing =
                if end == first + 1 { format!("row {first} is") } else { format!("rows {first} to {} are", end - 1) };
            let mut record = Record::reference(Place { sequence: Some(first), ..store.place("messages", &key) });
            sink.emit(&mut record, session, Event { detail: Some(&missing), ..Event::of(SEQUENCE_GAP, None) });
        }
    };
    let mut expected = 0;
    store.for_each_message(row, |sequence, payload| {
        note_gap(sink, expected, sequence);
        expected = sequence.saturating_add(1).max(0);
        let key = format!("{}/{sequence}", row.id);
        sink.read(Place { sequence: Some(sequence), ..store.place("messages", &key) }, payload, |sink, record| {
            let message = Message::from(sink.object(record)?);
            transcript.read(&message, sequence, &mut |event| sink.emit(record, session, event));
            artifacts.check(
                sink,
                record,
                &[&row.id],
                message.parts.items().into_iter().map(|part| part.get("artifact")),
            );
            Ok(())
        });
        Ok(())
    })?;
    note_gap(sink, expected, row.next_sequence.unwrap_or(expected));
    let fragment = sink.fragment(session);
    fragment.extras.watermark = Some(expected);
    fragment.in_progress = transcript.is_mid_turn && store.is_leased(&row.id);
    Ok(transcript.summary)
}

impl Message<'_> {
    fn text(&self) -> Cow<'_, str> {
        let in_parts = || Some(joined_text(self.parts)).filter(|text| !text.is_empty());
        self.content.filled().or_else(in_parts).unwrap_or_else(|| joined_text(self.text_blocks))
    }
}

impl Metadata<'_> {
    fn tokens(&self) -> Tokens {
        let [input, output, cache_read, cache_write] =
            [self.input_tokens, self.output_tokens, self.cache_read_input_tokens, self.cache_write_input_tokens]
                .map(Json::amount);
        [input, output, cache_read, cache_write, None]
    }
}

impl Transcript {
    fn read(&mut self, message: &Message, sequence: i64, emit: &mut dyn FnMut(Event)) {
        let metadata = Metadata::from(message.metadata);
        let text = message.text();
        match message.role.tag() {
            "user" => self.read_user(&text, &metadata, emit),
            "assistant" => self.read_reply(message, &text, &metadata, sequence, emit),
            "tool" => self.read_result(message, &text, &metadata, emit),
            "system" => emit(Event { text: Some(&text), ..Event::of(HARNESS_MESSAGE, None) }),
            _ => self.read_internal(&metadata, emit),
        }
    }

    fn read_user(&mut self, text: &str, metadata: &Metadata, emit: &mut dyn FnMut(Event)) {
        self.is_mid_turn = true;
        let mail = metadata.swarm_messages.items();
        let is_harness = metadata.agent_synthetic.is_true()
            || !mail.is_empty()
            || ["<peer_messages>", "Coordination is still outstanding"].iter().any(|opening| text.starts_with(opening));
        let kind = if is_harness { HARNESS_MESSAGE } else { USER_MESSAGE };
        let task_id = metadata.turn_id.filled();
        emit(Event {
            text: Some(text),
            task_id: task_id.as_deref(),
            ..Event::of(kind, instant(metadata.turn_started_at))
        });
        for id in mail {
            self.summary.admitted_mail.push(id.tag().to_owned());
            emit(Event { call_id: Some(id.tag()), ..Event::of(MAIL_DELIVERED, None) });
        }
    }

    fn read_reply(
        &mut self,
        message: &Message,
        text: &str,
        metadata: &Metadata,
        sequence: i64,
        emit: &mut dyn FnMut(Event),
    ) {
        let (time, model) = self.attempts.get(metadata.display_id.tag()).cloned().unwrap_or_default();
        let model = model.or_else(|| self.model.clone());
        let mut tokens = Some(metadata.tokens());
        let mut emit = |event: Event| {
            emit(
                Event { model: model.as_deref(), reply: Some(sequence), ..event }
                    .with_tokens(tokens.take().unwrap_or_default()),
            );
        };
        let calls = message.tool_calls.items();
        self.is_mid_turn = !calls.is_empty();
        if let Some(reasoning) = message.reasoning.text_or_raw().filter(|text| !text.is_empty()) {
            emit(Event { text: Some(&reasoning), ..Event::of(REASONING, time) });
        }
        // `content` leaves out commentary, which is how an agent reports progress.
        let is_commentary = |block: &Json| block.get("phase").tag() == "commentary";
        for block in
            message.text_blocks.items().into_iter().filter(is_commentary).filter(|_| message.content.filled().is_some())
        {
            emit(Event { text: block.get("text").text().as_deref(), ..Event::of(ASSISTANT_MESSAGE, time) });
        }
        if !text.is_empty() || calls.is_empty() {
            let status =
                (calls.is_empty() && matches!(message.stop_reason.tag(), "end_turn" | "")).then_some(status::FINAL);
            emit(Event { text: Some(text), status, ..Event::of(ASSISTANT_MESSAGE, time) });
        }
        for call in calls {
            let [id, name, arguments, display_id] = call.pick(["id", "name", "arguments", "display_id"]);
            let arguments = arguments.text_or_raw().unwrap_or_default();
            let call = Call {
                reply: Some(sequence),
                timestamp: time,
                ..describe(id.tag(), &name.text().unwrap_or_default(), Json::embedded(&arguments))
            };
            let call = self.calls.open(call, display_id.filled().as_deref());
            emit(Event { text: Some(&arguments), ..call.event() });
            if call.tool == "swarm_review" {
                self.review_calls.insert(call.id.to_string(), arguments.into_owned());
            }
        }
    }

    fn read_result(&mut self, message: &Message, text: &str, metadata: &Metadata, emit: &mut dyn FnMut(Event)) {
        let mut call = self.calls.answer(message.tool_call_id.tag(), metadata.display_id.filled().as_deref());
        if call.tool.is_empty() {
            call.tool = message.tool_name.text().unwrap_or_default().into();
        }
        let [exit_code, changes] = metadata.tool_data.pick(["exitCode", "changes"]);
        call.paths =
            one_a_line(changes.items().into_iter().filter_map(|change| change.get("path").filled())).or(call.paths);
        let recorded = metadata.tool_succeeded.boolean();
        // A successful read of a file can start with any words at all.
        let failure = failure_by_prefix(text, &FAILURE_OPENINGS).filter(|_| recorded != Some(true));
        let reads_as_error = failure.is_some() || text.starts_with("Error: ") || text.starts_with("{\"error\":");
        let succeeded = recorded.or(reads_as_error.then_some(false));
        let exit_code = exit_code.integer().or((call.command.is_some() && succeeded == Some(true)).then_some(0));
        let duration_ms = metadata.tool_ms.amount();
        let time = call.timestamp.map(|start| start + duration_ms.unwrap_or(0) * 1000);
        let reason = (succeeded == Some(false) || exit_code.is_some_and(|code| code != 0)).then(|| detail(text));
        emit(Event {
            status: succeeded.map(|succeeded| if succeeded { status::OK } else { status::ERROR }),
            output_hash: call.command.as_ref().map(|_| identity(&[text])),
            detail: reason.as_deref(),
            text: Some(text),
            exit_code,
            duration_ms,
            ..with_failure(call.result(time), failure)
        });
        if let Some(arguments) = self.review_calls.remove(call.id.as_str()).filter(|_| succeeded != Some(false)) {
            self.read_review(Json::embedded(&arguments), call.timestamp, emit);
        }
    }

    fn read_review(&mut self, arguments: Json, time: Option<i64>, emit: &mut dyn FnMut(Event)) {
        let [task, revision, accept, feedback] = arguments.pick(["task", "revision", "accept", "feedback"]);
        if self.summary.reviews.insert((task.tag().to_owned(), revision.integer()), time).is_none() {
            let feedback = feedback.filled().map(|feedback| detail(&feedback));
            emit(Event {
                task_id: Some(task.tag()),
                status: Some(if accept.is_true() { status::APPROVED } else { status::NEEDS_CHANGES }),
                detail: feedback.as_deref(),
                ..Event::of(REVIEW_COMPLETED, time)
            });
        }
    }

    /// An internal row, or one whose role is new: either is kept, as a marker if nothing more.
    fn read_internal(&mut self, metadata: &Metadata, emit: &mut dyn FnMut(Event)) {
        let mut has_event = false;
        let mut emit_one = |event: Event| {
            has_event = true;
            emit(event);
        };
        if metadata.tokens().iter().any(Option::is_some) {
            let model = metadata.usage_model.filled();
            let model = model.as_deref().or(self.model.as_deref());
            emit_one(Event { model, ..Event::of(USAGE, None) }.with_tokens(metadata.tokens()));
        }
        if metadata.turn_audit.is_object() {
            self.is_mid_turn = false;
            turns::read(metadata.turn_audit, &mut emit_one);
        }
        if metadata.compaction.is_set() {
            emit_one(Event::of(COMPACTED, None));
        }
        let shown_calls = metadata.display_tool_calls.text_or_raw().unwrap_or_default();
        for call in Json::embedded(&shown_calls).items().into_iter().filter(|call| call.get("denied").is_true()) {
            let tool = call.get("name").text();
            let event =
                Event { tool: tool.as_deref(), detail: Some("denied by the user"), ..Event::of(CALL_DENIED, None) };
            emit_one(with_failure(event, Some(DENIED)));
        }
        if !has_event {
            emit(Event::of(MARKER, None));
        }
    }
}

/// Users can add tools, so a call is told by the shape of its arguments as well as its name.
fn describe(id: &str, tool: &str, arguments: Json) -> Call {
    let mut call = Call { id: id.into(), tool: tool.into(), ..Call::default() };
    let [command, path, file_path] = arguments.pick(["command", "path", "file_path"]);
    if tool == "spawn_agent" {
        call.action = Some(action::SPAWN);
    } else if tool.starts_with("edit") || tool == "write" || tool == "write_file" {
        (call.action, call.paths) = (Some(action::EDIT), path.or(file_path).filled().map(Into::into));
    } else if let Some(command) = command.filled() {
        (call.action, call.command) = (Some(action::SHELL), Some(command.into()));
    }
    call
}
