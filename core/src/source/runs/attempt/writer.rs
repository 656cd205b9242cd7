//! Turns one session's messages into events.

use std::borrow::Cow;
use std::mem::ManuallyDrop;
use std::rc::Rc;

use compact_str::{CompactString, format_compact};
use smallvec::SmallVec;

use super::declared::DeclaredTools;
use super::ending::Ending;
use super::rejections::is_rejection;
use super::spent::Spent;
use super::tools;
use crate::json::Json;
use crate::model::vocabulary::*;
use crate::model::{Details, Event, EventColumns, Given, Text, identity, identity_after, name_in};
use crate::paths;
use crate::source::calls::{Call, CallBook};
use crate::source::failures::{INVALID_CALL, TOOL_FAILED, with_failure};
use crate::source::reasoning::split_reasoning;
use crate::source::record::Record;
use crate::source::runs::dialects::{Answer, Bare, Conversation, Message, Path, Request, Role, Usage, UsualList};
use crate::source::sink::{RECORD_KEY, SessionRef, Sink};
use crate::source::texts::detail;
use crate::source::usage::UsageByModel;
use crate::source::workers::Worker;

/// The columns that take parsing a call's arguments, and reading its result.
const OF_WHAT_TOOLS_DID: EventColumns = EventColumns::of(&[
    "action",
    "command",
    "paths",
    "directory",
    "exit_code",
    "output_hash",
    "failure",
    "layer",
    "detail",
    "error_signature",
    "found_nothing",
    "is_version_bump",
    "is_scratch",
]);
/// The columns that say that a call does not fit its tool, and why.
pub const OF_MISFITS: EventColumns = EventColumns::of(&["failure", "error_signature"]);
/// So many replies that close a thought without opening it show that the chat template opens one for each.
const SHOWS_A_TEMPLATE: usize = 3;

pub struct Attempt {
    pub session: SessionRef,
    /// Where its commands run.
    pub directory: Option<String>,
    /// Who serves its requests, where the source says that apart from the model's name.
    pub provider: Option<String>,
    pub spent: Spent,
    /// It is following records whose events another file gives.
    pub is_silent: bool,
    /// Its source may not have recorded what its tools did, so a call with no result is no fault.
    pub may_lack_results: bool,
    /// An outline will do for the digest of its transcript.
    pub is_outlined: bool,
    /// Identifies the record that is being read, in every file that has a copy of it.
    pub record_identity: Option<i64>,
    model: Option<Text>,
    /// Some column is wanted that says what its tools did.
    describes_tools: bool,
    declared: Option<Rc<DeclaredTools>>,
    calls: CallBook,
    /// The id and tool of each call of the latest reply that has no result yet.
    waiting: SmallVec<[(CompactString, CompactString); 2]>,
    calls_made: usize,
    reply: i64,
    /// The last message, if it was the model's: whether it was only a part of a reply.
    last_was_part: Option<bool>,
    awaits_result_as_text: bool,
    /// How many replies have closed a thought that they had not opened.
    thoughts_opened_by_prompt: usize,
    seen: Seen,
}

/// What shows whether this session's format can tell of failures at all.
#[derive(Default)]
struct Seen {
    message: bool,
    prompt: bool,
    result: bool,
    error_flag: bool,
    command_result: bool,
    exit_code: bool,
}

impl Attempt {
    /// Opens a session. If the origin has one with this id already, the new one's ends in `#2`, `#3` and so on.
    #[inline(always)]
    pub fn open(sink: &mut Sink, id: &str, name: Option<Text>, details: Details) -> Self {
        let (session, model) = (sink.new_session(id), details.model.clone());
        let fragment = sink.fragment(session);
        // A record holds the whole session, so two readings of it are never mixed.
        (fragment.snapshot_rank, fragment.name, fragment.details) = (Some(0), name, Some(details.into()));
        Self::of_session(sink, session, model)
    }

    /// Opens an agent's own transcript, of which several files may each have a part.
    pub fn of_transcript(sink: &mut Sink, id: &str) -> Self {
        let session = sink.session(id);
        Self::of_session(sink, session, None)
    }

    #[inline(always)]
    fn of_session(sink: &Sink, session: SessionRef, model: Option<Text>) -> Self {
        Self {
            session,
            directory: None,
            provider: None,
            spent: Spent::default(),
            is_silent: false,
            may_lack_results: false,
            is_outlined: false,
            record_identity: None,
            model,
            describes_tools: sink.wants(OF_WHAT_TOOLS_DID),
            declared: None,
            calls: CallBook::default(),
            waiting: SmallVec::new(),
            calls_made: 0,
            reply: 0,
            last_was_part: None,
            awaits_result_as_text: false,
            thoughts_opened_by_prompt: 0,
            seen: Seen::default(),
        }
    }

    /// Opens the session that a record is. Its name is the part of its id before the `@`.
    #[inline(always)]
    pub fn begin(sink: &mut Sink, record: &mut Record, id: &str, details: Details, time: Option<i64>) -> Self {
        let name = match &details.address {
            Some(address) if address.is_keyed_by_id => None,
            address => {
                let key = address.as_ref().and_then(|address| address.key.clone());
                name_in(id).map(|name| key.filter(|key| key == name).unwrap_or_else(|| name.into()))
            }
        };
        let attempt = Self::open(sink, id, name, details);
        attempt.emit_new(sink, record, &mut Event::of(SESSION_CREATED, time));
        attempt
    }

    /// Opens a worker of this session, unless it has one with this `key` already.
    pub fn open_worker(&self, sink: &mut Sink, key: &str, name: Option<&str>, call_id: Option<&str>) -> Option<Self> {
        let parent = sink.fragment(self.session);
        let (parent_id, agent) = (parent.session_id.clone(), parent.details_mut().given.agent.clone());
        let id = Some(format!("{parent_id}/{key}")).filter(|id| sink.find(id).is_none())?;
        let worker = Self::open(
            sink,
            &id,
            name.map(Into::into),
            Details { given: Given::agent(agent, None), ..Details::default() },
        );
        let fragment = sink.fragment(worker.session);
        (fragment.is_child, fragment.extras.parent_id) = (true, Some(parent_id.as_str().into()));
        fragment.extras.spawn_call_id = call_id.map(Into::into);
        Some(Self { directory: self.directory.clone(), ..worker })
    }

    /// Has the calls that follow held to these declarations.
    pub fn declare_tools(&mut self, sink: &Sink, list: Json) {
        if sink.wants(OF_MISFITS) {
            self.declared = DeclaredTools::of(list);
        }
    }

    pub fn id(&self, sink: &mut Sink) -> String {
        sink.fragment(self.session).session_id.to_string()
    }

    pub fn details<'s>(&self, sink: &'s mut Sink) -> &'s mut Details {
        sink.fragment(self.session).details_mut()
    }

    pub fn emit(&self, sink: &mut Sink, record: &mut Record, event: Event) {
        let mut event = event;
        self.emit_new(sink, record, &mut event);
    }

    #[inline(always)]
    fn emit_new(&self, sink: &mut Sink, record: &mut Record, event: &mut Event) {
        if !self.is_silent {
            match sink.fragment(self.session).address_mut() {
                Some(address) if self.is_outlined => address.add_to_outline(event),
                Some(address) => address.add_event(event),
                None => {}
            }
            if let Some(record) = self.record_identity {
                event.copy_key =
                    Some(identity_after(record, &[event.subtype, event.call_id].map(Option::unwrap_or_default)));
            }
            sink.emit_new(record, self.session, event);
        }
    }

    pub fn say_all(&mut self, sink: &mut Sink, record: &mut Record, conversation: &Conversation) {
        conversation.iter().for_each(|(path, message)| self.say_at(sink, record, path, message.as_ref()));
    }

    /// Does what [`Self::say_all`] does, without gathering the messages first.
    pub fn say_list(&mut self, sink: &mut Sink, record: &mut Record, list: &UsualList) {
        let needs_no_paths = !sink.wants(RECORD_KEY);
        for index in list.indexes() {
            match if needs_no_paths { list.bare(index) } else { None } {
                // The compiler leaves out the code for all that this message lacks. It owns nothing to drop.
                Some(Bare::Said(role, text)) => {
                    self.say_inlined(sink, record, &ManuallyDrop::new(Message::new(role, text)))
                }
                Some(Bare::Called(text, calls)) => {
                    self.say_inlined(sink, record, &Message { calls, ..Message::new(Role::Assistant, text) })
                }
                Some(Bare::Result(call_id, text)) => {
                    self.seen.message = true;
                    let answer = Answer { call_id: Some(call_id.into()), text: text.into(), ..Answer::default() };
                    self.answer(sink, record, &answer, None)
                }
                None => self.say_at(sink, record, &list.path(index), list.message(index).as_ref()),
            }
        }
    }

    #[inline(always)]
    fn say_at(&mut self, sink: &mut Sink, record: &mut Record, path: &Path, message: Option<&Message>) {
        // A problem always has its path, since two with one locator count once.
        let has_no_problem = |message: &Message| !message.has_unread_part && message.sequels.is_empty();
        match message {
            Some(message) if !sink.wants(RECORD_KEY) && has_no_problem(message) => self.say(sink, record, message),
            Some(message) => record.inside(path, |record| self.say(sink, record, message)),
            None => record.inside(path, |record| self.note_unread(sink, record, "a message of no known role or type")),
        }
    }

    /// Leaves a mark where the conversation is not whole, so that it is never taken for whole.
    #[cold]
    pub fn note_unread(&self, sink: &mut Sink, record: &mut Record, what: &str) {
        sink.note(record, problem::UNKNOWN_MESSAGE, format!("it has {what}, so its conversation is not read whole"));
        self.emit(sink, record, Event { status: Some(status::UNREAD), detail: Some(what), ..Event::of(MARKER, None) });
    }

    pub fn say(&mut self, sink: &mut Sink, record: &mut Record, message: &Message) {
        self.say_inlined(sink, record, message);
    }

    #[inline(always)]
    fn say_inlined(&mut self, sink: &mut Sink, record: &mut Record, message: &Message) {
        self.seen.message = true;
        if message.has_unread_part {
            self.note_unread(sink, record, "a call or a part of a message in no known shape");
        }
        if message.role == Role::Assistant {
            self.reply(sink, record, message);
        }
        for request in &message.side_requests {
            let (model, detail) = (request.model.as_deref().or(message.model.as_deref()), Some(request.purpose));
            self.spend(sink, record, request.usage, Event { model, detail, ..Event::of(USAGE, message.time) });
        }
        for answer in &message.results {
            self.answer(sink, record, answer, message.time);
        }
        for sequel in &message.sequels {
            self.last_was_part = Some(true);
            let Message { time, is_untrained, is_given, .. } = *message;
            self.say(
                sink,
                record,
                &Message { time, is_untrained, is_given, model: message.model.clone(), ..sequel.clone() },
            );
        }
        if message.role == Role::Assistant || message.text.is_empty() && !message.results.is_empty() {
            return;
        }
        self.last_was_part = None;
        if message.role == Role::User && std::mem::take(&mut self.awaits_result_as_text) && !self.waiting.is_empty() {
            // One message answers all the calls of a reply, and counts as the last one's result.
            self.waiting.drain(..self.waiting.len() - 1);
            let answer =
                Answer { text: message.text.as_ref().into(), has_media: message.has_media, ..Answer::default() };
            return self.answer(sink, record, &answer, message.time);
        }
        let kind = if message.role == Role::User && !message.is_aside { USER_MESSAGE } else { HARNESS_MESSAGE };
        let mut event = Event::of_text(kind, message.time, &message.text);
        event.has_media = message.has_media.then_some(true);
        event.status = message.is_aside.then_some(status::ASIDE);
        if message.is_rejection || self.seen.prompt && is_rejection(&message.text) {
            event.status = Some(status::FORMAT_ERROR);
        }
        self.seen.prompt |= message.role == Role::User;
        self.emit_new(sink, record, &mut event);
    }

    #[inline(always)]
    fn reply(&mut self, sink: &mut Sink, record: &mut Record, message: &Message) {
        let goes_on = self.last_was_part.replace(message.is_part).is_some_and(|was_part| was_part || message.is_part);
        if !goes_on {
            self.reply += 1;
            self.waiting.clear();
        }
        self.awaits_result_as_text = message.written_as.is_some();
        if let Some(usage) = message.usage.filled() {
            self.spent.add(message.model.as_deref().or(self.model.as_deref()), *usage);
        }
        let split = split_reasoning(&message.text);
        let (reasoning, text) = match &split {
            // A server may give the reasoning in its field and leave it in the text too.
            Some(split) if message.reasoning.contains(&split.reasoning) => {
                (message.reasoning.as_ref().into(), &*split.text)
            }
            Some(split) => (Cow::from([&*message.reasoning, &split.reasoning].join("\n\n")), &*split.text),
            None if self.is_still_thinking(message) => (message.text.trim().into(), ""),
            None => (message.reasoning.as_ref().into(), &*message.text),
        };
        self.thoughts_opened_by_prompt += usize::from(split.as_ref().is_some_and(|split| split.was_opened_by_prompt));
        let reasoning = if message.reasoning.is_empty() { reasoning.trim_start() } else { &reasoning };
        // The first event of a reply carries its usage.
        let mut usage = message.usage.filled();
        if !reasoning.is_empty() {
            let event = &mut Event::of_text(REASONING, message.time, reasoning);
            self.emit_of_reply(sink, record, event, message, usage.take());
        }
        if !text.is_empty() || reasoning.is_empty() && message.calls.is_empty() {
            let event = &mut Event::of_text(ASSISTANT_MESSAGE, message.time, text);
            self.emit_of_reply(sink, record, event, message, usage.take());
        }
        if !message.calls.is_empty() {
            self.make_calls(sink, record, message, usage);
        }
    }

    /// `usage` is the reply's, if no earlier event has carried it.
    fn make_calls(&mut self, sink: &mut Sink, record: &mut Record, message: &Message, mut usage: Option<&Usage>) {
        let written_as = message.written_as.as_deref();
        let written_apart = written_as.and_then(split_reasoning).map(|split| split.text);
        let mut written_as = written_apart.as_deref().or(written_as);
        let mut requests = message.distinct_calls().peekable();
        while let Some(request) = requests.next() {
            self.open_call(request, message.time);
            let misfit = self.declared.as_ref().and_then(|tools| tools.misfit(request, message.written_as.is_none()));
            let mut event = self.call_event(self.calls.latest(), request);
            event.written_as = written_as.take();
            if message.written_as.is_some() && requests.peek().is_some() {
                event.status = Some(status::NEEDS_NO_RESULT);
            }
            if misfit.is_some() {
                (event.failure, event.error_signature) = (Some(failure::INVALID), misfit.as_deref());
            }
            self.emit_of_reply(sink, record, &mut event, message, usage.take());
        }
    }

    /// True for a reply without tags that made its calls before it had closed the thought which its prompt opened.
    #[inline(always)]
    fn is_still_thinking(&self, message: &Message) -> bool {
        self.thoughts_opened_by_prompt >= SHOWS_A_TEMPLATE
            && !message.calls.is_empty()
            && message.written_as.is_none()
            && message.reasoning.is_empty()
    }

    #[inline(always)]
    fn emit_of_reply<'a>(
        &'a self,
        sink: &'a mut Sink,
        record: &'a mut Record,
        event: &mut Event<'a>,
        message: &'a Message,
        usage: Option<&Usage>,
    ) {
        (event.reply, event.provider) = (Some(self.reply), self.provider.as_deref());
        event.model = message.model.as_deref().or(self.model.as_deref());
        (event.has_media, event.is_untrained) =
            (message.has_media.then_some(true), message.is_untrained.then_some(true));
        event.status = event.status.or(message.is_given.then_some(status::GIVEN));
        if let Some(usage) = usage {
            *event = usage.give_to(*event);
        }
        self.emit_new(sink, record, event);
    }

    #[inline(always)]
    fn open_call(&mut self, request: &Request, timestamp: Option<i64>) {
        self.calls_made += 1;
        let id = request.id.as_deref().map_or_else(|| format_compact!("call_{}", self.calls_made), Into::into);
        let mut call = if self.describes_tools { tools::describe(request) } else { Call::default() };
        let own = call.directory.as_deref().map(|own| paths::resolve(self.directory.as_deref(), own));
        call.directory = own.or_else(|| self.directory.clone().filter(|_| call.action.is_some()));
        (call.id, call.tool) = (id.clone(), request.tool.as_ref().into());
        (call.reply, call.timestamp) = (Some(self.reply), timestamp);
        let call = self.calls.open(call, None);
        if !request.needs_no_result {
            self.waiting.push((id, call.tool.clone()));
        }
    }

    #[inline(always)]
    fn call_event<'a>(&self, call: &'a Call, request: &'a Request) -> Event<'a> {
        let needs_no_result = self.may_lack_results || request.needs_no_result || tools::ends_the_session(request);
        Event {
            text: Some(&request.arguments),
            status: needs_no_result.then_some(status::NEEDS_NO_RESULT),
            ..call.event()
        }
    }

    /// Without an id, true if any call is waiting.
    pub fn is_waiting_for(&self, id: Option<&str>) -> bool {
        self.waiting.iter().any(|(waiting, _)| id.is_none_or(|id| id == waiting))
    }

    /// Returns the id of the waiting call that a tool's run is for. A run that no recorded reply asked for makes one.
    pub fn call_for(&mut self, sink: &mut Sink, record: &mut Record, request: &Request, time: Option<i64>) -> String {
        let is_it = |(id, tool): &&(CompactString, CompactString)| {
            request.id.as_deref().map_or(*tool == request.tool, |own| own == *id)
        };
        if !self.waiting.iter().any(|waiting| is_it(&waiting)) {
            self.seen.message = true;
            self.open_call(request, time);
            self.emit(sink, record, self.call_event(self.calls.latest(), request));
        }
        self.waiting.iter().find(is_it).map(|(id, _)| id.to_string()).unwrap_or_default()
    }

    pub fn answer(&mut self, sink: &mut Sink, record: &mut Record, answer: &Answer, time: Option<i64>) {
        self.last_was_part = None;
        let place = self.waiting.iter().position(|(id, _)| answer.call_id.as_deref().is_none_or(|own| own == *id));
        let id = place.map(|place| self.waiting.remove(place).0).or_else(|| answer.call_id.as_deref().map(Into::into));
        let (answered, stand_in) =
            (id.as_ref().and_then(|id| self.calls.answer_at(id, None)), std::cell::OnceCell::new());
        let call = answered.map(|place| self.calls.at(place)).unwrap_or_else(|| {
            // An agent that makes no calls still sees what its reply did.
            let reply = id.is_none().then_some(self.reply);
            stand_in.get_or_init(|| Call { id: id.as_deref().unwrap_or_default().into(), reply, ..Call::default() })
        });
        let is_command = call.action == Some(action::SHELL);
        let exit_code = answer.exit_code.or_else(|| is_command.then(|| tools::exit_code_in(&answer.text)).flatten());
        let failure = match call.action {
            Some(action::EDIT) if tools::lacks_an_argument(&answer.text) => Some(INVALID_CALL),
            _ if answer.failure.is_some() => answer.failure,
            Some(action::EDIT) if answer.is_error == Some(true) => Some(TOOL_FAILED),
            Some(action::EDIT) => tools::failed_edit(&answer.text),
            _ => None,
        };
        let has_failed = answer.is_error == Some(true) || failure.is_some() || exit_code.is_some_and(|code| code != 0);
        let reason = (has_failed && self.describes_tools).then(|| detail(&answer.text));
        let mut event = call.result(time);
        (event.call_id, event.text) = (id.is_some().then_some(&*call.id), Some(&*answer.text));
        (event.exit_code, event.detail) = (exit_code, reason.as_deref());
        event.has_media = answer.has_media.then_some(true);
        event.status = answer.is_error.map(|is_error| if is_error { status::ERROR } else { status::OK });
        if id.is_none() && is_rejection(&answer.text) {
            event.status = Some(status::FORMAT_ERROR);
        }
        event.output_hash = is_command.then(|| identity(&[&answer.text]));
        if failure.is_some() {
            event = with_failure(event, failure);
        }
        self.emit_new(sink, record, &mut event);
        self.seen.result = true;
        self.seen.error_flag |= answer.is_error.is_some();
        self.seen.command_result |= is_command;
        self.seen.exit_code |=
            is_command && (exit_code.is_some() || answer.is_error == Some(true) && failure.is_none());
    }

    /// Tells how a command ended that had gone on in the background.
    pub fn command_ended(
        &self,
        sink: &mut Sink,
        record: &mut Record,
        call_id: &str,
        exit_code: i64,
        time: Option<i64>,
    ) {
        self.calls.find(call_id).into_iter().for_each(|call| self.emit(sink, record, call.ending(time, exit_code)));
    }

    /// True if the latest call with this id has had a result.
    pub fn is_answered(&self, call_id: &str) -> bool {
        self.calls.is_answered(call_id)
    }

    pub fn is_command(&self, call_id: &str) -> bool {
        self.calls.find(call_id).is_some_and(|call| call.action == Some(action::SHELL))
    }

    /// Numbers the next reply as if so many had come before it, which other files have.
    pub fn follow_replies(&mut self, earlier: i64) {
        self.reply = earlier;
    }

    /// Counts a request that left no message.
    pub fn spend(&mut self, sink: &mut Sink, record: &mut Record, usage: Usage, event: Event) {
        let model = event.model.or(self.model.as_deref());
        // The provider is that of the agent's own model.
        let provider = event.provider.or(self.provider.as_deref().filter(|_| !event.is_others_request()));
        self.spent.add(model, usage);
        self.emit(sink, record, usage.give_to(Event { model, provider, ..event }));
    }

    /// Counts whatever the source's own total has beyond the messages, so that the session's sum is that total.
    pub fn spend_up_to(&mut self, sink: &mut Sink, record: &mut Record, total: Usage) {
        if !total.is_unknown() {
            self.spend_rest(sink, record, self.spent.rest_of(total), None, purpose::REST);
        }
    }

    /// Counts whatever the source's total for each model has beyond that model's messages.
    pub fn spend_up_to_each(&mut self, sink: &mut Sink, record: &mut Record, totals: &UsageByModel) {
        for (model, rest) in self.spent.rest_of_each(totals) {
            self.spend_rest(sink, record, rest, model, purpose::REST_OF_MODEL);
        }
    }

    fn spend_rest(&mut self, sink: &mut Sink, record: &mut Record, rest: Usage, model: Option<&str>, detail: &str) {
        if !rest.is_unknown() {
            let event = Event { model, status: Some(status::TOTAL), detail: Some(detail), ..Event::of(USAGE, None) };
            self.spend(sink, record, rest, event);
        }
    }

    /// Tells of a worker that has run.
    pub fn delegated(
        &self,
        sink: &mut Sink,
        record: &mut Record,
        worker: &mut Worker,
        during: [Option<i64>; 2],
        error: Option<&str>,
    ) {
        let [start, end] = during;
        self.emit(sink, record, worker.spawn(start));
        match error.map(detail) {
            Some(reason) => self.emit(sink, record, worker.failure(end, &reason)),
            None => self.emit(sink, record, worker.success(end)),
        }
    }

    #[inline(always)]
    pub fn end(self, sink: &mut Sink, record: &mut Record, ending: Ending, time: Option<i64>) {
        if let Some(event) = ending.event(time) {
            self.emit(sink, record, event);
        }
        let fragment = sink.fragment(self.session);
        if let Some(directory) = self.directory {
            fragment.extras.project = Some(directory.into());
        }
        let (details, seen) = (fragment.details_mut(), self.seen);
        if let Some(kind) = ending.kind {
            details.given.ending = Some(kind.into());
        }
        if let Some(address) = &mut details.address {
            let total = self.spent.total();
            let [input, output, ..] = total.tokens.map(Option::unwrap_or_default);
            let micro_dollars = (total.cost.unwrap_or(0.0) * 1e6).round() as i64;
            address.usage_digest = Some((input.rotate_left(42) ^ output.rotate_left(21) ^ micro_dollars).into());
        }
        details.lacks_conversation = !seen.message;
        details.lacks_error_flags = seen.result && !seen.error_flag;
        details.lacks_exit_codes = !seen.exit_code && (seen.command_result || details.lacks_error_flags);
    }
}
