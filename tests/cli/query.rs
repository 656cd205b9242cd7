use serde_json::json;

use crate::support::*;

#[test]
fn every_named_query_runs_and_agrees_between_captures_and_archive() {
    let sandbox = Sandbox::new();
    sandbox.ok("export @ --out archive");
    let names = sandbox.table("query --list", "name");
    assert_eq!(items(&names).len(), std::fs::read_dir(samples().join("../queries")).unwrap().count());
    for name in items(&names) {
        assert_eq!(sandbox.json(&format!("query {name} @")), sandbox.json(&format!("query {name} archive")), "{name}");
    }
    assert_eq!(sandbox.table("query active-cascade @audit102", "dropped"), json!([74, 20, 5]));
    assert_eq!(
        sandbox.table("query cascade @audit102", "sessions after_min_events after_worker_spawn after_review"),
        json!([[102, 28, 8, 3]])
    );
    assert_eq!(
        sandbox.table("query tool-usage @codex", "tool calls errors error_percent"),
        json!([["exec_command", 1, 1, 100.0]])
    );
    assert_eq!(
        sandbox.table("query tokens-by-model @codex", "model input_tokens output_tokens"),
        json!([["demo-code", 900, 70]])
    );
}

#[test]
fn sql_sees_every_table_under_the_selection() {
    let sandbox = Sandbox::new();
    let count = |from: &str, rest: &str| {
        sandbox.table(&format!("query 'SELECT count(*) AS n FROM {from}' {rest}"), "n")[0].clone()
    };
    assert_eq!(count("events", "@audit102"), 457);
    assert_eq!(count("events", "@audit102 --session ses_4b86f0867"), 33);
    assert_eq!(
        count("sessions s JOIN events e ON s.session_id = e.session_id WHERE passed", "@audit102"),
        33 + 21 + 31
    );
    assert_eq!(count("verdicts", "@audit102"), 102 * 3);
    assert_eq!(count("verdicts", "@audit102 --profile all"), 0);
    assert_eq!(count("findings", "@codex"), 1);
}

#[test]
fn mistakes_are_named() {
    let sandbox = Sandbox::new();
    sandbox.run("query tool-usag @codex").says(2, &["`tool-usage`"]);
    sandbox.run("query 'SELECT sesion_id FROM sessions' @codex").says(2, &["`sesion_id`", "`session_id`"]);
    sandbox.run("query 'SELECT * FROM sesions' @codex").says(2, &["`sesions`", "`sessions`"]);
    sandbox.run("query 'SELECT FROM WHERE' @codex").says(2, &["hint:"]);
}
