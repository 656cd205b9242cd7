//! Finds the parent of a worker that knows only the name it was spawned under.

use foldhash::HashMap;
use rayon::iter::ParallelIterator;

use super::shard::{Shard, fragments, fragments_mut, par_fragments};
use crate::model::{AliasedSpawn, Text};

/// Names are used again, so a worker belongs to the last spawn of its name before it began.
pub fn link_workers(shards: &mut [Shard]) {
    if !par_fragments(shards).any(|(_, it)| it.extras.spawned_as.is_some()) {
        return;
    }
    let mut spawns: HashMap<i64, Vec<(AliasedSpawn, Text)>> = HashMap::default();
    for parent in fragments(shards) {
        for spawn in &parent.extras.aliased_spawns {
            spawns.entry(spawn.alias).or_default().push((spawn.clone(), parent.session_id.as_str().into()));
        }
    }
    for worker in fragments_mut(shards) {
        let Some(began) = &worker.extras.spawned_as else { continue };
        let of_name = spawns.get(&began.alias).into_iter().flatten();
        let earlier = of_name.filter(|(spawn, _)| began.timestamp.is_none() || spawn.timestamp <= began.timestamp);
        let found = earlier.max_by_key(|(spawn, parent_id)| (spawn.timestamp, parent_id));
        worker.is_child |= found.is_some();
        worker.extras.parent_id = found.map(|(_, parent_id)| parent_id.clone());
        worker.extras.spawn_call_id = found.and_then(|(spawn, _)| spawn.call_id.clone());
    }
}
