//! Asks a model about the selected sessions.

use itertools::Itertools;
use polars::prelude::{IdxCa, IdxSize, col};

use super::Selected;
use crate::analysis::filter::sample::sample;
use crate::analysis::{Filter, Needs};
use crate::error::Result;
use crate::judge::options::JudgeOptions;
use crate::judge::run::Run;
use crate::judge::summary::JudgeReport;
use crate::side_files::read_prices;

impl Selected<'_> {
    /// Asks a model about those that pass, and writes its answers as a file of labels.
    ///
    /// Nothing leaves the machine unless `options.asking` is an endpoint. A reply is never paid for twice, so after
    /// any failure the same call goes on.
    pub fn ask(&self, filter: &Filter, options: &JudgeOptions) -> Result<JudgeReport> {
        options.check()?;
        let prepared = self.prepare(Needs::from(filter).and(options))?;
        let verdicts = prepared.judge(filter)?;
        verdicts.require_some(prepared.population.unit)?;
        let mut units = verdicts.lazy().filter(col("passed")).collect()?;
        if let Some(size) = options.sample {
            let rows = sample(&units, size, filter.seed, None)?.0.into_iter().map(|row| row as IdxSize);
            units = units.take(&IdxCa::from_vec("".into(), rows.collect()))?;
        }
        let members = prepared.population.with_units(units)?.member_keys()?;
        let members = members.into_iter().filter(|members| !members.is_empty()).collect_vec();
        let read = &self.corpus.options;
        let prices = read.prices.as_deref().map(read_prices).transpose()?.unwrap_or_default();
        let run = Run::new(options, &members, prepared.events()?, prices, &*read.observer)?;
        run.finish(prepared.population.unit, self.corpus.reading_under(filter))
    }
}
