//! Turns the spans of one session into events.

use foldhash::HashSet;
use itertools::Itertools;

use super::span::{Kind, Span};
use super::traces::{Part, Traces, key_of};
use crate::json::Json;
use crate::model::vocabulary::{SESSION_CREATED, USAGE, ending, purpose};
use crate::model::{Details, Event};
use crate::source::Sink;
use crate::source::failures::lost_turn;
use crate::source::record::{Place, Record};
use crate::source::runs::attempt::addresses::conversation_digest;
use crate::source::runs::attempt::labels::score_of;
use crate::source::runs::attempt::{Attempt, Ending, History};
use crate::source::runs::dialects::{Answer, Message, Request, Usage, owned};
use crate::source::texts::detail;
use crate::source::workers::Worker;

/// A span that waits for the rest of its session.
pub struct HeldSpan {
    pub text: String,
    /// Its line and path. Absent for one in another file, which gives its events.
    pub place: Option<(Option<i64>, String)>,
}

impl HeldSpan {
    fn place(&self) -> Option<Place<'_>> {
        let (line, path) = self.place.as_ref()?;
        Some(Place { line: *line, record_key: Some(path), ..Place::default() })
    }
}

pub fn read(sink: &mut Sink, traces: &Traces, id: &str, held: &[HeldSpan], details: Details) {
    let mut attempt = Attempt::open(sink, id, None, details);
    attempt.may_lack_results = !traces.sessions.get(id).is_some_and(|session| session.has_tool_spans);
    let fragment = sink.fragment(attempt.session);
    // Each file has a part of the session, and the parts are merged.
    fragment.snapshot_rank = None;
    fragment.extras.parent_id = traces.sessions.get(id).and_then(|session| session.parent.as_deref()).map(Into::into);
    fragment.is_child = fragment.extras.parent_id.is_some();
    let spans = held.iter().map(|held| (held, Span::new(Json::trusted(&held.text)))).collect_vec();
    let with_cache_apart = spans.iter().filter(|(_, span)| span.lacks_cache_in_input());
    let mut session = Session {
        attempt,
        history: History::default(),
        ending: Ending::default(),
        latest_call: String::new(),
        models_with_cache_apart: with_cache_apart.map(|(_, span)| span.model()).collect(),
    };
    let mut last_agent = None;
    for (held, span) in
        spans.into_iter().sorted_by_key(|(_, span)| (span.during()[0], span.kind() != Kind::Agent, span.ids()))
    {
        let Some(part) = traces.parts.get(&key_of(&span)) else { continue };
        if let Some(address) = sink.fragment(session.attempt.session).address_mut() {
            address.run_mut().run_id.get_or_insert_with(|| conversation_digest(id, span.ids()[0]));
        }
        session.attempt.is_silent = held.place.is_none();
        if span.kind() == Kind::Agent && part.worker.is_none() {
            last_agent = Some((held, span.during()[1]));
        }
        match held.place() {
            None => session.read(sink, &mut Record::reference(Place::default()), &span, part),
            Some(place) => sink.read(place, &held.text, |sink, record| {
                session.read(sink, record, &span, part);
                sink.ignore(record, "span that repeats those below it");
                Ok(())
            }),
        }
    }
    // The end is told by the file that has the last agent span.
    session.attempt.is_silent = last_agent.is_none_or(|(held, _)| held.place.is_none());
    let (held, end) = last_agent.unzip();
    let place = held.and_then(HeldSpan::place).unwrap_or_default();
    session.attempt.end(sink, &mut Record::reference(place), session.ending, end.flatten());
}

struct Session {
    attempt: Attempt,
    history: History,
    ending: Ending,
    latest_call: String,
    /// A writer that leaves the cache out of one request's input does so in all, although only some show it.
    models_with_cache_apart: HashSet<Option<String>>,
}

impl Session {
    fn read(&mut self, sink: &mut Sink, record: &mut Record, span: &Span, part: &Part) {
        let ([start, end], error) = (span.during(), span.error());
        let usage = if part.counts_usage { self.usage_of(span) } else { Usage::default() };
        self.attempt.provider = span.provider();
        let details = self.attempt.details(sink);
        details.score = score_of(span.score()).or(details.score);
        match (span.kind(), &part.worker) {
            (Kind::Model, _) if !part.is_inside_tool => return self.read_request(sink, record, span, part, usage),
            (Kind::Tool, _) if !part.is_inside_tool => self.read_tool(sink, record, span),
            (Kind::Model | Kind::Tool, _) | (_, Some(_)) => {}
            (_, None) => {
                let name = &mut sink.fragment(self.attempt.session).name;
                *name = name.take().or(span.name().map(Into::into));
                self.attempt.emit(sink, record, Event::of(SESSION_CREATED, start));
                self.ending = error.as_ref().map_or(Ending::COMPLETED, |error| Ending::new(ending::ERROR, error));
            }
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

    fn usage_of(&self, span: &Span) -> Usage {
        let usage = span.usage();
        if self.models_with_cache_apart.contains(&span.model()) { usage.with_cache_added() } else { usage }
    }

    fn read_request(&mut self, sink: &mut Sink, record: &mut Record, span: &Span, part: &Part, usage: Usage) {
        let ([start, end], model) = (span.during(), span.model());
        let mut reply = None;
        if part.counts_messages && span.has_messages() {
            self.history.catch_up(sink, record, &mut self.attempt, &span.input().iter().collect_vec(), start);
            reply = span.output();
        }
        match reply {
            Some(reply) => self.attempt.say(
                sink,
                record,
                &Message { time: end, model: model.map(Into::into), usage: usage.into(), ..reply },
            ),
            None if part.counts_usage => {
                self.attempt.spend(sink, record, usage, Event { model: model.as_deref(), ..Event::of(USAGE, end) })
            }
            None => {}
        }
        if let Some(error) = span.error().filter(|_| part.counts_usage) {
            self.attempt.emit(sink, record, lost_turn(end, &detail(&error)));
        }
    }

    fn read_tool(&mut self, sink: &mut Sink, record: &mut Record, span: &Span) {
        let ([start, end], error) = (span.during(), span.error());
        let request = Request {
            id: owned(span.get(&["gen_ai.tool.call.id", "tool_call.id"])),
            tool: span.tool().unwrap_or_default().into(),
            arguments: span
                .text(&[
                    "gen_ai.tool.call.arguments",
                    "input.value",
                    "gcp.vertex.agent.tool_call_args",
                    "traceloop.entity.input",
                ])
                .unwrap_or_default()
                .into(),
            needs_no_result: false,
        };
        self.latest_call = self.attempt.call_for(sink, record, &request, start);
        let text = span.text(&[
            "gen_ai.tool.call.result",
            "output.value",
            "gcp.vertex.agent.tool_response",
            "traceloop.entity.output",
        ]);
        let answer = Answer {
            call_id: Some(self.latest_call.clone().into()),
            is_error: Some(error.is_some()),
            text: text.or(error).unwrap_or_default().into(),
            ..Answer::default()
        };
        self.attempt.answer(sink, record, &answer, end);
    }
}
