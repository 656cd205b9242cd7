//! OpenCode sessions, from any of its stores: the database, the older `storage/` tree, or an export.
//! Also what `opencode run --format json` prints.

mod database;
mod delegation;
mod export;
mod part;
mod printout;
mod revert;
mod session;
mod storage;
mod tools;
mod usage;

use std::path::{Path, PathBuf};

use super::failures::with_failure;
use super::{Context, Input, Sink, in_home, path_from_env};
use crate::error::Result;
use crate::json::Json;
use crate::model::Seen;
use crate::model::vocabulary::HARNESS_MESSAGE;
use crate::model::vocabulary::{TOOL_RESULT, USAGE, status};
use crate::model::{Event, Fact, Source};
use crate::source::reader::{Content, Home, Payloads, Probe, Reader, Surroundings};

/// A migration leaves the old store in place, so a session is taken from the newest store that has it.
/// Archives store these numbers.
#[derive(Clone, Copy)]
enum Era {
    ProjectStorage = 0,
    Storage = 1,
    /// The first database, and exports, which have the same shape.
    Database = 2,
    /// The database of 2.x, and its exports.
    DatabaseV2 = 3,
}

pub struct OpenCode;

impl Reader for OpenCode {
    fn source(&self) -> &'static Source {
        &Source {
            name: "opencode",
            reads: "Databases, `storage` trees, exports, and what `opencode run` prints",
            reader_version: 6,
            facts: &[
                Fact::Conversation,
                Fact::Results,
                Fact::Tokens,
                Fact::Times,
                Fact::ErrorFlags,
                Fact::ExitCodes,
                Fact::LostTurns,
            ],
        }
    }

    fn probe(&self, probe: Probe) -> bool {
        match probe {
            Probe::Head(head) => export::is_export(head),
            Probe::Record(record) => printout::is_record(record),
            Probe::Database(database) => {
                database::has_first_tables(database)
                    || database::has_v2_tables(database)
                    || database::is_unused(database)
            }
            Probe::Folder(path) => storage::era(path).is_some(),
            _ => false,
        }
    }

    fn read(&self, input: &Input, content: Content, _: &Context, sink: &mut Sink) -> Result<()> {
        match content {
            Content::Database(database) => database::read(database, sink),
            Content::Folder => storage::read(&input.path, sink),
            other => {
                let lines = other.into_text(self)?;
                let is_printout =
                    !export::is_export(lines.head()) && memchr::memmem::find(lines.head(), b"\"sessionID\"").is_some();
                if is_printout {
                    printout::read(lines, sink)
                } else {
                    export::read(input.named_path(), lines, sink)
                }
                Ok(())
            }
        }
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

impl Home for OpenCode {
    fn default_locations(&self) -> Vec<PathBuf> {
        let Some(root) = path_from_env("XDG_DATA_HOME").or_else(|| in_home(".local/share")) else { return Vec::new() };
        let root = root.join("opencode");
        let mut locations =
            vec![root.join(path_from_env("OPENCODE_DB").unwrap_or("opencode.db".into())), root.join("storage")];
        let is_channel = |path: &PathBuf| {
            let name = super::file_name(path);
            name.starts_with("opencode-") && name.ends_with(".db")
        };
        if path_from_env("OPENCODE_DB").is_none() {
            locations.extend(storage::children(&root).into_iter().filter(is_channel));
        }
        locations.extend(storage::children(&root.join("project")).iter().map(|project| project.join("storage")));
        locations
    }
}

impl Surroundings for OpenCode {
    /// Credentials are never opened, not even to see what they are.
    fn passes_over(&self, _path: &Path, name: &str) -> bool {
        matches!(name, "auth.json" | "mcp-auth.json" | ".credentials.json")
    }
}

impl Payloads for OpenCode {
    fn seen(&self, event: &Event) -> Seen {
        // It stores no system prompt.
        if event.is(HARNESS_MESSAGE) { Seen::AsAside } else { Seen::AsRecorded }
    }

    fn complete<'e>(&self, event: Event<'e>) -> Event<'e> {
        match event.payload.map(Json::trusted) {
            Some(message) if event.is(USAGE) && event.detail.is_none() => usage::of(message, event),
            _ if event.is(TOOL_RESULT) && event.status == Some(status::ERROR) && event.layer.is_none() => {
                with_failure(event, Some(tools::failure("", event.text.unwrap_or_default())))
            }
            _ => event,
        }
    }
}
