//! Writes the sessions that pass a filter unchanged, in their own files and formats.
//!
//! [`plan`] chooses the records of each capture, [`files`] adds what goes with them and names it all, and
//! [`write`] fills the folder.

mod card;
mod destination;
mod dropped;
pub mod fates;
mod files;
mod plan;
mod saved;
mod write;

use std::path::PathBuf;

use serde::Serialize;

pub use write::write;

use crate::analysis::{CascadeStep, Rule, Unit};
use crate::model::Reading;

/// Where the sessions that pass are written.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct FilterOptions {
    /// A new or empty folder. Without one, nothing is written.
    pub out: Option<PathBuf>,
    /// Replace what an earlier filter wrote there.
    pub force: bool,
}

/// What a filter keeps.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Filtered {
    pub(crate) schema_version: u32,
    /// What is counted.
    pub unit: Unit,
    /// How many were judged.
    pub sessions: u64,
    /// How many pass every rule.
    pub passed: u64,
    /// The filter, as in its JSON.
    pub filter: serde_json::Value,
    /// What each rule did, in order.
    pub cascade: Vec<CascadeStep>,
    /// What was written, if a folder was named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written: Option<Written>,
    #[serde(skip)]
    pub(crate) rules: Vec<Rule>,
    #[serde(flatten)]
    pub(crate) reading: Reading,
}

/// What a filter wrote.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Written {
    /// The folder, as it was named.
    pub out: String,
    /// The sessions in it, however many families they make.
    pub sessions: u64,
    /// The files in it, apart from the manifest and the list of the dropped.
    pub files: u64,
    /// Of those sessions, the workers that did not pass and are part of the record of a session that did.
    pub workers_carried: u64,
    /// The workers and earlier tries that passed and are not in it, since the session that they are part of did not.
    pub workers_left_out: u64,
    /// The copies of its sessions that are not in it, since each counts once.
    pub copies_left_out: u64,
    /// The malformed rows that were cut out of its files.
    pub malformed_left_out: u64,
    /// Always false: credentials and personal details are as the inputs have them.
    pub masked: bool,
}
