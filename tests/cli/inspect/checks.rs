//! Each check has a store where it fires and a near miss where it must not.

use serde_json::{Value, json};

use crate::support::polly::*;
use crate::support::*;

fn findings(change: impl FnOnce(&Store) -> &Store) -> Value {
    let sandbox = Sandbox::new();
    change(&Store::healthy(&sandbox));
    sandbox.json("inspect polly.db")["findings"].clone()
}

/// `fires` must give exactly one finding, of `check`, and `near_miss` none of it. Returns that finding.
#[track_caller]
fn check(check: &str, fires: impl FnOnce(&Store) -> &Store, near_miss: impl FnOnce(&Store) -> &Store) -> Value {
    let found = findings(fires);
    assert_eq!(pluck(&found, "check"), json!([check]), "{found:#}");
    let missed = findings(near_miss);
    assert!(items(&missed).iter().all(|finding| finding["check"] != check), "{missed:#}");
    found[0].clone()
}

fn answer(store: &Store) -> &Store {
    store.say(ROOT, json!({"role": "assistant", "content": "moving on"}))
}

fn failing<'a>(store: &'a Store, content: &str) -> &'a Store {
    store.exchange(ROOT, "bash", json!({"command": "./x"}), content, json!({"tool_succeeded": false}))
}

#[test]
fn a_healthy_family_yields_nothing_and_says_what_was_covered() {
    let sandbox = Sandbox::new();
    Store::healthy(&sandbox).say(ROOT, json!({"role": "user", "content": "more"})).shell(ROOT, "grep absent a.go", 1);
    let report = sandbox.ok("inspect polly.db --session worker2");
    assert!(report.starts_with("Nothing found."), "{report}");
    assert_has(
        &report,
        &["main", &id(ROOT), "2 sessions", "1 subtask finished", "Turn audits cover 1 of 2 root turns and no workers"],
    );
    let coverage = sandbox.json("inspect @codex --focus process")["coverage"].clone();
    assert_like(&coverage[1], json!({"check": "rework", "sessions_covered": 0, "note": "Not recorded by codex."}));
    // Polly's own checks are listed only where it was read, or where they are asked for.
    assert!(items(&coverage).iter().all(|check| check["check"] != "mail_undelivered"));
    assert_like(
        &sandbox.json("inspect @codex --check mail_undelivered")["coverage"],
        json!([{"check": "mail_undelivered", "sessions_covered": 0, "note": "Not recorded by codex."}]),
    );
    assert!(items(&coverage).iter().all(|check| check["area"] == "process"));
}

#[test]
fn pairing() {
    let unpaired = check(
        "unpaired_tool_call",
        |store| answer(store.call(ROOT, "read", json!({}))),
        |store| store.call(ROOT, "read", json!({})),
    );
    assert_like(&unpaired, json!({"area": "harness", "session_id": id(ROOT), "evidence/0/sequence": 8}));
    let stray = json!({"role": "tool", "tool_call_id": "other", "content": "x"});
    check("orphan_tool_result", |store| store.say(ROOT, stray), |store| store.shell(ROOT, "ls", 0));
    let parallel = json!({"role": "assistant", "tool_calls": [{"id": "c", "name": "a", "display_id": "d1"}, {"id": "c", "name": "b", "display_id": "d2"}]});
    check(
        "duplicate_tool_result",
        |store| store.shell(ROOT, "ls", 0).result(ROOT, "again", json!({})),
        |store| {
            store.say(ROOT, parallel).result(ROOT, "a", json!({"display_id": "d1"})).result(
                ROOT,
                "b",
                json!({"display_id": "d2"}),
            )
        },
    );
}

#[test]
fn sequence_gap() {
    let gap = check("sequence_gap", |store| answer(store).sql("DELETE FROM messages WHERE sequence = 8"), answer);
    assert_has(gap["summary"].as_str().unwrap(), &["row 8"]);
}

#[test]
fn turns_and_retries() {
    let deadline = json!({"id": "a2", "attempts": [{"id": "x", "error": "context deadline exceeded"}, {"id": "y"}]});
    let stopped = |origin: &str| json!({"id": "a2", "input_turn_id": "turn2", "status": "interrupted", "interruption_origin": origin});
    let turn =
        check("turn_not_completed", |store| store.audit(stopped("context_deadline")), |store| store.audit(deadline));
    assert_like(&turn, json!({"layer": "unknown", "state": "unresolved"}));
    assert_eq!(findings(|store| store.audit(stopped("interactive_stop"))), json!([]));
    let retried =
        findings(|store| store.audit(stopped("context_deadline")).audit(json!({"id": "a3", "input_turn_id": "turn2"})));
    assert_like(&retried, json!([{"layer": "unknown", "state": "recovered"}]));

    let wait = |waiting: bool, delay: i64| json!({"at": at(1), "waiting": waiting, "delay_ms": delay});
    let waits =
        json!({"id": "a2", "retries": [wait(true, 1000), wait(false, 1000), wait(true, 4000), wait(false, 4000)]});
    let retries = check("provider_retries", |store| store.audit(waits), |store| store.audit(json!({"retries": null})));
    assert_like(&retries, json!({"occurrences": 2, "cost_ms": 5000, "state": "recovered"}));
}

#[test]
fn failures_have_their_layer() {
    let not_run = check(
        "tool_not_run",
        |store| failing(store, "Tool not allowed: bash"),
        |store| failing(store, "Error: exit status 1"),
    );
    assert_like(&not_run, json!({"layer": "sandbox", "state": "unresolved"}));
    let timeout = check(
        "tool_timeout",
        |store| failing(store, "Error: tool execution timed out after 2s").shell(ROOT, "ls", 0),
        |store| store.exchange(ROOT, "read", json!({}), "Error: tool execution timed out", json!({})),
    );
    assert_like(&timeout, json!({"layer": "tool timeout", "state": "recovered", "cost_ms": 2000}));
    let failed = check(
        "execution_failed",
        |store| store.execution("x0", "t1", json!({"status": "failed", "error": "provider returned 500"})),
        |store| store.execution("x9", "t9", json!({"status": "paused", "error": "context canceled"})),
    );
    assert_like(&failed, json!({"layer": "provider", "state": "recovered"}));
    let stalled = findings(|store| {
        store.execution("x9", "t9", json!({"status": "paused", "retryPause": {"reason": "overloaded"}}))
    });
    assert_like(&stalled, json!([{"check": "execution_failed", "layer": "retry policy", "state": "unresolved"}]));
}

#[test]
fn completed_delivered_accepted_and_applied_are_four_facts() {
    let running = || json!({"status": "running", "requirement": "delivered"});
    // A lease alone does not make a session in progress; a lease and an open turn do.
    check(
        "result_undelivered",
        |store| store.task("t2", running()).lease(110),
        |store| store.task("t2", running()).lease(110).call(ROOT, "wait_agent", json!({})),
    );
    let accepted =
        |status: &str| json!({"status": status, "requirement": "applied", "revision": 2, "acceptedRevision": 2});
    check(
        "accepted_not_applied",
        |store| store.task("t2", accepted("awaiting_review")),
        |store| store.task("t2", accepted("done")),
    );
    let apply = |status: &str| json!({"status": status, "started": at(70)});
    check(
        "apply_unresolved",
        |store| store.record("apply", "i", apply("recovery_required")),
        |store| store.record("apply", "i", apply("not_applied")),
    );
}

#[test]
fn artifacts() {
    fn after(sql: &str) -> impl FnOnce(&Store) -> &Store {
        move |store| {
            store.artifact(&vec![7; (1 << 20) + 5]);
            store.artifact(b"");
            store.sql(sql)
        }
    }
    check("artifact_missing", after("DELETE FROM artifact_blobs WHERE byte_count > 0"), after(""));
    check(
        "artifact_corrupt",
        after("UPDATE artifact_chunks SET data = x'0707070708' WHERE chunk_index = 1"),
        after(""),
    );
    assert_eq!(
        pluck(&findings(after("DELETE FROM artifact_chunks WHERE chunk_index = 0")), "check"),
        json!(["artifact_corrupt"])
    );
    let published = "INSERT INTO swarm_artifacts SELECT * FROM session_artifacts; DELETE FROM session_artifacts";
    check("artifact_inaccessible", after("DELETE FROM session_artifacts WHERE rowid = 1"), after(published));
}

#[test]
fn an_unanswered_request_ranks_above_a_late_note() {
    check(
        "mail_undelivered",
        |store| store.mail("m2", json!({})),
        |store| store.mail("m2", json!({"delivered": true})),
    );
    let both =
        findings(|store| store.mail("a-note", json!({})).mail("request", json!({"kind": "request", "posted": at(60)})));
    assert_eq!(pluck(&both, "evidence/0/record_key"), json!(["mail/request", "mail/a-note"]));
    assert_has(both[0]["summary"].as_str().unwrap(), &["A request to main "]);
}

#[test]
fn edit_collision() {
    let collision = check(
        "edit_collision",
        |store| store.worker(3, 20, 70).edit(3, "a.go"),
        |store| store.worker(3, 60, 70).edit(3, "a.go"),
    );
    assert_eq!(pluck(&collision["evidence"], "session_id"), json!([id(WORKER), id(3)]));
    let integration = |status: &str, conflicts: Value| json!({"status": status, "conflicts": conflicts});
    check(
        "edit_collision",
        |store| store.record("integration", "i", integration("conflicted", json!(["a.go"]))),
        |store| store.record("integration", "i", integration("ready", json!([]))).worker(3, 20, 70).edit(3, "b.go"),
    );
}

#[test]
fn repeated_command() {
    let repeated = check(
        "repeated_command",
        |store| {
            store.shell(ROOT, "go vet ./... 2>&1", 0).shell(ROOT, "cat a.go", 0).shell(ROOT, "go vet ./... 2>&1", 0)
        },
        |store| {
            store
                .shell(ROOT, "ls", 0)
                .edit(ROOT, "b.go")
                .shell(ROOT, "ls", 0)
                .shell(ROOT, "sed -i s/a/b/ b.go", 0)
                .shell(ROOT, "ls", 0)
                .shell(ROOT, "ls", 1)
        },
    );
    assert_like(&repeated, json!({"occurrences": 2, "cost_ms": 2000}));
    assert_eq!(
        findings(|store| store.shell(ROOT, "sleep 5; cat log", 0).shell(ROOT, "sleep 5; cat log", 0)),
        json!([])
    );
}

#[test]
fn reviews_and_rework() {
    let task = |status: &str, requirement: &str| json!({"status": status, "requirement": requirement, "revision": 2});
    check(
        "unreviewed_work",
        |store| store.task("t2", task("awaiting_review", "reviewed")),
        |store| store.task("t2", task("done", "delivered")),
    );
    let corrected = json!({"status": "done", "requirement": "reviewed", "revision": 4, "acceptedRevision": 4});
    let rework = check(
        "rework",
        |store| store.review("t2", 2, false).review("t2", 4, true).task("t2", corrected),
        |store| store.review("t2", 2, false).task("t2", task("changes_requested", "reviewed")),
    );
    assert_eq!(rework["state"], "recovered");
}

#[test]
fn a_parents_pass_does_not_erase_a_workers_failure() {
    let failed = check(
        "validation_failed",
        |store| store.shell(WORKER, "cd x && CI=1 npm run test:unit", 1).shell(ROOT, "npm run test:unit", 0),
        |store| {
            store.shell(WORKER, "pytest", 1).shell(WORKER, "pytest -x", 0).shell(WORKER, "rg 'a|pytest' .", 1).shell(
                ROOT,
                "cargo test | grep FAIL",
                1,
            )
        },
    );
    assert_eq!(failed["session_id"], id(WORKER));
    assert_has(failed["summary"].as_str().unwrap(), &["`cd x && CI=1 npm run test:unit`", "worker2"]);
    check(
        "validation_stale",
        |store| store.edit(WORKER, "b.go"),
        |store| store.edit(WORKER, "README.md").edit(ROOT, "b.go"),
    );
    let rerunning =
        findings(|store| store.edit(WORKER, "b.go").call(WORKER, "bash", json!({"command": "go test ./..."})));
    assert_eq!(rerunning, json!([]), "a validation in flight will cover the edit");
}
