//! A column's name, and a condition, mean the same wherever they are written.

use serde_json::json;

use crate::support::*;

#[test]
fn options_that_name_a_column_ignore_case_and_spaces() {
    let sandbox = Sandbox::new();
    let longest = sandbox.table("sessions @audit102 --passed --sort ' -Events, SESSION_ID' --columns Events", "events");
    assert_eq!(longest, json!([33, 31, 21]));
    let splits = |out: &str, run: &str, task: &str| {
        let choice = format!("--sample 12 --stratify '{run}' --split a=0.5,b=0.5 --split-by '{task}'");
        sandbox.ok(&format!("dataset @runs --to chat {choice} --out {out}"));
        sandbox.read_json(&format!("{out}/manifest.json"))["splits"].clone()
    };
    assert_eq!(splits("loose", " Run", "TASK"), splits("exact", "run", "task"));
    sandbox.run("sessions @audit102 --sort -Evnts").says(2, &["in --sort", "`Evnts`", "`events`"]);
    sandbox.run("dataset @runs --to chat --sample 2 --stratify Rn --out none").says(2, &["in --stratify", "`Rn`"]);
}

#[test]
fn a_working_column_cannot_be_listed_or_sorted_by() {
    let sandbox = Sandbox::new();
    for option in ["--columns", "--sort"] {
        sandbox.run(&format!("sessions @audit102 {option} unit")).says(2, &[option, "unknown column `unit`"]);
    }
}
