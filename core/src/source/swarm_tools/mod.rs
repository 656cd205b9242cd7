//! swarm-tools coordinator captures: a JSONL file per session, and the same events in `swarm.db`.

mod line;

use std::path::{Path, PathBuf};

use super::record::Place;
use super::sink::Sink;
use super::{Context, Input, in_home, path_from_env, stem};
use crate::error::Result;
use crate::model::{Fact, Source};
use crate::source::input::sqlite::{self, Database};
use crate::source::reader::{Content, Home, Probe, Reader, Surroundings};
use line::{Holder, read_event};

pub struct SwarmTools;

impl Reader for SwarmTools {
    fn source(&self) -> &'static Source {
        &Source {
            name: "swarm-tools",
            reads: "An orchestrator's session logs and `swarm.db`",
            reader_version: 2,
            facts: &[
                Fact::Times,
                Fact::Reviews,
                Fact::TaskReviews,
                Fact::Violations,
                Fact::Decompositions,
                Fact::SharedIds,
                Fact::LinePayloads,
            ],
        }
    }

    fn probe(&self, probe: Probe) -> bool {
        match probe {
            Probe::Record(line) => {
                let [event_type, epic_id] = line.pick(["event_type", "epic_id"]);
                line::is_event_type(event_type.tag()) || event_type.is_string() && epic_id.is_string()
            }
            Probe::Database(database) => database.has_columns("events", &["id", "type", "timestamp", "data"]),
            _ => false,
        }
    }

    fn read(&self, input: &Input, content: Content, _: &Context, sink: &mut Sink) -> Result<()> {
        if let Content::Database(database) = content {
            return read_database(database, sink);
        }
        let lines = content.into_text(self)?;
        let holder = Holder::File { path: input.named_path() };
        lines.read_records(sink, |sink, record| read_event(sink, record, &holder));
        Ok(())
    }

    fn home(&self) -> Option<&dyn Home> {
        Some(self)
    }

    fn surroundings(&self) -> &dyn Surroundings {
        self
    }
}

impl Home for SwarmTools {
    fn default_locations(&self) -> Vec<PathBuf> {
        [("SWARM_SESSIONS_DIR", ".config/swarm-tools/sessions"), ("SWARM_DB_PATH", ".config/swarm-tools/swarm.db")]
            .iter()
            .filter_map(|(variable, usual)| path_from_env(variable).or_else(|| in_home(usual)))
            .collect()
    }

    fn is_personal(&self) -> bool {
        false
    }
}

impl Surroundings for SwarmTools {
    fn passes_over(&self, _path: &Path, name: &str) -> bool {
        name.ends_with(".migrated")
    }
}

fn read_database(database: &Database, sink: &mut Sink) -> Result<()> {
    const IS_CAPTURE: &str = "coalesce(type, '') GLOB 'coordinator_*'";
    sink.expect_records(database.count("events", [])?);
    database.for_each(
        &format!("SELECT type, count(*) FROM events WHERE NOT {IS_CAPTURE} GROUP BY type"),
        [],
        |row| {
            sink.ignore_rows(&sqlite::text(row, 0), sqlite::integer(row, 1).unwrap_or_default().unsigned_abs());
            Ok(())
        },
    )?;
    let project_key = database.optional("events", "project_key");
    // Merges renumber rows, so time is a better guide to their order than the id.
    let sql =
        format!("SELECT id, timestamp, {project_key}, data FROM events WHERE {IS_CAPTURE} ORDER BY timestamp, id");
    database.for_each(&sql, [], |row| {
        let (key, project, data) = (sqlite::text(row, 0), sqlite::text(row, 2), sqlite::text(row, 3));
        let holder = Holder::Row { path: &database.path, millis: sqlite::integer(row, 1), project: &project };
        sink.leave_session();
        sink.read(Place::row("events", &key), &data, |sink, record| read_event(sink, record, &holder));
        Ok(())
    })
}

/// The session of a record that names none.
fn fallback_session(holder: &Holder) -> String {
    let (Holder::File { path } | Holder::Row { path, .. }) = holder;
    stem(path)
}
