//! Rules as the command line takes them. What each operator means is tested beside the code that defines it.

use serde_json::{Value, json};

use crate::support::*;

/// One conversation of five seconds, with no tool calls, from a source that cannot record reviews.
fn conversation() -> Sandbox {
    let said = |uuid: &str, second| json!({"type": "user", "uuid": uuid, "sessionId": "s", "timestamp": at(second), "message": {"content": uuid}});
    let sandbox = Sandbox::new();
    sandbox.lines("in/s.jsonl", &[said("first", 0), said("second", 5)]);
    sandbox
}

fn profile(rules: &[&str]) -> String {
    let lines = rules.iter().enumerate().map(|(index, rule)| format!("r{index} = {}\n", Value::from(*rule)));
    format!("extends = 'all'\n[rules]\n{}", lines.collect::<String>())
}

#[test]
fn a_profiles_rules_pass_fail_or_are_unknown_as_in_sql() {
    let (passes, fails, unknown) = (json!([true, false]), json!([false, false]), json!([false, true]));
    let cases = [
        ("duration_ms < 30*24*60*60*1000", &passes),
        ("(reviews > 0) IS NOT TRUE", &passes),
        ("(reviews > 0) IS TRUE", &fails),
        ("tool_errors * 1.0 / tool_calls > 0.1", &unknown),
        ("events > avg(events)", &fails),
        ("1 = 1", &passes),
        ("NULL", &unknown),
    ];
    let sandbox = conversation();
    sandbox.write("p.toml", profile(&cases.map(|(rule, _)| rule)));
    let verdicts = sandbox.table("query 'SELECT * FROM verdicts' in --profile p.toml", "passed not_recorded");
    assert_eq!(verdicts, json!(cases.map(|(_, expected)| expected)));
}

#[test]
fn a_rule_takes_the_time_that_sessift_printed() {
    let sandbox = conversation();
    let printed = sandbox.table("sessions in", "start_time")[0].as_str().unwrap().to_owned();
    assert_eq!(
        sandbox.table(&format!("sessions in --matching \"start_time = '{printed}'\""), "session_id"),
        json!(["s"])
    );
    assert_eq!(sandbox.json(&format!("sessions in --matching \"start_time > '{printed}'\"")), json!([]));
}

#[test]
fn a_misleading_rule_is_a_usage_error_wherever_it_is_given() {
    let sandbox = conversation();
    sandbox.run("audit in --where '5 < events < 9'").says(2, &["chained", "hint:", "AND"]);
    sandbox.run("sessions in --matching 'start_time > 2030-12-24'").says(2, &["hint:", "in quotes"]);
    sandbox.run("sql --dialect duckdb --where 'members > 1'").says(2, &["--unit family"]);
    sandbox.run("sql --dialect spark --where 'sin(events) > 0'").says(2, &["spark", "`sin`"]);
}

#[test]
fn a_profile_cannot_read_a_file() {
    let sandbox = conversation();
    let file = fixture("archive-v1/sessions/*.parquet");
    sandbox.write("p.toml", profile(&[&format!("events IN (SELECT events FROM read_parquet('{}'))", file.display())]));
    sandbox.run("audit in --profile p.toml").says(2, &["`r0`", "subquery"]);
}

#[test]
fn the_deepest_rule_that_is_accepted_runs() {
    let sandbox = conversation();
    sandbox.write("p.toml", profile(&[&format!("events{} = 2 * 127", " + events".repeat(126))]));
    assert_eq!(sandbox.json("audit in --profile p.toml")["passed"], 1);
    sandbox.write("p.toml", profile(&[&format!("events{} > 0", " + events".repeat(127))]));
    sandbox.run("audit in --profile p.toml").says(2, &["too deeply"]);
}

#[test]
fn a_profile_that_forgets_its_base_is_told_so_unless_swarms_are_read() {
    let sandbox = Sandbox::new();
    sandbox.write("mine.toml", "[rules]\nok = 'success'\n");
    assert_has(&sandbox.run("audit @runs --profile mine.toml").err, &["extends = \"all\""]);
    assert!(!sandbox.run("audit @swarm-tools --profile mine.toml").err.contains("extends"));
}

#[test]
fn a_list_of_many_columns_breaks_no_word() {
    let columns = "session_id,source,model,project,session_type,start_time,end_time,ending,last_validation,in_progress,cost_basis";
    let listed = Sandbox::new().ok(&format!("sessions @claude-code --columns {columns}"));
    assert_has(&listed, &["claude-code", "coordinator", "2026-01-05T09:00:06.000Z"]);
}
