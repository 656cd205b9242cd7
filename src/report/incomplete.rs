//! The line that keeps a part from being taken for the whole.

use itertools::Itertools;

use super::document::{Block, Document};
use super::short_path;
use crate::model::Incomplete;
use crate::wording::{counted, listed};

const MOST_NAMED: usize = 2;

/// Nothing if all was read.
pub fn line(incomplete: &[Incomplete]) -> Option<String> {
    match incomplete {
        [] => None,
        [only] => Some(format!("Incomplete: {}", entry(only))),
        files => {
            let names = listed(&files.iter().map(|file| short_path(&file.file)).collect_vec(), MOST_NAMED);
            Some(format!("Incomplete: {} were skipped or only partly read: {names}", counted(files.len(), "file")))
        }
    }
}

pub fn entry(incomplete: &Incomplete) -> String {
    format!("{}: {}", short_path(&incomplete.file), incomplete.reason)
}

impl Document {
    /// Adds the line below the lead or, where there is none, at the end.
    pub fn noting(mut self, incomplete: &[Incomplete]) -> Self {
        if let Some(line) = line(incomplete) {
            let place = if matches!(self.blocks.first(), Some(Block::Lead(_))) { 1 } else { self.blocks.len() };
            self.blocks.insert(place, Block::Text(line));
        }
        self
    }
}
