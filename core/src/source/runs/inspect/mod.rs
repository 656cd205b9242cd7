//! Inspect's logs, as one JSON object or as an `.eval` zip. Each sample at each epoch is a session.

mod eval_file;
mod headline;
mod log;
mod sample;
mod transcript;
mod usage;

use std::path::Path;

use super::ColumnMap;
use super::attempt::run_source;
use super::documents::{read_lists, read_rows};
use crate::error::{Error, Result};
use crate::json::Opening;
use crate::model::Source;
use crate::model::{Briefing, Event};
use crate::source::briefings::first_payload;
use crate::source::{Context, Input, Lines, Reader, Sink};
use log::Log;
pub use sample::question_digest;

pub struct Inspect;

fn is_header(opening: &Opening) -> bool {
    opening.inside("eval").has_any(&["eval_id", "run_id", "task_id"])
}

impl Reader for Inspect {
    fn source(&self) -> &'static Source {
        &const { run_source("inspect", 3) }
    }

    fn passes_over(&self, path: &Path, name: &str) -> bool {
        let is_among_logs = || {
            let beside = path.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
            beside.map(|entry| entry.path()).any(|other| other.extension().is_some_and(|ending| ending == "eval"))
        };
        matches!(name, ".eval-set-id" | "eval-set.json")
            || matches!(name, "logs.json" | "listing.json") && is_among_logs()
    }

    fn recognises_opening(&self, opening: &Opening, _: &ColumnMap) -> bool {
        is_header(opening)
    }

    fn recognises_folder(&self, path: &Path) -> bool {
        eval_file::is_unzipped_log(path)
    }

    fn recognises_name(&self, name: &str) -> bool {
        name.ends_with(".eval")
    }

    fn recognises_binary(&self, input: &Input, head: &[u8]) -> bool {
        head.starts_with(b"PK\x03\x04") && eval_file::is_log(input)
    }

    fn read_binary(&self, input: &Input, context: &Context, sink: &mut Sink) -> Result<bool> {
        eval_file::read(input, context, sink).map(|()| true)
    }

    fn read_folder(&self, input: &Input, context: &Context, sink: &mut Sink) -> Result<()> {
        eval_file::read(input, context, sink)
    }

    fn briefing(&self, events: &[Event]) -> Briefing {
        sample::briefing(first_payload(events))
    }

    fn read_text(&self, input: &Input, lines: &mut Lines, context: &Context, sink: &mut Sink) -> Result<()> {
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
}
