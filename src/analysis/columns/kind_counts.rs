//! How many events each session has of each type and subtype.

use foldhash::HashMap;
use itertools::{Itertools, izip};
use polars::prelude::*;

use super::totals::Numbered;
use crate::error::Result;

/// An `event_type` and a `subtype`.
pub type KindName = (String, Option<String>);

/// A corpus has several counts for each session and few kinds, so a count has only the number of its kind.
#[derive(Default)]
pub struct KindCounts {
    /// They are all different.
    pub names: Vec<KindName>,
    /// A session can have several for one kind.
    pub counts: Vec<SessionCount>,
}

#[derive(Clone, Copy)]
pub struct SessionCount {
    /// The session's row in `sessions`.
    pub row: u32,
    /// A place in `names`.
    pub kind: u32,
    pub events: u32,
}

/// Numbers the kinds in the order in which they are met.
#[derive(Default)]
struct Numbering<'a>(HashMap<(&'a str, Option<&'a str>), u32>);

impl<'a> Numbering<'a> {
    /// Every event has a type.
    fn of(&mut self, event_type: Option<&'a str>, subtype: Option<&'a str>) -> u32 {
        let next = self.0.len() as u32;
        *self.0.entry((event_type.unwrap_or_default(), subtype)).or_insert(next)
    }

    fn into_names(self) -> Vec<KindName> {
        let in_order = self.0.into_iter().sorted_by_key(|(_, number)| *number);
        in_order.map(|((event_type, subtype), _)| (event_type.into(), subtype.map(Into::into))).collect()
    }
}

impl KindCounts {
    pub fn of_tallies(tallies: &[Numbered]) -> Self {
        let lengths = tallies.iter().flat_map(|(it, _)| it.counts.iter().map(|(_, mix)| it.mixes[*mix as usize].len()));
        let (mut numbering, mut counts) = (Numbering::default(), Vec::with_capacity(lengths.sum()));
        for (tallied, rows) in tallies {
            let names =
                tallied.kinds.iter().map(|[event_type, subtype, ..]| (event_type.as_deref(), subtype.as_deref()));
            let numbers = names.map(|(event_type, subtype)| numbering.of(event_type, subtype)).collect_vec();
            for (fragment, mix) in &tallied.counts {
                let row = rows[*fragment as usize];
                let count = |&(kind, events): &(u32, u32)| SessionCount { row, kind: numbers[kind as usize], events };
                counts.extend(tallied.mixes[*mix as usize].iter().map(count));
            }
        }
        Self { names: numbering.into_names(), counts }
    }

    /// Reads an archive's table `kinds`.
    pub fn of_table(table: &DataFrame) -> Result<Self> {
        let [rows, events] = ["row", "events"].map(|name| table.column(name)?.i64());
        let [types, subtypes] = ["event_type", "subtype"].map(|name| table.column(name)?.str());
        let (mut numbering, mut counts) = (Numbering::default(), Vec::with_capacity(table.height()));
        for (row, event_type, subtype, events) in
            izip!(rows?.into_no_null_iter(), types?.iter(), subtypes?.iter(), events?.into_no_null_iter())
        {
            counts.push(SessionCount {
                row: row as u32,
                kind: numbering.of(event_type, subtype),
                events: events as u32,
            });
        }
        Ok(Self { names: numbering.into_names(), counts })
    }

    /// The table `kinds`, as an archive stores it.
    pub fn to_table(&self) -> Result<DataFrame> {
        let names = df![
            "event_type" => self.names.iter().map(|(event_type, _)| event_type.as_str()).collect_vec(),
            "subtype" => self.names.iter().map(|(_, subtype)| subtype.as_deref()).collect_vec(),
        ]?;
        let numbers = |name: &str, field: fn(&SessionCount) -> u32| {
            Int64Chunked::from_iter_values(name.into(), self.counts.iter().map(|it| field(it).into())).into_column()
        };
        let mut table = names.take(&IdxCa::from_iter_values("".into(), self.counts.iter().map(|it| it.kind)))?;
        table.insert_column(0, numbers("row", |it| it.row))?;
        table.with_column(numbers("events", |it| it.events))?;
        Ok(table)
    }

    /// Those of the sessions in these ascending `rows`, which become the rows from 0 on.
    pub fn of_rows(&self, rows: &[u32]) -> Self {
        let moved = |it: &SessionCount| Some(SessionCount { row: rows.binary_search(&it.row).ok()? as u32, ..*it });
        Self { names: self.names.clone(), counts: self.counts.iter().filter_map(moved).collect() }
    }
}
