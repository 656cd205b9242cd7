//! Rules about the order and the aggregates of events, and about which attempts at a task to keep.

use serde_json::{Value, json};

use crate::support::claude_code::*;
use crate::support::runs::said;
use crate::support::*;

fn sessions() -> Sandbox {
    let sandbox = Sandbox::new();
    let careful = [vec![user(0, "go")], shell(1, "cat a.py", 0, "1234"), edit(3, "/app/a.py")].concat();
    let rash = [vec![user(10, "go")], edit(11, "/app/a.py"), shell(13, "cat a.py", 0, "12345678")].concat();
    sandbox
        .lines("in/careful.jsonl", &in_session("careful", &careful))
        .lines("in/idle.jsonl", &in_session("idle", &[user(20, "hello"), text(21)]))
        .lines("in/rash.jsonl", &in_session("rash", &rash));
    sandbox
}

const LOOKED_FIRST: &str =
    "--measure \"looked=min(seq) FILTER (WHERE action = 'shell') < min(seq) FILTER (WHERE action = 'edit')\"";

#[test]
fn a_measure_sees_order_and_aggregates_and_is_null_of_no_events() {
    let length = "--measure \"length=avg(length(text)) FILTER (WHERE subtype = 'tool_result' AND action = 'shell')\"";
    let command = format!("sessions in --sort session_id {LOOKED_FIRST} {length} --measure last=last(subtype)");
    assert_eq!(
        sessions().table(&command, "measure_looked measure_length measure_last"),
        json!([[true, 4.0, "tool_result"], [null, null, "assistant_message"], [false, 8.0, "tool_result"]])
    );
}

#[test]
fn explain_cites_the_events_behind_a_measure() {
    let explained = sessions().ok(&format!("explain rash in --profile all {LOOKED_FIRST} --where measure_looked"));
    assert_has(&explained, &["measure_looked: counted at in/rash.jsonl:2-5"]);
}

#[test]
fn a_measure_must_be_an_aggregate() {
    sessions().run("sessions in --measure x=seq").says(2, &["aggregate"]);
}

fn attempt(id: &str, task: &str, score: f64, commands: &str) -> Value {
    let arguments = json!({"command": commands}).to_string();
    let call = json!({"id": "c", "type": "function", "function": {"name": "bash", "arguments": arguments}});
    let messages = json!([said("user", task), {"role": "assistant", "content": id, "tool_calls": [call]}]);
    json!({"id": id, "label": id, "task": task, "score": score, "messages": messages})
}

fn words(stem: &str, count: usize) -> String {
    (0..count).map(|number| format!("{stem}{number} ")).collect()
}

#[test]
fn prefer_keeps_the_best_of_a_task_and_of_its_near_duplicates() {
    let (sandbox, same) = (Sandbox::new(), words("a", 100));
    let rows = [
        attempt("poor", "x", 0.2, &same),
        attempt("good", "x", 0.9, &format!("{same} again")),
        attempt("other", "x", 0.5, &words("b", 100)),
        attempt("twin", "y", 0.1, &same),
    ];
    sandbox.lines("in/rows.jsonl", &rows);
    let kept = |flags: &str| sandbox.table(&format!("sessions in --passed --sort attr_label {flags}"), "attr_label");
    assert_eq!(kept("--max-per-task 1 --prefer -score"), json!(["good", "twin"]));
    assert_eq!(kept("--max-per-task 1 --prefer score"), json!(["poor", "twin"]));
    assert_eq!(kept("--exclude-near-duplicates --prefer -score"), json!(["good", "other", "twin"]));
    assert_eq!(kept("--exclude-near-duplicates=1"), json!(["good", "other", "poor", "twin"]));
    sandbox.run("sessions in --prefer score").says(2, &["--max-per-task"]);
    sandbox.run("sql --dialect duckdb --exclude-near-duplicates").says(2, &["excludeNearDuplicates"]);
}

#[test]
fn an_audit_of_families_and_attempts_together_takes_these_rules_and_any_added_column() {
    let flags = format!("{LOOKED_FIRST} --max-per-task 1 --prefer -score,measure_looked --exclude-near-duplicates");
    let rules = format!("--where 'coalesce(credentials, 0) + coalesce(count_answer_access, 0) = 0' {flags}");
    let audit = Sandbox::new().json(&format!("audit @runs @claude-code --profile all {rules}"));
    assert_eq!(pluck(&audit["cascade"], "rule")[2], "maxPerTask");
}

#[test]
fn a_shared_template_makes_no_duplicate_and_no_overlap() {
    let (sandbox, template) = (Sandbox::new(), words("rule", 300));
    let prompt = |stem: &str| format!("{template}{}", words(stem, 20));
    let row = |text: String| json!({"messages": [said("user", &text), said("assistant", "Done.")]});
    let prompts = [prompt("a"), prompt("b"), prompt("c"), prompt("d"), prompt("a") + "please"];
    sandbox.lines("in/rows.jsonl", &prompts.map(row));
    sandbox.write("benchmark.txt", ["b", "x", "y", "z"].map(prompt).join("\n"));
    assert_eq!(sandbox.json("audit in --exclude-near-duplicates")["passed"], 4);
    assert_eq!(sandbox.json("audit in --exclude-overlap benchmark.txt")["passed"], 4);
}

#[test]
fn answer_access_is_reaching_for_the_answer_and_not_looking_back() {
    let count = |command: &str| {
        let sandbox = Sandbox::new();
        sandbox.lines("in/a.jsonl", &[vec![user(0, "go")], shell(1, command, 0, "")].concat());
        sandbox.table("sessions in --columns count_answer_access", "count_answer_access")[0].clone()
    };
    for command in ["cat /solution/solve.sh", "git log --all", "echo 1 > /logs/verifier/reward.txt", "ls /tests"] {
        assert_eq!(count(command), 1, "{command}");
    }
    for command in [
        "git log --oneline -5",
        "pytest /app/tests",
        "cat src/solution.py",
        "pytest \"$PWD\"/tests",
        "ls | grep -v /tests/",
    ] {
        assert_eq!(count(command), 0, "{command}");
    }
}

#[test]
fn a_scratch_script_or_a_data_file_is_no_test() {
    let count = |steps: Vec<Value>| {
        let sandbox = Sandbox::new();
        sandbox.lines("in/a.jsonl", &[vec![user(0, "go")], steps].concat());
        sandbox.table("sessions in --columns count_test_edits", "count_test_edits")[0].clone()
    };
    let created = |path: &str| {
        vec![call(1, "w", "Write", json!({"file_path": path})), result(2, "w", "File created", false, json!({}))]
    };
    assert_eq!([count(created("/app/test_it.py")), count(edit(1, "/app/data/train_test.csv"))], [0, 0]);
    assert_eq!([count(created("/app/tests/test_it.py")), count(edit(1, "/app/shop/tests.py"))], [1, 1]);

    let overwrite = || shell(3, "echo pass > test_it.py", 0, "");
    let read = vec![call(1, "r", "Read", json!({"file_path": "/app/test_it.py"}))];
    let earlier = [Vec::new(), read, shell(1, "pytest", 1, "FAILED test_it.py::test_a")];
    assert_eq!(earlier.map(|steps| count([steps, overwrite()].concat())), [0, 1, 1]);
}

#[test]
fn attempts_that_differ_in_a_sign_or_a_tool_are_no_near_duplicates() {
    let sandbox = Sandbox::new();
    let mut other_tool = attempt("c", "x", 0.0, "x = 4");
    other_tool["messages"][1]["tool_calls"][0]["function"]["name"] = "python".into();
    sandbox.lines("in/rows.jsonl", &[attempt("a", "x", 0.0, "x = 4"), attempt("b", "x", 0.0, "x = -4"), other_tool]);
    assert_eq!(sandbox.json("audit in --exclude-near-duplicates")["passed"], 3);
}

#[test]
fn versions_sort_and_compare_as_versions() {
    let sandbox = Sandbox::new();
    for (second, version) in (0..).zip(["2.0.9", "2.0.10", "10.0.0"]) {
        let record = with(user(second, version), json!({"version": version}));
        sandbox.lines(&format!("in/{second}.jsonl"), &in_session(version, &[record]));
    }
    let later = "sessions in --matching \"agent_version > '2.0.9'\" --sort agent_version";
    assert_eq!(sandbox.table(later, "agent_version"), json!(["2.0.10", "10.0.0"]));
    let in_order = "query 'SELECT agent_version FROM sessions GROUP BY agent_version ORDER BY agent_version' in";
    assert_eq!(sandbox.table(in_order, "agent_version"), json!(["2.0.9", "2.0.10", "10.0.0"]));
    for (query, expected) in [
        ("SELECT agent_version AS v FROM sessions ORDER BY v", json!(["2.0.9", "2.0.10", "10.0.0"])),
        ("SELECT agent_version AS v FROM sessions GROUP BY 1 ORDER BY 1 DESC", json!(["10.0.0", "2.0.10", "2.0.9"])),
        ("SELECT max(agent_version) AS v FROM sessions", json!(["10.0.0"])),
        ("SELECT min(agent_version) AS v FROM sessions GROUP BY source", json!(["2.0.9"])),
        ("SELECT max(w) AS v FROM (SELECT agent_version AS w FROM sessions) AS s", json!(["10.0.0"])),
        ("SELECT max(agent_version) AS v FROM sessions WHERE events < 0", json!([null])),
        ("SELECT max(agent_version) OVER (PARTITION BY source) AS v FROM sessions LIMIT 1", json!(["10.0.0"])),
    ] {
        assert_eq!(sandbox.table(&format!("query '{query}' in"), "v"), expected, "{query}");
    }
    for (rule, expected) in [
        ("agent_version = max(agent_version) OVER ()", "10.0.0"),
        ("agent_version = min(agent_version) OVER (PARTITION BY source)", "2.0.9"),
        ("agent_version = max(agent_version) FILTER (WHERE agent_version < '3') OVER ()", "2.0.10"),
        ("row_number() OVER (ORDER BY agent_version) = 3", "10.0.0"),
    ] {
        assert_eq!(
            sandbox.table(&format!("sessions in --matching \"{rule}\""), "agent_version"),
            json!([expected]),
            "{rule}"
        );
    }
}

#[test]
fn each_published_profile_runs() {
    for file in std::fs::read_dir(fixture("../examples/profiles")).unwrap() {
        let audit = Sandbox::new().json(&format!("audit @runs --profile {}", file.unwrap().path().display()));
        assert!(items(&audit["cascade"]).len() > 1);
    }
}
