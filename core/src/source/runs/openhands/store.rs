//! The SDK's store of one conversation: `base_state.json`, a file for each event, and a store for each subagent.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::events::{Events, totals_of};
use crate::json::Json;
use crate::model::vocabulary::{SESSION_CREATED, USAGE, ending, purpose, status};
use crate::model::{Details, Event};
use crate::source::input::compression::plain_or_compressed;
use crate::source::record::Record;
use crate::source::runs::attempt::addresses;
use crate::source::runs::attempt::{Attempt, Ending};
use crate::source::runs::dialects::{Request, owned};
use crate::source::runs::documents::Document;
use crate::source::usage::{Usage, UsageByModel};
use crate::source::workers::Worker;
use crate::source::{Sink, file_name};

const STATE: &str = "base_state.json";
/// Subagents are read by recursion, and a link among their folders could make that endless.
const MOST_NESTED: usize = 16;

pub fn is_store(folder: &Path) -> bool {
    folder.join("events").is_dir() && plain_or_compressed(folder.join(STATE)).is_file()
}

pub fn read(folder: &Path, sink: &mut Sink) {
    let Some(document) = Document::open(&folder.join(STATE), sink) else { return };
    let (state, named) = (document.json(), PathBuf::from(sink.name_of(folder)));
    let id = owned(state.get("id")).unwrap_or_else(|| file_name(&named).to_string());
    let address = Some(addresses::loose(&named, named.parent().unwrap_or(&named), &id));
    let details = Details { model: owned(state.at("agent.llm.model")), address, ..Details::default() };
    let attempt = Attempt::open(sink, &id, None, details);
    let events = read_conversation(sink, folder, &document, attempt, 0);
    events.attempt.end(sink, &mut Record::reference(document.place()), ending_of(state), None);
}

/// Reads all but its ending.
fn read_conversation(
    sink: &mut Sink,
    folder: &Path,
    document: &Document,
    mut attempt: Attempt,
    depth: usize,
) -> Events {
    let state = document.json();
    attempt.directory = owned(state.at("workspace.working_dir")).or(attempt.directory);
    document.read(sink, |sink, record, _| {
        attempt.emit(sink, record, Event::of(SESSION_CREATED, None));
        Ok(())
    });
    let mut events = Events::new(attempt, false);
    let number = |path: &PathBuf| file_name(path).strip_prefix("event-")?.split('-').next()?.parse::<u64>().ok();
    for (_, path) in entries(&folder.join("events")).filter_map(|path| Some((number(&path)?, path))).sorted() {
        Document::of_file(&path, sink.name_of(&path), sink.limits).read(sink, |sink, record, event| {
            events.read(sink, record, event);
            sink.ignore(record, event.get("kind").tag());
            Ok(())
        });
    }
    let record = &mut Record::reference(document.place());
    let (own, of_subagents) = totals_in(state);
    events.attempt.spend_up_to_each(sink, record, &own);
    for store in entries(&folder.join("subagents")).filter(|store| is_store(store) && depth < MOST_NESTED).sorted() {
        read_subagent(sink, record, &store, &mut events, depth + 1);
    }
    // A subagent whose store is gone has still been paid for.
    let unread = own.total().plus(of_subagents).beyond(events.attempt.spent.total());
    if unread.has_tokens() || unread.cost.is_some() {
        let event =
            Event { status: Some(status::TOTAL), detail: Some(purpose::REST_OF_MODEL), ..Event::of(USAGE, None) };
        events.attempt.spend(sink, record, unread, event);
    }
    events
}

fn read_subagent(sink: &mut Sink, record: &mut Record, folder: &Path, parent: &mut Events, depth: usize) {
    let Some(document) = Document::open(&folder.join(STATE), sink) else { return };
    let (state, key) = (document.json(), file_name(folder));
    let Some(attempt) = parent.attempt.open_worker(sink, &key, None, None) else { return };
    attempt.details(sink).model = owned(state.at("agent.llm.model"));
    let Events { attempt, first_prompt, during, .. } = read_conversation(sink, folder, &document, attempt, depth);

    let call = parent.delegations.iter().find(|call| first_prompt.as_deref().is_some_and(|prompt| gives(call, prompt)));
    let call_id = call.and_then(|call| call.id.as_deref());
    let arguments = Json::embedded(call.map_or("", |call| &call.arguments));
    let [kind, task] = arguments.pick(["subagent_type", "description"]).map(Json::filled);
    let fragment = sink.fragment(attempt.session);
    (fragment.extras.spawn_call_id, fragment.name) = (call_id.map(Into::into), task.as_deref().map(Into::into));
    let mut worker = Worker::new(call_id.unwrap_or(&key), kind.as_deref(), task.as_deref());
    worker.session_id = Some(attempt.id(sink));
    let ending = ending_of(state);
    let error = (ending.kind == Some(ending::ERROR)).then(|| state.get("execution_status").tag());
    parent.attempt.delegated(sink, record, &mut worker, during, error);
    parent.attempt.spent.add_worker(&attempt.spent);
    attempt.end(sink, &mut Record::reference(document.place()), ending, None);
}

/// True if a call of `task` or `delegate` gives a subagent this prompt.
fn gives(call: &Request, prompt: &str) -> bool {
    let [single, several] = Json::embedded(&call.arguments).pick(["prompt", "tasks"]);
    let prompts = several.members().into_iter().map(|(_, prompt)| prompt).chain([single]);
    prompts.filter_map(Json::filled).any(|given| given.trim() == prompt.trim())
}

/// What each model spent in the conversation itself, and what its subagents spent.
fn totals_in(state: Json) -> (UsageByModel, Usage) {
    let (mut own, mut of_subagents) = (UsageByModel::default(), Usage::default());
    state.at("stats.usage_to_metrics").for_each_member(|usage_id, metrics| {
        if usage_id.starts_with("task:") || usage_id.starts_with("delegate:") {
            of_subagents = of_subagents.plus(totals_of(metrics));
        } else {
            let named = metrics.get("model_name").filled().filter(|name| name != "default");
            own.add(named.or_else(|| state.at("agent.llm.model").filled()).as_deref(), totals_of(metrics));
        }
    });
    (own, of_subagents)
}

fn ending_of(state: Json) -> Ending {
    match state.get("execution_status").tag() {
        "finished" => Ending::COMPLETED,
        status @ ("error" | "stuck") => Ending::new(ending::ERROR, status),
        "paused" => Ending::new(ending::INTERRUPTED, "paused"),
        _ => Ending::default(),
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
