//! Takes a consistent snapshot of a live store, and unpacks the chosen families beside it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use chrono::{DateTime, SecondsFormat, Utc};
use itertools::Itertools;
use rusqlite::Connection;
use rusqlite::backup::{Backup, StepResult};
use serde::Serialize;
use serde_json::{Value, json};

use super::store::{SessionRow, Store, lag_warning, require};
use super::{SNAPSHOT, default_store};
use crate::error::{AtPath, Error, ErrorCode, Result};
use crate::json::Json;
use crate::private;
use crate::source::input::sqlite::{self, Database};

/// Which runs a capture unpacks.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum CaptureSelector {
    /// So many of the roots with the latest activity of their own.
    Latest(i64),
    /// Exact names or full ids.
    Sessions(Vec<String>),
}

/// What a capture wrote.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Capture {
    /// Its folder.
    pub capture: PathBuf,
    /// A summary of each chosen session, as in its `manifest.json`.
    pub selected: Vec<Value>,
    /// The sessions in their families.
    pub family_sessions: usize,
    /// What the capture may lack.
    pub warnings: Vec<String>,
}

/// Takes a consistent snapshot of a live Polly store, and unpacks the chosen runs beside it.
///
/// `store` defaults to where Polly keeps it, and `out`, which must be new, to a temporary folder that stays.
pub fn capture(store: Option<&Path>, out: Option<&Path>, selector: &CaptureSelector) -> Result<Capture> {
    let source = store.map(Path::to_owned).or_else(default_store).unwrap_or_default();
    let started = Utc::now();
    if matches!(selector, CaptureSelector::Latest(..1)) {
        return Err(Error::input("--latest must be at least 1"));
    }
    let source =
        source.canonicalize().at("find the store", &source).map_err(|error| error.with_hint("name it with --db"))?;
    let out = out.map(new_folder).transpose()?;
    // Built beside its final place and renamed into it, so that a failure leaves nothing behind.
    let parent = out.as_deref().and_then(Path::parent).map_or_else(std::env::temp_dir, Path::to_owned);
    let staging = private::temp_folder(&parent, "polly-session-eval-")?;
    let folder = out.unwrap_or_else(|| staging.path().to_owned());

    back_up(&source, &staging.path().join(SNAPSHOT))?;
    let captured = Utc::now();
    let database = Database::open(&staging.path().join(SNAPSHOT))?;
    let verdict = database.collect("PRAGMA quick_check", [], sqlite::first_text)?.join("; ");
    if verdict != "ok" {
        return Err(Error::input(format!("the snapshot failed SQLite's integrity check: {verdict}")));
    }
    require(&database, &[("sessions", &["parent_id"])])?;
    let store = Store::load(&database)?;
    let mut roots: Vec<&SessionRow> = store.sessions.values().filter(|row| store.parent_of(row).is_none()).collect();
    roots.sort_by_key(|row| Reverse((row.updated_ns, row.created_ns)));
    let selected = select(&store, &roots, selector)?;

    let families: Vec<BTreeSet<&str>> = selected.iter().map(|row| store.family(&row.id)).collect();
    let members: BTreeSet<&str> = families.iter().flatten().copied().collect();
    let mut warnings = warnings(&store, &selected, &members);
    warnings.extend(lag_warning(&source).map(String::from));
    if let Some(checkout) = folder.ancestors().find(|ancestor| ancestor.join(".git").exists()) {
        warnings.push(format!(
            "the capture is inside the git checkout {}, and its snapshot holds the whole store; do not commit it",
            checkout.display()
        ));
    }
    let rows: Vec<&SessionRow> = members.iter().filter_map(|id| store.sessions.get(*id)).collect();
    private::create_folder(&staging.path().join("sessions"))?;
    let summaries: BTreeMap<&str, Value> = rows
        .iter()
        .map(|row| Ok((row.id.as_str(), write_session(&store, row, staging.path())?)))
        .collect::<Result<_>>()?;
    let is_stored = |id: &&&str| store.sessions.contains_key(**id);
    let manifest = json!({
        "source": source,
        "snapshot": folder.join(SNAPSHOT),
        "capture_started_utc": utc(started.timestamp_nanos_opt()),
        "captured_utc": utc(captured.timestamp_nanos_opt()),
        "quick_check": verdict,
        "selection_basis": match selector {
            CaptureSelector::Latest(_) => "root last activity, descending",
            CaptureSelector::Sessions(_) => "explicit name/full ID",
        },
        "selected_ids": selected.iter().map(|row| &row.id).collect_vec(),
        "recent_roots": roots.iter().take(10).map(|row| info(row)).collect_vec(),
        "families": selected.iter().zip(&families).map(|(row, family)| {
            json!({"selected_id": row.id, "session_ids": family.iter().filter(is_stored).collect_vec()})
        }).collect_vec(),
        "sessions": summaries,
        "coordination_counts": write_coordination(&store, &rows, staging.path())?,
        "leases": store.leases.iter().filter(|lease| members.contains(lease.session_id.as_str())).map(|lease| {
            json!({"session_id": lease.session_id, "heartbeat_utc": utc(Some(lease.heartbeat_ns)), "expires_utc": utc(Some(lease.expires_ns))})
        }).collect_vec(),
        "warnings": warnings,
    });
    write_json(&staging.path().join("manifest.json"), &manifest)?;
    let selected = selected.iter().map(|row| summaries[row.id.as_str()].clone()).collect_vec();
    std::fs::rename(staging.path(), &folder).at("create", &folder)?;
    let _ = staging.keep();
    Ok(Capture { capture: folder, selected, family_sessions: rows.len(), warnings })
}

fn new_folder(out: &Path) -> Result<PathBuf> {
    if out.symlink_metadata().is_ok() {
        return Err(Error::input(format!("{} already exists", out.display()))
            .with_code(ErrorCode::OutputExists)
            .with_hint("--out must be a new folder"));
    }
    let out = std::path::absolute(out)?;
    let parent = out.parent().unwrap_or(&out);
    Ok(parent.canonicalize().at("find the parent folder", parent)?.join(out.file_name().unwrap_or_default()))
}

fn back_up(source: &Path, snapshot: &Path) -> Result<()> {
    let database = Database::open(source).at("read", source)?;
    drop(private::create_file(snapshot)?);
    let mut copy = Connection::open(snapshot)?;
    // One step: a backup taken in several restarts on every write, and never ends under a busy writer.
    if Backup::new(&database.connection, &mut copy)?.step(-1).at("back up", source)? != StepResult::Done {
        return Err(Error::input(format!("{} is locked", source.display()))
            .with_code(ErrorCode::Locked)
            .with_hint("try again in a moment"));
    }
    // Out of WAL mode the snapshot is one file, which can be read from a read-only folder.
    Ok(copy.pragma_update(None, "journal_mode", "DELETE")?)
}

fn select<'a>(store: &'a Store, roots: &[&'a SessionRow], selector: &CaptureSelector) -> Result<Vec<&'a SessionRow>> {
    let find = |name: &String| {
        let matches =
            store.sessions.values().filter(|row| row.name.as_ref() == Some(name) || row.id.eq_ignore_ascii_case(name));
        matches.exactly_one().map_err(|matches| {
            Error::input(format!("`{name}` matches {} sessions", matches.count()))
                .with_hint("give an exact name or a full id")
        })
    };
    match selector {
        CaptureSelector::Latest(_) if roots.is_empty() => Err(Error::input("the store has no root sessions")),
        CaptureSelector::Latest(count) => {
            Ok(roots.iter().copied().take(usize::try_from(*count).unwrap_or(usize::MAX)).collect())
        }
        CaptureSelector::Sessions(names) => {
            names.iter().map(find).process_results(|rows| rows.unique_by(|row| &row.id).collect())
        }
    }
}

fn warnings(store: &Store, selected: &[&SessionRow], members: &BTreeSet<&str>) -> Vec<String> {
    let workers = selected.iter().filter(|row| store.parent_of(row).is_some());
    let missing = members.iter().filter(|id| !store.sessions.contains_key(**id));
    workers
        .map(|row| format!("{} is a worker; its parent's transcript and coordination records are not included", row.id))
        .chain(missing.map(|id| format!("the session of member {id} is missing")))
        .chain((!store.database.has_table("swarm_records")).then(|| "the store has no swarm_records table".to_owned()))
        .collect()
}

fn info(row: &SessionRow) -> Value {
    json!({
        "id": row.id,
        "name": row.name,
        "title": Json::embedded(&row.settings).get("title").to_value(),
        "parent_id": row.parent_id,
        "created_utc": utc(row.created_ns),
        "updated_utc": utc(row.updated_ns),
    })
}

/// Writes a session's folder and returns its summary.
fn write_session(store: &Store, row: &SessionRow, capture: &Path) -> Result<Value> {
    let folder = capture.join("sessions").join(&row.id);
    private::create_folder(&folder)?;
    let mut out = BufWriter::new(private::create_file(&folder.join("messages.jsonl"))?);
    let (mut roles, mut sequences) = (BTreeMap::<String, u64>::new(), Vec::new());
    store.for_each_message(row, |sequence, payload| {
        let message = one_line(payload, || format!("message {sequence} of session {}", row.id))?;
        *roles.entry(Json::embedded(payload).get("role").filled().unwrap_or("unknown".into()).into()).or_default() += 1;
        sequences.push(sequence);
        Ok(writeln!(out, r#"{{"sequence": {sequence}, "message": {message}}}"#)?)
    })?;
    out.flush()?;
    let mut summary = info(row);
    summary["message_count"] = sequences.len().into();
    summary["role_counts"] = json!(roles);
    summary["first_sequence"] = json!(sequences.first());
    summary["last_sequence"] = json!(sequences.last());
    let mut session = summary.clone();
    session["settings"] =
        Json::embedded(&one_line(&row.settings, || format!("the settings of session {}", row.id))?).to_value();
    write_json(&folder.join("session.json"), &session)?;
    Ok(summary)
}

/// Writes `coordination.jsonl` and returns the number of records of each kind.
fn write_coordination(store: &Store, rows: &[&SessionRow], capture: &Path) -> Result<BTreeMap<String, u64>> {
    let mut out = BufWriter::new(private::create_file(&capture.join("coordination.jsonl"))?);
    let mut counts = BTreeMap::new();
    for row in rows {
        for record in store.swarm_records(row)? {
            let payload = one_line(&record.payload, || {
                format!("swarm record {}/{} of session {}", record.kind, record.id, row.id)
            })?;
            let [parent_id, kind, id] = [&row.id, &record.kind, &record.id].map(|text| json!(text));
            writeln!(out, r#"{{"parent_id": {parent_id}, "kind": {kind}, "id": {id}, "payload": {payload}}}"#)?;
            *counts.entry(record.kind).or_default() += 1;
        }
    }
    out.flush()?;
    Ok(counts)
}

/// Stored JSON as it is, but on one line. Valid JSON has line breaks only between its tokens.
fn one_line(text: &str, name: impl Fn() -> String) -> Result<String> {
    match serde_json::from_str::<serde::de::IgnoredAny>(text) {
        Ok(_) => Ok(text.replace(['\n', '\r'], " ")),
        Err(error) => Err(Error::input(format!("invalid JSON in {}: {error}", name()))
            .with_hint("`sessift inspect` on the store itself reads past a bad row")),
    }
}

fn write_json(path: &Path, value: &Value) -> Result<()> {
    writeln!(private::create_file(path)?, "{}", serde_json::to_string_pretty(value)?).at("write", path)
}

/// Rounded to microseconds, ending in `+00:00`, with no fraction if it is zero.
fn utc(nanos: Option<i64>) -> Option<String> {
    let micros = nanos?.saturating_add(500).div_euclid(1000);
    let digits = if micros % 1_000_000 == 0 { SecondsFormat::Secs } else { SecondsFormat::Micros };
    Some(DateTime::from_timestamp_micros(micros)?.to_rfc3339_opts(digits, false))
}
