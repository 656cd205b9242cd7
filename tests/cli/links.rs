//! Files that are links, as in Hugging Face's cache, read as the plain ones do.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::runs::{numbered_rows, sessions_and_scores};
use crate::support::swarm::passing;
use crate::support::*;

/// Makes a file a relative link to a blob in `cache/blobs`, which is named by its content.
fn write_linked(sandbox: &Sandbox, name: &str, bytes: &[u8]) {
    let blob = format!("blobs/{:032x}", xxhash_rust::xxh3::xxh3_128(bytes));
    sandbox.write(&format!("cache/{blob}"), bytes);
    let link = sandbox.path(&format!("cache/{name}"));
    fs::create_dir_all(link.parent().unwrap()).unwrap();
    let _ = fs::remove_file(&link);
    symlink("../".repeat(name.matches('/').count()) + &blob, link).unwrap();
}

fn sessions(sandbox: &Sandbox, input: &str) -> Value {
    let columns = "source, session_id, name, parent_id, run, task, score, events";
    sandbox.json(&format!("query 'SELECT {columns} FROM sessions ORDER BY source, session_id' {input}"))
}

#[test]
fn every_source_reads_the_same_from_a_cache_of_blobs() {
    let sandbox = Sandbox::new();
    sandbox.copy(&fixture("run-sources"), "plain/main/runs");
    for source in ["claude-code", "codex", "opencode", "polly", "swarm-tools"] {
        sandbox.copy(&samples().join(source), &format!("plain/main/{source}"));
    }
    for (name, bytes) in sandbox.tree("plain") {
        write_linked(&sandbox, &format!("snapshots/{}", name.display()), &bytes);
    }
    let mut tar = tar::Builder::new(Vec::new());
    tar.follow_symlinks(false);
    tar.append_dir_all("cache", sandbox.path("cache")).unwrap();
    sandbox.write("cache.tar", tar.into_inner().unwrap());

    let (expected, counts) = (sessions(&sandbox, "plain"), ledger(&sandbox, "plain"));
    for input in ["cache.tar", "cache", "cache/snapshots/main"] {
        assert_eq!(sessions(&sandbox, input), expected, "{input}");
        assert_eq!(ledger(&sandbox, input), counts, "{input}");
    }
    for file in ["runs/swe-agent/better/shop__shop-1.traj", "runs/harbor/job/cart__worse/result.json"] {
        let [plain, linked] = ["plain", "cache/snapshots"].map(|top| sessions(&sandbox, &format!("{top}/main/{file}")));
        assert_eq!(linked, plain);
    }
}

#[test]
fn a_file_that_is_reached_twice_counts_once_and_under_its_own_name() {
    let sandbox = Sandbox::new();
    sandbox.write("in/third/rows.jsonl", numbered_rows(0..2, "score")).lines("elsewhere/s.jsonl", &passing("s"));
    for (target, link) in [
        ("third", "in/latest"),
        ("third/rows.jsonl", "in/best.jsonl"),
        ("../elsewhere", "in/more"),
        ("../elsewhere", "in/same"),
        ("../elsewhere/s.jsonl", "in/s.jsonl"),
        ("../in", "elsewhere/back"),
    ] {
        symlink(target, sandbox.path(link)).unwrap();
    }
    assert_like(&ledger(&sandbox, "in in/best.jsonl"), json!({"records": 5, "duplicate": 0}));
    assert_eq!(runs::columns(&sandbox, "run"), json!(["rows", "rows", null]));
}

#[test]
fn an_export_follows_a_link_in_a_trial_to_another_blob() {
    let sandbox = Sandbox::new();
    let result = |reward: u8| json!({"task_name": "t", "trial_name": "t__a", "verifier_result": {"rewards": {"reward": reward}}});
    for reward in [0, 1] {
        write_linked(&sandbox, "job/t__a/result.json", result(reward).to_string().as_bytes());
        sandbox.ok("export cache/job --out archive");
        assert_eq!(sandbox.table("query 'SELECT score FROM sessions' archive", "score"), json!([f64::from(reward)]));
    }
    assert_eq!(sandbox.json("export cache/job --out archive --prune")["files_read"], 0);
}

#[test]
fn a_reading_under_the_name_of_a_blob_gives_way_to_that_of_its_link() {
    let sandbox = Sandbox::new();
    write_linked(&sandbox, "main/rows.jsonl", numbered_rows(0..3, "score").as_bytes());
    sandbox.ok("export cache/blobs --out archive");
    sandbox.ok("export cache/main --out archive");
    assert_eq!(sessions_and_scores(&sandbox, "archive"), json!([3, 3]));
    assert_eq!(sandbox.json("audit archive"), sandbox.json("audit cache/main"));
}
