//! The rollouts of Prime Intellect's verifiers: `results.jsonl` up to 0.3, and `traces.jsonl` from 0.2.

mod episodes;
mod results;

use std::path::Path;

use super::attempt::{Ending, addresses, run_source};
use super::dialects::owned;
use crate::error::Result;
use crate::json::{Json, Opening};
use crate::model::vocabulary::{COMPACTED, ending};
use crate::model::{Address, Briefing, Event, Seen, Source};
use crate::source::briefings::{first_payload, targets_in, tools_in};
use crate::source::input::compression::plain_or_compressed;
use crate::source::reader::{Content, Payloads, Probe, Reader, Surroundings};
use crate::source::{Context, Input, Limits, Sink, file_name, stem};
use results::Results;

const METADATA: &str = "metadata.json";

pub struct Verifiers;

fn is_result(opening: &Opening) -> bool {
    opening.has_all(&["prompt", "completion", "reward"])
        && (opening.has("example_id") || opening.has_all(&["id", "task"]))
}

fn is_trace(opening: &Opening) -> bool {
    opening.has_all(&["id", "task", "nodes"])
}

fn is_episode(opening: &Opening) -> bool {
    is_trace(&opening.inside("traces")) || opening.has_all(&["id", "env", "task", "ok", "errors", "traces"])
}

impl Reader for Verifiers {
    fn source(&self) -> &'static Source {
        &const { run_source("verifiers", 1, "Rollouts in `results.jsonl` or `traces.jsonl`") }
    }

    fn probe(&self, probe: Probe) -> bool {
        let (Probe::Keys(opening, _) | Probe::Columns(opening)) = probe else { return false };
        is_result(opening) || is_episode(opening) || is_trace(opening)
    }

    fn read(&self, input: &Input, content: Content, context: &Context, sink: &mut Sink) -> Result<()> {
        let metadata = context.neighbour(&input.folder().join(METADATA), sink).and_then(|file| sink.read_beside(&file));
        let metadata = metadata.unwrap_or_default();
        let run = run_of(input.named_path());
        let mut results = Results::new(input, &run, Json::embedded(&metadata), context.columns, sink.limits);
        content.read_rows(self, sink, |sink, record, row| {
            let [traces, nodes] = row.pick(["traces", "nodes"]);
            match traces.or(nodes).is_array() {
                true => episodes::read(sink, record, row, &run),
                false => results.read(sink, record, row)?,
            }
            sink.end_sessions();
            Ok(())
        })
    }

    fn surroundings(&self) -> &dyn Surroundings {
        self
    }

    fn payloads(&self) -> &dyn Payloads {
        self
    }
}

impl Surroundings for Verifiers {
    fn run_folder<'i>(&self, input: &'i Input, _: Limits) -> Option<&'i Path> {
        let has_metadata = || plain_or_compressed(input.folder().join(METADATA)).is_file();
        let is_run = match &*stem(&input.path) {
            "results" => has_metadata(),
            "traces" => input.folder().join("configs").is_dir(),
            _ => false,
        };
        is_run.then(|| input.folder())
    }
}

impl Payloads for Verifiers {
    fn briefing(&self, events: &[Event]) -> Briefing {
        let [tools, definitions, info, answer, task] =
            first_payload(events).pick(["tools", "tool_defs", "info", "answer", "task"]);
        let info = info.text_or_raw().unwrap_or_default();
        let tools = tools_in(tools.or(definitions).or(Json::embedded(&info).get("oai_tools")));
        Briefing { tools, targets: targets_in(answer.or(task.at("data.answer"))), ..Briefing::default() }
    }

    /// Where the harness sent another history, the events have only what is new in it.
    fn seen(&self, event: &Event) -> Seen {
        if event.is(COMPACTED) { Seen::Unknown } else { Seen::AsRecorded }
    }
}

/// The name of the folder `ENV--MODEL`, which has a folder for each run.
fn setup_of(file: &Path) -> Option<String> {
    Some(file_name(file.parent()?.parent()?).into_owned()).filter(|name| name.contains("--"))
}

fn run_of(file: &Path) -> Address {
    let run = addresses::of_file(file);
    match setup_of(file) {
        Some(setup) => run.with_run(|run| run.run_name = format!("{setup}/{}", run.run_name).into()),
        None => run,
    }
}

/// From the keys that a rollout and a trace share.
fn ending_of(rollout: Json) -> Ending {
    let [error, errors, ok, timeout, truncated, completed, stop] =
        rollout.pick(["error", "errors", "ok", "is_timeout", "is_truncated", "is_completed", "stop_condition"]);
    let error = errors.items().last().copied().unwrap_or(error);
    let [kind, name, message] = error.pick(["type", "error", "message"]);
    let [kind, message] = [kind.or(name), message.or(error)].map(|text| owned::<String>(text).unwrap_or_default());
    let is_limit = timeout.is_true() || stop.tag().starts_with("max_") || stop.tag() == "prompt_too_long";
    match () {
        _ if is_limit => Ending::new(ending::LIMIT, if timeout.is_true() { "timeout" } else { stop.tag() }),
        _ if !message.is_empty() || ok.boolean() == Some(false) => Ending::after_error(&kind, &message),
        _ if truncated.is_true() => Ending::new(ending::LIMIT, "a reply was cut off"),
        _ if completed.boolean() == Some(false) => Ending::new(ending::INTERRUPTED, "it was not completed"),
        _ if completed.or(stop).or(ok).is_set() => Ending::COMPLETED,
        _ => Ending::default(),
    }
}
