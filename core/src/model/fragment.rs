//! What one origin holds of one session. It is serialised into an archive's catalog, so a new field needs a default.

use std::cmp::Reverse;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::address::Address;
use super::compact::{Sparse, Text};
use super::details::Details;
use super::layout::Extent;
use super::origin::{OriginKey, Problem, is_default};

/// What one origin holds of one session. Most sessions are a single fragment.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fragment {
    pub source: Text,
    pub session_id: CompactString,
    pub origin: Text,
    pub edition: i64,
    pub name: Option<Text>,
    pub epic_id: Option<Text>,
    pub details: Option<Box<Details>>,
    /// Set by sources that update rows in place: of several such fragments the highest is used whole.
    /// Among the tries at one key of a run, the highest is the one that counts.
    pub snapshot_rank: Option<i64>,
    pub is_child: bool,
    pub housekeeping: bool,
    /// The capture ends in the middle of a turn.
    pub in_progress: bool,
    /// The session may repeat history that another session made.
    pub may_hold_copies: bool,
    /// Its first records say that they are copies.
    pub is_fork: bool,
    pub from_database: bool,
    /// It is what the tool printed while it ran, and counts only if the session's own transcript is not read.
    pub is_printout: bool,
    /// It is no session: it holds the records of unknown types from a file that has none.
    pub is_sessionless: bool,
    /// Another snapshot of the same store, or another copy of the same attempt, is the one in view.
    #[serde(rename = "gives_way")]
    pub is_shadowed: bool,
    /// Its file has since lost some of it, while the session went on there.
    pub is_earlier_history: bool,
    /// Its events were numbered together with another fragment's.
    #[serde(rename = "contested")]
    pub overlaps: bool,
    /// It is on its way out of the archive.
    #[serde(skip)]
    pub is_removed: bool,
    #[serde(skip)]
    pub extent: Extent,
    /// Events read, duplicates included.
    pub rows: u32,
    /// Records that gave at least one event.
    pub records: u32,
    #[serde(flatten)]
    pub extras: Sparse<Extras>,
}

/// What a row of a data set never has, and so is kept apart.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Extras {
    pub via: Option<Text>,
    pub parent_id: Option<Text>,
    /// The root of its family, where that is not its parent.
    pub root_id: Option<Text>,
    /// A worker that does not know its parent: the name that it was spawned under, and when it began.
    pub spawned_as: Option<Box<AliasedSpawn>>,
    /// The workers that it spawned and knows only by such a name.
    pub aliased_spawns: Box<[AliasedSpawn]>,
    /// The parent's tool call that started this session.
    pub spawn_call_id: Option<Text>,
    pub project: Option<Text>,
    /// Why the session looks like the residue of a test suite.
    pub test_reason: Option<Text>,
    /// The session's own last activity, where the source keeps that apart from its events.
    pub updated_at: Option<i64>,
    /// The number of the next transcript row when the snapshot was taken.
    pub watermark: Option<i64>,
    /// The time of its first record, in a source whose forks keep that time.
    pub opening_time: Option<i64>,
    /// A digest of the fragments that its events were last numbered together with.
    pub compared_in: i64,
    /// Of its records, those that another fragment also holds.
    pub superseded: u64,
    pub malformed: u64,
    /// Lines that are malformed, or that the source's own loader would reject.
    pub invalid_lines: u64,
    pub problems: Vec<Problem>,
    /// Only in format version 1: the origin was read again and no longer held this session.
    #[serde(skip_serializing)]
    pub vanished: bool,
}

crate::impl_empty!(Extras);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AliasedSpawn {
    /// The identity of the name.
    pub alias: i64,
    pub timestamp: Option<i64>,
    pub call_id: Option<Text>,
}

impl Fragment {
    pub fn origin_key(&self) -> OriginKey {
        (self.origin.clone(), self.edition)
    }

    #[inline]
    pub fn details_mut(&mut self) -> &mut Details {
        self.details.get_or_insert_default()
    }

    #[inline]
    pub fn address(&self) -> Option<&Address> {
        self.details.as_ref()?.address.as_ref()
    }

    #[inline]
    pub fn address_mut(&mut self) -> Option<&mut Address> {
        self.details.as_mut()?.address.as_mut()
    }

    pub fn set_harness(&mut self, version: Option<&str>, git_branch: Option<&str>) {
        if let Some(version) = version {
            self.details_mut().given.agent_version = Some(version.into());
        }
        if let Some(branch) = git_branch {
            self.details_mut().set_attribute("git_branch", branch);
        }
    }

    #[inline]
    pub fn session(&self) -> (&str, &str) {
        (&self.source, &self.session_id)
    }

    /// The id that its reader gave it.
    #[inline]
    pub fn given_id(&self) -> &str {
        self.details.as_ref().and_then(|details| details.given.id.as_deref()).unwrap_or(&self.session_id)
    }

    /// Its key and its name, where those are only held in its id.
    #[inline]
    pub fn key_in_id(&self) -> Option<&str> {
        self.address().filter(|address| address.is_keyed_by_id).and_then(|_| name_in(self.given_id()))
    }

    pub fn given_identity(&self) -> i64 {
        super::identity(&[&self.source, self.given_id()])
    }

    pub fn session_identity(&self) -> i64 {
        super::identity(&[&self.source, &self.session_id])
    }

    /// Orders a session's fragments, the most trusted first: newest snapshot, file before database, fullest.
    pub fn trust(&self) -> impl Ord + use<'_> {
        let form = (self.is_shadowed, self.is_printout, Reverse(self.snapshot_rank), self.from_database);
        (form, Reverse(self.rows), &self.origin, &self.extras.via)
    }
}

/// What an id such as `r17@3f09c2a41b7e` has before its digest.
#[inline]
pub fn name_in(id: &str) -> Option<&str> {
    id.bytes().rposition(|byte| byte == b'@').map(|at| &id[..at])
}
