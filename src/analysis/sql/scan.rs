//! The statements with which DuckDB and Spark read archives' Parquet files.
//!
//! Archives of different ages have different columns. Each is read by name against today's list, and what it lacks
//! is null. Only the files that a manifest lists are read, since an export that was cut short leaves others.

use itertools::Itertools;

use crate::analysis::columns::definitions::SESSION_COLUMNS;
use crate::analysis::expression::Dialect;
use crate::model::{ColumnType, Event};

const PROBLEM_COLUMNS: [(&str, ColumnType); 10] = [
    ("source", ColumnType::Text),
    ("session_id", ColumnType::Text),
    ("file", ColumnType::Text),
    ("line", ColumnType::Integer),
    ("table_name", ColumnType::Text),
    ("record_key", ColumnType::Text),
    ("kind", ColumnType::Text),
    ("malformed", ColumnType::Boolean),
    ("message", ColumnType::Text),
    ("text", ColumnType::Text),
];

pub struct Archive<'a> {
    /// A folder or a URL.
    pub root: &'a str,
    /// The paths that its manifest listed when it was read. Without them, the script reads the manifest as it runs.
    pub files: Option<Vec<&'a str>>,
}

/// Creates the views `archived_sessions`, `archived_events` and `archived_problems`, each with an `archive` number.
pub fn scan(dialect: Dialect, archives: &[Archive]) -> Vec<String> {
    if archives.is_empty() {
        return Vec::new();
    }
    let sessions = SESSION_COLUMNS.iter().map(|column| (column.name, column.kind())).collect_vec();
    let tables = [
        Table { view: "archived_sessions", folder: "sessions", columns: &sessions },
        Table { view: "archived_events", folder: "events", columns: Event::COLUMNS },
        Table { view: "archived_problems", folder: "problems", columns: &PROBLEM_COLUMNS },
    ];
    let statements = |table: &Table| match dialect {
        Dialect::Duckdb => table.in_duckdb(archives),
        Dialect::Spark => table.in_spark(archives),
    };
    manifests(dialect, archives).into_iter().chain(tables.iter().flat_map(statements)).collect()
}

/// Creates the view `manifests`, with the `content` of those that the script has to read itself.
fn manifests(dialect: Dialect, archives: &[Archive]) -> Vec<String> {
    let (mut statements, mut selects) = (Vec::new(), Vec::new());
    for (number, archive) in archives.iter().enumerate().filter(|(_, archive)| archive.files.is_none()) {
        let path = dialect.string(&format!("{}/manifest.json", archive.pattern(dialect)));
        selects.push(match dialect {
            Dialect::Duckdb => format!("SELECT {number} AS archive, content FROM read_text({path})"),
            Dialect::Spark => {
                let options = format!("USING text OPTIONS (path {path}, wholetext 'true')");
                statements.push(format!("CREATE OR REPLACE TEMPORARY VIEW manifest_{number} {options}"));
                format!("SELECT {number} AS archive, value AS content FROM manifest_{number}")
            }
        });
    }
    statements.extend((!selects.is_empty()).then(|| view("manifests", &selects.join("\nUNION ALL "))));
    statements
}

pub fn view(name: &str, query: &str) -> String {
    format!("CREATE OR REPLACE TEMPORARY VIEW {name} AS\n{query}")
}

struct Table<'a> {
    view: &'a str,
    folder: &'a str,
    columns: &'a [(&'a str, ColumnType)],
}

impl Table<'_> {
    /// The names of its files in an archive, if they are known.
    fn files_in<'f>(&self, archive: &Archive<'f>) -> Option<Vec<&'f str>> {
        let paths = archive.files.as_ref()?.iter();
        Some(paths.filter_map(|path| path.strip_prefix(self.folder)?.strip_prefix('/')).collect())
    }

    /// A query for the `name` of each of its files that a manifest lists.
    fn listed_in_manifest(&self, archive: usize, dialect: Dialect) -> String {
        let pattern = dialect.string(&format!(r#""path":\s*"{}/([^"]+)""#, self.folder));
        let names = format!("{}(regexp_extract_all(content, {pattern}, 1))", dialect.pick("unnest", "explode"));
        format!("SELECT {names} AS name FROM manifests WHERE archive = {archive}")
    }

    fn in_duckdb(&self, archives: &[Archive]) -> Vec<String> {
        let dialect = Dialect::Duckdb;
        let columns =
            self.list(|name, kind| format!("NULL::{} AS {}", type_name(kind, dialect), dialect.identifier(name)));
        let (mut statements, mut query) = (Vec::new(), format!("SELECT 0 AS archive,\n  {columns}\nWHERE false"));
        for (number, archive) in archives.iter().enumerate() {
            let folder = format!("{}/{}/", archive.pattern(dialect), self.folder);
            let files = match self.files_in(archive) {
                Some(names) if names.is_empty() => continue,
                Some(names) => {
                    format!("[{}]", names.iter().map(|name| dialect.string(&format!("{folder}{name}"))).format(", "))
                }
                None => {
                    let (variable, listed) =
                        (format!("{}_{number}", self.view), self.listed_in_manifest(number, dialect));
                    let paths = format!("list(DISTINCT {} || name)", dialect.string(&folder));
                    statements
                        .push(format!("SET VARIABLE {variable} = (\n  SELECT list_sort({paths}) FROM ({listed})\n)"));
                    format!("getvariable('{variable}')")
                }
            };
            query += &format!(
                "\nUNION ALL BY NAME SELECT {number} AS archive, *\n  \
                 FROM read_parquet({files}, union_by_name = true, hive_partitioning = false)"
            );
        }
        statements.push(view(self.view, &query));
        statements
    }

    fn in_spark(&self, archives: &[Archive]) -> Vec<String> {
        let dialect = Dialect::Spark;
        let columns = self.list(|name, kind| format!("{} {}", dialect.identifier(name), type_name(kind, dialect)));
        let (mut statements, mut selects) = (Vec::new(), Vec::new());
        for (number, archive) in archives.iter().enumerate() {
            let folder = format!("{}/{}", archive.pattern(dialect), self.folder);
            let name = format!("{}_{number}", self.view);
            let (path, rows) = match self.files_in(archive) {
                Some(names) if names.is_empty() => continue,
                Some(names) => (format!("{folder}/{{{}}}", names.join(",")), name.clone()),
                None => {
                    let with_file =
                        format!("SELECT *, substring_index(input_file_name(), '/', -1) AS stored_in FROM {name}");
                    let listed = self.listed_in_manifest(number, dialect);
                    (folder, format!("({with_file}) t\n  WHERE stored_in IN ({listed})"))
                }
            };
            let path = dialect.string(&path);
            statements.push(format!(
                "CREATE OR REPLACE TEMPORARY VIEW {name} (\n  {columns}\n) USING parquet OPTIONS (path {path})"
            ));
            selects.push(format!("SELECT {number} AS archive, * FROM {rows}"));
        }
        statements.push(view(self.view, &selects.join("\nUNION ALL ")));
        statements
    }

    fn list(&self, write: impl Fn(&str, ColumnType) -> String) -> String {
        let line = |columns: &[(&str, ColumnType)]| columns.iter().map(|(name, kind)| write(name, *kind)).join(", ");
        self.columns.chunks(3).map(line).join(",\n  ")
    }
}

impl Archive<'_> {
    /// Both engines take every path for a pattern. This one matches only the archive's folder.
    fn pattern(&self, dialect: Dialect) -> String {
        let escaped = |character: char| match dialect {
            Dialect::Duckdb if "[*?".contains(character) => format!("[{character}]"),
            Dialect::Spark if r"\[]{}*?".contains(character) => format!("\\{character}"),
            _ => character.into(),
        };
        self.root.trim_end_matches('/').chars().map(escaped).collect()
    }
}

pub fn type_name(kind: ColumnType, dialect: Dialect) -> &'static str {
    match kind {
        ColumnType::Boolean => "BOOLEAN",
        ColumnType::Integer => "BIGINT",
        ColumnType::Float => "DOUBLE",
        ColumnType::Time => dialect.pick("TIMESTAMPTZ", "TIMESTAMP_LTZ"),
        ColumnType::Text => "STRING",
    }
}
