//! Turns deduplicated shards into the tables that analysis works on, and the account of what was read.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::aliases::link_workers;
use super::behaviours::behaviours;
use super::deduplicate::deduplicate;
use super::job::Job;
use super::sessions::Sessions;
use super::shard::{Shard, fragment};
use super::summary::summarise;
use crate::analysis::Tables;
use crate::analysis::columns::family::{Hub, id_hash};
use crate::analysis::columns::origins::SessionOrigins;
use crate::archive::Columns;
use crate::error::Result;
use crate::model::{Fragment, SharedId, Summary};
use crate::source;

pub struct Assembled {
    pub tables: Tables,
    pub summary: Summary,
    /// In the order of the rows of `tables.sessions`.
    pub sessions: Sessions,
}

/// The runs among `shards` must have been [settled](super::runs::settle).
pub fn assemble(shards: &mut Vec<Shard>, job: &Job) -> Result<Assembled> {
    let sessions = deduplicate(shards, job)?;
    link_workers(shards);
    let mut by_shard = shards.iter_mut().map(|shard| shard.collected.take().unwrap_or_default().tallied).collect_vec();
    let followed = by_shard.iter_mut().map(|tallied| std::mem::take(&mut tallied.behaviours)).collect();
    let behaviours = behaviours(followed, &sessions, shards, job)?;
    let fragments: Vec<&Fragment> =
        (0..sessions.len()).flat_map(|session| sessions.fragments(session)).map(|at| fragment(shards, *at)).collect();
    let origins: Vec<SessionOrigins> =
        fragments.chunk_by(|a, b| a.session() == b.session()).map(SessionOrigins).collect();
    let sessionless = shards.iter().flat_map(|shard| &shard.origins).sorted_by_key(|origin| &origin.path);
    let tallies = by_shard.into_iter().zip(sessions.numbers.iter().map(Vec::as_slice)).collect();
    let (built, mut summary) = rayon::join(
        || Tables::build(&origins, &behaviours, tallies, sessionless, source::sources()),
        || summarise(shards),
    );
    let (tables, hubs) = built?;
    summary.overused_ids = name_hubs(&hubs, &sessions, shards, job)?;
    Ok(Assembled { tables, summary, sessions })
}

/// Links are held as hashes, so the text of an overused id is looked up in a session that has it.
fn name_hubs(hubs: &[Hub], sessions: &Sessions, shards: &[Shard], job: &Job) -> Result<Vec<SharedId>> {
    let mut names = BTreeMap::new();
    let holders =
        hubs.iter().flat_map(|hub| sessions.fragments(hub.session)).map(|(shard, _)| *shard as usize).unique();
    for number in holders {
        let Some(part) = shards[number].part_to_look_at(job)? else { continue };
        part.for_each_event(Columns::Only(&["epic_id", "task_id", "linked_ids"]), |event| {
            for id in event.shared_ids().filter(|id| hubs.iter().any(|hub| hub.id == id_hash(id))) {
                names.entry(id_hash(id)).or_insert_with(|| id.to_owned());
            }
        })?;
    }
    Ok(hubs
        .iter()
        .filter_map(|hub| Some(SharedId { id: names.remove(&hub.id)?, coordinators: hub.coordinators }))
        .collect())
}
