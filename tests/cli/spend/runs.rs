//! Who did the work of an attempt: the agent, a worker, or a model that a tool asked.

use serde_json::{Value, json};

use super::{HAIKU, SONNET, by_model, tokens};
use crate::runs::otel::{batch, span};
use crate::support::runs::{assert_no_warning, columns, events, said};
use crate::support::*;

fn trial(steps: &[Value], model: Value, totals: Value) -> Sandbox {
    let result = json!({"trial_name": "sort__a", "task_name": "sort", "agent_info": {"model_info": model}, "agent_result": totals});
    let sandbox = Sandbox::new();
    sandbox
        .write_json("in/job/sort__a/result.json", &result)
        .write_json("in/job/sort__a/agent/trajectory.json", &json!({"schema_version": "ATIF-v1.7", "steps": steps}));
    sandbox
}

#[test]
fn interleaved_sidechains_are_workers_of_the_calls_that_started_them() {
    let reply =
        |model| json!({"source": "agent", "message": "ok", "model_name": model, "metrics": {"prompt_tokens": 1000}});
    let prompt = |text| json!({"source": "user", "message": text});
    let aside = |agent, step| with(step, json!({"extra": {"is_sidechain": true, "agent_id": agent}}));
    let spawn = |id, prompt| json!({"tool_call_id": id, "function_name": "Agent", "arguments": {"prompt": prompt}});
    let steps = [
        prompt("Sort."),
        with(reply(SONNET), json!({"tool_calls": [spawn("left", "Left."), spawn("right", "Right.")]})),
        aside("r", prompt("Right.")),
        aside("l", prompt("Left.")),
        aside("r", reply(HAIKU)),
        aside("l", reply(HAIKU)),
        aside("r", reply(HAIKU)),
    ];
    let sandbox = trial(&steps, json!({"name": SONNET}), json!({"n_input_tokens": 4000, "cost_usd": 2.0}));
    assert_eq!(
        columns(&sandbox, "first_prompt spawn_call_id assistant_turns worker_spawns cost_usd"),
        json!([["Left.", "left", 1, 0, null], ["Right.", "right", 2, 0, null], ["Sort.", null, 1, 2, 2.0]])
    );
    assert_eq!(
        by_model(&sandbox, "", "model sessions input_tokens cost_usd"),
        json!([[HAIKU, 0, 3000, 1.0], [SONNET, 1, 1000, 1.0]])
    );
}

#[test]
fn a_trial_costs_its_recorded_total_whatever_its_steps_say() {
    for extra in [json!({"cost_source": "litellm_estimate"}), json!({})] {
        let step = json!({"source": "agent", "message": "ok", "metrics": {"prompt_tokens": 10, "cost_usd": 0.75, "extra": extra}});
        let sandbox = trial(&[step], json!({"name": SONNET}), json!({"cost_usd": 0.5}));
        assert_eq!(columns(&sandbox, "cost_usd cost_basis"), json!([[0.5, "recorded"]]));
    }
    let local = trial(&[], json!({"name": "deepseek-r1", "provider": "hosted_vllm"}), json!({"n_input_tokens": 10}));
    assert_eq!(columns(&local, "cost_usd unpriced_models"), json!([[null, "deepseek-r1"]]));
}

fn inspect_request(span: &str, model: &str, input: i64, call: Option<&str>) -> Value {
    let calls = call.map(|id| json!([{"id": id, "function": "ask", "arguments": {}}]));
    let reply = with(said("assistant", "ok"), json!({"tool_calls": calls}));
    let output = json!({"choices": [{"message": reply}], "usage": tokens(input, 0)});
    json!({"event": "model", "span_id": span, "model": model, "input": [said("user", span)], "output": output})
}

fn inspect_log(sample: Value) -> Sandbox {
    let eval = json!({"run_id": "r", "task": "sums", "model": "big"});
    let sandbox = Sandbox::new();
    let log = json!({"version": 2, "status": "success", "eval": eval, "samples": [with(json!({"id": 1}), sample)]});
    sandbox.write_json("in/sums.json", &log);
    sandbox
}

#[test]
fn a_model_in_an_inspect_tool_is_a_worker_only_if_it_calls_tools() {
    let tool_span = |id, parent| json!({"event": "span_begin", "type": "tool", "id": id, "parent_id": parent});
    let tool = |id, span| json!({"event": "tool", "id": id, "span_id": span, "function": "ask", "result": "done"});
    let sandbox = inspect_log(json!({"events": [
        inspect_request("top", "big", 10, Some("c1")),
        tool_span("asking", "top"),
        tool("c1", "top"),
        inspect_request("asking", "small", 500, None),
        inspect_request("top", "big", 20, Some("c2")),
        tool_span("looping", "top"),
        tool("c2", "top"),
        inspect_request("looping", "small", 3, Some("c3")),
        tool_span("inner", "looping"),
        tool("c3", "looping"),
        inspect_request("looping", "small", 4, None),
    ]}));
    assert_eq!(
        columns(
            &sandbox,
            "is_child user_turns assistant_turns tool_calls tool_results input_tokens peak_context_tokens"
        ),
        json!([[false, 1, 2, 2, 2, 530, 20], [true, 1, 2, 1, 1, 7, 4]])
    );
}

#[test]
fn inspect_totals_stay_with_their_models_and_a_failed_try_comes_on_top() {
    let sandbox = inspect_log(json!({
        "events": [inspect_request("top", SONNET, 1000, None)],
        "model_usage": {SONNET: with(tokens(1500, 0), json!({"total_cost": 2.0})), "own": tokens(40, 0)},
        "error_retries": [{"events": [inspect_request("top", SONNET, 1000, None)]}],
    }));
    assert_eq!(columns(&sandbox, "cost_usd unpriced_models assistant_turns"), json!([[null, "own", 1]]));
    assert_eq!(
        by_model(&sandbox, "", "model input_tokens cost_usd"),
        json!([["big", null, null], [SONNET, 2500, 2.003], ["own", 40, null]])
    );
}

#[test]
fn a_trace_counts_a_call_once_and_keeps_what_tools_do_out_of_the_conversation() {
    let request = |id, parent, model: &str, output: i64, call: Option<&str>| {
        let mut reply = json!({"role": "assistant", "parts": [{"type": "text", "content": "ok"}]});
        if let Some(tool) = call {
            let call = json!({"type": "tool_call", "id": format!("c{id}"), "name": tool, "arguments": {}});
            reply = json!({"role": "assistant", "parts": [call], "tool_calls": [call]});
        }
        span(
            id,
            Some(parent),
            json!({
                "gen_ai.operation.name": "chat", "gen_ai.request.model": model, "gen_ai.usage.output_tokens": output,
                "gen_ai.input.messages": [said("user", model)], "gen_ai.output.messages": [reply],
            }),
        )
    };
    let tool = |id, parent, name| {
        span(id, Some(parent), json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}))
    };
    let spans = [
        span(1, None, json!({"gen_ai.operation.name": "invoke_agent"})),
        request(2, 1, "big", 1, Some("ask")),
        tool(3, 1, "ask"),
        tool(4, 3, "ask"),
        request(5, 4, "small", 100, None),
        request(6, 1, "big", 1, Some("research")),
        tool(7, 1, "research"),
        request(8, 7, "medium", 10, Some("grep")),
        tool(9, 7, "grep"),
    ];
    let sandbox = Sandbox::new();
    sandbox.lines("in/traces.jsonl", &[batch(&spans)]);
    assert_no_warning(&sandbox);
    assert_eq!(
        columns(&sandbox, "model user_turns assistant_turns tool_calls tool_results worker_spawns output_tokens"),
        json!([["big", 1, 2, 2, 2, 1, 102], ["medium", 1, 1, 1, 1, 0, 10]])
    );
}

#[test]
fn a_writer_that_leaves_the_cache_out_of_one_input_does_so_in_all() {
    let request = |id, input: i64, written: i64| {
        let usage = json!({"gen_ai.usage.input_tokens": input, "gen_ai.usage.cache_write.input_tokens": written});
        span(id, None, with(usage, json!({"gen_ai.operation.name": "chat"})))
    };
    let mut with_details = request(2, 5, 900);
    let messages = span(0, None, json!({"gen_ai.output.messages": [said("assistant", "On the event.")]}));
    with_details["events"] = json!([with(messages, json!({"name": "gen_ai.client.inference.operation.details"}))]);
    let sandbox = Sandbox::new();
    sandbox.lines("in/traces.jsonl", &[batch(&[request(1, 100, 20), with_details])]);
    assert_eq!(events(&sandbox, "input_tokens text", "input_tokens > 0"), json!([[120, null], [905, "On the event."]]));
}

#[test]
fn an_openhands_subagent_is_a_worker_whose_cost_counts_once_even_if_its_store_is_gone() {
    let sandbox = Sandbox::new();
    let store = |folder: &str, model: &str, costs: Value, events: &[Value]| {
        let metrics =
            |cost: &Value| json!({"accumulated_cost": cost, "accumulated_token_usage": {"prompt_tokens": 10}});
        let uses: Value = costs.as_object().unwrap().iter().map(|(id, cost)| (id.clone(), metrics(cost))).collect();
        let state = json!({"agent": {"llm": {"model": model}}, "stats": {"usage_to_metrics": uses}});
        sandbox.write_json(&format!("{folder}/base_state.json"), &state);
        for (number, event) in events.iter().enumerate() {
            sandbox.write_json(&format!("{folder}/events/event-{number}-x.json"), event);
        }
    };
    let prompt = |text| json!({"kind": "MessageEvent", "llm_message": said("user", text)});
    let spawn = json!({"kind": "ActionEvent", "tool_name": "task", "tool_call_id": "c", "action": {"prompt": "Look."}});
    store("in/talk", "big", json!({"agent": 4, "task:1": 1, "task:2": 2}), &[prompt("Go."), spawn]);
    store("in/talk/subagents/one", "small", json!({"agent": 1}), &[prompt("Look.")]);
    assert_eq!(
        columns(&sandbox, "model is_child spawn_call_id input_tokens cost_usd"),
        json!([["big", false, null, 20, 6.0], ["small", true, "c", 10, 1.0]])
    );
}

#[test]
fn a_reply_that_mini_swe_agent_rejected_was_paid_for_and_is_no_turn() {
    let paid =
        |message, input| with(message, json!({"extra": {"cost": 0.25, "response": {"usage": tokens(input, 1)}}}));
    let messages = [said("user", "Fix."), paid(said("user", "Bad format."), 100), paid(said("assistant", "ok"), 20)];
    let sandbox = Sandbox::new();
    let info = json!({"mini_version": "2", "model_stats": {"instance_cost": 0.5}});
    sandbox.write_json("in/run/t/t.traj.json", &json!({"info": info, "messages": messages}));
    assert_eq!(columns(&sandbox, "input_tokens cost_usd assistant_turns"), json!([[120, 0.5, 1]]));
}
