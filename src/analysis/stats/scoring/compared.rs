//! Narrows what was read to the two sides of a contrast, so that its notes say nothing of other sessions.

use std::path::Path;

use foldhash::HashSet;
use itertools::{Itertools, izip};
use polars::prelude::*;

use super::attempts::Attempts;
use crate::analysis::{Population, Rule, Tables, Verdicts};
use crate::error::Result;

type Key<'a> = (Option<&'a str>, Option<&'a str>);

/// The problems and the verdicts of the sessions that meet either condition, with the workers that count in them.
///
/// Those that the filter dropped are among them, since a note counts them.
pub fn narrowed_to(
    conditions: [&str; 2],
    tables: &Tables,
    population: &Population,
    verdicts: &Verdicts,
    attempts: &Attempts,
) -> Result<(Tables, Verdicts)> {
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

    let units: HashSet<i64> = judged.column("unit")?.i64()?.iter().flatten().collect();
    let is_member = population.members.column("unit")?.i64()?.iter().map(|unit| units.contains(&unit.unwrap_or(-1)));
    let problems = problems_of(&population.members.filter(&is_member.collect())?, tables)?;
    let (sessions, kinds, sources) = (tables.sessions.clone(), tables.kinds.clone(), tables.sources.clone());
    let verdicts = Verdicts { judged, rules: Vec::new(), lots: Default::default() };
    Ok((Tables { sessions, kinds, problems, sources }, verdicts))
}

/// A problem that has no session belongs to the sessions in its file, or else in the nearest folder that has any.
fn problems_of(members: &DataFrame, tables: &Tables) -> Result<DataFrame> {
    let problems = &tables.problems;
    if problems.height() == 0 {
        return Ok(problems.clone());
    }
    let own_sessions: HashSet<Key> = keys(members, "session_id")?.collect();
    let (own_places, all_places) = (places(members)?, places(&tables.sessions)?);
    let is_own = keys(problems, "session_id")?.zip(problems.column("file")?.str()?.iter()).map(|(key, file)| {
        let nearest = || Path::new(file?).ancestors().find(|place| all_places.contains(place));
        if key.1.is_some() { own_sessions.contains(&key) } else { nearest().is_none_or(|at| own_places.contains(at)) }
    });
    Ok(problems.filter(&is_own.collect())?)
}

/// The files of some sessions, and every folder above those.
fn places(sessions: &DataFrame) -> Result<HashSet<&Path>> {
    Ok(sessions.column("file")?.str()?.iter().flatten().dedup().flat_map(|file| Path::new(file).ancestors()).collect())
}

fn keys<'a>(frame: &'a DataFrame, id: &str) -> Result<impl Iterator<Item = Key<'a>> + use<'a>> {
    Ok(frame.column("source")?.str()?.iter().zip(frame.column(id)?.str()?.iter()))
}
