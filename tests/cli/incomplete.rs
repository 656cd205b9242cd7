//! A part is never shown as the whole.

use serde_json::{Value, json};

use crate::support::packing::*;
use crate::support::runs::numbered_rows;
use crate::support::swarm::passing;
use crate::support::*;

const POINTER: &str = "version https://git-lfs.github.com/spec/v1\noid sha256:00ff\nsize 99\n";

fn incomplete_files(sandbox: &Sandbox, report: &Value) -> Value {
    serde_json::from_str(&sandbox.without_root(&pluck(&report["incomplete"], "file").to_string())).unwrap()
}

fn shard(sandbox: &Sandbox, number: u32, total: u32) -> String {
    let name = format!("in/train-{number:05}-of-{total:05}.jsonl");
    sandbox.write(&name, numbered_rows(number * 10..number * 10 + 2, "score"));
    name
}

#[test]
fn every_result_says_what_it_lacks() {
    let sandbox = Sandbox::new();
    sandbox.lines("in/s.jsonl", &passing("s")).write("in/rows.jsonl", numbered_rows(0..4, "score") + "{\"mess\n");
    let line = "Incomplete: in/rows.jsonl: line 5: invalid JSON";
    let reports = ["audit", "stats", "sweep", "sweep --vary events", "inspect", "explain s", "show s", "show s --mail"];
    for command in reports.into_iter().chain(["compare lenient all", "contrast 'events > 3' 'events <= 3'"]) {
        assert_eq!(incomplete_files(&sandbox, &sandbox.json(&format!("{command} in"))), json!(["/in/rows.jsonl"]));
        for format in ["table", "markdown", "html"] {
            let text = sandbox.ok(&format!("{command} in -q --format {format}")).replace("&#x2f;", "/");
            assert_eq!(text.matches(line).count(), 1, "{command} as {format}:\n{text}");
        }
    }
    for command in ["sessions", "search question", "query 'SELECT count(*) FROM sessions'", "export --out archive"] {
        assert_has(&sandbox.ok(&format!("{command} in -q")), &[line]);
    }
    assert_eq!(incomplete_files(&sandbox, &sandbox.json("export in --out archive")), json!(["/in/rows.jsonl"]));
    assert_has(&sandbox.ok("dataset archive --profile all --to chat --out cases"), &[line]);
    assert_has(&sandbox.read("cases/README.md"), &[line]);
    assert_eq!(pluck(&sandbox.read_json("cases/manifest.json")["incomplete"], "file"), json!(["in/rows.jsonl"]));
}

#[test]
fn captures_and_their_archive_agree_on_what_is_incomplete_and_on_strict() {
    let packed = gzip(numbered_rows(0..1000, "score").as_bytes());
    let cases: [(&str, &[u8], &str, bool, i32); 10] = [
        ("README.md", b"hello", "in", false, 0),
        ("README.md", b"hello", "in in/README.md", true, 3),
        ("logo.png", POINTER.as_bytes(), "in", false, 0),
        ("other.jsonl", b"{\"a\":1}\n", "in", true, 0),
        ("empty.jsonl", b"", "in in/empty.jsonl", true, 3),
        ("empty.parquet", b"", "in", true, 0),
        ("run.jsonl", POINTER.as_bytes(), "in", true, 3),
        ("cut.jsonl.gz", &packed[..packed.len() / 2], "in", true, 3),
        ("cut.zip", b"PK\x03\x04 cut", "in", true, 3),
        ("cut.parquet", b"PAR1 cut", "in", true, 3),
    ];
    for (name, bytes, inputs, is_listed, code) in cases {
        let sandbox = Sandbox::new();
        sandbox.lines("in/s.jsonl", &passing("s")).write(&format!("in/{name}"), bytes).ok("export in --out archive");
        sandbox.ok(&format!("export {inputs} --out archive"));
        sandbox.ok("export archive --out merged");
        for read in [inputs, "archive", "merged"] {
            let audit = sandbox.run(&format!("audit {read} --strict --format json"));
            let files = incomplete_files(&sandbox, &serde_json::from_str(&audit.says(code, &[]).out).unwrap());
            assert_eq!(files, if is_listed { json!([format!("/in/{name}")]) } else { json!([]) }, "{read}");
        }
        sandbox.write(&format!("in/{name}"), &packed).ok("export in --out archive");
        assert_eq!(sandbox.json("audit archive --strict")["incomplete"], json!([]), "{name}");
    }
}

#[test]
fn a_link_to_nothing_is_a_lost_capture_until_it_is_removed() {
    let sandbox = Sandbox::new();
    sandbox.lines("in/s.jsonl", &passing("s"));
    std::os::unix::fs::symlink("../not-fetched", sandbox.path("in/run.jsonl")).unwrap();
    sandbox.ok("export in --out archive");
    for input in ["in", "archive"] {
        sandbox.run(&format!("audit {input} --strict")).says(3, &["run.jsonl: cannot follow the link"]);
    }
    assert_eq!(sandbox.json("export in --out archive")["files_read"], 0);
    std::fs::remove_file(sandbox.path("in/run.jsonl")).unwrap();
    assert_eq!(sandbox.json("export in --out archive")["incomplete"], json!([]));
}

#[test]
fn many_like_warnings_are_one_line_with_a_count() {
    let sandbox = Sandbox::new();
    for number in 0..30 {
        let torn = format!("{{\"{}\" x\n", "k".repeat(number));
        sandbox.write(&format!("in/s{number}.jsonl"), jsonl(&passing(&format!("s{number}"))) + &torn + &torn);
        sandbox.write(&format!("in/notes{number}.txt"), "hello");
    }
    let run = sandbox.run("audit in");
    run.says(0, &["(also in 29 other files)", "(60 problems like this, in 30 files;"]);
    assert_eq!(run.err.matches("warning:").count(), 2, "{}", run.err);
    assert_has(&run.out, &["Incomplete: 30 files were skipped or only partly read"]);
}

#[test]
fn a_set_of_shards_is_read_whole_or_not_at_all() {
    for first in [0, 1] {
        for lost in first..first + 3 {
            let sandbox = Sandbox::new();
            (first..first + 3).for_each(|number| drop(shard(&sandbox, number, 3)));
            assert_eq!(sandbox.json("audit in --strict")["incomplete"], json!([]));
            let name = shard(&sandbox, lost, 3);
            sandbox.write(&name, POINTER).run("stats in").says(1, &[&name, "git lfs pull"]);
            sandbox.write(&name, "<html>Not found</html>").run("stats in").says(1, &[&name]);
            sandbox.write(&name, "").run("stats in").says(1, &[&name, "it is empty"]);
            std::fs::remove_file(sandbox.path(&name)).unwrap();
            for command in ["stats in", "export in --out archive"] {
                sandbox.run(command).says(1, &["train-*-of-00003.jsonl lacks 1 of its 3 shards"]);
            }
        }
    }
}

#[test]
fn numbered_files_that_are_no_shards_of_captures_are_not_missed() {
    let sandbox = Sandbox::new();
    sandbox.write("in/best-1-of-5.jsonl", numbered_rows(0..2, "score"));
    sandbox.write("in/model-00001-of-00004.safetensors", POINTER).write("in/tasks-00000-of-00002.jsonl", "{\"a\":1}\n");
    for number in 0..2 {
        let name = format!("train-0000{number}-of-00002.jsonl");
        let rows = numbered_rows(10 + number..11 + number, "score");
        sandbox.write(&format!("in/{name}.zip"), zip(&vec![(name.clone(), rows.into())]));
    }
    assert_eq!(sandbox.json("audit in --strict")["sessions"], 4);
}

#[test]
fn shards_that_are_named_are_read_and_shown_as_a_part() {
    let sandbox = Sandbox::new();
    let (first, second) = (shard(&sandbox, 0, 2), shard(&sandbox, 1, 2));
    let audit = sandbox.ok(&format!("audit {first} --strict"));
    assert_has(&audit, &["Incomplete: in/train-*-of-00002.jsonl: this is 1 of 2 shards; the others were not named"]);
    sandbox.write(&second, POINTER).run(&format!("audit {first} {second}")).says(1, &["Git LFS"]);
    std::fs::remove_file(sandbox.path(&second)).unwrap();
    sandbox.ok(&format!("export {first} --out archive"));
    for input in [&first, "archive"] {
        sandbox.run(&format!("audit {input} --strict")).says(3, &["1 of 2 shards; the others are missing"]);
    }

    // A shard that the archive has need not be on disk any more.
    std::fs::remove_file(sandbox.path(&first)).unwrap();
    shard(&sandbox, 1, 2);
    assert_like(&sandbox.json("export in --out archive"), json!({"sessions": 4, "incomplete": []}));
}

#[test]
fn a_compressed_file_beside_a_plain_one_of_its_name_is_read() {
    let sandbox = Sandbox::new();
    sandbox.lines("in/log.jsonl", &passing("new")).write("in/log.jsonl.zst", zst(jsonl(&passing("old")).as_bytes()));
    assert_eq!(sandbox.table("sessions in", "session_id events"), json!([["new", 3], ["old", 3]]));
    sandbox.lines("in/log.jsonl", &passing("old"));
    assert_eq!(sandbox.table("sessions in", "session_id events"), json!([["old", 3]]));
}

#[test]
fn a_zeroed_file_and_a_link_that_leads_out_of_its_tar_are_missed() {
    let sandbox = Sandbox::new();
    let (mut packed, mut link) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    link.set_entry_type(tar::EntryType::Symlink);
    link.set_size(0);
    packed.append_link(&mut link, "lost.jsonl", "../elsewhere.jsonl").unwrap();
    sandbox.write("in/a.jsonl", numbered_rows(0..2, "score")).write("in/b.jsonl", [0; 5000]);
    sandbox.write("in/c.tar", packed.into_inner().unwrap());
    assert_eq!(incomplete_files(&sandbox, &sandbox.json("stats in")), json!(["/in/b.jsonl", "/in/c.tar"]));
}

/// Writes what a query of `rows.jsonl` gives as one shard of two.
fn parquet_shard(sandbox: &Sandbox, number: u32, sql: &str) {
    let output = sandbox.command("").args(["query", sql, "rows.jsonl", "--format", "parquet"]).output().unwrap();
    sandbox.write(&format!("in/train-0000{number}-of-00002.parquet"), output.stdout);
}

#[test]
fn a_parquet_shard_without_rows_is_not_missing() {
    let sandbox = Sandbox::new();
    sandbox.write("rows.jsonl", numbered_rows(0..2, "score"));
    let messages = json!([{"role": "user", "content": "Go."}]).to_string();
    for (number, limit) in [(0, 2), (1, 0)] {
        let sql = format!("SELECT '{messages}' AS messages, score FROM sessions LIMIT {limit}");
        parquet_shard(&sandbox, number, &sql);
    }
    assert_like(&sandbox.json("stats in"), json!({"groups/0/sessions": 2, "incomplete": []}));
}

#[test]
fn rows_without_messages_hide_neither_their_shard_nor_the_rows_after_them() {
    let sandbox = Sandbox::new();
    sandbox.write("rows.jsonl", numbered_rows(0..300, "score"));
    let messages = json!([{"role": "user", "content": "Go."}]).to_string();
    for (number, blank) in [(0, 299), (1, 300)] {
        let cell = format!("CASE WHEN row_number() OVER (ORDER BY session_id) > {blank} THEN '{messages}' END");
        let sql = format!("SELECT {cell} AS messages, score FROM sessions ORDER BY session_id");
        parquet_shard(&sandbox, number, &sql);
    }
    assert_like(&sandbox.json("filter in --where messages=1"), json!({"sessions": 600, "passed": 1, "incomplete": []}));

    std::fs::rename(sandbox.path("in/train-00001-of-00002.parquet"), sandbox.path("alone.parquet")).unwrap();
    sandbox.run("filter alone.parquet").says(1, &["not a capture"]);
    assert_eq!(sandbox.json("filter alone.parquet --read-as chat")["sessions"], 300);
}
