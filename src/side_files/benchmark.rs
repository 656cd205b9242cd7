//! The task ids and texts of a benchmark, from a list with one a line or from a table.

use std::path::Path;

use serde_json::Value;

use super::cells;
use super::shapes::KEY;
use super::table::{self, Content, Row};
use crate::analysis::filter::overlap::Benchmark;
use crate::error::Result;
use crate::model::column_name;

const IDS: [&str; 9] = ["task", "task_id", "instance_id", "task_name", "problem_id", "question_id", "id", "name", KEY];

pub fn read_benchmark(path: &Path) -> Result<Benchmark> {
    let mut benchmark = Benchmark::new(std::path::absolute(path)?);
    let rows = match table::read(path, &IDS)? {
        Content::Rows(rows) => rows,
        Content::Text(text) => {
            // A list has no header, so every line is taken as it stands, too.
            let lines = text.replace("\r\n", "\n");
            let lines = lines.split(['\n', '\r']).map(|line| line.trim().trim_matches('"'));
            for (number, line) in (1..).zip(lines.clone()) {
                let cells = line
                    .split([',', ';', '\t'])
                    .map(|cell| cell.trim().trim_matches('"'))
                    .filter(|cell| !is_number(cell));
                benchmark.add(
                    format!("{}:{number}", path.display()),
                    cells.chain([line]).map(Into::into),
                    [line].into_iter(),
                );
            }
            let header =
                lines.take(1).flat_map(|line| line.split([',', ';', '\t'])).map(column_name).collect::<Vec<_>>();
            match table::delimited(path, &text, &IDS) {
                rows if header.iter().any(|name| name != KEY && IDS.contains(&name.as_str())) => rows?,
                rows if table::has_extension(path, &["csv", "tsv"]) => rows.unwrap_or_default(),
                _ => Vec::new(),
            }
        }
    };
    for row in &rows {
        let strings = strings(row);
        // An answer or a level can be a number too, so a number is an id only in a column of ids.
        let named = row.cells.iter().filter(|(name, value)| IDS.contains(&name.as_str()) && !value.is_null());
        let others = strings.iter().filter(|text| !is_number(text)).map(|text| text.trim().to_owned());
        // A single word is a label, and no text.
        let texts = strings.iter().copied().filter(|text| text.contains(char::is_whitespace) || !text.is_ascii());
        benchmark.add(row.place.clone(), named.map(|(_, value)| cells::key(value)).chain(others), texts);
    }
    Ok(benchmark)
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
