use serde_json::{Value, json};

use super::written;
use crate::support::claude_code::{call, record, reply, result, shell, text, user};
use crate::support::runs::{conversation, said};
use crate::support::*;

fn spoken(row: &Value) -> Value {
    pluck(&row["messages"], "role content")
}

fn answer(second: i64, text: &str) -> Value {
    reply(second, &format!("m{second}"), json!({"type": "text", "text": text}), 10)
}

#[test]
fn a_row_has_objects_for_arguments_no_null_and_its_tools() {
    let sandbox = Sandbox::new();
    let declared = json!({"type": "function", "function": {"name": "bash", "description": "Runs it", "parameters": {"type": "object"}}});
    let rows = [
        json!({"id": "a", "messages": conversation("one")}),
        json!({"id": "b", "messages": conversation("two"), "tools": [declared]}),
    ];
    sandbox.lines("in/rows.jsonl", &rows);
    let rows = written(&sandbox, "--to trl", "train");
    let call = json!({"id": "c1", "type": "function", "function": {"name": "bash", "arguments": {"command": "ls"}}});
    assert_eq!(rows[0]["messages"][1], json!({"role": "assistant", "content": "", "tool_calls": [call]}));
    assert_eq!(pluck(&rows, "metadata/tools_basis"), json!(["inferred", "recorded"]));
    let inferred = json!({"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]});
    assert_eq!(rows[0]["tools"][0]["function"]["parameters"], inferred);
    assert_eq!(rows[1]["tools"], json!([declared]));
}

#[test]
fn the_harness_has_one_system_message_and_its_later_text_is_folded_in() {
    use crate::support::codex::{event, exchange, message, meta, rollout};
    let sandbox = Sandbox::new();
    let typed = |text| vec![message("user", text), event("user_message", json!({"message": text}))];
    let records = [
        vec![meta("t", json!({"base_instructions": {"text": "Be brief."}})), message("developer", "No network.")],
        typed("Fix it"),
        exchange("c", "shell", json!({"command": ["ls"]}), "a.txt"),
        vec![message("developer", "Time is short."), message("assistant", "Done."), message("developer", "New model.")],
        typed("Thanks"),
        vec![message("assistant", "Welcome.")],
        typed("Unanswered"),
    ];
    sandbox.lines(&rollout("t"), &records.concat());
    let expected = json!([
        ["system", "Be brief.\n\nNo network."],
        ["user", "Fix it"],
        ["assistant", ""],
        ["tool", "a.txt\n\nTime is short."],
        ["assistant", "Done."],
        ["user", "New model.\n\nThanks"],
        ["assistant", "Welcome."],
    ]);
    assert_eq!(spoken(&written(&sandbox, "--to trl", "train")[0]), expected);
}

#[test]
fn markup_and_made_up_replies_are_in_no_format() {
    let sandbox = Sandbox::new();
    let command = |name: &str, arguments: &str| {
        format!("<command-name>{name}</command-name>\n<command-args>{arguments}</command-args>")
    };
    let meta = |record| with(record, json!({"isMeta": true}));
    let records = [
        meta(user(0, "<local-command-caveat>Caveat</local-command-caveat>")),
        user(1, command("/model", "")),
        user(2, "<local-command-stdout>Set</local-command-stdout>"),
        user(3, command("/tidy", "the cart")),
        meta(user(4, "Remove unused styles.")),
        text(5),
        record(
            "assistant",
            6,
            json!({"id": "x", "model": "<synthetic>", "content": [{"type": "text", "text": "No response requested."}]}),
        ),
        user(7, command("/exit", "")),
    ];
    sandbox.lines("in/main.jsonl", &records);
    let trained = json!([["user", "/tidy the cart\n\nRemove unused styles."], ["assistant", "ok"]]);
    assert_eq!(spoken(&written(&sandbox, "--to trl", "train")[0]), trained);
    assert_eq!(chat_texts(&sandbox), json!([["/tidy the cart", "Remove unused styles.", "ok"]]));
}

#[test]
fn each_side_of_a_compaction_is_a_row_of_its_own() {
    let sandbox = Sandbox::new();
    let boundary = |second| with(record("system", second, json!(null)), json!({"subtype": "compact_boundary"}));
    let summary = with(user(3, "So far: one"), json!({"isCompactSummary": true}));
    let records =
        [user(0, "First"), answer(1, "one"), boundary(2), summary, answer(4, "two"), boundary(5), answer(6, "three")];
    sandbox.lines("in/main.jsonl", &records);
    let rows = written(&sandbox, "--to trl", "train");
    let expected =
        [json!([["user", "First"], ["assistant", "one"]]), json!([["user", "So far: one"], ["assistant", "two"]])];
    assert_eq!(items(&rows).iter().map(spoken).collect::<Vec<_>>(), expected);
    assert_like(&sandbox.read_lines("d/excluded.jsonl"), json!([{"reason": "context_not_recorded", "contexts": [3]}]));
    assert_has(&chat_texts(&sandbox)[0][2].to_string(), &["compacted here"]);
}

#[test]
fn a_rollout_goes_on_from_the_history_that_its_compaction_left() {
    use crate::support::codex::{event, message, meta, record, rollout};
    let sandbox = Sandbox::new();
    let kept = |role, text| json!({"type": "message", "role": role, "content": [{"text": text}]});
    let records = [
        meta("t", json!({"base_instructions": {"text": "Be brief."}})),
        event("user_message", json!({"message": "Fix it"})),
        message("assistant", "one"),
        record(
            "compacted",
            json!({"message": "", "replacement_history": [kept("user", "Fix it"), kept("user", "Summary")]}),
        ),
        event("user_message", json!({"message": "Go on"})),
        message("assistant", "two"),
        record(
            "compacted",
            json!({"replacement_history": [kept("user", "Fix it"), {"type": "compaction", "encrypted_content": "x"}]}),
        ),
        event("user_message", json!({"message": "Again"})),
        message("assistant", "three"),
    ];
    sandbox.lines(&rollout("t"), &records);
    let rows = written(&sandbox, "--to trl", "train");
    assert_eq!(
        spoken(&rows[1]),
        json!([["system", "Be brief."], ["user", "Fix it\n\nSummary\n\nGo on"], ["assistant", "two"]])
    );
    assert_like(&sandbox.read_lines("d/excluded.jsonl"), json!([{"reason": "context_not_recorded", "contexts": [3]}]));
}

#[test]
fn a_reply_that_a_compaction_retells_without_its_calls_is_not_taught() {
    use crate::support::codex::{event, message, meta, record, rollout};
    let sandbox = Sandbox::new();
    let kept = |role, text| json!({"type": "message", "role": role, "content": [{"text": text}]});
    let records = [
        meta("t", json!({})),
        event("user_message", json!({"message": "Fix it"})),
        record("response_item", json!({"type": "function_call", "call_id": "c", "name": "shell", "arguments": "{}"})),
        record("response_item", json!({"type": "function_call_output", "call_id": "c", "output": "ok"})),
        message("assistant", "Fixed."),
        record("compacted", json!({"replacement_history": [kept("user", "Fix it"), kept("assistant", "Fixed.")]})),
        event("user_message", json!({"message": "Go on"})),
        message("assistant", "Done."),
    ];
    sandbox.lines(&rollout("t"), &records);
    assert_eq!(items(&written(&sandbox, "--to trl", "train")).len(), 1);
    assert_like(&sandbox.read_lines("d/excluded.jsonl"), json!([{"reason": "masked_turn", "contexts": [2]}]));
}

#[test]
fn calls_that_share_a_result_all_stay_and_can_have_a_turn_each() {
    let sandbox = Sandbox::new();
    let call = |id: &str| json!({"tool_call_id": id, "function_name": "bash_command", "arguments": {"keystrokes": id}});
    let steps = json!([
        {"source": "user", "message": "Go"},
        {"source": "agent", "message": "Both", "tool_calls": [call("ls"), call("pwd")], "observation": {"results": [{"content": "screen"}]}},
    ]);
    sandbox.write_json(
        "in/t.json",
        &json!({"schema_version": "ATIF-v1.6", "agent": {"name": "terminus"}, "steps": steps}),
    );
    let together = written(&sandbox, "--to trl", "train");
    assert_eq!(spoken(&together[0]), json!([["user", "Go"], ["assistant", "Both"], ["tool", ""], ["tool", "screen"]]));
    assert_eq!(pluck(&together[0]["messages"][1]["tool_calls"], "id"), json!(["ls", "pwd"]));
    let apart = written(&sandbox, "--to trl --one-call-per-turn", "train");
    assert_eq!(
        spoken(&apart[0]),
        json!([["user", "Go"], ["assistant", "Both"], ["tool", ""], ["assistant", ""], ["tool", "screen"]])
    );
    assert_eq!(pluck(&apart[0]["messages"][3]["tool_calls"], "id"), json!(["pwd"]));
}

#[test]
fn a_last_call_with_no_result_ends_its_row_and_is_a_step() {
    let sandbox = Sandbox::new();
    let records = [
        vec![user(0, "Go")],
        shell(1, "ls", 0, "a"),
        vec![call(3, "cut", "Read", json!({})), result(9, "other", "x", false, json!({}))],
    ];
    sandbox.lines("in/main.jsonl", &records.concat());
    assert_eq!(
        pluck(&written(&sandbox, "--to trl", "train")[0]["messages"], "role"),
        json!(["user", "assistant", "tool", "assistant"])
    );
    let steps = written(&sandbox, "--to trl --cases step", "train");
    assert_eq!(pluck(&steps, "completion/0/tool_calls/0/function/name"), json!(["Bash", "Read"]));
}

#[test]
fn long_rows_are_dropped_by_a_rule_before_any_are_chosen() {
    let sandbox = Sandbox::new();
    let row = |id: usize, words: usize| json!({"id": id, "task": "t", "messages": [said("user", &"word ".repeat(words)), said("assistant", "ok")]});
    sandbox.lines("in/rows.jsonl", &(0..10).map(|id| row(id, if id == 7 { 5 } else { 4000 + id })).collect::<Vec<_>>());
    let rows = written(&sandbox, "--to trl --max-tokens 1000 --max-per-task 1", "train");
    assert_eq!(pluck(&rows, "messages/0/content"), json!(["word ".repeat(5)]));
    let cascade = json!([{"rule": "maxTokens", "entered": 10, "dropped": 9}, {"rule": "maxPerTask", "dropped": 0}]);
    assert_like(&sandbox.read_json("d/manifest.json")["cascade"], cascade);
    assert_eq!(pluck(&sandbox.read_lines("d/excluded.jsonl"), "dropped_by"), json!(vec!["maxTokens"; 9]));
    sandbox.run("dataset in --to trl --max-tokens 2 --out e").says(1, &["maxTokens drops the most (10)"]);
}

#[test]
fn no_split_divides_a_task_or_duplicates() {
    let sandbox = Sandbox::new();
    let attempt = |id: usize| json!({"task": id % 20, "model": id % 7, "messages": conversation(&format!("own {id}"))});
    let copy = |id: usize| json!({"id": id, "messages": conversation(&format!("copy {}", id % 20))});
    sandbox.lines("in/rows.jsonl", &(0..80).map(attempt).chain((0..60).map(copy)).collect::<Vec<_>>());
    let values_in_both = |flags: &str, path: &str| {
        let train = written(&sandbox, &format!("--to trl --split train=0.5,test=0.5 {flags}"), "train");
        let test = sandbox.read_lines("d/test.jsonl");
        let [train, test] =
            [&train, &test].map(|rows| items(rows).iter().filter_map(|row| row.pointer(path)).collect::<Vec<_>>());
        assert!(!train.is_empty() && !test.is_empty());
        train.iter().filter(|value| test.contains(value)).count()
    };
    assert_eq!([values_in_both("", "/metadata/task"), values_in_both("", "/messages/0/content")], [0, 0]);
    assert_eq!(values_in_both("--split-by model", "/metadata/model"), 0);
    assert!(values_in_both("--split-by model", "/metadata/task") > 0);
    sandbox.run("dataset in --to trl --split a=0.5,b=0.5 --split-by source --out e").says(0, &["is empty"]);
    sandbox.run("dataset in --to trl --split a=1 --split-by modle --out f").says(2, &["did you mean `model`"]);
}

#[test]
fn a_row_that_some_loaders_refuse_gets_a_warning() {
    let sandbox = Sandbox::new();
    let row = |bytes: usize| json!({"messages": crate::support::runs::conversation(&"x ".repeat(bytes / 2))});
    sandbox.lines("in/rows.jsonl", &[row(100), row(1_000_000)]);
    sandbox.run("dataset in --to trl --out d").says(0, &["1 row may pass 1 MB", "--max-tokens 200000"]);
    assert!(!sandbox.run("dataset in --to trl --max-tokens 200000 --out e").says(0, &[]).err.contains("warning"));
}

#[test]
fn a_row_that_lacks_what_the_model_saw_is_left_out() {
    use crate::support::claude_code::{in_session, text, user};
    use crate::support::codex::{event, message, meta, rollout};

    let sandbox = Sandbox::new();
    let history = [user(0, "Start."), text(1)];
    sandbox.lines("in/first.jsonl", &in_session("first", &history));
    sandbox.lines("in/fork.jsonl", &in_session("fork", &[&history[..], &[user(5, "Go on."), text(6)]].concat()));
    sandbox.lines("in/greeting.jsonl", &in_session("greeting", &[text(9)]));
    let asked = event("user_message", json!({"message": "Review it."}));
    let header = meta("thread", json!({"forked_from_id": "parent"}));
    sandbox.lines(&rollout("thread"), &[header, asked, message("assistant", "It is fine.")]);
    for flags in ["--to trl", "--to inspect --cases task"] {
        let reasons = by_name(&written(&sandbox, flags, "excluded"), "session_id", "reason");
        assert_eq!(
            reasons,
            json!({"fork": "inherited_context", "thread": "inherited_context", "greeting": "no_request"})
        );
    }
}

#[test]
fn a_tool_that_a_search_found_is_its_result() {
    use crate::support::claude_code::{call, text, user};

    let sandbox = Sandbox::new();
    let found = json!([{"type": "tool_reference", "tool_name": "WebFetch"}]);
    let result = user(2, json!([{"type": "tool_result", "tool_use_id": "c", "content": found}]));
    sandbox.lines("in/a.jsonl", &[user(0, "Look."), call(1, "c", "ToolSearch", json!({})), result, text(3)]);
    assert_eq!(written(&sandbox, "--to trl", "train")[0]["messages"][2]["content"], "WebFetch");
}
