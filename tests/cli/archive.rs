use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::swarm::{line, passing};
use crate::support::*;

fn files_in(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    sandbox.tree(folder).keys().map(|name| format!("{folder}/{}", name.display())).collect()
}

/// What another engine would count through the plain globs.
fn rows_in(sandbox: &Sandbox, folder: &str) -> i64 {
    use parquet::file::reader::{FileReader, SerializedFileReader};
    let rows = |name: String| {
        SerializedFileReader::new(fs::File::open(sandbox.path(&name)).unwrap())
            .unwrap()
            .metadata()
            .file_metadata()
            .num_rows()
    };
    files_in(sandbox, folder).into_iter().map(rows).sum()
}

#[test]
fn every_command_gives_the_same_answers_on_an_archive() {
    let sandbox = Sandbox::new();
    sandbox.write("torn.jsonl", jsonl(&passing("torn")) + "{").ok("export @ torn.jsonl --out archive");
    assert_eq!(fs::metadata(sandbox.path("archive")).unwrap().permissions().mode() & 0o777, 0o700);
    sandbox.ok("export archive --out copy");
    for command in [
        "audit --unit family --scores",
        "sessions --infer-reviews",
        "explain torn",
        "sweep",
        "inspect",
        "show fix-login",
        "query 'SELECT * FROM problems'",
    ] {
        let expected = sandbox.json(&format!("{command} @ torn.jsonl"));
        assert_eq!(sandbox.json(&format!("{command} archive")), expected, "{command}");
        assert_eq!(sandbox.json(&format!("{command} copy")), expected, "{command}");
    }
    assert_eq!(sandbox.json("sessions archive copy"), sandbox.json("sessions archive"));
}

#[test]
fn a_folder_that_is_not_an_archive_is_never_touched() {
    let sandbox = Sandbox::new();
    sandbox.write("mine/manifest.json", "{}").write("mine/events/keep.parquet", "mine");
    let before = sandbox.tree("mine");
    sandbox.run("export @audit102 --out mine").says(1, &["not a sessift archive"]);
    sandbox.run("forget x --archive mine").says(1, &["not a sessift archive"]);
    assert_eq!(sandbox.tree("mine"), before);
}

#[test]
fn a_second_export_reads_only_what_changed_even_from_inside_its_input() {
    let sandbox = Sandbox::new();
    let export =
        || pluck(&sandbox.json("export in --out in/archive"), "files_read sessions_added sessions_updated sessions");
    sandbox.lines("in/a.jsonl", &passing("a")).lines("in/b.jsonl", &passing("b")[..1]);
    assert_eq!(export(), json!([2, 2, 0, 2]));
    let before = sandbox.tree("in/archive");
    assert_eq!(export(), json!([0, 0, 0, 2]));
    assert_eq!(sandbox.tree("in/archive"), before);
    sandbox.lines("in/b.jsonl", &passing("b")).lines("in/c.jsonl", &passing("c"));
    assert_eq!(export(), json!([2, 1, 1, 3]));
}

/// The model: each file's last version of each session it ever held, merged by the larger count per event.
#[test]
fn any_sequence_of_changes_equals_a_simple_model() {
    for seed in 0..3 {
        let (sandbox, mut random) = (Sandbox::new(), Rng::with_seed(seed));
        let mut disk: BTreeMap<u8, Vec<(u8, i64)>> = BTreeMap::new();
        let mut model: BTreeMap<(u8, u8), Vec<i64>> = BTreeMap::new();
        let mut forgotten = Vec::new();
        sandbox.lines("in/anchor.jsonl", &passing("z"));
        for round in 0..14 {
            for change in 0..random.u64(1..4) {
                let file = random.u8(..4);
                let path = format!("in/{file}.jsonl");
                let action = random.u8(..4);
                let kept = disk.remove(&file).filter(|_| action > 1).unwrap_or_default();
                let _ = fs::remove_file(sandbox.path(&path));
                if action > 0 {
                    let events =
                        [kept, (0..random.u8(1..4)).map(|_| (random.u8(..4), random.i64(0..3))).collect()].concat();
                    let lines: Vec<Value> = events
                        .iter()
                        .map(|(session, second)| {
                            line(&format!("s{session}"), *second, "worker_spawned", "e", json!({}))
                        })
                        .collect();
                    sandbox.lines(&path, &lines);
                    let modified = std::time::UNIX_EPOCH + std::time::Duration::from_secs(round * 10 + change);
                    fs::File::open(sandbox.path(&path)).unwrap().set_modified(modified).unwrap();
                    disk.insert(file, events);
                }
            }
            let prune = random.u8(..4) == 0;
            model.retain(|(file, session), _| {
                !prune && disk.get(file).is_none_or(|events| events.iter().all(|event| event.0 != *session))
            });
            for (file, events) in &disk {
                events.iter().for_each(|(session, second)| model.entry((*file, *session)).or_default().push(*second));
            }
            sandbox.ok(&format!("export in --out archive {}", if prune { "--prune" } else { "" }));
            if let Some((_, session)) = model.keys().next().filter(|_| round == 8) {
                sandbox.ok(&format!("forget s{session} --archive archive"));
                forgotten.push(*session);
            }
            model.retain(|(_, session), _| !forgotten.contains(session));

            let mut expected: BTreeMap<String, usize> = BTreeMap::from([("z".into(), 3)]);
            for (session, second) in itertools::iproduct!(0..4, 0..3) {
                let counts = model
                    .iter()
                    .filter(|(key, _)| key.1 == session)
                    .map(|(_, events)| events.iter().filter(|event| **event == second).count());
                counts.max().into_iter().for_each(|most| *expected.entry(format!("s{session}")).or_default() += most);
            }
            assert_eq!(
                sandbox.table("sessions archive", "session_id events"),
                json!(expected.iter().collect::<Vec<_>>()),
                "seed {seed}, round {round}"
            );
            assert_eq!(rows_in(&sandbox, "archive/events"), expected.values().sum::<usize>() as i64);
            assert_eq!(rows_in(&sandbox, "archive/sessions"), expected.len() as i64);
        }
    }
}

#[test]
fn small_parts_are_merged() {
    let sandbox = Sandbox::new();
    for hour in 0..12 {
        sandbox.lines(&format!("in/{hour}.jsonl"), &passing(&format!("s{hour}"))).ok("export in --out archive");
        assert!(files_in(&sandbox, "archive/events").len() <= 4);
    }
    assert_eq!(sandbox.json("audit archive"), sandbox.json("audit in"));
}

#[test]
fn a_forgotten_session_leaves_every_table_and_stays_out() {
    let sandbox = Sandbox::new();
    let secret = jsonl(&passing("secret")) + "{torn";
    sandbox.write("in/a.jsonl", &secret).write("in/b.jsonl", &secret).ok("export in --out archive");
    sandbox.ok("forget secret --archive archive");
    sandbox.write("in/c.jsonl", &secret).ok("export in --out archive");
    for table in ["events", "sessions", "problems", "duplicates", "kinds"] {
        assert_eq!(rows_in(&sandbox, &format!("archive/{table}")), 0, "{table}");
    }
    assert!(!sandbox.read("archive/manifest.json").contains("secret"));
}

#[test]
fn a_store_that_cannot_be_read_today_does_not_replace_what_was_archived() {
    let sandbox = Sandbox::new();
    let store = fs::read(samples().join("polly/polly.db")).unwrap();
    let before = sandbox.write("polly.db", &store).json("sessions polly.db");
    sandbox.ok("export polly.db --out archive");
    sandbox.write("polly.db", &store[..5000]).run("export polly.db --out archive --prune").says(0, &["polly.db"]);
    assert_eq!(sandbox.json("sessions archive"), before);
}

#[cfg(debug_assertions)]
#[test]
fn death_or_a_failed_write_at_any_step_leaves_the_old_archive_or_the_new() {
    for (fault, is_first) in
        itertools::iproduct!(["SESSIFT_TEST_DIE_AT_STEP", "SESSIFT_TEST_FAIL_AT_STEP"], [false, true])
    {
        let mut outcomes = std::collections::BTreeSet::new();
        for step in 0.. {
            let sandbox = Sandbox::new();
            if !is_first {
                sandbox.lines("in/a.jsonl", &passing("a")[..1]).ok("export in --out archive");
            }
            sandbox.lines("in/a.jsonl", &passing("a"));
            let run = finish(sandbox.command("export in --out archive").env(fault, step.to_string()));
            if run.code == 0 {
                break;
            }
            let events = sandbox
                .path("archive/manifest.json")
                .exists()
                .then(|| sandbox.json("query 'SELECT seq FROM events' archive"));
            outcomes.insert(events.map_or(0, |events| items(&events).len()));
            sandbox.ok("export in --out archive");
            assert_eq!(
                [rows_in(&sandbox, "archive/events"), rows_in(&sandbox, "archive/sessions")],
                [3, 1],
                "{fault} {step}"
            );
            assert_eq!(sandbox.tree("archive").len(), 7, "five tables, the manifest and the lock");
        }
        assert_eq!(Vec::from_iter(outcomes), [usize::from(!is_first), 3], "{fault}");
    }
}

#[test]
fn a_second_writer_is_refused_and_a_reader_keeps_its_version() {
    let sandbox = Sandbox::new();
    sandbox.lines("in/a.jsonl", &passing("a")[..1]).ok("export in --out archive");
    let (old_manifest, old_parts) = (sandbox.read("archive/manifest.json"), files_in(&sandbox, "archive/events"));
    // What a command holds while it reads events.
    let reader = fs::File::open(sandbox.path("archive/manifest.json")).unwrap();
    reader.lock_shared().unwrap();
    let mut writer = sandbox
        .lines("in/a.jsonl", &passing("a"))
        .command("export in --out archive")
        .stdout(std::process::Stdio::null())
        .spawn()
        .unwrap();
    while sandbox.read("archive/manifest.json") == old_manifest {
        assert!(writer.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    sandbox.run("export in --out archive").says(1, &["another sessift is writing"]);
    assert_eq!(sandbox.json("audit archive")["events"], 3);
    assert!(sandbox.path(&old_parts[0]).exists());
    drop(reader);
    assert!(writer.wait().unwrap().success() && !sandbox.path(&old_parts[0]).exists());
}

#[test]
fn damage_is_an_error_that_names_the_part() {
    let sandbox = Sandbox::new();
    sandbox.ok("export @audit102 --out archive");
    assert_has(&sandbox.ok("verify archive"), &["whole"]);
    for (table, command) in [("events", "query event-types"), ("sessions", "audit"), ("kinds", "audit")] {
        let part = files_in(&sandbox, &format!("archive/{table}")).remove(0);
        let sound = fs::read(sandbox.path(&part)).unwrap();
        let mut flipped = sound.clone();
        flipped[sound.len() / 2] ^= 1;
        for damaged in [Some(&flipped[..]), Some(&sound[1..]), None] {
            damaged
                .map_or_else(|| fs::remove_file(sandbox.path(&part)), |bytes| fs::write(sandbox.path(&part), bytes))
                .unwrap();
            sandbox.run("verify archive").says(1, &[&part]);
            sandbox.run(&format!("{command} archive")).says(1, &[&part]);
        }
        sandbox.write(&part, sound);
    }
    let newer = with(sandbox.read_json("archive/manifest.json"), json!({"format_version": 2}));
    sandbox.write("archive/manifest.json", newer.to_string());
    for command in ["audit archive", "verify archive", "export @audit102 --out archive"] {
        sandbox.run(command).says(1, &["format version 2", "upgrade"]);
    }
    fs::remove_file(sandbox.path("archive/manifest.json")).unwrap();
    sandbox.run("export @audit102 --out archive").says(1, &["manifest.json is missing"]);
}

/// `tests/archive-v1` was written by the first release from the five small samples and a torn line. Never rewrite it.
#[test]
fn an_archive_of_format_version_1_opens_whole() {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(samples().join("../tests/archive-v1"), sandbox.path("fixture")).unwrap();
    for (name, bytes) in sandbox.tree("fixture/") {
        sandbox.write(&format!("v1/{}", name.display()), bytes);
    }
    let manifest = sandbox.read_json("v1/manifest.json");
    assert_eq!(manifest["format_version"], 1);
    let expected = json!([
        ["claude-code", 3, 200],
        ["claude-code", 0, 50],
        ["codex", 1, 70],
        ["opencode", 1, 40],
        ["polly", 2, 120],
        ["polly", 2, 120],
        ["swarm-tools", null, null],
        ["swarm-tools", null, null],
        ["swarm-tools", null, null]
    ]);
    let events = rows_in(&sandbox, "v1/events");
    sandbox.ok("verify v1");
    assert_eq!(sandbox.table("sessions v1", "source tool_calls output_tokens"), expected);
    assert_eq!(items(&sandbox.json("query 'SELECT * FROM events' v1")).len() as i64, events);
    assert_eq!(pluck(&sandbox.json("audit v1"), "events ledger/duplicate ledger/malformed"), json!([events, 2, 1]));
    assert_eq!(items(&sandbox.json("inspect v1")["findings"]).len(), 4);
    sandbox.lines("new.jsonl", &passing("new")).ok("export new.jsonl --out v1");
    assert_eq!(pluck(&sandbox.json("audit v1"), "sessions events ledger/duplicate"), json!([10, events + 3, 2]));
}
