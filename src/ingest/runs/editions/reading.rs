//! What one file or folder held of a run at one time.

use foldhash::HashMap;
use itertools::Itertools;

use crate::ingest::runs::attempt::{Attempt, attempts};
use crate::ingest::shard::{Arrival, Shard};
use crate::model::Origin;

#[derive(Clone)]
pub struct Reading<'a> {
    pub origin: &'a Origin,
    pub arrival: Arrival,
    pub attempts: Vec<Attempt<'a>>,
}

/// Higher for a later reading. What has just been read comes first, then what is still on disk, then the time.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Recency {
    pub is_just_read: bool,
    pub is_on_disk: bool,
    pub written_ns: u64,
}

impl<'a> Reading<'a> {
    /// Every reading that has attempts, by path and then from the latest.
    pub fn all(shards: &'a [Shard]) -> Vec<Self> {
        let mut origins = HashMap::default();
        for shard in shards {
            origins.extend(shard.origins.iter().map(|it| ((&it.path, it.edition, &it.via, shard.arrival), it)));
        }
        let by_origin = attempts(shards).filter(|attempt| !attempt.is_trace()).into_group_map_by(|attempt| {
            let fragment = attempt.fragment;
            (&fragment.origin, fragment.edition, &fragment.extras.via, shards[attempt.at.0 as usize].arrival)
        });
        let reading = |(key, attempts)| Some(Self { origin: origins.get(&key)?, arrival: key.3, attempts });
        let order = |reading: &Self| {
            let origin = reading.origin;
            let preference = (reading.recency(), origin.reader_version, reading.arrival);
            (&origin.path, std::cmp::Reverse(preference), origin.edition, &origin.via)
        };
        by_origin.into_iter().filter_map(reading).sorted_by_key(order).collect()
    }

    pub fn recency(&self) -> Recency {
        Recency {
            is_just_read: self.arrival == Arrival::Read,
            is_on_disk: self.is_on_disk(),
            written_ns: self.origin.written_ns,
        }
    }

    pub fn is_on_disk(&self) -> bool {
        !self.origin.is_past
    }

    /// True if some of the file could not be read.
    pub fn is_damaged(&self) -> bool {
        self.origin.is_partial || self.origin.malformed > 0
    }

    /// True if it was read from the very bytes that `earlier` was, or from those with more at their end.
    pub fn repeats(&self, earlier: &Self) -> bool {
        let (own, other) = (self.origin, earlier.origin);
        let is_untouched = own.stamp.is_some() && own.stamp == other.stamp && (!own.is_partial || other.is_partial);
        is_untouched || own.continues == Some(other.edition) && own.text_bytes > other.text_bytes
    }
}
