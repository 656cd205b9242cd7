//! The columns of `sessions` that are worked out only for a question that names them.

pub mod counter;
pub mod counts;
mod credentials;
pub mod measures;
mod near_duplicates;
pub mod overlap;
pub mod scores;

use std::sync::Arc;

use itertools::Itertools;
use polars::prelude::{Expr, LazyFrame};

use self::counts::{Count, NAMED_COUNTS};
use self::credentials::Credentials;
use self::near_duplicates::NearDuplicates;
use self::scores::Scores;
use super::{Needs, Population, Tables};
use crate::error::Result;
use crate::model::{ColumnType, Fact};

/// All that sessift knows of some computed columns.
///
/// Rules, lists, queries, the catalogue and `explain` take them from here, so a provider is added in one place:
/// [`built_in`] if its columns have fixed names, and [`for_needs`] if a filter defines it.
pub trait ColumnProvider: Send + Sync {
    fn columns(&self) -> Vec<Provided>;

    /// What must be read for them.
    fn needs(&self) -> Needs;

    /// Adds them to the sessions and rolls them up for families, mostly with [`Population::add_column`].
    /// It returns its doubts, which become warnings.
    fn add_to(&self, population: &mut Population, from: &Materials) -> Result<Vec<String>>;

    /// The condition for the events that a value rests on, which `explain` cites.
    fn evidence(&self) -> Result<Option<Expr>> {
        Ok(None)
    }

    fn provides(&self, column: &str) -> bool {
        self.columns().iter().any(|provided| provided.name == column)
    }
}

/// A column that a provider makes.
pub struct Provided {
    pub name: String,
    pub kind: ColumnType,
    pub meaning: &'static str,
    /// Only a source that records this can fill it.
    pub fact: Option<Fact>,
}

/// What has been read, as far as a provider's needs go.
pub struct Materials<'a> {
    pub tables: &'a Tables,
    pub events: &'a dyn Fn() -> Result<LazyFrame>,
}

/// The providers whose columns any rule can name without defining them.
pub fn built_in() -> Vec<Arc<dyn ColumnProvider>> {
    let counts = NAMED_COUNTS.iter().map(|count| Arc::new(Count::from(count)) as _);
    [Arc::new(Scores) as _, Arc::new(Credentials) as _].into_iter().chain(counts).collect()
}

/// The columns of those providers.
pub fn built_in_columns() -> Vec<Provided> {
    built_in().iter().flat_map(|provider| provider.columns()).collect()
}

/// The providers that a filter has defined, and then the built-in ones of which a column is named and not defined.
pub fn for_needs(needs: &Needs) -> Vec<Arc<dyn ColumnProvider>> {
    let counts = needs.counts.iter().unique().map(|count| Arc::new(count.clone()) as _);
    let mut providers: Vec<Arc<dyn ColumnProvider>> = counts.chain(needs.benchmark.clone().map(|it| it as _)).collect();
    providers.extend(needs.measures.iter().unique().map(|measure| Arc::new(measure.clone()) as _));
    providers.extend(needs.near_duplicates.map(|share| Arc::new(NearDuplicates { share }) as _));
    for provider in built_in() {
        let is_open = |name: &str| needs.has(name) && !providers.iter().any(|other| other.provides(name));
        if provider.columns().iter().any(|column| is_open(&column.name)) {
            providers.push(provider);
        }
    }
    providers
}
