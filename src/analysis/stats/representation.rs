//! What the survivors no longer represent: tasks that are gone, and groups that the filter hits hardest.

use polars::prelude::*;
use serde::{Deserialize, Serialize};
use statrs::distribution::{DiscreteCDF, Hypergeometric};

use crate::analysis::Verdicts;
use crate::analysis::frame::{FrameExt, count, is_known};
use crate::error::Result;

/// No conclusion is drawn from fewer sessions than this.
pub const HANDFUL: u64 = 10;
const GROUPED_BY: [&str; 3] = ["model", "source", "project"];
/// The chance of naming any group of one column when the filter drops at random.
const FALSE_ALARMS: f64 = 0.05;
const MOST_NAMED: usize = 10;

/// What a filter takes out of the mix.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Representation {
    /// The tasks before the filter.
    pub tasks: u64,
    /// Those that lose every session.
    pub tasks_lost: Vec<String>,
    /// Up to 10 groups that pass clearly less often than the rest, by the widest gap first.
    pub hardest_hit: Vec<HardHit>,
}

/// The sessions that share a model, a source or a project.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HardHit {
    /// Which of those.
    pub column: String,
    /// What they share.
    pub value: String,
    /// How many there are.
    pub sessions: u64,
    /// How many of them pass.
    pub passed: u64,
}

impl Representation {
    pub(crate) fn new(verdicts: &Verdicts) -> Result<Self> {
        let groups_of = |column: &str| -> Result<Vec<HardHit>> {
            if verdicts.judged.column(column)?.is_full_null() {
                return Ok(Vec::new());
            }
            let known = verdicts.lazy().filter(is_known(column));
            let groups = known
                .group_by([col(column).alias("value")])
                .agg([len().alias("sessions"), count(col("passed")).alias("passed")]);
            groups.with_column(lit(column).alias("column")).order_by(&["value"]).records()
        };
        let (all, passed) = (verdicts.judged.height() as u64, verdicts.passed()?);
        let mut hardest_hit = Vec::new();
        for column in GROUPED_BY {
            let mut groups = groups_of(column)?;
            groups.retain(|group| group.sessions >= HANDFUL && all - group.sessions >= HANDFUL);
            // Fisher's exact test, one-sided, with Bonferroni's correction.
            let level = FALSE_ALARMS / groups.len() as f64;
            groups.retain(|group| {
                Hypergeometric::new(all, passed, group.sessions).is_ok_and(|draws| draws.cdf(group.passed) < level)
            });
            hardest_hit.extend(groups);
        }
        let gap = |group: &HardHit| {
            (passed - group.passed) as f64 / (all - group.sessions) as f64 - group.passed as f64 / group.sessions as f64
        };
        hardest_hit.sort_by(|a, b| gap(b).total_cmp(&gap(a)));
        hardest_hit.truncate(MOST_NAMED);
        let tasks = groups_of("task")?;
        Ok(Self {
            tasks: tasks.len() as u64,
            tasks_lost: tasks.into_iter().filter(|task| task.passed == 0).map(|task| task.value).collect(),
            hardest_hit,
        })
    }
}
