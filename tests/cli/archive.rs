use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::archive::{files_in, rows_in};
use crate::support::swarm::passing;
use crate::support::*;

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
    let export = || sandbox.json("export in --out in/archive");
    sandbox.lines("in/a.jsonl", &passing("a")).lines("in/b.jsonl", &passing("b")[..1]);
    assert_like(&export(), json!({"files_read": 2, "sessions_added": 2, "sessions_updated": 0, "sessions": 2}));
    let before = sandbox.tree("in/archive");
    assert_like(&export(), json!({"files_read": 0, "sessions_added": 0, "sessions_updated": 0, "sessions": 2}));
    assert_eq!(sandbox.tree("in/archive"), before);
    sandbox.lines("in/b.jsonl", &passing("b")).lines("in/c.jsonl", &passing("c"));
    assert_like(&export(), json!({"files_read": 2, "sessions_added": 1, "sessions_updated": 1, "sessions": 3}));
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
    let newer = with(sandbox.read_json("archive/manifest.json"), json!({"format_version": 99}));
    sandbox.write("archive/manifest.json", newer.to_string());
    for command in ["audit archive", "verify archive", "export @audit102 --out archive"] {
        sandbox.run(command).says(1, &["format version 99", "upgrade"]);
    }
    fs::remove_file(sandbox.path("archive/manifest.json")).unwrap();
    sandbox.run("export @audit102 --out archive").says(1, &["manifest.json is missing"]);
}

#[test]
fn damage_shows_in_a_file_that_has_only_a_sha256_and_verify_checks_both_digests() {
    let sandbox = Sandbox::new();
    sandbox.lines("a.jsonl", &passing("a")).ok("export a.jsonl --out archive");
    let (part, sound) = (files_in(&sandbox, "archive/events").remove(0), sandbox.read_json("archive/manifest.json"));
    let mut bytes = fs::read(sandbox.path(&part)).unwrap();
    let entry = &sound["parts"][0]["events"];
    assert_eq!(entry["xxh3"], format!("{:032x}", xxhash_rust::xxh3::xxh3_128(&bytes)));
    let with_digest = |key: &str, digest: serde_json::Value| {
        let mut manifest = sound.clone();
        manifest["parts"][0]["events"][key] = digest;
        sandbox.write("archive/manifest.json", manifest.to_string());
    };
    // A file is named by the start of its SHA-256.
    let other_sha256 = format!("{:0<64}", &entry["sha256"].as_str().unwrap()[..20]);
    for (key, digest) in [("sha256", other_sha256), ("xxh3", "0".repeat(32))] {
        with_digest(key, digest.into());
        sandbox.run("verify archive").says(1, &[&part]);
    }
    with_digest("xxh3", json!(null));
    sandbox.ok("show a archive");
    bytes[10] ^= 1;
    sandbox.write(&part, bytes).run("show a archive").says(1, &[&part, "digest"]);
}

#[test]
fn a_manifest_cannot_name_a_file_outside_its_archive() {
    let sandbox = Sandbox::new();
    sandbox.lines("a.jsonl", &passing("a")).ok("export a.jsonl --out theirs/archive");
    let part = fs::read(sandbox.path(&files_in(&sandbox, "theirs/archive/events")[0])).unwrap();
    sandbox.write("theirs/victim", part).write("mine/victim", "mine");
    for path in ["../victim", "events/../../victim", sandbox.path("theirs/victim").to_str().unwrap()] {
        let mut manifest = sandbox.read_json("theirs/archive/manifest.json");
        manifest["parts"][0]["events"]["path"] = path.into();
        sandbox.write("theirs/archive/manifest.json", manifest.to_string());
        for command in ["export theirs/archive --out mine/archive", "audit theirs/archive", "verify theirs/archive"] {
            sandbox.run(command).says(1, &["damaged", path]);
        }
    }
    assert_eq!(sandbox.read("mine/victim"), "mine");
}

#[test]
fn a_killed_runs_scratch_folder_goes_with_the_next_run_and_a_live_ones_stays() {
    let sandbox = Sandbox::new();
    sandbox.write("tmp/.sessift-mine/notes", "mine");
    let in_tmp = |line: &str| {
        let mut command = sandbox.command(line);
        command.env("TMPDIR", sandbox.path("tmp"));
        command
    };
    // It waits for its standard input, which it spools.
    let mut waiting = in_tmp("audit -").stdin(std::process::Stdio::piped()).spawn().unwrap();
    while !sandbox.tree("tmp").keys().any(|name| name.ends_with("stream-0")) {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    let folders_after_a_run = || {
        finish(&mut in_tmp("audit @swarm-tools/sessions")).says(0, &[]);
        fs::read_dir(sandbox.path("tmp")).unwrap().count()
    };
    assert_eq!(folders_after_a_run(), 2);
    waiting.kill().unwrap();
    waiting.wait().unwrap();
    assert_eq!(folders_after_a_run(), 1);
    assert_eq!(sandbox.read("tmp/.sessift-mine/notes"), "mine");
}
