//! Sorts a file's records into the sessions they belong to. Files get renamed and joined, so their content decides.

use foldhash::{HashMap, HashSet};

use super::branches::{Branches, Role};
use super::conversation::Conversation;
use super::entry::Entry;
use super::worker_files::{Sidecar, WorkerFiles, session_of, sidecar_of, worker_id};
use crate::json::Json;
use crate::model::{AliasedSpawn, Text, identity, identity_after, time};
use crate::source::record::Record;
use crate::source::sink::Sink;
use crate::source::{Context, Input, stem};

/// Record types that hold nothing an event would, and that other programs' logs may have too.
const PLAIN_BOOKKEEPING: [&str; 6] = ["system", "attachment", "progress", "summary", "mode", "tag"];
/// Record types that hold nothing an event would, and that only Claude Code uses.
const OWN_BOOKKEEPING: [&str; 14] = [
    "queue-operation",
    "file-history-snapshot",
    "file-history-delta",
    "attribution-snapshot",
    "content-replacement",
    "ai-title",
    "custom-title",
    "last-prompt",
    "permission-mode",
    "agent-setting",
    "agent-name",
    "agent-color",
    "worktree-state",
    "pr-link",
];

/// A `type` and a `sessionId` alone could be any log's.
pub fn is_record(line: Json) -> bool {
    let entry = Entry::from(line);
    let kind = entry.kind.tag();
    let has_id = entry.uuid.is_string() || entry.session_id.is_string();
    match kind {
        _ if entry.is_of_stream() => false,
        "user" | "assistant" => has_id && entry.message().content.json.is_set(),
        "summary" => line.get("leafUuid").is_string(),
        "file-history-snapshot" => true,
        _ if OWN_BOOKKEEPING.contains(&kind) => entry.session_id.is_string(),
        _ => entry.kind.is_string() && entry.uuid.is_string() && entry.is_sidechain.boolean().is_some(),
    }
}

pub struct Transcript<'a> {
    files: WorkerFiles<'a>,
    stem: String,
    roots: Vec<Root<'a>>,
    by_id: HashMap<String, usize>,
    /// The root of the latest record that named one.
    current: Option<usize>,
}

/// What a file has of one main session and its workers.
struct Root<'a> {
    id: String,
    main: Option<Conversation<'a>>,
    branches: Branches,
    title: Option<Text>,
    workers: Vec<Conversation<'a>>,
    by_agent: HashMap<String, usize>,
    /// Inline workers interleave, so each record is traced to its worker through `parentUuid`.
    by_sidechain_uuid: HashMap<String, usize>,
    seen: HashSet<i64>,
    /// The number of its first message or, if bookkeeping comes directly before that, of the first such record.
    first_record: u32,
}

impl<'a> Transcript<'a> {
    pub fn new(input: &'a Input, context: &'a Context<'a>) -> Self {
        let files = WorkerFiles { beside: input, context };
        Self { files, stem: stem(input.named_path()), roots: Vec::new(), by_id: HashMap::default(), current: None }
    }

    pub fn read(&mut self, sink: &mut Sink, record: &mut Record, json: Json, entry: &Entry) {
        let is_spoken = Conversation::is_part_of_one(entry);
        let index = self.root_of(sink, entry, is_spoken);
        let agent_of_file = self.stem.strip_prefix("agent-").filter(|_| entry.is_sidechain.boolean() != Some(false));
        let mut root = index.map(|index| &mut self.roots[index]);
        let is_repeat = is_spoken && root.as_mut().is_some_and(|root| root.is_repeat(entry));
        match &mut root {
            _ if is_repeat => sink.duplicate(record),
            Some(root) if is_spoken && agent_of_file.is_none() && !entry.is_sidechain.is_true() => {
                root.read_main(sink, record, json, entry, self.files);
            }
            Some(root) if is_spoken => {
                let worker = root.worker_of(sink, entry, agent_of_file, self.files);
                root.workers[worker].read(sink, record, json, entry);
            }
            Some(root) => root.read_bookkeeping(sink, json, entry),
            None => {}
        }
        let kind = entry.kind.tag();
        if PLAIN_BOOKKEEPING.contains(&kind) || OWN_BOOKKEEPING.contains(&kind) {
            sink.ignore(record, kind);
        } else {
            let main = root.and_then(|root| Some(root.main.as_ref()?.session));
            sink.unknown(record, main, if kind.is_empty() { "(no type)" } else { kind });
        }
    }

    fn root_of(&mut self, sink: &Sink, entry: &Entry, is_needed: bool) -> Option<usize> {
        let recorded = entry.session_id.tag();
        let is_uuid = |id: &str| id.len() == 36 && id.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
        let id = match self.current {
            Some(current) if recorded.is_empty() || self.roots[current].id == recorded => return self.current,
            None if recorded.is_empty() && !is_needed => return None,
            // A scrubber may have given every session one placeholder, and left the names.
            _ if !recorded.is_empty() && (is_uuid(recorded) || !is_uuid(&self.stem)) => recorded,
            _ => session_of(self.files.beside.named_path()).unwrap_or(&self.stem),
        };
        let index = *self.by_id.entry(id.to_owned()).or_insert(self.roots.len());
        if index == self.roots.len() {
            self.roots.push(Root::new(id));
        }
        let root = &mut self.roots[index];
        if root.main.is_none() && root.workers.is_empty() {
            // The lines that open a file and name no session are its first session's.
            let is_first = self.current.is_none() && !sink.has_sessions();
            root.first_record = if is_first { 1 } else { sink.record_number() };
        }
        self.current = Some(index);
        self.current
    }

    pub fn finish(self, sink: &mut Sink) {
        for root in self.roots {
            if let Some(earliest) = root.main.iter().chain(&root.workers).map(|it| it.session).min() {
                sink.fragment(earliest).extent.include(root.first_record);
            }
            if let Some(main) = root.main {
                let session = main.session;
                main.finish(sink);
                sink.take_back(session, &root.branches.taken_back(sink.position(session)));
                let fragment = sink.fragment(session);
                fragment.name = root.title.or(fragment.name.take());
            }
            root.workers.into_iter().for_each(|worker| worker.finish(sink));
        }
    }
}

impl<'a> Root<'a> {
    fn new(id: &str) -> Self {
        Self {
            id: id.to_owned(),
            main: None,
            branches: Branches::new(),
            title: None,
            workers: Vec::new(),
            by_agent: HashMap::default(),
            by_sidechain_uuid: HashMap::default(),
            seen: HashSet::default(),
            first_record: 1,
        }
    }

    /// A fork may write each record twice, under its old `uuid` and its new one.
    fn is_repeat(&mut self, entry: &Entry) -> bool {
        let content =
            identity(&[entry.message.json.or(entry.attachment).or(entry.timestamp).raw().unwrap_or_default()]);
        let uuids = entry.uuids();
        let distinct = [uuids.own, uuids.copied_from.filter(|uuid| Some(*uuid) != uuids.own)].into_iter().flatten();
        distinct.filter(|uuid| !self.seen.insert(identity_after(content, &[uuid]))).count() > 0
    }

    fn read_main(&mut self, sink: &mut Sink, record: &mut Record, json: Json, entry: &Entry, files: WorkerFiles<'a>) {
        let main = self.main.get_or_insert_with(|| {
            let main = Conversation::open(sink, &self.id, None, Some(files));
            let fragment = sink.fragment(main.session);
            entry.describe(fragment);
            fragment.is_fork = entry.forked_from.is_set();
            fragment.extras.opening_time = time::parse(entry.timestamp.tag());
            if let [Some(team), Some(name)] = json.pick(["teamName", "agentName"]).map(Json::filled)
                && name != "team-lead"
            {
                let (alias, timestamp) = (identity(&[&format!("{name}@{team}")]), time::parse(entry.timestamp.tag()));
                fragment.extras.spawned_as = Some(Box::new(AliasedSpawn { alias, timestamp, call_id: None }));
                (fragment.is_child, fragment.name) = (true, Some(name.into()));
            }
            main
        });
        let position = sink.position(main.session);
        let role = main.read(sink, record, json, entry);
        self.branches.add(entry, role, position);
    }

    fn read_bookkeeping(&mut self, sink: &Sink, json: Json, entry: &Entry) {
        match entry.kind.tag() {
            "ai-title" | "custom-title" => {
                let [generated, custom] = json.pick(["aiTitle", "customTitle"]);
                self.title = custom.or(generated).filled().map(Into::into).or(self.title.take());
            }
            "progress" => {
                let [kind, agent_id] = entry.data.pick(["type", "agentId"]);
                if let ("agent_progress", Some(main)) = (kind.tag(), &mut self.main) {
                    main.delegation.saw_agent(json.get("parentToolUseID").tag(), agent_id.tag());
                }
            }
            _ => {}
        }
        if !entry.is_sidechain.is_true() {
            let position = self.main.as_ref().map_or(0, |main| sink.position(main.session));
            self.branches.add(entry, Role::Aside, position);
        } else if let Some(owner) = self.by_sidechain_uuid.get(entry.parent_uuid.tag()).copied() {
            self.by_sidechain_uuid.insert(entry.uuid.tag().to_owned(), owner);
        }
    }

    fn worker_of(&mut self, sink: &mut Sink, entry: &Entry, of_file: Option<&str>, files: WorkerFiles<'a>) -> usize {
        if let Some(agent) = Some(entry.agent_id.tag()).filter(|id| !id.is_empty()).or(of_file) {
            if let Some(index) = self.by_agent.get(agent) {
                return *index;
            }
            let index = self.open_worker(sink, entry, agent, files);
            if of_file == Some(agent) {
                self.describe_worker(sink, index, files.beside);
            }
            self.by_agent.insert(agent.to_owned(), index);
            return index;
        }
        let uuid = entry.uuid.tag();
        // Only a null parent starts a worker. An unknown one means that a line of the latest worker was lost.
        let latest = || self.by_sidechain_uuid.values().max().filter(|_| entry.parent_uuid.is_set());
        let index = self.by_sidechain_uuid.get(entry.parent_uuid.tag()).or_else(latest).copied().unwrap_or_else(|| {
            if let Some(main) = &mut self.main {
                main.delegation.saw_inline_worker(&entry.message().text(), uuid);
            }
            self.open_worker(sink, entry, uuid, files)
        });
        self.by_sidechain_uuid.insert(uuid.to_owned(), index);
        index
    }

    fn open_worker(&mut self, sink: &mut Sink, entry: &Entry, agent: &str, files: WorkerFiles<'a>) -> usize {
        let worker = Conversation::open(sink, &self.id, Some(agent), Some(files));
        entry.describe(sink.fragment(worker.session));
        self.workers.push(worker);
        self.workers.len() - 1
    }

    fn describe_worker(&self, sink: &mut Sink, index: usize, file: &Input) {
        let text = sink.read_beside(&sidecar_of(&file.path)).unwrap_or_default();
        let sidecar = Sidecar::from(Json::embedded(&text));
        let fragment = sink.fragment(self.workers[index].session);
        fragment.name = sidecar.description.or(sidecar.kind).filled().map(Into::into);
        fragment.extras.spawn_call_id = sidecar.call_id.filled().map(Into::into);
        if let Some(parent) = sidecar.parent_agent.filled() {
            fragment.extras.root_id = fragment.extras.parent_id.replace(worker_id(&parent, &self.id).into());
        }
    }
}
