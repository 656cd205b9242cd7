//! The sessions of one question, with every column that it needs.

use super::Corpus;
use crate::analysis::providers::Materials;
use crate::analysis::{Filter, Needs, Population, Selection, Unit, Verdicts};
use crate::error::Result;
use crate::ingest::load::{KeptEvents, Loaded};
use crate::model::{Warning, WarningKind};

pub(crate) struct Prepared<'a> {
    /// The reading that has what the question needs.
    pub loaded: &'a Loaded,
    pub population: Population,
}

impl<'a> Prepared<'a> {
    /// Has the providers of `needs` add their columns to `population`, which is of `loaded`.
    pub fn new(corpus: &Corpus, loaded: &'a Loaded, mut population: Population, needs: &Needs) -> Result<Self> {
        let from = Materials { tables: &loaded.tables, events: &|| loaded.events()?.scan() };
        for provider in needs.providers() {
            for doubt in provider.add_to(&mut population, &from)? {
                corpus.options.observer.warned(&Warning::general(WarningKind::Doubt, doubt));
            }
        }
        population.take_task_figures_within(&needs.chosen_runs)?;
        Ok(Self { loaded, population })
    }

    pub fn events(&self) -> Result<&'a KeptEvents> {
        self.loaded.events()
    }

    pub fn judge(&self, filter: &Filter) -> Result<Verdicts> {
        Verdicts::new(&self.population.units, filter.rules())
    }

    /// The whole families that `selection` chooses.
    pub fn families(&self, selection: &Selection) -> Result<Population> {
        if selection.unit == Unit::Family && !selection.infer_reviews {
            return Ok(self.population.clone());
        }
        Population::select(
            &self.loaded.tables,
            &Selection { unit: Unit::Family, infer_reviews: false, ..selection.clone() },
        )
    }
}
