//! Reads the events of a few sessions from captures that have only been counted.

use std::path::PathBuf;

use foldhash::HashMap;
use itertools::{Itertools, izip};

use super::found::Found;
use super::job::Job;
use super::load::{Index, KeptEvents, Loaded};
use super::options::ReadOptions;
use super::read::read_all;
use super::shard::{fragments, index_of_parts};
use super::warnings::Warnings;
use crate::analysis::needs::Kept;
use crate::analysis::{Needs, SessionKey};
use crate::error::Result;
use crate::model::{Extent, Text};
use crate::source::Related;

/// The events of `sessions`, from their own records alone.
///
/// Gives nothing if one of them is not simply what its file says: if it has several files, lost events as duplicates,
/// or got another id. Only a reading of all the events can tell then.
pub fn excerpt<'k>(
    paths: &[PathBuf],
    options: &ReadOptions,
    loaded: &Loaded,
    sessions: impl Iterator<Item = &'k SessionKey>,
    kept: Kept,
) -> Result<Option<KeptEvents>> {
    let wanted: HashMap<(&str, &str), usize> =
        sessions.map(|key| ((key.source.as_str(), key.session_id.as_str()), key.events)).collect();
    let places = places_of(loaded, &wanted)?;
    if places.len() != wanted.len() {
        return Ok(None);
    }
    // The first reading has given the warnings.
    let warnings = Warnings::new(&());
    let found = Found::search(paths, options.limits, &warnings)?;
    let related = Related::new(&found.inputs, &[]);
    let mut job = Job::new(&related, options, &warnings, None).with_needs(Needs::default(), kept);
    let by_file = places.into_iter().into_group_map().into_iter();
    job.only_records = by_file.map(|(file, extents)| (file.to_string(), joined(extents))).collect();
    let inputs =
        found.inputs.iter().filter(|input| job.only_records.contains_key(&*input.name())).cloned().collect_vec();
    let shards = read_all(&inputs, &job, true)?;
    let is_as_counted = fragments(&shards).filter_map(|it| Some(*wanted.get(&it.session())? == it.rows as usize));
    if is_as_counted.collect_vec() != vec![true; wanted.len()] {
        return Ok(None);
    }
    let index = Index::Made(index_of_parts(&shards));
    let parts = shards.into_iter().filter_map(|shard| shard.part).collect();
    let scratch = job.into_scratch();
    Ok(Some(KeptEvents { parts, index, found, _scratch: scratch }))
}

/// Each file that has a piece of one of the sessions, and where that is.
fn places_of<'l>(loaded: &'l Loaded, wanted: &HashMap<(&str, &str), usize>) -> Result<Vec<(&'l Text, Extent)>> {
    let [sources, ids] = ["source", "session_id"].map(|name| loaded.tables.sessions.column(name)?.str());
    let keys = izip!(sources?.iter().flatten(), ids?.iter().flatten());
    let is_wanted = keys.map(|key| wanted.contains_key(&key)).collect_vec();
    let pieces = loaded.holdings.pieces.iter().flat_map(|(file, pieces)| pieces.iter().map(move |it| (file, it)));
    let pieces = pieces.filter(|(_, piece)| is_wanted.get(piece.session as usize) == Some(&true));
    Ok(pieces.map(|(file, piece)| (file, piece.extent)).collect())
}

/// In order, with those that overlap made one.
fn joined(extents: Vec<Extent>) -> Vec<Extent> {
    let join = |a: Extent, b: Extent| {
        if b.first <= a.last { Ok(Extent { last: a.last.max(b.last), ..a }) } else { Err((a, b)) }
    };
    extents.into_iter().sorted().coalesce(join).collect()
}
