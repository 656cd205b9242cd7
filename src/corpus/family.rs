//! One family, up close.

use std::collections::HashSet;
use std::io::Write;

use itertools::Itertools;

use super::Corpus;
use crate::analysis::findings::timeline::{self, Correspondence, Participant, Story, Timeline};
use crate::analysis::{Needs, SessionKey, Unit, find_member};
use crate::error::{Error, Result};
use crate::ingest::load::{KeptEvents, Loaded};
use crate::model::vocabulary::ARTIFACT;
use crate::model::{Event, Fact};
use crate::source;

/// A session together with its coordinator and that coordinator's other workers.
pub struct Family<'a> {
    corpus: &'a Corpus,
    events: &'a KeptEvents,
    /// The session that it was asked for by.
    named: SessionKey,
    participants: Vec<Participant>,
}

impl<'a> Family<'a> {
    pub(super) fn new(corpus: &'a Corpus, session: &str) -> Result<Self> {
        let loaded = corpus.reading_for(&Needs::family(session))?;
        Self::of(corpus, loaded, find_member(&loaded.tables.sessions, session, Unit::Family)?)
    }

    pub(crate) fn of(corpus: &'a Corpus, loaded: &'a Loaded, named: SessionKey) -> Result<Self> {
        let participants = timeline::participants(loaded.tables.family_of(&named))?;
        Ok(Self { corpus, events: loaded.events()?, named, participants })
    }

    /// Only the session that it was asked for by, and those that it spawned.
    pub(crate) fn below_named(mut self) -> Self {
        if self.named.session_id != self.named.family_id {
            let mut kept = HashSet::from([self.named.session_id.clone()]);
            // They are in order of their start, so a parent comes before its children.
            self.participants.retain(|member| {
                kept.extend(member.parent_id.iter().any(|id| kept.contains(id)).then(|| member.session_id.clone()));
                kept.contains(&member.session_id)
            });
        }
        self
    }

    /// Every prompt, reply, call and result, in order, with each worker's where it was spawned.
    pub fn timeline(&self, with_reasoning: bool) -> Result<Timeline> {
        let reader = source::reader_of(&self.named.source)?;
        self.with_events(|events| {
            Ok(Story::new(&self.participants, events).timeline(reader, with_reasoning, self.corpus.reading()))
        })
    }

    /// The mail between its sessions.
    pub fn mail(&self) -> Result<Correspondence> {
        self.with_events(|events| Ok(Story::new(&self.participants, events).mail(self.corpus.reading())))
    }

    /// The original JSON of a record of the named session, by the `seq` that the timeline gives.
    pub fn record(&self, seq: i64, with_reasoning: bool) -> Result<serde_json::Value> {
        let session_id = &self.named.session_id;
        let is_of_run = source::records(&self.named.source, Fact::Attempts);
        self.with_events(|events| {
            Story::new(&self.participants, events).record(session_id, seq, is_of_run, with_reasoning)
        })
    }

    /// Writes the verified bytes of an artifact, which is named by its id or a unique prefix of that.
    pub fn write_artifact(&self, artifact: &str, out: &mut dyn Write) -> Result<()> {
        let wanted = format!("sha256:{}", artifact.trim_start_matches("sha256:").to_lowercase());
        self.with_events(|events| {
            let ids = events.iter().filter(|event| event.is(ARTIFACT)).filter_map(|event| event.call_id);
            let id = ids.filter(|id| id.starts_with(&wanted)).unique().at_most_one().map_err(|_| {
                Error::input(format!("`{artifact}` matches several artifacts")).with_hint("give more of the id")
            })?;
            let store = self.events.found.path_of(events.iter().find_map(|event| event.file).unwrap_or_default());
            let has_none = || Error::input(format!("{} sessions have no artifacts", self.named.source));
            let live = source::reader_of(&self.named.source)?.live_store().ok_or_else(has_none)?;
            live.write_artifact(&store, id.unwrap_or(&wanted), out)
        })
    }

    fn with_events<T>(&self, mut look: impl FnMut(&[Event]) -> Result<T>) -> Result<T> {
        let key = |member: &Participant| SessionKey { session_id: member.session_id.clone(), ..self.named.clone() };
        let mut seen = None;
        self.events.for_each_group(&[self.participants.iter().map(key).collect()], |_, events| {
            seen = Some(look(events)?);
            Ok(())
        })?;
        seen.map_or_else(|| look(&[]), Ok)
    }
}
