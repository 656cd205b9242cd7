use serde_json::{Value, json};

use super::written;
use crate::support::runs::said;
use crate::support::*;

fn attempts(sandbox: &Sandbox, rows: &[(&str, &str, Option<f64>)]) {
    let row = |(index, (task, prompt, score)): (usize, &(&str, &str, Option<f64>))| json!({"task": task, "score": score, "messages": [said("user", prompt), said("assistant", &format!("answer {index}"))]});
    sandbox.lines("in/rows.jsonl", &rows.iter().enumerate().map(row).collect::<Vec<_>>());
}

#[test]
fn a_pair_shares_its_prompt_and_tasks_without_one_are_counted() {
    let sandbox = Sandbox::new();
    let (won, lost) = (Some(1.0), Some(0.0));
    let rows = [
        ("a", "A", lost),
        ("tie", "T", won),
        ("a", "A", won),
        ("tie", "T", won),
        ("b", "B1", won),
        ("b", "B2", lost),
        ("a", "A", None),
    ];
    attempts(&sandbox, &rows);
    let expected = json!([{
        "prompt": [said("user", "A")],
        "chosen": [said("assistant", "answer 2")],
        "rejected": [said("assistant", "answer 0")],
        "metadata/task": "a",
    }]);
    assert_like(&written(&sandbox, "--to preference", "train"), expected);
    let counts = json!({"cases": 1, "tasks": 3, "tasks_without_pair": 2, "tasks_without_shared_prompt": 1});
    assert_like(&sandbox.read_json("d/manifest.json"), counts);
    let reasons = pluck(&sandbox.read_lines("d/excluded.jsonl"), "reason");
    assert_eq!(reasons, json!(["unscored", "no_pair", "no_pair", "no_pair", "no_pair"]));
    let borrowed = written(&sandbox, "--to preference --borrow-prompt", "train");
    assert_eq!(pluck(&borrowed, "prompt/0/content metadata/prompt_borrowed"), json!([["A", false], ["B1", true]]));
}

/// The most pairs with different scores, by trying every way.
fn most_pairs(scores: &[u8]) -> usize {
    let Some((first, rest)) = scores.split_first() else { return 0 };
    let with_first = (0..rest.len()).filter(|other| rest[*other] != *first);
    with_first
        .map(|other| 1 + most_pairs(&[&rest[..other], &rest[other + 1..]].concat()))
        .fold(most_pairs(rest), usize::max)
}

#[test]
fn as_many_pairs_are_made_as_can_be_with_each_session_once() {
    let (sandbox, mut dice) = (Sandbox::new(), fastrand::Rng::with_seed(3));
    let tasks: Vec<(String, Vec<u8>)> =
        (0..40).map(|task| (format!("t{task}"), (0..dice.u8(1..8)).map(|_| dice.u8(0..3)).collect())).collect();
    let rows = tasks
        .iter()
        .flat_map(|(task, scores)| scores.iter().map(|score| (task.as_str(), "P", Some(f64::from(*score) / 2.0))));
    attempts(&sandbox, &rows.collect::<Vec<_>>());

    let pairs = written(&sandbox, "--to preference", "train");
    assert_eq!(items(&pairs).len(), tasks.iter().map(|(_, scores)| most_pairs(scores)).sum::<usize>());
    let ids = pluck(&pairs, "metadata/chosen_session_id metadata/rejected_session_id");
    let used: std::collections::BTreeSet<String> = items(&ids).iter().flat_map(items).map(Value::to_string).collect();
    assert_eq!(used.len(), 2 * items(&pairs).len());
    assert!(
        items(&pairs)
            .iter()
            .all(|pair| pair["metadata"]["chosen_score"].as_f64() > pair["metadata"]["rejected_score"].as_f64())
    );

    let unequal = |scores: &[u8]| scores.iter().flat_map(|a| scores.iter().filter(move |b| a > *b)).count();
    let all = written(&sandbox, "--to preference --all-pairs", "train");
    assert_eq!(items(&all).len(), tasks.iter().map(|(_, scores)| unequal(scores)).sum::<usize>());
}

#[test]
fn no_pair_at_all_is_an_error_that_says_why() {
    let sandbox = Sandbox::new();
    attempts(&sandbox, &[("a", "A", Some(1.0)), ("a", "A", Some(1.0))]);
    sandbox
        .run("dataset in --to preference --out d")
        .says(1, &["2 sessions with no better or worse attempt", "different scores"]);
    sandbox.run("dataset @codex --profile all --to preference --out d").says(1, &["no task or no score"]);
    assert!(!sandbox.path("d").exists());
}
