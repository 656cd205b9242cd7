//! Builders for scored runs.

use serde_json::{Value, json};

use super::{Sandbox, pluck, rows_both_ways};

pub fn said(role: &str, text: &str) -> Value {
    json!({"role": role, "content": text})
}

/// A prompt, one shell command with its output, and an answer, as OpenAI's messages.
pub fn conversation(prompt: &str) -> Value {
    let call =
        json!({"id": "c1", "type": "function", "function": {"name": "bash", "arguments": "{\"command\":\"ls\"}"}});
    json!([
        said("user", prompt),
        {"role": "assistant", "content": null, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "a.txt"},
        said("assistant", "Done."),
    ])
}

/// A chat row for each score of each task. The prompts differ, so that no two rows are alike.
pub fn scored_rows(run: &str, tasks: &[(&str, &[Option<f64>])]) -> Vec<Value> {
    let mut rows = Vec::new();
    for (task, scores) in tasks {
        for score in *scores {
            let messages = conversation(&format!("{run} {}", rows.len()));
            rows.push(json!({"run": run, "task": task, "score": score, "messages": messages}));
        }
    }
    rows
}

/// These columns of the sessions of `in`, sorted by them. They must be the same from its archive, which is kept up to date.
#[track_caller]
pub fn columns(sandbox: &Sandbox, names: &str) -> Value {
    let list = names.replace(' ', ", ");
    pluck(&rows_both_ways(sandbox, &format!("SELECT {list} FROM sessions ORDER BY {list}")), names)
}

/// These columns of the events of `in` that meet a condition, in order.
#[track_caller]
pub fn events(sandbox: &Sandbox, names: &str, condition: &str) -> Value {
    let list = names.replace(' ', ", ");
    let sql = format!("SELECT {list} FROM events WHERE {condition} ORDER BY session_id, seq");
    pluck(&rows_both_ways(sandbox, &sql), names)
}

#[track_caller]
pub fn assert_no_warning(sandbox: &Sandbox) {
    let run = sandbox.run("audit in --strict");
    assert!(run.code == 0 && run.err.lines().all(|line| line.starts_with("read ")), "{}", run.err);
}

#[track_caller]
pub fn assert_near(found: &Value, expected: f64) {
    assert!(found.as_f64().is_some_and(|found| (found - expected).abs() < 1e-9), "{found} is not {expected}");
}

/// Chat rows that each have a prompt of their own, and a 1 in the column `scored_in`.
pub fn numbered_rows(numbers: std::ops::Range<u32>, scored_in: &str) -> String {
    let row = |number| json!({scored_in: 1, "messages": conversation(&format!("question {number}"))});
    super::jsonl(&numbers.map(row).collect::<Vec<_>>())
}

/// How many sessions these inputs have, and how many of those have a score.
#[track_caller]
pub fn sessions_and_scores(sandbox: &Sandbox, inputs: &str) -> Value {
    let sql = "SELECT count(*) AS sessions, count(score) AS scores FROM sessions";
    sandbox.table(&format!("query '{sql}' {inputs}"), "sessions scores")[0].clone()
}
