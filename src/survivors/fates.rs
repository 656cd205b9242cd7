//! The verdict on every session that was read, by its row in `sessions`.

use itertools::izip;
use polars::prelude::DataFrame;

use crate::analysis::{Population, Verdicts};
use crate::error::Result;

const NOT_SELECTED: &str = "notSelected";

pub struct Fate<'a> {
    pub source: &'a str,
    pub id: &'a str,
    pub parent_id: Option<&'a str>,
    pub task: Option<&'a str>,
    pub is_scored: bool,
    /// The first rule that it failed, or that its family did.
    pub dropped_by: Option<&'a str>,
}

impl Fate<'_> {
    pub fn passes(&self) -> bool {
        self.dropped_by.is_none()
    }
}

pub fn fates<'a>(sessions: &'a DataFrame, population: &Population, verdicts: &'a Verdicts) -> Result<Vec<Fate<'a>>> {
    let [sources, ids, parents, tasks] =
        ["source", "session_id", "parent_id", "task"].map(|name| sessions.column(name)?.str());
    let scores = sessions.column("score")?.f64()?;
    let all = izip!(sources?.iter(), ids?.iter(), parents?.iter(), tasks?.iter(), scores.iter());
    let unselected = |(source, id, parent_id, task, score): (Option<&'a str>, Option<&'a str>, _, _, Option<f64>)| {
        let [source, id] = [source, id].map(Option::unwrap_or_default);
        Fate { source, id, parent_id, task, is_scored: score.is_some(), dropped_by: Some(NOT_SELECTED) }
    };
    let mut fates: Vec<Fate> = all.map(unselected).collect();
    // A unit's number is its row among the judged.
    let by_unit: Vec<Option<&str>> = verdicts.judged.column("dropped_by")?.str()?.iter().collect();
    let [rows, units] = ["row", "unit"].map(|name| population.members.column(name)?.i64());
    for (row, unit) in rows?.into_no_null_iter().zip(units?.into_no_null_iter()) {
        fates[row as usize].dropped_by = by_unit[unit as usize];
    }
    Ok(fates)
}
