use std::collections::BTreeMap;

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::polly::{ROOT, Store};
use crate::support::swarm::{passing, random_folder};
use crate::support::*;

#[test]
fn evalite_cases_hold_the_captured_lines_in_file_order() {
    let sandbox = Sandbox::new();
    let mut lines = passing("s");
    lines[0] = with(lines[0].clone(), json!({"timestamp": "2026-01-01T09:00:00+02:00", "extra": [1]}));
    lines[1].as_object_mut().unwrap().remove("payload");
    lines.push(with(lines[2].clone(), json!({"payload": null})));
    sandbox
        .lines("in/s.jsonl", &lines)
        .lines("in/short.jsonl", &passing("short")[..2])
        .ok("dataset in --to evalite --out d");
    let input = json!({"session_id": "s", "epic_id": "s-epic", "start_time": "2026-01-01T09:00:00+02:00", "end_time": at(60), "events": lines, "source": "swarm-tools"});
    assert_eq!(
        sandbox.read_json("d/cases.json"),
        json!([{"input": input, "expected": {"session_id": "s", "epic_id": "s-epic"}}])
    );
    assert_like(
        &sandbox.read_lines("d/excluded.jsonl"),
        json!([{"session_id": "short", "failed_rules": ["minEvents", "requireReview"]}]),
    );
    let manifest = sandbox.read_json("d/manifest.json");
    assert_like(&manifest, json!({"session_ids": ["s"], "filter/minEvents": 3, "cascade/0/dropped": 1}));
    assert_eq!(manifest["files"]["cases.json"]["sha256"], hex::encode(Sha256::digest(sandbox.read("d/cases.json"))));
}

#[test]
fn chat_pairs_each_call_with_its_result_and_counts_what_it_leaves_out() {
    let sandbox = Sandbox::new();
    Store::healthy(&sandbox).call(ROOT, "unanswered", json!({}));
    sandbox.ok("dataset polly.db @swarm-tools --profile all --to chat --out d");
    let worker = sandbox.read_lines("d/chat.jsonl")[1].clone();
    assert_eq!(
        pluck(&worker["messages"], "role"),
        json!(["user", "assistant", "tool", "assistant", "tool", "assistant"])
    );
    assert_eq!(
        worker["messages"][3]["tool_calls"],
        json!([{"id": "c#2", "type": "function", "function": {"name": "bash", "arguments": r#"{"command":"go test ./..."}"#}}])
    );
    assert_eq!(worker["messages"][4]["tool_call_id"], "c#2");
    let root = sandbox.read_lines("d/chat.jsonl")[0]["messages"].clone();
    assert_eq!(items(&root).last().unwrap()["tool_calls"][0]["function"]["name"], "unanswered");
    assert_like(
        &sandbox.read_json("d/manifest.json"),
        json!({"cases": 2, "left_out/0/reason": "no_messages", "left_out/0/count": 3}),
    );
}

#[test]
fn reasoning_and_credentials_stay_out_unless_asked_for() {
    let sandbox = Sandbox::new();
    let key = format!("sk-ant-{}", "x1".repeat(20));
    Store::healthy(&sandbox).shell(ROOT, &format!("export KEY={key}"), 0);
    for format in ["evalite", "inspect", "promptfoo", "chat"] {
        let written = |flags: &str| {
            sandbox.ok(&format!("dataset polly.db --unit family --to {format} --out d --force {flags}"));
            let text: String =
                sandbox.tree("d").values().map(|bytes| String::from_utf8_lossy(bytes).into_owned()).collect();
            json!([
                text.contains(&key),
                text.contains("private thought"),
                sandbox.read_json("d/manifest.json")["redaction"]["masked"]
            ])
        };
        assert_eq!(
            [written(""), written("--no-redact --reasoning")],
            [json!([false, false, 1]), json!([true, true, 0])],
            "{format}"
        );
    }
}

#[test]
fn captures_and_their_archive_give_the_same_bytes() {
    let sandbox = Sandbox::new();
    sandbox.ok("export @ --out archive");
    for format in sessift::DATASET_FORMATS.iter().map(|format| format.name()).filter(|name| *name != "preference") {
        for (inputs, out) in [("@", "a"), ("archive", "b")] {
            sandbox.ok(&format!(
                "dataset {inputs} --profile lenient --split x=0.5,y=0.5 --to {format} --out {out} --force"
            ));
        }
        // These two name the inputs.
        let [a, b] = ["a", "b"].map(|out| {
            let mut files = sandbox.tree(out);
            files.retain(|name, _| !name.ends_with("README.md") && !name.ends_with("manifest.json"));
            files
        });
        assert!(a == b, "{format}");
    }
}

#[test]
fn a_split_keeps_families_together_and_moves_nobody_when_sessions_are_added() {
    let sandbox = Sandbox::new();
    let splits = |swarms: usize| {
        random_folder(&sandbox, "in", 5, swarms);
        sandbox.ok("dataset in --profile all --to inspect --split train=0.8,test=0.2 --out d --force");
        let mut families: BTreeMap<String, &str> = BTreeMap::new();
        for split in ["train", "test"] {
            for family in items(&pluck(&sandbox.read_lines(&format!("d/{split}.jsonl")), "metadata/family_id")) {
                assert_eq!(*families.entry(family.to_string()).or_insert(split), split);
            }
        }
        families
    };
    let (before, after) = (splits(60), splits(200));
    assert!(before.iter().all(|(family, split)| after[family] == *split));
    let held_out = after.values().filter(|split| **split == "test").count() as f64 / after.len() as f64;
    assert!((0.12..0.28).contains(&held_out), "{held_out}");
    sandbox.run("dataset in --to chat --out e --split a=0.5,b=0.4").says(2, &["add up to"]);
}

#[test]
fn samples_follow_the_seed_and_the_strata() {
    let sandbox = Sandbox::new();
    let chosen = |flags: &str, key: &str| {
        sandbox.ok(&format!("dataset @audit102 --profile all --to inspect --out d --force {flags}"));
        pluck(&sandbox.read_lines("d/samples.jsonl"), key)
    };
    assert_eq!(chosen("--sample 9 --seed 1", "id"), chosen("--sample 9 --seed 1", "id"));
    assert_ne!(chosen("--sample 9 --seed 1", "id"), chosen("--sample 9 --seed 2", "id"));
    assert_eq!(items(&chosen("--limit 4", "id")).len(), 4);
    // Of 102 sessions, 10 are coordinators, 63 workers and 29 reviewers.
    let types = chosen("--sample 20 --stratify session_type", "metadata/session_type");
    assert_eq!(
        ["coordinator", "worker", "reviewer"].map(|kind| items(&types).iter().filter(|found| **found == kind).count()),
        [2, 12, 6]
    );
}

#[test]
fn only_a_dataset_is_replaced_and_only_by_a_whole_one() {
    let sandbox = Sandbox::new();
    sandbox
        .write("mine/manifest.json", "{}")
        .run("dataset @audit102 --to evalite --out mine --force")
        .says(1, &["not a sessift dataset"]);
    sandbox.ok("dataset @audit102 --to evalite --out d");
    let before = sandbox.tree("");
    sandbox.run("dataset @audit102 --to evalite --out d").says(1, &["--force"]);
    sandbox
        .run("dataset @audit102 --to evalite --out d --force --min-events 99")
        .says(1, &["minEvents drops the most (102)"]);
    sandbox.run("dataset @audit102 --to chat --out d --force").says(1, &["messages"]);
    assert!(sandbox.tree("") == before);
}

#[test]
fn replacing_a_dataset_never_deletes_an_input() {
    let sandbox = Sandbox::new();
    sandbox.ok("dataset @codex --profile all --to atif --out top/cases");
    let before = sandbox.tree("top");
    for inputs in ["top/cases", "top/cases/trajectories"] {
        sandbox
            .run(&format!("dataset {inputs} --profile all --to evalite --out top/cases --force"))
            .says(1, &["would delete the input"]);
    }
    let redirected = std::fs::File::open(sandbox.path("top/cases/excluded.jsonl")).unwrap();
    finish(sandbox.command("dataset - --to evalite --out top/cases --force").stdin(redirected))
        .says(1, &["would delete the input"]);
    assert!(sandbox.tree("top") == before);
}

#[test]
fn replacing_a_dataset_keeps_what_the_user_added_or_edited() {
    let sandbox = Sandbox::new();
    sandbox.ok("dataset @audit102 --profile all --to inspect --split a=0.5,b=0.5 --out d");
    let own = [("d/task.py", "# mine"), ("d/.git/HEAD", "main"), ("d/logs/1.eval", "paid"), ("d/p.toml", "seed = 1")];
    own.iter().for_each(|(name, text)| _ = sandbox.write(name, text));
    for _ in 0..2 {
        sandbox.run("dataset @audit102 --profile d/p.toml --to inspect --out d --force").says(0, &["task.py is kept"]);
        own.iter().for_each(|(name, text)| assert_eq!(sandbox.read(name), *text));
        assert_eq!(items(&sandbox.read_lines("d/samples.jsonl")).len(), 3);
        assert!(!sandbox.path("d/a.jsonl").exists());
    }
}

#[test]
fn work_that_a_new_dataset_cannot_keep_stops_it() {
    for (name, flags) in [
        ("README.md", "--to inspect --limit 1"),
        ("samples.jsonl", "--to inspect --split a=0.5,b=0.5"),
        ("cases.json", "--to evalite"),
        ("data", "--to huggingface"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.ok("dataset @audit102 --to inspect --out d");
        let before = sandbox.write(&format!("d/{name}"), "mine").tree("");
        sandbox.run(&format!("dataset @audit102 {flags} --out d --force")).says(1, &["your own work in", name]);
        assert!(sandbox.tree("") == before, "{name}");
    }
}

#[test]
fn a_manifest_cannot_have_a_file_outside_its_folder_removed() {
    let sandbox = Sandbox::new();
    let file = json!({"sha256": hex::encode(Sha256::digest("mine")), "bytes": 4});
    let manifest = json!({"format": "sessift-dataset", "files": {"../notes": file, "old/part": file, "gone": file}});
    sandbox.write("notes", "mine").write("d/old/part", "mine").write_json("d/manifest.json", &manifest);
    sandbox.ok("dataset @audit102 --to inspect --out d --force");
    assert!(sandbox.path("notes").exists() && !sandbox.path("d/old").exists());
}

#[test]
fn a_fresh_clone_takes_a_dataset() {
    let sandbox = Sandbox::new();
    sandbox.lines("in/s.jsonl", &passing("s")).write("d/.git/HEAD", "kept").write("d/.gitattributes", "");
    sandbox.ok("dataset in --to evalite --out d");
    assert_eq!(sandbox.read("d/.git/HEAD"), "kept");
    assert_eq!(sandbox.read_json("d/manifest.json")["session_ids"], json!(["s"]));
}

/// Only the sample's own records are read from captures, unless it has forks or copies.
#[test]
fn a_sample_of_captures_is_the_sample_of_their_archive() {
    for input in ["runs", "claude-code", "codex", "opencode", "polly"] {
        let sandbox = Sandbox::new();
        sandbox.ok(&format!("export @{input} --out archive"));
        for choice in ["--sample 2", "--limit 2 --unit family", "--sample 500 --mask-turns \"status = 'error'\""] {
            let rows = [format!("@{input}"), "archive".into()].map(|from| {
                sandbox.ok(&format!("dataset {from} --profile all {choice} --to chat --out rows --force"));
                [sandbox.read("rows/chat.jsonl"), sandbox.read("rows/excluded.jsonl")]
            });
            assert_eq!(rows[0], rows[1], "{input} {choice}");
        }
    }
}
