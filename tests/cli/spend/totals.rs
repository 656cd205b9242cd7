//! Costs that leave requests out, the split by model, and what has no price.

use serde_json::{Value, json};

use super::{HAIKU, SONNET, answer, by_model, tokens};
use crate::support::claude_code::{of_agent, user};
use crate::support::runs::{assert_near, columns, said};
use crate::support::*;

fn row(id: &str, model: &str, usage: Value) -> Value {
    json!({"id": id, "model": model, "messages": [said("user", id), with(said("assistant", "ok"), json!({"usage": usage}))]})
}

#[test]
fn an_unpriced_request_leaves_its_session_its_family_and_its_group_without_a_cost() {
    let sandbox = Sandbox::new();
    let worker = |name, second, model| of_agent(name, answer(second, model, tokens(50, 0)));
    let records = [
        user(0, "Go"),
        answer(1, SONNET, tokens(1000, 0)),
        of_agent("a", user(2, "Look")),
        worker("a", 3, "own-a"),
        of_agent("b", user(4, "Look")),
        worker("b", 5, "own-b"),
        worker("b", 6, HAIKU),
    ];
    sandbox.lines("in/main.jsonl", &records);
    let names = "cost_usd priced_cost_usd unpriced_requests unpriced_models";
    assert_eq!(
        columns(&sandbox, &format!("session_id {names}")),
        json!([
            ["agent-a@main", null, null, 1, "own-a"],
            ["agent-b@main", null, 0.00005, 1, "own-b"],
            ["main", 0.003, 0.003, 0, null],
        ])
    );
    assert_like(
        &sandbox.json("sessions in --unit family"),
        json!([{"cost_usd": null, "unpriced_requests": 2, "unpriced_models": "own-a, own-b"}]),
    );
    assert_like(
        &sandbox.json("stats in")["groups"],
        json!([{"cost_usd": null, "priced_cost_usd": 0.00305, "unpriced_models": "own-a, own-b", "sessions_with_cost": 1}]),
    );
    assert_has(&sandbox.ok("stats in"), &["at least $0.00305"]);
    let passed =
        |unit| sandbox.json(&format!("audit in --profile all --unit {unit} --where 'cost_usd < 1'"))["passed"].clone();
    assert_eq!([passed("session"), passed("family")], [1, 0]);

    sandbox.write("prices.csv", "model,input,output\nown-a,1,1\nown-b,1,1\n");
    assert_eq!(sandbox.json("stats in --prices prices.csv")["groups"][0]["cost_usd"], 0.00315);
}

#[test]
fn a_request_without_a_recorded_cost_is_not_hidden_by_one_that_has_one() {
    let reply = |more| with(said("assistant", "ok"), json!({"usage": with(tokens(1000, 0), more)}));
    let messages = json!([said("user", "a"), reply(json!({"cost": 0.5})), said("user", "b"), reply(json!({}))]);
    let rows = [
        json!({"id": "estimated", "model": SONNET, "messages": messages}),
        json!({"id": "in the total", "model": SONNET, "messages": messages, "cost": 0.5}),
        json!({"id": "unpriced", "model": "own", "messages": messages}),
    ];
    let sandbox = Sandbox::new();
    sandbox.lines("in/rows.jsonl", &rows);
    assert_eq!(
        columns(&sandbox, "model priced_cost_usd cost_usd"),
        json!([[SONNET, 0.5, 0.5], [SONNET, 0.503, 0.503], ["own", 0.5, null]])
    );
}

#[test]
fn each_model_has_its_own_requests_and_a_session_counts_once() {
    let sandbox = Sandbox::new();
    let records = [
        user(0, "Go"),
        answer(1, HAIKU, tokens(1000, 2000)),
        answer(2, SONNET, tokens(100_000, 100)),
        answer(3, "own", tokens(7, 1)),
        of_agent("a", user(4, "Look")),
        of_agent("a", answer(5, SONNET, tokens(1000, 0))),
    ];
    sandbox.lines("in/main.jsonl", &records);
    let keys = "model sessions sessions_using_model input_tokens output_tokens cost_usd unpriced_models";
    let expected = |sonnet_sessions: i64| {
        json!([
            [HAIKU, 1, 1, 1000, 2000, 0.011, null],
            [SONNET, sonnet_sessions, sonnet_sessions + 1, 101_000, 100, 0.3045, null],
            ["own", 0, 1, 7, 1, null, "own"],
        ])
    };
    assert_eq!(by_model(&sandbox, "", keys), expected(1));
    assert_eq!(by_model(&sandbox, "--unit family --by day", keys), expected(0));
}

#[test]
fn a_total_for_several_models_is_divided_only_where_each_has_a_price() {
    let of = |other: &str| {
        let reply = |model| with(said("assistant", "ok"), json!({"model": model, "usage": tokens(1000, 0)}));
        let messages =
            [said("user", "a"), reply(format!("anthropic/{SONNET}")), said("user", "b"), reply(other.into())];
        let sandbox = Sandbox::new();
        sandbox.lines("in/rows.jsonl", &[json!({"model": SONNET, "score": 1, "cost": 8, "messages": messages})]);
        by_model(&sandbox, "", "model cost_usd cost_per_success")
    };
    assert_eq!(of(HAIKU), json!([[HAIKU, 2.0, null], [SONNET, 6.0, 8.0]]));
    assert_eq!(of("own"), json!([[SONNET, null, 8.0], ["own", null, null], [null, 8.0, null]]));
}

#[test]
fn a_local_model_has_only_the_price_that_its_user_gives_it() {
    let local =
        ["ollama/deepseek-r1", "hosted_vllm/openai/gpt-oss-20b", "deepseek-r1:14b", "DeepSeek-R1-Distill-Llama-8B"];
    let sandbox = Sandbox::new();
    let rows = local.iter().chain(&["deepseek/deepseek-r1"]).map(|model| row(model, model, tokens(1_000_000, 0)));
    sandbox.lines("in/rows.jsonl", &rows.collect::<Vec<_>>());
    let priced = |flags: &str| {
        let sql = "SELECT model FROM sessions WHERE cost_usd > 0 ORDER BY model";
        sandbox.table(&format!("query '{sql}' in {flags}"), "model")
    };
    assert_eq!(priced(""), json!(["deepseek/deepseek-r1"]));
    sandbox.write("prices.csv", "model,input,output\ndeepseek/deepseek-r1,1,1\ngpt-oss-20b,1,1\n");
    assert_eq!(priced("--prices prices.csv"), json!(["deepseek/deepseek-r1", "hosted_vllm/openai/gpt-oss-20b"]));
}

#[test]
fn a_provider_that_is_named_apart_can_be_local_too() {
    for (provider, is_priced) in [("openai", true), ("ollama", false)] {
        let model = codex::record("turn_context", json!({"model": "gpt-5.4"}));
        let records = [codex::meta("t", json!({"model_provider": provider})), model, codex::tokens(5, 5)];
        let sandbox = Sandbox::new();
        sandbox.lines(&codex::rollout("t"), &records);
        assert_eq!(columns(&sandbox, "cost_usd")[0].is_number(), is_priced);
    }
}

#[test]
fn one_usage_costs_the_same_in_a_transcript_a_chat_row_and_a_trajectory() {
    let rest = json!({
        "cache_creation_input_tokens": 2000, "cache_creation": {"ephemeral_1h_input_tokens": 2000}, "inference_geo": "us",
        "output_tokens_details": {"thinking_tokens": 30}, "server_tool_use": {"web_search_requests": 1},
        "iterations": [with(tokens(1000, 0), json!({"type": "advisor_message", "model": HAIKU}))],
    });
    let usage = with(tokens(1000, 100), rest.clone());
    let step = json!({"source": "agent", "message": "ok", "metrics": {"prompt_tokens": 3000, "completion_tokens": 100, "extra": rest}});
    let trajectory = json!({"schema_version": "ATIF-v1.7", "agent": {"model_name": SONNET}, "steps": [step]});
    let sandbox = Sandbox::new();
    sandbox
        .lines("in/main.jsonl", &[user(0, "Go"), answer(1, SONNET, usage.clone())])
        .lines("in/rows.jsonl", &[row("a", SONNET, usage)])
        .write_json("in/trajectory.json", &trajectory);
    let found = columns(&sandbox, "cost_usd reasoning_tokens input_tokens");
    assert_eq!(items(&found).len(), 3);
    for session in items(&found) {
        // Input, writes at twice that, and output, all a tenth dearer in the US. Then the search and the advisor.
        assert_near(&session[0], (0.003 + 0.012 + 0.0015) * 1.1 + 0.01 + 0.001);
        assert_eq!([&session[1], &session[2]], [30, 4000]);
    }
}

#[test]
fn a_model_that_is_served_free_costs_nothing() {
    let sandbox = Sandbox::new();
    sandbox.lines("in/rows.jsonl", &[row("free", "openrouter/deepseek/deepseek-r1:free", tokens(1_000_000, 0))]);
    assert_eq!(columns(&sandbox, "cost_usd"), json!([0.0]));
}
