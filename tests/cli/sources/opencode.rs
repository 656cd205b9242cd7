use serde_json::{Value, json};

use crate::support::*;

fn assistant(created: i64, output: i64) -> Value {
    let tokens = json!({"input": 1, "output": output, "reasoning": 2, "cache": {"read": 20, "write": 300}});
    json!({"role": "assistant", "time": {"created": created}, "modelID": "m", "parentID": "msg_0", "tokens": tokens})
}

fn tool(name: &str, state: Value) -> Value {
    json!({"type": "tool", "tool": name, "callID": "REDACTED", "state": with(json!({"status": "completed", "input": {}}), state)})
}

fn export(info: Value, messages: &[(Value, Vec<Value>)]) -> String {
    format!(
        "{:#}",
        json!({"info": info, "messages": messages.iter().map(|(info, parts)| json!({"info": info, "parts": parts})).collect::<Vec<_>>()})
    )
}

#[test]
fn a_part_is_a_call_and_once_finished_a_result() {
    let sandbox = Sandbox::new();
    let parts = vec![
        tool("bash", json!({"metadata": {"exit": 1}})),
        tool("read", json!({"status": "error", "error": "no such file"})),
        tool("task", json!({"metadata": {"sessionId": "ses_child"}})),
        tool("task", json!({"input": {"task_id": "ses_child"}, "status": "error", "error": "boom"})),
        tool("task", json!({"metadata": {"sessionId": "ses_bg", "background": true}})),
        tool("bash", json!({"status": "running"})),
        json!({"type": "step-finish", "tokens": {"output": 9}}),
    ];
    sandbox.write(
        "a.json",
        "Exporting session: ses_a\n".to_owned() + &export(json!({"id": "ses_a"}), &[(assistant(1, 9), parts)]),
    );
    assert_like(
        &sandbox.json("sessions a.json"),
        json!([{
            "tool_calls": 6, "tool_results": 5, "tool_errors": 2, "worker_spawns": 2, "subtask_successes": 1,
            "subtask_failures": 1, "input_tokens": 321, "output_tokens": 9, "reasoning_tokens": 2,
            "parent_id": null,
        }]),
    );
    assert_eq!(pluck(&sandbox.json("inspect a.json")["findings"], "check"), json!(["execution_failed"]));
}

#[test]
fn a_session_left_in_several_stores_comes_from_the_newest() {
    let sandbox = Sandbox::new();
    let root = "home/.local/share/opencode";
    let text = json!({"type": "text", "text": "hi"}).to_string();
    for (session, output) in [("ses_0", 1), ("ses_1", 1)] {
        let base = format!("{root}/project/p/storage/session");
        sandbox.write(&format!("{base}/info/{session}.json"), json!({"id": session}).to_string());
        sandbox
            .write(&format!("{base}/message/{session}/m.json"), assistant(1, output).to_string())
            .write(&format!("{base}/part/{session}/m/p.json"), &text);
    }
    for session in ["ses_1", "ses_2"] {
        sandbox.write(
            &format!("{root}/storage/session/p/{session}.json"),
            json!({"id": session, "parentID": "ses_0"}).to_string(),
        );
        sandbox.write(&format!("{root}/storage/message/{session}/m{session}.json"), assistant(2, 10).to_string());
        sandbox.write(&format!("{root}/storage/part/m{session}/p.json"), &text);
    }
    let database = rusqlite::Connection::open(sandbox.path(&format!("{root}/opencode.db"))).unwrap();
    let v2 = with(
        assistant(4, 1000),
        json!({"content": [{"type": "text", "text": "hi"}, {"type": "tool", "id": "c", "name": "subagent", "state": {"status": "completed", "metadata": {"sessionID": "ses_9"}}}]}),
    );
    let first = assistant(3, 100);
    database
        .execute_batch(&format!(
            "PRAGMA journal_mode = WAL;
             CREATE TABLE session (id, parent_id, title); CREATE TABLE session_v2 (id, parent_id, title);
             CREATE TABLE message (id, session_id, time_created, data); CREATE TABLE part (id, message_id, session_id, data);
             CREATE TABLE session_message (id, session_id, type, seq, time_created, data);
             CREATE TABLE credential (value); INSERT INTO credential VALUES ('hunter2');
             INSERT INTO session VALUES ('ses_2', '', 'two'), ('ses_3', NULL, 'three'); INSERT INTO session_v2 VALUES ('ses_3', NULL, 'three');
             INSERT INTO message VALUES ('a', 'ses_2', 3, '{first}'), ('b', 'ses_3', 3, '{first}');
             INSERT INTO part VALUES ('p', 'a', 'ses_2', '{text}');
             INSERT INTO session_message VALUES ('c', 'ses_3', 'assistant', 0, 4, '{v2}');"
        ))
        .unwrap();
    assert_like(
        &sandbox.json("sessions --source opencode"),
        json!([
            {"session_id": "ses_0", "output_tokens": 1, "messages": 1, "worker_spawns": 0},
            {"session_id": "ses_1", "output_tokens": 10, "messages": 1, "worker_spawns": 0},
            {"session_id": "ses_2", "output_tokens": 100, "messages": 1, "worker_spawns": 0},
            {"session_id": "ses_3", "output_tokens": 1000, "messages": 1, "worker_spawns": 1},
        ]),
    );
    assert_like(
        &ledger(&sandbox, root),
        json!({"records": 12, "kept": 7, "duplicate": 5, "malformed": 0, "ignored": 0}),
    );
    assert!(!sandbox.ok(&format!("query 'SELECT * FROM events' {root} --format jsonl")).contains("hunter2"));
    std::fs::rename(sandbox.path(root), sandbox.path("opencode")).unwrap();
    let run = finish(
        sandbox
            .command("audit --source opencode")
            .env("XDG_DATA_HOME", sandbox.path(""))
            .env("OPENCODE_DB", "absent.db"),
    );
    assert_has(&run.out, &["of 3 sessions"]);
}

#[test]
fn a_forks_copies_count_in_the_original() {
    let sandbox = Sandbox::new();
    let shared = (assistant(1, 5), vec![tool("read", json!({}))]);
    sandbox.write(
        "in/z.json",
        export(json!({"id": "ses_z", "title": "Work"}), &[shared.clone(), (assistant(9, 1), vec![])]),
    );
    sandbox.write(
        "in/a.json",
        export(json!({"id": "ses_a", "title": "Work (fork #1)"}), &[shared.clone(), (assistant(2, 70), vec![])]),
    );
    sandbox.write("in/u.json", export(json!({"id": "ses_unrelated"}), &[shared]));
    assert_like(
        &sandbox.json("sessions in"),
        json!([
            {"tool_calls": 0, "output_tokens": 70},
            {"tool_calls": 1, "output_tokens": 5},
            {"tool_calls": 1, "output_tokens": 6},
        ]),
    );
}

#[test]
fn exports_that_are_joined_in_one_file_each_count_once() {
    let sandbox = Sandbox::new();
    let short = export(json!({"id": "ses_a"}), &[(assistant(1, 9), vec![])]);
    let long = export(json!({"id": "ses_a"}), &[(assistant(1, 9), vec![]), (assistant(2, 1), vec![])]);
    let other = export(json!({"id": "ses_b"}), &[(assistant(3, 5), vec![])]);
    for joined in [format!("{short}\n{other}{long}"), format!("[\n{short},{other},{long}]")] {
        let sessions = sandbox.write("all.json", joined).json("sessions all.json");
        assert_eq!(by_name(&sessions, "session_id", "output_tokens"), json!({"ses_a": 10, "ses_b": 5}));
        assert_like(&ledger(&sandbox, "all.json"), json!({"records": 4, "duplicate": 1, "malformed": 0}));
    }
}

fn store(sandbox: &Sandbox, sql: &str) {
    sandbox.write("in/opencode.db", "");
    rusqlite::Connection::open(sandbox.path("in/opencode.db")).unwrap().execute_batch(sql).unwrap();
}

#[test]
fn part_rows_are_read_and_those_without_a_message_stay_in_the_ledger() {
    let sandbox = Sandbox::new();
    let (reply, text) = (assistant(1, 9), json!({"type": "text", "text": "hi"}));
    let compaction = json!({"status": "completed", "summary": "so far", "tokens": {"input": 50, "output": 4}});
    store(
        &sandbox,
        &format!(
            "CREATE TABLE session_v2 (id); CREATE TABLE session_message (id, session_id, type, seq, data);
             CREATE TABLE session_part (message_id, ordinal, data); INSERT INTO session_v2 VALUES ('ses_a');
             INSERT INTO session_message VALUES ('m', 'ses_a', 'assistant', 0, '{reply}'),
                 ('c', 'ses_a', 'compaction', 1, '{compaction}');
             INSERT INTO session_part VALUES ('m', 0, '{text}'), ('deleted', 0, '{text}');"
        ),
    );
    assert_like(&sessions_both_ways(&sandbox), json!([{"messages": 1, "output_tokens": 13, "generated_tokens": 15}]));
    assert_like(&ledger(&sandbox, "in"), json!({"records": 4, "kept": 3, "ignored": 1}));
}

#[test]
fn a_second_generation_export_tells_refusals_timeouts_and_exit_codes_apart() {
    let shell = |id: &str, state: Value| json!({"type": "tool", "id": id, "name": "shell", "state": with(json!({"input": {"command": id}}), state)});
    let content = [
        shell("refused", json!({"status": "error", "error": {"type": "permission.rejected", "message": "no"}})),
        shell("slow", json!({"status": "completed", "metadata": {"timeout": true}})),
        shell("probe", json!({"status": "completed", "metadata": {"exit": 1}})),
    ];
    let messages = [
        json!({"id": "msg_0", "type": "user", "text": "go"}),
        json!({"id": "msg_1", "type": "assistant", "content": content}),
    ];
    let sandbox = Sandbox::new();
    sandbox.write("in/a.json", json!({"info": {"id": "ses_a"}, "messages": messages}).to_string());
    assert_like(
        &sessions_both_ways(&sandbox),
        json!([{"messages": 1, "tool_calls": 3, "tool_errors": 1, "failed_calls": 2, "failed_commands": 1}]),
    );
    assert_eq!(pluck(&sandbox.json("inspect in")["findings"], "check"), json!(["tool_timeout"]));
}

#[test]
fn a_background_worker_ends_with_its_notice() {
    let launch = |child: &str| tool("task", json!({"metadata": {"sessionId": child, "background": true}}));
    let notice = |child: &str, state: &str| json!({"type": "text", "synthetic": true, "text": format!("<task id=\"{child}\" state=\"{state}\">\nreport")});
    let messages = [
        (assistant(1, 9), vec![launch("ses_1"), launch("ses_2"), launch("ses_3")]),
        (json!({"role": "user"}), vec![notice("ses_1", "completed"), notice("ses_2", "error")]),
    ];
    let sandbox = Sandbox::new();
    sandbox.write("in/a.json", export(json!({"id": "ses_a"}), &messages));
    assert_like(
        &sessions_both_ways(&sandbox),
        json!([{"worker_spawns": 3, "subtask_successes": 1, "subtask_failures": 1}]),
    );
}

#[test]
fn a_reverted_turn_keeps_its_tokens() {
    let said = |text: &str| vec![json!({"type": "text", "text": text})];
    let messages = [
        (json!({"id": "m1", "role": "user"}), said("one")),
        (assistant(1, 5), said("first")),
        (json!({"id": "m3", "role": "user"}), said("two")),
        (assistant(2, 7), said("second")),
    ];
    let sandbox = Sandbox::new();
    sandbox.write("in/a.json", export(json!({"id": "ses_a", "revert": {"messageID": "m3"}}), &messages));
    assert_like(&sessions_both_ways(&sandbox), json!([{"output_tokens": 12, "generated_tokens": 16}]));
    assert_eq!(chat_texts(&sandbox), json!([["one", "first"]]));
}
