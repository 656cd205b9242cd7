//! What has been decided about editions, and how it is carried out.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::ingest::forgotten::Forgotten;
use crate::ingest::runs::attempt::{Attempt, remove};
use crate::ingest::shard::{Arrival, FragmentRef, Shard, fragment, fragment_mut};
use crate::model::{Fragment, Text, identity};

#[derive(Default)]
pub struct Changes {
    /// The attempts that leave, each with the one that takes its place, if any.
    removed: HashMap<FragmentRef, Option<FragmentRef>>,
    /// The attempts that have taken the place of one.
    successors: HashSet<FragmentRef>,
    /// The attempts whose `overwritten` changes.
    pub overwritten: HashMap<FragmentRef, Option<u64>>,
    /// See [`crate::archive::FormerAttempts::moves`].
    pub moves: Vec<(i64, i64)>,
    /// See [`crate::archive::FormerAttempts::retried`].
    pub retried: Vec<i64>,
}

/// An origin as one archive or one read has it.
type ReadingKey = (Text, i64, Option<Text>, Arrival);

impl Changes {
    pub fn replace(&mut self, earlier: Attempt, later: Option<Attempt>) {
        self.removed.insert(earlier.at, later.map(|later| later.at));
        self.successors.extend(later.map(|later| later.at));
    }

    pub fn is_removed(&self, attempt: &Attempt) -> bool {
        self.removed.contains_key(&attempt.at)
    }

    pub fn is_successor(&self, attempt: &Attempt) -> bool {
        self.successors.contains(&attempt.at)
    }

    pub fn overwritten(&self, attempt: &Attempt) -> Option<u64> {
        self.overwritten.get(&attempt.at).copied().unwrap_or(attempt.address.run.overwritten)
    }

    pub fn apply(self, shards: &mut [Shard], forgotten: &mut Forgotten) {
        // A run that moves again has moved there from all its earlier places too.
        let earlier_places = forgotten.attempts.moves.iter().map(|(from, to)| (*to, *from)).into_group_map();
        for (from, to) in &self.moves {
            let places = earlier_places.get(from).into_iter().flatten().chain([from]);
            forgotten.attempts.moves.extend(places.map(|place| (*place, *to)));
        }
        forgotten.attempts.retried.extend(&self.retried);
        for (at, overwritten) in &self.overwritten {
            if let Some(address) = fragment_mut(shards, *at).address_mut() {
                address.run_mut().overwritten = *overwritten;
            }
        }
        let successor = |at: &FragmentRef| self.removed.get(at).copied().flatten();
        for earlier in self.removed.keys().sorted() {
            let chain = std::iter::successors(successor(earlier), successor);
            if let Some(later) = chain.take(self.removed.len()).last() {
                inherit(shards, *earlier, later);
            }
            remove(shards, *earlier);
        }
        self.update_origins(shards);
    }

    /// Drops the past origins that have lost all their attempts, and gives the overwritten ones editions of their own.
    fn update_origins(&self, shards: &mut [Shard]) {
        let key = |one: &Fragment, arrival| (one.origin.clone(), one.edition, one.extras.via.clone(), arrival);
        let key_at = |at: &FragmentRef| key(fragment(shards, *at), shards[at.0 as usize].arrival);
        let thinned: HashSet<ReadingKey> = self.removed.keys().map(key_at).collect();
        // A file that was overwritten with the same bytes has one edition in both runs, and would count as one reading.
        let renewed = self.overwritten.iter().filter_map(|(at, time)| Some((key_at(at), time.as_ref()?.to_string())));
        let renewed: HashMap<ReadingKey, i64> =
            renewed.map(|(key, time)| (key.clone(), identity(&[&key.1.to_string(), &time]))).collect();
        if thinned.is_empty() && renewed.is_empty() {
            return;
        }
        let mut in_use: HashSet<ReadingKey> = HashSet::default();
        for shard in shards.iter_mut() {
            for fragment in shard.fragments.iter_mut().filter(|fragment| !fragment.is_removed) {
                let key = key(fragment, shard.arrival);
                fragment.edition = renewed.get(&key).copied().unwrap_or(fragment.edition);
                in_use.extend(thinned.contains(&key).then_some(key));
            }
        }
        for shard in shards.iter_mut().filter(|shard| shard.arrival != Arrival::Read) {
            shard.origins.retain_mut(|origin| {
                let key = (origin.path.clone(), origin.edition, origin.via.clone(), shard.arrival);
                if let Some(edition) = renewed.get(&key) {
                    (origin.edition, origin.text_bytes) = (*edition, 0);
                }
                if thinned.contains(&key) && origin.is_past {
                    origin.clear_loose_records();
                }
                !thinned.contains(&key) || in_use.contains(&key) || !origin.is_past && origin.is_partial
            });
        }
    }
}

/// Passes on what only the archive knows of an attempt.
fn inherit(shards: &mut [Shard], earlier: FragmentRef, later: FragmentRef) {
    let Some(Attempt { details, address, .. }) = Attempt::at(shards, earlier) else { return };
    let (score, digest, is_spared, is_stored) =
        (details.score, address.transcript_digest, address.is_spared, address.is_stored);
    let details = fragment_mut(shards, later).details_mut();
    let Some(address) = &mut details.address else { return };
    address.is_spared |= is_spared;
    address.is_stored |= is_stored;
    // A score comes from a report, which may be deleted before the trajectory is.
    if details.given.awaits_report && address.transcript_digest == digest {
        details.score = details.score.or(score);
    }
}
