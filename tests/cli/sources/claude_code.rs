use serde_json::{Value, json};

use crate::support::claude_code::*;
use crate::support::*;

#[test]
fn one_replys_tokens_count_once_and_include_the_cached() {
    let sandbox = Sandbox::new();
    let blocks = [
        json!({"type": "thinking", "thinking": "t"}),
        json!({"type": "text", "text": "a"}),
        json!({"type": "tool_use", "id": "c", "name": "Read"}),
    ];
    let lines: Vec<Value> = (0..)
        .zip(blocks)
        .zip([5, 80, 40])
        .map(|((second, block), output)| reply(second, "same", block, output))
        .collect();
    sandbox.lines("main.jsonl", &[&lines[..], &lines[..1]].concat());
    assert_like(
        &sandbox.json("sessions main.jsonl"),
        json!([{
            "events": 3, "input_tokens": 321, "output_tokens": 80, "cache_read_tokens": 20,
            "cache_write_tokens": 300, "reasoning_tokens": null, "reviews": null, "violations": null,
            "model": "m",
        }]),
    );
}

#[test]
fn workers_of_every_layout_are_sessions_with_a_parent() {
    let sandbox = Sandbox::new();
    let inline = |record, parent: Option<i64>| {
        with(record, json!({"isSidechain": true, "parentUuid": parent.map(|second| format!("u{second}"))}))
    };
    let progress =
        json!({"type": "progress", "sessionId": "main", "data": {"type": "agent_progress", "message": text(99)}});
    let main = [
        call(0, "a", "Task", json!({"prompt": "first"})),
        inline(user(1, "first"), None),
        inline(user(2, "second"), None),
        inline(text(3), Some(1)),
        inline(text(4), Some(2)),
        inline(text(5), Some(3)),
        progress,
    ];
    sandbox.lines("p/main.jsonl", &main).lines("p/agent-flat.jsonl", &[of_agent("flat", user(10, "go"))]);
    sandbox
        .lines("p/main/subagents/agent-new.jsonl", &[of_agent("new", user(11, "go"))])
        .write("p/main/subagents/agent-new.meta.json", r#"{"description":"Lint"}"#);
    sandbox
        .lines("p/main/subagents/workflows/r/agent-wf.jsonl", &[of_agent("wf", user(12, "go"))])
        .write("p/main/subagents/workflows/r/journal.jsonl", "{}");
    sandbox.lines("p/agent-warm.jsonl", &[of_agent("warm", user(13, "Warmup")), of_agent("warm", text(14))]);
    sandbox.lines("p/agent-lost.jsonl", &[with(of_agent("lost", user(15, "go")), json!({"sessionId": "gone"}))]);
    sandbox.lines(
        "p/titles.jsonl",
        &[json!({"type": "summary", "leafUuid": "u1"}), json!({"type": "brand-new", "sessionId": "titles"})],
    );
    assert_like(
        &sandbox.json("sessions p"),
        json!([
            {"session_id": "agent-flat@main", "parent_id": "main", "events": 1, "housekeeping": false},
            {"session_id": "agent-lost@gone", "parent_id": "gone", "events": 1, "housekeeping": false},
            {"session_id": "agent-new@main", "parent_id": "main", "events": 1, "housekeeping": false},
            {"session_id": "agent-u1@main", "parent_id": "main", "events": 3, "housekeeping": false},
            {"session_id": "agent-u2@main", "parent_id": "main", "events": 2, "housekeeping": false},
            {"session_id": "agent-warm@main", "parent_id": "main", "events": 2, "housekeeping": true},
            {"session_id": "agent-wf@main", "parent_id": "main", "events": 1, "housekeeping": false},
            {"session_id": "main", "parent_id": null, "events": 2, "housekeeping": false},
        ]),
    );
    assert_like(
        &sandbox.json("sessions p --unit family"),
        json!([
            {"session_id": "gone", "events": 1, "output_tokens": null},
            {"session_id": "main", "events": 10, "output_tokens": 40},
        ]),
    );
    assert_eq!(sandbox.json("explain Lint p")["session_id"], "agent-new@main");
    let run = sandbox.run("audit p");
    assert!(!run.err.contains("warning"), "{}", run.err);
    assert_has(&run.out, &["does not know", "brand-new (1)"]);
}

#[test]
fn spawns_and_outcomes_count_once_however_they_are_reported() {
    let sandbox = Sandbox::new();
    let notice = |id: &str, status: &str| {
        format!(
            "<task-notification><task-id>x</task-id><tool-use-id>{id}</tool-use-id><status>{status}</status></task-notification>"
        )
    };
    let launched = |agent: &str| json!({"status": "async_launched", "agentId": agent});
    let queued = json!({"type": "attachment", "uuid": "q", "attachment": {"type": "queued_command", "commandMode": "task-notification", "prompt": notice("a", "completed")}});
    let typed = json!({"type": "attachment", "uuid": "t", "attachment": {"type": "queued_command", "commandMode": "prompt", "prompt": "and this"}});
    let lines = [
        call(0, "a", "Agent", json!({"description": "Review the diff"})),
        result(1, "a", "started", false, launched("one")),
        call(2, "b", "Agent", json!({"description": "Preview the site"})),
        result(3, "b", "done", false, json!({"status": "completed"})),
        call(4, "c", "Agent", json!({})),
        result(5, "c", "started", false, launched("three")),
        call(6, "refused", "Task", json!({})),
        result(7, "refused", "<tool_use_error>InputValidationError</tool_use_error>", true, json!("Error")),
        call(8, "shell", "Bash", json!({})),
        call(9, "todo", "TaskCreate", json!({})),
        json!({"type": "queue-operation", "content": notice("a", "completed")}),
        queued,
        typed,
        user(10, notice("a", "completed")),
        user(11, notice("c", "killed")),
        user(12, notice("shell", "completed")),
        json!({"type": "system", "subtype": "compact_boundary", "uuid": "b"}),
        with(user(13, "summary"), json!({"isCompactSummary": true})),
    ];
    sandbox.lines("main.jsonl", &lines);
    assert_like(
        &sandbox.json("sessions main.jsonl --profile full-cycle"),
        json!([{"worker_spawns": 3, "subtask_successes": 2, "subtask_failures": 1, "dropped_by": "requireReview"}]),
    );
    assert_like(
        &sandbox.json("sessions main.jsonl --infer-reviews"),
        json!([{"reviews": 1, "inferred_reviews": 1, "passed": true}]),
    );
    assert_has(&sandbox.ok("audit main.jsonl --infer-reviews"), &["1 inferred"]);
    assert_has(
        &sandbox.ok("audit main.jsonl --profile full-cycle"),
        &["claude-code cannot record reviews", "--profile spawning"],
    );
    let kinds = by_name(&sandbox.json("query event-types main.jsonl"), "subtype", "events");
    assert_like(&kinds, json!({"user_message": 1, "compacted": 1}));
}

#[test]
fn copied_history_counts_in_the_session_that_made_it() {
    let sandbox = Sandbox::new();
    let history = [user(0, "go"), call(1, "a", "Agent", json!({})), result(2, "a", "done", false, json!({}))];
    let session = |id: &str, own: &[Value]| {
        [&history[..], own]
            .concat()
            .into_iter()
            .map(|record| with(record, json!({"sessionId": id})))
            .collect::<Vec<_>>()
    };
    sandbox.lines("p/z-first.jsonl", &session("z-first", &[text(3)]));
    sandbox.lines("p/a-fork.jsonl", &session("a-fork", &[text(50)]));
    sandbox.lines("p/m-resumed.jsonl", &session("m-resumed", &[text(3), text(60)]));
    let expected = json!([
        {"session_id": "a-fork", "worker_spawns": 0, "tool_calls": 0, "output_tokens": 10},
        {"session_id": "m-resumed", "worker_spawns": 0, "tool_calls": 0, "output_tokens": 10},
        {"session_id": "z-first", "worker_spawns": 1, "tool_calls": 1, "output_tokens": 20},
    ]);
    assert_like(&sandbox.json("sessions p"), expected.clone());
    assert_like(
        &ledger(&sandbox, "p"),
        json!({"records": 13, "kept": 6, "duplicate": 7, "malformed": 0, "ignored": 0}),
    );
    for file in ["a-fork", "m-resumed", "z-first"] {
        sandbox.ok(&format!("export p/{file}.jsonl --out archive"));
    }
    assert_like(&sandbox.json("sessions archive"), expected);
}

#[test]
fn findings_come_from_the_harnesss_own_words() {
    let sandbox = Sandbox::new();
    let shell = |second, id, command: &str| call(second, id, "Bash", json!({"command": command}));
    let lines = [
        shell(0, "slow", "./serve"),
        result(120, "slow", "Exit code 143\nCommand timed out after 2m", true, json!({})),
        shell(121, "quote", "cat log"),
        result(122, "quote", "Command timed out after 2m", false, json!({})),
        shell(123, "test", "cargo test"),
        result(124, "test", "Exit code 101\nfailed", true, json!({})),
        shell(125, "denied", "cargo test"),
        result(126, "denied", "The user doesn't want to proceed with this tool use.", true, json!({})),
    ];
    let findings = sandbox.lines("main.jsonl", &lines).json("inspect main.jsonl")["findings"].clone();
    assert_like(
        &findings,
        json!([
            {"check": "validation_failed", "layer": null, "cost_ms": null, "evidence/0/line": 6},
            {"check": "tool_timeout", "layer": "tool timeout", "cost_ms": 120_000, "evidence/0/line": 2},
        ]),
    );
}

#[test]
fn a_result_that_is_written_before_its_call_still_answers_it() {
    let sandbox = Sandbox::new();
    let early = result(2, "a", "Exit code 2\nno", true, json!({}));
    sandbox.lines("in/main.jsonl", &[user(0, "go"), early, call(1, "a", "Bash", json!({"command": "./x"})), text(3)]);
    assert_eq!(
        rows_both_ways(&sandbox, "SELECT subtype, line, exit_code FROM events WHERE tool = 'Bash' ORDER BY seq"),
        json!([
            {"subtype": "tool_call", "line": 3, "exit_code": null},
            {"subtype": "tool_result", "line": 2, "exit_code": 2},
        ])
    );
    assert_eq!(sandbox.json("inspect in")["findings"], json!([]));
    assert_like(&ledger(&sandbox, "in"), json!({"records": 4, "kept": 4}));
}

#[test]
fn an_api_error_is_a_lost_turn_and_no_reply() {
    let retry = |second, wait: f64| {
        json!({"type": "system", "subtype": "api_error", "uuid": format!("u{second}"), "sessionId": "main",
               "timestamp": at(second), "retryInMs": wait, "error": {"status": 529}})
    };
    let said = json!({"model": "<synthetic>", "content": [{"type": "text", "text": "API Error: 529"}]});
    let gave_up = with(record("assistant", 3, said), json!({"isApiErrorMessage": true}));
    let sandbox = Sandbox::new();
    sandbox.lines("in/main.jsonl", &[user(0, "go"), retry(1, 500.4), retry(2, 1000.0), gave_up]);
    assert_like(
        &sandbox.json("inspect in")["findings"],
        json!([
            {"check": "turn_not_completed", "state": "unresolved", "layer": "retry policy"},
            {"check": "provider_retries", "state": "unresolved", "occurrences": 2, "cost_ms": 1500},
        ]),
    );
    assert_eq!(chat_texts(&sandbox), json!([["go"]]));
    sandbox.lines("in/main.jsonl", &[user(0, "go"), retry(1, 500.0), text(2)]);
    assert_like(&sandbox.json("inspect in")["findings"], json!([{"check": "provider_retries", "state": "recovered"}]));
}

#[test]
fn a_fork_that_names_its_origin_owns_only_what_is_new_whichever_ended_first() {
    let history = [user(0, "go"), text(1)];
    let copy = |record: &Value| {
        let uuid = record["uuid"].as_str().unwrap();
        let origin = json!({"sessionId": "z", "messageUuid": uuid});
        with(record.clone(), json!({"uuid": format!("copy-of-{uuid}"), "forkedFrom": origin}))
    };
    let sandbox = Sandbox::new();
    sandbox.lines("in/a.jsonl", &in_session("a", &[copy(&history[0]), copy(&history[1]), text(5)]));
    assert_like(&sessions_both_ways(&sandbox), json!([{"session_id": "a", "output_tokens": 20}]));
    sandbox.lines("in/z.jsonl", &in_session("z", &[&history[..], &[text(9)]].concat()));
    assert_like(
        &sessions_both_ways(&sandbox),
        json!([
            {"session_id": "a", "messages": 1, "output_tokens": 10},
            {"session_id": "z", "messages": 3, "output_tokens": 20},
        ]),
    );
}

#[test]
fn a_rewound_turn_is_paid_for_and_is_left_out_of_conversations_and_findings() {
    let [test, failure] = shell(3, "cargo test", 101, "FAILED").try_into().unwrap();
    let abandoned = [under(1, user(2, "test it")), under(2, test), under(3, failure)];
    let opening = [user(0, "go"), under(0, text(1))];
    let sandbox = Sandbox::new();
    let with_prompt_under =
        |parent| [&opening[..], &abandoned, &[under(parent, user(5, "explain it")), under(5, text(6))]].concat();
    sandbox.lines("in/main.jsonl", &with_prompt_under(1));
    let marked = rows_both_ways(&sandbox, "SELECT line FROM events WHERE taken_back ORDER BY seq");
    assert_eq!(pluck(&marked, "line"), json!([3, 4, 5]));
    assert_like(&sessions_both_ways(&sandbox), json!([{"output_tokens": 30}]));
    assert_eq!(chat_texts(&sandbox), json!([["go", "ok", "explain it", "ok"]]));
    assert_eq!(sandbox.json("inspect in")["findings"], json!([]));
    assert_has(&sandbox.ok("show main in"), &["taken back", "3 events: test it"]);

    sandbox.lines("in/main.jsonl", &with_prompt_under(4));
    assert_eq!(pluck(&sandbox.json("inspect in")["findings"], "check"), json!(["validation_failed"]));
}

#[test]
fn a_refused_spawn_is_none_and_a_stopped_one_is_one() {
    let sandbox = Sandbox::new();
    let refusal = "The user doesn't want to proceed with this tool use.";
    let lines = [
        call(0, "refused", "Agent", json!({"prompt": "one"})),
        result(1, "refused", refusal, true, json!({})),
        call(2, "limit", "Agent", json!({"prompt": "two"})),
        result(3, "limit", "Concurrent subagent limit reached", true, json!({})),
        call(4, "stopped", "Agent", json!({"prompt": "three"})),
        result(9, "stopped", refusal, true, json!({})),
    ];
    sandbox.lines("in/main.jsonl", &lines).lines("in/main/subagents/agent-w.jsonl", &[of_agent("w", user(5, "three"))]);
    assert_like(
        &sessions_both_ways(&sandbox)[1],
        json!({"session_id": "main", "worker_spawns": 1, "subtask_failures": 1, "failed_calls": 3}),
    );
}

#[test]
fn a_worker_that_is_resumed_by_name_has_an_outcome_for_each_run() {
    let done =
        |second| user(second, "<task-notification><task-id>w</task-id><status>completed</status></task-notification>");
    let lines = [
        call(0, "a", "Agent", json!({"name": "linter"})),
        result(1, "a", "started", false, json!({"status": "async_launched", "agentId": "w"})),
        done(2),
        done(3),
        call(4, "b", "SendMessage", json!({"to": "linter"})),
        result(5, "b", "sent", false, json!({"success": true, "resumedAgentId": "w"})),
        done(6),
    ];
    let sandbox = Sandbox::new();
    sandbox.lines("in/main.jsonl", &lines);
    assert_like(&sessions_both_ways(&sandbox), json!([{"worker_spawns": 1, "subtask_successes": 2}]));
}

#[test]
fn nested_workers_and_teammates_have_their_own_parents_in_one_family() {
    let sandbox = Sandbox::new();
    let spawned = json!({"status": "teammate_spawned", "agent_id": "docs@crew"});
    sandbox.lines("in/main.jsonl", &[call(0, "a", "Agent", json!({})), result(1, "a", "ok", false, spawned)]);
    let of_team = with(user(2, "write"), json!({"sessionId": "mate", "teamName": "crew", "agentName": "docs"}));
    sandbox.lines("in/mate.jsonl", &[of_team]);
    sandbox.lines("in/main/subagents/agent-outer.jsonl", &[of_agent("outer", user(3, "go"))]);
    sandbox.lines("in/main/subagents/agent-inner.jsonl", &[of_agent("inner", user(4, "go"))]);
    sandbox.write("in/main/subagents/agent-inner.meta.json", r#"{"parentAgentId":"outer"}"#);
    let sessions = sessions_both_ways(&sandbox);
    assert_eq!(
        by_name(&sessions, "session_id", "parent_id"),
        json!({"agent-inner@main": "agent-outer@main", "agent-outer@main": "main", "main": null, "mate": "main"})
    );
    assert!(items(&sessions).iter().all(|session| session["family_id"] == "main"));
}

#[test]
fn an_advisors_tokens_count_once_under_its_own_model() {
    let advice = json!({"type": "advisor_message", "model": "wise", "input_tokens": 1000, "output_tokens": 7});
    let line = |second| {
        let mut line = reply(second, "same", json!({"type": "text", "text": "ok"}), 10);
        line["message"]["usage"]["iterations"] = json!([{"type": "message", "output_tokens": 10}, advice]);
        line
    };
    let sandbox = Sandbox::new();
    sandbox.lines("in/main.jsonl", &[line(0), line(1)]);
    let tokens = rows_both_ways(&sandbox, "SELECT model, sum(output_tokens) AS output FROM events GROUP BY model");
    assert_eq!(by_name(&tokens, "model", "output"), json!({"m": 10, "wise": 7}));
}

#[test]
fn records_that_share_a_line_each_count_and_a_torn_one_costs_only_itself() {
    let sandbox = Sandbox::new();
    let torn = &text(3).to_string()[..40];
    sandbox.write("in/main.jsonl", format!("{}{}\n{torn}{}\n", user(0, "go"), text(1), text(4)));
    assert_like(&sessions_both_ways(&sandbox), json!([{"messages": 3}]));
    assert_like(&ledger(&sandbox, "in"), json!({"records": 4, "kept": 3, "malformed": 1}));
}

#[test]
fn identity_comes_from_content() {
    let sandbox = Sandbox::new();
    let transcript = |id: &str, second| in_session(id, &[user(second, "go"), text(second + 1)]);
    sandbox.lines("in/joined.jsonl", &[transcript("a", 0), transcript("b", 10)].concat());
    sandbox.lines("in/1/log.jsonl", &transcript("c", 20)).lines("in/2/log.jsonl", &transcript("d", 30));
    assert_eq!(
        by_name(&sessions_both_ways(&sandbox), "session_id", "messages"),
        json!({"a": 2, "b": 2, "c": 2, "d": 2})
    );
    sandbox.lines("web.jsonl", &[json!({"type": "page_view", "sessionId": "visitor"})]);
    sandbox.run("sessions web.jsonl").says(1, &["not a capture of any known source"]);
}

#[test]
fn what_the_editor_adds_is_not_what_was_typed() {
    let sandbox = Sandbox::new();
    let blocks = ["<ide_opened_file>a.rs is open</ide_opened_file>", "what is <ide_opened_file> for?"];
    sandbox.lines("in/main.jsonl", &[user(0, json!(blocks.map(|text| json!({"type": "text", "text": text}))))]);
    assert_eq!(
        by_name(&rows_both_ways(&sandbox, "SELECT subtype, text FROM events"), "subtype", "text"),
        json!({"harness_message": blocks[0], "user_message": blocks[1]})
    );
}

#[test]
fn a_printed_stream_takes_its_tokens_from_the_result_and_gives_way_to_the_transcript() {
    let printed = |record: Value| {
        json!({"type": record["type"], "uuid": record["uuid"], "message": record["message"], "session_id": "main",
               "parent_tool_use_id": null})
    };
    let usage = json!({"input_tokens": 1, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 300, "output_tokens": 77});
    let stream = [
        json!({"type": "system", "subtype": "init", "session_id": "main", "tools": [], "cwd": "/app"}),
        printed(text(1)),
        json!({"type": "result", "session_id": "main", "num_turns": 1, "usage": usage, "total_cost_usd": 0.5}),
    ];
    let sandbox = Sandbox::new();
    sandbox.lines("in/out.jsonl", &stream);
    assert_like(
        &sessions_both_ways(&sandbox),
        json!([{"session_id": "main", "project": "/app", "messages": 1, "input_tokens": 321, "output_tokens": 77}]),
    );
    sandbox.lines("in/main.jsonl", &[user(0, "go"), text(1)]);
    assert_like(&sessions_both_ways(&sandbox), json!([{"messages": 2, "output_tokens": 10}]));
}

#[test]
fn a_real_share_of_unknown_records_or_tools_is_named() {
    let sandbox = Sandbox::new();
    let novel = json!({"type": "brand-new", "sessionId": "main"});
    let calls = |tool| [1, 2].map(|second| call(second, &format!("c{second}"), tool, json!({})));
    sandbox.lines("new.jsonl", &[&calls("Terminal")[..], &[novel.clone(), novel.clone()]].concat());
    sandbox.run("sessions new.jsonl").says(0, &["record type `brand-new`", "tool `Terminal`"]);
    sandbox.lines("usual.jsonl", &[&calls("mcp__mine__run")[..], &[novel]].concat());
    assert!(!sandbox.run("sessions usual.jsonl").err.contains("warning"));
}
