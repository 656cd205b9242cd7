//! Scores and usage by group, and two groups side by side. `docs/statistics.md` names each method.

mod attempts;
mod by_model;
mod compared;
mod contrast;
mod estimates;
mod groups;
mod ranking;
mod rate;
mod reducers;
mod spend;
mod tasks;

pub use attempts::{Attempt, Attempts, MOST_ON_A_PAGE, Unscored};
pub use compared::notes_on_sides;
pub use contrast::{Conclusion, Contrast, Measure, Paired};
pub use estimates::{Difference, LEVEL};
pub use groups::{GroupStats, Stats, StatsOptions};
pub use rate::{FEW_RATINGS, Rate};
pub use tasks::{ALWAYS_SOLVED, BROKEN, NEVER_SOLVED, TaskList, TasksOptions};
