//! What a check is. It finds a lazy frame of events, and those with the same `instance` are one finding's evidence.

use polars::prelude::*;
use serde::{Deserialize, Serialize};
use strum::{EnumMessage, IntoStaticStr, VariantArray};

use super::facts::Facts;
use crate::analysis::columns::tables::can_record;
use crate::analysis::filter::evidence::Evidence;
use crate::analysis::frame::{every_row, is};
use crate::error::Result;
use crate::model::{Fact, Source};

/// Whose fault a finding is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, EnumMessage, IntoStaticStr, VariantArray)]
#[serde(into = "&str")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Area {
    /// Faults of the tool that ran the agents.
    Harness,
    /// Faults in how the agents worked.
    Process,
}

pub type Find = fn(&Facts) -> Result<LazyFrame>;
pub type Describe = fn(&[Hit]) -> String;

/// The sessions that a check can run on.
#[derive(Clone, Copy)]
pub enum Reach {
    All,
    /// Those of the sources that record this.
    Recording(Fact),
    /// Those of this source.
    Producer(&'static str),
}

pub struct Check {
    pub id: &'static str,
    pub area: Area,
    pub reach: Reach,
    /// Orders findings: the higher, the more it matters.
    pub impact: u8,
    pub find: Find,
    pub describe: Describe,
}

impl Check {
    /// A neutral check, which runs on the sources that record what it `needs`.
    pub const fn new(
        area: Area,
        id: &'static str,
        needs: Option<Fact>,
        impact: u8,
        find: Find,
        describe: Describe,
    ) -> Self {
        let reach = match needs {
            Some(fact) => Reach::Recording(fact),
            None => Reach::All,
        };
        Self { id, area, reach, impact, find, describe }
    }

    /// `sources` are all that sessift knows.
    pub fn runs_on(&self, source: &str, sources: &[&Source]) -> bool {
        match self.reach {
            Reach::All => true,
            Reach::Recording(fact) => sources.iter().any(|known| known.name == source && known.records(fact)),
            Reach::Producer(name) => source == name,
        }
    }

    /// True in the rows of sessions that it can run on.
    pub fn covers(&self, sources: &[&Source]) -> Expr {
        match self.reach {
            Reach::All => every_row(),
            Reach::Recording(fact) => can_record(sources, fact),
            Reach::Producer(name) => is("source", name),
        }
    }
}

/// The columns of a [`Hit`].
#[rustfmt::skip]
pub const HIT_COLUMNS: [&str; 27] = [
    "unit", "instance", "recovered", "source", "family_id", "name", "subtype", "tool", "command", "paths", "detail",
    "layer", "status", "action", "task_id", "call_id", "peer_id", "exit_code", "duration_ms", "session_id", "seq",
    "sequence", "file", "line", "table_name", "record_key", "directory",
];

/// One piece of evidence.
#[derive(Deserialize)]
pub struct Hit {
    pub unit: usize,
    pub instance: String,
    pub recovered: bool,
    pub source: String,
    pub family_id: String,
    pub name: Option<String>,
    pub subtype: Option<String>,
    pub tool: Option<String>,
    pub command: Option<String>,
    pub directory: Option<String>,
    pub paths: Option<String>,
    pub detail: Option<String>,
    pub layer: Option<String>,
    pub status: Option<String>,
    pub action: Option<String>,
    pub task_id: Option<String>,
    pub call_id: Option<String>,
    pub peer_id: Option<String>,
    pub exit_code: Option<i64>,
    /// Time that counts as the finding's cost.
    pub duration_ms: Option<i64>,
    #[serde(flatten)]
    pub evidence: Evidence,
}

pub fn cost(hits: &[Hit]) -> Option<i64> {
    hits.iter().filter_map(|hit| hit.duration_ms).reduce(i64::saturating_add)
}
