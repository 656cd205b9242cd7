//! The account of what was read.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::wording::counted;

/// Where each input record went: `records = kept + duplicate + malformed + ignored`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ledger {
    /// Non-blank lines and database rows, counted apart from the other four.
    pub records: u64,
    /// Records that gave at least one event.
    pub kept: u64,
    /// Records that repeat one kept elsewhere.
    pub duplicate: u64,
    /// Records that could not be read.
    pub malformed: u64,
    /// Well-formed records that hold no event.
    pub ignored: u64,
}

/// What was read of one source.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceSummary {
    pub files: u64,
    pub ledger: Ledger,
    pub ignored: BTreeMap<String, u64>,
    pub unknown: BTreeMap<String, u64>,
}

/// An id that ties implausibly many coordinators into one family.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SharedId {
    pub id: String,
    pub coordinators: usize,
}

/// A set of files such as `train-00001-of-00005.parquet`, of which some were not read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PartialSet {
    /// The path of its files, with `*` in the place of their numbers.
    pub files: String,
    pub source: Option<String>,
    pub read: u32,
    pub total: u32,
    /// The others lie beside those that were read, and the user did not name them.
    pub is_chosen: bool,
}

/// What was read, by source.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub sources: BTreeMap<String, SourceSummary>,
    pub overused_ids: Vec<SharedId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub partial_sets: Vec<PartialSet>,
}

impl Summary {
    /// Stands for the source of records too damaged to tell.
    pub const NO_SOURCE: &str = "unrecognised";

    pub fn ledger(&self) -> Ledger {
        let mut total = Ledger::default();
        for SourceSummary { ledger, .. } in self.sources.values() {
            total.records += ledger.records;
            total.kept += ledger.kept;
            total.duplicate += ledger.duplicate;
            total.malformed += ledger.malformed;
            total.ignored += ledger.ignored;
        }
        total
    }
}

/// How much was read of one source. It displays as `codex (2 files, 80 records)`.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SourceRead {
    /// Its name, or `unrecognised` for files too damaged to tell.
    pub source: String,
    /// Files and stores.
    pub files: u64,
    /// Where their records went.
    pub ledger: Ledger,
}

impl fmt::Display for SourceRead {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} ({}, {})", self.source, counted(self.files, "file"), counted(self.ledger.records, "record"))
    }
}

impl SourceRead {
    #[doc(hidden)]
    pub fn new(source: &str, read: &SourceSummary) -> Self {
        Self { source: source.into(), files: read.files, ledger: read.ledger }
    }
}
