//! The columns that come from following a session's events.

use serde_json::{Value, json};

use crate::support::claude_code::*;
use crate::support::runs::columns;
use crate::support::*;

fn session(records: &[Vec<Value>]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.lines("in/main.jsonl", &records.concat());
    sandbox
}

fn failing_tests(second: i64) -> Vec<Value> {
    shell(second, "pytest", 1, "1 failed in 0.1s")
}

fn passing_tests(second: i64) -> Vec<Value> {
    shell(second, "pytest", 0, "1 passed in 0.1s")
}

#[test]
fn work_is_counted_once_and_only_where_it_took_effect() {
    let refused = vec![
        call(20, "r", "Edit", json!({"file_path": "/app/c.py"})),
        result(21, "r", "<tool_use_error>String to replace not found</tool_use_error>", true, json!({})),
    ];
    let sandbox = session(&[
        vec![user(0, "Fix   the\nbug")],
        edit(2, "/app/a.py"),
        edit(4, "a.py"),
        edit(6, "/app/b.py"),
        shell(8, "ls", 0, "a.py"),
        failing_tests(10),
        refused,
        vec![user(30, "[Request interrupted by user]"), user(31, "Go on"), text(32)],
    ]);
    assert_eq!(
        columns(&sandbox, "edits files_edited commands validations last_validation"),
        json!([[3, 2, 2, 1, "failed"]])
    );
    let turns = "first_prompt user_turns assistant_turns interruptions compactions ending peak_context_tokens";
    assert_eq!(columns(&sandbox, turns), json!([["Fix the bug", 2, 7, 1, 0, "completed", 321]]));
}

#[test]
fn the_last_validation_is_stale_after_an_edit_and_null_where_nothing_tells() {
    let cases = [
        (vec![failing_tests(0), edit(2, "a.py"), passing_tests(4)], json!("passed")),
        (vec![passing_tests(0), edit(2, "a.py")], json!("stale")),
        (vec![failing_tests(0), edit(2, "a.py")], json!("stale")),
        (vec![shell(0, "pytest | tail -1", 0, "2 failed, 1 passed in 0.2s")], json!("failed")),
        (vec![shell(0, "pytest | wc -l", 0, "7")], json!(null)),
        (vec![edit(0, "a.py")], json!(null)),
        (vec![passing_tests(0), edit(2, "docs/plan.md")], json!("passed")),
        (vec![passing_tests(0), shell(2, "sed -i s/a/b/ a.py", 0, "")], json!("stale")),
        (vec![failing_tests(0), shell(2, "sed -i s/a/b/ a.py && pytest", 0, "")], json!("passed")),
        (vec![failing_tests(0), shell(2, "ruff check", 0, "")], json!("failed")),
        (vec![shell(0, "npm run lint && npm test", 1, ""), shell(2, "npm run lint", 0, "")], json!("failed")),
        (vec![shell(0, "cargo build", 101, ""), shell(2, "cargo test", 0, "")], json!("passed")),
        (vec![failing_tests(0), shell(2, "make check", 0, "")], json!("passed")),
    ];
    for (records, expected) in cases {
        assert_eq!(session(&records).table("sessions in", "last_validation"), json!([expected]));
    }
}

#[test]
fn edits_through_the_shell_count_and_unnamed_files_make_their_counts_null() {
    let cases = [
        ("sed -i s/a/b/ a.py tests/test_a.py && pytest", 1, json!([[1, 2, 1]])),
        ("rm -rf tests", 0, json!([[1, 1, 1]])),
        ("for f in tests/*.py; do sed -i s/a/b/ $f; done", 0, json!([[1, null, null]])),
        ("sed -i s/a/b/ missing.py", 2, json!([[0, 0, 0]])),
        ("echo x > /tmp/test_a.py", 0, json!([[0, 0, 0]])),
        ("git ls-files | xargs sed -i s/a/b/", 0, json!([[1, null, null]])),
    ];
    for (line, exit_code, expected) in cases {
        let sandbox = session(&[shell(0, line, exit_code, "")]);
        assert_eq!(columns(&sandbox, "edits files_edited count_test_edits"), expected, "{line}");
    }
}

#[test]
fn an_earlier_releases_archive_gets_its_shell_edits_from_the_stored_commands() {
    let sandbox = session(&[shell(0, "echo x > a.py", 0, "")]);
    sandbox.ok("export in --out archive");
    archive::edit_origins(&sandbox, "archive", |origin| origin["reader_version"] = 4.into());
    archive::drop_from_events(&sandbox, "archive", "paths");
    let mut manifest = sandbox.read_json("archive/manifest.json");
    manifest.as_object_mut().unwrap().remove("analysis");
    sandbox.write_json("archive/manifest.json", &manifest);
    assert_eq!(sandbox.json("sessions archive --columns edits,files_edited"), json!([{"edits": 1, "files_edited": 1}]));
}

#[test]
fn a_loop_needs_the_same_result_and_explain_cites_its_calls() {
    let look = |second, output| shell(second, "cat log", 0, output);
    let sandbox =
        session(&[look(0, "a"), look(2, "b"), look(4, "b"), look(6, "b"), shell(8, "ls", 0, "b"), look(10, "b")]);
    let explained = sandbox.json("explain main in --profile all --where 'longest_loop < 3'");
    assert_eq!(explained["rules"][0]["observed"], json!({"longest_loop": 3}));
    assert_eq!(pluck(&explained["rules"][0]["evidence"], "line"), json!([3, 5, 7]));
}

#[test]
fn a_session_in_several_files_is_followed_in_its_own_order() {
    let records =
        [vec![user(0, "Go")], passing_tests(2), shell(4, "ls", 0, ""), shell(6, "ls", 0, ""), edit(1000, "a.py")]
            .concat();
    let names = "first_prompt commands last_validation longest_loop active_ms conversation_hash";
    let whole = columns(&session(std::slice::from_ref(&records)), names);
    assert_eq!(items(&whole[0])[..5], [json!("Go"), json!(3), json!("stale"), json!(2), json!(8000)]);
    let parted = Sandbox::new();
    parted.lines("in/b/main.jsonl", &records[..5]).lines("in/a/main.jsonl", &records[3..]);
    assert_eq!(columns(&parted, names), whole);
}

#[test]
fn a_family_counts_a_shared_file_and_shared_time_once() {
    let sandbox = session(&[vec![user(0, "Go")], edit(2, "a.py"), passing_tests(10), vec![text(100)]]);
    let worker = [vec![user(20, "Help")], edit(22, "a.py"), edit(24, "b.py")].concat();
    let worker: Vec<Value> = worker.into_iter().map(|record| of_agent("w", record)).collect();
    sandbox.lines("in/main/subagents/agent-w.jsonl", &worker);
    assert_like(
        &sandbox.json("sessions in --unit family"),
        json!([{"edits": 3, "files_edited": 2, "last_validation": "stale", "active_ms": 100_000, "user_turns": 1}]),
    );
}

#[test]
fn what_a_source_cannot_tell_is_null() {
    let rows = Sandbox::new().json("sessions @swarm-tools --limit 1");
    assert_like(
        &rows,
        json!([{"edits": null, "longest_loop": null, "user_turns": null, "cost_usd": null, "task_attempts": null}]),
    );
}

#[test]
fn codex_and_opencode_tell_of_interruptions() {
    let sandbox = Sandbox::new();
    let aborted = codex::event("turn_aborted", json!({"reason": "interrupted"}));
    sandbox.lines(&codex::rollout("t"), &[codex::meta("t", json!({})), codex::message("assistant", "I will"), aborted]);
    let info =
        json!({"id": "m1", "role": "assistant", "time": {"created": 1}, "error": {"name": "MessageAbortedError"}});
    let messages = json!([{"info": info, "parts": [{"id": "p1", "type": "text", "text": "I will"}]}]);
    sandbox
        .write_json("in/export.json", &json!({"info": {"id": "ses_1", "time": {"created": 1}}, "messages": messages}));
    assert_eq!(
        columns(&sandbox, "source interruptions ending"),
        json!([["codex", 1, "interrupted"], ["opencode", 1, "interrupted"]])
    );
}

#[test]
fn a_tasks_figures_are_over_the_selected_sessions() {
    let sandbox = Sandbox::new();
    sandbox.lines("in/a.jsonl", &runs::scored_rows("a", &[("t", &[Some(1.0), Some(0.0), Some(0.0), Some(0.0), None])]));
    assert_eq!(sandbox.table("sessions in --limit 1", "task_attempts task_success_rate"), json!([[5, 0.25]]));
    let solved = sandbox.table("sessions in --matching success", "session_id");
    let alone = sandbox.table(&format!("sessions in --session {}", solved[0]), "task_attempts task_success_rate");
    assert_eq!(alone, json!([[1, 1.0]]));
}

#[test]
fn a_slash_command_is_the_first_prompt_if_the_model_answers_it() {
    let command = |second, name, arguments| {
        user(second, format!("<command-name>{name}</command-name><command-args>{arguments}</command-args>"))
    };
    let first_prompt = |records| session(&[records]).table("sessions in", "first_prompt");
    assert_eq!(
        first_prompt(vec![command(0, "/model", "big"), command(1, "/fix", "the bug"), text(2)]),
        json!(["/fix the bug"])
    );
    assert_eq!(first_prompt(vec![command(0, "/model", "big"), user(1, "Go"), text(2)]), json!(["Go"]));
}

#[test]
fn commands_that_a_script_hides_are_unknown_and_not_none() {
    let script = codex::item(
        "custom_tool_call",
        json!({"call_id": "c", "name": "exec", "input": "await tools.exec_command({cmd: 'git log'})"}),
    );
    let sandbox = Sandbox::new();
    sandbox.lines(&codex::rollout("t"), &[codex::meta("t", json!({})), script]);
    let found = sandbox.table("sessions in --count git_history", "commands failed_commands count_git_history");
    assert_eq!(found, json!([[null, null, null]]));
}

#[test]
fn a_family_has_no_clean_record_while_one_member_hides_its_commands() {
    use crate::support::codex::{exchange, item, meta, rollout};
    let script = json!({"call_id": "1", "name": "exec", "input": "await tools.exec_command({cmd: secret})"});
    let spawned = json!({"source": {"subagent": {"thread_spawn": {"parent_thread_id": "root"}}}});
    let listing = exchange("2", "exec_command", json!({"cmd": "ls"}), "Process exited with code 0\nOutput:\na.txt");
    let sandbox = Sandbox::new();
    sandbox.lines(&rollout("root"), &[meta("root", json!({})), item("custom_tool_call", script)]);
    sandbox.lines(&rollout("worker"), &[vec![meta("worker", spawned)], listing].concat());
    let columns = "commands failed_commands validations count_destructive";
    let listed = |unit: &str| sandbox.table(&format!("sessions in --unit {unit} --count destructive"), columns);
    assert_eq!(listed("session"), json!([[null, null, null, null], [1, 0, 0, 0]]));
    assert_eq!(listed("family"), json!([[1, null, null, null]]));
}
