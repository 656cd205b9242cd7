//! What `claude -p --output-format stream-json` prints: a session's messages and its workers', with a total per turn.

use foldhash::{HashMap, HashSet};

use super::conversation::Conversation;
use super::delegation::Notice;
use super::entry::Entry;
use super::totals::Totals;
use crate::json::{Json, json_record};
use crate::model::vocabulary::{SESSION_CREATED, USAGE, purpose, status};
use crate::model::{Event, identity};
use crate::source::record::Record;
use crate::source::sink::Sink;
use crate::source::usage::Usage;

json_record!(Line {
    parent_tool_use_id,
    task_id,
    tool_use_id,
    description,
    status,
    summary,
    usage,
    model_usage = "modelUsage",
    total_cost_usd,
    is_error,
    result,
});

const BOOKKEEPING: [&str; 8] = [
    "system",
    "rate_limit_event",
    "stream_event",
    "tool_progress",
    "tool_use_summary",
    "auth_status",
    "control_request",
    "control_response",
];

pub fn is_record(line: Json) -> bool {
    let entry = Entry::from(line);
    entry.is_of_stream()
        && match entry.kind.tag() {
            "user" | "assistant" => {
                entry.message().content.json.is_set() && line.get("parent_tool_use_id").raw().is_some()
            }
            "system" => entry.subtype.tag() == "init" && line.get("tools").is_set(),
            "result" => line.get("num_turns").is_set(),
            _ => false,
        }
}

/// The sessions of a file, which may be several runs joined.
#[derive(Default)]
pub struct Streams {
    streams: Vec<Stream>,
    by_id: HashMap<String, usize>,
}

struct Stream {
    id: String,
    /// The root, and then its workers.
    conversations: Vec<Conversation<'static>>,
    /// By the call that spawned it, a worker's agent id and task.
    agents: HashMap<String, (String, Option<String>)>,
    /// By that call, its conversation.
    workers: HashMap<String, usize>,
    /// By call, the worker that made it.
    spawned_in: HashMap<String, usize>,
    seen: HashSet<i64>,
    totals: Totals,
    has_lost_turn: bool,
}

impl Streams {
    pub fn read(&mut self, sink: &mut Sink, record: &mut Record, json: Json, entry: &Entry) {
        let id = entry.stream_session_id.tag();
        let index = *self.by_id.entry(id.to_owned()).or_insert(self.streams.len());
        if index == self.streams.len() {
            self.streams.push(Stream::open(sink, id));
        }
        let stream = &mut self.streams[index];
        if entry.uuid.is_string() && !stream.seen.insert(identity(&[record.text])) {
            return sink.duplicate(record);
        }
        stream.read(sink, record, json, entry);
        match entry.kind.tag() {
            kind if BOOKKEEPING.contains(&kind) => sink.ignore(record, kind),
            kind => sink.unknown(record, Some(stream.conversations[0].session), kind),
        }
    }

    pub fn finish(self, sink: &mut Sink) {
        let conversations = self.streams.into_iter().flat_map(|stream| stream.conversations);
        conversations.for_each(|conversation| conversation.finish(sink));
    }
}

impl Stream {
    fn open(sink: &mut Sink, id: &str) -> Self {
        let mut root = Conversation::open(sink, id, None, None);
        root.has_placeholders = true;
        sink.fragment(root.session).is_printout = true;
        Self {
            id: id.to_owned(),
            conversations: vec![root],
            agents: HashMap::default(),
            workers: HashMap::default(),
            spawned_in: HashMap::default(),
            seen: HashSet::default(),
            totals: Totals::default(),
            has_lost_turn: false,
        }
    }

    fn read(&mut self, sink: &mut Sink, record: &mut Record, json: Json, entry: &Entry) {
        let line = Line::from(json);
        let (call_id, agent) = (line.tool_use_id.tag(), line.task_id.tag());
        match (entry.kind.tag(), entry.subtype.tag()) {
            ("system", "init") => {
                let root = &self.conversations[0];
                let project = &mut sink.fragment(root.session).extras.project;
                *project = project.take().or(entry.cwd.filled().map(Into::into));
                root.emit(sink, record, entry, "", Event::of(SESSION_CREATED, None));
            }
            ("system", "task_started") => {
                self.agents.insert(call_id.to_owned(), (agent.to_owned(), line.description.filled().map(Into::into)));
                self.spawner_of(call_id).delegation.saw_agent(call_id, agent);
            }
            ("system", "task_notification") => {
                let summary = line.summary.text().unwrap_or_default();
                let notice = Notice { agent, call_id, state: line.status.tag(), summary: &summary };
                self.spawner_of(call_id).read_notice(sink, record, entry, None, &notice);
            }
            ("result", _) => self.end_turn(sink, record, entry, &line),
            _ if Conversation::is_part_of_one(entry) => {
                let index = line.parent_tool_use_id.filled().map_or(0, |call_id| self.worker_of(sink, &call_id));
                self.has_lost_turn |= index == 0 && entry.is_message() && json.get("error").is_string();
                if index > 0 {
                    let calls = entry.message().content.items.iter().filter_map(|block| block.id.filled());
                    self.spawned_in.extend(calls.map(|id| (id.into(), index)));
                }
                self.conversations[index].read(sink, record, json, entry);
            }
            _ => {}
        }
    }

    fn spawner_of(&mut self, call_id: &str) -> &mut Conversation<'static> {
        &mut self.conversations[self.spawned_in.get(call_id).copied().unwrap_or(0)]
    }

    fn worker_of(&mut self, sink: &mut Sink, call_id: &str) -> usize {
        if let Some(index) = self.workers.get(call_id) {
            return *index;
        }
        // Older releases do not say which agent a call started.
        let (agent, task) = self.agents.remove(call_id).unwrap_or((call_id.to_owned(), None));
        let spawner = self.spawner_of(call_id);
        spawner.delegation.saw_agent(call_id, &agent);
        let parent = sink.fragment(spawner.session);
        let (parent_id, project) = (parent.session_id.as_str().into(), parent.extras.project.clone());
        let worker = Conversation::open(sink, &self.id, Some(&agent), None);
        let fragment = sink.fragment(worker.session);
        (fragment.extras.parent_id, fragment.extras.project, fragment.name) =
            (Some(parent_id), project, task.map(Into::into));
        (fragment.extras.spawn_call_id, fragment.is_printout) = (Some(call_id.into()), true);
        self.workers.insert(call_id.to_owned(), self.conversations.len());
        self.conversations.push(worker);
        self.conversations.len() - 1
    }

    /// Gives the root what the totals have beyond the lines, which includes the requests that no line shows.
    fn end_turn(&mut self, sink: &mut Sink, record: &mut Record, entry: &Entry, line: &Line) {
        let own_lines = self.conversations[0].spent.total();
        for conversation in &mut self.conversations {
            self.totals.count(&std::mem::take(&mut conversation.spent));
        }
        let own = Usage::of(line.usage);
        let rest = self.totals.end_turn(own, own_lines, line.model_usage, line.total_cost_usd.number());
        let root = &mut self.conversations[0];
        let total = Event { status: Some(status::TOTAL), ..Event::of(USAGE, None) };
        for (model, usage) in rest.by_model.iter().filter(|(_, usage)| usage.has_tokens() || usage.cost.is_some()) {
            let event = Event { model, detail: Some(purpose::REST_OF_MODEL), ..total };
            root.emit(sink, record, entry, model.unwrap_or_default(), usage.give_to(event));
        }
        root.emit(sink, record, entry, "", rest.of_turn.give_to(Event { model: root.model.as_deref(), ..total }));
        if line.is_error.is_true() && !self.has_lost_turn {
            root.lose_turn(sink, record, entry, None, &line.result.or(entry.subtype).text().unwrap_or_default());
        }
        self.has_lost_turn = false;
    }
}
