//! Puts a session's events in the order that they happened, where the source recorded some of them apart.

use foldhash::HashMap;
use itertools::Itertools;

use crate::model::Event;
use crate::model::vocabulary::{REVIEW_COMPLETED, SUBTASK_SUCCESS, TOOL_CALL, WORKER_SPAWNED, action};

/// Where an event goes, relative to the transcript's event of the same index.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Side {
    Before,
    At,
    After,
}

/// Transcript order, with each derived event moved to where it happened: a spawn to its call, a success
/// to its review, and the rest of what comes from a store's state records to its time.
pub fn in_story_order<'e, 'a>(events: &'e [Event<'a>]) -> Vec<&'e Event<'a>> {
    let is_numbered = events.iter().any(|event| event.sequence.is_some());
    let is_derived =
        |event: &Event| is_numbered && event.sequence.is_none() || event.is(WORKER_SPAWNED) && event.call_id.is_some();
    let transcript = events.iter().enumerate().filter(|(_, event)| !is_derived(event)).collect_vec();
    let causes = Causes::new(&transcript);
    // Times can go back, but the latest so far cannot, and it first passes a time where an event does.
    let latest_times = transcript.iter().scan(None, |latest, (_, event)| {
        *latest = event.timestamp.max(*latest);
        Some(*latest)
    });
    let latest_times = latest_times.collect_vec();
    let place = |(index, event): &(usize, &Event<'a>)| {
        if !is_derived(event) {
            return (*index, Side::At, 0);
        }
        let time = event.timestamp.unwrap_or(i64::MAX);
        if let Some(cause) = causes.of(event) {
            return (cause, Side::After, time);
        }
        let first_later = transcript.get(latest_times.partition_point(|latest| *latest <= Some(time)));
        (first_later.map_or(usize::MAX, |(index, _)| *index), Side::Before, time)
    };
    events.iter().enumerate().sorted_by_cached_key(place).map(|(_, event)| event).collect()
}

/// Where the transcript has what derived events come of. Of two with one id, the later counts.
#[derive(Default)]
struct Causes<'a> {
    calls: HashMap<Option<&'a str>, usize>,
    reviews: HashMap<Option<&'a str>, usize>,
    spawns: Vec<(usize, &'a str)>,
}

impl<'a> Causes<'a> {
    fn new(transcript: &[(usize, &Event<'a>)]) -> Self {
        let mut causes = Self::default();
        for &(index, event) in transcript {
            causes.calls.extend(event.is(TOOL_CALL).then_some((event.call_id, index)));
            causes.reviews.extend(event.is(REVIEW_COMPLETED).then_some((event.task_id, index)));
            causes.spawns.extend(event.text.filter(|_| event.action == Some(action::SPAWN)).map(|text| (index, text)));
        }
        causes
    }

    fn of(&self, event: &Event<'a>) -> Option<usize> {
        if event.is(WORKER_SPAWNED) {
            let naming = |worker| self.spawns.iter().rfind(|(_, text)| text.contains(worker)).map(|(index, _)| *index);
            self.calls.get(&event.call_id).copied().or_else(|| naming(event.peer_id?))
        } else {
            self.reviews.get(&event.task_id).copied().filter(|_| event.is(SUBTASK_SUCCESS))
        }
    }
}
