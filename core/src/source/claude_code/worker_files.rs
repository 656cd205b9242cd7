//! Where workers' transcripts lie, and what is known of a worker apart from its own records.

use std::path::{Path, PathBuf};

use super::entry::Entry;
use crate::json::{Json, json_record};
use crate::model::{identity, time};
use crate::source::input::compression::plain_or_compressed;
use crate::source::input::lines::find_in;
use crate::source::input::text::read_small_file;
use crate::source::{Context, Input, Limits, Sink, stem};

json_record!(pub Sidecar { description, kind = "agentType", call_id = "toolUseId", parent_agent = "parentAgentId" });

/// Agent ids are short and only unique within a session, so a worker's id includes its root's.
pub fn worker_id(agent: &str, root: &str) -> String {
    format!("agent-{agent}@{root}")
}

/// The file that describes a worker, beside its transcript.
pub fn sidecar_of(path: &Path) -> PathBuf {
    plain_or_compressed(path.with_file_name(format!("{}.meta.json", stem(path))))
}

/// The session whose `subagents` folder has this file.
pub fn session_of(path: &Path) -> Option<&str> {
    path.ancestors().find(|folder| folder.ends_with("subagents"))?.parent()?.file_name()?.to_str()
}

/// That session or, for a file that lies beside its parent's, the project's folder.
pub fn filed_under(path: &Path) -> Option<&str> {
    session_of(path).or_else(|| path.parent()?.file_name()?.to_str())
}

/// A call that may have started a worker.
pub struct Wanted<'a> {
    pub root: &'a str,
    pub call_id: &'a str,
    pub prompt: i64,
    /// From the call to its result.
    pub during: (Option<i64>, Option<i64>),
}

/// The other files of a run.
#[derive(Clone, Copy)]
pub struct WorkerFiles<'a> {
    pub beside: &'a Input,
    pub context: &'a Context<'a>,
}

impl WorkerFiles<'_> {
    /// The agent that a call started. Its result does not say, if the user stopped it.
    pub fn started_by(self, sink: &mut Sink, wanted: &Wanted) -> Option<String> {
        for name in [Some(wanted.root), filed_under(self.beside.named_path())].into_iter().flatten() {
            let files = self.context.captures_named(name, sink);
            if let Some(file) = files.iter().find(|file| is_started_by(file, wanted, sink.limits)) {
                return stem(file.named_path()).strip_prefix("agent-").map(Into::into);
            }
        }
        None
    }
}

fn is_started_by(file: &Input, wanted: &Wanted, limits: Limits) -> bool {
    let sidecar = read_small_file(&sidecar_of(&file.path), limits).unwrap_or_default();
    if let Some(call_id) = Sidecar::from(Json::embedded(&sidecar)).call_id.filled() {
        return call_id == wanted.call_id;
    }
    let opens_with_its_prompt = find_in(file, limits, |line| {
        let first = Some(Entry::from(Json::embedded(line))).filter(Entry::is_message)?;
        let began = time::parse(first.timestamp.tag());
        let (called, answered) = wanted.during;
        let is_meanwhile = began.is_none() || called <= began && (answered.is_none() || began <= answered);
        let has_prompt = identity(&[&first.message().text()]) == wanted.prompt;
        Some(first.session_id.tag() == wanted.root && is_meanwhile && has_prompt)
    });
    opens_with_its_prompt == Some(true)
}
