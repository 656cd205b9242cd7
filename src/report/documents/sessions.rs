//! The table of `sessions`, with the few columns that tell these sessions apart.

use itertools::Itertools;
use serde::Deserialize;

use crate::analysis::Row;
use crate::analysis::filter::listing::SessionList;
use crate::analysis::frame::typed;
use crate::analysis::providers::scores::SCORES;
use crate::error::Result;
use crate::report::Table;
use crate::report::text::{LONGEST_ID, WIDTH};
use crate::wording::{cost, duration, grouped, preview};

/// No column of text is cut shorter than this, even if a row must then wrap.
const NARROWEST: usize = 12;

#[derive(Deserialize)]
struct Session {
    session_id: String,
    session_type: String,
    events: i64,
    worker_spawns: i64,
    reviews: Option<i64>,
    duration_ms: Option<i64>,
    dropped_by: Option<String>,
    test_reason: Option<String>,
    run: Option<String>,
    task: Option<String>,
    outcome: Option<String>,
    name: Option<String>,
    first_prompt: Option<String>,
    start_time: Option<String>,
    cost_usd: Option<f64>,
    priced_cost_usd: Option<f64>,
}

/// A column's title, and its cell for a session.
type Column = (&'static str, fn(&Session) -> Option<String>);

const PROMPT: Column = ("Prompt", |it| it.first_prompt.clone().or(it.name.clone()));
const DATE: Column = ("#Date", |it| Some(it.start_time.as_ref()?.get(..10)?.into()));
const COST: Column = (">Cost", |it| it.priced_cost_usd.or(it.cost_usd).map(|_| cost(it.cost_usd, it.priced_cost_usd)));
const RUN: Column = ("Run", |it| it.run.clone());
const TASK: Column = ("Task", |it| it.task.clone());
const OUTCOME: Column = ("#Outcome", |it| it.outcome.clone());
const VERDICT: Column = ("Verdict", |it| {
    let residue = it.test_reason.as_ref().map(|reason| format!(" (test: {reason})")).unwrap_or_default();
    Some(format!("{}{residue}", it.dropped_by.as_deref().unwrap_or("passed")))
});

fn of_swarms(infer_reviews: bool) -> Vec<Column> {
    vec![
        ("#Type", |it| Some(it.session_type.clone())),
        (">Events", |it| Some(grouped(it.events))),
        (">Spawns", |it| Some(grouped(it.worker_spawns))),
        (if infer_reviews { ">Reviews (inferred too)" } else { ">Reviews" }, |it| it.reviews.map(grouped)),
        (">Duration", |it| it.duration_ms.map(duration)),
    ]
}

pub fn table(list: &SessionList, rows: impl Iterator<Item = Row>) -> Result<Table> {
    let (mut sessions, mut scores): (Vec<Session>, Vec<Vec<String>>) = Default::default();
    for row in rows {
        let score = |name: &&str| row[*name].as_f64().map_or("-".into(), |score| format!("{score:.2}"));
        scores.push(SCORES.iter().filter(|_| list.has_scores).map(score).collect());
        sessions.push(typed(&row)?);
    }
    let is_filled = |(_, cell): &Column| sessions.iter().any(|session| cell(session).is_some());
    let mut columns = match list {
        _ if list.has_scores => Vec::new(),
        _ if list.is_about_swarms => of_swarms(list.infer_reviews),
        // The attempts of a benchmark open with its template, and those of a data set often have no task.
        _ if list.is_of_attempts && is_filled(&TASK) => [RUN, TASK, OUTCOME].into_iter().filter(is_filled).collect(),
        _ if list.is_of_attempts => [RUN, OUTCOME, PROMPT].into_iter().filter(is_filled).collect(),
        _ => [DATE, COST, PROMPT].into_iter().filter(is_filled).collect(),
    };
    // A UUID takes the room of a duration.
    let has_long_ids = sessions.iter().any(|session| session.session_id.len() > 32);
    columns.retain(|(title, _)| *title != ">Duration" || !has_long_ids);
    columns.extend((list.has_rules || list.is_about_swarms).then_some(VERDICT));

    let of_scores = SCORES.iter().filter(|_| list.has_scores).map(|score| score.replace("score_", ">"));
    let titles = ["#Session".into()].into_iter().chain(of_scores).chain(columns.iter().map(|it| it.0.into()));
    let lines = sessions.iter().zip(scores).map(|(session, scores)| {
        let cells = columns.iter().map(|(_, cell)| cell(session).unwrap_or("-".into()));
        [session.session_id.clone()].into_iter().chain(scores).chain(cells).collect_vec()
    });
    let mut table = Table::new(titles, lines);
    if !list.is_about_swarms {
        fit_on_one_line(&mut table);
    }
    Ok(table)
}

/// Cuts the columns of text to the room that the ids and the numbers leave.
fn fit_on_one_line(Table { columns, rows }: &mut Table) {
    let width = |place: usize| {
        let cells = rows.iter().map(|row| &row[place]).chain([&columns[place].title]);
        cells.map(|cell| cell.chars().count()).filter(|width| place > 0 || *width <= LONGEST_ID).max().unwrap_or(0)
    };
    let (fixed, flexible): (Vec<usize>, Vec<usize>) =
        (0..columns.len()).partition(|place| columns[*place].is_id || columns[*place].is_numeric);
    let mut room = WIDTH.saturating_sub(fixed.into_iter().map(width).sum::<usize>() + 2 * (columns.len() - 1));
    let narrowest_first = flexible.into_iter().map(|place| (width(place), place)).sorted().collect_vec();
    for (rank, (wanted, place)) in narrowest_first.iter().enumerate() {
        let given = (room / (narrowest_first.len() - rank)).max(NARROWEST).min(*wanted);
        room = room.saturating_sub(given);
        let is_name = [RUN.0, TASK.0].contains(&columns[*place].title.as_str());
        for cell in rows.iter_mut().map(|row| &mut row[*place]) {
            *cell = if is_name { without_middle(cell, given) } else { preview(cell, given) };
        }
    }
}

/// Runs and tasks often differ only at their ends. The row was masked whole, so a cut leaves no half of a credential.
fn without_middle(name: &str, most: usize) -> String {
    let letters = name.chars().collect_vec();
    if letters.len() <= most {
        return name.into();
    }
    let (start, end) = (&letters[..(most - 1) / 2], &letters[letters.len() - most / 2..]);
    start.iter().chain(&['…']).chain(end).collect()
}
