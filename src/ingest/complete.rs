//! Lets today's readers and prices fill in what earlier ones left out of stored events.

use foldhash::{HashMap, HashSet};

use super::job::Job;
use super::shard::{RenamedWorkers, Shard};
use crate::analysis::needs::Kept;
use crate::archive::Columns;
use crate::error::Result;
use crate::model::{Event, EventColumns, Fact, Fragment, Origin, OriginKey};
use crate::parallel::in_parallel;
use crate::source::{self, Derived, Deriver};

pub fn can_be_completed(origin: &Origin) -> bool {
    origin.source.is_some()
        && origin.reader_version.max(origin.completed_by) < source::reader_version(origin.source.as_deref())
}

/// Rewrites the parts that hold such events, into the job's staging folder.
pub fn complete<'a>(mut shards: Vec<Shard<'a>>, job: &Job) -> Result<Vec<Shard<'a>>> {
    let mut outdated: HashSet<OriginKey> = HashSet::default();
    for origin in shards.iter_mut().flat_map(|shard| &mut shard.origins).filter(|origin| can_be_completed(origin)) {
        // Its reader version stays, so that the file is still read again if it turns up.
        origin.completed_by = source::reader_version(origin.source.as_deref());
        outdated.insert(origin.key());
    }
    let shows_estimates = job.needs.events == Kept::Whole;
    in_parallel(shards, |shard| {
        // Only conversations gain anything, and rewriting a large archive of other events would take long.
        let has_conversation = |fragment: &Fragment| source::records(&fragment.source, Fact::Conversation);
        let is_outdated = |fragment: &Fragment| !outdated.is_empty() && outdated.contains(&fragment.origin_key());
        let is_priced_anew = shows_estimates && (shard.has_old_prices || job.options.prices.is_some());
        if shard.fragments.iter().any(|fragment| is_outdated(fragment) && has_conversation(fragment)) {
            complete_shard(shard, job)
        } else if is_priced_anew && shard.fragments.iter().any(has_conversation) {
            Shard::rewrite(vec![shard], job, |event| Some(event))
        } else {
            Ok(shard)
        }
    })
}

fn complete_shard<'a>(shard: Shard<'a>, job: &Job) -> Result<Shard<'a>> {
    // By fragment and position.
    let (mut deriver, mut derived) = (Deriver::default(), HashMap::default());
    if let Some(part) = &shard.part {
        part.for_each_event(Columns::All, |event| {
            let found = deriver.derive(&completed(event), EventColumns::ALL);
            derived.extend((found != Derived::default()).then_some(((event.fragment, event.position), found)));
        })?;
    }
    Shard::rewrite_borrowing(vec![shard], &RenamedWorkers::default(), job, &derived, |event, derived| {
        let mut event = completed(event);
        derived.get(&(event.fragment, event.position)).into_iter().for_each(|found| found.fill(&mut event));
        Some(event)
    })
}

fn completed(event: Event) -> Event {
    let source = event.source.unwrap_or_default();
    let mut event = Event { generated_tokens: event.generated_tokens.or(event.output_tokens), ..event };
    if !source::records(source, Fact::Attempts) && event.payload.is_some_and(source::holds_media) {
        event.has_media = Some(true);
    }
    if source::records(source, Fact::RejectedReplies) {
        event = source::marked_if_rejection(event);
    }
    source::reader_of(source).map_or(event, |reader| reader.payloads().complete(event))
}
