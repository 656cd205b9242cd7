//! What a reader of some figures must know about them. `report` puts it into words.

use super::Unit;
use super::stats::scoring::Unscored;

/// A caveat on a result. It displays as its sentences, which are also its JSON.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Note {
    /// The filter leaves some out.
    FilteredOut {
        /// How many.
        left_out: usize,
        /// How many were selected.
        selected: usize,
        /// What is counted.
        unit: Unit,
    },
    /// What so many workers spent counts in the attempts that started them.
    WorkersFolded(usize),
    /// So many are of a run that did not finish.
    UnfinishedRun(usize, Unit),
    /// So many scores could not be read.
    BadScores(u64),
    /// Some have no score.
    Unscored {
        /// How many of them count as 0.
        as_zero: usize,
        /// How many are left out.
        skipped: usize,
        /// What the user chose, if anything.
        choice: Option<Unscored>,
        /// What is counted.
        unit: Unit,
    },
    /// The scores do not say what a success is.
    SuccessUndefined,
    /// This reducer of Inspect's gives a task's score.
    Reducer(String),
    /// This reducer is not one of Inspect's.
    UnknownReducer(String),
    /// The cost of so many sessions is estimated.
    EstimatedCost(u64),
    /// These models have no price, and so many sessions use them.
    UnpricedModels(Vec<String>, usize),
    /// So many sessions have replies with no tokens and no cost.
    UncountedReplies(u64),
    /// So many have no request.
    NoRequests(usize, Unit),
    /// So many used more than one model.
    SeveralModels(usize, Unit),
    /// The total cost of so many is divided among their models by list prices.
    ApportionedCost(usize, Unit),
    /// The total cost of so many cannot be divided among their models.
    UndividedCost(usize, Unit),
    /// So many meet both conditions of a contrast.
    InBothGroups(usize, Unit),
    /// So many are at tasks that only one side of a contrast has.
    OnUnsharedTasks(usize, Unit),
    /// The groups of a table have different tasks.
    DifferentTasks {
        /// How many they all have.
        shared: usize,
        /// How many any has.
        all: usize,
    },
    /// Only the tasks that every group has are counted.
    OnSharedTasks {
        /// How many those are.
        shared: usize,
        /// How many any has.
        all: usize,
    },
    /// So many have a score, although their verifier did not run.
    VerifierDidNotRun(usize, Unit),
    /// So many have no task.
    WithoutTask(usize, Unit),
    /// Some cannot record reviews.
    ReviewsNotRecorded {
        /// Their sources.
        sources: Vec<String>,
        /// How many there are.
        count: usize,
        /// What is counted.
        unit: Unit,
        /// The filter requires a review.
        is_required: bool,
    },
    /// Reviews include inferred ones.
    ReviewsInferred,
}
