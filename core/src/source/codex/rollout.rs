//! Turns the records of one rollout into events.

use super::delegation::Delegation;
use super::header;
use super::item::{Envelope, Item};
use super::prompts::{are_twins, looks_injected, typed_text};
use super::replay::Replay;
use super::rewind::{Rewinds, abandoned_from, history_base};
use super::steps::Step;
use super::tools::{self, Tools};
use super::usage::Requests;
use crate::json::Json;
use crate::model::vocabulary::*;
use crate::model::{Event, Tokens, identity, time};
use crate::source::calls::Call;
use crate::source::failures::lost_turn;
use crate::source::record::{Held, Record};
use crate::source::sink::{SessionRef, Sink};
use crate::source::texts::{detail, joined_text, tagged};
use crate::source::{Context, Input};
use crate::wording::counted;

/// Types that restate another record, or hold nothing an event would.
#[rustfmt::skip]
const BOOKKEEPING: &[&str] = &[
    "session_meta", "turn_context", "state", "world_state", "token_usage_record", "inter_agent_communication_metadata",
    "message", "ghost_snapshot", "web_search_call", "image_generation_call", "compaction", "agent_message",
    "agent_reasoning", "agent_reasoning_raw_content", "token_count", "task_started", "task_complete", "turn_aborted",
    "context_compacted", "item_started", "sub_agent_activity", "thread_settings_applied", "thread_name_updated",
    "entered_review_mode", "exited_review_mode",
    // The items of paginated files.
    "AgentMessage", "Reasoning", "Plan", "HookPrompt", "CommandExecution", "FileChange", "McpToolCall", "DynamicToolCall",
    "CollabAgentToolCall", "SubAgentActivity", "WebSearch", "ImageView", "ImageGeneration", "ContextCompaction",
    "EnteredReviewMode", "ExitedReviewMode",
];

pub struct Rollout<'a> {
    thread_id: String,
    session: SessionRef,
    replay: Replay<'a>,
    rewinds: Rewinds,
    requests: Requests,
    tools: Tools,
    delegation: Delegation,
    awaits_header: bool,
    is_paginated: bool,
    /// A later file of the thread has left this one behind, from that ordinal on.
    abandoned_from: Option<i64>,
    /// Until the model answers, the token counter only repeats what the file that it goes on from had.
    counter_is_inherited: bool,
    /// A `user` item, which the next record shows to be typed or injected.
    user_item: Option<Held>,
    /// A typed prompt whose `user` item has not come.
    unpaired_prompt: Option<i64>,
    model: Option<String>,
    provider: Option<String>,
    tier: Option<String>,
    cwd: Option<String>,
    reply: i64,
    /// The model has been given something since it last spoke, so what it says next is a new reply.
    is_prompted: bool,
    /// An `error` event has told that this turn failed, which its end may then repeat.
    has_lost_turn: bool,
}

impl<'a> Rollout<'a> {
    pub fn open(
        sink: &mut Sink,
        thread_id: &str,
        header: Json,
        first: &Envelope,
        input: &'a Input,
        context: &'a Context<'a>,
    ) -> Self {
        let session = header::open_session(sink, thread_id, header);
        let is_paginated = first.ordinal.is_set() || header.get("history_mode").tag() == "paginated";
        let base = history_base(header);
        Self {
            thread_id: thread_id.to_owned(),
            session,
            replay: Replay::new(header, time::parse(first.timestamp.tag()), input, context, sink.limits),
            rewinds: Rewinds::new(session),
            requests: Requests::default(),
            tools: Tools::default(),
            delegation: Delegation::new(session),
            awaits_header: header.is_set(),
            is_paginated,
            abandoned_from: is_paginated.then(|| abandoned_from(sink, thread_id, input, context)).flatten(),
            counter_is_inherited: base.is_some(),
            user_item: None,
            unpaired_prompt: None,
            model: None,
            provider: header.get("model_provider").filled().map(Into::into),
            tier: None,
            cwd: header.get("cwd").filled().map(Into::into),
            // Starting here keeps its replies' numbers above those of the history that stands.
            reply: base.map_or(0, |(_, end)| end.clamp(0, 1 << 40)),
            is_prompted: false,
            has_lost_turn: false,
        }
    }

    /// True if a later header is this thread's again, or part of the history that it copied.
    pub fn owns(&mut self, header: Json) -> bool {
        header.get("id").filled().is_none_or(|id| id == self.thread_id) || self.replay.is_copied_header(header)
    }

    pub fn read(&mut self, sink: &mut Sink, record: &mut Record, json: Json, envelope: &Envelope) {
        let time = sink.time(record, envelope.timestamp);
        if std::mem::take(&mut self.awaits_header) {
            return sink.emit(record, self.session, Event::of(SESSION_CREATED, time));
        }
        let is_bare = !envelope.payload.is_set() && envelope.kind.is_set();
        let layer = if is_bare { "response_item" } else { envelope.kind.or(envelope.record_type).tag() };
        let payload = if is_bare { json } else { envelope.payload };
        let item = Item::from(payload);
        // The model, the folder and the token counter carry over from replayed history.
        let tokens = self.follow_state(layer, &item, payload);
        let is_replayed = self.replay.is_replayed(sink, layer, &item, envelope.ordinal.integer(), time);
        let typed = (layer == "event_msg").then(|| typed_text(&item)).flatten();
        let had_twin = self.settle_user_item(sink, typed.as_deref(), is_replayed);
        if is_replayed {
            return sink.replayed(record, &self.replay.parent_id);
        }
        if let Some((_, end)) = (layer == "session_meta").then(|| history_base(payload)).flatten() {
            self.rewinds.drop_from_ordinal(sink, end);
            self.counter_is_inherited = true;
        }
        if let Some(ordinal) = envelope.ordinal.integer() {
            self.rewinds.saw_ordinal(sink, ordinal);
        }
        match (layer, typed) {
            (_, Some(prompt)) => {
                self.unpaired_prompt = (!had_twin).then(|| identity(&[&prompt]));
                self.read_prompt(sink, record, USER_MESSAGE, &prompt, time);
            }
            ("response_item", _) => self.read_item(sink, record, &item, time, is_bare),
            ("event_msg", _) => self.read_event(sink, record, &item, payload, time),
            ("compacted", _) => sink.emit(record, self.session, Event::of(COMPACTED, time)),
            _ => {}
        }
        if let Some(tokens) = tokens {
            let [model, provider, tier] = [&self.model, &self.provider, &self.tier].map(Option::as_deref);
            let usage = Event { model, provider, tier, ..Event::of(USAGE, time) };
            sink.emit(record, self.session, usage.with_tokens(tokens));
        }
        self.account_for(sink, record, layer, &item);
    }

    /// Returns the tokens of a request that this record is the first to tell of.
    fn follow_state(&mut self, layer: &str, item: &Item, payload: Json) -> Option<Tokens> {
        match (layer, item.kind.tag()) {
            ("turn_context", _) => {
                self.model = item.model.filled().map(Into::into).or(self.model.take());
                self.cwd = item.cwd.filled().map(Into::into).or(self.cwd.take());
            }
            ("response_item", _) if item.is_from_model() => self.counter_is_inherited = false,
            ("event_msg", "thread_settings_applied") => {
                let tier = payload.at("thread_settings.service_tier").filled();
                self.tier = tier.filter(|tier| !matches!(&**tier, "default" | "auto")).map(Into::into);
            }
            ("event_msg", "task_started") => self.requests.begin_turn(),
            ("event_msg", "token_count") => {
                return self.requests.saw_counter(item.info).filter(|_| !self.counter_is_inherited);
            }
            ("token_usage_record", _) => return self.requests.saw_record(payload),
            ("compacted", _) => return self.requests.saw_compaction(payload),
            _ => {}
        }
        None
    }

    /// Counts a record that gave no event.
    fn account_for(&self, sink: &mut Sink, record: &mut Record, layer: &str, item: &Item) {
        let is_wrapper = matches!(layer, "response_item" | "event_msg");
        let kind = if is_wrapper { item.kind.tag() } else { layer };
        let label = if is_wrapper { format!("{layer}/{kind}") } else { layer.to_owned() };
        let inner = (kind == "item_completed").then(|| item.item.get("type").tag());
        match inner {
            _ if BOOKKEEPING.contains(&inner.unwrap_or(kind)) || kind.ends_with("_end") => sink.ignore(record, &label),
            Some(inner) => sink.unknown(record, Some(self.session), &format!("{label}/{inner}")),
            None => sink.unknown(record, Some(self.session), if label.is_empty() { "(no type)" } else { &label }),
        }
    }

    /// Reads the `user` item of the line before, given this line's prompt. Returns true if the two are one.
    fn settle_user_item(&mut self, sink: &mut Sink, typed: Option<&str>, is_replayed: bool) -> bool {
        let Some(held) = self.user_item.take() else { return false };
        let mut is_twin = false;
        sink.read_held(&held, |sink, record, json| {
            let [timestamp, item] = json.pick(["timestamp", "payload"]);
            is_twin = typed.is_some_and(|typed| are_twins(item, typed));
            match is_twin {
                true if is_replayed => sink.replayed(record, &self.replay.parent_id),
                true => sink.ignore(record, "response_item/message"),
                false => {
                    let text = joined_text(item.get("content"));
                    self.read_prompt(sink, record, HARNESS_MESSAGE, &text, time::parse(timestamp.tag()));
                }
            }
        });
        is_twin
    }

    fn read_item(&mut self, sink: &mut Sink, record: &mut Record, item: &Item, time: Option<i64>, is_bare: bool) {
        match (item.kind.tag(), item.role.tag()) {
            ("message", "assistant") => self.read_speech(sink, record, ASSISTANT_MESSAGE, item, time),
            ("reasoning", _) => self.read_speech(sink, record, REASONING, item, time),
            ("message", "developer" | "system") => {
                self.read_prompt(sink, record, HARNESS_MESSAGE, &joined_text(item.content), time)
            }
            ("message", "user") if is_bare => {
                let text = joined_text(item.content);
                let kind = if looks_injected(&text) { HARNESS_MESSAGE } else { USER_MESSAGE };
                self.read_prompt(sink, record, kind, &text, time);
            }
            ("message", "user") => {
                let is_paired = |prompt: &mut i64| *prompt == identity(&[&joined_text(item.content)]);
                if self.unpaired_prompt.take_if(is_paired).is_none() {
                    self.user_item = Some(record.hold());
                }
            }
            ("agent_message", _) => {
                let (text, author) = (joined_text(item.content), item.author.tag());
                self.is_prompted = true;
                let event = Event { text: Some(&text), detail: Some(author), ..Event::of(MAIL_DELIVERED, time) };
                sink.emit(record, self.session, event);
                self.delegation.saw_message(sink, record, time, author, &text);
            }
            ("function_call" | "custom_tool_call" | "local_shell_call" | "tool_search_call", _) => {
                self.read_call(sink, record, item, time)
            }
            ("function_call_output" | "custom_tool_call_output" | "tool_search_output", _) => {
                self.is_prompted = true;
                let result = self.tools.answer(item);
                sink.emit(record, self.session, result.event(time));
                self.delegation.saw_result(sink, record, time, &result);
            }
            _ => {}
        }
    }

    fn read_call(&mut self, sink: &mut Sink, record: &mut Record, item: &Item, timestamp: Option<i64>) {
        let arguments = item.arguments.or(item.input).or(item.action).text_or_raw().unwrap_or_default();
        let of_turn =
            Call { reply: Some(self.next_reply()), timestamp, directory: self.cwd.clone(), ..Call::default() };
        let call = self.tools.open(item, &arguments, of_turn);
        sink.saw_tool(&call.tool, tools::is_known(call, item.namespace));
        // Files that are not paginated keep a script's edits, and not its commands.
        let is_itemised =
            call.action == Some(action::SCRIPT) && (self.is_paginated || !tools::may_run_commands(&arguments));
        let status = is_itemised.then_some(status::ITEMISED);
        sink.emit(
            record,
            self.session,
            Event { text: Some(&arguments), model: self.model.as_deref(), status, ..call.event() },
        );
        self.delegation.saw_call(call, Json::embedded(&arguments), record.place.in_text());
    }

    /// A paginated file has as items much of what an older one has as events.
    fn read_event(&mut self, sink: &mut Sink, record: &mut Record, event: &Item, payload: Json, time: Option<i64>) {
        let (kind, payload) = match event.kind.tag() {
            "item_completed" => (event.item.get("type").tag(), event.item),
            kind => (kind, payload),
        };
        match kind {
            "exited_review_mode" | "ExitedReviewMode" => {
                self.read_review(sink, record, payload.get("review_output"), time)
            }
            "exec_command_end" | "patch_apply_end" | "CommandExecution" | "FileChange" => {
                self.read_step(sink, record, Step::from(payload), time)
            }
            "sub_agent_activity" | "SubAgentActivity" => self.delegation.saw_activity(sink, record, time, payload),
            "collab_waiting_end" => self.delegation.saw_statuses(sink, record, time, payload.get("statuses")),
            "collab_close_end" => {
                let [worker, status] = payload.pick(["receiver_thread_id", "status"]);
                self.delegation.saw_status(sink, record, time, worker.tag(), status);
            }
            "thread_rolled_back" => {
                let turns = payload.get("num_turns").amount().unwrap_or(0);
                self.rewinds.drop_last_turns(sink, turns as usize);
                let label = format!("rolled back {}", counted(turns, "turn"));
                sink.emit(record, self.session, Event { detail: Some(&label), ..Event::of(MARKER, time) });
            }
            "turn_aborted" if payload.get("reason").tag() == status::INTERRUPTED => {
                sink.emit(record, self.session, Event { status: Some(status::INTERRUPTED), ..Event::of(MARKER, time) });
            }
            "error" => {
                let reason = detail(&event.message.text().unwrap_or_default());
                sink.emit(record, self.session, lost_turn(time, &reason));
                self.has_lost_turn = true;
            }
            "task_started" => self.has_lost_turn = false,
            "task_complete" => {
                let error = payload.get("error");
                if !std::mem::take(&mut self.has_lost_turn) && error.is_set() {
                    let reason = detail(&error.get("message").or(error).text_or_raw().unwrap_or_default());
                    sink.emit(record, self.session, lost_turn(time, &reason));
                }
            }
            _ => {}
        }
    }

    fn read_review(&self, sink: &mut Sink, record: &mut Record, review: Json, time: Option<i64>) {
        // An interrupted review has no output.
        if !review.is_set() {
            return;
        }
        let verdict = review.get("overall_correctness").text().map(|text| detail(&text));
        let status = match verdict.as_deref() {
            Some("patch is correct") => Some(status::APPROVED),
            Some("patch is incorrect") => Some(status::NEEDS_CHANGES),
            _ => None,
        };
        sink.emit(
            record,
            self.session,
            Event { status, detail: verdict.as_deref(), ..Event::of(REVIEW_COMPLETED, time) },
        );
    }

    fn read_step(&self, sink: &mut Sink, record: &mut Record, step: Step, time: Option<i64>) {
        if step.is_inside_script() {
            let mut call = Call { reply: Some(self.reply), ..step.call() };
            call.directory = call.directory.or_else(|| self.cwd.clone());
            let outcome = step.outcome(call);
            sink.emit(record, self.session, Event { subtype: Some(TOOL_STEP.subtype), ..outcome.event(time) });
        }
    }

    fn read_speech(&mut self, sink: &mut Sink, record: &mut Record, kind: Kind, item: &Item, time: Option<i64>) {
        let parts = if kind == REASONING { item.summary } else { item.content };
        let text = joined_text(parts);
        let event = Event {
            reply: Some(self.next_reply()),
            status: (item.phase.tag() == "final_answer").then_some(status::FINAL),
            text: Some(&text),
            model: self.model.as_deref(),
            ..Event::of(kind, time)
        };
        sink.emit(record, self.session, event);
    }

    fn read_prompt(&mut self, sink: &mut Sink, record: &mut Record, kind: Kind, text: &str, time: Option<i64>) {
        self.is_prompted = true;
        if kind == USER_MESSAGE {
            self.rewinds.saw_prompt(sink);
        }
        sink.emit(record, self.session, Event { text: Some(text), ..Event::of(kind, time) });
        if kind == HARNESS_MESSAGE && looks_injected(text) {
            // The oldest rollouts say where they ran only in this way.
            self.cwd = self.cwd.take().or_else(|| tagged(text, "cwd").map(Into::into));
            let project = &mut sink.fragment(self.session).extras.project;
            *project = project.take().or_else(|| self.cwd.as_deref().map(Into::into));
            self.delegation.saw_notification(sink, record, time, text);
        }
    }

    fn next_reply(&mut self) -> i64 {
        self.reply += i64::from(std::mem::take(&mut self.is_prompted));
        self.reply
    }

    pub fn finish(mut self, sink: &mut Sink) {
        self.settle_user_item(sink, None, false);
        self.delegation.finish(sink);
        if let Some(end) = self.abandoned_from {
            self.rewinds.drop_from_ordinal(sink, end);
        }
    }
}
