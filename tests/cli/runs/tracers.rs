//! Langfuse and LangSmith.

use serde_json::{Value, json};

use crate::support::runs::*;
use crate::support::*;

const COUNTS: &str = "session_id user_turns assistant_turns tool_calls tool_results input_tokens generated_tokens";

fn snake_case(row: &Value) -> Value {
    let renamed = |key: &str| {
        key.chars()
            .flat_map(|letter| letter.is_uppercase().then_some('_').into_iter().chain(letter.to_lowercase()))
            .collect::<String>()
    };
    row.as_object().unwrap().iter().map(|(key, value)| (renamed(key), value.clone())).collect()
}

#[test]
fn every_export_of_langfuse_gives_the_same_session() {
    let (sandbox, expected) = (with_samples_of("langfuse"), json!([["talk-1", 1, 2, 1, 1, 220, 20]]));
    assert_no_warning(&sandbox);
    assert_eq!(columns(&sandbox, COUNTS), expected);
    assert_eq!(
        columns(&sandbox, "score attr_toxicity cache_read_tokens reasoning_tokens"),
        json!([[null, 0.1, 100, 9]])
    );
    assert_eq!(chat_texts(&sandbox), json!([["Weather in Oslo?", null, "Snow", "It snows."]]));

    let Value::Object(download) = sandbox.read_json("in/trace-lf.json") else { panic!() };
    let (trace, observations) = (&download["trace"], items(&download["observations"]));
    let with_session: Value = observations.iter().map(|it| with(it.clone(), json!({"sessionId": "talk-1"}))).collect();
    let of_api = with(trace.clone(), json!({"observations": observations}));
    for record in [
        of_api,
        json!({"observations": with_session, "scores": trace["scores"]}),
        json!({"data": with_session, "meta": {}}),
    ] {
        assert_eq!(columns(Sandbox::new().write_json("in/export.json", &record), COUNTS), expected);
    }

    let bucket = Sandbox::new();
    let rows: Vec<Value> = observations.iter().map(snake_case).collect();
    bucket
        .lines("in/observations/1.jsonl", &rows[1..3])
        .lines("in/observations/2.jsonl", &[rows[0].clone(), rows[3].clone()]);
    bucket
        .lines("in/traces/1.jsonl", &[snake_case(&with(trace.clone(), json!({"observations": null, "scores": null})))]);
    bucket.lines("in/scores/1.jsonl", &[snake_case(&trace["scores"][0])]);
    assert_eq!(columns(&bucket, COUNTS), expected);
    assert_eq!(columns(&bucket, "attr_toxicity"), json!([0.1]));
}

#[test]
fn two_projects_may_use_one_session_id() {
    let sandbox = with_samples_of("langfuse");
    sandbox.write(
        "in/other.json",
        sandbox.read("in/trace-lf.json").replace("lf-trace", "other").replace("\"demo\"", "\"second\""),
    );
    assert_eq!(columns(&sandbox, "tool_calls"), json!([1, 1]));
}

#[test]
fn langsmith_gives_the_same_from_starts_and_ends_as_from_whole_runs() {
    let (sandbox, expected) = (with_samples_of("langsmith"), json!([["thread-1", 1, 2, 1, 1, 220, 14]]));
    assert_no_warning(&sandbox);
    assert_eq!(columns(&sandbox, COUNTS), expected);
    assert_eq!(
        events(&sandbox, "line text", "subtype IN ('user_message', 'tool_result')"),
        json!([[3, "Weather in Oslo?"], [6, "Snow"]])
    );

    let pieces = sandbox.read_lines("in/trace.jsonl");
    let runs: Vec<Value> = items(&pieces).chunks(2).map(|run| with(run[0].clone(), run[1].clone())).collect();
    let nested = with(runs[0].clone(), json!({"child_runs": runs[1..]}));
    let of_command = |run: &Value| {
        with(
            run.clone(),
            json!({"id": null, "run_id": run["id"], "extra": null, "custom_metadata": run["extra"]["metadata"]}),
        )
    };
    for records in [runs.clone(), vec![nested], runs.iter().map(of_command).collect()] {
        assert_eq!(columns(Sandbox::new().lines("in/runs.jsonl", &records), COUNTS), expected);
    }
    let root_alone = with(runs[0].clone(), json!({"prompt_tokens": 220, "completion_tokens": 14}));
    assert_eq!(columns(Sandbox::new().lines("in/roots.jsonl", &[root_alone]), COUNTS), expected);
}

#[test]
fn a_conversation_over_many_files_says_each_thing_once() {
    let (sandbox, mut history) = (Sandbox::new(), Vec::new());
    for turn in 0..12 {
        history.push(said("user", "Go on."));
        let reply = said("assistant", &format!("Step {turn}."));
        let run = json!({
            "id": turn.to_string(), "trace_id": turn.to_string(), "run_type": "llm", "start_time": at(turn), "end_time": at(turn),
            "inputs": {"messages": history}, "outputs": {"choices": [{"message": reply}]}, "extra": {"metadata": {"thread_id": "long"}},
        });
        sandbox.lines(&format!("in/{turn}.jsonl"), &[run]);
        history.push(reply);
    }
    assert_eq!(columns(&sandbox, "user_turns assistant_turns"), json!([[12, 12]]));
}

#[test]
fn tools_that_langfuse_has_only_in_its_metadata_are_declared() {
    let tool = |name: &str| json!([{"name": name, "parameters": {"type": "object", "properties": {}}}]);
    let attributes = [
        json!({"gen_ai.tool.definitions": tool("weather").to_string()}),
        json!({"model_request_parameters": {"function_tools": tool("weather"), "output_tools": []}}),
    ];
    for attributes in attributes {
        let generation = json!({
            "id": "o1", "traceId": "t", "projectId": "p", "type": "GENERATION", "startTime": "2026-03-01T10:00:01.000Z",
            "input": [{"role": "user", "content": "Snow?"}], "output": {"role": "assistant", "content": "Yes."},
            "metadata": {"attributes": attributes},
        });
        let sandbox = Sandbox::new();
        sandbox.lines("in/observations.jsonl", &[generation]).ok("dataset in --profile all --to trl --out rows");
        assert_has(&sandbox.read("rows/train.jsonl"), &["weather"]);
    }
}
