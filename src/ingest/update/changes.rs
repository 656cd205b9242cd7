//! Holds what an archive has read against what is on disk now.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashMapExt, HashSet};
use rayon::prelude::*;
use smallvec::SmallVec;

use super::prune::is_under;
use crate::archive::InputOptions;
use crate::error::{Error, Result};
use crate::ingest::input_options::FileOptions;
use crate::ingest::options::ReadOptions;
use crate::ingest::shard::{Arrival, Shard, fragments_mut, origins};
use crate::model::{Fact, Origin, OriginKey, Stamp};
use crate::source::{self, Earlier, Input, Related};

/// The origins that an archive read itself, by path.
pub struct Known<'a> {
    by_path: HashMap<&'a str, SmallVec<[&'a Origin; 1]>>,
    /// The containers of which an earlier release may have read less than there is.
    cut_short: HashSet<&'a str>,
    options: &'a ReadOptions,
    input_options: &'a InputOptions,
}

impl<'a> Known<'a> {
    pub fn new(stored: &'a [Shard], options: &'a ReadOptions, input_options: &'a InputOptions) -> Self {
        let mut by_path: HashMap<&str, SmallVec<_>> = HashMap::with_capacity(origins(stored).count());
        for origin in origins(stored).filter(|origin| origin.via.is_none()) {
            by_path.entry(&origin.path).or_default().push(origin);
        }
        let cut_short = origins(stored).filter(|origin| !origin.is_past && may_have_more(origin));
        let cut_short = cut_short.filter_map(|origin| origin.container.as_deref()).collect();
        Self { by_path, cut_short, options, input_options }
    }

    fn readings_of(&self, input: &Input) -> impl Iterator<Item = &'a Origin> {
        self.by_path.get(&*input.name()).into_iter().flatten().copied()
    }

    /// The reading of this very file by today's reader, if there is one.
    fn current_reading(&self, input: &Input) -> Option<&'a Origin> {
        let FileOptions { read_as, columns } = self.input_options.of_file(&input.name(), self.options);
        self.readings_of(input).find(|origin| {
            let source = origin.source.as_deref();
            // What was recognised stays as it is. What was forced holds only while it is forced.
            let is_as_asked = match origin.read_as.as_deref() {
                Some(earlier) => Some(earlier) == read_as,
                None if origin.is_forced => source == read_as,
                None => source.is_some() || read_as.is_none(),
            };
            // What a map made of a file stays until another is given.
            let is_mapped_as_asked = [0, origin.column_map].contains(&columns.identity());
            // Whether it was named decides how much it matters that a file was skipped.
            let is_named_alike = source.is_some() || origin.is_container || origin.is_named == input.is_named;
            let is_whole = !may_have_more(origin) && !self.cut_short.contains(&*origin.path);
            let is_up_to_date = origin.reader_version >= source::reader_version(source) && is_whole;
            let is_best = is_up_to_date && is_named_alike || self.has_lost_its_map(origin);
            origin.stamp == Some(input.stamp) && is_best && is_as_asked && is_mapped_as_asked
        })
    }

    /// True if it was read with a map that the archive does not remember, as those of format version 2 do not.
    fn has_lost_its_map(&self, origin: &Origin) -> bool {
        origin.column_map != 0
            && origin.source.as_deref().is_some_and(|source| source::records(source, Fact::Attempts))
            && self.input_options.of_file(&origin.path, self.options).columns.identity() == 0
    }

    /// Fails where reading a file again would drop what its map gave.
    pub fn refuse_lost_maps(&self, to_read: &[Input]) -> Result<()> {
        match to_read.iter().flat_map(|input| self.readings_of(input)).find(|origin| self.has_lost_its_map(origin)) {
            None => Ok(()),
            Some(origin) => Err(Error::input(format!(
                "{} must be read again, and was exported with a --map that the archive does not have",
                origin.path
            ))
            .with_hint("give that --map once more, and the archive will remember it")),
        }
    }

    pub fn is_unchanged(&self, input: &Input) -> bool {
        self.current_reading(input).is_some()
    }

    /// The files that this run did not name and that are a fork or might be a fork's parent, if they are as they were read.
    pub fn remembered(&self, discovered: &[Input]) -> Vec<Input> {
        if self.by_path.is_empty() {
            return Vec::new();
        }
        let discovered: HashSet<_> = discovered.iter().map(Input::name).collect();
        let unnamed = self.by_path.iter().filter(|(path, _)| !discovered.contains(**path));
        let mut remembered = Vec::new();
        for origin in unnamed.flat_map(|(_, readings)| readings).filter(|origin| origin.container.is_none()) {
            let path = Path::new(&*origin.path);
            let can_be_related = !origin.dependencies.is_empty() || source::is_known_by_name(path);
            if can_be_related && path.is_absolute() && origin.matches(source::stamp(path)) {
                remembered.push(Input { path: path.into(), stamp: source::stamp(path), ..Input::default() });
            }
        }
        remembered.sort_by(|a, b| a.path.cmp(&b.path));
        remembered.dedup_by(|a, b| a.path == b.path);
        remembered
    }

    /// What must be read: what is new or changed, what a reader has improved on, and what depends on a change.
    pub fn to_read<'i>(&self, discovered: &'i [Input], remembered: &[Input], related: &Related) -> Cow<'i, [Input]> {
        if self.by_path.is_empty() {
            return Cow::Borrowed(discovered);
        }
        let is_stale = |origin: &Origin| {
            let reader = origin.source.as_deref().and_then(|name| source::reader_of(name).ok());
            reader.is_some_and(|reader| origin.dependencies.iter().any(|other| related.has_changed(reader, other)))
        };
        let named = discovered.par_iter().filter(|input| self.current_reading(input).is_none_or(is_stale));
        let unnamed = remembered.par_iter().filter(|input| self.current_reading(input).is_some_and(is_stale));
        let with_earlier = |input: &Input| Input { earlier: self.earlier(input), ..input.clone() };
        let mut changed: Vec<Input> = named.chain(unnamed).map(with_earlier).collect();
        changed.extend(related.linked_from(&changed, self.options.limits).into_iter().map(with_earlier));
        Cow::Owned(changed)
    }

    fn earlier(&self, input: &Input) -> Option<Earlier> {
        let is_unchanged = |origin: &Origin| origin.stamp == Some(input.stamp);
        let latest = self.readings_of(input).max_by_key(|origin| {
            (
                is_unchanged(origin),
                origin.source.is_some(),
                !origin.is_past,
                origin.stamp.map(|stamp| stamp.modified_ns),
            )
        })?;
        Some(Earlier {
            edition: latest.edition,
            text_bytes: latest.text_bytes,
            is_unchanged: is_unchanged(latest),
            source: source::source_names()
                .into_iter()
                .find(|name| !latest.is_forced && latest.source.as_deref() == Some(name)),
            was_forced: latest.is_forced,
        })
    }
}

/// True if a limit, and not damage, may be why only a part was read.
fn may_have_more(origin: &Origin) -> bool {
    origin.is_partial && !origin.is_damaged
}

/// Marks the origins whose files are gone or have changed. Returns true if any mark is new or lifted.
pub fn mark_past(shards: &mut [Shard], discovered: &[Input]) -> bool {
    if shards.iter().all(|shard| shard.arrival == Arrival::Read) {
        return false;
    }
    // Two paths that are not UTF-8 can have one name.
    let mut stamps: HashMap<_, SmallVec<[Stamp; 1]>> = HashMap::with_capacity(discovered.len());
    for input in discovered {
        stamps.entry(input.name()).or_default().push(input.stamp);
    }
    let is_current = |origin: &Origin| match stamps.get(origin.on_disk()) {
        Some(stamps) => stamps.iter().any(|stamp| origin.matches(*stamp)),
        None => Path::new(origin.on_disk()).is_absolute() && origin.matches(source::stamp(Path::new(origin.on_disk()))),
    };
    let mark = |origin: &mut Origin| {
        let is_past = !is_current(origin);
        std::mem::replace(&mut origin.is_past, is_past) != is_past
    };
    let earlier = shards.par_iter_mut().filter(|shard| shard.arrival != Arrival::Read);
    earlier.flat_map(|shard| shard.origins.par_iter_mut()).map(mark).filter(|has_changed| *has_changed).count() > 0
}

/// Removes the stored reading of each file that has just been read again through a link, so that it counts once.
pub fn remove_read_through_links(shards: &mut [Shard], discovered: &[Input]) {
    if discovered.iter().all(|input| input.target.is_none()) {
        return;
    }
    let read = shards.iter().filter(|shard| shard.arrival == Arrival::Read).flat_map(|shard| &shard.origins);
    let is_whole = |origin: &&Origin| !origin.is_partial && (origin.source.is_some() || origin.is_container);
    let read: HashSet<&str> = read.filter(is_whole).map(|origin| &*origin.path).collect();
    let linked = discovered.iter().filter(|input| read.contains(&*input.name()));
    let targets: HashSet<&Path> = linked.filter_map(|input| input.target.as_deref()).collect();
    let is_repeated = |origin: &&Origin| !origin.is_past && targets.contains(Path::new(origin.on_disk()));
    let stored = shards.iter().filter(|shard| shard.arrival == Arrival::Stored).flat_map(|shard| &shard.origins);
    let repeated: HashSet<OriginKey> = stored.filter(is_repeated).map(Origin::key).collect();
    fragments_mut(shards).for_each(|fragment| fragment.is_removed = repeated.contains(&fragment.origin_key()));
    shards.iter_mut().for_each(|shard| shard.origins.retain(|origin| !repeated.contains(&origin.key())));
}

/// Drops the notes on what was skipped under `roots`, where that is gone or has changed. Returns true if any was.
pub fn remove_outdated_skips(shards: &mut [Shard], discovered: &[Input], roots: &[PathBuf]) -> bool {
    let names = LazyCell::new(|| discovered.iter().map(Input::name).collect::<HashSet<_>>());
    let is_outdated = |origin: &mut Origin| {
        let is_skip = origin.source.is_none() && origin.malformed == 0 && !origin.problems.is_empty();
        let is_gone = || origin.is_past || !names.contains(origin.on_disk());
        is_skip && !origin.is_container && is_gone() && roots.iter().any(|root| is_under(origin.on_disk(), root))
    };
    let stored = shards.iter_mut().filter(|shard| shard.arrival == Arrival::Stored);
    stored.flat_map(|shard| shard.origins.extract_if(.., &is_outdated)).count() > 0
}
