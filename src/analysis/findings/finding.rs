//! Runs the checks, and folds what they hit into findings.

use std::cmp::Reverse;

use itertools::Itertools;
use serde::Serialize;

use super::check::{Area, Check, HIT_COLUMNS, Hit, cost};
use super::facts::Facts;
use super::{claims, commands, harness, process};
use crate::analysis::filter::evidence::Evidence;
use crate::analysis::frame::{FrameExt, columns, counts};
use crate::analysis::producers::{PRODUCERS, Producer};
use crate::error::Result;
use crate::model::vocabulary::mail;
use crate::parallel::in_parallel;

const MOST_EVIDENCE: usize = 50;

/// One thing that went wrong.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The check that found it.
    pub check: &'static str,
    /// Whose fault it is.
    pub area: Area,
    /// The source of its session.
    pub source: String,
    /// The session that it happened in.
    pub session_id: String,
    /// That session's family.
    pub family_id: String,
    /// What happened, in a sentence.
    pub summary: String,
    /// `recovered` or `unresolved`.
    pub state: &'static str,
    /// Where the failure arose.
    pub layer: Option<String>,
    /// The events folded into this finding.
    pub occurrences: usize,
    /// The time that it cost.
    pub cost_ms: Option<i64>,
    /// The first 50 of the lines or rows behind it.
    pub evidence: Vec<Evidence>,
    #[serde(skip)]
    pub(crate) unit: usize,
    #[serde(skip)]
    pub(crate) impact: u8,
}

/// The neutral checks and those of `producers`, with the harness's first.
pub fn checks_with(producers: impl IntoIterator<Item = &'static Producer>) -> impl Iterator<Item = &'static Check> {
    let neutral = harness::CHECKS.iter().chain(process::CHECKS).chain(commands::CHECKS).chain([&claims::CHECK]);
    let own = producers.into_iter().flat_map(|producer| producer.checks);
    neutral.chain(own).sorted_by_key(|check| check.area != Area::Harness)
}

pub fn all_checks() -> impl Iterator<Item = &'static Check> {
    checks_with(PRODUCERS)
}

pub fn find(facts: &Facts, checks: &[&'static Check]) -> Result<Vec<Finding>> {
    let further = PRODUCERS.iter().flat_map(|producer| producer.further_cases);
    let further = further.filter(|case| checks.iter().any(|check| check.id == case.id));
    let (checks, population) = (checks.iter().copied().chain(further).collect_vec(), facts.population);
    let covered = counts(&population.members, checks.iter().map(|check| check.covers(&population.sources)))?;
    let able = checks.into_iter().zip(covered).filter(|(_, sessions)| *sessions > 0).map(|(check, _)| check);
    let by_check = in_parallel(able.collect(), |check| findings_of(check, facts))?;
    let mut findings = by_check.into_iter().flatten().collect_vec();
    findings.sort_by_key(|finding| {
        // What is left broken ranks by how much that matters, and what was made good by the time that it took.
        let is_recovered = finding.state == "recovered";
        (
            finding.unit,
            is_recovered,
            Reverse(finding.cost_ms.filter(|_| is_recovered)),
            Reverse(finding.impact),
            Reverse(finding.cost_ms),
            finding.evidence[0].seq,
        )
    });
    Ok(findings)
}

fn findings_of(check: &'static Check, facts: &Facts) -> Result<Vec<Finding>> {
    let hits: Vec<Hit> = (check.find)(facts)?
        .filter(check.covers(&facts.population.sources))
        .select(columns(HIT_COLUMNS))
        .order_by(&["unit", "instance", "session_id", "seq"])
        .records()?;
    let by_instance = hits.chunk_by(|a, b| (a.unit, &a.instance) == (b.unit, &b.instance));
    Ok(by_instance.map(|hits| finding(check, hits)).collect())
}

fn finding(check: &'static Check, hits: &[Hit]) -> Finding {
    let first = &hits[0];
    // Someone waits on a request.
    let is_awaited = matches!(first.action.as_deref(), Some(mail::REQUEST | mail::FOLLOW_UP | mail::REJECTION));
    let impact = check.impact + if is_awaited { 40 } else { 0 };
    Finding {
        check: check.id,
        area: check.area,
        source: first.source.clone(),
        session_id: first.evidence.session_id.clone(),
        family_id: first.family_id.clone(),
        summary: (check.describe)(hits),
        state: if hits.iter().all(|hit| hit.recovered) { "recovered" } else { "unresolved" },
        layer: first.layer.clone(),
        occurrences: hits.len(),
        cost_ms: cost(hits),
        evidence: hits
            .iter()
            .map(|hit| hit.evidence.clone())
            .dedup_by(|a, b| a.locator == b.locator)
            .take(MOST_EVIDENCE)
            .collect(),
        unit: first.unit,
        impact,
    }
}
