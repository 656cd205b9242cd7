//! Works out a count while the events stream past, so that they need not be kept.

use polars::prelude::*;

use super::counts::Count;
use crate::analysis::columns::kinds::{KindNumber, Kinds};
use crate::analysis::expression::Expression;
use crate::error::Result;
use crate::guard::guarded;
use crate::model::vocabulary::TOOL;
use crate::model::{Event, identity};
use crate::polars_types::ColumnBuilder;

/// The events that may meet the condition are judged when there are this many, or when their text is this long.
const BATCH_ROWS: usize = 1 << 13;
const BATCH_BYTES: usize = 1 << 20;

/// An event that was counted: its fragment, and what it counts as. A call, its result and its later end count as one.
pub type Match = (u32, i64);

pub struct Counter {
    /// The part of the condition that an event's kind decides, and for each kind so far whether that holds.
    of_kind: Expr,
    may_count: Vec<bool>,
    /// The other part.
    rest: Expr,
    /// The places in [`Event::COLUMNS`] of those that it reads, with their values in the waiting events.
    columns: Vec<(usize, ColumnBuilder)>,
    waiting: Vec<Match>,
    waiting_bytes: usize,
    matches: Vec<Match>,
}

impl Counter {
    pub fn new(count: &Count) -> Result<Self> {
        let [of_kind, rest] = count.expression()?.split_by(&Kinds::EXACT_COLUMNS);
        let read = rest.as_ref().map(Expression::columns).unwrap_or_default();
        let columns = Event::COLUMNS.iter().enumerate().filter(|(_, (name, _))| read.iter().any(|other| other == name));
        Ok(Self {
            of_kind: of_kind.map_or(lit(true), |part| part.to_polars()),
            rest: rest.map_or(lit(true), |part| part.to_polars()),
            may_count: Vec::new(),
            columns: columns.map(|(place, (name, kind))| (place, ColumnBuilder::new(name, *kind, 0))).collect(),
            waiting: Vec::new(),
            waiting_bytes: 0,
            matches: Vec::new(),
        })
    }

    #[inline(always)]
    pub fn push(&mut self, event: &Event, kind: KindNumber, kinds: &Kinds) -> Result<()> {
        if self.may_count(kind, kinds)? { self.add(event) } else { Ok(()) }
    }

    #[inline(always)]
    pub fn may_count(&mut self, kind: KindNumber, kinds: &Kinds) -> Result<bool> {
        if kind as usize >= self.may_count.len() {
            self.try_on(kinds)?;
        }
        Ok(self.may_count[kind as usize])
    }

    #[cold]
    fn try_on(&mut self, kinds: &Kinds) -> Result<()> {
        self.may_count = meets(Kinds::frame(kinds.all())?, self.of_kind.clone())?;
        Ok(())
    }

    #[inline(never)]
    fn add(&mut self, event: &Event) -> Result<()> {
        for (place, builder) in &mut self.columns {
            let cell = event.cell(*place);
            self.waiting_bytes += cell.bytes();
            builder.push(cell);
        }
        let call = event.call_id.filter(|_| event.event_type == Some(TOOL)).map(|id| identity(&[id]));
        self.waiting.push((event.fragment.unwrap_or(0) as u32, call.or(event.seq).unwrap_or(0)));
        if self.waiting.len() >= BATCH_ROWS || self.waiting_bytes >= BATCH_BYTES { self.judge() } else { Ok(()) }
    }

    fn judge(&mut self) -> Result<()> {
        let columns = self.columns.iter_mut().map(|(_, builder)| builder.finish()).collect::<Result<_>>()?;
        let verdicts = meets(DataFrame::new(self.waiting.len(), columns)?, self.rest.clone())?;
        self.matches.extend(self.waiting.drain(..).zip(verdicts).filter(|(_, meets)| *meets).map(|(found, _)| found));
        self.waiting_bytes = 0;
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<Match>> {
        if !self.waiting.is_empty() {
            self.judge()?;
        }
        Ok(self.matches)
    }
}

fn meets(rows: DataFrame, condition: Expr) -> Result<Vec<bool>> {
    // The row index gives a condition that reads no column its number of rows.
    let judged = guarded(|| {
        Ok(rows.with_row_index("row".into(), None)?.lazy().with_column(condition.alias("meets")).collect()?)
    })?;
    Ok(judged.column("meets")?.bool()?.iter().map(|meets| meets == Some(true)).collect())
}

/// The count of each of so many sessions, from matches that go by session.
pub fn totals(mut matches: Vec<Match>, sessions: usize) -> Column {
    if matches.is_empty() {
        return Column::new_scalar("count".into(), Scalar::from(0_i64), sessions);
    }
    matches.sort_unstable();
    matches.dedup();
    let mut counts = vec![0; sessions];
    matches.into_iter().for_each(|(session, _)| counts[session as usize] += 1);
    Int64Chunked::from_vec("count".into(), counts).into_column()
}
