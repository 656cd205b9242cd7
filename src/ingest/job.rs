//! What every step of one read or export shares: its options, its warnings, and where its parts are written.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::input_options::FileOptions;
use super::options::ReadOptions;
use super::warnings::Warnings;
use crate::analysis::behaviour::prices::{Pricer, Prices};
use crate::analysis::needs::{Kept, Needs};
use crate::archive::{InputOptions, Staging};
use crate::error::Result;
use crate::model::Extent;
use crate::source::{self, ColumnMap, Context, Input, Related};

pub struct Job<'a> {
    pub options: &'a ReadOptions,
    pub warnings: &'a Warnings<'a>,
    pub needs: Needs,
    /// How much of each event goes into a part, where one is written.
    pub kept: Kept,
    /// By file, the only records whose events are needed. A file that is not here is needed whole.
    pub only_records: HashMap<String, Vec<Extent>>,
    related: &'a Related<'a>,
    staging: Option<&'a Staging>,
    scratch: OnceLock<Staging>,
    prices: Arc<Prices>,
    input_options: InputOptions,
}

impl<'a> Job<'a> {
    /// It needs everything, as an export does.
    pub fn new(
        related: &'a Related<'a>,
        options: &'a ReadOptions,
        warnings: &'a Warnings<'a>,
        staging: Option<&'a Staging>,
    ) -> Self {
        let (only_records, scratch, prices, input_options) = Default::default();
        Self {
            options,
            warnings,
            needs: Needs::everything(),
            kept: Kept::Whole,
            only_records,
            related,
            staging,
            scratch,
            prices,
            input_options,
        }
    }

    pub fn with_needs(self, needs: Needs, kept: Kept) -> Self {
        Self { needs, kept, ..self }
    }

    pub fn with_prices(self, prices: Option<Prices>) -> Self {
        Self { prices: Arc::new(prices.unwrap_or_default()), ..self }
    }

    pub fn with_input_options(self, input_options: InputOptions) -> Self {
        Self { input_options, ..self }
    }

    pub fn pricer(&self) -> Pricer {
        Pricer::new(self.prices.clone())
    }

    /// True if the summaries that an archive keeps have all that this job would learn from its parts.
    pub fn can_use_summaries(&self) -> bool {
        self.options.prices.is_none() && self.needs.streamed.is_empty()
    }

    /// The `--map` that holds for a file.
    pub fn columns_of(&self, file: &str) -> &ColumnMap {
        self.input_options.of_file(file, self.options).columns
    }

    pub fn context(&self, input: &Input) -> Context<'_> {
        let FileOptions { read_as, columns } = self.input_options.of_file(&input.name(), self.options);
        let read_as = read_as.and_then(|name| source::reader_of(name).ok());
        Context { related: self.related, sources: &self.options.sources, read_as, columns }
    }

    /// Where parts are written: the archive's staging folder, else a scratch folder made on first use.
    pub fn staging(&self) -> Result<&Staging> {
        if let Some(staging) = self.staging.or(self.scratch.get()) {
            return Ok(staging);
        }
        let scratch = Staging::scratch()?;
        Ok(self.scratch.get_or_init(|| scratch))
    }

    pub fn into_scratch(self) -> Option<Staging> {
        self.scratch.into_inner()
    }
}
