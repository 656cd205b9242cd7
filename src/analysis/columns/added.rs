//! The columns that a session has beyond the built-in ones. Each kind has a prefix that no built-in will get.

use std::sync::LazyLock;

use polars::prelude::DataFrame;

use super::roll_up::MEMBERS;
use crate::analysis::filter::thinning::{DISPLACED_BY, DUPLICATE_OF, NEAR_DUPLICATE_OF};
use crate::analysis::filter::verdicts::FAILED_RULES;
use crate::analysis::providers::{self, Provided};

/// A source's own further facts.
pub const ATTRIBUTE: &str = "attr_";
/// From a file of labels.
pub const LABEL: &str = "label_";
/// Events that meet a condition.
pub const COUNT: &str = "count_";
/// Aggregates over a session's events.
pub const MEASURE: &str = "measure_";
/// The group of near duplicates that a session is in, where a filter asks.
pub const NEAR_GROUP: &str = "near_duplicate_group";
/// What a session shares with a benchmark, where a filter asks.
pub const OVERLAP: &str = "overlap";
/// The length of a session's shortest row, where a dataset has a limit.
pub const ESTIMATED_TOKENS: &str = "estimated_tokens";

pub fn is_count(name: &str) -> bool {
    name.starts_with(COUNT)
}

/// True if the name alone does not say whether there is such a column, and what type it has.
pub fn depends_on_data(name: &str) -> bool {
    [ATTRIBUTE, LABEL, MEASURE].iter().any(|prefix| name.starts_with(prefix))
}

/// True for the name of any column that is not built in.
pub fn is_added(name: &str) -> bool {
    static PROVIDED: LazyLock<Vec<Provided>> = LazyLock::new(providers::built_in_columns);
    let is_provided = PROVIDED.iter().any(|column| column.name == name);
    depends_on_data(name) || is_count(name) || [OVERLAP, NEAR_GROUP, ESTIMATED_TOKENS].contains(&name) || is_provided
}

/// True for a name that is known to be no attribute, nor a mistake for one.
pub fn needs_no_attributes(name: &str) -> bool {
    let of_verdicts = [MEMBERS, "passed", "dropped_by", FAILED_RULES, DUPLICATE_OF, NEAR_DUPLICATE_OF, DISPLACED_BY];
    of_verdicts.contains(&name) || is_added(name) && !name.starts_with(ATTRIBUTE)
}

/// All that a frame has.
pub fn names_in(sessions: &DataFrame) -> impl Iterator<Item = &str> + Clone {
    let names = sessions.columns().iter().map(|column| column.name().as_str());
    names.filter(|name| is_added(name))
}
