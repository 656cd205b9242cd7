//! Which `--read-as` and `--map` a file is read with: those given now, or else those that its archive remembers.

use std::collections::BTreeMap;
use std::path::{MAIN_SEPARATOR, PathBuf, is_separator};

use super::options::ReadOptions;
use super::shard::{Shard, fragments};
use crate::archive::InputOptions;
use crate::source::ColumnMap;

/// What holds for one file.
pub struct FileOptions<'a> {
    pub read_as: Option<&'a str>,
    pub columns: &'a ColumnMap,
}

impl InputOptions {
    /// The remembered options, with those that are given now in their place for `roots` and for all under them.
    pub fn updated(&self, roots: &[PathBuf], given: &ReadOptions) -> Self {
        let mut updated = self.clone();
        for root in roots.iter().map(|root| root.to_string_lossy()) {
            if let Some(source) = &given.read_as {
                replace(&mut updated.read_as, &root, source.clone());
            }
            if given.columns != ColumnMap::default() {
                replace(&mut updated.map, &root, given.columns.clone());
            }
        }
        updated
    }

    /// Adds what an imported archive remembers of inputs that this one has no options for.
    pub fn import(&mut self, theirs: &Self) {
        self.read_as = theirs.read_as.clone().into_iter().chain(std::mem::take(&mut self.read_as)).collect();
        self.map = theirs.map.clone().into_iter().chain(std::mem::take(&mut self.map)).collect();
    }

    /// Takes back a `--read-as` that led to no session. It was a mistake, and must not spoil later exports.
    pub fn revert_mistake(&mut self, earlier: &Self, given: &ReadOptions, shards: &[Shard]) {
        let Some(source) = given.read_as.as_deref().filter(|source| *source != ReadOptions::AUTO) else { return };
        if !fragments(shards)
            .any(|fragment| fragment.source == source && fragment.records > 0 && !fragment.is_sessionless)
        {
            self.read_as = earlier.read_as.clone();
        }
    }

    /// The options of the nearest input that a file lies in. A stream lies in none.
    pub fn of_file<'a>(&'a self, name: &str, given: &'a ReadOptions) -> FileOptions<'a> {
        let read_as = nearest(&self.read_as, name).or(given.read_as.as_ref()).map(String::as_str);
        let columns = nearest(&self.map, name).unwrap_or(&given.columns);
        FileOptions { read_as: read_as.filter(|source| *source != ReadOptions::AUTO), columns }
    }
}

fn replace<T>(by_input: &mut BTreeMap<String, T>, root: &str, value: T) {
    let inside = format!("{root}{MAIN_SEPARATOR}");
    let below = by_input.range(inside.clone()..).map(|(input, _)| input).take_while(|input| input.starts_with(&inside));
    for input in below.cloned().collect::<Vec<_>>() {
        by_input.remove(&input);
    }
    by_input.insert(root.into(), value);
}

fn nearest<'a, T>(by_input: &'a BTreeMap<String, T>, name: &str) -> Option<&'a T> {
    if by_input.is_empty() {
        return None;
    }
    // A member's name has `!` after that of its container.
    let above = name.rmatch_indices(|letter| letter == '!' || is_separator(letter)).map(|(end, _)| &name[..end]);
    std::iter::once(name).chain(above).find_map(|input| by_input.get(input))
}
