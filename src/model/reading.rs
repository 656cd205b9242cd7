//! What a result was made from.

use super::ledger::SourceRead;
use super::warning::Warning;

#[derive(Debug, Clone, Default)]
pub struct Reading {
    /// As the user named them, but sorted, since their order changes nothing.
    pub inputs: Vec<String>,
    pub sources: Vec<SourceRead>,
    /// The files that were skipped, or could not be read.
    pub unread: Vec<Warning>,
}
