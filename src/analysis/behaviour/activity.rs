//! The time that a session was active, without its long pauses.

use serde::{Deserialize, Serialize};

use crate::model::Event;
use crate::model::vocabulary::{SESSION_CREATED, STATE, TURN};

/// Two events further apart than five minutes have a pause between them.
const LONGEST_GAP_MICROS: i64 = 5 * 60 * 1_000_000;

/// Stretches of time without a pause. The order in which times are added changes nothing.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    /// Apart from the others, since most sessions have only one.
    current: Option<(i64, i64)>,
    others: Vec<(i64, i64)>,
    /// The events with a time, but for those that only say when an attempt started and ended.
    timed_steps: u32,
    /// The events without one, but for notes of the harness's state.
    untimed_steps: u32,
    has_reply: bool,
}

impl Activity {
    #[inline]
    pub fn push(&mut self, event: &Event) {
        if let Some(time) = event.timestamp {
            self.add(time);
        }
        match event.timestamp {
            Some(_) => self.timed_steps += u32::from(!event.is(SESSION_CREATED) && !event.is(TURN)),
            None => self.untimed_steps += u32::from(event.event_type != Some(STATE)),
        }
        self.has_reply |= event.reply.is_some();
    }

    #[inline]
    fn add(&mut self, time: i64) {
        match &mut self.current {
            Some((start, end)) if (*start - LONGEST_GAP_MICROS..=*end + LONGEST_GAP_MICROS).contains(&time) => {
                (*start, *end) = (time.min(*start), time.max(*end));
            }
            current => self.others.extend(current.replace((time, time))),
        }
    }

    /// Time in which both were active then counts once.
    pub fn include(&mut self, other: &Self) {
        self.timed_steps += other.timed_steps;
        self.untimed_steps += other.untimed_steps;
        self.has_reply |= other.has_reply;
        self.others.extend(&other.others);
        if let Some(stretch) = other.current {
            self.others.extend(self.current.replace(stretch));
        }
    }

    pub fn start(&self) -> Option<i64> {
        self.current.iter().chain(&self.others).map(|(start, _)| *start).min()
    }

    pub fn end(&self) -> Option<i64> {
        self.current.iter().chain(&self.others).map(|(_, end)| *end).max()
    }

    /// Nothing if the times that were recorded cannot tell.
    pub fn millis(&self) -> Option<i64> {
        let (active, whole) = (self.micros_without_pauses()?, self.end()? - self.start()?);
        // A reply takes time, so one time on every step is only when the record was made.
        let is_one_stamp = whole == 0 && (self.untimed_steps > 0 || self.has_reply && self.timed_steps > 1);
        let may_have_worked_in_a_gap = active < whole && self.untimed_steps > self.timed_steps;
        (self.timed_steps > 0 && !is_one_stamp && !may_have_worked_in_a_gap).then_some(active / 1000)
    }

    fn micros_without_pauses(&self) -> Option<i64> {
        let (start, end) = self.current?;
        if self.others.is_empty() {
            return Some(end - start);
        }
        let mut stretches = [&self.others[..], &[(start, end)]].concat();
        stretches.sort_unstable();
        let (mut active, mut reached) = (0, stretches[0].0);
        for (start, end) in stretches {
            let from = if start - reached > LONGEST_GAP_MICROS { start } else { reached };
            active += (end - from).max(0);
            reached = reached.max(end);
        }
        Some(active)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_the_sum_of_the_short_gaps_in_any_order() {
        let mut dice = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut times: Vec<i64> = (0..dice.usize(1..20)).map(|_| dice.i64(0..60) * 60_000_000).collect();
            let mut halves = [Activity::default(), Activity::default()];
            times
                .iter()
                .for_each(|time| halves[dice.usize(0..2)].push(&Event { timestamp: Some(*time), ..Event::default() }));
            let [mut whole, other] = halves;
            whole.include(&other);
            times.sort_unstable();
            assert_eq!((whole.start(), whole.end()), (times.first().copied(), times.last().copied()));
            let gaps = times.windows(2).map(|pair| pair[1] - pair[0]);
            assert_eq!(whole.millis(), Some(gaps.filter(|gap| *gap <= LONGEST_GAP_MICROS).sum::<i64>() / 1000));
        }
    }
}
