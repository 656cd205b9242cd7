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

#[test]
fn a_condition_selects_the_same_sessions_in_where_matching_and_query() {
    let sandbox = Sandbox::new();
    sandbox.ok("export @audit102 --out archive");
    let ids = |command: String| sandbox.table(&format!("{command} archive"), "session_id");
    for condition in [
        "Events > 3",
        "events > avg(events)",
        "events > avg(events) OVER (PARTITION BY session_type) AND reviews > 0",
        "(reviews > 0) + (worker_spawns > 0) = 2",
        "(reviews > 0) XOR (worker_spawns > 0)",
        "substr(session_id, 0, 2) = 's' AND events > 3",
        "events > 3 AND concat(parent_id, 'x') = 'x'",
        "reviews IS DISTINCT FROM 0",
        "(-events) // 2 = -1 AND end_time - start_time > INTERVAL '1 second'",
    ] {
        let passing = ids(format!("sessions --profile all --passed --where \"{condition}\""));
        assert!((1..102).contains(&items(&passing).len()), "{condition} tells no sessions apart");
        assert_eq!(ids(format!("sessions --matching \"{condition}\"")), passing, "{condition}");
        let sql = format!("SELECT session_id FROM sessions WHERE {condition} ORDER BY session_id");
        assert_eq!(ids(format!("query \"{sql}\"")), passing, "{condition}");
    }
}

#[test]
fn a_rule_in_a_query_goes_with_aliases_subqueries_and_other_reads_of_its_table() {
    let sandbox = Sandbox::new();
    let counts = |sql: &str| sandbox.table(&format!("query \"{sql}\" @audit102"), "n");
    // The three that pass have 33, 31 and 21 events.
    let (count, of_passing) =
        ("SELECT count(*) AS n FROM", "session_id IN (SELECT session_id FROM sessions WHERE passed)");
    assert_eq!(counts(&format!("{count} sessions s WHERE s.passed XOR false")), json!([3]));
    assert_eq!(counts(&format!("{count} events WHERE (seq = 0) + (seq = 30) = 1 AND {of_passing}")), json!([5]));
    assert_eq!(counts(&format!("{count} sessions WHERE passed UNION ALL {count} sessions")), json!([3, 102]));
    assert_eq!(
        counts("SELECT sessions.events AS n FROM sessions WHERE sessions.passed ORDER BY 1"),
        json!([21, 31, 33])
    );
}
