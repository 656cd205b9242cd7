//! Finds the boilerplate that a harness puts around every task's own words.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::words::hash_of_run;

/// The number of words in a run that is counted.
const RUN: usize = 5;
/// What fewer texts than this share may be no more than a copy.
const FEWEST_SHARING: usize = 3;
/// What this many share is a template, even if most others have another one.
const MANY: usize = 20;
/// A template shows in a sample of this size.
const MOST_TEXTS: usize = 5_000;

/// The runs of words that many different texts share.
#[derive(Default)]
pub struct Template(HashSet<u64>);

impl Template {
    /// Each of `texts` is the hashes of its words, and is given once.
    pub fn of<T: AsRef<[u64]>>(texts: impl ExactSizeIterator<Item = T>) -> Self {
        let stride = texts.len().div_ceil(MOST_TEXTS).max(1);
        let (mut sharing, mut sampled): (HashMap<u64, usize>, usize) = Default::default();
        for text in texts.step_by(stride) {
            let runs = text.as_ref().windows(RUN).map(hash_of_run).sorted_unstable().dedup();
            runs.for_each(|run| *sharing.entry(run).or_default() += 1);
            sampled += 1;
        }
        let least = (sampled / 2 + 1).clamp(FEWEST_SHARING, MANY);
        Self(sharing.into_iter().filter(|(_, texts)| *texts >= least).map(|(run, _)| run).collect())
    }

    pub fn and(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    /// For each word of a text, whether it is the text's own and in no run of the template.
    pub fn own_words(&self, words: &[u64]) -> Vec<bool> {
        let mut is_own = vec![true; words.len()];
        for start in words.windows(RUN).positions(|run| self.0.contains(&hash_of_run(run))) {
            is_own[start..start + RUN].fill(false);
        }
        is_own
    }

    /// A text's own words. One that is all template stays whole.
    pub fn strip(&self, words: Vec<u64>) -> Vec<u64> {
        let own =
            words.iter().zip(self.own_words(&words)).filter(|(_, is_own)| *is_own).map(|(word, _)| *word).collect_vec();
        if own.is_empty() { words } else { own }
    }
}
