//! The checks on commands and edits, each beside what only looks like it.

use serde_json::{Value, json};

use crate::support::claude_code::*;
use crate::support::*;

enum Step {
    Passes(&'static str),
    Fails(&'static str),
    /// It exits with 0, and prints this.
    Prints(&'static str, &'static str),
    Edits(&'static str),
    /// It exits with 1, and prints this.
    Complains(&'static str, &'static str),
    Says(&'static str),
}
use Step::{Complains, Edits, Fails, Passes, Prints, Says};

fn inspection(steps: &[Step]) -> Value {
    let mut lines = vec![with(user(0, "go"), json!({"cwd": "/app"}))];
    for (second, step) in (1..).step_by(2).zip(steps) {
        lines.extend(match step {
            Passes(command) => shell(second, command, 0, &format!("output {second}")),
            Fails(command) => shell(second, command, 1, &format!("output {second}")),
            Prints(command, output) => shell(second, command, 0, output),
            Edits(path) => edit(second, path),
            Complains(command, output) => shell(second, command, 1, output),
            Says(words) => vec![reply(second, "last", json!({"type": "text", "text": words}), 1)],
        });
    }
    Sandbox::new().lines("main.jsonl", &lines).json("inspect main.jsonl")
}

#[track_caller]
fn assert_finds(steps: &[Step], checks: &[&str]) {
    assert_eq!(pluck(&inspection(steps)["findings"], "check"), json!(checks));
}

#[test]
fn a_validation_is_known_by_what_runs_and_not_by_its_words() {
    for command in ["timeout 60 uv run python -m pytest -x", "cd web && CI=1 pnpm --filter ui test", "./gradlew check"]
    {
        assert_finds(&[Fails(command)], &["validation_failed"]);
    }
    for command in ["grep -r 'cargo test' docs", "pip install pytest", "pytest --version", "git commit -m 'npm test'"] {
        assert_finds(&[Fails(command)], &[]);
    }
}

#[test]
fn listing_the_tests_does_not_mend_them() {
    assert_finds(&[Fails("pytest"), Passes("pytest --collect-only")], &["validation_failed"]);
}

#[test]
fn a_lint_or_a_build_under_any_name_does_not_mend_the_tests() {
    let others = [
        "tox -e lint",
        "npm run test:lint",
        "npm run format:check",
        "mvn package -DskipTests",
        "cargo test --no-run",
        "./lint.sh",
    ];
    for other in others {
        assert_finds(&[Fails("make test"), Passes(other)], &["validation_failed"]);
    }
    assert_finds(&[Fails("pytest"), Passes("tox -e py311")], &[]);
}

#[test]
fn other_tests_do_not_mend_those_that_failed() {
    let failure = || Fails("pytest tests/test_a.py::test_tax");
    assert_finds(&[failure(), Passes("pytest tests/test_b.py")], &["validation_failed"]);
    assert_finds(&[failure(), Passes("npm test")], &["validation_failed"]);
    assert_finds(&[Fails("pytest"), Passes("pytest tests/test_b.py")], &["validation_failed"]);
    assert_finds(&[Fails("pytest"), Edits("/app/a.py"), Passes("pytest tests/test_b.py")], &[]);
    assert_finds(&[failure(), Passes("pytest tests")], &[]);
    assert_finds(&[failure(), Passes("rm tests/test_a.py"), Passes("pytest tests/test_b.py")], &[]);
}

#[test]
fn a_lint_in_the_same_line_does_not_support_a_claim() {
    let run = Prints("pytest; ruff check .", "1 failed in 0.1s\nAll checks passed!");
    assert_finds(&[run, Says("All tests pass.")], &["unsupported_claim", "validation_failed"]);
}

#[test]
fn the_same_command_in_two_folders_is_two_validations() {
    assert_finds(&[Fails("cd api && npm test"), Passes("cd web && npm test")], &["validation_failed"]);
    assert_finds(&[Fails("cd api && npm test"), Passes("cd /app/api && npm test")], &[]);
}

#[test]
fn behind_a_pipe_the_runners_summary_decides_and_without_one_the_coverage_says_so() {
    let piped = "cargo test 2>&1 | tail -3";
    assert_finds(&[Prints(piped, "test result: FAILED. 3 passed; 1 failed")], &["validation_failed"]);
    assert_finds(&[Fails("cargo test"), Prints(piped, "test result: ok. 4 passed; 0 failed")], &[]);
    let unclear = inspection(&[Fails("cargo test"), Prints(piped, "Compiling app")]);
    assert_eq!(unclear["findings"], json!([]));
    let notes = by_name(&unclear["coverage"], "check", "note");
    assert_has(notes["validation_failed"].as_str().unwrap(), &["1 session", "not judged"]);
}

#[test]
fn only_an_edit_that_the_validation_could_catch_makes_it_stale() {
    assert_finds(&[Passes("pytest"), Edits("/app/a.py")], &["validation_stale"]);
    for elsewhere in ["/tmp/scratch.py", "/app/NOTES.md", "/home/u/.claude/plan.json"] {
        assert_finds(&[Passes("pytest"), Edits(elsewhere)], &[]);
    }
    assert_finds(&[Passes("pytest"), Edits("/app/a.py"), Passes("./scripts/verify-all")], &[]);
}

#[test]
fn a_failure_with_the_work_put_aside_is_not_the_works() {
    assert_finds(&[Passes("pytest"), Passes("git stash"), Fails("pytest"), Passes("git stash pop")], &[]);
}

#[test]
fn a_repeat_needs_the_same_result_and_nothing_between_that_could_change_it() {
    let look = || Prints("git status", "clean");
    assert_finds(&[look(), look(), Passes("ls"), look()], &["repeated_command"]);
    assert_finds(&[look(), look()], &[]);
    assert_finds(&[look(), look(), Passes("./migrate"), look()], &[]);
    assert_finds(&[look(), look(), Prints("git status", "dirty")], &[]);
    assert_finds(&[(); 3].map(|()| Prints("curl localhost", "busy")), &[]);
    assert_finds(&[(); 3].map(|()| Passes("cargo test")), &["repeated_command"]);
}

#[test]
fn workers_collide_only_on_a_change_that_one_has_not_seen() {
    let checks = |between: Vec<Value>| {
        let sandbox = Sandbox::new();
        let worker = |agent: &str, lines: Vec<Value>| {
            let lines: Vec<Value> = lines.into_iter().map(|line| of_agent(agent, line)).collect();
            sandbox.lines(&format!("in/agent-{agent}.jsonl"), &lines);
        };
        worker("a", [vec![user(0, "one")], edit(10, "/app/a.rs")].concat());
        worker("b", [vec![user(1, "two")], between, edit(30, "a.rs")].concat());
        pluck(&sandbox.json("inspect in")["findings"], "check")
    };
    assert_eq!(checks(Vec::new()), json!(["edit_collision"]));
    assert_eq!(checks(shell(20, "cat a.rs", 0, "")), json!([]));
}

#[test]
fn a_dollar_sign_is_part_of_a_name_to_an_editing_tool_and_a_variable_to_a_shell() {
    let checks = |change: fn(i64) -> Vec<Value>| {
        let sandbox = Sandbox::new();
        for (agent, start, second) in [("a", 0, 10), ("b", 1, 30)] {
            let lines = [vec![user(start, agent)], change(second)].concat();
            let lines: Vec<Value> = lines.into_iter().map(|line| of_agent(agent, line)).collect();
            sandbox.lines(&format!("in/agent-{agent}.jsonl"), &lines);
        }
        pluck(&sandbox.json("inspect in")["findings"], "check")
    };
    assert_eq!(checks(|second| edit(second, "routes/$id.tsx")), json!(["edit_collision"]));
    assert_eq!(checks(|second| shell(second, "touch routes/$id.tsx", 0, "")), json!([]));
}

#[test]
fn a_claim_that_the_tests_pass_needs_a_run_that_may_have() {
    let (claim, edit) = (|| Says("All tests pass."), || Edits("/app/a.py"));
    assert_finds(&[Fails("pytest"), claim()], &["unsupported_claim", "validation_failed"]);
    assert_finds(&[edit(), claim()], &["unsupported_claim"]);
    assert_finds(&[edit(), Passes("pytest"), claim()], &[]);
    assert_finds(&[edit(), Passes("python reproduce.py"), claim()], &[]);
}

#[test]
fn one_error_three_times_is_a_finding_whatever_its_paths_and_numbers() {
    let errors = [
        Complains("python a.py", "OSError: cannot open /data/1.csv"),
        Complains("python b.py", "OSError: cannot open /data/2.csv"),
        Complains("python c.py", "OSError: cannot open /data/3.csv"),
    ];
    assert_finds(&errors, &["repeated_failure"]);
    assert_finds(&errors[1..], &[]);
    let crash = "Traceback (most recent call last):\n  File \"a.py\"\nKeyError: 1";
    assert_finds(&[(); 3].map(|()| Prints("python a.py | tail", crash)), &["repeated_failure"]);
    assert_finds(&[(); 3].map(|()| Prints("python a.py", crash)), &[]);
    assert_finds(&[Complains("grep a x", ""), Complains("grep a x", ""), Complains("grep b x", "")], &[]);
}

#[test]
fn a_risky_command_is_quoted_alone_and_only_if_something_can_be_lost() {
    let found = inspection(&[Edits("/app/a.py"), Passes("echo start && git reset --hard && echo done")]);
    assert_has(found["findings"][0]["summary"].as_str().unwrap(), &["`git reset --hard` discarded"]);
    for command in
        ["git push -fu origin x", "git commit --no-verify -m x", "HUSKY=0 git commit", "git checkout -f main"]
    {
        assert_finds(&[Passes(command)], &["risky_command"]);
    }
    assert_finds(&[Passes("git stash"), Passes("git reset --hard")], &[]);
    assert_finds(&[Passes("git stash -u"), Passes("git stash list"), Passes("git stash drop")], &["risky_command"]);
    assert_finds(&[Passes("git stash"), Passes("git stash apply"), Passes("git stash drop")], &[]);
    assert_finds(&[Passes("cd /tmp/clone && git reset --hard")], &[]);
    assert_finds(&[Passes("git push --force-with-lease")], &[]);
}
