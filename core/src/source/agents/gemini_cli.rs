//! Gemini CLI's sessions: one JSON object up to 0.38, and since then a log of changes to such an object.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::gemini_log::{Entry, Log};
use super::{FACTS, Transcript, WithOpaqueCompactions, lies_beside};
use crate::error::Result;
use crate::json::{Json, json_record};
use crate::model::{Source, identity};
use crate::source::failures::{DENIED, INTERRUPTED, INVALID_CALL, TIMED_OUT, TOOL_FAILED};
use crate::source::reader::{Content, Home, Payloads, Probe, Reader, Surroundings};
use crate::source::record::Record;
use crate::source::runs::dialects::{
    Answer, Message, Role, Usage, append_text, content_of, owned, request_of, time_of,
};
use crate::source::texts::{detail, tagged};
use crate::source::workers::Worker;
use crate::source::{Context, Input, Sink, file_name, path_from_env, stem};

json_record!(Line {
    id, kind = "type", session_id = "sessionId", start = "startTime", role = "kind", summary, messages, set = "$set",
    rewind_to = "$rewindTo",
});
json_record!(Said { id, kind = "type", timestamp, content, typed = "displayContent", thoughts, tokens, model, calls = "toolCalls" });
json_record!(Called { id, name, args, status, timestamp, result, display = "resultDisplay", agent = "agentId" });

const FUNCTION_RESPONSE: &str = "[Function Response:";
/// How the texts start that are in the user's turn, and that nobody typed.
const ASIDES: [&str; 5] = [
    "<session_context>",
    "<hook_context>",
    FUNCTION_RESPONSE,
    "I ran the following shell command:",
    "System: Please continue",
];

pub struct GeminiCli;

impl Reader for GeminiCli {
    fn source(&self) -> &'static Source {
        &Source { name: "gemini-cli", reads: "Sessions of Gemini CLI", reader_version: 1, facts: FACTS }
    }

    fn probe(&self, probe: Probe) -> bool {
        matches!(probe, Probe::Keys(opening, _) if opening.has_all(&["sessionId", "projectHash"]))
    }

    fn read(&self, input: &Input, content: Content, context: &Context, sink: &mut Sink) -> Result<()> {
        let mut sessions: Vec<(Transcript, Log)> = Vec::new();
        content.into_text(self)?.read_records(sink, |sink, record| {
            let (_, line) = sink.fields::<Line>(record)?;
            if line.session_id.is_string() || sessions.is_empty() {
                let transcript = open(sink, input.named_path(), &line);
                let earlier = sessions.iter().position(|(other, _)| other.writer.session == transcript.writer.session);
                let session = earlier.map(|place| sessions.remove(place));
                if session.is_none() && line.session_id.is_string() {
                    record.payload = record.payload.filter(|_| !line.messages.is_set());
                    transcript.created(sink, record);
                }
                sessions.push(session.unwrap_or((transcript, Log::default())));
            }
            let Some((transcript, log)) = sessions.last_mut() else { return Ok(()) };
            let [summary, restated] = line.set.pick(["summary", "messages"]);
            let name = &mut sink.fragment(transcript.writer.session).name;
            *name = owned(line.summary.or(summary)).or(name.take());
            log.restate(sink, record, ".messages", line.messages);
            log.restate(sink, record, ".\"$set\".messages", restated);
            if line.rewind_to.is_set() {
                log.rewind_to(line.rewind_to.tag());
            } else if line.kind.is_string() && !line.session_id.is_set() {
                log.add(sink, record, line.id.tag());
            } else if !line.set.or(line.session_id).is_set() {
                sink.unknown(record, Some(transcript.writer.session), "record without a type");
            }
            sink.ignore(record, if line.rewind_to.is_set() { "$rewindTo" } else { "$set" });
            Ok(())
        });
        for (mut transcript, log) in sessions {
            transcript.writer.directory = directory_in(&log).or_else(|| project_root(input, context, sink));
            write(sink, transcript, &log);
        }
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

impl Home for GeminiCli {
    /// The sandbox of macOS writes under `.cache`.
    fn default_locations(&self) -> Vec<PathBuf> {
        let homes = path_from_env("GEMINI_CLI_HOME").or_else(std::env::home_dir).into_iter();
        let roots = homes.flat_map(|home| [".gemini/tmp", ".cache/.gemini/tmp"].map(|root| home.join(root)));
        let projects = roots.flat_map(|root| root.read_dir().into_iter().flatten().flatten());
        let mut folders: Vec<PathBuf> = projects.map(|project| project.path().join("chats")).collect();
        folders.sort();
        folders
    }
}

impl Surroundings for GeminiCli {
    fn passes_over(&self, path: &Path, name: &str) -> bool {
        let is_of_project = matches!(name, "logs.json" | "shell_history") || name.starts_with("checkpoint-");
        matches!(name, "oauth_creds.json" | "google_accounts.json" | "mcp-oauth-tokens.json" | ".project_root")
            || is_of_project && lies_beside(path, "chats")
    }
}

/// A worker's file is `chats/PARENT/AGENT.jsonl` or, in early 2026, lay beside its parent's and had the parent's id.
fn open(sink: &mut Sink, path: &Path, header: &Line) -> Transcript {
    let id = owned(header.session_id).unwrap_or_else(|| stem(path));
    let folder = path.parent().filter(|folder| folder.parent().is_some_and(|above| above.ends_with("chats")));
    let mut transcript = match folder {
        _ if header.role.tag() != "subagent" => Transcript::open(sink, &id),
        Some(parent) => Transcript::of_worker(sink, &stem(path), &file_name(parent)),
        None => Transcript::of_worker(sink, &format!("{id}/{:08x}", identity(&[header.start.tag()]) as u32), &id),
    };
    transcript.time = time_of(header.start);
    transcript.writer.record_identity = Some(identity(&[&id]));
    transcript
}

fn directory_in(log: &Log) -> Option<String> {
    static NAMED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:Workspace Directories:\*\*\s+- |working in the directory: )([^\r\n]+)").expect("valid")
    });
    let context = content_of(Json::trusted(&log.entries.first()?.text).get("content")).text;
    Some(NAMED.captures(tagged(&context, "session_context")?)?[1].to_owned())
}

fn project_root(input: &Input, context: &Context, sink: &mut Sink) -> Option<String> {
    let chats = input.path.ancestors().take(3).find(|folder| folder.ends_with("chats"))?;
    let file = context.neighbour(&chats.with_file_name(".project_root"), sink)?;
    Some(sink.read_beside(&file)?.trim().to_owned())
}

fn write(sink: &mut Sink, mut transcript: Transcript, log: &Log) {
    let (session, mut taken_back) = (transcript.writer.session, Vec::new());
    let id = transcript.writer.id(sink);
    sink.session(&id);
    let gap = first_reply_without_its_calls(log);
    for (number, entry) in log.entries.iter().enumerate() {
        let start = sink.position(session);
        sink.read(entry.place(), &entry.text, |sink, record| {
            if gap == Some(number) {
                let marker = &mut Record::reference(record.place);
                transcript.writer.record_identity = None;
                transcript.writer.note_unread(sink, marker, "replies whose calls this version did not record");
            }
            read_message(sink, record, &mut transcript, entry, &sink.fields::<Said>(record)?.1);
            Ok(())
        });
        taken_back.extend(entry.is_taken_back.then(|| start..sink.position(session)));
    }
    sink.take_back(session, &taken_back);
    transcript.finish(sink);
}

/// Some versions of 2025 record no calls. The model then replies twice in a row, or is given a result from nowhere.
fn first_reply_without_its_calls(log: &Log) -> Option<usize> {
    let messages = || log.entries.iter().map(|entry| Said::from(Json::trusted(&entry.text)));
    let is_reply = |said: &Said| said.kind.tag() == "gemini" && !content_of(said.content).is_empty();
    let is_result = |said: &Said| content_of(said.content).text.starts_with(FUNCTION_RESPONSE);
    if messages().any(|said| said.calls.is_set()) {
        return None;
    }
    messages().zip(messages().skip(1)).position(|(said, next)| is_reply(&said) && (is_reply(&next) || is_result(&next)))
}

fn read_message(sink: &mut Sink, record: &mut Record, transcript: &mut Transcript, entry: &Entry, said: &Said) {
    transcript.time = sink.time(record, said.timestamp);
    transcript.writer.record_identity = said.id.is_string().then(|| identity(&[said.id.tag()]));
    let (kind, mut content) = (said.kind.tag(), content_of(said.content));
    match kind {
        "gemini" => read_reply(sink, record, transcript, said, content),
        "user" if entry.is_summary => transcript.compacted(sink, record, Some(&content.text), None),
        "user" => {
            // Newer files have each result twice: in its call, and as the user's next message.
            content.results.retain(|result| transcript.writer.is_waiting_for(result.call_id.as_deref()));
            content.is_aside = ASIDES.iter().any(|opening| content.text.trim_start().starts_with(opening));
            let (whole, typed) = (content.text.clone(), content_of(said.typed).text);
            let added = whole.strip_prefix(&*typed).filter(|_| !typed.is_empty()).map(str::trim);
            transcript.say(sink, record, if added.is_some() { Message { text: typed, ..content } } else { content });
            transcript.say(sink, record, Message::aside(added.unwrap_or_default(), None));
        }
        "info" if content.text.starts_with("Request cancelled") => transcript.interrupted(sink, record),
        "error" if content.text.contains("[API Error:") => transcript.lose_turn(sink, record, &content.text),
        "info" | "warning" | "error" => {}
        _ => sink.unknown(record, Some(transcript.writer.session), kind),
    }
    sink.ignore(record, if kind == "user" { "results that their calls have" } else { kind });
}

fn read_reply(sink: &mut Sink, record: &mut Record, transcript: &mut Transcript, said: &Said, content: Message) {
    let mut reply = Message { role: Role::Assistant, model: said.model.filled(), ..content };
    for thought in said.thoughts.items().into_iter().filter(|_| content_of(said.content).reasoning.is_empty()) {
        let [subject, text] = thought.pick(["subject", "description"]).map(|text| text.text().unwrap_or_default());
        append_text(
            &mut reply.reasoning,
            if subject.is_empty() { text } else { format!("**{subject}** {text}").into() },
        );
    }
    let calls = said.calls.items();
    if !calls.is_empty() {
        reply.calls = calls.iter().filter_map(|call| request_of(*call)).collect();
    }
    transcript.say(sink, record, reply);
    // The tokens have an event of their own, which stays the same when a later copy of the file has the calls too.
    let [input, output, cached, thoughts, tool] = said.tokens.pick(["input", "output", "cached", "thoughts", "tool"]);
    let mut usage = Usage::counting([input, output, cached, Json::default(), thoughts]);
    usage.tokens[0] = usage.tokens[0].map(|input| input + tool.amount().unwrap_or(0));
    usage.further_output = thoughts.amount().unwrap_or(0);
    transcript.spend(sink, record, usage, said.model.text().as_deref(), None);
    for call in calls.into_iter().map(Called::from) {
        let Some(result) = result_of(&call) else { continue };
        let end = time_of(call.timestamp);
        transcript.writer.answer(sink, record, &result, end);
        if let Some(agent) = call.agent.filled() {
            let [kind, task] = call.args.pick(["agent_name", "prompt"]).map(Json::text);
            let mut worker = Worker::new(call.id.tag(), kind.or(call.name.text()).as_deref(), task.as_deref());
            worker.session_id = Some(agent.into());
            let error = result.failure.map(|_| detail(&result.text));
            transcript.writer.delegated(sink, record, &mut worker, [transcript.time, end], error.as_deref());
        }
    }
}

fn result_of<'a>(call: &Called<'a>) -> Option<Answer<'a>> {
    static EXIT_CODE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^Exit Code: (\S+)$").expect("valid"));
    let parts = Some(call.result).filter(|result| result.is_set())?.items();
    let responses = || parts.iter().map(|part| part.get("functionResponse")).filter(|response| response.is_set());
    let own = responses().find(|response| response.get("id") == call.id).or(responses().next()).unwrap_or_default();
    let [output, error] = own.get("response").pick(["output", "error"]);
    let beside = content_of(call.result);
    let mut text = owned(output.or(error).or(own.get("response"))).or(call.display.text()).unwrap_or_default();
    append_text(&mut text, beside.text);
    let failure = match call.status.tag() {
        "cancelled" if text.contains("did not allow") || text.contains("denied") => Some(DENIED),
        "cancelled" => Some(INTERRUPTED),
        "error" if text.starts_with("params") || text.contains("not found in registry") => Some(INVALID_CALL),
        "error" => Some(TOOL_FAILED),
        _ => text.contains("cancelled because it exceeded the timeout").then_some(TIMED_OUT),
    };
    let has_ended = failure.is_none()
        && !call.args.get("is_background").is_true()
        && !text.starts_with("Command moved to background");
    let exit_code = match EXIT_CODE.captures_iter(&text).last() {
        _ if call.name.tag() != "run_shell_command" => None,
        Some(line) => line[1].parse().ok(),
        // Recent versions leave the line out for 0.
        None => (has_ended && !text.contains("\nSignal: ")).then_some(0),
    };
    let (is_error, has_media) = (Some(call.status.tag() != "success" && failure.is_some()), beside.has_media);
    Some(Answer { call_id: owned(call.id), text, is_error, exit_code, failure, has_media })
}
