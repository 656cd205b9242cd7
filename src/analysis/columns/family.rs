//! Families: a coordinator with everything that belongs to it, through parents or shared ids.

use std::collections::BTreeMap;

use itertools::Itertools;
use rayon::prelude::*;

use super::links::Link;
use super::origins::AllOrigins;

/// One swarm can be resumed in a few chats. More coordinators than this on one id suggest a reused id.
const PLAUSIBLE_COORDINATORS: usize = 8;
const REPORTED_HUBS: usize = 10;
/// Links are joined a slice of the id space at a time, so that they are never all copied at once.
const SLICE_BITS: u32 = 6;

/// An id that joins implausibly many coordinators.
pub struct Hub {
    pub id: u64,
    pub coordinators: usize,
    /// One session that mentions it.
    pub session: usize,
}

pub struct Families<'a> {
    /// By session, the number of its family, which is that of the first session in it.
    pub numbers: Vec<u32>,
    /// By that number.
    pub ids: Vec<&'a str>,
    /// By session, its reviews and outcomes whose task was spawned only in other sessions.
    pub split_events: Vec<i64>,
    pub hubs: Vec<Hub>,
}

/// `links` has each shard's links, with the session number of each of its fragments.
pub fn find<'a>(sessions: AllOrigins<'a>, is_coordinator: &[bool], links: &[(&[Link], &[u32])]) -> Families<'a> {
    let mut sets = DisjointSets::new(sessions.len());
    let (mut split_events, mut hubs) = (vec![0; sessions.len()], Vec::new());
    let slices: Vec<Joined> =
        (0..1 << SLICE_BITS).into_par_iter().map(|slice| join_slice(slice, links, is_coordinator)).collect();
    for joined in slices {
        joined.pairs.into_iter().for_each(|(a, b)| sets.join(a as usize, b as usize));
        joined.splits.into_iter().for_each(|(session, results)| split_events[session as usize] += i64::from(results));
        hubs.extend(joined.hubs);
    }
    hubs.sort_by_key(|hub| (std::cmp::Reverse(hub.coordinators), hub.id));
    hubs.truncate(REPORTED_HUBS);

    // Workers whose parent was not read still belong together, under that parent's id.
    let mut orphans: BTreeMap<(&str, &str), usize> = BTreeMap::new();
    let mut candidates: Vec<(u8, &str)> = Vec::with_capacity(sessions.len());
    for (index, session) in sessions.iter().enumerate() {
        let (source, id) = session.key();
        let index_of = |id: &str| sessions.row_of((source, id));
        // The root stands in for a parent that was not read.
        let parent = session.parent_id().map(|parent| match session.label(|fragment| &fragment.extras.root_id) {
            Some(root) if index_of(parent).is_none() => root,
            _ => parent,
        });
        candidates.push(match parent {
            None => (u8::from(!is_coordinator[index]), id),
            Some(parent) => match index_of(parent) {
                Some(parent) => {
                    sets.join(index, parent);
                    (2, id)
                }
                None => {
                    sets.join(index, *orphans.entry((source, parent)).or_insert(index));
                    (0, parent)
                }
            },
        });
    }
    // A family is named after its root or coordinator; among several, after the smallest id.
    let numbers = (0..sessions.len()).map(|index| sets.find(index) as u32).collect_vec();
    for (index, first) in numbers.iter().enumerate() {
        candidates[*first as usize] = candidates[index].min(candidates[*first as usize]);
    }
    Families { numbers, ids: candidates.into_iter().map(|(_, id)| id).collect(), split_events, hubs }
}

#[derive(Default)]
struct Joined {
    pairs: Vec<(u32, u32)>,
    splits: Vec<(u32, u16)>,
    hubs: Vec<Hub>,
}

fn join_slice(slice: u64, shards: &[(&[Link], &[u32])], is_coordinator: &[bool]) -> Joined {
    let mut links = Vec::new();
    for (sorted, sessions) in shards {
        let start_of = |slice: u64| sorted.partition_point(|link| link.id >> (64 - SLICE_BITS) < slice);
        let in_slice = sorted[start_of(slice)..start_of(slice + 1)].iter();
        links.extend(in_slice.filter_map(|link| Some(Link { holder: *sessions.get(link.holder as usize)?, ..*link })));
    }
    links.sort_unstable_by_key(|link| link.id);
    let mut joined = Joined::default();
    for run in links.chunk_by_mut(|a, b| a.id == b.id).filter(|run| run.len() > 1) {
        run.sort_unstable_by_key(|link| link.holder);
        let is_spawned = run.iter().any(|link| link.is_spawned);
        for own in run.chunk_by(|a, b| a.holder == b.holder) {
            joined.pairs.push((run[0].holder, own[0].holder));
            if is_spawned && own.iter().all(|link| !link.is_spawned) {
                joined.splits.extend(own.iter().map(|link| (link.holder, link.results)));
            }
        }
        let coordinators =
            run.iter().map(|link| link.holder as usize).dedup().filter(|session| is_coordinator[*session]).count();
        if coordinators > PLAUSIBLE_COORDINATORS {
            joined.hubs.push(Hub { id: run[0].id, coordinators, session: run[0].holder as usize });
        }
    }
    joined
}

/// Union-find. Each set goes by its least item.
pub struct DisjointSets(Vec<usize>);

impl DisjointSets {
    pub fn new(size: usize) -> Self {
        Self((0..size).collect())
    }

    pub fn find(&mut self, mut item: usize) -> usize {
        while self.0[item] != item {
            self.0[item] = self.0[self.0[item]];
            item = self.0[item];
        }
        item
    }

    pub fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.find(a), self.find(b));
        self.0[a.max(b)] = a.min(b);
    }
}
