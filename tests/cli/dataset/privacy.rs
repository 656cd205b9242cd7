//! Every key and person here is made up.

use serde_json::json;

use super::{all_text, written};
use crate::support::claude_code::{call, in_session, result, shell, text, user};
use crate::support::*;

const SHAPES: [&str; 11] = [
    "chat",
    "trl",
    "atif",
    "inspect",
    "evalite",
    "promptfoo",
    "inspect --cases task",
    "inspect --cases step",
    "evalite --cases step",
    "promptfoo --cases task",
    "trl --cases step",
];

fn personal(sandbox: &Sandbox) {
    let opening = with(user(0, "Mail jo@quill.dev about PROJ-77"), json!({"cwd": "/Users/joquill/shop"}));
    let read = call(1, "r", "Read", json!({"file_path": "/Users/joquill/shop/a.rs"}));
    let found = result(2, "r", "/Users/joquill/shop/a.rs -Users-joquill-shop 93.184.216.34 10.0.0.1", false, json!({}));
    sandbox.lines("in/joquill/b.jsonl", &in_session("b-joquill", &[opening, read, found, text(3)]));
    // It comes first, and has the name with no path around it.
    sandbox.lines(
        "in/a.jsonl",
        &in_session("a", &[vec![user(10, "Who am I?")], shell(11, "whoami", 0, "joquill"), vec![text(13)]].concat()),
    );
    sandbox.lines("in/c.jsonl", &in_session("dropped-joquill", &[user(20, "PROJ-77")]));
}

#[test]
fn no_file_of_an_anonymized_dataset_has_a_person_or_a_pattern() {
    let sandbox = Sandbox::new();
    personal(&sandbox);
    for shape in SHAPES {
        let flags = "--profile lenient --where \"coalesce(project, '') <> '/Users/joquill/PROJ-77'\" --anonymize --redact 'PROJ-\\d+'";
        let run =
            sandbox.run(&format!("dataset in/joquill in/a.jsonl in/c.jsonl {flags} --out d --force --to {shape}"));
        assert!(!run.says(0, &[]).err.contains("warning"), "{}", run.err);
        let text = all_text(&sandbox);
        for private in ["joquill", "quill.dev", "93.184.216.34", "PROJ-"] {
            assert!(!text.contains(private), "{shape} has {private}:\n{text}");
        }
    }
    let rows = written(&sandbox, "--to trl --anonymize", "train");
    assert_eq!(rows[0]["messages"][2]["content"], "user1");
    assert_eq!(rows[1]["messages"][1]["tool_calls"][0]["function"]["arguments"]["file_path"], "/Users/user1/shop/a.rs");
    assert_eq!(rows[1]["messages"][2]["content"], "/Users/user1/shop/a.rs -Users-user1-shop 198.18.0.1 10.0.0.1");
}

#[test]
fn without_the_flag_a_warning_counts_them() {
    let sandbox = Sandbox::new();
    personal(&sandbox);
    let run = sandbox.run("dataset in --profile all --to chat --out d");
    run.says(0, &["1 user name, 1 email address, 1 public IP address; --anonymize replaces them"]);
    assert_has(&all_text(&sandbox), &["/Users/joquill/shop/a.rs", "jo@quill.dev"]);
}

#[test]
fn a_real_name_is_counted_whether_or_not_it_is_replaced() {
    use crate::support::runs::said;
    let messages = json!([said("user", "Author: Ilse Quorra <iq@example.com>"), said("assistant", "Noted.")]);
    let sandbox = super::faithful::chat_rows(&[messages]);
    let command = "dataset in --profile all --to trl --force --out d";
    sandbox.run(command).says(0, &["has 1 real name; --anonymize"]);
    assert_has(&sandbox.ok(&format!("{command} --anonymize")), &["Replaced 1 real name."]);
}

#[test]
fn pairs_and_parquet_are_masked_too() {
    let sandbox = Sandbox::new();
    let row = |score: u8| {
        json!({"task": "/home/joquill/t", "score": score, "messages": [
            {"role": "user", "content": "jo@quill.dev"}, {"role": "assistant", "content": format!("{score} DB_PASSWORD=swordfish")},
        ]})
    };
    sandbox.lines("in/rows.jsonl", &[row(0), row(1)]);
    sandbox.ok("dataset in --to huggingface --anonymize --out parquet");
    let stored = sandbox.ok("query 'SELECT payload FROM events' parquet/data --format json");
    written(&sandbox, "--to preference --anonymize", "train");
    for text in [stored, all_text(&sandbox)] {
        assert_has(&text, &["person1@example.invalid", "[REDACTED:secret]"]);
        assert!(!text.contains("quill") && !text.contains("swordfish"), "{text}");
    }
}

#[test]
fn shared_reports_have_no_part_of_a_key_wherever_text_is_cut() {
    let sandbox = Sandbox::new();
    let key = format!("sk-ant-api03-{}", "Zq7x".repeat(20));
    for (index, padding) in (0..300).step_by(23).enumerate() {
        let said = format!("{}{key}", "a ".repeat(padding / 2));
        let records = [vec![user(0, said.as_str())], shell(1, &format!("pytest {said}"), 1, &said), vec![text(3)]];
        let records = records
            .concat()
            .into_iter()
            .enumerate()
            .map(|(line, record)| with(record, json!({"uuid": format!("{index}-{line}")})));
        sandbox.lines(&format!("in/s{index}.jsonl"), &in_session(&format!("s{index}"), &records.collect::<Vec<_>>()));
    }
    for command in [
        "inspect in --format html",
        "inspect in --format markdown",
        "audit in --where \"first_prompt LIKE 'b%'\" --format html",
        "show s0 in --format markdown",
        "search Zq7xZq7x in --format markdown",
        "query 'SELECT first_prompt FROM sessions' in --format markdown",
        "query 'SELECT detail, text FROM events' in --format markdown",
    ] {
        let report = sandbox.ok(command).replace("Zq7xZq7x in", "");
        assert!(report.contains("REDACTED") && !report.contains("Zq7"), "{command}:\n{report}");
    }
    assert_has(&sandbox.ok("query 'SELECT text FROM events' in --format json --no-redact"), &[&key]);
}

#[test]
fn a_name_that_only_an_edited_path_gives_away_is_replaced_everywhere() {
    use crate::support::codex::{event, item, meta, rollout};

    let sandbox = Sandbox::new();
    let edit = json!({"call_id": "exec-1", "success": true, "changes": {"/home/zorblat/a.py": {"type": "add"}}});
    let records = [
        meta("t", json!({})),
        event("user_message", json!({"message": "I am zorblat"})),
        item("custom_tool_call", json!({"call_id": "c", "name": "exec", "input": "await tools.apply_patch(p)"})),
        event("patch_apply_end", edit),
        item("custom_tool_call_output", json!({"call_id": "c", "output": "ok"})),
        item("message", json!({"role": "assistant", "content": [{"type": "output_text", "text": "Done."}]})),
    ];
    sandbox.lines(&rollout("t"), &records);
    let cases = written(&sandbox, "--to inspect --cases task --anonymize", "samples");
    assert_eq!(cases[0]["input"][0]["content"], "I am user1");
}
