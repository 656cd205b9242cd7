//! `--message-format json`.

use serde_json::{Value, json};
use sessift::ErrorCode;
use strum::VariantArray;

use crate::support::*;

fn messages(sandbox: &Sandbox, command: &str, exit_code: i32) -> Vec<Value> {
    let run = sandbox.run(&format!("{command} --message-format json"));
    run.says(exit_code, &[]);
    run.err.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

#[test]
fn each_failure_has_its_code() {
    let sandbox = Sandbox::new();
    sandbox.lines("empty/a.jsonl", &[]);
    for (command, exit_code, code) in [
        ("audit absent", 1, "file_not_found"),
        ("audit empty", 1, "no_sessions"),
        ("explain nobody @audit102", 1, "session_not_found"),
        ("explain ses_ @audit102", 1, "ambiguous_session"),
        ("stats @audit102 --where 'events < 0'", 1, "nothing_passes"),
        ("export @audit102 --out empty", 1, "output_exists"),
        ("audit @audit102 --by modle", 2, "unknown_name"),
        ("audit @audit102 --where 'evnts > 1'", 2, "invalid_rule"),
        ("query 'SELECT evnts FROM sessions' @audit102", 2, "invalid_query"),
        ("audit @audit102 --fail-under 50", 3, "gate_not_met"),
    ] {
        let last = messages(&sandbox, command, exit_code).pop().expect(command);
        assert_eq!([&last["level"], &last["code"]], ["error", code], "{command}");
    }
}

#[test]
fn a_mistake_in_the_flags_is_json_too() {
    let sandbox = Sandbox::new();
    let error =
        |message, hint: Option<&str>| json!({"level": "error", "code": "usage", "message": message, "hint": hint});
    assert_eq!(
        messages(&sandbox, "audit --min-event 1", 2),
        [error("unexpected argument '--min-event' found", Some("did you mean `--min-events`?"))]
    );
    assert_eq!(
        messages(&sandbox, "audit --fail-under 200", 2),
        [error("invalid value '200' for '--fail-under <PERCENT>': write a number from 0 to 100", None)]
    );
}

#[test]
fn warnings_and_notes_say_what_the_text_does() {
    let sandbox = Sandbox::new();
    let command = "sessions @audit102 --since 2999-01-01";
    let [note, warning] = &messages(&sandbox, command, 0)[..] else { panic!("not a note and a warning") };
    assert_eq!([&note["level"], &warning["level"], &warning["code"]], ["note", "warning", "doubt"]);
    let [note, warning] = [note, warning].map(|line| line["message"].as_str().unwrap());
    assert_eq!(sandbox.run(command).err, format!("{note}\nwarning: {warning}\n"));
    assert!(messages(&sandbox, &format!("{command} --quiet"), 0).is_empty());
}

#[test]
fn the_manual_lists_every_code() {
    let manual = include_str!("../../docs/command-line.md");
    for code in ErrorCode::VARIANTS {
        assert!(manual.contains(&format!("`{code}`")), "{code}");
    }
}
