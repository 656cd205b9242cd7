//! The questions that are about some of a corpus's sessions.

use std::collections::HashSet;
use std::path::Path;

use itertools::Itertools;
use polars::prelude::{DataFrame, IntoLazy, JoinType, LazyFrame};

use super::Corpus;
use super::browse::add_outlines;
use super::prepared::Prepared;
use crate::analysis::columns::catalogue::{self, ColumnInfo};
use crate::analysis::columns::tables::names_in;
use crate::analysis::filter::explain::Explanation;
use crate::analysis::filter::listing::{Listing, SessionList};
use crate::analysis::findings::{self, InspectOptions, Inspection};
use crate::analysis::frame::FrameExt;
use crate::analysis::needs::{Kept, Needs};
use crate::analysis::search::{Matches, Search};
use crate::analysis::sql::query::{self, Query, QueryResult};
use crate::analysis::stats::against::Against;
use crate::analysis::stats::audit::Audit;
use crate::analysis::stats::diagnosis::diagnose;
use crate::analysis::stats::scoring::{
    Attempts, Contrast, Stats, StatsOptions, TaskList, TasksOptions, notes_on_sides,
};
use crate::analysis::stats::suggestion::Suggestion;
use crate::analysis::what_if::comparison::Comparison;
use crate::analysis::what_if::sweep::Sweep;
use crate::analysis::what_if::thresholds::{Thresholds, VaryOptions};
use crate::analysis::{Filter, Population, Selection, Verdicts};
use crate::error::{Error, Result};
use crate::ingest::load::Loaded;
use crate::model::{Summary, Warning, WarningKind};
use crate::source;

/// The sessions or families that [`Corpus::select`] chose.
pub struct Selected<'a> {
    pub(super) corpus: &'a Corpus,
    pub(super) selection: Selection,
    /// Those that were chosen, and the reading that they are of.
    population: Population,
    loaded: &'a Loaded,
    shows_scores: bool,
}

/// What an audit works out beyond the usual.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct AuditOptions {
    /// Also give the cascade for each value of this column of `sessions`, or for each `day`, `week` or `month`.
    pub by_column: Option<String>,
    /// Also judge the filter against this SQL condition, which is true for the good sessions.
    pub against: Option<String>,
    /// The filter is only the default, so suggest another if it has nothing to say.
    pub suggest: bool,
    /// Also gather the plots and the sample of sessions that the HTML page shows. This needs the events.
    pub interactive: bool,
    /// The flags that make the command line judge as this audit did, for the commands that a diagnosis gives.
    pub command_flags: Vec<String>,
}

impl<'a> Selected<'a> {
    pub(super) fn new(corpus: &'a Corpus, selection: Selection, loaded: &'a Loaded, population: Population) -> Self {
        Self { corpus, selection, population, loaded, shows_scores: false }
    }

    /// Adds the five `score_*` columns, which audits then summarise and lists show. This needs the events.
    pub fn with_scores(self) -> Result<Self> {
        self.corpus.reading_for(&Needs::scores())?;
        Ok(Self { shows_scores: true, ..self })
    }

    /// Those that were chosen, with all that a question needs.
    pub(crate) fn prepare(&self, needs: impl Into<Needs>) -> Result<Prepared<'a>> {
        let scores = self.shows_scores.then(Needs::scores).unwrap_or_default();
        let needs = needs.into().and(&self.selection).and(scores);
        let loaded = if self.loaded.covers(&needs) { self.loaded } else { self.corpus.reading_for(&needs)? };
        let mut population = match std::ptr::eq(loaded, self.loaded) {
            true => self.population.clone(),
            false => Population::select(&loaded.tables, &self.selection)?,
        };
        population.shows_scores = self.shows_scores;
        let mut prepared = Prepared::new(self.corpus, loaded, population, &needs)?;
        // Only now, since a condition may name a column that a provider adds.
        for condition in &self.selection.matching {
            prepared.population.keep_matching(condition).map_err(|error| error.during("in --matching"))?;
        }
        Ok(prepared)
    }

    fn judged(&self, filter: &Filter, question: impl Into<Needs>) -> Result<(Prepared<'a>, Verdicts)> {
        let prepared = self.prepare(Needs::from(filter).and(question))?;
        let verdicts = prepared.judge(filter)?;
        Ok((prepared, verdicts))
    }

    /// One row for each, with the columns of `sessions`. Families also have `members`.
    pub fn frame(&self) -> Result<DataFrame> {
        let units = self.prepare(Needs::sessions())?.population.units;
        Ok(units.select(names_in(&units))?)
    }

    /// Every column that a rule can use here, with the sources that fill it.
    pub fn columns(&self, filter: &Filter) -> Result<Vec<ColumnInfo>> {
        let units = self.prepare(Needs::sessions().and(filter))?.population.units;
        catalogue::as_filled(super::columns::columns(), &units, &filter.providers())
    }

    /// Their events. The frame reads from files that last as long as the corpus, so collect it before then.
    pub fn events(&self) -> Result<LazyFrame> {
        self.events_of(&self.prepare(Needs::events(Kept::Whole))?)
    }

    fn events_of(&self, prepared: &Prepared) -> Result<LazyFrame> {
        let (events, members) = (prepared.events()?.scan()?, &prepared.population.members);
        if self.corpus.options.sources.is_empty() && members.height() == prepared.loaded.tables.sessions.height() {
            return Ok(events);
        }
        Ok(events.join_on(members.clone().lazy(), &["source", "session_id"], JoinType::Semi))
    }

    /// A filter's verdict on each.
    pub fn judge(&self, filter: &Filter) -> Result<Verdicts> {
        Ok(self.judged(filter, Needs::default())?.1)
    }

    pub(super) fn explain(&self, session: &str, filter: &Filter) -> Result<Explanation> {
        let prepared = self.prepare(Needs::explanation(session).and(filter))?;
        let events = prepared.events()?;
        Explanation::new(
            &prepared.loaded.tables,
            &prepared.population,
            session,
            filter,
            |sessions| events.scan_of(sessions),
            |members| events.cite(members),
            self.corpus.reading_under(filter),
        )
    }

    /// What a filter keeps and drops, and why.
    pub fn audit(&self, filter: &Filter, options: &AuditOptions) -> Result<Audit> {
        let by = options.by_column.as_deref().map(|by| by.trim().to_lowercase());
        let (by, against) = (by.as_deref(), options.against.as_deref());
        let (prepared, verdicts) = self.judged(filter, options)?;
        let (population, summary) = (&prepared.population, &prepared.loaded.summary);
        let mut audit = Audit::new(population, filter, &verdicts, summary, by, self.corpus.reading_under(filter))?;
        audit.against = against.map(|against| Against::new(against, &verdicts, &mut audit.cascade)).transpose()?;
        audit.command_flags = options.command_flags.clone();
        if options.suggest {
            audit.suggestion = Suggestion::new(population, &verdicts, against, &options.command_flags)?;
        }
        audit.diagnosis = diagnose(&audit, population, &verdicts, summary, &options.command_flags)?;
        if options.interactive {
            audit.browse = Some(self.browse(&prepared, &audit, filter, &verdicts)?);
        }
        Ok(audit)
    }

    /// Lists them with their verdicts, or lists those behind one of an audit's totals.
    pub fn list(&self, filter: &Filter, listing: &Listing) -> Result<SessionList> {
        let (Prepared { population, .. }, verdicts) = self.judged(filter, listing)?;
        SessionList::new(&population, verdicts, listing, filter.seed, self.corpus.reading_under(filter))
    }

    /// Finds the events of those that pass whose text matches.
    pub fn search(&self, search: &Search, filter: &Filter) -> Result<Matches> {
        let (prepared, verdicts) = self.judged(filter, search)?;
        Matches::new(
            search,
            &prepared.population,
            verdicts.lazy(),
            prepared.events()?.scan()?,
            self.corpus.reading_under(filter),
        )
    }

    /// What other settings would pass, and the smallest relaxations that pass `target`.
    ///
    /// With no `thresholds`, the values of `minEvents` are taken from the data.
    pub fn sweep(&self, filter: &Filter, thresholds: &[u32], target: Option<u64>) -> Result<Sweep> {
        Sweep::new(
            &self.prepare(Needs::sweep().and(filter))?.population,
            filter,
            thresholds,
            target,
            self.corpus.reading_under(filter),
        )
    }

    /// What each threshold on a column would pass, on top of `filter`.
    pub fn vary(&self, filter: &Filter, column: &str, options: &VaryOptions) -> Result<Thresholds> {
        let population = self.prepare(Needs::vary(column, options).and(filter))?.population;
        Thresholds::new(&population, filter, column, options, self.corpus.reading_under(filter))
    }

    /// Compares two filters, each with the name that the result calls it by.
    pub fn compare(&self, a: (&str, &Filter), b: (&str, &Filter)) -> Result<Comparison> {
        let ((name_a, a), (name_b, b)) = (a, b);
        let (of_a, of_b) = (self.prepare(a)?.population, self.prepare(b)?.population);
        Comparison::new((name_a, a, &of_a), (name_b, b, &of_b), self.corpus.reading())
    }

    /// The scores, tokens and cost of those that pass, in groups.
    pub fn stats(&self, filter: &Filter, options: &StatsOptions) -> Result<Stats> {
        let (prepared, verdicts) = self.judged(filter, options)?;
        let attempts = attempts(&prepared, &verdicts, options)?;
        Stats::new(&attempts, options, &prepared.loaded.tables, self.corpus.reading_under(filter))
    }

    /// A row for each task of those that pass.
    pub fn tasks(&self, filter: &Filter, options: &TasksOptions) -> Result<TaskList> {
        let (prepared, verdicts) = self.judged(filter, options)?;
        let attempts = Attempts::new(&prepared.loaded.tables, &prepared.population, &verdicts, options.unscored, None)?;
        TaskList::new(&attempts, options, self.corpus.reading_under(filter))
    }

    /// Compares those that pass and meet the SQL condition `a` with those that meet `b`. It takes no `by`.
    pub fn contrast(&self, a: &str, b: &str, filter: &Filter, options: &StatsOptions) -> Result<Contrast> {
        if !options.by.is_empty() {
            return Err(Error::usage("a contrast's groups are its two conditions, so it takes no `by`"));
        }
        let (prepared, verdicts) = self.judged(filter, Needs::contrast(a, b, options))?;
        let mut attempts = attempts(&prepared, &verdicts, options)?;
        attempts.notes = notes_on_sides([a, b], &prepared.loaded.tables, &prepared.population, &verdicts, &attempts)?;
        Contrast::new(&attempts, [a, b], self.corpus.reading_under(filter))
    }

    /// Finds what went wrong in each session. The selection is always applied to whole families.
    pub fn inspect(&self, options: &InspectOptions) -> Result<Inspection> {
        let prepared = self.prepare(options)?;
        let families = prepared.families(&self.selection)?;
        let mut inspection = Inspection::new(&families, prepared.events()?.scan()?, options, self.corpus.reading())?;
        let of_no_source = self.corpus.loaded.summary.sources.get(Summary::NO_SOURCE);
        inspection.stray_malformed = of_no_source.map_or(0, |damaged| damaged.ledger.malformed);
        match self.rows_after_cutoff(&families) {
            Ok(rows) => inspection.rows_after_cutoff = rows,
            Err(error) => {
                let message = format!("cannot tell how much came after the cutoff: {error}");
                self.corpus.options.observer.warned(&Warning::general(WarningKind::Doubt, message));
            }
        }
        Ok(inspection)
    }

    /// Runs a query. Its `sessions` and `verdicts` tables are as `filter` judges.
    pub fn query(&self, query: &Query, filter: &Filter) -> Result<QueryResult> {
        let (prepared, verdicts) = self.judged(filter, query)?;
        let mut costly = Vec::new();
        if query.reads_events {
            costly.push(("events", self.events_of(&prepared)?));
        }
        if query.reads_findings {
            let families = prepared.families(&self.selection)?;
            costly.push(("findings", findings::table(&families, prepared.events()?.scan()?)?.lazy()));
        }
        query::run(query, &prepared.loaded.tables, &prepared.population, &verdicts, costly, self.corpus.reading())
    }

    /// Looks at each live store once more, and counts the rows that these sessions have gained since.
    fn rows_after_cutoff(&self, families: &Population) -> Result<Option<i64>> {
        let ids: HashSet<&str> = families.members.column("session_id")?.str()?.iter().flatten().collect();
        let marks = self.corpus.loaded.watermarks.iter().filter(|mark| ids.contains(mark.session_id.as_str()));
        let mut total = None;
        for ((source, store), marks) in marks.into_group_map_by(|mark| (&mark.source, Path::new(&*mark.store))) {
            if let Some(live) = source::reader_of(source)?.live_store().filter(|_| store.is_file()) {
                let marks = marks.iter().map(|mark| (mark.session_id.as_str(), mark.next_sequence)).collect_vec();
                *total.get_or_insert(0) += live.rows_after(store, &marks)?;
            }
        }
        Ok(total)
    }
}

fn attempts(prepared: &Prepared, verdicts: &Verdicts, options: &StatsOptions) -> Result<Attempts> {
    let events = options.interactive.then(|| prepared.events()?.scan()).transpose()?;
    let mut attempts =
        Attempts::new(&prepared.loaded.tables, &prepared.population, verdicts, options.unscored, events)?;
    if let Some(rate) = &options.rate {
        attempts.observe(rate, options.truth.as_deref())?;
    }
    if options.interactive {
        add_outlines(&mut attempts, prepared.events()?)?;
    }
    Ok(attempts)
}
