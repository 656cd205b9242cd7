//! Derives spawns and outcomes from both generations of Codex's multi-agent tools.

use foldhash::HashMap;

use super::tools::ToolResult;
use crate::json::Json;
use crate::source::calls::Call;
use crate::source::record::{Place, Record};
use crate::source::sink::{SessionRef, Sink};
use crate::source::texts::{detail, tagged};
use crate::source::workers::Worker;
use crate::wording::preview;

struct Spawn {
    worker: Worker,
    /// The second generation names workers by a path such as `/root/lint`.
    path: Option<String>,
    /// The time and line of an interruption, which is a failure only if nothing follows it.
    interruption: Option<(Option<i64>, Place<'static>)>,
}

pub struct Delegation {
    session: SessionRef,
    /// Spawn calls that await their output, with their lines.
    requested: HashMap<String, (Worker, Place<'static>)>,
    /// The worker that each `close_agent` call is about.
    closing: HashMap<String, String>,
    spawns: Vec<Spawn>,
}

impl Delegation {
    pub fn new(session: SessionRef) -> Self {
        Self { session, requested: HashMap::default(), closing: HashMap::default(), spawns: Vec::new() }
    }

    pub fn saw_call(&mut self, call: &Call, arguments: Json, place: Place<'static>) {
        let [kind, task, message, target, id] = arguments.pick(["agent_type", "task_name", "message", "target", "id"]);
        match call.tool.as_str() {
            "spawn_agent" => {
                let task = task.or(message).text().map(|task| preview(task.lines().next().unwrap_or_default(), 80));
                let worker = Worker::new(&call.id, kind.text().as_deref(), task.as_deref());
                self.requested.insert(call.id.to_string(), (worker, place));
            }
            "send_input" | "followup_task" => {
                self.saw_more_work(target.or(id).tag());
            }
            "close_agent" => drop(self.closing.insert(call.id.to_string(), target.or(id).tag().to_owned())),
            _ => {}
        }
    }

    pub fn saw_more_work(&mut self, name: &str) {
        if let Some(spawn) = self.find(name) {
            (spawn.worker.running, spawn.interruption) = (true, None);
        }
    }

    /// For a spawn whose one record names the worker.
    pub fn saw_spawn(&mut self, sink: &mut Sink, record: &mut Record, worker: Worker) {
        sink.emit(record, self.session, worker.spawn(None));
        self.spawns.push(Spawn { worker, path: None, interruption: None });
    }

    pub fn saw_result(&mut self, sink: &mut Sink, record: &mut Record, time: Option<i64>, result: &ToolResult) {
        let output = || Json::embedded(&result.text);
        match result.call.tool.as_str() {
            "spawn_agent" => {
                let [id, path] = output().pick(["agent_id", "task_name"]).map(|name| name.filled().map(String::from));
                let requested = self.requested.remove(result.call.id.as_str());
                if let Some((mut worker, place)) = requested.filter(|_| id.is_some() || path.is_some()) {
                    worker.session_id = id.or(worker.session_id);
                    let mut call = Record::reference(place);
                    sink.emit(&mut call, self.session, worker.spawn(result.call.timestamp));
                    self.spawns.push(Spawn { worker, path, interruption: None });
                }
            }
            "wait_agent" | "wait" => self.saw_statuses(sink, record, time, output().get("status")),
            "close_agent" => {
                let worker = self.closing.remove(result.call.id.as_str()).unwrap_or_default();
                self.saw_status(sink, record, time, &worker, output().get("previous_status"));
            }
            _ => {}
        }
    }

    pub fn saw_notification(&mut self, sink: &mut Sink, record: &mut Record, time: Option<i64>, text: &str) {
        if let Some(notification) = tagged(text, "subagent_notification") {
            let [path, id, status] = Json::embedded(notification).pick(["agent_path", "agent_id", "status"]);
            self.saw_status(sink, record, time, id.or(path).tag(), status);
        }
    }

    pub fn saw_message(&mut self, sink: &mut Sink, record: &mut Record, time: Option<i64>, author: &str, text: &str) {
        if !text.starts_with("Message Type: FINAL_ANSWER") {
            return;
        }
        let report = text.split_once("Payload:\n").map_or(text, |(_, payload)| payload.trim_start());
        if let Some(error) = report.strip_prefix("Agent errored: ") {
            self.saw_ending(sink, record, time, author, "errored", error.split("\n\n").next());
        } else if !matches!(report.trim_end(), "Agent shut down." | "Agent was not found.") {
            self.saw_ending(sink, record, time, author, "completed", Some(report));
        } else if self.find(author).is_some_and(|spawn| spawn.worker.running) {
            // A worker that had finished is shut down too, and that is no outcome.
            self.saw_ending(sink, record, time, author, "errored", Some(report));
        }
    }

    pub fn saw_activity(&mut self, sink: &mut Sink, record: &mut Record, time: Option<i64>, activity: Json) {
        let [event_id, id, thread, path, kind] =
            activity.pick(["event_id", "id", "agent_thread_id", "agent_path", "kind"]);
        let thread_id = thread.filled().map(String::from);
        if let Some((worker, _)) = self.requested.get_mut(event_id.or(id).tag()) {
            worker.session_id = thread_id;
            return;
        }
        if let Some(spawn) = self.find(path.tag()) {
            spawn.worker.session_id = thread_id.or(spawn.worker.session_id.take());
        }
        self.saw_ending(sink, record, time, thread.or(path).tag(), kind.tag(), None);
    }

    pub fn saw_statuses(&mut self, sink: &mut Sink, record: &mut Record, time: Option<i64>, statuses: Json) {
        statuses.for_each_member(|worker, status| self.saw_status(sink, record, time, worker, status));
    }

    /// A status is a word, or an object whose one key is the word and whose value is the report.
    pub fn saw_status(&mut self, sink: &mut Sink, record: &mut Record, time: Option<i64>, worker: &str, status: Json) {
        self.saw_ending(sink, record, time, worker, status.tag(), None);
        status.for_each_member(|state, report| {
            self.saw_ending(sink, record, time, worker, state, report.text().as_deref())
        });
    }

    pub fn saw_ending(
        &mut self,
        sink: &mut Sink,
        record: &mut Record,
        time: Option<i64>,
        name: &str,
        state: &str,
        report: Option<&str>,
    ) {
        let session = self.session;
        let Some(spawn) = self.find(name) else { return };
        if state == "interrupted" && spawn.worker.running {
            spawn.interruption = Some((time, record.place.in_text()));
        } else if matches!(state, "completed" | "errored") && spawn.worker.finishes(report) {
            spawn.interruption = None;
            match state {
                "completed" => sink.emit(record, session, spawn.worker.success(time)),
                _ => sink.emit(record, session, spawn.worker.failure(time, &detail(report.unwrap_or(state)))),
            }
        }
    }

    pub fn finish(self, sink: &mut Sink) {
        for spawn in &self.spawns {
            if let Some((time, place)) = spawn.interruption {
                let mut record = Record::reference(place);
                sink.emit(&mut record, self.session, spawn.worker.failure(time, "interrupted"));
            }
        }
    }

    /// By thread id, by path, or by the last part of the path.
    fn find(&mut self, name: &str) -> Option<&mut Spawn> {
        self.spawns.iter_mut().rev().find(|spawn| {
            let is_path = |path: &str| path == name || path.rsplit('/').next() == Some(name);
            spawn.worker.session_id.as_deref() == Some(name) || spawn.path.as_deref().is_some_and(is_path)
        })
    }
}
