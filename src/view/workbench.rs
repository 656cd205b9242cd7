//! An open corpus, with the last few things that were worked out for it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use itertools::Itertools;
use polars::prelude::*;
use regex::Regex;

use crate::analysis::expression::regular_expression;
use crate::analysis::filter::draft::{self, DraftRule, Fate};
use crate::analysis::frame::{FrameExt, columns, is};
use crate::analysis::{CascadeStep, Filter, Needs, Population, Selection, SessionKey, Verdicts};
use crate::corpus::Corpus;
use crate::error::{Error, ErrorCode, Result};
use crate::ingest::load::Loaded;
use crate::masking::credentials;

const REMEMBERED: usize = 4;

pub struct Workbench {
    pub corpus: Corpus,
    selection: Selection,
    pub first_draft: Vec<DraftRule>,
    /// Under the filter that the page was started with.
    pub first: Arc<Judged>,
    populations: Recent<Population>,
    judgements: Recent<Judged>,
    searches: Recent<BooleanChunked>,
}

/// Every session under one filter.
pub struct Judged {
    pub filter: Filter,
    pub population: Arc<Population>,
    pub verdicts: Verdicts,
    pub cascade: Vec<CascadeStep>,
    /// By row, the number of the rule that drops it, or the number of rules.
    pub strata: Vec<u32>,
}

/// The values that were last asked for, by their keys.
struct Recent<T>(Mutex<VecDeque<(String, Arc<T>)>>);

impl<T> Recent<T> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    fn get(&self, key: String, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = kept.iter().position(|(other, _)| *other == key).and_then(|place| kept.remove(place));
        let value = known.map_or_else(|| make().map(Arc::new), |(_, value)| Ok(value))?;
        kept.push_front((key, value.clone()));
        kept.truncate(REMEMBERED);
        Ok(value)
    }
}

impl Workbench {
    pub fn new(corpus: Corpus, selection: Selection, filter: Filter) -> Result<Self> {
        let (populations, first_draft) = (Recent::new(), DraftRule::all_of(&filter));
        let first = Judged::new(population_for(&filter, &corpus, &selection, &populations)?, filter)?.into();
        corpus.release_archives();
        Ok(Self {
            corpus,
            selection,
            first_draft,
            first,
            populations,
            judgements: Recent::new(),
            searches: Recent::new(),
        })
    }

    pub fn reopened_if_outdated(&self) -> Result<Option<Self>> {
        let reopen = || Self::new(self.corpus.reopened()?, self.selection.clone(), self.first.filter.clone());
        self.corpus.has_outdated_archive().then(reopen).transpose()
    }

    pub fn loaded(&self) -> Result<&Loaded> {
        self.corpus.reading_for(&Needs::everything())
    }

    /// Judges by the rules that are sound, and says what became of each.
    pub fn judge(&self, draft: &[DraftRule]) -> Result<(Arc<Judged>, Vec<Fate>)> {
        let (filter, fates) = draft::to_filter(draft, &self.first.filter, |_| Ok(()));
        if let Ok(judged) = self.judged(filter) {
            return Ok((judged, fates));
        }
        // Some rule fails on the data. Adding them one by one shows which.
        let (filter, fates) =
            draft::to_filter(draft, &self.first.filter, |longer| self.judged(longer.clone()).map(drop));
        Ok((self.judged(filter)?, fates))
    }

    fn judged(&self, filter: Filter) -> Result<Arc<Judged>> {
        let key = filter.to_toml();
        if key == self.first.filter.to_toml() {
            return Ok(self.first.clone());
        }
        let population = || population_for(&filter, &self.corpus, &self.selection, &self.populations);
        self.judgements.get(key, || Judged::new(population()?, filter.clone()))
    }

    /// By row, whether a session's id, name, task or any of its text has these words, in either case.
    pub fn holding(&self, words: &str) -> Result<Arc<BooleanChunked>> {
        self.searches.get(words.into(), || {
            let pattern = pattern_of_words(words)?;
            let has_them = |name: &str| col(name).str().contains(lit(pattern.as_str()), true).fill_null(lit(false));
            let population = &self.first.population;
            let events = self.loaded()?.events()?.scan()?.filter(has_them("text"));
            let events = events.select(columns(["source", "session_id"])).unique(None, UniqueKeepStrategy::Any);
            let named = population
                .units
                .clone()
                .lazy()
                .filter(has_them("session_id").or(has_them("name")).or(has_them("task")));
            let mut holds = vec![false; population.units.height()];
            for found in [population.own(events), named] {
                let units = found.select([col("unit")]).collect()?;
                units.column("unit")?.i64()?.into_no_null_iter().for_each(|unit| holds[unit as usize] = true);
            }
            Ok(holds.into_iter().collect())
        })
    }
}

/// Filters that add the same columns share a population.
fn population_for(
    filter: &Filter,
    corpus: &Corpus,
    selection: &Selection,
    known: &Recent<Population>,
) -> Result<Arc<Population>> {
    let needs = Needs::from(filter);
    let added =
        needs.providers().iter().flat_map(|provider| provider.columns()).map(|column| column.name).collect_vec();
    known.get(format!("{added:?} {:?} {:?}", needs.near_duplicates, needs.chosen_runs), || {
        Ok(corpus.select(selection)?.prepare(Needs::everything().and(needs))?.population)
    })
}

impl Judged {
    fn new(population: Arc<Population>, filter: Filter) -> Result<Self> {
        let verdicts = Verdicts::new(&population.units, filter.rules())?;
        Ok(Self { cascade: verdicts.cascade()?, strata: verdicts.strata()?, verdicts, population, filter })
    }

    pub fn frame(&self) -> &DataFrame {
        &self.verdicts.judged
    }

    /// The rule that drops a row.
    pub fn dropped_by(&self, row: usize) -> Option<&str> {
        self.cascade.get(self.strata[row] as usize).map(|step| step.rule.as_str())
    }

    pub fn passes(&self, row: usize) -> bool {
        self.dropped_by(row).is_none()
    }

    pub fn text(&self, column: &str, row: usize) -> Option<&str> {
        self.frame().column(column).ok()?.str().ok()?.get(row)
    }

    pub fn key(&self, row: usize) -> Result<SessionKey> {
        let keys = self.frame().slice(row as i64, 1).lazy().select(columns(SessionKey::COLUMNS));
        keys.records()?.pop().ok_or_else(|| Error::input(format!("there is no row {row}")))
    }

    /// What an address calls a row: `SOURCE:ID`, with any credential in the id masked.
    pub fn address(&self, row: usize) -> String {
        let [source, id] = ["source", "session_id"].map(|column| self.text(column, row).unwrap_or_default());
        format!("{source}:{}", credentials::mask(id))
    }

    pub fn row_of(&self, address: &str) -> Result<usize> {
        let (source, id) = address.split_once(':').unwrap_or_default();
        let start = id.split(credentials::MARK).next().unwrap_or_default();
        let is_named = if start == id { is("session_id", id) } else { col("session_id").str().starts_with(lit(start)) };
        let found = self.rows_where(is("source", source).and(is_named))?;
        found.into_iter().find(|row| self.address(*row) == address).ok_or_else(|| {
            Error::input(format!("the selection has no session `{id}`")).with_code(ErrorCode::SessionNotFound)
        })
    }

    /// The number of tasks, and a row of each task that nothing is left of.
    pub fn lost_tasks(&self) -> Result<(usize, Vec<usize>)> {
        let tasks = self.verdicts.thinning_keys.tasks(self.frame())?;
        let (mut rows, mut is_left) = (vec![0; tasks.count], vec![false; tasks.count]);
        for (row, task) in (0..self.strata.len()).filter_map(|row| Some((row, tasks.of(row)?))) {
            (rows[task], is_left[task]) = (row, is_left[task] || self.passes(row));
        }
        Ok((tasks.count, rows.into_iter().zip(is_left).filter(|(_, is_left)| !is_left).map(|(row, _)| row).collect()))
    }

    pub fn rows_where(&self, condition: Expr) -> Result<Vec<usize>> {
        let meets = self.verdicts.lazy().select([condition.alias("meets")]).collect()?;
        Ok(meets.column("meets")?.bool()?.iter().positions(|meets| meets == Some(true)).collect())
    }

    /// Some rows, with only some columns, and their numbers in `unit`.
    pub fn take<'a>(&self, rows: &[usize], names: impl IntoIterator<Item = &'a str>) -> Result<DataFrame> {
        let rows = IdxCa::from_iter_values(PlSmallStr::EMPTY, rows.iter().map(|row| *row as IdxSize));
        Ok(self.frame().select(names.into_iter().chain(["unit"]).unique())?.take(&rows)?)
    }
}

/// What a search for these words matches, in the list of sessions and within one.
pub fn pattern_of_words(words: &str) -> Result<Regex> {
    regular_expression(&format!("(?i){}", regex::escape(words)))
}
