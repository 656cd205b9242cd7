//! The ids that each session mentions, by which its family is found.

use rayon::slice::ParallelSliceMut;
use serde::{Deserialize, Serialize};

use crate::model::Event;
use crate::model::vocabulary::{REVIEW_COMPLETED, SUBTASK_FAILED, SUBTASK_SUCCESS, WORKER_SPAWNED, is_real_id};

const RECENT: usize = 1024;

/// An id that a session mentions. Only its hash is kept, since there can be millions.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Link {
    pub id: u64,
    /// A fragment of a shard, until the links are joined; then a session.
    pub holder: u32,
    /// The reviews and outcomes about this task.
    pub results: u16,
    pub is_spawned: bool,
}

pub fn id_hash(id: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(id.as_bytes())
}

/// Gathers the links of a shard's fragments.
pub struct Links {
    all: Vec<Link>,
    /// The digests of some recent links, and their places. That finds nearly every repeat, and `finish` the rest.
    recent: Vec<(u64, usize)>,
}

impl Links {
    pub fn new() -> Self {
        Self { all: Vec::new(), recent: vec![(0, 0); RECENT] }
    }

    pub fn push(&mut self, event: &Event, fragment: u32) {
        // An event that names no task usually has the task's id as its epic.
        let task = event.task_id.or(event.epic_id).filter(|id| is_real_id(id));
        if let Some(task) = task {
            let is_result = [REVIEW_COMPLETED, SUBTASK_SUCCESS, SUBTASK_FAILED].into_iter().any(|kind| event.is(kind));
            let (results, is_spawned) = (is_result.into(), event.is(WORKER_SPAWNED));
            self.add(Link { id: id_hash(task), holder: fragment, results, is_spawned });
        }
        let mut mention = |id| self.add(Link { id: id_hash(id), holder: fragment, results: 0, is_spawned: false });
        if let Some(epic) = event.task_id.and(event.epic_id).filter(|id| is_real_id(id)) {
            mention(epic);
        }
        if let Some(ids) = event.linked_ids {
            ids.lines().filter(|id| is_real_id(id)).for_each(mention);
        }
    }

    #[inline(always)]
    fn add(&mut self, link: Link) {
        let digest = link.id ^ u64::from(link.holder);
        let (known, place) = &mut self.recent[digest as usize % RECENT];
        if *known != digest || !self.all.get_mut(*place).is_some_and(|known| known.absorb(&link)) {
            (*known, *place) = (digest, self.all.len());
            self.all.push(link);
        }
    }

    /// Sorted by id, with one for each id of each fragment.
    pub fn finish(mut self) -> Vec<Link> {
        self.all.par_sort_unstable_by_key(|link| (link.id, link.holder));
        self.all.dedup_by(|later, earlier| earlier.absorb(later));
        self.all.shrink_to_fit();
        self.all
    }
}

impl Link {
    /// Takes over what `other` says, if that is of the same id and holder.
    fn absorb(&mut self, other: &Self) -> bool {
        let is_same = (self.id, self.holder) == (other.id, other.holder);
        if is_same {
            self.results = self.results.saturating_add(other.results);
            self.is_spawned |= other.is_spawned;
        }
        is_same
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use itertools::Itertools;

    use super::*;

    #[test]
    fn each_id_of_each_fragment_has_one_link_however_long_ago_it_was_last_mentioned() {
        let (mut dice, mut links, mut expected) = (fastrand::Rng::with_seed(1), Links::new(), BTreeMap::new());
        for _ in 0..20 * RECENT {
            let (task, fragment, is_spawn) = (format!("task {}", dice.usize(..2 * RECENT)), dice.u32(..3), dice.bool());
            let kind = if is_spawn { WORKER_SPAWNED } else { SUBTASK_FAILED };
            links.push(&Event { task_id: Some(&task), epic_id: Some("epic"), ..Event::of(kind, None) }, fragment);
            expected.insert((id_hash("epic"), fragment), (0, false));
            let (results, is_spawned) = expected.entry((id_hash(&task), fragment)).or_default();
            (*results, *is_spawned) = (*results + u16::from(!is_spawn), *is_spawned || is_spawn);
        }
        let found = links.finish().into_iter().map(|it| ((it.id, it.holder), (it.results, it.is_spawned)));
        assert_eq!(found.collect_vec(), expected.into_iter().collect_vec());
    }
}
