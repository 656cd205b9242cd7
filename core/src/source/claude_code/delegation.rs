//! Derives spawns and outcomes from a session's `Task` and `Agent` calls.

use foldhash::HashMap;

use super::entry::Uuids;
use super::worker_files::{Wanted, WorkerFiles, worker_id};
use crate::json::Json;
use crate::model::vocabulary::{action, failure, layer, status};
use crate::model::{AliasedSpawn, Event, identity};
use crate::source::calls::Call;
use crate::source::record::{Place, Record};
use crate::source::sink::{SessionRef, Sink};
use crate::source::texts::detail;
use crate::source::workers::Worker;

struct Spawn {
    worker: Worker,
    /// What `SendMessage` can call it by.
    name: Option<String>,
    /// Of the record that holds the call.
    uuids: Uuids<String>,
    prompt: i64,
    timestamp: Option<i64>,
    place: Place<'static>,
    /// Whether a call was refused shows only in its result, so the spawn waits for that.
    is_decided: bool,
}

/// That a background task has ended.
pub struct Notice<'t> {
    pub agent: &'t str,
    pub call_id: &'t str,
    pub state: &'t str,
    pub summary: &'t str,
}

pub struct Delegation<'a> {
    session: SessionRef,
    root: String,
    files: Option<WorkerFiles<'a>>,
    spawns: Vec<Spawn>,
    /// The `SendMessage` calls that would start a new run, with the call that spawned their worker.
    resuming: HashMap<String, String>,
    teammates: Vec<AliasedSpawn>,
}

impl<'a> Delegation<'a> {
    pub fn new(session: SessionRef, root: String, files: Option<WorkerFiles<'a>>) -> Self {
        Self { session, root, files, spawns: Vec::new(), resuming: HashMap::default(), teammates: Vec::new() }
    }

    pub fn saw_call(&mut self, call: &Call, input: Json, uuids: Uuids<&str>, place: Place<'static>) {
        if call.action == Some(action::SPAWN) {
            let [kind, description, prompt, name] =
                input.pick(["subagent_type", "description", "prompt", "name"]).map(Json::text);
            self.spawns.push(Spawn {
                worker: Worker::new(&call.id, kind.as_deref(), description.as_deref()),
                name: name.map(Into::into),
                uuids: uuids.kept(),
                prompt: identity(&[prompt.as_deref().unwrap_or_default()]),
                timestamp: call.timestamp,
                place,
                is_decided: false,
            });
        } else if call.tool == "SendMessage"
            && let Some(index) = self.by_agent(&input.get("to").text().unwrap_or_default())
            && !std::mem::replace(&mut self.spawns[index].worker.running, true)
        {
            self.resuming.insert(call.id.to_string(), self.spawns[index].worker.call_id.clone());
        }
    }

    /// Takes in which agent a call started.
    pub fn saw_agent(&mut self, call_id: &str, agent: &str) {
        if let Some(index) = self.by_call(call_id).filter(|_| !agent.is_empty()) {
            self.spawns[index].worker.session_id.get_or_insert_with(|| worker_id(agent, &self.root));
        }
    }

    pub fn saw_inline_worker(&mut self, prompt: &str, agent: &str) {
        let prompt = identity(&[prompt]);
        let is_waiting = |spawn: &&mut Spawn| !spawn.is_decided && spawn.worker.session_id.is_none();
        if let Some(spawn) = self.spawns.iter_mut().filter(is_waiting).find(|spawn| spawn.prompt == prompt) {
            spawn.worker.session_id = Some(worker_id(agent, &self.root));
        }
    }

    /// True if a call that reads as refused did start a worker, which the user then stopped.
    pub fn has_started(&mut self, sink: &mut Sink, call: &Call, answered: Option<i64>) -> bool {
        let Some(index) = self.by_call(&call.id) else { return false };
        let spawn = &mut self.spawns[index];
        if spawn.worker.session_id.is_none() {
            let during = (spawn.timestamp, answered);
            let wanted = Wanted { root: &self.root, call_id: &call.id, prompt: spawn.prompt, during };
            let agent = self.files.and_then(|files| files.started_by(sink, &wanted));
            spawn.worker.session_id = agent.map(|agent| worker_id(&agent, &self.root));
        }
        spawn.worker.session_id.is_some()
    }

    pub fn saw_result(&mut self, sink: &mut Sink, record: &mut Record, result: &Event, details: Json) {
        match result.tool {
            Some("TaskOutput") => {
                let [agent, state] = details.get("task").pick(["task_id", "status"]);
                self.report(sink, record, self.by_agent(agent.tag()), result.timestamp, state.tag(), None);
            }
            Some("SendMessage") => self.saw_delivery(result, details),
            _ if result.action == Some(action::SPAWN) => self.saw_spawn_result(sink, record, result, details),
            _ => {}
        }
    }

    fn saw_delivery(&mut self, result: &Event, details: Json) {
        let [success, resumed, message] = details.pick(["success", "resumedAgentId", "message"]);
        let woken = self.resuming.remove(result.call_id.unwrap_or_default()).and_then(|call_id| self.by_call(&call_id));
        // Before there was `resumedAgentId`, only the wording told.
        let is_only_queued = success.is_true() && !message.tag().to_lowercase().contains("resum");
        let has_failed = result.status == Some(status::ERROR) || success.boolean() == Some(false);
        if let Some(index) = self.by_agent(resumed.tag()).filter(|index| !has_failed && woken != Some(*index)) {
            self.spawns[index].worker.running = true;
        } else if let Some(index) = woken.filter(|_| has_failed || is_only_queued && !resumed.is_set()) {
            self.spawns[index].worker.running = false;
        }
    }

    fn saw_spawn_result(&mut self, sink: &mut Sink, record: &mut Record, result: &Event, details: Json) {
        let call_id = result.call_id.unwrap_or_default();
        let Some(index) = self.by_call(call_id) else { return };
        let [agent, state, teammate] = details.pick(["agentId", "status", "agent_id"]);
        self.saw_agent(call_id, agent.tag());
        let spawn = &mut self.spawns[index];
        let is_invalid = result.text.is_some_and(|text| text.starts_with("<tool_use_error>"));
        let is_error = result.status == Some(status::ERROR);
        if is_error && spawn.worker.session_id.is_none() && (is_invalid || result.failure == Some(failure::NOT_RUN)) {
            self.spawns.remove(index);
            return;
        }
        spawn.announce(sink, self.session);
        if let Some(alias) = teammate.filled() {
            let (alias, call_id) = (identity(&[&alias]), Some(call_id.into()));
            self.teammates.push(AliasedSpawn { alias, timestamp: spawn.timestamp, call_id });
        }
        let is_launch = state.tag().ends_with("_launched") || state.tag().ends_with("_spawned");
        let reason = if result.layer == Some(layer::USER) { Some("stopped by the user") } else { result.detail };
        if is_error || !is_launch {
            let state = if is_error { "failed" } else { "completed" };
            self.report(sink, record, Some(index), result.timestamp, state, reason);
        }
    }

    /// Background shell commands send the same notice, so it must name a spawn to count.
    pub fn saw_notice(&mut self, sink: &mut Sink, record: &mut Record, time: Option<i64>, notice: &Notice) {
        // A resumed worker's notice may have the id of any call that was about it.
        let index = self.by_agent(notice.agent).or_else(|| self.by_call(notice.call_id));
        let reason = detail(&format!("{}: {}", notice.state, notice.summary));
        self.report(sink, record, index, time, notice.state, Some(reason.trim_end_matches(':')));
    }

    fn report(
        &mut self,
        sink: &mut Sink,
        record: &mut Record,
        index: Option<usize>,
        time: Option<i64>,
        state: &str,
        reason: Option<&str>,
    ) {
        let Some(spawn) = index.map(|index| &mut self.spawns[index]) else { return };
        if matches!(state, "completed" | "failed" | "killed" | "stopped") && spawn.worker.finishes(None) {
            spawn.announce(sink, self.session);
            let Event { copy_key, copied_from, .. } = spawn.keyed(Event::default(), spawn.worker.runs);
            let event = match state {
                "completed" => spawn.worker.success(time),
                _ => spawn.worker.failure(time, reason.unwrap_or(state)),
            };
            sink.emit(record, self.session, Event { copy_key, copied_from, ..event });
        }
    }

    /// A call that is still unanswered at the end was not refused.
    pub fn finish(mut self, sink: &mut Sink) {
        self.spawns.iter_mut().for_each(|spawn| spawn.announce(sink, self.session));
        sink.fragment(self.session).extras.aliased_spawns = self.teammates.into();
    }

    fn by_call(&self, call_id: &str) -> Option<usize> {
        self.spawns.iter().rposition(|spawn| spawn.worker.call_id == call_id)
    }

    /// By its id, or by the name that it was given.
    fn by_agent(&self, agent: &str) -> Option<usize> {
        let id = worker_id(agent, &self.root);
        let is_it =
            |spawn: &Spawn| spawn.worker.session_id.as_ref() == Some(&id) || spawn.name.as_deref() == Some(agent);
        self.spawns.iter().rposition(is_it).filter(|_| !agent.is_empty())
    }
}

impl Spawn {
    fn announce(&mut self, sink: &mut Sink, session: SessionRef) {
        if !std::mem::replace(&mut self.is_decided, true) {
            sink.emit(&mut Record::reference(self.place), session, self.keyed(self.worker.spawn(self.timestamp), 0));
        }
    }

    /// Run 0 is the spawn; each later run is an outcome.
    fn keyed<'e>(&self, event: Event<'e>, run: u32) -> Event<'e> {
        self.uuids.give_to(event, &[&self.worker.call_id, &self.prompt.to_string(), &run.to_string()])
    }
}
