use serde_json::{Value, json};

use crate::support::runs::*;
use crate::support::*;

fn config(trial: &str, job: &str) -> Value {
    json!({"trial_name": trial, "job_id": job, "task": {"path": "tasks/sort"}, "agent": {"name": "terminus-2"}})
}

fn result(trial: &str, job: &str, reward: Option<f64>) -> Value {
    json!({
        "id": format!("{job}-{trial}"), "trial_name": trial, "task_name": "sort", "config": config(trial, job),
        "agent_info": {"name": "terminus-2", "version": "2.0", "model_info": {"name": "large"}},
        "verifier_result": reward.map(|reward| json!({"rewards": {"reward": reward, "style": 0.5}})),
    })
}

fn step(source: &str, message: &str, tokens: i64) -> Value {
    json!({"source": source, "message": message, "metrics": {"prompt_tokens": tokens, "completion_tokens": tokens / 10}})
}

fn atif(steps: &[Value]) -> Value {
    json!({"schema_version": "ATIF-v1.6", "session_id": "s", "agent": {"name": "terminus-2"}, "steps": steps})
}

fn short() -> Value {
    atif(&[json!({"source": "user", "message": "Sort it."}), step("agent", "Done.", 100)])
}

pub fn write_trial(sandbox: &Sandbox, job: &str, trial: &str, reward: Option<f64>) {
    sandbox
        .write_json(&format!("in/{job}/result.json"), &json!({"id": job, "n_total_trials": 2}))
        .write_json(&format!("in/{job}/{trial}/config.json"), &config(trial, job))
        .write_json(&format!("in/{job}/{trial}/result.json"), &result(trial, job, reward))
        .write_json(&format!("in/{job}/{trial}/agent/trajectory.json"), &short());
}

#[test]
fn a_trial_is_one_session_whatever_else_its_folder_holds() {
    let sandbox = Sandbox::new();
    write_trial(&sandbox, "job", "sort__a", Some(1.0));
    sandbox
        .copy(&samples().join("claude-code"), "in/job/sort__a/agent/sessions")
        .write("in/job/job.log", "started")
        .write("in/job/config.json", "{\"job_name\": \"job\"}")
        .write("in/job/sort__a/verifier/test-stdout.txt", "ok");
    assert_no_warning(&sandbox);
    assert_eq!(
        columns(&sandbox, "source agent model run task score success ending input_tokens attr_style"),
        json!([["harbor", "terminus-2", "large", "job", "sort", 1.0, true, "completed", 100, 0.5]])
    );
    assert_eq!(chat_texts(&sandbox), json!([["Sort it.", "Done."]]));
}

#[test]
fn two_runs_are_two_sessions_and_a_copy_is_none() {
    let sandbox = Sandbox::new();
    write_trial(&sandbox, "first", "sort__a", Some(1.0));
    write_trial(&sandbox, "second", "sort__a", Some(0.0));
    sandbox.copy(&sandbox.path("in/first"), "in/old/first");
    assert_eq!(columns(&sandbox, "run score input_tokens"), json!([["first", 1.0, 100], ["second", 0.0, 100]]));
}

#[test]
fn a_trial_stays_one_session_as_it_runs_ends_and_is_scored_again() {
    let sandbox = Sandbox::new();
    sandbox.write_json("in/job/sort__a/config.json", &config("sort__a", "job"));
    let state = || columns(&sandbox, "task score ending messages");
    assert_eq!(state(), json!([["sort", null, "interrupted", null]]));
    sandbox.write_json("in/job/sort__a/agent/trajectory.json", &short());
    assert_eq!(state(), json!([["sort", null, "interrupted", 2]]));
    for reward in [0.0, 0.25] {
        sandbox.write_json("in/job/sort__a/result.json", &result("sort__a", "job", Some(reward)));
        assert_eq!(state(), json!([["sort", reward, "completed", 2]]));
    }
}

#[test]
fn an_exception_without_a_reward_counts_as_zero_as_in_harbor() {
    let sandbox = Sandbox::new();
    write_trial(&sandbox, "job", "sort__a", Some(1.0));
    let timeout = json!({"exception_info": {"exception_type": "AgentTimeoutError", "exception_message": "900 s"}});
    sandbox.write_json("in/job/sort__b/result.json", &with(result("sort__b", "job", None), timeout));
    assert_eq!(columns(&sandbox, "ending score"), json!([["completed", 1.0], ["limit", null]]));
    assert_like(&sandbox.json("stats in")["groups"], json!([{"mean": 0.5, "scored": 1, "counted_as_zero": 1}]));
    assert_like(&sandbox.json("stats in --unscored skip")["groups"], json!([{"mean": 1.0, "counted_as_zero": 0}]));
}

#[test]
fn children_continuations_and_copied_steps_each_count_once() {
    let sandbox = Sandbox::new();
    write_trial(&sandbox, "job", "sort__a", Some(1.0));
    let delegating = json!({
        "tool_calls": [{"tool_call_id": "c", "function_name": "task", "arguments": {}}],
        "observation": {"results": [{"source_call_id": "c", "content": "ok", "subagent_trajectory_ref": [{"trajectory_path": "child.json"}]}]},
    });
    let first = with(step("agent", "Ask.", 100), delegating);
    let copied = with(first.clone(), json!({"is_copied_context": true}));
    sandbox
        .write_json(
            "in/job/sort__a/agent/trajectory.json",
            &with(atif(&[first]), json!({"continued_trajectory_ref": "next.json"})),
        )
        .write_json("in/job/sort__a/agent/next.json", &atif(&[copied, step("agent", "Done.", 20)]))
        .write_json("in/job/sort__a/agent/child.json", &atif(&[step("agent", "Found.", 3)]));
    assert_no_warning(&sandbox);
    assert_eq!(
        columns(&sandbox, "is_child worker_spawns tool_calls input_tokens"),
        json!([[false, 1, 1, 120], [true, 0, 0, 3]])
    );
    assert_like(&sandbox.json("stats in")["groups"], json!([{"sessions": 1, "mean": 1.0, "input_tokens": 123}]));
    let [file, key] = [0, 1].map(|column| events(&sandbox, "file record_key", "text = 'Done.'")[0][column].clone());
    assert!(file.as_str().unwrap().ends_with("agent/next.json") && key == ".steps[1]", "{file} {key}");
}

#[test]
fn a_trajectory_may_be_a_bare_array_of_messages() {
    let sandbox = Sandbox::new();
    write_trial(&sandbox, "job", "sort__a", Some(1.0));
    sandbox.write_json("in/job/sort__a/agent/trajectory.json", &conversation("Sort it."));
    assert_eq!(
        events(&sandbox, "subtype command", "tool = 'bash'"),
        json!([["tool_call", "ls"], ["tool_result", "ls"]])
    );
}

#[test]
fn a_trajectory_alone_stays_one_session_as_it_grows_and_gains_a_child() {
    let sandbox = Sandbox::new();
    let link = json!({"observation": {"results": [{"subagent_trajectory_ref": [{"trajectory_path": "child.json"}]}]}});
    let steps = [step("agent", "One.", 100), with(step("agent", "Two.", 20), link)];
    sandbox.write_json("in/trajectory.json", &atif(&steps[..1]));
    assert_eq!(columns(&sandbox, "input_tokens"), json!([100]));
    sandbox.write_json("in/trajectory.json", &atif(&steps));
    sandbox.write_json("in/child.json", &atif(&[step("agent", "Found.", 3)]));
    assert_eq!(columns(&sandbox, "input_tokens is_child"), json!([[3, true], [120, false]]));
    sandbox.write_json("in/child.json", &atif(&[step("agent", "Found.", 3), step("agent", "More.", 4)]));
    assert_eq!(columns(&sandbox, "input_tokens"), json!([7, 120]));
}

#[test]
fn a_result_that_is_cut_short_keeps_its_trial_and_its_reward() {
    let sandbox = Sandbox::new();
    write_trial(&sandbox, "job", "sort__a", Some(1.0));
    sandbox
        .write("in/job/sort__a/result.json", "{\"id\": \"x\", \"task_")
        .write("in/job/sort__a/verifier/reward.txt", "1\n");
    assert_eq!(columns(&sandbox, "score problems"), json!([[1.0, 1]]));
    assert_has(&sandbox.ok("query problems in --format json"), &["sort__a/result.json"]);
    assert_has(&sandbox.ok("stats in"), &["Incomplete: in/"]);
}

#[test]
fn a_child_that_was_exported_before_its_root_counts_once() {
    let sandbox = Sandbox::new();
    for (name, tokens) in [("child.json", json!([10])), ("root.json", json!([null, 10]))] {
        let sample = fixture("../core/tests/samples/harbor/lone").join(name);
        sandbox.write(&format!("in/{name}"), std::fs::read(sample).unwrap());
        let sql = "SELECT input_tokens FROM sessions ORDER BY session_id";
        assert_eq!(pluck(&rows_both_ways(&sandbox, sql), "input_tokens"), tokens);
    }
}

#[test]
fn a_byte_that_is_not_utf_8_in_a_trials_file_is_a_problem() {
    let sandbox = Sandbox::new();
    sandbox.write("in/cart__a/result.json", b"{\"trial_name\": \"cart__a\", \"task_name\": \"caf\xe9\"}");
    assert_eq!(columns(&sandbox, "task"), json!(["caf\u{fffd}"]));
    assert_eq!(pluck(&rows_both_ways(&sandbox, "SELECT kind FROM problems"), "kind"), json!(["invalid_utf8"]));
}
