//! Fills one column of `sessions`, a block of sessions at a time.

use polars::prelude::*;

use super::column::{Followed, SessionColumn, Value};
use super::observed::Observed;
use super::totals::Totals;
use crate::error::Result;
use crate::model::{Cell, Event, Fact};
use crate::polars_types::{ColumnBuilder, repeated};

/// Most columns are null in most sources, and many have one value throughout. Those take no room.
pub struct Cells<'a> {
    column: &'static SessionColumn,
    /// How many there will be.
    rows: usize,
    /// The first row's value, and all the values once one has differed from it.
    first: Cell<'a>,
    builder: Option<ColumnBuilder>,
}

impl<'a> Cells<'a> {
    pub fn new(column: &'static SessionColumn, rows: usize) -> Self {
        Self { column, rows, first: Cell::Null, builder: None }
    }

    /// `first` is the session of the first row.
    pub fn add(&mut self, first: &'a Observed, block: &[Observed], totals: &Totals) {
        let (column, count_in) = (self.column, totals.counts_of(self.column.name));
        let token = Event::TOKENS.iter().position(|name| *name == column.name).unwrap_or(0);
        self.first = cell(column, first, &count_in, token);
        for session in block {
            let value = cell(column, session, &count_in, token);
            if self.builder.is_none() && value != self.first {
                let builder = self.builder.insert(ColumnBuilder::new(column.name, column.kind(), self.rows));
                (0..session.row).for_each(|_| builder.push(self.first));
            }
            self.builder.iter_mut().for_each(|builder| builder.push(value));
        }
    }

    pub fn finish(self) -> Result<Column> {
        match self.builder {
            Some(mut builder) => builder.finish(),
            None => repeated(self.column.name, self.column.kind(), self.first, self.rows),
        }
    }
}

/// A column's value in one session. `token` is its place among [`Event::TOKENS`], if it is one of those.
#[inline(always)]
fn cell<'a>(column: &SessionColumn, it: &'a Observed, count_in: impl Fn(usize) -> i64, token: usize) -> Cell<'a> {
    if !column.is_recorded_in(it) {
        return Cell::Null;
    }
    match column.value {
        Value::Text(value) => value(it.origins).into(),
        Value::Number(value) => value(it.origins).into(),
        Value::Float(value) => value(it.origins).into(),
        Value::Flag(value) => Cell::Boolean(value(it.origins)),
        Value::MaybeFlag(value) => value(it.origins).into(),
        Value::Followed(Followed::Text(value)) => value(it).into(),
        Value::Followed(Followed::Number(value)) => value(it).into(),
        Value::Followed(Followed::Float(value)) => value(it).into(),
        Value::Followed(Followed::Flag(value)) => value(it).into(),
        Value::Count(_) => Cell::Integer(count_in(it.row)),
        Value::Tokens => it.conversation.usage.tokens.0[token].into(),
        Value::Attempt => it.attempt.into(),
        Value::Agent => {
            let harness = Some(it.origins.key().0).filter(|_| !it.source_records(Fact::OtherAgents));
            it.origins.detail(|details| details.given.agent.as_deref()).or(harness).into()
        }
        Value::MainModel => it.model().into(),
        Value::EarliestEvent => it.own.activity.start().into(),
        Value::LatestEvent => it.own.activity.end().into(),
        Value::LastActivity => it.origins.most_trusted().extras.updated_at.or(it.own.activity.end()).into(),
        Value::FamilyId => Cell::Text(it.family_id),
        Value::SplitEvents => Cell::Integer(it.split_events),
        // These are worked out from the finished columns.
        Value::Duration | Value::SessionType | Value::Outcome | Value::TaskAttempts | Value::TaskSuccessRate => {
            Cell::Null
        }
    }
}
