//! The questions that are about some of a corpus's sessions.

use std::collections::HashSet;
use std::path::Path;

use itertools::Itertools;
use polars::prelude::{DataFrame, IntoLazy, JoinType, LazyFrame};

use super::Corpus;
use crate::analysis::columns::catalogue::{self, ColumnInfo};
use crate::analysis::columns::scores::add_scores;
use crate::analysis::columns::tables::names_in;
use crate::analysis::filter::evidence;
use crate::analysis::filter::explain::Explanation;
use crate::analysis::filter::listing::{Listing, SessionList};
use crate::analysis::findings::{self, InspectOptions, Inspection};
use crate::analysis::frame::FrameExt;
use crate::analysis::search::{Matches, Search};
use crate::analysis::sql::query::{self, Query, QueryResult};
use crate::analysis::stats::against::Against;
use crate::analysis::stats::audit::Audit;
use crate::analysis::stats::diagnosis::diagnose;
use crate::analysis::stats::scoring::{Attempts, Contrast, Stats, StatsOptions, notes_on_sides};
use crate::analysis::stats::suggestion::Suggestion;
use crate::analysis::what_if::comparison::Comparison;
use crate::analysis::what_if::sweep::Sweep;
use crate::analysis::what_if::thresholds::{Thresholds, VaryOptions};
use crate::analysis::{Filter, Population, Selection, SessionKey, Unit, Verdicts};
use crate::error::{Error, Result};
use crate::model::{Summary, Warning, WarningKind};
use crate::source;

/// The sessions or families that [`Corpus::select`] chose.
pub struct Selected<'a> {
    pub(super) corpus: &'a Corpus,
    selection: Selection,
    population: Population,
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
    pub(super) fn new(corpus: &'a Corpus, selection: Selection, population: Population) -> Self {
        Self { corpus, selection, population }
    }

    /// Adds the five `score_*` columns, which audits then summarise and lists show. This needs the events.
    pub fn with_scores(mut self) -> Result<Self> {
        add_scores(&mut self.population, self.corpus.events()?.scan()?)?;
        self.population.shows_scores = true;
        Ok(self)
    }

    /// With the columns that a filter adds, and those that it or other SQL and names `mention` and that need events.
    pub(super) fn for_filter(&self, filter: &Filter, mention: &[&str]) -> Result<Population> {
        let mut population = self.population.clone();
        let events = || self.corpus.events()?.scan();
        for count in filter.counts_for(mention) {
            count.add_to(&mut population, events()?)?;
        }
        if let Some(benchmark) = &filter.benchmark {
            for doubt in benchmark.add_to(&mut population, events()?)? {
                self.corpus.options.observer.warned(&Warning::general(WarningKind::Doubt, doubt));
            }
        }
        if filter.needs_scores(mention) {
            add_scores(&mut population, events()?)?;
        }
        Ok(population)
    }

    fn judged(&self, filter: &Filter, mention: &[&str]) -> Result<(Population, Verdicts)> {
        let population = self.for_filter(filter, mention)?;
        let verdicts = Verdicts::new(&population.units, filter.rules())?;
        Ok((population, verdicts))
    }

    /// One row for each, with the columns of `sessions`. Families also have `members`.
    pub fn frame(&self) -> Result<DataFrame> {
        Ok(self.population.units.select(names_in(&self.population.units))?)
    }

    /// Every column that a rule can use here, with the sources that fill it.
    pub fn columns(&self, filter: &Filter) -> Result<Vec<ColumnInfo>> {
        catalogue::as_filled(super::columns::columns(), &self.for_filter(filter, &[])?.units)
    }

    /// Their events. The frame reads from files that last as long as the corpus, so collect it before then.
    pub fn events(&self) -> Result<LazyFrame> {
        let (corpus, members) = (self.corpus, &self.population.members);
        let events = corpus.events()?.scan()?;
        if corpus.options.sources.is_empty() && members.height() == corpus.loaded.tables.sessions.height() {
            return Ok(events);
        }
        Ok(events.join_on(members.clone().lazy(), &["source", "session_id"], JoinType::Semi))
    }

    /// A filter's verdict on each.
    pub fn judge(&self, filter: &Filter) -> Result<Verdicts> {
        Ok(self.judged(filter, &[])?.1)
    }

    pub(super) fn explain(&self, session: &str, filter: &Filter) -> Result<Explanation> {
        let events = self.corpus.events()?;
        let cite = |members: Vec<SessionKey>| {
            let mut cited = Vec::new();
            events.for_each_group(&[members], |_, events| {
                cited = evidence::cited(events);
                Ok(())
            })?;
            Ok(cited)
        };
        let mut explanation = Explanation::new(
            &self.corpus.loaded.tables,
            &self.for_filter(filter, &[])?,
            session,
            filter,
            |sessions| events.scan_of(sessions),
            cite,
        )?;
        explanation.reading = self.corpus.reading();
        Ok(explanation)
    }

    /// What a filter keeps and drops, and why.
    pub fn audit(&self, filter: &Filter, options: &AuditOptions) -> Result<Audit> {
        let by = options.by_column.as_deref().map(|by| by.trim().to_lowercase());
        let (by, against) = (by.as_deref(), options.against.as_deref());
        let (population, verdicts) = self.judged(filter, &by.into_iter().chain(against).collect_vec())?;
        let (population, summary) = (&population, &self.corpus.loaded.summary);
        let mut audit = Audit::new(population, filter, &verdicts, summary, by)?;
        audit.against = against.map(|against| Against::new(against, &verdicts, &mut audit.cascade)).transpose()?;
        audit.command_flags = options.command_flags.clone();
        if options.suggest {
            audit.suggestion = Suggestion::new(population, &verdicts, against, &options.command_flags)?;
        }
        audit.diagnosis = diagnose(&audit, population, &verdicts, summary, &options.command_flags)?;
        audit.reading = self.corpus.reading();
        if options.interactive {
            audit.browse = Some(self.browse(population, filter, &verdicts)?);
        }
        Ok(audit)
    }

    /// Lists them with their verdicts, or lists those behind one of an audit's totals.
    pub fn list(&self, filter: &Filter, listing: &Listing) -> Result<SessionList> {
        let (population, verdicts) = self.judged(filter, &listing.mentions())?;
        let mut list = SessionList::new(&population, verdicts, listing)?;
        list.reading = self.corpus.reading();
        Ok(list)
    }

    /// Finds the events of those that pass whose text matches.
    pub fn search(&self, search: &Search, filter: &Filter) -> Result<Matches> {
        let (population, verdicts) = self.judged(filter, &[])?;
        let mut matches = Matches::new(search, &population, verdicts.lazy(), self.corpus.events()?.scan()?)?;
        matches.reading = self.corpus.reading();
        Ok(matches)
    }

    /// What other settings would pass, and the smallest relaxations that pass `target`.
    ///
    /// With no `thresholds`, the values of `minEvents` are taken from the data.
    pub fn sweep(&self, filter: &Filter, thresholds: &[u32], target: Option<u64>) -> Result<Sweep> {
        let mut sweep = Sweep::new(&self.for_filter(filter, &[])?, filter, thresholds, target)?;
        sweep.reading = self.corpus.reading();
        Ok(sweep)
    }

    /// What each threshold on a column would pass, on top of `filter`.
    pub fn vary(&self, filter: &Filter, column: &str, options: &VaryOptions) -> Result<Thresholds> {
        let population = self.for_filter(filter, &[column, options.against.as_deref().unwrap_or_default()])?;
        let mut thresholds = Thresholds::new(&population, filter, column, options)?;
        thresholds.reading = self.corpus.reading();
        Ok(thresholds)
    }

    /// Compares two filters, each with the name that the result calls it by.
    pub fn compare(&self, a: (&str, &Filter), b: (&str, &Filter)) -> Result<Comparison> {
        let ((name_a, a), (name_b, b)) = (a, b);
        let (of_a, of_b) = (self.for_filter(a, &[])?, self.for_filter(b, &[])?);
        let mut comparison = Comparison::new((name_a, a, &of_a), (name_b, b, &of_b))?;
        comparison.reading = self.corpus.reading();
        Ok(comparison)
    }

    /// The scores, tokens and cost of those that pass, in groups.
    pub fn stats(&self, filter: &Filter, options: &StatsOptions) -> Result<Stats> {
        let attempts = self.attempts(filter, options, &options.by.iter().map(String::as_str).collect_vec())?;
        let mut stats = Stats::new(&attempts, &options.by, &self.corpus.loaded.tables)?;
        stats.reading = self.corpus.reading();
        Ok(stats)
    }

    /// Compares those that pass and meet the SQL condition `a` with those that meet `b`. It takes no `by`.
    pub fn contrast(&self, a: &str, b: &str, filter: &Filter, options: &StatsOptions) -> Result<Contrast> {
        if !options.by.is_empty() {
            return Err(Error::usage("a contrast's groups are its two conditions, so it takes no `by`"));
        }
        let (tables, (population, verdicts)) = (&self.corpus.loaded.tables, self.judged(filter, &[a, b])?);
        let events = options.interactive.then(|| self.corpus.events()?.scan()).transpose()?;
        let mut attempts = Attempts::new(tables, &population, &verdicts, options.unscored, events)?;
        attempts.notes = notes_on_sides([a, b], tables, &population, &verdicts, &attempts)?;
        let mut contrast = Contrast::new(&attempts, [a, b])?;
        contrast.reading = self.corpus.reading();
        Ok(contrast)
    }

    fn attempts(&self, filter: &Filter, options: &StatsOptions, mention: &[&str]) -> Result<Attempts> {
        let (population, verdicts) = self.judged(filter, mention)?;
        let events = options.interactive.then(|| self.corpus.events()?.scan()).transpose()?;
        Attempts::new(&self.corpus.loaded.tables, &population, &verdicts, options.unscored, events)
    }

    /// Finds what went wrong in each run. The selection is always applied to whole families.
    pub fn inspect(&self, options: &InspectOptions) -> Result<Inspection> {
        let families = self.families()?;
        let mut inspection = Inspection::new(&families, self.corpus.events()?.scan()?, options)?;
        inspection.reading = self.corpus.reading();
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
        let loaded = if query.needs_events() { self.corpus.in_full()? } else { &self.corpus.loaded };
        let mut costly = Vec::new();
        if query.reads_events {
            costly.push(("events", self.events()?));
        }
        if query.reads_findings {
            costly.push(("findings", findings::table(&self.families()?, self.corpus.events()?.scan()?)?.lazy()));
        }
        let (population, verdicts) = self.judged(filter, &[&query.written])?;
        let mut result = query::run(query, &loaded.tables, &population, &verdicts, costly)?;
        result.reading = self.corpus.reading();
        Ok(result)
    }

    pub(super) fn families(&self) -> Result<Population> {
        if self.selection.unit == Unit::Family && !self.selection.infer_reviews {
            return Ok(self.population.clone());
        }
        let selection = Selection { unit: Unit::Family, infer_reviews: false, ..self.selection.clone() };
        Population::select(&self.corpus.loaded.tables, &selection)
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
