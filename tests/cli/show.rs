use serde_json::json;

use crate::support::polly::*;
use crate::support::*;

fn without_plain_calls(shown: &serde_json::Value) -> serde_json::Value {
    items(&shown["timeline"])
        .iter()
        .filter(|entry| entry["kind"] != "call" && entry["kind"] != "result")
        .cloned()
        .collect()
}

#[test]
fn workers_stand_under_their_spawn() {
    assert_like(
        &without_plain_calls(&Sandbox::new().json("show agent-a1 @claude-code")),
        json!([
            {"depth": 0, "kind": "user"},
            {"depth": 0, "kind": "spawn"},
            {"depth": 1, "kind": "assignment"},
            {"depth": 1, "kind": "update"},
            {"depth": 0, "kind": "completed"},
            {"depth": 0, "kind": "validation"},
            {"depth": 0, "kind": "edit"},
            {"depth": 0, "kind": "update"},
        ]),
    );
}

#[test]
fn reasoning_appears_only_when_asked_for() {
    let sandbox = Sandbox::new();
    Store::healthy(&sandbox);
    for command in ["show main polly.db", "show worker2 polly.db --seq 5"] {
        let plain = sandbox.ok(command);
        assert!(plain.contains("Fixed") && !plain.contains("private thought"), "{plain}");
        assert_has(&sandbox.ok(&format!("{command} --reasoning")), &["a private thought"]);
    }
    sandbox.run("show main polly.db --seq 99").says(1, &["no record 99"]);
}

#[test]
fn a_request_stands_beside_its_reply_and_the_recipients_next_action() {
    let sandbox = Sandbox::new();
    let store = Store::healthy(&sandbox);
    store.mail("ask", json!({"kind": "request", "posted": at(20), "delivered": true}));
    store.mail(
        "answer",
        json!({"kind": "reply", "from": id(ROOT), "to": id(WORKER), "replyTo": "ask", "posted": at(70)}),
    );
    let mail = sandbox.json("show main polly.db --mail")["mail"].clone();
    assert_like(
        &mail,
        json!([
            {"id": "ask", "state": "admitted"},
            {"id": "answer", "state": "queued"},
            {"id": "m1", "state": "admitted"},
        ]),
    );
    assert_like(&mail[2]["next_action"], json!({"seq": 4, "kind": "tool call"}));
}

#[test]
fn only_verified_artifact_bytes_are_written() {
    let sandbox = Sandbox::new();
    let store = Store::healthy(&sandbox);
    let command = format!("show main polly.db --artifact {}", &store.artifact(b"whole")[..15]);
    assert_eq!(sandbox.ok(&command), "whole");
    store.sql("UPDATE artifact_chunks SET data = x'0000000000'");
    assert_eq!(sandbox.run(&command).says(1, &["corrupt"]).out, "");
}

#[test]
fn each_edit_says_whether_it_took_effect_and_failures_are_marked() {
    use crate::support::claude_code::{call, edit, result, shell};
    let missed = "<tool_use_error>String not found</tool_use_error>";
    let lines = [
        edit(0, "/app/a.rs"),
        vec![call(2, "b", "Edit", json!({"file_path": "/app/b.rs"})), result(3, "b", missed, true, json!({}))],
        vec![call(4, "r", "Read", json!({})), result(5, "r", "File does not exist.", true, json!({}))],
        shell(6, "ls gone", 2, ""),
        shell(8, "ls", 0, ""),
        vec![call(10, "w", "Write", json!({"file_path": "/app/c.rs"}))],
    ];
    assert_like(
        &without_plain_calls(&Sandbox::new().lines("main.jsonl", &lines.concat()).json("show main main.jsonl")),
        json!([
            {"kind": "edit", "text": "applied: /app/a.rs"},
            {"kind": "edit", "text": "not applied: /app/b.rs: String not found"},
            {"kind": "failed call", "text": "Read: File does not exist."},
            {"kind": "failed command", "text": "exit 2: ls gone"},
            {"kind": "edit", "text": "no result: /app/c.rs"},
        ]),
    );
}

#[test]
fn each_message_of_a_run_has_its_number_and_keeps_its_reasoning_private() {
    use crate::support::runs::said;
    let messages = json!([
        said("user", "Go."),
        {"role": "assistant", "content": "First.", "reasoning_content": "secret one"},
        said("user", "Again."),
        said("assistant", "<think>secret two</think>Second."),
    ]);
    let row = |messages: &serde_json::Value| json!({"id": "it", "messages": messages});
    let sandbox = Sandbox::new();
    sandbox.lines("lines.jsonl", &[row(&messages)]).lines("held.jsonl", &[row(&messages.to_string().into())]);
    sandbox
        .write("array.json", json!([{"id": "other", "messages": [said("user", "No.")]}, row(&messages)]).to_string());
    for file in ["lines.jsonl", "held.jsonl", "array.json"] {
        let show = |seq: usize, flags: &str| sandbox.ok(&format!("show it {file} --seq {seq} {flags}"));
        // The session starts with an event of its own, and each reply is two: its reasoning and its text.
        for (seq, message) in [(1, 0), (2, 1), (3, 1), (4, 2), (5, 3), (6, 3)] {
            let shown: serde_json::Value = serde_json::from_str(&show(seq, "--reasoning")).unwrap();
            assert_eq!(shown, messages[message], "{file} {seq}");
        }
        assert_has(&show(0, ""), &["Go.", "First.", "Second."]);
        assert!((0..=6).all(|seq| !show(seq, "").contains("secret")), "{file}");
    }
}

#[test]
fn reasoning_that_gives_no_event_is_private_too() {
    use crate::support::runs::said;
    let raw = json!({"thinking_blocks": [{"thinking": "secret"}], "reasoning_details": [{"text": "secret"}]});
    let reply = with(said("assistant", "Done."), json!({"raw_data": raw}));
    let sandbox = Sandbox::new();
    sandbox.lines("rows.jsonl", &[json!({"id": "it", "messages": [said("user", "Go."), reply]})]);
    for seq in [0, 2] {
        assert!(!sandbox.ok(&format!("show it rows.jsonl --seq {seq}")).contains("secret"));
        assert_has(&sandbox.ok(&format!("show it rows.jsonl --seq {seq} --reasoning")), &["secret"]);
    }
}

#[test]
fn every_call_and_result_is_there_and_only_full_has_a_long_one_whole() {
    use crate::support::claude_code::shell;
    let long: String = (0..500).map(|line| format!("line {line}\n")).collect();
    let sandbox = Sandbox::new();
    sandbox.lines(
        "main.jsonl",
        &[shell(0, "git commit -m done", 0, "1 file changed"), shell(2, "cat log", 0, &long)].concat(),
    );
    let clipped = sandbox.ok("show main main.jsonl");
    assert_has(
        &clipped,
        &["git commit -m done", "1 file changed", "line 0", "line 499", "of 4,389 characters", "--full"],
    );
    assert!(!clipped.contains("line 250"));
    for flags in ["--full", "--format json", "--full --format markdown", "--format html"] {
        assert_has(&sandbox.ok(&format!("show main main.jsonl {flags}")), &["line 250"]);
    }
}

#[test]
fn a_clip_leaves_no_half_of_a_credential() {
    use crate::support::claude_code::shell;
    let key = format!("ghp_{}", "aB3dE5fG7hI9jK1lM2nO4pQ6rS8tU0vW1xY2");
    let sandbox = Sandbox::new();
    sandbox.lines("main.jsonl", &shell(0, "env", 0, &format!("{} {key} {}", "x".repeat(180), "y".repeat(900))));
    assert!(
        ["table", "html"]
            .iter()
            .all(|format| !sandbox.ok(&format!("show main main.jsonl --format {format}")).contains("aB3d"))
    );
}

#[test]
fn the_verifier_comes_last_and_a_lack_of_transcript_is_said() {
    use crate::support::runs::said;
    let row =
        json!({"id": "it", "test_output": "3 passed", "messages": [said("user", "Go."), said("assistant", "Done.")]});
    let timeline = Sandbox::new().lines("rows.jsonl", &[row]).json("show it rows.jsonl")["timeline"].clone();
    assert_like(&timeline[2], json!({"kind": "verifier output", "text": "3 passed"}));
    assert_has(&Sandbox::new().ok("show ses_4aa1 @audit102"), &["has no transcript"]);
}

#[test]
fn parallel_results_name_their_calls_and_lose_their_colours() {
    use crate::support::claude_code::{call, result, user};
    let bash = |second, id: &str| call(second, id, "Bash", json!({"command": format!("git {id}")}));
    let output = |second, id: &str| result(second, id, &format!("\u{1b}[32mOf {id}.\u{1b}[0m"), false, json!({}));
    let records = [
        user(0, "Go."),
        bash(1, "status"),
        bash(2, "diff"),
        output(3, "diff"),
        output(4, "status"),
        bash(5, "log"),
        output(6, "log"),
    ];
    let sandbox = Sandbox::new();
    sandbox.lines("in.jsonl", &crate::support::claude_code::in_session("s1", &records));
    let shown = sandbox.ok("show s1 in.jsonl");
    assert_has(&shown, &["of Bash git diff Of diff. #", "of Bash git status Of status. #", "result exit 0 Of log."]);
}

#[test]
fn a_fork_says_so_and_an_old_codex_result_is_unwrapped() {
    use crate::support::codex::{exchange, message, meta};
    let wrapped = json!({"output": "one\ntwo", "metadata": {"exit_code": 0}}).to_string();
    let records = [meta("fork", json!({"forked_from_id": "gone"})), message("user", "Go on.")];
    let sandbox = Sandbox::new();
    sandbox.lines("in.jsonl", &[&records[..], &exchange("c1", "shell", json!({"command": "ls"}), wrapped)].concat());
    assert_has(&sandbox.ok("show fork in.jsonl"), &["forked or resumed", "exit 0 one two"]);
    assert!(!sandbox.ok("show agent-a1 @claude-code").contains("forked"));
}
