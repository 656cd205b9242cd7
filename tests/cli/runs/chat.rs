use serde_json::{Value, json};

use crate::support::runs::*;
use crate::support::*;

fn row(task: &str, score: f64) -> Value {
    json!({"task_id": task, "reward": score, "messages": conversation(task)})
}

#[test]
fn every_dialect_gives_the_same_events() {
    let arguments = json!({"command": "ls"});
    let call = json!({"name": "bash", "arguments": arguments});
    let shared = |from: &str, value: &str| json!({"from": from, "value": value});
    let dialects = [
        json!({"messages": conversation("List.")}),
        json!({"messages": [
            said("user", "List."),
            {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "bash", "input": arguments}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": "a.txt"}]}]},
            {"role": "assistant", "content": [{"type": "text", "text": "Done."}]},
        ]}),
        json!({"input": "List.", "output": [
            {"type": "function_call", "call_id": "c", "name": "bash", "arguments": arguments.to_string()},
            {"type": "function_call_output", "call_id": "c", "output": "a.txt"},
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]},
        ]}),
        json!({"conversations": [
            shared("human", "List."), shared("function_call", &call.to_string()), shared("observation", "a.txt"), shared("gpt", "Done."),
        ]}),
        json!({"conversations": [
            shared("human", "List."), shared("gpt", &format!("<tool_call>\n{call}\n</tool_call>")),
            shared("tool", "<tool_response>a.txt</tool_response>"), shared("gpt", "Done."),
        ]}),
        json!({"messages": conversation("List.").to_string()}),
    ];
    for row in dialects {
        let sandbox = Sandbox::new();
        sandbox.lines("in/rows.jsonl", std::slice::from_ref(&row));
        assert_eq!(
            events(&sandbox, "subtype command", "event_type IN ('MESSAGE', 'TOOL')"),
            json!([["user_message", null], ["tool_call", "ls"], ["tool_result", "ls"], ["assistant_message", null]]),
            "{row}"
        );
    }
}

#[test]
fn a_row_is_the_same_session_in_lines_in_an_array_and_moved() {
    let sandbox = Sandbox::new();
    let rows = [row("a", 1.0), row("b", 0.0), row("b", 0.0)];
    sandbox.lines("in/rows.jsonl", &rows).write_json("in/moved/other.json", &json!([rows[1], rows[2], rows[0]]));
    assert_eq!(columns(&sandbox, "task score tool_calls"), json!([["a", 1.0, 1], ["b", 0.0, 1], ["b", 0.0, 1]]));
}

#[test]
fn a_row_that_is_scored_again_replaces_itself() {
    let sandbox = Sandbox::new();
    for score in [0.0, 0.75] {
        sandbox.lines("in/rows.jsonl", &[row("a", score), row("b", 1.0)]);
        assert_eq!(columns(&sandbox, "task score"), json!([["a", score], ["b", 1.0]]));
    }
}

#[test]
fn the_map_names_unusual_columns_and_a_new_map_reads_the_file_again() {
    let sandbox = Sandbox::new();
    let row = json!({"key": "k1", "talk": conversation("Go."), "meta": {"problem": 7}, "grade": "true", "other": 0});
    sandbox.lines("in/rows.jsonl", &[row]);
    for (score, expected) in [("grade", 1.0), ("other", 0.0)] {
        sandbox.ok(&format!("export in --out archive --map messages=talk,task=meta.problem,id=key,score={score}"));
        assert_eq!(sandbox.table("sessions archive", "session_id task score"), json!([["k1", "7", expected]]));
    }
    sandbox.run("stats in --map messages=talk,score=grde").says(0, &["no row has the column `grde`"]);
    sandbox.run("stats in --map reward=grade").says(2, &["`reward` is none of"]);
}

#[test]
fn a_score_that_is_no_number_is_a_problem_and_not_a_zero() {
    let sandbox = Sandbox::new();
    let scored = |task: &str, reward: Value| with(row(task, 0.0), json!({"reward": reward}));
    sandbox.lines("in/rows.jsonl", &[scored("a", json!(true)), scored("b", json!("good")), scored("c", json!(null))]);
    assert_eq!(columns(&sandbox, "task score problems"), json!([["a", 1.0, 0], ["b", null, 1], ["c", null, 0]]));
    assert_has(&sandbox.ok("stats in"), &["The mean score is 1.0000", "Unscored: 2 sessions, left out", "1 problem"]);
}

#[test]
fn other_columns_are_attributes_that_rules_and_groups_can_use() {
    let sandbox = Sandbox::new();
    let rated = |task: &str, level: Value| with(row(task, 1.0), json!({"Level of task": level, "is_new": true}));
    sandbox.lines("in/rows.jsonl", &[rated("a", json!(1)), rated("b", json!(2.5)), rated("c", json!(null))]);
    assert_eq!(columns(&sandbox, "task attr_level_of_task"), json!([["a", 1.0], ["b", 2.5], ["c", null]]));
    for input in ["in", "archive"] {
        let rule = "--where 'attr_is_new AND attr_level_of_task > 2'";
        assert_eq!(sandbox.table(&format!("sessions {input} --passed {rule}"), "task"), json!(["b"]));
        assert_eq!(items(&sandbox.json(&format!("stats {input} --by attr_level_of_task"))["groups"]).len(), 3);
        sandbox.run(&format!("audit {input} --where 'attr_is_nwe'")).says(2, &["attr_is_nwe", "attr_is_new"]);
    }
}

#[test]
fn an_array_is_read_a_row_at_a_time() {
    let sandbox = Sandbox::new();
    let rows: Value = (0..300).map(|task| row(&task.to_string(), 1.0)).collect();
    sandbox.write("in/rows.json", rows.to_string());
    assert_eq!(sandbox.json("stats in --max-line 2K")["groups"][0]["successes"], 300);
}

#[test]
fn results_within_results_at_any_depth_are_one_result() {
    let sandbox = Sandbox::new();
    let nested = r#"[{"type":"tool_result","content":"#.repeat(50_000) + "[]" + &"}]".repeat(50_000);
    // Held in a string, so that no limit on nesting has seen it.
    let messages = format!(r#"[{},{{"role":"user","content":{nested}}}]"#, said("user", "Go."));
    sandbox.lines("in/rows.jsonl", &[json!({"messages": messages})]);
    assert_eq!(events(&sandbox, "subtype", "event_type = 'TOOL'"), json!(["tool_result"]));
}

#[test]
fn two_runs_of_bare_message_lists_each_keep_a_conversation_that_both_had() {
    let sandbox = Sandbox::new();
    sandbox.lines("in/a.jsonl", &[conversation("both"), conversation("only a")]);
    sandbox.lines("in/b.jsonl", &[conversation("both"), conversation("only b")]);
    let expected = json!([["a", "both"], ["a", "only a"], ["b", "both"], ["b", "only b"]]);
    assert_eq!(columns(&sandbox, "run first_prompt"), expected);
}

#[test]
fn reasoning_with_one_tag_is_reasoning_and_a_quoted_tag_is_not() {
    let replies = ["<think>Cut off", "Hmm.\n</think>\n\nYes.", "End it with `</think>`."];
    let messages: Vec<Value> =
        replies.iter().flat_map(|reply| [said("user", "Go."), said("assistant", reply)]).collect();
    let sandbox = Sandbox::new();
    sandbox.lines("in/rows.jsonl", &[json!({"messages": messages})]);
    assert_eq!(
        events(&sandbox, "subtype text", "subtype IN ('reasoning', 'assistant_message')"),
        json!([
            ["reasoning", "Cut off"],
            ["reasoning", "Hmm."],
            ["assistant_message", "Yes."],
            ["assistant_message", replies[2]]
        ])
    );
}
