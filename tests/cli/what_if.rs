use serde_json::json;

use crate::support::swarm::passing;
use crate::support::*;

#[test]
fn a_target_gets_its_smallest_relaxations() {
    let sandbox = Sandbox::new();
    let relaxations = |target: u32| sandbox.json(&format!("sweep @audit102 --target {target}"))["relaxations"].clone();
    assert_like(&relaxations(3), json!([{"rules_off": [], "minEvents": 3, "passed": 3}]));
    assert_like(
        &relaxations(8),
        json!([
            {"rules_off": ["requireReview"], "minEvents": 3, "passed": 8},
            {"rules_off": ["requireWorkerSpawn"], "minEvents": 3, "passed": 20},
        ]),
    );
    // 32 sessions have a review, 12 of them as their only event; 32 have two or more events.
    assert_like(
        &relaxations(30),
        json!([
            {"rules_off": ["requireWorkerSpawn"], "minEvents": 1, "passed": 32},
            {"rules_off": ["requireWorkerSpawn", "requireReview"], "minEvents": 2, "passed": 32},
        ]),
    );
    assert_has(&sandbox.ok("sweep @audit102 --target 103"), &["None does"]);
    assert_eq!(items(&sandbox.json("sweep @audit102 --range 2..4,9")["grid"]).len(), 4 * 8);
}

#[test]
fn a_comparison_names_the_rule_that_flips_each_verdict() {
    let comparison = Sandbox::new().json("compare spawning reviewing @audit102");
    assert_like(&comparison, json!({"both": 3, "neither": 102 - 3 - 5 - 17}));
    assert_eq!(pluck(&comparison["only_a"], "rule"), json!(vec!["requireReview"; 5]));
    assert_eq!(pluck(&comparison["only_b"], "rule"), json!(vec!["requireWorkerSpawn"; 17]));
}

#[test]
fn the_pages_of_a_verdict_and_of_what_ifs_name_their_inputs() {
    let sandbox = Sandbox::new();
    sandbox.lines("nightly/a.jsonl", &passing("a")).write("nightly/notes.json", "{}");
    for command in ["explain a", "sweep", "sweep --vary events", "compare all full-cycle"] {
        let page = sandbox.ok(&format!("{command} nightly --format html"));
        assert_has(&page, &["id=\"inputs\"", "nightly", "1 file skipped"]);
    }
}
