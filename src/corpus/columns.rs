//! The columns that need no corpus to be described.

use crate::analysis::columns::catalogue::{self, ColumnInfo};
use crate::source;

/// Every column that a rule can use in any corpus, with the sources that can fill it.
pub fn columns() -> Vec<ColumnInfo> {
    catalogue::built_in(&source::sources())
}
