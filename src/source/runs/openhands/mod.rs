//! OpenHands: an evaluation's `output.jsonl`, a bare array of events, or the folder in which the SDK keeps a conversation.

mod events;
mod store;

use std::path::{Path, PathBuf};

use super::ColumnMap;
use super::attempt::labels::{attempt_id, content_id, describe, describe_all, run_name, score_of};
use super::attempt::{Attempt, Ending, run_source};
use super::dialects::owned;
use super::documents::{read_arrays, read_rows};
use super::swe_bench::{report_files, score_from_reports};
use crate::error::Result;
use crate::json::{Json, Opening, json_record};
use crate::model::vocabulary::COMPACTED;
use crate::model::{Briefing, Event, Seen};
use crate::model::{Details, Source, identity};
use crate::source::briefings::{first_payload, payloads, tools_in};
use crate::source::input::compression::{plain_name, plain_or_compressed};
use crate::source::input::lines::find_in;
use crate::source::input::text::text_of;
use crate::source::record::{Malformed, Record};
use crate::source::{Context, Input, Limits, Lines, Reader, Sink, file_name};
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

impl Reader for OpenHands {
    fn source(&self) -> &'static Source {
        &const { run_source("openhands", 2) }
    }

    /// These repeat the sessions of the output beside them.
    fn passes_over(&self, path: &Path, name: &str) -> bool {
        let has_output = |folder: &Path| plain_or_compressed(folder.join("output.jsonl")).is_file();
        if name.starts_with("output.critic_attempt_") || name.starts_with("output.with_completions") {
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

    fn recognises_opening(&self, opening: &Opening, _: &ColumnMap) -> bool {
        is_row(opening) || opening.is_in_array && is_event(opening)
    }

    fn recognises_folder(&self, path: &Path) -> bool {
        store::is_store(path)
    }

    fn run_folder<'i>(&self, input: &'i Input, limits: Limits) -> Option<&'i Path> {
        let is_output = plain_name(&file_name(&input.path)) == "output.jsonl";
        (is_output && find_in(input, limits, |line| Some(is_row(&Opening::of(line))))?).then(|| input.folder())
    }

    fn companions(&self, run: &Path) -> Vec<PathBuf> {
        report_files(run)
    }

    fn read_folder(&self, path: &Path, _: &Context, sink: &mut Sink) -> Result<()> {
        store::read(path, sink);
        Ok(())
    }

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

    fn read_text(&self, input: &Input, lines: &mut Lines, context: &Context, sink: &mut Sink) -> Result<()> {
        let run = Some(run_name(input.named_path(), false));
        let head = text_of(lines.head()).into_owned();
        if Opening::of(&head).is_in_array
            && !Opening::of(&head).has_any(&["history", "instance_id", "question_id", "metadata"])
        {
            read_arrays(lines, sink, |sink, record, events| {
                let details = Details { run: run.clone(), lineage: Some(0), ..Details::default() };
                if let Some(attempt) =
                    Attempt::begin(sink, record, &content_id("openhands", events.content_hash()), details, None)
                {
                    let mut reader = Events::new(attempt, false);
                    reader.read_all(sink, record, "", events);
                    let (mut attempt, totals) = (reader.attempt, reader.latest_totals);
                    attempt.spend_up_to(sink, record, totals);
                    attempt.end(
                        sink,
                        record,
                        if reader.has_finished { Ending::COMPLETED } else { Ending::default() },
                        None,
                    );
                }
                Ok(())
            });
        } else {
            read_rows(lines, sink, |sink, record, row| read_row(sink, record, row, run.clone(), input, context));
        }
        Ok(())
    }
}

fn read_row(
    sink: &mut Sink,
    record: &mut Record,
    json: Json,
    run: Option<Box<str>>,
    input: &Input,
    context: &Context,
) -> Result<(), Malformed> {
    let row = Row::from(json);
    let task: Option<Box<str>> = owned(row.instance_id.or(row.question_id).or(row.task_id).or(row.id));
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
        run,
        task,
        attempt: row.attempt.integer().filter(|attempt| *attempt > 0),
        score: SCORES.iter().find_map(|path| score_of(at(path)?)),
        lineage: Some(identity(&[&name])),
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
    let id = attempt_id(&mut details, &name, row.history.content_hash() ^ row.metadata.content_hash().rotate_left(1));
    let Some(attempt) = Attempt::begin(sink, record, &id, details, None) else { return Ok(()) };
    if !is_scored {
        score_from_reports(sink, record, &attempt, &OpenHands, input, context);
    }
    let totals = totals_of(row.metrics);
    let mut reader = Events::new(attempt, totals.tokens.iter().any(Option::is_some));
    reader.read_all(sink, record, ".history", row.history);
    let mut attempt = reader.attempt;
    record.inside(".metrics", |record| {
        attempt.spend_up_to(sink, record, if row.metrics.is_set() { totals } else { reader.latest_totals })
    });
    attempt.end(
        sink,
        record,
        row.error.filled().map_or(Ending::COMPLETED, |error| Ending::after_error(&error, "")),
        None,
    );
    Ok(())
}
