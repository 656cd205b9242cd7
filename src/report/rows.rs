//! Lists of rows, written as they come.

use std::io::Write;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

use super::{Table, escape};
use crate::analysis::Row;
use crate::analysis::filter::listing::SessionList;
use crate::analysis::frame::typed;
use crate::analysis::providers::scores::SCORES;
use crate::error::Result;
use crate::wording::{duration, grouped, preview};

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
    Table::new(titles, rows.iter().map(|row| row.values().map(|value| preview(&cell(value), 300)).collect_vec()))
}

/// The columns of `sessions` that a user chose, with fractions cut to what a person reads.
pub fn chosen_table(columns: &[&str], rows: impl Iterator<Item = Row>) -> Table {
    let rounded = |value: Value| match value.as_f64().filter(|_| value.is_f64()) {
        Some(number) => ((number * 1e4).round() / 1e4).into(),
        None => value,
    };
    table(columns, rows.map(|row| row.into_iter().map(|(name, value)| (name, rounded(value))).collect()))
}

/// The columns of `sessions` that fit a terminal.
#[derive(Deserialize)]
struct ShortRow {
    session_id: String,
    session_type: String,
    events: i64,
    worker_spawns: i64,
    reviews: Option<i64>,
    duration_ms: Option<i64>,
    dropped_by: Option<String>,
    test_reason: Option<String>,
    task: Option<String>,
    score: Option<f64>,
    ending: Option<String>,
    tool_calls: Option<i64>,
    output_tokens: Option<i64>,
}

impl ShortRow {
    fn counts(&self) -> [String; 5] {
        let (reviews, length) =
            (self.reviews.map_or("-".into(), grouped), self.duration_ms.map_or("-".into(), duration));
        [self.session_type.clone(), grouped(self.events), grouped(self.worker_spawns), reviews, length]
    }

    fn as_attempt(&self) -> [String; 5] {
        let [calls, tokens] = [self.tool_calls, self.output_tokens].map(|count| count.map(grouped));
        let (task, score) =
            (self.task.as_ref().map(|task| preview(task, 22)), self.score.map(|score| format!("{score:.2}")));
        [task, score, self.ending.clone(), calls, tokens].map(|cell| cell.unwrap_or("-".into()))
    }

    fn verdict(&self) -> String {
        let residue = self.test_reason.as_ref().map(|reason| format!(" (test: {reason})")).unwrap_or_default();
        format!("{}{residue}", self.dropped_by.as_deref().unwrap_or("passed"))
    }
}

/// Scores, if there are any, take the place of the counts. An id that is cut is still a prefix that `explain` takes.
pub fn sessions_table(list: &SessionList, rows: impl Iterator<Item = Row>) -> Result<Table> {
    let reviews = if list.infer_reviews { ">Reviews (inferred too)" } else { ">Reviews" };
    let titles = match list.has_scores {
        true => SCORES.map(|score| score.replace("score_", ">")),
        false if list.is_of_attempts => ["Task", ">Score", "Ending", ">Calls", ">Output"].map(String::from),
        false => ["Type", ">Events", ">Spawns", reviews, ">Duration"].map(String::from),
    };
    let mut lines = Vec::new();
    for row in rows {
        let session: ShortRow = typed(&row)?;
        let score = |name| row.get(name).and_then(Value::as_f64).map_or("-".into(), |score| format!("{score:.2}"));
        let figures = match list.has_scores {
            true => SCORES.map(score),
            false if list.is_of_attempts => session.as_attempt(),
            false => session.counts(),
        };
        lines.push([&[preview(&session.session_id, 30)], &figures[..], &[session.verdict()]].concat());
    }
    Ok(Table::new([&["Session".into()], &titles[..], &["Verdict".into()]].concat(), lines))
}
