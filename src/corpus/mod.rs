//! The library: a corpus of sessions, and every question that can be asked of it.

mod archives;
mod browse;
mod columns;
mod dataset;
mod family;
mod filter;
mod judge;
mod needs;
mod portable;
mod prepared;
mod profile;
mod selected;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use polars::prelude::DataFrame;

pub use archives::verify;
pub use columns::columns;
pub use family::Family;
pub use portable::{SqlArchives, portable_sql};
pub use selected::{AuditOptions, Selected};

use crate::analysis::filter::explain::Explanation;
use crate::analysis::needs::Kept;
use crate::analysis::producers::producers_of;
use crate::analysis::{Filter, Needs, Population, Selection, SessionKey, Verdicts};
use crate::archive::Snapshot;
use crate::error::{Error, ErrorCode, Result};
use crate::ingest::excerpt::excerpt;
use crate::ingest::load::{KeptEvents, Loaded, load};
use crate::ingest::options::ReadOptions;
use crate::model::{Incomplete, Ledger, Reading, SourceRead, Warning, WarningKind};

/// The sessions of some captures and archives, each counted once.
pub struct Corpus {
    inputs: Vec<PathBuf>,
    options: ReadOptions,
    loaded: Loaded,
    /// A second reading of the inputs, for a question that needs more than the first has.
    reloaded: OnceLock<Loaded>,
}

impl Corpus {
    /// Reads capture files, folders of them, and archives. What each one is shows in its content.
    ///
    /// A bad record or file does not fail the call: it is counted in the [ledger](Self::ledger) and listed
    /// in [`problems`](Self::problems). Reaching a limit, a missing shard, and inputs that hold no session are errors.
    pub fn open(inputs: impl IntoIterator<Item = impl Into<PathBuf>>) -> Result<Self> {
        Self::open_with(inputs, ReadOptions::default())
    }

    /// Reads captures and archives as [`open`](Self::open) does, with options.
    pub fn open_with(inputs: impl IntoIterator<Item = impl Into<PathBuf>>, options: ReadOptions) -> Result<Self> {
        let inputs: Vec<PathBuf> = inputs.into_iter().map(Into::into).collect();
        Ok(Self { loaded: load(&inputs, &options)?, inputs, options, reloaded: OnceLock::new() })
    }

    /// One row per session, with the columns of an archive's `sessions` table, or those that its [`Needs`] name.
    pub fn sessions(&self) -> DataFrame {
        self.loaded.tables.sessions.clone()
    }

    /// One row per bad or doubtful record.
    pub fn problems(&self) -> DataFrame {
        self.loaded.tables.problems.clone()
    }

    /// Where every input record went.
    pub fn ledger(&self) -> Ledger {
        self.loaded.summary.ledger()
    }

    /// How much was read of each source.
    pub fn sources(&self) -> Vec<SourceRead> {
        let sources = self.loaded.summary.sources.iter();
        sources.map(|(name, read)| SourceRead::new(name, read)).collect()
    }

    /// What was skipped or looked wrong while reading.
    pub fn warnings(&self) -> &[Warning] {
        &self.loaded.warnings
    }

    /// The files that were skipped or only partly read. It is empty if every answer is about all of the inputs.
    pub fn incomplete(&self) -> &[Incomplete] {
        &self.loaded.incomplete
    }

    /// The filter for when none is named: `full-cycle` if a swarm-tools or Polly session was read, and else `all`.
    pub fn default_filter(&self) -> Result<Filter> {
        let has_swarms = !producers_of(&self.loaded.tables.sessions)?.is_empty();
        if has_swarms { Ok(Filter::default()) } else { Filter::profile("all") }
    }

    /// Judges every session by `filter`.
    pub fn judge(&self, filter: &Filter) -> Result<Verdicts> {
        self.select(&Selection::default())?.judge(filter)
    }

    /// The sessions or families that further questions are about. There may be none.
    pub fn select(&self, selection: &Selection) -> Result<Selected<'_>> {
        let loaded = self.reading_for(&selection.into())?;
        let population = Population::select(&loaded.tables, selection)?;
        if population.units.height() == 0 {
            let message = "no session is left after the selection; --since and --until go by the start, in UTC";
            self.options.observer.warned(&Warning::general(WarningKind::Doubt, message));
        }
        Ok(Selected::new(self, selection.clone(), loaded, population))
    }

    /// Explains the verdict on one session, or on its family if that is the selection's unit.
    ///
    /// `session` is an id, a unique prefix of one, or a name.
    pub fn explain(&self, session: &str, selection: &Selection, filter: &Filter) -> Result<Explanation> {
        self.select(&Selection { sessions: Vec::new(), ..selection.clone() })?.explain(session, filter)
    }

    /// The family of a session, which is named by an id, a unique prefix of one, or a name.
    pub fn family(&self, session: &str) -> Result<Family<'_>> {
        Family::new(self, session)
    }

    pub(crate) fn reading(&self) -> Reading {
        Reading {
            inputs: itertools::sorted(&self.inputs).map(|input| input.to_string_lossy().into()).collect(),
            sources: self.sources(),
            incomplete: self.incomplete().to_vec(),
            filter: None,
        }
    }

    /// What a result was made from, with the filter that it is about.
    fn reading_under(&self, filter: &Filter) -> Reading {
        Reading { filter: Some(filter.to_string()), ..self.reading() }
    }

    /// Lets an export replace the archives that were read. See [`Self::has_outdated_archive`] before each question then.
    pub(crate) fn release_archives(&self) {
        self.archives().for_each(Snapshot::release);
    }

    pub(crate) fn has_outdated_archive(&self) -> bool {
        self.archives().any(Snapshot::is_outdated)
    }

    fn archives(&self) -> impl Iterator<Item = &Snapshot> {
        let readings = [&self.loaded].into_iter().chain(self.reloaded.get());
        readings.flat_map(Loaded::events).flat_map(|events| &events.found.archives)
    }

    /// The same inputs, as they are now.
    pub(crate) fn reopened(&self) -> Result<Self> {
        Self::open_with(&self.inputs, self.options.clone())
    }

    /// The events of a few of a reading's sessions, if it has not kept them and they can be read alone.
    fn excerpt<'k>(
        &self,
        of: &Loaded,
        sessions: impl Iterator<Item = &'k SessionKey>,
        kept: Kept,
    ) -> Result<Option<KeptEvents>> {
        let are_plain_files = of.holdings.spooled.is_empty()
            && of.holdings.archives.is_empty()
            && of.holdings.origins().all(|origin| origin.container.is_none());
        if of.covers(&Needs::events(kept)) || !are_plain_files {
            return Ok(None);
        }
        excerpt(&self.inputs, &self.options, of, sessions, kept)
    }

    /// The first reading if it has what is needed, and else one that has everything.
    pub(crate) fn reading_for(&self, needs: &Needs) -> Result<&Loaded> {
        if self.loaded.covers(needs) {
            return Ok(&self.loaded);
        }
        if let Some(reloaded) = self.reloaded.get() {
            return Ok(reloaded);
        }
        let advise = |error: Error| {
            error.with_hint("open the corpus with the `needs` of this question, so that it is read only once")
        };
        let options = ReadOptions { needs: Needs::everything(), observer: Arc::new(()), ..self.options.clone() };
        let reloaded = load(&self.inputs, &options).map_err(advise)?;
        let (before, now) = (&self.loaded, &reloaded);
        let columns_before = now.tables.sessions.select(before.tables.sessions.get_column_names_owned());
        let is_alike = columns_before.is_ok_and(|sessions| sessions.equals_missing(&before.tables.sessions));
        if !is_alike || now.summary.sources != before.summary.sources {
            return Err(advise(
                Error::input("the inputs have changed since the corpus was opened").with_code(ErrorCode::InputChanged),
            ));
        }
        Ok(self.reloaded.get_or_init(|| reloaded))
    }
}
