//! Reads a session's events into turns. What was taken back, or never reached the model, is left out.

use foldhash::HashMap;
use itertools::Itertools;
use serde_json::{Value, json};

use super::actions::opening_of;
use super::tools::Tools;
use super::turn::{Call, Gap, Prompt, Reply, Spent, Turn, Untrained};
use crate::analysis::behaviour::calls::are_broken;
use crate::dataset::shape::Shape;
use crate::json::Json;
use crate::model::vocabulary::*;
use crate::model::{Briefing, Event, Fact, Seen, Tool, Voice};
use crate::source::{Reader, is_submit_tool, records, split_reasoning};

pub struct Conversation<'a> {
    pub session_id: &'a str,
    pub events: &'a [Event<'a>],
    pub briefing: Briefing,
    pub turns: Vec<Turn>,
    /// Before these turns the model saw history that counts in another session.
    pub has_inherited: bool,
    /// Its actions are in the text of its replies.
    pub has_text_actions: bool,
}

impl<'a> Conversation<'a> {
    /// `events` are those of one session. Nothing if neither a person nor the model said anything in it.
    pub fn read(events: &'a [Event<'a>], reader: &dyn Reader, shape: &Shape) -> Option<Self> {
        let standing = events.iter().filter(|event| !event.is_taken_back()).collect_vec();
        standing.iter().find(|event| event.is(USER_MESSAGE) || event.is(ASSISTANT_MESSAGE) || event.is(TOOL_CALL))?;
        let results = standing.iter().rev().filter(|event| event.is(TOOL_RESULT));
        let results: HashMap<&str, &Event> = results.filter_map(|event| Some((event.call_id?, *event))).collect();
        let spoken = standing.iter().copied().filter(|event| is_spoken(event));
        let spoken = spoken.map(|event| (event, reader.payloads().seen(event)));
        let spoken = with_replies_whole(spoken.filter(|(_, seen)| *seen != Seen::Nothing));

        let briefing = reader.payloads().briefing(events);
        let mut turns = Vec::new();
        // The place in `turns` of a slash command that no reply has followed yet.
        let mut command = None;
        // A provider runs its own tools in the middle of a reply. An agent's log may have a result there by chance.
        let is_answered_before = |call: &Event, next: &Event| {
            let result = call.call_id.and_then(|id| results.get(id));
            result.filter(|_| reader.source().records(Fact::Attempts)).map(|result| result.seq < next.seq)
        };
        let is_one_turn = |a: &Event, b: &Event| match is_answered_before(a, b) {
            _ if !is_reply(a) || !is_reply(b) => false,
            // Some tracers record each call of a reply as a request. The later ones had not seen the first's result.
            Some(is_answered) if b.is(TOOL_CALL) => !is_answered,
            is_answered => a.reply == b.reply && is_answered != Some(true),
        };
        for parts in spoken.chunk_by(|(a, _), (b, _)| is_one_turn(a, b)) {
            let (event, seen) = &parts[0];
            if is_reply(event) {
                command = None;
                turns.extend(reply(&parts.iter().map(|(event, _)| *event).collect_vec(), &results, shape));
                continue;
            }
            let is_command = matches!(seen, Seen::Command(_));
            if let Some(place) = command.take_if(|_| is_command || event.is(USER_MESSAGE) || event.is(COMPACTED)) {
                turns.remove(place);
            }
            command = command.or(is_command.then_some(turns.len()));
            turns.extend(match event.status {
                Some(status::RESTART) => Some(Turn::Restart(history_in(event, seen))),
                _ if event.is(COMPACTED) => Some(Turn::Compaction(history_in(event, seen))),
                _ => prompt(event, seen),
            });
        }
        command.into_iter().for_each(|place| drop(turns.remove(place)));
        turns.iter().find(|turn| !matches!(turn, Turn::Compaction(_)))?;
        turns.splice(..0, briefing.instructions.clone().map(|text| Turn::message(Voice::System, text)));
        add_usage(&mut turns, &standing);
        mark_gaps(&mut turns, &standing);
        mark_unrecorded_results(&mut turns);
        mark_asked_reasoning(&mut turns);
        drop_foreign_nulls(&mut turns, &briefing.tools);
        add_kept_turns(&mut turns, spoken.iter().map(|(event, _)| *event).filter(|event| event.is(COMPACTED)));
        let has_inherited = briefing.has_inherited(spoken.first().map(|(first, _)| *first));
        Some(Self {
            session_id: events.first()?.session_id?,
            events,
            briefing,
            turns,
            has_inherited,
            has_text_actions: false,
        })
    }

    /// The first thing that was asked, unless it goes on from something earlier.
    pub fn request(&self) -> Option<&str> {
        self.turns.iter().filter(|_| !self.has_inherited).find_map(|turn| match turn {
            Turn::Prompt(Prompt { voice: Voice::User, text, .. }) => Some(text.trim()),
            _ => None,
        })
    }

    pub fn tools(&self) -> Tools {
        Tools::new(&self.briefing.tools, self.turns.iter().filter_map(Turn::reply).flat_map(|reply| &reply.calls))
    }
}

/// A harness may write a message while a reply is still coming. The model saw it only after the whole reply.
fn with_replies_whole<'e>(spoken: impl Iterator<Item = (&'e Event<'e>, Seen)>) -> Vec<(&'e Event<'e>, Seen)> {
    let (mut in_order, mut held, mut open_reply) = (Vec::new(), Vec::new(), None);
    for (event, seen) in spoken {
        if open_reply.is_some() && event.is(HARNESS_MESSAGE) {
            held.push((event, seen));
            continue;
        }
        let reply = event.reply.filter(|_| is_reply(event));
        if std::mem::replace(&mut open_reply, reply) != reply {
            in_order.append(&mut held);
        }
        in_order.push((event, seen));
    }
    in_order.append(&mut held);
    in_order
}

fn is_reply(event: &Event) -> bool {
    event.is(ASSISTANT_MESSAGE) || event.is(REASONING) || event.is(TOOL_CALL)
}

fn is_spoken(event: &Event) -> bool {
    let is_observation = event.is(TOOL_RESULT) && event.call_id.is_none();
    let is_boundary = event.is(COMPACTED) || event.status == Some(status::RESTART);
    let is_mail = event.is(MAIL_DELIVERED) && event.text.is_some();
    event.event_type == Some(MESSAGE) || event.is(TOOL_CALL) || is_boundary || is_observation || is_mail
}

fn prompt(event: &Event, seen: &Seen) -> Option<Turn> {
    let recorded = event.text.unwrap_or_default();
    let is_of_environment =
        event.status == Some(status::ASIDE) && event.source.is_some_and(|it| records(it, Fact::Attempts));
    let (voice, text) = match seen {
        Seen::Command(typed) => (Voice::User, typed.as_str()),
        _ if event.is(USER_MESSAGE) => (Voice::User, recorded),
        _ if event.is(TOOL_RESULT) || is_of_environment => (Voice::Observation, recorded),
        Seen::AsRecorded if event.is(HARNESS_MESSAGE) && event.status != Some(status::ASIDE) => {
            (Voice::System, recorded)
        }
        _ => (Voice::Harness, recorded),
    };
    let (seq, time, is_complaint) = (event.seq, event.timestamp, event.status == Some(status::FORMAT_ERROR));
    (!text.is_empty()).then(|| Turn::Prompt(Prompt { voice, text: text.into(), seq, time, is_complaint }))
}

fn history_in(event: &Event, seen: &Seen) -> Option<Vec<Turn>> {
    match seen {
        Seen::Unknown => None,
        Seen::History(history) => {
            let messages = history.iter().filter(|(_, text)| !text.is_empty());
            Some(messages.map(|(voice, text)| Turn::message(*voice, text.clone())).collect())
        }
        _ => Some(event.text.iter().map(|summary| Turn::message(Voice::Harness, (*summary).into())).collect()),
    }
}

/// Puts copies of the turns that each compaction kept after its summary.
fn add_kept_turns<'e>(turns: &mut [Turn], compactions: impl Iterator<Item = &'e Event<'e>>) {
    let places = turns.iter().positions(|turn| matches!(turn, Turn::Compaction(_))).collect_vec();
    for (place, event) in places.into_iter().zip(compactions) {
        let Some(first) = event.seq.zip(event.kept_events).map(|(seq, kept)| seq - kept) else { continue };
        let copy = |turn: &Turn| match turn {
            Turn::Prompt(prompt) if prompt.seq >= Some(first) && prompt.voice != Voice::System => {
                Some(Turn::Prompt(Prompt { seq: None, ..prompt.clone() }))
            }
            Turn::Reply(reply) if reply.seq >= Some(first) => {
                Some(Turn::Reply(Reply { seq: None, is_altered: true, spent: Spent::default(), ..reply.clone() }))
            }
            _ => None,
        };
        let kept = turns[..place].iter().filter_map(copy).collect_vec();
        if let Turn::Compaction(history) = &mut turns[place] {
            // Before the first event lies history that counts in another session.
            *history = history.take().filter(|_| first >= 0).map(|summary| [summary, kept].concat());
        }
    }
}

fn reply(parts: &[&Event], results: &HashMap<&str, &Event>, shape: &Shape) -> Option<Turn> {
    let joined = |kind: Kind| {
        parts
            .iter()
            .filter(|part| part.is(kind))
            .filter_map(|part| part.text)
            .filter(|text| !text.trim().is_empty())
            .join("\n\n")
    };
    let calls = parts.iter().filter(|part| part.is(TOOL_CALL));
    let (mut text, mut reasoning) = (joined(ASSISTANT_MESSAGE), joined(REASONING));
    // An archive may have been written by a reader that left some reasoning in the text.
    if let Some(split) = split_reasoning(&text) {
        (text, reasoning) = (split.text, [reasoning, split.reasoning].join("\n\n").trim().into());
    }
    let is_masked = parts.iter().any(|part| part.is_untrained == Some(true)) || shape.masks_reply_of(parts[0]);
    let is_malformed = calls.clone().any(|call| call.text.is_some_and(are_broken));
    let reply = Reply {
        text,
        has_lost_reasoning: !shape.reasoning && !reasoning.is_empty(),
        reasoning: if shape.reasoning { reasoning } else { String::new() },
        written_as: parts.iter().find_map(|part| part.written_as).map(Into::into),
        is_given: parts.iter().any(|part| part.status == Some(status::GIVEN)),
        untrained: is_masked.then_some(Untrained::Masked).or(is_malformed.then_some(Untrained::Malformed)),
        calls: calls.map(|event| call(event, event.call_id.and_then(|id| results.get(id).copied()))).collect(),
        seq: parts[0].seq,
        time: parts[0].timestamp,
        model: parts.iter().find_map(|part| part.model).map(Into::into),
        spent: parts.iter().map(|part| Spent::of(part)).fold(Spent::default(), Spent::plus),
        ..Reply::default()
    };
    (!reply.text.is_empty() || !reply.reasoning.is_empty() || !reply.calls.is_empty()).then_some(Turn::Reply(reply))
}

fn call(event: &Event, result: Option<&Event>) -> Call {
    let arguments = match event.text.map(|text| (Json::embedded(text), text)) {
        Some((json, _)) if json.is_object() => Some(json.to_value()).filter(|value| value.is_object()),
        _ => None,
    };
    let as_text = || event.text.filter(|text| !text.is_empty()).map_or(json!({}), |text| json!({"input": text}));
    Call {
        id: event.call_id.unwrap_or_default().into(),
        tool: event.tool.filter(|tool| !tool.is_empty()).unwrap_or("unknown").into(),
        arguments: arguments.unwrap_or_else(as_text),
        result: result.map(|result| result.text.unwrap_or_default().into()),
        is_error: result.and_then(|result| result.status).map(|status| status == status::ERROR),
        needs_no_result: event.status == Some(status::NEEDS_NO_RESULT),
        is_open: false,
    }
}

/// Marks the first reply that was given with each gap in view, or that holds one.
fn mark_gaps(turns: &mut [Turn], events: &[&Event]) {
    for event in events {
        let gap = match event.status {
            Some(status::UNREAD) => Gap::Unread,
            _ if event.has_media == Some(true) => Gap::Media,
            _ => continue,
        };
        let replies = turns.iter_mut().filter_map(Turn::reply_mut).filter(|reply| !reply.is_silent());
        let (mut earlier, mut later): (Vec<_>, Vec<_>) = replies.partition(|reply| reply.seq <= event.seq);
        let marked = if is_reply(event) { earlier.last_mut() } else { later.first_mut() };
        marked.into_iter().for_each(|reply| reply.follows_gap = Some(gap));
    }
}

/// Marks each reply that follows at once on a call whose result its source does not record.
fn mark_unrecorded_results(turns: &mut [Turn]) {
    let mut is_missing = false;
    for turn in turns {
        match turn {
            Turn::Reply(reply) => {
                reply.follows_gap = reply.follows_gap.or(is_missing.then_some(Gap::Result));
                is_missing =
                    reply.calls.last().is_some_and(|call| call.has_made_up_result() && !is_submit_tool(&call.tool));
            }
            Turn::Prompt(prompt) => is_missing &= !matches!(prompt.voice, Voice::User | Voice::Observation),
            Turn::Compaction(_) | Turn::Restart(_) => {}
        }
    }
}

fn mark_asked_reasoning(turns: &mut [Turn]) {
    let has_lost = |turn: &Turn| turn.reply().is_some_and(|reply| reply.has_lost_reasoning);
    if turns.iter().any(has_lost) && opening_of(turns).contains("</think>") {
        turns.iter_mut().filter_map(Turn::reply_mut).for_each(|it| it.lacks_asked_reasoning = it.has_lost_reasoning);
    }
}

/// A data set that has been through Parquet gives each call the arguments of every other tool, as nulls.
fn drop_foreign_nulls(turns: &mut [Turn], declared: &[Tool]) {
    let mut calls = turns.iter_mut().filter_map(Turn::reply_mut).flat_map(|reply| &mut reply.calls).collect_vec();
    let members = |call: &Call| {
        call.arguments
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, value)| (key.clone(), value.is_null()))
            .collect_vec()
    };
    if !calls.iter().any(|call| call.arguments.as_object().is_some_and(|all| all.values().any(Value::is_null))) {
        return;
    }
    let given = calls.iter().flat_map(|call| {
        members(call).into_iter().filter(|(_, is_null)| !is_null).map(|(key, _)| (key, call.tool.clone()))
    });
    let given_to = given.into_group_map();
    for call in &mut calls {
        let schema = declared.iter().find(|tool| tool.name == call.tool).and_then(|tool| tool.parameters.as_ref());
        let is_foreign = |key: &String| match schema.and_then(|schema| schema.get("properties")) {
            Some(properties) => properties.get(key).is_none(),
            None => given_to.get(key).is_some_and(|tools| !tools.contains(&call.tool)),
        };
        call.arguments
            .as_object_mut()
            .into_iter()
            .for_each(|all| all.retain(|key, value| !value.is_null() || !is_foreign(key)));
    }
}

/// Some sources tell of a request's tokens in an event of its own, either always before its reply or always after.
fn add_usage(turns: &mut [Turn], events: &[&Event]) {
    let is_step = |event: &Event| event.detail == Some(purpose::EARLIER_STEP);
    let is_for_a_reply = |event: &&&Event| {
        event.is(USAGE) && event.status != Some(status::TOTAL) && (event.detail.is_none() || is_step(event))
    };
    let usages = events.iter().filter(is_for_a_reply).collect_vec();
    let mut replies = turns.iter_mut().filter_map(Turn::reply_mut).collect_vec();
    let comes_first = usages.first().zip(replies.first()).is_some_and(|(usage, reply)| usage.seq < reply.seq);
    for usage in usages {
        let earlier = replies.partition_point(|reply| reply.seq < usage.seq);
        let place = if comes_first && !is_step(usage) { Some(earlier) } else { earlier.checked_sub(1) };
        if let Some(reply) = place.and_then(|place| replies.get_mut(place)) {
            reply.spent = reply.spent.plus(Spent::of(usage));
        }
    }
}

/// Gives each further call of a reply a turn of its own, after the result of the one before.
pub fn with_one_call_each(turns: Vec<Turn>) -> Vec<Turn> {
    let mut divided = Vec::new();
    for turn in turns {
        match turn {
            Turn::Reply(mut reply) if reply.calls.len() > 1 => {
                let further = reply.calls.split_off(1);
                let blank = Reply {
                    text: String::new(),
                    reasoning: String::new(),
                    spent: Spent::default(),
                    has_lost_reasoning: false,
                    ..reply.clone()
                };
                divided.push(Turn::Reply(reply));
                divided
                    .extend(further.into_iter().map(|call| Turn::Reply(Reply { calls: vec![call], ..blank.clone() })));
            }
            other => divided.push(other),
        }
    }
    divided
}
