//! The tasks of a run as a document.

use itertools::Itertools;
use serde_json::Value;

use crate::analysis::Row;
use crate::analysis::stats::scoring::{ALWAYS_SOLVED, BROKEN, NEVER_SOLVED, TaskList};
use crate::report::rows::cell;
use crate::report::{Document, Table};
use crate::wording::{capitalised, counted, grouped, preview};

/// `rows` are those of `tasks`, with their credentials masked.
pub fn document(tasks: &TaskList, rows: &[Row]) -> Document {
    let noun = if tasks.by.is_empty() { "task" } else { "row" };
    let listed = match rows.len() {
        all if all == tasks.all_rows => counted(all, noun),
        some => format!("{} of {}", grouped(some), counted(tasks.all_rows, noun)),
    };
    let flagged = |flag: &str| rows.iter().filter(|row| row["flag"] == flag).count();
    let is_mixed = |row: &&Row| row["flag"].is_null() && row["success_rate"].is_number();
    let kinds = [
        (flagged(BROKEN), "broken"),
        (flagged(NEVER_SOLVED), "never solved"),
        (rows.iter().filter(is_mixed).count(), "sometimes solved"),
        (flagged(ALWAYS_SOLVED), "always solved"),
    ];
    let kinds = kinds
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, kind)| format!("{} {kind}", grouped(count)))
        .join(", ");
    let mut document =
        Document::new(if kinds.is_empty() { format!("{listed}.") } else { format!("{listed}: {kinds}.") });

    let names = ["task"].into_iter().chain(tasks.by.iter().map(String::as_str)).collect_vec();
    let figures = [">Attempts", ">Successes", ">Rate", ">Unverified", "Flag"].map(String::from);
    let line = |row: &Row| {
        let count = |name: &str| grouped(row[name].as_u64().unwrap_or(0));
        let rate = row["success_rate"].as_f64().map_or("-".into(), |rate| format!("{rate:.2}"));
        let name = |value: &Value| if value.is_null() { "(none)".into() } else { preview(&cell(value), 60) };
        let figures = [count("attempts"), count("successes"), rate, count("unverified"), cell(&row["flag"])];
        names.iter().map(|column| name(&row[*column])).chain(figures).collect_vec()
    };
    document.table(Table::new(
        names.iter().map(|name| capitalised(name)).chain(figures).collect_vec(),
        rows.iter().map(line),
    ));
    if flagged(BROKEN) == tasks.all_rows && tasks.all_rows > 1 {
        document
            .text("No attempt at any task was verified, so the run may not have been graded. Give its reports too.");
    } else if flagged(BROKEN) > 0 {
        document.text("A task is broken if no attempt was verified: the verifier did not run, or gave no score.");
    }
    tasks.notes.iter().for_each(|note| document.text(note.to_string()));
    document
}
