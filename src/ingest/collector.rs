//! The end of every stream of events: each is tallied and, if wanted, written to a part.

use std::ops::Range;

use crate::analysis::behaviour::prices::Pricer;
use crate::analysis::columns::tally::{Tallied, Tally};
use crate::analysis::conduct::validation::needs_output;
use crate::archive::{Part, PartWriter, Staging};
use crate::error::{Error, Result};
use crate::model::vocabulary::TOOL_RESULT;
use crate::model::{Event, Fragment, TakenBack, identity};
use crate::source::{self, EventOutput};

/// What is learnt from a shard's events.
#[derive(Default)]
pub struct Collected {
    pub tallied: Tallied,
    /// Each `copy_key` and `copied_from` with its fragment.
    pub copy_keys: Vec<(i64, u32)>,
    /// Events that were taken back after they had been written, so that the part lacks their flags.
    pub unflagged: Option<TakenBack>,
}

pub struct Collector<'a> {
    tally: Tally,
    writer: Option<PartWriter<'a>>,
    copy_keys: Vec<(i64, u32)>,
    /// By fragment, the records whose events are duplicates.
    superseded: Vec<u64>,
    taken_back: TakenBack,
    has_unflagged: bool,
    /// Leave out the payloads that finding duplicates does not need.
    pub drops_payloads: bool,
    /// Leave out the text of results that no column and no check reads.
    pub drops_outputs: bool,
    failure: Option<Error>,
}

impl<'a> Collector<'a> {
    /// The columns that a collector with no part to write looks at, beside the tally's.
    pub const COLUMNS: [&'static str; 4] = ["seq", "records", "copy_key", "copied_from"];

    pub fn new(staging: Option<&'a Staging>, pricer: Pricer) -> Result<Self> {
        Ok(Self {
            tally: Tally::new(source::sources(), pricer),
            writer: staging.map(PartWriter::new).transpose()?,
            copy_keys: Vec::new(),
            superseded: Vec::new(),
            taken_back: TakenBack::default(),
            has_unflagged: false,
            drops_payloads: false,
            drops_outputs: false,
            failure: None,
        })
    }

    pub fn finish(self, fragments: &mut [Fragment]) -> Result<(Collected, Option<Part>)> {
        if let Some(failure) = self.failure {
            return Err(failure.during("cannot write events"));
        }
        for (index, fragment) in fragments.iter_mut().enumerate() {
            let superseded = self.superseded.get(index).copied().unwrap_or(0);
            if fragment.extras.superseded != superseded {
                fragment.extras.superseded = superseded;
            }
        }
        let part = self.writer.map(|writer| writer.finish(&self.taken_back)).transpose();
        let part = part.map_err(|error| error.during("cannot write events"))?;
        let unflagged = self.has_unflagged.then_some(self.taken_back);
        Ok((Collected { tallied: self.tally.finish(), copy_keys: self.copy_keys, unflagged }, part))
    }

    #[inline]
    fn collect(&mut self, event: &Event) -> Result<()> {
        let fragment = event.fragment.unwrap_or(0) as usize;
        for key in [event.copy_key, event.copied_from].into_iter().flatten() {
            self.copy_keys.push((key, fragment as u32));
        }
        if event.seq.is_some() {
            self.tally.push(event);
        } else {
            self.superseded.resize(self.superseded.len().max(fragment + 1), 0);
            self.superseded[fragment] += event.records.unwrap_or(0).unsigned_abs();
        }
        let Some(writer) = &mut self.writer else { return Ok(()) };
        if !self.drops_payloads && !self.drops_outputs {
            return writer.push(event, &self.taken_back);
        }
        let mut event = if self.drops_outputs { without_output(*event) } else { *event };
        if self.drops_payloads && event.copy_key.is_some() {
            event.payload = None;
        }
        writer.push(&event, &self.taken_back)
    }
}

/// The hash stands in for the text when the session is followed again.
fn without_output(event: Event<'_>) -> Event<'_> {
    // That a command has no hash says something itself: it has not finished.
    let must_stay = || event.command.is_some() && (event.output_hash.is_none() || needs_output(&event));
    if !event.is(TOOL_RESULT) || must_stay() {
        return event;
    }
    let output_hash = event.output_hash.unwrap_or_else(|| identity(&[event.text.unwrap_or_default()]));
    Event { text: None, output_hash: Some(output_hash), ..event }
}

impl EventOutput for Collector<'_> {
    fn push(&mut self, event: &Event) {
        if self.failure.is_none()
            && let Err(error) = self.collect(event)
        {
            self.failure = Some(error);
        }
    }

    fn take_back(&mut self, fragment: usize, positions: &[Range<u32>]) {
        self.taken_back.add(fragment, positions);
        self.has_unflagged |= self.writer.as_ref().is_some_and(PartWriter::has_written_early);
    }

    fn end_origin(&mut self) {
        if let Some(writer) = &mut self.writer
            && let Err(error) = writer.end_origin(&self.taken_back)
        {
            self.failure.get_or_insert(error);
        }
    }

    fn keeps_events(&self) -> bool {
        self.writer.is_some()
    }
}
