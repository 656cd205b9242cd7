//! Inputs as people send them: compressed, packed, piped, or passed through `jq` or Python.

use std::fs::File;
use std::io::Write;

use serde_json::{Value, json};
use sessift::polars::prelude::{ParquetWriter, df};

use crate::support::packing::*;
use crate::support::swarm::passing;
use crate::support::*;

fn members_of(sandbox: &Sandbox, folder: &str) -> Members {
    sandbox.tree(folder).into_iter().map(|(name, bytes)| (name.display().to_string(), bytes)).collect()
}

fn session(id: &str) -> (String, Vec<u8>) {
    (format!("{id}.jsonl"), jsonl(&passing(id)).into())
}

#[test]
fn every_way_of_packing_the_samples_gives_their_sessions_and_ledger() {
    let sandbox = Sandbox::new();
    let members = members_of(sandbox.copy_first_samples(), "samples");
    let (sessions, counts) = (sandbox.json("sessions samples"), ledger(&sandbox, "samples"));
    let pzstd = [&[0x50, 0x2a, 0x4d, 0x18, 4, 0, 0, 0, 0, 0, 0, 0][..], &zst(&tar(&members))].concat();
    for (name, bytes) in [
        ("a.tar", tar(&members)),
        ("b.tgz", gzip(&tar(&members))),
        ("c.tar.zst", pzstd),
        ("d.zip", zip(&members)),
        ("folder/no ending", zip(&vec![("inner.tar.gz".into(), gzip(&tar(&members)))])),
    ] {
        sandbox.write(name, bytes);
    }
    for (name, bytes) in &members {
        sandbox.write(&format!("each/{name}.gz"), gzip(bytes));
    }
    for input in ["a.tar", "b.tgz", "c.tar.zst", "d.zip", "folder", "each"] {
        assert_eq!(sandbox.json(&format!("sessions {input}")), sessions, "{input}");
        assert_eq!(ledger(&sandbox, input), counts, "{input}");
    }
    for stream in ["-", "/proc/self/fd/0"] {
        let piped =
            finish(sandbox.command(&format!("audit {stream}")).stdin(File::open(sandbox.path("b.tgz")).unwrap()));
        assert_has(&piped.says(0, &[]).out, &["of 111 sessions"]);
    }
    assert_has(&sandbox.ok("explain fix-login d.zip"), &["d.zip!/polly/polly.db swarm_records"]);
    assert_has(
        &sandbox.ok("explain ses_checker folder"),
        &["no ending!/inner.tar.gz!/swarm-tools/sessions/ses_checker.jsonl:1"],
    );
}

#[test]
fn a_packed_archive_is_an_archive() {
    let sandbox = Sandbox::new();
    sandbox.ok("export @polly --out archive");
    sandbox.write("sent.zip", zip(&members_of(&sandbox, "archive")));
    assert_eq!(sandbox.json("inspect sent.zip"), sandbox.json("inspect archive"));
}

#[test]
fn an_export_skips_an_unchanged_container_and_follows_a_changed_one() {
    let sandbox = Sandbox::new();
    let export = |flags: &str| sandbox.json(&format!("export in --out archive {flags}"));
    sandbox.write("in/all.zip", zip(&vec![session("a"), session("b")]));
    assert_eq!(export("")["sessions_added"], 2);
    assert_like(&export("--prune"), json!({"files_read": 0, "sessions": 2}));
    sandbox.write("in/all.zip", zip(&vec![session("b"), session("longer")]));
    assert_like(&export(""), json!({"sessions": 3, "ledger/duplicate": 0}));
    assert_like(&export("--prune"), json!({"sessions": 2, "pruned/0/session_id": "a"}));
    sandbox.write("in/all.zip", "PK\x03\x04 cut short");
    assert_eq!(export("--prune --force")["sessions"], 2);

    // Cut between two sessions of one member, which then looks whole.
    let (first, second) = (session("first").1, session("second").1);
    let packed = tar(&vec![("both.jsonl".into(), [&first[..], &second].concat())]);
    sandbox.write("in/all.tar", &packed).ok("export in --out archive");
    sandbox.write("in/all.tar", &packed[..512 + first.len()]);
    assert_eq!(export("--prune --force")["sessions"], 4);
}

#[test]
fn a_container_that_is_cut_short_is_named_and_its_start_is_kept() {
    let sandbox = Sandbox::new();
    let packed = tar(&vec![session("a"), ("padding".into(), vec![b' '; 1 << 20]), session("b")]);
    sandbox.write("cut.tar", &packed[..9000]);
    sandbox.write("between.tar", &packed[..512 + session("a").1.len().next_multiple_of(512)]);
    for (input, cause) in [("cut.tar", "truncated"), ("between.tar", "end is missing")] {
        assert_has(&sandbox.run(&format!("audit {input} --strict")).says(3, &[cause]).out, &["1 of 1 session"]);
    }
}

#[test]
fn no_member_is_written_outside_the_scratch_folder_or_over_another() {
    let sandbox = Sandbox::new();
    let outside = sandbox.path("escaped.jsonl").display().to_string();
    sandbox
        .write("tmp/.keep", "")
        .write("odd.zip", zip(&vec![("../../../../escaped.jsonl".into(), session("a").1), (outside, session("b").1)]));
    sandbox.write("twice.tar", tar(&vec![session("c"), ("c.jsonl".into(), session("d").1)]));
    let run = finish(sandbox.command("audit odd.zip twice.tar").env("TMPDIR", sandbox.path("tmp")));
    assert_has(&run.says(0, &[]).out, &["4 of 4 sessions"]);
    assert_eq!(sandbox.tree("").len(), 3);
}

#[test]
fn an_array_or_pretty_printed_records_read_as_their_lines_do() {
    let sandbox = Sandbox::new();
    let files =
        ["claude-code", "codex", "swarm-tools/sessions"].map(|source| sandbox.copy(&samples().join(source), "lines"));
    for (name, bytes) in members_of(files[0], "lines") {
        let records: Vec<Value> =
            serde_json::Deserializer::from_slice(&bytes).into_iter().map(Result::unwrap).collect();
        sandbox.write(&format!("compact/{name}"), json!(records).to_string());
        sandbox.write(&format!("array/{name}"), format!("{:#}", json!(records)));
        sandbox.write(
            &format!("pretty/{name}"),
            records.iter().map(|record| format!("{record:#}\r\n")).collect::<String>(),
        );
    }
    let events = |input: &str| {
        sandbox.json(&format!("query 'SELECT session_id, seq, subtype, text FROM events ORDER BY 1, 2' {input}"))
    };
    let expected = events("lines");
    for input in ["compact", "array", "pretty"] {
        assert_eq!(events(input), expected, "{input}");
    }
    assert_has(&sandbox.ok("explain ses_checker compact"), &["ses_checker.jsonl:1[0]"]);
    assert_eq!(sandbox.json("show 11111111 compact --seq 3"), sandbox.json("show 11111111 lines --seq 3"));

    let array = format!("{:#}", json!(passing("s")));
    sandbox.write("cut.json", &array[..array.len() - 20]).run("audit cut.json").says(0, &["never closed"]);
    assert_like(&ledger(&sandbox, "cut.json"), json!({"records": 3, "kept": 2, "malformed": 1}));
}

#[test]
fn pythons_nan_and_infinity_are_null_except_inside_strings() {
    let sandbox = Sandbox::new();
    let text =
        jsonl(&passing("s")).replace(r#"{"bead_id":"s-a"}"#, r#"{"a":NaN,"b":[Infinity,-Infinity],"c":"NaN \" NaN"}"#);
    sandbox.write("s.jsonl", text);
    let payloads = sandbox.table("query 'SELECT payload FROM events WHERE seq = 0' s.jsonl", "payload");
    assert_eq!(payloads, json!([r#"{"a":null,"b":[null,null],"c":"NaN \" NaN"}"#]));
}

#[test]
fn read_as_skips_recognition_even_for_a_file_that_an_export_has_passed_over() {
    let sandbox = Sandbox::new();
    sandbox
        .lines("in/bare.jsonl", &[json!({"type": "user", "message": {"content": "hi"}})])
        .lines("a.jsonl", &passing("a"));
    sandbox.run("export in a.jsonl --out archive").says(0, &["not a capture"]);
    sandbox.ok("export in --read-as claude-code --out archive");
    sandbox.ok("export in --out archive --prune");
    assert_eq!(sandbox.table("sessions archive", "session_id"), json!(["bare", "a"]));
    sandbox.run("audit in --read-as polly").says(1, &["polly writes none"]);
}

#[test]
fn a_mistaken_read_as_takes_nothing_from_the_archive_and_the_next_export_mends_it() {
    let sandbox = Sandbox::new();
    sandbox
        .lines("in/grown.jsonl", &passing("grown")[..2])
        .lines("in/same.jsonl", &passing("same"))
        .ok("export in --out archive");
    sandbox.lines("in/grown.jsonl", &passing("grown"));
    assert_eq!(sandbox.json("export in --out archive --read-as codex")["sessions_removed"], 0);
    sandbox.ok("export in --out archive");
    assert_eq!(sandbox.json("audit archive"), sandbox.json("audit in"));
}

#[test]
fn strict_fails_on_a_named_file_that_is_not_read_and_not_on_a_stray() {
    let sandbox = Sandbox::new();
    sandbox.lines("in/a.jsonl", &passing("a")).write("in/notes.txt", "hello").write("in/empty.jsonl", "");
    sandbox.write("in/settings.json", "{\n  // a comment\n  \"a\": 1\n}").ok("audit in --strict");
    for named in ["in/notes.txt", "in/empty.jsonl"] {
        sandbox.run(&format!("audit in {named} --strict")).says(3, &["1 unreadable file"]);
    }
}

/// A part whose message id is null is in no message and not plainly an orphan either, so no reader accounts for it.
#[test]
fn records_are_counted_apart_from_what_became_of_them() {
    let sandbox = Sandbox::new();
    let schema = "CREATE TABLE session (id); CREATE TABLE message (id, session_id, time_created, data); CREATE TABLE part (id, message_id, data);
        INSERT INTO session VALUES ('s'); INSERT INTO message VALUES ('m', 's', 1, '{\"role\":\"assistant\"}');
        INSERT INTO part VALUES ('orphan', 'gone', '{}'), ('lost', NULL, '{}')";
    rusqlite::Connection::open(sandbox.path("opencode.db")).unwrap().execute_batch(schema).unwrap();
    assert_like(&ledger(&sandbox, "opencode.db"), json!({"records": 3, "kept": 1, "ignored": 1, "malformed": 0}));
    sandbox.run("audit opencode.db --strict").says(3, &["holds 3 records", "accounted for 2"]);
}

#[test]
fn labels_in_any_form_can_come_through_a_pipe() {
    let sandbox = Sandbox::new();
    sandbox.lines("in/a.jsonl", &passing("a"));
    let csv = b"session_id,rating\na,4\n";
    let mut parquet = Vec::new();
    ParquetWriter::new(&mut parquet).finish(&mut df!["session_id" => ["a"], "rating" => [4]].unwrap()).unwrap();
    for labels in [csv.to_vec(), gzip(csv), zst(csv), parquet] {
        let query = "query 'SELECT label_rating FROM sessions' in --labels /dev/stdin --format csv";
        assert_eq!(run_piped(&sandbox, query, &labels).says(0, &[]).out, "label_rating\n4\n");
    }
}

#[test]
fn no_named_file_is_passed_over_in_silence() {
    let sandbox = Sandbox::new();
    sandbox.lines("agent-journal", &passing("a")).lines("b.jsonl.migrated", &passing("b"));
    sandbox.run("audit agent-journal b.jsonl.migrated").says(0, &["b.jsonl.migrated", "rename it"]);
    assert_eq!(sandbox.table("sessions agent-journal b.jsonl.migrated", "session_id"), json!(["a"]));

    // A shell's `*` also names the files that belong to others.
    sandbox.lines("agent-c.jsonl", &passing("c")).write("agent-c.meta.json", "{}").write("agent-c.jsonl-shm", "");
    assert_eq!(
        sandbox.run("audit agent-c.jsonl agent-c.meta.json agent-c.jsonl-shm").says(0, &[]).err.lines().count(),
        1,
        "only what was read"
    );
}

/// Runs a command whose standard input is a pipe that holds `content`.
fn run_piped(sandbox: &Sandbox, line: &str, content: &[u8]) -> Run {
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(content).unwrap();
    drop(writer);
    finish(sandbox.command(line).stdin(reader))
}

#[test]
fn a_benchmark_from_a_pipe_serves_every_filter_of_a_command() {
    let sandbox = Sandbox::new();
    sandbox.lines("in/rows.jsonl", &runs::scored_rows("r", &[("kept", &[Some(1.0)]), ("held-out", &[Some(1.0)])]));
    let run = |line: &str| run_piped(&sandbox, &format!("{line} --exclude-overlap /dev/stdin"), b"held-out\n");
    assert_has(&run("audit in").says(0, &[]).out, &["1 of 2 sessions"]);
    let from_file = sandbox.write("ids.txt", "held-out\n").ok("compare all solved in --exclude-overlap ids.txt");
    assert_eq!(run("compare all solved in").says(0, &[]).out, from_file);
}

#[test]
fn a_profile_can_come_through_a_pipe() {
    let audit = run_piped(&Sandbox::new(), "audit @audit102 --profile /dev/stdin", b"extends = 'lenient'");
    assert_has(&audit.says(0, &[]).out, &["28 of 102 sessions"]);
}
