//! A retry is part of the run that it retries. The try that it replaced is no attempt, and was paid for.

use serde_json::{Value, json};

use super::{openhands, swe_bench};
use crate::support::formats::{Attempt, Format, Run};
use crate::support::runs::*;
use crate::support::*;

fn sample(id: i64, uuid: &str, value: Option<&str>) -> Value {
    let reply = said("assistant", if value.is_some() { "4" } else { "Let me see." });
    json!({
        "id": id, "epoch": 1, "uuid": uuid, "messages": [said("user", "Add."), reply],
        "scores": value.map(|value| json!({"match": {"value": value}})), "error": value.is_none().then(|| json!({"message": "503"})),
        "model_usage": {"demo/large": {"input_tokens": 10, "output_tokens": 1}},
    })
}

fn log(minute: i64, samples: &[Value]) -> Value {
    let eval = json!({"run_id": minute.to_string(), "task_id": "t", "task": "sums", "created": at(60 * minute)});
    json!({"status": "success", "eval": eval, "samples": samples})
}

#[test]
fn a_retried_log_and_its_retry_are_one_run_and_a_rescored_log_is_another() {
    let sandbox = Sandbox::new();
    sandbox.write_json("in/monday.json", &log(0, &[sample(1, "a", Some("C")), sample(2, "b", None)]));
    assert_eq!(columns(&sandbox, "run session_id"), json!([["monday", "a"], ["monday", "b"]]));
    sandbox.write_json("in/tuesday.json", &log(1, &[sample(1, "a", Some("C")), sample(2, "c", Some("I"))]));
    assert_eq!(
        columns(&sandbox, "session_id run parent_id task score"),
        json!([
            ["a", "tuesday", null, "sums/1", 1.0],
            ["c", "tuesday", null, "sums/2", 0.0],
            ["c/try-1", "tuesday", "c", null, null]
        ])
    );
    assert_like(&sandbox.json("stats archive")["groups"], json!([{"sessions": 2, "mean": 0.5, "input_tokens": 30}]));

    sandbox.write_json("in/tuesday-scored.json", &log(1, &[sample(1, "a", Some("C")), sample(2, "c", Some("C"))]));
    sessions_both_ways(&sandbox);
    let groups = sandbox.json("stats archive --by run")["groups"].clone();
    assert_eq!(pluck(&groups, "run sessions mean"), json!([["tuesday", 2, 0.5], ["tuesday-scored", 2, 1.0]]));
}

#[test]
fn forgetting_an_attempt_takes_its_earlier_tries() {
    let sandbox = Sandbox::new();
    sandbox
        .write_json("in/monday.json", &log(0, &[sample(1, "a", Some("C")), sample(2, "b", None)]))
        .write_json("in/tuesday.json", &log(1, &[sample(1, "a", Some("C")), sample(2, "c", Some("I"))]))
        .ok("export in --out archive");
    sandbox.ok("forget c --archive archive");
    sandbox.copy(&sandbox.path("in"), "moved").ok("export moved --out archive");
    assert_eq!(sandbox.table("sessions archive", "session_id"), json!(["a"]));
}

#[test]
fn a_trial_that_a_resumed_job_has_deleted_and_run_again_does_not_come_back() {
    let sandbox = Sandbox::new();
    let crashed = Attempt { replies: 0, ..Attempt::new(1, "", false) };
    let mut run = Run { id: "job".into(), attempts: vec![Attempt::new(0, "4", true), crashed] };
    Format::Harbor.write(&sandbox, "in/job", &run).ok("export in --out archive");
    sandbox.copy(&sandbox.path("archive"), "backup");
    std::fs::remove_dir_all(sandbox.path("in/job/shop__cart-1__a")).unwrap();
    run.attempts = vec![Attempt::new(1, "5", true)];
    for (name, text) in Format::Harbor.files(&run) {
        sandbox.write(&format!("in/job/{name}").replace("__a", "__b"), text.replace("__a", "__b"));
    }
    assert_eq!(columns(&sandbox, "score"), json!([1.0, 1.0]));
    sandbox.ok("export backup --out archive");
    assert_eq!(columns(&sandbox, "score"), json!([1.0, 1.0]));
}

#[test]
fn the_tries_that_a_critic_turned_down_or_that_crashed_are_paid_for_and_no_attempts() {
    let sandbox = Sandbox::new();
    let try_at = |task: &str, number: i64| {
        let history =
            json!([{"id": 0, "source": "user", "action": "message", "args": {"content": format!("Try {number}.")}}]);
        with(openhands::row(task, history), json!({"attempt": number}))
    };
    let crash = |task: &str| json!({"instance_id": task, "attempt": 1, "test_result": {}, "history": [], "error": "no runtime"});
    sandbox
        .lines("in/run/output.critic_attempt_1.jsonl", &[try_at("t-1", 1)])
        .lines("in/run/output.critic_attempt_2.jsonl", &[try_at("t-1", 2), try_at("t-2", 2)])
        .lines("in/run/output_errors.jsonl", &[crash("t-2"), crash("t-3")])
        .lines("in/run/output.jsonl", &[try_at("t-1", 2), try_at("t-2", 2)])
        .write_json("in/run/output.report.json", &json!({"resolved_ids": ["t-1", "t-2"]}));
    assert_eq!(
        columns(&sandbox, "is_child task ending success"),
        json!([
            [false, "t-1", "stopped", true],
            [false, "t-2", "stopped", true],
            [false, "t-3", "error", null],
            [true, null, "completed", null],
            [true, null, "error", null],
        ])
    );
    let expected = json!([{"run": "run", "sessions": 3, "successes": 2, "counted_as_zero": 1, "cost_usd": 1.5}]);
    assert_like(&sandbox.json("stats in --by run")["groups"], expected);
}

#[test]
fn the_retry_agents_chosen_trajectory_stands_for_its_tries() {
    let sandbox = Sandbox::new();
    for folder in ["", "attempt_0/", "attempt_1/"] {
        sandbox.write_json(&format!("in/run/a__a-1/{folder}a__a-1.traj"), &swe_bench::trajectory(folder));
    }
    assert_no_warning(&sandbox);
    assert_eq!(columns(&sandbox, "run cost_usd"), json!([["run", 0.5]]));
}
