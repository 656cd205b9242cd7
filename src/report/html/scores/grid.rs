//! The grid of tasks by attempts, and the card that each of its cells opens.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;

use super::charts::label;
use crate::analysis::findings::outline::Outline;
use crate::analysis::stats::scoring::{Attempt, MOST_ON_A_PAGE};
use crate::model::Text;
use crate::model::vocabulary::outcome;
use crate::report::documents::scores::Named;
use crate::report::short_path;
use crate::wording::{dollars, grouped, preview, shell_word};

pub const MOST_GROUPS: usize = 12;

#[derive(Serialize)]
pub struct Grid {
    groups: Vec<String>,
    rows: Vec<Line>,
    left_out: Option<String>,
}

#[derive(Serialize)]
struct Line {
    task: String,
    /// By group.
    cells: Vec<Vec<Cell>>,
}

#[derive(Serialize)]
struct Cell {
    number: usize,
    outcome: &'static str,
    title: String,
    facts: Vec<(&'static str, String)>,
    outline: Option<Arc<Outline>>,
    command: String,
}

impl Grid {
    pub fn new(groups: &[Named]) -> Self {
        let with_tasks = groups.iter().filter(|named| named.group.tasks > 0).collect_vec();
        // Groups that go by task would each have one row of a very wide grid.
        let is_merged = with_tasks.len() > MOST_GROUPS;
        let columns = if is_merged { 1 } else { with_tasks.len() };
        let mut by_task: BTreeMap<&str, Vec<Vec<&Attempt>>> = BTreeMap::new();
        for (column, named) in with_tasks.iter().enumerate() {
            for (task, attempt) in
                named.group.attempts.iter().filter_map(|attempt| Some((attempt.task.as_ref()?, attempt)))
            {
                by_task.entry(task).or_insert_with(|| vec![Vec::new(); columns])[column % columns].push(attempt);
            }
        }
        let all: usize = by_task.values().flatten().map(Vec::len).sum();
        let (mut numbers, mut rows) = (0..MOST_ON_A_PAGE, Vec::new());
        for (task, columns) in by_task {
            if numbers.is_empty() {
                break;
            }
            let cells = columns.into_iter().map(|attempts| {
                let in_order = attempts.into_iter().sorted_by_key(|attempt| (&attempt.run, attempt.number));
                in_order.zip(&mut numbers).map(|(attempt, number)| Cell::new(attempt, number)).collect()
            });
            rows.push(Line { task: preview(task, 120), cells: cells.collect() });
        }
        Self {
            groups: if is_merged { vec!["all groups".into()] } else { with_tasks.into_iter().map(label).collect() },
            rows,
            left_out: (all > MOST_ON_A_PAGE).then(|| grouped(all - MOST_ON_A_PAGE)),
        }
    }
}

impl Cell {
    fn new(attempt: &Attempt, number: usize) -> Self {
        let text = |text: &Option<Text>| text.as_deref().map(|text| preview(text, 300));
        let tokens = attempt
            .spend
            .input_tokens
            .zip(attempt.spend.output_tokens)
            .map(|(input, output)| format!("{} in, {} out", grouped(input), grouped(output)));
        let facts = [
            ("Run", text(&attempt.run)),
            ("Attempt", attempt.number.map(grouped)),
            ("Score", Some(attempt.score.map_or("none".into(), |score| score.to_string()))),
            ("Outcome", text(&attempt.outcome)),
            ("Ending", text(&attempt.ending)),
            ("Tool calls", attempt.tool_calls.map(grouped)),
            ("Tokens", tokens),
            ("Cost", attempt.spend.cost().map(dollars)),
            ("First prompt", text(&attempt.prompt)),
            ("Last reply", text(&attempt.answer)),
        ];
        let input = attempt.file.split("!/").next().unwrap_or_default();
        Self {
            number,
            outcome: outcome_class(attempt.score, attempt.success, attempt.outcome.as_deref()),
            outline: attempt.outline.clone(),
            title: preview(&format!("{} {}", attempt.source, attempt.session_id), 200),
            facts: facts.into_iter().filter_map(|(name, value)| Some((name, value?))).collect(),
            command: preview(
                &format!("sessift show {} {}", shell_word(&attempt.session_id), shell_word(short_path(input))),
                600,
            ),
        }
    }
}

/// How a square is drawn.
pub fn outcome_class(score: Option<f64>, success: Option<bool>, outcome: Option<&str>) -> &'static str {
    match score.filter(|_| outcome != Some(outcome::UNVERIFIED)) {
        None => "unscored",
        Some(_) if success == Some(true) => "success",
        Some(..=0.0 | 1.0..) if success.is_some() => "failure",
        Some(_) => "partial",
    }
}
