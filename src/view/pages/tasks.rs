//! The grid of tasks by attempts.

use itertools::Itertools;
use minijinja::{Value, context};
use polars::prelude::{IntoLazy, NamedFrom, Series, SortOptions, col};
use serde::Deserialize;

use super::{Page, sessions};
use crate::analysis::frame::{is_among, rows, typed};
use crate::error::Result;
use crate::report::html::scores::grid::{MOST_GROUPS, outcome_class};
use crate::wording::{counted, grouped, preview};

const PAGE_SIZE: usize = 100;
const MOST_SQUARES_OF_A_TASK: usize = 120;

#[derive(Deserialize)]
struct Attempt {
    unit: usize,
    task: String,
    run: Option<String>,
    outcome: Option<String>,
    score: Option<f64>,
    success: Option<bool>,
}

pub fn draw(page: &Page) -> Result<String> {
    let judged = &page.judged;
    let shows_lost = page.state.get("only") == Some("lost");
    let chosen = sessions::choose(page)?.rows;
    let mut tasks = judged.take(&chosen, ["task"])?;
    if shows_lost {
        let lost = judged.take(&judged.lost_tasks()?.1, ["task"])?.column("task")?.as_materialized_series().clone();
        tasks = tasks.lazy().filter(is_among("task", lost)).collect()?;
    }
    let tasks = tasks.column("task")?.drop_nulls().unique()?.sort(SortOptions::default())?;
    let (start, paging) = page.paging("tasks", tasks.len(), PAGE_SIZE);
    let shown = tasks.str()?.iter().flatten().skip(start).take(PAGE_SIZE).collect_vec();
    // A worker is no attempt of its own.
    let found = judged.rows_where(is_among("task", Series::new("tasks".into(), &shown)).and(col("is_child").not()))?;
    let found = rows(judged.take(&found, ["task", "run", "outcome", "score", "success"])?);
    let attempts: Vec<Attempt> = found.map(|row| typed(&row)).try_collect()?;

    let runs = attempts.iter().map(|attempt| attempt.run.as_deref()).unique().sorted().collect_vec();
    let runs = (runs.len() <= MOST_GROUPS).then_some(runs);
    let by_task = attempts.iter().into_group_map_by(|attempt| attempt.task.as_str());
    let lines = shown.iter().filter_map(|task| Some(line(page, by_task.get(task)?, runs.as_deref())));
    let groups = runs
        .as_ref()
        .map_or(vec!["all runs".into()], |runs| runs.iter().map(|run| preview(run.unwrap_or("no run"), 60)).collect());
    let content = context! {
        heading => format!("{}{}", counted(tasks.len(), "task"), if shows_lost { " of which nothing passes" } else { "" }),
        grid => context! { groups, rows => lines.collect::<Value>(), is_paged => true },
        paging,
        ..sessions::search_fields(page)
    };
    page.render("tasks.html", "Tasks", content)
}

/// `runs` are the columns. Without them there is one for all.
fn line(page: &Page, attempts: &[&Attempt], runs: Option<&[Option<&str>]>) -> Value {
    let address = |attempt: &Attempt| page.judged.address(attempt.unit);
    let mut cells = vec![Vec::new(); runs.map_or(1, <[_]>::len)];
    for attempt in attempts.iter().take(MOST_SQUARES_OF_A_TASK) {
        let verdict = page.judged.dropped_by(attempt.unit).map_or("passes".into(), |rule| format!("dropped by {rule}"));
        let column = runs.and_then(|runs| runs.iter().position(|run| *run == attempt.run.as_deref()));
        cells[column.unwrap_or(0)].push(context! {
            outcome => outcome_class(attempt.score, attempt.success, attempt.outcome.as_deref()),
            is_dropped => !page.judged.passes(attempt.unit),
            title => format!("{}, {verdict}", attempt.outcome.as_deref().unwrap_or("no outcome")),
            href => page.link_to_session(attempt.unit),
        });
    }
    let list = page.state.link("sessions", &[("task_of", &address(attempts[0]))]);
    let mut links = vec![(format!("list {}", grouped(attempts.len())), list)];
    let score = |attempt: &Attempt| attempt.score.unwrap_or(f64::MIN);
    if let itertools::MinMaxResult::MinMax(worst, best) =
        attempts.iter().minmax_by(|a, b| score(a).total_cmp(&score(b)))
    {
        links.push(("compare".into(), page.state.link("compare", &[("a", &address(best)), ("b", &address(worst))])));
    }
    context! { task => preview(&attempts[0].task, 120), links, cells }
}
