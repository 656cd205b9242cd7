//! Groups texts by their Jaccard similarity, in time and memory that grow only with their number.

use foldhash::HashMap;
use itertools::{EitherOrBoth, Itertools};
use smallvec::SmallVec;

use super::words::hash_of_run;

/// The number of words in a shingle.
const SHINGLE: usize = 5;
/// Up to this many shingles, similarity is exact. Past it, its standard error is at most 0.02.
const SKETCH: usize = 512;
/// Two texts are compared if they share one of their lowest hashes, of which each has this many.
const PROBES: usize = 12;
/// A hash that more groups than this have is no sign of anything, so only the latest are tried.
const GROUPS_A_PROBE: usize = 8;

/// The lowest hashes of a text's shingles, in order: a bottom-k sketch.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Sketch(Vec<u32>);

impl Sketch {
    /// A text of fewer words than a shingle is one.
    pub fn of(words: &[u64]) -> Self {
        let shingles = words.windows(SHINGLE.min(words.len()).max(1));
        Self::lowest(shingles.map(|run| (hash_of_run(run).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32))
    }

    fn lowest(hashes: impl Iterator<Item = u32>) -> Self {
        let mut lowest = hashes.sorted_unstable().dedup().take(SKETCH).collect_vec();
        lowest.shrink_to_fit();
        Self(lowest)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The share of their shingles that both have.
    pub fn similarity(&self, other: &Self) -> f64 {
        let are_whole = self.0.len().max(other.0.len()) < SKETCH;
        let union = self.0.iter().merge_join_by(&other.0, Ord::cmp).take(if are_whole { usize::MAX } else { SKETCH });
        let (shared, all) = union
            .fold((0, 0), |(shared, all), hash| (shared + u32::from(matches!(hash, EitherOrBoth::Both(..))), all + 1));
        f64::from(shared) / f64::from(all.max(1))
    }
}

/// For each text, the number of the earliest one that leads a group and is at least `share` alike, or else its own.
///
/// Only texts with the same key are compared. Each is alike its group's leader, so no chain of small steps joins two.
pub fn leaders(texts: &[(u64, &Sketch)], share: f64) -> Vec<usize> {
    let mut by_probe: HashMap<(u64, u32), SmallVec<[u32; 2]>> = HashMap::default();
    let mut leaders = Vec::with_capacity(texts.len());
    for (number, (key, sketch)) in texts.iter().enumerate() {
        let probes = || sketch.0.iter().take(PROBES).map(|hash| (*key, *hash));
        let candidates =
            probes().filter_map(|probe| by_probe.get(&probe)).flat_map(|it| it.iter().rev().take(GROUPS_A_PROBE));
        let mut candidates = candidates.map(|leader| *leader as usize).sorted_unstable().dedup();
        let leader = candidates.find(|leader| texts[*leader].1.similarity(sketch) >= share);
        if leader.is_none() {
            probes().for_each(|probe| by_probe.entry(probe).or_default().push(number as u32));
        }
        leaders.push(leader.unwrap_or(number));
    }
    leaders
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn similarity_is_exact_for_short_texts_and_near_for_long_ones() {
        let mut dice = fastrand::Rng::with_seed(5);
        for (length, tolerance) in [(40, 1e-12), (400, 1e-12), (8000, 0.08)] {
            for _ in 0..10 {
                let a = (0..length).map(|_| dice.u64(..)).collect_vec();
                let b = a.iter().map(|word| if dice.u8(..) < 8 { dice.u64(..) } else { *word }).collect_vec();
                let [of_a, of_b] = [&a, &b].map(|words| words.windows(5).collect::<HashSet<_>>());
                let exact = of_a.intersection(&of_b).count() as f64 / of_a.union(&of_b).count() as f64;
                assert!((Sketch::of(&a).similarity(&Sketch::of(&b)) - exact).abs() < tolerance);
            }
        }
    }

    #[test]
    fn a_chain_of_small_steps_does_not_join_its_ends() {
        // Each text is the one before it, moved on by 8 of its 104 words. So neighbours share 92 of 108 shingles.
        let mut dice = fastrand::Rng::with_seed(6);
        let words = (0..200).map(|_| dice.u64(..)).collect_vec();
        let sketches = (0..4).map(|step| Sketch::of(&words[8 * step..][..104])).collect_vec();
        assert_eq!(leaders(&sketches.iter().map(|sketch| (0, sketch)).collect_vec(), 0.8), [0, 0, 2, 2]);
        assert_eq!(leaders(&[(0, &sketches[0]), (1, &sketches[0])], 0.8), [0, 1]);
    }
}
