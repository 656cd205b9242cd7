//! Precision and recall from a sample: those that pass, and those that each rule drops, count by their true numbers.

use itertools::Itertools;
use serde::Serialize;

use super::shares::Estimate;
use crate::analysis::CascadeStep;

/// What is known of one session.
#[derive(Debug, Clone, Copy)]
pub struct Rating {
    /// The number of the rule that drops it, or the number of rules if it passes.
    pub stratum: usize,
    pub is_good: bool,
    /// How many sessions it stands for, if it was drawn at random.
    pub weight: Option<f64>,
}

impl Rating {
    /// Where most have no weight, the weights are those of another sample.
    pub fn are_weighted(ratings: &[Self]) -> bool {
        2 * ratings.iter().filter(|rating| rating.weight.is_some()).count() >= ratings.len().max(1)
    }
}

/// How a filter does on all the sessions, as far as those that are rated tell.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Estimated {
    /// The share of the good among those that pass. It is null if none of those is rated.
    pub precision: Option<f64>,
    /// The share of the good that pass. It is null while any stratum has sessions and no rating.
    pub recall: Option<f64>,
    /// The 95% interval of `precision`.
    pub precision_interval: Option<[f64; 2]>,
    /// The 95% interval of `recall`.
    pub recall_interval: Option<[f64; 2]>,
    /// Those that each rule drops, and then those that pass.
    pub strata: Vec<Stratum>,
}

/// The sessions that one rule drops, or those that pass.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Stratum {
    /// The rule. It is null for those that pass.
    pub rule: Option<String>,
    /// How many there are.
    pub sessions: u64,
    /// Those that are rated good.
    pub good: u64,
    /// Those that are rated bad.
    pub bad: u64,
    /// The share of the good among all of them.
    pub good_share: Option<f64>,
    /// Its 95% interval.
    pub good_share_interval: Option<[f64; 2]>,
}

impl Stratum {
    fn new(rule: Option<&String>, sessions: u64, ratings: &[(bool, f64)]) -> Self {
        let sum = |term: fn(&(bool, f64)) -> f64| ratings.iter().map(term).sum::<f64>();
        let (total, of_good) = (sum(|(_, weight)| *weight), sum(|(is_good, weight)| f64::from(*is_good) * weight));
        // Kish's effective size, which is their number when the weights are equal.
        let effective = total * total / sum(|(_, weight)| weight * weight);
        let share = (total > 0.0).then(|| Estimate::of_share(of_good / total, effective));
        let good = ratings.iter().filter(|(is_good, _)| *is_good).count() as u64;
        Self {
            rule: rule.cloned(),
            sessions,
            good,
            bad: ratings.len() as u64 - good,
            good_share: share.map(|share| share.value),
            good_share_interval: share.map(Estimate::interval),
        }
    }

    pub(crate) fn share(&self) -> Option<Estimate> {
        let (value, [low, high]) = self.good_share.zip(self.good_share_interval)?;
        Some(Estimate { value, low, high })
    }

    /// How many of its sessions are good.
    pub(crate) fn all_good(&self) -> Option<Estimate> {
        if self.sessions == 0 { Some(Estimate::default()) } else { Some(self.share()?.times(self.sessions as f64)) }
    }
}

impl Estimated {
    pub(crate) fn new(cascade: &[CascadeStep], passed: u64, ratings: &[Rating]) -> Self {
        let is_weighted = Rating::are_weighted(ratings);
        let mut by_stratum = vec![Vec::new(); cascade.len() + 1];
        for Rating { stratum, is_good, weight } in ratings {
            by_stratum[*stratum].push((*is_good, weight.filter(|_| is_weighted).unwrap_or(1.0)));
        }
        let sizes = cascade.iter().map(|step| (Some(&step.rule), step.dropped)).chain([(None, passed)]);
        let strata = sizes.zip(by_stratum).map(|((rule, size), rated)| Stratum::new(rule, size, &rated)).collect_vec();
        let (dropped, passing) = (&strata[..cascade.len()], &strata[cascade.len()]);
        let lost = dropped.iter().map(Stratum::all_good).collect::<Option<Vec<_>>>().map(Estimate::sum);
        let recall = passing.all_good().zip(lost).and_then(|(kept, lost)| kept.share_beside(lost));
        Self {
            precision: passing.good_share,
            precision_interval: passing.good_share_interval,
            recall: recall.map(|recall| recall.value),
            recall_interval: recall.map(Estimate::interval),
            strata,
        }
    }

    /// The share of the good among those that a rule lets through, as far as they are rated.
    pub(crate) fn good_share_after(&self, rule: usize) -> Option<Estimate> {
        let rated = || self.strata[rule + 1..].iter().filter(|stratum| stratum.good_share.is_some());
        let sessions: u64 = rated().map(|stratum| stratum.sessions).sum();
        (sessions > 0).then(|| Estimate::sum(rated().filter_map(Stratum::all_good)).times(1.0 / sessions as f64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cascade(dropped: &[u64]) -> Vec<CascadeStep> {
        dropped.iter().map(|dropped| CascadeStep { dropped: *dropped, ..CascadeStep::default() }).collect()
    }

    fn rated(stratum: usize, good: usize, all: usize) -> impl Iterator<Item = Rating> {
        (0..all).map(move |number| Rating { stratum, is_good: number < good, weight: None })
    }

    #[test]
    fn a_stratum_counts_by_its_size_and_not_by_its_ratings() {
        let ratings = rated(0, 2, 10).chain(rated(2, 9, 10)).collect_vec();
        let estimated = Estimated::new(&cascade(&[900, 0]), 100, &ratings);
        // 90 good ones pass, and 180 are dropped.
        assert_eq!(estimated.precision, Some(0.9));
        assert!((estimated.recall.unwrap() - 1.0 / 3.0).abs() < 1e-12);
        let with_unrated = Estimated::new(&cascade(&[900, 5]), 100, &ratings);
        assert_eq!((with_unrated.precision, with_unrated.recall), (Some(0.9), None));
    }

    #[test]
    fn the_interval_of_recall_covers_the_truth_about_95_times_in_100() {
        let (mut random, chances) = (fastrand::Rng::with_seed(3), [0.1, 0.5, 0.85]);
        let truth = 0.85 * 2000.0 / (0.1 * 5000.0 + 0.5 * 300.0 + 0.85 * 2000.0);
        let covers = |_: &usize| {
            let draws = (0..3).flat_map(|stratum| [stratum; 20]);
            let ratings =
                draws.map(|stratum| Rating { stratum, is_good: random.f64() < chances[stratum], weight: None });
            let estimated = Estimated::new(&cascade(&[5000, 300]), 2000, &ratings.collect_vec());
            estimated.recall_interval.is_some_and(|[low, high]| (low..=high).contains(&truth))
        };
        let covered = (0..1000).filter(covers).count();
        assert!((930..985).contains(&covered), "{covered}");
    }
}
