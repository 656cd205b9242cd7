//! A judge's answers, as the label columns of a session hold them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::evidence::Evidence;
use crate::analysis::Row;

pub const MODEL: &str = "_model";
pub const RUBRIC: &str = "_rubric";
/// The columns beside an answer's own have its name, and one of these.
pub const SUFFIXES: [&str; 8] = ["_reason", "_error", MODEL, RUBRIC, "_quotes", "_quotes_dropped", "_seen", "_parts"];

/// What a judge answered about a session.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Judgement {
    /// The column, such as `label_hacked`.
    pub column: String,
    /// The answer. It is null if the judge gave none.
    pub answer: Value,
    /// The judge's reason, or why there is no answer.
    pub reason: Option<String>,
    /// The model.
    pub model: Option<String>,
    /// The share of the transcript that it saw.
    pub seen: Option<f64>,
    /// The passages that it quoted, and that are in the transcript.
    pub quotes: Vec<Quote>,
}

/// A passage of a transcript, and the event that has it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Quote {
    /// The passage, masked as the judge saw it.
    pub text: String,
    /// The event.
    #[serde(flatten)]
    pub source: Evidence,
}

/// The judged columns among some names.
pub fn judged_columns<'a>(names: impl IntoIterator<Item = &'a str>) -> impl Iterator<Item = &'a str> {
    names.into_iter().filter(|name| name.starts_with("label_")).filter_map(|name| name.strip_suffix(RUBRIC))
}

/// Those that one row of `sessions` has.
pub fn in_row(row: &Row) -> Vec<Judgement> {
    let judgement = |column: &str| {
        let cell = |suffix: &str| row.get(&format!("{column}{suffix}"));
        let text = |suffix: &str| cell(suffix)?.as_str().map(String::from);
        text(RUBRIC)?;
        Some(Judgement {
            column: column.into(),
            answer: cell("")?.clone(),
            reason: text("_reason"),
            model: text(MODEL),
            seen: cell("_seen").and_then(Value::as_f64),
            quotes: text("_quotes").and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default(),
        })
    };
    judged_columns(row.keys().map(String::as_str)).filter_map(judgement).collect()
}
