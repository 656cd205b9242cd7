//! What a result was made from.

use serde::Serialize;

use super::ledger::SourceRead;

/// It is flattened into the JSON of every report, which so gains the key `incomplete`.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Reading {
    /// As the user named them, but sorted, since their order changes nothing.
    #[serde(skip)]
    pub inputs: Vec<String>,
    #[serde(skip)]
    pub sources: Vec<SourceRead>,
    pub incomplete: Vec<Incomplete>,
    /// The filter in words, if the result has one.
    #[serde(skip)]
    pub filter: Option<String>,
}

/// A file that was skipped or only partly read, so that a result may lack some sessions, events or scores.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Incomplete {
    /// The file or folder. For a set of shards, it has `*` in the place of their numbers.
    pub file: String,
    /// What is missing, and why.
    pub reason: String,
    /// What `--strict` counts it as. Malformed records are not counted here, since the ledger has them.
    #[doc(hidden)]
    #[serde(skip)]
    pub fault: Option<&'static str>,
}

impl Incomplete {
    #[doc(hidden)]
    pub fn new(file: &str, reason: String, fault: Option<&'static str>) -> Self {
        Self { file: file.into(), reason, fault }
    }
}
