//! How the attempts of one run at one task become one score. These are Inspect's reducers, under its names.

use itertools::Itertools;

use super::estimates::{all_among, mean};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reducer {
    Mean,
    Max,
    Min,
    Median,
    /// The commonest score, and of several the first.
    Mode,
    /// The score that more than half of the attempts have.
    Majority,
    /// 1 if this many attempts are right.
    AtLeast(usize),
    /// The chance that any of this many attempts is right.
    PassAt(usize),
    /// The chance that all of them are.
    PassAll(usize),
}

impl Reducer {
    /// Nothing for a reducer that a user has written.
    pub fn named(name: &str) -> Option<Self> {
        let numbered = name.rsplit_once('_').and_then(|(name, k)| Some((name, k.parse().ok().filter(|k| *k > 0)?)));
        Some(match (name, numbered) {
            ("mean", _) => Self::Mean,
            ("max", _) => Self::Max,
            ("min", _) => Self::Min,
            ("median", _) => Self::Median,
            ("mode", _) => Self::Mode,
            ("majority", _) => Self::Majority,
            (_, Some(("at_least", k))) => Self::AtLeast(k),
            (_, Some(("pass_at", k))) => Self::PassAt(k),
            (_, Some(("pass_k", k))) => Self::PassAll(k),
            _ => return None,
        })
    }

    /// `scores` are in the order of their attempts. There is no result without a majority, or with too few of them.
    pub fn reduce(self, scores: &[f64]) -> Option<f64> {
        let (all, right) = (scores.len(), scores.iter().filter(|score| **score >= 1.0).count());
        let counts = || scores.iter().counts_by(|score| score.to_bits());
        match self {
            Self::Mean => mean(scores.iter().copied()),
            Self::Max => scores.iter().copied().reduce(f64::max),
            Self::Min => scores.iter().copied().reduce(f64::min),
            Self::Median => {
                let sorted = scores.iter().copied().sorted_by(f64::total_cmp).collect_vec();
                Some(sorted.get(all / 2)?.midpoint(sorted[(all - 1) / 2]))
            }
            Self::Mode => {
                let counts = counts();
                scores.iter().copied().rev().max_by_key(|score| counts[&score.to_bits()])
            }
            Self::Majority => {
                counts().into_iter().find(|(_, count)| count * 2 > all).map(|(bits, _)| f64::from_bits(bits))
            }
            Self::AtLeast(k) => Some(f64::from(u8::from(right >= k))),
            Self::PassAt(k) => all_among(all - right, all).nth(k - 1).map(|all_wrong| 1.0 - all_wrong),
            Self::PassAll(k) => all_among(right, all).nth(k - 1),
        }
    }
}
