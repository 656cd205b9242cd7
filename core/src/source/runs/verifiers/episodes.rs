//! A row of `traces.jsonl`: an episode with a trace for each of its agents or, in 0.2, a bare trace.

use foldhash::HashMap;

use super::ending_of;
use crate::json::{Json, json_record};
use crate::model::vocabulary::{COMPACTED, SESSION_CREATED, USAGE, purpose};
use crate::model::{Address, Details, Event, Text};
use crate::source::Sink;
use crate::source::failures::lost_turn;
use crate::source::record::Record;
use crate::source::runs::attempt::Attempt;
use crate::source::runs::attempt::addresses::{local_task, session_id};
use crate::source::runs::attempt::labels::{describe, describe_all};
use crate::source::runs::dialects::{self, Message, Role, Usage, owned, time_of};
use crate::source::texts::detail;

json_record!(Trace { id, task, agent, tools, nodes, calls, rewards, metrics, info, extra_usage, ok, stop_condition });
json_record!(Node { parent, message, sampled, timestamp, usage });

/// Each agent that is trained makes an attempt. A judge or a simulated user is a worker of the first.
pub fn read(sink: &mut Sink, record: &mut Record, episode: Json, run: &Address) {
    let listed = episode.get("traces").items().into_iter().enumerate();
    let mut traces: Vec<(String, Json)> = listed.map(|(index, trace)| (format!(".traces[{index}]"), trace)).collect();
    let is_trained = |trace: Json| trace.at("agent.trainable").boolean() != Some(false);
    traces.sort_by_key(|(_, trace)| !is_trained(*trace));
    // An episode can fail before it has a trace.
    if traces.first().is_none_or(|(_, trace)| !is_trained(*trace)) {
        traces.insert(0, (String::new(), episode));
    }
    let mut first: Option<(Attempt, Json)> = None;
    for (path, json) in traces {
        record.inside(path, |record| {
            let trace = Trace::from(json);
            record.again_as(json.raw().unwrap_or_default(), |record| {
                let name = trace.agent.get("name").text();
                let parent = first.as_ref().filter(|_| !is_trained(json));
                let worker =
                    parent.and_then(|(parent, _)| parent.open_worker(sink, trace.id.tag(), name.as_deref(), None));
                worker.iter().for_each(|worker| worker.emit(sink, record, Event::of(SESSION_CREATED, None)));
                let mut attempt = worker.unwrap_or_else(|| begin(sink, record, episode, &trace, run));
                read_nodes(sink, record, &mut attempt, &trace);
                match first {
                    None => first = Some((attempt, json)),
                    Some(_) => attempt.end(sink, record, ending_of(json), None),
                }
            })
        });
    }
    first.into_iter().for_each(|(attempt, json)| attempt.end(sink, record, ending_of(json), None));
}

fn begin(sink: &mut Sink, record: &mut Record, episode: Json, trace: &Trace, run: &Address) -> Attempt {
    let [environment, own_task, work] = episode.pick(["env", "task", "run"]);
    let (environment, task) = (owned::<String>(environment.get("id")), trace.task.or(own_task));
    let [key, hash, data, index] = task.pick(["key", "hash", "data", "idx"]);
    let problem = owned::<String>(key.or(hash).or(data.get("idx")).or(index));
    let task = problem.map(|problem| Text::from(itertools::join(environment.iter().chain([&problem]), "/")));
    let local_task = task.as_deref().and_then(|task| local_task(task, task, None, None));
    let mut details = Details {
        model: owned(trace.agent.at("config.model").or(trace.agent.get("model"))),
        task,
        // The tool's own mean leaves out the traces that failed.
        score: weighted_sum(trace.rewards).filter(|_| trace.ok.boolean() != Some(false)),
        address: Some(Address { key: owned(trace.id), local_task, ..run.clone() }),
        ..Details::default()
    };
    environment.into_iter().for_each(|name| details.set_attribute("environment", name));
    trace.rewards.for_each_member(|name, reward| describe(&mut details, name, reward.get("score").or(reward)));
    [trace.metrics, trace.info].into_iter().for_each(|object| describe_all(&mut details, object, &[]));
    let facts =
        [("role", trace.agent.get("name")), ("step", work.at("work.step")), ("stop_condition", trace.stop_condition)];
    facts.into_iter().for_each(|(name, value)| describe(&mut details, name, value));
    let id = owned::<String>(trace.id).map_or_else(|| session_id("trace", episode.content_hash()), Into::into);
    Attempt::begin(sink, record, &id, details, None)
}

/// In 0.2 a reward is a number that is weighted already.
fn weighted_sum(rewards: Json) -> Option<f64> {
    let weighted = |(_, reward): (String, Json)| {
        let [score, weight] = reward.pick(["score", "weight"]).map(Json::number);
        reward.number().or(Some(score? * weight.unwrap_or(1.0)).filter(|_| reward.is_object()))
    };
    rewards.members().into_iter().filter_map(weighted).reduce(|sum, reward| sum + reward)
}

/// Its `prompt_tokens` leave the cache out.
fn usage_of(usage: Json) -> Usage {
    let [input, output, cached, reasoning, cost] =
        usage.pick(["prompt_tokens", "completion_tokens", "cached_input_tokens", "reasoning_tokens", "cost"]);
    Usage::counting([input, output, cached, Json::NULL, reasoning]).with_cache_added().costing(cost)
}

fn read_nodes(sink: &mut Sink, record: &mut Record, attempt: &mut Attempt, trace: &Trace) {
    let calls = trace.calls.items();
    let mut by_node: HashMap<i64, Json> =
        calls.iter().filter_map(|call| Some((call.get("node").integer()?, *call))).collect();
    let counted = by_node.clone();
    let mut is_on_later_branch = false;
    attempt.declare_tools(sink, trace.tools);
    for (index, node) in (0..).zip(trace.nodes.items().into_iter().map(Node::from)) {
        record.inside(format_args!(".nodes[{index}]"), |record| {
            let time = time_of(node.timestamp);
            if index > 0 && node.parent.integer() != Some(index - 1) {
                is_on_later_branch = true;
                attempt.emit(
                    sink,
                    record,
                    Event { detail: Some("the harness sent another history"), ..Event::of(COMPACTED, time) },
                );
            }
            let Some(mut message) = dialects::message(node.message) else {
                return attempt.note_unread(sink, record, "a message of no known role or type");
            };
            let is_unsampled = message.role == Role::Assistant && !node.sampled.is_true();
            message.is_untrained = is_unsampled || trace.agent.get("trainable").boolean() == Some(false);
            let is_stray = message.results.iter().any(|result| !attempt.is_waiting_for(result.call_id.as_deref()));
            // What a later branch has of the model's, and the model did not write then, is a copy.
            if !(is_on_later_branch && (is_unsampled || is_stray)) {
                let [usage, model] = by_node.remove(&index).unwrap_or_default().pick(["usage", "model"]);
                attempt.say(
                    sink,
                    record,
                    &Message { time, model: model.filled(), usage: usage_of(usage.or(node.usage)).into(), ..message },
                );
            }
        });
    }
    let left_no_node = |call: &Json| {
        call.get("node").integer().is_none_or(|node| by_node.contains_key(&node) || counted[&node] != *call)
    };
    for [usage, model, error] in
        calls.into_iter().filter(left_no_node).map(|call| call.pick(["usage", "model", "error"]))
    {
        if usage.is_set() {
            attempt.spend(
                sink,
                record,
                usage_of(usage),
                Event { model: model.text().as_deref(), ..Event::of(USAGE, None) },
            );
        }
        let [kind, message] = error.pick(["type", "message"]).map(|text| text.text().unwrap_or_default());
        if error.is_set() {
            attempt.emit(sink, record, lost_turn(None, &detail(&format!("{kind}: {message}"))));
        }
    }
    for usage in trace.extra_usage.items() {
        attempt.spend(sink, record, usage_of(usage), Event { detail: Some(purpose::GRADER), ..Event::of(USAGE, None) });
    }
}
