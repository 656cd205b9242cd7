//! Two ways to a corpus's events: a lazy frame for analysis, and whole sessions in order for writers.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{ArrayRef, RecordBatch, StringArray, UInt32Array, new_null_array};
use arrow::compute::take_record_batch;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use polars::prelude::*;

use super::load::{Index, KeptEvents};
use super::spool::Spool;
use crate::analysis::SessionKey;
use crate::analysis::behaviour::citations::Topic;
use crate::analysis::filter::evidence::{self, Evidence};
use crate::analysis::frame::{TIME, is_among};
use crate::archive::{Part, PartIndex, read_derived};
use crate::error::{Error, Result};
use crate::model::{ColumnType, Event, EventRows, identity};
use crate::parallel::{for_each_made_ahead, in_parallel};
use crate::polars_types::PolarsType;

/// How many events are brought into memory together, unless one group alone has more.
const EVENTS_AT_A_TIME: usize = 8192;

impl KeptEvents {
    /// Every event, scanned from Parquet so that only the columns in use are read.
    pub fn scan(&self) -> Result<LazyFrame> {
        scan(self.parts.iter().collect())
    }

    /// The events of a few sessions, and of any namesakes beside them. Only the parts that have them are scanned.
    pub fn scan_of(&self, sessions: &[SessionKey]) -> Result<LazyFrame> {
        let ids: HashSet<&str> = sessions.iter().map(|session| session.session_id.as_str()).collect();
        let mut holders = self.parts_holding(sessions.iter())?;
        if holders.is_empty() {
            // A scan takes its columns from a part.
            holders.extend(self.parts.first());
        }
        let ids = Series::new("ids".into(), ids.into_iter().collect_vec());
        Ok(scan(holders)?.filter(is_among("session_id", ids)))
    }

    /// The events that the followed columns of some sessions rest on.
    pub fn cite(&self, sessions: Vec<SessionKey>) -> Result<Vec<(Topic, Evidence)>> {
        let mut cited = Vec::new();
        self.for_each_group(&[sessions], |_, events| {
            cited = evidence::cited(events);
            Ok(())
        })?;
        Ok(cited)
    }

    /// The parts that have an event of any of these sessions.
    fn parts_holding<'k>(&self, sessions: impl Iterator<Item = &'k SessionKey>) -> Result<Vec<&Part>> {
        let stored;
        let index = match &self.index {
            Index::Made(index) => index,
            Index::Stored(file) => {
                stored = read_derived::<PartIndex>(file)?;
                &stored
            }
        };
        let numbers: BTreeSet<usize> =
            sessions.flat_map(|it| index.parts_of(identity(&[&it.source, &it.session_id]))).collect();
        Ok(numbers.into_iter().filter_map(|number| self.parts.get(number)).collect())
    }

    /// Visits each group of sessions in turn with its events, by session and then by `seq`.
    ///
    /// Parts are in file order, so the wanted rows are first dealt into batches in a temporary file. That
    /// takes one pass, and only a few groups are ever in memory.
    pub fn for_each_group(
        &self,
        groups: &[Vec<SessionKey>],
        visit: impl FnMut(usize, &[Event]) -> Result<()>,
    ) -> Result<()> {
        self.for_each_light_group(groups, |_| true, visit)
    }

    /// Visits each group of sessions with its events, less the payloads that are not needed. Those are most of the bytes.
    pub fn for_each_light_group(
        &self,
        groups: &[Vec<SessionKey>],
        needs_payload: fn(&Event) -> bool,
        mut visit: impl FnMut(usize, &[Event]) -> Result<()>,
    ) -> Result<()> {
        self.for_each_light_load(groups, needs_payload, |load| {
            load.into_iter().try_for_each(|(group, events)| visit(group, events))
        })
    }

    /// The same, with all the groups that are in memory at one time, so that threads can share them.
    pub fn for_each_light_load(
        &self,
        groups: &[Vec<SessionKey>],
        needs_payload: fn(&Event) -> bool,
        mut visit: impl FnMut(Vec<(usize, &[Event])>) -> Result<()>,
    ) -> Result<()> {
        let mut places: HashMap<(&str, &str), (usize, usize, usize)> = HashMap::default();
        let (mut loads, mut events) = (vec![Vec::new()], 0);
        for (group, members) in groups.iter().enumerate() {
            if events >= EVENTS_AT_A_TIME {
                loads.push(Vec::new());
                events = 0;
            }
            let load = loads.len() - 1;
            loads[load].push(group);
            for (member, session) in members.iter().enumerate() {
                places.insert((&session.source, &session.session_id), (load, group, member));
                events += session.events;
            }
        }
        let place_of = |event: &Event| places.get(&(event.source?, event.session_id?)).copied();

        let mut spool = Spool::new(loads.len())?;
        let spool_lock = Mutex::new(&mut spool);
        in_parallel(self.parts_holding(groups.iter().flatten())?, |part| {
            part.for_each_batch_of(
                |source, id| places.contains_key(&(source, id)),
                |batch| {
                    let rows = EventRows::new(batch)
                        .events()
                        .zip(0..)
                        .filter_map(|(event, row)| Some((place_of(&event)?.0, row)));
                    for (load, rows) in rows.into_group_map() {
                        let batch = with_payloads(&rows_of(batch, rows)?, needs_payload)?;
                        spool_lock.lock().unwrap_or_else(PoisonError::into_inner).add(load, batch)?;
                    }
                    Ok(())
                },
            )
        })?;

        for_each_made_ahead(loads.into_iter().zip(spool.into_loads()?), |(groups, batches)| {
            let batches = batches?;
            let mut events = Vec::with_capacity(batches.iter().map(RecordBatch::num_rows).sum());
            batches.iter().for_each(|batch| events.extend(EventRows::new(batch).events()));
            events.sort_by_cached_key(|event| (place_of(event), event.seq));
            let (mut rest, mut load) = (events.as_slice(), Vec::new());
            for group in groups {
                let (own, later) =
                    rest.split_at(rest.partition_point(|event| place_of(event).is_some_and(|place| place.1 == group)));
                load.push((group, own));
                rest = later;
            }
            visit(load)
        })
    }
}

pub fn scan(parts: Vec<&Part>) -> Result<LazyFrame> {
    let parts = in_parallel(parts, |part| {
        part.events.check()?;
        let path =
            part.events.location.to_str().ok_or_else(|| Error::input("an archive's path must be valid UTF-8"))?;
        Ok((part.events.column_names()?, PlRefPath::new(path)))
    })?;
    // Archives of different releases have different columns, and one scan takes only one set of them.
    let runs = parts.chunk_by(|a, b| a.0 == b.0);
    let scans: Vec<LazyFrame> =
        runs.map(|run| scan_alike(run[0].0, run.iter().map(|part| part.1.clone()))).try_collect()?;
    match <[LazyFrame; 1]>::try_from(scans) {
        Ok([only]) => Ok(only),
        Err(several) => Ok(concat(several, UnionArgs::default())?),
    }
}

/// Scans parts that all have the `stored` columns. Those that they lack are null.
fn scan_alike(stored: &[String], paths: impl Iterator<Item = PlRefPath>) -> Result<LazyFrame> {
    let mut columns = Vec::new();
    for &(name, kind) in Event::COLUMNS.iter().filter(|(name, _)| !Event::BOOKKEEPING.contains(name)) {
        columns.push(if !stored.iter().any(|column| column == name) {
            lit(NULL).cast(kind.in_polars()).alias(name)
        } else if kind == ColumnType::Time {
            // Without its zone, which is always UTC, SQL can compare it with a plain date.
            col(name).cast(DataType::Int64).cast(TIME)
        } else {
            col(name)
        });
    }
    let options =
        ScanArgsParquet { glob: false, hive_options: polars::io::HiveOptions::new_disabled(), ..Default::default() };
    Ok(LazyFrame::scan_parquet_files(paths.collect(), options)?.select(columns))
}

/// `rows` rise. A session's are mostly together, and then need not be copied.
fn rows_of(batch: &RecordBatch, rows: Vec<u32>) -> Result<RecordBatch> {
    match rows[..] {
        [first, .., last] if (last - first) as usize + 1 == rows.len() => Ok(batch.slice(first as usize, rows.len())),
        _ => Ok(take_record_batch(batch, &UInt32Array::from(rows))?),
    }
}

/// The batch with today's columns, and with the payloads that are needed.
fn with_payloads(batch: &RecordBatch, needs_payload: fn(&Event) -> bool) -> Result<RecordBatch> {
    let payloads = EventRows::new(batch).events().map(|event| event.payload.filter(|_| needs_payload(&event)));
    let (schema, payloads): (_, ArrayRef) = (Event::schema(), Arc::new(payloads.collect::<StringArray>()));
    let columns = schema.fields().iter().map(|field| match batch.column_by_name(field.name()) {
        _ if field.name() == "payload" => payloads.clone(),
        Some(column) => column.clone(),
        None => new_null_array(field.data_type(), batch.num_rows()),
    });
    Ok(RecordBatch::try_new(Event::schema(), columns.collect())?)
}
