//! The views of a portable script that turn the archives' rows into the sessions and events that the library loads.

use itertools::Itertools;
use serde_json::Value;

use super::portable::base_columns;
use super::reconcile::Differences;
use super::scan::type_name;
use crate::analysis::expression::Dialect;
use crate::model::ColumnType;

const SESSION: [(&str, ColumnType); 2] = [("source", ColumnType::Text), ("session_id", ColumnType::Text)];
const ARCHIVE: [(&str, ColumnType); 1] = [("archive", ColumnType::Integer)];

pub struct SessionViews<'a> {
    pub dialect: Dialect,
    pub differences: &'a Differences,
    /// The stored sessions of the sources that are judged, as SQL that calls them `s`.
    pub selected: &'a str,
    /// A condition that holds, or else stops the engine with an error.
    pub check: Option<String>,
}

fn same_session(a: &str, b: &str) -> String {
    format!("{a}.source = {b}.source AND {a}.session_id = {b}.session_id")
}

impl SessionViews<'_> {
    /// Each view's name and query. The last two are `events` and `merged_sessions`.
    pub fn all(&self) -> Vec<(&'static str, String)> {
        let Differences { set_aside, corrected_columns, corrections, picked_events } = self.differences;
        let kind =
            |name: &str| base_columns().find(|column| column.name == name).map_or(ColumnType::Text, |it| it.kind());
        let corrected = corrected_columns.iter().map(|name| (*name, kind(name))).collect_vec();
        let lists = [
            ("set_aside", [&ARCHIVE[..], &SESSION].concat(), set_aside),
            ("corrections", [&SESSION[..], &corrected].concat(), corrections),
            ("picked_events", [&ARCHIVE[..], &SESSION, &[("seq", ColumnType::Integer)]].concat(), picked_events),
        ];
        let lists = lists.into_iter().filter(|(.., rows)| !rows.is_empty());
        let mut views = lists.map(|(name, columns, rows)| (name, self.values(&columns, rows))).collect_vec();
        views.extend([
            ("session_copies", self.session_copies()),
            ("events", self.events()),
            ("merged_sessions", self.merged_sessions()),
        ]);
        views
    }

    /// Every value is written as text and then cast, which both engines do alike.
    fn values(&self, columns: &[(&str, ColumnType)], rows: &[Vec<Value>]) -> String {
        let literal = |value: &Value| match value {
            Value::Null => "NULL".into(),
            Value::String(text) => self.dialect.string(text),
            other => format!("'{other}'"),
        };
        let typed =
            columns.iter().map(|(name, kind)| format!("CAST({name} AS {}) AS {name}", type_name(*kind, self.dialect)));
        format!(
            "SELECT {}\nFROM (VALUES\n  {}\n) AS listed({})",
            typed.format(", "),
            rows.iter().map(|row| format!("({})", row.iter().map(literal).format(", "))).format(",\n  "),
            columns.iter().map(|(name, _)| name).format(", "),
        )
    }

    /// The one stored row of each session that counts.
    fn session_copies(&self) -> String {
        let mut conditions = Vec::new();
        if !self.differences.set_aside.is_empty() {
            let is_listed = same_session("a", "s");
            conditions
                .push(format!("NOT EXISTS (SELECT 1 FROM set_aside a WHERE a.archive = s.archive AND {is_listed})"));
        }
        conditions.extend(self.check.clone());
        let conditions =
            if conditions.is_empty() { String::new() } else { format!(" WHERE {}", conditions.join(" AND ")) };
        format!(
            "SELECT * FROM (\n  SELECT *, row_number() OVER (PARTITION BY source, session_id ORDER BY archive) AS copy_number\n  \
             FROM {}{conditions}\n) numbered WHERE copy_number = 1",
            self.selected
        )
    }

    fn events(&self) -> String {
        let (of_copy, is_picked) = (same_session("e", "s"), same_session("e", "p"));
        let whole =
            format!("SELECT e.* FROM archived_events e\nJOIN session_copies s ON e.archive = s.archive AND {of_copy}");
        if self.differences.picked_events.is_empty() {
            return whole;
        }
        format!(
            "{whole}\nWHERE NOT EXISTS (SELECT 1 FROM picked_events p WHERE {is_picked})\nUNION ALL\n\
             SELECT e.* FROM archived_events e\nJOIN picked_events p ON e.archive = p.archive AND {is_picked} AND e.seq = p.seq"
        )
    }

    fn merged_sessions(&self) -> String {
        let corrected = &self.differences.corrected_columns;
        let columns = base_columns().map(|column| match column.name {
            name if corrected.contains(&name) => {
                format!("CASE WHEN c.source IS NULL THEN s.{name} ELSE c.{name} END AS {name}")
            }
            name => format!("s.{name}"),
        });
        let lines = columns.chunks(6).into_iter().map(|mut line| line.join(", ")).join(",\n  ");
        let stored = format!("SELECT\n  {lines}\nFROM session_copies s");
        if corrected.is_empty() {
            stored
        } else {
            format!("{stored} LEFT JOIN corrections c ON {}", same_session("s", "c"))
        }
    }
}
