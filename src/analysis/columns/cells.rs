//! Fills the columns of `sessions` from what was observed, a part of the rows on each core.

use std::ops::Range;

use itertools::Itertools;
use polars::prelude::*;
use rayon::prelude::*;

use super::column::{Followed, SessionColumn, Value};
use super::observed::{Observations, Observed};
use super::totals::Totals;
use crate::error::Result;
use crate::model::{Cell, Event, Fact};
use crate::polars_types::{ColumnBuilder, repeated};

const MOST_PARTS: usize = 8;
/// This many sessions stay in the processor's cache while each column goes over them.
const BLOCK_ROWS: usize = 512;

pub fn fill(columns: &[&'static SessionColumn], all: &Observations, totals: &Totals) -> Result<DataFrame> {
    let first = (all.len() > 0).then(|| all.of(0));
    let Some(first) = &first else {
        let empty = columns.iter().map(|column| repeated(column.name, column.kind(), Cell::Null, 0));
        return Ok(DataFrame::new(0, empty.try_collect()?)?);
    };
    let fill_part = |rows: Range<usize>| {
        let mut part = columns.iter().map(|column| Cells::new(column, rows.clone())).collect_vec();
        for start in rows.clone().step_by(BLOCK_ROWS) {
            let block = (start..rows.end.min(start + BLOCK_ROWS)).map(|row| all.of(row)).collect_vec();
            part.iter_mut().for_each(|cells| cells.add(first, &block, totals));
        }
        part.into_iter()
    };
    let part_rows = all.len().div_ceil(MOST_PARTS).max(BLOCK_ROWS);
    let starts = (0..all.len()).into_par_iter().step_by(part_rows);
    let mut parts: Vec<_> = starts.map(|start| fill_part(start..all.len().min(start + part_rows))).collect();
    let by_column = columns.iter().map(|_| parts.iter_mut().filter_map(Iterator::next).collect_vec()).collect_vec();
    Ok(DataFrame::new(all.len(), by_column.into_iter().map(joined).try_collect()?)?)
}

/// One column, with a chunk for each part. Making one of those is left until the fragments have been freed.
fn joined(parts: Vec<Cells>) -> Result<Column> {
    let (column, first, rows) = (parts[0].column, parts[0].first, parts.iter().map(|part| part.rows.len()).sum());
    if parts.iter().all(|part| part.builder.is_none()) {
        return repeated(column.name, column.kind(), first, rows);
    }
    let mut whole = repeated(column.name, column.kind(), first, 0)?.take_materialized_series();
    for part in parts {
        whole.append_owned(part.finish()?.take_materialized_series())?;
    }
    Ok(whole.into_column())
}

/// One column of some rows. Most are null in most sources, and many have one value throughout. Those take no room.
struct Cells<'a> {
    column: &'static SessionColumn,
    rows: Range<usize>,
    /// The value in the table's first row, and all the values once one has differed from it.
    first: Cell<'a>,
    builder: Option<ColumnBuilder>,
}

impl<'a> Cells<'a> {
    fn new(column: &'static SessionColumn, rows: Range<usize>) -> Self {
        Self { column, rows, first: Cell::Null, builder: None }
    }

    /// `first` is the session of the table's first row.
    fn add(&mut self, first: &'a Observed, block: &[Observed], totals: &Totals) {
        let (name, rows) = (self.column.name, (first, block));
        match self.column.value {
            Value::Text(value) => self.add_each(rows, |it| value(&it.origins).into()),
            Value::Number(value) => self.add_each(rows, |it| value(&it.origins).into()),
            Value::Float(value) => self.add_each(rows, |it| value(&it.origins).into()),
            Value::Flag(value) => self.add_each(rows, |it| Cell::Boolean(value(&it.origins))),
            Value::MaybeFlag(value) => self.add_each(rows, |it| value(&it.origins).into()),
            Value::Followed(Followed::Text(value)) => self.add_each(rows, |it| value(it).into()),
            Value::Followed(Followed::Number(value)) => self.add_each(rows, |it| value(it).into()),
            Value::Followed(Followed::Float(value)) => self.add_each(rows, |it| value(it).into()),
            Value::Followed(Followed::Flag(value)) => self.add_each(rows, |it| value(it).into()),
            Value::Count(_) => {
                let count_in = totals.counts_of(name);
                self.add_each(rows, |it| Cell::Integer(count_in(it.row)))
            }
            Value::Tokens => {
                let place = Event::TOKENS.iter().position(|token| *token == name).unwrap_or(0);
                self.add_each(rows, |it| it.conversation.usage.tokens.0[place].into())
            }
            Value::Attempt => self.add_each(rows, |it| it.attempt.into()),
            Value::Agent => self.add_each(rows, |it| {
                let harness = Some(it.origins.key().0).filter(|_| !it.source_records(Fact::OtherAgents));
                it.origins.detail(|details| details.given.agent.as_deref()).or(harness).into()
            }),
            Value::MainModel => self.add_each(rows, |it| it.model().into()),
            Value::EarliestEvent => self.add_each(rows, |it| it.own.activity.start().into()),
            Value::LatestEvent => self.add_each(rows, |it| it.own.activity.end().into()),
            Value::LastActivity => {
                self.add_each(rows, |it| it.origins.most_trusted().extras.updated_at.or(it.own.activity.end()).into())
            }
            Value::FamilyId => self.add_each(rows, |it| Cell::Text(it.family_id)),
            Value::SplitEvents => self.add_each(rows, |it| Cell::Integer(it.split_events)),
            // These are worked out from the finished columns.
            Value::Duration | Value::SessionType | Value::Outcome | Value::TaskAttempts | Value::TaskSuccessRate => {}
        }
    }

    fn add_each(
        &mut self,
        (first, mut block): (&'a Observed, &[Observed]),
        value: impl for<'o> Fn(&'o Observed) -> Cell<'o>,
    ) {
        let (column, needed) = (self.column, self.column.needs_recorded());
        self.first = if_recorded(first, needed, &value);
        if self.builder.is_none() {
            let differs = |it| !is_same(if_recorded(it, needed, &value), self.first);
            let Some(place) = block.iter().position(differs) else { return };
            block = &block[place..];
            let builder = self.builder.insert(ColumnBuilder::new(column.name, column.kind(), self.rows.len()));
            (self.rows.start..block[0].row).for_each(|_| builder.push(self.first));
        }
        if let Some(builder) = &mut self.builder {
            block.iter().for_each(|it| builder.push(if_recorded(it, needed, &value)));
        }
    }

    fn finish(self) -> Result<Column> {
        match self.builder {
            Some(mut builder) => builder.finish(),
            None => repeated(self.column.name, self.column.kind(), self.first, self.rows.len()),
        }
    }
}

/// A session's value, or null if it does not record the fact that is `needed` for that.
#[inline(always)]
fn if_recorded<'o>(it: &'o Observed, needed: Option<Fact>, value: impl Fn(&'o Observed) -> Cell<'o>) -> Cell<'o> {
    if needed.is_none_or(|fact| it.records(fact)) { value(it) } else { Cell::Null }
}

/// Sessions with one label mostly share its text, which then need not be read.
#[inline(always)]
fn is_same(a: Cell, b: Cell) -> bool {
    matches!((a, b), (Cell::Text(a), Cell::Text(b)) if std::ptr::eq(a, b)) || a == b
}
