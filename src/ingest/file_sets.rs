//! Tells when a data set of numbered files, such as `train-00001-of-00005.parquet`, lacks some of them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::shard::{Shard, origins};
use crate::error::{Error, ErrorCode, Result};
use crate::model::vocabulary::problem;
use crate::model::{Origin, PartialSet};
use crate::source::{Input, ShardName};
use crate::wording::{counted, grouped};

/// The origins of one set, each with its number.
struct FileSet<'a> {
    files: PathBuf,
    total: u32,
    members: Vec<(u32, &'a Origin)>,
    /// The numbers of those that were read.
    read: BTreeSet<u32>,
}

/// The sets that were read in part.
pub fn partial_sets(shards: &[Shard]) -> Vec<PartialSet> {
    let describe = |set: FileSet| PartialSet {
        files: set.files.to_string_lossy().into(),
        source: set.members.iter().find_map(|(_, origin)| Some(origin.source.as_ref()?.to_string())),
        read: set.read.len() as u32,
        total: set.total,
        is_chosen: set.first_unread().is_none() && is_whole(&set.numbers_on_disk(), set.total),
    };
    lacking(shards).map(describe).collect()
}

/// Fails if a folder that was searched lacks a shard that no archive has either.
///
/// Whoever names the files themselves gets just those, unless one is a Git LFS pointer.
pub fn refuse_missing(shards: &[Shard], inputs: &[Input]) -> Result<()> {
    let sets: Vec<FileSet> = lacking(shards).collect();
    if sets.is_empty() {
        return Ok(());
    }
    let named: HashSet<_> = inputs.iter().filter(|input| input.is_named).map(Input::name).collect();
    let all: HashSet<_> = inputs.iter().map(Input::name).collect();
    for set in sets {
        let was_searched = set.members.iter().any(|(_, it)| all.contains(&*it.path) && !named.contains(&*it.path));
        let unread = set.first_unread().filter(|origin| all.contains(&*origin.path));
        let is_pointer = unread.is_some_and(|origin| origin.problems[0].kind == problem::LFS_POINTER);
        if was_searched || is_pointer {
            return Err(set.refusal(unread));
        }
    }
    Ok(())
}

fn lacking<'a>(shards: &'a [Shard]) -> impl Iterator<Item = FileSet<'a>> {
    let mut sets = BTreeMap::new();
    for origin in origins(shards).filter(|origin| origin.path.contains("-of-") || origin.path.contains("_of_")) {
        let path = Path::new(&*origin.path);
        // Where each shard is a zip of its own, the zips are the set.
        let is_packed_shard = origin.container.as_ref().is_some_and(|zip| shard_name(Path::new(&**zip)).is_some());
        let Some(ShardName { set, number, total }) = shard_name(path).filter(|_| !is_packed_shard) else { continue };
        let files = path.with_file_name(set);
        let new = || FileSet { files: files.clone(), total, members: Vec::new(), read: BTreeSet::new() };
        let set = sets.entry(files.clone()).or_insert_with(new);
        set.members.push((number, origin));
        // A stray that is not even named like a capture has no problem, and leaves no gap.
        set.read
            .extend((origin.source.is_some() || origin.is_container || origin.problems.is_empty()).then_some(number));
    }
    sets.into_values().filter(|set| set.holds_captures() && !is_whole(&set.read, set.total))
}

fn shard_name(path: &Path) -> Option<ShardName> {
    ShardName::of(&path.file_name()?.to_string_lossy())
}

fn is_whole(numbers: &BTreeSet<u32>, total: u32) -> bool {
    first_missing(numbers, total).is_none()
}

fn first_missing(numbers: &BTreeSet<u32>, total: u32) -> Option<u32> {
    let start = ShardName::first_number(numbers, total);
    (0..total).map(|place| place + start).find(|number| !numbers.contains(number))
}

impl<'a> FileSet<'a> {
    /// A model's weights are numbered alike, and so are tables that hold no sessions.
    fn holds_captures(&self) -> bool {
        self.members.iter().any(|(_, origin)| {
            let is_pointer = origin.problems.iter().any(|found| found.kind == problem::LFS_POINTER);
            origin.source.is_some() || origin.is_container || is_pointer
        })
    }

    /// A file that stands in the place of a shard, and could not be read.
    fn first_unread(&self) -> Option<&'a Origin> {
        self.members.iter().find(|(number, _)| !self.read.contains(number)).map(|(_, origin)| *origin)
    }

    fn numbers_on_disk(&self) -> BTreeSet<u32> {
        let entries = self.files.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
        let names = entries.filter_map(|entry| shard_name(&entry.path()));
        names.filter(|name| self.files.ends_with(&name.set)).map(|name| name.number).collect()
    }

    fn refusal(&self, unread: Option<&Origin>) -> Error {
        let lacked = grouped(self.total.saturating_sub(self.read.len() as u32).max(1));
        let cause = match (unread, first_missing(&self.read, self.total)) {
            (Some(origin), _) => format!("{}: {}", origin.path, origin.problems[0].message),
            (None, Some(number @ 1..)) => format!("number {number} is not there"),
            // Only the first or the last would show whether the set counts from 0.
            (None, _) => "the first or the last is not there".into(),
        };
        let message =
            format!("{} lacks {lacked} of its {}; {cause}", self.files.display(), counted(self.total, "shard"));
        Error::input(message)
            .with_code(ErrorCode::MissingShard)
            .with_hint("fetch the whole set; to read only some shards, name those files as the inputs")
    }
}
