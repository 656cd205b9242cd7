//! Finds the turns that were rewound. Records form a tree through `parentUuid`, and a rewind adds a second prompt
//! where there already is one.

use std::ops::Range;

use foldhash::HashMap;

use super::entry::Entry;
use crate::model::identity;

/// What a record is to the tree.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Typed,
    /// It is a prompt only if the model answers it. The rest are run by the harness.
    SlashCommand,
    Reply,
    /// A result or a compaction.
    Step,
    /// Harness text and bookkeeping. A prompt that hangs off it is taken to hang off what it follows.
    Aside,
}

#[derive(Clone, Copy)]
struct Node {
    turn: usize,
    /// The record that a prompt under this one really follows.
    anchor: i64,
    /// There is a prompt or a reply above it.
    is_in_conversation: bool,
}

struct Turn {
    parent: usize,
    anchor: Option<i64>,
    is_typed: bool,
    is_answered: bool,
    has_children: bool,
}

/// The anchor of a prompt whose `parentUuid` is null.
const START: i64 = 0;

pub struct Branches {
    nodes: HashMap<i64, Node>,
    /// The first holds whatever comes before any prompt.
    turns: Vec<Turn>,
    /// The position of the event at which each stretch of one turn starts.
    stretches: Vec<(u32, usize)>,
}

impl Branches {
    pub fn new() -> Self {
        let opening = Turn { parent: 0, anchor: None, is_typed: false, is_answered: false, has_children: false };
        Self { nodes: HashMap::default(), turns: vec![opening], stretches: vec![(0, 0)] }
    }

    /// Takes in a record whose events, if it has any, start at `position`.
    pub fn add(&mut self, entry: &Entry, role: Role, position: u32) {
        let parent_id = entry.parent_uuid.is_string().then(|| identity(&[entry.parent_uuid.tag()]));
        let parent = parent_id.and_then(|id| self.nodes.get(&id)).copied();
        // After a compaction or a lost line, the turn that was going on goes on.
        let current = self.stretches.last().map_or(0, |(_, turn)| *turn);
        let mut turn = parent.map_or(current, |parent| parent.turn);
        self.turns[turn].has_children |= parent.is_some();
        self.turns[turn].is_answered |= role == Role::Reply;
        if matches!(role, Role::Typed | Role::SlashCommand) {
            let is_first = entry.parent_uuid.raw() == Some("null");
            let anchor = parent.map(|parent| parent.anchor).or(parent_id).or(is_first.then_some(START));
            let has_sibling = || self.turns.iter().find(|other| other.anchor == anchor && anchor.is_some());
            let above = if parent.is_none() { has_sibling().map_or(turn, |sibling| sibling.parent) } else { turn };
            self.turns.push(Turn {
                parent: above,
                anchor,
                is_typed: role == Role::Typed,
                is_answered: false,
                has_children: false,
            });
            turn = self.turns.len() - 1;
        }
        if turn != current {
            self.stretches.push((position, turn));
        }
        if entry.uuid.is_string() {
            let id = identity(&[entry.uuid.tag()]);
            let is_aside = matches!(role, Role::Aside | Role::SlashCommand);
            let followed = parent.filter(|parent| is_aside && parent.is_in_conversation);
            let anchor = followed.map_or(id, |parent| parent.anchor);
            self.nodes.insert(id, Node { turn, anchor, is_in_conversation: !is_aside || followed.is_some() });
        }
    }

    /// The positions of the events that were taken back, of `events` in all.
    pub fn taken_back(&self, events: u32) -> Vec<Range<u32>> {
        // Of the prompts in one place, the one that survives has the latest prompt under it.
        let mut latest: Vec<usize> = (0..self.turns.len()).collect();
        for (index, turn) in self.turns.iter().enumerate().rev() {
            latest[turn.parent] = latest[turn.parent].max(latest[index]);
        }
        let mut survivors: HashMap<i64, usize> = HashMap::default();
        for (turn, latest) in self.turns.iter().zip(&latest) {
            if let Some(anchor) = turn.rival_anchor() {
                let survivor = survivors.entry(anchor).or_default();
                *survivor = (*survivor).max(*latest);
            }
        }
        let mut is_dropped = vec![false; self.turns.len()];
        for (index, turn) in self.turns.iter().enumerate() {
            let has_lost = turn.rival_anchor().is_some_and(|anchor| survivors[&anchor] > latest[index]);
            // Where no record names its parent, every prompt looks like a first one.
            let is_linked = turn.anchor != Some(START) || turn.has_children;
            is_dropped[index] = is_dropped[turn.parent] || has_lost && is_linked;
        }
        let ends = self.stretches.iter().skip(1).map(|(start, _)| *start).chain([events]);
        let dropped = self.stretches.iter().zip(ends).filter(|((_, turn), _)| is_dropped[*turn]);
        dropped.map(|((start, _), end)| *start..end).collect()
    }
}

impl Turn {
    /// Where it hangs, if it is a prompt that can take another's place.
    fn rival_anchor(&self) -> Option<i64> {
        self.anchor.filter(|_| self.is_typed || self.is_answered)
    }
}
