use serde_json::{Value, json};

use crate::support::codex::*;
use crate::support::*;

#[test]
fn messages_and_cumulative_counters_count_once() {
    let sandbox = Sandbox::new();
    let lines = [
        meta("a", json!({})),
        message("user", "hi"),
        event("user_message", json!({"message": "hi"})),
        event("agent_message", json!({"message": "hello"})),
        message("assistant", "hello"),
        event("token_count", json!({"info": null})),
        tokens(5, 5),
        tokens(5, 5),
        tokens(12, 7),
        record("token_usage_record", json!({"output_tokens": 7})),
        record("compacted", json!({"replacement_history": [message("assistant", "hello")]})),
        event("context_compacted", json!({})),
        event("exited_review_mode", json!({"review_output": null})),
        event("exited_review_mode", json!({"review_output": {"findings": []}})),
    ];
    sandbox
        .lines(&rollout("a"), &lines)
        .write(&(rollout("a") + ".zst"), zstd::encode_all(jsonl(&lines).as_bytes(), 1).unwrap());
    assert_like(
        &sandbox.json("sessions in"),
        json!([{
            "messages": 2, "input_tokens": 120, "output_tokens": 12, "cache_read_tokens": 12,
            "reasoning_tokens": 2, "reviews": 1,
        }]),
    );
    for input in ["in".to_owned(), rollout("a") + ".zst"] {
        assert_like(
            &ledger(&sandbox, &input),
            json!({"records": 14, "kept": 7, "duplicate": 0, "malformed": 0, "ignored": 7}),
        );
    }
}

#[test]
fn errors_follow_the_convention() {
    let sandbox = Sandbox::new();
    let outputs = [
        (json!("Process exited with code 2\nOutput:\n"), "error"),
        (json!("Exit code: 0\nOutput:\nExit code: 1"), "ok"),
        (json!(r#"{"output":"x","metadata":{"exit_code":1}}"#), "error"),
        (json!([{"text": "Script failed\nOutput:\n"}]), "error"),
        (json!("it said: aborted by user"), "ok"),
    ];
    let exchanges = outputs
        .iter()
        .enumerate()
        .flat_map(|(id, (output, _))| exchange(&id.to_string(), "shell", json!({}), output.clone()));
    sandbox.lines(
        &rollout("a"),
        &[meta("a", json!({})), item("web_search_call", json!({}))].into_iter().chain(exchanges).collect::<Vec<_>>(),
    );
    let found =
        sandbox.table("query \"SELECT status FROM events WHERE subtype = 'tool_result' ORDER BY seq\" in", "status");
    assert_eq!(found, json!(outputs.map(|(_, status)| status)));
    assert_eq!(sandbox.table("sessions in", "tool_calls"), json!([5]));
}

#[test]
fn replayed_history_counts_only_in_the_session_that_made_it() {
    let turn = |id: &str| event("task_started", json!({"turn_id": id}));
    let history = [
        vec![meta("019a", json!({})), turn("019a1")],
        exchange("s", "spawn_agent", json!({}), r#"{"agent_id":"019b"}"#),
        vec![tokens(100, 100)],
    ]
    .concat();
    let own = [vec![turn("019b1"), tokens(100, 100)], exchange("own", "shell", json!({}), "x"), vec![tokens(103, 3)]]
        .concat();
    let spawned =
        json!({"forked_from_id": "019a", "source": {"subagent": {"thread_spawn": {"parent_thread_id": "019a"}}}});
    let fork =
        |fields: Value| [vec![meta("019b", with(spawned.clone(), fields))], history.clone(), own.clone()].concat();
    let worker = json!({"parent_id": "019a", "session_type": "worker", "tool_calls": 1, "output_tokens": 3});
    let parent = json!({"parent_id": null, "session_type": "coordinator", "tool_calls": 1, "output_tokens": 100});

    // Its own records are told first by the order of ids, then by the parent's turns, and last by ordinal.
    let sandbox = Sandbox::new();
    assert_like(&sandbox.lines(&rollout("019b"), &fork(json!({}))).json("sessions in"), json!([worker]));
    assert_like(&sandbox.lines(&rollout("019a"), &history).json("sessions in"), json!([parent, worker]));
    assert_eq!(ledger(&sandbox, "in")["duplicate"], 5);
    let numbered: Vec<Value> = (0..)
        .zip(fork(json!({"subagent_history_start_ordinal": 6})))
        .map(|(ordinal, line)| with(line, json!({"ordinal": ordinal})))
        .collect();
    sandbox.write("paged.jsonl", jsonl(&numbered).replace("019a1", "fff"));
    assert_like(&sandbox.json("sessions paged.jsonl"), json!([worker]));
}

#[test]
fn workers_of_both_generations_give_one_outcome_per_run() {
    let sandbox = Sandbox::new();
    let done = |text: &str| json!({"completed": text});
    let wait = |id, status: Value| exchange(id, "wait_agent", json!({}), json!({"status": status}).to_string());
    let activity = |kind: &str| {
        event("sub_agent_activity", json!({"agent_thread_id": "t2", "agent_path": "/root/lint", "kind": kind}))
    };
    let answer = item(
        "agent_message",
        json!({"author": "/root/lint", "content": [{"text": "Message Type: FINAL_ANSWER\nclean"}]}),
    );
    let first = [
        vec![meta("v1", json!({}))],
        exchange("1", "spawn_agent", json!({}), r#"{"agent_id":"w"}"#),
        exchange("2", "spawn_agent", json!({}), "collab spawn failed: limit"),
        wait("3", json!({})),
        wait("4", json!({"w": done("a")})),
        vec![message(
            "user",
            &format!(
                "<subagent_notification>{}</subagent_notification>",
                json!({"agent_path": "w", "status": done("a")})
            ),
        )],
        exchange("5", "send_input", json!({"target": "w"}), "{}"),
        wait("6", json!({"w": {"errored": "stream error"}})),
        exchange(
            "7",
            "close_agent",
            json!({"target": "w"}),
            json!({"previous_status": {"errored": "stream error"}}).to_string(),
        ),
    ];
    let second = [
        vec![meta("v2", json!({}))],
        exchange("1", "spawn_agent", json!({"task_name": "lint"}), r#"{"task_name":"/root/lint"}"#),
        vec![activity("started"), answer, activity("completed")],
        exchange("2", "followup_task", json!({"target": "lint"}), ""),
        vec![activity("interrupted")],
    ];
    sandbox.lines(&rollout("v1"), &first.concat()).lines(&rollout("v2"), &second.concat());
    sandbox.lines(
        &rollout("x"),
        &[meta("x", json!({"parent_thread_id": "v1", "source": {"subagent": {"other": "guardian"}}}))],
    );
    assert_like(
        &sandbox.json("sessions in"),
        json!([
            {"worker_spawns": 1, "subtask_successes": 1, "subtask_failures": 1, "housekeeping": false},
            {"worker_spawns": 1, "subtask_successes": 1, "subtask_failures": 1, "housekeeping": false},
            {"worker_spawns": 0, "subtask_successes": 0, "subtask_failures": 0, "housekeeping": true},
        ]),
    );
}

#[test]
fn the_oldest_and_the_paginated_shapes_are_read() {
    let sandbox = Sandbox::new();
    let bare = [message("user", "<environment_context>"), message("user", "hi"), message("assistant", "hello")]
        .map(|line| line["payload"].clone());
    sandbox.lines(
        &rollout("old"),
        &[
            &[json!({"id": "old", "timestamp": at(0), "instructions": null}), json!({"record_type": "state"})],
            &bare[..],
        ]
        .concat(),
    );
    let completed = |kind: &str| event("item_completed", json!({"item": {"type": kind, "content": [{"text": "hi"}]}}));
    let paged = [
        meta("paged", json!({})),
        message("user", "hi"),
        completed("UserMessage"),
        completed("AgentMessage"),
        message("assistant", "hello"),
    ];
    sandbox.lines("in/archived_sessions/rollout-paged.jsonl", &paged);
    let sql = "SELECT session_id, text FROM events WHERE subtype IN ('user_message', 'assistant_message') ORDER BY session_id, seq";
    assert_eq!(sandbox.table(&format!("query \"{sql}\" in"), "text"), json!(["hi", "hello", "hi", "hello"]));
}

#[test]
fn a_long_command_is_judged_by_how_it_ends() {
    let sandbox = Sandbox::new();
    let started = [
        vec![meta("a", json!({}))],
        exchange("1", "exec_command", json!({"cmd": "go test ./..."}), "Process running with session ID 7\nOutput:\n"),
    ]
    .concat();
    assert_eq!(sandbox.lines(&rollout("a"), &started).json("inspect in")["findings"], json!([]));
    sandbox.lines(
        &rollout("a"),
        &[started, exchange("2", "write_stdin", json!({"session_id": 7}), "Process exited with code 1\nOutput:\nFAIL")]
            .concat(),
    );
    assert_has(&sandbox.ok("inspect in"), &["validation_failed", "`go test ./...`"]);
}

#[test]
fn a_truncated_zst_keeps_what_decodes_and_says_so() {
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(1);
    let noise = (0..60).map(|_| {
        message("assistant", &std::iter::repeat_with(|| random.alphanumeric()).take(10_000).collect::<String>())
    });
    let packed =
        zstd::encode_all(jsonl(&[meta("a", json!({}))].into_iter().chain(noise).collect::<Vec<_>>()).as_bytes(), 1)
            .unwrap();
    sandbox
        .write("a.jsonl.zst", &packed[..packed.len() / 2])
        .run("audit a.jsonl.zst")
        .says(0, &["a.jsonl.zst", "truncated"]);
    let row = &sandbox.json("sessions a.jsonl.zst")[0];
    assert!((10..40).contains(&row["messages"].as_i64().unwrap()) && row["problems"] == 1, "{row}");
}

fn completed(item: Value) -> Value {
    event("item_completed", json!({"item": item}))
}

fn prompt(text: &str) -> Vec<Value> {
    vec![message("user", text), event("user_message", json!({"message": text}))]
}

#[test]
fn commands_and_edits_inside_a_script_are_steps_and_no_further_calls() {
    let patch = |id: &str, path: &str, status: &str| {
        completed(json!({"type": "FileChange", "id": id, "status": status, "changes": {path: {"type": "update"}}}))
    };
    let lines = [
        meta("a", json!({"cwd": "/app", "history_mode": "paginated"})),
        item("custom_tool_call", json!({"call_id": "c", "name": "exec", "input": "await tools.exec_command({})"})),
        patch("exec-1", "/app/a.rs", "completed"),
        patch("exec-2", "/app/b.rs", "declined"),
        completed(json!({"type": "CommandExecution", "id": "exec-3", "command": ["bash", "-lc", "cargo test"],
                         "cwd": "file:///app/my%20crate", "status": "failed", "exit_code": 101})),
        item("custom_tool_call_output", json!({"call_id": "c", "output": "Script completed"})),
    ];
    let sandbox = Sandbox::new();
    sandbox.lines(&rollout("a"), &lines);
    assert_like(&sessions_both_ways(&sandbox), json!([{"tool_calls": 1, "failed_commands": 1, "failed_calls": 0}]));
    let steps = rows_both_ways(&sandbox, "SELECT * FROM events WHERE subtype = 'tool_step' ORDER BY seq");
    assert_like(
        &steps,
        json!([
            {"paths": "/app/a.rs", "status": "ok"},
            {"paths": "/app/b.rs", "status": "error"},
            {"command": "cargo test", "directory": "/app/my crate", "exit_code": 101},
        ]),
    );
    assert_has(&sandbox.ok("show a in"), &["edit applied: /app/a.rs", "edit not applied: /app/b.rs"]);
}

#[test]
fn its_own_failures_are_failed_calls_and_a_rejected_patch_is_no_edit() {
    let patch = json!({"input": "*** Begin Patch\n*** Update File: a.rs\n*** End Patch"});
    let lines = [
        vec![meta("a", json!({"cwd": "/app"}))],
        exchange("1", "shell", json!({"command": "cargo test"}), "Exit code: 0\nOutput:\n"),
        exchange("2", "apply_patch", patch, "patch rejected by user"),
        exchange("3", "nonesuch", json!({}), "unsupported call: nonesuch"),
        exchange("4", "shell", json!({"command": "cat log"}), "Exit code: 1\nOutput:\npatch rejected by user"),
    ];
    let sandbox = Sandbox::new();
    sandbox.lines(&rollout("a"), &lines.concat());
    assert_like(&sessions_both_ways(&sandbox), json!([{"tool_errors": 3, "failed_calls": 2, "failed_commands": 1}]));
    assert_eq!(pluck(&sandbox.json("inspect in")["findings"], "check"), json!(["tool_not_run"]));
}

#[test]
fn a_worker_that_errored_is_a_failure_and_a_paginated_review_is_a_review() {
    let report = "Message Type: FINAL_ANSWER\nPayload:\nAgent errored: rate limit";
    let review = json!({"type": "ExitedReviewMode", "review_output": {"overall_correctness": "patch is correct"}});
    let lines = [
        vec![meta("a", json!({}))],
        exchange("1", "spawn_agent", json!({"task_name": "lint"}), r#"{"task_name":"/root/lint"}"#),
        vec![item("agent_message", json!({"author": "/root/lint", "content": [{"text": report}]})), completed(review)],
    ];
    let sandbox = Sandbox::new();
    sandbox.lines(&rollout("a"), &lines.concat());
    assert_like(&sessions_both_ways(&sandbox), json!([{"subtask_successes": 0, "subtask_failures": 1, "reviews": 1}]));
}

#[test]
fn a_rolled_back_turn_keeps_its_tokens_and_injected_instructions_are_kept() {
    let lines = [
        vec![meta("a", json!({})), message("developer", "be brief"), message("user", "# AGENTS.md\nuse tabs")],
        prompt("one"),
        vec![message("assistant", "first"), tokens(5, 5)],
        prompt("two"),
        vec![message("assistant", "second"), tokens(12, 7), event("thread_rolled_back", json!({"num_turns": 1}))],
        prompt("three"),
    ];
    let sandbox = Sandbox::new();
    sandbox.lines(&rollout("a"), &lines.concat());
    assert_like(&sessions_both_ways(&sandbox), json!([{"output_tokens": 12}]));
    assert_eq!(chat_texts(&sandbox), json!([["be brief", "# AGENTS.md\nuse tabs", "one", "first", "three"]]));
}

#[test]
fn each_request_counts_once_however_it_is_told() {
    let recorded = |id: &str, output: i64| {
        record(
            "token_usage_record",
            json!({"response_id": id, "usage": {"input_tokens": output * 10, "output_tokens": output}}),
        )
    };
    let output_of = |lines: &[Value]| {
        let sandbox = Sandbox::new();
        sandbox.lines(&rollout("a"), &[&[meta("a", json!({}))], lines].concat());
        sessions_both_ways(&sandbox)[0]["output_tokens"].clone()
    };
    let two_counters = [tokens(5, 5), tokens(100, 100), tokens(5, 5), tokens(12, 7), tokens(100, 100)];
    assert_eq!(output_of(&two_counters), 112);
    let with_compaction = [recorded("r1", 5), tokens(5, 5), recorded("r2", 30), recorded("r2", 30)];
    assert_eq!(output_of(&with_compaction), 35);
    assert_eq!(output_of(&[tokens(5, 5), tokens(10, 5)]), 10, "two requests may be of one size");
}

#[test]
fn joined_rollouts_are_separate_sessions() {
    let sandbox = Sandbox::new();
    sandbox.lines("in/all.jsonl", &[meta("a", json!({})), tokens(5, 5), meta("b", json!({})), tokens(7, 7)]);
    assert_eq!(by_name(&sessions_both_ways(&sandbox), "session_id", "output_tokens"), json!({"a": 5, "b": 7}));
}

#[test]
fn what_exec_prints_is_a_session_whose_totals_are_cumulative() {
    let command = json!({"id": "item_0", "type": "command_execution", "command": "/bin/bash -lc 'go test ./...'"});
    let turn =
        |output: i64| json!({"type": "turn.completed", "usage": {"cached_input_tokens": 0, "output_tokens": output}});
    let lines = [
        json!({"type": "thread.started", "thread_id": "t"}),
        json!({"type": "item.started", "item": command}),
        json!({"type": "item.completed", "item": with(command, json!({"exit_code": 1, "status": "failed"}))}),
        turn(5),
        turn(12),
    ];
    let sandbox = Sandbox::new();
    sandbox.lines("in/out.jsonl", &[lines.clone(), lines].concat());
    assert_like(
        &sessions_both_ways(&sandbox),
        json!([{"session_id": "t", "tool_calls": 1, "failed_commands": 1, "output_tokens": 12}]),
    );
    assert_has(&sandbox.ok("inspect in"), &["validation_failed", "`go test ./...`"]);
}
