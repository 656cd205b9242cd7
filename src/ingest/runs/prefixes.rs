//! The digests that a transcript passes through, which show that one reading of it has grown from another.

use foldhash::HashMap;

use crate::archive::Columns;
use crate::error::Result;
use crate::ingest::shard::{FragmentRef, Shard};
use crate::model::vocabulary::TOOL_RESULT;
use crate::model::{Event, digest_after};

/// A transcript as far as one of its events.
#[derive(Clone, Copy)]
pub struct Prefix {
    pub digest: i64,
    pub is_result: bool,
    /// How much the model wrote in that event, if it is part of a reply.
    pub reply_bytes: Option<usize>,
}

/// Reads the text of a part when one of its attempts is first asked about.
pub struct Prefixes<'a> {
    shards: &'a [Shard<'a>],
    by_shard: HashMap<u32, Vec<Vec<Prefix>>>,
}

impl<'a> Prefixes<'a> {
    pub fn new(shards: &'a [Shard<'a>]) -> Self {
        Self { shards, by_shard: HashMap::default() }
    }

    /// From the shortest to the whole.
    pub fn of(&mut self, (shard, index): FragmentRef) -> Result<&[Prefix]> {
        if !self.by_shard.contains_key(&shard) {
            let mut prefixes: Vec<Vec<Prefix>> = vec![Vec::new(); self.shards[shard as usize].fragments.len()];
            for_each_in_order(&self.shards[shard as usize], &[], |index, event| {
                let own = &mut prefixes[index];
                let digest = digest_after(own.last().map_or(0, |prefix| prefix.digest), event);
                let is_result = event.is(TOOL_RESULT);
                let reply_bytes = event.reply.filter(|_| !is_result).map(|_| event.text.map_or(0, str::len));
                own.extend(digest.map(|digest| Prefix { digest, is_result, reply_bytes }));
            })?;
            self.by_shard.insert(shard, prefixes);
        }
        Ok(&self.by_shard[&shard][index as usize])
    }

    /// The digests that a transcript had before its last event, from the shortest.
    pub fn passed_through(&mut self, at: FragmentRef) -> Result<Vec<i64>> {
        let prefixes = self.of(at)?;
        Ok(std::iter::once(0).chain(prefixes.iter().map(|prefix| prefix.digest)).take(prefixes.len()).collect())
    }

    /// The digest of a transcript without the results at its end, which some agents reword once they go on.
    pub fn growth_point(&mut self, at: FragmentRef) -> Result<i64> {
        Ok(self.of(at)?.iter().rfind(|prefix| !prefix.is_result).map_or(0, |prefix| prefix.digest))
    }
}

/// Visits the events of a shard, duplicates included, with the number of their fragment and `further` columns.
///
/// An attempt counts whole or not at all, so its events are all in one file of the part, in order.
pub fn for_each_in_order(shard: &Shard, further: &[&str], mut visit: impl FnMut(usize, &Event)) -> Result<()> {
    let columns = [&["fragment", "position", "timestamp", "event_type", "subtype", "text", "reply"], further].concat();
    let Some(part) = &shard.part else { return Ok(()) };
    part.for_each_event(Columns::Only(&columns), |event| {
        let index = event.fragment.unwrap_or(0) as usize;
        if event.position.is_some() && index < shard.fragments.len() {
            visit(index, &event);
        }
    })
}
