use serde_json::json;

use crate::support::swarm::{line, passing};
use crate::support::*;

/// The counts of swarm-tools' own report.
#[test]
fn reproduces_the_report_from_files_and_from_their_archive() {
    let sandbox = Sandbox::new();
    let audit = sandbox.json("audit @audit102");
    assert_like(&audit, json!({"schema_version": 1, "sessions": 102, "events": 457, "passed": 3}));
    assert_eq!(
        by_name(&audit["categories"], "category", "sessions"),
        json!({"single_event": 70, "multi_event_failing": 29, "passing": 3})
    );
    assert_like(
        &audit["cascade"],
        json!([
            {
                "rule": "minEvents", "entered": 102, "dropped": 74, "remaining": 28, "fails_alone": 74,
                "passed_without": 3, "not_recorded": 0,
            },
            {
                "rule": "requireWorkerSpawn", "entered": 28, "dropped": 20, "remaining": 8, "fails_alone": 92,
                "passed_without": 20, "not_recorded": 0,
            },
            {
                "rule": "requireReview", "entered": 8, "dropped": 5, "remaining": 3, "fails_alone": 70,
                "passed_without": 8, "not_recorded": 0,
            },
        ]),
    );
    assert_like(
        &audit["single_event_sessions"],
        json!([
            {"subtype": "subtask_success", "sessions": 56},
            {"subtype": "review_completed", "sessions": 12},
            {"subtype": "worker_spawned", "sessions": 2},
        ]),
    );
    assert_eq!(
        by_name(&audit["multi_event_failures"], "rule", "sessions"),
        json!({"minEvents": 4, "requireWorkerSpawn": 20, "requireReview": 5})
    );
    assert_eq!(
        by_name(&audit["near_misses"], "rule", "sessions"),
        json!({"minEvents": 0, "requireWorkerSpawn": 20 - 3, "requireReview": 8 - 3})
    );
    assert_eq!(
        by_name(&audit["event_types"], "subtype", "sessions"),
        json!({"review_completed": 32, "subtask_success": 63, "worker_spawned": 10})
    );
    assert_eq!(
        by_name(&audit["event_counts"], "events", "sessions"),
        json!({
            "1": 70, "2": 4, "3": 6, "4": 3, "5": 3, "6": 2, "7": 1, "9": 1,
            "21": 1, "22": 5, "24": 1, "27": 1, "30": 2, "31": 1, "33": 1,
        })
    );
    assert_like(
        &audit["passing_sessions"],
        json!([
            {"events": 33, "worker_spawns": 20, "reviews": 13, "duration_ms": 437 * 60_000},
            {"events": 31, "worker_spawns": 24, "reviews": 7, "duration_ms": 368 * 60_000},
            {"events": 21, "worker_spawns": 17, "reviews": 4, "duration_ms": 540 * 60_000},
        ]),
    );
    assert_eq!(
        by_name(&audit["profiles"], "profile", "passed"),
        json!({"full-cycle": 3, "spawning": 8, "reviewing": 20, "coordinator": 8, "lenient": 28, "all": 102, "clean": 0, "solved": 0})
    );
    sandbox.ok("export @audit102 --out archive");
    assert_eq!(sandbox.json("audit archive"), audit);
}

#[test]
fn the_table_opens_with_the_outcome_and_fits_a_terminal() {
    let sandbox = Sandbox::new();
    let table = sandbox.ok("audit @audit102");
    assert!(table.starts_with("3 of 102 sessions (2.9%) pass"));
    let mixed = sandbox
        .ok("audit @ --by project --scores --exclude-tests --require-valid --where 'violations = 0 AND events < 1000'");
    for line in table.lines().chain(mixed.lines()) {
        assert!(line.chars().count() <= 100 && !line.contains('\u{1b}'), "{line}");
    }
    assert_has(&mixed, &["are not recorded", "is unknown there"]);
}

#[test]
fn gates_exit_3_after_printing() {
    let sandbox = Sandbox::new();
    assert_has(&sandbox.run("audit @audit102 --fail-under 3").says(3, &["--fail-under"]).out, &["3 of 102"]);
    sandbox.ok("audit @audit102 --fail-under 2.9 --strict");
    sandbox.write("s.jsonl", jsonl(&passing("s")) + "{torn");
    sandbox.ok("audit s.jsonl --fail-under 100");
    sandbox.run("audit s.jsonl --strict").says(3, &["1 malformed record"]);
}

#[test]
fn each_diagnosis_has_a_command_that_lists_what_it_counted() {
    let sandbox = Sandbox::new();
    let found = pluck(&sandbox.json("audit @audit102")["diagnosis"], "statement").to_string();
    assert_has(
        &found,
        &[
            "No decomposition_complete",
            "test-review-1766636012605",
            "not evidence of discipline",
            "3 of 10 coordinators",
        ],
    );
    let audit = sandbox.json("audit @ --min-events 2");
    assert_eq!(
        pluck(&audit["diagnosis"], "id"),
        json!(["not_recorded", "split_captures", "never_captured", "test_data", "strict_or_poor", "bias"])
    );
    for statement in items(&audit["diagnosis"]) {
        let command = statement["command"].as_str().unwrap().replace("sessift ", "").replace("INPUT", "@");
        assert_eq!(items(&sandbox.json(&command)).len(), statement["count"], "{command}");
    }
}

#[test]
fn groups_are_utc_days_and_iso_weeks() {
    let sandbox = Sandbox::new();
    let late =
        with(line("late", 0, "worker_spawned", "e", json!({})), json!({"timestamp": "2026-01-04T23:30:00-01:00"}));
    sandbox.lines("in/a.jsonl", &passing("a")).lines("in/late.jsonl", &[late]);
    let groups = |by: &str| sandbox.json(&format!("audit in --by {by}"))["groups"].clone();
    let passed = |by: &str| by_name(&groups(by), "group", "passed");
    assert_eq!(passed("day"), json!({"2026-01-01": 1, "2026-01-05": 0}));
    assert_eq!(passed("week"), json!({"2026-W01": 1, "2026-W02": 0}));
    assert_eq!(by_name(&groups("epic"), "group", "cascade/0/dropped"), json!({"a-epic": 0, "e": 1}));
    assert_like(&groups("model"), json!([{"group": null, "passed": 1, "cascade/0/dropped": 1}]));
}

#[test]
fn a_scorer_with_one_value_is_pointed_out() {
    let audit = Sandbox::new().json("audit @audit102 --scores");
    assert_like(&audit["scores"][4], json!({"score": "score_overall", "mean": 0.8, "constant": true}));
}

#[test]
fn captured_text_stays_text_in_every_format() {
    let sandbox = Sandbox::new();
    sandbox.lines("in/a.jsonl", &passing("=cmd|\u{1b}[2J\u{9b}</script><img src=x onerror=alert(1)>"));
    for command in ["audit", "sessions", "explain =cmd", "show =cmd", "inspect", "query event-types"] {
        for format in ["table", "markdown", "json"] {
            let out = sandbox.ok(&format!("{command} in --format {format}"));
            assert!(!out.contains(['\u{1b}', '\u{9b}']), "{command} {format}");
            assert!(format != "markdown" || !out.contains("<img"), "{command}");
        }
    }
    assert_has(&sandbox.ok("sessions in --format csv"), &["swarm-tools,'=cmd"]);
    for command in ["audit", "inspect"] {
        let page = sandbox.ok(&format!("{command} in --format html"));
        assert!(page.contains("&lt;img") && !page.contains("<img") && !page.contains("://"), "{command}");
    }
}

#[test]
fn a_closed_pipe_is_a_quiet_success() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    for command in ["audit @audit102", "sessions @audit102 --format csv", "completions bash"] {
        let run = finish(Sandbox::new().command(command).stdout(writer.try_clone().unwrap()));
        assert!(run.code == 0 && !run.err.contains("error"), "{command}: {}", run.err);
    }
}

#[test]
fn reading_only_the_overlapping_files_again_changes_no_figure() {
    use crate::support::claude_code::{in_session, text, user};

    let sandbox = Sandbox::new();
    let history = [user(0, "Start."), text(1)];
    sandbox.lines("in/a.jsonl", &in_session("a", &history)).lines("in/b.jsonl", &swarm::passing("b"));
    sandbox.lines("in/c.jsonl", &in_session("c", &[&history[..], &[text(5)]].concat()));
    sandbox.write("in/d.jsonl", jsonl(&swarm::passing("d")) + "{broken\n").lines("in/e.jsonl", &swarm::passing("d"));
    sandbox.ok("export in --out archive");
    assert_eq!(sandbox.json("sessions in"), sandbox.json("sessions archive"));
    assert_eq!(ledger(&sandbox, "in"), json!({"records": 15, "kept": 9, "duplicate": 5, "malformed": 1, "ignored": 0}));
}

#[test]
fn what_did_not_happen_is_not_called_unrecorded() {
    use crate::support::codex::{exchange, meta, rollout};
    let sandbox = Sandbox::new();
    let lines = [vec![meta("a", json!({}))], exchange("1", "exec_command", json!({"cmd": "ls"}), "a.txt")];
    assert_has(
        &sandbox.lines(&rollout("a"), &lines.concat()).ok("audit in @polly --matching \"source = 'codex'\""),
        &["passes none of these sessions"],
    );
}
