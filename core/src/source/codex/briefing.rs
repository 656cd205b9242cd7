//! What a rollout's header and its compactions say that the model was given.

use super::prompts::looks_injected;
use crate::json::Json;
use crate::model::vocabulary::{HARNESS_MESSAGE, SESSION_CREATED};
use crate::model::{Briefing, Event, Seen, Voice};
use crate::source::briefings::tools_in;
use crate::source::texts::joined_text;

pub fn of(events: &[Event]) -> Briefing {
    let record = events.iter().find(|event| event.is(SESSION_CREATED)).and_then(|event| event.payload);
    let record = record.map(Json::trusted).unwrap_or_default();
    let header = record.get("payload").or(record);
    let [base, older, tools, git] = header.pick(["base_instructions", "instructions", "dynamic_tools", "git"]);
    let [forked_from, first_own] = header.pick(["forked_from_id", "subagent_history_start_ordinal"]);
    // In older rollouts they are the project's own, and mostly come again as the first message.
    let is_repeated = |instructions: &str| {
        events
            .iter()
            .any(|event| event.is(HARNESS_MESSAGE) && event.text.is_some_and(|text| text.contains(instructions.trim())))
    };
    Briefing {
        instructions: base.get("text").or(base).or(older).filled().filter(|text| !is_repeated(text)).map(Into::into),
        tools: tools_in(tools),
        commit: git.get("commit_hash").filled().map(Into::into),
        is_fork: forked_from.filled().is_some() || first_own.integer() > Some(1),
        ..Briefing::default()
    }
}

pub fn after_compaction(record: Json) -> Seen {
    let [summary, replacement] = record.get("payload").pick(["message", "replacement_history"]);
    if !replacement.is_array() {
        return summary.filled().map_or(Seen::Unknown, |summary| Seen::History(vec![(Voice::Harness, summary.into())]));
    }
    let mut history = Vec::new();
    for item in replacement.items() {
        let [kind, role, content] = item.pick(["type", "role", "content"]);
        let text = joined_text(content).into_owned();
        match (kind.tag(), role.tag()) {
            ("message", "assistant") => history.push((Voice::Model, text)),
            ("message", "user") if !looks_injected(&text) => history.push((Voice::User, text)),
            ("message", _) => history.push((Voice::System, text)),
            // The provider has encrypted the summary.
            ("compaction" | "compaction_summary", _) => return Seen::Unknown,
            _ => {}
        }
    }
    Seen::History(history)
}
