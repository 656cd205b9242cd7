//! A family's story in order: every prompt, reply, call and result, and what was handed out and reviewed.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use polars::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::original::original_of;
use super::steps::{self, ONE_LINE, Role, Step};
use super::story_order::in_story_order;
use super::workers::Workers;
use crate::analysis::frame::{FrameExt, columns};
use crate::error::{Error, Result};
use crate::model::vocabulary::*;
use crate::model::{Event, Reading, time};
use crate::source::Reader;
use crate::wording::preview;

/// A session of a family.
#[derive(Debug, Serialize, Deserialize, Clone)]
#[non_exhaustive]
pub struct Participant {
    /// Its id.
    pub session_id: String,
    /// Its title or task.
    pub name: Option<String>,
    /// The session that spawned it.
    pub parent_id: Option<String>,
    /// The parent's call that started it.
    pub spawn_call_id: Option<String>,
    /// Its type.
    pub session_type: String,
    /// Its score, if it is an attempt.
    pub score: Option<f64>,
    /// How that attempt came out.
    pub outcome: Option<String>,
    /// The harness ran it for its own ends.
    pub housekeeping: bool,
}

impl Participant {
    /// For a story of one session, without the rest of its family.
    pub(crate) fn alone(session_id: &str, parent_id: Option<String>) -> Self {
        let (session_id, session_type) = (session_id.into(), String::new());
        Self {
            session_id,
            name: None,
            parent_id,
            spawn_call_id: None,
            session_type,
            score: None,
            outcome: None,
            housekeeping: false,
        }
    }
}

/// One step of a timeline.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Entry {
    /// The session that it happened in.
    pub session_id: String,
    /// The number that `--seq` takes. A record outside the transcript has a key and no number.
    pub seq: Option<i64>,
    /// Its key, if it was read from a database.
    pub record_key: Option<String>,
    /// Its time, as RFC 3339.
    pub timestamp: Option<String>,
    /// How many spawns lie between the root and this session.
    pub depth: usize,
    /// What it is, such as `user`, `call`, `result`, `spawn` or `final answer`.
    pub kind: &'static str,
    /// The tool, for a call; the scorer, for a grade.
    pub tool: Option<String>,
    /// What was said, or a call's arguments. For a result or an event, one line about it.
    pub text: String,
    /// What a tool printed.
    pub output: Option<String>,
    /// Something went wrong in it.
    #[serde(rename = "failed")]
    pub is_trouble: bool,
    #[serde(skip)]
    pub(crate) role: Role,
    #[serde(skip)]
    pub(crate) is_diff: bool,
    #[serde(skip)]
    pub(crate) has_media: bool,
    /// The `seq` of its event, which evidence goes by.
    #[serde(skip)]
    pub(crate) event: Option<i64>,
}

impl Entry {
    /// What stands beside its kind, and the text that goes under it.
    pub(crate) fn caption_and_text(&self) -> (String, &str) {
        let (caption, text) = match self.role {
            Role::Result | Role::Event => (self.text.as_str(), self.output.as_deref().unwrap_or_default()),
            _ => (self.tool.as_deref().unwrap_or_default(), self.text.as_str()),
        };
        let media =
            if self.has_media { " (with an image, other media or encrypted text, which is not shown)" } else { "" };
        (format!("{caption}{media}").trim().into(), text.trim_end().trim_start_matches(['\r', '\n']))
    }
}

/// A message from one session to another.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Mail {
    /// Its id, where the source has one.
    pub id: String,
    /// The sender.
    pub from: Option<String>,
    /// The recipient.
    pub to: Option<String>,
    /// What it is, such as `request` or `reply`.
    pub class: Option<String>,
    /// When it was sent, as RFC 3339.
    pub timestamp: Option<String>,
    /// `queued` or `admitted`.
    pub state: String,
    /// The start of its text.
    pub text: String,
    /// The mail that it answers.
    pub reply_to: Option<String>,
    /// What the recipient did first after the mail was admitted.
    pub next_action: Option<Entry>,
}

/// What happened in a family, with each worker's story told where it was spawned.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Timeline {
    /// The family's sessions, its head first.
    pub sessions: Vec<Participant>,
    /// The steps, in order.
    #[serde(rename = "timeline")]
    pub entries: Vec<Entry>,
    /// False if no message or call was recorded.
    pub has_transcript: bool,
    /// It goes on from another session's history, which is not among its steps.
    pub has_inherited: bool,
    /// Some reasoning is left out.
    #[serde(skip)]
    pub(crate) hides_reasoning: bool,
    /// A report gives every text whole. Otherwise it clips the long ones.
    #[serde(skip)]
    pub is_full: bool,
    #[serde(flatten)]
    pub(crate) reading: Reading,
}

/// The mail between a family's sessions.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Correspondence {
    /// The family's sessions, its head first.
    pub sessions: Vec<Participant>,
    /// In the order it was sent, except that a reply follows its request.
    pub mail: Vec<Mail>,
    #[serde(flatten)]
    pub(crate) reading: Reading,
}

/// A family's sessions, its head first, and their events in order.
pub struct Story<'a> {
    participants: &'a [Participant],
    events: BTreeMap<&'a str, &'a [Event<'a>]>,
}

pub fn participants(members: LazyFrame) -> Result<Vec<Participant>> {
    let listed = columns([
        "session_id",
        "name",
        "parent_id",
        "spawn_call_id",
        "session_type",
        "score",
        "outcome",
        "housekeeping",
    ]);
    members
        .with_column(col("session_id").eq(col("family_id")).alias("is_head"))
        .order_by(&["-is_head", "start_time"])
        .select(listed)
        .records()
}

/// The number by which a user asks for a record: the source's own, in a session whose records have them.
fn numbering(session: &[Event]) -> fn(&Event) -> Option<i64> {
    if session.iter().any(|event| event.sequence.is_some()) { |event| event.sequence } else { |event| event.seq }
}

impl<'a> Story<'a> {
    pub fn new(participants: &'a [Participant], events: &'a [Event<'a>]) -> Self {
        let sessions = events.chunk_by(|a, b| a.session_id == b.session_id);
        Self {
            participants,
            events: sessions.map(|events| (events[0].session_id.unwrap_or_default(), events)).collect(),
        }
    }

    fn all(&self) -> impl Iterator<Item = &'a Event<'a>> {
        self.events.values().copied().flatten()
    }

    fn events_of(&self, session_id: &str) -> &'a [Event<'a>] {
        self.events.get(session_id).copied().unwrap_or_default()
    }

    pub fn timeline(&self, reader: &dyn Reader, with_reasoning: bool, reading: Reading) -> Timeline {
        let (sessions, entries) = (self.participants.to_vec(), self.entries(with_reasoning));
        let hides_reasoning = !with_reasoning && self.all().any(|event| event.is(REASONING) && event.text.is_some());
        let head = self.participants.first().map_or(&[][..], |head| self.events_of(&head.session_id));
        let first = head.iter().find(|event| event.is(USER_MESSAGE));
        let has_inherited = reader.payloads().briefing(head).has_inherited(first);
        let has_transcript = self.has_transcript();
        Timeline { sessions, entries, has_transcript, has_inherited, hides_reasoning, is_full: false, reading }
    }

    pub fn has_transcript(&self) -> bool {
        self.all().any(|event| matches!(event.event_type, Some(MESSAGE | TOOL)))
    }

    pub fn entries(&self, with_reasoning: bool) -> Vec<Entry> {
        let mut workers = Workers::default();
        for Participant { session_id, spawn_call_id, session_type, .. } in self.participants {
            workers.add(
                session_id,
                spawn_call_id.as_deref(),
                self.events_of(session_id).first(),
                session_type == "worker",
            );
        }
        let children = self.participants.iter().filter(|participant| participant.parent_id.is_some());
        let children = children.map(|child| child.session_id.as_str()).collect();
        let (told, entries) = Default::default();
        let mut walk = Walk { family: self, with_reasoning, workers, children, told, entries };
        // Sessions that no spawn points to follow the root.
        for participant in self.participants.iter().sorted_by_key(|participant| participant.housekeeping) {
            walk.tell(&participant.session_id, usize::from(!walk.told.is_empty()));
        }
        // A verifier has the last word, wherever its source keeps that.
        walk.entries.sort_by_key(|entry| entry.role == Role::Verifier);
        walk.entries
    }

    /// The original JSON of a session's record, by the number that the timeline shows.
    pub fn record(&self, session_id: &str, wanted: i64, is_of_run: bool, with_reasoning: bool) -> Result<Value> {
        let events = self.events_of(session_id);
        let number = numbering(events);
        let event = events.iter().find(|event| number(event) == Some(wanted));
        event.and_then(|event| original_of(event, self.all(), is_of_run, with_reasoning)).ok_or_else(|| {
            let last = events.iter().filter_map(number).max().unwrap_or(0);
            Error::input(format!("session {session_id} has no record {wanted}"))
                .with_hint(format!("its records are numbered up to {last}"))
        })
    }

    pub fn mail(&self, reading: Reading) -> Correspondence {
        let sent = self.all().filter(|event| event.is(MAIL_SENT)).sorted_by_key(|event| event.timestamp).collect_vec();
        let places: HashMap<_, usize> =
            sent.iter().enumerate().rev().map(|(place, mail)| (mail.call_id, place)).collect();
        let position = |id| places.get(&id).copied();
        let deliveries = self.events.values().flat_map(|events| deliveries(events)).collect_vec();
        let admitted = deliveries.iter().rev().filter(|delivery| delivery.event.sequence.is_some());
        let admissions: HashMap<_, _> = admitted.map(|it| ((it.event.session_id, it.event.call_id), it)).collect();
        let threaded = sent.iter().sorted_by_cached_key(|mail| position(mail.reply_to).or(position(mail.call_id)));
        let describe = |mail: &&Event<'a>| {
            let admission = admissions.get(&(mail.peer_id, mail.call_id)).copied();
            describe_mail(mail, mail.status.unwrap_or(status::QUEUED), admission)
        };
        let mut mail = threaded.map(describe).collect_vec();
        // Some sources record only a mail's arrival.
        for delivery in deliveries.iter().filter(|delivery| delivery.event.text.is_some()) {
            let event = delivery.event;
            let arrival = Event { sender_id: event.detail, peer_id: event.session_id, ..*event };
            mail.push(describe_mail(&arrival, status::ADMITTED, Some(delivery)));
        }
        Correspondence { sessions: self.participants.to_vec(), mail, reading }
    }
}

/// A mail's arrival, with what its recipient did first after it.
struct Delivery<'a> {
    event: &'a Event<'a>,
    next: Option<&'a Event<'a>>,
    number: fn(&Event) -> Option<i64>,
}

fn deliveries<'a>(session: &'a [Event<'a>]) -> Vec<Delivery<'a>> {
    let (number, mut next, mut deliveries) = (numbering(session), None, Vec::new());
    for event in session.iter().rev() {
        if event.is(TOOL_CALL) || event.is(ASSISTANT_MESSAGE) {
            next = Some(event);
        } else if event.is(MAIL_DELIVERED) {
            deliveries.push(Delivery { event, next, number });
        }
    }
    deliveries.reverse();
    deliveries
}

fn describe_mail(mail: &Event, state: &str, delivery: Option<&Delivery>) -> Mail {
    let next_action = delivery.and_then(|delivery| {
        let next = delivery.next?;
        let (kind, lead) = next.tool.map_or(("update", String::new()), |tool| ("tool call", format!("{tool} ")));
        let start = preview(&(lead + next.text.unwrap_or_default()), ONE_LINE);
        Some(entry(next, delivery.number, 0, Step::new(Role::Event, kind, start)))
    });
    Mail {
        id: mail.call_id.unwrap_or_default().into(),
        from: mail.sender_id.map(Into::into),
        to: mail.peer_id.map(Into::into),
        class: mail.action.map(Into::into),
        timestamp: mail.timestamp.map(time::format),
        state: state.into(),
        text: preview(mail.text.unwrap_or_default(), ONE_LINE),
        reply_to: mail.reply_to.map(Into::into),
        next_action,
    }
}

struct Walk<'a> {
    family: &'a Story<'a>,
    with_reasoning: bool,
    workers: Workers<'a>,
    children: HashSet<&'a str>,
    told: HashSet<&'a str>,
    entries: Vec<Entry>,
}

impl<'a> Walk<'a> {
    fn tell(&mut self, session_id: &'a str, depth: usize) {
        if depth > 64 || !self.told.insert(session_id) {
            return;
        }
        let events = self.family.events_of(session_id);
        let number = numbering(events);
        let is_worker = self.children.contains(session_id);
        let calls = events.iter().rev().filter(|event| event.is(TOOL_CALL));
        let calls: HashMap<_, _> = calls.map(|call| (call.call_id, call)).collect();
        let answered: HashSet<_> =
            events.iter().filter(|event| event.is(TOOL_RESULT)).map(|event| event.call_id).collect();
        // The calls that wait for their results, and whether several of them have at once.
        let (mut waiting, mut are_parallel) = (HashSet::default(), false);
        for stretch in in_story_order(events).chunk_by(|a, b| a.is_taken_back() && b.is_taken_back()) {
            let event = stretch[0];
            let mut steps = match event.is_taken_back() {
                true => vec![steps::taken_back(stretch, self.with_reasoning)],
                false => steps::of(event, answered.contains(&event.call_id), is_worker, self.with_reasoning),
            };
            if event.is(TOOL_CALL) && !event.is_taken_back() && answered.contains(&event.call_id) {
                are_parallel = !waiting.is_empty();
                waiting.insert(event.call_id);
            } else if event.is(TOOL_RESULT) && waiting.remove(&event.call_id) && are_parallel {
                steps.iter_mut().for_each(|step| step.name_call(calls[&event.call_id]));
            }
            self.entries.extend(steps.into_iter().map(|step| entry(event, number, depth, step)));
            if event.is(WORKER_SPAWNED)
                && let Some(worker) =
                    self.workers.of(event, calls.get(&event.call_id).and_then(|call| call.text), &self.told)
            {
                self.tell(worker, depth + 1);
            }
        }
    }
}

fn entry(event: &Event, number: fn(&Event) -> Option<i64>, depth: usize, step: Step) -> Entry {
    let Step { kind, role, text, output, is_trouble, is_diff } = step;
    Entry {
        session_id: event.session_id.unwrap_or_default().into(),
        seq: number(event),
        record_key: event.record_key.map(Into::into),
        timestamp: event.timestamp.map(time::format),
        depth,
        kind,
        tool: event.tool.filter(|_| role == Role::Call).or(event.detail.filter(|_| event.is(GRADE))).map(Into::into),
        text,
        output,
        is_trouble,
        role,
        is_diff,
        has_media: event.has_media == Some(true),
        event: event.seq,
    }
}
