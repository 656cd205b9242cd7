//! Which `--read-as` and `--map` a file is read with: those given now, or else those that its archive remembers.

use std::collections::BTreeMap;
use std::path::{MAIN_SEPARATOR, Path, PathBuf, is_separator};

use foldhash::HashMap;

use super::options::ReadOptions;
use super::shard::{Shard, fragments, origins};
use crate::archive::InputOptions;
use crate::model::Stamp;
use crate::source::{self, ColumnMap, Input, plain_name};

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

    /// Without the kinds of option that are given now, which then hold for every file.
    pub fn unless_given(mut self, given: &ReadOptions) -> Self {
        self.read_as.retain(|_, _| given.read_as.is_none());
        self.map.retain(|_, _| given.columns == ColumnMap::default());
        self
    }

    /// Gives a file that has been moved or compressed, and the folder that it was moved in, the options that it had.
    pub fn follow_moves(&mut self, stored: &[Shard], inputs: &[Input]) {
        follow_moves(&mut self.read_as, stored, inputs);
        follow_moves(&mut self.map, stored, inputs);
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

fn follow_moves<T: Clone>(by_input: &mut BTreeMap<String, T>, stored: &[Shard], inputs: &[Input]) {
    if by_input.is_empty() {
        return;
    }
    // Moving or compressing a file keeps the start of its name, and its time.
    let likeness = |name: &str, stamp: Stamp| (source::stem(Path::new(name)), stamp.modified_ns);
    let with_option = origins(stored).filter(|origin| nearest(by_input, &origin.path).is_some());
    let known: HashMap<_, &str> =
        with_option.filter_map(|it| Some((likeness(&it.path, it.stamp?), &*it.path))).collect();
    for input in inputs {
        let name = input.name();
        let earlier = known.get(&likeness(&name, input.stamp)).filter(|_| nearest(by_input, &name).is_none());
        let Some((earlier, (root, option))) = earlier.and_then(|path| Some((path, nearest_entry(by_input, path)?)))
        else {
            continue;
        };
        let inside = Some(plain_name(&earlier[root.len()..])).filter(|inside| !inside.is_empty());
        let new_root = inside.and_then(|inside| plain_name(&name).strip_suffix(inside)).unwrap_or(&name);
        by_input.insert(new_root.into(), option.clone());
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
    nearest_entry(by_input, name).map(|(_, option)| option)
}

fn nearest_entry<'a, T>(by_input: &'a BTreeMap<String, T>, name: &str) -> Option<(&'a String, &'a T)> {
    if by_input.is_empty() {
        return None;
    }
    // A member's name has `!` after that of its container.
    let above = name.rmatch_indices(|letter| letter == '!' || is_separator(letter)).map(|(end, _)| &name[..end]);
    std::iter::once(name).chain(above).find_map(|input| by_input.get_key_value(input))
}
