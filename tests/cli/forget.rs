use serde_json::{Value, json};

use crate::support::archive::contents;
use crate::support::swarm::{line, passing};
use crate::support::*;

fn ids(sandbox: &Sandbox, inputs: &str) -> Value {
    sandbox.table(&format!("sessions {inputs}"), "session_id")
}

fn says(session: &str, second: i64, text: &str) -> Value {
    let said = json!({"type": "user", "uuid": format!("u{second}"), "message": {"content": text}});
    with(said, json!({"sessionId": session, "timestamp": at(second)}))
}

#[track_caller]
fn assert_no_trace(sandbox: &Sandbox, archive: &str, traces: &[&str]) {
    let everything = contents(sandbox, archive);
    for trace in traces {
        assert!(!everything.contains(trace), "{archive} still has {trace}");
    }
}

#[test]
fn saying_it_twice_or_saying_nothing_removes_no_other_session() {
    let sandbox = Sandbox::new();
    for id in ["run-1", "run-12", "solo"] {
        sandbox.lines(&format!("in/{id}.jsonl"), &passing(id));
    }
    sandbox.ok("export in --out archive");
    sandbox.run("forget '' --archive archive").says(2, &["empty"]);
    assert_eq!(sandbox.ok("forget run-1 --archive archive"), "Removed run-1 from archive.\n");
    assert_has(&sandbox.ok("forget run-1 --archive archive"), &["already"]);
    assert_has(&sandbox.ok("forget so --archive archive"), &["Removed solo"]);
    assert_has(&sandbox.ok("forget so --archive archive"), &["already"]);
    sandbox.lines("in/sonar.jsonl", &passing("sonar")).ok("export in --out archive");
    sandbox.run("forget so --archive archive").says(1, &["sonar", "whole id"]);
    assert_eq!(ids(&sandbox, "archive"), json!(["run-12", "sonar"]));
}

#[test]
fn a_prefix_that_is_not_confirmed_removes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.lines("a.jsonl", &passing("whole-id")).ok("export a.jsonl --out archive");
    let mut options = sessift::ForgetOptions::default();
    options.confirm = Some(|id| id != "whole-id");
    assert!(sessift::forget(&sandbox.path("archive"), "whole", &options).is_err());
    let report = sessift::forget(&sandbox.path("archive"), "whole-id", &options).unwrap();
    assert_eq!(report.removed.as_deref(), Some("whole-id"));
}

#[test]
fn no_text_id_or_path_is_left_or_comes_back_with_an_export_or_a_merge() {
    let sandbox = Sandbox::new();
    let secret = line("hidden", 1, "worker_spawned", "e", json!({"note": "CANARY"})).to_string();
    let torn = &secret[..secret.len() - 3];
    sandbox.write("in/shared.jsonl", format!("{}{{\"note\":\"CANARY\n{secret}\n", jsonl(&passing("b"))));
    sandbox.write("in/tail.jsonl", format!("{}{torn}", jsonl(&passing("c")))).write("in/hidden.jsonl", torn);
    sandbox.write("private-name/x.jsonl", &secret);
    for archive in ["archive", "other", "third"] {
        sandbox.ok(&format!("export in private-name --out {archive}"));
    }
    let traces = ["CANARY", "hidden", "private-name"];
    assert_has(&contents(&sandbox, "archive"), &traces);
    sandbox.ok("forget hidden --archive archive");
    assert_no_trace(&sandbox, "archive", &traces);
    assert_eq!(ids(&sandbox, "archive other"), json!(["b", "c"]));
    for (inputs, out) in
        [("in private-name", "archive"), ("other", "archive"), ("other archive", "new"), ("archive", "third")]
    {
        sandbox.ok(&format!("export {inputs} --out {out}"));
        assert_no_trace(&sandbox, out, &traces);
        assert_eq!(ids(&sandbox, out), json!(["b", "c"]));
    }
}

#[test]
fn its_history_leaves_its_forks_and_its_unknown_records_go_too() {
    let sandbox = Sandbox::new();
    let novel = json!({"type": "brand-new", "sessionId": "hidden", "text": "CANARY"});
    sandbox.lines("in/hidden.jsonl", &[novel.clone(), says("hidden", 0, "CANARY"), says("hidden", 1, "own")]);
    sandbox
        .lines("in/fork.jsonl", &[says("fork", 0, "CANARY"), says("fork", 5, "mine")])
        .lines("in/notes.jsonl", &[novel]);
    sandbox.ok("export in --out archive");
    sandbox.ok("forget hidden --archive archive");
    sandbox
        .lines("in/later.jsonl", &[says("later", 0, "CANARY"), says("later", 9, "later")])
        .ok("export in --out archive");
    assert_no_trace(&sandbox, "archive", &["CANARY", "hidden"]);
    assert_like(
        &sandbox.json("query 'SELECT seq, text FROM events ORDER BY session_id' archive"),
        json!([{"seq": 0, "text": "mine"}, {"seq": 0, "text": "later"}]),
    );
}

#[test]
fn what_it_copied_from_another_session_stays_there_and_that_session_is_named() {
    let sandbox = Sandbox::new();
    sandbox.lines("in/first.jsonl", &[says("first", 0, "shared"), says("first", 1, "own")]);
    sandbox
        .lines("in/fork.jsonl", &[says("fork", 0, "shared"), says("fork", 5, "CANARY")])
        .ok("export in --out archive");
    assert_has(&sandbox.ok("forget fork --archive archive"), &["shares its history", "first"]);
    assert_like(&sandbox.json("sessions archive"), json!([{"session_id": "first", "events": 2}]));
}

#[test]
fn the_sessions_that_still_name_it_are_listed() {
    let sandbox = Sandbox::new();
    sandbox.ok("export @claude-code --out archive");
    assert_has(&sandbox.ok("forget 11111111 --archive archive"), &["Each names it", "agent-a1@"]);
    sandbox.ok("forget agent-a1 --archive archive");
    assert_no_trace(&sandbox, "archive", &["11111111-aaaa"]);
}
