//! One consistent, read-only view of a SQLite store that may be in use.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags, Params, Row};

use super::text::text_of;
use crate::error::{Error, Result};

pub const MAGIC: &[u8] = b"SQLite format 3\0";
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Database {
    pub path: PathBuf,
    pub connection: Connection,
    tables: Vec<String>,
}

impl Database {
    /// Opens a read transaction that lasts as long as the value, so every query sees one snapshot.
    pub fn open(path: &Path) -> Result<Self> {
        let connection =
            Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.execute_batch("BEGIN")?;
        let mut database = Self { path: path.to_owned(), connection, tables: Vec::new() };
        database.tables = database.collect("SELECT name FROM sqlite_master WHERE type = 'table'", [], first_text)?;
        Ok(database)
    }

    pub fn tables(&self) -> &[String] {
        &self.tables
    }

    /// The number of rows that a `FROM` clause gives.
    pub fn count(&self, from: &str, params: impl Params) -> Result<u64> {
        let mut statement = self.connection.prepare_cached(&format!("SELECT count(*) FROM {from}"))?;
        Ok(statement.query_row(params, |row| row.get::<_, i64>(0))?.unsigned_abs())
    }

    pub fn has_table(&self, table: &str) -> bool {
        self.tables.iter().any(|name| name == table)
    }

    pub fn has_columns(&self, table: &str, columns: &[&str]) -> bool {
        self.has_table(table) && self.missing_columns(table, columns).is_empty()
    }

    pub fn missing_columns<'a>(&self, table: &str, columns: &[&'a str]) -> Vec<&'a str> {
        let present = self.collect("SELECT name FROM pragma_table_info(?)", [table], first_text).unwrap_or_default();
        columns.iter().copied().filter(|column| !present.iter().any(|name| name == column)).collect()
    }

    /// `column` if the table has it, else `NULL`: for selecting what only some versions store.
    pub fn optional<'a>(&self, table: &str, column: &'a str) -> &'a str {
        if self.has_columns(table, &[column]) { column } else { "NULL" }
    }

    pub fn for_each(&self, sql: &str, params: impl Params, mut visit: impl FnMut(&Row) -> Result<()>) -> Result<()> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let mut rows = statement.query(params)?;
        while let Some(row) = rows.next()? {
            visit(row)?;
        }
        Ok(())
    }

    pub fn collect<T>(&self, sql: &str, params: impl Params, convert: impl Fn(&Row) -> T) -> Result<Vec<T>> {
        let mut values = Vec::new();
        self.for_each(sql, params, |row| {
            values.push(convert(row));
            Ok(())
        })?;
        Ok(values)
    }
}

/// A TEXT or BLOB cell's bytes. SQLite does not enforce column types, so anything else is empty.
pub fn bytes<'a>(row: &'a Row, column: usize) -> &'a [u8] {
    match row.get_ref(column) {
        Ok(ValueRef::Text(bytes) | ValueRef::Blob(bytes)) => bytes,
        _ => &[],
    }
}

pub fn text<'a>(row: &'a Row, column: usize) -> Cow<'a, str> {
    integer(row, column).map_or_else(|| text_of(bytes(row, column)), |number| number.to_string().into())
}

pub fn filled(row: &Row, column: usize) -> Option<String> {
    Some(text(row, column).into_owned()).filter(|text| !text.is_empty())
}

pub fn first_text(row: &Row) -> String {
    text(row, 0).into_owned()
}

pub fn integer(row: &Row, column: usize) -> Option<i64> {
    match row.get_ref(column) {
        Ok(ValueRef::Integer(number)) => Some(number),
        Ok(ValueRef::Real(number)) => Some(number as i64),
        _ => None,
    }
}

/// The path of a database's companion, such as its `-wal` file.
pub fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let cause = error.sqlite_error_code();
        let converted = Error::input(&error).with_source(error);
        match cause {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => converted
                .with_code(crate::error::ErrorCode::Locked)
                .with_hint("another program holds it exclusively; try again when that has finished"),
            Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly) => converted.with_hint(
                "SQLite needs to read the file and to create -wal and -shm files beside it; \
                 make the folder writable, or copy the whole folder while nothing writes to it",
            ),
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                converted.with_hint("the file is truncated or damaged; restore it from a backup")
            }
            _ => converted,
        }
    }
}
