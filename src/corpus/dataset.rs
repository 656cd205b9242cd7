//! Makes a dataset of the selected sessions.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::Selected;
use super::prepared::Prepared;
use crate::analysis::frame::{count_rows, is_known, is_unknown};
use crate::analysis::{Filter, Needs, Rule, Verdicts};
use crate::dataset::case::Case;
use crate::dataset::choosing::plan::Plan;
use crate::dataset::options::DatasetOptions;
use crate::dataset::output::command;
use crate::dataset::shape::Cut;
use crate::dataset::survey;
use crate::dataset::writer::{DatasetReport, DatasetWriter};
use crate::error::Result;
use crate::ingest::load::KeptEvents;
use crate::report;

impl Selected<'_> {
    /// Writes those that pass as a dataset in the folder `out`.
    pub fn dataset(&self, filter: &Filter, out: &Path, options: &DatasetOptions) -> Result<DatasetReport> {
        let benchmark = filter.benchmark.iter().map(|benchmark| benchmark.path.clone());
        let prepared = self.prepare(Needs::from(filter).and(options))?;
        let (observer, sampling) = (&self.corpus.options.observer, &options.sampling);
        let (mut population, mut rules, mut shape) = (prepared.population.clone(), filter.rules(), options.shape()?);
        let masks = options.mask_conditions()?;
        // These come before the rules that choose among those left, so that they choose among those that have a row.
        let choosing = rules.iter().position(|rule| rule.thinning.is_some());
        let mut place = choosing.unwrap_or(rules.len());
        let lacks_some = count_rows(&population.units, is_known("task").and(is_unknown("messages")))? > 0;
        if choosing.is_some() && lacks_some && (shape.teaches || shape.cut != Cut::Whole) {
            rules.insert(place, Rule::custom("hasTranscript", "messages IS NOT NULL")?);
            place += 1;
        }
        if let Some(most) = options.max_tokens {
            shape.masked_replies = survey::masked_replies(&masks, prepared.events()?)?.into();
            survey::add_lengths(&mut population, prepared.events()?, &shape, &options.masker()?)?;
            rules.insert(place, Rule::max_tokens(most));
        }
        let verdicts = Verdicts::new(&population.units, rules)?;
        let mut plan = Plan::new(&population, &verdicts, sampling, shape.cut)?;
        let excerpt = self.corpus.excerpt(prepared.loaded, plan.members.iter().flatten(), options.kept())?;
        let events =
            excerpt.as_ref().map_or_else(|| self.corpus.reading_for(&Needs::events(options.kept()))?.events(), Ok)?;
        options
            .check_destination(out, &self.paths_read(&prepared, events)?.into_iter().chain(benchmark).collect_vec())?;
        if options.max_tokens.is_none() {
            shape.masked_replies = survey::masked_replies(&masks, events)?.into();
        }
        let shape = &shape;
        let is_split_by_task = sampling.split.is_some() && sampling.split_by.is_none();
        let requests = is_split_by_task.then(|| survey::requests(&plan, events, shape)).transpose()?;
        plan.divide(&population, sampling, &requests.unwrap_or_default())?;
        let command = command::of(&self.corpus.inputs, options);
        let mut incomplete = self.corpus.incomplete().to_vec();
        incomplete.iter_mut().for_each(|it| it.file = report::short_path(&it.file).into());

        let names = options.anonymize.then(|| survey::names(&plan, events)).transpose()?;
        let masker = options.masker()?.with_full_names(names.into_iter().flatten())?;
        let mut writer = DatasetWriter::begin(out, &plan, options, shape, masker)?;
        observer.began("writing", plan.cases.len() as u64);
        events.for_each_light_load(&plan.members, Case::needs_payload, |load| {
            observer.advanced(load.len() as u64);
            writer.write(load)
        })?;
        let written = writer.finish(filter, &verdicts, &command, incomplete, report::dataset_card)?;
        written.warnings.iter().for_each(|warning| observer.warned(warning));
        Ok(written)
    }

    /// What was named, and the captures and archives that were found under it.
    fn paths_read(&self, prepared: &Prepared, events: &KeptEvents) -> Result<Vec<PathBuf>> {
        let found = &events.found;
        let archives = found.archives.iter().map(|snapshot| snapshot.root.clone());
        let containers = found.inputs.iter().filter_map(|input| input.container.as_deref()).dedup().map(PathBuf::from);
        let captures =
            prepared.loaded.tables.sessions.column("file")?.str()?.iter().flatten().dedup().map(PathBuf::from);
        let side_files = self.corpus.options.labels.iter().chain(&self.corpus.options.prices);
        Ok(self
            .corpus
            .inputs
            .iter()
            .chain(side_files)
            .cloned()
            .chain(archives)
            .chain(containers)
            .chain(captures)
            .collect())
    }
}
