//! Finds where the history copied into a fork or a worker ends and its own records begin.

use foldhash::HashSet;

use super::header;
use super::item::{Envelope, Item};
use super::prompts::typed_text;
use crate::json::Json;
use crate::model::identity;
use crate::source::input::lines::find_in;
use crate::source::{Context, Input, Limits, Sink};

/// With no turn ids and no parent to compare with, a prompt this long after the fork was made is its own.
const COPYING_MICROS: i64 = 2_000_000;

#[derive(PartialEq)]
enum Phase {
    /// Nothing need be replayed, so records are its own until one shows otherwise.
    Undecided,
    Replaying,
    Own,
}

pub struct Replay<'a> {
    input: &'a Input,
    context: &'a Context<'a>,
    phase: Phase,
    thread_id: String,
    /// Empty if it names none.
    pub parent_id: String,
    /// It says that it is a fork. Other workers may replay too, but most do not.
    is_fork: bool,
    /// The threads whose headers may be in the copied history.
    ancestors: HashSet<String>,
    created: String,
    forked_at: Option<i64>,
    first_own_ordinal: Option<i64>,
    has_turn_ids: bool,
    has_records: bool,
}

impl<'a> Replay<'a> {
    pub fn new(
        header: Json,
        forked_at: Option<i64>,
        input: &'a Input,
        context: &'a Context<'a>,
        limits: Limits,
    ) -> Self {
        let [id, created, forked_from, start] =
            header.pick(["id", "timestamp", "forked_from_id", "subagent_history_start_ordinal"]);
        let parent_id = forked_from.or(header::spawner(header)).tag().to_owned();
        // A migration sets the start past the last record, though the work is the worker's own.
        let is_reached = |start: &i64| has_record(input, limits, |record| record.ordinal.integer() >= Some(*start));
        let first_own_ordinal = start.integer().filter(is_reached);
        Self {
            input,
            context,
            phase: if first_own_ordinal.is_some() { Phase::Replaying } else { Phase::Undecided },
            thread_id: id.tag().to_owned(),
            ancestors: HashSet::from_iter([parent_id.clone()]),
            parent_id,
            is_fork: forked_from.filled().is_some(),
            created: created.tag().to_owned(),
            forked_at,
            first_own_ordinal,
            has_turn_ids: false,
            has_records: false,
        }
    }

    /// True if another thread's header is part of the copied history, and not the start of a joined file.
    pub fn is_copied_header(&mut self, header: Json) -> bool {
        let [id, created, forked_from] = header.pick(["id", "timestamp", "forked_from_id"]);
        // The earliest forks do not name their parent, but its header comes straight after their own.
        let is_unnamed_parent = !self.has_records && created.is_string() && created.tag() < self.created.as_str();
        let is_copied = self.phase != Phase::Own && (self.ancestors.contains(id.tag()) || is_unnamed_parent);
        if is_copied {
            self.ancestors.extend([id, forked_from, header::spawner(header)].map(|id| id.tag().to_owned()));
            if self.parent_id.is_empty() {
                self.parent_id = id.tag().to_owned();
            }
            (self.phase, self.is_fork) = (Phase::Replaying, true);
        }
        is_copied
    }

    /// To be given every record after the first, in order.
    pub fn is_replayed(
        &mut self,
        sink: &mut Sink,
        layer: &str,
        item: &Item,
        ordinal: Option<i64>,
        time: Option<i64>,
    ) -> bool {
        self.has_records = true;
        if self.parent_id.is_empty() || ordinal.zip(self.first_own_ordinal).is_some_and(|(this, own)| this >= own) {
            self.phase = Phase::Own;
        }
        let is_replayed = match (layer, item.kind.tag()) {
            _ if self.phase == Phase::Own => return false,
            ("event_msg", "task_started") if item.turn_id.is_string() => Some(self.is_copied_turn(sink, item.turn_id)),
            ("event_msg", _) if !self.has_turn_ids && self.first_own_ordinal.is_none() => {
                typed_text(item).map(|prompt| self.is_copied_prompt(sink, &prompt, time))
            }
            ("response_item", _) if self.phase == Phase::Undecided && item.is_from_model() => Some(false),
            _ => None,
        };
        if let Some(is_replayed) = is_replayed {
            self.phase = if is_replayed { Phase::Replaying } else { Phase::Own };
        }
        self.phase == Phase::Replaying
    }

    fn is_copied_turn(&mut self, sink: &mut Sink, turn_id: Json) -> bool {
        self.has_turn_ids = true;
        // Turn and thread ids are UUIDv7, which sort by the time they were made.
        let is_v7 = |id: &str| id.len() == 36 && id.as_bytes()[14] == b'7';
        let is_older = turn_id.tag() <= self.thread_id.as_str();
        let is_ordered = is_v7(turn_id.tag()) && is_v7(&self.thread_id);
        let is_surely_own = is_ordered && !is_older;
        if self.first_own_ordinal.is_some() || is_surely_own && !self.is_fork {
            return !is_surely_own;
        }
        self.is_in_parent(sink, turn_id.tag()).unwrap_or(is_older && (self.is_fork || is_ordered))
    }

    /// For a prompt that no `task_started` came before.
    fn is_copied_prompt(&self, sink: &mut Sink, prompt: &str, time: Option<i64>) -> bool {
        // A fork of the last few turns opens in this way, where a turn of its own would have been started.
        let starts_turns =
            || has_record(self.input, sink.limits, |record| record.payload.get("type").tag() == "task_started");
        if self.phase == Phase::Undecided {
            return starts_turns() && self.is_in_parent(sink, prompt) != Some(false);
        }
        let is_soon = time.zip(self.forked_at).is_none_or(|(time, forked_at)| time - forked_at < COPYING_MICROS);
        self.is_in_parent(sink, prompt).unwrap_or(is_soon)
    }

    /// Unknown if the parent's file is not among the inputs.
    fn is_in_parent(&self, sink: &mut Sink, landmark: &str) -> Option<bool> {
        let rollouts = self.context.captures_named(&self.parent_id, sink);
        let landmarks = self.context.related.landmarks(&self.parent_id, || landmarks(rollouts, sink.limits))?;
        Some(landmarks.contains(&identity(&[landmark])))
    }
}

/// Looks ahead in the file.
fn has_record(input: &Input, limits: Limits, test: impl Fn(&Envelope) -> bool) -> bool {
    find_in(input, limits, |line| test(&Envelope::from(Json::embedded(line))).then_some(())).is_some()
}

/// Reads a thread's rollouts for their turn ids and prompts.
fn landmarks(rollouts: &[Input], limits: Limits) -> Option<HashSet<i64>> {
    let mut found = HashSet::default();
    for input in rollouts {
        find_in(input, limits, |line| {
            if ["task_started", "user_message", "UserMessage"].iter().any(|word| line.contains(word)) {
                let item = Item::from(Json::embedded(line).get("payload"));
                let turn_id = (item.kind.tag() == "task_started").then(|| item.turn_id.tag().into());
                found.extend(turn_id.or_else(|| typed_text(&item)).map(|landmark| identity(&[&landmark])));
            }
            None::<()>
        });
    }
    (!rollouts.is_empty()).then_some(found)
}
