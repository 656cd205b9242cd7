//! Lets today's readers fill in what earlier ones left out of stored events.

use foldhash::{HashMap, HashSet};

use super::job::Job;
use super::parallel::in_parallel;
use super::shard::{RenamedWorkers, Shard};
use crate::archive::Columns;
use crate::error::Result;
use crate::model::{Event, Fact, Fragment, Origin, OriginKey};
use crate::shell::ShellEdits;
use crate::source;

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
    if outdated.is_empty() {
        return Ok(shards);
    }
    // Only readers of conversations complete events, and rewriting a large archive of others would take long.
    let can_gain = |fragment: &Fragment| {
        outdated.contains(&fragment.origin_key()) && source::records(&fragment.source, Fact::Conversation)
    };
    in_parallel(shards, |shard| match shard.fragments.iter().any(can_gain) {
        true => complete_shard(shard, job),
        false => Ok(shard),
    })
}

fn complete_shard<'a>(shard: Shard<'a>, job: &Job) -> Result<Shard<'a>> {
    // By fragment and position, the files that a command changed.
    let (mut edits, mut edited) = (ShellEdits::default(), HashMap::default());
    if let Some(part) = &shard.part {
        part.for_each_event(Columns::All, |event| {
            edited.extend(edits.paths_of(&completed(event)).map(|paths| ((event.fragment, event.position), paths)));
        })?;
    }
    Shard::rewrite_borrowing(vec![shard], &RenamedWorkers::default(), job, &edited, |event, edited| {
        let (event, by_shell) = (completed(event), edited.get(&(event.fragment, event.position)));
        Some(Event { paths: event.paths.or(by_shell.map(String::as_str)), ..event })
    })
}

fn completed(event: Event) -> Event {
    let event = Event { generated_tokens: event.generated_tokens.or(event.output_tokens), ..event };
    source::reader_of(event.source.unwrap_or_default()).map_or(event, |reader| reader.payloads().complete(event))
}
