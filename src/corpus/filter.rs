//! Judges the selected sessions, and writes those that pass unchanged.

use itertools::Itertools;

use super::Selected;
use crate::analysis::{Filter, Verdicts};
use crate::error::Result;
use crate::survivors::fates::fates;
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
        let population = self.for_filter(filter, &[])?;
        let verdicts = Verdicts::new(&population.units, filter.rules())?;
        let mut report = Filtered {
            schema_version: 1,
            unit: population.unit,
            sessions: verdicts.judged.height() as u64,
            passed: verdicts.passed()?,
            filter: filter.to_json(),
            cascade: verdicts.cascade()?,
            written: None,
            rules: verdicts.rules.clone(),
            reading: corpus.reading(),
        };
        if let Some(out) = &options.out {
            let fates = fates(&corpus.loaded.tables.sessions, &population, &verdicts)?;
            survivors::write(&mut report, (out, options), (&corpus.inputs, read), &corpus.loaded.holdings, &fates)?;
        }
        Ok(report)
    }
}
