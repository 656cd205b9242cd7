//! Harbor's Agent Trajectory Interchange Format: one file for each session.

use foldhash::HashSet;
use serde_json::{Map, Value, json};

use crate::dataset::case::Case;
use crate::dataset::conversation::{Call, Prompt, Reply, Spent, Turn, estimated_tokens};
use crate::dataset::format::{CaseWriter, DatasetFormat, Purpose};
use crate::dataset::output::Output;
use crate::dataset::output::ledger::Reason;
use crate::dataset::shape::{Cases, Cut};
use crate::error::Result;
use crate::model::{Voice, time};

pub const FORMAT: DatasetFormat = DatasetFormat {
    name: "atif",
    description: "Harbor's trajectories, one JSON file a session",
    cuts: &[(Cases::Session, Cut::Whole)],
    purpose: Purpose::Reading,
    usage: "python -m harbor.utils.trajectory_validator trajectories/FILE.json\nsessift sessions trajectories",
    writer: |_| Box::new(Atif::default()),
};

const LONGEST_NAME: usize = 120;

#[derive(Default)]
struct Atif {
    /// In lower case, since some file systems tell no difference.
    names: HashSet<String>,
}

impl CaseWriter for Atif {
    fn write(&mut self, case: &mut Case, out: &mut Output) -> Result<()> {
        let (plan, facts) = (case.plan, &case.plan.facts);
        if case.conversations.is_empty() {
            out.ledger.leave_out(plan.label(0).omitted(Reason::NoMessages));
        }
        for conversation in std::mem::take(&mut case.conversations) {
            let label = plan.label(estimated_tokens(conversation.turns.iter().map(Turn::bytes).sum()));
            let is_head = conversation.session_id == plan.session_id;
            let mut about = json!({
                "source": plan.source,
                "session_id": conversation.session_id,
                "family_id": plan.family_id,
                "task": facts.task,
                "score": facts.score.filter(|_| is_head),
                "split": plan.split,
            });
            let mut agent = json!({
                "name": facts.agent.as_ref().unwrap_or(&plan.source),
                "version": facts.agent_version.as_deref().unwrap_or("unknown"),
                "model_name": facts.model.as_ref().filter(|_| is_head),
            });
            let tools = conversation.tools();
            [&mut about, &mut agent].into_iter().for_each(|value| case.masker.values_in(value));
            agent["tool_definitions"] = json!(Some(tools.recorded()).filter(|tools| !tools.is_empty()));

            let (mut extra, steps) = (known(about), steps(&conversation.turns));
            extra["metadata"] = extra.clone();
            // Turns that were taken back were paid for too.
            let spent = conversation.events.iter().map(Spent::of).fold(Spent::default(), Spent::plus);
            let mut totals = metrics(spent, "total_");
            totals["total_steps"] = steps.len().into();
            let name = self.file_name(&plan.source, extra["session_id"].as_str().unwrap_or_default());
            let trajectory = json!({
                "schema_version": "ATIF-v1.7",
                "session_id": extra["session_id"],
                "agent": known(agent),
                "steps": steps,
                "final_metrics": totals,
                "extra": extra,
            });
            out.folder.write(&name, &(serde_json::to_string_pretty(&trajectory)? + "\n"))?;
            out.ledger.wrote(&[&label]);
        }
        Ok(())
    }
}

impl Atif {
    fn file_name(&mut self, source: &str, session_id: &str) -> String {
        let safe = |letter: char| if letter.is_ascii_alphanumeric() || letter == '-' { letter } else { '_' };
        let stem: String = format!("{source}-{session_id}").chars().map(safe).take(LONGEST_NAME).collect();
        let is_new = self.names.insert(stem.to_lowercase());
        // No other name has a dot, and the count of names only grows.
        let name = if is_new { stem } else { format!("{stem}.{}", self.names.len()) };
        self.names.insert(name.to_lowercase());
        format!("trajectories/{name}.json")
    }
}

fn steps(turns: &[Turn]) -> Vec<Value> {
    let mut steps: Vec<Value> = Vec::new();
    for turn in turns {
        let awaits_observation = steps
            .last_mut()
            .filter(|last| last["source"] == "agent" && last.get("tool_calls").or(last.get("observation")).is_none());
        match (turn, awaits_observation) {
            (Turn::Prompt(Prompt { voice: Voice::Observation, text, .. }), Some(last)) => {
                last["observation"] = json!({"results": [{"content": text}]});
            }
            _ => steps.push(step(turn)),
        }
        if let Turn::Compaction(Some(history)) | Turn::Restart(Some(history)) = turn {
            steps.extend(history.iter().map(step).map(|mut copy| {
                copy["is_copied_context"] = true.into();
                copy
            }));
        }
    }
    for (number, step) in (1_u64..).zip(steps.iter_mut().filter_map(Value::as_object_mut)) {
        step.shift_insert(0, "step_id".into(), number.into());
    }
    steps
}

fn step(turn: &Turn) -> Value {
    known(match turn {
        Turn::Reply(reply) => agent_step(reply),
        Turn::Prompt(Prompt { voice, text, time, .. }) => {
            let source = if matches!(voice, Voice::System | Voice::Harness) { "system" } else { "user" };
            json!({"timestamp": time.map(time::format), "source": source, "message": text})
        }
        Turn::Compaction(_) | Turn::Restart(_) => {
            json!({"source": "system", "message": "", "extra": {"context_management": {"type": "compaction", "boundary": "replace"}}})
        }
    })
}

fn agent_step(reply: &Reply) -> Value {
    let call = |call: &Call| {
        let extra = (call.needs_no_result && call.result.is_none()).then(|| json!({"needs_no_result": true}));
        known(json!({"tool_call_id": call.id, "function_name": call.tool, "arguments": call.arguments, "extra": extra}))
    };
    let result = |call: &Call| {
        let extra = call.is_error.map(|is_error| json!({"tool_result_is_error": is_error}));
        Some(known(json!({"source_call_id": call.id, "content": call.result.as_ref()?, "extra": extra})))
    };
    let results: Vec<Value> = reply.calls.iter().filter_map(result).collect();
    json!({
        "timestamp": reply.time.map(time::format),
        "source": "agent",
        "model_name": reply.model,
        "message": reply.text,
        "reasoning_content": (!reply.reasoning.is_empty()).then_some(&reply.reasoning),
        "tool_calls": (!reply.calls.is_empty()).then(|| reply.calls.iter().map(call).collect::<Value>()),
        "observation": (!results.is_empty()).then(|| json!({"results": results})),
        "metrics": (reply.spent != Spent::default()).then(|| metrics(reply.spent, "")),
    })
}

/// ATIF's completion includes reasoning, which some sources' own count of the output does not.
fn metrics(spent: Spent, prefix: &str) -> Value {
    let [input, output, cache_read, cache_write, reasoning, generated] = spent.tokens;
    let extra = known(json!({
        "cache_creation_input_tokens": cache_write,
        "reasoning_tokens": reasoning,
        "reported_output_tokens": output.filter(|output| generated.is_some_and(|generated| generated != *output)),
    }));
    known(json!({
        format!("{prefix}prompt_tokens"): input,
        format!("{prefix}completion_tokens"): generated.or(output),
        format!("{prefix}cached_tokens"): cache_read,
        format!("{prefix}cost_usd"): spent.cost,
        "extra": Some(extra).filter(|extra| *extra != json!({})),
    }))
}

/// An object without its null members.
fn known(mut object: Value) -> Value {
    object.as_object_mut().into_iter().for_each(|members: &mut Map<_, _>| members.retain(|_, value| !value.is_null()));
    object
}
