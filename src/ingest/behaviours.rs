//! Gives each session the behaviour that its events show.
//!
//! Nearly every session is one fragment, which was followed as it was read. The others are followed again here.

use std::borrow::Cow;
use std::sync::LazyLock;

use arrow::array::BooleanArray;
use arrow::compute::filter_record_batch;
use foldhash::HashSet;
use itertools::Itertools;

use super::job::Job;
use super::sessions::Sessions;
use super::shard::{FragmentRef, Shard};
use crate::analysis::behaviour::follower::{Behaviour, Follower};
use crate::archive::Columns;
use crate::error::Result;
use crate::model::{Event, EventRows};

/// How many events are brought into memory together, unless one session alone has more.
const EVENTS_AT_A_TIME: u32 = 200_000;

pub struct Behaviours<'a> {
    /// By session, what was learnt as it was read.
    as_read: Vec<&'a Behaviour>,
    followed_again: Vec<(u32, Behaviour)>,
}

impl<'a> Behaviours<'a> {
    pub fn new(sessions: &Sessions, shards: &'a [Shard], job: &Job) -> Result<Self> {
        static NONE: LazyLock<Behaviour> = LazyLock::new(Behaviour::default);
        let of = |(shard, index): &FragmentRef| shards[*shard as usize].tallied()?.behaviours.get(*index as usize);
        let mut as_read = Vec::with_capacity(sessions.len());
        let (mut rounds, mut events): (Vec<HashSet<u32>>, u32) = (Vec::new(), EVENTS_AT_A_TIME);
        for session in 0..sessions.len() {
            let pieces = || sessions.fragments(session).iter().filter_map(of).filter(|piece| piece.events > 0);
            let first = pieces().next().unwrap_or(&NONE);
            if first.is_disordered || pieces().nth(1).is_some() {
                if events >= EVENTS_AT_A_TIME {
                    rounds.push(HashSet::default());
                    events = 0;
                }
                events += pieces().map(|piece| piece.events).sum::<u32>();
                rounds.last_mut().map(|round| round.insert(session as u32));
            }
            as_read.push(first);
        }
        let rounds = rounds.iter().map(|round| follow_in_order(round, sessions, shards, job));
        Ok(Self { as_read, followed_again: rounds.flatten_ok().try_collect()? })
    }

    pub fn by_session(&self) -> Cow<'_, [&Behaviour]> {
        let mut all = Cow::from(&self.as_read[..]);
        self.followed_again.iter().for_each(|(session, behaviour)| all.to_mut()[*session as usize] = behaviour);
        all
    }
}

fn follow_in_order(
    wanted: &HashSet<u32>,
    sessions: &Sessions,
    shards: &[Shard],
    job: &Job,
) -> Result<Vec<(u32, Behaviour)>> {
    let session_of = |shard: usize, event: &Event| sessions.numbers[shard].get(event.fragment? as usize).copied();
    let aspects = job.needs.aspects();
    let columns = aspects.reads().names();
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
        own.iter().for_each(|(_, event)| follower.push(event, aspects, &mut pricer));
        (own[0].0, follower.finish(&mut pricer))
    };
    Ok(events.chunk_by(|a, b| a.0 == b.0).map(follow).collect())
}
