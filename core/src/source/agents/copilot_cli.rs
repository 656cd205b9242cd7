//! GitHub Copilot CLI's journals of events. Workers' events are among those of their session.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use regex::Regex;

use super::copilot_tokens::{Tokens, usage_of};
use super::{FACTS, Transcript, WithOpaqueCompactions, lies_beside};
use crate::error::Result;
use crate::json::{Json, json_record};
use crate::model::vocabulary::{USAGE, USER_TOOL_CALL, USER_TOOL_RESULT, purpose, status};
use crate::model::{Event, Source, identity};
use crate::shell::has;
use crate::source::failures::{DENIED, NOT_PERMITTED, TOOL_FAILED};
use crate::source::input::lines::find_in;
use crate::source::reader::{Content, Home, Payloads, Probe, Reader, Surroundings};
use crate::source::record::Record;
use crate::source::runs::dialects::{Answer, Message, Role, add_calls, owned};
use crate::source::texts::detail;
use crate::source::workers::Worker;
use crate::source::{Context, Input, Sink, file_name, in_home, path_from_env, stem};

json_record!(Line { kind = "type", data, id, timestamp, agent = "agentId" });
json_record!(Data {
    session_id = "sessionId", content, model, source, success, result, error, message, arguments, attachments, kind,
    call_id = "toolCallId", parent_call = "parentToolCallId", calls = "toolRequests", reasoning = "reasoningText",
    sent = "transformedContent", is_autopilot = "isAutopilotContinuation", is_users = "isUserRequested",
    shell = "shellExecution", agent_name = "agentName", cancelled, previous_file = "previousFile",
});

/// How the types start that hold no conversation. New ones of these kinds come often.
#[rustfmt::skip]
const BOOKKEEPING: &[&str] = &[
    "session.", "assistant.", "tool.", "hook.", "permission.", "subagent.", "system.", "skill.", "model.", "mcp.",
];

pub struct CopilotCli;

impl Reader for CopilotCli {
    fn source(&self) -> &'static Source {
        &Source { name: "copilot-cli", reads: "Sessions of GitHub Copilot CLI", reader_version: 1, facts: FACTS }
    }

    fn probe(&self, probe: Probe) -> bool {
        let Probe::Record(record) = probe else { return false };
        let [kind, data, id] = record.pick(["type", "data", "id"]);
        matches!(kind.tag(), "session.start" | "session.journal_link")
            && data.get("sessionId").is_string()
            && id.is_set()
    }

    fn read(&self, input: &Input, content: Content, context: &Context, sink: &mut Sink) -> Result<()> {
        let (mut journal, mut seen) = (None::<Journal>, HashSet::default());
        content.into_text(self)?.read_records(sink, |sink, record| {
            let (_, line) = sink.fields::<Line>(record)?;
            if line.id.is_string() && !seen.insert(identity(&[line.id.tag(), line.timestamp.tag()])) {
                sink.duplicate(record);
                return Ok(());
            }
            let data = Data::from(line.data);
            let id = data
                .session_id
                .filled()
                .filter(|_| matches!(line.kind.tag(), "session.start" | "session.journal_link"));
            journal
                .take_if(|open| id.as_ref().is_some_and(|id| *id != open.id))
                .into_iter()
                .for_each(|it| it.finish(sink));
            let journal = journal.get_or_insert_with(|| {
                let mut journal = Journal::open(sink, id.map_or_else(|| id_in(input.named_path()), Into::into));
                count_earlier_files(&mut journal.tokens, input, &data, context, sink);
                journal
            });
            journal.read(sink, record, &line, &data);
            Ok(())
        });
        journal.into_iter().for_each(|journal| journal.finish(sink));
        Ok(())
    }

    fn home(&self) -> Option<&dyn Home> {
        Some(self)
    }

    fn surroundings(&self) -> &dyn Surroundings {
        self
    }

    fn payloads(&self) -> &dyn Payloads {
        &WithOpaqueCompactions
    }
}

impl Home for CopilotCli {
    fn default_locations(&self) -> Vec<PathBuf> {
        let root = path_from_env("COPILOT_HOME").or_else(|| in_home(".copilot"));
        root.into_iter().map(|root| root.join("session-state")).collect()
    }
}

impl Surroundings for CopilotCli {
    /// A session's folder also has its plan, its checkpoints and its databases. The configs above it have credentials.
    fn passes_over(&self, path: &Path, name: &str) -> bool {
        let bytes = path.as_os_str().as_encoded_bytes();
        let depth = || path.ancestors().position(|folder| folder.ends_with("session-state"));
        match memchr::memmem::find(bytes, b"session-state").and_then(|_| depth()) {
            Some(depth) => depth > 2 || depth == 2 && !name.contains(".jsonl"),
            None => name.ends_with("config.json") && lies_beside(path, "session-state"),
        }
    }
}

/// For a file that has lost its first record.
fn id_in(path: &Path) -> String {
    path.parent().filter(|_| stem(path) == "events").map_or_else(|| stem(path), |folder| file_name(folder).into())
}

/// A long journal goes on in a new file, and its next shutdown covers the replies of the earlier ones too.
fn count_earlier_files(tokens: &mut Tokens, input: &Input, link: &Data, context: &Context, sink: &mut Sink) {
    let (mut files, mut named) = (Vec::<Input>::new(), owned::<String>(link.previous_file));
    while let Some(name) = named.take()
        && let Some(path) = context.neighbour(&input.folder().join(&*file_name(Path::new(&name))), sink)
        && files.iter().chain([input]).all(|file| file.path != path)
    {
        let file = files.push_mut(Input { path, ..Input::default() });
        named =
            find_in(file, sink.limits, |first| Some(owned(Json::embedded(first).at("data.previousFile")))).flatten();
    }
    for file in files.iter().rev() {
        find_in(file, sink.limits, |record| {
            let line = Line::from(Json::embedded(record));
            match line.kind.tag() {
                "assistant.message" => _ = tokens.of_reply(line.data),
                "session.usage_record" => _ = tokens.of_record(line.data),
                "session.shutdown" => _ = tokens.of_shutdown(line.data),
                _ => {}
            }
            None::<()>
        });
    }
}

struct Agent {
    transcript: Transcript,
    instructions: Option<i64>,
    /// For a worker: the agent that started it, and how that knows it.
    spawn: Option<(usize, Worker)>,
}

struct Journal {
    id: String,
    /// The first is the session itself.
    agents: Vec<Agent>,
    /// By its own id, and by that of the call that started it.
    workers: HashMap<String, usize>,
    /// By the id of each call: the agent that made it, and the description in it.
    callers: HashMap<String, (usize, Option<String>)>,
    /// By its shell's id, each command that is still running.
    running: HashMap<String, (usize, String)>,
    tokens: Tokens,
    model: Option<String>,
    has_shut_down: bool,
}

impl Journal {
    fn open(sink: &mut Sink, id: String) -> Self {
        let agents = vec![Agent { transcript: Transcript::open(sink, &id), instructions: None, spawn: None }];
        let (workers, callers, running, tokens, model, has_shut_down) = Default::default();
        Self { id, agents, workers, callers, running, tokens, model, has_shut_down }
    }

    /// The number of the agent that a record is of. A worker's session opens with its first record.
    fn agent_of(&mut self, sink: &mut Sink, line: &Line, data: &Data) -> usize {
        let is_about_worker = matches!(line.kind.tag(), "subagent.started" | "subagent.completed" | "subagent.failed");
        let call_id = if is_about_worker { data.call_id } else { data.parent_call };
        let keys = [line.agent.tag(), call_id.tag()].into_iter().filter(|key| !key.is_empty());
        let Some(own) = keys.clone().next() else { return 0 };
        if let Some(known) = keys.clone().find_map(|key| self.workers.get(key)) {
            return *known;
        }
        let call_id = keys.clone().next_back().unwrap_or(own);
        let (caller, task) = self.callers.get(call_id).cloned().unwrap_or_default();
        let mut worker = Worker::new(call_id, data.agent_name.text().as_deref(), task.as_deref());
        let (id, parent) = (format!("{}/{own}", self.id), &self.agents[caller].transcript.writer);
        let parent_id = parent.id(sink);
        let mut transcript = Transcript::of_worker(sink, &id, &parent_id);
        transcript.writer.directory = parent.directory.clone();
        let fragment = sink.fragment(transcript.writer.session);
        (fragment.name, fragment.extras.spawn_call_id) = (task.map(Into::into), Some(call_id.into()));
        worker.session_id = Some(id);
        self.workers.extend(keys.map(|key| (key.to_owned(), self.agents.len())));
        self.agents.push(Agent { transcript, instructions: None, spawn: Some((caller, worker)) });
        self.agents.len() - 1
    }

    fn read(&mut self, sink: &mut Sink, record: &mut Record, line: &Line, data: &Data) {
        let (kind, number, time) =
            (line.kind.tag(), self.agent_of(sink, line, data), sink.time(record, line.timestamp));
        let Agent { transcript, instructions, .. } = &mut self.agents[number];
        let session = transcript.writer.session;
        transcript.time = time;
        transcript.writer.record_identity = line.id.is_string().then(|| identity(&[line.id.tag()]));
        match kind {
            "session.start" => {
                let [version, context] = line.data.pick(["copilotVersion", "context"]);
                sink.fragment(session).set_harness(version.text().as_deref(), context.get("branch").text().as_deref());
                transcript.writer.directory = owned(context.get("cwd"));
                transcript.created(sink, record);
            }
            // The whole system prompt is written again for each turn.
            "system.message" if instructions.replace(identity(&[data.content.tag()])).is_some() => {
                sink.ignore(record, "system prompt, repeated")
            }
            "system.message" => {
                transcript.say(sink, record, Message::new(Role::System, data.content.text().unwrap_or_default()))
            }
            "user.message" => transcript.say(sink, record, prompt_of(data, number > 0)),
            "system.notification" => {
                transcript.say(sink, record, Message::aside(data.content.text().unwrap_or_default(), None));
                let [shell, exit_code] = data.kind.pick(["shellId", "exitCode"]);
                self.end_command(sink, record, shell.tag(), exit_code.integer(), time);
            }
            "assistant.message" => self.read_reply(sink, record, number, line, data),
            "tool.user_requested" => transcript.writer.emit(
                sink,
                record,
                Event { text: data.arguments.raw(), ..Event::of(USER_TOOL_CALL, time) },
            ),
            "tool.execution_complete" => self.read_result(sink, record, number, data),
            "session.error" => transcript.lose_turn(sink, record, &data.message.text().unwrap_or_default()),
            "abort" => transcript.interrupted(sink, record),
            "session.compaction_complete" => {
                let [summary, usage] = line.data.pick(["summaryContent", "compactionTokensUsed"]);
                if data.success.is_true() {
                    transcript.compacted(sink, record, summary.text().as_deref(), None);
                }
                let model = owned::<String>(usage.get("model")).or(self.model.clone());
                transcript.spend(sink, record, usage_of(usage), model.as_deref(), Some(purpose::COMPACTION));
            }
            "session.usage_record" => {
                let model = line.data.at("usage.model").or(data.model).text();
                transcript.spend(sink, record, self.tokens.of_record(line.data), model.as_deref(), None)
            }
            "session.shutdown" => {
                self.has_shut_down = true;
                for (model, usage) in self.tokens.of_shutdown(line.data).iter().filter(|(_, it)| !it.is_unknown()) {
                    let (status, detail) = (Some(status::TOTAL), Some(purpose::REST_OF_MODEL));
                    transcript.writer.spend(
                        sink,
                        record,
                        usage,
                        Event { model, status, detail, ..Event::of(USAGE, time) },
                    );
                }
            }
            "subagent.started" | "subagent.completed" | "subagent.failed" => {
                self.follow_worker(sink, record, number, line, data)
            }
            _ => {}
        }
        match kind == "user.message" || BOOKKEEPING.iter().any(|start| kind.starts_with(start)) {
            true => sink.ignore(record, kind),
            false => sink.unknown(record, Some(session), kind),
        }
    }

    fn read_reply(&mut self, sink: &mut Sink, record: &mut Record, number: usize, line: &Line, data: &Data) {
        let (usage, is_part) = self.tokens.of_reply(line.data);
        self.model = owned(data.model).or(self.model.take());
        let [text, reasoning] = [data.content, data.reasoning].map(|text| text.text().unwrap_or_default());
        let (model, usage) = (self.model.as_deref().map(Into::into), usage.into());
        let mut reply = Message { reasoning, model, usage, is_part, ..Message::new(Role::Assistant, text) };
        add_calls(&mut reply, data.calls.into());
        for call in &reply.calls {
            let task = (call.tool == "task").then(|| owned(Json::embedded(&call.arguments).get("description")));
            self.callers.insert(call.id.as_deref().unwrap_or_default().into(), (number, task.flatten()));
        }
        self.agents[number].transcript.say(sink, record, reply);
    }

    fn read_result(&mut self, sink: &mut Sink, record: &mut Record, number: usize, data: &Data) {
        static ENDING: LazyLock<Regex> = LazyLock::new(|| {
            let ended = r"(?:shellId: (?<shell>\S+) completed|exited) with exit code (?<code>-?\d+)>";
            Regex::new(&format!(r"^<(?:{ended}|command with (?:shellId|id): (?<running>\S+) is still running)"))
                .expect("valid")
        });
        let [message, code] = data.error.pick(["message", "code"]);
        let text = owned(data.result.get("content").or(message).or(data.error)).unwrap_or_default();
        let has_media = !data.result.get("binaryResultsForLlm").items().is_empty();
        let answer = Answer { call_id: owned(data.call_id), text, has_media, ..Answer::default() };
        let time = self.agents[number].transcript.time;
        let writer = &mut self.agents[number].transcript.writer;
        if data.is_users.is_true() {
            return writer.emit(sink, record, Event::of_text(USER_TOOL_RESULT, time, &answer.text));
        }
        let ending = ENDING.captures(answer.text.trim_end().lines().next_back().unwrap_or_default());
        let part = |name: &str| Some(ending.as_ref()?.name(name)?.as_str().to_owned());
        let (shell, running) = (part("shell").unwrap_or_default(), part("running"));
        let exit_code = data.shell.get("exitCode").integer().or_else(|| part("code")?.parse().ok());
        let failure = (data.success.boolean() == Some(false)).then(|| match code.tag() {
            "rejected" => DENIED,
            "denied" => NOT_PERMITTED,
            _ => TOOL_FAILED,
        });
        // A later call that reads a command's output is no command itself.
        let own_code = exit_code.filter(|_| writer.is_command(data.call_id.tag()));
        writer.answer(
            sink,
            record,
            &Answer { is_error: Some(failure.is_some()), exit_code: own_code, failure, ..answer },
            time,
        );
        match running {
            Some(shell) => _ = self.running.entry(shell).or_insert((number, data.call_id.tag().into())),
            None if own_code.is_some() => _ = self.running.remove(&shell),
            None => self.end_command(sink, record, &shell, exit_code, time),
        }
    }

    fn end_command(
        &mut self,
        sink: &mut Sink,
        record: &mut Record,
        shell: &str,
        exit_code: Option<i64>,
        time: Option<i64>,
    ) {
        if let Some(exit_code) = exit_code
            && let Some((number, call_id)) = self.running.remove(shell)
        {
            self.agents[number].transcript.writer.command_ended(sink, record, &call_id, exit_code, time);
        }
    }

    fn follow_worker(&mut self, sink: &mut Sink, record: &mut Record, number: usize, line: &Line, data: &Data) {
        let (earlier, [Agent { transcript, spawn: Some((caller, worker)), .. }, ..]) = self.agents.split_at_mut(number)
        else {
            return;
        };
        let (parent, time) = (&mut earlier[*caller].transcript.writer, transcript.time);
        parent.record_identity = transcript.writer.record_identity;
        let reason = detail(&owned::<String>(data.error).unwrap_or("cancelled by the user".into()));
        match line.kind.tag() {
            "subagent.started" => {
                transcript.created(sink, record);
                parent.emit(sink, record, worker.spawn(time));
            }
            "subagent.completed" if !data.cancelled.is_true() => parent.emit(sink, record, worker.success(time)),
            _ => parent.emit(sink, record, worker.failure(time, &reason)),
        }
    }

    fn finish(mut self, sink: &mut Sink) {
        if self.has_shut_down && self.tokens.open_requests > 0 {
            let message = "it was resumed and not shut down again, so the input tokens of its last replies are missing";
            sink.session(&self.id);
            sink.note(&Record::reference(Default::default()), "missing_tokens", message);
            let (model, status) = (self.tokens.open_model.as_deref(), Some(status::UNREAD));
            let (main, unread) = (&mut self.agents[0].transcript.writer, Event::of(USAGE, None));
            main.record_identity = None;
            main.emit(sink, &mut Record::reference(Default::default()), Event { model, status, ..unread });
        }
        self.agents.into_iter().for_each(|agent| agent.transcript.finish(sink));
    }
}

/// What an agent sends to its worker is that worker's task. To the session, only a person sends prompts.
fn prompt_of<'a>(data: &Data<'a>, is_to_worker: bool) -> Message<'a> {
    let is_typed = !data.is_autopilot.is_true() && (is_to_worker || matches!(data.source.tag(), "" | "user"));
    let text = data.content.filled().or(data.sent.text()).unwrap_or_default();
    let is_media = |attachment: &Json| {
        let [kind, mime, path] = attachment.pick(["type", "mimeType", "path"]).map(Json::tag);
        let is_picture =
            path.rsplit_once('.').is_some_and(|(_, end)| has("png jpg jpeg gif webp pdf", &end.to_lowercase()));
        kind == "blob" || mime.starts_with("image/") || is_picture
    };
    let has_media = data.attachments.items().iter().any(is_media);
    Message { is_aside: !is_typed, has_media, ..Message::new(Role::User, text) }
}
