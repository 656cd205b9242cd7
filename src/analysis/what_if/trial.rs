//! Tries every threshold, in both directions, on some of the sessions.

use itertools::Itertools;

use crate::analysis::Verdicts;
use crate::analysis::filter::survivors::Tally;

/// What the thresholds are tried on.
pub struct Sample<'a> {
    pub verdicts: &'a Verdicts,
    /// By row.
    pub values: &'a [Option<f64>],
    /// By row. It is empty if nothing is known.
    pub is_good: &'a [Option<bool>],
    /// By row. It is empty unless the ratings are a weighted sample.
    pub weights: &'a [u64],
    /// The thresholds to try. With none, every value that occurs is.
    pub thresholds: &'a [f64],
}

/// One threshold with its direction, and whom it passes.
#[derive(Clone, Copy)]
pub struct Outcome {
    pub is_upper: bool,
    pub value: f64,
    pub tally: Tally,
}

pub struct Trial {
    /// In rising order.
    pub tried: Vec<f64>,
    pub at_least: Vec<Tally>,
    pub at_most: Vec<Tally>,
    /// Those that pass with no threshold.
    pub whole: Tally,
}

impl Outcome {
    pub fn admits(&self, value: f64) -> bool {
        if self.is_upper { value <= self.value } else { value >= self.value }
    }
}

impl Sample<'_> {
    /// Those of `rows` that the rules that thin leave.
    pub fn tally(&self, rows: impl IntoIterator<Item = usize>) -> Tally {
        let mut survivors = self.verdicts.survivors_of(&[], &[]).tallying(self.is_good, self.weights);
        rows.into_iter().for_each(|row| survivors.admit(row));
        survivors.tally
    }

    pub fn try_on(&self, rows: &[usize]) -> Trial {
        let mut rising = rows.iter().filter_map(|row| Some((self.values[*row]?, *row))).collect_vec();
        rising.sort_by(|a, b| a.0.total_cmp(&b.0));
        let occurring = rising.iter().map(|(value, _)| value).filter(|_| self.thresholds.is_empty());
        let tried = occurring.chain(self.thresholds).copied().filter(|value| value.is_finite());
        let tried = tried.sorted_by(f64::total_cmp).dedup().collect_vec();

        // Each looser threshold admits more rows to those that the one before it did.
        let loosen = |rows: &mut dyn Iterator<Item = &(f64, usize)>, bounds: Vec<f64>, fits: fn(&f64, &f64) -> bool| {
            let (mut survivors, mut rows) =
                (self.verdicts.survivors_of(&[], &[]).tallying(self.is_good, self.weights), rows.peekable());
            let tally_at = |bound: f64| {
                rows.peeking_take_while(|(value, _)| fits(value, &bound)).for_each(|(_, row)| survivors.admit(*row));
                survivors.tally
            };
            bounds.into_iter().map(tally_at).collect_vec()
        };
        let at_most = loosen(&mut rising.iter(), tried.clone(), f64::le);
        let mut at_least = loosen(&mut rising.iter().rev(), tried.iter().rev().copied().collect(), f64::ge);
        at_least.reverse();
        Trial { tried, at_least, at_most, whole: self.tally(rows.iter().copied()) }
    }
}

impl Trial {
    /// The upper bounds, from the strictest to the loosest.
    pub fn upper(&self) -> impl Iterator<Item = Outcome> {
        self.tried.iter().zip(&self.at_most).map(|(&value, &tally)| Outcome { is_upper: true, value, tally })
    }

    /// The lower bounds, from the strictest to the loosest.
    pub fn lower(&self) -> impl Iterator<Item = Outcome> {
        self.tried.iter().zip(&self.at_least).rev().map(|(&value, &tally)| Outcome { is_upper: false, value, tally })
    }

    /// The one with the highest Youden's J: the share of the good that it keeps, less the share of the bad.
    pub fn best(&self) -> Option<Outcome> {
        // Times both totals, so that it is exact.
        let gain = |Outcome { tally, .. }: &Outcome| {
            tally.good.weight * self.whole.bad.weight - tally.bad.weight * self.whole.good.weight
        };
        self.lower().chain(self.upper()).filter(|it| gain(it) > 0).max_by_key(|it| (gain(it), it.tally.all))
    }
}
