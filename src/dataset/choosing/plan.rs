//! The cases of a dataset, before their events are read.

use std::iter::repeat;

use foldhash::HashMap;
use itertools::Itertools;
use polars::prelude::{DataFrame, DataType, IdxCa, IdxSize, IntoLazy, NULL, col, lit};
use serde::{Deserialize, Serialize};

use super::groups;
use super::splits::Splits;
use crate::analysis::columns::tables::{column_named, names_in};
use crate::analysis::filter::sample::sample;
use crate::analysis::frame::{rows, typed};
use crate::analysis::{Population, Row, SessionKey, Unit, Verdicts};
use crate::dataset::output::checks::RowChecks;
use crate::dataset::output::ledger::{Label, Omission, Part, Reason};
use crate::dataset::shape::Cut;
use crate::error::Result;

/// The columns of `sessions` that travel with each case.
const METADATA: [&str; 12] = [
    "source",
    "session_id",
    "family_id",
    "parent_id",
    "session_type",
    "start_time",
    "duration_ms",
    "events",
    "worker_spawns",
    "reviews",
    "tool_calls",
    "tool_errors",
];

/// Which of the passing sessions a dataset takes. The default is all of them, in one part.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Sampling {
    /// Only the first so many, in order of source and id.
    pub limit: Option<usize>,
    /// Only so many, at random.
    pub sample: Option<usize>,
    /// The seed of that sample.
    pub seed: u64,
    /// Sample in proportion from each value of this column of `sessions`.
    pub stratify: Option<String>,
    /// Divide them, and keep each family, each task's attempts and any duplicates together.
    pub split: Option<Splits>,
    /// Keep equal values of this column together, in place of a task's attempts.
    pub split_by: Option<String>,
    /// Of each session's steps, only so many, at random.
    pub steps: Option<usize>,
}

#[derive(Deserialize)]
pub struct PlannedCase {
    pub source: String,
    pub session_id: String,
    pub start_time: Option<String>,
    pub family_id: String,
    pub unit: usize,
    #[serde(flatten)]
    pub facts: Facts,
    /// The session id, with its source if another source has the same one.
    #[serde(skip)]
    pub unique_id: String,
    #[serde(skip)]
    pub split: Option<String>,
    #[serde(skip)]
    pub metadata: Row,
}

/// The further columns that some formats want.
#[derive(Deserialize)]
pub struct Facts {
    pub task: Option<String>,
    pub score: Option<f64>,
    pub success: Option<bool>,
    pub outcome: Option<String>,
    pub model: Option<String>,
    pub agent: Option<String>,
    pub agent_version: Option<String>,
    pub project: Option<String>,
    pub git_branch: Option<String>,
}

const FACTS: [&str; 8] = ["task", "score", "success", "outcome", "model", "agent", "agent_version", "project"];
const BRANCH: &str = "attr_git_branch";

pub struct Plan {
    pub unit: Unit,
    pub infer_reviews: bool,
    /// By source and id. Attempts that are to be paired are by task first.
    pub cases: Vec<PlannedCase>,
    /// The sessions of each case.
    pub members: Vec<Vec<SessionKey>>,
    /// Those that passed and were not taken.
    pub unchosen: Vec<Omission>,
    /// The column whose equal values a split keeps together.
    split_by: Option<String>,
}

impl Plan {
    pub fn new(population: &Population, verdicts: &Verdicts, sampling: &Sampling, cut: Cut) -> Result<Self> {
        let known = names_in(&population.units);
        let column = |name: &Option<String>| name.as_deref().map(|name| column_named(name, &known)).transpose();
        let stratify = column(&sampling.stratify).map_err(|error| error.during("in --stratify"))?;
        let split_by = column(&sampling.split_by).map_err(|error| error.during("in --split-by"))?.map(String::from);
        verdicts.require_some(population.unit)?;
        let units = verdicts.lazy().filter(col("passed")).collect()?;
        // A case takes kilobytes, so only those that are taken become one.
        let (taken, unchosen) = choose(&units, sampling, stratify)?;
        let taken = population.with_units(units.take(&IdxCa::from_vec("".into(), taken))?)?;
        let mut cases = PlannedCase::all(&taken)?;

        let uses = cases.iter().counts_by(|case| case.session_id.clone());
        for PlannedCase { source, session_id, unique_id, .. } in &mut cases {
            *unique_id = if uses[session_id] > 1 { format!("{source}:{session_id}") } else { session_id.clone() };
        }
        if cut == Cut::Attempt {
            cases.sort_by(|a, b| a.facts.task.cmp(&b.facts.task));
        }
        let mut all_members = taken.member_keys()?;
        let members = cases.iter().map(|case| std::mem::take(&mut all_members[case.unit])).collect();
        Ok(Self { unit: population.unit, infer_reviews: population.infer_reviews, cases, members, unchosen, split_by })
    }

    /// Gives each case its split. `requests` has, by unit, a digest of each opening request that stands for a task.
    pub fn divide(
        &mut self,
        population: &Population,
        sampling: &Sampling,
        requests: &HashMap<usize, i64>,
    ) -> Result<()> {
        let Some(splits) = &sampling.split else { return Ok(()) };
        let chosen = self.cases.iter().map(|case| case.unit).collect_vec();
        let keys = groups::keys(&population.units, &chosen, self.split_by.as_deref(), requests)?;
        self.cases.iter_mut().zip(keys).for_each(|(case, key)| case.split = splits.of(key).map(Into::into));
        Ok(())
    }
}

impl PlannedCase {
    /// One for each unit, in their order.
    pub fn all(population: &Population) -> Result<Vec<Self>> {
        let travelling =
            METADATA.into_iter().chain(population.infer_reviews.then_some("inferred_reviews")).collect_vec();
        let branch = if population.units.column(BRANCH).is_ok() { col(BRANCH) } else { lit(NULL) };
        let further = [branch.cast(DataType::String).alias("git_branch")];
        let columns = travelling.iter().copied().chain(FACTS).chain(["unit"]).map(col).chain(further);
        let mut cases = Vec::new();
        for mut row in rows(population.units.clone().lazy().select(columns.collect_vec()).collect()?) {
            let case: Self = typed(&row)?;
            row.retain(|key, _| travelling.contains(&key.as_str()));
            cases.push(Self { metadata: row, ..case });
        }
        Ok(cases)
    }

    pub fn label(&self, tokens: u64) -> Label {
        let (source, session_id, split) = (self.source.clone(), self.session_id.clone(), self.split.clone());
        Label { unit: self.unit, source, session_id, split, tokens, checks: RowChecks::default() }
    }
}

/// The rows of `units` that are taken, and why each of the others is not.
fn choose(units: &DataFrame, sampling: &Sampling, stratify: Option<&str>) -> Result<(Vec<IdxSize>, Vec<Omission>)> {
    let [sources, ids] = ["source", "session_id"].map(|name| units.column(name)?.str());
    let (sources, ids) = (sources?, ids?);
    let key = |row: usize| [sources, ids].map(|texts| texts.get(row).unwrap_or_default());
    let (mut taken, mut not_sampled) = ((0..units.height()).collect_vec(), Vec::new());
    if let Some(size) = sampling.sample {
        (taken, not_sampled) = sample(units, size, sampling.seed, stratify)?;
    }
    let past_limit = taken.split_off(sampling.limit.unwrap_or(usize::MAX).min(taken.len()));
    let omitted = |(row, reason): (usize, Reason)| {
        let [source, session_id] = key(row).map(String::from);
        Omission { source, session_id, reason, part: Part::Whole }
    };
    let unchosen = not_sampled.into_iter().zip(repeat(Reason::NotSampled));
    let unchosen = unchosen.chain(past_limit.into_iter().zip(repeat(Reason::PastLimit)));
    Ok((taken.into_iter().map(|row| row as IdxSize).collect(), unchosen.map(omitted).collect()))
}
