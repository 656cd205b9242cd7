//! An id that is only local never joins two benchmarks.

use serde_json::{Value, json};

use crate::support::formats::{Attempt, Format, Run};
use crate::support::runs::*;
use crate::support::*;

fn row(task: Value, question: &str, answer: &str) -> Value {
    json!({"task_id": task, "score": 1, "messages": [said("user", question), said("assistant", answer)]})
}

#[test]
fn a_number_is_one_task_only_where_its_question_is_the_same() {
    let sandbox = Sandbox::new();
    sandbox
        .lines("in/law.jsonl", &[row(json!(1), "Is it legal?", "Yes."), row(json!(2), "Who pays?", "A.")])
        .lines("in/law-again.jsonl", &[row(json!(1), "Is it legal?", "No.")]);
    assert_eq!(columns(&sandbox, "task"), json!(["1", "1", "2"]));
    sandbox.lines("in/maths.jsonl", &[row(json!(1), "Two and two?", "4")]);
    assert_eq!(columns(&sandbox, "task"), json!(["law/1", "law/1", "law/2", "maths/1"]));
}

#[test]
fn a_named_benchmark_or_an_id_of_its_own_joins_other_wordings() {
    let sandbox = Sandbox::new();
    for (run, template) in [("plain", ""), ("careful", "Think first. ")] {
        let asked = |task: Value, question: &str| row(task, &format!("{template}{question}"), "4");
        let numbered = |set: &str| with(asked(json!(7), set), json!({"dataset": set}));
        sandbox.lines(
            &format!("in/{run}.jsonl"),
            &[asked(json!("HumanEval/0"), "Sort."), numbered("law"), numbered("maths")],
        );
    }
    assert_eq!(
        columns(&sandbox, "task"),
        json!(["HumanEval/0", "HumanEval/0", "law/7", "law/7", "maths/7", "maths/7"])
    );
}

#[test]
fn the_two_generations_of_tau_bench_share_no_task() {
    let (sandbox, run) = (Sandbox::new(), Run { id: "r".into(), attempts: vec![Attempt::new(3, "Booked.", true)] });
    Format::Tau.write(&sandbox, "in/first", &run);
    assert_eq!(columns(&sandbox, "task"), json!(["airline/3"]));
    Format::Tau2.write(&sandbox, "in/second", &run);
    assert_eq!(columns(&sandbox, "task"), json!(["tau-bench/airline/3", "tau2-bench/airline/3"]));
}

#[test]
fn a_sample_goes_by_its_input_whatever_template_a_solver_puts_it_in() {
    let sandbox = Sandbox::new();
    for (run, input, prompt) in
        [("metals", "Fe?", "Fe?"), ("metals-cot", "Fe?", "Think. Fe?"), ("rivers", "Nile?", "Nile?")]
    {
        let sample = json!({"id": 1, "input": input, "messages": [said("user", prompt)]});
        sandbox.write_json(
            &format!("in/{run}.json"),
            &json!({"eval": {"task_id": run, "task": "quiz"}, "samples": [sample]}),
        );
    }
    assert_eq!(columns(&sandbox, "task"), json!(["metals/quiz/1", "metals/quiz/1", "rivers/quiz/1"]));
}

#[test]
fn beside_an_id_the_column_task_is_an_attribute() {
    let sandbox = Sandbox::new();
    sandbox.lines("in/rows.jsonl", &[with(row(json!("p1"), "Sort.", "Done."), json!({"task": "coding"}))]);
    assert_eq!(columns(&sandbox, "task attr_task"), json!([["p1", "coding"]]));
}

#[test]
fn files_whose_prompts_vary_at_one_number_are_still_two_benchmarks() {
    let sandbox = Sandbox::new();
    for set in ["law", "maths"] {
        let rows = ["Hello.", "Hi."].map(|greeting| row(json!(1), &format!("{greeting} A question of {set}."), "4"));
        sandbox.lines(&format!("in/{set}.jsonl"), &rows);
    }
    assert_eq!(columns(&sandbox, "task"), json!(["law/1", "law/1", "maths/1", "maths/1"]));
}
