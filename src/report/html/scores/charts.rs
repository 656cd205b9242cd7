//! The numbers behind the charts of `stats` and `contrast`. Every place on an axis is from 0 to 1.

use itertools::Itertools;
use serde::Serialize;

use crate::analysis::stats::scoring::Contrast;
use crate::report::document::Tick;
use crate::report::documents::scores::{Named, range};
use crate::wording::{dollars, preview};

/// The style sheet has this many colours.
const COLOURS: usize = 8;
const MOST_BARS: usize = 60;

#[derive(Serialize)]
pub struct Charts {
    intervals: Option<Intervals>,
    difference: Option<Intervals>,
    curves: Vec<Curve>,
    k_ticks: Vec<Tick>,
    points: Vec<Point>,
    cost_ticks: Vec<Tick>,
    score_ticks: Vec<Tick>,
}

#[derive(Serialize)]
struct Intervals {
    bars: Vec<Bar>,
    ticks: Vec<Tick>,
}

#[derive(Serialize)]
struct Bar {
    label: String,
    figures: String,
    colour: usize,
    /// The interval's low end, the estimate, and its high end.
    places: [f64; 3],
}

#[derive(Serialize)]
struct Curve {
    label: String,
    colour: usize,
    any: Vec<[f64; 2]>,
    all: Vec<[f64; 2]>,
}

#[derive(Serialize)]
struct Point {
    label: String,
    figures: String,
    colour: usize,
    cost: f64,
    places: [f64; 3],
}

#[derive(Clone, Copy)]
struct Axis([f64; 2]);

impl Axis {
    fn holding(values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) = values.into_iter().minmax_by(f64::total_cmp).into_option().unwrap_or((0.0, 1.0));
        Self([low, if high > low { high } else { low + 1.0 }])
    }

    fn place(self, value: f64) -> f64 {
        let [low, high] = self.0;
        ((value - low) / (high - low) * 1e4).round() / 1e4
    }

    fn places(self, value: f64, interval: Option<[f64; 2]>) -> [f64; 3] {
        let [low, high] = interval.unwrap_or([value; 2]);
        [low, value, high].map(|value| self.place(value))
    }

    fn ticks(self, write: impl Fn(f64) -> String) -> Vec<Tick> {
        let [low, high] = self.0;
        [0.0, 0.5, 1.0].map(|at| Tick { at, label: write(low + at * (high - low)) }).into()
    }
}

pub fn label(named: &Named) -> String {
    if named.names.is_empty() { "all".into() } else { preview(&named.names.join(", "), 120) }
}

fn figures(value: f64, interval: Option<[f64; 2]>) -> String {
    format!("{value:.3}{}", interval.map(|interval| format!(" ({})", range(interval))).unwrap_or_default())
}

impl Charts {
    pub fn new(groups: &[Named], contrast: Option<&Contrast>) -> Self {
        let scored = groups.iter().filter_map(|named| Some((named, named.group.task_mean?))).take(MOST_BARS);
        let scored = (0..COLOURS)
            .cycle()
            .zip(scored)
            .map(|(colour, (named, mean))| (colour, label(named), named.group, mean))
            .collect_vec();
        let extremes = scored.iter().flat_map(|(_, _, group, mean)| group.interval.unwrap_or([*mean; 2]));
        let scores = Axis::holding(extremes.chain([0.0, 1.0]));
        let score_ticks = || scores.ticks(|score| format!("{score:.2}"));
        let bars = scored.iter().map(|(colour, label, group, mean)| Bar {
            label: label.clone(),
            figures: figures(*mean, group.interval),
            colour: *colour,
            places: scores.places(*mean, group.interval),
        });

        let repeated = scored.iter().filter(|(_, _, group, _)| group.pass_at_k.len() > 1).take(COLOURS).collect_vec();
        let most = repeated.iter().map(|(_, _, group, _)| group.pass_at_k.len()).max().unwrap_or(2);
        let attempts = Axis([1.0, most as f64]);
        let curves = repeated.iter().map(|(colour, label, group, _)| {
            let [any, all] = [&group.pass_at_k, &group.pass_hat_k]
                .map(|by_k| by_k.iter().map(|(k, chance)| [attempts.place(*k as f64), *chance]).collect());
            Curve { label: label.clone(), colour: *colour, any, all }
        });
        let k_ticks =
            (1..=most).step_by(most.div_ceil(10)).map(|k| Tick { at: attempts.place(k as f64), label: k.to_string() });

        let paid = scored.iter().filter_map(|entry| Some((entry, entry.2.mean_cost?))).take(COLOURS).collect_vec();
        let costs = Axis::holding(paid.iter().map(|(_, cost)| cost * 1.15).chain([0.0]));
        let points = paid.iter().map(|((colour, label, group, mean), cost)| Point {
            label: label.clone(),
            figures: format!("{mean:.3} at {}", dollars(*cost)),
            colour: *colour,
            cost: costs.place(*cost),
            places: scores.places(*mean, group.interval),
        });
        Self {
            intervals: (!scored.is_empty()).then(|| Intervals { bars: bars.collect(), ticks: score_ticks() }),
            difference: contrast.filter(|contrast| !contrast.is_split_by_score).and_then(difference),
            curves: curves.collect(),
            k_ticks: k_ticks.collect(),
            points: points.collect(),
            cost_ticks: costs.ticks(dollars),
            score_ticks: score_ticks(),
        }
    }
}

/// Its axis has no difference in the middle.
fn difference(contrast: &Contrast) -> Option<Intervals> {
    let test = contrast.paired.as_ref().map(|paired| paired.test).or(contrast.unpaired)?;
    let reach = test.interval?.into_iter().fold(0.05, |reach, end| end.abs().max(reach)) * 1.2;
    let axis = Axis([-reach, reach]);
    let (figures, places) = (figures(test.difference, test.interval), axis.places(test.difference, test.interval));
    Some(Intervals {
        bars: vec![Bar { label: "B less A".into(), figures, colour: 2, places }],
        ticks: axis.ticks(|value| format!("{value:+.2}").replace("+0.00", "0")),
    })
}
