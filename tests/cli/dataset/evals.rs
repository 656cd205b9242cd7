use serde_json::{Value, json};

use super::written;
use crate::support::claude_code::{edit, reply, shell, user};
use crate::support::runs::said;
use crate::support::*;

fn two_requests(sandbox: &Sandbox) {
    let answer =
        |second, text: &str| vec![reply(second, &format!("m{second}"), json!({"type": "text", "text": text}), 10)];
    let records = [
        vec![with(user(0, "Fix the cart"), json!({"cwd": "/app", "gitBranch": "cart"}))],
        edit(1, "/app/src/cart.rs"),
        shell(3, "cargo test", 0, "ok"),
        answer(5, "The cart is fixed."),
        vec![user(6, "Now the docs")],
        edit(7, "/app/README.md"),
        answer(9, "The docs are done."),
    ];
    sandbox.lines("in/main.jsonl", &records.concat());
}

#[test]
fn a_task_is_the_opening_request_and_what_came_of_that() {
    let sandbox = Sandbox::new();
    two_requests(&sandbox);
    let expected = json!([{
        "input": [said("user", "Fix the cart")],
        "target": "The cart is fixed.",
        "metadata/project": "/app",
        "metadata/git_branch": "cart",
        "metadata/reference/files_edited": ["src/cart.rs"],
        "metadata/reference/validations": ["cargo test"],
        "metadata/reference/later": {"answer": "The docs are done.", "files_edited": ["README.md"], "validations": []},
    }]);
    assert_like(&written(&sandbox, "--to inspect --cases task", "samples"), expected);
}

#[test]
fn a_benchmarks_own_target_comes_first_and_a_task_with_nothing_to_judge_by_is_left_out() {
    let sandbox = Sandbox::new();
    let asked = [said("system", "Be brief."), said("user", "2 + 2?")];
    let rows = [
        json!({"id": "a", "target": 4, "messages": [asked[0], asked[1], said("assistant", "5")]}),
        json!({"id": "b", "messages": asked}),
    ];
    sandbox.lines("in/rows.jsonl", &rows);
    assert_like(&written(&sandbox, "--to inspect --cases task", "samples"), json!([{"input": asked, "target": "4"}]));
    assert_like(&sandbox.read_lines("d/excluded.jsonl"), json!([{"reason": "no_reference"}]));
}

#[test]
fn a_rollouts_task_has_its_instructions_and_its_commit() {
    use crate::support::codex::{event, message, meta, rollout};
    let sandbox = Sandbox::new();
    let header =
        json!({"base_instructions": {"text": "Be brief."}, "git": {"branch": "main", "commit_hash": "abc123"}});
    sandbox.lines(
        &rollout("t"),
        &[meta("t", header), event("user_message", json!({"message": "Hi"})), message("assistant", "Hello")],
    );
    let expected = json!([{"vars/request/messages": [said("system", "Be brief."), said("user", "Hi")], "metadata/git_commit": "abc123"}]);
    assert_like(&written(&sandbox, "--to promptfoo --cases task", "tests"), expected);
}

#[test]
fn a_step_is_all_before_one_reply() {
    let sandbox = Sandbox::new();
    two_requests(&sandbox);
    let steps = written(&sandbox, "--to inspect --cases step", "samples");
    assert_eq!(items(&steps).iter().map(|step| items(&step["input"]).len()).collect::<Vec<_>>(), [1, 3, 5, 7, 9]);
    let call = json!({"content": "", "tool_calls": [{"name": "Bash", "arguments": {"command": "cargo test"}}]});
    assert_like(&steps[1], json!({"id": "main/step-2", "metadata/reference": call}));
    assert_eq!(steps[2]["target"], "The cart is fixed.");
    assert_eq!(pluck(&steps[0]["metadata"]["tools"], "function/name"), json!(["Bash", "Edit"]));
}

#[test]
fn each_step_is_written_or_listed_as_left_out() {
    let sandbox = Sandbox::new();
    two_requests(&sandbox);
    let numbers = |flags: &str| {
        let kept = pluck(&written(&sandbox, &format!("--to inspect --cases step {flags}"), "samples"), "metadata/step");
        let left_out = pluck(&sandbox.read_lines("d/excluded.jsonl"), "steps");
        let mut all: Vec<&Value> = items(&left_out).iter().flat_map(items).chain(items(&kept)).collect();
        all.sort_by_key(|number| number.as_u64());
        assert_eq!(json!(all), json!([1, 2, 3, 4, 5]), "{flags}");
        kept
    };
    assert_eq!(items(&numbers("--steps 2")).len(), 2);
    assert_eq!(numbers("--steps 2 --seed 1"), numbers("--steps 2 --seed 1"));
    assert!((2..6).any(|seed| numbers(&format!("--steps 2 --seed {seed}")) != numbers("--steps 2 --seed 1")));
    assert_eq!(numbers("--steps 9"), json!([1, 2, 3, 4, 5]));
    let second = sandbox.read_lines("d/samples.jsonl")[1]["metadata"]["estimated_tokens"].clone();
    assert_eq!(numbers(&format!("--steps 3 --max-tokens {second}")), json!([1, 2]));
}

#[test]
fn a_recording_has_a_target_that_not_every_answer_includes() {
    let sandbox = Sandbox::new();
    two_requests(&sandbox);
    assert_has(written(&sandbox, "--to inspect", "samples")[0]["target"].as_str().unwrap(), &["did what it was asked"]);
}

#[test]
fn options_that_disagree_are_refused_before_anything_is_read() {
    for (flags, words) in [
        ("--to chat --cases task", "these can: evalite, inspect, promptfoo"),
        ("--to inspect --steps 2", "needs --cases step"),
        ("--to trl --split-by task", "needs --split"),
        ("--to trl --all-pairs", "need --to preference"),
        ("--to trl --redact (", "not a regular expression"),
    ] {
        Sandbox::new().run(&format!("dataset absent --out d {flags}")).says(2, &[words]);
    }
}

#[test]
fn a_dialogues_task_has_its_policy_and_the_answer_to_its_opening() {
    use crate::support::runs::said;

    let sandbox = Sandbox::new();
    let messages =
        [("user", "Cancel it."), ("assistant", "Which order?"), ("user", "Seven."), ("assistant", "Goodbye.")];
    let simulation = json!({
        "id": "a", "task_id": "7", "termination_reason": "user_stop", "reward_info": {"reward": 0},
        "messages": messages.map(|(role, text)| said(role, text)),
    });
    let info = json!({"num_trials": 1, "environment_info": {"domain_name": "retail", "policy": "Ask first."}});
    sandbox.write_json("in/run.json", &json!({"info": info, "simulations": [simulation]}));
    sandbox.run("dataset in --to inspect --cases task --out d").says(0, &["the references include 1 failed attempt"]);
    let case = &sandbox.read_lines("d/samples.jsonl")[0];
    assert_eq!(case["input"], json!([said("system", "Ask first."), said("user", "Cancel it.")]));
    assert_eq!(case["target"], "Which order?");
}

#[test]
fn sessions_with_one_request_and_no_task_share_a_split() {
    use crate::support::runs::said;

    let sandbox = Sandbox::new();
    let row = |number: usize| json!({"messages": [said("user", &format!("Ask {}", number % 20)), said("assistant", &format!("Say {number}"))]});
    sandbox.lines("in/rows.jsonl", &(0..80).map(row).collect::<Vec<_>>());
    let train = written(&sandbox, "--to inspect --cases task --split train=0.5,test=0.5", "train");
    let [train, test] = [train, sandbox.read_lines("d/test.jsonl")].map(|cases| pluck(&cases, "input"));
    assert!(items(&test).iter().all(|input| !items(&train).contains(input)));
    sandbox.run("dataset in --to trl --max-tokens 1 --out e").says(1, &["raise --max-tokens"]);
}
