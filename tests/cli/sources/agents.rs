//! Pi, Gemini CLI, Copilot CLI and Cursor.

use serde_json::{Value, json};

use crate::support::runs::{assert_no_warning, columns, events};
use crate::support::*;

const TOKENS: &str = "session_id input_tokens generated_tokens";
const JOURNAL: &str = "in/session-state/cop-main/events.jsonl";

#[test]
fn pi_counts_every_branch_and_trains_on_the_last_path() {
    let sandbox = with_samples_of("pi");
    assert_no_warning(&sandbox);
    assert_eq!(
        columns(&sandbox, "session_id name input_tokens generated_tokens cost_usd tool_calls edits failed_commands"),
        json!([["pi-first", "Cart", 740, 28, 1.5, 3, 1, 1], ["pi-fork", null, 127, 6, 0.25, 0, 0, 0]])
    );
    assert_eq!(events(&sandbox, "text", "taken_back"), json!(["Delete the test.", "No.", "{\"path\":\"ca\"}"]));
    let first = chat_texts(&sandbox)[0].to_string();
    assert!(first.contains("Ran `ls`") && first.contains("Mended.") && !first.contains("Delete"), "{first}");
}

#[test]
fn gemini_counts_a_message_once_however_often_it_is_written() {
    let sandbox = with_samples_of("gemini-cli");
    assert_no_warning(&sandbox);
    let names = "session_id parent_id project input_tokens generated_tokens tool_results user_turns compactions ending";
    let expected = json!([
        ["gem-main", null, "/srv/shop", 600, 20, 2, 3, 1, "error"],
        ["helper", "gem-main", "/srv/shop", 50, 2, 0, 1, 0, "completed"],
    ]);
    assert_eq!(columns(&sandbox, names), expected);
    assert_eq!(events(&sandbox, "text", "taken_back AND text IS NOT NULL"), json!(["Delete the test.", "No."]));
    assert_eq!(events(&sandbox, "exit_code", "exit_code IS NOT NULL"), json!([1]));

    // A copy from before the first reply had its calls.
    let log = sandbox.read("in/tmp/shop/chats/session-main.jsonl");
    sandbox.write("in/earlier.jsonl", log.split_inclusive('\n').take(4).collect::<String>());
    assert_eq!(columns(&sandbox, names), expected);
}

#[test]
fn copilot_splits_its_workers_and_follows_a_command_into_the_background() {
    let sandbox = with_samples_of("copilot-cli");
    sandbox.write("in/session-state/cop-main/workspace.yaml", "id: cop-main").write("in/config.json", "{}");
    assert_no_warning(&sandbox);
    assert_eq!(
        columns(&sandbox, "session_id input_tokens generated_tokens worker_spawns subtask_successes last_validation"),
        json!([["cop-main", 1300, 26, 1, 1, "failed"], ["cop-main/w1", null, 3, 0, 0, null]])
    );
    assert_has(&sandbox.ok("show cop-ma in"), &["2 sessions"]);
}

#[test]
fn copilots_totals_count_once_whether_they_go_on_or_begin_again() {
    let root = |edit: &dyn Fn(String) -> String| {
        let sandbox = with_samples_of("copilot-cli");
        sandbox.write(JOURNAL, edit(sandbox.read(JOURNAL)));
        columns(&sandbox, TOKENS)[0].clone()
    };
    let begun_again = |journal: String| {
        journal.replace(
            r#"6},"usage":{"inputTokens":1300,"outputTokens":29"#,
            r#"1},"usage":{"inputTokens":300,"outputTokens":2"#,
        )
    };
    assert_eq!(root(&begun_again), json!(["cop-main", 1300, 26]));
    assert_eq!(root(&|journal| journal.replace("session.shutdown", "session.idle")), json!(["cop-main", null, 26]));

    let sandbox = with_samples_of("copilot-cli");
    let journal = sandbox.read(JOURNAL);
    let (earlier, later) = journal.split_at(journal.find(r#"{"type":"session.shutdown"#).unwrap());
    let link = json!({"type": "session.journal_link", "id": "link", "data": {"sessionId": "cop-main", "previousFile": "events.1.jsonl"}});
    sandbox.write("in/session-state/cop-main/events.1.jsonl", earlier).write(JOURNAL, format!("{link}\n{later}"));
    assert_eq!(columns(&sandbox, TOKENS)[0], json!(["cop-main", 1300, 26]));
}

#[test]
fn a_session_whose_input_is_unknown_has_no_cost() {
    let sandbox = with_samples_of("copilot-cli");
    sandbox.write(JOURNAL, sandbox.read(JOURNAL).replace("demo-model", "gpt-5-mini"));
    assert!(items(&columns(&sandbox, "cost_usd")).iter().all(Value::is_number));
    let sandbox = Sandbox::new()
        .write(JOURNAL, sandbox.read(JOURNAL).replace("session.shutdown", "session.idle"))
        .json("sessions in");
    assert_eq!(pluck(&sandbox, "cost_usd"), json!([null, null]));
}

#[test]
fn what_cursor_does_not_record_is_null() {
    let sandbox = with_samples_of("cursor");
    assert_no_warning(&sandbox);
    assert_eq!(
        columns(
            &sandbox,
            "session_id parent_id user_turns compactions tool_calls commands tool_results edits validations input_tokens"
        ),
        json!([
            ["cur-main", null, 1, 1, 3, 1, null, null, null, null],
            ["cur-worker", "cur-main", 1, 0, 0, 0, null, null, null, null]
        ])
    );
    assert_eq!(sandbox.json("filter in --where 'count_test_edits = 0'")["passed"], 0);
    assert_eq!(
        events(&sandbox, "text", "subtype = 'assistant_message'"),
        json!(["I will look.", "Done.", "The total."])
    );
    assert_has(&sandbox.ok("show cur-main in"), &["03-01 10:00:00"]);
    assert!(!sandbox.ok("inspect in").contains("unpaired"));
    // No row teaches what to say after a result that is not known.
    assert_eq!(chat_texts(&sandbox), json!([["Find the cause.", "The total."]]));
}

#[test]
fn an_agents_home_is_read_only_when_it_is_named() {
    for (source, home, sessions) in
        [("pi", ".pi/agent", 2), ("gemini-cli", ".gemini", 2), ("copilot-cli", ".copilot", 2), ("cursor", ".cursor", 2)]
    {
        let sandbox = with_samples_of(source);
        sandbox.copy(&sandbox.path("in"), &format!("home/{home}")).write(&format!("home/{home}/tokens.json"), "{}");
        assert_ne!(sandbox.run("sessions").code, 0, "{source}");
        let run = sandbox.run(&format!("filter --source {source} --format json"));
        assert!(run.code == 0 && !run.err.contains("tokens.json"), "{}", run.err);
        assert_eq!(serde_json::from_str::<Value>(&run.out).unwrap()["sessions"], sessions, "{source}");
    }
}

#[test]
fn each_new_format_reads_the_same_with_crlf_a_bom_or_pretty_printing() {
    let pretty =
        |text: &str| text.lines().map(|line| format!("{:#}\n", serde_json::from_str::<Value>(line).unwrap())).collect();
    let forms: [&dyn Fn(&str) -> String; 3] =
        [&|text| text.replace('\n', "\r\n"), &|text| format!("\u{feff}{text}"), &pretty];
    for source in ["verifiers", "pi", "gemini-cli", "copilot-cli", "langfuse", "cursor", "langsmith"] {
        let sql = "query 'SELECT session_id, subtype, text, taken_back, input_tokens FROM events ORDER BY session_id, seq' in";
        let expected = with_samples_of(source).json(sql);
        for form in forms {
            let sandbox = with_samples_of(source);
            for (path, content) in sandbox.tree("in").into_iter().filter(|(_, content)| content.starts_with(b"{")) {
                sandbox.write(&format!("in/{}", path.display()), form(str::from_utf8(&content).unwrap()));
            }
            assert_eq!(sandbox.json(sql), expected, "{source}");
        }
    }
}

/// The texts of each row that `--to trl` writes.
fn training_texts(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.ok("dataset in --to trl --out rows");
    items(&sandbox.read_lines("rows/train.jsonl")).iter().map(|row| pluck(&row["messages"], "content")).collect()
}

#[test]
fn after_a_compaction_pis_row_has_the_summary_and_the_turns_that_were_kept() {
    let entry = |number: i64, fields: Value| {
        let parent = (number > 1).then(|| (number - 1).to_string());
        with(json!({"type": "message", "id": number.to_string(), "parentId": parent, "timestamp": at(number)}), fields)
    };
    let message = |number, role: &str, text: &str| entry(number, json!({"message": {"role": role, "content": text}}));
    let entries = [
        json!({"type": "session", "id": "s", "cwd": "/shop", "timestamp": at(0)}),
        message(1, "user", "One?"),
        message(2, "assistant", "1"),
        message(3, "user", "Two?"),
        message(4, "assistant", "2"),
        entry(5, json!({"type": "compaction", "summary": "We count.", "firstKeptEntryId": "3"})),
        message(6, "user", "Three?"),
        message(7, "assistant", "3"),
    ];
    let rows = training_texts(Sandbox::new().lines("in/s.jsonl", &entries));
    assert_eq!(rows, [json!(["One?", "1", "Two?", "2"]), json!(["We count.\n\nTwo?", "2", "Three?", "3"])]);
}

#[test]
fn a_gemini_session_whose_calls_were_not_recorded_is_not_trained_on() {
    let session = |id: &str, turns: &[(&str, &str)]| {
        let message =
            |(kind, text): &(&str, &str)| json!({"id": format!("{id} {text}"), "type": kind, "content": text});
        json!({"sessionId": id, "projectHash": "p", "messages": turns.iter().map(message).collect::<Vec<_>>()})
    };
    let sandbox = Sandbox::new();
    sandbox.write_json("in/a.json", &session("a", &[("user", "Hi."), ("gemini", "Hello.")]));
    sandbox
        .write_json("in/b.json", &session("b", &[("user", "Test."), ("gemini", "I will."), ("gemini", "They pass.")]));
    assert_eq!(training_texts(&sandbox), [json!(["Hi.", "Hello."])]);
    assert_eq!(
        pluck(&sandbox.read_lines("rows/excluded.jsonl"), "session_id reason"),
        json!([["b", "unread_message"]])
    );
}

#[test]
fn a_resumed_copilot_session_with_no_second_shutdown_has_only_a_part_of_its_cost() {
    let metrics = json!({"requests": {"count": 1}, "usage": {"inputTokens": 1000, "outputTokens": 10}});
    let reply = |text: &str| ("assistant.message", json!({"content": text, "outputTokens": 10, "model": "gpt-5"}));
    let records = [
        ("session.start", json!({"sessionId": "s", "producer": "copilot-agent"})),
        ("user.message", json!({"content": "One?"})),
        reply("1"),
        ("session.shutdown", json!({"modelMetrics": {"gpt-5": metrics}})),
        ("user.message", json!({"content": "Two?"})),
        reply("2"),
    ];
    let line = |(n, (kind, data))| json!({"type": kind, "id": format!("e{n}"), "parentId": null, "timestamp": at(n), "data": data});
    let lines = (0..).zip(records).map(line).collect::<Vec<_>>();
    let of_first = |count: usize, names| columns(Sandbox::new().lines("in/events.jsonl", &lines[..count]), names);
    let costs = "cost_usd unpriced_requests unpriced_models";
    assert_eq!(of_first(6, costs), json!([[null, 1, null]]));
    assert_eq!(of_first(4, "unpriced_requests"), json!([0]));
    assert_eq!(of_first(3, costs), json!([[null, 1, null]]));
}
