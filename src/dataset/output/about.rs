//! All that is said of a dataset as a whole. The manifest is this as JSON, and the card is this in words.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;

use super::Output;
use super::checks::RowChecks;
use super::ledger::{LeftOut, Pairing};
use crate::analysis::stats::representation::Representation;
use crate::analysis::{CascadeStep, Filter, Unit, Verdicts};
use crate::dataset::choosing::plan::{Plan, Sampling};
use crate::dataset::options::DatasetOptions;
use crate::dataset::shape::Cases;
use crate::error::Result;
use crate::masking::PeopleSeen;
use crate::model::Incomplete;

/// Whatever in it was captured, or typed by the user, is masked.
#[derive(Serialize)]
pub struct About {
    schema_version: u32,
    pub version: &'static str,
    pub to: &'static str,
    pub unit: Unit,
    filter: Value,
    infer_reviews: bool,
    pub sessions: u64,
    pub passed: u64,
    pub cascade: Vec<CascadeStep>,
    pub choice: Sampling,
    /// The rows.
    pub cases: u64,
    pub session_ids: Vec<String>,
    splits: BTreeMap<String, Vec<String>>,
    pub reasoning: bool,
    pub redaction: Redaction,
    pub case_shape: Cases,
    pub cases_by_source: BTreeMap<String, u64>,
    pub cases_by_split: BTreeMap<String, u64>,
    pub estimated_tokens: Lengths,
    /// A tokenizer counted those.
    pub tokens_are_counted: bool,
    pub max_tokens: Option<u64>,
    pub checks: RowChecks,
    pub left_out: Vec<LeftOut>,
    #[serde(flatten)]
    pub pairing: Option<Pairing>,
    pub representation: Representation,
    pub anonymized: bool,
    pub people: PeopleSeen,
    pub command: String,
    pub incomplete: Vec<Incomplete>,
    #[serde(skip)]
    pub has_own_names: bool,
    #[serde(skip)]
    pub profile: String,
    #[serde(skip)]
    pub usage: &'static str,
}

#[derive(Serialize)]
pub struct Redaction {
    pub enabled: bool,
    /// Credentials.
    pub masked: u64,
    pub by_kind: BTreeMap<&'static str, u64>,
    /// How many the user gave, and how often they matched.
    pub own_patterns: usize,
    pub own_matches: u64,
}

/// Of the rows. A percentile is the length of a real row: the nearest at or above it.
#[derive(Serialize)]
pub struct Lengths {
    pub least: u64,
    pub median: u64,
    pub p90: u64,
    pub most: u64,
    pub total: u64,
}

impl Lengths {
    fn of(tokens: &[u64]) -> Self {
        let sorted = tokens.iter().copied().sorted().collect_vec();
        let at =
            |percent: usize| sorted.get((sorted.len() * percent).div_ceil(100).saturating_sub(1)).copied().unwrap_or(0);
        Self { least: at(0), median: at(50), p90: at(90), most: at(100), total: sorted.iter().sum() }
    }
}

impl About {
    pub fn new(
        out: &mut Output,
        plan: &Plan,
        options: &DatasetOptions,
        filter: &Filter,
        verdicts: &Verdicts,
        command: &str,
        mut incomplete: Vec<Incomplete>,
    ) -> Result<Self> {
        let Output { masker, ledger, .. } = out;
        // The counts are of the rows, so they are taken before the same ids and rules are masked again here.
        let redaction = Redaction {
            enabled: options.redact,
            masked: masker.credentials_masked(),
            by_kind: masker.counts.clone(),
            own_patterns: options.redact_patterns.len(),
            own_matches: masker.own_matches(),
        };
        let (mut session_ids, mut splits) = (Vec::new(), BTreeMap::<String, Vec<String>>::new());
        for case in plan.cases.iter().filter(|case| ledger.units.contains(&case.unit)).sorted_by_key(|case| case.unit) {
            let id = masker.copy_of(&case.session_id);
            case.split.iter().for_each(|split| splits.entry(split.clone()).or_default().push(id.clone()));
            session_ids.push(id);
        }

        let (mut cascade, mut representation, mut settings) =
            (verdicts.cascade()?, Representation::new(verdicts)?, filter.to_json());
        let rules = cascade.iter_mut().map(|step| &mut step.rule);
        let groups = representation.hardest_hit.iter_mut().map(|group| &mut group.value);
        rules.chain(groups).chain(&mut representation.tasks_lost).for_each(|text| masker.text(text));
        masker.values_in(&mut settings);
        incomplete.iter_mut().flat_map(|it| [&mut it.file, &mut it.reason]).for_each(|text| masker.text(text));
        Ok(Self {
            schema_version: 1,
            version: env!("CARGO_PKG_VERSION"),
            to: options.format.name,
            unit: plan.unit,
            filter: settings,
            infer_reviews: plan.infer_reviews,
            sessions: verdicts.judged.height() as u64,
            passed: verdicts.passed()?,
            cascade,
            choice: options.sampling.clone(),
            cases: ledger.tokens.len() as u64,
            session_ids,
            splits,
            reasoning: options.reasoning,
            redaction,
            case_shape: options.cases,
            cases_by_source: ledger.rows_by_source.clone(),
            cases_by_split: ledger
                .rows_by_split
                .iter()
                .filter_map(|(split, rows)| Some((split.clone()?, *rows)))
                .collect(),
            estimated_tokens: Lengths::of(&ledger.tokens),
            tokens_are_counted: options.tokenizer.is_some(),
            max_tokens: options.max_tokens,
            checks: ledger.checks,
            has_own_names: options.names.len() + options.kept_names.len() > 0,
            left_out: ledger.left_out(plan.unit.noun()),
            pairing: ledger.pairing,
            representation,
            anonymized: options.anonymize,
            command: masker.copy_of(command),
            incomplete,
            profile: masker.copy_of(&filter.to_toml()),
            people: masker.people_seen(),
            usage: options.format.usage,
        })
    }
}
