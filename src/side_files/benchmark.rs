//! The task ids and texts of a benchmark, from a list with one a line or from a table.

use std::path::Path;

use serde_json::Value;

use super::cells;
use super::shapes::KEY;
use super::table::{self, Content, Row};
use crate::analysis::providers::overlap::{Benchmark, ID_COLUMNS};
use crate::error::Result;
use crate::model::column_name;

pub fn read_benchmark(path: &Path) -> Result<Benchmark> {
    let keys = [&ID_COLUMNS[..], &["name", KEY]].concat();
    let mut benchmark = Benchmark::new(std::path::absolute(path)?);
    let rows = match table::read(path, &keys)? {
        Content::Rows(rows) => rows,
        Content::Text(text) => {
            let lines = text.replace("\r\n", "\n");
            let lines = lines.split(['\n', '\r']).map(|line| line.trim().trim_matches('"'));
            let names_ids = |line| cells_in(line).map(column_name).any(|name| name != KEY && keys.contains(&&*name));
            let has_header = lines.clone().take(1).any(names_ids);
            // A list has no header, so every line is taken as it stands, too.
            for (number, line) in (1..).zip(lines) {
                let cells = || cells_in(line).filter(|cell| !is_number(cell));
                let ids = cells().take(usize::from(!has_header)).chain([line]).map(String::from);
                benchmark.add(format!("{}:{number}", path.display()), ids, cells(), [line].into_iter());
            }
            match table::delimited(path, &text, &keys) {
                rows if has_header => rows?,
                rows if table::has_extension(path, &["csv", "tsv"]) => rows.unwrap_or_default(),
                _ => Vec::new(),
            }
        }
    };
    // Each row is freed once its words have been taken.
    for row in rows {
        let strings = strings(&row);
        // An answer or a category can be a number too, so a number is an id only in a column that is known for ids.
        let is_id = |name: &str, value: &Value| {
            keys.contains(&name) || name.ends_with("_id") && value.as_str().is_some_and(|text| !is_number(text))
        };
        let ids = row.cells.iter().filter(|(name, value)| !value.is_null() && is_id(name, value));
        let others = strings.iter().filter(|text| !is_number(text)).map(|text| text.trim());
        // A single word is a label, and no text.
        let texts = strings.iter().copied().filter(|text| text.contains(char::is_whitespace) || !text.is_ascii());
        benchmark.add(row.place.clone(), ids.map(|(_, value)| cells::key(value)), others, texts);
    }
    Ok(benchmark)
}

fn cells_in(line: &str) -> impl Iterator<Item = &str> {
    line.split([',', ';', '\t']).map(|cell| cell.trim().trim_matches('"'))
}

fn is_number(text: &str) -> bool {
    text.trim().parse::<f64>().is_ok()
}

/// Every string and inner key, however deep, since a prompt may be a list of messages.
fn strings(row: &Row) -> Vec<&str> {
    let mut pending: Vec<&Value> = row.cells.iter().map(|(_, value)| value).collect();
    let mut strings = Vec::new();
    while let Some(value) = pending.pop() {
        match value {
            Value::String(text) => strings.push(text.as_str()),
            Value::Array(items) => pending.extend(items),
            Value::Object(members) => {
                strings.extend(members.keys().map(String::as_str));
                pending.extend(members.values());
            }
            _ => {}
        }
    }
    strings
}
