//! The events that a reader learns were taken back only after it has given them out.

use std::ops::Range;

use foldhash::HashMap;

use super::Event;

/// By fragment, ranges of positions.
#[derive(Default)]
pub struct TakenBack(HashMap<i64, Vec<Range<u32>>>);

impl TakenBack {
    pub fn add(&mut self, fragment: usize, positions: &[Range<u32>]) {
        let ranges = self.0.entry(fragment as i64).or_default();
        ranges.extend_from_slice(positions);
        ranges.sort_by_key(|range| range.start);
        // Each range then reaches as far as any before it, so only one need be looked at.
        (1..ranges.len()).for_each(|index| ranges[index].end = ranges[index].end.max(ranges[index - 1].end));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, fragment: i64, position: u32) -> bool {
        let ranges = self.0.get(&fragment).map_or(&[][..], Vec::as_slice);
        let started = &ranges[..ranges.partition_point(|range| range.start <= position)];
        started.last().is_some_and(|range| position < range.end)
    }

    /// The event's `taken_back`, in the light of these.
    pub fn flag_of(&self, event: &Event) -> Option<bool> {
        match event.fragment.zip(event.position) {
            Some((fragment, position)) if self.has(fragment, position as u32) => Some(true),
            _ => event.taken_back,
        }
    }
}
