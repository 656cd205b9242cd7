//! The notes on a contrast, which say nothing of the sessions on neither side.

use foldhash::HashSet;
use itertools::{Itertools, izip};
use polars::prelude::*;

use super::attempts::{Attempts, notes_on, with_workers_folded};
use crate::analysis::frame::FrameExt;
use crate::analysis::{Note, Population, Rule, Tables, Verdicts};
use crate::error::Result;

type Key<'a> = (Option<&'a str>, Option<&'a str>);

/// The notes on the sessions that meet either condition, with the workers that count in them.
///
/// Those that the filter dropped are among them, since a note counts them.
pub fn notes_on_sides(
    conditions: [&str; 2],
    tables: &Tables,
    population: &Population,
    verdicts: &Verdicts,
    attempts: &Attempts,
) -> Result<Vec<Note>> {
    let judged = &verdicts.judged;
    let dropped = judged.clone().lazy().filter(col("passed").not()).collect()?;
    let mut compared: HashSet<Key> = HashSet::default();
    for (condition, frame) in conditions.into_iter().cartesian_product([&attempts.frame, &dropped]) {
        let meets = Rule::custom(condition, condition)?.evaluate(frame)?;
        let meeting = keys(frame, "session_id")?.zip(meets.bool()?.iter()).filter(|(_, meets)| *meets == Some(true));
        compared.extend(meeting.map(|(key, _)| key));
    }
    let on_their_own: HashSet<Key> = keys(&attempts.frame, "session_id")?.collect();
    let rows = izip!(keys(judged, "session_id")?, keys(judged, "family_id")?, judged.column("run")?.str()?.iter());
    let is_kept = rows.map(|(key, family, run)| {
        compared.contains(&key) || run.is_some() && !on_their_own.contains(&key) && compared.contains(&family)
    });
    let judged = judged.filter(&is_kept.collect())?;

    let units = judged.clone().lazy().select([col("unit")]);
    let members = population.members.clone().lazy().join_on(units, &["unit"], JoinType::Semi);
    let problems =
        tables.problems.clone().lazy().join_on(members, &["source", "session_id"], JoinType::Semi).collect()?;
    let (sessions, kinds, sources) = (tables.sessions.clone(), tables.kinds.clone(), tables.sources.clone());
    let verdicts = Verdicts { judged, rules: Vec::new(), thinning_keys: Default::default() };
    let tables = Tables { sessions, kinds, counted: Vec::new(), problems, sources };
    notes_on(&with_workers_folded(&tables, population.unit, &verdicts)?, &tables, population, &verdicts)
}

fn keys<'a>(frame: &'a DataFrame, id: &str) -> Result<impl Iterator<Item = Key<'a>> + use<'a>> {
    Ok(frame.column("source")?.str()?.iter().zip(frame.column(id)?.str()?.iter()))
}
