//! A sample's events, which unlike its `messages` have times, subagents and the final `submit`.

use std::borrow::Cow;
use std::rc::Rc;
use std::sync::LazyLock;

use foldhash::HashMap;
use itertools::Itertools;
use regex::{Captures, Regex};

use super::usage::usage_of_request;
use crate::json::{Json, json_record};
use crate::model::Event;
use crate::model::vocabulary::{COMPACTED, USAGE, purpose};
use crate::source::Sink;
use crate::source::failures::{DENIED, INVALID_CALL, TIMED_OUT, TOOL_FAILED};
use crate::source::record::Record;
use crate::source::runs::attempt::{Attempt, Ending, History, is_submit_tool};
use crate::source::runs::dialects::{self, Answer, Message, Request, content_of, owned, time_of};
use crate::source::workers::Worker;

json_record!(Entry {
    event, timestamp, completed, span_id, id, parent_id, kind = "type", name, action, model, input, input_refs, output, cache,
    function, arguments, result, error, pending, tools,
});

/// What the spans above an event make of it.
#[derive(Clone, Default)]
struct Span {
    /// The index of the agent whose work it is.
    agent: usize,
    /// The tool span that it is under, within that agent.
    tool: Option<String>,
    is_scoring: bool,
}

/// A call as it ran.
#[derive(Clone, Default)]
struct Run {
    call_id: String,
    during: [Option<i64>; 2],
    error: Option<String>,
}

struct Agent {
    attempt: Attempt,
    history: History,
    has_requests: bool,
}

pub struct Transcript<'a> {
    attachments: HashMap<String, Json<'a>>,
    /// The messages that requests refer to by index.
    pool: Vec<Rc<Message<'static>>>,
    /// The sample's own, and then its subagents.
    agents: Vec<Agent>,
    spans: HashMap<String, Span>,
    /// By tool span.
    calls: HashMap<String, Run>,
    /// By tool span, the agent that the tool runs in no agent span of its own.
    agents_in_tools: HashMap<String, usize>,
    latest_tool_span: String,
    /// Logs from before there were spans mark their scorers as steps.
    is_in_scoring_step: bool,
}

impl<'a> Transcript<'a> {
    pub fn new(attempt: Attempt, attachments: Json<'a>, pool: Json) -> Self {
        let mut transcript = Self {
            attachments: attachments.members().into_iter().collect(),
            pool: Vec::new(),
            agents: vec![Agent { attempt, history: History::default(), has_requests: false }],
            spans: HashMap::default(),
            calls: HashMap::default(),
            agents_in_tools: HashMap::default(),
            latest_tool_span: String::new(),
            is_in_scoring_step: false,
        };
        transcript.pool = transcript.messages(pool, Json::default());
        transcript
    }

    pub fn read_events(&mut self, sink: &mut Sink, record: &mut Record, events: Json) {
        for (index, entry) in events.items().into_iter().map(Entry::from).enumerate() {
            let span = self.span(entry.span_id);
            let is_scoring = span.is_scoring || self.is_in_scoring_step;
            record.inside(format_args!(".events[{index}]"), |record| match entry.event.tag() {
                "span_begin" => self.begin_span(sink, record, &entry),
                "step" if entry.kind.tag() == "scorer" => self.is_in_scoring_step = entry.action.tag() == "begin",
                "model" => self.read_request(sink, record, &entry, Span { is_scoring, ..span }),
                "tool" if !is_scoring => self.read_tool(sink, record, &entry, span.agent),
                "compaction" => {
                    self.agents[span.agent].attempt.emit(sink, record, Event::of(COMPACTED, time_of(entry.timestamp)))
                }
                _ => {}
            });
        }
    }

    fn span(&self, id: Json) -> Span {
        let span = self.spans.get(id.tag()).cloned().unwrap_or_default();
        match span.tool.as_ref().and_then(|tool| self.agents_in_tools.get(tool)) {
            Some(agent) => Span { agent: *agent, tool: None, ..span },
            None => span,
        }
    }

    fn begin_span(&mut self, sink: &mut Sink, record: &mut Record, entry: &Entry) {
        let id = entry.id.tag().to_owned();
        let mut span = self.span(entry.parent_id);
        match entry.kind.tag() {
            "scorer" | "scorers" => span.is_scoring = true,
            "tool" => (span.tool, self.latest_tool_span) = (Some(id.clone()), id.clone()),
            "agent" if !span.is_scoring => {
                if let Some(tool) = span.tool.take() {
                    span.agent = self.open_worker(sink, record, span.agent, &tool, entry.name.text().as_deref());
                }
            }
            _ => {}
        }
        self.spans.insert(id, span);
    }

    /// Returns the index of the agent that runs under a tool span of `parent`.
    fn open_worker(
        &mut self,
        sink: &mut Sink,
        record: &mut Record,
        parent: usize,
        tool: &str,
        name: Option<&str>,
    ) -> usize {
        let Run { call_id, during, error } = self.calls.get(tool).cloned().unwrap_or_default();
        let (key, spawner) = (format!("worker-{}", self.agents.len()), &self.agents[parent].attempt);
        let Some(attempt) = spawner.open_worker(sink, &key, name, Some(&call_id)) else { return parent };
        let mut worker = Worker::new(&call_id, name, None);
        worker.session_id = Some(attempt.id(sink));
        spawner.delegated(sink, record, &mut worker, during, error.as_deref());
        // A handoff starts from its parent's conversation, whose replies are not its own.
        let mut history = History::default();
        history.knows_replies = true;
        self.agents.push(Agent { attempt, history, has_requests: false });
        self.agents.len() - 1
    }

    fn read_request(&mut self, sink: &mut Sink, record: &mut Record, entry: &Entry, span: Span) {
        let [choices, usage] = entry.output.pick(["choices", "usage"]);
        let usage = usage_of_request(usage, entry.cache);
        let (time, model) = (time_of(entry.timestamp), owned::<String>(entry.model));
        let aside = |purpose| Event { model: model.as_deref(), detail: Some(purpose), ..Event::of(USAGE, time) };
        if span.is_scoring {
            return self.agents[0].attempt.spend(sink, record, usage, aside(purpose::GRADER));
        }
        let reply = choices
            .items()
            .first()
            .filter(|_| !entry.error.is_set())
            .and_then(|choice| self.message(choice.get("message")));
        let agent = match span.tool {
            None => span.agent,
            // A model that a tool asks is an agent only if it calls tools itself.
            Some(tool) if reply.as_ref().is_some_and(|reply| !reply.calls.is_empty()) => {
                let worker = self.open_worker(sink, record, span.agent, &tool, None);
                self.agents_in_tools.insert(tool, worker);
                worker
            }
            Some(_) => return self.agents[span.agent].attempt.spend(sink, record, usage, aside(purpose::TOOL)),
        };
        let input = self.messages(entry.input, entry.input_refs);
        let agent = &mut self.agents[agent];
        agent.has_requests = true;
        agent.attempt.declare_tools(sink, entry.tools);
        if entry.tools.items().into_iter().any(|tool| is_submit_tool(tool.get("name").tag())) {
            let has_submitted = reply.iter().flat_map(|reply| &reply.calls).any(|call| is_submit_tool(&call.tool));
            agent.attempt.details(sink).given.submitted = Some(has_submitted);
        }
        agent.history.catch_up(sink, record, &mut agent.attempt, &input.iter().map(Rc::as_ref).collect_vec(), time);
        if let Some(reply) = reply {
            agent.attempt.say(
                sink,
                record,
                &Message {
                    time: time_of(entry.completed).or(time),
                    model: model.map(Into::into),
                    usage: usage.into(),
                    ..reply
                },
            );
        }
    }

    fn read_tool(&mut self, sink: &mut Sink, record: &mut Record, entry: &Entry, agent: usize) {
        let (start, end) = (time_of(entry.timestamp), time_of(entry.completed));
        let (tool, arguments) = (owned(entry.function).unwrap_or_default(), self.resolved(entry.arguments));
        let request = Request { id: owned(entry.id), tool, arguments, needs_no_result: false };
        let result = self.resolved(entry.result);
        let Message { text, has_media, .. } = content_of(Json::trusted(&result));
        let answer = Answer { has_media, ..answer_of(text, entry.error) };
        let attempt = &mut self.agents[agent].attempt;
        let call_id = attempt.call_for(sink, record, &request, start);
        let error = answer.failure.map(|_| answer.text.to_string());
        self.calls.insert(self.latest_tool_span.clone(), Run { call_id: call_id.clone(), during: [start, end], error });
        if !entry.pending.is_true() {
            attempt.answer(sink, record, &Answer { call_id: Some(call_id.into()), ..answer }, end.or(start));
        }
    }

    /// Adds what only the final conversation has, and returns the sample's own session.
    pub fn finish(mut self, sink: &mut Sink, record: &mut Record, messages: Json, references: Json) -> Attempt {
        let last = self.messages(messages, references);
        let mut root = self.agents.remove(0);
        if root.has_requests {
            let last = last.iter().map(Rc::as_ref).collect_vec();
            record.inside(".messages", |record| root.history.catch_up(sink, record, &mut root.attempt, &last, None));
        } else {
            let paths = (0..).map(|index| format!(".messages[{index}]").into());
            root.attempt.say_all(
                sink,
                record,
                &paths.zip(last.iter().map(|message| Some((**message).clone()))).collect(),
            );
        }
        for worker in self.agents {
            root.attempt.spent.add_worker(&worker.attempt.spent);
            worker.attempt.end(sink, record, Ending::default(), None);
        }
        root.attempt
    }

    /// Those that are written out, and those in the ranges of the pool.
    fn messages(&self, written: Json, ranges: Json) -> Vec<Rc<Message<'static>>> {
        let range = |range: Json| match range.items()[..] {
            [start, end] => self.pool.get(start.amount()? as usize..end.amount()? as usize),
            _ => None,
        };
        let written = written.items().into_iter().map(|item| Rc::new(self.message(item).unwrap_or_default()));
        written.chain(ranges.items().into_iter().filter_map(range).flatten().cloned()).collect()
    }

    fn message(&self, item: Json) -> Option<Message<'static>> {
        let mut message = dialects::message(Json::trusted(&self.resolved(item)))?.into_owned();
        if let [answer] = &mut message.results[..] {
            *answer = Answer {
                call_id: answer.call_id.take(),
                ..answer_of(std::mem::take(&mut answer.text), item.get("error"))
            };
        }
        Some(message)
    }

    /// The JSON with each attachment in the place of its key.
    fn resolved<'j>(&self, json: Json<'j>) -> Cow<'j, str> {
        static KEY: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"(^|[^\\])"(?:attachment|tc)://(\w+)""#).expect("valid"));
        KEY.replace_all(json.raw().unwrap_or_default(), |key: &Captures| {
            match self.attachments.get(&key[2]).and_then(|text| text.raw()) {
                Some(text) => format!("{}{text}", &key[1]),
                None => key[0].to_owned(),
            }
        })
    }
}

fn answer_of(text: Cow<str>, error: Json) -> Answer<'static> {
    let [kind, message] = error.pick(["type", "message"]);
    let failure = error.is_set().then(|| match kind.tag() {
        "timeout" => TIMED_OUT,
        "parsing" => INVALID_CALL,
        "approval" => DENIED,
        _ => TOOL_FAILED,
    });
    Answer {
        text: owned(message).unwrap_or(text).into_owned().into(),
        is_error: Some(failure.is_some()),
        failure,
        ..Answer::default()
    }
}
