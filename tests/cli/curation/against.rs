//! Whether a filter is any good, and what a first run offers.

use serde_json::{Value, json};

use crate::support::runs::conversation;
use crate::support::*;

/// Forty attempts at a task each. Number n has the size n. Those under 10 and from 30 to 33 are good, and 39 is unscored.
fn forty() -> Sandbox {
    let row = |n: i64| {
        let score = (n != 39).then_some(i64::from(n < 10 || (30..34).contains(&n)));
        let model = if n < 20 { "early" } else { "late" };
        json!({"task": format!("t{n:02}"), "size": n, "score": score, "model": model, "messages": conversation(&n.to_string())})
    };
    let sandbox = Sandbox::new();
    sandbox.lines("in/rows.jsonl", &(0..40).map(row).collect::<Vec<Value>>());
    sandbox
}

#[test]
fn each_rule_has_its_cost_and_its_catch_and_the_harmful_one_is_named() {
    let (sandbox, flags) = (forty(), "in --where 'attr_size < 20' --where 'attr_size >= 8'");
    let audit = sandbox.json(&format!("audit {flags} --against success"));
    let expected = json!({"good": 14, "bad": 25, "unknown": 1, "good_passed": 2, "bad_passed": 10, "precision": 2.0 / 12.0, "recall": 2.0 / 14.0});
    assert_like(&audit["against"], expected);
    assert_eq!(pluck(&audit["cascade"], "good_dropped bad_dropped tasks_remaining"), json!([[4, 15, 20], [8, 0, 12]]));
    assert_eq!(pluck(&audit["against"]["harmful_rules"], "rule"), json!(["attr_size >= 8"]));
    assert_eq!(
        items(&sandbox.json(&format!("sessions {flags} --dropped-by 'attr_size < 20' --matching 'NOT (success)'")))
            .len(),
        15
    );
    assert_eq!(items(&audit["representation"]["tasks_lost"]).len(), 28);
    assert_eq!(
        pluck(&audit["representation"]["hardest_hit"], "column value sessions passed"),
        json!([["model", "late", 20, 0]])
    );
    for format in ["table", "html"] {
        let report = sandbox.ok(&format!("audit {flags} --against success --format {format}"));
        assert_has(&report, &["does more harm than good", "Nothing is left of 28 of 40 tasks", "model late"]);
    }
}

#[test]
fn no_conclusion_comes_from_a_handful() {
    let audit = forty().json("audit in --where 'attr_size < 18 OR attr_size > 22'");
    assert_eq!(audit["representation"]["hardest_hit"], json!([]));
    let report = Sandbox::new().ok("audit @audit102");
    assert_has(&report, &["too few to draw a conclusion"]);
    assert!(!report.contains("favours"));
}

#[test]
fn a_sweep_counts_each_threshold_and_finds_the_best() {
    let sweep = forty().json("sweep in --vary attr_size --against success --target 5");
    assert_like(
        &sweep["thresholds"][31],
        json!({"value": 31, "at_least": 9, "at_most": 32, "good_at_least": 3, "good_at_most": 12}),
    );
    assert_like(&sweep["best"], json!({"condition": "attr_size <= 9", "good_passed": 10, "bad_passed": 0}));
    assert_eq!(pluck(&sweep["for_target"], "condition passed"), json!([["attr_size >= 35", 5], ["attr_size <= 4", 5]]));
    forty().run("sweep in --vary model").says(2, &["is not a number"]);
}

#[test]
fn a_label_of_ones_and_zeros_says_what_is_good() {
    let sandbox = forty();
    sandbox.write("l.csv", "task,ok\nt00,1\nt01,0\nt02,0\n");
    assert_like(
        &sandbox.json("audit in --labels l.csv --against label_ok")["against"],
        json!({"good": 1, "bad": 2, "unknown": 37}),
    );
}

#[test]
fn clean_is_suggested_and_never_applied_unasked() {
    let sandbox = Sandbox::new();
    // One of the three is a worker that only replies.
    let audit = sandbox.json("audit @claude-code @opencode");
    assert_like(&audit, json!({"passed": 3, "suggestion/profile": "clean", "suggestion/passed": 2}));
    assert_has(
        &sandbox.ok("audit @runs"),
        &["192 of 192", "has no rules", "Suggestion, not applied", "--profile clean"],
    );
    for chosen in ["@audit102", "@runs --profile all", "@opencode --min-events 1"] {
        assert_eq!(sandbox.json(&format!("audit {chosen}")).get("suggestion"), None, "{chosen}");
    }
    let from_environment = finish(sandbox.command("audit @claude-code @opencode").env("SESSIFT_PROFILE", "clean"));
    assert_has(&from_environment.out, &["2 of 3 sessions"]);
}

#[test]
fn clean_drops_each_kind_of_waste() {
    use claude_code::*;
    let sandbox = Sandbox::new();
    let worked =
        |start: i64, times: i64| (0..times).flat_map(|turn| shell(start + 2 * turn, "ls", 0, "")).collect::<Vec<_>>();
    let lost = with(text(59), json!({"isApiErrorMessage": true}));
    let sessions = [
        worked(0, 3),
        worked(10, 3),
        worked(20, 4),
        vec![user(40, "Hi"), text(41)],
        [worked(50, 1), vec![lost]].concat(),
    ];
    for (id, records) in ["a", "b", "c", "d", "e"].iter().zip(sessions) {
        sandbox.lines(&format!("in/{id}.jsonl"), &in_session(id, &records));
    }
    let dropped_by = json!([null, "excludeDuplicates", "noLongLoop", "didWork", "endedWell"]);
    assert_eq!(sandbox.table("sessions in --profile clean", "dropped_by"), dropped_by);
}

/// Chat rows with a task each. Each pair is a row's number of replies and its score.
fn scored_rows(sandbox: &Sandbox, rows: impl Iterator<Item = (usize, u8)>) {
    use crate::support::runs::said;
    let row = |(number, (replies, score)): (usize, (usize, u8))| {
        let messages: Vec<_> = (0..replies).flat_map(|_| [said("user", "Go."), said("assistant", "Yes.")]).collect();
        json!({"id": number, "task_id": format!("t{}", number / 4), "reward": score, "messages": messages})
    };
    sandbox.lines("rows.jsonl", &rows.enumerate().map(row).collect::<Vec<_>>());
}

#[test]
fn a_rule_is_harmful_only_on_evidence() {
    use std::iter::repeat_n;
    let sandbox = Sandbox::new();
    for (good_dropped, harmful) in [(16, json!([])), (40, json!(["assistant_turns < 2"]))] {
        let dropped = repeat_n((2, 1), good_dropped).chain(repeat_n((2, 0), 15));
        scored_rows(&sandbox, dropped.chain(repeat_n((1, 1), 100 - good_dropped)).chain(repeat_n((1, 0), 85)));
        let audit = sandbox.json("audit rows.jsonl --where 'assistant_turns < 2' --against success");
        assert_eq!(pluck(&audit["against"]["harmful_rules"], "rule"), harmful);
    }
}

#[test]
fn a_threshold_that_memorises_tasks_fails_on_those_held_out() {
    let sandbox = Sandbox::new();
    // Each task has one length and one result, and the longer of any two neighbours is as often good as bad.
    scored_rows(&sandbox, [(1, 1), (2, 0), (3, 1), (4, 0), (5, 1)].into_iter().flat_map(|task| [task; 4]));
    let sweep = sandbox.json("sweep rows.jsonl --vary assistant_turns --against success");
    let gain =
        |it: &serde_json::Value| it["good_passed"].as_f64().unwrap() / 12.0 - it["bad_passed"].as_f64().unwrap() / 8.0;
    assert!(gain(&sweep["best"]) > 0.0 && gain(&sweep["held_out"]) < 0.0, "{sweep}");
    assert_like(&sweep["held_out"], json!({"folds": 5, "tasks": 5, "good": 12, "bad": 8}));
}

#[test]
fn a_threshold_is_chosen_by_what_the_ratings_stand_for() {
    let sandbox = Sandbox::new();
    scored_rows(&sandbox, [1, 1, 2, 3, 4].into_iter().flat_map(|replies| [(replies, 0); 4]));
    let rows = sandbox.table("sessions rows.jsonl --sort assistant_turns", "session_id");
    let sweep = |weight_of_the_long_good: u32| {
        let rating = |(number, id): (usize, &serde_json::Value)| {
            let weight = if number / 4 == 3 { weight_of_the_long_good } else { 1 };
            json!({"session_id": id, "good": matches!(number / 4, 0 | 1 | 3), "sample_weight": weight})
        };
        sandbox.lines("ratings.jsonl", &items(&rows).iter().enumerate().map(rating).collect::<Vec<_>>());
        sandbox.json("sweep rows.jsonl --labels ratings.jsonl --vary assistant_turns --against label_good")
    };
    assert_like(&sweep(1), json!({"best/condition": "assistant_turns <= 1", "held_out/precision_without": 0.6}));
    // The good now weigh 8 at one reply and 24 at three, and the bad 4 at two and 4 at four.
    let expected = json!({"best/condition": "assistant_turns <= 3", "held_out/precision_without": 0.8});
    assert_like(&sweep(6), with(expected, json!({"weighted": {"good_passed": 1.0, "bad_passed": 0.5}})));
}
