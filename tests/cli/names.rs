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

#[test]
fn names_in_a_query_ignore_case_and_an_alias_keeps_its_own() {
    let sandbox = Sandbox::new();
    let rows = |sql: &str| sandbox.json(&format!("query '{sql}' @audit102"));
    // The three that pass have 33, 31 and 21 events.
    for (sql, expected) in [
        (r#"SELECT Events FROM Sessions WHERE "Passed" ORDER BY EVENTS LIMIT 1"#, json!({"events": 21})),
        (
            "SELECT sum(Events) AS Events, max(Events) AS Most FROM sessions WHERE Passed",
            json!({"Events": 85, "Most": 33}),
        ),
        ("SELECT count(*) AS Sessions FROM Sessions", json!({"Sessions": 102})),
        ("SELECT events AS Size FROM sessions WHERE passed ORDER BY size LIMIT 1", json!({"Size": 21})),
        ("WITH Kept AS (SELECT Events AS N FROM sessions WHERE passed) SELECT min(n) AS n FROM KEPT", json!({"n": 21})),
        ("SELECT count(*) AS n FROM Events e JOIN sessions s USING (Session_Id) WHERE S.Passed", json!({"n": 85})),
    ] {
        assert_eq!(rows(sql), json!([expected]), "{sql}");
    }
}

#[test]
fn a_with_table_is_never_passed_over_for_the_table_of_its_name() {
    let sql = "WITH sessions AS (SELECT * FROM sessions WHERE passed) SELECT count(*) FROM sessions";
    Sandbox::new().run(&format!("query '{sql}' @audit102")).says(2, &["`sessions`", "another name"]);
}
