//! Inspect's logs, as one JSON object or as an `.eval` zip. Each sample at each epoch is a session.

mod eval_file;
mod headline;
mod log;
mod sample;
mod transcript;
mod usage;

use std::path::Path;

use super::attempt::run_source;
use super::documents::{read_lists, read_rows};
use crate::error::{Error, Result};
use crate::json::Opening;
use crate::model::Source;
use crate::model::{Briefing, Event};
use crate::source::briefings::first_payload;
use crate::source::reader::{Content, Payloads, Probe, Reader, Surroundings};
use crate::source::{Context, Input, Sink};
use log::Log;
pub use sample::question_digest;

pub struct Inspect;

fn is_header(opening: &Opening) -> bool {
    opening.inside("eval").has_any(&["eval_id", "run_id", "task_id"])
}

impl Reader for Inspect {
    fn source(&self) -> &'static Source {
        &const { run_source("inspect", 6, "Logs of Inspect AI") }
    }

    fn probe(&self, probe: Probe) -> bool {
        match probe {
            Probe::Folder(path) => eval_file::is_unzipped_log(path),
            Probe::Binary(input, head) => head.starts_with(b"PK\x03\x04") && eval_file::is_log(input),
            Probe::Keys(opening, _) => is_header(opening),
            Probe::Name(name) => name.ends_with(".eval"),
            _ => false,
        }
    }

    fn read(&self, input: &Input, content: Content, context: &Context, sink: &mut Sink) -> Result<()> {
        if let Content::Binary | Content::Folder = content {
            return eval_file::read(input, context, sink);
        }
        let lines = content.into_text(self)?;
        if !lines.head().trim_ascii_start().starts_with(b"{") {
            return Err(Error::input("it is empty, or is neither a zip nor JSON"));
        }
        read_lists(input, lines, sink, ("eval", ".samples"), |lines, sink, header| {
            let log = Log::new(header, input, context);
            read_rows(lines, sink, |sink, record, json| sample::read(sink, record, &log, json));
            log.finish(sink);
        });
        Ok(())
    }

    fn surroundings(&self) -> &dyn Surroundings {
        self
    }

    fn payloads(&self) -> &dyn Payloads {
        self
    }
}

impl Surroundings for Inspect {
    fn passes_over(&self, path: &Path, name: &str) -> bool {
        let is_among_logs = || {
            let beside = path.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
            beside.map(|entry| entry.path()).any(|other| other.extension().is_some_and(|ending| ending == "eval"))
        };
        matches!(name, ".eval-set-id" | "eval-set.json")
            || matches!(name, "logs.json" | "listing.json") && is_among_logs()
    }
}

impl Payloads for Inspect {
    fn briefing(&self, events: &[Event]) -> Briefing {
        sample::briefing(first_payload(events))
    }
}
