use serde_json::{Value, json};

use crate::support::runs::*;
use crate::support::*;

const RUNS: &str = "contrast \"run = 'old'\" \"run = 'new'\" in";

/// One attempt at each of the tasks `t0`, `t1` and so on.
fn rows(run: &str, scores: &[f64]) -> Vec<Value> {
    let row =
        |(task, score)| json!({"run": run, "task": format!("t{task}"), "score": score, "messages": conversation(run)});
    scores.iter().enumerate().map(row).collect()
}

fn two_runs(old: Vec<Value>, new: Vec<Value>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.lines("in/old.jsonl", &old).lines("in/new.jsonl", &new);
    sandbox
}

#[test]
fn only_shared_tasks_are_paired() {
    let sandbox = two_runs(rows("old", &[0.0, 1.0, 0.0, 0.0, 0.0]), rows("new", &[1.0, 0.0, 1.0]));
    let paired = &sandbox.json(RUNS)["paired"];
    assert_like(paired, json!({"tasks": 3, "better_in_a": ["t1"], "better_in_b": ["t0", "t2"]}));
    assert_near(&paired["difference"], 1.0 / 3.0);
    // Here t is a half, and with two degrees of freedom p is 1 - t / sqrt(2 + t²).
    assert_near(&paired["p_value"], 1.0 - 0.5 / 1.5);
    let text = sandbox.ok(RUNS);
    assert_has(text.rsplit("\n\n").next().unwrap(), &["no detectable difference in score on 3 shared tasks"]);
}

#[test]
fn a_column_that_few_sessions_have_says_how_few() {
    let described = |run: &str, known: usize| {
        let describe = |(task, row)| with(row, json!({"steps": (task < known).then_some(task * known)}));
        rows(run, &[1.0; 8]).into_iter().enumerate().map(describe).collect()
    };
    let sandbox = two_runs(described("old", 3), described("new", 8));
    assert_like(&sandbox.json(RUNS)["measures"][0], json!({"column": "attr_steps", "sessions_a": 3, "sessions_b": 3}));
    assert_has(&sandbox.ok(RUNS), &["only 3 sessions of A and 3 of B: attr_steps."]);
}

#[test]
fn the_cost_of_shared_tasks_is_noted_for_their_sessions_alone() {
    let unpriced = |run: &str, tasks: usize| {
        let spent = json!({"model": "unlisted", "usage": {"prompt_tokens": 5, "completion_tokens": 2}});
        rows(run, &vec![1.0; tasks]).into_iter().map(|row| with(row, spent.clone())).collect()
    };
    let sandbox = two_runs(unpriced("old", 5), unpriced("new", 3));
    assert_has(&sandbox.json("stats in --by run --shared-tasks")["notes"].to_string(), &["cost of 6 sessions"]);
}

#[test]
fn the_sentence_names_the_better_side() {
    let sandbox = two_runs(rows("old", &[1.0; 10]), rows("new", &[0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 1.0]));
    assert_has(&sandbox.ok(RUNS), &["A scores 0.800 higher than B on 10 shared tasks"]);
}

#[test]
fn the_column_that_differs_comes_first() {
    let described = |run: &str, least: usize| {
        let describe = |(task, row)| with(row, json!({"steps": least + task * least % 7, "noise": (task * least) % 5}));
        rows(run, &[1.0; 20]).into_iter().enumerate().map(describe).collect()
    };
    let measures = two_runs(described("old", 3), described("new", 31)).json(RUNS)["measures"].clone();
    let detected = items(&measures).iter().filter(|measure| measure["p_adjusted"].as_f64().is_some_and(|p| p < 0.05));
    assert_eq!(pluck(&detected.cloned().collect(), "column"), json!(["attr_steps"]));
    assert_eq!(measures[0]["column"], "attr_steps");
}

#[test]
fn a_group_against_itself_and_an_empty_group_are_told_plainly() {
    let sandbox = two_runs(rows("old", &[0.0, 1.0]), Vec::new());
    assert_has(
        &sandbox.ok("contrast true true in"),
        &["Both conditions hold for 2 sessions", "no detectable difference"],
    );
    sandbox.run(RUNS).says(1, &["no session meets the condition `run = 'new'`", "--by run"]);
}

#[test]
fn the_score_row_of_a_contrast_adds_up_when_the_tasks_differ() {
    let sandbox = Sandbox::new();
    let a = scored_rows("a", &[("x", &[Some(0.0)]), ("y", &[Some(0.5)]), ("only in a", &[Some(1.0)])]);
    let b = scored_rows("b", &[("x", &[Some(0.5)]), ("y", &[Some(0.5)]), ("only in b", &[Some(0.0)])]);
    let rows =
        sandbox.lines("in/rows.jsonl", &[a, b].concat()).ok("contrast \"run = 'a'\" \"run = 'b'\" in --format csv");
    assert_has(&rows, &["score,0.25,0.5,0.25,"]);
}

fn with_steps(rows: Vec<Value>, steps: impl Fn(usize) -> Value) -> Vec<Value> {
    rows.into_iter().enumerate().map(|(task, row)| with(row, json!({"steps": steps(task)}))).collect()
}

#[test]
fn a_run_that_is_not_compared_changes_nothing() {
    let [old, new] = ["old", "new"].map(|run| with_steps(rows(run, &[1.0, 0.0, 1.0]), |task| task.into()));
    let (sandbox, command) = (two_runs(old, new), format!("{RUNS} --where \"task <> 't2'\""));
    let alone = sandbox.json(&command);
    assert_eq!(alone["notes"], json!(["The filter leaves out 2 of 6 sessions."]));
    let usage = json!({"score": "fair", "model": "unheard-of", "usage": {"prompt_tokens": 5, "completion_tokens": 5}});
    let other: Vec<_> = rows("other", &[0.0; 5]).into_iter().map(|row| with(row, usage.clone())).collect();
    sandbox.lines("in/other.jsonl", &with_steps(other, |_| "many".into()));
    assert_eq!(pluck(&sandbox.json(&command), "notes measures"), pluck(&alone, "notes measures"));
}

#[test]
fn behaviour_is_compared_on_the_tasks_that_the_scores_are() {
    let steps = |task: usize| json!(if task < 4 { task } else { 100 });
    let sandbox = two_runs(with_steps(rows("old", &[1.0; 30]), steps), with_steps(rows("new", &[1.0; 4]), steps));
    let contrast = sandbox.json(RUNS);
    assert_eq!(["a", "b"].map(|side| by_name(&contrast["measures"], "column", side)["attr_steps"].clone()), [1.5, 1.5]);
    assert_has(&contrast["notes"].to_string(), &["leaves out 26 sessions"]);
}

#[test]
fn an_interval_is_never_printed_without_width() {
    let sandbox = two_runs(rows("old", &[0.5; 3]), rows("new", &[0.50001, 0.50002, 0.50003]));
    assert_eq!(sandbox.json("stats in/old.jsonl")["groups"][0]["interval"], Value::Null);
    // The margin is 4.303 times 0.00001 over the root of 3.
    assert_has(&sandbox.ok("stats in/new.jsonl"), &["0.50000 to 0.50004"]);
}

#[test]
fn a_column_is_compared_only_at_tasks_where_both_sides_have_it_and_a_partial_cost_not_at_all() {
    let [old, new] = [("old", json!(100)), ("new", Value::Null)].map(|(run, late)| {
        let mut rows = with_steps(rows(run, &[1.0; 6]), |task| if task < 4 { json!(task) } else { late.clone() });
        for (task, row) in rows.iter_mut().enumerate() {
            row["model"] = json!(if task == 5 { "unheard-of" } else { "gpt-4o" });
            row["usage"] = json!({"prompt_tokens": 100 + task, "completion_tokens": 5});
        }
        rows
    });
    let measures = &two_runs(old, new).json(RUNS)["measures"];
    assert_eq!(["a", "b"].map(|side| by_name(measures, "column", side)["attr_steps"].clone()), [1.5, 1.5]);
    assert_eq!(by_name(measures, "column", "a")["cost_usd"], Value::Null);
}
