//! Finds the few digests that are there more than once among very many.

use foldhash::HashSet;

/// For each digest, how many bits the sieve has. About one in so many then has to be looked at again.
const BITS_EACH: usize = 16;

/// A table of them all would miss the processor's cache each time, so a sieve of bits first rules out nearly all.
pub fn repeated(digests: &[i64]) -> HashSet<i64> {
    let words = (digests.len() * BITS_EACH).div_ceil(64).next_power_of_two();
    let bit_of = |digest: i64| ((digest >> 6) as usize & (words - 1), 1_u64 << (digest & 63));
    // For each word of bits, those that one digest has, and those that several have.
    let mut sieve = vec![[0, 0]; words];
    for (word, bit) in digests.iter().copied().map(bit_of) {
        let [once, again] = &mut sieve[word];
        (*once, *again) = (*once | bit, *again | *once & bit);
    }
    let shares_its_bit = |digest: &i64| {
        let (word, bit) = bit_of(*digest);
        sieve[word][1] & bit != 0
    };
    let mut suspects: Vec<i64> = digests.iter().copied().filter(shares_its_bit).collect();
    suspects.sort_unstable();
    suspects.chunk_by(i64::eq).filter(|same| same.len() > 1).map(|same| same[0]).collect()
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn it_finds_what_counting_each_finds() {
        let mut dice = fastrand::Rng::with_seed(1);
        for length in [0, 1, 2, 50, 5000] {
            let known = (0..=length * 4).map(|_| dice.i64(..)).collect_vec();
            let digests = (0..length).map(|_| known[dice.usize(..known.len())]).collect_vec();
            assert_eq!(repeated(&digests), digests.iter().copied().duplicates().collect());
        }
    }
}
