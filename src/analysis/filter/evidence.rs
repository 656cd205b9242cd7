//! Finds the lines and rows behind each verdict.

use std::collections::HashMap;

use polars::prelude::*;
use serde::{Deserialize, Serialize};

use super::rule::Rule;
use crate::analysis::Population;
use crate::analysis::behaviour::citations::Topic;
use crate::analysis::behaviour::follower::Follower;
use crate::analysis::columns::definitions::SESSION_COLUMNS;
use crate::analysis::frame::{FrameExt, columns};
use crate::analysis::providers::{ColumnProvider, counts};
use crate::error::Result;
use crate::model::{Event, Locator};

pub const LOCATOR: [&str; 4] = ["file", "line", "table_name", "record_key"];

/// One event, and where it was read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evidence {
    /// The session that holds it.
    pub session_id: String,
    /// Its place in that session. A bad record has none.
    pub seq: Option<i64>,
    /// The source's own number for its record.
    pub sequence: Option<i64>,
    /// Its line or row.
    #[serde(flatten)]
    pub locator: Locator,
}

impl Evidence {
    pub(crate) fn of(event: &Event) -> Self {
        let session_id = event.session_id.unwrap_or_default().into();
        Self { session_id, seq: event.seq, sequence: event.sequence, locator: event.locator() }
    }
}

/// For each of `units`, up to `most` of the events that a rule counted.
pub fn counted_by(
    rule: &Rule,
    providers: &[Arc<dyn ColumnProvider>],
    population: &Population,
    events: LazyFrame,
    units: LazyFrame,
    most: usize,
) -> Result<HashMap<u64, Vec<Evidence>>> {
    #[derive(Deserialize)]
    struct OfUnit {
        unit: u64,
        #[serde(flatten)]
        evidence: Evidence,
    }
    let mut found: HashMap<u64, Vec<Evidence>> = HashMap::new();
    let mut conditions = Vec::from_iter(rule.evidence(population.infer_reviews)?);
    for provider in providers.iter().filter(|provider| rule.observes.iter().any(|name| provider.provides(name))) {
        conditions.extend(provider.evidence()?);
    }
    let matching: Vec<_> =
        conditions.into_iter().map(|condition| counts::matching(events.clone(), condition)).collect();
    if matching.is_empty() {
        return Ok(found);
    }
    let places = || columns(["source", "session_id", "seq", "sequence"].into_iter().chain(LOCATOR));
    let matching =
        concat(matching.into_iter().map(|events| events.select(places())).collect::<Vec<_>>(), UnionArgs::default())?;
    let counted = population
        .own(matching.unique(None, UniqueKeepStrategy::Any))
        .join_on(units.select([col("unit")]), &["unit"], JoinType::Semi)
        .order_by(&["unit", "session_id", "seq"])
        .filter(col("unit").cum_count(false).over([col("unit")])?.lt_eq(lit(most as u64)));
    counted.records::<OfUnit>()?.into_iter().for_each(|row| found.entry(row.unit).or_default().push(row.evidence));
    Ok(found)
}

/// What the followed columns that a rule observes rest on.
pub fn topics_of(rule: &Rule) -> Vec<Topic> {
    SESSION_COLUMNS
        .iter()
        .filter(|column| rule.is_about(column.name))
        .flat_map(|column| column.evidence)
        .copied()
        .collect()
}

/// The events behind the followed columns. `events` are in order of session and `seq`.
pub fn cited(events: &[Event]) -> Vec<(Topic, Evidence)> {
    let mut cited = Vec::new();
    for own in events.chunk_by(|a, b| a.session_id == b.session_id) {
        for (topic, seq) in Follower::cite(own) {
            let event = own.binary_search_by_key(&Some(seq), |event| event.seq).ok().map(|place| &own[place]);
            cited.extend(event.map(|event| (topic, Evidence::of(event))));
        }
    }
    cited
}
