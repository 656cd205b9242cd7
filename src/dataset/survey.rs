//! What has to be known of all the sessions before any is written. Each takes a pass over the events.

use foldhash::{HashMap, HashSet};
use itertools::izip;
use polars::prelude::Column;
use rayon::prelude::*;

use super::case::{Case, texts_of};
use super::choosing::plan::{Plan, PlannedCase};
use super::shape::{Shape, reply_key};
use crate::analysis::columns::added::ESTIMATED_TOKENS;
use crate::analysis::expression::Expression;
use crate::analysis::frame::{any, columns};
use crate::analysis::providers::counts::matching;
use crate::analysis::{Population, SessionKey};
use crate::error::Result;
use crate::guard::guarded;
use crate::ingest::load::KeptEvents;
use crate::masking::{Masker, real_names};
use crate::model::{Event, identity};

/// Adds the column that `maxTokens` judges: the length of each case's shortest row.
pub fn add_lengths(population: &mut Population, events: &KeptEvents, shape: &Shape, masker: &Masker) -> Result<()> {
    let (cases, members) = (PlannedCase::all(population)?, population.member_keys()?);
    let groups: Vec<Vec<SessionKey>> = cases.iter().map(|case| members[case.unit].clone()).collect();
    // One step that fits is enough, so no more need be counted.
    let shape = &Shape { steps: Some(1), ..shape.clone() };
    let mut lengths: Vec<i64> = Vec::new();
    events.for_each_light_load(&groups, Case::needs_payload, |load| {
        let fewest_tokens = |(index, events): (usize, &[Event])| {
            let mut case = Case::new(&cases[index], events, shape, masker)?;
            case.measure_rows();
            Ok(case.fewest_tokens.unwrap_or(0).cast_signed())
        };
        lengths.extend(load.into_par_iter().map(fewest_tokens).collect::<Result<Vec<_>>>()?);
        Ok(())
    })?;
    population.units.with_column(Column::new(ESTIMATED_TOKENS.into(), lengths))?;
    Ok(())
}

/// By unit, a digest of the opening request of each case that names no task.
pub fn requests(plan: &Plan, events: &KeptEvents, shape: &Shape) -> Result<HashMap<usize, i64>> {
    let without_task = plan.cases.iter().zip(&plan.members).filter(|(case, _)| case.facts.task.is_none());
    let (cases, groups): (Vec<&PlannedCase>, Vec<Vec<SessionKey>>) =
        without_task.map(|(case, members)| (case, members.clone())).unzip();
    let mut requests = HashMap::default();
    events.for_each_light_group(&groups, Case::needs_payload, |index, events| {
        let case = Case::new(cases[index], events, shape, &Masker::default())?;
        if let Some(request) = case.conversations.first().and_then(|head| head.request()) {
            requests.insert(case.plan.unit, identity(&[request]));
        }
        Ok(())
    })?;
    Ok(requests)
}

/// The people's own names that any of the cases gives away.
pub fn names(plan: &Plan, events: &KeptEvents) -> Result<HashSet<String>> {
    let mut names = HashSet::default();
    events.for_each_light_load(&plan.members, Case::needs_payload, |load| {
        let found = load.into_par_iter().flat_map_iter(|(_, events)| texts_of(events).flat_map(real_names));
        names.extend(found.map(String::from).collect::<Vec<_>>());
        Ok(())
    })?;
    Ok(names)
}

/// The [`reply_key`] of each reply of which a message, a call or a result meets one of the conditions.
pub fn masked_replies(conditions: &[Expression], events: &KeptEvents) -> Result<HashSet<i64>> {
    if conditions.is_empty() {
        return Ok(HashSet::default());
    }
    let found = matching(events.scan()?, any(conditions.iter().map(Expression::to_polars)));
    let found = guarded(|| Ok(found.select(columns(["source", "session_id", "reply"])).collect()?))?;
    let [sources, ids] = ["source", "session_id"].map(|name| found.column(name)?.str());
    let replies = izip!(sources?.iter(), ids?.iter(), found.column("reply")?.i64()?.iter());
    Ok(replies.filter_map(|(source, id, reply)| Some(reply_key(source?, id?, reply?))).collect())
}
