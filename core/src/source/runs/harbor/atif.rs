//! The steps of an ATIF trajectory, with its continuations and its children.

use std::path::{Component, Path, PathBuf};

use super::sidechains::{Numbered, Sidechain, Sidechains};
use crate::json::{Json, json_record};
use crate::model::Event;
use crate::model::vocabulary::{COMPACTED, USAGE, problem, purpose};
use crate::source::Sink;
use crate::source::record::{Malformed, Record};
use crate::source::runs::attempt::{Attempt, Ending};
use crate::source::runs::dialects::{Answer, Message, Request, Role, Usage, content_of, conversation, owned, time_of};
use crate::source::runs::documents::Document;
use crate::source::usage::UsageFields;
use crate::source::workers::Worker;

json_record!(Step {
    source,
    message,
    reasoning_content,
    timestamp,
    model_name,
    tool_calls,
    observation,
    metrics,
    is_copied_context,
    extra,
});

/// Each link is followed by a call, so a longer chain could exhaust the stack.
const MOST_NESTED: usize = 100;

pub fn is_version_1(schema_version: Json) -> bool {
    schema_version.tag().starts_with("ATIF-v1")
}

/// Where a link leads. It cannot leave its folder, and a path from inside a sandbox is taken for its last part.
pub fn resolve(folder: &Path, link: &str) -> PathBuf {
    let link = Path::new(link);
    let stays_inside = link.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    let inside = if stays_inside { link } else { Path::new(link.file_name().unwrap_or_default()) };
    folder.join(inside).components().collect()
}

/// The files of one family of sessions.
#[derive(Default)]
pub struct Trajectories {
    /// Every file that a link has led to, whether or not it is there.
    pub linked: Vec<PathBuf>,
    depth: usize,
    workers: usize,
}

/// The document that is being read.
#[derive(Clone, Copy)]
pub struct Within<'a> {
    pub folder: &'a Path,
    /// The name in locators of that folder, with a separator at its end.
    pub folder_name: &'a str,
    /// Only its requests count: it is a summary of the context.
    pub is_compaction: bool,
}

impl Trajectories {
    /// Reads ATIF or a bare array of messages. Returns the totals that its last file claims.
    pub fn read(
        &mut self,
        sink: &mut Sink,
        record: &mut Record,
        attempt: &mut Attempt,
        json: Json,
        within: Within,
    ) -> Result<Usage, Malformed> {
        let [steps, messages, agent, continued, totals, embedded] = json.pick([
            "steps",
            "messages",
            "agent",
            "continued_trajectory_ref",
            "final_metrics",
            "subagent_trajectories",
        ]);
        if !steps.is_array() {
            let (path, list) = if json.is_array() { ("", json) } else { (".messages", messages) };
            if !list.is_array() {
                return Err(Malformed::shape("it is neither ATIF nor a list of messages"));
            }
            attempt.say_all(sink, record, &conversation(path, list));
            return Ok(Usage::default());
        }
        if !within.is_compaction {
            attempt.declare_tools(sink, agent.get("tool_definitions"));
        }
        let own = steps.items().into_iter().enumerate().filter(|(_, step)| !step.get("is_copied_context").is_true());
        let (steps, sidechains) = Sidechains::take_from(own.collect());
        let mut shared = Shared { agent, embedded: embedded.items().into_iter().enumerate().collect(), sidechains };
        self.read_steps(sink, record, attempt, &steps, &mut shared, within);
        while let Some(sidechain) = shared.sidechains.take_next() {
            self.read_sidechain(sink, record, attempt, sidechain, &mut shared, within);
        }
        // A child that no step refers to has still run.
        for held in shared.embedded {
            let child = Child { link: held.1, call_id: None, held: Some(held), time: None, spawned_at: "" };
            self.read_child(sink, record, attempt, &child, within);
        }
        let later = continued.filled().and_then(|link| self.follow(sink, record, attempt, &link, within));
        Ok(later.filter(|totals| *totals != Usage::default()).unwrap_or_else(|| totals_of(totals)))
    }

    fn read_steps<'j>(
        &mut self,
        sink: &mut Sink,
        record: &mut Record,
        attempt: &mut Attempt,
        steps: &[Numbered<'j>],
        shared: &mut Shared<'j>,
        within: Within,
    ) {
        for (index, json) in steps {
            let (step, path) = (Step::from(*json), format!(".steps[{index}]"));
            let links = record.inside(&path, |record| read_step(sink, record, attempt, &step, shared.agent, within));
            let time = time_of(step.timestamp);
            if is_compaction_marker(&step) && !within.is_compaction || links.iter().any(|(link, _)| is_summary(*link)) {
                record.inside(&path, |record| attempt.emit(sink, record, Event::of(COMPACTED, time)));
            }
            for (link, call_id) in links {
                let id = link.get("trajectory_id");
                let is_it = |(_, child): &mut Numbered| id.is_set() && child.get("trajectory_id") == id;
                let held = shared.embedded.extract_if(.., is_it).next();
                self.read_child(sink, record, attempt, &Child { link, call_id, held, time, spawned_at: &path }, within);
            }
            if self.depth < MOST_NESTED {
                for sidechain in shared.sidechains.take_started_by(*json) {
                    self.read_sidechain(sink, record, attempt, sidechain, shared, within);
                }
            }
        }
    }

    fn read_sidechain<'j>(
        &mut self,
        sink: &mut Sink,
        record: &mut Record,
        parent: &mut Attempt,
        sidechain: Sidechain<'j>,
        shared: &mut Shared<'j>,
        within: Within,
    ) {
        self.workers += 1;
        let key = format!("worker-{}", self.workers);
        let [call_id, arguments] = sidechain.call.pick(["tool_call_id", "arguments"]);
        let [kind, task] = arguments.pick(["subagent_type", "description"]).map(Json::filled);
        let call_id = call_id.filled();
        let Some(mut attempt) = parent.open_worker(sink, &key, task.as_deref(), call_id.as_deref()) else { return };
        attempt.provider = parent.provider.clone();
        let mut worker = Worker::new(call_id.as_deref().unwrap_or(&key), kind.as_deref(), task.as_deref());
        worker.session_id = Some(attempt.id(sink));
        sink.fragment(attempt.session).housekeeping = sidechain.is_warm_up();
        self.depth += 1;
        self.read_steps(sink, record, &mut attempt, &sidechain.steps, shared, within);
        self.depth -= 1;
        parent.spent.add_worker(&attempt.spent);
        attempt.end(sink, record, Ending::default(), None);
        if let Some((first, _)) = sidechain.steps.first().filter(|_| !sidechain.is_warm_up()) {
            record.inside(format_args!(".steps[{first}]"), |record| {
                parent.delegated(sink, record, &mut worker, sidechain.during(), sidechain.error().as_deref())
            });
        }
    }

    fn follow(
        &mut self,
        sink: &mut Sink,
        record: &Record,
        attempt: &mut Attempt,
        link: &str,
        within: Within,
    ) -> Option<Usage> {
        let path = resolve(within.folder, link);
        if self.linked.contains(&path) {
            return None;
        }
        self.linked.push(path.clone());
        let Some(mut document) = Document::open(&path, sink).filter(|_| self.depth < MOST_NESTED) else {
            let why = if self.depth < MOST_NESTED { "is not there" } else { "is nested too deeply" };
            // A summary gives only its tokens, which the totals have too.
            if !within.is_compaction {
                sink.note(record, problem::MISSING_FILE, format!("it goes on in `{link}`, which {why}"));
            }
            return None;
        };
        let folder = path.parent()?;
        let below = folder.strip_prefix(within.folder).ok()?.iter().map(|part| format!("{}/", part.display()));
        let folder_name = within.folder_name.to_owned() + &below.collect::<String>();
        document.name = folder_name.clone() + &crate::source::file_name(Path::new(&document.name));
        let mut totals = None;
        self.depth += 1;
        document.read(sink, |sink, record, json| {
            totals =
                Some(self.read(sink, record, attempt, json, Within { folder, folder_name: &folder_name, ..within })?);
            Ok(())
        });
        self.depth -= 1;
        totals
    }

    fn read_child(
        &mut self,
        sink: &mut Sink,
        record: &mut Record,
        parent: &mut Attempt,
        child: &Child,
        within: Within,
    ) {
        if within.is_compaction || is_summary(child.link) {
            return self.read_linked(sink, record, parent, child, Within { is_compaction: true, ..within });
        }
        let [id, session_id, path] = child.link.pick(["trajectory_id", "session_id", "trajectory_path"]);
        if path.filled().is_some_and(|path| self.linked.contains(&resolve(within.folder, &path))) {
            return;
        }
        self.workers += 1;
        let (name, call_id) = (owned::<String>(id.or(session_id).or(path)), child.call_id.as_deref());
        let key = format!("worker-{}", self.workers);
        let mut worker = Worker::new(call_id.unwrap_or(&key), None, name.as_deref());
        let is_recorded = child.held.is_some() || path.is_set();
        if let Some(mut attempt) =
            is_recorded.then(|| parent.open_worker(sink, &key, name.as_deref(), call_id)).flatten()
        {
            worker.session_id = Some(attempt.id(sink));
            self.read_linked(sink, record, &mut attempt, child, within);
            parent.spent.add_worker(&attempt.spent);
            attempt.end(sink, record, Ending::default(), None);
        }
        record.inside(child.spawned_at, |record| parent.delegated(sink, record, &mut worker, [child.time; 2], None));
    }

    fn read_linked(
        &mut self,
        sink: &mut Sink,
        record: &mut Record,
        attempt: &mut Attempt,
        child: &Child,
        within: Within,
    ) {
        if let Some((index, json)) = child.held.filter(|_| self.depth < MOST_NESTED) {
            self.depth += 1;
            record.inside(format_args!(".subagent_trajectories[{index}]"), |record| {
                if let Err(fault) = self.read(sink, record, attempt, json, within) {
                    sink.note(record, fault.kind, fault.message);
                }
            });
            self.depth -= 1;
        } else if child.held.is_some() {
            sink.note(
                record,
                problem::MISSING_FILE,
                format!("it holds a subagent that lies below {MOST_NESTED} others, which is not read"),
            );
        } else if let Some(link) = child.link.get("trajectory_path").filled() {
            self.follow(sink, record, attempt, &link, within);
        }
    }
}

/// What the steps of one document have in common, whichever agent made them.
struct Shared<'a> {
    agent: Json<'a>,
    /// The embedded children that no step has referred to yet.
    embedded: Vec<Numbered<'a>>,
    sidechains: Sidechains<'a>,
}

struct Child<'a> {
    link: Json<'a>,
    call_id: Option<String>,
    /// Its index and document, if it is embedded.
    held: Option<(usize, Json<'a>)>,
    time: Option<i64>,
    spawned_at: &'a str,
}

fn is_summary(link: Json) -> bool {
    link.pick(["trajectory_path", "trajectory_id", "session_id"])
        .iter()
        .any(|name| name.tag().contains("summarization-"))
}

fn is_compaction_marker(step: &Step) -> bool {
    step.extra.at("context_management.type").tag() == "compaction"
}

/// Returns its links to children, each with the call that started it.
fn read_step<'j>(
    sink: &mut Sink,
    record: &mut Record,
    attempt: &mut Attempt,
    step: &Step<'j>,
    agent: Json,
    within: Within,
) -> Vec<(Json<'j>, Option<String>)> {
    let mut message = message_of(step, agent);
    if within.is_compaction {
        if *message.usage != Usage::default() {
            let event = Event {
                model: message.model.as_deref(),
                detail: Some(purpose::COMPACTION),
                ..Event::of(USAGE, message.time)
            };
            attempt.spend(sink, record, *message.usage, event);
        }
        return Vec::new();
    }
    let results = step.observation.get("results").items();
    // Terminus answers all of a step's calls with one view of its terminal.
    if let [only] = results[..]
        && !only.get("source_call_id").is_set()
    {
        message.calls.iter_mut().rev().skip(1).for_each(|call| call.needs_no_result = true);
    }
    if !is_compaction_marker(step) || !message.text.is_empty() {
        attempt.say(sink, record, &message);
    }
    let mut links = Vec::new();
    for (index, result) in results.into_iter().enumerate() {
        let [call_id, content, children, extra] =
            result.pick(["source_call_id", "content", "subagent_trajectory_ref", "extra"]);
        let children = if children.is_object() { vec![children] } else { children.items() };
        if content.is_set() || call_id.is_set() || children.is_empty() {
            let is_error = extra.get("tool_result_is_error").or(step.extra.get("tool_result_is_error")).boolean();
            let answer = Answer { call_id: owned(call_id), is_error, ..Answer::of(content_of(content)) };
            record.inside(format_args!(".observation.results[{index}]"), |record| {
                attempt.answer(sink, record, &answer, None)
            });
        }
        links.extend(children.into_iter().map(|link| (link, owned(call_id))));
    }
    links
}

fn message_of<'a>(step: &Step<'a>, agent: Json<'a>) -> Message<'a> {
    let request = |call: Json<'a>| {
        let [id, tool, arguments] = call.pick(["tool_call_id", "function_name", "arguments"]).map(owned);
        let needs_no_result = call.at("extra.needs_no_result").is_true();
        Request { id, tool: tool.unwrap_or_default(), arguments: arguments.unwrap_or_default(), needs_no_result }
    };
    let Message { text, has_media, reasoning, .. } = content_of(step.message);
    Message {
        role: match step.source.tag() {
            "agent" => Role::Assistant,
            "user" => Role::User,
            _ => Role::System,
        },
        text,
        has_media,
        reasoning: owned(step.reasoning_content).unwrap_or(reasoning),
        calls: step.tool_calls.items().into_iter().map(request).collect(),
        time: time_of(step.timestamp),
        model: owned(step.model_name.or(agent.get("model_name"))),
        usage: usage_of(step.metrics.pick([
            "prompt_tokens",
            "completion_tokens",
            "cached_tokens",
            "cost_usd",
            "extra",
        ]))
        .into(),
        side_requests: UsageFields::from(step.metrics.get("extra")).side_requests(),
        ..Message::default()
    }
}

fn totals_of(totals: Json) -> Usage {
    let [input, output, cached, cost, extra] = totals.pick([
        "total_prompt_tokens",
        "total_completion_tokens",
        "total_cached_tokens",
        "total_cost_usd",
        "extra",
    ]);
    let mut usage = usage_of([input, output, cached, cost, extra]).costing(cost);
    let [created, written, reasoning] =
        extra.pick(["total_cache_creation_input_tokens", "total_cache_write_input_tokens", "total_reasoning_tokens"]);
    let [.., all_written, all_reasoning] = &mut usage.tokens;
    *all_written = all_written.or(created.or(written).amount());
    *all_reasoning = all_reasoning.or(reasoning.amount());
    usage
}

/// `extra` has the rest of the provider's own usage, under the provider's names.
fn usage_of([input, output, cached, cost, extra]: [Json; 5]) -> Usage {
    // sessift writes the first of these for a source whose own count of the output leaves reasoning out.
    let [reported, cost_source] = extra.pick(["reported_output_tokens", "cost_source"]);
    let further_output = output.amount().zip(reported.amount()).map_or(0, |(all, reported)| (all - reported).max(0));
    let rest = Usage::of(extra);
    let [.., written, reasoning] = rest.tokens;
    let tokens = [input.amount(), reported.or(output).amount(), cached.amount(), written, reasoning];
    let usage = Usage { tokens, further_output, cost: None, ..rest };
    // Harbor's estimates for the steps need not add up to the total that the agent itself recorded.
    if cost_source.tag() == "litellm_estimate" { usage } else { usage.costing(cost) }
}
