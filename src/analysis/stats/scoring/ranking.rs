//! Puts groups in order, and compares them on the tasks that they all have.

use std::cmp::Ordering;

use foldhash::HashSet;
use itertools::Itertools;
use polars::prelude::{IntoLazy, JoinType};

use super::attempts::Attempts;
use super::contrast::Paired;
use super::groups::GroupStats;
use crate::analysis::columns::tables::sort_key;
use crate::analysis::frame::FrameExt;
use crate::analysis::stats::overview::cost_notes;
use crate::analysis::{Note, Tables};
use crate::error::{Error, ErrorCode, Result};

type Figure = fn(&GroupStats) -> Option<f64>;

const FIGURES: [(&str, Figure); 11] = [
    ("sessions", |group| Some(group.sessions as f64)),
    ("tasks", |group| Some(group.tasks as f64)),
    ("scored", |group| Some(group.scored as f64)),
    ("successes", |group| group.successes.map(|count| count as f64)),
    ("mean", |group| group.mean),
    ("task_mean", |group| group.task_mean),
    ("stderr", |group| group.stderr),
    ("input_tokens", |group| group.input_tokens.map(|count| count as f64)),
    ("output_tokens", |group| group.output_tokens.map(|count| count as f64)),
    ("cost_usd", |group| group.cost_usd),
    ("cost_per_success", |group| group.cost_per_success),
];

/// What a group's own sessions cause, so that groups by one of these are expected to have different tasks.
const OF_RESULTS: [&str; 8] = ["task", "outcome", "success", "score", "ending", "submitted", "verifier_ran", "attempt"];

/// `ranks` has, for each column of `by`, each group's place in the order of that column's values.
pub fn sorted(
    groups: Vec<GroupStats>,
    keys: &[String],
    by: &[String],
    ranks: &[Vec<Option<f64>>],
) -> Result<Vec<GroupStats>> {
    let known = by.iter().map(String::as_str).chain(FIGURES.map(|(name, _)| name)).collect_vec();
    let mut columns = Vec::new();
    for key in keys {
        let key = sort_key(key, &known).map_err(|error| error.during("in --sort"))?;
        let name = key.trim_start_matches('-');
        let figure = FIGURES.iter().find(|(known, _)| *known == name);
        let of_figure = figure.map(|(_, figure)| groups.iter().map(figure).collect_vec());
        let values = by.iter().position(|known| known == name).map(|place| ranks[place].clone()).or(of_figure);
        columns.push((key.starts_with('-'), values.unwrap_or_default()));
    }
    let compare = |a: usize, b: usize| {
        let by_key = columns.iter().map(|(is_descending, values)| match (values[a], values[b]) {
            (Some(a), Some(b)) => {
                if *is_descending {
                    b.total_cmp(&a)
                } else {
                    a.total_cmp(&b)
                }
            }
            // An absent value comes last either way.
            (a, b) => b.is_some().cmp(&a.is_some()),
        });
        by_key.fold(Ordering::Equal, Ordering::then)
    };
    Ok(groups.into_iter().enumerate().sorted_by(|(a, _), (b, _)| compare(*a, *b)).map(|(_, group)| group).collect())
}

/// The clusters of the tasks that count in every group with a score, and how many count in any.
fn shared_tasks(groups: &[GroupStats]) -> (HashSet<usize>, usize) {
    let counting = |group: &GroupStats| {
        let attempts = group.attempts.iter().filter(|attempt| attempt.task.is_some() && attempt.counts_as.is_some());
        attempts.map(|attempt| attempt.cluster).collect::<HashSet<_>>()
    };
    let tasks = groups.iter().map(counting).filter(|tasks| !tasks.is_empty()).collect_vec();
    let all = tasks.iter().flatten().unique().count();
    (tasks.into_iter().reduce(|a, b| &a & &b).unwrap_or_default(), all)
}

/// How many tasks the groups share and how many they have, if that can mislead.
pub fn different_tasks(groups: &[GroupStats], by: &[String]) -> Option<(usize, usize)> {
    let (shared, all) = shared_tasks(groups);
    let may_mislead = !by.iter().any(|name| OF_RESULTS.contains(&name.as_str()));
    (may_mislead && shared.len() < all).then_some((shared.len(), all))
}

/// The attempts at the tasks that every group has, how many tasks those are, and how many there were.
pub fn on_shared_tasks(
    attempts: &Attempts,
    groups: &[GroupStats],
    tables: &Tables,
) -> Result<(Attempts, usize, usize)> {
    let (shared, all) = shared_tasks(groups);
    if shared.is_empty() {
        return Err(Error::input("no task has a score in every group").with_code(ErrorCode::NothingPasses).with_hint(
            "compare fewer groups with --where; `sessift tasks` with the same --by lists each one's tasks",
        ));
    }
    let is_kept = attempts.list.iter().map(|attempt| shared.contains(&attempt.cluster));
    let list = attempts.list.iter().filter(|attempt| shared.contains(&attempt.cluster)).cloned().collect();
    let frame = attempts.frame.filter(&is_kept.collect())?;
    let members =
        tables.sessions.clone().lazy().join_on(frame.clone().lazy(), &["source", "family_id"], JoinType::Semi);
    let is_of_cost =
        |note: &Note| matches!(note, Note::EstimatedCost(_) | Note::UnpricedModels(..) | Note::UncountedReplies(_));
    let others = attempts.notes.iter().filter(|note| !is_of_cost(note)).cloned();
    let notes = others.chain(cost_notes(members)?).collect();
    Ok((Attempts { frame, list, notes, ..*attempts }, shared.len(), all))
}

/// Gives each group but the best its paired difference from that one. Of several that are best, the first is.
pub fn compare_with_best(groups: &mut [GroupStats]) {
    let scored = groups.iter().enumerate().filter_map(|(place, group)| Some((place, group.task_mean?)));
    let Some((best, _)) = scored.rev().max_by(|a, b| a.1.total_cmp(&b.1)) else { return };
    for place in (0..groups.len()).filter(|place| *place != best) {
        groups[place].from_best = Paired::new(&groups[best], &groups[place]).map(|paired| paired.test);
    }
    groups[best].is_best = true;
}
