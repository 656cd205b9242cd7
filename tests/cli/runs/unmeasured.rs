//! What a run does not record is null, and not 0.

use serde_json::{Value, json};

use crate::support::*;

/// A trial with a step at each of `seconds`, that starts at 0 and may say when it finished.
fn trial(sandbox: &Sandbox, task: &str, finished: Option<i64>, seconds: &[Option<i64>]) {
    let (folder, finished) = (format!("in/job/{task}__a"), finished.map(at));
    let result = json!({"task_name": task, "trial_name": format!("{task}__a"), "started_at": at(0),
        "finished_at": finished, "verifier_result": {"rewards": {"reward": 1}}});
    sandbox.write_json(&format!("{folder}/result.json"), &result);
    let step = |(second, source): (&Option<i64>, &str)| json!({"source": source, "message": task, "timestamp": second.map(at)});
    let steps: Vec<Value> = seconds.iter().zip(["user", "agent", "agent"]).map(step).collect();
    if !steps.is_empty() {
        let trajectory = json!({"schema_version": "ATIF-v1.6", "steps": steps});
        sandbox.write_json(&format!("{folder}/agent/trajectory.json"), &trajectory);
    }
}

#[test]
fn time_and_compactions_are_null_where_they_cannot_be_measured() {
    let sandbox = Sandbox::new();
    trial(&sandbox, "a", Some(900), &[Some(0), Some(20), Some(50)]);
    trial(&sandbox, "b", Some(900), &[None, None]);
    trial(&sandbox, "c", Some(60), &[None, None]);
    trial(&sandbox, "d", Some(900), &[Some(0), None, None]);
    trial(&sandbox, "e", None, &[Some(0), Some(0)]);
    trial(&sandbox, "f", Some(900), &[]);
    let rows = rows_both_ways(&sandbox, "SELECT * FROM sessions ORDER BY task");
    assert_eq!(pluck(&rows, "active_ms"), json!([50_000, null, null, null, null, null]));
    assert_eq!(pluck(&rows, "duration_ms"), json!([900_000, 900_000, 60_000, 900_000, null, 900_000]));
    assert_eq!(pluck(&rows, "compactions"), json!([0, 0, 0, 0, 0, null]));
}

#[test]
fn a_missing_transcript_is_no_difference_in_behaviour() {
    let sandbox = Sandbox::new();
    trial(&sandbox, "a", Some(900), &[Some(0), Some(20)]);
    trial(&sandbox, "b", Some(900), &[]);
    let measures = &sandbox.json("contrast \"task = 'a'\" \"task = 'b'\" in")["measures"];
    let columns = pluck(measures, "column").to_string();
    assert!(
        columns.contains("duration_ms") && !columns.contains("\"events\"") && !columns.contains("active_ms"),
        "{columns}"
    );
}
