//! Judges the selected sessions, and writes those that pass unchanged.

use itertools::Itertools;

use super::Selected;
use super::prepared::Prepared;
use crate::analysis::{Filter, Needs, Verdicts};
use crate::error::Result;
use crate::survivors::fates::Fates;
use crate::survivors::{self, FilterOptions, Filtered};

impl Selected<'_> {
    /// The cascade of a filter. With `options.out`, it also writes those that pass there, unchanged and unmasked.
    ///
    /// It fails, and writes nothing, if a survivor's source cannot be cut or has changed since the corpus was opened.
    pub fn filter(&self, filter: &Filter, options: &FilterOptions) -> Result<Filtered> {
        let (corpus, read) = (self.corpus, &self.corpus.options);
        let benchmark = filter.benchmark.iter().map(|benchmark| &benchmark.path);
        let named = corpus.inputs.iter().chain(&read.labels).chain(&read.prices).chain(benchmark);
        options.check_destination(&named.cloned().collect_vec())?;
        let Prepared { loaded, population } = self.prepare(Needs::from(filter).and(options))?;
        let verdicts = Verdicts::without_reasons(&population.units, filter.rules())?;
        let mut report = Filtered {
            schema_version: 1,
            unit: population.unit,
            sessions: verdicts.judged.height() as u64,
            passed: verdicts.passed()?,
            filter: filter.to_json(),
            cascade: verdicts.cascade()?,
            written: None,
            rules: verdicts.rules.clone(),
            reading: corpus.reading_under(filter),
        };
        if let Some(out) = &options.out {
            let fates = Fates::new(&loaded.tables.sessions, &population, &verdicts)?;
            survivors::write(&mut report, (out, options), (&corpus.inputs, read), &loaded.holdings, &fates)?;
        }
        Ok(report)
    }
}
