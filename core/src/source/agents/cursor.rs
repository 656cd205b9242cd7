//! Cursor's transcripts, which have prompts, replies and calls. They have no results, tokens, models or ids.

use std::path::{Path, PathBuf};

use chrono::NaiveDateTime;

use super::{Transcript, WithOpaqueCompactions, lies_beside};
use crate::error::Result;
use crate::json::{Json, json_record};
use crate::model::{AliasedSpawn, Fact, Source, identity};
use crate::source::reader::{Content, Home, Payloads, Probe, Reader, Surroundings};
use crate::source::record::Record;
use crate::source::runs::dialects::{Message, Role, content_of};
use crate::source::texts::tagged;
use crate::source::workers::Worker;
use crate::source::{Context, Input, Sink, file_name, in_home, path_from_env, stem};

json_record!(Line { role, message, kind = "type", status, error });

/// How the prompt starts with which the harness tells of a background worker's end.
const FOLLOW_UP: &str = "Perform any necessary follow-up actions";
/// It stands for a reply's reasoning.
const REDACTED: &str = "[REDACTED]";

pub struct Cursor;

impl Reader for Cursor {
    fn source(&self) -> &'static Source {
        &Source {
            name: "cursor",
            reads: "Transcripts of Cursor's editor and command",
            reader_version: 1,
            facts: &[Fact::Conversation, Fact::LostTurns],
        }
    }

    fn probe(&self, probe: Probe) -> bool {
        let Probe::Record(record) = probe else { return false };
        let [role, message, kind] = record.pick(["role", "message", "type"]);
        matches!(role.tag(), "user" | "assistant")
            && message.get("content").is_set()
            && !kind.or(message.get("role")).is_set()
    }

    fn read(&self, input: &Input, content: Content, _: &Context, sink: &mut Sink) -> Result<()> {
        let lines = content.into_text(self)?;
        let mut session = Session::open(sink, input.named_path());
        lines.read_records(sink, |sink, record| {
            let (json, line) = sink.fields::<Line>(record)?;
            let content = content_of(line.message.get("content"));
            match (line.role.or(line.kind).tag(), line.status.tag()) {
                ("user", _) => session.read_prompt(sink, record, content),
                ("assistant", _) => session.read_reply(sink, record, json, content),
                ("turn_ended", "error") => {
                    session.transcript.lose_turn(sink, record, &line.error.text_or_raw().unwrap_or_default())
                }
                ("turn_ended", "aborted") => session.transcript.interrupted(sink, record),
                ("turn_ended", _) => sink.ignore(record, "turn_ended"),
                (kind, _) => sink.unknown(record, Some(session.transcript.writer.session), kind),
            }
            session.is_mid_turn &= !line.kind.is_set();
            Ok(())
        });
        sink.fragment(session.transcript.writer.session).extras.aliased_spawns = session.spawns.into();
        session.transcript.finish(sink);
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

impl Home for Cursor {
    fn default_locations(&self) -> Vec<PathBuf> {
        let root = path_from_env("CURSOR_CONFIG_DIR").or_else(|| in_home(".cursor"));
        let projects =
            root.into_iter().flat_map(|root| root.join("projects").read_dir().into_iter().flatten().flatten());
        let mut folders: Vec<PathBuf> = projects.map(|project| project.path().join("agent-transcripts")).collect();
        folders.sort();
        folders
    }
}

impl Surroundings for Cursor {
    /// These can hold credentials.
    fn passes_over(&self, path: &Path, name: &str) -> bool {
        matches!(name, "cli-config.json" | "mcp.json") && lies_beside(path, "projects")
    }
}

struct Session {
    transcript: Transcript,
    /// The name of its project's folder. The command links a worker to a call only by the prompt that they share.
    project: String,
    spawns: Vec<AliasedSpawn>,
    latest_prompt: Option<i64>,
    is_mid_turn: bool,
}

impl Session {
    /// The id is only in the path. The editor keeps a worker in `PARENT/subagents`.
    fn open(sink: &mut Sink, path: &Path) -> Self {
        let above = |name: &str| path.ancestors().find(|folder| folder.ends_with(name))?.parent().map(file_name);
        let mut transcript = match above("subagents") {
            Some(parent) => Transcript::of_worker(sink, &stem(path), &parent),
            None => Transcript::open(sink, &stem(path)),
        };
        transcript.writer.may_lack_results = true;
        let project = above("agent-transcripts").unwrap_or_default().into();
        Self { transcript, project, spawns: Vec::new(), latest_prompt: None, is_mid_turn: false }
    }

    fn alias_of(&self, prompt: &str) -> i64 {
        identity(&["cursor", &self.project, prompt.trim()])
    }

    fn read_prompt(&mut self, sink: &mut Sink, record: &mut Record, content: Message) {
        let time = tagged(&content.text, "timestamp").and_then(time_in);
        let Some(typed) = tagged(&content.text, "user_query").filter(|query| !query.starts_with(FOLLOW_UP)) else {
            return self.transcript.say(sink, record, Message::aside(&*content.text, time));
        };
        let alias = self.alias_of(typed);
        let fragment = sink.fragment(self.transcript.writer.session);
        match self.latest_prompt.replace(alias) {
            None if !fragment.is_child => {
                fragment.extras.spawned_as = Some(Box::new(AliasedSpawn { alias, timestamp: None, call_id: None }))
            }
            // A compaction has no mark but that the prompt in progress is written again.
            Some(earlier) if earlier == alias && self.is_mid_turn => {
                return self.transcript.compacted(sink, record, None, None);
            }
            _ => {}
        }
        if let Some(files) = tagged(&content.text, "attached_files") {
            self.transcript.say(sink, record, Message::aside(files, time));
        }
        let has_media = content.has_media || content.text.contains("<image_files>");
        self.transcript.say(sink, record, Message { time, has_media, ..Message::new(Role::User, typed) });
    }

    fn read_reply(&mut self, sink: &mut Sink, record: &mut Record, json: Json, mut reply: Message) {
        (reply.role, self.is_mid_turn) = (Role::Assistant, !reply.calls.is_empty());
        if let Some(text) = reply.text.trim_end().strip_suffix(REDACTED) {
            reply.text = text.trim_end().to_owned().into();
        }
        // An id from what was written is the same in each copy of the file, and differs in a second file of the session.
        let digest = if reply.calls.is_empty() { 0 } else { json.content_hash() as u32 };
        for (number, call) in (0..).zip(&mut reply.calls) {
            call.id.get_or_insert_with(|| format!("call_{:08x}", digest.wrapping_add(number)).into());
        }
        let tasks = reply.calls.iter().filter(|call| call.tool == "Task").map(|call| call.clone().into_owned());
        let tasks: Vec<_> = tasks.collect();
        self.transcript.say(sink, record, reply);
        for task in tasks {
            let [prompt, kind, description] =
                Json::embedded(&task.arguments).pick(["prompt", "subagent_type", "description"]).map(Json::text);
            let worker = Worker::new(task.id.as_deref().unwrap_or_default(), kind.as_deref(), description.as_deref());
            self.transcript.writer.emit(sink, record, worker.spawn(None));
            // A session that passes its own prompt on is not its own worker.
            let own = sink.fragment(self.transcript.writer.session).extras.spawned_as.as_ref().map(|own| own.alias);
            let alias = prompt.map(|prompt| self.alias_of(&prompt)).filter(|alias| Some(*alias) != own);
            self.spawns.extend(alias.map(|alias| AliasedSpawn {
                alias,
                timestamp: None,
                call_id: task.id.map(Into::into),
            }));
        }
    }
}

/// Reads such as `Sunday, Aug 2, 2026, 3:51 AM (UTC-7)`.
fn time_in(text: &str) -> Option<i64> {
    let (local, zone) = text.strip_suffix(')')?.rsplit_once(" (UTC")?;
    let local = NaiveDateTime::parse_from_str(local.split_once(", ")?.1, "%b %d, %Y, %I:%M %p").ok()?;
    let (hours, minutes) =
        zone.trim_start_matches(['+', '-']).split_once(':').unwrap_or((zone.trim_start_matches(['+', '-']), "0"));
    let offset = i64::from(hours.parse::<u8>().unwrap_or(0)) * 60 + i64::from(minutes.parse::<u8>().ok()?);
    let offset = if zone.starts_with('-') { -offset } else { offset };
    crate::model::time::from_millis(local.and_utc().timestamp_millis() - offset * 60_000)
}
