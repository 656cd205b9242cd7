//! The columns that a session has beyond the built-in ones. Each kind has a prefix that no built-in will get.

use polars::prelude::DataFrame;

/// A source's own further facts.
pub const ATTRIBUTE: &str = "attr_";
/// From a file of labels.
pub const LABEL: &str = "label_";
/// Events that meet a condition.
pub const COUNT: &str = "count_";
/// What a session shares with a benchmark, where a filter asks.
pub const OVERLAP: &str = "overlap";
/// The length of a session's shortest row, where a dataset has a limit.
pub const ESTIMATED_TOKENS: &str = "estimated_tokens";
/// swarm-tools' scorers, which are worked out when they are asked for.
pub const SCORES: [&str; 5] = ["score_violations", "score_spawn", "score_review", "score_first_spawn", "score_overall"];

pub fn is_count(name: &str) -> bool {
    name.starts_with(COUNT)
}

/// True if only the data can say whether there is such a column, and what type it has.
pub fn depends_on_data(name: &str) -> bool {
    name.starts_with(ATTRIBUTE) || name.starts_with(LABEL)
}

/// True for the name of any added column but a score.
pub fn is_added(name: &str) -> bool {
    depends_on_data(name) || is_count(name) || [OVERLAP, ESTIMATED_TOKENS].contains(&name)
}

/// All that a frame has, but for the scores.
pub fn names_in(sessions: &DataFrame) -> impl Iterator<Item = &str> + Clone {
    let names = sessions.columns().iter().map(|column| column.name().as_str());
    names.filter(|name| is_added(name))
}
