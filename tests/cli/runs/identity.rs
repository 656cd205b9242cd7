//! Two runs can make the very same attempt, and a copy of a run makes them all again.

use serde_json::{Value, json};

use super::{openhands, swe_bench, tau_bench};
use crate::support::runs::*;
use crate::support::*;

fn answer(task: &str, text: &str) -> Value {
    json!({"task": task, "score": 1, "messages": [said("user", task), said("assistant", text)]})
}

/// They agree on the first task, and not on the second.
fn write_run(sandbox: &Sandbox, name: &str) {
    sandbox.lines(&format!("in/{name}.jsonl"), &[answer("same", "4"), answer("other", name)]);
}

fn runs_of_the_shared_answer(sandbox: &Sandbox) -> Value {
    let sql = "SELECT run, count(*) AS n FROM sessions JOIN events USING (source, session_id) \
               WHERE text = '4' GROUP BY run ORDER BY run";
    by_name(&rows_both_ways(sandbox, sql), "run", "n")
}

#[test]
fn an_answer_that_two_runs_gave_counts_in_each_however_they_arrive() {
    let sandbox = Sandbox::new();
    write_run(&sandbox, "b");
    assert_eq!(runs_of_the_shared_answer(&sandbox), json!({"b": 1}));
    write_run(&sandbox, "a");
    assert_like(&sandbox.json("export in --out archive"), json!({"sessions_added": 2, "sessions_removed": 0}));
    assert_eq!(runs_of_the_shared_answer(&sandbox), json!({"a": 1, "b": 1}));
    sandbox.write("in/copy-of-b.jsonl", sandbox.read("in/b.jsonl")).lines("in/part.jsonl", &[answer("same", "4")]);
    assert_eq!(items(&sessions_both_ways(&sandbox)).len(), 4);
    assert_eq!(sandbox.json("audit in --profile all")["sessions"], 4);

    for name in ["a", "b"] {
        sandbox.ok(&format!("export in/{name}.jsonl --out only-{name}"));
    }
    for _ in 0..2 {
        assert_eq!(sandbox.json("export only-a only-b --out merged --prune")["sessions"], 4);
    }
    std::fs::remove_file(sandbox.path("in/a.jsonl")).unwrap();
    sandbox.ok("export in --out archive --prune");
    assert_eq!(items(&sessions_both_ways(&sandbox)).len(), 2);
}

#[test]
fn forgetting_one_of_them_leaves_the_other() {
    let sandbox = Sandbox::new();
    ["a", "b"].into_iter().for_each(|name| write_run(&sandbox, name));
    let id = columns(&sandbox, "task run session_id")[3][2].clone();
    sandbox.ok(&format!("forget {id} --archive archive"));
    sandbox.write("in/b.jsonl", sandbox.read("in/b.jsonl") + "\n").ok("export in --out archive");
    assert_eq!(sandbox.table("sessions archive --matching \"task = 'same'\"", "run"), json!(["a"]));
}

#[test]
fn a_crash_that_two_runs_share_is_a_failure_of_each() {
    let sandbox = Sandbox::new();
    for run in ["a", "b"] {
        let crashed = json!({"task_id": 0, "reward": 0.0, "info": {"error": "timeout"}, "traj": [], "trial": 0});
        let solved = with(tau_bench::trial(1, 0, 1.0), json!({"traj": conversation(run)}));
        sandbox.write_json(&format!("in/{run}-airline.json"), &json!([crashed, solved]));

        let history = json!([{"id": 0, "source": "user", "action": "message", "args": {"content": run}}]);
        let rows = [openhands::row("t-1", json!([])), openhands::row("t-2", history)];
        sandbox
            .lines(&format!("in/hands-{run}/output.jsonl"), &rows)
            .write_json(&format!("in/hands-{run}/report.json"), &json!({"resolved": ["t-2"]}));

        for (task, prompt) in [("a__a-1", "Alike."), ("a__a-2", run)] {
            sandbox.write_json(&format!("in/swe-{run}/{task}/{task}.traj"), &swe_bench::trajectory(prompt));
        }
        sandbox.write_json(&format!("in/swe-{run}/results.json"), &json!({"resolved": ["a__a-2"]}));
    }
    assert_eq!(sandbox.json("stats in --by run")["groups"].as_array().map(Vec::len), Some(6));
    assert_eq!(pluck(&sandbox.json("stats in --by run")["groups"], "mean"), json!(vec![0.5; 6]));
}

#[test]
fn an_id_that_is_the_questions_does_not_merge_its_answers() {
    let sandbox = Sandbox::new();
    for (run, text) in [("a", "4"), ("b", "5")] {
        let row = with(answer("sum", text), json!({"id": "6a862872-df07-4008-84a1-c3a127f6506f"}));
        sandbox.lines(&format!("in/{run}/rows.jsonl"), &[row]);
    }
    assert_eq!(events(&sandbox, "text", "subtype = 'assistant_message'"), json!(["4", "5"]));
}
