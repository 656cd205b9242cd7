//! Turns the records of one session into events.

use super::attachments::{OF_FILES, ShownFile};
use super::branches::Role;
use super::delegation::{Delegation, Notice};
use super::entry::{Block, Entry};
use super::prompts::{Prompt, is_slash_command, marked_if_interruption, prompt_text, slash_command};
use super::tools;
use super::usage::Replies;
use super::worker_files::{WorkerFiles, worker_id};
use crate::json::Json;
use crate::model::vocabulary::*;
use crate::model::{Event, identity};
use crate::source::calls::{Call, CallBook};
use crate::source::failures::{DENIED, STOPPED, with_failure};
use crate::source::record::{Held, Record};
use crate::source::sink::{SessionRef, Sink};
use crate::source::texts::{detail, tagged};
use crate::source::usage::{Usage, UsageByModel};

/// A result that has waited behind this many others has no call.
const MOST_EARLY_RESULTS: usize = 64;

pub struct Conversation<'a> {
    pub session: SessionRef,
    pub delegation: Delegation<'a>,
    /// Its lines hold placeholders for the output tokens, which come at the end of the turn.
    pub has_placeholders: bool,
    /// In a stream, what its lines have been given since the last turn ended.
    pub spent: UsageByModel,
    pub model: Option<String>,
    calls: CallBook,
    /// Results that were written before their calls, with the ids of those.
    early_results: Vec<(Held, Vec<String>)>,
    replies: Replies,
    prompts: usize,
    has_retried: bool,
    is_worker: bool,
    is_housekeeping: bool,
}

impl<'a> Conversation<'a> {
    pub fn open(sink: &mut Sink, root: &str, agent: Option<&str>, files: Option<WorkerFiles<'a>>) -> Self {
        let session = sink.session(&agent.map_or_else(|| root.to_owned(), |agent| worker_id(agent, root)));
        let fragment = sink.fragment(session);
        fragment.may_hold_copies = true;
        fragment.is_child = agent.is_some();
        fragment.extras.parent_id = agent.map(|_| root.into());
        Self {
            session,
            delegation: Delegation::new(session, root.to_owned(), files),
            has_placeholders: false,
            spent: UsageByModel::default(),
            model: None,
            calls: CallBook::default(),
            early_results: Vec::new(),
            replies: Replies::default(),
            prompts: 0,
            has_retried: false,
            is_worker: agent.is_some(),
            is_housekeeping: agent.is_some_and(|id| id.starts_with("acompact") || id.contains("aside_question")),
        }
    }

    /// True for the records that `read` takes.
    pub fn is_part_of_one(entry: &Entry) -> bool {
        match entry.kind.tag() {
            "system" => matches!(entry.subtype.tag(), "compact_boundary" | "api_error" | "api_retry"),
            "attachment" => {
                let kind = entry.attachment.get("type").tag();
                kind == "queued_command" || OF_FILES.contains(&kind)
            }
            _ => entry.is_message(),
        }
    }

    pub fn read(&mut self, sink: &mut Sink, record: &mut Record, json: Json, entry: &Entry) -> Role {
        let time = sink.time(record, entry.timestamp);
        match entry.kind.tag() {
            "assistant" if entry.is_api_error.is_true() || entry.is_of_stream() && json.get("error").is_string() => {
                self.lose_turn(sink, record, entry, time, &entry.message().text());
                Role::Step
            }
            "assistant" => {
                self.read_reply(sink, record, entry, time);
                self.read_early_results(sink, false);
                Role::Reply
            }
            "user" => self.read_user(sink, record, entry, time),
            "attachment" if OF_FILES.contains(&entry.attachment.get("type").tag()) => {
                let file = ShownFile::of(entry.attachment);
                let event = Event::of_text(HARNESS_MESSAGE, time, &file.text);
                self.emit(sink, record, entry, "", Event { has_media: file.has_media.then_some(true), ..event });
                Role::Aside
            }
            "attachment" => {
                let [prompt, mode] = entry.attachment.pick(["prompt", "commandMode"]);
                self.read_prompt(sink, record, entry, time, &prompt_text(prompt), mode.tag() != "prompt");
                Role::Aside
            }
            _ if entry.subtype.tag() == "compact_boundary" => {
                self.emit(sink, record, entry, "", Event::of(COMPACTED, time));
                Role::Step
            }
            _ => {
                self.read_retry(sink, record, json, entry, time);
                Role::Aside
            }
        }
    }

    fn read_reply(&mut self, sink: &mut Sink, record: &mut Record, entry: &Entry, time: Option<i64>) {
        let message = entry.message();
        let model = message.model.text();
        // `<synthetic>` marks a reply that the harness made up.
        let model = model.as_deref().filter(|model| *model != "<synthetic>");
        if self.has_placeholders && model.is_some() {
            self.model = model.map(Into::into);
        }
        let ((reply, mut spent), place) = (self.count_reply(entry, model), record.place.in_text());
        let mut emit = |this: &Self, sink: &mut Sink, part: &str, event: Event| {
            let event = std::mem::take(&mut spent).give_to(Event { model, reply: Some(reply), ..event });
            this.emit(sink, record, entry, &[message.id.tag(), part].join(" "), event);
        };
        let mut has_text = false;
        let mut has_event = false;
        let text_event = |text| {
            let status = (message.stop_reason.tag() == "end_turn").then_some(status::FINAL);
            Event { text, status, ..Event::of(ASSISTANT_MESSAGE, time) }
        };
        let text = message.text();
        for (index, block) in message.content.items.iter().enumerate() {
            match block.kind.tag() {
                "text" if !std::mem::replace(&mut has_text, true) => emit(self, sink, "", text_event(Some(&text))),
                "thinking" | "redacted_thinking" => {
                    let text = block.thinking.text();
                    emit(self, sink, &index.to_string(), Event { text: text.as_deref(), ..Event::of(REASONING, time) });
                }
                "tool_use" => {
                    let call = tools::call(block.id, block.name, block.input, entry.cwd);
                    let call = self.calls.open(Call { reply: Some(reply), timestamp: time, ..call }, None).clone();
                    sink.saw_tool(&call.tool, tools::is_known(&call));
                    emit(self, sink, block.id.tag(), Event { text: block.input.raw(), ..call.event() });
                    self.delegation.saw_call(&call, block.input, entry.uuids(), place);
                }
                _ => continue,
            }
            has_event = true;
        }
        if !has_event {
            let event = if message.content.json.is_string() { text_event(Some(&text)) } else { Event::of(USAGE, time) };
            emit(self, sink, "", event);
        }
        for (index, request) in self.replies.count_side_requests(reply, &message.usage.fields).into_iter().enumerate() {
            let model = request.model.as_deref().or(model);
            if entry.is_of_stream() {
                self.spent.add(model, request.usage);
            }
            let event = Event { model, detail: Some(request.purpose), ..Event::of(USAGE, time) };
            self.emit(sink, record, entry, &format!("advice {index}"), request.usage.give_to(event));
        }
    }

    fn count_reply(&mut self, entry: &Entry, model: Option<&str>) -> (i64, Usage) {
        self.has_retried = false;
        let message = entry.message();
        let (reply, mut spent) =
            self.replies.count(message.id.or(entry.uuid).tag(), entry.request_id.tag(), &message.usage.fields);
        if self.has_placeholders {
            let [_, output, .., reasoning] = &mut spent.tokens;
            (*output, *reasoning) = (None, None);
        }
        if entry.is_of_stream() {
            self.spent.add(model, spent);
        }
        (reply, spent)
    }

    /// What a turn's retries and its loss share.
    fn turn_id(&self) -> String {
        format!("turn {}", self.prompts)
    }

    fn read_retry(&mut self, sink: &mut Sink, record: &mut Record, json: Json, entry: &Entry, time: Option<i64>) {
        let [error, wait, stream_wait, stream_status] =
            json.pick(["error", "retryInMs", "retry_delay_ms", "error_status"]);
        let [status, kind] = error.pick(["status", "type"]);
        let cause = [status.or(stream_status).text_or_raw(), kind.or(error).text()];
        let (cause, turn_id) = (detail(&itertools::join(cause.into_iter().flatten(), " ")), self.turn_id());
        let wait = wait.or(stream_wait).number().filter(|millis| (0.0..1e12).contains(millis));
        let event = Event {
            call_id: Some(&turn_id),
            duration_ms: wait.map(|millis| millis.round() as i64),
            detail: Some(&cause),
            layer: Some(layer::PROVIDER),
            ..Event::of(PROVIDER_RETRY, time)
        };
        self.has_retried = true;
        self.emit(sink, record, entry, "", event);
    }

    /// The harness gave up, and says why in place of a reply.
    pub fn lose_turn(&mut self, sink: &mut Sink, record: &mut Record, entry: &Entry, time: Option<i64>, why: &str) {
        let (turn_id, reason) = (self.turn_id(), detail(why));
        let event = Event {
            call_id: Some(&turn_id),
            status: Some(status::FAILED),
            layer: Some(if self.has_retried { layer::RETRY_POLICY } else { layer::PROVIDER }),
            detail: Some(&reason),
            text: Some(why),
            ..Event::of(TURN, time)
        };
        self.emit(sink, record, entry, "", event);
    }

    fn read_user(&mut self, sink: &mut Sink, record: &mut Record, entry: &Entry, time: Option<i64>) -> Role {
        self.replies.saw_input();
        let results = || entry.message().results();
        if results().next().is_none() {
            let is_harness = entry.is_meta.is_true() || entry.is_compact_summary.is_true();
            return self.read_prompt(sink, record, entry, time, &entry.message().text(), is_harness);
        }
        let call_ids = || results().map(|result| result.tool_use_id.tag());
        if call_ids().all(|id| self.calls.find(id).is_some()) {
            results().for_each(|result| self.read_result(sink, record, entry, time, result));
        } else {
            let is_overdue = self.early_results.len() == MOST_EARLY_RESULTS;
            self.read_early_results(sink, is_overdue);
            self.early_results.push((record.hold(), call_ids().map(Into::into).collect()));
        }
        Role::Step
    }

    /// Reads those whose calls have come or, with `all`, every one.
    fn read_early_results(&mut self, sink: &mut Sink, all: bool) {
        let has_calls = |ids: &[String]| ids.iter().all(|id| self.calls.find(id).is_some());
        let ready: Vec<_> = self.early_results.extract_if(.., |(_, ids)| all || has_calls(ids)).collect();
        for (held, _) in ready {
            sink.read_held(&held, |sink, record, json| {
                let entry = Entry::from(json);
                let time = crate::model::time::parse(entry.timestamp.tag());
                for result in entry.message().results() {
                    self.read_result(sink, record, &entry, time, result);
                }
            });
        }
    }

    fn read_result(&mut self, sink: &mut Sink, record: &mut Record, entry: &Entry, time: Option<i64>, block: &Block) {
        let call = self.calls.answer(block.tool_use_id.tag(), None);
        let details = entry.tool_use_result.or(entry.stream_tool_use_result);
        let is_error = block.is_error.is_true();
        let text = prompt_text(block.content);
        let mut failure = is_error.then(|| tools::failure(&text, entry.tool_denial_kind.tag())).flatten();
        if failure == Some(DENIED) && self.delegation.has_started(sink, &call, time) {
            failure = Some(STOPPED);
        }
        let reason = is_error.then(|| detail(&text.replace("<tool_use_error>", "").replace("</tool_use_error>", "")));
        let mut event = Event {
            status: Some(if is_error { status::ERROR } else { status::OK }),
            detail: reason.as_deref(),
            text: Some(&text),
            ..with_failure(call.result(time), failure)
        };
        if call.action == Some(action::SHELL) && failure.is_none() {
            event.exit_code = tools::exit_code(block.content, is_error.then_some(&text), details);
            event.output_hash = Some(identity(&[&text]));
        }
        self.emit(sink, record, entry, block.tool_use_id.tag(), event);
        self.delegation.saw_result(sink, record, &event, details);
    }

    fn read_prompt(
        &mut self,
        sink: &mut Sink,
        record: &mut Record,
        entry: &Entry,
        time: Option<i64>,
        text: &str,
        is_harness: bool,
    ) -> Role {
        let prompt = if is_harness { Prompt::of_harness(text) } else { Prompt::split(text) };
        // A prompt of only an image has no text.
        let is_typed = !prompt.typed.is_empty() || text.is_empty() && !is_harness;
        self.read_early_results(sink, is_typed);
        self.is_housekeeping |= self.is_worker && self.prompts == 0 && text.trim() == "Warmup";
        self.prompts += 1;
        let parts = [
            (HARNESS_MESSAGE, prompt.harness_before, !is_typed || !prompt.harness_before.is_empty()),
            (USER_MESSAGE, prompt.typed, is_typed),
            (HARNESS_MESSAGE, prompt.harness_after, !prompt.harness_after.is_empty()),
        ];
        for (kind, text, _) in parts.into_iter().filter(|(_, _, is_there)| *is_there) {
            let command = slash_command(text);
            let status = command.is_some().then_some(status::REQUEST);
            let event = Event { text: Some(text), status, detail: command.as_deref(), ..Event::of(kind, time) };
            self.emit(sink, record, entry, text, marked_if_interruption(event));
        }
        if prompt.harness_before.trim_start().starts_with("<task-notification>") {
            for notice in text.split("<task-notification>").skip(1) {
                let [agent, call_id, state, summary] =
                    ["task-id", "tool-use-id", "status", "summary"].map(|tag| tagged(notice, tag).unwrap_or_default());
                self.read_notice(sink, record, entry, time, &Notice { agent, call_id, state, summary });
            }
        }
        match is_typed {
            true => Role::Typed,
            false if is_slash_command(text) => Role::SlashCommand,
            false => Role::Aside,
        }
    }

    /// A worker, or a command in the background, has ended.
    pub fn read_notice(
        &mut self,
        sink: &mut Sink,
        record: &mut Record,
        entry: &Entry,
        time: Option<i64>,
        notice: &Notice,
    ) {
        let command = self.calls.find(notice.call_id).filter(|call| call.action == Some(action::SHELL));
        match command.zip(tools::exit_code_in_notice(notice.summary)) {
            Some((call, exit_code)) => self.emit(sink, record, entry, notice.call_id, call.ending(time, exit_code)),
            None => self.delegation.saw_notice(sink, record, time, notice),
        }
    }

    /// `part` tells the events of one record apart, and guards against a `uuid` that is not unique.
    pub fn emit(&self, sink: &mut Sink, record: &mut Record, entry: &Entry, part: &str, event: Event) {
        sink.emit(record, self.session, entry.uuids().give_to(event, &[event.subtype.unwrap_or(""), part]));
    }

    pub fn finish(mut self, sink: &mut Sink) {
        self.read_early_results(sink, true);
        let is_lone_greeting = self.is_worker && self.prompts == 0 && self.replies.len() == 1 && self.calls.is_empty();
        let fragment = sink.fragment(self.session);
        fragment.housekeeping = self.is_housekeeping || is_lone_greeting && !fragment.is_printout;
        self.delegation.finish(sink);
    }
}
