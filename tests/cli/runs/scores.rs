//! The score is the harness's own headline, and a success is what the source says that it is.

use serde_json::{Value, json};

use crate::support::runs::*;
use crate::support::*;

/// A log with a sample for each list of values, and an epoch for each value.
fn write_log(sandbox: &Sandbox, header: Value, samples: &[Value]) {
    let epochs = |(id, values): (usize, &Value)| {
        let sample = |(epoch, value): (i64, &Value)| {
            let scores = json!({"polite": {"value": "I"}, "check": {"value": value}});
            json!({"id": id, "epoch": epoch, "messages": [said("user", "Add.")], "scores": scores})
        };
        (1..).zip(items(values)).map(sample).collect::<Vec<_>>()
    };
    let eval = with(json!({"task_id": "t", "task": "sums", "headline_metric": {"scorer": "check"}}), header);
    let samples: Value = samples.iter().enumerate().flat_map(epochs).collect();
    sandbox.write_json("in/log.json", &json!({"status": "error", "eval": eval, "samples": samples}));
}

#[test]
fn the_task_mean_follows_the_logs_reducer() {
    let samples = [json!(["I", "C", "C"]), json!(["C", "I", "I"]), json!(["P", "I", "C"])];
    // Each is the sum over the three samples, worked out from the reducer's definition.
    let sums = [
        ("mean", 1.5),
        ("max", 3.0),
        ("min", 0.0),
        ("median", 1.5),
        ("mode", 1.5),
        ("at_least_2", 1.0),
        ("pass_at_2", 1.0 + 4.0 / 3.0),
        ("pass_k_2", 1.0 / 3.0),
    ];
    for (reducer, sum) in sums {
        let sandbox = Sandbox::new();
        write_log(&sandbox, json!({"config": {"epochs_reducer": [reducer]}}), &samples);
        let group = &sandbox.json("stats in")["groups"][0];
        assert_near(&group["task_mean"], sum / 3.0);
        assert_near(&group["mean"], 0.5);
    }
}

#[test]
fn a_sample_with_no_majority_is_left_out_and_an_unknown_reducer_gives_no_figure() {
    let sandbox = Sandbox::new();
    let samples = [json!(["C", "C", "I"]), json!(["P", "I", "C"])];
    write_log(&sandbox, json!({"config": {"epochs_reducer": ["majority"]}}), &samples);
    assert_near(&sandbox.json("stats in")["groups"][0]["task_mean"], 1.0);
    write_log(&sandbox, json!({"config": {"epochs_reducer": ["my_pick"]}}), &samples);
    assert_eq!(sandbox.json("stats in")["groups"][0]["task_mean"], json!(null));
    assert_has(&sandbox.ok("stats in"), &["`my_pick`"]);
}

#[test]
fn a_text_that_is_no_number_counts_as_zero_and_only_a_missing_value_is_left_out() {
    let sandbox = Sandbox::new();
    write_log(&sandbox, json!({}), &[json!(["yes"]), json!(["unsure"]), json!([null])]);
    assert_eq!(columns(&sandbox, "task score"), json!([["sums/0", 1.0], ["sums/1", 0.0], ["sums/2", null]]));
}

#[test]
fn of_a_score_with_parts_the_one_that_its_metric_reads_counts() {
    let samples = [json!([{"refused": 0, "solved": 1}])];
    let by_key = json!([{"name": "inspect_ai/aggregate", "options": {"key": "solved"}}]);
    for metrics in [by_key, json!({"solved": [{"name": "inspect_ai/mean"}]})] {
        let sandbox = Sandbox::new();
        write_log(&sandbox, json!({"scorers": [{"name": "check", "metrics": metrics}]}), &samples);
        assert_eq!(columns(&sandbox, "score attr_check_refused"), json!([[1.0, 0.0]]));
    }
    let sandbox = Sandbox::new();
    write_log(&sandbox, json!({}), &samples);
    assert_eq!(columns(&sandbox, "score"), json!([null]));
    sandbox.run("stats in").says(0, &["`refused`, `solved`", "--map score=NAME"]);
    for (name, score) in [("solved", 1.0), ("check.refused", 0.0), ("polite", 0.0)] {
        assert_eq!(sandbox.table(&format!("sessions in --map score={name}"), "score"), json!([score]));
    }
}

#[test]
fn where_rewards_compete_there_is_no_score_until_one_is_named() {
    let sandbox = Sandbox::new();
    let rewards = json!({"tests_passed": 1, "cheated": 0});
    let result = json!({"trial_name": "t__a", "task_name": "t", "verifier_result": {"rewards": rewards}});
    sandbox
        .write_json("in/job/t__a/result.json", &result)
        .lines("in/rows.jsonl", &[json!({"messages": conversation("Go."), "rewards": rewards})]);
    assert_eq!(columns(&sandbox, "score unscored_as_zero"), json!([[null, false], [null, false]]));
    sandbox.run("stats in").says(0, &["`cheated`, `tests_passed`", "--map score=NAME"]);
    sandbox.ok("export in --out archive --map score=tests_passed");
    assert_eq!(sandbox.table("sessions archive", "score problems"), json!([[1.0, 0], [1.0, 0]]));
}

#[test]
fn a_rows_own_flag_is_its_success() {
    let sandbox = Sandbox::new();
    let row = |reward: f64, flag: Value| json!({"messages": conversation("Go."), "reward": reward, "success": flag});
    sandbox.lines("in/rows.jsonl", &[row(0.93, json!(true)), row(1.0, json!(false)), row(1.0, json!(null))]);
    assert_eq!(columns(&sandbox, "score success"), json!([[0.93, true], [1.0, false], [1.0, true]]));
}

#[test]
fn a_rating_is_no_success_until_the_user_says_which_is() {
    let sandbox = Sandbox::new();
    let ratings = [1.0, 3.0, 4.0, 5.0].map(Some);
    sandbox
        .lines("in/rated.jsonl", &scored_rows("rated", &[("sum", &ratings)]))
        .lines("in/plain.jsonl", &scored_rows("plain", &[("add", &[Some(1.0)])]));
    assert_eq!(columns(&sandbox, "run score success")[1], json!(["rated", 1.0, null]));
    for input in ["in", "archive"] {
        let groups = |flags: &str| {
            pluck(&sandbox.json(&format!("stats {input} --by run {flags}"))["groups"], "mean successes pass_at_k")
        };
        assert_eq!(groups(""), json!([[1.0, 1, {"1": 1.0}], [3.25, null, {}]]));
        assert_eq!(groups("--success 'score >= 4'")[1][1], 2);
        sandbox.run(&format!("sessions {input} --profile solved")).says(0, &["rated", "--success"]);
        let passing = sandbox.table(
            &format!(
                "sessions {input} --where success --passed --success 'score > 4' --columns score,task_success_rate"
            ),
            "score task_success_rate",
        );
        assert_eq!(passing, json!([[5.0, 0.25]]));
    }
    sandbox.run("export in --out archive --success 'score > 4'").says(2, &["--success"]);
}

#[test]
fn a_count_of_passed_tests_is_no_flag() {
    let row = |(passed, score): (u8, f64)| json!({"passed": passed, "score": score, "messages": conversation("Go.")});
    let sandbox = Sandbox::new();
    sandbox.lines("in/rows.jsonl", &[(1, 0.2), (5, 1.0)].map(row));
    assert_eq!(columns(&sandbox, "score success"), json!([[0.2, false], [1.0, true]]));
    sandbox.lines("in/rows.jsonl", &[with(row((1, 0.2)), json!({"total": 5}))]);
    assert_eq!(sandbox.table("sessions in", "success"), json!([false]));
}

#[test]
fn texts_that_a_log_converts_in_its_own_way_are_no_scores() {
    let sample =
        |(id, value)| json!({"id": id, "messages": [said("user", "Add.")], "scores": {"check": {"value": value}}});
    for (values, figure, scores) in
        [(["PASS", "FAIL"], 0.5, json!([null, null])), (["C", "unsure"], 0.5, json!([0.0, 1.0]))]
    {
        let metrics = json!({"accuracy": {"name": "accuracy", "value": figure}});
        let results = json!({"completed_samples": 2, "scores": [{"scorer": "check", "metrics": metrics}]});
        let samples: Value = (1..).zip(values).map(sample).collect();
        let sandbox = Sandbox::new();
        sandbox.write_json("in/log.json", &json!({"eval": {"task_id": "t"}, "results": results, "samples": samples}));
        assert_eq!(columns(&sandbox, "score"), scores);
    }
}

#[test]
fn equal_ratings_of_1_have_no_interval() {
    let sandbox = Sandbox::new();
    let row = |(run, task, score)| json!({"run": run, "task": task, "score": score, "messages": conversation(task)});
    sandbox.lines("in/rows.jsonl", &[("good", "a", 5), ("weak", "a", 1), ("weak", "b", 1)].map(row));
    assert_like(&sandbox.json("stats in --by run")["groups"][1], json!({"mean": 1.0, "interval": null}));
}
