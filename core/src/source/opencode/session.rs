//! Turns one session's messages and parts into events, whichever store they came from.

use super::part::Part;
use super::revert::Revert;
use super::tools::Tools;
use super::{Era, usage};
use crate::json::{Json, json_record};
use crate::model::vocabulary::*;
use crate::model::{Event, Tokens, identity, time};
use crate::source::failures::lost_turn;
use crate::source::media::holds_media;
use crate::source::record::Record;
use crate::source::sink::{SessionRef, Sink};
use crate::source::texts::detail;

json_record!(MessageInfo {
    id, role, kind = "type", time, tokens, cost, model, finish, summary, text, error, status, metadata, model_id = "modelID",
});

/// Message types that hold nothing an event would. A `synthetic` message tells the model of a user's `shell`.
const SETTINGS: [&str; 5] = ["idle", "shell", "agent-switched", "model-switched", "location-switched"];
/// The ledger's name for parts that have no message, and so no role or place.
pub const ORPHANS: &str = "parts of a deleted message";
/// Part types that restate their message, or hold nothing an event would.
const BOOKKEEPING: [&str; 7] = ["step-start", "patch", "snapshot", "file", "agent", "subtask", "retry"];

pub struct SessionInfo {
    pub id: String,
    pub parent_id: Option<String>,
    pub title: Option<String>,
    pub directory: Option<String>,
    pub version: Option<String>,
    /// In milliseconds.
    pub created: Option<i64>,
    pub is_fork: bool,
    pub revert: Revert,
}

impl SessionInfo {
    pub fn from_document(info: Json, fallback_id: String) -> Self {
        let [id, parent_id, title, directory, location, fork, revert] =
            info.pick(["id", "parentID", "title", "directory", "location", "fork", "revert"]);
        let [id, parent_id, title, directory] = [id, parent_id, title, directory.or(location.get("directory"))]
            .map(|value| value.filled().map(String::from));
        let version = info.get("version").filled().map(String::from);
        let is_fork = fork.get("sessionID").is_set();
        Self {
            id: id.unwrap_or(fallback_id),
            parent_id,
            title,
            directory,
            version,
            created: info.at("time.created").integer(),
            is_fork,
            revert: Revert::new(revert),
        }
    }
}

/// The message whose parts are being read.
#[derive(Default)]
struct Current {
    is_assistant: bool,
    is_summary: bool,
    is_final: bool,
    time: Option<i64>,
    model: Option<String>,
    /// A fork gives its copies new ids, but keeps their times and tokens.
    fingerprint: Option<String>,
    events: usize,
    has_failed: bool,
    has_cost: bool,
    provider: Option<String>,
    /// The latest `step-finish` part, and how many came before it.
    last_step: Option<String>,
    earlier_steps: usize,
}

pub struct Session {
    session: SessionRef,
    tools: Tools,
    revert: Revert,
    created: Option<i64>,
    current: Current,
    reply: i64,
}

impl Session {
    pub(super) fn open(sink: &mut Sink, info: SessionInfo, era: Era) -> Self {
        let session = sink.session(&info.id);
        let fragment = sink.fragment(session);
        let is_titled_fork = |title: &String| title.ends_with(')') && title.contains("(fork #");
        fragment.may_hold_copies = info.is_fork || info.title.as_ref().is_some_and(is_titled_fork);
        // Each run of a resumed session prints only its own part.
        fragment.snapshot_rank = (!fragment.is_printout).then_some(era as i64);
        fragment.is_child = info.parent_id.is_some();
        fragment.extras.parent_id = info.parent_id.map(Into::into);
        fragment.set_harness(info.version.as_deref(), None);
        fragment.name = info.title.map(Into::into);
        fragment.extras.project = info.directory.as_deref().map(Into::into);
        let created = info.created.and_then(time::from_millis);
        Self {
            session,
            tools: Tools::new(info.directory),
            revert: info.revert,
            created,
            current: Current::default(),
            reply: 0,
        }
    }

    /// `role` and `created` are given by stores that keep them in columns.
    pub fn read_message(
        &mut self,
        sink: &mut Sink,
        record: &mut Record,
        data: Json,
        role: Option<&str>,
        created: Option<i64>,
    ) {
        let info = MessageInfo::from(data);
        let role = role.unwrap_or(info.role.or(info.kind).tag());
        let time = info.time.get("created").integer().or(created).and_then(time::from_millis);
        // A fork's title can be changed, but its copies stay older than it is.
        sink.fragment(self.session).may_hold_copies |= time.is_some() && time < self.created;
        let follows_failure = self.current.has_failed;
        self.revert.saw_message(record.place.record_key.unwrap_or(info.id.tag()));
        self.reply += i64::from(role == "assistant");
        self.current = Current {
            is_assistant: role == "assistant",
            is_summary: info.summary.is_true(),
            is_final: info.finish.tag() == "stop",
            time,
            model: info.model_id.or(info.model.get("id")).filled().map(Into::into),
            fingerprint: time.map(|time| fingerprint(role, time, usage::tokens_of(info.tokens))),
            events: 0,
            has_failed: info.error.is_set(),
            has_cost: info.cost.number() > Some(0.0),
            provider: usage::provider_of(data).map(Into::into),
            last_step: None,
            earlier_steps: 0,
        };
        match role {
            "assistant" => {
                let stopped_reply = usage::is_abortion(info.error).then_some(self.reply);
                self.emit(sink, record, usage::of(data, Event { reply: stopped_reply, ..Event::of(USAGE, time) }));
            }
            "user" if info.text.is_set() => self.read_text(sink, record, USER_MESSAGE, info.text, time),
            "synthetic" | "system" | "skill" | "shell" if info.text.is_set() => {
                self.read_text(sink, record, HARNESS_MESSAGE, info.text, time);
                self.read_notice(sink, record, info.metadata, info.text);
            }
            "compaction" => {
                if !matches!(info.status.tag(), "running" | "failed") {
                    let summary = info.summary.filled();
                    self.emit(sink, record, Event { text: summary.as_deref(), ..Event::of(COMPACTED, time) });
                }
                if info.tokens.is_set() {
                    self.emit(sink, record, usage::of(data, Event::of(USAGE, time)));
                }
            }
            _ => {}
        }
        // The `idle` after a failed reply repeats its error.
        if role == "assistant" || role == "idle" && !follows_failure {
            self.read_error(sink, record, info.error);
        }
        match role {
            "user" => sink.ignore(record, "user message header"),
            "compaction" | "synthetic" | "system" | "skill" => sink.ignore(record, role),
            _ if SETTINGS.contains(&role) => sink.ignore(record, role),
            _ => sink.unknown(record, Some(self.session), &format!("message/{role}")),
        }
    }

    /// A printout has no messages. Each of its steps is a request, and tells its own tokens.
    pub fn read_printed(&mut self, sink: &mut Sink, record: &mut Record, part: Json, error: Json, millis: Option<i64>) {
        let kind = part.get("type").tag();
        self.reply += i64::from(kind == "step-start" || self.reply == 0);
        self.current = Current { is_assistant: true, time: millis.and_then(time::from_millis), ..Current::default() };
        match kind {
            _ if error.is_set() => self.read_error(sink, record, error),
            "step-finish" => self.emit(sink, record, usage::of(part, Event::of(USAGE, self.current.time))),
            _ => self.read_part(sink, record, part),
        }
    }

    /// A reply that the user stopped is no lost turn.
    fn read_error(&mut self, sink: &mut Sink, record: &mut Record, error: Json) {
        let [name, kind, message, data] = error.pick(["name", "type", "message", "data"]);
        if !error.is_set() || usage::is_abortion(error) {
            return;
        }
        let descriptions = [name.or(kind), message.or(data.get("message")), error].into_iter().filter_map(Json::filled);
        let reason = detail(&itertools::join(descriptions, ": "));
        let event = Event { reply: Some(self.reply), ..lost_turn(self.current.time, &reason) };
        // It takes no place among the message's events, whose places are part of their stored keys.
        self.emit_as(sink, record, 0, event);
    }

    /// Reads the message, or the part, that says how a worker or a command in the background ended.
    fn read_notice(&mut self, sink: &mut Sink, record: &mut Record, metadata: Json, text: Json) {
        let (mut tools, time) = (std::mem::take(&mut self.tools), self.current.time);
        tools.read_notice(metadata, text, time, &mut |event| self.emit(sink, record, event));
        self.tools = tools;
    }

    pub fn read_part(&mut self, sink: &mut Sink, record: &mut Record, data: Json) {
        let part = Part::from(data);
        let started = part.time.get("start").or(part.time.get("created"));
        let time = started.integer().and_then(time::from_millis).or(self.current.time);
        self.revert.saw_part(record.place.record_key.unwrap_or(part.id.tag()));
        match part.kind.tag() {
            "text" if part.synthetic.is_true() => {
                self.read_text(sink, record, HARNESS_MESSAGE, part.text, time);
                self.read_notice(sink, record, Json::default(), part.text);
            }
            "text" if self.current.is_summary => self.read_text(sink, record, HARNESS_MESSAGE, part.text, time),
            "text" if self.current.is_assistant => self.read_text(sink, record, ASSISTANT_MESSAGE, part.text, time),
            "text" => self.read_text(sink, record, USER_MESSAGE, part.text, time),
            "reasoning" => self.read_text(sink, record, REASONING, part.text, time),
            "compaction" => self.emit(sink, record, Event::of(COMPACTED, time)),
            "tool" => {
                let mut tools = std::mem::take(&mut self.tools);
                let call = tools.read(&part, self.reply, time, &mut |event| self.emit(sink, record, event));
                sink.saw_tool(&call.tool, super::tools::is_known(&call));
                self.tools = tools;
            }
            // Its place is apart from those of the other events, which are part of their stored keys.
            "file" if holds_media(record.text) => {
                let attached = Event { detail: Some("attached a file"), ..Event::of(MARKER, time) };
                self.emit_as(sink, record, u32::MAX as usize + 1 + self.current.events, attached)
            }
            "step-finish" => self.finish_step(sink, record, data),
            kind if BOOKKEEPING.contains(&kind) => sink.ignore(record, kind),
            kind => sink.unknown(record, Some(self.session), &format!("part/{kind}")),
        }
    }

    /// A message has the cost of all its steps and the tokens of only the last. So a step counts once another follows.
    fn finish_step(&mut self, sink: &mut Sink, record: &mut Record, step: Json) {
        if let Some(earlier) = self.current.last_step.replace(step.raw().unwrap_or_default().to_owned()) {
            let event = Event {
                detail: Some(purpose::EARLIER_STEP),
                cost_usd: self.current.has_cost.then_some(0.0),
                provider: self.current.provider.as_deref(),
                ..usage::of(Json::trusted(&earlier), Event::of(USAGE, self.current.time))
            };
            // Its place is counted from the far end, since those of the other events are part of their stored keys.
            self.emit_as(sink, record, u32::MAX as usize - self.current.earlier_steps, event);
            self.current.earlier_steps += 1;
        }
        sink.ignore(record, "step-finish");
    }

    fn read_text(&mut self, sink: &mut Sink, record: &mut Record, kind: Kind, text: Json, time: Option<i64>) {
        let text = text.text();
        let status = (kind == ASSISTANT_MESSAGE && self.current.is_final).then_some(status::FINAL);
        let reply = self.current.is_assistant.then_some(self.reply);
        self.emit(sink, record, Event { text: text.as_deref(), status, reply, ..Event::of(kind, time) });
    }

    fn emit(&mut self, sink: &mut Sink, record: &mut Record, event: Event) {
        self.current.events += 1;
        self.emit_as(sink, record, self.current.events, event);
    }

    fn emit_as(&self, sink: &mut Sink, record: &mut Record, place_in_message: usize, event: Event) {
        let position = format!("{place_in_message} Some(\"{}\")", event.subtype.unwrap_or_default());
        let copy_key = self.current.fingerprint.as_deref().map(|message| identity(&[message, &position]));
        let (model, taken_back) = (self.current.model.as_deref(), Some(self.revert.is_reached));
        sink.emit(record, self.session, Event { copy_key, model, taken_back, ..event });
    }
}

/// Archives store a hash of this text and of the position in `emit_as`, so the spelling of neither may change.
fn fingerprint(role: &str, time: i64, tokens: Tokens) -> String {
    let counts = tokens.map(|count| count.map_or("None".into(), |count| format!("Some({count})")));
    format!("{role} {time} [{}]", counts.join(", "))
}
