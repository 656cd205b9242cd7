//! What a source says of a session as a whole: who ran it, at which task, and how it did.
//!
//! It is serialised into an archive's catalog, so a new field needs a default.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::address::Address;
use super::attributes::{Attributes, Scalar, column_name};
use super::compact::{Sparse, Text};
use super::origin::is_default;
use super::source::Fact;
use super::vocabulary::ending;

/// The attribute of a session whose run stopped before all its attempts were made.
pub const UNFINISHED_RUN: &str = "unfinished_run";
/// The attribute that says how a harness makes one score of a task's attempts, unless that is by their mean.
pub const EPOCH_REDUCER: &str = "epoch_reducer";

#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    /// The model under test, which need not be the one that wrote most.
    pub model: Option<Text>,
    pub run: Option<Text>,
    pub task: Option<Text>,
    pub score: Option<f64>,
    /// The source's own flag for whether it succeeded.
    pub verdict: Option<bool>,
    /// What looks like a flag is a count here. So a 1 in that column is no flag in the rest of its run either.
    pub has_count_for_flag: bool,
    /// That flag, or else what its score says, which depends on the scale of its run's scores.
    #[serde(skip)]
    pub success: Option<bool>,
    /// Without a score, its harness counts it as 0 and does not leave it out.
    pub unscored_as_zero: bool,
    /// Its other facts: texts, numbers and booleans.
    pub attributes: Sparse<Attributes>,
    /// Every session of a run has one, but for the workers that were read along with it.
    pub address: Option<Address>,
    #[serde(flatten)]
    pub given: Sparse<Given>,
    pub lacks_conversation: bool,
    pub lacks_error_flags: bool,
    pub lacks_exit_codes: bool,
    /// Its attributes were not asked for, and so were not read.
    #[serde(skip)]
    pub lacks_attributes: bool,
}

/// What a harness or a reader has given it. A row of a data set seldom has any of this, so it is kept apart.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Given {
    pub agent: Option<Text>,
    pub agent_version: Option<Text>,
    pub ending: Option<Text>,
    /// The harness's own word on whether it submitted.
    pub submitted: Option<bool>,
    /// What the benchmark's report says: whether its tests ran, and how many passed and failed.
    pub verifier_ran: Option<bool>,
    pub tests: Option<[i64; 2]>,
    /// Its score would come from a report, and there is none.
    pub awaits_report: bool,
    /// Which try at its task it is, from 1.
    pub attempt: Option<i64>,
    /// Its first id, if it has another now.
    #[serde(rename = "given_id")]
    pub id: Option<Text>,
}

crate::impl_empty!(Given);

impl Given {
    pub fn attempt(attempt: Option<i64>) -> Sparse<Self> {
        Self { attempt, ..Self::default() }.into()
    }

    #[inline]
    pub fn agent(agent: Option<Text>, agent_version: Option<Text>) -> Sparse<Self> {
        match (agent, agent_version) {
            (None, None) => Sparse::default(),
            (agent, agent_version) => Self { agent, agent_version, ..Self::default() }.into(),
        }
    }
}

impl Details {
    pub fn ended_as(&self, kind: &str) -> bool {
        self.given.ending.as_deref() == Some(kind)
    }

    /// True for an attempt that crashed or was cut off, which a harness would run again.
    pub fn has_broken_off(&self) -> bool {
        self.ended_as(ending::ERROR) || self.ended_as(ending::INTERRUPTED)
    }

    /// True if this session does not have what others of its source can.
    #[inline]
    pub fn lacks(&self, fact: Fact) -> bool {
        match fact {
            Fact::Conversation | Fact::Results | Fact::RejectedReplies => self.lacks_conversation,
            Fact::ErrorFlags => self.lacks_conversation || self.lacks_error_flags,
            Fact::ExitCodes => self.lacks_conversation || self.lacks_exit_codes,
            _ => false,
        }
    }

    /// Keeps a scalar, under its [`column_name`]. Of two with one name, the first stays.
    pub fn set_attribute(&mut self, name: &str, value: impl Into<Value>) {
        let value = match value.into() {
            Value::String(text) => Scalar::of_text(&text),
            other => Scalar::of(&other),
        };
        if let Some((name, value)) = Some(column_name(name)).filter(|name| !name.is_empty()).zip(value) {
            self.attributes.add(&name.into(), value);
        }
    }
}
