//! OpenHands: an evaluation's `output.jsonl`, a bare array of events, or the folder in which the SDK keeps a conversation.

mod events;
mod store;

use std::path::{Path, PathBuf};

use super::attempt::addresses::{self, local_task, session_id};
use super::attempt::labels::{describe, describe_all, score_of};
use super::attempt::{Attempt, Ending, TestReport, run_source};
use super::dialects::owned;
use super::documents::{read_arrays, read_rows};
use super::swe_bench::{is_report, report_files, score_from_reports, tests_in};
use crate::error::Result;
use crate::json::{Json, Opening, json_record};
use crate::model::vocabulary::COMPACTED;
use crate::model::{Address, Details, Given, Source, Text, identity, identity_after};
use crate::model::{Briefing, Event, Seen};
use crate::source::briefings::{first_payload, payloads, tools_in};
use crate::source::input::compression::{plain_name, plain_or_compressed};
use crate::source::input::lines::find_in;
use crate::source::input::text::text_of;
use crate::source::reader::{Belongings, Content, Payloads, Probe, Reader, Surroundings};
use crate::source::record::{Malformed, Record};
use crate::source::{Context, Input, Limits, Sink, file_name};
use events::{Events, totals_of};

json_record!(Row { instance_id, question_id, task_id, id, attempt, history, metadata, metrics, error });

/// Where benchmarks put their verdicts.
#[rustfmt::skip]
const SCORES: &[&str] = &[
    "report.resolved", "test_result.report.resolved", "test_result.resolved", "resolved", "correct", "test_result.correct",
    "test_result.score", "test_result.passed", "test_result.success", "test_result.result", "test_result", "score",
];

pub struct OpenHands;

fn is_event(opening: &Opening) -> bool {
    opening.has("source")
        && opening.has_any(&["action", "observation", "kind", "system_prompt"])
        && opening.has_any(&["id", "timestamp"])
}

fn is_row(opening: &Opening) -> bool {
    is_event(&opening.inside("history"))
        || opening.has_all(&["instance_id", "test_result"]) && opening.has_any(&["history", "instruction"])
}

/// Beside its `output.jsonl`, a run has files with the tries that crashed, and with each round that a critic judged.
fn holds_tries(path: &Path) -> bool {
    let name = file_name(path);
    let crashed_or_judged = ["output_errors.", "output.critic_attempt_"];
    crashed_or_judged.iter().any(|start| name.starts_with(start)) && plain_name(&name).ends_with(".jsonl")
}

/// The run of the file at `named`.
pub fn run_of(named: &Path) -> Address {
    let is_of_folder = holds_tries(named) || plain_name(&file_name(named)) == "output.jsonl";
    named.parent().filter(|_| is_of_folder).map_or_else(|| addresses::of_file(named), addresses::of_folder)
}

/// Of the tries at one task, that in the run's output counts. Without one, the last counts.
pub fn rank_of_try(named: &Path, try_number: i64) -> i64 {
    const MOST_TRIES: i64 = 1_000_000;
    if holds_tries(named) { try_number.min(MOST_TRIES) - MOST_TRIES - 1 } else { 0 }
}

/// A digest of the first events, which stay as they are while the history grows.
fn opening_digest(history: Json) -> i64 {
    let events = history.items();
    let parts = events.iter().take(2).map(|event| event.content_hash().to_string());
    parts.fold(0, |digest, part| identity_after(digest, &[&part]))
}

impl Reader for OpenHands {
    fn source(&self) -> &'static Source {
        &const { run_source("openhands", 6, "An evaluation's `output.jsonl`, and conversations") }
    }

    fn probe(&self, probe: Probe) -> bool {
        match probe {
            Probe::Folder(path) => store::is_store(path),
            Probe::Keys(opening, _) => is_row(opening) || opening.is_in_array && is_event(opening),
            _ => false,
        }
    }

    fn read(&self, input: &Input, content: Content, context: &Context, sink: &mut Sink) -> Result<()> {
        if let Content::Folder = content {
            store::read(&input.path, sink);
            return Ok(());
        }
        let lines = content.into_text(self)?;
        let run = run_of(input.named_path());
        let head = text_of(lines.head()).into_owned();
        if Opening::of(&head).is_in_array
            && !Opening::of(&head).has_any(&["history", "instance_id", "question_id", "metadata"])
        {
            read_arrays(lines, sink, |sink, record, events| {
                let details = Details { address: Some(run.clone()), ..Details::default() };
                let id = session_id("openhands", opening_digest(events));
                let mut reader = Events::new(Attempt::begin(sink, record, &id, details, None), false);
                reader.read_all(sink, record, "", events);
                let (mut attempt, totals) = (reader.attempt, reader.latest_totals);
                attempt.spend_up_to(sink, record, totals);
                attempt.end(
                    sink,
                    record,
                    if reader.has_finished { Ending::COMPLETED } else { Ending::default() },
                    None,
                );
                Ok(())
            });
        } else {
            read_rows(lines, sink, |sink, record, row| read_row(sink, record, row, run.clone(), input, context));
        }
        Ok(())
    }

    fn surroundings(&self) -> &dyn Surroundings {
        self
    }

    fn payloads(&self) -> &dyn Payloads {
        self
    }

    fn belongings(&self) -> &dyn Belongings {
        self
    }
}

impl Surroundings for OpenHands {
    /// These repeat the sessions of the output beside them.
    fn passes_over(&self, path: &Path, name: &str) -> bool {
        let has_output = |folder: &Path| plain_or_compressed(folder.join("output.jsonl")).is_file();
        if name.starts_with("output.with_completions") {
            return path.parent().is_some_and(has_output);
        }
        let copies = if name.ends_with(".json") {
            "llm_completions"
        } else if name.ends_with(".tar") {
            "conversations"
        } else {
            return false;
        };
        path.ancestors()
            .skip(1)
            .take(2)
            .find(|folder| folder.ends_with(copies))
            .and_then(Path::parent)
            .is_some_and(has_output)
    }

    fn run_folder<'i>(&self, input: &'i Input, limits: Limits) -> Option<&'i Path> {
        let is_output = plain_name(&file_name(&input.path)) == "output.jsonl";
        (is_output && find_in(input, limits, |line| Some(is_row(&Opening::of(line))))?).then(|| input.folder())
    }

    fn companions(&self, run: &Path) -> Vec<PathBuf> {
        report_files(run)
    }
}

impl Payloads for OpenHands {
    fn briefing(&self, events: &[Event]) -> Briefing {
        // The system prompt's event has the tools. It is a record of its own, or the first in a row's history.
        let of_event = |event: Json| tools_in(event.get("tools").or(event.at("args.tools")));
        let row = first_payload(events);
        let in_row = row.get("history").or(row).items().into_iter().take(1);
        let alone = payloads(events).skip(1).take(1);
        let commit = owned(row.at("instance.base_commit"));
        Briefing { tools: in_row.chain(alone).flat_map(of_event).collect(), commit, ..Briefing::default() }
    }

    /// A condensation keeps the first and the latest events beside its summary, which is not rebuilt here.
    fn seen(&self, event: &Event) -> Seen {
        if event.is(COMPACTED) { Seen::Unknown } else { Seen::AsRecorded }
    }
}

impl Belongings for OpenHands {
    fn is_needed(&self, file: &Path, limits: Limits) -> bool {
        is_report(file, limits)
    }
}

fn read_row(
    sink: &mut Sink,
    record: &mut Record,
    json: Json,
    run: Address,
    input: &Input,
    context: &Context,
) -> Result<(), Malformed> {
    let row = Row::from(json);
    let task: Option<Text> = owned(row.instance_id.or(row.question_id).or(row.task_id).or(row.id));
    if task.is_none() && !row.history.is_array() {
        return Err(Malformed::shape("it is not a session: it has neither `instance_id` nor `history`"));
    }
    let name = task.as_deref().unwrap_or("openhands").to_owned();
    // Each of these paths would cross the history again.
    let others = json.members().into_iter().filter(|(key, _)| key != "history").collect::<Vec<_>>();
    let at = |path: &str| {
        let (first, rest) = path.split_once('.').map_or((path, None), |(first, rest)| (first, Some(rest)));
        others.iter().find(|(key, _)| key == first).map(|(_, value)| rest.map_or(*value, |rest| value.at(rest)))
    };
    let mut details = Details {
        model: owned(
            ["llm_config.model", "llm.model", "model_name"]
                .map(|path| row.metadata.at(path))
                .into_iter()
                .fold(Json::default(), Json::or),
        ),
        task,
        given: Given::attempt(row.attempt.integer().filter(|attempt| *attempt > 0)),
        score: SCORES.iter().find_map(|path| score_of(at(path)?)),
        ..Details::default()
    };
    describe(&mut details, "agent_class", row.metadata.get("agent_class"));
    describe(&mut details, "dataset", row.metadata.get("dataset"));
    describe_all(
        &mut details,
        json,
        &["instance_id", "question_id", "task_id", "id", "attempt", "instruction", "error"],
    );
    let is_scored = details.score.is_some();
    let local_task =
        details.task.as_deref().and_then(|task| local_task(task, task, owned(row.metadata.get("dataset")), None));
    details.address = Some(Address { key: details.task.clone(), local_task, ..run });
    let try_number = details.given.attempt.unwrap_or(1);
    let labels = [details.model.as_deref().unwrap_or_default(), &try_number.to_string()];
    let id = session_id(&name, opening_digest(row.history) ^ identity(&labels));
    let attempt = Attempt::begin(sink, record, &id, details, None);
    sink.fragment(attempt.session).snapshot_rank = Some(rank_of_try(input.named_path(), try_number));
    let totals = totals_of(row.metrics);
    let mut reader = Events::new(attempt, totals.tokens.iter().any(Option::is_some));
    reader.read_all(sink, record, ".history", row.history);
    let mut attempt = reader.attempt;
    record.inside(".metrics", |record| {
        attempt.spend_up_to(sink, record, if row.metrics.is_set() { totals } else { reader.latest_totals })
    });
    attempt.details(sink).given.submitted = reader.submitted;
    let [patch, output] = ["test_result.git_patch", "test_result.test_output"].map(|path| at(path)?.text());
    record.inside(".test_result", |record| {
        attempt.submit_patch(sink, record, patch.as_deref());
        output.iter().for_each(|output| attempt.verifier_printed(sink, record, output));
    });
    let report = at("report").filter(|report| report.is_set()).or_else(|| at("test_result.report")).unwrap_or_default();
    let has_crashed =
        report.get("error_eval").is_true().then(|| TestReport { has_run: Some(false), ..Default::default() });
    if let Some(tests) = tests_in(report.get("tests_status")).or(has_crashed) {
        attempt.verifier_reported(sink, record, &tests);
    }
    if !is_scored {
        score_from_reports(sink, record, &attempt, &OpenHands, input, context);
    }
    attempt.end(
        sink,
        record,
        row.error.filled().map_or(Ending::COMPLETED, |error| Ending::after_error(&error, "")),
        None,
    );
    Ok(())
}
