//! The flags that choose sessions mean the same in every command.

use serde_json::json;

use crate::support::*;

const MATCHING: &str =
    "--matching \"run = 'baseline'\" --matching 'count_calls > 1' --count \"calls=subtype = 'tool_call'\"";

#[test]
fn matching_selects_the_same_sessions_in_every_command() {
    let sandbox = Sandbox::new();
    let wanted =
        sandbox.json("query \"SELECT session_id FROM sessions WHERE run = 'baseline' AND tool_calls > 1\" @runs");
    let wanted = json!(items(&wanted).len());
    assert!(wanted.as_u64() > Some(0) && wanted.as_u64() < Some(96));
    for (command, key) in [
        ("audit", "sessions"),
        ("audit --unit family", "sessions"),
        ("filter", "passed"),
        ("sweep", "sessions"),
        ("compare all all", "both"),
        ("stats", "groups/0/sessions"),
        ("query 'SELECT count(DISTINCT session_id) AS n FROM events'", "0/n"),
    ] {
        let answer = sandbox.json(&format!("{command} @runs {MATCHING}"));
        assert_eq!(answer.pointer(&format!("/{key}")), Some(&wanted), "{command}");
    }
    sandbox.ok(&format!("dataset @runs --to chat --out cases {MATCHING}"));
    let inspected = sandbox.json("inspect @runs --matching \"run = 'baseline' AND tool_calls > 1\"");
    for rows in [
        &sandbox.json(&format!("sessions @runs {MATCHING}")),
        &sandbox.read_lines("cases/chat.jsonl"),
        &inspected["roots"],
    ] {
        assert_eq!(json!(items(rows).len()), wanted);
    }
    sandbox.run(&format!("explain candidate-03-4 @runs {MATCHING}")).says(1, &["not in the selection"]);
}

#[test]
fn a_sample_is_in_proportion_and_is_that_of_a_dataset() {
    let sandbox = Sandbox::new();
    let flags = "@runs --sample 10 --stratify run --seed 3";
    let runs = sandbox.table(&format!("sessions {flags}"), "run");
    assert_eq!((items(&runs).len(), items(&runs).iter().filter(|run| *run == "baseline").count()), (10, 5));
    sandbox.ok(&format!("dataset {flags} --to chat --out cases"));
    let (listed, left_out) =
        (sandbox.table(&format!("sessions {flags}"), "session_id"), sandbox.read("cases/excluded.jsonl"));
    assert_eq!(left_out.lines().count(), 182);
    assert!(items(&listed).iter().all(|id| !left_out.contains(&id.to_string())));
}

#[test]
fn an_input_in_the_wrong_place_gets_the_right_command() {
    let sandbox = Sandbox::new();
    sandbox.copy(&samples().join("polly"), "in");
    for (typed, meant) in [
        ("show in fix-login --full", "show fix-login in --full"),
        ("in show fix-login", "show fix-login in"),
        ("in", "audit in"),
        ("search in 'a b'", "search 'a b' in"),
        ("query in tool-usage", "query tool-usage in"),
        ("compare in all clean", "compare all clean in"),
    ] {
        assert_has(&sandbox.run(typed).err, &[&format!("sessift {meant}")]);
        sandbox.ok(meant);
    }
    assert_has(&sandbox.run("explain in").err, &["sessift explain SESSION in"]);
}
