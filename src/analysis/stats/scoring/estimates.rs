//! Means and differences with their errors. Attempts at one task are not independent, so the errors are over tasks.

use std::collections::BTreeMap;

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::analysis::stats::shares::Estimate;

/// The chance that is left outside an interval, and below which a p-value is a finding.
pub const LEVEL: f64 = 0.05;
/// A spread this much smaller than the values is rounding.
const NOISE: f64 = 1e-12;

/// A value, and the number of the task that it is of.
pub type Observation = (usize, f64);

pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (count, sum) = values.into_iter().fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value));
    (count > 0.0).then(|| sum / count)
}

fn variance(values: &[f64]) -> Option<f64> {
    let centre = mean(values.iter().copied())?;
    (values.len() > 1)
        .then(|| values.iter().map(|value| (value - centre).powi(2)).sum::<f64>() / (values.len() - 1) as f64)
}

pub fn standard_error(values: &[f64]) -> Option<f64> {
    Some((variance(values)? / values.len() as f64).sqrt())
}

/// Student's t interval for the mean. Of scores from 0 to 1 it stays within those, and never claims certainty at either end.
///
/// Values that are all alike, and not all 0 or all 1, have none: its width would be zero.
pub fn interval(values: &[f64]) -> Option<[f64; 2]> {
    let (centre, count) = (mean(values.iter().copied())?, values.len() as f64);
    let margin = standard_error(values)? * StudentsT::new(0.0, 1.0, count - 1.0).ok()?.inverse_cdf(1.0 - LEVEL / 2.0);
    let varies = margin > NOISE * centre.abs();
    if !values.iter().all(|value| (0.0..=1.0).contains(value)) {
        return varies.then_some([centre - margin, centre + margin]);
    }
    match centre {
        0.0 | 1.0 => Some(Estimate::of_share(centre, count).interval()),
        _ => varies.then_some([(centre - margin).max(0.0), (centre + margin).min(1.0)]),
    }
}

/// For k from 1, the chance that k attempts drawn from `attempts` are all among `chosen` of them.
pub fn all_among(chosen: usize, attempts: usize) -> impl Iterator<Item = f64> {
    (0..attempts).scan(1.0, move |chance, drawn| {
        *chance *= chosen.saturating_sub(drawn) as f64 / (attempts - drawn) as f64;
        Some(*chance)
    })
}

/// B's mean less A's.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// Its size.
    pub difference: f64,
    /// Its 95% interval. Absent unless each side has two tasks, and if every task differs by the same amount.
    pub interval: Option<[f64; 2]>,
    /// The chance of one as large, in either direction, if the two sides were alike.
    pub p_value: Option<f64>,
}

/// One side's mean, and each task's cluster residual: its share of the deviation from that mean.
struct Side {
    mean: f64,
    residuals: BTreeMap<usize, f64>,
}

impl Side {
    fn new(observations: &[Observation]) -> Option<Self> {
        let mean = mean(observations.iter().map(|(_, value)| *value))?;
        let mut residuals: BTreeMap<usize, f64> = BTreeMap::new();
        for (task, value) in observations {
            *residuals.entry(*task).or_default() += (value - mean) / observations.len() as f64;
        }
        // The mean was taken from the same tasks, which makes their residuals look too small.
        let correction = (residuals.len() as f64 / (residuals.len() as f64 - 1.0)).sqrt();
        residuals.values_mut().for_each(|residual| *residual *= correction);
        Some(Self { mean, residuals })
    }

    fn variance(&self) -> f64 {
        self.residuals.values().map(|residual| residual.powi(2)).sum()
    }

    fn degrees_of_freedom(&self) -> f64 {
        self.residuals.len() as f64 - 1.0
    }
}

impl Difference {
    /// A t-test with errors clustered by task. With one value a side for each task it is the paired t-test, and with no
    /// task in common and one value each it is Welch's.
    pub(super) fn between(a: &[Observation], b: &[Observation]) -> Option<Self> {
        let (a, b) = (Side::new(a)?, Side::new(b)?);
        let (difference, fewest) = (b.mean - a.mean, a.degrees_of_freedom().min(b.degrees_of_freedom()));
        let mut residuals = b.residuals.clone();
        a.residuals.iter().for_each(|(task, residual)| *residuals.entry(*task).or_default() -= residual);
        let error = residuals.values().map(|residual| residual.powi(2)).sum::<f64>().sqrt();
        // Values near the largest float overflow when they are squared.
        if fewest < 1.0 || !(error + difference).is_finite() {
            return Some(Self { difference, interval: None, p_value: None });
        }
        let noise = NOISE * a.mean.abs().max(b.mean.abs());
        if error <= noise {
            // Every task says the same, which leaves the sign test.
            let p_value = if difference.abs() <= noise { 1.0 } else { 0.5_f64.powf(fewest) };
            return Some(Self { difference, interval: None, p_value: Some(p_value) });
        }
        let welch = || {
            error.powi(4)
                / (a.variance().powi(2) / a.degrees_of_freedom() + b.variance().powi(2) / b.degrees_of_freedom())
        };
        let shares_tasks = residuals.len() < a.residuals.len() + b.residuals.len();
        let t_distribution = StudentsT::new(0.0, 1.0, if shares_tasks { fewest } else { welch() }).ok()?;
        let margin = error * t_distribution.inverse_cdf(1.0 - LEVEL / 2.0);
        let p_value = 2.0 * t_distribution.sf(difference.abs() / error);
        Some(Self { difference, interval: Some([difference - margin, difference + margin]), p_value: Some(p_value) })
    }

    pub(crate) fn is_detectable(&self) -> bool {
        self.p_value.is_some_and(|p_value| p_value < LEVEL)
    }
}

/// The difference of the means in units of the two sides' standard deviation. Infinite if neither varies and they differ.
pub fn effect(a: &[f64], b: &[f64]) -> f64 {
    let [mean_a, mean_b] = [a, b].map(|side| mean(side.iter().copied()).unwrap_or(0.0));
    let standard_deviation = mean([a, b].into_iter().filter_map(variance)).unwrap_or(0.0).sqrt();
    if (mean_b - mean_a).abs() <= NOISE * mean_a.abs() { 0.0 } else { (mean_b - mean_a) / standard_deviation }
}

/// Holm's correction, which keeps the chance of any false finding among them at the level.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p_values.len()).collect();
    order.sort_by(|a, b| p_values[*a].total_cmp(&p_values[*b]));
    let (mut adjusted, mut highest) = (vec![0.0; p_values.len()], 0.0_f64);
    for (rank, index) in order.into_iter().enumerate() {
        highest = highest.max(p_values[index] * (p_values.len() - rank) as f64);
        adjusted[index] = highest.min(1.0);
    }
    adjusted
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    const ROUNDS: usize = 2000;

    /// Each task's share of successes in five attempts.
    fn run(random: &mut Rng, chances: &[f64]) -> Vec<f64> {
        chances.iter().map(|chance| (0..5).filter(|_| random.f64() < *chance).count() as f64 / 5.0).collect()
    }

    /// Most tasks are nearly always or nearly never solved. The mean of the square of a uniform number is a third.
    fn chances(random: &mut Rng, tasks: usize) -> Vec<f64> {
        (0..tasks).map(|_| random.f64().powi(2)).collect()
    }

    fn share_of_rounds(mut happens: impl FnMut(&mut Rng) -> bool) -> f64 {
        let mut random = Rng::with_seed(1);
        (0..ROUNDS).filter(|_| happens(&mut random)).count() as f64 / ROUNDS as f64
    }

    #[test]
    fn intervals_cover_the_truth_about_95_times_in_100() {
        for tasks in [20, 90] {
            let covered = share_of_rounds(|random| {
                let chances = chances(random, tasks);
                let [low, high] = interval(&run(random, &chances)).unwrap();
                (low..=high).contains(&(1.0 / 3.0))
            });
            assert!((0.93..0.97).contains(&covered), "{covered} with {tasks} tasks");
        }
    }

    #[test]
    fn equal_runs_differ_about_5_times_in_100_however_their_tasks_overlap() {
        for (tasks_of_a, tasks_of_b) in [(0..50, 0..50), (0..50, 50..70), (0..50, 25..75)] {
            let differed = share_of_rounds(|random| {
                let chances = chances(random, 75);
                let [a, b] = [&tasks_of_a, &tasks_of_b].map(|tasks| {
                    let attempts = tasks.clone().flat_map(|task| [task; 5]);
                    attempts.map(|task| (task, f64::from(random.f64() < chances[task]))).collect::<Vec<_>>()
                });
                Difference::between(&a, &b).unwrap().is_detectable()
            });
            assert!((0.03..0.07).contains(&differed), "{differed} with {tasks_of_b:?}");
        }
    }

    #[test]
    fn draws_are_without_replacement() {
        let chances: Vec<f64> = all_among(2, 4).collect();
        assert_eq!(chances, [2.0 / 4.0, 1.0 / 6.0, 0.0, 0.0]);
    }

    #[test]
    fn what_never_varies_is_not_certain() {
        let [low, high] = interval(&[1.0; 4]).unwrap();
        assert!((low - 4.0 / (4.0 + 1.96_f64.powi(2))).abs() < 1e-4 && high == 1.0);
        assert_eq!([interval(&[1.0]), interval(&[0.1; 7]), interval(&[7.0; 3])], [None; 3]);
        let [a, b] = [0.0, 1.0].map(|score| [(0, score), (1, score), (2, score)]);
        assert_eq!(Difference::between(&a, &b).unwrap().p_value, Some(2.0 / 8.0));
        assert_eq!(
            Difference::between(&a, &a),
            Some(Difference { difference: 0.0, interval: None, p_value: Some(1.0) })
        );
    }

    #[test]
    fn what_overflows_has_no_p_value() {
        let [a, b] = [f64::MAX, f64::MIN].map(|most| [(0, most), (1, most), (2, 0.0)]);
        assert_eq!(Difference::between(&a, &b).unwrap().p_value, None);
    }

    #[test]
    fn holms_values_never_fall_with_rank() {
        assert_eq!(holm(&[0.25, 0.125, 0.15625, 0.5]), [0.5, 0.5, 0.5, 0.5]);
        assert_eq!(holm(&[0.75, 0.0625]), [0.75, 0.125]);
    }
}
