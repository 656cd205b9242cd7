//! Tells whether one fragment holds all the records of another, so that dropping that one loses nothing.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::archive::Columns;
use crate::error::Result;
use crate::ingest::deduplicate::content_key;
use crate::ingest::shard::{FragmentRef, Shard};
use crate::json::Json;
use crate::model::vocabulary::{TOOL_CALL, USER_MESSAGE};
use crate::model::{Event, Fact, Fragment, identity};
use crate::parallel::in_parallel;
use crate::source;

const COLUMNS: [&str; 14] = [
    "fragment",
    "position",
    "records",
    "timestamp",
    "event_type",
    "subtype",
    "epic_id",
    "task_id",
    "payload",
    "envelope",
    "text",
    "call_id",
    "table_name",
    "record_key",
];

/// By fragment, the sorted keys of what it holds.
pub struct Holdings(HashMap<FragmentRef, Vec<i64>>);

impl Holdings {
    pub fn load(shards: &[Shard], wanted: impl Iterator<Item = FragmentRef>) -> Result<Self> {
        let loaded =
            in_parallel(wanted.into_group_map().into_iter().collect(), |(number, indexes): (u32, Vec<u32>)| {
                let shard = &shards[number as usize];
                let mut keys: HashMap<FragmentRef, Vec<i64>> =
                    indexes.into_iter().map(|index| ((number, index), Vec::new())).collect();
                if let Some(part) = &shard.part {
                    part.for_each_event(Columns::Only(&COLUMNS), |event| {
                        let index = event.fragment.unwrap_or(0) as u32;
                        if let Some(keys) = keys.get_mut(&(number, index)) {
                            let fragment = &shard.fragments[index as usize];
                            match fragment.snapshot_rank {
                                Some(_) => keys.extend(lasting_keys(&event)),
                                None => keys.extend(record_key(&event, fragment)),
                            }
                        }
                    })?;
                }
                keys.values_mut().for_each(|keys| keys.sort_unstable());
                Ok(keys)
            })?;
        Ok(Self(loaded.into_iter().flatten().collect()))
    }

    pub fn is_among(&self, part: FragmentRef, records: &HashSet<i64>) -> bool {
        self.0.get(&part).is_some_and(|keys| keys.iter().all(|key| records.contains(key)))
    }

    /// A record that `part` has twice must be in `whole` twice.
    pub fn covers(&self, whole: FragmentRef, part: FragmentRef) -> bool {
        let (Some(whole), Some(part)) = (self.0.get(&whole), self.0.get(&part)) else { return false };
        let mut rest = whole.iter();
        part.iter().all(|key| rest.any(|other| other == key))
    }
}

/// What stands for a row's record. It depends as little as it can on the reader, which may have changed since.
fn record_key(event: &Event, fragment: &Fragment) -> Option<i64> {
    let stands_for_record = event.records == Some(1) || event.position.is_none();
    if !stands_for_record {
        return None;
    }
    let has_line_payloads = source::records(&fragment.source, Fact::LinePayloads);
    Some(match event.envelope {
        None if has_line_payloads => content_key(event),
        whole => Json::trusted(whole.or(event.payload).unwrap_or_default()).content_hash(),
    })
}

/// A store rewrites its rows as work goes on, but not their keys, nor its calls' ids, nor what the user said.
fn lasting_keys(event: &Event) -> impl Iterator<Item = i64> {
    let row = event.table_name.zip(event.record_key).filter(|_| event.records == Some(1));
    let said = event.text.filter(|_| event.is(USER_MESSAGE)).or(event.call_id.filter(|_| event.is(TOOL_CALL)));
    [row.map(|(table, key)| identity(&[table, key])), said.map(|text| identity(&[text]))].into_iter().flatten()
}
