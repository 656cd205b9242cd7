//! Finds the turns that the user took back.
//!
//! An older rollout says so in an event. A paginated one stays as it is, and a new file says how much of it stands.

use std::collections::BTreeMap;

use super::header::rollout_in_name;
use crate::json::Json;
use crate::source::input::lines::find_in;
use crate::source::sink::SessionRef;
use crate::source::{Context, Input, Sink, file_name};

pub struct Rewinds {
    session: SessionRef,
    /// The position of each typed prompt that still stands.
    prompts: Vec<u32>,
    /// Each ordinal that still stands, with the position that the session had reached.
    ordinals: Vec<(i64, u32)>,
}

impl Rewinds {
    pub fn new(session: SessionRef) -> Self {
        Self { session, prompts: Vec::new(), ordinals: Vec::new() }
    }

    pub fn saw_prompt(&mut self, sink: &Sink) {
        self.prompts.push(sink.position(self.session));
    }

    pub fn saw_ordinal(&mut self, sink: &Sink, ordinal: i64) {
        self.ordinals.push((ordinal, sink.position(self.session)));
    }

    pub fn drop_last_turns(&mut self, sink: &mut Sink, turns: usize) {
        let dropped = self.prompts.split_off(self.prompts.len().saturating_sub(turns));
        self.take_back_from(sink, dropped.first().copied());
    }

    pub fn drop_from_ordinal(&mut self, sink: &mut Sink, end: i64) {
        let dropped = self.ordinals.split_off(self.ordinals.partition_point(|(ordinal, _)| *ordinal < end));
        self.take_back_from(sink, dropped.first().map(|(_, position)| *position));
    }

    fn take_back_from(&self, sink: &mut Sink, start: Option<u32>) {
        let positions = start.map(|start| start..sink.position(self.session));
        sink.take_back(self.session, positions.as_slice());
    }
}

/// The rollout that a file goes on from, and the first of its ordinals that is left behind.
pub fn history_base(header: Json) -> Option<(String, i64)> {
    let [rollout, end] = header.get("history_base").pick(["thread_id", "end_ordinal_exclusive"]);
    Some((rollout.filled()?.into(), end.integer()?))
}

/// The first ordinal of this file that the thread's later files have left behind.
pub fn abandoned_from(sink: &mut Sink, thread_id: &str, input: &Input, context: &Context) -> Option<i64> {
    let rollout_of = |input: &Input| rollout_in_name(&file_name(input.named_path())).map(str::to_owned);
    let own = rollout_of(input).unwrap_or(thread_id.into());
    let mut files: BTreeMap<String, &Input> =
        context.captures_named(thread_id, sink).iter().filter_map(|file| Some((rollout_of(file)?, file))).collect();
    // Rollout ids sort by the time they were made, so the last one is the live one.
    let mut rollout = files.keys().rfind(|id| *id != thread_id)?.clone();
    let mut standing: Option<i64> = None;
    while rollout != own {
        // Past a file that is missing, no more can be known.
        let Some(file) = files.remove(&rollout) else { break };
        let base = find_in(file, sink.limits, |line| Some(history_base(Json::embedded(line).get("payload")))).flatten();
        match base {
            // The live history starts without this file.
            None if rollout == thread_id => return Some(0),
            None => break,
            Some((earlier, end)) => (rollout, standing) = (earlier, Some(end.min(standing.unwrap_or(end)))),
        }
    }
    standing
}
