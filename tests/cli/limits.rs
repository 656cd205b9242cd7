//! Reaching a limit fails the command, and names the flag that raises it.

use serde_json::json;

use crate::support::packing::*;
use crate::support::runs::{numbered_rows, sessions_and_scores};
use crate::support::swarm::passing;
use crate::support::*;

/// `input` fails with `flag` set low, prints and stores nothing, and is read whole at the default.
#[track_caller]
fn assert_fails_at(sandbox: &Sandbox, input: &str, (flag, low): (&str, &str), named: &str) {
    assert_eq!(sandbox.run(&format!("audit {input} {flag} {low} -q")).says(1, &[named, flag]).out, "");
    sandbox.run(&format!("export {input} --out refused {flag} {low}")).says(1, &[named, flag]);
    assert!(!sandbox.path("refused").exists());
    assert_eq!(sandbox.json(&format!("audit {input} --strict"))["incomplete"], json!([]));
}

#[test]
fn a_record_that_is_too_long_or_too_deep() {
    let sandbox = Sandbox::new();
    let with_payload = |payload: &str| jsonl(&passing("s")).replacen(r#"{"bead_id":"s-b"}"#, payload, 1);
    sandbox.write("long.jsonl", with_payload(&format!("\"{}\"", "x".repeat(1 << 20))));
    assert_fails_at(&sandbox, "long.jsonl", ("--max-line", "300K"), "long.jsonl:2");
    sandbox.write("deep.jsonl", with_payload(&("[".repeat(100_000) + &"]".repeat(100_000))));
    sandbox.run("audit deep.jsonl").says(1, &["deep.jsonl:2", "--max-nesting"]);
    assert_like(&ledger(&sandbox, "deep.jsonl --max-nesting 100001"), json!({"records": 3, "kept": 3}));
    sandbox.ok("dataset deep.jsonl --max-nesting 100001 --to evalite --out cases");
}

#[test]
fn a_file_in_a_folder_whose_source_a_limit_hides() {
    let sandbox = Sandbox::new();
    sandbox.write("in/rows.jsonl", numbered_rows(0..2, "score"));
    assert_fails_at(&sandbox, "in", ("--max-line", "100"), "rows.jsonl");
    assert_fails_at(&sandbox, "in", ("--max-nesting", "2"), "rows.jsonl");
    // What is plainly no JSON is a stray, however long its lines are.
    sandbox.write("in/weights.bin", vec![7; 1 << 20]).ok("audit in --max-line 10K --strict");
}

#[test]
fn every_kind_of_compressed_file() {
    let sandbox = Sandbox::new();
    let rows = numbered_rows(0..1000, "score").into_bytes();
    let members = vec![("rows.jsonl".to_owned(), rows.clone())];
    for (name, bytes) in [
        ("a.jsonl.gz", gzip(&rows)),
        ("b.jsonl.zst", zst(&rows)),
        ("c.tgz", gzip(&tar(&members))),
        ("d.zip", zip(&members)),
        ("e.zip", zip(&vec![("inner.zip".into(), zip(&members))])),
        ("f.zip", zip(&vec![("rows.jsonl.gz".into(), gzip(&rows))])),
    ] {
        assert_fails_at(sandbox.write(name, bytes), name, ("--max-decompressed", "200K"), name);
    }
    // Only its size is looked at, so its start is enough to make it Parquet.
    sandbox.write("g.parquet.gz", gzip(&[b"PAR1".as_slice(), &[0; 1 << 20]].concat()));
    sandbox.run("audit a.jsonl.gz g.parquet.gz --max-decompressed 500K").says(1, &["g.parquet", "--max-decompressed"]);

    let nested = (0..9).fold(members, |inner, _| vec![("inner.zip".into(), zip(&inner))]);
    sandbox.write("h.zip", &nested[0].1).run("audit a.jsonl.gz h.zip").says(1, &["inside 8 containers", "unpack"]);
}

#[test]
fn a_file_that_is_only_read_along_with_a_capture() {
    let sandbox = Sandbox::new();
    let padding = "x".repeat(8192);
    sandbox.write_json("storage/session/p/ses_1.json", &json!({"id": "ses_1"}));
    sandbox.write_json("storage/message/ses_1/m.json", &json!({"role": "user", "time": {"created": 1}}));
    sandbox.write_json("storage/part/m/p.json", &json!({"type": "text", "text": padding}));
    assert_fails_at(&sandbox, "storage", ("--max-line", "4K"), "p.json");

    sandbox.copy(&fixture("run-sources/swe-agent/better"), "run");
    sandbox.write_json("run/model.run.json", &json!({"notes": padding, "resolved_ids": ["shop__shop-1"]}));
    assert_fails_at(&sandbox, "run/shop__shop-1.traj", ("--max-line", "4K"), "model.run.json");

    sandbox.copy(&samples().join("claude-code/projects/-demo-shop"), "project");
    let sidecar = "project/11111111-aaaa-4aaa-8aaa-000000000001/subagents/agent-a1.meta.json";
    sandbox.write_json(sidecar, &json!({"description": padding}));
    assert_fails_at(&sandbox, "project", ("--max-line", "4K"), "agent-a1.meta.json");
}

#[test]
fn an_export_after_a_refused_one_reads_everything() {
    let sandbox = Sandbox::new();
    sandbox.lines("in/a.jsonl", &passing("a")).ok("export in --out archive");
    sandbox.write("in/rows.jsonl.gz", gzip(numbered_rows(0..1000, "score").as_bytes()));
    sandbox.run("export in --out archive --max-decompressed 200K").says(1, &["--max-decompressed"]);
    assert_eq!(sessions_and_scores(&sandbox, "archive"), json!([1, 0]));
    sandbox.ok("export in --out archive --max-decompressed 1M");
    assert_eq!(sessions_and_scores(&sandbox, "archive"), json!([1001, 1000]));
}

#[test]
fn what_an_earlier_release_read_in_part_is_read_again_and_a_damaged_file_is_not() {
    let sandbox = Sandbox::new();
    let packed = gzip(numbered_rows(0..1000, "score").as_bytes());
    sandbox.write("in/rows.jsonl.gz", &packed[..packed.len() / 2]).ok("export in --out archive");
    assert_eq!(sandbox.json("export in --out archive")["files_read"], 0);
    archive::edit_origins(&sandbox, "archive", |origin| origin["is_damaged"] = false.into());
    assert_eq!(sandbox.json("export in --out archive")["files_read"], 1);
    assert_eq!(sandbox.json("export in --out archive")["files_read"], 0);
}
