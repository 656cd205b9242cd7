//! Brings stored parts up to date with today's columns and readers, from what they hold themselves.

use std::sync::LazyLock;

use rayon::prelude::*;

use crate::analysis::columns::definitions::analysis_key;
use crate::archive::{FORMAT_VERSION, Manifest};
use crate::error::{Error, ErrorCode, Result};
use crate::ingest::complete::{can_be_completed, complete};
use crate::ingest::job::Job;
use crate::ingest::shard::{Arrival, Shard, origins};
use crate::model::Event;
use crate::parallel::in_parallel;

static TODAYS_COLUMNS: LazyLock<Vec<String>> = LazyLock::new(Event::column_names);

/// True if even an export that reads nothing has something to write.
pub fn is_due(manifest: &Manifest, shards: &[Shard]) -> Result<bool> {
    let is_outdated = manifest.format_version < FORMAT_VERSION || manifest.analysis != analysis_key();
    let mut is_due = is_outdated || origins(shards).any(can_be_completed);
    for shard in shards {
        is_due = is_due || has_other_columns(shard)?;
    }
    Ok(is_due)
}

/// Rewriting a part would drop the columns that a later release has added to it.
pub fn refuse_later_columns(shards: &[Shard]) -> Result<()> {
    shards
        .par_iter()
        .filter_map(|shard| shard.part.as_ref())
        .map(|part| {
            if let Some(column) = part.events.column_names()?.iter().find(|column| !TODAYS_COLUMNS.contains(column)) {
                let file = part.events.location.display();
                return Err(Error::archive(format!("{file} has the column `{column}`, which this sessift would lose"))
                    .with_code(ErrorCode::ArchiveTooNew)
                    .with_hint("upgrade sessift"));
            }
            Ok(())
        })
        .find_first(Result::is_err)
        .unwrap_or(Ok(()))
}

/// Rewrites each part that has removals, lacks a column, or holds events that a later reader can add to.
pub fn rewrite_outdated<'a>(shards: Vec<Shard<'a>>, job: &Job) -> Result<Vec<Shard<'a>>> {
    in_parallel(complete(shards, job)?, |shard| match shard.has_removals() || has_other_columns(&shard)? {
        true => Shard::rewrite(vec![shard], job, |event| Some(event)),
        false => Ok(shard),
    })
}

fn has_other_columns(shard: &Shard) -> Result<bool> {
    match &shard.part {
        Some(part) if shard.arrival != Arrival::Read => Ok(part.events.column_names()? != *TODAYS_COLUMNS),
        _ => Ok(false),
    }
}
