//! Fills one column of `sessions`, a block of sessions at a time.

use polars::prelude::*;

use super::column::{Followed, SessionColumn, Value};
use super::observed::Observed;
use super::totals::Totals;
use crate::error::Result;
use crate::model::{Event, Fact};
use crate::polars_types::PolarsType;

/// Most sources leave most columns null, so a column takes no room until it has a value.
pub struct Cells {
    column: &'static SessionColumn,
    /// How many there will be.
    rows: usize,
    texts: Option<StringChunkedBuilder>,
    integers: Option<PrimitiveChunkedBuilder<Int64Type>>,
    floats: Option<PrimitiveChunkedBuilder<Float64Type>>,
    flags: Option<BooleanChunkedBuilder>,
}

/// Appends the values of a block to one of those builders, which is made when the first value comes.
macro_rules! append {
    ($cells:ident.$builder:ident, $kind:ty, $block:expr, $value:expr) => {{
        let values = || $block.iter().map(|session| $cells.column.is_recorded_in(session).then(|| $value(session))?);
        if $cells.$builder.is_none() && values().any(|value| value.is_some()) {
            let builder = $cells.$builder.insert(<$kind>::new($cells.column.name.into(), $cells.rows));
            (0..$block[0].row).for_each(|_| builder.append_null());
        }
        if let Some(builder) = &mut $cells.$builder {
            values().for_each(|value| builder.append_option(value));
        }
    }};
}

impl Cells {
    pub fn new(column: &'static SessionColumn, rows: usize) -> Self {
        Self { column, rows, texts: None, integers: None, floats: None, flags: None }
    }

    pub fn add(&mut self, block: &[Observed], totals: &Totals) {
        match self.column.value {
            Value::Text(value) => self.add_texts(block, |it| value(it.origins)),
            Value::Number(value) => self.add_integers(block, |it| value(it.origins)),
            Value::Float(value) => self.add_floats(block, |it| value(it.origins)),
            Value::Flag(value) => self.add_flags(block, |it| Some(value(it.origins))),
            Value::MaybeFlag(value) => self.add_flags(block, |it| value(it.origins)),
            Value::Followed(Followed::Text(value)) => self.add_texts(block, value),
            Value::Followed(Followed::Number(value)) => self.add_integers(block, value),
            Value::Followed(Followed::Float(value)) => self.add_floats(block, value),
            Value::Count(_) => {
                let count_in = totals.counts_of(self.column.name);
                self.add_integers(block, |it| Some(count_in(it.row)));
            }
            Value::Tokens => {
                let place = Event::TOKENS.iter().position(|name| *name == self.column.name);
                self.add_integers(block, |it| it.usage?.tokens[place?]);
            }
            Value::Attempt => self.add_integers(block, |it| it.attempt),
            Value::Agent => self.add_texts(block, |it| {
                let harness = Some(it.origins.key().0).filter(|_| !it.source_records(Fact::OtherAgents));
                it.origins.detail(|details| details.agent.as_deref()).or(harness)
            }),
            Value::MainModel => self.add_texts(block, |it| it.model),
            Value::EarliestEvent => self.add_integers(block, |it| it.own.activity.start()),
            Value::LatestEvent => self.add_integers(block, |it| it.own.activity.end()),
            Value::LastActivity => {
                self.add_integers(block, |it| it.origins.most_trusted().extras.updated_at.or(it.own.activity.end()));
            }
            Value::FamilyId => self.add_texts(block, |it| Some(it.family_id)),
            Value::SplitEvents => self.add_integers(block, |it| Some(it.split_events)),
            // These are worked out from the finished columns.
            Value::Duration | Value::SessionType | Value::TaskAttempts | Value::TaskSuccessRate => {}
        }
    }

    fn add_texts<'a, 'b>(&mut self, block: &'a [Observed<'b>], value: impl Fn(&'a Observed<'b>) -> Option<&'a str>) {
        append!(self.texts, StringChunkedBuilder, block, value);
    }

    fn add_integers(&mut self, block: &[Observed], value: impl Fn(&Observed) -> Option<i64>) {
        append!(self.integers, PrimitiveChunkedBuilder<Int64Type>, block, value);
    }

    fn add_floats(&mut self, block: &[Observed], value: impl Fn(&Observed) -> Option<f64>) {
        append!(self.floats, PrimitiveChunkedBuilder<Float64Type>, block, value);
    }

    fn add_flags(&mut self, block: &[Observed], value: impl Fn(&Observed) -> Option<bool>) {
        append!(self.flags, BooleanChunkedBuilder, block, value);
    }

    pub fn finish(self) -> Result<Column> {
        let built = None
            .or(self.texts.map(|cells| cells.finish().into_column()))
            .or(self.integers.map(|cells| cells.finish().into_column()))
            .or(self.floats.map(|cells| cells.finish().into_column()))
            .or(self.flags.map(|cells| cells.finish().into_column()));
        let data_type = self.column.kind().in_polars();
        match built {
            Some(column) => Ok(column.cast(&data_type)?),
            None => Ok(Column::full_null(self.column.name.into(), self.rows, &data_type)),
        }
    }
}
