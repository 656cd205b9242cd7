//! The first page: the rules, what they keep, what the last change did, and how they do against the ratings.

use std::sync::Arc;

use itertools::Itertools;
use minijinja::{Value, context};

use super::{Page, judges, rules};
use crate::analysis::columns::tables::names_in;
use crate::analysis::stats::against::Against;
use crate::analysis::stats::strata::Rating;
use crate::error::Result;
use crate::report::Document;
use crate::report::documents::quality;
use crate::report::html::page::input_words;
use crate::view::state::own_text;
use crate::view::workbench::Judged;
use crate::wording::{counted, grouped, percent, plural, preview};

const MOST_TASKS_NAMED: usize = 8;

pub fn draw(page: &Page) -> Result<String> {
    let (judged, first) = (&page.judged, &page.workbench.first);
    let (all, passed) = (judged.strata.len() as u64, judged.verdicts.passed()?);
    let before = page.state.before.as_ref().map(|draft| page.workbench.judge(draft)).transpose()?;
    let before = before.map(|(before, _)| before).filter(|before| !Arc::ptr_eq(before, first));
    let changes = [before.as_ref().map(|it| (it, "change", "the last change")), Some((first, "start", "the start"))];
    let changes = changes.into_iter().flatten().filter(|(earlier, ..)| !Arc::ptr_eq(earlier, judged));
    let inputs = input_words(&page.workbench.corpus.reading());
    let flags = [page.options.command_flags.clone(), judged.filter.flags()].concat();
    let content = context! {
        rules => rules::all(page)?,
        columns => first_rules(page),
        units => plural(page.noun()),
        all => page.count(all, &[]),
        passed => page.count(passed, &[("show", "passed")]),
        share => percent(passed, all),
        flips => changes.map(|(earlier, since, when)| flips(page, earlier, since, when)).collect::<Value>(),
        tasks => page.has_tasks().then(|| tasks(page)).transpose()?,
        ratings => ratings(page)?,
        judges => judges::against_ratings(page)?,
        rate => page.state.link("rate", &[]),
        command => own_text(&format!("sessift filter {inputs} {}", flags.join(" "))),
        profile => page.options.profile.display().to_string(),
    };
    page.render("filter.html", "Filter", content)
}

/// For each column that has values, a rule to start from.
fn first_rules(page: &Page) -> Vec<[String; 2]> {
    let frame = page.judged.frame();
    let first_rule = |name: &str| {
        let column = frame.column(name).ok().filter(|column| column.null_count() < column.len())?;
        let rule = match column.dtype() {
            kind if kind.is_bool() => name.into(),
            kind if kind.is_primitive_numeric() => format!("{name} >= 0"),
            _ => format!("{name} IS NOT NULL"),
        };
        Some([name.into(), rule])
    };
    names_in(frame).into_iter().sorted().filter_map(first_rule).collect()
}

fn flips(page: &Page, earlier: &Judged, since: &str, when: &str) -> Value {
    let mut flipped = [0; 2];
    for row in (0..earlier.strata.len()).filter(|row| earlier.passes(*row) != page.judged.passes(*row)) {
        flipped[usize::from(earlier.passes(row))] += 1;
    }
    let count = |sessions, show| page.count(sessions, &[("show", show), ("since", since)]);
    context! { when, gained => count(flipped[0], "gained"), lost => count(flipped[1], "lost") }
}

fn tasks(page: &Page) -> Result<Value> {
    let (all, lost) = page.judged.lost_tasks()?;
    let named = lost.iter().take(MOST_TASKS_NAMED).map(|row| {
        let href = page.state.link("sessions", &[("task_of", &page.judged.address(*row))]);
        context! { text => preview(page.judged.text("task", *row).unwrap_or_default(), 40), href }
    });
    let link = |count: usize, show| {
        context! { text => grouped(count), href => (count > 0).then(|| page.state.link("tasks", &[("only", show)])) }
    };
    Ok(context! {
        all => link(all, ""),
        lost => link(lost.len(), "lost"),
        named => named.collect::<Value>(),
        has_more => lost.len() > MOST_TASKS_NAMED,
    })
}

fn ratings(page: &Page) -> Result<Option<Value>> {
    let judged = &page.judged;
    let rated = page.ratings()?.into_iter().sorted_by_key(|(row, _)| *row);
    let rated = rated.filter_map(|(row, it)| {
        Some(Rating { stratum: judged.strata[row] as usize, is_good: it.is_good?, weight: it.weight })
    });
    let rated = rated.collect_vec();
    if rated.is_empty() {
        return Ok(None);
    }
    let against = Against::of_ratings("label_good".into(), &rated, &judged.verdicts, &mut judged.cascade.clone())?;
    let strata = against.estimated.strata.iter().filter(|stratum| stratum.sessions > 0).map(|stratum| {
        let (show, by) = stratum.rule.as_deref().map_or(("passed", ""), |rule| ("dropped", rule));
        let count = |sessions, rated| page.count(sessions, &[("show", show), ("by", by), ("rated", rated)]);
        let [good_in_all, bad_in_all] = quality::good_and_bad_in_all(stratum);
        context! {
            rule => stratum.rule.as_ref().map(|rule| preview(rule, 60)),
            sessions => count(stratum.sessions, ""),
            good => count(stratum.good, "good"),
            bad => count(stratum.bad, "bad"),
            good_in_all,
            bad_in_all,
        }
    });
    let mut estimates = Document::default();
    quality::estimates(&mut estimates, &against);
    Ok(Some(context! {
        count => counted(rated.len(), "rating"),
        href => page.state.link("sessions", &[("rated", "any")]),
        file => page.options.ratings.display().to_string(),
        strata => strata.collect::<Value>(),
        estimates,
    }))
}
