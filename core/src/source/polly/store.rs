//! The sessions of a store and how they are related.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rusqlite::Row;
use rusqlite::types::Value;

use crate::error::{Error, Result};
use crate::source::input::sqlite::{self, Database};

const REQUIRED: [(&str, &[&str]); 2] = [
    ("sessions", &["id", "name", "created_ns", "updated_ns", "settings_json"]),
    ("messages", &["session_id", "sequence", "payload_json"]),
];

pub struct SessionRow {
    pub id: String,
    /// The id as stored, for use in queries.
    pub key: Value,
    pub name: Option<String>,
    pub parent_id: Option<String>,
    pub created_ns: Option<i64>,
    pub updated_ns: Option<i64>,
    pub next_sequence: Option<i64>,
    pub settings: String,
}

impl SessionRow {
    pub fn created_micros(&self) -> Option<i64> {
        self.created_ns.map(|nanos| nanos / 1000)
    }
}

pub struct Lease {
    pub session_id: String,
    pub heartbeat_ns: i64,
    pub expires_ns: i64,
}

pub struct SwarmRecord {
    pub kind: String,
    pub id: String,
    pub payload: String,
}

pub struct Store<'a> {
    pub database: &'a Database,
    pub file: String,
    pub sessions: BTreeMap<String, SessionRow>,
    pub leases: Vec<Lease>,
    /// The last activity anywhere in the store.
    pub cutoff_ns: i64,
    /// Each parent's children, through `parent_id` or `swarm_members`. A member's session may be missing.
    children: BTreeMap<String, BTreeSet<String>>,
    member_of: BTreeMap<String, String>,
}

impl<'a> Store<'a> {
    pub fn load(database: &'a Database) -> Result<Self> {
        require(database, &REQUIRED)?;
        let [parent_id, next_sequence] =
            ["parent_id", "next_sequence"].map(|column| database.optional("sessions", column));
        let sql = format!(
            "SELECT id, name, {parent_id}, created_ns, updated_ns, {next_sequence}, settings_json FROM sessions"
        );
        let rows = database.collect(&sql, [], |row| SessionRow {
            id: id_at(row, 0),
            key: row.get(0).unwrap_or(Value::Null),
            name: sqlite::filled(row, 1),
            parent_id: Some(id_at(row, 2)).filter(|id| !id.is_empty()),
            created_ns: sqlite::integer(row, 3),
            updated_ns: sqlite::integer(row, 4),
            next_sequence: sqlite::integer(row, 5),
            settings: sqlite::text(row, 6).into_owned(),
        })?;
        let members = optional_rows(database, "swarm_members", &["member_id", "parent_id"], |row| {
            (id_at(row, 0), id_at(row, 1))
        })?;
        let leases =
            optional_rows(database, "session_leases", &["session_id", "heartbeat_ns", "expires_ns"], |row| Lease {
                session_id: id_at(row, 0),
                heartbeat_ns: sqlite::integer(row, 1).unwrap_or_default(),
                expires_ns: sqlite::integer(row, 2).unwrap_or_default(),
            })?;
        let mut children: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        let by_column = rows.iter().filter_map(|row| Some((row.id.clone(), row.parent_id.clone()?)));
        for (child, parent) in by_column.chain(members.iter().cloned()) {
            children.entry(parent).or_default().insert(child);
        }
        Ok(Self {
            database,
            file: database.path.to_string_lossy().into_owned(),
            cutoff_ns: rows.iter().filter_map(|row| row.updated_ns).max().unwrap_or_default(),
            sessions: rows.into_iter().map(|row| (row.id.clone(), row)).collect(),
            leases,
            children,
            member_of: members.into_iter().collect(),
        })
    }

    pub fn parent_of<'s>(&'s self, row: &'s SessionRow) -> Option<&'s str> {
        row.parent_id.as_ref().or_else(|| self.member_of.get(&row.id)).map(String::as_str)
    }

    pub fn children_of(&self, id: &str) -> impl Iterator<Item = &str> {
        self.children.get(id).into_iter().flatten().map(String::as_str)
    }

    /// A session and its ancestors. The bound ends a cycle.
    pub fn lineage<'s>(&'s self, id: &'s str) -> impl Iterator<Item = &'s str> {
        std::iter::successors(Some(id), |id| self.parent_of(self.sessions.get(*id)?)).take(self.sessions.len() + 1)
    }

    /// Everything reachable downwards from `id`, itself included.
    pub fn family<'s>(&'s self, id: &'s str) -> BTreeSet<&'s str> {
        let (mut family, mut pending) = (BTreeSet::new(), vec![id]);
        while let Some(id) = pending.pop() {
            if family.insert(id) {
                pending.extend(self.children_of(id));
            }
        }
        family
    }

    /// True if the session's lease had not run out by the store's last activity.
    pub fn is_leased(&self, id: &str) -> bool {
        self.leases.iter().any(|lease| lease.session_id == id && lease.expires_ns >= self.cutoff_ns)
    }

    pub fn for_each_message(&self, session: &SessionRow, mut visit: impl FnMut(i64, &str) -> Result<()>) -> Result<()> {
        let sql = "SELECT sequence, payload_json FROM messages WHERE session_id = ? ORDER BY sequence";
        self.database.for_each(sql, [&session.key], |row| {
            visit(sqlite::integer(row, 0).unwrap_or_default(), &sqlite::text(row, 1))
        })
    }

    /// A session's swarm records, by kind and id.
    pub fn swarm_records(&self, session: &SessionRow) -> Result<Vec<SwarmRecord>> {
        if !self.database.has_table("swarm_records") {
            return Ok(Vec::new());
        }
        let sql = "SELECT kind, id, payload_json FROM swarm_records WHERE parent_id = ? ORDER BY kind, id";
        self.database.collect(sql, [&session.key], |row| {
            let [kind, id, payload] = [0, 1, 2].map(|column| sqlite::text(row, column).into_owned());
            SwarmRecord { kind, id, payload }
        })
    }
}

/// Refuses a schema that cannot be read, by naming what it lacks.
pub fn require(database: &Database, tables: &[(&str, &[&str])]) -> Result<()> {
    let mut missing = Vec::new();
    for (table, columns) in tables {
        if database.has_table(table) {
            missing.extend(
                database.missing_columns(table, columns).iter().map(|column| format!("column {table}.{column}")),
            );
        } else {
            missing.push(format!("table {table}"));
        }
    }
    if missing.is_empty() {
        return Ok(());
    }
    Err(Error::input(format!("Unsupported schema: no {}", missing.join(", no ")))
        .with_hint("check that the file is a Polly store"))
}

fn optional_rows<T>(database: &Database, table: &str, columns: &[&str], convert: impl Fn(&Row) -> T) -> Result<Vec<T>> {
    if !database.has_table(table) {
        return Ok(Vec::new());
    }
    require(database, &[(table, columns)])?;
    database.collect(&format!("SELECT {} FROM {table} ORDER BY 1, 2", columns.join(", ")), [], convert)
}

fn id_at(row: &Row, column: usize) -> String {
    hex::encode(sqlite::bytes(row, column))
}

/// Newer builds write some records to a log before the database. Its format is unknown, so it is never read.
pub fn lag_warning(path: &Path) -> Option<&'static str> {
    let has_log = std::fs::read_dir(sqlite::beside(path, "-log")).is_ok_and(|mut entries| entries.next().is_some());
    has_log
        .then_some("Polly's log folder beside the store is not read, so the snapshot may be behind its latest records")
}

/// Looks at a store once more and counts the transcript rows at or past each session's watermark.
pub fn rows_after(path: &Path, watermarks: &[(&str, i64)]) -> Result<i64> {
    let database = Database::open(path)?;
    let mut statement =
        database.connection.prepare("SELECT count(*) FROM messages WHERE session_id = unhex(?) AND sequence >= ?")?;
    watermarks.iter().map(|watermark| Ok(statement.query_row(*watermark, |row| row.get::<_, i64>(0))?)).sum()
}
