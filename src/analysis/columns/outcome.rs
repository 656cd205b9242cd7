//! The column `outcome`: why an attempt did or did not succeed.

use crate::model::vocabulary::{ending, outcome};

/// Its definition, in the SQL that every engine runs. A worker, a transcript and a row without a task have none.
///
/// Where the scores do not say what a success is, it cannot be told whether one is solved.
pub fn outcome_sql() -> String {
    use outcome::{ERROR, FAILED, LIMIT, SOLVED, STOPPED, UNVERIFIED};
    let (error, limit, interrupted) = (ending::ERROR, ending::LIMIT, ending::INTERRUPTED);
    format!(
        "CASE WHEN is_child OR task IS NULL AND score IS NULL AND success IS NULL THEN NULL \
         WHEN success THEN '{SOLVED}' \
         WHEN NOT verifier_ran OR score IS NULL AND success IS NULL THEN '{UNVERIFIED}' \
         WHEN success IS NULL THEN NULL \
         WHEN ending = '{error}' THEN '{ERROR}' \
         WHEN ending = '{limit}' THEN '{LIMIT}' \
         WHEN NOT submitted OR ending = '{interrupted}' AND submitted IS NULL THEN '{STOPPED}' \
         ELSE '{FAILED}' END"
    )
}
