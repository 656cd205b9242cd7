//! The breakdown table of scores, tokens and cost.

use std::collections::BTreeMap;

use itertools::Itertools;
use polars::prelude::*;
use serde::Serialize;
use serde_json::{Map, Value};

use super::attempts::{Attempt, Attempts, Unscored};
use super::estimates::{all_among, interval, mean, standard_error};
use crate::analysis::Unit;
use crate::analysis::behaviour::PARTS_OF_A_DOLLAR;
use crate::analysis::frame::{FrameExt, numbered, rows};
use crate::analysis::stats::audit::group_key;
use crate::choice::Choice;
use crate::error::{Error, Result};
use crate::model::Reading;
use crate::wording::{counted, grouped};

/// How statistics are taken. The default is one group, in which each harness's own way of counting holds.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct StatsOptions {
    /// Columns of `sessions` to group by, or `day`, `week` or `month` of the start in UTC.
    pub by: Vec<String>,
    /// How to count every session that has no score.
    pub unscored: Option<Unscored>,
    /// Also gather the excerpts that the HTML page shows of each session. This needs the events.
    pub interactive: bool,
}

/// Scores, tokens and cost, by group.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Stats {
    schema_version: u32,
    /// Whether sessions or families are counted.
    pub unit: Unit,
    /// The columns that the groups go by.
    pub by: Vec<String>,
    /// In order of their values.
    pub groups: Vec<GroupStats>,
    /// How unscored sessions were counted, and what the figures leave out.
    pub notes: Vec<String>,
    #[serde(flatten)]
    pub(crate) reading: Reading,
}

/// The figures of one group. Those about scores are absent if none of its sessions counts.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct GroupStats {
    /// The value of each column that it was grouped by.
    #[serde(flatten)]
    pub keys: Map<String, Value>,
    /// Its sessions.
    pub sessions: usize,
    /// The distinct tasks that they name.
    pub tasks: usize,
    /// Those with a score.
    pub scored: usize,
    /// Those with none that count as 0. The other unscored ones are left out of every figure about scores.
    pub counted_as_zero: usize,
    /// The tasks of the sessions that count.
    pub counted_tasks: usize,
    /// The sessions whose score is 1.
    pub successes: usize,
    /// The mean score of the sessions.
    pub mean: Option<f64>,
    /// The mean of each task's mean.
    pub task_mean: Option<f64>,
    /// The standard error of `task_mean`. It takes two tasks.
    pub stderr: Option<f64>,
    /// The 95% interval of `task_mean`.
    pub interval: Option<[f64; 2]>,
    /// By k, the chance that at least one of k attempts at a task succeeds.
    pub pass_at_k: BTreeMap<usize, f64>,
    /// By k, the chance that all k do.
    pub pass_hat_k: BTreeMap<usize, f64>,
    /// Tokens sent, cached ones included.
    pub input_tokens: Option<i64>,
    /// Tokens written.
    pub output_tokens: Option<i64>,
    /// The cost of the sessions that have one.
    pub cost_usd: Option<f64>,
    /// How many do.
    pub sessions_with_cost: usize,
    /// That cost over the successes among them.
    pub cost_per_success: Option<f64>,
    #[serde(skip)]
    pub(crate) attempts: Vec<Attempt>,
}

/// The attempts at one task that count.
pub(super) struct Task<'a> {
    pub name: Option<&'a str>,
    pub mean: f64,
    attempts: usize,
    successes: usize,
}

/// By cluster.
pub(super) fn tasks_of(attempts: &[Attempt]) -> BTreeMap<usize, Task<'_>> {
    let counting = attempts.iter().filter(|attempt| attempt.counts_as.is_some());
    let mut tasks = BTreeMap::new();
    for (cluster, attempts) in counting.into_group_map_by(|attempt| attempt.cluster) {
        let task = Task {
            name: attempts[0].task.as_deref(),
            mean: mean(attempts.iter().filter_map(|attempt| attempt.counts_as)).unwrap_or(0.0),
            attempts: attempts.len(),
            successes: attempts.iter().filter(|attempt| attempt.is_success).count(),
        };
        tasks.insert(cluster, task);
    }
    tasks
}

impl GroupStats {
    pub(super) fn new(keys: Map<String, Value>, attempts: Vec<Attempt>) -> Self {
        let tasks = tasks_of(&attempts).into_values().collect_vec();
        let means = tasks.iter().map(|task| task.mean).collect_vec();
        let count = |test: fn(&&Attempt) -> bool| attempts.iter().filter(test).count();
        let total =
            |tokens: fn(&Attempt) -> Option<i64>| attempts.iter().filter_map(tokens).reduce(i64::saturating_add);
        let cost = attempts
            .iter()
            .filter_map(|attempt| attempt.cost_usd)
            .map(|cost| (cost * PARTS_OF_A_DOLLAR).round() as i128);
        let cost_usd = cost.reduce(|sum, cost| sum + cost).map(|parts| parts as f64 / PARTS_OF_A_DOLLAR);
        let paid_successes = count(|attempt| attempt.is_success && attempt.cost_usd.is_some());
        let all_fail = by_k(&tasks, |task| task.attempts - task.successes);
        Self {
            keys,
            sessions: attempts.len(),
            tasks: attempts.iter().filter_map(|attempt| attempt.task.as_ref()).unique().count(),
            scored: count(|attempt| attempt.score.is_some()),
            counted_as_zero: count(|attempt| attempt.score.is_none() && attempt.counts_as.is_some()),
            counted_tasks: tasks.iter().filter(|task| task.name.is_some()).count(),
            successes: count(|attempt| attempt.is_success),
            mean: mean(attempts.iter().filter_map(|attempt| attempt.counts_as)),
            task_mean: mean(means.iter().copied()),
            stderr: standard_error(&means),
            interval: interval(&means),
            pass_at_k: all_fail.into_iter().map(|(k, chance)| (k, 1.0 - chance)).collect(),
            pass_hat_k: by_k(&tasks, |task| task.successes),
            input_tokens: total(|attempt| attempt.input_tokens),
            output_tokens: total(|attempt| attempt.output_tokens),
            cost_usd,
            sessions_with_cost: count(|attempt| attempt.cost_usd.is_some()),
            cost_per_success: cost_usd.filter(|_| paid_successes > 0).map(|cost| cost / paid_successes as f64),
            attempts,
        }
    }

    /// The sessions that its figures about scores are of.
    pub(crate) fn counted(&self) -> usize {
        self.scored + self.counted_as_zero
    }
}

/// For each k up to the fewest attempts that a task has, the mean chance that k of them are all among the `chosen`.
fn by_k(tasks: &[Task], chosen: fn(&Task) -> usize) -> BTreeMap<usize, f64> {
    let mut sums = vec![0.0; tasks.iter().map(|task| task.attempts).min().unwrap_or(0)];
    for task in tasks {
        sums.iter_mut().zip(all_among(chosen(task), task.attempts)).for_each(|(sum, chance)| *sum += chance);
    }
    (1..).zip(sums).map(|(k, sum)| (k, sum / tasks.len() as f64)).collect()
}

impl Stats {
    pub(crate) fn new(attempts: &Attempts, by: &[String]) -> Result<Self> {
        let by = by.iter().map(|name| name.trim().to_lowercase()).unique().collect_vec();
        let keys: Vec<Expr> =
            by.iter().map(|name| Ok(key(name, &attempts.frame)?.alias(name))).collect::<Result<_>>()?;
        let mut groups = Vec::new();
        if by.is_empty() {
            groups.push(GroupStats::new(Map::new(), attempts.list.clone()));
        } else {
            let keyed = numbered(attempts.frame.clone().lazy().select(keys), "place");
            let mut keyed = keyed.order_by(&by.iter().map(String::as_str).collect_vec()).collect()?;
            let places = keyed.drop_in_place("place")?;
            for (keys, members) in
                &rows(keyed).zip(places.i64()?.into_no_null_iter()).chunk_by(|(keys, _)| keys.clone())
            {
                groups.push(GroupStats::new(
                    keys,
                    members.map(|(_, place)| attempts.list[place as usize].clone()).collect(),
                ));
            }
        }
        let notes = notes(&groups.iter().collect_vec(), attempts);
        Ok(Self { schema_version: 1, unit: attempts.unit, by, groups, notes, reading: Reading::default() })
    }
}

fn key(name: &str, sessions: &DataFrame) -> Result<Expr> {
    if ["input_tokens", "output_tokens", "cost_usd"].contains(&name) {
        return Err(Error::usage(format!("`{name}` is summed for each group, so it cannot also be what they go by")));
    }
    group_key(name, sessions)
}

pub(super) fn notes(groups: &[&GroupStats], attempts: &Attempts) -> Vec<String> {
    // A group that has no score or no cost at all says so itself.
    let with_scores = || groups.iter().filter(|group| group.mean.is_some());
    let unscored: usize = with_scores().map(|group| group.sessions - group.scored).sum();
    let as_zero: usize = with_scores().map(|group| group.counted_as_zero).sum();
    let with_cost = groups.iter().filter(|group| group.cost_usd.is_some());
    let unpriced: usize = with_cost.map(|group| group.sessions - group.sessions_with_cost).sum();
    let (mut notes, noun) = (Vec::new(), attempts.unit.noun());
    if unscored > 0 {
        let how = match (as_zero, unscored - as_zero) {
            (_, 0) => "counted as 0".into(),
            (0, _) => "left out of the scores".into(),
            (zero, skipped) => format!("{} counted as 0 and {} left out", grouped(zero), grouped(skipped)),
        };
        let why = match attempts.unscored {
            Some(choice) => format!("by --unscored {}", choice.name()),
            None => "as is usual for the source; --unscored zero or skip changes that".into(),
        };
        notes.push(format!("Unscored: {}, {how}, {why}.", counted(unscored, noun)));
    }
    if unpriced > 0 {
        notes.push(format!("The cost leaves out {} whose cost is not known.", counted(unpriced, noun)));
    }
    [notes, attempts.notes.clone()].concat()
}
