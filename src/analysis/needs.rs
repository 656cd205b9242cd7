//! What a question needs, so that reading decodes, hashes, parses and prices only that.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;

use super::behaviour::aspects::{Aspect, Aspects};
use super::columns::added;
use super::columns::column::SessionColumn;
use super::columns::definitions::{SESSION_COLUMNS, column_named_exactly};
use super::expression::Expression;
use super::providers::counts::Count;
use super::providers::measures::Measure;
use super::providers::overlap::Benchmark;
use super::providers::{self, ColumnProvider};
use crate::model::EventColumns;

/// Every table has these, which tell a session, its task and whether its scores make sense.
const ALWAYS: [&str; 6] = ["source", "session_id", "task", "run", "score", "success"];

/// What some questions need to be read. It is made from their own arguments:
///
/// ```
/// use sessift::{Corpus, Filter, Needs, ReadOptions};
///
/// let filter = Filter::profile("all")?.rule("long", "assistant_turns > 3")?;
/// let mut options = ReadOptions::default();
/// options.needs = Needs::from(&filter);
/// let corpus = Corpus::open_with(["data-samples/runs"], options)?;
/// assert!(corpus.sessions().column("cost_usd").is_err());
/// assert!(corpus.judge(&filter)?.passed()? > 0);
/// # Ok::<(), sessift::Error>(())
/// ```
///
/// It changes only how long things take, and never an answer. A question that needs more reads the inputs again.
#[derive(Debug, Clone, Default)]
pub struct Needs {
    /// The columns of `sessions`, built in or not, with those that they rest on.
    pub(crate) columns: BTreeSet<String>,
    /// The `attr_*` columns.
    pub(crate) attributes: bool,
    /// The counts that a filter defines.
    pub(crate) counts: Vec<Count>,
    /// The counts to work out as the events stream past.
    pub(crate) streamed: Vec<Count>,
    pub(crate) measures: Vec<Measure>,
    /// How alike the near duplicates are, if they are to be found.
    pub(crate) near_duplicates: Option<f64>,
    /// The conditions that choose the runs within which a task's figures are taken.
    pub(crate) chosen_runs: Vec<String>,
    pub(crate) benchmark: Option<Arc<Benchmark>>,
    /// Each session's events by type and subtype.
    pub(crate) kinds: bool,
    /// Where each session is in its file.
    pub(crate) places: bool,
    /// How much is kept of every event.
    pub(crate) events: Kept,
    /// How much is kept of the events of a few sessions, which are chosen only once all have been judged.
    pub(crate) sampled_events: Kept,
    /// The sessions, as a user names them, whose families' events are kept with their payloads.
    pub(crate) families: Vec<String>,
}

/// How much of each event is kept once it has been tallied. Each holds all that the ones before it do.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kept {
    #[default]
    Nothing,
    /// All but the original JSON, and the text of the results that no check reads. Those get an `output_hash`.
    WithoutOutputs,
    /// All but the original JSON, which is most of an event's size.
    WithoutPayloads,
    /// All but the estimated cost, for which the table of prices has to be loaded.
    Unpriced,
    Whole,
}

impl Kept {
    /// The least that has these columns of `events` as they were read.
    pub fn for_reading(columns: EventColumns) -> Self {
        match columns {
            _ if columns.has_any(EventColumns::of(&["estimated_cost_usd"])) => Self::Whole,
            _ if columns.has_any(EventColumns::of(&["payload"])) => Self::Unpriced,
            _ if columns.has_any(EventColumns::of(&["text", "output_hash"])) => Self::WithoutPayloads,
            _ => Self::WithoutOutputs,
        }
    }
}

impl Needs {
    /// Every column of `sessions`, and no events. A corpus is opened with this unless it is told otherwise.
    pub fn sessions() -> Self {
        let every_column = Self::columns(SESSION_COLUMNS.iter().map(|column| column.name));
        Self { attributes: true, kinds: true, places: true, ..every_column }
    }

    /// All that any question can need. The events go to a private temporary folder.
    ///
    /// An export waits for such a corpus to be dropped before it removes an archive's old files.
    pub fn everything() -> Self {
        Self::sessions().and(Self::events(Kept::Whole))
    }

    /// These columns of `sessions`. A name that is none is left for the question to refuse.
    pub fn columns(names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut needs = Self::default();
        names.into_iter().for_each(|name| needs.add_column(&name.as_ref().trim().to_lowercase()));
        needs
    }

    /// The columns that a SQL condition over `sessions` reads.
    pub fn condition(sql: &str) -> Self {
        Self::columns(Expression::names_in(sql).unwrap_or_default())
    }

    /// All that either needs.
    pub fn and(mut self, other: impl Into<Self>) -> Self {
        let other = other.into();
        self.columns.extend(other.columns);
        self.counts.extend(other.counts);
        self.measures.extend(other.measures);
        self.chosen_runs.extend(other.chosen_runs);
        self.streamed = self.streamed.into_iter().chain(other.streamed).unique_by(|it| it.condition.clone()).collect();
        self.families.extend(other.families);
        Self {
            attributes: self.attributes || other.attributes,
            benchmark: self.benchmark.or(other.benchmark),
            near_duplicates: self.near_duplicates.or(other.near_duplicates),
            kinds: self.kinds || other.kinds,
            places: self.places || other.places,
            sampled_events: self.sampled_events.max(other.sampled_events),
            events: self.events.max(other.events),
            ..self
        }
    }

    pub(crate) fn events(events: Kept) -> Self {
        Self { events, ..Self::default() }
    }

    fn add_column(&mut self, name: &str) {
        if !self.columns.insert(name.into()) {
            return;
        }
        match column_named_exactly(name) {
            Some(column) => column.rests_on().into_iter().for_each(|other| self.add_column(&other)),
            // An attribute is the likeliest thing that a mistaken name was meant for, and an error says so.
            None => self.attributes |= !added::needs_no_attributes(name),
        }
    }

    /// Who makes the columns that are not built in.
    pub(crate) fn providers(&self) -> Vec<Arc<dyn ColumnProvider>> {
        providers::for_needs(self)
    }

    /// With what its providers need, and what every table has. This is what a reading goes by.
    pub(crate) fn resolved(self) -> Self {
        let of_providers = self.providers().into_iter().map(|provider| provider.needs());
        of_providers.fold(self.and(Self::columns(ALWAYS)), Self::and)
    }

    /// What must be followed in each session's events.
    pub(crate) fn aspects(&self) -> Aspects {
        let of_columns = self.built_in_columns().flat_map(|column| column.aspects()).copied();
        of_columns.chain(self.kinds.then_some(Aspect::Kinds)).collect()
    }

    pub(crate) fn built_in_columns(&self) -> impl Iterator<Item = &'static SessionColumn> {
        SESSION_COLUMNS.iter().filter(|column| self.has(column.name))
    }

    pub(crate) fn has(&self, column: &str) -> bool {
        self.columns.contains(column)
    }
}

impl<T: Into<Needs>> FromIterator<T> for Needs {
    fn from_iter<I: IntoIterator<Item = T>>(all: I) -> Self {
        all.into_iter().fold(Self::default(), Self::and)
    }
}
