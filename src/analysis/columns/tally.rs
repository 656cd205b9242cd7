//! Reduces events as they stream past, so that memory follows the number of sessions and not of events.

use foldhash::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::kinds::{Kind, KindNumber, Kinds};
use super::links::{Link, Links};
use crate::analysis::behaviour::aspects::{Aspect, Aspects};
use crate::analysis::behaviour::follower::{Behaviour, Follower};
use crate::analysis::behaviour::prices::Pricer;
use crate::analysis::providers::counter::{Counter, Match};
use crate::analysis::providers::counts::Count;
use crate::error::Result;
use crate::model::vocabulary::USUAL;
use crate::model::{Event, Fact, Source};

/// How many events a fragment has of each kind. The short sessions of a data set have few different ones.
pub type Mix = Vec<(KindNumber, u32)>;

/// A shard's events, reduced. An archive stores this beside each part.
#[derive(Default, Serialize, Deserialize)]
pub struct Tallied {
    pub kinds: Vec<Kind>,
    pub mixes: Vec<Mix>,
    /// Fragments, each with the number of its mix. One whose events did not come together has several.
    pub counts: Vec<(u32, u32)>,
    /// Sorted by id.
    pub links: Vec<Link>,
    /// By fragment. Those at the end that have no events are left out.
    pub behaviours: Vec<Behaviour>,
    /// For each of the question's own counts, the events that it has found.
    #[serde(skip)]
    pub matches: Vec<Vec<Match>>,
}

impl Tallied {
    /// Forgets the other fragments.
    pub fn retain(&mut self, stays: impl Fn(u32) -> bool) {
        self.counts.retain(|(fragment, _)| stays(*fragment));
        self.links.retain(|link| stays(link.holder));
        self.matches.iter_mut().for_each(|matches| matches.retain(|(fragment, _)| stays(*fragment)));
    }
}

pub struct Tally {
    aspects: Aspects,
    linking_sources: Vec<&'static str>,
    pricer: Pricer,
    kinds: Kinds,
    counters: Vec<Counter>,
    links: Links,
    /// The fragment of the latest event, and the others that may have more events.
    current: Box<Open>,
    parked: HashMap<u32, Box<Open>>,
    closed: Closed,
}

/// What is known of the fragments that have ended.
#[derive(Default)]
struct Closed {
    tallied: Tallied,
    mixes: HashMap<Counts, u32>,
}

/// A [`Mix`] while it is counted.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Counts {
    /// By their numbers, the events of the [`USUAL`] kinds.
    usual: [u32; USUAL.len()],
    others: Mix,
}

impl Counts {
    #[inline]
    fn add(&mut self, kind: KindNumber) {
        if let Some(events) = self.usual.get_mut(kind as usize) {
            *events += 1;
            return;
        }
        // A source can make up any number of kinds, so only so many are searched.
        match self.others.iter_mut().rev().take(64).find(|(known, _)| *known == kind) {
            Some((_, events)) => *events += 1,
            None => self.others.push((kind, 1)),
        }
    }

    fn clear(&mut self) {
        self.usual.fill(0);
        self.others.clear();
    }

    fn into_mix(self) -> Mix {
        (0..).zip(self.usual).filter(|(_, events)| *events > 0).chain(self.others).collect()
    }
}

/// What is known so far of a fragment that is being read.
#[derive(Default)]
struct Open {
    fragment: u32,
    follower: Follower,
    counts: Counts,
}

impl Tally {
    pub fn new(aspects: Aspects, counts: &[Count], sources: Vec<&'static Source>, pricer: Pricer) -> Result<Self> {
        let linking = sources.iter().filter(|source| aspects.has(Aspect::Links) && source.records(Fact::SharedIds));
        Ok(Self {
            aspects,
            linking_sources: linking.map(|source| source.name).collect(),
            pricer,
            kinds: Kinds::new(),
            counters: counts.iter().map(Counter::new).collect::<Result<_>>()?,
            links: Links::new(),
            current: Box::default(),
            parked: HashMap::default(),
            closed: Closed::default(),
        })
    }

    #[inline(always)]
    pub fn push(&mut self, event: &Event) -> Result<()> {
        let fragment = event.fragment.unwrap_or(0) as u32;
        if fragment != self.current.fragment {
            self.turn_to(fragment);
        }
        let open = &mut *self.current;
        open.follower.push(event, self.aspects, &mut self.pricer);
        if self.aspects.has(Aspect::Kinds) || !self.counters.is_empty() {
            let kind = self.kinds.number_of(event);
            if self.aspects.has(Aspect::Kinds) {
                open.counts.add(kind);
            }
            for counter in &mut self.counters {
                counter.push(event, kind, &self.kinds)?;
            }
        }
        if self.linking_sources.iter().any(|source| event.source == Some(source)) {
            self.links.push(event, fragment);
        }
        Ok(())
    }

    /// For each of the [`USUAL`] kinds, whether [`Self::count`] learns all that [`Self::push`] would.
    pub fn only_counted(&mut self) -> Result<[bool; USUAL.len()]> {
        let mut only_counted = [self.aspects.are_only_tallied() && self.linking_sources.is_empty(); USUAL.len()];
        for (kind, is_enough) in (0..).zip(&mut only_counted).filter(|(_, is_enough)| **is_enough) {
            for counter in &mut self.counters {
                *is_enough &= !counter.may_count(kind, &self.kinds)?;
            }
        }
        Ok(only_counted)
    }

    #[inline(always)]
    pub fn count(&mut self, fragment: u32, kind: KindNumber, own_reply: Option<i64>) {
        if fragment != self.current.fragment {
            self.turn_to(fragment);
        }
        self.current.follower.count(own_reply);
        if self.aspects.has(Aspect::Kinds) {
            self.current.counts.add(kind);
        }
    }

    fn turn_to(&mut self, fragment: u32) {
        let parked = if self.parked.is_empty() { None } else { self.parked.remove(&fragment) };
        if parked.is_some() || !self.current.follower.is_empty() {
            let left = std::mem::replace(&mut self.current, parked.unwrap_or_default());
            self.parked.extend((!left.follower.is_empty()).then_some((left.fragment, left)));
        }
        self.current.fragment = fragment;
    }

    /// Makes room for so many more fragments.
    pub fn reserve(&mut self, fragments: usize) {
        self.closed.tallied.behaviours.reserve(fragments);
        self.closed.tallied.counts.reserve(fragments);
    }

    /// Says that the latest event was the last of its fragment. If it was not, that session is followed again later.
    pub fn end_fragment(&mut self) {
        self.current.close(&mut self.closed, &mut self.pricer);
    }

    /// Says that no fragment so far will have another event.
    pub fn end_fragments(&mut self) {
        self.end_fragment();
        if !self.parked.is_empty() {
            let mut parked: Vec<_> = self.parked.drain().collect();
            parked.sort_unstable_by_key(|(fragment, _)| *fragment);
            parked.into_iter().for_each(|(_, mut open)| open.close(&mut self.closed, &mut self.pricer));
        }
    }

    pub fn finish(mut self) -> Result<Tallied> {
        self.end_fragments();
        let Tallied { mut counts, mut behaviours, .. } = self.closed.tallied;
        let mixes = self.closed.mixes.into_iter().sorted_unstable_by_key(|(_, number)| *number);
        let mixes = mixes.map(|(counts, _)| counts.into_mix()).collect();
        let links = self.links.finish();
        counts.shrink_to_fit();
        behaviours.shrink_to_fit();
        let matches = self.counters.into_iter().map(Counter::finish).collect::<Result<_>>()?;
        Ok(Tallied { kinds: self.kinds.all().to_vec(), mixes, counts, links, behaviours, matches })
    }
}

impl Open {
    /// Moves what it knows to `tallied`, and is then ready for another fragment.
    fn close(&mut self, Closed { tallied, mixes }: &mut Closed, pricer: &mut Pricer) {
        if self.follower.is_empty() {
            return;
        }
        let fragment = self.fragment;
        if self.counts != Counts::default() {
            let next = mixes.len() as u32;
            let mix =
                mixes.get(&self.counts).copied().unwrap_or_else(|| *mixes.entry(self.counts.clone()).or_insert(next));
            tallied.counts.push((fragment, mix));
            self.counts.clear();
        }
        let behaviours = &mut tallied.behaviours;
        behaviours.resize_with(behaviours.len().max(fragment as usize + 1), Behaviour::default);
        let (earlier, later) = (&mut behaviours[fragment as usize], self.follower.finish(pricer));
        *earlier = if earlier.events == 0 { later } else { Behaviour::disordered(earlier.events + later.events) };
    }
}
