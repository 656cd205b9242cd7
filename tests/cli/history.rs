//! An archive only loses what it is told to lose, and otherwise equals a fresh export, whatever its history.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;

use fastrand::Rng;
use serde_json::{Value, json};
use sessift::{Corpus, ExportOptions, ForgetOptions};

use crate::support::archive::*;
use crate::support::packing::{gzip, zst};
use crate::support::polly::Store;
use crate::support::swarm::{line, passing};
use crate::support::*;

fn spawn(session: &str, second: i64) -> Value {
    line(session, second, "worker_spawned", "e", json!({}))
}

fn spawns(session: &str, seconds: std::ops::Range<i64>) -> String {
    jsonl(&seconds.map(|second| spawn(session, second)).collect::<Vec<_>>())
}

fn thread(number: u8) -> String {
    format!("019b0000-00{number:02}-7000-8000-000000000000")
}

fn rollout_name(number: u8) -> String {
    format!("rollout-2026-01-01T00-00-00-{}.jsonl", thread(number))
}

/// A Codex thread with these turns. Those of a fork that are numbered below it are its parent's.
fn rollout(number: u8, parent: Option<u8>, turns: &[u8]) -> String {
    let record = |kind: &str, payload: Value| json!({"timestamp": at(0), "type": kind, "payload": payload});
    let mut records = vec![record("session_meta", json!({"id": thread(number), "forked_from_id": parent.map(thread)}))];
    for turn in turns {
        records.push(record("event_msg", json!({"type": "task_started", "turn_id": thread(*turn)})));
        records.push(record("event_msg", json!({"type": "user_message", "message": format!("turn {turn}")})));
    }
    jsonl(&records)
}

#[track_caller]
fn assert_equals_fresh(sandbox: &Sandbox, archive: &str, captures: &str) {
    for command in
        ["audit", "query 'SELECT * FROM events ORDER BY source, session_id, seq'", "query 'SELECT * FROM problems'"]
    {
        assert_eq!(
            sandbox.json(&format!("{command} {archive}")),
            sandbox.json(&format!("{command} {captures}")),
            "{command}"
        );
    }
}

#[test]
fn a_restarted_or_cut_file_never_shrinks_the_archive_and_a_restored_one_heals_it() {
    let sandbox = Sandbox::new();
    let whole = zst(spawns("s", 0..3000).as_bytes());
    let events_after = |content: &[u8]| {
        sandbox.write("in/s.jsonl.zst", content).ok("export in --out archive --prune --force");
        rows_in(&sandbox, "archive/events")
    };
    assert_eq!(events_after(&whole), 3000);
    assert_eq!(events_after(&whole[..whole.len() / 2]), 3000);
    assert_eq!(events_after(b""), 3000);
    assert_eq!(events_after(&zst(spawns("s", 3000..3001).as_bytes())), 3001);
    assert_eq!(events_after(&zst(spawns("s", 3000..3002).as_bytes())), 3002);
    assert_eq!(events_after(&zst(spawns("s", 0..3002).as_bytes())), 3002);
    assert_eq!(ledger(&sandbox, "archive"), ledger(&sandbox, "in"));
}

#[test]
fn a_store_that_loses_rows_does_not_take_them_from_the_archive() {
    let sandbox = Sandbox::new();
    let store = Store::healthy(&sandbox);
    let expected = sandbox.json("sessions polly.db");
    sandbox.ok("export polly.db --out archive");
    store.sql("DELETE FROM messages WHERE sequence > 0; UPDATE sessions SET updated_ns = updated_ns + 1");
    sandbox.ok("export polly.db --out archive --prune");
    assert_eq!(sandbox.json("sessions archive"), expected);
}

#[test]
fn a_row_that_a_store_has_swapped_for_another_is_kept_out_of_view() {
    let sandbox = Sandbox::new();
    let store = Store::healthy(&sandbox);
    store.mail("first", json!({"text": "CANARY"}));
    sandbox.ok("export polly.db --out archive");
    store.sql("DELETE FROM swarm_records WHERE id = 'first'").mail("second", json!({"text": "LATER"}));
    sandbox.ok("export polly.db --out archive");
    assert_has(&contents(&sandbox, "archive/duplicates"), &["CANARY"]);
    assert_has(&contents(&sandbox, "archive/events"), &["LATER"]);
}

#[test]
fn a_line_that_is_spoilt_by_what_is_appended_stays_and_so_does_a_renamed_files_earlier_history() {
    let sandbox = Sandbox::new();
    sandbox.write("in/s.jsonl", spawns("s", 0..2).trim_end()).ok("export in --out archive");
    sandbox
        .write("in/s.jsonl", spawns("s", 0..2).trim_end().to_owned() + &spawns("s", 2..3))
        .ok("export in --out archive");
    assert_eq!(rows_in(&sandbox, "archive/events"), 2);
    fs::rename(sandbox.path("in/s.jsonl"), sandbox.path("in/renamed.jsonl")).unwrap();
    sandbox.ok("export in --out archive --prune");
    assert_eq!(rows_in(&sandbox, "archive/events"), 2);
}

#[test]
fn moved_captures_leave_one_copy_at_the_new_path_without_the_torn_line() {
    let sandbox = Sandbox::new();
    let text = spawns("torn", 0..3);
    sandbox
        .copy(&samples().join("polly"), "in")
        .copy(&samples().join("codex"), "in")
        .copy(&samples().join("opencode"), "in");
    sandbox
        .write("in/torn.jsonl", &text[..text.len() - 9])
        .write("in/begun.jsonl", "{\"sess")
        .ok("export in --out archive");
    fs::rename(sandbox.path("in"), sandbox.path("moved")).unwrap();
    sandbox
        .write("moved/torn.jsonl", text)
        .write("moved/begun.jsonl", spawns("begun", 0..1))
        .ok("export moved --out archive");
    assert_equals_fresh(&sandbox, "archive", "moved");

    sandbox.copy(&sandbox.path("moved"), "copied").ok("export copied --out archive");
    fs::remove_dir_all(sandbox.path("moved")).unwrap();
    sandbox.ok("export copied --out archive");
    assert_equals_fresh(&sandbox, "archive", "copied");
}

#[test]
fn a_fork_counts_the_same_whichever_is_exported_first_and_however_whole_its_parent_was() {
    let (parent, fork) = (format!("p/{}", rollout_name(1)), format!("f/{}", rollout_name(5)));
    for steps in [["f", "p"], ["p", "f"], ["p f", "p"]] {
        let sandbox = Sandbox::new();
        sandbox.write(&fork, rollout(5, Some(1), &[2, 6])).write(&parent, rollout(1, None, &[]));
        sandbox.ok(&format!("export {} --out archive", steps[0]));
        sandbox.write(&parent, rollout(1, None, &[2]));
        sandbox.ok(&format!("export {} p --out archive", steps[1]));
        assert_like(&ledger(&sandbox, "archive"), json!({"kept": 4, "duplicate": 2}));
        assert_equals_fresh(&sandbox, "archive", "p f");
    }
}

#[test]
fn archives_that_are_exported_into_each_other_settle_on_a_fresh_export() {
    let sandbox = Sandbox::new();
    sandbox.write(&format!("a/{}", rollout_name(1)), rollout(1, None, &[2]));
    sandbox.write(&format!("b/{}", rollout_name(5)), rollout(5, Some(1), &[2, 6]));
    sandbox.write("c/s.jsonl", spawns("s", 0..2) + "{torn");
    for round in 0..2 {
        for inputs in ["a --out A", "b --out B", "c --out C", "B C --out A", "A C --out B", "A B --out C"] {
            sandbox.ok(&format!("export {inputs}"));
        }
        assert_equals_fresh(&sandbox, "A", "a b c");
        sandbox.write("c/s.jsonl", spawns("s", 0..3 + round));
    }
    assert_eq!(ledger(&sandbox, "C"), ledger(&sandbox, "A"));
}

#[test]
fn pruning_takes_only_what_is_certainly_gone_from_an_input_that_was_named() {
    let sandbox = Sandbox::new();
    sandbox
        .lines("in/gone.jsonl", &passing("gone"))
        .lines("in/stays.jsonl", &passing("stays"))
        .lines("usb/u.jsonl", &passing("u"));
    sandbox.write(&format!("in/{}", rollout_name(1)), rollout(1, None, &[2]));
    let odd_name = sandbox.path("in").join(std::ffi::OsStr::from_bytes(b"caf\xe9.jsonl"));
    fs::write(&odd_name, jsonl(&passing("latin"))).unwrap();
    sandbox.ok("export in usb --out archive");
    for file in ["in/gone.jsonl", "usb/u.jsonl", &format!("in/{}", rollout_name(1))] {
        fs::remove_file(sandbox.path(file)).unwrap();
    }
    let pruned = |flags: &str| sandbox.json(&format!("export {flags} --out archive --prune"))["pruned"].clone();
    assert_eq!(pruned("in/stays.jsonl"), json!(null));
    assert_like(&pruned("in --source swarm-tools"), json!([{"session_id": "gone"}]));
    assert_has(&sandbox.ok("export in --out archive --prune"), &["Pruned", &thread(1)]);
    sandbox.run("export in usb --out archive --prune").says(1, &["usb is empty", "--force"]);
    assert_like(&pruned("usb --force"), json!([{"session_id": "u"}]));
    fs::remove_file(odd_name).unwrap();
    assert_like(&pruned("in"), json!([{"session_id": "latin"}]));
}

/// Captures that change at random, and the events that an archive of them must hold.
#[derive(Default)]
struct Model {
    /// By file name, each event's session and second. A session lives in one file, and no event repeats.
    disk: BTreeMap<String, Vec<(String, i64)>>,
    archived: BTreeMap<String, BTreeSet<i64>>,
    forgotten: BTreeSet<String>,
    clock: i64,
}

impl Model {
    fn change(&mut self, random: &mut Rng) {
        let file = random.u8(..3);
        let old_name = self.disk.keys().find(|name| name.contains(&format!("file{file}"))).cloned();
        let mut events = old_name.as_ref().and_then(|name| self.disk.remove(name)).unwrap_or_default();
        let mut name = old_name.unwrap_or(format!("x/file{file}.jsonl"));
        match random.u8(..7) {
            0 => return,
            1 => events.clear(),
            2 => events.truncate(events.len() / 2),
            3 => name = format!("{}/file{file}.jsonl", random.alphabetic()),
            4 => name = format!("x/file{file}.jsonl.gz"),
            _ => {}
        }
        for _ in 0..random.u8(u8::from(events.is_empty())..3) {
            self.clock += 1;
            events.push((format!("s{file}{}", random.u8(..2)), self.clock));
        }
        self.disk.insert(name, events);
    }

    /// Only files that differ are written, each with a new time.
    fn write(&self, sandbox: &Sandbox, round: u64) {
        let mut on_disk = sandbox.tree("in");
        on_disk.retain(|name, _| name.to_string_lossy().contains("file"));
        for (name, events) in &self.disk {
            let text = jsonl(&events.iter().map(|(session, second)| spawn(session, *second)).collect::<Vec<_>>());
            let bytes = if name.ends_with(".gz") { gzip(text.as_bytes()) } else { text.into() };
            if on_disk.remove(std::path::Path::new(name)).as_ref() != Some(&bytes) {
                let file =
                    fs::File::open(sandbox.write(&format!("in/{name}"), bytes).path(&format!("in/{name}"))).unwrap();
                file.set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(round)).unwrap();
            }
        }
        on_disk.keys().for_each(|name| fs::remove_file(sandbox.path("in").join(name)).unwrap());
    }

    fn export(&mut self, prunes: bool) {
        let events = || self.disk.values().flatten();
        if prunes {
            self.archived.retain(|session, _| events().any(|event| event.0 == *session));
        }
        for (session, second) in events().filter(|event| !self.forgotten.contains(&event.0)) {
            self.archived.entry(session.clone()).or_default().insert(*second);
        }
    }
}

fn events_by_session(sandbox: &Sandbox, archive: &str) -> BTreeMap<String, usize> {
    let corpus = Corpus::open([sandbox.path(archive)]).unwrap();
    let ledger = corpus.ledger();
    assert_eq!(ledger.records, ledger.kept + ledger.duplicate + ledger.malformed + ledger.ignored);
    let sessions = corpus.sessions();
    let ids = sessions.column("session_id").unwrap().str().unwrap().iter().flatten();
    let counts = sessions.column("events").unwrap().i64().unwrap().into_no_null_iter();
    ids.zip(counts).map(|(id, count)| (id.to_owned(), count as usize)).collect()
}

/// `SESSIFT_TEST_SEEDS` asks for a longer search.
#[test]
fn any_history_of_moves_restarts_cuts_compression_forks_merges_forgetting_and_pruning_equals_a_simple_model() {
    for seed in 0..std::env::var("SESSIFT_TEST_SEEDS").map_or(4, |seeds| seeds.parse().unwrap()) {
        let (sandbox, mut random, mut model) = (Sandbox::new(), Rng::with_seed(seed), Model::default());
        let export = |input: &str, out: &str, prune: bool| {
            let mut options = ExportOptions::default();
            options.prune = prune;
            sessift::export(&[sandbox.path(input)], &sandbox.path(out), &options).unwrap()
        };
        sandbox.write(&format!("in/{}", rollout_name(5)), rollout(5, Some(1), &[2, 3, 6]));
        for round in 0..14 {
            (0..random.u8(1..4)).for_each(|_| model.change(&mut random));
            model.write(&sandbox, round);
            // The parent arrives a turn at a time. Until it is whole, what it lacks counts in the fork.
            let copied = (round as usize / 3).checked_sub(1).map(|turns| turns.min(2));
            if let Some(turns) = copied {
                sandbox.write(&format!("in/{}", rollout_name(1)), rollout(1, None, &[2, 3][..turns]));
            }
            let prunes = random.u8(..4) == 0;
            model.export(prunes);
            export("in", "archive", prunes);
            if let Some(session) = model.archived.keys().next().cloned().filter(|_| round == 8) {
                export("archive", "before forgetting", false);
                sessift::forget(&sandbox.path("archive"), &session, &ForgetOptions::default()).unwrap();
                model.archived.remove(&session);
                model.forgotten.insert(session);
                export("before forgetting", "archive", false);
            }

            let mut expected: BTreeMap<String, usize> =
                model.archived.iter().map(|(id, seconds)| (id.clone(), seconds.len())).collect();
            expected.extend(copied.map(|turns| (thread(1), 1 + turns)));
            expected.insert(thread(5), 2 + copied.map_or(0, |turns| 2 - turns));
            assert_eq!(events_by_session(&sandbox, "archive"), expected, "seed {seed}, round {round}");
            assert_eq!(rows_in(&sandbox, "archive/events"), expected.values().sum::<usize>() as i64);
            if random.u8(..3) == 0 {
                let mirror = format!("mirror{round}");
                let ledger = export("archive", &mirror, false).ledger;
                assert_eq!(events_by_session(&sandbox, &mirror), expected, "seed {seed}, round {round}");
                assert_eq!(export(&mirror, "archive", false).ledger, ledger, "seed {seed}, round {round}");
            }
        }
    }
}
