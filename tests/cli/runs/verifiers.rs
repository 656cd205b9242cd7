use serde_json::json;

use crate::support::runs::*;
use crate::support::*;

#[test]
fn an_old_rollout_is_at_the_problem_that_it_was_asked() {
    let sandbox = with_samples_of("verifiers/evals");
    assert_no_warning(&sandbox);
    assert_eq!(
        columns(&sandbox, "run model tool_calls tool_results")[0],
        json!(["sums--demo-model/1a2b", "demo-model", 1, 1])
    );
    assert_eq!(
        sandbox
            .table("tasks in", "successes")
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it.as_i64().unwrap())
            .product::<i64>(),
        2
    );
    assert_like(&sandbox.json("stats in")["groups"][0], json!({"tasks": 2, "pass_at_k/2": 1.0, "mean": 0.75}));
    sandbox.ok("filter in --where success --out kept");
    assert_eq!(sandbox.table("sessions kept", "model"), json!(["demo-model", "demo-model", "demo-model"]));
}

#[test]
fn the_environments_turns_are_no_prompts_and_the_ending_is_its_own() {
    let sandbox = Sandbox::new();
    let completion = json!([said("assistant", "arise"), said("user", "X Y X"), said("assistant", "story")]);
    let row = json!({
        "example_id": 3, "task": "wordle", "prompt": [said("user", "Guess.")], "completion": completion, "reward": 1.4,
        "stop_condition": "max_turns_reached", "token_usage": {"input_tokens": 30.0, "output_tokens": 4.0, "final_input_tokens": 20.0},
    });
    sandbox.lines("in/results.jsonl", &[row]);
    assert_eq!(columns(&sandbox, "task user_turns ending input_tokens"), json!([["wordle/3", 1, "limit", 30]]));
    sandbox.ok("dataset in --to chat --out rows");
    assert_eq!(
        pluck(&sandbox.read_lines("rows/chat.jsonl")[0]["messages"], "role"),
        json!(["user", "assistant", "user", "assistant"])
    );
}

#[test]
fn an_episode_has_an_attempt_for_each_trained_agent() {
    let sandbox = with_samples_of("verifiers/outputs");
    assert_eq!(
        columns(&sandbox, "session_id parent_id task score ending assistant_turns input_tokens"),
        json!([
            ["ep2", null, "addition/add-0", null, "error", null, null],
            ["solver", null, "addition/add-0", 0.75, "completed", 2, 200],
            ["solver/judge", "solver", null, null, "completed", 1, 40],
        ])
    );
}
