//! The sessions behind a number: paged, sorted and searched.

use itertools::Itertools;
use minijinja::{Value, context};
use polars::prelude::*;

use super::{Page, judges};
use crate::analysis::columns::tables::{names_in, sort_key};
use crate::analysis::frame::{FrameExt, rows};
use crate::analysis::stats::browse::figures;
use crate::analysis::{Rule, Verdicts};
use crate::error::{Error, Result};
use crate::report::html::audit::rows::{title, written};
use crate::view::state::own_text;
use crate::wording::{capitalised, counted, plural, preview};

const PAGE_SIZE: usize = 50;

/// The rows that an address chooses, and the words for what they have in common.
#[derive(Default)]
pub struct Chosen {
    pub rows: Vec<usize>,
    which: Vec<String>,
}

impl Chosen {
    fn keep(&mut self, which: impl Into<String>, is_kept: impl Fn(usize) -> bool) {
        self.rows.retain(|row| is_kept(*row));
        self.which.push(which.into());
    }

    fn keep_true(&mut self, which: impl Into<String>, flags: &BooleanChunked) {
        let flags = flags.rechunk();
        let flags = flags.downcast_as_array();
        self.keep(which, |row| flags.get(row) == Some(true));
    }
}

/// In the order of the address's `sort`.
pub fn choose(page: &Page) -> Result<Chosen> {
    let (state, judged) = (&page.state, &page.judged);
    let mut chosen = Chosen { rows: (0..judged.strata.len()).collect(), which: Vec::new() };
    if let Some(show) = state.get("show") {
        keep_shown(page, show, &mut chosen)?;
    }
    if let Some(address) = state.get("task_of") {
        let task = judged.text("task", judged.row_of(address)?).unwrap_or_default();
        chosen.keep_true(
            format!("of the task {}", preview(task, 80)),
            &judged.frame().column("task")?.str()?.equal(task),
        );
    }
    if let Some(rating) = state.get("rated") {
        let ratings = page.ratings()?;
        let fits = |is_good: bool| rating == "any" || is_good == (rating == "good");
        let which = if rating == "any" { "rated".into() } else { format!("rated {rating}") };
        chosen.keep(which, |row| ratings.get(&row).and_then(|it| it.is_good).is_some_and(fits));
    }
    if let Some(column) = state.get("disagree") {
        let yes_is_good = state.get("yes") == Some("good");
        let both: foldhash::HashMap<usize, bool> = judges::compared(page, column)?.into_iter().collect();
        chosen.keep(format!("where {column} and the rating disagree"), |row| both.get(&row) == Some(&!yes_is_good));
    }
    if let Some(condition) = state.get("where") {
        chosen.keep_true(
            format!("with {condition}"),
            Rule::custom(condition, condition)?.evaluate(judged.frame())?.bool()?,
        );
    }
    if let Some(words) = searched_words(page) {
        chosen.keep_true(format!("holding “{words}”"), &*page.workbench.holding(words)?);
    }
    if let Some(key) = state.get("sort") {
        let key = sort_key(key, &[names_in(judged.frame()), vec!["dropped_by"]].concat())?;
        let sorted = judged.take(&chosen.rows, [key.trim_start_matches('-')])?.lazy().order_by(&[&key]).collect()?;
        chosen.rows = sorted.column("unit")?.i64()?.into_no_null_iter().map(|unit| unit as usize).collect();
    }
    Ok(chosen)
}

/// A search is for a whole phrase, so quotes around it are no part of it.
pub fn searched_words<'a>(page: &'a Page) -> Option<&'a str> {
    let typed = page.state.get("q")?;
    Some(typed.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(typed))
}

fn keep_shown(page: &Page, show: &str, chosen: &mut Chosen) -> Result<()> {
    let judged = &page.judged;
    if show == "passed" {
        chosen.keep("passing", |row| judged.passes(row));
    } else if let "gained" | "lost" = show {
        let before = page.state.before.as_ref().map(|draft| page.workbench.judge(draft)).transpose()?;
        let when = if before.is_some() { "the last change" } else { "the start" };
        let earlier = before.map_or_else(|| page.workbench.first.clone(), |(before, _)| before);
        let passes = show == "gained";
        let which = format!("{} since {when}", if passes { "passing" } else { "dropped" });
        chosen.keep(which, |row| judged.passes(row) == passes && earlier.passes(row) != passes);
    } else {
        let name = page.state.get("by").unwrap_or_default();
        let (index, name) = (judged.verdicts.index_of(name)?, preview(name, 80));
        let stratum = |row: usize| judged.strata[row] as usize;
        match show {
            "entered" => chosen.keep(format!("reaching {name}"), |row| stratum(row) >= index),
            "left" => chosen.keep(format!("left after {name}"), |row| stratum(row) > index),
            "dropped" | "unknown" => chosen.keep(format!("dropped by {name}"), |row| stratum(row) == index),
            _ => return Err(Error::usage(format!("there is no list `{show}`"))),
        }
        if show == "unknown" {
            chosen.keep_true("which cannot tell", &judged.frame().column(&Verdicts::column(index))?.is_null());
        }
    }
    Ok(())
}

pub fn draw(page: &Page) -> Result<String> {
    let (state, judged) = (&page.state, &page.judged);
    let (Chosen { rows: all, which }, mistake) = match choose(page) {
        Ok(chosen) => (chosen, None),
        Err(error) => (Chosen::default(), Some(error.with_its_hint())),
    };
    let (start, paging) = page.paging("sessions", all.len(), PAGE_SIZE);
    let (shown, ratings) = (&all[start..all.len().min(start + PAGE_SIZE)], page.ratings()?);
    let figures = figures::choose(judged.frame(), &judged.verdicts)?;
    // The task is a row's title.
    let figures = figures.into_iter().filter(|figure| figure.column != "task").collect_vec();
    let cells = rows(judged.take(shown, figures.iter().map(|figure| figure.column.as_str()))?);
    let lines = shown.iter().zip(cells).map(|(row, cells)| {
        let cell = |figure| context! { title => title(figure), is_numeric => figure.is_numeric, text => written(figure, &cells[&figure.column]) };
        context! {
            title => page.title_of(*row),
            id => judged.text("session_id", *row),
            href => state.link_changing("session", &[("id", &judged.address(*row))]),
            dropped_by => judged.dropped_by(*row).map(|rule| preview(rule, 40)),
            is_good => ratings.get(row).and_then(|rating| rating.is_good),
            cells => figures.iter().map(cell).collect::<Value>(),
        }
    });
    let own = [
        (capitalised(page.noun()), if page.has_tasks() { "task" } else { "first_prompt" }),
        ("Verdict".into(), "dropped_by"),
    ];
    let headers = own.into_iter().map(|(title, column)| header(page, &title, column, false));
    let headers = headers.chain(figures.iter().map(|it| header(page, &title(it), &it.column, it.is_numeric)));
    let content = context! {
        heading => format!("{} {}", counted(all.len(), page.noun()), which.join(", ")),
        everything => (!which.is_empty()).then(|| state.link("sessions", &[])),
        headers => headers.collect::<Value>(),
        lines => lines.collect::<Value>(),
        mistake,
        paging,
        ..search_fields(page)
    };
    page.render("sessions.html", &capitalised(&plural(page.noun())), content)
}

pub fn search_fields(page: &Page) -> Value {
    let [words, condition] = ["q", "where"].map(|key| own_text(page.state.get(key).unwrap_or_default()));
    context! { words, condition }
}

fn header(page: &Page, title: &str, column: &str, is_numeric: bool) -> Value {
    let (sort, downwards) = (page.state.get("sort"), format!("-{column}"));
    // Whoever sorts by a number is mostly after the highest.
    let [first, second] = if is_numeric { [&downwards, column] } else { [column, &downwards] };
    let next = if sort == Some(first) { second } else { first };
    let order = [(column, "ascending"), (&downwards, "descending")].into_iter().find(|(key, _)| sort == Some(key));
    let href = page.state.link_changing("sessions", &[("sort", next), ("page", "")]);
    context! { title, is_numeric, href, order => order.map(|(_, order)| order) }
}
