//! Whose rollout a file is, from its first record or from its name.

use std::path::Path;

use super::item::Envelope;
use crate::json::Json;
use crate::source::sink::{SessionRef, Sink};
use crate::source::{file_name, stem};

/// The facts about a thread, if this record opens a rollout.
pub fn in_record<'a>(json: Json<'a>, envelope: &Envelope<'a>) -> Option<Json<'a>> {
    match envelope.kind.tag() {
        "session_meta" => Some(envelope.payload),
        "" if is_oldest(json) => Some(json),
        _ => None,
    }
}

/// Before the envelope was added, a rollout began with a bare `{id, timestamp, instructions}`.
pub fn is_oldest(line: Json) -> bool {
    let [kind, id, timestamp, instructions] = line.pick(["type", "id", "timestamp", "instructions"]);
    !kind.is_set() && id.is_string() && timestamp.is_string() && instructions.raw().is_some()
}

/// A file whose first line is lost still has its name.
pub fn thread_id(header: Json, path: &Path) -> String {
    let named = || thread_in_name(&file_name(path)).map_or_else(|| stem(path), Into::into);
    header.get("id").filled().map_or_else(named, Into::into)
}

/// The thread that spawned this one as a worker.
pub fn spawner(header: Json<'_>) -> Json<'_> {
    header.get("source").get("subagent").get("thread_spawn").get("parent_thread_id")
}

pub fn open_session(sink: &mut Sink, thread_id: &str, header: Json) -> SessionRef {
    let [cwd, source, parent, path, role] =
        header.pick(["cwd", "source", "parent_thread_id", "agent_path", "agent_role"]);
    let session = sink.session(thread_id);
    let fragment = sink.fragment(session);
    fragment.extras.project = cwd.filled().map(Into::into);
    fragment.set_harness(header.get("cli_version").filled().as_deref(), header.at("git.branch").filled().as_deref());
    let subagent = source.get("subagent");
    if subagent.is_set() {
        let spawn = subagent.get("thread_spawn");
        fragment.is_child = true;
        fragment.extras.parent_id = spawner(header).or(parent).filled().map(Into::into);
        fragment.housekeeping = !spawn.is_set() && subagent.tag() != "review";
        let name = path.or(spawn.get("agent_path")).or(spawn.get("agent_nickname")).or(role).or(subagent);
        fragment.name = name.filled().map(Into::into);
    }
    session
}

/// The thread id in `rollout-<date and time>-<thread id>[_<rollout id>].jsonl`, or at the end of another name.
pub fn thread_in_name(name: &str) -> Option<&str> {
    ids_in_name(name)?.split('_').next()
}

/// A thread's first rollout has the thread's id.
pub fn rollout_in_name(name: &str) -> Option<&str> {
    ids_in_name(name)?.rsplit('_').next()
}

fn ids_in_name(name: &str) -> Option<&str> {
    const UUID_LENGTH: usize = 36;
    let stem = name.split('.').next()?;
    let after_time = stem.strip_prefix("rollout-").and_then(|rest| rest.get("0000-00-00T00-00-00-".len()..));
    let ending = || stem.get(stem.len().checked_sub(UUID_LENGTH)?..).filter(|id| id.split('-').count() == 5);
    after_time.or_else(ending)
}
