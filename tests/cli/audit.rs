use serde_json::json;

use crate::support::swarm::{line, passing};
use crate::support::*;

/// The counts of swarm-tools' own report.
#[test]
fn reproduces_the_report_from_files_and_from_their_archive() {
    let sandbox = Sandbox::new();
    let audit = sandbox.json("audit @audit102");
    assert_eq!(pluck(&audit, "schema_version sessions events passed"), json!([1, 102, 457, 3]));
    assert_eq!(pluck(&audit["categories"], "sessions"), json!([70, 29, 3]));
    assert_eq!(
        pluck(&audit["cascade"], "rule entered dropped remaining fails_alone passed_without not_recorded"),
        json!([
            ["minEvents", 102, 74, 28, 74, 3, 0],
            ["requireWorkerSpawn", 28, 20, 8, 92, 20, 0],
            ["requireReview", 8, 5, 3, 70, 8, 0]
        ])
    );
    assert_eq!(
        pluck(&audit["single_event_sessions"], "subtype sessions"),
        json!([["subtask_success", 56], ["review_completed", 12], ["worker_spawned", 2]])
    );
    assert_eq!(pluck(&audit["multi_event_failures"], "sessions"), json!([4, 20, 5]));
    assert_eq!(pluck(&audit["near_misses"], "sessions"), json!([0, 20 - 3, 8 - 3]));
    assert_eq!(pluck(&audit["event_types"], "sessions"), json!([32, 63, 10]));
    assert_eq!(pluck(&audit["event_counts"], "events"), json!([1, 2, 3, 4, 5, 6, 7, 9, 21, 22, 24, 27, 30, 31, 33]));
    assert_eq!(pluck(&audit["event_counts"], "sessions"), json!([70, 4, 6, 3, 3, 2, 1, 1, 1, 5, 1, 1, 2, 1, 1]));
    assert_eq!(
        pluck(&audit["passing_sessions"], "events worker_spawns reviews duration_ms"),
        json!([[33, 20, 13, 437 * 60_000], [31, 24, 7, 368 * 60_000], [21, 17, 4, 540 * 60_000]])
    );
    assert_eq!(pluck(&audit["profiles"], "passed"), json!([3, 8, 20, 8, 28, 102]));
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
    assert_has(&mixed, &["are not recorded", "cannot record"]);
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
    let groups =
        |by: &str| pluck(&sandbox.json(&format!("audit in --by {by}"))["groups"], "group passed cascade/0/dropped");
    assert_eq!(groups("day"), json!([["2026-01-01", 1, 0], ["2026-01-05", 0, 1]]));
    assert_eq!(groups("week"), json!([["2026-W01", 1, 0], ["2026-W02", 0, 1]]));
    assert_eq!(groups("epic"), json!([["a-epic", 1, 0], ["e", 0, 1]]));
    assert_eq!(groups("model"), json!([[null, 1, 1]]));
}

#[test]
fn a_scorer_with_one_value_is_pointed_out() {
    let audit = Sandbox::new().json("audit @audit102 --scores");
    assert_eq!(pluck(&audit["scores"][4], "score mean constant"), json!(["score_overall", 0.8, true]));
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
