//! How a threshold does on tasks that it was not chosen on, by cross-validation.

use foldhash::HashMap;
use itertools::Itertools;
use serde::Serialize;

use super::trial::Sample;
use crate::analysis::filter::survivors::Rated;
use crate::analysis::stats::shares::Estimate;
use crate::error::Result;
use crate::model::identity;

const FOLDS: usize = 5;

/// Each fold of tasks is judged by the best threshold of the other folds. These are the sums over all folds.
///
/// Where the ratings are a weighted sample, the shares are weighted and the counts are not.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct HeldOut {
    /// The number of folds.
    pub folds: usize,
    /// The tasks that have a good or a bad session. One without a task counts by its family.
    pub tasks: usize,
    /// The good ones that the active filter passes.
    pub good: u64,
    /// The bad ones.
    pub bad: u64,
    /// The good ones that their fold's threshold passes too.
    pub good_passed: u64,
    /// The bad ones.
    pub bad_passed: u64,
    /// The share of the good with no threshold.
    pub precision_without: Option<f64>,
    /// The share of the good among those that it passes.
    pub precision: Option<f64>,
    /// Its 95% interval.
    pub precision_interval: Option<[f64; 2]>,
    /// The share of the good that it passes.
    pub recall: Option<f64>,
    /// Its 95% interval.
    pub recall_interval: Option<[f64; 2]>,
}

impl HeldOut {
    /// Nothing unless two tasks among `rows` are known to be good or bad.
    pub(super) fn new(sample: &Sample, rows: &[usize]) -> Result<Option<Self>> {
        let [tasks, families] = ["task", "family_id"].map(|name| sample.verdicts.judged.column(name)?.str());
        let (tasks, families) = (tasks?.rechunk(), families?.rechunk());
        let task_of = |row: &usize| tasks.get(*row).or(families.get(*row)).unwrap_or_default();
        let known = rows.iter().filter(|row| sample.is_good[**row].is_some()).map(task_of).unique();
        let shuffled = known.sorted_by_cached_key(|task| identity(&[task]));
        let fold_of: HashMap<&str, usize> = shuffled.zip((0..FOLDS).cycle()).collect();
        let folds = FOLDS.min(fold_of.len());
        if folds < 2 {
            return Ok(None);
        }
        let [mut good, mut bad, mut good_passed, mut bad_passed] = [Rated::default(); 4];
        for fold in 0..folds {
            let (held, rest): (Vec<usize>, Vec<usize>) =
                rows.iter().partition(|row| fold_of.get(task_of(row)) == Some(&fold));
            let chosen = sample.try_on(&rest).best();
            let passes =
                |row: &usize| chosen.is_none_or(|it| sample.values[*row].is_some_and(|value| it.admits(value)));
            let (all, passed) = (sample.tally(held.iter().copied()), sample.tally(held.into_iter().filter(passes)));
            (good, bad) = (good.and(all.good), bad.and(all.bad));
            (good_passed, bad_passed) = (good_passed.and(passed.good), bad_passed.and(passed.bad));
        }
        let (precision, recall) = (share(good_passed, good_passed.and(bad_passed)), share(good_passed, good));
        Ok(Some(Self {
            folds,
            tasks: fold_of.len(),
            good: good.count,
            bad: bad.count,
            good_passed: good_passed.count,
            bad_passed: bad_passed.count,
            precision_without: share(good, good.and(bad)).map(|it| it.value),
            precision: precision.map(|it| it.value),
            precision_interval: precision.map(Estimate::interval),
            recall: recall.map(|it| it.value),
            recall_interval: recall.map(Estimate::interval),
        }))
    }
}

/// Its interval goes by Kish's effective size, which is the number of ratings when their weights are equal.
fn share(part: Rated, whole: Rated) -> Option<Estimate> {
    let [part, total, squares] = [part.weight, whole.weight, whole.squares].map(|sum| sum as f64);
    // Under a cap, a threshold can let in a good one that had no place before.
    (whole.count > 0).then(|| Estimate::of_share((part / total).min(1.0), total * total / squares))
}
