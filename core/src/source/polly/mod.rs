//! Polly's SQLite store, live or inside a capture folder.

mod artifacts;
mod capture;
mod coordination;
mod mail;
mod store;
mod swarm;
mod tasks;
mod transcript;
mod turns;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::{Path, PathBuf};

pub use capture::{Capture, CaptureSelector, capture};

use super::record::{Place, Record};
use super::sink::Sink;
use super::{Context, Input, in_home};
use crate::error::{Error, Result};
use crate::json::Json;
use crate::model::vocabulary::COMPACTED;
use crate::model::vocabulary::{SESSION_CREATED, SESSION_UPDATED};
use crate::model::{Event, Fact, Source, time};
use crate::model::{Seen, Voice};
use crate::source::input::sqlite::Database;
use crate::source::input::text::read_small_file;
use crate::source::reader::{Content, Home, LiveStore, Payloads, Probe, Reader, Surroundings};
use artifacts::Artifacts;
use store::{SessionRow, Store};

/// The snapshot inside a capture folder.
const SNAPSHOT: &str = "sessions.db";

pub struct Polly;

impl Reader for Polly {
    fn source(&self) -> &'static Source {
        &Source {
            name: "polly",
            reads: "An orchestrator's `polly.db`, or a capture of it",
            reader_version: 4,
            facts: &[
                Fact::Conversation,
                Fact::Results,
                Fact::Tokens,
                Fact::Times,
                Fact::ErrorFlags,
                Fact::ExitCodes,
                Fact::Reviews,
                Fact::TaskReviews,
                Fact::Decompositions,
                Fact::LostTurns,
                Fact::ProviderRetries,
            ],
        }
    }

    fn probe(&self, probe: Probe) -> bool {
        match probe {
            Probe::Database(database) => is_store(database),
            Probe::Folder(path) => path.join(SNAPSHOT).is_file() && path.join("manifest.json").is_file(),
            _ => false,
        }
    }

    fn read(&self, input: &Input, content: Content, _: &Context, sink: &mut Sink) -> Result<()> {
        match content {
            Content::Database(database) => read_store(database, None, sink),
            Content::Folder => read_capture(&input.path, sink),
            other => Err(other.unexpected(self)),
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

    fn live_store(&self) -> Option<&dyn LiveStore> {
        Some(self)
    }
}

impl Home for Polly {
    fn default_locations(&self) -> Vec<PathBuf> {
        default_store().into_iter().collect()
    }

    fn is_personal(&self) -> bool {
        false
    }
}

impl Surroundings for Polly {
    fn passes_over(&self, path: &Path, name: &str) -> bool {
        let bytes = path.as_os_str().as_encoded_bytes();
        bytes[..bytes.len().saturating_sub(name.len() + 1)].ends_with(b".db-log")
    }
}

impl Payloads for Polly {
    fn seen(&self, event: &Event) -> Seen {
        if !event.is(COMPACTED) {
            return Seen::AsRecorded;
        }
        let record = event.payload.map(Json::trusted).unwrap_or_default();
        let [summary, keeps_turn] = record.at("metadata.compaction").pick(["summary", "keeps_turn"]);
        // The other kinds keep a part of what came before, which is not rebuilt here.
        let summary = summary.filled().filter(|_| !keeps_turn.is_true());
        summary.map_or(Seen::Unknown, |summary| Seen::History(vec![(Voice::Harness, summary.into())]))
    }
}

impl LiveStore for Polly {
    fn rows_after(&self, store: &Path, watermarks: &[(&str, i64)]) -> Result<i64> {
        store::rows_after(store, watermarks)
    }

    fn write_artifact(&self, store: &Path, id: &str, out: &mut dyn Write) -> Result<()> {
        artifacts::write_artifact(store, id, out)
    }
}

/// True too for a store that lacks some of the schema, so that the error can name what is missing.
fn is_store(database: &Database) -> bool {
    ["settings_json", "updated_ns", "created_ns"].iter().any(|column| database.has_columns("sessions", &[column]))
        || database.has_columns("messages", &["payload_json"])
        || database.has_table("sessions") && database.path.ends_with("polly.db")
}

fn default_store() -> Option<PathBuf> {
    in_home(".pollytool/polly.db")
}

/// The snapshot holds the whole store; the manifest says which families were asked for.
fn read_capture(folder: &Path, sink: &mut Sink) -> Result<()> {
    let manifest = read_small_file(&folder.join("manifest.json"), sink.limits)?;
    let families = Json::embedded(&manifest).get("families").items();
    let selected: BTreeSet<&str> =
        families.iter().flat_map(|family| family.get("session_ids").items()).map(Json::tag).collect();
    if selected.is_empty() {
        return Err(Error::input("its manifest.json lists no families")
            .with_hint("name sessions.db to read the whole snapshot"));
    }
    read_store(&Database::open(&folder.join(SNAPSHOT))?, Some(&selected), sink)
}

fn read_store(database: &Database, selected: Option<&BTreeSet<&str>>, sink: &mut Sink) -> Result<()> {
    let mut store = Store::load(database)?;
    store.file = sink.name_of(&database.path);
    let store = &store;
    if let Some(warning) = store::lag_warning(&store.database.path) {
        sink.warn(warning);
    }
    let sessions = || store.sessions.values().filter(|row| selected.is_none_or(|ids| ids.contains(row.id.as_str())));
    let mut artifacts = Artifacts::new(store);
    let mut admitted_mail = BTreeSet::new();
    let mut reviews = BTreeMap::new();
    for row in sessions() {
        open_session(store, row, &mut artifacts, sink);
        let summary = transcript::read(store, row, &mut artifacts, sink)?;
        admitted_mail.extend(summary.admitted_mail);
        reviews.insert(&row.id, summary.reviews);
    }
    for row in sessions() {
        coordination::read(store, row, &reviews[&row.id], &admitted_mail, &mut artifacts, sink)?;
        let session = sink.session(&row.id);
        let mut record = Record::reference(store.place("sessions", &row.id));
        sink.emit(&mut record, session, Event::of(SESSION_UPDATED, row.updated_ns.map(|nanos| nanos / 1000)));
    }
    match selected {
        None => store.count_every_row(sink),
        Some(_) => sessions().try_for_each(|row| store.count_rows_of(row, sink)),
    }
}

fn open_session(store: &Store, row: &SessionRow, artifacts: &mut Artifacts, sink: &mut Sink) {
    let session = sink.session(&row.id);
    let settings = Json::embedded(&row.settings);
    let [parent_name, root_id, spawn_call, baseline, changes] =
        settings.pick(["parent", "swarmID", "spawnCallID", "changeBaseline", "workspaceChanges"]);
    let fragment = sink.fragment(session);
    // The children of a deleted session look like roots, but their settings still name it.
    let lost_parent = parent_name.filled().and(root_id.filled()).filter(|root| *root != row.id);
    fragment.extras.parent_id = store.parent_of(row).or(lost_parent.as_deref()).map(Into::into);
    fragment.is_child = fragment.extras.parent_id.is_some() || parent_name.filled().is_some();
    fragment.name = row.name.as_deref().map(Into::into);
    fragment.extras.spawn_call_id = spawn_call.filled().map(Into::into);
    fragment.extras.project = baseline.get("root").filled().map(Into::into);
    fragment.extras.updated_at = row.updated_ns.map(|nanos| nanos / 1000);
    fragment.snapshot_rank = Some(row.updated_ns.unwrap_or_default().max(store.cutoff_ns));
    fragment.from_database = true;
    let created = Event::of(SESSION_CREATED, row.created_micros());
    sink.read(store.place("sessions", &row.id), &row.settings, |sink, record| {
        sink.object(record)?;
        sink.emit(record, session, created);
        artifacts.check(sink, record, &[&row.id], [baseline.get("pack"), changes]);
        Ok(())
    });
}

/// A time inside JSON. Go writes an unset one as the year 1.
fn instant(written: Json) -> Option<i64> {
    time::parse(written.tag()).filter(|_| !written.tag().starts_with("0001-"))
}

impl Store<'_> {
    fn place<'a>(&'a self, table: &'a str, key: &'a str) -> Place<'a> {
        Place { file: Some(&self.file), ..Place::row(table, key) }
    }

    /// Those of no stored session, and the reports of earlier versions, are ignored without being fetched.
    fn count_every_row(&self, sink: &mut Sink) -> Result<()> {
        sink.expect_records(self.database.count("sessions", [])?);
        for (table, unread, label) in [
            ("messages", "session_id NOT IN (SELECT id FROM sessions)", "messages of a deleted session"),
            ("swarm_records", "parent_id NOT IN (SELECT id FROM sessions)", "swarm records of a deleted session"),
            ("session_reports", "true", "session_reports"),
        ] {
            if self.database.has_table(table) {
                sink.expect_records(self.database.count(table, [])?);
                sink.ignore_rows(label, self.database.count(&format!("{table} WHERE {unread}"), [])?);
            }
        }
        Ok(())
    }

    fn count_rows_of(&self, session: &SessionRow, sink: &mut Sink) -> Result<()> {
        for (table, column) in [("sessions", "id"), ("messages", "session_id"), ("swarm_records", "parent_id")] {
            if self.database.has_table(table) {
                sink.expect_records(self.database.count(&format!("{table} WHERE {column} = ?"), [&session.key])?);
            }
        }
        Ok(())
    }
}
