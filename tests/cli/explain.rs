use serde_json::json;

use crate::support::swarm::passing;
use crate::support::*;

#[test]
fn each_rule_has_its_observation_threshold_and_lines() {
    let sandbox = Sandbox::new();
    sandbox.write("in/renamed.jsonl", jsonl(&passing("ses_abc")[..2]).replace('\n', "\n\n"));
    let explanation = sandbox.json("explain ses_a in --where 'violations < worker_spawns'");
    assert_eq!(
        pluck(&explanation["rules"], "observed threshold passed"),
        json!([[2, 3, false], [2, 1, true], [0, 1, false], [{"violations": 0, "worker_spawns": 2}, null, true]])
    );
    assert_eq!(pluck(&explanation["rules"][1]["evidence"], "line"), json!([1, 3]));
    assert_eq!(pluck(&explanation["profiles"], "passed"), json!([false, false, false, false, false, true]));
    assert_has(
        &sandbox.ok("explain ses_a in"),
        &["dropped by minEvents", "in/renamed.jsonl:1,3", "2 coordinating decisions"],
    );
    sandbox.run("explain ses_abd in").says(1, &["did you mean `ses_abc`"]);
}

#[test]
fn a_database_row_is_cited_by_table_and_key() {
    let explanation = Sandbox::new().json("explain fix-login @polly");
    assert_eq!(
        pluck(&explanation["rules"][1]["evidence"], "table_name record_key"),
        json!([["swarm_records", format!("member/{}", "02".repeat(16))]])
    );
}

#[test]
fn members_are_listed_with_the_id_that_links_them() {
    let explanation = Sandbox::new().json("explain ses_checker @swarm-tools --unit family");
    assert_eq!(pluck(&explanation, "session_id passed"), json!(["ses_planner", true]));
    assert_eq!(
        pluck(&explanation["members"], "session_id linked_by"),
        json!([["ses_planner", "shop-t1"], ["ses_builder", "shop-t1"], ["ses_checker", "shop-t1"]])
    );
}
