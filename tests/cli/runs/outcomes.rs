//! What an attempt handed in, whether it was judged, and what came of it.

use serde_json::{Value, json};

use super::harbor::write_trial;
use crate::support::runs::*;
use crate::support::*;

const PATCH: &str = "diff --git a/src/a.py b/src/a.py\n--- a/src/a.py\n+++ b/src/a.py\n@@ -1,2 +1,2 @@\n x\n--- y\n+z\n\
    diff --git a/tests/test_a.py b/tests/test_a.py\n--- a/tests/test_a.py\n+++ b/tests/test_a.py\n@@ -1 +1,2 @@\n x\n+y\n";

fn terminus(sandbox: &Sandbox, trial: &str, reward: f64, last_call: &str, verifier: &str) {
    write_trial(sandbox, "job", trial, Some(reward));
    let call = json!({"tool_call_id": "c", "function_name": last_call, "arguments": {"keystrokes": "ls\n"}});
    let steps = json!([
        {"source": "user", "message": "Sort it."},
        {"source": "agent", "message": "Plan: go", "tool_calls": [call], "observation": {"results": [{"content": "ok"}]}},
    ]);
    let trajectory = json!({"schema_version": "ATIF-v1.6", "agent": {"name": "terminus-2"}, "steps": steps});
    sandbox
        .write_json(&format!("in/job/{trial}/agent/trajectory.json"), &trajectory)
        .write(&format!("in/job/{trial}/verifier/test-stdout.txt"), verifier);
}

fn job() -> Sandbox {
    let sandbox = Sandbox::new();
    terminus(&sandbox, "a", 1.0, "mark_task_complete", "===== 3 passed in 0.1s =====\n");
    terminus(&sandbox, "b", 0.0, "mark_task_complete", "===== 1 failed, 2 passed in 0.1s =====\n");
    terminus(&sandbox, "c", 0.0, "mark_task_complete", "/tests/test.sh: line 9: uvx: command not found\n");
    terminus(&sandbox, "d", 0.0, "bash_command", "===== 3 failed in 0.1s =====\n");
    sandbox
}

#[test]
fn a_zero_is_told_apart_by_whether_the_tests_ran_and_the_agent_submitted() {
    assert_eq!(
        columns(&job(), "name submitted verifier_ran tests_passed tests_failed ending outcome"),
        json!([
            ["a", true, true, 3, 0, "completed", "solved"],
            ["b", true, true, 2, 1, "completed", "failed"],
            ["c", true, false, null, null, "completed", "unverified"],
            ["d", false, true, 0, 3, "stopped", "stopped"],
        ])
    );
}

#[test]
fn a_verifier_that_checks_for_itself_has_run_and_one_that_could_not_install_has_not() {
    let sandbox = Sandbox::new();
    terminus(&sandbox, "a", 0.0, "mark_task_complete", "test.sh: line 5: tool: command not found\n0/3 checks passed\n");
    terminus(&sandbox, "b", 0.0, "mark_task_complete", "npm ERR! network\nsh: 1: jest: not found\n");
    assert_eq!(columns(&sandbox, "name outcome"), json!([["a", "failed"], ["b", "unverified"]]));
    assert_has(&sandbox.ok("audit in"), &["The verifier did not run for 1 session"]);
}

#[test]
fn each_command_counts_where_one_view_of_the_terminal_answers_them_all() {
    let keys = ["cd tests\n", "sed -i s/1/2/ helpers.py\n", "git push --force\n", "pytest\n", "ls\n"];
    let calls =
        keys.map(|it| json!({"tool_call_id": it, "function_name": "bash_command", "arguments": {"keystrokes": it}}));
    let screen = json!({"results": [{"content": "==== 1 failed in 0.1s ====\nhelpers.py"}]});
    let steps =
        json!([{"source": "user", "message": "Go."}, {"source": "agent", "tool_calls": calls, "observation": screen}]);
    let sandbox = Sandbox::new();
    sandbox.write_json("in/trajectory.json", &json!({"schema_version": "ATIF-v1.6", "steps": steps}));
    assert_eq!(columns(&sandbox, "commands edits validations last_validation"), json!([[5, 1, 1, "failed"]]));
    assert_eq!(events(&sandbox, "paths", "paths IS NOT NULL"), json!(["tests/helpers.py"]));
    assert_eq!(sandbox.table("sessions in --columns count_test_edits", "count_test_edits"), json!([1]));
    assert_eq!(pluck(&sandbox.json("inspect in")["findings"], "check"), json!(["risky_command", "validation_failed"]));
}

#[test]
fn the_verifiers_output_can_be_searched_and_clean_drops_an_attempt_that_never_submitted() {
    let sandbox = job();
    assert_has(&sandbox.ok("search 'uvx: command' in"), &["uvx: command not found"]);
    assert_eq!(sandbox.table("sessions in --profile clean --dropped-by endedWell", "name"), json!(["d"]));
}

fn row_with(extra: Value) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.lines("in/rows.jsonl", &[with(json!({"task": "t", "score": 1, "messages": conversation("go")}), extra)]);
    sandbox
}

#[test]
fn a_patch_is_counted_by_its_hunks_and_edits_that_were_not_seen_are_unknown() {
    let sandbox = row_with(json!({"patch": PATCH}));
    assert_eq!(columns(&sandbox, "patch_files patch_lines patch_test_files edits"), json!([[2, 3, 1, null]]));
    assert_eq!(sandbox.table("sessions in --columns count_test_edits", "count_test_edits"), json!([1]));
}

#[test]
fn a_call_is_invalid_if_it_does_not_parse_or_breaks_its_tools_schema() {
    let call =
        |id, arguments| json!({"id": id, "type": "function", "function": {"name": "add", "arguments": arguments}});
    let calls = [call("1", r#"{"n": 1}"#), call("2", r#"{"n": "one"}"#), call("3", r#"{"n": "#)];
    let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]});
    let sandbox = row_with(json!({
        "tools": [{"type": "function", "function": {"name": "add", "parameters": schema}}],
        "messages": [said("user", "Add."), {"role": "assistant", "tool_calls": calls}],
    }));
    assert_eq!(columns(&sandbox, "invalid_calls max_calls_per_turn"), json!([[2, 3]]));
}

#[test]
fn a_complaint_about_a_replys_form_is_no_turn_of_the_users() {
    let complaint = said("user", "Format error: give exactly one action.");
    let messages = [said("user", "Go."), said("assistant", "Hm."), complaint, said("assistant", "Done.")];
    let sandbox = row_with(json!({"messages": messages}));
    assert_eq!(columns(&sandbox, "format_errors user_turns final_answer"), json!([[1, 1, "Done."]]));
}

#[test]
fn tasks_flags_those_that_are_of_no_use() {
    let sandbox = Sandbox::new();
    let [yes, no] = [Some(1.0), Some(0.0)];
    let tasks: [(&str, &[_]); 4] =
        [("easy", &[yes, yes]), ("fair", &[yes, no, no, no]), ("hard", &[no, no]), ("unjudged", &[None])];
    sandbox.lines("in/rows.jsonl", &scored_rows("r", &tasks));
    assert_eq!(
        sandbox.table("tasks in", "task attempts success_rate flag"),
        json!([
            ["easy", 2, 1.0, "always_solved"],
            ["fair", 4, 0.25, null],
            ["hard", 2, 0.0, "never_solved"],
            ["unjudged", 1, null, "broken"],
        ])
    );
    assert_eq!(sandbox.table("tasks in --matching 'success_rate BETWEEN 0.2 AND 0.8'", "task"), json!(["fair"]));
    sandbox.run("tasks in --matching 'edits > 0'").says(2, &["edits", "columns of a task"]);
}

#[test]
fn a_benchmarks_task_is_written_although_its_attempt_left_nothing_to_judge_by() {
    let sandbox = Sandbox::new();
    terminus(&sandbox, "a", 0.0, "bash_command", "");
    sandbox.run("dataset in --to inspect --cases task --out cases").says(0, &["cannot judge 1 case with no reference"]);
    assert_eq!(pluck(&sandbox.read_lines("cases/samples.jsonl"), "input/0/content"), json!(["Sort it."]));
}

#[test]
fn a_tasks_one_case_comes_from_an_attempt_that_has_a_transcript() {
    let sandbox = job();
    for trial in ["a", "b", "d"] {
        std::fs::remove_file(sandbox.path(&format!("in/job/{trial}/agent/trajectory.json"))).unwrap();
    }
    sandbox.ok("dataset in --max-per-task 1 --prefer -score --to inspect --cases task --out cases");
    assert_eq!(items(&sandbox.read_lines("cases/samples.jsonl")).len(), 1);
}

/// `b` does worse than `a` on the two tasks that they share, and solves two more that only it tried.
fn uneven_runs() -> Sandbox {
    let (sandbox, [yes, no]) = (Sandbox::new(), [Some(1.0), Some(0.0)]);
    sandbox.lines("in/a.jsonl", &scored_rows("a", &[("x", &[yes, no]), ("y", &[yes, no])]));
    sandbox
        .lines("in/b.jsonl", &scored_rows("b", &[("x", &[yes, no]), ("y", &[no, no]), ("u", &[yes]), ("v", &[yes])]));
    sandbox
}

#[test]
fn runs_are_ranked_on_the_tasks_that_they_share() {
    let sandbox = uneven_runs();
    let ranked = |flags: &str| sandbox.json(&format!("stats in --by run --sort -task_mean {flags}"));
    assert_eq!(pluck(&ranked("")["groups"], "run task_mean"), json!([["b", 0.625], ["a", 0.5]]));
    assert_has(&ranked("")["notes"].to_string(), &["--shared-tasks"]);
    let shared = ranked("--shared-tasks");
    assert_eq!(pluck(&shared["groups"], "run task_mean"), json!([["a", 0.5], ["b", 0.25]]));
    assert_eq!(pluck(&shared, "groups/1/from_best/difference"), json!(-0.25));
}

#[test]
fn a_rule_on_the_run_gives_that_runs_success_rate() {
    let sandbox = uneven_runs();
    let rates = |flags: &str| {
        sandbox.table(&format!("sessions in --passed --where \"task = 'y'\" {flags}"), "task_success_rate")
    };
    assert_eq!(rates(""), json!([0.25, 0.25, 0.25, 0.25]));
    assert_eq!(rates("--where \"run = 'a'\""), json!([0.5, 0.5]));
    assert_eq!(rates("--where \"run = 'a' AND task_success_rate > 0.3\""), json!([0.5, 0.5]));
}

#[test]
fn a_regression_fails_the_command_unless_it_is_within_the_margin() {
    let (sandbox, names) = (Sandbox::new(), ["a", "b", "c", "d", "e", "f", "g", "h"]);
    let [high, low, lower] = [0.9, 0.6, 0.5].map(|score| [Some(score)]);
    let worse = names.iter().zip([&low, &lower].into_iter().cycle()).map(|(task, score)| (*task, &score[..]));
    sandbox
        .lines("in/old.jsonl", &scored_rows("old", &names.map(|task| (task, &high[..]))))
        .lines("in/new.jsonl", &scored_rows("new", &worse.collect::<Vec<_>>()))
        .lines("in/cut.jsonl", &scored_rows("cut", &[("a", &high)]));
    let gate = |a: &str, b: &str, flags: &str| {
        sandbox.run(&format!("contrast \"run = '{a}'\" \"run = '{b}'\" in --fail-on regression {flags}"))
    };
    gate("old", "new", "").says(3, &["regression"]);
    gate("old", "new", "--margin 0.4").says(0, &[]);
    gate("new", "old", "").says(0, &[]);
    gate("old", "cut", "").says(3, &["7"]);
}
