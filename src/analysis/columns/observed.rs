//! All that is known of one session, as the columns' definitions see it.

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;

use super::family::Families;
use super::origins::{AllOrigins, SessionOrigins};
use crate::analysis::Needs;
use crate::analysis::behaviour::Cost;
use crate::analysis::behaviour::aspects::{Aspect, Aspects};
use crate::analysis::behaviour::family::FamilyBehaviour;
use crate::analysis::behaviour::follower::{Behaviour, Conversation};
use crate::analysis::behaviour::work::Work;
use crate::model::vocabulary::ending;
use crate::model::{Fact, FactSet, Source, Sparse, impl_empty};

/// What a column's definition can look at. What no needed column is made from is left empty.
pub struct Observed<'a> {
    pub row: usize,
    pub origins: SessionOrigins<'a>,
    pub own: &'a Behaviour,
    pub conversation: &'a Conversation,
    pub cost: Sparse<Cost>,
    pub attempt: Option<i64>,
    pub family_id: &'a str,
    /// Of a family of several sessions, and else of this one alone.
    shared_family: Option<&'a FamilyBehaviour>,
    own_family: Sparse<FamilyBehaviour>,
    pub split_events: i64,
    /// What its source records, which is nothing if only a later release knows that source.
    of_source: FactSet,
}

impl_empty!(Cost, FamilyBehaviour);

impl Observed<'_> {
    /// A run says how its attempts ended. A transcript only shows it.
    pub fn ending(&self) -> Option<&str> {
        let shown = self.own.ending.filter(|_| !self.source_records(Fact::Attempts));
        match self.origins.detail(|details| details.given.ending.as_deref()).or(shown.map(|ending| ending.name())) {
            None | Some(ending::COMPLETED) if self.submitted() == Some(false) => Some(ending::STOPPED),
            other => other,
        }
    }

    /// By its harness's own word, else by its last reply. A worker has nothing to submit.
    pub fn submitted(&self) -> Option<bool> {
        let is_attempt = self.source_records(Fact::Attempts) && !self.origins.most_trusted().is_child;
        self.origins.detail(|details| details.given.submitted).or(self.own.submitted).filter(|_| is_attempt)
    }

    /// It did if either the benchmark's report or its output says so.
    pub fn verifier_ran(&self) -> Option<bool> {
        self.origins.detail(|details| details.given.verifier_ran).max(self.conversation.verdict.verifier_ran)
    }

    /// The benchmark's tests that passed, and those that failed.
    pub fn tests(&self) -> Option<[i64; 2]> {
        self.origins.detail(|details| details.given.tests).or(self.conversation.verdict.tests)
    }

    /// Its work, unless a patch shows that it changed files and no edit was seen.
    pub fn seen_edits(&self) -> Option<&Work> {
        let work = &*self.conversation.work;
        (work.edits > 0 || self.conversation.verdict.patch.is_none_or(|patch| patch.files == 0)).then_some(work)
    }

    /// The model under test, else the one that wrote most tokens.
    pub fn model(&self) -> Option<&str> {
        self.origins.detail(|details| details.model.as_deref()).or(self.conversation.usage.main_model.as_deref())
    }

    pub fn family(&self) -> &FamilyBehaviour {
        self.shared_family.unwrap_or(&self.own_family)
    }

    pub fn source_records(&self, fact: Fact) -> bool {
        self.of_source.has(fact)
    }

    /// A session can lack what others of its source record.
    #[inline]
    pub fn records(&self, fact: Fact) -> bool {
        self.source_records(fact) && self.origins.most_trusted().details.as_ref().is_none_or(|own| !own.lacks(fact))
    }
}

/// What is known of every session, from which each one's [`Observed`] is made.
pub struct Observations<'a> {
    sessions: AllOrigins<'a>,
    behaviours: &'a [&'a Behaviour],
    /// What each source records, with the row after its last session.
    sources: Vec<(usize, FactSet)>,
    aspects: Aspects,
    /// These are empty unless they are needed.
    families: Option<&'a Families<'a>>,
    attempts: Vec<Option<i64>>,
    /// By the number of each family of several sessions.
    family_behaviours: HashMap<u32, FamilyBehaviour>,
}

impl<'a> Observations<'a> {
    pub fn new(
        sessions: AllOrigins<'a>,
        behaviours: &'a [&'a Behaviour],
        families: Option<&'a Families<'a>>,
        sources: &[&'static Source],
        needs: &Needs,
    ) -> Self {
        let (attempts, family_behaviours) = rayon::join(
            || if needs.has("attempt") { attempt_numbers(sessions, behaviours) } else { Vec::new() },
            || families.map(|families| family_behaviours(sessions, behaviours, families)).unwrap_or_default(),
        );
        let (mut ends, mut end) = (Vec::new(), 0);
        while end < sessions.len() {
            let (name, _) = sessions.of(end).key();
            end = sessions.end_of(name);
            let facts = sources.iter().filter(|source| source.name == name).flat_map(|source| source.facts);
            ends.push((end, facts.copied().collect()));
        }
        Self { sessions, behaviours, sources: ends, aspects: needs.aspects(), families, attempts, family_behaviours }
    }

    pub fn len(&self) -> usize {
        self.sessions.len()
    }

    #[inline]
    pub fn of(&self, row: usize) -> Observed<'_> {
        let (origins, own) = (self.sessions.of(row), self.behaviours[row]);
        let mut observed = Observed {
            row,
            origins,
            own,
            conversation: &own.conversation,
            cost: Sparse::default(),
            attempt: self.attempts.get(row).copied().flatten(),
            family_id: "",
            shared_family: None,
            own_family: Sparse::default(),
            split_events: 0,
            of_source: self.sources.iter().find(|(end, _)| row < *end).map(|(_, facts)| *facts).unwrap_or_default(),
        };
        if let Some(families) = self.families {
            let number = families.numbers[row];
            (observed.family_id, observed.split_events) = (families.ids[number as usize], families.split_events[row]);
            observed.shared_family = self.family_behaviours.get(&number);
            if observed.shared_family.is_none() {
                observed.own_family = of_members(&[row], self.sessions, self.behaviours).into();
            }
        }
        if self.aspects.has(Aspect::Spending) {
            let (is_worker, totals) = (observed.origins.most_trusted().is_child, observed.family().totals.as_deref());
            observed.cost = Cost::of(own, observed.model(), is_worker, totals).into();
        }
        observed
    }
}

/// A family's behaviour without its housekeeping agents.
fn of_members(rows: &[usize], sessions: AllOrigins, behaviours: &[&Behaviour]) -> FamilyBehaviour {
    let counted = rows.iter().filter(|row| !sessions.of(**row).most_trusted().housekeeping);
    FamilyBehaviour::of(counted.map(|row| (behaviours[*row], sessions.of(*row).most_trusted().is_child)))
}

fn family_behaviours(
    sessions: AllOrigins,
    behaviours: &[&Behaviour],
    families: &Families,
) -> HashMap<u32, FamilyBehaviour> {
    let family_of = |row: &usize| families.numbers[*row];
    let rows = (0..sessions.len()).sorted_by_key(family_of).collect_vec();
    let of_several = rows.par_chunk_by(|a, b| family_of(a) == family_of(b)).filter(|members| members.len() > 1);
    of_several.map(|members| (family_of(&members[0]), of_members(members, sessions, behaviours))).collect()
}

/// The source's own numbers, and else the order in time among a run's attempts at one task.
fn attempt_numbers(sessions: AllOrigins, behaviours: &[&Behaviour]) -> Vec<Option<i64>> {
    let (mut numbers, mut unnumbered) = (Vec::with_capacity(sessions.len()), Vec::new());
    let mut groups = HashMap::default();
    for (row, (session, behaviour)) in sessions.iter().zip(behaviours).enumerate() {
        numbers.push(session.of_attempt(|details| details.given.attempt));
        if let (Some(task), None) = (session.of_attempt(|details| details.task.as_deref()), numbers[row]) {
            let run = session.detail(|details| details.run.as_deref());
            let group = *groups.entry((session.key().0, run, task)).or_insert(row as u32);
            unnumbered.push((group, behaviour.activity.start().unwrap_or(i64::MAX), row as u32));
        }
    }
    unnumbered.par_sort_unstable();
    for attempts in unnumbered.chunk_by(|a, b| a.0 == b.0) {
        (1..).zip(attempts).for_each(|(number, (.., row))| numbers[*row as usize] = Some(number));
    }
    numbers
}
