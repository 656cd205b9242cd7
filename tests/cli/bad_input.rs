use serde_json::{Value, json};

use crate::support::swarm::passing;
use crate::support::*;

#[test]
fn files_as_people_save_them_give_the_clean_result() {
    let sandbox = Sandbox::new();
    let clean = jsonl(&passing("s"));
    let expected = sandbox.write("clean/s.jsonl", &clean).json("sessions clean");
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{clean}").encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
    let reversed: Vec<Value> =
        passing("s").iter().map(|line| line.as_object().unwrap().clone().into_iter().rev().collect()).collect();
    let with_payload =
        |text: &str| clean.replacen("\"payload\":{", &format!("\"payload\":{{\"x\":\"{text}\","), 1).into_bytes();
    let variants: [(&str, Vec<u8>); 13] = [
        ("bom.jsonl", format!("\u{feff}{clean}").into()),
        ("le.jsonl", utf16(u16::to_le_bytes)),
        ("be.jsonl", utf16(u16::to_be_bytes)),
        ("crlf.JSONL", clean.replace('\n', "\r\n").into()),
        ("blank.ndjson", format!("\n{}", clean.replace('\n', "\n\n \t\n")).into()),
        ("my café/unended.jsonl", clean.trim_end().into()),
        ("order.jsonl", jsonl(&reversed).into()),
        ("offset.jsonl", clean.replace("T00:", "T02:").replace(".000Z", "+02:00").into()),
        ("null.jsonl", clean.replacen(r#"{"bead_id":"s-b"}"#, "null", 1).into()),
        ("surrogate.jsonl", with_payload("\\ud83d")),
        ("long.jsonl", with_payload(&"x".repeat(20 << 20))),
        ("spaced.jsonl", clean.replace("\":", "\" : ").replace("\"s\"", "\"\\u0073\"").into()),
        ("packed.jsonl.zst", zstd::encode_all(clean.as_bytes(), 1).unwrap()),
    ];
    for (index, (name, bytes)) in variants.iter().enumerate() {
        sandbox.write(&format!("v{index}/{name}"), bytes);
        assert_eq!(sandbox.json(&format!("sessions v{index}")), expected, "{name}");
    }
}

#[test]
fn a_form_that_is_not_read_is_refused_with_its_cause() {
    let sandbox = Sandbox::new();
    let database = |name: &str, schema: &str| {
        rusqlite::Connection::open(sandbox.path(name)).unwrap().execute_batch(schema).unwrap()
    };
    database("opencode.db", "CREATE TABLE session (id, directory)");
    database(
        "swarm.db",
        "CREATE TABLE events (id, type, timestamp, data); INSERT INTO events VALUES (1, 'epic', 0, '{}')",
    );
    database("state.sqlite", "CREATE TABLE threads (id, rollout_path)");
    database("shop.db", "CREATE TABLE orders (id)");
    sandbox.write("empty.jsonl", "").write("blank.jsonl", " \n\n").write("none.json", "[ ]\n");
    sandbox.write("comma.json", "{\n  \"a\": 1,\n}\n").write("other.json", "{\n  \"a\": 1\n}\n");
    for (file, cause) in [
        ("empty.jsonl", "it is empty"),
        ("blank.jsonl", "it is empty"),
        ("none.json", "it is empty"),
        ("comma.json", "at line 3 column 1"),
        ("other.json", "not a capture"),
        ("opencode.db", "opencode that holds no sessions"),
        ("swarm.db", "swarm-tools that holds no sessions"),
        ("state.sqlite", "codex that holds no sessions"),
        ("shop.db", "the tables orders"),
    ] {
        sandbox.run(&format!("audit {file}")).says(1, &[file, cause]);
    }
    sandbox.write("cr.jsonl", jsonl(&passing("s")).replace('\n', "\r")).run("audit cr.jsonl").says(1, &["CR alone"]);
}

#[test]
fn strays_loops_and_pipes_do_not_stop_the_run() {
    let sandbox = Sandbox::new();
    sandbox
        .lines("in/s.jsonl", &passing("s"))
        .write("in/empty.jsonl", "")
        .write("in/notes.txt", "hello")
        .write("in/x.bin", [0, 159, 255]);
    sandbox.write("in/other.jsonl", "{\"a\":1}\n").lines("beside.jsonl", &passing("outside"));
    for (target, link) in [("..", "in/up"), (".", "in/here"), ("self", "in/self")] {
        std::os::unix::fs::symlink(target, sandbox.path(link)).unwrap();
    }
    assert!(std::process::Command::new("mkfifo").arg(sandbox.path("in/pipe.jsonl")).status().unwrap().success());
    sandbox.run("audit in --strict").says(0, &["notes.txt", "x.bin", "other.jsonl", "pipe.jsonl", "self"]);
    assert_like(
        &ledger(&sandbox, "in"),
        json!({"records": 3, "kept": 3, "duplicate": 0, "malformed": 0, "ignored": 0}),
    );
}

#[test]
fn nothing_to_read_is_an_error_with_a_hint() {
    let sandbox = Sandbox::new();
    sandbox.run("audit nowhere").says(1, &["nowhere", "hint:"]);
    sandbox
        .write("in/notes.txt", "hello")
        .write("in/torn.jsonl", "{\"session_id\":")
        .run("audit in")
        .says(1, &["no sessions", "torn.jsonl:1", "hint:"]);
    sandbox.run("export in --out archive").says(1, &["no sessions"]);
    assert!(!sandbox.path("archive").exists());
}

/// Each cut is its own session, so one run covers them all.
#[test]
fn a_transcript_cut_at_any_byte_gives_its_earlier_events_and_at_most_one_problem() {
    for (sample, id) in [
        ("claude-code", "11111111-aaaa-4aaa-8aaa-000000000001"),
        ("codex", "019b8d60-0000-7000-8000-000000000001"),
        ("opencode", "ses_listing"),
    ] {
        let sandbox = Sandbox::new();
        let files = walkdir::WalkDir::new(samples().join(sample)).into_iter().map(Result::unwrap);
        let file = files
            .filter(|entry| entry.file_type().is_file())
            .find(|entry| entry.file_name().to_string_lossy().contains(id))
            .unwrap();
        let text = std::fs::read_to_string(file.path()).unwrap();
        for cut in 1..=text.len() {
            let own = format!("{}{cut:04}", &id[..id.len() - 4]);
            let content = text.replace(id, &own).replace("uuid-", &format!("{cut:04}-"));
            sandbox.write(&format!("in/{own}.jsonl"), &content.as_bytes()[..cut]);
        }
        let events: Vec<u64> =
            items(&sandbox.table("sessions in", "events")).iter().filter_map(Value::as_u64).collect();
        assert!(events.is_sorted() && events.len() > text.len() / 2, "{sample}");
        assert_eq!(
            events.last().copied(),
            sandbox.table(&format!("sessions @{sample} --session {id}"), "events")[0].as_u64()
        );
        let most = "query 'SELECT max(n) AS most FROM (SELECT count(*) AS n FROM problems GROUP BY file) AS p' in";
        assert_eq!(sandbox.table(most, "most"), json!([1]), "{sample}");
    }
}
