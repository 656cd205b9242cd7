//! Pi's sessions: a header, and then entries that form a tree. The conversation is the path to the last of them.

use std::ops::Range;
use std::path::PathBuf;

use foldhash::HashMap;

use super::{FACTS, Transcript, WithOpaqueCompactions};
use crate::error::Result;
use crate::json::{Json, json_record};
use crate::model::vocabulary::purpose;
use crate::model::{Source, identity};
use crate::source::failures::{INTERRUPTED, INVALID_CALL, TIMED_OUT, TOOL_FAILED};
use crate::source::reader::{Content, Home, Payloads, Probe, Reader};
use crate::source::record::Record;
use crate::source::runs::dialects::{self, Answer, Message, Role, Usage, content_of, owned};
use crate::source::texts::one_a_line;
use crate::source::{Context, Input, Sink, in_home, path_from_env, stem};

json_record!(Entry {
    kind = "type", id, parent_id = "parentId", timestamp, cwd, message, summary, usage, model, name, content,
    parent_session = "parentSession", branched_from = "branchedFrom", first_kept = "firstKeptEntryId",
});
json_record!(Said {
    role, content, timestamp, usage, model, provider, sections, command, output, summary, stop_reason = "stopReason",
    error = "errorMessage", tool = "toolName", call_id = "toolCallId", is_error = "isError",
    is_hidden = "excludeFromContext",
});

const SETTINGS: [&str; 6] =
    ["model_change", "thinking_level_change", "custom", "label", "context_edit", "session_info"];

pub struct Pi;

impl Reader for Pi {
    fn source(&self) -> &'static Source {
        &Source { name: "pi", reads: "Sessions of Pi and OpenClaw", reader_version: 1, facts: FACTS }
    }

    fn probe(&self, probe: Probe) -> bool {
        let Probe::Record(record) = probe else { return false };
        let [kind, id, cwd, time] = record.pick(["type", "id", "cwd", "timestamp"]);
        kind.tag() == "session" && [id, cwd, time].iter().all(|value| value.is_string())
    }

    fn read(&self, input: &Input, content: Content, _: &Context, sink: &mut Sink) -> Result<()> {
        let mut sessions: Vec<Session> = Vec::new();
        content.into_text(self)?.read_records(sink, |sink, record| {
            let (_, entry) = sink.fields::<Entry>(record)?;
            let header_id = entry.id.filled().filter(|_| entry.kind.tag() == "session");
            // Files may have been joined.
            if header_id.is_some() || sessions.is_empty() {
                let id = header_id.map_or_else(|| stem(input.named_path()), Into::into);
                let earlier = sessions.iter().position(|session| session.id == id).map(|place| sessions.remove(place));
                sink.session(&id);
                sessions.push(earlier.unwrap_or_else(|| Session::open(sink, id)));
            }
            sessions.last_mut().into_iter().for_each(|session| session.read(sink, record, &entry));
            Ok(())
        });
        sessions.into_iter().for_each(|session| session.finish(sink));
        Ok(())
    }

    fn home(&self) -> Option<&dyn Home> {
        Some(self)
    }

    fn payloads(&self) -> &dyn Payloads {
        &WithOpaqueCompactions
    }
}

impl Home for Pi {
    fn default_locations(&self) -> Vec<PathBuf> {
        let in_root = || Some(path_from_env("PI_CODING_AGENT_DIR").or_else(|| in_home(".pi/agent"))?.join("sessions"));
        path_from_env("PI_CODING_AGENT_SESSION_DIR").or_else(in_root).into_iter().collect()
    }
}

struct Session {
    id: String,
    transcript: Transcript,
    is_created: bool,
    /// By the identity of an entry's id: that of its parent's, and the positions of its events.
    entries: HashMap<i64, (Option<i64>, Range<u32>)>,
    last_entry: Option<i64>,
    /// Replies that were cut short. Their calls never ran, and Pi leaves them out of later requests.
    unsent: Vec<Range<u32>>,
}

impl Session {
    fn open(sink: &mut Sink, id: String) -> Self {
        let transcript = Transcript::open(sink, &id);
        Self { id, transcript, is_created: false, entries: HashMap::default(), last_entry: None, unsent: Vec::new() }
    }

    fn read(&mut self, sink: &mut Sink, record: &mut Record, entry: &Entry) {
        let (kind, session) = (entry.kind.tag(), self.transcript.writer.session);
        let key_of = |id: Json| id.is_string().then(|| identity(&[id.tag()]));
        let key = key_of(entry.id).filter(|_| kind != "session");
        if key.is_some_and(|key| self.entries.contains_key(&key)) || kind == "session" && self.is_created {
            return sink.duplicate(record);
        }
        let (start, said) = (sink.position(session), Said::from(entry.message));
        self.transcript.time = sink.time(record, entry.timestamp);
        // A fork's copy keeps these, and so does an old file that Pi has rewritten with new ids.
        let stamps = [entry.timestamp, said.timestamp, said.role, entry.id].map(|it| it.raw().unwrap_or_default());
        let stamps = &stamps[..if kind == "session" { 4 } else { 3 }];
        self.transcript.writer.record_identity = entry.timestamp.is_set().then(|| identity(stamps));
        match kind {
            "session" => self.read_header(sink, record, entry),
            "message" => self.read_message(sink, record, entry.message, &said),
            "compaction" => {
                let first_kept = key_of(entry.first_kept).and_then(|key| self.entries.get(&key));
                let kept_events = first_kept.map(|(_, events)| i64::from(start - events.start));
                self.transcript.compacted(sink, record, entry.summary.text().as_deref(), kept_events);
            }
            "branch_summary" | "custom_message" => self.transcript.say(
                sink,
                record,
                Message::aside(content_of(entry.summary.or(entry.content)).text, None),
            ),
            "session_info" => sink.fragment(session).name = owned(entry.name),
            _ => {}
        }
        let purpose = if matches!(kind, "compaction" | "branch_summary") { purpose::COMPACTION } else { purpose::TOOL };
        self.transcript.spend(sink, record, usage_of(entry.usage), entry.model.text().as_deref(), Some(purpose));
        if let Some(key) = key {
            self.entries.insert(key, (key_of(entry.parent_id), start..sink.position(session)));
            self.last_entry = Some(key);
        }
        match kind {
            "message" | "usage" | "branch_summary" | "custom_message" => sink.ignore(record, kind),
            _ if SETTINGS.contains(&kind) => sink.ignore(record, kind),
            _ => sink.unknown(record, Some(session), kind),
        }
    }

    fn read_header(&mut self, sink: &mut Sink, record: &mut Record, header: &Entry) {
        let is_fork = header.parent_session.or(header.branched_from).is_set();
        sink.fragment(self.transcript.writer.session).may_hold_copies = is_fork;
        (self.transcript.writer.directory, self.is_created) = (owned(header.cwd), true);
        self.transcript.created(sink, record);
    }

    fn read_message(&mut self, sink: &mut Sink, record: &mut Record, json: Json, said: &Said) {
        let message = match said.role.tag() {
            "assistant" => return self.read_reply(sink, record, said),
            "toolResult" => Message::of_result(result_of(said)),
            "bashExecution" if said.is_hidden.is_true() => return sink.ignore(record, "the user's hidden command"),
            "bashExecution" => {
                let [command, output] = [said.command, said.output].map(|text| text.text().unwrap_or_default());
                Message::aside(format!("Ran `{command}`\n```\n{}\n```", output.trim_end()), None)
            }
            "custom" | "hookMessage" | "branchSummary" => {
                Message::aside(content_of(said.content.or(said.summary)).text, None)
            }
            "system" if said.sections.is_set() => {
                let listed = said.sections.members().into_iter().map(|(_, text)| text).chain(said.sections.items());
                let texts = [said.content].into_iter().chain(listed).map(|it| content_of(it.get("text").or(it)).text);
                Message::new(Role::System, one_a_line(texts.filter(|text| !text.is_empty())).unwrap_or_default())
            }
            role => match dialects::message(json) {
                // Its own time is in milliseconds.
                Some(message) => Message { time: None, ..message },
                None => return sink.unknown(record, Some(self.transcript.writer.session), &format!("message/{role}")),
            },
        };
        self.transcript.say(sink, record, message);
        self.transcript.spend(sink, record, usage_of(said.usage), said.model.text().as_deref(), Some(purpose::TOOL));
    }

    fn read_reply(&mut self, sink: &mut Sink, record: &mut Record, said: &Said) {
        let transcript = &mut self.transcript;
        let (start, usage) = (sink.position(transcript.writer.session), usage_of(said.usage).into());
        transcript.writer.provider = owned(said.provider);
        let reply = Message { role: Role::Assistant, model: said.model.filled(), usage, ..content_of(said.content) };
        transcript.say(sink, record, reply);
        let events = start..sink.position(transcript.writer.session);
        match said.stop_reason.tag() {
            "aborted" => transcript.interrupted(sink, record),
            "error" => transcript.lose_turn(sink, record, &said.error.text().unwrap_or("error".into())),
            _ => return,
        }
        self.unsent.push(events);
    }

    fn finish(mut self, sink: &mut Sink) {
        let mut next = self.last_entry;
        let mut is_path_whole = true;
        while let Some(key) = next {
            let entry = self.entries.remove(&key);
            is_path_whole = entry.is_some();
            next = entry.and_then(|(parent, _)| parent);
        }
        // Above a lost line, nothing tells the path from the branches.
        let off_path = self.entries.into_values().filter(|_| is_path_whole).map(|(_, events)| events);
        self.unsent.extend(off_path);
        self.unsent.sort_by_key(|events| (events.start, events.end));
        sink.take_back(self.transcript.writer.session, &self.unsent);
        self.transcript.finish(sink);
    }
}

fn usage_of(usage: Json) -> Usage {
    let counts = usage.pick(["input", "output", "cacheRead", "cacheWrite", "reasoning"]);
    let [for_an_hour, cost] = usage.pick(["cacheWrite1h", "cost"]);
    let usage = Usage::counting(counts).with_cache_added().costing(cost.get("total"));
    Usage { extras: [for_an_hour.amount(), None], ..usage }
}

fn result_of<'a>(said: &Said<'a>) -> Answer<'a> {
    let (answer, is_error) = (Answer::of(content_of(said.content)), said.is_error.is_true());
    let last_line = answer.text.trim_end().lines().next_back().unwrap_or_default();
    let exit_code = match said.tool.tag() {
        "bash" | "powershell" if is_error => {
            last_line.strip_prefix("Command exited with code ").and_then(|code| code.parse().ok())
        }
        "bash" | "powershell" => Some(0),
        _ => None,
    };
    let failure = match last_line {
        _ if !is_error || exit_code.is_some() => None,
        "Command aborted" | "Operation aborted" => Some(INTERRUPTED),
        _ if last_line.starts_with("Command timed out") => Some(TIMED_OUT),
        _ if answer.text.starts_with("Validation failed for tool") => Some(INVALID_CALL),
        _ => Some(TOOL_FAILED),
    };
    Answer { call_id: owned(said.call_id), is_error: Some(is_error), exit_code, failure, ..answer }
}
