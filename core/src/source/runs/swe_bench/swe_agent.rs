//! SWE-agent's `.traj` files.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::reports::{address_of, is_report, own_folder, report_files, run_folder, score_from_reports, task_in_name};
use crate::error::Result;
use crate::json::Json;
use crate::model::vocabulary::{ASSISTANT_MESSAGE, ending};
use crate::model::{Details, Event, Given, Seen, Source};
use crate::source::input::compression::{plain_name, plain_or_compressed};
use crate::source::reader::{Belongings, Content, Payloads, Probe, Reader, Surroundings};
use crate::source::record::Malformed;
use crate::source::runs::attempt::addresses::attempt_id;
use crate::source::runs::attempt::labels::describe;
use crate::source::runs::attempt::{Attempt, Ending, WITHOUT_REJECTED_REPLIES, run_source};
use crate::source::runs::dialects::{self, Answer, Conversation, Message, Request, Role, Usage, content_of, owned};
use crate::source::runs::documents::read_rows;
use crate::source::{Context, Input, Limits, Sink, file_name};

/// The actions that are SWE-agent's own tools. Any other is a shell command.
#[rustfmt::skip]
const OWN_TOOLS: &[&str] = &[
    "open", "goto", "scroll_up", "scroll_down", "create", "edit", "insert", "append", "search_file", "search_dir",
    "find_file", "filemap", "set_cursors", "submit", "skip", "str_replace_editor",
];

const ENDING: &str = ".traj";

pub struct SweAgent;

impl Reader for SweAgent {
    fn source(&self) -> &'static Source {
        &const {
            Source {
                facts: WITHOUT_REJECTED_REPLIES,
                ..run_source("swe-agent", 6, "`.traj` files, with SWE-bench's reports")
            }
        }
    }

    fn probe(&self, probe: Probe) -> bool {
        match probe {
            Probe::Keys(opening, _) => {
                let has_steps = opening.inside("trajectory").has_all(&["action", "observation"])
                    && !opening.inside("trajectory").has("source");
                let is_own = has_steps && opening.has_any(&["environment", "history", "info"])
                    || opening.has_all(&["trajectory", "history", "info"]);
                // An environment of NeMo Gym may add columns of any name.
                is_own && !opening.has("responses_create_params")
            }
            Probe::Name(name) => name.ends_with(ENDING),
            _ => false,
        }
    }

    fn read(&self, input: &Input, content: Content, context: &Context, sink: &mut Sink) -> Result<()> {
        let lines = content.into_text(self)?;
        read_rows(lines, sink, |sink, record, json| {
            let [steps, history, info, replay] = json.pick(["trajectory", "history", "info", "replay_config"]);
            if !steps.is_array() && !history.is_array() {
                return Err(Malformed::shape("it is not a trajectory: it has neither `trajectory` nor `history`"));
            }
            let held = replay.text();
            let config = held.as_deref().map_or(replay, Json::embedded);
            let (steps, task) = (steps.items(), task_in_name(input.named_path()));
            let conversation = conversation(history, &steps);
            let [status, stats, version] = info.pick(["exit_status", "model_stats", "swe_agent_version"]);
            let mut details = Details {
                given: Given::agent(None, owned(version)),
                model: owned(config.at("agent.model.name")),
                task: Some(task.as_str().into()),
                address: Some(address_of(input.named_path(), &task)),
                ..Details::default()
            };
            describe(&mut details, "exit_status", status);
            let id = attempt_id(&task, details.model.as_deref(), &conversation);
            let mut attempt = Attempt::begin(sink, record, &id, details, None);
            attempt.directory = steps.first().and_then(|step| state_of(*step, "working_dir"));
            attempt.say_all(sink, record, &conversation);
            // `total_cost` runs on over the whole batch.
            let [sent, received, cost] = stats.pick(["tokens_sent", "tokens_received", "instance_cost"]);
            let totals =
                Usage::counting([sent, received, Json::default(), Json::default(), Json::default()]).costing(cost);
            record.inside(".info.model_stats", |record| attempt.spend_up_to(sink, record, totals));
            let patch = info.get("submission").text();
            record.inside(".info.submission", |record| attempt.submit_patch(sink, record, patch.as_deref()));
            score_from_reports(sink, record, &attempt, self, input, context);
            // In `submitted (exit_cost)` it was the harness that handed in what there was.
            attempt.details(sink).given.submitted = Some(status.tag() == "submitted");
            let ending = match status.tag() {
                "" => Ending::new(ending::INTERRUPTED, "it has no exit status"),
                "submitted" | "exit_command" | "exit_forfeit" | "skipped" => Ending::COMPLETED,
                status => Ending::after_error(status, ""),
            };
            record.inside(".info", |record| attempt.end(sink, record, ending, None));
            Ok(())
        });
        Ok(())
    }

    fn surroundings(&self) -> &dyn Surroundings {
        self
    }

    fn belongings(&self) -> &dyn Belongings {
        self
    }

    fn payloads(&self) -> &dyn Payloads {
        self
    }
}

impl Payloads for SweAgent {
    /// When the harness stops an attempt, it writes a last step in the model's name.
    fn seen(&self, event: &Event) -> Seen {
        let is_stop = event.tool.is_some_and(|tool| tool.starts_with("exit_") && tool != "exit_forfeit")
            || event.is(ASSISTANT_MESSAGE) && event.text.is_some_and(|text| text.starts_with("Exit due to "));
        if is_stop { Seen::Nothing } else { Seen::AsRecorded }
    }
}

impl Surroundings for SweAgent {
    /// The retry agent keeps each try in `attempt_N/`. The trajectory above them has them all, and their total cost.
    fn passes_over(&self, path: &Path, name: &str) -> bool {
        let is_try =
            |folder: &&Path| file_name(folder).strip_prefix("attempt_").is_some_and(|n| n.parse::<u32>().is_ok());
        let has_chosen = |folder: &Path| plain_or_compressed(folder.with_file_name(name)).is_file();
        name.ends_with(ENDING) && path.parent().filter(is_try).is_some_and(has_chosen)
    }

    fn run_folder<'i>(&self, input: &'i Input, _: Limits) -> Option<&'i Path> {
        run_folder(&input.path).filter(|_| plain_name(&file_name(&input.path)).ends_with(ENDING))
    }

    fn companions(&self, run: &Path) -> Vec<PathBuf> {
        report_files(run)
    }
}

impl Belongings for SweAgent {
    fn of_capture(&self, path: &Path) -> Vec<PathBuf> {
        own_folder(path).into_iter().collect()
    }

    fn is_needed(&self, file: &Path, limits: Limits) -> bool {
        is_report(file, limits)
    }
}

fn state_of(step: Json, key: &str) -> Option<String> {
    let state = step.get("state");
    let held = state.text();
    owned(held.as_deref().map_or(state, Json::embedded).get(key)).filter(|value| value != "n/a")
}

/// The history without its demonstrations, which are of another task. What it lacks comes from the steps.
pub fn conversation<'a>(history: Json<'a>, steps: &[Json<'a>]) -> Conversation<'a> {
    let mut conversation = Conversation::new();
    let mut steps_taken = 0;
    let mut is_answered = true;
    for (index, item) in history.items().into_iter().enumerate().filter(|(_, item)| !item.get("is_demo").is_true()) {
        let mut message = dialects::message(item);
        if let Some(message) = &mut message {
            let action = item.get("action").filled().filter(|_| message.role == Role::Assistant);
            is_answered = action.is_none();
            if let Some(action) = action {
                if message.calls.is_empty() {
                    let reasoning = std::mem::take(&mut message.reasoning);
                    *message = reply(item, &action, steps.get(steps_taken));
                    // A thought that holds its own reasoning gives that up later.
                    if !message.text.contains(&*reasoning) {
                        message.reasoning = reasoning;
                    }
                }
                steps_taken += 1;
            }
        }
        conversation.push((format!(".history[{index}]").into(), message));
    }
    let result = |step: &Json<'a>| {
        Message::of_result(Answer { text: owned(step.get("observation")).unwrap_or_default(), ..Answer::default() })
    };
    if let Some(step) = steps.get(steps_taken.wrapping_sub(1)).filter(|_| !is_answered) {
        conversation.push((format!(".trajectory[{}].observation", steps_taken - 1).into(), Some(result(step))));
    }
    for (index, step) in steps.iter().enumerate().filter(|_| steps_taken == 0) {
        let action = step.get("action").text().unwrap_or_default();
        conversation.push((format!(".trajectory[{index}]").into(), Some(reply(*step, &action, Some(step)))));
        conversation.push((format!(".trajectory[{index}].observation").into(), Some(result(step))));
    }
    conversation
}

/// A reply whose action is a line of text.
fn reply(item: Json, action: &str, step: Option<&Json>) -> Message<'static> {
    let mut words = action.split_whitespace();
    let first = words.next().unwrap_or_default();
    let (tool, arguments) = match first {
        "create" => (first, json!({"path": words.next()})),
        "edit" | "insert" | "append" => {
            (first, json!({"path": step.and_then(|step| state_of(*step, "open_file")), "input": action}))
        }
        "str_replace_editor" => (first, json!({"command": words.next(), "path": words.next(), "input": action})),
        _ if OWN_TOOLS.contains(&first) || first.starts_with("exit_") => (first, json!({"input": action})),
        _ => ("bash", json!({"command": action})),
    };
    let request =
        Request { tool: tool.to_owned().into(), arguments: arguments.to_string().into(), ..Request::default() };
    let thought: String = owned(item.get("thought")).unwrap_or_default();
    let recorded = item.get("content").or(item.get("response"));
    let recorded = Some(content_of(recorded).text).filter(|text| text.contains(first));
    Message {
        calls: vec![request],
        written_as: Some(
            recorded.map_or_else(|| format!("{}\n```\n{}\n```", thought.trim(), action.trim()), Into::into).into(),
        ),
        ..Message::new(Role::Assistant, thought.trim().to_owned())
    }
}
