//! τ-bench and τ²-bench, in which an agent serves a simulated user.

mod first;
mod second;

use super::attempt::run_source;
use super::documents::{read_lists, read_rows};
use crate::error::Result;
use crate::json::{Json, Opening};
use crate::model::vocabulary::{ASSISTANT_MESSAGE, SESSION_CREATED};
use crate::model::{Briefing, Event, LocalTask, Seen, Source, identity};
use crate::source::input::text::{JsonText, read_small_file, text_of};
use crate::source::reader::{Content, Payloads, Probe, Reader};
use crate::source::{Context, Input, Limits, Sink};
use std::sync::Arc;

pub use second::run_of;

pub struct TauBench;

pub const FIRST: &str = "tau-bench";
pub const SECOND: &str = "tau2-bench";

/// Both generations number their tasks from 0 in domains of the same names, and the tasks are not the same.
pub fn task_of(generation: &str, task: &str) -> Option<Arc<LocalTask>> {
    let question_digest = Some(identity(&[generation]));
    Some(Arc::new(LocalTask { id: task.into(), benchmark: Some(generation.into()), question_digest }))
}

fn is_results_file(opening: &Opening) -> bool {
    opening.has("simulations")
        || opening.inside("info").has("num_trials")
        || opening.inside("info").has_all(&["agent_info", "environment_info"])
}

impl Reader for TauBench {
    fn source(&self) -> &'static Source {
        &const { run_source("tau-bench", 7, "Results of τ-bench and τ²-bench") }
    }

    fn probe(&self, probe: Probe) -> bool {
        let Probe::Keys(opening, _) = probe else { return false };
        let is_first = opening.has_all(&["task_id", "reward"])
            && (opening.has("traj") || opening.inside("info").inside("task").has("user_id"));
        let is_simulation =
            opening.has_all(&["task_id", "termination_reason"]) && opening.has_any(&["start_time", "reward_info"]);
        is_first || is_simulation || is_results_file(opening)
    }

    fn read(&self, input: &Input, content: Content, context: &Context, sink: &mut Sink) -> Result<()> {
        let lines = content.into_text(self)?;
        let head = text_of(lines.head()).into_owned();
        let opening = Opening::of(&head);
        // A voice run's results only list the files of its simulations.
        if is_index(input, sink.limits) {
            read_rows(lines, sink, |sink, record, _| {
                sink.ignore(record, "index of simulations");
                Ok(())
            });
            return Ok(());
        }
        // A voice run has a file for each simulation, in a folder beside its results.
        let folder = Some(input.folder()).filter(|folder| folder.ends_with("simulations"));
        let results = folder.and_then(|folder| context.neighbour(&folder.with_file_name("results.json"), sink));
        if is_results_file(&opening) || !opening.is_in_array && opening.has("tasks") {
            read_lists(input, lines, sink, ("info", ".simulations"), |lines, sink, header| {
                let run = second::Run::new(header.get("info"), input, results.is_some());
                read_rows(lines, sink, |sink, record, simulation| run.read(sink, record, simulation));
            });
            return Ok(());
        }
        let header = context.related.once(input.folder(), || results.as_ref().and_then(|file| sink.read_beside(file)));
        let info = Opening::of(header.as_deref().unwrap_or_default()).get("info");
        let second = second::Run::new(info, input, results.is_some());
        let first = first::Run::new(input);
        read_rows(lines, sink, |sink, record, row| match row.get("termination_reason").is_set() {
            true => second.read(sink, record, row),
            false => first.read(sink, record, row),
        });
        Ok(())
    }

    fn payloads(&self) -> &dyn Payloads {
        self
    }
}

impl Payloads for TauBench {
    fn briefing(&self, events: &[Event]) -> Briefing {
        let policy = events.iter().find(|event| event.is(SESSION_CREATED)).and_then(|event| event.text);
        Briefing { instructions: policy.map(Into::into), has_simulated_user: true, ..Briefing::default() }
    }

    fn seen(&self, event: &Event) -> Seen {
        // τ²-bench opens every simulation with these words, in the agent's name.
        let is_greeting = event.seq == Some(1) && event.text == Some("Hi! How can I help you today?");
        if is_greeting && event.is(ASSISTANT_MESSAGE) { Seen::Nothing } else { Seen::AsRecorded }
    }
}

fn is_index(input: &Input, limits: Limits) -> bool {
    let lists_no_simulation = |text: JsonText| {
        let results = Json::embedded(&text);
        results.get("info").is_set() && results.get("simulations").items().is_empty()
    };
    input.folder().join("simulations").is_dir() && read_small_file(&input.path, limits).is_ok_and(lists_no_simulation)
}
