//! Turns deduplicated shards into the tables that analysis works on, and the account of what was read.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::aliases::link_workers;
use super::behaviours::Behaviours;
use super::deduplicate::deduplicate;
use super::job::Job;
use super::sessions::Sessions;
use super::shard::{Shard, fragment};
use super::summary::summarise;
use crate::analysis::columns::family::Hub;
use crate::analysis::columns::links::id_hash;
use crate::analysis::columns::origins::AllOrigins;
use crate::analysis::columns::tables::Unfinished;
use crate::analysis::{Needs, Tables};
use crate::archive::Columns;
use crate::error::Result;
use crate::model::{Fragment, SharedId, Summary};
use crate::source;

pub struct Assembled {
    pub tables: Unfinished,
    pub summary: Summary,
    /// In the order of the rows of `tables.sessions`.
    pub sessions: Sessions,
}

/// The runs among `shards` must have been [settled](super::runs::settle). `needs` are the job's, or some of them.
pub fn assemble(shards: &mut Vec<Shard>, job: &Job, needs: &Needs) -> Result<Assembled> {
    let sessions = deduplicate(shards, job)?;
    link_workers(shards);
    let shards = &shards[..];
    let (behaviours, fragments): (_, Vec<&Fragment>) = rayon::join(
        || Behaviours::new(&sessions, shards, job),
        || sessions.all_fragments().iter().map(|at| fragment(shards, *at)).collect(),
    );
    let behaviours = behaviours?;
    let origins = AllOrigins { fragments: &fragments, starts: sessions.starts() };
    let sessionless = shards.iter().flat_map(|shard| &shard.origins).sorted_by_key(|origin| &origin.path);
    let tallies = shards.iter().zip(&sessions.numbers);
    let tallies = tallies.filter_map(|(shard, rows)| Some((shard.tallied()?, &rows[..]))).collect_vec();
    let (built, mut summary) = rayon::join(
        || Tables::build(origins, &behaviours.by_session(), &tallies, sessionless, source::sources(), needs),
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
