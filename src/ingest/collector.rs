//! The end of every stream of events: each is tallied and, if wanted, written to a part.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::job::Job;
use crate::analysis::behaviour::aspects::Aspect;
use crate::analysis::behaviour::estimates::Estimator;
use crate::analysis::columns::tally::{Tallied, Tally};
use crate::analysis::conduct::validation::needs_output;
use crate::analysis::needs::Kept;
use crate::archive::{Part, PartWriter};
use crate::error::{Error, Result};
use crate::model::vocabulary::TOOL_RESULT;
use crate::model::{Event, EventColumns, Fragment, TakenBack, Wanted, identity};
use crate::source::{self, EventOutput};

/// The columns that a collector looks at itself.
const OWN_COLUMNS: EventColumns = EventColumns::of(&["seq", "records", "copy_key", "copied_from"]);

const ESTIMATE: EventColumns = EventColumns::of(&["estimated_cost_usd"]);

/// What is learnt from a shard's events. It is the summary that an archive keeps beside each part.
#[derive(Default, Serialize, Deserialize)]
pub struct Collected {
    pub tallied: Tallied,
    /// Each `copy_key` and `copied_from` with its fragment.
    pub copy_keys: Vec<(i64, u32)>,
    /// Events that were taken back after they had been written, so that the part lacks their flags.
    #[serde(skip)]
    pub unflagged: Option<TakenBack>,
}

pub struct Collector<'a> {
    tally: Tally,
    /// Present if the estimated cost of each event is wanted.
    estimator: Option<Estimator>,
    writer: Option<PartWriter<'a>>,
    /// How much of each event it writes.
    kept: Kept,
    wanted: Wanted,
    copy_keys: Vec<(i64, u32)>,
    /// By fragment, the records whose events are duplicates.
    superseded: Vec<u64>,
    taken_back: TakenBack,
    has_unflagged: bool,
    failure: Option<Error>,
}

impl<'a> Collector<'a> {
    /// With [`Kept::Nothing`] it writes no part.
    pub fn new(job: &'a Job, kept: Kept) -> Result<Self> {
        let (needs, aspects) = (&job.needs, job.needs.aspects());
        let tallied = needs.streamed.iter().fold(aspects.reads().and(OWN_COLUMNS), |all, count| all.and(count.reads()));
        let shows_estimates = kept == Kept::Whole || tallied.has_any(ESTIMATE);
        let tallied = if shows_estimates { tallied.and(Aspect::Spending.reads()) } else { tallied };
        let mut tally = Tally::new(aspects, &needs.streamed, source::sources(), job.pricer())?;
        let wanted = match kept {
            Kept::Nothing => {
                let only_counted = if shows_estimates { Default::default() } else { tally.only_counted()? };
                Wanted { events: tallied, attributes: needs.attributes, only_counted }
            }
            Kept::Unpriced | Kept::Whole => Wanted::ALL,
            _ => Wanted { events: EventColumns::ALL.without(EventColumns::of(&["payload"])), ..Wanted::ALL },
        };
        Ok(Self {
            tally,
            estimator: shows_estimates.then(|| Estimator::new(job.pricer())),
            writer: (kept > Kept::Nothing).then(|| PartWriter::new(job.staging()?)).transpose()?,
            kept,
            wanted,
            copy_keys: Vec::new(),
            superseded: Vec::new(),
            taken_back: TakenBack::default(),
            has_unflagged: false,
            failure: None,
        })
    }

    /// Takes an event of a part, where nothing but its position says that it is the last of its `fragment`.
    pub fn push_stored(&mut self, event: &Event, fragment: Option<&Fragment>) {
        self.push(event);
        if event.seq.is_some() && event.position.map(|position| position + 1) == fragment.map(|it| it.rows.into()) {
            self.tally.end_fragment();
        }
        self.end_origin();
    }

    pub fn finish(self, fragments: &mut [Fragment]) -> Result<(Collected, Option<Part>)> {
        if let Some(failure) = self.failure {
            return Err(failure);
        }
        for (index, fragment) in fragments.iter_mut().enumerate() {
            let superseded = self.superseded.get(index).copied().unwrap_or(0);
            if fragment.extras.superseded != superseded {
                fragment.extras.superseded = superseded;
            }
        }
        let part = self.writer.map(|writer| writer.finish(&self.taken_back)).transpose().map_err(in_writing)?;
        let unflagged = self.has_unflagged.then_some(self.taken_back);
        Ok((Collected { tallied: self.tally.finish()?, copy_keys: self.copy_keys, unflagged }, part))
    }

    /// Kept out of line, so that only an event whose estimate changes pays for a copy.
    #[inline(never)]
    fn collect_priced(&mut self, event: &Event, estimate: Option<f64>) -> Result<()> {
        self.collect(&Event { estimated_cost_usd: estimate, ..*event })
    }

    #[inline(always)]
    fn collect(&mut self, event: &Event) -> Result<()> {
        let fragment = event.fragment.unwrap_or(0) as usize;
        if event.copy_key.is_some() || event.copied_from.is_some() {
            let keys = event.copy_key.into_iter().chain(event.copied_from);
            self.copy_keys.extend(keys.map(|key| (key, fragment as u32)));
        }
        if event.seq.is_some() {
            self.tally.push(event)?;
        } else {
            self.superseded.resize(self.superseded.len().max(fragment + 1), 0);
            self.superseded[fragment] += event.records.unwrap_or(0).unsigned_abs();
        }
        match &mut self.writer {
            None => Ok(()),
            Some(writer) if self.kept >= Kept::Unpriced => writer.push(event, &self.taken_back).map_err(in_writing),
            Some(writer) => writer.push(&lightened(*event, self.kept), &self.taken_back).map_err(in_writing),
        }
    }
}

fn in_writing(error: Error) -> Error {
    error.during("cannot write events")
}

/// An event without a copy key keeps its payload, since that is what finds its duplicates.
fn lightened(event: Event<'_>, kept: Kept) -> Event<'_> {
    let event = Event { payload: event.payload.filter(|_| event.copy_key.is_none()), ..event };
    // That a command has no hash says something itself: it has not finished.
    let must_stay = || event.command.is_some() && (event.output_hash.is_none() || needs_output(&event));
    if kept > Kept::WithoutOutputs || !event.is(TOOL_RESULT) || must_stay() {
        return event;
    }
    // The hash stands in for the text when the session is followed again.
    let output_hash = event.output_hash.unwrap_or_else(|| identity(&[event.text.unwrap_or_default()]));
    Event { text: None, output_hash: Some(output_hash), ..event }
}

impl EventOutput for Collector<'_> {
    fn push(&mut self, event: &Event) {
        if self.failure.is_some() {
            return;
        }
        let collected = match self.estimator.as_mut().map(|estimator| estimator.estimate(event)) {
            Some(estimate) if estimate != event.estimated_cost_usd => self.collect_priced(event, estimate),
            _ => self.collect(event),
        };
        if let Err(error) = collected {
            self.failure = Some(error);
        }
    }

    fn count(&mut self, fragment: usize, usual_kind: usize, own_reply: Option<i64>) {
        self.tally.count(fragment as u32, usual_kind as u32, own_reply);
    }

    fn take_back(&mut self, fragment: usize, positions: &[Range<u32>]) {
        self.taken_back.add(fragment, positions);
        self.has_unflagged |= self.writer.as_ref().is_some_and(PartWriter::has_written_early);
    }

    fn expect_sessions(&mut self, sessions: usize) {
        self.tally.reserve(sessions);
    }

    fn end_sessions(&mut self) {
        self.tally.end_fragments();
        self.end_origin();
    }

    fn end_origin(&mut self) {
        if let Some(writer) = &mut self.writer
            && let Err(error) = writer.end_origin(&self.taken_back)
        {
            self.failure.get_or_insert(in_writing(error));
        }
    }

    fn keeps_events(&self) -> bool {
        self.writer.is_some()
    }

    fn wanted(&self) -> Wanted {
        self.wanted
    }
}
