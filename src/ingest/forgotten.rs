//! What an archive must never hold again. It is kept as digests, so that the record of it reveals nothing.

use std::collections::BTreeSet;
use std::path::Path;

use crate::archive::FormerAttempts;
use crate::digest::sha256;
use crate::source::{self, READERS};

/// Strings longer than this are not taken for ids.
const LONGEST_ID: usize = 300;

#[derive(Default)]
pub struct Forgotten {
    /// See [`tombstone`].
    pub sessions: BTreeSet<String>,
    /// The copy keys of their events.
    pub history: BTreeSet<i64>,
    pub attempts: FormerAttempts,
    /// Some of `attempts.by_id_alone` have just been imported, so the stored attempts may be among them.
    pub has_unchecked_ids: bool,
}

/// Archives store this, so it must never change.
pub fn tombstone((source, session_id): (&str, &str)) -> String {
    hex::encode(sha256(&format!("{source}\n{session_id}")))
}

impl Forgotten {
    pub fn has(&self, session: (&str, &str)) -> bool {
        self.sessions.contains(&tombstone(session))
    }

    pub fn has_id(&self, id: &str) -> bool {
        id.len() <= LONGEST_ID && READERS.iter().any(|reader| self.has((reader.source().name, id)))
    }

    /// True if a forgotten id stands in quotes in `text`, which need not be valid JSON.
    pub fn is_quoted_in(&self, text: &str) -> bool {
        text.split('"').any(|piece| !piece.is_empty() && self.has_id(piece.trim_end_matches('\\')))
    }

    /// True if a file or folder in `path` is named after a forgotten session.
    pub fn is_named_in(&self, path: &str) -> bool {
        path.split(std::path::is_separator).any(|name| {
            let mut known_as = source::surroundings().filter_map(|it| it.known_as(Path::new(name), name));
            self.has_id(&source::stem(Path::new(name))) || known_as.any(|id| self.has_id(id))
        })
    }
}
