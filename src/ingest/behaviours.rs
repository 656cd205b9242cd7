//! Gives each session the behaviour that its events show.
//!
//! Nearly every session is one fragment, which was followed as it was read. The others are followed again here.

use arrow::array::BooleanArray;
use arrow::compute::filter_record_batch;
use foldhash::HashSet;
use itertools::Itertools;

use super::job::Job;
use super::sessions::Sessions;
use super::shard::Shard;
use crate::analysis::behaviour::follower::{Behaviour, Follower};
use crate::archive::Columns;
use crate::error::Result;
use crate::model::{Event, EventRows};

/// How many events are brought into memory together, unless one session alone has more.
const EVENTS_AT_A_TIME: u32 = 200_000;

/// By session. `followed` has what was learnt of each fragment of each shard.
pub fn behaviours(
    mut followed: Vec<Vec<Behaviour>>,
    sessions: &Sessions,
    shards: &[Shard],
    job: &Job,
) -> Result<Vec<Behaviour>> {
    let mut behaviours = Vec::with_capacity(sessions.len());
    let (mut rounds, mut events): (Vec<HashSet<u32>>, u32) = (Vec::new(), EVENTS_AT_A_TIME);
    for session in 0..sessions.len() {
        let take = |(shard, index): &(u32, u32)| followed[*shard as usize].get_mut(*index as usize).map(std::mem::take);
        let pieces = sessions.fragments(session).iter().filter_map(take).filter(|piece| piece.events > 0);
        let behaviour = pieces.reduce(|a, b| Behaviour { events: a.events + b.events, is_disordered: true, ..a });
        let behaviour = behaviour.unwrap_or_default();
        if behaviour.is_disordered {
            if events >= EVENTS_AT_A_TIME {
                rounds.push(HashSet::default());
                events = 0;
            }
            events += behaviour.events;
            rounds.last_mut().map(|round| round.insert(session as u32));
        }
        behaviours.push(behaviour);
    }
    for round in rounds {
        for (session, behaviour) in follow_in_order(&round, sessions, shards, job)? {
            behaviours[session as usize] = behaviour;
        }
    }
    Ok(behaviours)
}

fn follow_in_order(
    wanted: &HashSet<u32>,
    sessions: &Sessions,
    shards: &[Shard],
    job: &Job,
) -> Result<Vec<(u32, Behaviour)>> {
    let session_of = |shard: usize, event: &Event| sessions.numbers[shard].get(event.fragment? as usize).copied();
    let columns = [&Follower::COLUMNS[..], &Event::TOKENS, &["fragment"]].concat();
    let holders =
        wanted.iter().flat_map(|session| sessions.fragments(*session as usize)).map(|(shard, _)| *shard as usize);
    let mut batches = Vec::new();
    for shard in holders.unique() {
        let Some(part) = &shards[shard].part else { continue };
        part.for_each_batch(Columns::Only(&columns), |batch| {
            let is_wanted = |event: Event| session_of(shard, &event).map(|session| wanted.contains(&session));
            let mask: BooleanArray = EventRows::new(batch).events().map(is_wanted).collect();
            batches.push((shard, filter_record_batch(batch, &mask)?));
            Ok(())
        })?;
    }
    let mut events = Vec::new();
    for (shard, batch) in &batches {
        events.extend(EventRows::new(batch).events().filter_map(|event| Some((session_of(*shard, &event)?, event))));
    }
    events.sort_by_cached_key(|(session, event)| (*session, event.seq));
    let mut pricer = job.pricer();
    let follow = |own: &[(u32, Event)]| {
        let mut follower = Follower::default();
        own.iter().for_each(|(_, event)| follower.push(event, &mut pricer));
        (own[0].0, follower.finish(&mut pricer))
    };
    Ok(events.chunk_by(|a, b| a.0 == b.0).map(follow).collect())
}
