//! All that is known of one session, as the columns' definitions see it.

use std::sync::LazyLock;

use itertools::Itertools;
use rayon::prelude::*;

use super::family::Families;
use super::origins::SessionOrigins;
use super::totals::{Totals, Usage};
use crate::analysis::behaviour::Cost;
use crate::analysis::behaviour::family::FamilyBehaviour;
use crate::analysis::behaviour::follower::{Behaviour, Conversation};
use crate::model::{Fact, Source};

/// What a column's definition can look at.
pub struct Observed<'a> {
    pub row: usize,
    pub origins: &'a SessionOrigins<'a>,
    pub own: &'a Behaviour,
    pub conversation: &'a Conversation,
    pub usage: Option<&'a Usage<'a>>,
    /// The model under test, else the one that wrote most tokens.
    pub model: Option<&'a str>,
    pub cost: Cost,
    pub attempt: Option<i64>,
    pub family_id: &'a str,
    pub family: &'a FamilyBehaviour,
    pub split_events: i64,
    /// Absent if only a later release knows it.
    source: Option<&'static Source>,
}

impl Observed<'_> {
    /// A run says how its attempts ended. A transcript only shows it.
    pub fn ending(&self) -> Option<&str> {
        let shown = self.conversation.talk.ending.filter(|_| !self.source_records(Fact::Attempts));
        self.origins.detail(|details| details.ending.as_deref()).or(shown)
    }

    pub fn source_records(&self, fact: Fact) -> bool {
        self.source.is_some_and(|source| source.records(fact))
    }

    /// A session can lack what others of its source record.
    pub fn records(&self, fact: Fact) -> bool {
        self.source_records(fact) && self.origins.most_trusted().details.as_ref().is_none_or(|own| !own.lacks(fact))
    }
}

/// What is known of every session, from which each one's [`Observed`] is made.
pub struct Observations<'a> {
    sessions: &'a [SessionOrigins<'a>],
    behaviours: &'a [Behaviour],
    totals: &'a Totals<'a>,
    families: &'a Families<'a>,
    sources: &'a [&'static Source],
    attempts: Vec<Option<i64>>,
    family_behaviours: Vec<FamilyBehaviour>,
}

impl<'a> Observations<'a> {
    pub fn new(
        sessions: &'a [SessionOrigins<'a>],
        behaviours: &'a [Behaviour],
        totals: &'a Totals<'a>,
        families: &'a Families<'a>,
        sources: &'a [&'static Source],
    ) -> Self {
        let (attempts, family_behaviours) =
            rayon::join(|| attempt_numbers(sessions, behaviours), || family_behaviours(sessions, behaviours, families));
        Self { sessions, behaviours, totals, families, sources, attempts, family_behaviours }
    }

    pub fn of(&self, row: usize) -> Observed<'_> {
        static NONE: LazyLock<Conversation> = LazyLock::new(Conversation::default);
        let (origins, own, number) = (&self.sessions[row], &self.behaviours[row], self.families.numbers[row] as usize);
        let (conversation, family) = (own.conversation.as_deref().unwrap_or(&NONE), &self.family_behaviours[number]);
        let usage = self.totals.usage(row);
        let model = origins.detail(|details| details.model.as_deref()).or_else(|| usage?.model);
        Observed {
            row,
            origins,
            own,
            conversation,
            usage,
            model,
            cost: Cost::of(conversation, model, origins.most_trusted().is_child, family.totals.as_deref()),
            attempt: self.attempts[row],
            family_id: self.families.ids[number],
            family,
            split_events: self.families.split_events[row],
            source: self.sources.iter().copied().find(|source| source.name == origins.key().0),
        }
    }
}

/// By family, its behaviour without its housekeeping agents.
fn family_behaviours(
    sessions: &[SessionOrigins],
    behaviours: &[Behaviour],
    families: &Families,
) -> Vec<FamilyBehaviour> {
    let family_of = |row: &usize| families.numbers[*row];
    let rows = (0..sessions.len()).sorted_by_key(family_of).collect_vec();
    let of_members = |members: &[usize]| {
        let counted = members.iter().filter(|row| !sessions[**row].most_trusted().housekeeping);
        FamilyBehaviour::of(counted.map(|row| (&behaviours[*row], sessions[*row].most_trusted().is_child)))
    };
    rows.par_chunk_by(|a, b| family_of(a) == family_of(b)).map(of_members).collect()
}

/// The source's own numbers, and else the order in time among a run's attempts at one task.
fn attempt_numbers(sessions: &[SessionOrigins], behaviours: &[Behaviour]) -> Vec<Option<i64>> {
    let (mut numbers, mut unnumbered) = (Vec::with_capacity(sessions.len()), Vec::new());
    for (row, (session, behaviour)) in sessions.iter().zip(behaviours).enumerate() {
        numbers.push(session.of_attempt(|details| details.attempt));
        if let (Some(task), None) = (session.of_attempt(|details| details.task.as_deref()), numbers[row]) {
            let run = session.detail(|details| details.run.as_deref());
            unnumbered.push(((session.key().0, run, task), behaviour.activity.start().unwrap_or(i64::MAX), row));
        }
    }
    unnumbered.sort_unstable();
    for attempts in unnumbered.chunk_by(|a, b| a.0 == b.0) {
        (1..).zip(attempts).for_each(|(number, (.., row))| numbers[*row] = Some(number));
    }
    numbers
}
