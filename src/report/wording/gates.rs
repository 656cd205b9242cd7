//! Why a gate such as `--fail-under` is not met.

use itertools::Itertools;

use crate::analysis::findings::Inspection;
use crate::analysis::stats::audit::Audit;
use crate::analysis::stats::scoring::{Contrast, Difference};
use crate::wording::{self, counted};

impl Audit {
    /// Why fewer than `percent` of the sessions pass, or nothing if enough do.
    pub fn falls_under(&self, percent: f64) -> Option<String> {
        if self.sessions == 0 {
            return (percent > 0.0).then(|| "nothing is selected".into());
        }
        // The margin keeps a rate that is exactly the bound from failing by a rounding error.
        let is_under = (self.passed as f64) * 100.0 < percent * self.sessions as f64 - 1e-7;
        is_under.then(|| format!("{} pass", wording::percent(self.passed, self.sessions)))
    }

    /// The ways in which the inputs were not read whole. It is empty if they were.
    pub fn read_faults(&self) -> Vec<String> {
        let malformed = (self.ledger.malformed > 0).then(|| counted(self.ledger.malformed, "malformed record"));
        let others = itertools::sorted(self.reading.incomplete.iter().filter_map(|file| file.fault)).dedup_with_count();
        malformed.into_iter().chain(others.map(|(count, noun)| counted(count, noun))).collect()
    }
}

impl Inspection {
    /// How often a check fired, in words, if it did. Without a name, any check counts.
    pub fn fired(&self, check: Option<&str>) -> Option<String> {
        let findings =
            self.findings.iter().filter(|finding| check.is_none_or(|name| name == finding.check)).collect_vec();
        let sessions = findings.iter().map(|finding| (&finding.source, &finding.session_id)).unique().count();
        (sessions > 0).then(|| format!("{} in {}", counted(findings.len(), "finding"), counted(sessions, "session")))
    }
}

impl Contrast {
    /// Why B is a regression from A: it is detectably worse by more than `margin`, or lacks some of A's tasks.
    ///
    /// It is one too if there are no scores to compare, since a gate that cannot close would hide that.
    pub fn regression(&self, margin: f64) -> Option<String> {
        let test = self.paired.as_ref().map(|paired| paired.test).or(self.unpaired);
        // Where every task differs by the same amount there is no interval, and that amount is its end.
        let is_worse = |test: &Difference| {
            test.is_detectable() && test.interval.map_or(test.difference, |[_, high]| high) < -margin
        };
        let worse = test.filter(is_worse).map(|test| format!("B scores {:.3} lower than A", -test.difference));
        let missing = (!self.missing_in_b.is_empty()).then(|| {
            format!(
                "B lacks {} of A's: {}",
                counted(self.missing_in_b.len(), "task"),
                wording::listed(&self.missing_in_b, 3)
            )
        });
        let reasons = worse.into_iter().chain(missing).join(", and ");
        if reasons.is_empty() { test.is_none().then(|| "there are no scores to compare".into()) } else { Some(reasons) }
    }
}
