//! Recognises a fork's copies when the session that they name is not there.
//!
//! A fork gives its copies new ids, and names only the session that it was made from. So once the session between an
//! original and a fork of its fork is deleted, the two share no id. They still start at one time and run alike.

use foldhash::HashSet;
use itertools::Itertools;
use rayon::iter::ParallelIterator;

use super::sessions::Sessions;
use super::shard::{Shard, fragment, par_fragments};
use crate::model::{Event, identity};

/// The groups of sessions that start at the very time at which a fork among them does.
pub fn with_one_opening(sessions: &Sessions, shards: &[Shard]) -> Vec<Vec<usize>> {
    let forks = par_fragments(shards).map(|(_, it)| it).filter(|fragment| fragment.is_fork);
    let of_forks: HashSet<i64> = forks.filter_map(|fork| fork.extras.opening_time).collect();
    if of_forks.is_empty() {
        return Vec::new();
    }
    let opening = |session: usize| fragment(shards, sessions.fragments(session)[0]).extras.opening_time;
    let openings = (0..sessions.len()).filter_map(|session| Some((opening(session)?, session)));
    let groups = openings.filter(|(time, _)| of_forks.contains(time)).into_group_map();
    groups.into_values().filter(|group| group.len() > 1).collect()
}

/// A digest of what a copy of this event keeps. A fork gives its last copy a new time, so a reply's is left out.
pub fn likeness(event: &Event) -> i64 {
    let time = event.timestamp.filter(|_| event.reply.is_none());
    let labels = identity(&[event.subtype, event.call_id].map(Option::unwrap_or_default));
    [time, event.input_tokens, event.output_tokens].into_iter().map(|number| number.unwrap_or(-1)).fold(labels, after)
}

/// The digest of a sequence, from that of its start and its next item.
pub fn after(start: i64, next: i64) -> i64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(&next.to_le_bytes(), start.cast_unsigned()).cast_signed()
}
