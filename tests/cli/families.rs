//! Families and scores, against a plain calculation that shares nothing with the product.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::{Value, json};

use crate::support::swarm::{line, random_folder};
use crate::support::*;

fn read_sessions(folder: &Path) -> BTreeMap<String, Vec<Value>> {
    let mut sessions: BTreeMap<String, Vec<Value>> = BTreeMap::new();
    for file in std::fs::read_dir(folder).unwrap() {
        for line in std::fs::read_to_string(file.unwrap().path()).unwrap().lines() {
            let event: Value = serde_json::from_str(line).unwrap();
            sessions.entry(event["session_id"].as_str().unwrap().into()).or_default().push(event);
        }
    }
    sessions
}

fn ids(events: &[Value]) -> impl Iterator<Item = &str> {
    let named = events.iter().flat_map(|event| {
        [&event["epic_id"], &event["payload"]["bead_id"], &event["payload"]["task_id"], &event["payload"]["subtask_id"]]
    });
    named.filter_map(Value::as_str).filter(|id| !["", "unknown", "planning"].contains(id))
}

fn plain_families(sessions: &BTreeMap<String, Vec<Value>>) -> BTreeSet<BTreeSet<&str>> {
    let mut holders: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (session, events) in sessions {
        ids(events).for_each(|id| holders.entry(id).or_default().push(session));
    }
    let family_of = |start: &'_ String| {
        let (mut family, mut pending) = (BTreeSet::new(), vec![sessions.get_key_value(start).unwrap().0.as_str()]);
        while let Some(session) = pending.pop() {
            if family.insert(session) {
                pending.extend(ids(&sessions[session]).flat_map(|id| &holders[id]));
            }
        }
        family
    };
    sessions.keys().map(family_of).collect()
}

fn of_kind<'a>(events: &'a [Value], kind: &str) -> Vec<&'a Value> {
    events
        .iter()
        .filter(|event| ["event_type", "decision_type", "outcome_type"].iter().any(|key| event[key] == kind))
        .collect()
}

fn plain_scores(events: &[Value]) -> [f64; 5] {
    let count = |kind| of_kind(events, kind).len() as f64;
    let millis = |event: &Value| {
        chrono::DateTime::parse_from_rfc3339(event["timestamp"].as_str().unwrap()).unwrap().timestamp_millis() as f64
    };
    let [plan, first_spawn] =
        ["decomposition_complete", "worker_spawned"].map(|kind| of_kind(events, kind).first().copied());
    let violations = (1.0 - count("VIOLATION") * 0.2).max(0.0);
    let spawn = match plan.map(|plan| plan["payload"]["subtask_count"].as_f64().unwrap_or(0.0)) {
        None => count("worker_spawned").min(1.0),
        Some(0.0) => 0.0,
        Some(planned) => count("worker_spawned") / planned,
    };
    let finished = count("subtask_success") + count("subtask_failed");
    let review = if finished == 0.0 { 1.0 } else { count("review_completed") / finished };
    let time = plan
        .zip(first_spawn)
        .map_or(0.0, |(plan, spawn)| (1.0 - (millis(spawn) - millis(plan) - 60_000.0) / 240_000.0).clamp(0.0, 1.0));
    [violations, spawn, review, time, 0.3 * violations + 0.25 * spawn + 0.25 * review + 0.2 * time]
}

/// `SESSIFT_TEST_CORPUS` names a larger folder of swarm-tools files to use in place of the generated one.
#[test]
fn families_and_scores_equal_a_plain_calculation() {
    let sandbox = Sandbox::new();
    random_folder(&sandbox, "in", 7, 60);
    let folder = std::env::var_os("SESSIFT_TEST_CORPUS").map_or(sandbox.path("in"), Into::into);
    let sessions = read_sessions(&folder);
    let rows = sandbox.json(&format!("sessions {folder:?} --scores"));
    let mut found: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for row in items(&rows) {
        let id = row["session_id"].as_str().unwrap();
        found.entry(row["family_id"].as_str().unwrap()).or_default().insert(id);
        let scores = pluck(row, "score_violations score_spawn score_review score_first_spawn score_overall");
        for (score, expected) in items(&scores).iter().zip(plain_scores(&sessions[id])) {
            assert!((score.as_f64().unwrap() - expected).abs() < 1e-12, "{id}: {scores}");
        }
    }
    let expected = plain_families(&sessions);
    assert!(expected.len() > 1 && expected.len() < sessions.len());
    assert_eq!(found.values().cloned().collect::<BTreeSet<_>>(), expected);

    for family in items(&sandbox.json(&format!("sessions {folder:?} --unit family"))) {
        let members = found.remove(family["session_id"].as_str().unwrap()).unwrap();
        let events: Vec<Value> = members.iter().flat_map(|member| sessions[*member].clone()).collect();
        let passes = events.len() >= 3
            && ["worker_spawned", "review_completed"].iter().all(|kind| !of_kind(&events, kind).is_empty());
        assert_like(family, json!({"members": members.len(), "events": events.len(), "passed": passes}));
    }
    assert!(found.is_empty(), "the families must partition the sessions");

    let spawned_in = |events: &[Value]| {
        of_kind(events, "worker_spawned")
            .iter()
            .map(|spawn| spawn["payload"]["bead_id"].to_string())
            .collect::<BTreeSet<_>>()
    };
    let spawned: BTreeSet<String> = sessions.values().flat_map(|events| spawned_in(events)).collect();
    for row in items(&rows) {
        let events = &sessions[row["session_id"].as_str().unwrap()];
        let tasks = [of_kind(events, "OUTCOME"), of_kind(events, "review_completed")]
            .concat()
            .into_iter()
            .map(|event| event["epic_id"].to_string());
        assert_eq!(
            row["split_events"],
            tasks.filter(|task| spawned.contains(task) && !spawned_in(events).contains(task)).count()
        );
    }
}

#[test]
fn all_id_keys_are_one_namespace_and_an_overused_id_is_named() {
    let sandbox = Sandbox::new();
    let mut lines = vec![
        line("a", 0, "blocker_resolved", "", json!({"bead_id": "x", "subtask_id": "y"})),
        line("b", 0, "subtask_success", "y", json!({})),
        line("c", 0, "subtask_success", "", json!({"task_id": "unknown"})),
    ];
    sandbox.lines("few.jsonl", &lines);
    assert_eq!(sandbox.table("sessions few.jsonl", "family_id"), json!(["a", "a", "c"]));
    lines.extend((0..30).map(|index| line(&format!("s{index}"), 0, "worker_spawned", "epic-1", json!({}))));
    sandbox
        .lines("many.jsonl", &lines)
        .run("audit many.jsonl --unit family")
        .says(0, &["`epic-1` joins 30 coordinators"]);
}

#[test]
fn an_unreadable_time_makes_its_scores_null() {
    let sandbox = Sandbox::new();
    let plan =
        with(line("a", 0, "decomposition_complete", "e", json!({"subtask_count": 1})), json!({"timestamp": "soon"}));
    sandbox.lines(
        "a.jsonl",
        &[plan, line("a", 1, "worker_spawned", "e", json!({})), line("a", 2, "worker_spawned", "e", json!({}))],
    );
    assert_like(
        &sandbox.json("sessions a.jsonl --scores"),
        json!([{"score_spawn": 2.0, "score_first_spawn": null, "score_overall": null}]),
    );
}

#[test]
fn a_family_whose_root_was_not_read_is_found_by_the_id_that_it_is_listed_under() {
    use crate::support::codex::{message, meta, rollout};
    let spawned = json!({"source": {"subagent": {"thread_spawn": {"parent_thread_id": "gone"}}}});
    let sandbox = Sandbox::new();
    sandbox.lines(&rollout("worker"), &[meta("worker", spawned), message("assistant", "Linted.")]);
    assert_eq!(sandbox.table("sessions in --unit family --session gone", "session_id"), json!(["gone"]));
    assert_has(&sandbox.ok("show gone in"), &["Linted."]);
    sandbox.ok("explain gone in --unit family");
    sandbox.run("explain gone in").says(1, &["no session has"]);
}
