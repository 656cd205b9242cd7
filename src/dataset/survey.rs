//! What has to be known of all the sessions before any is written. Each takes a pass over the events.

use foldhash::HashMap;
use polars::prelude::Column;

use super::case::Case;
use super::choosing::plan::{Plan, PlannedCase};
use super::shape::Shape;
use crate::analysis::columns::added::ESTIMATED_TOKENS;
use crate::analysis::{Population, SessionKey};
use crate::error::Result;
use crate::ingest::load::KeptEvents;
use crate::masking::UserNames;
use crate::model::identity;

/// Adds the column that `maxTokens` judges: the length of each case's shortest row.
pub fn add_lengths(population: &mut Population, events: &KeptEvents, shape: Shape) -> Result<()> {
    let (cases, members) = (PlannedCase::all(population)?, population.member_keys()?);
    let groups: Vec<Vec<SessionKey>> = cases.iter().map(|case| members[case.unit].clone()).collect();
    let mut lengths = vec![0; cases.len()];
    events.for_each_light_group(&groups, Case::needs_payload, |index, events| {
        lengths[index] = Case::new(&cases[index], events, shape)?.fewest_tokens().cast_signed();
        Ok(())
    })?;
    population.units.with_column(Column::new(ESTIMATED_TOKENS.into(), lengths))?;
    Ok(())
}

/// By unit, a digest of the opening request of each case that names no task.
pub fn requests(plan: &Plan, events: &KeptEvents, shape: Shape) -> Result<HashMap<usize, i64>> {
    let without_task = plan.cases.iter().zip(&plan.members).filter(|(case, _)| case.facts.task.is_none());
    let (cases, groups): (Vec<&PlannedCase>, Vec<Vec<SessionKey>>) =
        without_task.map(|(case, members)| (case, members.clone())).unzip();
    let mut requests = HashMap::default();
    events.for_each_light_group(&groups, Case::needs_payload, |index, events| {
        let case = Case::new(cases[index], events, shape)?;
        if let Some(request) = case.conversations.first().and_then(|head| head.request()) {
            requests.insert(case.plan.unit, identity(&[request]));
        }
        Ok(())
    })?;
    Ok(requests)
}

/// A name that one session's paths give away can stand alone in another, so all are learnt first.
pub fn user_names(population: &Population, events: &KeptEvents, command: &str) -> Result<UserNames> {
    let mut names = UserNames::default();
    names.learn_from_text(command);
    population.members.column("project")?.str()?.iter().flatten().for_each(|project| names.learn_from_path(project));
    events.for_each_light_group(&population.member_keys()?, Case::needs_payload, |_, events| {
        for event in events {
            event.directory.into_iter().for_each(|directory| names.learn_from_path(directory));
            event.paths.into_iter().flat_map(str::lines).for_each(|path| names.learn_from_path(path));
            event.text.or(event.payload).into_iter().chain(event.command).for_each(|text| names.learn_from_text(text));
        }
        Ok(())
    })?;
    Ok(names)
}
