//! What every step of one read or export shares: its options, its warnings, and where its parts are written.

use crate::analysis::behaviour::prices::{Pricer, Prices};
use std::sync::{Arc, OnceLock};

use super::options::ReadOptions;
use super::warnings::Warnings;
use crate::archive::Staging;
use crate::error::Result;
use crate::source::{self, Context, Related};

pub struct Job<'a> {
    pub options: &'a ReadOptions,
    pub warnings: &'a Warnings<'a>,
    related: &'a Related<'a>,
    staging: Option<&'a Staging>,
    scratch: OnceLock<Staging>,
    prices: Arc<Prices>,
}

impl<'a> Job<'a> {
    pub fn new(
        related: &'a Related<'a>,
        options: &'a ReadOptions,
        warnings: &'a Warnings<'a>,
        staging: Option<&'a Staging>,
    ) -> Self {
        Self { options, warnings, related, staging, scratch: OnceLock::new(), prices: Arc::default() }
    }

    pub fn with_prices(self, prices: Prices) -> Self {
        Self { prices: Arc::new(prices), ..self }
    }

    pub fn pricer(&self) -> Pricer {
        Pricer::new(self.prices.clone())
    }

    pub fn needs_payloads(&self) -> bool {
        self.staging.is_some() || self.options.keep_events && self.options.keep_payloads
    }

    pub fn needs_outputs(&self) -> bool {
        self.staging.is_some() || self.options.keep_events && self.options.keep_outputs
    }

    pub fn context(&self) -> Context<'_> {
        let read_as = self.options.read_as.as_deref().and_then(|name| source::reader_of(name).ok());
        Context { related: self.related, sources: &self.options.sources, read_as, columns: &self.options.columns }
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
