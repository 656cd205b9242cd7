//! Where records came from: origins, and their bad records.
//!
//! These types are serialised into an archive's catalog. A new field needs a default.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::compact::Text;
use super::layout::Layout;

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A file and line, or a database's table and key.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Locator {
    /// The file. In a zip or tar, that is its path, `!/` and the name of the member.
    pub file: String,
    /// The line, from 1.
    pub line: Option<i64>,
    /// The table.
    pub table_name: Option<String>,
    /// The row's key, or the path to a value inside the JSON, such as `[3].messages[0]`.
    pub record_key: Option<String>,
}

impl fmt::Display for Locator {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.file)?;
        if let Some(line) = self.line {
            write!(out, ":{line}")?;
        }
        [&self.table_name, &self.record_key].into_iter().flatten().try_for_each(|part| write!(out, " {part}"))
    }
}

/// A bad or doubtful record.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub locator: Locator,
    pub kind: Cow<'static, str>,
    pub message: String,
    pub text: Option<String>,
    /// The record gave no event.
    pub malformed: bool,
}

/// Size and modification time: what tells a later export whether an origin has changed.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Stamp {
    pub bytes: u64,
    /// Of several files this is a sum, so that a change to any of them shows.
    pub modified_ns: u64,
    /// The latest of their times. It is not stored, and plays no part in telling a change.
    #[serde(skip)]
    pub latest_ns: u64,
}

impl PartialEq for Stamp {
    fn eq(&self, other: &Self) -> bool {
        (self.bytes, self.modified_ns) == (other.bytes, other.modified_ns)
    }
}

impl Stamp {
    /// Stands in for a digest of the content, where that is not read as one stream.
    pub fn edition(self) -> i64 {
        super::identity(&[&self.bytes.to_string(), &self.modified_ns.to_string()])
    }

    /// The stamp of a member of the container with this stamp. It changes whenever the container does.
    pub fn of_member(self, bytes: u64) -> Self {
        Self { bytes, modified_ns: self.edition().cast_unsigned(), ..self }
    }

    /// The stamp of two files together.
    pub fn and(self, other: Self) -> Self {
        Self {
            bytes: self.bytes + other.bytes,
            modified_ns: self.modified_ns.wrapping_add(other.modified_ns),
            latest_ns: self.latest_ns.max(other.latest_ns),
        }
    }
}

/// One reading of a file, database or store folder.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    #[serde_with(skip_apply)]
    pub path: Text,
    /// Tells the contents that one path has had apart: a digest of its text, else of its stamp.
    #[serde_with(skip_apply)]
    pub edition: i64,
    /// The length of that text. Zero if the edition is no digest of text.
    pub text_bytes: u64,
    /// The zip or tar on disk that it is a member of.
    pub container: Option<Text>,
    /// It is a zip or tar, whose members are origins of their own.
    pub is_container: bool,
    /// The archive it was imported from, if it was not read directly.
    pub via: Option<Text>,
    /// Absent when no reader recognised it.
    #[serde_with(skip_apply)]
    pub source: Option<Cow<'static, str>>,
    /// The user named it, and no reader recognised it.
    pub is_named: bool,
    /// The user said that it is of that source, and it was not recognised as such.
    pub is_forced: bool,
    /// The `--read-as` that held when it was read, even if it had no bearing.
    pub read_as: Option<Cow<'static, str>>,
    /// The identity of the `--map` that it was read with, or 0.
    pub column_map: i64,
    /// The version of its source's reader or, without a source, of all the readers together.
    #[serde_with(skip_apply)]
    pub reader_version: u32,
    /// The later version that filled in what it could from the stored events.
    pub completed_by: u32,
    /// Of the file with its sidecars. Absent when reading failed, so that the next export tries again.
    #[serde_with(skip_apply)]
    pub stamp: Option<Stamp>,
    /// For a file of a run, when it or its reports were last written. This tells the later of two editions.
    pub written_ns: u64,
    /// Other captures that were consulted, or looked for.
    pub dependencies: Vec<Dependency>,
    /// Some of it was not read.
    pub is_partial: bool,
    /// Damage is known to be why. Up to format version 2 a limit could be, so such a file is worth reading again.
    pub is_damaged: bool,
    /// The last export found the file gone, or no longer as it was read.
    pub is_past: bool,
    /// The earlier edition of this path that it is known to hold all of, byte for byte.
    #[serde(skip)]
    pub continues: Option<i64>,
    #[serde(skip)]
    pub layout: Layout,
    /// The numbers of the records that are only the start of another, each with the number of that one.
    #[serde(skip)]
    pub earlier_episodes: Vec<(u32, u32)>,
    /// The records counted in the file, less those that its reader accounted for. Zero unless a reader is at fault.
    pub unaccounted: i64,
    pub duplicate: u64,
    pub replayed: Option<Replayed>,
    /// Malformed records that belong to no session.
    pub malformed: u64,
    /// Records of known types that hold no event, by type.
    pub ignored: BTreeMap<String, u64>,
    /// Records of types that the reader does not know, by type.
    pub unknown: BTreeMap<String, u64>,
    /// Problems that belong to no session.
    pub problems: Vec<Problem>,
}

/// The captures that go by a name, such as a fork's parent, as they were when they were consulted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Dependency {
    /// The identity of the name, which may be the id of a session that is later forgotten.
    pub name: i64,
    /// In place of a name: a file or folder, from which the origin's reader finds the files.
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: Option<Box<str>>,
    pub stamp: Stamp,
}

/// Records that repeat another session's history. They are duplicates if that session was read, else ignored.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Replayed {
    /// The identity of that session's source and id.
    pub session: i64,
    pub records: u64,
}

/// An origin's identity: its path and its edition.
pub type OriginKey = (Text, i64);

impl Origin {
    pub fn key(&self) -> OriginKey {
        (self.path.clone(), self.edition)
    }

    /// The file or folder whose stamp it has.
    pub fn on_disk(&self) -> &str {
        self.container.as_deref().unwrap_or(&self.path)
    }

    /// True if it was read from what is on disk now, which has this stamp.
    pub fn matches(&self, on_disk: Stamp) -> bool {
        self.stamp
            .is_some_and(|read| read == if self.container.is_some() { on_disk.of_member(read.bytes) } else { on_disk })
    }

    /// The records that belong to no session.
    pub fn loose_records(&self) -> u64 {
        let by_type: u64 = self.ignored.values().chain(self.unknown.values()).sum();
        by_type + self.duplicate + self.malformed + self.replayed.map_or(0, |replayed| replayed.records)
    }

    /// Drops the account of those, once another origin gives it or their session is removed.
    pub fn clear_loose_records(&mut self) {
        (self.unaccounted, self.duplicate, self.malformed, self.replayed) = (0, 0, 0, None);
        self.ignored.clear();
        self.unknown.clear();
        self.problems.clear();
    }
}
