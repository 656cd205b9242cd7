//! `opencode.db`. Only the session, message and part tables are ever queried.

use super::Era;
use super::revert::Revert;
use super::session::{ORPHANS, Session, SessionInfo};
use crate::error::Result;
use crate::json::Json;
use crate::source::input::sqlite::{self, Database};
use crate::source::record::{Place, Record};
use crate::source::sink::Sink;

pub fn has_first_tables(database: &Database) -> bool {
    database.has_columns("session", &["id"])
        && database.has_columns("message", &["id", "session_id", "time_created", "data"])
        && database.has_columns("part", &["id", "message_id", "data"])
}

pub fn has_v2_tables(database: &Database) -> bool {
    database.has_columns(v2_sessions(database), &["id"])
        && database.has_columns("session_message", &["id", "session_id", "type", "seq", "data"])
}

/// The previews of 2.x keep their sessions in the table of 1.x.
fn v2_sessions(database: &Database) -> &'static str {
    if database.has_table("session_v2") { "session_v2" } else { "session" }
}

fn has_part_rows(database: &Database) -> bool {
    database.has_columns("session_part", &["message_id", "ordinal", "data"])
}

/// A database that has its table of sessions and nothing in it.
pub fn is_unused(database: &Database) -> bool {
    let is_empty = |table| {
        database.has_columns(table, &["id", "directory"]) && database.count(table, []).is_ok_and(|rows| rows == 0)
    };
    is_empty("session") || is_empty("session_v2")
}

pub fn read(database: &Database, sink: &mut Sink) -> Result<()> {
    let has_first = has_first_tables(database);
    if has_v2_tables(database) {
        sink.expect_records(database.count("session_message", [])?);
        if has_part_rows(database) {
            sink.expect_records(database.count("session_part", [])?);
            let orphans =
                database.count("session_part WHERE message_id NOT IN (SELECT id FROM session_message)", [])?;
            sink.ignore_rows(ORPHANS, orphans);
        }
        // Releases of 1.x note there only such things as a change of model, or mirror their own tables.
        let has_own_row = database.has_table("session_v2");
        let said = if has_own_row || !has_first {
            "true"
        } else {
            "type IN ('user', 'assistant') AND session_id NOT IN (SELECT session_id FROM message)"
        };
        for info in sessions(database, v2_sessions(database), "session_message")? {
            let is_migrated =
                database.count(&format!("session_message WHERE session_id = ? AND {said}"), [&info.id])? > 0;
            if is_migrated
                || !has_first
                || has_own_row && database.count("message WHERE session_id = ?", [&info.id])? == 0
            {
                read_v2(database, sink, info)?;
            } else {
                sink.ignore_rows(
                    "session_message of 1.x",
                    database.count("session_message WHERE session_id = ?", [&info.id])?,
                );
            }
        }
    }
    if has_first {
        sink.expect_records(database.count("message", [])? + database.count("part", [])?);
        let orphans = database.count("part WHERE message_id NOT IN (SELECT id FROM message)", [])?;
        sink.ignore_rows(ORPHANS, orphans);
        for info in sessions(database, "session", "message")? {
            let is_superseded = sink.find(&info.id).is_some();
            read_first(database, sink, info, is_superseded)?;
        }
    }
    Ok(())
}

/// The sessions in `table`, and those whose row is gone but whose messages are not.
fn sessions(database: &Database, table: &str, messages: &str) -> Result<Vec<SessionInfo>> {
    let columns = ["parent_id", "title", "directory", "fork_session_id", "revert", "version", "time_created"]
        .map(|column| database.optional(table, column));
    let sql = format!(
        "SELECT id, {} FROM {table} UNION ALL SELECT DISTINCT session_id, NULL, NULL, NULL, NULL, NULL, NULL, NULL FROM {messages} \
         WHERE session_id NOT IN (SELECT id FROM {table}) ORDER BY 1",
        columns.join(", ")
    );
    database.collect(&sql, [], |row| SessionInfo {
        id: sqlite::first_text(row),
        parent_id: sqlite::filled(row, 1),
        title: sqlite::filled(row, 2),
        directory: sqlite::filled(row, 3),
        version: sqlite::filled(row, 6),
        created: sqlite::integer(row, 7),
        is_fork: sqlite::filled(row, 4).is_some(),
        revert: Revert::new(Json::embedded(&sqlite::text(row, 5))),
    })
}

fn read_first(database: &Database, sink: &mut Sink, info: SessionInfo, is_superseded: bool) -> Result<()> {
    let id = info.id.clone();
    let mut session = (!is_superseded).then(|| Session::open(sink, info, Era::Database));
    let messages = "SELECT id, data, time_created FROM message WHERE session_id = ? ORDER BY time_created, id";
    database.for_each(messages, [id], |message| {
        let mut read_row = |table, row: &rusqlite::Row, created| {
            sink.read(Place::row(table, &sqlite::text(row, 0)), &sqlite::text(row, 1), |sink, record| {
                match &mut session {
                    None => sink.duplicate(record),
                    Some(session) if table == "part" => session.read_part(sink, record, sink.object(record)?),
                    Some(session) => session.read_message(sink, record, sink.object(record)?, None, created),
                }
                Ok(())
            });
            Ok(())
        };
        read_row("message", message, sqlite::integer(message, 2))?;
        let parts = "SELECT id, data FROM part WHERE message_id = ? ORDER BY id";
        database.for_each(parts, [sqlite::text(message, 0)], |part| read_row("part", part, None))
    })
}

fn read_v2(database: &Database, sink: &mut Sink, info: SessionInfo) -> Result<()> {
    let id = info.id.clone();
    let mut session = Session::open(sink, info, Era::DatabaseV2);
    let created = database.optional("session_message", "time_created");
    let sql = format!("SELECT id, data, type, {created} FROM session_message WHERE session_id = ? ORDER BY seq");
    let has_rows = has_part_rows(database);
    database.for_each(&sql, [id], |row| {
        let (id, text) = (sqlite::text(row, 0), sqlite::text(row, 1));
        let place = Place::row("session_message", &id);
        let mut inline = Vec::new();
        sink.read(place, &text, |sink, record| {
            let data = sink.object(record)?;
            session.read_message(sink, record, data, Some(&sqlite::text(row, 2)), sqlite::integer(row, 3));
            inline = data.get("content").items();
            Ok(())
        });
        if has_rows {
            read_part_rows(database, sink, &mut session, &id, &mut inline)?;
        }
        inline.into_iter().for_each(|part| session.read_part(sink, &mut Record::reference(place), part));
        Ok(())
    })
}

/// Newer releases keep a reply's parts as rows. Those that the message also holds are removed from `inline`.
fn read_part_rows(
    database: &Database,
    sink: &mut Sink,
    session: &mut Session,
    message_id: &str,
    inline: &mut Vec<Json>,
) -> Result<()> {
    let rows = "SELECT ordinal, data FROM session_part WHERE message_id = ? ORDER BY ordinal";
    database.for_each(rows, [message_id], |row| {
        let key = format!("{message_id}/{}", sqlite::text(row, 0));
        sink.read(Place::row("session_part", &key), &sqlite::text(row, 1), |sink, record| {
            let part = sink.object(record)?;
            let is_same_call = |other: &Json| part.get("id").is_set() && other.get("id") == part.get("id");
            inline.retain(|other| !is_same_call(other) && other.content_hash() != part.content_hash());
            session.read_part(sink, record, part);
            Ok(())
        });
        Ok(())
    })
}
