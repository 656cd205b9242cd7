//! Brings each session's fragments together, wherever they were read.

use itertools::Itertools;
use rayon::slice::ParallelSliceMut;

use super::shard::{FragmentRef, Shard, fragment, origins};
use crate::source;

/// Every fragment, sorted by session and then by trust.
pub struct Sessions {
    order: Vec<FragmentRef>,
    /// Where each session starts in `order`, and where the last one ends.
    starts: Vec<u32>,
    /// By shard and fragment, the session's number.
    pub numbers: Vec<Vec<u32>>,
}

/// A source's place by name, and the start of an id. That orders most sessions without a look at their fragments.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SortKey([u64; 2]);

impl SortKey {
    fn new(source: u8, id: &str) -> Self {
        let (mut start, length) = ([[0; 8]; 2], id.len().min(15));
        start[0][0] = source;
        start.as_flattened_mut()[1..=length].copy_from_slice(&id.as_bytes()[..length]);
        Self(start.map(u64::from_be_bytes))
    }
}

impl Sessions {
    pub fn index(shards: &[Shard]) -> Self {
        let of_origins = origins(shards).filter_map(|origin| origin.source.as_deref()).dedup();
        let sources = of_origins.chain(source::source_names()).sorted().dedup().collect_vec();
        let mut keyed = Vec::with_capacity(shards.iter().map(|shard| shard.fragments.len()).sum());
        for (number, shard) in (0..).zip(shards) {
            let mut source = ("", 0);
            for (index, it) in (0..).zip(&shard.fragments).filter(|(_, it)| !it.is_removed && !it.is_sessionless) {
                if it.source != source.0 {
                    source = (&it.source, sources.partition_point(|other| *other < &*it.source) as u8);
                }
                keyed.push((SortKey::new(source.1, &it.session_id), (number, index)));
            }
        }
        // Ids mostly come in long ascending runs, which this sort only has to merge.
        keyed.par_sort_by(|(a_key, a), (b_key, b)| {
            a_key.cmp(b_key).then_with(|| {
                let (one, other) = (fragment(shards, *a), fragment(shards, *b));
                one.session_id.cmp(&other.session_id).then_with(|| (one.trust(), a).cmp(&(other.trust(), b)))
            })
        });
        let is_one_session = |(a_key, a): &(SortKey, FragmentRef), (b_key, b): &(SortKey, FragmentRef)| {
            a_key == b_key && fragment(shards, *a).session_id == fragment(shards, *b).session_id
        };
        let mut numbers: Vec<Vec<u32>> = shards.iter().map(|shard| vec![0; shard.fragments.len()]).collect();
        let mut starts = Vec::with_capacity(keyed.len() + 1);
        starts.push(0);
        for (number, run) in keyed.chunk_by(is_one_session).enumerate() {
            run.iter().for_each(|(_, (shard, index))| numbers[*shard as usize][*index as usize] = number as u32);
            starts.push(starts[number] + run.len() as u32);
        }
        Self { order: keyed.iter().map(|(_, at)| *at).collect(), starts, numbers }
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn fragments(&self, session: usize) -> &[FragmentRef] {
        &self.order[self.starts[session] as usize..self.starts[session + 1] as usize]
    }

    pub fn all_fragments(&self) -> &[FragmentRef] {
        &self.order
    }

    /// Where each session's start among [all the fragments](Self::all_fragments), and where the last one's end.
    pub fn starts(&self) -> &[u32] {
        &self.starts
    }
}
