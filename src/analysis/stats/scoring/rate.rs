//! The share of sessions that meet a condition, corrected by those whose truth is known.
//!
//! The correction is prediction-powered inference with a tuned weight (PPI++), and its errors are clustered by task.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use super::estimates::LEVEL;
use crate::analysis::stats::shares::Estimate;

/// With fewer ratings than this, an interval is only rough.
pub const FEW_RATINGS: usize = 30;

/// What is known of one session.
#[derive(Debug, Clone, Copy, Default)]
pub struct Observed {
    /// What the condition says.
    pub judged: Option<bool>,
    pub truth: Option<bool>,
    /// How many sessions its rating stands for, if it was drawn at random.
    pub weight: Option<f32>,
}

/// A condition's share in one group.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Rate {
    /// The sessions for which the condition is true or false. No figure counts the others.
    pub judged: usize,
    /// The share of those for which it is true.
    pub raw: Option<f64>,
    /// Those among them whose truth is known.
    pub labelled: usize,
    /// The true share, as corrected by those. Without a truth, it is the condition's own share.
    pub estimate: Option<f64>,
    /// Its 95% interval.
    pub interval: Option<[f64; 2]>,
    /// How often the condition equals the truth.
    pub agreement: Option<f64>,
    /// Cohen's kappa: that agreement, beyond what chance would give.
    pub kappa: Option<f64>,
}

/// A judged session, with 1 for true.
#[derive(Clone, Copy)]
struct Point {
    task: usize,
    judged: f64,
    truth: f64,
    weight: f64,
}

fn mean(points: &[Point], value: impl Fn(&Point) -> f64) -> f64 {
    points.iter().map(|it| it.weight * value(it)).sum::<f64>() / total_weight(points)
}

fn total_weight(points: &[Point]) -> f64 {
    points.iter().map(|it| it.weight).sum()
}

impl Rate {
    /// `sessions` has each one's task. The weights are those of the truth, or without one of the condition itself.
    pub(super) fn new(sessions: &[(usize, Observed)], has_truth: bool) -> Self {
        let judged = sessions.iter().filter(|(_, it)| it.judged.is_some()).collect_vec();
        let (sample, rest): (Vec<(usize, Observed)>, Vec<_>) =
            judged.iter().copied().partition(|(_, it)| !has_truth || it.truth.is_some());
        // A sample that leaves nobody out needs no weights, and where most have none they are of another sample.
        let is_whole = if has_truth { rest.is_empty() } else { sample.len() == sessions.len() };
        let is_weighted = !is_whole && 2 * sample.iter().filter(|(_, it)| it.weight.is_some()).count() >= sample.len();
        let point = |(task, it): (usize, Observed), is_weighted: bool| Point {
            task,
            judged: f64::from(it.judged == Some(true)),
            truth: f64::from(if has_truth { it.truth } else { it.judged } == Some(true)),
            weight: it.weight.filter(|_| is_weighted).map_or(1.0, f64::from),
        };
        let sample = sample.into_iter().map(|it| point(it, is_weighted)).collect_vec();
        let rest = rest.into_iter().map(|it| point(it, false)).collect_vec();
        let meeting = judged.iter().filter(|(_, it)| it.judged == Some(true)).count();
        let rate = Self {
            judged: judged.len(),
            raw: (!judged.is_empty()).then(|| meeting as f64 / judged.len() as f64),
            ..Self::default()
        };
        match rate.raw.filter(|_| !sample.is_empty()) {
            None => rate,
            Some(_) if !has_truth => {
                Self { estimate: Some(mean(&sample, |it| it.truth)), interval: Some(of_share(&sample)), ..rate }
            }
            Some(raw) => rate.corrected(raw, &sample, &rest),
        }
    }

    fn corrected(self, raw: f64, sample: &[Point], rest: &[Point]) -> Self {
        let (all, [judged, truth]) = (self.judged as f64, [mean(sample, |it| it.judged), mean(sample, |it| it.truth)]);
        // How far the judge is trusted. It is PPI++'s lambda, over the share that is unlabelled.
        let covariance = mean(sample, |it| (it.truth - truth) * (it.judged - judged));
        let slope = match covariance / (raw * (1.0 - raw) * all / (all - 1.0)) {
            slope if slope.is_finite() && !rest.is_empty() => slope.clamp(0.0, all / rest.len() as f64),
            _ => 0.0,
        };
        let estimate = truth + slope * (raw - judged);

        let (weight, judged_in_rest) = (total_weight(sample), mean(rest, |it| it.judged));
        let of_sample = sample.iter().map(|it| {
            let residual = it.truth - truth - slope * (it.judged - judged);
            (it.task, it.weight * residual / weight + slope * (it.judged - judged) / all)
        });
        let of_rest = rest.iter().map(|it| (it.task, slope * (it.judged - judged_in_rest) / all));
        let (error, tasks) = clustered_error(of_sample.chain(of_rest));
        // Where the ratings are few or all agree with the judge, their residuals understate its errors. Two made-up
        // disagreements widen the interval, as in Agresti and Coull's.
        let is_thin = sample.len() < FEW_RATINGS || sample.iter().all(|it| it.judged == it.truth);
        let error =
            if is_thin && !rest.is_empty() { error.hypot(2_f64.sqrt() / (sample.len() as f64 + 2.0)) } else { error };
        let rated_tasks = sample.iter().map(|it| it.task).unique().count() as f64;
        let factor = match tasks == self.judged {
            true => Some(Normal::standard().inverse_cdf(1.0 - LEVEL / 2.0)),
            false => StudentsT::new(0.0, 1.0, rated_tasks - 1.0).ok().map(|distribution| {
                distribution.inverse_cdf(1.0 - LEVEL / 2.0) * (rated_tasks / (rated_tasks - 1.0)).sqrt()
            }),
        };
        let interval = match slope > 0.0 {
            true => factor.map(|factor| [-factor, factor].map(|side| (estimate + side * error).clamp(0.0, 1.0))),
            // The judge adds nothing, which leaves the ratings' own interval. That holds at 0 and at 1 too.
            false => Some(of_share(sample)),
        };
        let agreement = mean(sample, |it| f64::from(it.judged == it.truth));
        let by_chance = judged * truth + (1.0 - judged) * (1.0 - truth);
        Self {
            labelled: sample.len(),
            estimate: Some(estimate.clamp(0.0, 1.0)),
            interval,
            agreement: Some(agreement),
            kappa: (by_chance < 1.0).then(|| (agreement - by_chance) / (1.0 - by_chance)),
            ..self
        }
    }
}

/// The standard error from each session's task and its pull on the estimate, and the number of tasks.
fn clustered_error(pulls: impl Iterator<Item = (usize, f64)>) -> (f64, usize) {
    let mut by_task: BTreeMap<usize, f64> = BTreeMap::new();
    pulls.for_each(|(task, pull)| *by_task.entry(task).or_default() += pull);
    (by_task.values().map(|pull| pull * pull).sum::<f64>().sqrt(), by_task.len())
}

/// Wilson's interval for the truth, at the number of independent sessions that would tell as much as these do.
fn of_share(points: &[Point]) -> [f64; 2] {
    let (share, weight) = (mean(points, |it| it.truth), total_weight(points));
    let (error, tasks) = clustered_error(points.iter().map(|it| (it.task, it.weight * (it.truth - share) / weight)));
    let unclustered = weight * weight / points.iter().map(|it| it.weight * it.weight).sum::<f64>();
    let effective = match share * (1.0 - share) {
        _ if tasks == points.len() => unclustered,
        0.0 => unclustered.min(tasks as f64),
        variance => (variance / (error * error) * (tasks as f64 - 1.0) / tasks as f64).max(1.0).min(unclustered),
    };
    Estimate::of_share(share, effective).interval()
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    /// The share of 1,000 corpora in which the raw rate's interval, and the corrected one, hold the true third.
    ///
    /// Tasks differ widely, and the judge says yes too often. `chance_of_rating` goes by what the judge says.
    fn coverage(chance_of_rating: [f64; 2]) -> [f64; 2] {
        let (mut random, mut covered) = (Rng::with_seed(5), [0.0; 2]);
        for _ in 0..1000 {
            let mut sessions = Vec::new();
            for task in 0..80 {
                let (chance, leniency) = (random.f64().powi(2), random.f64() * 0.6);
                for _ in 0..5 {
                    let truth = random.f64() < chance;
                    let judged = random.f64() < if truth { 0.95 } else { leniency };
                    let drawn = chance_of_rating[usize::from(judged)];
                    let weight = (random.f64() < drawn).then_some(1.0 / drawn as f32);
                    sessions.push((task, Observed { judged: Some(judged), truth: weight.map(|_| truth), weight }));
                }
            }
            for (covered, has_truth) in covered.iter_mut().zip([false, true]) {
                let [low, high] = Rate::new(&sessions, has_truth).interval.unwrap();
                *covered += f64::from((low..=high).contains(&(1.0 / 3.0))) / 1000.0;
            }
        }
        covered
    }

    #[test]
    fn the_corrected_interval_covers_the_truth_about_95_times_in_100() {
        for chance_of_rating in [[0.2, 0.2], [0.1, 0.3]] {
            let [raw, corrected] = coverage(chance_of_rating);
            assert!(raw < 0.1 && (0.925..0.975).contains(&corrected), "{raw} and {corrected}");
        }
    }

    #[test]
    fn ten_ratings_of_a_judge_that_errs_one_way_give_an_honest_interval() {
        let mut random = Rng::with_seed(6);
        let mut is_covered = || {
            let session = |task| {
                let draw = random.f64();
                (task, Observed { judged: Some(draw < 0.36), truth: (task < 10).then_some(draw < 0.48), weight: None })
            };
            let [low, high] = Rate::new(&(0..200).map(session).collect_vec(), true).interval.unwrap();
            (low..=high).contains(&0.48)
        };
        assert!((0..1000).filter(|_| is_covered()).count() > 930);
    }

    #[test]
    fn a_judge_that_agrees_with_few_ratings_is_not_certain() {
        let session =
            |task| (task, Observed { judged: Some(false), truth: (task < 20).then_some(false), weight: None });
        let rate = Rate::new(&(0..500).map(session).collect_vec(), true);
        assert_eq!((rate.estimate, rate.agreement, rate.kappa), (Some(0.0), Some(1.0), None));
        assert!((rate.interval.unwrap()[1] - 0.1611).abs() < 1e-4);
    }
}
