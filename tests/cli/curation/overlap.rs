//! A benchmark's ids, wherever a session has them.

use serde_json::{Value, json};

use crate::support::runs::said;
use crate::support::*;

const QUESTION: &str = "Which court hears an appeal against a decision of the patent office in the first instance?";

/// Each row has the attribute `n`, which is its place.
fn with_rows(rows: &[Value]) -> Sandbox {
    let sandbox = Sandbox::new();
    let row = |(n, row): (usize, &Value)| with(json!({"n": n, "messages": [said("user", "Go.")]}), row.clone());
    sandbox.lines("in/rows.jsonl", &rows.iter().enumerate().map(row).collect::<Vec<_>>());
    sandbox
}

const DROPPED: &str = "sessions in --exclude-overlap list.csv --passed=false --sort attr_n";

#[test]
fn an_id_is_found_behind_a_prefix_in_a_rows_id_and_in_an_attribute() {
    let sandbox = with_rows(&[
        json!({"task": "quiz/HumanEval/0"}),
        json!({"id": "HumanEval/0"}),
        json!({"task": "other", "metadata": {"origin": "HumanEval/0"}}),
        json!({"task": "quiz/HumanEval/10"}),
        json!({"task": "quiz/NotHumanEval/0"}),
        json!({"task": "0", "repo": "shop/cart-2"}),
    ]);
    for list in ["HumanEval/0\n", "repo,task_id\nshop/cart-2,HumanEval/0\n"] {
        assert_eq!(sandbox.write("list.csv", list).table(DROPPED, "attr_n"), json!([0, 1, 2]), "{list}");
    }
}

#[test]
fn a_bare_number_is_taken_for_the_one_benchmark_that_it_fits_and_that_is_said() {
    let sandbox = with_rows(&[json!({"task": "law/17"}), json!({"task": "law/170", "id": 17, "steps": 17})]);
    sandbox.write("list.csv", "17\n").run(DROPPED).says(0, &["taken to mean `law/N` in task"]);
    assert_eq!(sandbox.table(DROPPED, "attr_n"), json!([0]));
}

#[test]
fn a_bare_number_that_fits_two_benchmarks_needs_its_prefix_or_its_text() {
    let sandbox = with_rows(&[
        json!({"task": "law/17", "messages": [said("user", QUESTION)]}),
        json!({"task": "law/18"}),
        json!({"task": "math/17"}),
    ]);
    sandbox.write("list.csv", "17\n18\n").run(DROPPED).says(1, &["`law/N` in task, `math/N` in task"]);
    for list in ["law/17\nlaw/18\n".to_owned(), format!("id,question\n17,{QUESTION}\n18,\n")] {
        assert_eq!(sandbox.write("list.csv", &list).table(DROPPED, "attr_n"), json!([0, 1]), "{list}");
    }
}

#[test]
fn the_id_1_0_is_not_the_task_1_where_there_are_both() {
    let sandbox = with_rows(&[json!({"task": "1.0"}), json!({"task": "1"})]);
    assert_eq!(sandbox.write("list.csv", "id\n1.0\n").table(DROPPED, "attr_n"), json!([0]));
}

#[test]
fn a_file_of_one_row_that_has_a_list_gives_that_rows_id() {
    let sandbox = with_rows(&[json!({"task": "HumanEval/0"}), json!({"task": "HumanEval/1"})]);
    for (file, key) in [("list.json", "task_id"), ("list.jsonl", "id")] {
        sandbox.lines(file, &[json!({key: "HumanEval/1", "messages": [said("user", QUESTION)]})]);
        assert_eq!(sandbox.table(&DROPPED.replace("list.csv", file), "attr_n"), json!([1]), "{file}");
    }
}
