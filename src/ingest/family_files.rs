//! Keeps the events of a few families, and of no other file.

use itertools::Itertools;
use polars::prelude::{IntoLazy, col};

use super::assemble::assemble;
use super::job::Job;
use super::runs::settle;
use super::shard::{Shard, split_off_each};
use crate::analysis::columns::population::NAMED_BY;
use crate::analysis::columns::tables::of_sources;
use crate::analysis::frame::{is, numbered};
use crate::analysis::{Needs, Unit, find_member};
use crate::error::Result;

/// Reads the files of the families that the job needs again, into parts. The shards must have been settled, and are again.
///
/// Only all the sessions together tell who is in a family, so every file has been counted once by now.
pub fn keep_families(shards: &mut Vec<Shard>, job: &Job) -> Result<()> {
    if shards.iter().all(|shard| shard.part.is_some() || shard.fragments.is_empty()) {
        return Ok(());
    }
    let assembled = assemble(shards, job, &Needs::columns(NAMED_BY).resolved())?;
    let sessions = of_sources(numbered(assembled.tables.finish()?.sessions, "row")?, &job.options.sources)?;
    let mut fragments = Vec::new();
    // A name that finds no session is left for the question to refuse.
    for key in job.needs.families.iter().filter_map(|name| find_member(&sessions, name, Unit::Family).ok()) {
        let family = sessions.clone().lazy().filter(is("source", &key.source).and(is("family_id", &key.family_id)));
        let rows = family.select([col("row")]).collect()?;
        let rows = rows.column("row")?.i64()?.into_no_null_iter();
        fragments.extend(rows.flat_map(|row| assembled.sessions.fragments(row as usize)));
    }
    fragments.retain(|(shard, _): &(u32, u32)| shards[*shard as usize].part.is_none());
    split_off_each(shards, &fragments.into_iter().into_group_map(), job)?;
    settle(shards, job)
}
