//! Lists of rows, written as they come.

use std::io::Write;

use itertools::Itertools;
use serde_json::Value;

use super::Table;
use crate::analysis::Row;
use crate::error::Result;
use crate::escape;
use crate::wording::preview;

pub fn write_jsonl(out: &mut dyn Write, mut rows: impl Iterator<Item = Row>) -> Result<()> {
    rows.try_for_each(|row| Ok(writeln!(out, "{}", escape::json(&serde_json::to_string(&row)?))?))
}

/// A JSON array with one row a line.
pub fn write_json(out: &mut dyn Write, rows: impl Iterator<Item = Row>) -> Result<()> {
    write!(out, "[")?;
    for (index, row) in rows.enumerate() {
        write!(out, "{}\n{}", if index == 0 { "" } else { "," }, escape::json(&serde_json::to_string(&row)?))?;
    }
    Ok(writeln!(out, "\n]")?)
}

pub fn write_csv(out: &mut dyn Write, columns: &[String], rows: impl Iterator<Item = Row>) -> Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    let mut write = |cells: Vec<String>| {
        writer.write_record(cells).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => std::io::Error::other(format!("{other:?}")),
        })
    };
    write(columns.iter().map(|column| escape::csv(column).into()).collect())?;
    for row in rows {
        write(
            row.values()
                .map(|value| if value.is_number() { value.to_string() } else { escape::csv(&cell(value)).into() })
                .collect(),
        )?;
    }
    Ok(writer.flush()?)
}

pub fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(cell).join("; "),
        other => other.to_string(),
    }
}

/// Any rows as a table, with long text cut.
pub fn table(columns: &[&str], rows: impl Iterator<Item = Row>) -> Table {
    let rows = rows.collect_vec();
    let is_numeric = |place: usize| rows.iter().any(|row| row.values().nth(place).is_some_and(Value::is_number));
    let titles = columns
        .iter()
        .enumerate()
        .map(|(place, column)| format!("{}{column}", if is_numeric(place) { ">" } else { "" }));
    let cells = rows.iter().map(|row| row.values().map(|value| preview(&cell(value), 300)).collect_vec());
    let mut table = Table::new(titles, cells);
    for (column, name) in table.columns.iter_mut().zip(columns) {
        (column.title, column.is_id) = ((*name).into(), *name == "session_id");
    }
    table
}

/// The columns of `sessions` that a user chose, with fractions cut to what a person reads.
pub fn chosen_table(columns: &[&str], rows: impl Iterator<Item = Row>) -> Table {
    let rounded = |value: Value| match value.as_f64().filter(|_| value.is_f64()) {
        Some(number) => ((number * 1e4).round() / 1e4).into(),
        None => value,
    };
    table(columns, rows.map(|row| row.into_iter().map(|(name, value)| (name, rounded(value))).collect()))
}
