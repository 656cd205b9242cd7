use serde_json::{Value, json};

use crate::support::packing::zip;
use crate::support::runs::*;
use crate::support::*;

fn header(status: &str) -> Value {
    let eval = json!({"run_id": "r", "task": "sums", "model": "demo/large", "scorers": [{"name": "match"}]});
    json!({"version": 2, "status": status, "eval": eval})
}

fn sample(id: i64, epoch: i64, value: &str) -> Value {
    json!({
        "id": id, "epoch": epoch, "messages": [said("user", "Add."), said("assistant", "4")],
        "scores": {"style": {"value": 0.25}, "match": {"value": value}}, "metadata": {"level": "easy"},
        "model_usage": {"demo/large": {"input_tokens": 10, "output_tokens": 2, "input_tokens_cache_read": 5, "total_tokens": 17}},
    })
}

pub fn log(status: &str) -> Value {
    with(
        header(status),
        json!({"samples": [sample(1, 1, "C"), sample(1, 2, "I"), sample(2, 1, "P"), sample(2, 2, "P")]}),
    )
}

pub fn eval_file(entries: &[(&str, Value)]) -> Vec<u8> {
    zip(&entries.iter().map(|(name, value)| (name.to_string(), value.to_string().into_bytes())).collect())
}

fn request(span: &str, input: Value, reply: Value, tokens: i64) -> Value {
    let output = json!({"choices": [{"message": reply}], "usage": {"input_tokens": tokens, "output_tokens": 1}});
    json!({"event": "model", "span_id": span, "model": "demo/large", "input": input, "output": output})
}

#[test]
fn each_epoch_is_an_attempt_and_the_headline_scorer_gives_the_score() {
    let sandbox = Sandbox::new();
    sandbox.write_json("in/sums.json", &log("success"));
    assert_no_warning(&sandbox);
    assert_eq!(
        columns(&sandbox, "task attempt score"),
        json!([["sums/1", 1, 1.0], ["sums/1", 2, 0.0], ["sums/2", 1, 0.5], ["sums/2", 2, 0.5]])
    );
    assert_eq!(columns(&sandbox, "attr_style attr_level input_tokens")[0], json!([0.25, "easy", 15]));
    assert_like(&sandbox.json("stats in")["groups"], json!([{"mean": 0.5, "stderr": 0.0, "successes": 1}]));
}

#[test]
fn a_log_and_its_conversion_are_the_same_sessions() {
    let sandbox = Sandbox::new();
    let entries = [("header.json", header("success")), ("samples/1_epoch_1.json", sample(1, 1, "C"))];
    sandbox.write("in/sums.eval", eval_file(&entries));
    let place = events(&sandbox, "file record_key", "text = '4'");
    assert!(place[0][0].as_str().unwrap().ends_with("sums.eval!/samples/1_epoch_1.json"), "{place}");
    assert_eq!(place[0][1], ".messages[1]");
    sandbox.write_json("in/sums.json", &log("success"));
    assert_eq!(columns(&sandbox, "messages"), json!([2, 2, 2, 2]));
}

#[test]
fn a_log_that_has_been_unzipped_is_the_same_run() {
    let sandbox = Sandbox::new();
    let entries = [
        ("header.json", header("success")),
        ("samples/1_epoch_1.json", sample(1, 1, "C")),
        ("summaries.json", json!([{"id": 1}])),
    ];
    entries.iter().for_each(|(name, entry)| _ = sandbox.write_json(&format!("in/sums/{name}"), entry));
    assert_no_warning(&sandbox);
    assert_eq!(columns(&sandbox, "source run score"), json!([["inspect", "sums", 1.0]]));
    sandbox.write("in/sums.eval", eval_file(&entries));
    assert_eq!(columns(&sandbox, "source run score"), json!([["inspect", "sums", 1.0]]));
}

#[test]
fn a_log_that_is_unfinished_says_so_until_it_ends() {
    let sandbox = Sandbox::new();
    let mut entries = vec![("_journal/start.json", json!({"eval": header("")["eval"]}))];
    entries.push(("samples/1_epoch_1.json", sample(1, 1, "C")));
    sandbox.write("in/sums.eval", eval_file(&entries));
    assert_no_warning(&sandbox);
    assert_eq!(columns(&sandbox, "score attr_unfinished_run"), json!([[1.0, true]]));
    assert_has(&sandbox.ok("stats archive"), &["The run did not finish for 1 session"]);
    entries.extend([("samples/2_epoch_1.json", sample(2, 1, "I")), ("header.json", header("success"))]);
    sandbox.write("in/sums.eval", eval_file(&entries));
    assert_eq!(columns(&sandbox, "score"), json!([0.0, 1.0]));
    assert!(!sandbox.ok("stats archive").contains("did not finish"));
}

#[test]
fn of_two_entries_with_one_name_the_retry_counts() {
    let sandbox = Sandbox::new();
    let (name, other) = ("samples/1_epoch_1.json", "samples/9_epoch_1.json");
    let mut bytes =
        eval_file(&[("header.json", header("success")), (name, sample(1, 1, "I")), (other, sample(1, 1, "C"))]);
    // The zip writer refuses a name twice.
    for start in memchr::memmem::find_iter(&bytes.clone(), other) {
        bytes[start..start + name.len()].copy_from_slice(name.as_bytes());
    }
    sandbox.write("in/sums.eval", bytes);
    assert_eq!(columns(&sandbox, "score"), json!([1.0]));
}

#[test]
fn events_give_attachments_subagents_and_history_once() {
    let sandbox = Sandbox::new();
    let prompt = said("user", "attachment://abc");
    let asking =
        json!({"role": "assistant", "content": "", "tool_calls": [{"id": "c", "function": "helper", "arguments": {}}]});
    let span = |id: &str, parent: &str, kind: &str| json!({"event": "span_begin", "id": id, "parent_id": parent, "type": kind, "name": "helper"});
    let answer = json!({"role": "tool", "tool_call_id": "c", "content": "4"});
    let listed = json!([
        request("", json!([prompt]), asking.clone(), 100),
        span("t", "", "tool"),
        {"event": "tool", "span_id": "t", "id": "c", "function": "helper", "arguments": {}, "result": "4"},
        span("a", "t", "agent"),
        request("a", json!([said("user", "Two and two?")]), said("assistant", "4"), 20),
        request("", json!([prompt, asking, answer]), said("assistant", "It is 4."), 3),
    ]);
    let sample = json!({"id": 1, "epoch": 1, "events": listed, "attachments": {"abc": "Add \"these\"."}});
    sandbox.write_json("in/sums.json", &with(header("success"), json!({"samples": [sample]})));
    assert_eq!(
        columns(&sandbox, "is_child tool_calls tool_results worker_spawns input_tokens"),
        json!([[false, 1, 1, 1, 103], [true, 0, 0, 0, 20]])
    );
    assert_eq!(events(&sandbox, "text", "subtype = 'user_message'"), json!(["Add \"these\".", "Two and two?"]));

    // Only the parent stores the sample.
    let worker = sandbox.table("sessions in --matching is_child", "session_id");
    assert_has(&sandbox.ok(&format!("show {} in --seq 1", worker[0])), &["Two and two?"]);
}

#[test]
fn a_sample_in_chunks_is_put_together_and_a_missing_chunk_is_a_problem() {
    let sandbox = Sandbox::new();
    let asked = with(request("", json!([]), said("assistant", "4"), 7), json!({"input_refs": [[0, 2]]}));
    let mut entries = vec![
        ("header.json", header("success")),
        ("samples/1_epoch_1/sample.json", json!({"id": 1, "epoch": 1, "scores": {"match": {"value": "C"}}})),
        ("samples/1_epoch_1/events/0.json", json!([asked])),
        ("samples/1_epoch_1/attachments/0.json", json!(["Add."])),
        ("samples/1_epoch_1/messages/1.json", json!([said("user", "attachment://0")])),
        ("samples/1_epoch_1/messages/0.json", json!([said("system", "Be brief.")])),
    ];
    sandbox.write("in/sums.eval", eval_file(&entries));
    assert_eq!(events(&sandbox, "text", "event_type = 'MESSAGE'"), json!(["Be brief.", "Add.", "4"]));
    entries.pop();
    sandbox.write("in/sums.eval", eval_file(&entries)).write_json("in/other.json", &log("success"));
    assert_has(&sandbox.ok("query problems in --format json"), &["messages/1.json", "follows a missing one"]);
}

#[test]
fn a_log_is_read_a_sample_at_a_time() {
    let sandbox = Sandbox::new();
    let samples: Vec<Value> = (0..300).map(|id| sample(id, 1, "C")).collect();
    sandbox.write("in/sums.json", with(header("success"), json!({"samples": samples})).to_string());
    assert_eq!(sandbox.json("stats in --max-line 2K")["groups"][0]["successes"], 300);
}

#[test]
fn a_log_may_have_its_header_on_one_line_and_a_sample_on_each_of_the_rest() {
    let sandbox = Sandbox::new();
    let one_a_line = log("success").to_string().replace("{\"id\"", "\n{\"id\"");
    sandbox.write("in/sums.json", one_a_line);
    assert_eq!(events(&sandbox, "line", "text = '4'"), json!([2, 3, 4, 5]));
}

#[test]
fn a_log_that_names_no_scorer_keeps_to_one() {
    let sandbox = Sandbox::new();
    let samples = [sample(1, 1, "C"), with(sample(2, 1, "C"), json!({"scores": {"match": {"value": "C"}}}))];
    sandbox.write_json("in/sums.json", &json!({"eval": {"run_id": "r", "task": "sums"}, "samples": samples}));
    assert_eq!(columns(&sandbox, "task score attr_match"), json!([["sums/1", 0.25, 1.0], ["sums/2", null, 1.0]]));
}
