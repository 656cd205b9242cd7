//! One session, as a page lists it.

use serde::Deserialize;
use serde_json::Value;

use crate::analysis::SessionKey;
use crate::analysis::columns::kind_counts::KindName;
use crate::analysis::filter::evidence::Evidence;
use crate::analysis::findings::finding::Finding;
use crate::analysis::findings::outline::Outline;
use crate::analysis::frame::Row;

#[derive(Debug, Deserialize)]
pub struct Listed {
    pub unit: u64,
    #[serde(flatten)]
    pub key: SessionKey,
    pub name: Option<String>,
    pub first_prompt: Option<String>,
    pub parent_id: Option<String>,
    pub file: String,
    pub passed: bool,
    pub pattern: String,
    #[serde(skip)]
    pub figures: Vec<Value>,
    /// By rule.
    #[serde(skip)]
    pub observations: Vec<Observation>,
    #[serde(skip)]
    pub kinds: Vec<KindName>,
    #[serde(skip)]
    pub passes_by_cell: Vec<bool>,
    #[serde(skip)]
    pub findings: Vec<Finding>,
    #[serde(skip)]
    pub outline: Outline,
    /// Whether it is good, in an audit against what is known.
    pub is_good: Option<bool>,
    pub task: Option<String>,
}

#[derive(Debug)]
pub struct Observation {
    pub verdict: Option<bool>,
    pub values: Row,
    pub evidence: Vec<Evidence>,
}
