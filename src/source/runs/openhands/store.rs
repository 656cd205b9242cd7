//! The SDK's store of one conversation: `base_state.json`, and a file for each event.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::events::{Events, totals_of};
use crate::model::vocabulary::{SESSION_CREATED, ending};
use crate::model::{Details, Event};
use crate::source::input::compression::plain_or_compressed;
use crate::source::record::Record;
use crate::source::runs::attempt::addresses;
use crate::source::runs::attempt::{Attempt, Ending};
use crate::source::runs::dialects::{Usage, owned};
use crate::source::runs::documents::Document;
use crate::source::{Sink, file_name};

const STATE: &str = "base_state.json";

pub fn is_store(folder: &Path) -> bool {
    folder.join("events").is_dir() && plain_or_compressed(folder.join(STATE)).is_file()
}

pub fn read(folder: &Path, sink: &mut Sink) {
    let Some(document) = Document::open(&folder.join(STATE), sink) else { return };
    let (state, named) = (document.json(), PathBuf::from(sink.name_of(folder)));
    let id = owned(state.get("id")).unwrap_or_else(|| file_name(&named).to_string());
    let address = Some(addresses::loose(&named, named.parent().unwrap_or(&named), &id));
    let details = Details { model: owned(state.at("agent.llm.model")), address, ..Details::default() };
    let mut attempt = Attempt::open(sink, &id, None, details);
    attempt.directory = owned(state.at("workspace.working_dir"));
    document.read(sink, |sink, record, _| {
        attempt.emit(sink, record, Event::of(SESSION_CREATED, None));
        Ok(())
    });
    let mut events = Events::new(attempt, false);
    let files = std::fs::read_dir(folder.join("events")).into_iter().flatten().flatten().map(|entry| entry.path());
    let number = |path: &PathBuf| file_name(path).strip_prefix("event-")?.split('-').next()?.parse::<u64>().ok();
    for (_, path) in files.filter_map(|path| Some((number(&path)?, path))).sorted() {
        Document::of_file(&path, sink.name_of(&path), sink.limits).read(sink, |sink, record, event| {
            events.read(sink, record, event);
            sink.ignore(record, event.get("kind").tag());
            Ok(())
        });
    }
    let (mut attempt, record) = (events.attempt, &mut Record::reference(document.place()));
    let by_use = state.at("stats.usage_to_metrics").members().into_iter().map(|(_, metrics)| totals_of(metrics));
    attempt.spend_up_to(sink, record, by_use.fold(Usage::default(), Usage::plus));
    let ending = match state.get("execution_status").tag() {
        "finished" => Ending::COMPLETED,
        status @ ("error" | "stuck") => Ending::new(ending::ERROR, status),
        "paused" => Ending::new(ending::INTERRUPTED, "paused"),
        _ => Ending::default(),
    };
    attempt.end(sink, record, ending, None);
}
