//! OpenTelemetry traces as OTLP JSON. A session is a conversation or, where none is named, a trace. A span is a record.

mod session;
mod span;
mod traces;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::attempt::addresses;
use super::attempt::any_agent_source;
use super::dialects::owned;
use super::documents::read_rows;
use crate::error::Result;
use crate::json::{Json, Opening};
use crate::model::{Address, Details, Given, Source, Text};
use crate::model::{Briefing, Event};
use crate::source::briefings::payloads;
use crate::source::input::lines::head_of;
use crate::source::reader::{Belongings, Content, Payloads, Probe, Reader, Surroundings};
use crate::source::record::{Malformed, Place};
use crate::source::{Context, Input, Limits, Sink};
use session::HeldSpan;
use span::{Span, spans_in};
use traces::{SpanKey, Traces, for_each_span, key_of};

pub struct Otel;

fn is_batch(opening: &Opening) -> bool {
    opening.has("resourceSpans")
        || opening.inside("batches").has_any(&["resource", "scopeSpans", "instrumentationLibrarySpans"])
}

fn holds_spans(file: &Path) -> bool {
    head_of(file).is_some_and(|head| is_batch(&Opening::of(&head)))
}

impl Reader for Otel {
    fn source(&self) -> &'static Source {
        &const { any_agent_source("otel", 5) }
    }

    fn probe(&self, probe: Probe) -> bool {
        matches!(probe, Probe::Keys(opening, _) if is_batch(opening))
    }

    fn read(&self, input: &Input, content: Content, context: &Context, sink: &mut Sink) -> Result<()> {
        let lines = content.into_text(self)?;
        context.continues_in(self, input.folder(), sink);
        let limits = sink.limits;
        let beside = || {
            context.related.in_folder(input.folder()).iter().filter(|other| holds_spans(&other.path)).cloned().collect()
        };
        let mut traces = context.related.once(input.folder(), || Traces::load(beside(), limits));
        if !traces.files.iter().any(|file| file.path == input.path) {
            traces = Arc::new(Traces::load(vec![input.clone()], limits));
        }
        let mut file = File::new(&traces, input, limits);
        read_rows(lines, sink, |sink, record, batch| {
            let spans = spans_in(batch);
            if spans.is_empty() {
                let is_telemetry =
                    batch.members().iter().any(|(key, _)| key.starts_with("resource") || key == "batches");
                if !is_telemetry {
                    return Err(Malformed::shape("it is not a batch of spans"));
                }
                sink.ignore(record, "batch without spans");
                return Ok(());
            }
            record.hold();
            sink.expect_records(spans.len() as u64 - 1);
            for (path, span, service) in spans {
                let path = format!("{}{path}", record.place.key().unwrap_or_default());
                file.take(sink, span.raw().unwrap_or_default(), (record.place.line, path), owned(service));
            }
            Ok(())
        });
        for (id, (held, service)) in std::mem::take(&mut file.waiting) {
            file.read_session(sink, &id, held, service);
        }
        if !sink.has_sessions() {
            sink.warn("none of its spans has GenAI or OpenInference attributes");
        }
        Ok(())
    }

    fn surroundings(&self) -> &dyn Surroundings {
        self
    }

    fn payloads(&self) -> &dyn Payloads {
        self
    }

    fn belongings(&self) -> &dyn Belongings {
        self
    }
}

impl Surroundings for Otel {
    fn companions(&self, folder: &Path) -> Vec<PathBuf> {
        let files = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        files.filter(|path| holds_spans(path)).collect()
    }
}

impl Payloads for Otel {
    fn briefing(&self, events: &[Event]) -> Briefing {
        let requests = payloads(events).map(Span::new).filter(|span| span.kind() == span::Kind::Model);
        Briefing { tools: requests.flat_map(|span| span.tools()).collect(), may_restart: true, ..Briefing::default() }
    }
}

impl Belongings for Otel {
    /// Each file of traces is written for the sessions that it holds.
    fn is_needed(&self, _: &Path, _: Limits) -> bool {
        false
    }
}

type Service = Option<Text>;

/// Holds each session's spans until the last of them in this file has come.
struct File<'a> {
    traces: &'a Traces,
    index: usize,
    run: Address,
    seen: HashSet<SpanKey>,
    waiting: BTreeMap<Arc<str>, (Vec<HeldSpan>, Service)>,
    /// The spans that other files have of this one's sessions.
    elsewhere: HashMap<Arc<str>, HashMap<SpanKey, String>>,
}

impl<'a> File<'a> {
    fn new(traces: &'a Traces, input: &Input, limits: Limits) -> Self {
        let index = traces.files.iter().position(|file| file.path == input.path).unwrap_or(0);
        let own = traces.sessions.values().filter(|session| session.spans.contains_key(&index));
        let mut elsewhere: HashMap<Arc<str>, HashMap<SpanKey, String>> = HashMap::default();
        for other in own.flat_map(|session| session.spans.keys()).unique().filter(|other| **other != index) {
            for_each_span(&traces.files[*other], limits, |span, json| {
                let part = traces.parts.get(&key_of(span));
                if let Some(part) = part.filter(|part| traces.sessions[&part.session].spans.contains_key(&index)) {
                    elsewhere
                        .entry(part.session.clone())
                        .or_default()
                        .insert(key_of(span), json.raw().unwrap_or_default().into());
                }
            });
        }
        // The files of one folder are parts of one stream.
        let run = addresses::of_traces(input.named_path(), !elsewhere.is_empty());
        Self { traces, index, run, seen: HashSet::default(), waiting: BTreeMap::new(), elsewhere }
    }

    fn take(&mut self, sink: &mut Sink, text: &str, (line, path): (Option<i64>, String), service: Service) {
        let key = key_of(&Span::new(Json::trusted(text)));
        let is_repeat = !self.seen.insert(key);
        let Some(part) = self.traces.parts.get(&key).filter(|_| !is_repeat) else {
            return sink.read(Place::default(), text, |sink, record| {
                if is_repeat {
                    sink.duplicate(record)
                } else {
                    sink.ignore(record, "span of no model, tool or agent")
                }
                Ok(())
            });
        };
        if let Some(others) = self.elsewhere.get_mut(&part.session) {
            others.remove(&key);
        }
        let (held, _) = self.waiting.entry(part.session.clone()).or_insert((Vec::new(), service));
        held.push(HeldSpan { text: text.into(), place: Some((line, path)) });
        if Some(&held.len()) == self.traces.sessions[&part.session].spans.get(&self.index)
            && let Some((held, service)) = self.waiting.remove(&part.session)
        {
            self.read_session(sink, &part.session, held, service);
        }
    }

    fn read_session(&mut self, sink: &mut Sink, id: &str, mut held: Vec<HeldSpan>, agent: Service) {
        held.extend(
            self.elsewhere.remove(id).unwrap_or_default().into_values().map(|text| HeldSpan { text, place: None }),
        );
        session::read(
            sink,
            self.traces,
            id,
            &held,
            Details { given: Given::agent(agent, None), address: Some(self.run.clone()), ..Details::default() },
        );
    }
}
