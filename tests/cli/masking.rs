//! Credentials in what the commands print. The keys here are synthetic.

use serde_json::json;

use crate::support::runs::said;
use crate::support::*;

const BODY: &str = "Zq7Lm2Xv9Tb4Nc8Rd1Wf6Yh3Kp5Gs0Ju2Ae4";

fn key() -> String {
    format!("ghp_{BODY}")
}

fn with_a_key() -> Sandbox {
    let (sandbox, key) = (Sandbox::new(), key());
    let failing = claude_code::shell(1, &format!("GITHUB_TOKEN={key} pytest"), 1, &format!("1 failed: {key}"));
    sandbox.lines("in/a.jsonl", &[vec![claude_code::user(0, format!("push with {key}"))], failing].concat());
    let row = json!({"id": format!("{key}-row"), "task": key, "score": 1, "messages": [said("user", "Go.")]});
    sandbox.lines("rows/r.jsonl", &[row]);
    sandbox
}

#[test]
fn text_formats_mask_unless_told_not_to() {
    let sandbox = with_a_key();
    let id = sandbox.table("sessions in", "session_id")[0].clone();
    let (documents, rows) = ("table json markdown", "table json jsonl csv markdown");
    for (command, formats) in [
        ("sessions in --columns first_prompt".into(), rows),
        ("query 'SELECT text, payload FROM events' in".into(), rows),
        (format!("query \"SELECT '{}' FROM sessions\" in", key()), rows),
        (format!("search {} in", &BODY[8..16]), rows),
        ("inspect in".into(), documents),
        (format!("show {id} in"), documents),
        (format!("show {id} in --seq 0"), "json"),
        (format!("explain {id} in --where \"first_prompt = ''\""), documents),
        ("audit rows --by task --min-events 1".into(), documents),
        ("stats rows --by task".into(), "table json csv markdown"),
    ] {
        for format in formats.split(' ') {
            let line = format!("{command} --format {format}");
            // A table may wrap a key or cut it.
            let shows_it = |text: &str| text.replace(char::is_whitespace, "").contains(&BODY[2..10]);
            let masked = sandbox.ok(&line);
            assert!(!shows_it(&masked) && masked.contains("REDACTED"), "{line}");
            assert!(shows_it(&sandbox.ok(&format!("{line} --no-redact"))), "{line}");
        }
    }
    assert!(!sandbox.ok("inspect in --format html --no-redact").contains(BODY));
}

#[test]
fn arrow_and_archives_stay_whole() {
    let sandbox = with_a_key();
    assert!(sandbox.ok("sessions in --format arrow").contains(&key()));
    sandbox.ok("export in --out archive");
    assert_eq!(sandbox.table("sessions archive --no-redact", "first_prompt"), json!([format!("push with {}", key())]));
}

#[test]
fn a_columns_name_can_give_its_value_away() {
    let sandbox = Sandbox::new();
    sandbox.lines("in/r.jsonl", &[json!({"api_key": BODY, "commit": BODY, "messages": [said("user", "Go.")]})]);
    let expected = json!({"api_key": "[REDACTED:secret]", "commit": BODY});
    assert_eq!(by_name(&sandbox.json("query 'SELECT * FROM attributes' in"), "name", "value"), expected);
    assert_eq!(sandbox.table("sessions in", "attr_api_key attr_commit"), json!([["[REDACTED:secret]", BODY]]));
    sandbox.lines("in/r.jsonl", &[json!({"api_key": BODY, "messages": [said("user", "Go.")]})]);
    for command in ["stats", "audit"] {
        for format in ["table", "json", "markdown", "html"] {
            let output = sandbox.ok(&format!("{command} in --by attr_api_key --format {format}"));
            assert!(!output.contains(BODY) && output.contains("REDACTED"), "{command} as {format}");
        }
        assert_has(&sandbox.ok(&format!("{command} in --by attr_api_key --no-redact")), &[BODY]);
    }
}

#[test]
fn warnings_and_errors_are_masked() {
    let sandbox = with_a_key();
    sandbox.lines("bad/r.jsonl", &[json!({"score": key()[..36], "messages": [said("user", "Go.")]})]);
    for line in ["sessions bad", "query 'SELECT CAST(task AS INT) FROM sessions' rows"] {
        assert!(!sandbox.run(line).err.contains(&BODY[..8]), "{line}");
        assert!(sandbox.run(&format!("{line} --no-redact")).err.contains(&BODY[..8]), "{line}");
    }
}

#[test]
fn the_text_of_a_bad_record_is_never_cut_inside_a_key() {
    let sandbox = with_a_key();
    let torn = (0..41).map(|shift| format!("{{{}{}\n", " ".repeat(shift), format!("{} ", key()).repeat(2000)));
    sandbox.write("in/a.jsonl", sandbox.read("in/a.jsonl") + &torn.collect::<String>());
    let texts = sandbox.ok("query 'SELECT text FROM problems' in --format csv");
    assert!(texts.contains("REDACTED") && !texts.contains("ghp_"));
}

#[test]
fn an_id_that_was_printed_masked_still_names_its_session() {
    let sandbox = with_a_key();
    let id = sandbox.table("sessions rows", "session_id")[0].as_str().unwrap().to_owned();
    assert!(id.starts_with("[REDACTED:token]-row"), "{id}");
    assert_eq!(sandbox.json(&format!("explain '{id}' rows"))["session_id"], id);
    sandbox.write("l.csv", format!("session_id,good\n{id},yes\n"));
    assert_eq!(sandbox.table("sessions rows --labels l.csv", "label_good"), json!([true]));
}
