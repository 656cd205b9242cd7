//! One session, as a page lists it.

use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

use crate::analysis::SessionKey;
use crate::analysis::filter::evidence::Evidence;
use crate::analysis::findings::finding::Finding;
use crate::analysis::findings::timeline::{Entry, Participant, Story};
use crate::analysis::frame::Row;
use crate::model::Event;

/// A short timeline has this many entries, with this many from each end.
const MOST_ENTRIES: usize = 10;
const AT_EACH_END: usize = 2;

#[derive(Debug, Deserialize)]
pub struct Listed {
    pub unit: u64,
    #[serde(flatten)]
    pub key: SessionKey,
    pub name: Option<String>,
    pub first_prompt: Option<String>,
    parent_id: Option<String>,
    pub file: String,
    pub passed: bool,
    pub pattern: String,
    #[serde(skip)]
    pub figures: Vec<Value>,
    /// By rule.
    #[serde(skip)]
    pub observations: Vec<Observation>,
    #[serde(skip)]
    pub kinds: Vec<HeldKind>,
    #[serde(skip)]
    pub passes_by_cell: Vec<bool>,
    #[serde(skip)]
    pub findings: Vec<Finding>,
    #[serde(skip)]
    pub timeline: Vec<Entry>,
    /// How many entries its whole timeline has.
    #[serde(skip)]
    pub entries: usize,
}

#[derive(Debug)]
pub struct Observation {
    pub verdict: Option<bool>,
    pub values: Row,
    pub evidence: Vec<Evidence>,
}

/// A kind of event that a session holds.
#[derive(Debug, Deserialize)]
pub struct HeldKind {
    pub(super) unit: u64,
    pub event_type: String,
    pub subtype: Option<String>,
}

impl Listed {
    /// Keeps how it began and ended, and then what went wrong before anything else.
    pub fn add_timeline(&mut self, events: &[Event]) {
        let alone = [Participant::alone(&self.key.session_id, self.parent_id.clone())];
        let entries = Story::new(&alone, events).entries(false);
        self.entries = entries.len();
        let is_between = |place: usize| place >= AT_EACH_END && place + AT_EACH_END < self.entries;
        let by_worth =
            entries.into_iter().enumerate().sorted_by_key(|(place, entry)| (is_between(*place), !entry.is_trouble));
        let kept = by_worth.take(MOST_ENTRIES).sorted_by_key(|(place, _)| *place);
        self.timeline = kept.map(|(_, entry)| Entry { whole: None, ..entry }).collect();
    }
}
