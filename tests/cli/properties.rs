//! Seeded properties that must hold for any input.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};
use sessift::{Corpus, Filter};

use crate::support::formats::{Attempt, FORMATS, Format, Run};
use crate::support::swarm::random_folder;
use crate::support::*;

fn mutate(bytes: &mut Vec<u8>, random: &mut Rng) {
    const SPLICES: [&[u8]; 10] =
        [b"\n", b"\"", b"}", b"\xff", b"null", b"\\ud83d", b"[", b"-9223372036854775808", b"1e999", b"\xc3\xa9"];
    for _ in 0..random.usize(1..6) {
        let at = random.usize(..bytes.len());
        let end = bytes.len().min(at + random.usize(..12));
        bytes.splice(at..end, SPLICES[random.usize(..SPLICES.len())].iter().copied());
        if bytes.is_empty() {
            bytes.push(b'x');
        }
    }
}

/// Replaces one value somewhere in a tree by one of another type, which keeps the JSON valid.
fn retype(value: &mut Value, random: &mut Rng) {
    let children: Vec<&mut Value> = match value {
        Value::Object(members) => members.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    };
    let Some(child) = random.choice(children) else { return };
    if (child.is_object() || child.is_array()) && random.u8(..4) > 0 {
        return retype(child, random);
    }
    *child = random
        .choice([
            json!(null),
            json!(i64::MAX),
            json!(i64::MIN),
            json!(""),
            json!("é"),
            json!([]),
            json!({}),
            json!(true),
        ])
        .unwrap();
}

fn sample_files() -> impl Iterator<Item = (std::path::PathBuf, Vec<u8>)> {
    let sources = ["swarm-tools", "claude-code", "codex", "opencode", "polly"];
    let files = sources
        .into_iter()
        .flat_map(|source| walkdir::WalkDir::new(samples().join(source)).sort_by_file_name())
        .map(Result::unwrap);
    files
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| (entry.path().to_owned(), std::fs::read(entry.path()).unwrap()))
}

#[test]
fn the_ledger_accounts_for_every_line_of_mutated_input() {
    let (sandbox, mut random, mut lines) = (Sandbox::new(), Rng::with_seed(1), 0);
    for (index, (_, original)) in sample_files().filter(|(path, _)| path.extension().unwrap() == "jsonl").enumerate() {
        for copy in 0..40 {
            let text = String::from_utf8(original.clone()).unwrap();
            let mut records: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
            records.iter_mut().for_each(|record| retype(record, &mut random));
            let mut rest = jsonl(&records).into_bytes();
            mutate(&mut rest, &mut random);
            // One sound line, so that the file is recognised.
            let bytes = [text.lines().next().unwrap().as_bytes(), b"\n", &rest].concat();
            lines += bytes.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()).count() as u64;
            sandbox.write(&format!("in/{index}-{copy}.jsonl"), bytes);
        }
    }
    let ledger = Corpus::open([sandbox.path("in")]).unwrap().ledger();
    assert_eq!([ledger.records, ledger.kept + ledger.duplicate + ledger.malformed + ledger.ignored], [lines; 2]);
    assert!(ledger.kept > 0 && ledger.duplicate > 0 && ledger.malformed > 0 && ledger.ignored > 0);
    let records = sandbox.table("query 'SELECT count(*) AS n FROM problems WHERE malformed' in", "n");
    assert_eq!(records, json!([ledger.malformed]));
}

#[test]
fn no_reader_panics_on_mutated_input() {
    let (sandbox, mut random) = (Sandbox::new(), Rng::with_seed(2));
    for (index, (path, original)) in sample_files().enumerate() {
        for copy in 0..20 {
            let mut bytes = original.clone();
            if path.extension().unwrap() == "db" {
                // In place, so that the pages stay where SQLite expects them.
                for _ in 0..copy * 20 {
                    bytes[random.usize(16..original.len())] = random.u8(..);
                }
            } else {
                mutate(&mut bytes, &mut random);
            }
            sandbox.write(&format!("in/{index}-{copy}"), bytes);
        }
    }
    for copy in 0..40 {
        let mut export: Value =
            serde_json::from_slice(&std::fs::read(samples().join("opencode/ses_listing.json")).unwrap()).unwrap();
        (0..3).for_each(|_| retype(&mut export["messages"], &mut random));
        sandbox
            .write(&format!("in/export{copy}.json"), export.to_string().replace("ses_listing", &format!("ses_{copy}")));
        sandbox.write(&format!("in/polly{copy}.db"), std::fs::read(samples().join("polly/polly.db")).unwrap());
        let store = rusqlite::Connection::open(sandbox.path(&format!("in/polly{copy}.db"))).unwrap();
        store.execute_batch("PRAGMA synchronous = OFF").unwrap();
        for (table, row) in
            ["messages", "swarm_records"].into_iter().flat_map(|table| (1..8).map(move |row| (table, row)))
        {
            let stored: Vec<u8> = store
                .query_row(&format!("SELECT payload_json FROM {table} WHERE rowid = {row}"), [], |row| row.get(0))
                .unwrap();
            let mut payload = serde_json::from_slice(&stored).unwrap();
            retype(&mut payload, &mut random);
            store
                .execute(&format!("UPDATE {table} SET payload_json = ? WHERE rowid = {row}"), [payload.to_string()])
                .unwrap();
        }
    }
    sandbox.ok("export in --out archive");
    assert_eq!(sandbox.json("audit archive"), sandbox.json("audit in"));
    for command in ["inspect", "sessions --scores", "dataset --profile all --to inspect --out cases"] {
        sandbox.ok(&format!("{command} archive"));
    }
}

#[test]
fn mutated_runs_panic_nowhere_and_an_archive_keeps_their_sound_attempts() {
    let (sandbox, mut random) = (Sandbox::new(), Rng::with_seed(3));
    let run_of = |id: String| Run { attempts: (0..3).map(|task| Attempt::new(task, &id, task == 0)).collect(), id };
    let copies =
        || FORMATS.into_iter().flat_map(|format| (0..8).map(move |copy| (format, format!("{format:?}-{copy}"))));
    copies().for_each(|(format, id)| _ = format.write(&sandbox, &format!("in/{id}"), &run_of(id)));
    sandbox.ok("export in --out earlier");
    for (format, id) in copies() {
        for (name, text) in format.files(&run_of(id.clone())) {
            let mut records: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
            records.iter_mut().for_each(|record| retype(record, &mut random));
            let mut bytes = jsonl(&records).into_bytes();
            if random.bool() {
                mutate(&mut bytes, &mut random);
            }
            sandbox.write(&format!("in/{id}/{name}"), bytes);
        }
    }
    sessions_both_ways(&sandbox);
    let ledger = Corpus::open([sandbox.path("in")]).unwrap().ledger();
    assert_eq!(ledger.records, ledger.kept + ledger.duplicate + ledger.malformed + ledger.ignored);
    assert!(ledger.kept > 0 && ledger.malformed > 0);
    for command in ["stats --by run", "inspect", "dataset --profile all --to trl --out cases"] {
        sandbox.ok(&format!("{command} archive"));
    }
    // A harness's own id makes whatever has an attempt's key its later edition. No other run loses one to damage.
    sandbox.ok("export in --out earlier");
    let said = "SELECT DISTINCT text, first_prompt FROM events JOIN sessions USING (source, session_id)";
    let said = sandbox.table(&format!("query '{said}' earlier"), "text first_prompt");
    for (_, id) in copies().filter(|(format, _)| ![Format::Harbor, Format::Inspect].contains(format)) {
        let is_kept = |attempt: &Attempt| items(&said).contains(&json!([format!("{id}, step 0"), attempt.prompt()]));
        assert!(run_of(id.clone()).attempts.iter().all(is_kept), "{id}");
    }
}

#[test]
fn cascade_counts_equal_the_verdicts_and_relaxing_drops_nobody() {
    for seed in 0..3 {
        let sandbox = Sandbox::new();
        random_folder(&sandbox, "in", seed, 25);
        let strict = format!("in --exclude-worker-only --min-events {} --where 'violations = 0'", seed + 2);
        let rows = sandbox.json(&format!("sessions {strict}"));
        let count = |test: &dyn Fn(&[Value]) -> bool| {
            items(&rows).iter().filter(|row| test(items(&row["failed_rules"]))).count()
        };
        let mut entered = items(&rows).len();
        for step in items(&sandbox.json(&format!("audit {strict}"))["cascade"]) {
            let rule = &step["rule"];
            let dropped = count(&|failed| failed.first() == Some(rule));
            let expected = json!({
                "entered": entered,
                "dropped": dropped,
                "remaining": entered - dropped,
                "fails_alone": count(&|failed| failed.contains(rule)),
                "passed_without": count(&|failed| failed.iter().all(|other| other == rule)),
            });
            assert_like(step, expected);
            entered -= dropped;
        }
        let passing = |flags: &str| {
            items(&sandbox.table(&format!("sessions --passed {flags}"), "session_id"))
                .iter()
                .map(Value::to_string)
                .collect::<BTreeSet<_>>()
        };
        let kept = passing(&strict);
        for relaxed in [
            format!("{strict} --require-review=false"),
            format!("{strict} --require-worker-spawn=false"),
            "in --min-events 1".into(),
        ] {
            assert!(kept.is_subset(&passing(&relaxed)), "{relaxed}");
        }
    }
}

#[test]
fn each_sweep_cell_equals_a_separate_audit() {
    let sandbox = Sandbox::new();
    random_folder(&sandbox, "in", 11, 30);
    let corpus = Corpus::open([sandbox.path("in")]).unwrap();
    for unit in ["session", "family"] {
        let scope = format!("in --unit {unit} --where 'violations < 2'");
        for cell in items(&sandbox.json(&format!("sweep {scope} --range 1,5"))["grid"]) {
            let flags = format!(
                "--min-events {} --require-worker-spawn={} --require-review={} --exclude-worker-only={}",
                cell["minEvents"], cell["requireWorkerSpawn"], cell["requireReview"], cell["isCoordinatorSession"]
            );
            assert_eq!(sandbox.json(&format!("audit {scope} {flags}"))["passed"], cell["passed"], "{flags}");
        }
    }
    for cell in items(&sandbox.json("sweep in")["grid"]).iter().step_by(8) {
        let filter = Filter::profile("all").unwrap().min_events(cell["minEvents"].as_u64().unwrap() as u32);
        assert_eq!(corpus.judge(&filter).unwrap().passed().unwrap(), cell["passed"]);
    }
}

#[test]
fn file_order_thread_count_and_time_zone_change_no_byte() {
    let sandbox = Sandbox::new();
    random_folder(&sandbox, "a", 3, 20);
    random_folder(&sandbox, "b", 3, 30);
    // Large enough to be cut into several shards.
    for index in 0..3 {
        sandbox.lines(
            &format!("a/big{index}"),
            &[swarm::line("big", index, "prompt_generated", "e", json!({"p": "x".repeat(1 << 20)}))],
        );
    }
    let outputs = [("a b @", "1", "UTC"), ("@ b a", "4", "Asia/Tokyo")].map(|(inputs, threads, zone)| {
        let run = |command: &str| {
            let environment = [("RAYON_NUM_THREADS", threads), ("POLARS_MAX_THREADS", threads), ("TZ", zone)];
            finish(sandbox.command(&format!("{command} {inputs}")).envs(environment)).says(0, &[]).out.clone()
        };
        run(&format!("export --out archive{threads}"));
        run(&format!("dataset --unit family --to huggingface --out cases{threads}"));
        let printed =
            ["audit --by day --scores --format html", "sessions --format csv", "inspect --format json"].map(run);
        (printed, sandbox.tree(&format!("archive{threads}")), sandbox.tree(&format!("cases{threads}")))
    });
    assert!(outputs[0] == outputs[1]);
}
