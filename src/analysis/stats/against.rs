//! Whether a filter drops the right sessions, judged against what is known to be good.

use itertools::Itertools;
use serde::Serialize;
use statrs::distribution::{DiscreteCDF, Hypergeometric};

use super::scoring::LEVEL;
use super::shares::Estimate;
use super::strata::{Estimated, Rating, Stratum};
use crate::analysis::filter::built_in::EXCLUDE_OVERLAP;
use crate::analysis::filter::goodness::Goodness;
use crate::analysis::{CascadeStep, Rule, Verdicts};
use crate::error::Result;

/// A filter, judged against a condition that is true for the good sessions.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Against {
    /// The condition.
    pub condition: String,
    /// Those for which it is true.
    pub good: u64,
    /// Those for which it is false.
    pub bad: u64,
    /// Those for which it is null. Only `estimated` counts them.
    pub unknown: u64,
    /// The good ones that pass.
    pub good_passed: u64,
    /// The bad ones that pass.
    pub bad_passed: u64,
    /// The share of the good among the good and bad that pass.
    pub precision: Option<f64>,
    /// The share of the good that pass.
    pub recall: Option<f64>,
    /// The same for all the sessions, with intervals.
    pub estimated: Estimated,
    /// The rules that are shown to do more harm than good, the worst first.
    pub harmful_rules: Vec<HarmfulRule>,
}

/// A rule whose drops are good more often than those that it lets through, by more than chance explains.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct HarmfulRule {
    /// Its name.
    pub rule: String,
    /// The good ones that reach it.
    pub good_entered: u64,
    /// Of those, the ones that it drops.
    pub good_dropped: u64,
    /// The bad ones that reach it.
    pub bad_entered: u64,
    /// Of those, the ones that it drops.
    pub bad_dropped: u64,
    /// The share of the good among those that it drops.
    pub good_share_dropped: f64,
    /// The share of the good among those that it lets through.
    pub good_share_kept: f64,
}

impl Against {
    /// Also gives each step of `cascade` the good and the bad that it drops.
    pub(crate) fn new(condition: &str, verdicts: &Verdicts, cascade: &mut [CascadeStep]) -> Result<Self> {
        let goodness = Goodness::new(condition, &verdicts.judged).map_err(|error| error.during("in --against"))?;
        let ratings = goodness.ratings(&verdicts.strata()?);
        Self::of_ratings(goodness.condition, &ratings, verdicts, cascade)
    }

    pub(crate) fn of_ratings(
        condition: String,
        ratings: &[Rating],
        verdicts: &Verdicts,
        cascade: &mut [CascadeStep],
    ) -> Result<Self> {
        let estimated = Estimated::new(cascade, verdicts.passed()?, ratings);
        for (step, stratum) in cascade.iter_mut().zip(&estimated.strata) {
            (step.good_dropped, step.bad_dropped) = (Some(stratum.good), Some(stratum.bad));
        }
        let [good, bad] = rated(&estimated.strata);
        let [good_passed, bad_passed] = rated(&estimated.strata[cascade.len()..]);
        let share = |part: u64, whole: u64| (whole > 0).then(|| part as f64 / whole as f64);
        Ok(Self {
            condition,
            good,
            bad,
            unknown: verdicts.judged.height() as u64 - good - bad,
            good_passed,
            bad_passed,
            precision: share(good_passed, good_passed + bad_passed),
            recall: share(good_passed, good),
            harmful_rules: harmful_rules(&verdicts.rules, &estimated),
            estimated,
        })
    }
}

/// The good and the bad ratings in some strata.
fn rated(strata: &[Stratum]) -> [u64; 2] {
    strata.iter().fold([0, 0], |[good, bad], stratum| [good + stratum.good, bad + stratum.bad])
}

fn harmful_rules(rules: &[Rule], estimated: &Estimated) -> Vec<HarmfulRule> {
    // Duplicates, caps and overlap are not there to tell good from bad.
    let judges = |rule: &Rule| rule.thinning.is_none() && rule.name != EXCLUDE_OVERLAP;
    let tested = rules.iter().positions(judges).filter(|index| estimated.strata[*index].sessions > 0).collect_vec();
    let harmful = |index: &usize| {
        let stratum = &estimated.strata[*index];
        let (dropped, kept) = (stratum.share()?, estimated.good_share_after(*index)?);
        let [good, bad] = rated(&estimated.strata[*index..]);
        // Fisher's exact test, with Bonferroni's correction, guards against few ratings.
        let draws = Hypergeometric::new(good + bad, bad, stratum.good + stratum.bad).ok()?;
        let is_significant = draws.cdf(stratum.bad) < LEVEL / tested.len() as f64;
        // The weighted difference guards against a sample that favours some strata.
        let is_worse = Estimate::sum([dropped, kept.times(-1.0)]).low > 0.0;
        (is_significant && is_worse).then(|| HarmfulRule {
            rule: rules[*index].name.clone(),
            good_entered: good,
            good_dropped: stratum.good,
            bad_entered: bad,
            bad_dropped: stratum.bad,
            good_share_dropped: dropped.value,
            good_share_kept: kept.value,
        })
    };
    let harm = |rule: &HarmfulRule| rule.good_share_dropped - rule.good_share_kept;
    tested.iter().filter_map(harmful).sorted_by(|a, b| harm(b).total_cmp(&harm(a))).collect()
}
