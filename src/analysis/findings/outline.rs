//! The few steps of a session that fit on a card.

use itertools::Itertools;
use serde::Serialize;

use super::steps::{ONE_LINE, Role};
use super::timeline::{Participant, Story};
use crate::model::Event;
use crate::wording::preview;

const MOST_STEPS: usize = 10;
const AT_EACH_END: usize = 2;

#[derive(Debug, Clone, Default, Serialize)]
pub struct Outline {
    pub steps: Vec<Line>,
    /// How many entries the whole timeline has.
    pub entries: usize,
}

#[derive(Debug, Clone, Serialize)]
pub struct Line {
    kind: &'static str,
    text: String,
    is_trouble: bool,
}

impl Outline {
    /// Keeps how it began and ended, then what went wrong, and then edits and replies before plain calls.
    pub fn new(session_id: &str, parent_id: Option<String>, events: &[Event]) -> Self {
        let mut all = Story::new(&[Participant::alone(session_id, parent_id)], events).entries(false);
        let entries = all.len();
        all.retain(|entry| entry.is_trouble || entry.role != Role::Harness && entry.kind != "result");
        let is_between = |place: usize| place >= AT_EACH_END && place + AT_EACH_END < all.len();
        let by_worth = all.iter().enumerate();
        let by_worth =
            by_worth.sorted_by_key(|(place, entry)| (is_between(*place), !entry.is_trouble, entry.role == Role::Call));
        let steps = by_worth.take(MOST_STEPS).sorted_by_key(|(place, _)| *place).map(|(_, entry)| Line {
            kind: entry.kind,
            text: preview(&entry.text, ONE_LINE),
            is_trouble: entry.is_trouble,
        });
        Self { steps: steps.collect(), entries }
    }
}
