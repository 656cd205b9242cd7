//! Claude Code transcripts: a JSONL file per session, with workers inline, beside it, or in `subagents/`.
//! Also what `claude -p --output-format stream-json` prints.

mod attachments;
mod branches;
mod conversation;
mod delegation;
mod entry;
mod prompts;
mod stream;
mod tools;
mod totals;
mod transcript;
mod usage;
mod worker_files;

use std::path::{Path, PathBuf};

use super::failures::with_failure;
use super::usage::Usage;
use super::{Context, Input, Sink, in_home, path_from_env, stem};
use crate::error::Result;
use crate::json::Json;
use crate::model::Seen;
use crate::model::vocabulary::{ASSISTANT_MESSAGE, HARNESS_MESSAGE};
use crate::model::vocabulary::{TOOL_RESULT, status};
use crate::model::{Event, Fact, Source};
use crate::source::reader::{Belongings, Content, Home, Payloads, Probe, Reader, Surroundings};
use entry::Entry;
use stream::Streams;
use transcript::Transcript;

pub struct ClaudeCode;

fn is_record(line: Json) -> bool {
    transcript::is_record(line) || stream::is_record(line)
}

impl Reader for ClaudeCode {
    fn source(&self) -> &'static Source {
        &Source {
            name: "claude-code",
            reads: "Transcripts, and what `claude -p` prints",
            reader_version: 7,
            facts: &[
                Fact::Conversation,
                Fact::Results,
                Fact::Tokens,
                Fact::Times,
                Fact::ErrorFlags,
                Fact::ExitCodes,
                Fact::LostTurns,
                Fact::ProviderRetries,
            ],
        }
    }

    fn probe(&self, probe: Probe) -> bool {
        matches!(probe, Probe::Record(line) if is_record(line))
    }

    fn read(&self, input: &Input, content: Content, context: &Context, sink: &mut Sink) -> Result<()> {
        let lines = content.into_text(self)?;
        let (mut transcript, mut streams) = (Transcript::new(input, context), Streams::default());
        lines.read_spliced_records(sink, is_record, |sink, record| {
            let (json, entry) = sink.fields::<Entry>(record)?;
            entry.check()?;
            if entry.is_of_stream() {
                streams.read(sink, record, json, &entry);
            } else {
                transcript.read(sink, record, json, &entry);
            }
            Ok(())
        });
        transcript.finish(sink);
        streams.finish(sink);
        Ok(())
    }

    fn home(&self) -> Option<&dyn Home> {
        Some(self)
    }

    fn surroundings(&self) -> &dyn Surroundings {
        self
    }

    fn payloads(&self) -> &dyn Payloads {
        self
    }

    fn belongings(&self) -> &dyn Belongings {
        self
    }
}

impl Home for ClaudeCode {
    fn default_locations(&self) -> Vec<PathBuf> {
        match path_from_env("CLAUDE_CONFIG_DIR") {
            Some(root) => vec![root.join("projects")],
            None => [".claude/projects", ".config/claude/projects"].into_iter().filter_map(in_home).collect(),
        }
    }
}

impl Surroundings for ClaudeCode {
    fn passes_over(&self, path: &Path, name: &str) -> bool {
        let is_under = |folder: &str| path.ancestors().skip(1).take(2).any(|parent| parent.ends_with(folder));
        name.starts_with("agent-") && name.ends_with(".meta.json")
            || name == "journal.jsonl" && is_under("workflows")
            || name == "sessions-index.json"
            || name.ends_with(".txt") && is_under("tool-results")
    }

    fn sidecars(&self, path: &Path, name: &str) -> Vec<PathBuf> {
        name.starts_with("agent-").then(|| worker_files::sidecar_of(path)).into_iter().collect()
    }

    fn known_as<'n>(&self, path: &'n Path, name: &'n str) -> Option<&'n str> {
        name.starts_with("agent-").then(|| worker_files::filed_under(path)).flatten()
    }
}

impl Payloads for ClaudeCode {
    fn seen(&self, event: &Event) -> Seen {
        let is_made_up = |record| Json::trusted(record).at("message.model").tag() == "<synthetic>";
        match event.text {
            Some(text) if event.is(HARNESS_MESSAGE) => prompts::seen_of_harness(text),
            _ if event.is(ASSISTANT_MESSAGE) && event.model.is_none() && event.payload.is_some_and(is_made_up) => {
                Seen::Nothing
            }
            _ => Seen::AsRecorded,
        }
    }

    fn complete<'e>(&self, event: Event<'e>) -> Event<'e> {
        let mut event = prompts::marked_if_interruption(event);
        if let Some(payload) = event.payload.filter(|_| event.input_tokens.is_some() && event.reply.is_some()) {
            event = usage::complete(event, Usage::of(Json::embedded(payload).at("message.usage")));
        }
        let is_unexplained = event.is(TOOL_RESULT) && event.status == Some(status::ERROR) && event.layer.is_none();
        match event.text.filter(|_| is_unexplained).and_then(|text| tools::failure(text, "")) {
            Some(failure) => with_failure(event, Some(failure)),
            None => event,
        }
    }
}

impl Belongings for ClaudeCode {
    fn of_capture(&self, path: &Path) -> Vec<PathBuf> {
        vec![path.with_file_name(stem(path)).join("tool-results")]
    }
}
