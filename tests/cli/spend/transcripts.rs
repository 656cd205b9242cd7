//! Each request of Claude Code, Codex and OpenCode counts once.

use serde_json::{Value, json};

use super::{HAIKU, SONNET, answer, by_model, tokens};
use crate::support::claude_code::{in_session, user};
use crate::support::runs::{assert_near, columns, events};
use crate::support::*;

#[test]
fn replies_that_share_a_message_id_are_told_apart_by_their_request_or_their_input() {
    let line = |second, input, request: Option<&str>| {
        let mut line = with(answer(second, "m", tokens(input, 5)), json!({"requestId": request}));
        line["message"]["id"] = "same".into();
        line
    };
    let cases = [
        ([line(1, 100, None), line(3, 120, None)], json!([[2, 220]])),
        ([line(1, 100, None), line(3, 100, None)], json!([[1, 100]])),
        ([line(1, 100, Some("a")), line(3, 100, Some("b"))], json!([[2, 200]])),
        ([line(1, 100, Some("a")), line(3, 120, Some("a"))], json!([[1, 120]])),
    ];
    for ([first, second], expected) in cases {
        let sandbox = Sandbox::new();
        sandbox.lines("in/main.jsonl", &[user(0, "Go"), first, user(2, "On"), second]);
        assert_eq!(columns(&sandbox, "assistant_turns input_tokens"), expected);
    }
}

#[test]
fn a_fork_of_a_deleted_fork_does_not_count_the_original_again() {
    let turn = |second, input| [user(second, "Go"), answer(second + 1, "m", tokens(input, 1))];
    let copy = |record: Value| {
        let id = record["uuid"].as_str().unwrap().to_owned();
        with(record, json!({"uuid": format!("last-{id}"), "forkedFrom": {"messageUuid": format!("gone-{id}")}}))
    };
    let copies = [turn(0, 1), turn(20, 100)].concat().into_iter().map(copy);
    let fork = copies.chain(turn(30, 1000)).collect::<Vec<_>>();
    let sandbox = Sandbox::new();
    // The original went on after the first fork, with a turn of the same size as that fork's.
    sandbox.lines("in/original.jsonl", &in_session("original", &[turn(0, 1), turn(10, 100)].concat()));
    sandbox.ok("export in --out archive");
    sandbox.lines("in/fork.jsonl", &in_session("fork", &fork));
    assert_eq!(
        columns(&sandbox, "session_id input_tokens user_turns"),
        json!([["fork", 1100, 2], ["original", 101, 2]])
    );
}

#[test]
fn a_printed_stream_gives_each_model_its_total_through_turns_and_resumed_runs() {
    let result = |own: i64, [sonnet, haiku]: [i64; 2]| {
        let of = |input: i64| json!({"inputTokens": input, "outputTokens": 0, "costUSD": input as f64 / 1000.0});
        json!({"type": "result", "session_id": "s", "num_turns": 1, "usage": tokens(own, 0),
               "modelUsage": {SONNET: of(sonnet), HAIKU: of(haiku)}, "total_cost_usd": (sonnet + haiku) as f64 / 1000.0})
    };
    let line = |second, model, input, call: Option<&str>| {
        json!({"type": "assistant", "session_id": "s", "parent_tool_use_id": call,
               "message": answer(second, model, tokens(input, 0))["message"]})
    };
    let stream = [
        line(1, SONNET, 1000, None),
        line(2, HAIKU, 300, Some("spawn")),
        result(1000, [1000, 500]),
        result(2000, [3000, 500]),
        // It is resumed, and at once spends more than the first run did.
        result(4000, [4000, 0]),
    ];
    let sandbox = Sandbox::new();
    sandbox.lines("in/out.jsonl", &stream);
    assert_eq!(by_model(&sandbox, "", "model input_tokens cost_usd"), json!([[HAIKU, 500, 0.5], [SONNET, 7000, 7.0]]));

    // A turn that was cut off is in no total.
    sandbox.lines("in/out.jsonl", &[&stream[..], &[line(3, SONNET, 1000, None)]].concat());
    assert_near(&sandbox.json("stats in")["groups"][0]["cost_usd"], 7.503);
}

#[test]
fn the_runs_of_a_resumed_thread_add_up_alike_in_one_file_and_in_several() {
    let run = |said: &str, total: i64| {
        let item = |item| json!({"type": "item.completed", "item": item});
        vec![
            json!({"type": "thread.started", "thread_id": "t"}),
            item(
                json!({"id": "item_0", "type": "command_execution", "command": "ls", "exit_code": 0, "status": "completed"}),
            ),
            item(json!({"id": "item_1", "type": "agent_message", "text": said})),
            json!({"type": "turn.completed", "usage": {"input_tokens": total, "cached_input_tokens": 0, "output_tokens": 1}}),
        ]
    };
    let (first, second, third) = (run("one", 100), run("two", 250), run("three", 700));
    let all = |sandbox: &Sandbox| events(sandbox, "subtype call_id reply text input_tokens", "seq >= 0");
    let (joined, apart) = (Sandbox::new(), Sandbox::new());
    joined.lines("in/out.jsonl", &[&first[..], &second, &third].concat());
    apart.lines("in/a/third.jsonl", &third).lines("in/z/first.jsonl", &first);
    assert_eq!(columns(&apart, "input_tokens tool_calls"), json!([[700, 2]]));
    apart.lines("in/m/second.jsonl", &second).lines("in/m/copy.jsonl", &second).lines("in/m/cut.jsonl", &third[..3]);
    assert_eq!(all(&apart), all(&joined));
    assert_eq!(columns(&apart, "input_tokens tool_calls assistant_turns"), json!([[700, 3, 6]]));

    for folder in ["in/m", "in/z"] {
        std::fs::remove_dir_all(apart.path(folder)).unwrap();
    }
    apart.ok("export in --out archive --prune");
    assert_eq!(columns(&apart, "input_tokens tool_calls"), json!([[700, 1]]));
}

#[test]
fn a_turn_that_ends_in_an_error_is_lost_once() {
    let error = json!({"message": "Out of credit."});
    let (start, end) =
        (codex::event("task_started", json!({})), codex::event("task_complete", json!({"error": error})));
    let records = [codex::meta("t", json!({})), start.clone(), codex::event("error", error), end.clone(), start, end];
    let sandbox = Sandbox::new();
    sandbox.lines(&codex::rollout("t"), &records);
    assert_eq!(events(&sandbox, "detail", "status = 'failed'"), json!(["Out of credit.", "Out of credit."]));
}

fn opencode_reply(created: i64, steps: &[i64]) -> Value {
    let tokens = |input: &i64| json!({"input": input, "output": 1});
    let info = json!({"role": "assistant", "time": {"created": created}, "modelID": "m", "cost": 0.5, "tokens": steps.last().map(tokens)});
    let finishes = steps.iter().map(|input| json!({"type": "step-finish", "tokens": tokens(input), "cost": 0.1}));
    json!({"info": info, "parts": finishes.collect::<Value>()})
}

#[test]
fn every_step_of_an_opencode_reply_counts_once_even_in_a_renamed_fork() {
    let session = |id: &str, created: i64, messages: Value| json!({"info": {"id": id, "title": "Any", "time": {"created": created}}, "messages": messages});
    let shared = opencode_reply(2000, &[10, 20, 40]);
    let sandbox = Sandbox::new();
    sandbox
        .write_json("in/z.json", &session("ses_original", 1000, json!([shared])))
        .write_json("in/a.json", &session("ses_fork", 3000, json!([shared, opencode_reply(4000, &[500])])));
    assert_eq!(
        columns(&sandbox, "session_id input_tokens peak_context_tokens cost_usd"),
        json!([["ses_fork", 500, 500, 0.5], ["ses_original", 70, 40, 0.5]])
    );
}
