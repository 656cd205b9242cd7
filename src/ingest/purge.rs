//! Takes every trace of the forgotten sessions out of some shards.

use foldhash::HashSet;

use super::forgotten::Forgotten;
use super::job::Job;
use super::runs::forgetting::remove_forgotten;
use super::shard::{Shard, fragments, fragments_mut};
use crate::error::Result;
use crate::model::{Event, Fragment, Origin, OriginKey, Problem};
use crate::parallel::in_parallel;

/// Also returns the origins that held nothing else.
pub fn purge<'a>(
    mut shards: Vec<Shard<'a>>,
    forgotten: &mut Forgotten,
    job: &Job,
) -> Result<(Vec<Shard<'a>>, Vec<Origin>)> {
    let mut emptied = Vec::new();
    if forgotten.sessions.is_empty() {
        return Ok((shards, emptied));
    }
    let mut held_one = remove_forgotten(&mut shards, forgotten, job)?;
    let forgotten = &*forgotten;
    for fragment in fragments_mut(&mut shards).filter(|fragment| fragment.address().is_none()) {
        fragment.is_removed = match fragment.is_sessionless {
            true => forgotten.is_named_in(&fragment.origin),
            false => forgotten.has(fragment.session()) || forgotten.has((&fragment.source, fragment.given_id())),
        };
        held_one.extend(fragment.is_removed.then(|| fragment.origin_key()));
    }
    let holds_others: HashSet<OriginKey> = fragments(&shards).map(Fragment::origin_key).collect();
    for shard in &mut shards {
        let is_its_own =
            |key: &OriginKey| !holds_others.contains(key) && (held_one.contains(key) || forgotten.is_named_in(&key.0));
        emptied.extend(shard.origins.extract_if(.., |origin| is_its_own(&origin.key())));
        for origin in &mut shard.origins {
            let is_shared = held_one.contains(&origin.key());
            blank_problems(&mut origin.problems, is_shared, forgotten);
        }
        for fragment in &mut shard.fragments {
            let is_shared = held_one.contains(&fragment.origin_key());
            blank_problems(&mut fragment.extras.problems, is_shared, forgotten);
        }
    }
    Ok((in_parallel(shards, |shard| purge_rows(shard, forgotten, job))?, emptied))
}

/// A torn line is charged to the session before it, so in a file that was shared any of them may be the forgotten one's.
fn blank_problems(problems: &mut [Problem], is_shared: bool, forgotten: &Forgotten) {
    for problem in problems {
        if problem.malformed && problem.text.as_ref().is_some_and(|text| is_shared || forgotten.is_quoted_in(text)) {
            problem.text = None;
            problem.message = "a bad record, whose text is withheld since it may be a forgotten session's".into();
        }
    }
}

fn purge_rows<'a>(mut shard: Shard<'a>, forgotten: &Forgotten, job: &Job) -> Result<Shard<'a>> {
    let names_one = |record: &Event| record.payload.is_some_and(|text| forgotten.is_quoted_in(text));
    let mut has_traces = shard.has_removals();
    if let Some(part) = &shard.part {
        part.for_each_unknown(|record| has_traces = has_traces || names_one(&record))?;
    }
    let may_hold_copies: Vec<bool> = shard.fragments.iter().map(|fragment| fragment.may_hold_copies).collect();
    let is_copy =
        |key: i64, fragment: usize| may_hold_copies.get(fragment) == Some(&true) && forgotten.history.contains(&key);
    if !forgotten.history.is_empty() && may_hold_copies.contains(&true) {
        shard.ensure_collected(job)?;
        for (key, index) in shard.collected.iter().flat_map(|collected| &collected.copy_keys) {
            if is_copy(*key, *index as usize) {
                // So that the events which are left get new numbers.
                shard.fragments[*index as usize].overlaps = true;
                has_traces = true;
            }
        }
    }
    if !has_traces {
        return Ok(shard);
    }
    Shard::rewrite(vec![shard], job, |event| {
        let mut keys = [event.copy_key, event.copied_from].into_iter().flatten();
        if event.position.is_none() && names_one(&event) {
            None
        } else if keys.any(|key| is_copy(key, event.fragment.unwrap_or(0) as usize)) {
            Some(erased(event))
        } else {
            Some(event)
        }
    })
}

/// A fork's copy of a forgotten event keeps only its place, so that its record still counts as a duplicate.
fn erased(event: Event) -> Event {
    let Event { source, session_id, fragment, position, records, .. } = event;
    Event { source, session_id, fragment, position, records, ..Event::default() }
}
