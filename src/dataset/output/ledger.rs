//! The account of a dataset: the rows that were written, and why anything else was not.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};
use strum::{EnumMessage, IntoStaticStr, VariantArray};

use super::checks::RowChecks;
use crate::choice::Choice;

/// Why something that passed the filter is not in a dataset. Each description follows a count and a noun.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, EnumMessage, IntoStaticStr, VariantArray)]
#[serde(into = "&str")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub(crate) enum Reason {
    /// outside the sample.
    NotSampled,
    /// past the limit.
    PastLimit,
    /// with no messages.
    NoMessages,
    /// with no reply to a request.
    NoReply,
    /// with no opening request.
    NoRequest,
    /// with no target, answer, edit or validation to judge by.
    NoReference,
    /// with more tokens than the limit.
    #[strum(serialize = "too_many_tokens")]
    TooLong,
    /// after a compaction or a request that starts again, where what the model still saw cannot be rebuilt.
    ContextNotRecorded,
    /// going on from history that counts in another session.
    InheritedContext,
    /// after a compaction, where a pair has only the first.
    LaterContext,
    /// with no task or no score.
    Unscored,
    /// with no better or worse attempt left to pair with.
    NoPair,
    /// whose verifier did not run, so that the score says nothing.
    Unverified,
    /// in which the model saw an image, other media or encrypted text, which a row cannot hold.
    Media,
    /// with a message or a call in a shape that sessift does not know.
    UnreadMessage,
    /// in which the model saw a result that its source does not record.
    UnrecordedResult,
    /// with a turn that is not to be trained on.
    MaskedTurn,
    /// with a reply that is not in the form that the prompt asks for.
    MalformedReply,
    /// that the chat template refuses.
    TemplateRefuses,
}

/// Where a row comes from and goes to. None of it is masked.
#[derive(Debug, Clone)]
pub struct Label {
    pub unit: usize,
    pub source: String,
    pub session_id: String,
    pub split: Option<String>,
    /// The row's length.
    pub tokens: u64,
    pub checks: RowChecks,
}

/// Of a session. Contexts and steps count from 1.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Part {
    Whole,
    Context(usize),
    Step(usize),
}

#[derive(Debug, Clone)]
pub struct Omission {
    pub source: String,
    pub session_id: String,
    pub reason: Reason,
    pub part: Part,
}

/// How much was left out for one reason, although it passed the filter.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct LeftOut {
    /// The `reason` in `excluded.jsonl`.
    pub reason: &'static str,
    /// The reason in words.
    pub meaning: &'static str,
    /// What is counted: `session`, `family`, `context` or `step`.
    pub unit: &'static str,
    /// How many.
    pub count: u64,
}

/// What became of the tasks that have a scored attempt, in a dataset of pairs.
#[derive(Debug, Clone, Copy, Default, Serialize)]
#[non_exhaustive]
pub struct Pairing {
    /// How many there are.
    pub tasks: u64,
    /// Those that gave no pair.
    pub tasks_without_pair: u64,
    /// Of those, the ones with a better and a worse attempt that open differently.
    pub tasks_without_shared_prompt: u64,
    /// The pairs whose two attempts are of different models.
    pub pairs_across_models: u64,
}

#[derive(Default)]
pub struct Ledger {
    /// The units that have a row.
    pub units: BTreeSet<usize>,
    pub rows_by_split: BTreeMap<Option<String>, u64>,
    pub rows_by_source: BTreeMap<String, u64>,
    /// Of each row.
    pub tokens: Vec<u64>,
    pub omissions: Vec<Omission>,
    pub pairing: Option<Pairing>,
    /// The tasks that were written with nothing to judge an answer by.
    pub without_reference: u64,
    pub checks: RowChecks,
    /// What the chat template said against the first row that it refused.
    pub refusal: Option<String>,
}

impl Label {
    pub fn file(&self, unsplit: &str, extension: &str) -> String {
        format!("{}.{extension}", self.split.as_deref().unwrap_or(unsplit))
    }

    pub fn omitted(&self, reason: Reason) -> Omission {
        Omission { source: self.source.clone(), session_id: self.session_id.clone(), reason, part: Part::Whole }
    }
}

impl Part {
    pub fn number(self) -> usize {
        match self {
            Self::Whole => 0,
            Self::Context(number) | Self::Step(number) => number,
        }
    }

    fn noun(self) -> Option<&'static str> {
        match self {
            Self::Whole => None,
            Self::Context(_) => Some("context"),
            Self::Step(_) => Some("step"),
        }
    }
}

impl Ledger {
    /// Counts one row, which is made of one session or of two. It goes by the first.
    pub fn wrote(&mut self, labels: &[&Label]) {
        self.units.extend(labels.iter().map(|label| label.unit));
        self.checks = labels.iter().map(|label| label.checks).fold(self.checks, RowChecks::plus);
        if let Some(first) = labels.first() {
            *self.rows_by_split.entry(first.split.clone()).or_default() += 1;
            *self.rows_by_source.entry(first.source.clone()).or_default() += 1;
            self.tokens.extend(labels.iter().map(|label| label.tokens).max());
        }
    }

    pub fn leave_out(&mut self, omission: Omission) {
        self.omissions.push(omission);
    }

    /// `whole` is what a whole case is called.
    pub fn left_out(&self, whole: &'static str) -> Vec<LeftOut> {
        let mut counts: Vec<LeftOut> = Vec::new();
        for Omission { reason, part, .. } in &self.omissions {
            let unit = part.noun().unwrap_or(whole);
            match counts.iter_mut().find(|counted| (counted.reason, counted.unit) == (reason.name(), unit)) {
                Some(counted) => counted.count += 1,
                None => counts.push(LeftOut { reason: reason.name(), meaning: reason.description(), unit, count: 1 }),
            }
        }
        counts
    }

    /// For `excluded.jsonl`. The contexts or steps that one session lost for one reason are one line.
    pub fn excluded_lines(&self) -> impl Iterator<Item = Value> {
        let is_alike = |a: &Omission, b: &Omission| {
            (&a.source, &a.session_id, a.reason, a.part.noun()) == (&b.source, &b.session_id, b.reason, b.part.noun())
        };
        self.omissions.chunk_by(is_alike).map(|alike| {
            let Omission { source, session_id, reason, part } = &alike[0];
            let mut line =
                json!({"source": source, "session_id": session_id, "dropped_by": null, "failed_rules": [], "reason": reason});
            if let Some(noun) = part.noun() {
                line[format!("{noun}s")] = alike.iter().map(|omission| omission.part.number()).collect();
            }
            line
        })
    }
}
