//! Codex CLI rollouts: a JSONL file per thread, plain or compressed. Also what `codex exec --json` prints.

mod briefing;
mod delegation;
mod exec;
mod failures;
mod header;
mod item;
mod prompts;
mod replay;
mod rewind;
mod rollout;
mod steps;
mod threads;
mod tools;
mod usage;

use std::path::{Path, PathBuf};

use super::failures::with_failure;
use super::{Context, Input, Sink, in_home, path_from_env};
use crate::error::Result;
use crate::json::Json;
use crate::model::vocabulary::{ASSISTANT_MESSAGE, COMPACTED, TOOL_RESULT, status};
use crate::model::{Briefing, Seen};
use crate::model::{Event, Fact, Source, Tokens};
use crate::source::reader::{Content, Home, Payloads, Probe, Reader, Surroundings};
use exec::Printouts;
use item::Envelope;
use threads::Threads;

pub use tools::without_wrapper;

pub struct Codex;

fn is_record(line: Json) -> bool {
    let envelope = Envelope::from(line);
    let is_usual = matches!(envelope.kind.tag(), "session_meta" | "response_item" | "event_msg" | "turn_context");
    is_usual && envelope.payload.is_object()
        || envelope.record_type.tag() == "state"
        || header::is_oldest(line)
        || exec::is_unmistakable(line)
}

impl Reader for Codex {
    fn source(&self) -> &'static Source {
        &Source {
            name: "codex",
            reads: "Rollouts, and what `codex exec --json` prints",
            reader_version: 5,
            facts: &[
                Fact::Conversation,
                Fact::Results,
                Fact::Tokens,
                Fact::Times,
                Fact::ErrorFlags,
                Fact::ExitCodes,
                Fact::Reviews,
                Fact::LostTurns,
            ],
        }
    }

    fn probe(&self, probe: Probe) -> bool {
        match probe {
            Probe::Record(line) => is_record(line),
            Probe::Database(database) => database.has_columns("threads", &["rollout_path"]),
            _ => false,
        }
    }

    fn read(&self, input: &Input, content: Content, context: &Context, sink: &mut Sink) -> Result<()> {
        // Its database is an index of threads, which only points at the rollouts.
        if let Content::Database(_) = content {
            return Ok(());
        }
        let lines = content.into_text(self)?;
        let (mut threads, mut printouts) = (Threads::new(input, context), Printouts::new(input));
        let is_whole_record = |json: Json| Envelope::from(json).payload.is_object() || exec::is_unmistakable(json);
        lines.read_spliced_records(sink, is_whole_record, |sink, record| {
            let (json, envelope) = sink.fields::<Envelope>(record)?;
            if !envelope.payload.is_set() && exec::is_its_type(envelope.kind.tag()) {
                printouts.read(sink, record, json);
            } else {
                threads.read(sink, record, json, &envelope);
            }
            Ok(())
        });
        threads.finish(sink);
        printouts.finish(sink);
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
}

impl Home for Codex {
    fn default_locations(&self) -> Vec<PathBuf> {
        let root = path_from_env("CODEX_HOME").or_else(|| in_home(".codex"));
        root.iter().flat_map(|root| [root.join("sessions"), root.join("archived_sessions")]).collect()
    }
}

impl Surroundings for Codex {
    fn passes_over(&self, _path: &Path, name: &str) -> bool {
        name == "session_index.jsonl"
    }

    fn known_as<'n>(&self, _path: &'n Path, name: &'n str) -> Option<&'n str> {
        header::thread_in_name(name)
    }
}

impl Payloads for Codex {
    fn briefing(&self, events: &[Event]) -> Briefing {
        briefing::of(events)
    }

    fn seen(&self, event: &Event) -> Seen {
        // Codex repeats what a `/review` found, as if this thread's model had said it.
        let is_echo = |record: Json| record.at("payload.id").tag() == "review_rollout_assistant";
        match event.payload.map(Json::trusted) {
            Some(record) if event.is(COMPACTED) => briefing::after_compaction(record),
            Some(record) if event.is(ASSISTANT_MESSAGE) && is_echo(record) => Seen::Nothing,
            _ => Seen::AsRecorded,
        }
    }

    fn running_totals(&self) -> Option<fn(Json) -> Tokens> {
        Some(|line| usage::tokens_of(line.get("usage")))
    }

    fn complete<'e>(&self, event: Event<'e>) -> Event<'e> {
        let unexplained = event.text.filter(|_| event.is(TOOL_RESULT) && event.layer.is_none());
        match unexplained.and_then(failures::in_output) {
            Some(failure) => Event { status: Some(status::ERROR), ..with_failure(event, Some(failure)) },
            None => event,
        }
    }
}
