//! Nothing is paid for twice, and the cap holds.

use std::process::Stdio;
use std::sync::mpsc;

use super::*;
use crate::support::model_server::*;

#[test]
fn after_a_kill_no_answered_request_is_repeated() {
    let (sandbox, (reached, has_reached)) = (numbered(9), mpsc::channel());
    let server = ModelServer::start(move |request, number| {
        if number == 4 {
            reached.send(()).unwrap();
            loop {
                std::thread::park();
            }
        }
        answering(request, true)
    });
    let command = format!("{} --concurrency 1", asking(&server));
    let mut process = sandbox.command(&command).stderr(Stdio::null()).spawn().unwrap();
    has_reached.recv().unwrap();
    sandbox.run(&command).says(1, &["another judge is writing"]);
    process.kill().unwrap();
    process.wait().unwrap();
    sandbox.write("judged.jsonl.replies", sandbox.read("judged.jsonl.replies") + r#"{"id": "half a li"#);

    sandbox.ok(&command);
    sandbox.ok(&command);
    // Only the one that was in flight is sent again.
    assert_eq!((server.asked().len(), labels(&sandbox, "label_odd")), (10, json!(vec![true; 9])));
}

#[test]
fn only_what_has_changed_is_asked_again_and_the_newer_answer_is_in_use() {
    let sandbox = sandbox_with(["Same.", "Same.", "Other."]);
    let server = ModelServer::start(|request, number| answering(request, number < 2));
    let mut asked = 0;
    let mut ask = |command: String| {
        sandbox.ok(&command);
        let now = server.asked().len();
        (now - std::mem::replace(&mut asked, now), labels(&sandbox, "label_odd"))
    };
    assert_eq!(ask(asking(&server)), (2, json!([true, true, true])));
    sandbox.write("rows.jsonl", sandbox.read("rows.jsonl").replace("Other.", "Grown."));
    assert_eq!(ask(asking(&server)), (1, json!([true, true, false])));
    assert_eq!(ask(asking(&server).replace("--model judge", "--model other")), (2, json!([false, false, false])));
    assert_eq!(ask(asking(&server).replace("it odd", "it even")), (2, json!([false, false, false])));
    assert_eq!(ask(asking(&server)), (0, json!([true, true, false])));
    // Another question is another column.
    assert_eq!(ask(asking(&server).replace("odd=Is it odd", "long=Is it long")), (2, json!([true, true, false])));
}

#[test]
fn a_call_that_gets_no_reply_keeps_the_answers_and_mixed_models_are_named() {
    let (sandbox, server) = (numbered(2), ModelServer::start(|request, _| answering(request, true)));
    sandbox.ok(&asking(&server));
    let refusing = ModelServer::start(|_, _| (401, "", json!({})));
    sandbox.run(&asking(&refusing).replace("--model judge", "--model jugde")).says(1, &["keeps 2 earlier answers"]);
    assert_eq!(labels(&sandbox, "label_odd"), json!([true, true]));

    sandbox.write("judged.jsonl", sandbox.read("judged.jsonl").replacen("judge-2", "other", 1));
    sandbox.run("sessions rows.jsonl --labels judged.jsonl").says(0, &["`label_odd` mixes the answers of 2 models"]);
}

#[test]
fn a_reply_without_an_answer_never_displaces_one_with_an_answer() {
    let sandbox = numbered(1);
    sandbox.ok(&format!("{JUDGE} --write-requests batch.jsonl"));
    let request = &sandbox.read_lines("batch.jsonl")[0];
    for (file, (_, _, body)) in [("good", answering(&request["body"], true)), ("bad", saying(&request["body"], "No."))]
    {
        sandbox
            .lines(file, &[json!({"custom_id": request["custom_id"], "response": {"status_code": 200, "body": body}})]);
        sandbox.ok(&format!("{JUDGE} --read-answers {file}"));
        assert_eq!(labels(&sandbox, "label_odd"), json!([true]));
    }
}

#[test]
fn the_cap_counts_the_requests_in_flight() {
    let sandbox = numbered(30);
    sandbox.write("prices.csv", "model,input,output\njudge,0,10000\n");
    // Each reply takes all of its 100 tokens, and so costs a dollar.
    let server = ModelServer::start(|request, _| {
        let usage = json!({"usage": {"prompt_tokens": 500, "completion_tokens": 100}});
        (200, "", with(answering(request, true).2, usage))
    });
    let capped = format!("{} --answer-tokens 100 --concurrency 16 --max-cost 5.5", asking(&server));
    sandbox.run(&capped).says(2, &["there is none for judge"]);
    let price = sandbox.json(&format!("{capped} --prices prices.csv --dry-run"));
    assert_eq!((pluck(&price, "requests max_output_tokens"), server.asked().len()), (json!([30, 3000]), 0));
    assert!((price["max_cost_usd"].as_f64().unwrap() - 30.0).abs() < 1e-9 && sandbox.tree("").len() == 2);

    let batch = sandbox
        .run(&format!("{JUDGE} --answer-tokens 100 --max-cost 5.5 --prices prices.csv --write-requests batch.jsonl"));
    assert_has(&batch.says(3, &["after --read-answers"]).out, &["Wrote 5 requests", "written cost at most $5.00"]);

    sandbox.run(&format!("{capped} --prices prices.csv")).says(3, &["--max-cost"]);
    let answered = items(&labels(&sandbox, "label_odd")).iter().filter(|answer| !answer.is_null()).count();
    assert_eq!((server.asked().len(), answered), (5, 5));
}

#[test]
fn a_batch_comes_back_in_any_order_and_only_its_failures_are_written_again() {
    let sandbox = numbered(4);
    sandbox.ok(&format!("{JUDGE} --write-requests batch.jsonl"));
    let requests = sandbox.read_lines("batch.jsonl");
    assert_like(&requests[0], json!({"method": "POST", "url": "/v1/chat/completions", "body/model": "judge"}));
    let answer = |(number, request): (usize, &Value)| {
        let response = match number {
            0 => json!({"status_code": 400, "body": {"error": {"message": "Bad."}}}),
            _ => json!({"status_code": 200, "body": answering(&request["body"], number % 2 == 1).2}),
        };
        json!({"custom_id": request["custom_id"], "response": response, "error": null})
    };
    sandbox.lines("answers.jsonl", &items(&requests).iter().enumerate().rev().map(answer).collect::<Vec<_>>());
    sandbox.run(&format!("{JUDGE} --read-answers answers.jsonl")).says(1, &["1 of the answers"]);
    assert_eq!(labels(&sandbox, "label_odd"), json!([null, true, false, true]));
    sandbox.ok(&format!("{JUDGE} --write-requests batch.jsonl"));
    assert_eq!(sandbox.read_lines("batch.jsonl"), json!([requests[0]]));

    sandbox.run(&format!("{JUDGE} --read-answers batch.jsonl")).says(1, &["not its requests"]);
    for taken in ["rows.jsonl", "answers.jsonl"] {
        sandbox.run(&format!("{JUDGE} --write-requests {taken}")).says(1, &["is no file of requests"]);
    }
    sandbox
        .run(&format!("{} --dry-run", JUDGE.replace("judged", "rows")))
        .says(1, &["does not hold a judge's answers"]);
}
