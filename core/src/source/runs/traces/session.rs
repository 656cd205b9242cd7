//! Turns the spans of one session into events.

use std::borrow::Cow;

use itertools::Itertools;

use super::index::{self, Part};
use super::span::{Kind, Span};
use super::thread::{self, Thread};
use crate::json::Json;
use crate::model::vocabulary::{MARKER, SESSION_CREATED, USAGE, ending, purpose, status};
use crate::model::{Details, Event};
use crate::source::Sink;
use crate::source::failures::lost_turn;
use crate::source::record::{Place, Record};
use crate::source::runs::attempt::{Attempt, Ending, History};
use crate::source::runs::dialects::{Answer, Message, Request, Role, Usage};
use crate::source::texts::detail;
use crate::source::workers::Worker;

/// A span, or its start or its end, that has waited for the rest of its session.
pub struct HeldPiece<'a> {
    pub text: Cow<'a, str>,
    /// Its line and path. Absent for one in another file, which gives its events.
    pub place: Option<Location>,
}

type Location = (Option<i64>, String);

fn place_at((line, path): &Location) -> Place<'_> {
    Place { line: *line, record_key: Some(path.as_str()).filter(|path| !path.is_empty()), ..Place::default() }
}

/// A call that no tool span has run yet.
struct OpenCall {
    id: String,
    has_own_id: bool,
    tool: String,
    /// The hash of its arguments.
    arguments: i64,
    /// A request has had its result already.
    is_shown: bool,
}

pub struct Session<'a> {
    known: &'a index::Session,
    attempt: Attempt,
    history: History,
    thread: Thread,
    open_calls: Vec<OpenCall>,
    latest_call: String,
    /// The results of tool spans that recorded nothing, with their times. The next request may say more.
    blank_results: Vec<(Answer<'static>, Option<i64>)>,
    ending: Ending,
    /// Where this file has the end of the last agent span, and its time.
    end: Option<(Location, Option<i64>)>,
}

impl<'a> Session<'a> {
    pub fn open(sink: &mut Sink, id: &str, details: Details, known: &'a index::Session) -> Self {
        let mut attempt = Attempt::open(sink, id, None, details);
        attempt.may_lack_results = !known.has_tool_spans;
        let fragment = sink.fragment(attempt.session);
        // Each file has a part of the session, and the parts are merged.
        fragment.snapshot_rank = None;
        (fragment.is_child, fragment.extras.parent_id) =
            (known.parent.is_some(), known.parent.as_deref().map(Into::into));
        let (history, thread, open_calls, latest_call, blank_results, ending, end) = Default::default();
        Self { known, attempt, history, thread, open_calls, latest_call, blank_results, ending, end }
    }

    /// What a span was given points at its first piece, and what came of it at its last.
    pub fn read(&mut self, sink: &mut Sink, span: &impl Span, part: &Part, pieces: &[HeldPiece]) {
        self.attempt.provider = span.provider();
        span.describe(self.attempt.details(sink));
        for (number, piece) in (1..).zip(pieces) {
            self.attempt.is_silent = piece.place.is_none();
            let mut read = |sink: &mut Sink, record: &mut Record| {
                if number == 1 {
                    self.read_start(sink, record, span, part);
                }
                if number == pieces.len() {
                    self.read_end(sink, record, span, part);
                }
                sink.ignore(record, if span.kind() == Kind::Note { "score" } else { "span that says nothing new" });
            };
            match &piece.place {
                None => read(sink, &mut Record::reference(Place::default())),
                Some(location) => sink.read(place_at(location), &piece.text, |sink, record| {
                    read(sink, record);
                    Ok(())
                }),
            }
        }
        if self.known.last_agent == Some(span.key()) {
            self.end = pieces.last().and_then(|piece| piece.place.clone()).map(|place| (place, span.during()[1]));
        }
    }

    pub fn finish(mut self, sink: &mut Sink) {
        self.give_blank_results(sink, &mut Record::reference(Place::default()));
        self.attempt.is_silent = self.end.is_none();
        let (location, time) = self.end.unzip();
        let place = location.as_ref().map(place_at).unwrap_or_default();
        // Of several files, only the one with the end can tell how it ended.
        let ending = if location.is_some() { self.ending } else { Ending::default() };
        self.attempt.end(sink, &mut Record::reference(place), ending, time.flatten());
    }

    fn read_start(&mut self, sink: &mut Sink, record: &mut Record, span: &impl Span, part: &Part) {
        let start = span.during()[0];
        match span.kind() {
            Kind::Model if !part.is_inside_tool && part.counts_messages && span.has_messages() => {
                let request = span.input();
                self.history.catch_up(sink, record, &mut self.attempt, &request.iter().collect_vec(), start);
                self.give_blank_results(sink, record);
                if !self.thread.goes_on_in(&request) {
                    let (text, status) = (thread::written(&request), Some(status::RESTART));
                    self.attempt.emit(
                        sink,
                        record,
                        Event { text: text.as_deref(), status, ..Event::of(MARKER, start) },
                    );
                }
                // Only its id can tie a later span to a call whose result this request has shown.
                self.open_calls.iter_mut().for_each(|call| call.is_shown = self.attempt.is_answered(&call.id));
                self.open_calls.retain(|call| !call.is_shown || call.has_own_id && self.known.has_tool_spans);
            }
            Kind::Tool if !part.is_inside_tool => {
                let mut request = span.request();
                self.latest_call = self.call_run_by(&request).unwrap_or_else(|| {
                    request.id.get_or_insert_with(|| made_up_id(span, 0).into());
                    self.attempt.call_for(sink, record, &request, start)
                });
            }
            Kind::Agent if part.worker.is_none() => {
                let name = &mut sink.fragment(self.attempt.session).name;
                *name = name.take().or(span.name().map(Into::into));
                self.attempt.emit(sink, record, Event::of(SESSION_CREATED, start));
            }
            _ => {}
        }
    }

    fn read_end(&mut self, sink: &mut Sink, record: &mut Record, span: &impl Span, part: &Part) {
        let ([start, end], error) = (span.during(), span.error());
        let usage = if part.counts_usage { self.usage_of(span) } else { Usage::default() };
        match span.kind() {
            Kind::Model if !part.is_inside_tool => return self.read_reply(sink, record, span, part, usage),
            Kind::Tool if !part.is_inside_tool => self.read_result(sink, record, span),
            Kind::Agent if part.worker.is_none() => {
                if part.counts_messages {
                    self.read_final_state(sink, record, span);
                }
                match &error {
                    Some(error) => self.ending = Ending::new(ending::ERROR, error),
                    None if end.is_some() || start.is_none() => self.ending = Ending::COMPLETED,
                    None => {}
                }
            }
            _ => {}
        }
        if let Some(id) = &part.worker {
            let mut worker = Worker::new(&self.latest_call, span.name().as_deref(), None);
            worker.session_id = Some(id.to_string());
            self.attempt.delegated(sink, record, &mut worker, [start, end], error.as_deref());
        }
        if !usage.is_unknown() {
            let (model, provider) = (span.model(), span.provider());
            let detail = (part.is_inside_tool || span.kind() == Kind::Tool).then_some(purpose::TOOL);
            let event =
                Event { model: model.as_deref(), provider: provider.as_deref(), detail, ..Event::of(USAGE, end) };
            self.attempt.spend(sink, record, usage, event);
        }
    }

    fn usage_of(&self, span: &impl Span) -> Usage {
        let apart = &self.known.models_with_cache_apart;
        let is_apart = !apart.is_empty() && apart.contains(&span.model().map(Into::into));
        if is_apart { span.usage().with_cache_added() } else { span.usage() }
    }

    fn read_reply(&mut self, sink: &mut Sink, record: &mut Record, span: &impl Span, part: &Part, usage: Usage) {
        let (end, model) = (span.during()[1], span.model());
        match (part.counts_messages && span.has_messages()).then(|| span.output()).flatten() {
            Some(mut reply) => {
                for (number, call) in reply.calls.iter_mut().enumerate() {
                    let has_own_id = call.id.is_some();
                    let id = call.id.get_or_insert_with(|| made_up_id(span, number).into()).to_string();
                    self.open_calls.retain(|earlier| !earlier.is_shown || earlier.id != id);
                    let (tool, arguments) = (call.tool.to_string(), Json::embedded(&call.arguments).content_hash());
                    self.open_calls.push(OpenCall { id, has_own_id, tool, arguments, is_shown: false });
                }
                self.thread.add_reply();
                if self.known.is_spread {
                    self.attempt.follow_replies(part.earlier_requests);
                }
                self.attempt.say(
                    sink,
                    record,
                    &Message { time: end, model: model.map(Into::into), usage: usage.into(), ..reply },
                );
            }
            None if part.counts_usage => {
                self.attempt.spend(sink, record, usage, Event { model: model.as_deref(), ..Event::of(USAGE, end) })
            }
            None => {}
        }
        if let Some(error) = span.error().filter(|_| part.counts_usage) {
            self.attempt.emit(sink, record, lost_turn(end, &detail(&error)));
        }
    }

    /// Only what follows the last prompt is this trace's own. The rest is history that its request repeats.
    fn read_final_state(&mut self, sink: &mut Sink, record: &mut Record, span: &impl Span) {
        let (messages, [start, end]) = (span.final_state(), span.during());
        let own = messages.iter().rposition(|message| message.role == Role::User && message.results.is_empty());
        let (history, own) = messages.split_at(own.map_or(0, |prompt| prompt + 1));
        if !history.is_empty() {
            self.history.catch_up(sink, record, &mut self.attempt, &history.iter().collect_vec(), start);
        }
        own.iter().for_each(|message| self.attempt.say(sink, record, &Message { time: end, ..message.clone() }));
    }

    /// The id of the call that a tool ran for: that with its id, else one of its tool, by its arguments if they match.
    fn call_run_by(&mut self, run: &Request) -> Option<String> {
        let arguments = Json::embedded(&run.arguments);
        let hashes = [arguments, arguments.get("input")].map(Json::content_hash);
        let fit = |call: &OpenCall| match run.id.as_deref() {
            Some(id) if id == call.id => Some(0),
            _ if call.is_shown || call.tool != run.tool || run.id.is_some() && call.has_own_id => None,
            _ if hashes.contains(&call.arguments) => Some(1),
            _ => self.attempt.is_waiting_for(Some(&call.id)).then_some(2),
        };
        let (_, place) =
            self.open_calls.iter().enumerate().filter_map(|(place, call)| Some((fit(call)?, place))).min()?;
        Some(self.open_calls.remove(place).id)
    }

    fn read_result(&mut self, sink: &mut Sink, record: &mut Record, span: &impl Span) {
        let ([start, end], error, result) = (span.during(), span.error(), span.result());
        let is_unfinished = start.is_some() && end.is_none() && result.is_none() && error.is_none();
        if is_unfinished || self.attempt.is_answered(&self.latest_call) {
            return;
        }
        let result =
            result.unwrap_or_else(|| Answer { text: error.clone().unwrap_or_default().into(), ..Answer::default() });
        let is_error = error.is_some() || result.is_error == Some(true);
        let answer = Answer { call_id: Some(self.latest_call.clone().into()), is_error: Some(is_error), ..result };
        // A session's next request may be in another file, which would not know of this.
        if !is_error && matches!(&*answer.text, "" | "{}") && self.history.knows_replies && !self.known.is_spread {
            return self.blank_results.push((answer, end));
        }
        self.attempt.answer(sink, record, &answer, end);
    }

    fn give_blank_results(&mut self, sink: &mut Sink, record: &mut Record) {
        for (answer, time) in std::mem::take(&mut self.blank_results) {
            if !self.attempt.is_answered(answer.call_id.as_deref().unwrap_or_default()) {
                self.attempt.answer(sink, record, &answer, time);
            }
        }
    }
}

/// An id for a call that has none, which is the same whichever file is being read.
fn made_up_id(span: &impl Span, number: usize) -> String {
    format!("call_{:08x}", (span.key() as u32).wrapping_add(number as u32))
}
