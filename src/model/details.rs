//! What a source says of a session as a whole: who ran it, at which task, and how it did.
//!
//! It is serialised into an archive's catalog, so a new field needs a default.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::origin::is_default;
use super::source::Fact;

/// How close to 1 a score must be to count as a full success.
const TOLERANCE: f64 = 1e-6;
/// Longer text is content, such as a patch, and stays in the payload alone.
const LONGEST_ATTRIBUTE: usize = 500;

/// The attribute of a session whose run stopped before all its attempts were made.
pub const UNFINISHED_RUN: &str = "unfinished_run";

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
    pub run: Option<Box<str>>,
    #[serde(skip_serializing_if = "is_default")]
    pub task: Option<Box<str>>,
    /// From 1, where the source numbers them.
    #[serde(skip_serializing_if = "is_default")]
    pub attempt: Option<i64>,
    #[serde(skip_serializing_if = "is_default")]
    pub score: Option<f64>,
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
    /// Where its id is a digest of its content: what stays the same while its file grows or is scored again.
    #[serde(skip_serializing_if = "is_default")]
    pub lineage: Option<i64>,
    /// Where another run's attempt could have its id: a digest of what was said in it.
    #[serde(skip_serializing_if = "is_default")]
    pub content: Option<i64>,
    /// Where one has: that id, from before the run's name was added to it.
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
    pub fn success(&self) -> Option<bool> {
        self.score.map(|score| (score - 1.0).abs() <= TOLERANCE)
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
