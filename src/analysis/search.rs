//! Finds the events whose text matches a regular expression.

use polars::prelude::*;
use regex::Regex;

use super::Population;
use super::frame::{FrameExt, columns};
use crate::error::Result;
use crate::model::Reading;

#[rustfmt::skip]
const COLUMNS: [&str; 11] =
    ["source", "session_id", "seq", "event_type", "subtype", "tool", "file", "line", "table_name", "record_key", "text"];

/// What to look for.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Search {
    pub(crate) pattern: Regex,
    /// Only the first so many matches.
    pub limit: Option<u32>,
}

impl Search {
    /// `pattern` has the syntax of the `regex` crate, in which `(?i)` ignores case.
    pub fn new(pattern: &str) -> Result<Self> {
        let hint = "put a backslash before a character such as ( or [, or add --fixed-strings";
        let pattern = super::expression::regular_expression(pattern).map_err(|error| error.with_hint(hint))?;
        Ok(Self { pattern, limit: None })
    }
}

/// The events that match, by source, session and `seq`.
#[derive(Debug)]
pub struct Matches {
    pub(crate) search: Search,
    pub(crate) reading: Reading,
    frame: DataFrame,
}

impl Matches {
    pub(crate) fn new(
        search: &Search,
        population: &Population,
        judged: LazyFrame,
        events: LazyFrame,
        reading: Reading,
    ) -> Result<Self> {
        let keys = ["source", "session_id"];
        let passing = judged.filter(col("passed")).select([col("unit")]);
        let members = population.members.clone().lazy().join_on(passing, &["unit"], JoinType::Semi);
        let found = events
            .select(columns(COLUMNS))
            .filter(col("text").str().contains(lit(search.pattern.as_str()), true))
            .join_on(members.select(columns(keys)), &keys, JoinType::Semi)
            .order_by(&["source", "session_id", "seq"]);
        Ok(Self { search: search.clone(), reading, frame: found.limit(search.limit.unwrap_or(u32::MAX)).collect()? })
    }

    /// A row for each, with its session, its kind, where it was read, and its whole text.
    pub fn frame(&self) -> DataFrame {
        self.frame.clone()
    }
}
