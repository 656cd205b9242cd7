//! One reading of one attempt: a fragment that has an address.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::path::Path;

use foldhash::HashMap;

use crate::ingest::shard::{FragmentRef, Shard, fragment, fragment_refs, fragments, fragments_mut, origins};
use crate::model::vocabulary::ending;
use crate::model::{Address, Details, Fragment, RunAddress, RunKind, identity_after};

#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    pub at: FragmentRef,
    pub fragment: &'a Fragment,
    pub details: &'a Details,
    pub address: &'a Address,
}

/// What the attempts of one run at one place have in common.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RunKey<'a> {
    pub source: &'a str,
    pub place: &'a str,
    pub name: &'a str,
    pub run_id: Option<i64>,
    pub overwritten: Option<u64>,
}

impl<'a> Attempt<'a> {
    pub fn at(shards: &'a [Shard], at: FragmentRef) -> Option<Self> {
        Self::of(fragment(shards, at), at)
    }

    pub fn of(fragment: &'a Fragment, at: FragmentRef) -> Option<Self> {
        let details = fragment.details.as_deref()?;
        Some(Self { at, fragment, details, address: details.address.as_ref()? })
    }

    pub fn run_key(&self) -> RunKey<'a> {
        let RunAddress { place, run_name, run_id, overwritten, .. } = &*self.address.run;
        let run_id = run_id.filter(|_| !self.is_trace());
        RunKey { source: &self.fragment.source, place, name: run_name, run_id, overwritten: *overwritten }
    }

    /// A trace is merged event by event, as a transcript is, so it has no editions and no copies.
    pub fn is_trace(&self) -> bool {
        self.address.run.kind == RunKind::Trace
    }

    /// The folder that its place is in.
    pub fn folder(&self) -> Cow<'a, str> {
        Path::new(&*self.address.run.place).parent().unwrap_or(Path::new("")).to_string_lossy()
    }

    pub fn key(&self) -> Option<&'a str> {
        self.address.key.as_deref().or_else(|| self.fragment.key_in_id())
    }

    /// Its task as its source names it.
    pub fn given_task(&self) -> Option<&'a str> {
        self.address.local_task.as_ref().map(|task| &*task.id).or(self.details.task.as_deref())
    }

    /// The model under test, where that stays the same when the file is renamed.
    pub fn model(&self) -> Option<&'a str> {
        self.details.model.as_deref().filter(|_| !self.address.run.model_is_from_name)
    }

    /// A digest of who tried what. It stays the same when the attempt grows, moves or is scored again.
    pub fn subject(&self) -> i64 {
        // The prompt is all that tells one row without a key from another.
        let prompt = if self.key().is_none() { self.address.prompt_digest } else { 0 };
        let labels = [Some(&*self.fragment.source), self.key(), self.given_task(), self.model()];
        identity_after(prompt, &labels.map(Option::unwrap_or_default))
    }

    /// Equal for two readings of one attempt, whatever their scores.
    pub fn content(&self) -> (i64, i64) {
        (self.subject(), self.address.transcript_digest)
    }

    /// Its score and its own flag, in a form that can be sorted and hashed.
    pub fn grade(&self) -> (Option<u64>, Option<bool>) {
        (self.details.score.map(f64::to_bits), self.details.verdict)
    }

    /// False while it is still running, and where its record is damaged.
    pub fn has_ended(&self) -> bool {
        self.fragment.extras.malformed == 0
            && (self.details.score.is_some() || !self.details.ended_as(ending::INTERRUPTED))
    }

    /// Higher for a later try at one key.
    pub fn try_rank(&self) -> i64 {
        self.fragment.snapshot_rank.unwrap_or(0)
    }
}

pub fn attempts<'a>(shards: &'a [Shard]) -> impl Iterator<Item = Attempt<'a>> {
    fragment_refs(shards).filter_map(|at| Attempt::at(shards, at))
}

/// Gives the time at which an attempt's files were written. Few runs need it, so it is looked up on first use.
pub fn write_times<'a>(shards: &'a [Shard]) -> impl Fn(&Attempt) -> Option<u64> + 'a {
    let times: LazyCell<HashMap<_, _>, _> =
        LazyCell::new(|| origins(shards).map(|origin| (origin.key(), origin.written_ns)).collect());
    move |attempt| times.get(&attempt.fragment.origin_key()).copied()
}

pub fn has_attempts(shards: &[Shard]) -> bool {
    fragments(shards).any(|fragment| fragment.address().is_some())
}

/// Notes that an archive has these attempts already.
pub fn mark_stored(shards: &mut [Shard]) {
    fragments_mut(shards).filter_map(Fragment::address_mut).for_each(|address| address.is_stored = true);
}

/// An attempt's fragment, and then those of its workers, which a reader opens directly after it.
pub fn with_workers<'a>(shards: &'a mut [Shard], (shard, index): FragmentRef) -> &'a mut [Fragment] {
    let rest = &mut shards[shard as usize].fragments[index as usize..];
    let is_worker = |other: &&Fragment| other.is_child && other.address().is_none() && other.origin == rest[0].origin;
    let workers = rest[1..].iter().take_while(is_worker).count();
    &mut rest[..=workers]
}

pub fn remove(shards: &mut [Shard], at: FragmentRef) {
    with_workers(shards, at).iter_mut().for_each(|fragment| fragment.is_removed = true);
}
