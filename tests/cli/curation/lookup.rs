//! `search`, `columns`, and the shape of a list.

use serde_json::json;

use crate::support::claude_code::*;
use crate::support::*;

#[test]
fn search_gives_each_match_its_session_and_line() {
    let sandbox = Sandbox::new();
    sandbox.lines(
        "in/main.jsonl",
        &[vec![user(0, "Why (EACCES)?\u{1b}[2J")], shell(1, "cat x", 1, "eacces: denied")].concat(),
    );
    assert_eq!(
        sandbox.table("search 'E[A-Z]+S' in", "source session_id seq line"),
        json!([["claude-code", "main", 0, 1]])
    );
    assert_eq!(sandbox.table("search -i eacces in", "line"), json!([1, 3]));
    assert_eq!(sandbox.table("search -i eacces in --where 'edits > 0'", "line"), json!([]));
    let shown = sandbox.ok("search -F '(EACCES' in");
    assert_has(&shown, &["1 matching event in 1 session", "in/main.jsonl:1"]);
    assert!(!shown.contains('\u{1b}'));
    sandbox.run("search '(EACCES' in").says(2, &["not a regular expression", "--fixed-strings"]);
}

#[test]
fn columns_lists_all_that_a_row_has_and_who_fills_it() {
    let sandbox = Sandbox::new();
    let sources = by_name(&sandbox.json("columns"), "name", "sources");
    assert_eq!(sources["violations"], json!(["swarm-tools"]));
    assert!(!items(&sources["edits"]).contains(&json!("swarm-tools")));
    let filled = by_name(&sandbox.json("columns @runs @codex"), "name", "sources");
    assert_eq!(pluck(&filled, "score edits"), json!([["inspect"], ["codex", "inspect"]]));
    let row = sandbox.json("sessions @runs @codex --limit 1");
    let is_listed = |name: &&String| {
        filled.get(name).is_some() || ["passed", "dropped_by", "failed_rules"].contains(&name.as_str())
    };
    assert_eq!(row[0].as_object().unwrap().keys().filter(|name| !is_listed(name)).collect::<Vec<_>>(), ["violations"]);
    // A producer's own columns are listed only where it was read.
    assert_eq!(by_name(&sandbox.json("columns @audit102"), "name", "sources")["violations"], json!(["swarm-tools"]));
}

#[test]
fn a_list_has_the_chosen_columns_and_length() {
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox.ok("sessions @audit102 --sort events --columns Events,passed --limit 2 --format csv"),
        "events,passed\n1,false\n1,false\n"
    );
    sandbox.run("sessions @audit102 --columns event").says(2, &["did you mean `events`"]);
}

#[test]
fn a_span_counts_back_from_now() {
    let sandbox = Sandbox::new();
    let now = chrono::Utc::now().timestamp() - EPOCH_SECONDS;
    for (id, days) in [("new", 6), ("old", 8)] {
        sandbox.lines(&format!("in/{id}.jsonl"), &in_session(id, &[user(now - days * 86_400, "Go")]));
    }
    assert_eq!(sandbox.table("sessions in --since 7d", "session_id"), json!(["new"]));
    assert_eq!(sandbox.table("sessions in --until 1w", "session_id"), json!(["old"]));
}

#[test]
fn an_empty_selection_is_an_empty_result_with_a_note() {
    let sandbox = Sandbox::new();
    let commands = [
        "audit --against success",
        "audit --format html",
        "audit --unit family --format json",
        "sessions --count git_history",
        "sweep --target 1",
        "sweep --vary edits --against success",
        "compare all solved",
        "stats",
        "stats --by model --format html",
        "search x",
        "inspect",
        "query 'SELECT * FROM events'",
    ];
    for command in commands {
        sandbox.run(&format!("{command} @codex --since 2999-01-01")).says(0, &["no session is left"]);
    }
    assert_eq!(sandbox.json("sessions @codex --since 2999-01-01"), json!([]));
    sandbox.run("audit @codex --since 2999-01-01 --fail-under 1").says(3, &["nothing is selected"]);
}
