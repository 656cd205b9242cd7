//! Warns when a real share of a file is new to its reader, which is how a change of format shows.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::model::{Origin, Warning, WarningKind};

/// A real share is at least this many, and at least one in `ONE_IN`.
const FEWEST: u64 = 2;
const ONE_IN: u64 = 10;
const MOST_NAMED: usize = 3;

#[derive(Default)]
pub struct ToolCounts {
    pub calls: u64,
    pub unknown: BTreeMap<String, u64>,
}

pub fn warnings(origin: &Origin, records: u64, tools: &ToolCounts) -> Vec<Warning> {
    let source = origin.source.as_deref().unwrap_or_default();
    let types = commonest(&origin.unknown, records)
        .map(|name| format!("the {source} reader does not know the record type `{name}`, so those give no events"));
    let tools = commonest(&tools.unknown, tools.calls).map(|name| {
        format!("the {source} reader does not know the tool `{name}`, so it sees no commands or edits there")
    });
    types.chain(tools).map(|message| Warning::about_file(WarningKind::Unfamiliar, &origin.path, message)).collect()
}

/// The commonest names, if together they are a real share of `all`.
fn commonest(unknown: &BTreeMap<String, u64>, all: u64) -> impl Iterator<Item = &String> {
    let total: u64 = unknown.values().sum();
    let is_real_share = total >= FEWEST && total * ONE_IN >= all;
    let by_count = unknown.iter().sorted_by_key(|(_, count)| std::cmp::Reverse(**count));
    by_count.take(if is_real_share { MOST_NAMED } else { 0 }).map(|(name, _)| name)
}
