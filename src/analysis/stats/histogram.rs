//! A column's values in bins of one round width, with those that a rule keeps and drops in each.

use itertools::{Itertools, izip};
use polars::prelude::*;

use crate::analysis::filter::bound::rounded;

const MOST_BINS: f64 = 40.0;
const FEWEST_WHOLE_BINS: f64 = 6.0;
/// The range is taken from about this many values.
const SAMPLED: usize = 20_000;

#[derive(Debug, PartialEq)]
pub struct Histogram {
    /// Where the first bin starts. It also holds whatever is lower, and the last bin whatever is higher.
    pub start: f64,
    pub width: f64,
    /// The kept and the dropped in each bin.
    pub bins: Vec<[u64; 2]>,
}

impl Histogram {
    /// `is_kept` is by row, and has nothing for a row that does not count. The range leaves out a long tail, which
    /// would squeeze the rest.
    pub fn new(values: &Float64Chunked, is_whole: bool, is_kept: impl Iterator<Item = Option<bool>>) -> Option<Self> {
        let counted = izip!(values.iter(), is_kept).filter_map(|(value, is_kept)| value.zip(is_kept)).collect_vec();
        let sample = counted.iter().step_by((counted.len() / SAMPLED).max(1)).map(|(value, _)| *value);
        let sample = sample.filter(|value| value.is_finite()).sorted_by(f64::total_cmp).collect_vec();
        let low = *sample.first()?;
        let spans = [sample.len() / 4, sample.len() / 100, 0].map(|above| sample[sample.len() - 1 - above] - low);
        let span = [4.0 * spans[0], spans[1], spans[2]].into_iter().filter(|span| *span > 0.0).reduce(f64::min);
        let high = low + span.unwrap_or(0.0).max(if is_whole { FEWEST_WHOLE_BINS - 1.0 } else { 0.0 });
        let width = round_above((high - low) / MOST_BINS).unwrap_or(1.0).max(if is_whole { 1.0 } else { 0.0 });
        let mut histogram = Self { start: rounded((low / width).floor() * width, 12), width, bins: Vec::new() };
        let edges = (1..).map(|bin| histogram.edge(bin)).take_while(|edge| *edge <= high).take(2 * MOST_BINS as usize);
        let edges = edges.collect_vec();
        histogram.bins = vec![[0; 2]; edges.len() + 1];
        for (value, is_kept) in counted {
            histogram.bins[edges.partition_point(|edge| *edge <= value)][usize::from(!is_kept)] += 1;
        }
        Some(histogram)
    }

    /// Where a bin starts.
    pub fn edge(&self, bin: usize) -> f64 {
        rounded(self.start + bin as f64 * self.width, 12)
    }
}

/// The least of 1, 2 or 5 times a power of ten that is at least `size`.
fn round_above(size: f64) -> Option<f64> {
    let power = 10_f64.powf(size.log10().floor());
    [1.0, 2.0, 5.0, 10.0].map(|factor| rounded(factor * power, 1)).into_iter().find(|it| *it >= size && it.is_normal())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outlier_joins_the_last_bin() {
        let values: Float64Chunked = (0..300).map(|row| Some(f64::from(row % 3))).chain([Some(1e6), None]).collect();
        let histogram = Histogram::new(&values, true, values.iter().map(|value| Some(value < Some(2.0))));
        assert_eq!(
            histogram,
            Some(Histogram {
                start: 0.0,
                width: 1.0,
                bins: vec![[100, 0], [100, 0], [0, 100], [0, 0], [0, 0], [0, 1]]
            })
        );
    }
}
