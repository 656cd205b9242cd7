//! The breakdown table of scores, tokens and cost.

use std::collections::BTreeMap;

use itertools::Itertools;
use polars::prelude::*;
use serde::Serialize;
use serde_json::{Map, Value};

use super::attempts::{Attempt, Attempts, Unscored};
use super::by_model::{notes_on_models, shares_by_attempt};
use super::estimates::{Difference, all_among, interval, mean, standard_error};
use super::ranking;
use super::rate::Rate;
use super::reducers::Reducer;
use super::spend::Spend;
use crate::analysis::behaviour::Share;
use crate::analysis::frame::{FrameExt, Row, numbered, rows};
use crate::analysis::stats::audit::group_key;
use crate::analysis::{Note, Tables, Unit};
use crate::error::{Error, Result};
use crate::model::Reading;
use crate::model::vocabulary::outcome;

/// How statistics are taken. The default is one group, in which each harness's own way of counting holds.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct StatsOptions {
    /// Columns of `sessions` to group by, or `day`, `week` or `month` of the start in UTC.
    pub by: Vec<String>,
    /// The figures or the columns of `by` to sort the groups by, such as `-task_mean`. A `-` sorts downwards.
    pub sort: Vec<String>,
    /// Count only the tasks that every group has, and compare each group with the best.
    pub shared_tasks: bool,
    /// Also give the share of the sessions that meet this SQL condition, such as a judge's label.
    pub rate: Option<String>,
    /// Correct that share by this condition, which is known for a random sample and null for the rest.
    pub truth: Option<String>,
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
    /// The condition of each group's `rate`, and that of the truth.
    #[serde(skip)]
    pub(crate) rate_of: Option<(String, Option<String>)>,
    /// In order of their values, unless they are sorted.
    pub groups: Vec<GroupStats>,
    /// How unscored sessions were counted, and what the figures leave out.
    pub notes: Vec<Note>,
    #[serde(flatten)]
    pub(crate) reading: Reading,
}

/// The figures of one group. Those about scores are absent if none of its sessions counts.
#[derive(Debug, Default, Serialize)]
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
    /// The sessions that succeeded. It is absent, as are pass@k and pass^k, if any score does not say.
    pub successes: Option<usize>,
    /// The mean score of the sessions.
    pub mean: Option<f64>,
    /// The mean of each task's score, which is the mean of its attempts unless their run has another reducer.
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
    /// The cost of the requests. It is absent if any is unpriced.
    pub cost_usd: Option<f64>,
    /// The sessions whose whole cost is known.
    pub sessions_with_cost: usize,
    /// The whole cost of those, on any model, over the successes among them. It is absent if any request is unpriced.
    pub cost_per_success: Option<f64>,
    /// The cost of the requests that are priced.
    pub priced_cost_usd: Option<f64>,
    /// The models that have no price, with commas between them.
    pub unpriced_models: Option<String>,
    /// In groups by model, the sessions that the tokens and cost come from: all that sent this model a request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sessions_using_model: Option<usize>,
    /// On shared tasks, its `task_mean` less the best group's, paired by task. The best has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from_best: Option<Difference>,
    /// The share that meets the condition that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<Rate>,
    #[serde(skip)]
    pub(crate) is_best: bool,
    /// What one of its sessions cost on average, on any model.
    #[serde(skip)]
    pub(crate) mean_cost: Option<f64>,
    #[serde(skip)]
    pub(crate) attempts: Vec<Arc<Attempt>>,
}

/// The attempts at one task that count.
pub(super) struct Task<'a> {
    pub name: Option<&'a str>,
    pub score: Option<f64>,
    attempts: usize,
    successes: usize,
}

/// By cluster.
pub(super) fn tasks_of(attempts: &[Arc<Attempt>]) -> BTreeMap<usize, Task<'_>> {
    let counting = attempts.iter().map(Arc::as_ref).filter(|attempt| attempt.counts_as.is_some());
    let mut tasks = BTreeMap::new();
    for (cluster, attempts) in counting.into_group_map_by(|attempt| attempt.cluster) {
        let task = Task {
            name: attempts[0].task.as_deref(),
            score: task_score(&attempts),
            attempts: attempts.len(),
            successes: attempts.iter().filter(|attempt| attempt.success == Some(true)).count(),
        };
        tasks.insert(cluster, task);
    }
    tasks
}

/// Each run with a reducer makes one score of its attempts, which weighs as much as they do together.
fn task_score(attempts: &[&Attempt]) -> Option<f64> {
    if attempts.iter().all(|attempt| attempt.reducer.is_none()) {
        return mean(attempts.iter().filter_map(|attempt| attempt.counts_as));
    }
    let in_order = attempts.iter().sorted_by_key(|attempt| (&attempt.run, attempt.number)).collect_vec();
    let of_runs = in_order.chunk_by(|a, b| a.run == b.run).filter_map(|run| {
        let scores = run.iter().filter_map(|attempt| attempt.counts_as).collect_vec();
        let reducer = run[0].reducer.as_deref().and_then(Reducer::named).unwrap_or(Reducer::Mean);
        Some(std::iter::repeat_n(reducer.reduce(&scores)?, scores.len()))
    });
    mean(of_runs.flatten())
}

fn reducers_of(attempts: &[Arc<Attempt>]) -> impl Iterator<Item = &str> {
    attempts.iter().filter(|attempt| attempt.counts_as.is_some()).filter_map(|attempt| attempt.reducer.as_deref())
}

impl GroupStats {
    pub(super) fn new(keys: Map<String, Value>, attempts: Vec<Arc<Attempt>>) -> Self {
        let tasks = tasks_of(&attempts).into_values().collect_vec();
        let has_known_reducers = reducers_of(&attempts).dedup().all(|name| Reducer::named(name).is_some());
        let means = tasks.iter().filter(|_| has_known_reducers).filter_map(|task| task.score).collect_vec();
        let count = |test: fn(&Attempt) -> bool| attempts.iter().filter(|attempt| test(attempt)).count();
        let spend = attempts.iter().map(|attempt| &attempt.spend).fold(Spend::default(), Spend::plus);
        let sessions_with_cost = count(|attempt| attempt.spend.cost().is_some());
        let paid_successes = count(|attempt| attempt.success == Some(true) && attempt.spend.cost().is_some());
        let cost_over = |sessions: usize| spend.cost().filter(|_| sessions > 0).map(|cost| cost / sessions as f64);
        let are_successes_known = count(|attempt| attempt.counts_as.is_some() && attempt.success.is_none()) == 0;
        let with_successes = if are_successes_known { &tasks[..] } else { &[] };
        let all_fail = by_k(with_successes, |task| task.attempts - task.successes);
        Self {
            keys,
            sessions: attempts.len(),
            tasks: attempts.iter().filter_map(|attempt| attempt.task.as_ref()).unique().count(),
            scored: count(|attempt| attempt.score.is_some()),
            counted_as_zero: count(|attempt| attempt.score.is_none() && attempt.counts_as.is_some()),
            counted_tasks: tasks.iter().filter(|task| task.name.is_some()).count(),
            successes: are_successes_known.then(|| count(|attempt| attempt.success == Some(true))),
            mean: mean(attempts.iter().filter_map(|attempt| attempt.counts_as)),
            task_mean: mean(means.iter().copied()),
            stderr: standard_error(&means),
            // Wilson's interval for equal scores holds only on the scale from 0 to 1.
            interval: interval(&means).filter(|_| are_successes_known || !means.iter().all_equal()),
            pass_at_k: all_fail.into_iter().map(|(k, chance)| (k, 1.0 - chance)).collect(),
            pass_hat_k: by_k(with_successes, |task| task.successes),
            sessions_with_cost,
            cost_per_success: cost_over(paid_successes).filter(|_| are_successes_known),
            mean_cost: cost_over(sessions_with_cost),
            attempts,
            ..Self::default()
        }
        .with_spend(&spend)
    }

    fn with_spend(self, spend: &Spend) -> Self {
        Self {
            input_tokens: spend.input_tokens,
            output_tokens: spend.output_tokens,
            cost_usd: spend.cost(),
            priced_cost_usd: spend.priced.map(f64::from),
            unpriced_models: Some(spend.unpriced_models.iter().join(", ")).filter(|names| !names.is_empty()),
            ..self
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
    pub(crate) fn new(attempts: &Attempts, options: &StatsOptions, tables: &Tables, reading: Reading) -> Result<Self> {
        let by = options.by.iter().map(|name| name.trim().to_lowercase()).unique().collect_vec();
        if options.shared_tasks && by.is_empty() {
            return Err(Error::usage("--shared-tasks compares groups, and there is only one").with_hint("add --by run"));
        }
        let (mut groups, mut notes) = groups_of(attempts, &by, tables)?;
        if options.shared_tasks {
            let (attempts, shared, all) = ranking::on_shared_tasks(attempts, &groups, tables)?;
            (groups, notes) = groups_of(&attempts, &by, tables)?;
            ranking::compare_with_best(&mut groups);
            notes.insert(0, Note::OnSharedTasks { shared, all });
        } else if let Some((shared, all)) = ranking::different_tasks(&groups, &by) {
            notes.insert(0, Note::DifferentTasks { shared, all });
        }
        if !options.sort.is_empty() {
            let ranks = by.iter().map(|name| ranks_by(name, &groups, &attempts.frame)).collect::<Result<Vec<_>>>()?;
            groups = ranking::sorted(groups, &options.sort, &by, &ranks)?;
        }
        for group in groups.iter_mut().filter(|_| options.rate.is_some()) {
            let sessions = group.attempts.iter().map(|attempt| (attempt.cluster, attempt.observed)).collect_vec();
            group.rate = Some(Rate::new(&sessions, options.truth.is_some()));
        }
        let rate_of = options.rate.clone().map(|rate| (rate, options.truth.clone()));
        Ok(Self { schema_version: 1, unit: attempts.unit, by, rate_of, groups, notes, reading })
    }
}

/// The groups in order of their values, and the notes on them.
fn groups_of(attempts: &Attempts, by: &[String], tables: &Tables) -> Result<(Vec<GroupStats>, Vec<Note>)> {
    let keys: Vec<Expr> = by.iter().map(|name| Ok(key(name, &attempts.frame)?.alias(name))).collect::<Result<_>>()?;
    let keys = || attempts.frame.clone().lazy().select(keys).collect();
    let (groups, of_models) = if by.is_empty() {
        (vec![GroupStats::new(Map::new(), attempts.list.clone())], Vec::new())
    } else if by.iter().any(|name| name == "model") {
        let shares = shares_by_attempt(attempts, tables)?;
        (groups_by_model(attempts, keys()?, &shares)?, notes_on_models(attempts, &shares)?)
    } else {
        let members = |places: Vec<usize>| places.into_iter().map(|place| attempts.list[place].clone()).collect();
        let groups = rows_by_keys(keys()?)?.into_iter().map(|(keys, places)| GroupStats::new(keys, members(places)));
        (groups.collect(), Vec::new())
    };
    let notes = [of_models, notes(&groups.iter().collect_vec(), attempts)].concat();
    Ok((groups, notes))
}

/// Each group's place in the order of one column's values.
fn ranks_by(name: &str, groups: &[GroupStats], sessions: &DataFrame) -> Result<Vec<Option<f64>>> {
    let values = sessions.clone().lazy().select([key(name, sessions)?.unique().alias(name)]).order_by(&[name]);
    let ranks: foldhash::HashMap<Value, usize> =
        rows(values.collect()?).map(|row| row[name].clone()).zip(0..).collect();
    let rank = |value: &Value| ranks.get(value).filter(|_| !value.is_null()).map(|rank| *rank as f64);
    Ok(groups.iter().map(|group| rank(&group.keys[name])).collect())
}

/// Each distinct row of `keys` in order, with the numbers of the rows that equal it.
fn rows_by_keys(keys: DataFrame) -> Result<Vec<(Row, Vec<usize>)>> {
    let names = keys.columns().iter().map(|column| column.name().as_str()).collect_vec();
    let mut keyed = numbered(keys.clone(), "place")?.lazy().order_by(&names).collect()?;
    let places = keyed.drop_in_place("place")?;
    let groups = rows(keyed).zip(places.i64()?.into_no_null_iter()).chunk_by(|(keys, _)| keys.clone());
    Ok(groups.into_iter().map(|(keys, rows)| (keys, rows.map(|(_, place)| place as usize).collect())).collect())
}

/// An attempt and its score are in the group of its own model. Each of its shares is in that of the share's model.
fn groups_by_model(attempts: &Attempts, keys: DataFrame, shares: &[Vec<Share>]) -> Result<Vec<GroupStats>> {
    let own_models = keys.column("model")?.str()?.iter();
    let mut entries = own_models.enumerate().map(|(place, model)| (place, model, None)).collect_vec();
    for (place, shares) in shares.iter().enumerate() {
        let spends = shares.iter().map(|share| (share.model.as_deref(), Spend::from(share)));
        entries.extend(spends.filter(|(_, spend)| !spend.is_empty()).map(|(model, spend)| (place, model, Some(spend))));
    }
    let places = IdxCa::from_vec("".into(), entries.iter().map(|(place, ..)| *place as IdxSize).collect());
    let models = StringChunked::from_iter_options("model".into(), entries.iter().map(|(_, model, _)| *model));
    let mut keys_of_entries = keys.take(&places)?;
    keys_of_entries.with_column(models.into_column())?;
    let group = |(keys, rows): (Row, Vec<usize>)| {
        let entries = || rows.iter().map(|row| &entries[*row]);
        let members = entries().filter(|(.., spend)| spend.is_none()).map(|(place, ..)| attempts.list[*place].clone());
        let spends = || entries().filter_map(|(place, _, spend)| Some((place, spend.as_ref()?)));
        let sessions_using_model = Some(spends().map(|(place, _)| place).unique().count());
        GroupStats { sessions_using_model, ..GroupStats::new(keys, members.collect()) }
            .with_spend(&spends().map(|(_, spend)| spend).fold(Spend::default(), Spend::plus))
    };
    Ok(rows_by_keys(keys_of_entries)?.into_iter().map(group).collect())
}

fn key(name: &str, sessions: &DataFrame) -> Result<Expr> {
    if ["input_tokens", "output_tokens", "cost_usd"].contains(&name) {
        return Err(Error::usage(format!("`{name}` is summed for each group, so it cannot also be what they go by")));
    }
    group_key(name, sessions)
}

pub(super) fn notes(groups: &[&GroupStats], attempts: &Attempts) -> Vec<Note> {
    // A group that has no score or no cost at all says so itself.
    let with_scores = || groups.iter().filter(|group| group.mean.is_some());
    let unscored: usize = with_scores().map(|group| group.sessions - group.scored).sum();
    let as_zero: usize = with_scores().map(|group| group.counted_as_zero).sum();
    let with_cost = groups.iter().filter(|group| group.cost_usd.is_some()).flat_map(|group| &group.attempts);
    let without_requests = with_cost.filter(|attempt| attempt.spend.is_empty()).count();
    let (mut notes, unit) = (Vec::new(), attempts.unit);
    if unscored > 0 {
        notes.push(Note::Unscored { as_zero, skipped: unscored - as_zero, choice: attempts.unscored, unit });
    }
    let attempts_of = groups.iter().flat_map(|group| &group.attempts);
    let is_failed_by_default =
        |attempt: &&Arc<Attempt>| attempt.score.is_some() && attempt.outcome.as_deref() == Some(outcome::UNVERIFIED);
    if let count @ 1.. = attempts_of.filter(is_failed_by_default).count() {
        notes.push(Note::VerifierDidNotRun(count, unit));
    }
    if groups.iter().any(|group| group.successes.is_none()) {
        notes.push(Note::SuccessUndefined);
    }
    for name in groups.iter().flat_map(|group| reducers_of(&group.attempts)).dedup().unique() {
        notes.push(match Reducer::named(name) {
            Some(_) => Note::Reducer(name.into()),
            None => Note::UnknownReducer(name.into()),
        });
    }
    if without_requests > 0 {
        notes.push(Note::NoRequests(without_requests, unit));
    }
    [notes, attempts.notes.clone()].concat()
}
