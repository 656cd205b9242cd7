//! Which sessions each capture holds, and where. It is what is left of the fragments once the tables are built.

use std::time::SystemTime;

use itertools::{Group, Itertools};
use rayon::prelude::*;

use super::found::Found;
use super::sessions::Sessions;
use super::shard::{Shard, fragment};
use crate::model::{Extent, Fragment, Origin, RunKind, Text};

pub struct Holdings {
    /// As the shards had them. One list of all would be a second copy, just when memory is at its peak.
    origins: Vec<Vec<Origin>>,
    /// By the path of an origin, what it holds, in the order of their first records.
    pub pieces: Vec<(Text, Vec<Piece>)>,
    /// The names of the inputs that were read from a copy, as a stream is.
    pub spooled: Vec<String>,
    /// The names of the archives among the inputs. With any, a piece's `session` may not be its row.
    pub archives: Vec<Text>,
    pub read_since: SystemTime,
}

/// What one origin holds of one session.
#[derive(Debug, Clone, Copy)]
pub struct Piece {
    /// Its row in `sessions`.
    pub session: u32,
    pub extent: Extent,
    /// The session is whole without it.
    pub is_copy: bool,
    pub is_earlier_try: bool,
    /// It is one record, as an attempt is, and not a run of them.
    pub is_one_record: bool,
}

impl Holdings {
    /// Of inputs whose captures are yet to be read.
    pub fn new(found: &Found) -> Self {
        let on_their_own = found.inputs.iter().filter(|input| input.container.is_none());
        Self {
            origins: Vec::new(),
            pieces: Vec::new(),
            spooled: on_their_own.filter_map(|input| input.alias.clone()).collect(),
            archives: found.archives.iter().map(|archive| archive.name.clone()).collect(),
            read_since: SystemTime::now(),
        }
    }

    /// Takes the origins out of `shards`.
    pub fn fill(&mut self, shards: &mut [Shard], sessions: &Sessions) {
        let of_shard = |(shard, numbers): (&Shard, &Vec<u32>)| {
            let in_sessions =
                shard.fragments.iter().zip(numbers).filter(|(it, _)| !it.is_removed && !it.is_sessionless);
            let piece = |(it, session): (&Fragment, &u32)| {
                Piece::new(it, *session, fragment(shards, sessions.fragments(*session as usize)[0]))
            };
            let by_origin = in_sessions.chunk_by(|(it, _)| &it.origin);
            let in_order =
                |fragments: Group<_, _, _>| fragments.map(piece).sorted_by_key(|it| it.extent.first).collect();
            by_origin.into_iter().map(|(origin, fragments)| (origin.clone(), in_order(fragments))).collect_vec()
        };
        self.pieces = shards.par_iter().zip(&sessions.numbers).flat_map_iter(of_shard).collect();
        self.origins = shards.iter_mut().map(|shard| std::mem::take(&mut shard.origins)).collect();
    }

    pub fn origins(&self) -> impl Iterator<Item = &Origin> {
        self.origins.iter().flatten()
    }
}

impl Piece {
    /// `head` is the session's most trusted fragment.
    fn new(fragment: &Fragment, session: u32, head: &Fragment) -> Self {
        let place = |it: &Fragment| it.address().map(|address| address.run.place.clone());
        // A trial's rows can be divided between two shards of its data set.
        let is_earlier_episode =
            fragment.snapshot_rank < head.snapshot_rank && fragment.source == "chat" && place(fragment) == place(head);
        let adds_nothing =
            fragment.is_shadowed || fragment.records > 0 && fragment.extras.superseded >= fragment.records.into();
        Self {
            session,
            extent: fragment.extent,
            is_copy: adds_nothing && !is_earlier_episode && !std::ptr::eq(fragment, head),
            is_earlier_try: head.address().is_some_and(|address| address.is_earlier_try),
            is_one_record: fragment.address().is_some_and(|address| address.run.kind != RunKind::Trace),
        }
    }
}
