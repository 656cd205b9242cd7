//! What a verdict on a run says beside its findings. `report` puts it into words.

/// One part of a verdict on a run. It displays as a sentence, which is also its JSON.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Remark {
    /// No check fired, although so many malformed records could not be checked.
    NothingFound(u64),
    /// Some checks fired.
    Found {
        /// The findings that are the harness's fault.
        harness: usize,
        /// Those that are about how the agents worked.
        process: usize,
        /// Those of either kind that were not recovered from.
        unresolved: usize,
    },
    /// So many tool calls succeeded, of so many.
    CallsSucceeded(u64, u64),
    /// So many subtasks finished.
    SubtasksFinished(u64),
    /// So many reviews approved the work.
    Approvals(u64),
    /// So many artifacts were verified.
    ArtifactsVerified(u64),
    /// This command was a last validation, and passed.
    ValidationPassed(String),
    /// So many checks ran, of so many.
    ChecksRan(usize, usize),
    /// This source does not record what these checks need.
    CannotRun(String, Vec<&'static str>),
    /// These sources do not record what one check needs.
    NotRecordedBy(Vec<String>),
    /// So many root turns have an audit, of so many.
    TurnAudits(u64, u64),
    /// So many scripts do not say what they ran.
    OpaqueScripts(u64),
    /// In so many sessions the last validation is in doubt.
    DoubtfulValidations(u64),
    /// So many bad records keep calls from being paired with results.
    BadRecords(u64),
    /// A turn is in progress.
    InProgress,
}
