//! What an interactive report needs beyond the audit: which rules fail together, and sessions to list.

pub mod figures;
mod listed;
mod sample;

use foldhash::HashSet;
use itertools::{Itertools, izip};
use polars::prelude::*;
use serde::Deserialize;

use super::audit::Audit;
use crate::analysis::filter::evidence;
use crate::analysis::filter::goodness::Goodness;
use crate::analysis::findings::finding::Finding;
use crate::analysis::frame::{FrameExt, counts, is, rows, typed};
use crate::analysis::what_if::sweep::{MOST_RELAXABLE, Sweep};
use crate::analysis::{Filter, Population, Unit, Verdicts};
use crate::error::Result;
use crate::model::Reading;
pub use figures::Figure;
pub use listed::{Listed, Observation};
use sample::MOST_LOST_TASKS;

/// One more than this is fetched, to tell whether there are more.
pub const SHOWN_EVIDENCE: usize = 8;

#[derive(Debug)]
pub struct Browse {
    /// The commonest first.
    pub patterns: Vec<Pattern>,
    /// The columns that tell these sessions apart.
    pub figures: Vec<Figure>,
    /// Those that matter most come first, in case a page cannot hold them all.
    pub sessions: Vec<Listed>,
    /// Where swarms are in question. Its target is one more than now pass.
    pub sweep: Option<Sweep>,
    /// For the first of the tasks that are lost, how many sessions each has.
    pub attempts_at_lost_tasks: Vec<u64>,
    unit: Unit,
}

#[derive(Debug, Deserialize)]
pub struct Pattern {
    /// One digit per rule: 1 where it fails.
    pub pattern: String,
    pub sessions: u64,
}

impl Browse {
    pub fn new(
        audit: &Audit,
        population: &Population,
        filter: &Filter,
        verdicts: &Verdicts,
        events: LazyFrame,
    ) -> Result<Self> {
        let digit = |index| when(Verdicts::passes(index)).then(lit("0")).otherwise(lit("1"));
        let digits = (0..verdicts.rules.len()).map(digit).chain([lit("")]).collect_vec();
        let mut judged = verdicts.lazy().with_column(concat_str(digits, "", false).alias("pattern")).collect()?;
        let is_good = match &audit.against {
            Some(against) => Goodness::new(&against.condition, &judged)?.verdicts,
            None => BooleanChunked::full_null(PlSmallStr::EMPTY, judged.height()),
        };
        judged.with_column(is_good.with_name("is_good".into()).into_column())?;
        let patterns = judged.clone().lazy().group_by([col("pattern")]).agg([len().alias("sessions")]);

        let one_more = Some(verdicts.passed()? + 1).filter(|_| verdicts.rules.len() <= MOST_RELAXABLE);
        let sweep = audit.is_about_swarms.then(|| Sweep::new(population, filter, &[], one_more, Reading::default()));
        let sweep = sweep.transpose()?;
        let passes_by_cell = match &sweep {
            Some(sweep) => sweep.passes_by_cell(population, filter)?,
            None => audit.what_ifs.iter().map(|variation| variation.passes.clone()).collect(),
        };
        let figures = figures::choose(&judged, verdicts)?;
        let chosen = sample::choose(&judged, &figures, &passes_by_cell, &audit.representation.tasks_lost)?;
        let sample = judged.take(&IdxCa::from_iter_values("".into(), chosen.iter().map(|row| *row as IdxSize)))?;
        let mut sessions = describe(&sample, &figures, population, filter, verdicts, events)?;
        for (session, row) in sessions.iter_mut().zip(chosen) {
            session.passes_by_cell = passes_by_cell.iter().map(|passes| passes.get(row) == Some(true)).collect();
        }
        let lost = audit.representation.tasks_lost.iter().take(MOST_LOST_TASKS);
        let attempts_at_lost_tasks = counts(&judged, lost.map(|task| is("task", task)))?;
        Ok(Self {
            attempts_at_lost_tasks,
            patterns: patterns.order_by(&["-sessions", "pattern"]).records()?,
            figures,
            sessions,
            sweep,
            unit: audit.unit,
        })
    }

    pub fn add_findings(&mut self, findings: Vec<Finding>) {
        let is_family = self.unit == Unit::Family;
        let owner = |finding: &Finding| {
            (finding.source.clone(), if is_family { &finding.family_id } else { &finding.session_id }.clone())
        };
        let mut by_owner = findings.into_iter().into_group_map_by(owner);
        for session in &mut self.sessions {
            let key = (session.key.source.clone(), session.key.session_id.clone());
            session.findings = by_owner.remove(&key).unwrap_or_default();
        }
    }
}

fn describe(
    sample: &DataFrame,
    figures: &[Figure],
    population: &Population,
    filter: &Filter,
    verdicts: &Verdicts,
    events: LazyFrame,
) -> Result<Vec<Listed>> {
    let (providers, mut evidence_by_rule) = (filter.providers(), Vec::new());
    for rule in &verdicts.rules {
        let (events, units) = (events.clone(), sample.clone().lazy());
        evidence_by_rule.push(evidence::counted_by(rule, &providers, population, events, units, SHOWN_EVIDENCE + 1)?);
    }
    let listed: HashSet<u64> = sample.column("unit")?.i64()?.into_no_null_iter().map(i64::unsigned_abs).collect();
    let held = population.kind_counts()?.map(|(unit, kind, _)| (unit as u64, &population.kind_names()[kind]));
    let mut kinds =
        held.filter(|(unit, _)| listed.contains(unit)).map(|(unit, kind)| (unit, kind.clone())).into_group_map();

    let mut sessions = Vec::new();
    for (index, row) in rows(sample.clone()).enumerate() {
        let mut session = typed::<Listed>(&row)?;
        session.figures = figures.iter().map(|figure| row.get(&figure.column).cloned().unwrap_or_default()).collect();
        session.kinds = kinds.remove(&session.unit).unwrap_or_default();
        for (rule, verdict, evidence) in izip!(&verdicts.rules, verdicts.of_row(sample, index)?, &mut evidence_by_rule)
        {
            let evidence = evidence.remove(&session.unit).unwrap_or_default();
            session.observations.push(Observation { verdict, values: rule.observed_in(&row), evidence });
        }
        sessions.push(session);
    }
    Ok(sessions)
}
