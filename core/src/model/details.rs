//! What a source says of a session as a whole: who ran it, at which task, and how it did.
//!
//! It is serialised into an archive's catalog, so a new field needs a default.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::address::Address;
use super::origin::is_default;
use super::source::Fact;
use super::vocabulary::ending;

/// Longer text is content, such as a patch, and stays in the payload alone.
const LONGEST_ATTRIBUTE: usize = 500;

/// The attribute of a session whose run stopped before all its attempts were made.
pub const UNFINISHED_RUN: &str = "unfinished_run";
/// The attribute that says how a harness makes one score of a task's attempts, unless that is by their mean.
pub const EPOCH_REDUCER: &str = "epoch_reducer";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    #[serde(skip_serializing_if = "is_default")]
    pub agent: Option<Box<str>>,
    #[serde(skip_serializing_if = "is_default")]
    pub agent_version: Option<Box<str>>,
    /// The model under test, which need not be the one that wrote most.
    #[serde(skip_serializing_if = "is_default")]
    pub model: Option<Box<str>>,
    #[serde(skip_serializing_if = "is_default")]
    pub run: Option<Arc<str>>,
    #[serde(skip_serializing_if = "is_default")]
    pub task: Option<Box<str>>,
    /// From 1, where the source numbers them.
    #[serde(skip_serializing_if = "is_default")]
    pub attempt: Option<i64>,
    #[serde(skip_serializing_if = "is_default")]
    pub score: Option<f64>,
    /// The source's own flag for whether it succeeded.
    #[serde(skip_serializing_if = "is_default")]
    pub verdict: Option<bool>,
    /// What looks like a flag is a count here. So a 1 in that column is no flag in the rest of its run either.
    #[serde(skip_serializing_if = "is_default")]
    pub has_count_for_flag: bool,
    /// That flag, or else what its score says, which depends on the scale of its run's scores.
    #[serde(skip)]
    pub success: Option<bool>,
    /// Without a score, its harness counts it as 0 and does not leave it out.
    #[serde(skip_serializing_if = "is_default")]
    pub unscored_as_zero: bool,
    /// Its score would come from a report, and there is none.
    #[serde(skip_serializing_if = "is_default")]
    pub awaits_report: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub ending: Option<Cow<'static, str>>,
    /// Its other facts: texts, numbers and booleans.
    #[serde(skip_serializing_if = "is_default")]
    pub attributes: BTreeMap<String, Value>,
    /// Every session of a run has one, but for the workers that were read along with it.
    #[serde(skip_serializing_if = "is_default")]
    pub address: Option<Address>,
    /// The id that its reader gave it, if it has another now.
    #[serde(skip_serializing_if = "is_default")]
    pub given_id: Option<Box<str>>,
    #[serde(skip_serializing_if = "is_default")]
    pub lacks_conversation: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub lacks_error_flags: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub lacks_exit_codes: bool,
}

impl Details {
    pub fn ended_as(&self, kind: &str) -> bool {
        self.ending.as_deref() == Some(kind)
    }

    /// True for an attempt that crashed or was cut off, which a harness would run again.
    pub fn has_broken_off(&self) -> bool {
        self.ended_as(ending::ERROR) || self.ended_as(ending::INTERRUPTED)
    }

    /// True if this session does not have what others of its source can.
    pub fn lacks(&self, fact: Fact) -> bool {
        match fact {
            Fact::Conversation => self.lacks_conversation,
            Fact::ErrorFlags => self.lacks_conversation || self.lacks_error_flags,
            Fact::ExitCodes => self.lacks_conversation || self.lacks_exit_codes,
            _ => false,
        }
    }

    /// Keeps a scalar, under its [`column_name`]. Of two with one name, the first stays.
    pub fn set_attribute(&mut self, name: &str, value: impl Into<Value>) {
        let value = value.into();
        let is_short_text = value.as_str().is_some_and(|text| text.len() <= LONGEST_ATTRIBUTE);
        let name = column_name(name);
        if !name.is_empty() && (is_short_text || value.is_number() || value.is_boolean()) {
            self.attributes.entry(name).or_insert(value);
        }
    }
}

/// In lower case with `_` between its words, so that SQL takes it without quotes.
pub fn column_name(name: &str) -> String {
    let words = name.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    itertools::join(words, "_").to_lowercase()
}
