//! Two groups of sessions side by side: whether they score differently, and how they behave differently.

use std::collections::BTreeSet;

use foldhash::HashSet;
use itertools::Itertools;
use polars::prelude::*;
use serde::Serialize;
use serde_json::Map;

use super::attempts::{Attempt, Attempts};
use super::estimates::{Difference, LEVEL, Observation, effect, holm, mean};
use super::groups::{GroupStats, notes, tasks_of};
use crate::analysis::columns::added;
use crate::analysis::columns::definitions::{SESSION_COLUMNS, counting_columns};
use crate::analysis::columns::roll_up::MEMBERS;
use crate::analysis::{Note, Rule, Unit};
use crate::error::{Error, ErrorCode, Result};
use crate::model::Reading;
use crate::model::vocabulary::outcome;

/// Two task means that differ by less are a tie.
const TIE: f64 = 1e-9;
const SCORE_COLUMNS: [&str; 3] = ["score", "success", "outcome"];

/// Two groups side by side. Every difference is B less A.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Contrast {
    schema_version: u32,
    /// Whether sessions or families are counted.
    pub unit: Unit,
    /// The first group, with its `condition` as its key.
    pub a: GroupStats,
    /// The second.
    pub b: GroupStats,
    /// The difference in score on the tasks that count in both, if there are any.
    pub paired: Option<Paired>,
    /// If there are none, the difference between their task means.
    pub unpaired: Option<Difference>,
    /// The share of each `outcome`, over the same sessions as the measures. Its `column` is the outcome.
    pub outcomes: Vec<Measure>,
    /// The tasks that count in A and not in B.
    pub missing_in_b: Vec<String>,
    /// Each numeric column that both have, the largest effect first. Beside `paired`, it is over the shared tasks.
    pub measures: Vec<Measure>,
    /// How unscored sessions were counted, and what the figures leave out.
    pub notes: Vec<Note>,
    /// What it comes to.
    pub conclusion: Conclusion,
    /// A condition is about the score, so that the scores differ by definition.
    #[serde(skip)]
    pub(crate) is_split_by_score: bool,
    #[serde(flatten)]
    pub(crate) reading: Reading,
}

/// What a contrast comes to. It displays as one sentence, which is also its JSON.
#[derive(Debug)]
#[non_exhaustive]
pub enum Conclusion {
    /// The difference in score, and the number of tasks that it is over if they are shared.
    Scores(Difference, Option<usize>),
    /// Where scores cannot be compared, the columns that differ detectably, the largest effect first.
    Behaviour(Vec<Measure>),
}

/// The scores on the tasks that two groups share.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Paired {
    /// How many they share.
    pub tasks: usize,
    /// The mean over those of B's mean score less A's.
    #[serde(flatten)]
    pub test: Difference,
    /// The tasks on which A's mean is higher, by the widest margin first.
    pub better_in_a: Vec<String>,
    /// Those on which B's is.
    pub better_in_b: Vec<String>,
    /// A's and B's means over those tasks alone.
    #[serde(skip)]
    pub(crate) means: [f64; 2],
    #[serde(skip)]
    clusters: BTreeSet<usize>,
}

/// One numeric column in both groups.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Measure {
    /// The column.
    pub column: String,
    /// Its mean over the sessions of A that have a value.
    pub a: f64,
    /// Its mean over the sessions of B that have a value.
    pub b: f64,
    /// How many sessions of A that is.
    pub sessions_a: usize,
    /// How many of B.
    pub sessions_b: usize,
    /// The difference, before any correction.
    #[serde(flatten)]
    pub test: Difference,
    /// The p-value, corrected for the number of columns that vary.
    pub p_adjusted: Option<f64>,
    /// The difference in standard deviations. In JSON it is null if they differ and neither varies.
    pub effect: f64,
    #[serde(skip)]
    pub(crate) varies: bool,
}

impl Measure {
    pub(crate) fn is_detectable(&self) -> bool {
        self.p_adjusted.is_some_and(|p_value| p_value < LEVEL)
    }
}

impl Contrast {
    pub(crate) fn new(attempts: &Attempts, conditions: [&str; 2], reading: Reading) -> Result<Self> {
        let [rule_a, rule_b] = conditions.map(|condition| Rule::custom(condition, condition));
        let rules = [rule_a?, rule_b?];
        let members = [meeting(&rules[0], attempts)?, meeting(&rules[1], attempts)?];
        let group =
            |keys, rows: &[usize]| GroupStats::new(keys, rows.iter().map(|row| attempts.list[*row].clone()).collect());
        let [a, b] =
            [0, 1].map(|side| group(Map::from_iter([("condition".into(), conditions[side].into())]), &members[side]));
        let either = members[0].iter().merge(&members[1]).dedup().copied().collect_vec();
        let mut notes = match members[0].len() + members[1].len() - either.len() {
            0 => notes(&[&a, &b], attempts),
            both => [notes(&[&group(Map::new(), &either)], attempts), vec![Note::InBothGroups(both, attempts.unit)]]
                .concat(),
        };
        let paired = Paired::new(&a, &b);
        let task_means = |group: &GroupStats| {
            tasks_of(&group.attempts).iter().filter_map(|(task, it)| Some((*task, it.score?))).collect_vec()
        };
        let is_in_a_condition = |column: &str| rules.iter().any(|rule| rule.is_about(column));
        let is_split_by_score = SCORE_COLUMNS.into_iter().any(is_in_a_condition);
        // Where scores are compared on the shared tasks, so is behaviour, or a difference could be one between tasks.
        let shared = paired.as_ref().filter(|_| !is_split_by_score).map(|paired| &paired.clusters);
        let is_measured = |row: &usize| shared.is_none_or(|shared| shared.contains(&attempts.list[*row].cluster));
        if let unmeasured @ 1.. = either.iter().filter(|row| !is_measured(row)).count() {
            notes.push(Note::OnUnsharedTasks(unmeasured, attempts.unit));
        }
        let measured = members.map(|rows| rows.into_iter().filter(is_measured).collect());
        let measures = measures(attempts, &measured, shared.is_some())?;
        let outcomes = if is_split_by_score { Vec::new() } else { outcomes(attempts, &measured, shared.is_some()) };
        let in_b = tasks_of(&b.attempts);
        let only_in_a = tasks_of(&a.attempts).into_iter().filter(|(cluster, _)| !in_b.contains_key(cluster));
        let missing_in_b = only_in_a.filter_map(|(_, task)| task.name.map(String::from)).sorted().collect();
        let unpaired = paired.is_none().then(|| Difference::between(&task_means(&a), &task_means(&b))).flatten();
        let conclusion = match paired.as_ref().map(|paired| paired.test).or(unpaired).filter(|_| !is_split_by_score) {
            Some(test) => Conclusion::Scores(test, paired.as_ref().map(|paired| paired.tasks)),
            None => {
                let differs = |measure: &&Measure| measure.is_detectable() && !is_in_a_condition(&measure.column);
                Conclusion::Behaviour(measures.iter().filter(differs).cloned().collect())
            }
        };
        Ok(Self {
            schema_version: 1,
            reading,
            unit: attempts.unit,
            unpaired,
            paired,
            outcomes,
            missing_in_b,
            measures,
            notes,
            conclusion,
            is_split_by_score,
            a,
            b,
        })
    }
}

/// The rows that meet a condition, in order.
fn meeting(rule: &Rule, attempts: &Attempts) -> Result<Vec<usize>> {
    let rows = rule.evaluate(&attempts.frame)?.bool()?.iter().positions(|verdict| verdict == Some(true)).collect_vec();
    if !rows.is_empty() {
        return Ok(rows);
    }
    let by = rule.observes.iter().map(|column| format!(" --by {column}")).join("");
    Err(Error::input(format!("no {} meets the condition `{}`", attempts.unit.noun(), rule.condition))
        .with_code(ErrorCode::NothingPasses)
        .with_hint(format!("`sessift stats INPUT{by}` lists the values")))
}

impl Paired {
    pub(super) fn new(a: &GroupStats, b: &GroupStats) -> Option<Self> {
        let (of_a, of_b) = (tasks_of(&a.attempts), tasks_of(&b.attempts));
        let shared = of_a
            .iter()
            .filter_map(|(cluster, in_a)| Some((*cluster, in_a.name?, in_a.score?, of_b.get(cluster)?.score?)))
            .collect_vec();
        let (means_a, means_b): (Vec<Observation>, Vec<Observation>) =
            shared.iter().map(|(task, _, a, b)| ((*task, *a), (*task, *b))).unzip();
        let won_by = |sign: f64| {
            let margins =
                shared.iter().map(|(_, name, a, b)| (sign * (b - a), *name)).filter(|(margin, _)| *margin > TIE);
            margins
                .sorted_by_key(|(margin, name)| (-(margin / TIE).round() as i64, *name))
                .map(|(_, name)| name.to_owned())
                .collect()
        };
        let mean = |means: &[Observation]| means.iter().map(|(_, mean)| mean).sum::<f64>() / means.len() as f64;
        Some(Self {
            means: [mean(&means_a), mean(&means_b)],
            clusters: shared.iter().map(|(cluster, ..)| *cluster).collect(),
            tasks: shared.len(),
            test: Difference::between(&means_a, &means_b)?,
            better_in_a: won_by(-1.0),
            better_in_b: won_by(1.0),
        })
    }
}

fn measures(attempts: &Attempts, members: &[Vec<usize>; 2], is_paired: bool) -> Result<Vec<Measure>> {
    let frame = &attempts.frame;
    // The sessions that have a whole cost are not a fair sample of their side.
    let is_cost_whole = !members.iter().flatten().any(|row| attempts.list[*row].spend.is_partial);
    let built_in = SESSION_COLUMNS.iter().filter(|column| {
        !column.is_about_storage
            && !["score", "attempt", "task_attempts", "task_success_rate"].contains(&column.name)
            && !["priced_cost_usd", "unpriced_requests"].contains(&column.name)
            && (is_cost_whole || column.name != "cost_usd")
    });
    let mut names: Vec<&str> = built_in.map(|column| column.name).chain([MEMBERS]).collect();
    names.extend(added::names_in(frame));
    // An attempt whose transcript is missing has only its start and its end, which say nothing of what it did.
    let lacks_transcript = frame.column("run")?.is_not_null() & frame.column("messages")?.is_null();
    let lacks_transcript = lacks_transcript.iter().map(|lacks| lacks == Some(true)).collect_vec();
    let mut measures = Vec::new();
    for column in names.into_iter().filter_map(|name| frame.column(name).ok()) {
        let Some(values) = numbers_in(column, members)? else { continue };
        let counts_events = counting_columns().any(|(counting, _)| counting.name == column.name().as_str());
        let observed = |rows: &Vec<usize>| {
            let rows = rows.iter().filter(|row| !(counts_events && lacks_transcript[**row]));
            rows.filter_map(|row| Some((attempts.list[*row].cluster, values[*row]?))).collect_vec()
        };
        let sides = members.each_ref().map(observed);
        measures.extend(Measure::new(column.name(), if is_paired { on_shared_tasks(sides) } else { sides }));
    }
    adjust(&mut measures);
    measures.sort_by(|a, b| b.effect.abs().total_cmp(&a.effect.abs()).then(b.varies.cmp(&a.varies)));
    Ok(measures)
}

/// Corrects the p-values for the number of measures that vary.
fn adjust(measures: &mut [Measure]) {
    let tested = measures.iter_mut().filter(|measure| measure.varies && measure.test.p_value.is_some()).collect_vec();
    let adjusted = holm(&tested.iter().filter_map(|measure| measure.test.p_value).collect_vec());
    tested.into_iter().zip(adjusted).for_each(|(measure, p_value)| measure.p_adjusted = Some(p_value));
}

/// The share of each outcome that either side has.
fn outcomes(attempts: &Attempts, members: &[Vec<usize>; 2], is_paired: bool) -> Vec<Measure> {
    let share_of = |outcome: &str| {
        let has_it = |attempt: &Attempt| Some((attempt.cluster, f64::from(attempt.outcome.as_deref()? == outcome)));
        let sides = members.each_ref().map(|rows| rows.iter().filter_map(|row| has_it(&attempts.list[*row])).collect());
        Measure::new(outcome, if is_paired { on_shared_tasks(sides) } else { sides })
    };
    let mut shares = outcome::ALL.into_iter().filter_map(share_of).filter(|it| it.a + it.b > 0.0).collect_vec();
    adjust(&mut shares);
    shares
}

/// Leaves out the tasks at which only one side has a value.
fn on_shared_tasks(mut sides: [Vec<Observation>; 2]) -> [Vec<Observation>; 2] {
    let tasks = sides.each_ref().map(|side| side.iter().map(|(task, _)| *task).collect::<HashSet<_>>());
    sides.iter_mut().for_each(|side| side.retain(|(task, _)| tasks.iter().all(|of_side| of_side.contains(task))));
    sides
}

/// A column's values, if they are numbers in the compared rows.
fn numbers_in(column: &Column, members: &[Vec<usize>; 2]) -> Result<Option<Vec<Option<f64>>>> {
    if column.dtype().is_primitive_numeric() {
        return Ok(Some(column.cast(&DataType::Float64)?.f64()?.iter().collect()));
    }
    let Some(texts) = column.try_str().filter(|_| column.name().starts_with(added::ATTRIBUTE)) else { return Ok(None) };
    // An attribute is text in every session as soon as any run has a word in it.
    let number = |text: &str| text.parse::<f64>().ok().filter(|number| number.is_finite());
    let is_word = texts.iter().map(|text| text.is_some_and(|text| number(text).is_none())).collect_vec();
    let has_words_only_elsewhere = is_word.contains(&true) && !members.iter().flatten().any(|row| is_word[*row]);
    Ok(has_words_only_elsewhere.then(|| texts.iter().map(|text| number(text?)).collect()))
}

impl Measure {
    fn new(column: &str, [of_a, of_b]: [Vec<Observation>; 2]) -> Option<Self> {
        let test = Difference::between(&of_a, &of_b)?;
        let [a, b] = [of_a, of_b].map(|side| side.into_iter().map(|(_, value)| value).collect_vec());
        Some(Self {
            column: column.into(),
            a: mean(a.iter().copied())?,
            b: mean(b.iter().copied())?,
            sessions_a: a.len(),
            sessions_b: b.len(),
            test,
            p_adjusted: test.p_value,
            effect: effect(&a, &b),
            varies: !a.iter().chain(&b).all_equal(),
        })
    }
}
