use serde_json::json;

use crate::support::swarm::passing;
use crate::support::*;

#[test]
fn each_rule_has_its_observation_threshold_and_lines() {
    let sandbox = Sandbox::new();
    sandbox.write("in/renamed.jsonl", jsonl(&passing("ses_abc")[..2]).replace('\n', "\n\n"));
    let explanation = sandbox.json("explain ses_a in --where 'violations < worker_spawns'");
    assert_like(
        &explanation["rules"],
        json!([
            {"observed": 2, "threshold": 3, "passed": false},
            {"observed": 2, "threshold": 1, "passed": true},
            {"observed": 0, "threshold": 1, "passed": false},
            {"observed": {"violations": 0, "worker_spawns": 2}, "threshold": null, "passed": true},
        ]),
    );
    assert_eq!(pluck(&explanation["rules"][1]["evidence"], "line"), json!([1, 3]));
    assert_eq!(
        by_name(&explanation["profiles"], "profile", "passed"),
        json!({"full-cycle": false, "spawning": false, "reviewing": false, "coordinator": false, "lenient": false, "all": true, "clean": false, "solved": false})
    );
    assert_has(
        &sandbox.ok("explain ses_a in"),
        &["dropped by minEvents", "in/renamed.jsonl:1,3", "2 coordinating decisions"],
    );
    sandbox.run("explain ses_abd in").says(1, &["did you mean `ses_abc`"]);
}

#[test]
fn a_database_row_is_cited_by_table_and_key() {
    let explanation = Sandbox::new().json("explain fix-login @polly");
    assert_like(
        &explanation["rules"][1]["evidence"],
        json!([{"table_name": "swarm_records", "record_key": format!("member/{}", "02".repeat(16))}]),
    );
}

#[test]
fn members_are_listed_with_the_id_that_links_them() {
    for (unit, subject, passed) in [("family", "ses_planner", true), ("session", "ses_checker", false)] {
        let explanation = Sandbox::new().json(&format!("explain ses_checker @swarm-tools --unit {unit}"));
        assert_like(&explanation, json!({"session_id": subject, "passed": passed}));
        assert_like(
            &explanation["members"],
            json!([
                {"session_id": "ses_planner", "linked_by": "shop-t1"},
                {"session_id": "ses_builder", "linked_by": "shop-t1"},
                {"session_id": "ses_checker", "linked_by": "shop-t1"},
            ]),
        );
    }
}
