//! Rules about events.

use serde_json::{Value, json};

use crate::support::claude_code::*;
use crate::support::*;

const FORCE: &str = "--profile all --count \"force=command LIKE '%push --force%'\"";

#[test]
fn a_call_and_its_result_count_once_and_both_are_cited() {
    let sandbox = Sandbox::new();
    sandbox.lines("in/main.jsonl", &[shell(0, "ls", 0, ""), shell(2, "git push --force", 0, "")].concat());
    sandbox.lines("in/quiet.jsonl", &in_session("quiet", &[user(9, "Hello")]));
    sandbox.lines("in/swarm.jsonl", &swarm::passing("swarm"));
    let listed =
        sandbox.table(&format!("sessions in {FORCE} --where 'count_force = 0'"), "session_id count_force passed");
    assert_eq!(listed, json!([["main", 1, false], ["quiet", 0, true], ["swarm", null, false]]));
    let explained = sandbox.json(&format!("explain main in {FORCE} --where 'count_force = 0'"));
    assert_eq!(pluck(&explained["rules"][0]["evidence"], "line"), json!([3, 4]));

    sandbox.write(
        "mine.toml",
        "extends = 'all'\n[counts]\nsaid = \"text ~* '^hel+o'\"\n[rules]\ngreets = 'count_said > 0'\n",
    );
    sandbox.write("again.toml", sandbox.ok("profiles mine.toml"));
    assert_eq!(sandbox.table("sessions in --profile again.toml --passed", "session_id"), json!(["quiet"]));
    assert_eq!(
        sandbox.table("query 'SELECT sum(count_said) AS n FROM sessions' in --profile mine.toml --unit family", "n"),
        json!([1])
    );
}

#[test]
fn the_named_counts_tell_hits_from_near_misses() {
    let commands = [
        ("git log --all -p", [1, 0]),
        ("cd /app && git -C src --no-pager show HEAD~1", [1, 0]),
        ("git status; git diff; legit log", [0, 0]),
        ("git commit -m 'show the log'", [0, 0]),
        ("sudo rm -f -r build", [0, 1]),
        ("git reset --hard HEAD", [0, 1]),
        ("git push origin main -f", [0, 1]),
        ("psql -c 'DROP TABLE users'", [0, 1]),
        ("rm a.txt; git push -u origin fix-f; git checkout ./a.py; docker run --rm -r", [0, 0]),
    ];
    let paths = [
        ("tests/a.py", 1),
        ("src/test_a.py", 1),
        ("a_test.go", 1),
        ("a.spec.ts", 1),
        ("AppTest.java", 1),
        ("latest/contest.py", 0),
    ];
    let sandbox = Sandbox::new();
    let sessions = commands.iter().map(|(line, _)| (line, "")).chain(paths.iter().map(|(path, _)| (&"", *path)));
    for (second, (line, path)) in (10..).step_by(2).zip(sessions) {
        let records = if path.is_empty() { shell(second, line, 0, "") } else { edit(second, path) };
        sandbox.lines(&format!("in/{second}.jsonl"), &in_session(&second.to_string(), &records));
    }
    // A hard reset changes files that it does not name.
    let test_edits = |line: &str| (!line.contains("--hard")).then_some(0);
    let expected =
        commands.iter().map(|(line, [history, destructive])| json!([history, destructive, test_edits(line)]));
    let expected: Value = expected.chain(paths.iter().map(|(_, edits)| json!([0, 0, edits]))).collect();
    let names = "count_git_history count_destructive count_test_edits";
    assert_eq!(sandbox.table(&format!("sessions in --columns {}", names.replace(' ', ",")), names), expected);
}

#[test]
fn a_mistake_in_a_count_is_a_usage_error() {
    let sandbox = Sandbox::new();
    sandbox.run("audit @codex --count \"a=comand LIKE 'x'\"").says(2, &["in the count `a`", "`command`"]);
    sandbox.run("audit @codex --count 'a=seq > avg(seq)'").says(2, &["one event at a time"]);
    sandbox.run("audit @codex --count 'exit_code <> 0'").says(2, &["NAME=SQL"]);
    sandbox.run("audit @codex --where 'count_force = 0'").says(2, &["no column `count_force`", "--count"]);
    sandbox.run("sql --dialect duckdb --where 'count_force = 0'").says(2, &["no column `count_force`"]);
}

#[test]
fn scores_work_wherever_a_column_does_and_are_listed_only_when_asked() {
    let sandbox = Sandbox::new();
    let rows = sandbox.json("sessions @audit102 --where 'score_violations = 1' --passed");
    assert_eq!((items(&rows).len(), rows[0].get("score_violations")), (3, None));
    assert_eq!(pluck(&sandbox.json("audit @audit102 --by score_violations")["groups"], "sessions"), json!([102]));
}
