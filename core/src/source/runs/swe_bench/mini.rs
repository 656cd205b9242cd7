//! mini-swe-agent's `.traj.json` files.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::reports::{address_of, is_report, own_folder, report_files, run_folder, score_from_reports, task_in_name};
use crate::error::Result;
use crate::json::Json;
use crate::model::vocabulary::{ending, purpose};
use crate::model::{Details, Given, Source};
use crate::source::failures::{TIMED_OUT, TOOL_FAILED};
use crate::source::input::compression::plain_name;
use crate::source::reader::{Belongings, Content, Probe, Reader, Surroundings};
use crate::source::record::Malformed;
use crate::source::runs::attempt::addresses::attempt_id;
use crate::source::runs::attempt::labels::describe;
use crate::source::runs::attempt::{Attempt, Ending, run_source};
use crate::source::runs::dialects::{self, Answer, Conversation, Message, Request, Role, Usage, owned, time_of};
use crate::source::runs::documents::read_rows;
use crate::source::texts::tagged;
use crate::source::usage::{SideRequest, tier_named};
use crate::source::{Context, Input, Limits, Sink, file_name};

const ENDING: &str = ".traj.json";

pub struct MiniSweAgent;

impl Reader for MiniSweAgent {
    fn source(&self) -> &'static Source {
        &const { run_source("mini-swe-agent", 6, "`.traj.json` files, with SWE-bench's reports") }
    }

    fn probe(&self, probe: Probe) -> bool {
        match probe {
            Probe::Keys(opening, _) => {
                let info = opening.inside("info");
                opening.get("trajectory_format").tag().starts_with("mini-swe-agent")
                    || info.has("mini_version")
                    || info.has("model_stats") && opening.has("messages")
            }
            Probe::Name(name) => name.ends_with(ENDING),
            _ => false,
        }
    }

    fn read(&self, input: &Input, content: Content, context: &Context, sink: &mut Sink) -> Result<()> {
        let lines = content.into_text(self)?;
        read_rows(lines, sink, |sink, record, json| {
            let [messages, info, instance_id] = json.pick(["messages", "info", "instance_id"]);
            if !messages.is_array() {
                return Err(Malformed::shape("it is not a trajectory: it has no `messages`"));
            }
            let [status, stats, version, config] = info.pick(["exit_status", "model_stats", "mini_version", "config"]);
            let task = owned(instance_id).unwrap_or_else(|| task_in_name(input.named_path()));
            let conversation = conversation(messages, status.tag() == "Submitted");
            let mut details = Details {
                given: Given::agent(None, owned(version)),
                model: owned(config.at("model.model_name")),
                task: Some(task.as_str().into()),
                address: Some(address_of(input.named_path(), &task)),
                ..Details::default()
            };
            describe(&mut details, "exit_status", status);
            let id = attempt_id(&task, details.model.as_deref(), &conversation);
            let mut attempt = Attempt::begin(sink, record, &id, details, None);
            attempt.directory = owned(config.at("environment.cwd"));
            attempt.say_all(sink, record, &conversation);
            let totals = Usage::default().costing(stats.get("instance_cost"));
            record.inside(".info.model_stats", |record| attempt.spend_up_to(sink, record, totals));
            let patch = info.get("submission").text();
            record.inside(".info.submission", |record| attempt.submit_patch(sink, record, patch.as_deref()));
            score_from_reports(sink, record, &attempt, self, input, context);
            attempt.details(sink).given.submitted = Some(status.tag() == "Submitted");
            let ending = match status.tag() {
                "" => Ending::new(ending::INTERRUPTED, "it has no exit status"),
                "Submitted" => Ending::COMPLETED,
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
}

impl Surroundings for MiniSweAgent {
    fn run_folder<'i>(&self, input: &'i Input, _: Limits) -> Option<&'i Path> {
        run_folder(&input.path).filter(|_| plain_name(&file_name(&input.path)).ends_with(ENDING))
    }

    fn companions(&self, run: &Path) -> Vec<PathBuf> {
        report_files(run)
    }
}

impl Belongings for MiniSweAgent {
    fn of_capture(&self, path: &Path) -> Vec<PathBuf> {
        own_folder(path).into_iter().collect()
    }

    fn is_needed(&self, file: &Path, limits: Limits) -> bool {
        is_report(file, limits)
    }
}

pub fn conversation(messages: Json<'_>, has_submitted: bool) -> Conversation<'_> {
    let items = messages.items().into_iter().enumerate().filter(|(_, item)| item.get("role").tag() != "exit");
    let mut conversation = Conversation::new();
    for (index, item) in items {
        // With the Responses API, a reply is a whole response.
        let output = item.get("output");
        if !item.get("role").is_set() && output.is_array() && !item.get("call_id").is_set() {
            let path = |part| format!(".messages[{index}].output[{part}]").into();
            let parts =
                output.items().into_iter().enumerate().map(|(part, item)| (path(part), dialects::message(item)));
            let mut parts: Conversation = parts.collect();
            if let Some((_, Some(first))) = parts.first_mut() {
                first.usage = usage_of(item, item.at("extra.cost")).into();
            }
            conversation.extend(parts);
        } else {
            conversation.push((
                format!(".messages[{index}]").into(),
                dialects::message(item).map(|message| with_extras(message, item.get("extra"))),
            ));
        }
    }
    // The submission takes the place of the last call's result.
    if let Some((_, Some(last))) = conversation.last_mut().filter(|_| has_submitted) {
        last.calls.iter_mut().for_each(|call| call.needs_no_result = true);
    }
    conversation
}

fn usage_of(response: Json, cost: Json) -> Usage {
    let [usage, tier] = response.pick(["usage", "service_tier"]);
    let usage = Usage::of(usage).costing(cost);
    Usage { tier: usage.tier.or(tier_named(tier)), ..usage }
}

fn with_extras<'a>(mut message: Message<'a>, extra: Json) -> Message<'a> {
    let [response, cost, timestamp, code, exception, interrupt] =
        extra.pick(["response", "cost", "timestamp", "returncode", "exception_info", "interrupt_type"]);
    message.is_rejection = interrupt.tag() == "FormatError";
    message.time = time_of(timestamp).or(message.time);
    let usage = usage_of(response, cost);
    if message.role != Role::Assistant && !usage.is_unknown() {
        // The harness's complaint about a reply that it could not parse takes that reply's place.
        message.side_requests.push(SideRequest { model: None, usage, purpose: purpose::REJECTED_REPLY });
    }
    if message.role == Role::Assistant {
        message.usage = usage.into();
        if message.calls.is_empty() {
            return with_text_actions(message, extra.get("actions"));
        }
    }
    if message.role == Role::User && (code.is_set() || message.text.trim_start().starts_with("<returncode>")) {
        message.results.push(Answer { text: std::mem::take(&mut message.text), ..Answer::default() });
    }
    for answer in &mut message.results {
        answer.exit_code = code.integer().or_else(|| tagged(&answer.text, "returncode")?.parse().ok());
        answer.is_error = answer.exit_code.map(|code| code != 0);
        answer.failure = exception.filled().map(|why| if why.contains("timed out") { TIMED_OUT } else { TOOL_FAILED });
    }
    message
}

/// A reply whose command is in its text. Its config sets the form, so newer files list the `actions` that were run.
fn with_text_actions<'a>(mut message: Message<'a>, actions: Json) -> Message<'a> {
    static BLOCK: LazyLock<Regex> = LazyLock::new(|| {
        let forms = r"```(?:bash|mswea_bash_command)\s*\n(.*?)\n```|<mswea_bash_command>(.*?)</mswea_bash_command>";
        Regex::new(&format!("(?s){forms}")).expect("valid")
    });
    let blocks: Vec<_> = BLOCK.captures_iter(&message.text).map(|block| block.extract::<1>()).collect();
    let commands: Vec<String> = match &blocks[..] {
        // A reply runs only if it has exactly one block.
        [(block, [command])] if block.starts_with("```") => vec![command.to_string()],
        _ => actions.items().into_iter().filter_map(|action| owned(action.get("command"))).collect(),
    };
    if commands.is_empty() {
        return message;
    }
    let text = BLOCK.replace_all(&message.text, "").trim().to_owned().into();
    let as_call = |command| Request {
        tool: "bash".into(),
        arguments: serde_json::json!({"command": command}).to_string().into(),
        ..Request::default()
    };
    let written_as = Some(std::mem::replace(&mut message.text, text));
    Message { calls: commands.into_iter().map(as_call).collect(), written_as, ..message }
}
