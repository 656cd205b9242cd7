use serde_json::{Value, json};

use crate::support::runs::*;
use crate::support::*;

pub fn trial(task: i64, trial: i64, reward: f64) -> Value {
    json!({"task_id": task, "reward": reward, "info": {"user_cost": 9.0}, "traj": conversation("Book it."), "trial": trial})
}

#[test]
fn trials_that_say_the_same_are_still_attempts_of_their_own() {
    let sandbox = Sandbox::new();
    let trials = json!([trial(0, 0, 1.0), trial(0, 1, 1.0), trial(1, 0, 1.0), trial(1, 1, 0.0)]);
    sandbox.write_json("in/large-airline.json", &trials).write_json("in/copy/large-airline.json", &trials);
    assert_eq!(
        columns(&sandbox, "task attempt"),
        json!([["airline/0", 1], ["airline/0", 2], ["airline/1", 1], ["airline/1", 2]])
    );
    assert_like(
        &sandbox.json("stats in --by model")["groups"],
        json!([{"model": "large", "pass_hat_k/1": 0.75, "pass_hat_k/2": 0.5, "cost_usd": null}]),
    );
}

#[test]
fn the_simulated_users_calls_and_tokens_are_not_the_agents() {
    let sandbox = Sandbox::new();
    let turn = |role: &str, tokens: i64| {
        let call = json!({"id": role, "name": "look", "arguments": {}, "requestor": role});
        let usage = json!({"prompt_tokens": tokens, "completion_tokens": 1});
        [
            json!({"role": role, "content": null, "tool_calls": [call], "usage": usage, "cost": tokens as f64 / 8.0}),
            json!({"role": "tool", "id": role, "content": "seen", "requestor": role, "error": role == "user"}),
        ]
    };
    let simulation = |id: &str, reason: &str| {
        json!({
            "id": id, "task_id": "7", "trial": 0, "termination_reason": reason, "reward_info": {"reward": 0.0},
            "agent_cost": 0.25, "user_cost": 12.5, "messages": ([turn("user", 100), turn("assistant", 2)].concat()),
        })
    };
    let info = json!({"num_trials": 1, "agent_info": {"llm": "large"}, "environment_info": {"domain_name": "telecom"}});
    let simulations = [simulation("a", "max_steps"), simulation("b", "infrastructure_error")];
    sandbox.write_json("in/run.json", &json!({"info": info, "tasks": [], "simulations": simulations}));
    assert_eq!(
        columns(&sandbox, "task model tool_calls tool_errors input_tokens cost_usd attr_user_input_tokens")[0],
        json!(["telecom/7", "large", 1, 0, 2, 0.25, 100])
    );
    assert_eq!(columns(&sandbox, "session_id ending score"), json!([["a", "limit", 0.0], ["b", "error", null]]));
}

#[test]
fn a_voice_run_has_a_file_for_each_simulation() {
    let sandbox = Sandbox::new();
    let info = json!({"agent_info": {"llm": "large"}, "environment_info": {"domain_name": "retail"}});
    let simulation = json!({
        "id": "a", "task_id": "7", "termination_reason": "user_stop", "reward_info": {"reward": 1}, "messages": conversation("Hello."),
    });
    sandbox
        .write_json("in/voice/results.json", &json!({"info": info, "simulation_index": [{"id": "a"}]}))
        .write_json("in/voice/simulations/a.json", &simulation);
    assert_no_warning(&sandbox);
    assert_eq!(columns(&sandbox, "run task model score"), json!([["voice", "retail/7", "large", 1.0]]));
}

#[test]
fn a_voice_runs_results_reach_the_simulations_that_were_exported_before_them() {
    let sandbox = Sandbox::new();
    let run = fixture("../core/tests/samples/tau-bench/voice");
    sandbox.copy(&run.join("simulations"), "in/voice/simulations");
    assert_eq!(columns(&sandbox, "task model"), json!([["7", null]]));
    sandbox.write("in/voice/results.json", std::fs::read(run.join("results.json")).unwrap());
    assert_eq!(columns(&sandbox, "task model"), json!([["retail/7", "large"]]));
}
