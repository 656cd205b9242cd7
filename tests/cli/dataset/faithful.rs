//! A row is what happened, or it is left out with a reason.

use serde_json::{Value, json};

use crate::runs::otel::{batch, span};
use crate::support::runs::said;
use crate::support::*;

pub fn chat_rows(conversations: &[Value]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.lines("in/rows.jsonl", &conversations.iter().map(|it| json!({"messages": it})).collect::<Vec<_>>());
    sandbox
}

pub fn trl(sandbox: &Sandbox, flags: &str) -> Value {
    sandbox.ok(&format!("dataset in --profile all --to trl --out out --force {flags}"));
    sandbox.read_lines("out/train.jsonl")
}

pub fn reasons(sandbox: &Sandbox) -> Value {
    pluck(&sandbox.read_lines("out/excluded.jsonl"), "reason")
}

pub fn calling(text: &str, id: &str, command: &str) -> Value {
    let function = json!({"name": "bash", "arguments": json!({"command": command}).to_string()});
    json!({"role": "assistant", "content": text, "tool_calls": [{"id": id, "type": "function", "function": function}]})
}

fn greeting() -> Value {
    json!([said("user", "Hi"), said("assistant", "Hello")])
}

const TERMINUS: &str = r#"Reply as {"analysis": "", "plan": "", "commands": [{"keystrokes": ""}]}. root@HOST:/app#"#;

fn terminus(host: &str, plan: &str, score: f64) -> Value {
    let keys = |id, keys| json!({"tool_call_id": id, "function_name": "bash_command", "arguments": {"keystrokes": keys, "duration": 0.5}});
    let screen = format!(
        "Previous response had warnings:\nWARNINGS: - Extra text detected before JSON object\n\nroot@{host}:/app# ls"
    );
    let steps = json!([
        {"source": "user", "message": TERMINUS.replace("HOST", host)},
        {"source": "agent", "message": format!("Analysis: Empty.\nPlan: {plan}"), "tool_calls": [keys("a", "cd\n"), keys("b", "ls\n")],
            "observation": {"results": [{"content": screen}]}},
        {"source": "agent", "message": "Analysis: Done.", "tool_calls": [{"tool_call_id": "c", "function_name": "mark_task_complete", "arguments": {}}]},
    ]);
    json!({"schema_version": "ATIF-v1.6", "agent": {"name": "terminus-2"}, "steps": steps, "score": score})
}

fn write_trial(sandbox: &Sandbox, name: &str, trajectory: &Value) {
    crate::runs::harbor::write_trial(sandbox, "job", name, trajectory["score"].as_f64());
    sandbox.write_json(&format!("in/job/{name}/agent/trajectory.json"), trajectory);
}

#[test]
fn terminus_replies_are_rebuilt_as_the_json_that_the_prompt_asks_for() {
    let sandbox = Sandbox::new();
    write_trial(&sandbox, "a", &terminus("0a1b2c3d4e5f", "Look.", 1.0));
    let row = trl(&sandbox, "")[0].clone();
    let parsed =
        |turn: usize| serde_json::from_str::<Value>(row["messages"][turn]["content"].as_str().unwrap()).unwrap();
    assert_eq!(pluck(&row["messages"], "role"), json!(["user", "assistant", "user", "assistant"]));
    let commands = json!([{"keystrokes": "cd\n", "duration": 0.5}, {"keystrokes": "ls\n", "duration": 0.5}]);
    assert_eq!(parsed(1), json!({"analysis": "Empty.", "plan": "Look.", "commands": commands, "task_complete": false}));
    assert_eq!(parsed(3)["task_complete"], true);
    assert_like(
        &row,
        json!({"messages/2/content": "root@0a1b2c3d4e5f:/app# ls", "tools": [], "metadata/actions": "rebuilt"}),
    );

    assert_eq!(items(&trl(&sandbox, "--actions calls")[0]["messages"][1]["tool_calls"]).len(), 2);
    assert_like(&sandbox.read_json("out/manifest.json")["checks"], json!({"against_prompt": 2, "empty_results": 1}));
}

#[test]
fn prompts_that_differ_in_a_host_name_pair_and_an_unverified_attempt_is_never_rejected() {
    let sandbox = Sandbox::new();
    write_trial(&sandbox, "a", &terminus("0a1b2c3d4e5f", "Look.", 1.0));
    write_trial(&sandbox, "b", &terminus("9f8e7d6c5b4a", "Guess.", 0.0));
    write_trial(&sandbox, "c", &terminus("1c1c1c1c1c1c", "Wait.", 0.0));
    sandbox.write("in/job/c/verifier/test-stdout.txt", "test.sh: line 9: uvx: command not found\n");
    sandbox.ok("dataset in --to preference --all-pairs --out out");
    let pair = json!({"rejected/1/content": "root@0a1b2c3d4e5f:/app# ls", "metadata/prompt_borrowed": false});
    assert_like(&sandbox.read_lines("out/train.jsonl"), json!([pair]));
    assert_eq!(reasons(&sandbox), json!(["unverified"]));
}

#[test]
fn calls_in_tags_stay_text_only_where_the_prompt_asks_for_the_tags() {
    let written = "Look.\n<function=bash>\n<parameter=command>ls</parameter>\n</function>";
    let row = |prompt| {
        json!([said("user", prompt), said("assistant", written), said("user", "a.txt"), said("assistant", "One.")])
    };
    let rows = trl(&chat_rows(&[row("Write <function=NAME> to act.")]), "");
    assert_eq!(rows[0]["messages"], row("Write <function=NAME> to act."));
    assert_eq!(rows[0]["metadata"]["actions"], "recorded");
    assert_eq!(trl(&chat_rows(&[row("Go.")]), "")[0]["messages"][1]["tool_calls"][0]["function"]["name"], "bash");
}

#[test]
fn a_rejected_reply_is_never_taught_and_a_complaint_about_a_missing_one_goes() {
    let (go, complaint, done) =
        (said("user", "Go."), said("user", "Format error: one action."), said("assistant", "Done."));
    let sandbox = chat_rows(&[json!([go, said("assistant", "Hm."), complaint, done]), json!([go, complaint, done])]);
    assert_eq!(pluck(&trl(&sandbox, ""), "messages"), json!([[go, done]]));
    assert_eq!(reasons(&sandbox), json!(["malformed_reply"]));
    assert_eq!(pluck(&trl(&sandbox, "--cases step"), "completion/0/content"), json!(["Done.", "Done."]));
}

#[test]
fn a_last_call_stays_without_a_made_up_result() {
    let sandbox = chat_rows(&[json!([said("user", "Files?"), calling("Let me check.", "c", "ls")])]);
    let call = json!({"tool_calls/0/function/name": "bash"});
    assert_like(&trl(&sandbox, "")[0]["messages"], json!([{"role": "user"}, call]));
    sandbox.ok("dataset in --to chat --out chat");
    assert_like(&sandbox.read_lines("chat/chat.jsonl")[0]["messages"], json!([{"role": "user"}, call]));
}

#[test]
fn a_turn_that_only_thought_is_counted_and_its_reasoning_is_left_out() {
    let sandbox = chat_rows(&[json!([said("user", "Go."), calling("Try:\n```sh\nls\n```\n</think>\n\n", "c", "ls")])]);
    assert_has(&sandbox.ok("dataset in --to trl --out out"), &["1 of 1 turn", "--reasoning"]);
    assert_has(&sandbox.read("out/README.md"), &["--reasoning keeps it"]);
    assert_eq!(sandbox.read_lines("out/train.jsonl")[0]["messages"][1]["content"], "");
    assert_eq!(trl(&sandbox, "--reasoning")[0]["messages"][1]["reasoning_content"], "Try:\n```sh\nls\n```");
}

#[test]
fn reasoning_in_a_transcripts_text_is_reasoning_too() {
    let sandbox = Sandbox::new();
    let reply = claude_code::reply(1, "r", json!({"type": "text", "text": "<think>Hm.</think>Four."}), 7);
    sandbox.lines("in/a.jsonl", &[claude_code::user(0, "2+2?"), reply]);
    let events = runs::events(&sandbox, "subtype text output_tokens", "reply IS NOT NULL");
    assert_eq!(events, json!([["reasoning", "Hm.", null], ["assistant_message", "Four.", 7]]));
}

#[test]
fn a_row_that_saw_an_image_is_left_out_but_for_its_earlier_steps() {
    let picture = json!({"role": "user", "content": [{"type": "image_url", "image_url": {"url": "x"}}, {"type": "text", "text": "This?"}]});
    let sandbox = chat_rows(&[
        json!([said("user", "Look."), said("assistant", "At what?"), picture, said("assistant", "A cat.")]),
        greeting(),
    ]);
    let image = json!([{"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}]);
    sandbox.lines("in/a.jsonl", &[claude_code::user(0, image), claude_code::user(1, "This?"), claude_code::text(2)]);
    assert_eq!(pluck(&trl(&sandbox, ""), "messages"), json!([greeting()]));
    assert_eq!(reasons(&sandbox), json!(["media", "media"]));
    assert_eq!(items(&trl(&sandbox, "--cases step")).len(), 2);
}

#[test]
fn a_reply_in_a_column_of_its_own_is_read() {
    let (prompt, answer) = (json!([said("user", "2+2?")]), said("assistant", "Four."));
    for (column, value) in
        [("completion", json!("Four.")), ("chosen", json!([answer])), ("chosen", json!([prompt[0], answer]))]
    {
        let sandbox = Sandbox::new();
        sandbox.lines("in/rows.jsonl", &[json!({"prompt": prompt, column: value})]);
        assert_eq!(trl(&sandbox, "")[0]["messages"], json!([prompt[0], answer]), "{column}");
    }
}

#[test]
fn a_call_does_not_keep_another_tools_arguments_as_nulls() {
    let call = |name, arguments| json!({"role": "assistant", "tool_calls": [{"id": name, "function": {"name": name, "arguments": arguments}}]});
    let (count, weigh) = (
        call("count", json!({"what": "jars", "unit": null, "own": null})),
        call("weigh", json!({"what": null, "unit": "g"})),
    );
    let rows = trl(&chat_rows(&[json!([said("user", "Go."), count, said("tool", "1"), weigh])]), "");
    let arguments = |turn: usize| rows[0]["messages"][turn]["tool_calls"][0]["function"]["arguments"].clone();
    assert_eq!([arguments(1), arguments(3)], [json!({"what": "jars", "own": null}), json!({"unit": "g"})]);
}

#[test]
fn a_dataset_among_the_inputs_is_read_only_when_it_is_named() {
    let sandbox = chat_rows(&[greeting(), json!([said("user", "Bye"), said("assistant", "Bye")])]);
    sandbox.ok("dataset in --to trl --limit 1 --out in/first");
    let sessions = |inputs: &str| sandbox.json(&format!("audit {inputs}"))["sessions"].clone();
    assert_eq!([sessions("in"), sessions("in/first"), sessions("in in/first")], [2, 1, 3]);
}

#[test]
fn the_step_with_which_swe_agent_stops_an_attempt_is_not_the_models() {
    let step = |text: &str, action| json!({"role": "assistant", "content": text, "thought": text, "action": action});
    let history = [
        said("user", "Go."),
        step("Look.\n```\nls\n```", "ls"),
        said("user", "a"),
        step("Exit due to cost limit", "exit_cost"),
    ];
    let sandbox = Sandbox::new();
    sandbox
        .write_json("in/t.traj", &json!({"trajectory": [], "history": history, "info": {"exit_status": "exit_cost"}}));
    assert_eq!(pluck(&trl(&sandbox, "")[0]["messages"], "content"), json!(["Go.", "Look.\n```\nls\n```"]));
}

fn texts(rows: &Value) -> Vec<Value> {
    items(rows).iter().map(|row| pluck(&row["messages"], "content")).collect()
}

#[test]
fn an_answer_follows_the_providers_search_and_its_cited_phrases_stay_in_their_sentence() {
    let text = |text: &str| json!({"type": "text", "text": text});
    let blocks = json!([
        text("Searching."),
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": "Cold"},
        text("It is "),
        with(text("cold"), json!({"citations": [{}]})),
        text("."),
    ]);
    let sandbox = chat_rows(&[json!([said("user", "Oslo?"), {"role": "assistant", "content": blocks}])]);
    assert_eq!(texts(&trl(&sandbox, "")), [json!(["Oslo?", "Searching.", "Cold", "It is cold."])]);
    assert_eq!(sandbox.table("sessions in", "assistant_turns"), json!([1]));
}

#[test]
fn calls_that_share_an_id_keep_their_own_results_and_arguments_that_are_cut_off_are_not_taught() {
    let result = |text: &str| json!({"role": "tool", "tool_call_id": "0", "content": text});
    let (mut both, mut cut) = (calling("Both.", "0", "ls"), calling("One.", "0", "ls"));
    both["tool_calls"] = json!([both["tool_calls"][0], calling("", "0", "pwd")["tool_calls"][0]]);
    cut["tool_calls"][0]["function"]["arguments"] = r#"{"command": "l"#.into();
    let sandbox = chat_rows(&[
        json!([said("user", "Go"), both, result("a.py"), result("/app")]),
        json!([said("user", "Go"), cut]),
    ]);
    assert_eq!(texts(&trl(&sandbox, "")), [json!(["Go", "Both.", "a.py", "/app"])]);
    assert_eq!(reasons(&sandbox), json!(["malformed_reply"]));
}

#[test]
fn a_reply_in_the_prompt_is_no_target_and_the_start_of_one_is_finished() {
    let prompt = [said("user", "2 + 2?"), said("assistant", "5"), said("user", "Again.")];
    let sandbox = Sandbox::new();
    sandbox.lines("in/rows.jsonl", &[json!({"prompt": prompt, "completion": [said("assistant", "4")]})]);
    assert_eq!(pluck(&trl(&sandbox, "--cases step"), "completion"), json!([[said("assistant", "4")]]));
    assert_like(&trl(&sandbox, "--mask-as weight")[0], json!({"messages/1/weight": 0, "messages/3/weight": 1}));

    let started = [said("user", "2 + 2?"), said("assistant", "It is ")];
    sandbox.lines("in/rows.jsonl", &[json!({"prompt": started, "chosen": "4", "rejected": "5"})]);
    assert_eq!(texts(&trl(&sandbox, "")), [json!(["2 + 2?", "It is 4"])]);
}

#[test]
fn each_trainers_key_keeps_a_turn_from_being_taught() {
    let marks = [json!({"training": false}), json!({"loss": false}), json!({"masked": true}), json!({"masked": false})];
    let sandbox =
        chat_rows(&marks.map(|mark| json!([said("user", &mark.to_string()), with(said("assistant", "No"), mark)])));
    assert_eq!(items(&trl(&sandbox, "")).len(), 1);
    assert_eq!(reasons(&sandbox), json!(["masked_turn", "masked_turn", "masked_turn"]));
}

#[test]
fn reasoning_that_the_prompt_asks_for_is_counted_where_it_is_left_out() {
    let sandbox = chat_rows(&[json!([
        said("user", "Reply as <think>…</think>ANSWER."),
        said("assistant", "<think>Hm.</think>4")
    ])]);
    let lacking = |flags: &str| {
        trl(&sandbox, flags);
        sandbox.read_json("out/manifest.json")["checks"]["without_asked_reasoning"].clone()
    };
    assert_eq!(["", "--reasoning"].map(lacking), [1, 0]);
}

/// A Langfuse trace of these requests and their replies.
fn traced(exchanges: &[(Value, Value)]) -> Sandbox {
    let observations = (0..).zip(exchanges).map(|(number, (input, output))| {
        let time = format!("2026-05-01T10:00:0{number}.000Z");
        json!({"id": format!("g{number}"), "traceId": "t", "type": "GENERATION", "startTime": time, "input": input, "output": output})
    });
    let sandbox = Sandbox::new();
    sandbox.write_json("in/trace.json", &json!({"id": "t", "observations": Value::from_iter(observations)}));
    sandbox
}

#[test]
fn a_traced_request_that_does_not_go_on_starts_a_row_of_its_own() {
    let sandbox = traced(&[
        (json!([said("user", "A haiku")]), json!("First")),
        (json!([said("user", "A haiku")]), json!("Second")),
        (json!([said("user", "A haiku"), said("assistant", "Second"), said("user", "More")]), json!("Third")),
        (json!([said("user", "Its mood?")]), json!({"text": "calm", "sure": true})),
    ]);
    let expected = [
        json!(["A haiku", "First"]),
        json!(["A haiku", "Second", "More", "Third"]),
        json!(["Its mood?", r#"{"text":"calm","sure":true}"#]),
    ];
    assert_eq!(texts(&trl(&sandbox, "")), expected);
}

#[test]
fn a_picture_in_copilot_or_cursor_keeps_its_answer_from_being_taught() {
    let line =
        |kind: &str, data: Value| json!({"type": kind, "data": data, "id": kind, "timestamp": "2026-05-01T10:00:00Z"});
    let of_copilot = [
        line("session.start", json!({"sessionId": "c", "copilotVersion": "1.0.78"})),
        line("user.message", json!({"content": "What is it?", "attachments": [{"type": "file", "path": "a.PNG"}]})),
        line("assistant.message", json!({"content": "A cat"})),
    ];
    let of_cursor =
        [("user", "<image_files>a.png</image_files><user_query>And this?</user_query>"), ("assistant", "A dog")]
            .map(|(role, text)| json!({"role": role, "message": {"content": [{"type": "text", "text": text}]}}));
    let sandbox = chat_rows(&[greeting()]);
    sandbox.lines("in/events.jsonl", &of_copilot).lines("in/cursor.jsonl", &of_cursor);
    assert_eq!(items(&trl(&sandbox, "")).len(), 1);
    assert_eq!(reasons(&sandbox), json!(["media", "media"]));
}

fn attached(second: i64, attachment: Value) -> Value {
    json!({"type": "attachment", "uuid": format!("u{second}"), "timestamp": at(second), "attachment": attachment})
}

#[test]
fn a_file_that_claude_code_showed_the_model_is_in_the_row() {
    use crate::support::claude_code::{in_session, text, user};
    let file =
        |kind: &str, file: Value| json!({"type": "file", "filename": "/a", "content": {"type": kind, "file": file}});
    let notebook = |output: Value| file("notebook", json!({"cells": [{"source": "1 + 1", "outputs": [output]}]}));
    let selected =
        json!({"type": "selected_lines_in_ide", "filename": "/b", "lineStart": 3, "lineEnd": 4, "content": "y"});
    let of_text = [
        user(0, "Explain @a"),
        attached(1, file("text", json!({"content": "x"}))),
        attached(2, selected),
        attached(3, json!({"type": "edited_text_file", "filename": "/c", "snippet": "z"})),
        attached(4, notebook(json!({"text": "2"}))),
        attached(5, json!({"type": "skill_listing", "content": "- deploy"})),
        text(6),
    ];
    let sandbox = Sandbox::new();
    sandbox.lines("in/a.jsonl", &in_session("a", &of_text));
    for (second, media) in [(10, file("pdf", json!({}))), (20, notebook(json!({"image": {"image_data": "AA"}})))] {
        let records = [user(second, "What is @a?"), attached(second + 1, media), text(second + 2)];
        sandbox.lines(&format!("in/{second}.jsonl"), &in_session(&second.to_string(), &records));
    }
    let shown = ["/a:\nx", "Selected in /b, lines 3 to 4:\ny", "Changed in /c:\nz", "/a:\n1 + 1\n\n2"]
        .map(|file| format!("<system-reminder>\n{file}\n</system-reminder>"));
    assert_eq!(texts(&trl(&sandbox, "")), [json!([format!("Explain @a\n\n{}", shown.join("\n\n")), "ok"])]);
    assert_eq!(reasons(&sandbox), json!(["media", "media"]));
}

#[test]
fn what_a_harness_writes_in_the_middle_of_a_reply_comes_after_it() {
    use crate::support::claude_code::{in_session, reply, result, text, user};
    let call =
        |second, id: &str| reply(second, "m", json!({"type": "tool_use", "id": id, "name": "Read", "input": {}}), 9);
    let changed = attached(2, json!({"type": "edited_text_file", "filename": "/c", "snippet": "z"}));
    for between in [changed, with(user(2, "Changed in /c"), json!({"isMeta": true}))] {
        let [first, second] = [(4, "a"), (5, "b")].map(|(second, id)| result(second, id, id, false, json!({})));
        let records = [user(0, "Go."), call(1, "a"), between, call(3, "b"), first, second, text(6)];
        let sandbox = Sandbox::new();
        let records: Vec<Value> = records.into_iter().map(|it| with(it, json!({"requestId": "r"}))).collect();
        sandbox.lines("in/a.jsonl", &in_session("a", &records));
        let messages = &trl(&sandbox, "")[0]["messages"];
        assert_eq!(pluck(messages, "role"), json!(["user", "assistant", "tool", "tool", "assistant"]));
        assert_eq!(items(&messages[1]["tool_calls"]).len(), 2);
        assert!(messages[3]["content"].as_str().unwrap().contains("Changed in /c"));
    }
}

/// A Codex rollout that declares `tools`, with `records` between a prompt and its answer.
fn codex_thread(tools: Value, records: &[Value]) -> Sandbox {
    use crate::support::codex::{event, message, meta, rollout};
    let start = [meta("t", json!({"dynamic_tools": tools})), event("user_message", json!({"message": "Go."}))];
    let sandbox = Sandbox::new();
    sandbox.lines(&rollout("t"), &[&start[..], records, &[message("assistant", "Done.")]].concat());
    sandbox
}

#[test]
fn what_a_harness_said_in_the_models_name_is_in_no_row() {
    use crate::support::codex::item;
    let echo = json!({"id": "review_rollout_assistant", "role": "assistant", "content": [{"text": "Looks fine."}]});
    let rows = trl(&codex_thread(json!([]), &[item("message", echo)]), "");
    assert_eq!(pluck(&rows[0]["messages"], "content"), json!(["Go.", "Done."]));

    let sandbox = Sandbox::new();
    let hello = "Hi! How can I help you today?";
    let messages = [said("assistant", hello), said("user", "Hi"), said("assistant", hello)];
    let simulation = json!({"id": "a", "task_id": "7", "termination_reason": "user_stop", "messages": messages});
    sandbox.write_json("in/run.json", &json!({"info": {"num_trials": 1}, "simulations": [simulation]}));
    assert_eq!(pluck(&trl(&sandbox, "")[0]["messages"], "role"), json!(["user", "assistant"]));
}

#[test]
fn a_namespace_declares_its_functions() {
    let tools = json!([{"type": "namespace", "name": "app", "tools": [{"name": "open"}, {"name": "close"}]}]);
    let rows = trl(&codex_thread(tools, &[]), "");
    assert_eq!(pluck(&pluck(&rows[0]["tools"], "function"), "name"), json!(["open", "close"]));
}

#[test]
fn a_reply_to_an_encrypted_message_is_left_out() {
    use crate::support::codex::item;
    let content = json!([{"text": "Payload:"}, {"type": "encrypted_content", "encrypted_content": "x"}]);
    let sandbox = codex_thread(json!([]), &[item("agent_message", json!({"author": "/root/a", "content": content}))]);
    sandbox.lines("in/rows.jsonl", &[json!({"messages": greeting()})]);
    assert_eq!(trl(&sandbox, "").as_array().unwrap().len(), 1);
    assert_eq!(reasons(&sandbox), json!(["media"]));
}

#[test]
fn a_call_made_before_the_thought_was_closed_has_no_text_once_the_template_shows() {
    let attempt = |closed: usize| {
        let texts = std::iter::repeat_n("Hm.\n</think>\n\nLooking.", closed).chain(["Let me step back."]);
        let turns = texts.zip(["a", "b", "c", "d"]).flat_map(|(text, id)| {
            [calling(text, id, "ls"), json!({"role": "tool", "tool_call_id": id, "content": "a.txt"})]
        });
        [said("user", "List.")].into_iter().chain(turns).chain([said("assistant", "Done.")]).collect::<Value>()
    };
    let replies = |closed: usize, flags: &str, key: &str| {
        let rows = trl(&chat_rows(&[attempt(closed)]), flags);
        let replies = items(&rows[0]["messages"]).iter().filter(|message| message["role"] == "assistant");
        replies.skip(closed).map(|reply| reply[key].clone()).collect::<Value>()
    };
    assert_eq!(replies(2, "", "content"), json!(["Let me step back.", "Done."]));
    assert_eq!(replies(3, "", "content"), json!(["", "Done."]));
    assert_eq!(replies(3, "--reasoning", "reasoning_content")[0], "Let me step back.");
}

/// A trace of an agent's requests. Each is its messages, the tools that it declares, and its reply.
fn agent_trace(agent: Value, requests: &[(Value, &[&str], Value)], tool_runs: &[&str]) -> Sandbox {
    let spans = requests.iter().map(|(input, tools, reply)| {
        let tools = tools.iter().map(|name| json!({"name": name, "parameters": {"type": "object"}}));
        json!({
            "gen_ai.operation.name": "chat", "gen_ai.input.messages": input, "gen_ai.output.messages": [reply],
            "gen_ai.tool.definitions": tools.collect::<Value>(),
        })
    });
    let run = |id| json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.id": id, "gen_ai.tool.call.result": "ok"});
    let spans = (2..).zip(spans.chain(tool_runs.iter().map(run))).map(|(id, it)| span(id, Some(1), it));
    let sandbox = Sandbox::new();
    sandbox.write_json("in/trace.json", &batch(&spans.chain([span(1, None, agent)]).collect::<Vec<_>>()));
    sandbox
}

fn agent() -> Value {
    json!({"gen_ai.operation.name": "invoke_agent"})
}

#[test]
fn each_context_of_a_trace_has_the_tools_of_its_own_requests() {
    let asking = |prompt, tools| (json!([said("user", prompt)]), tools, said("assistant", "Yes."));
    let requests = [asking("Plan.", &[][..]), asking("Search.", &["search", "open"]), asking("Judge.", &["verdict"])];
    let rows = trl(&agent_trace(agent(), &requests, &[]), "");
    let names =
        |row: &Value| items(&row["tools"]).iter().map(|tool| tool["function"]["name"].clone()).collect::<Value>();
    assert_eq!(items(&rows).iter().map(names).collect::<Value>(), json!([[], ["search", "open"], ["verdict"]]));
}

#[test]
fn a_reply_that_only_the_harness_wrote_into_a_history_is_not_taught() {
    let retelling = |retold| {
        let history = json!([said("user", "Again."), said("assistant", retold), said("user", "Go on.")]);
        let first = (json!([said("user", "Go.")]), &[][..], said("assistant", "One."));
        agent_trace(agent(), &[first, (history, &[], said("assistant", "Two."))], &[])
    };
    assert_eq!(items(&trl(&retelling("One."), "")).len(), 2);
    let sandbox = retelling("Calling tools:");
    assert_eq!(items(&trl(&sandbox, "")).len(), 1);
    assert_eq!(reasons(&sandbox), json!(["masked_turn"]));
    let marked = trl(&sandbox, "--mask-as weight");
    assert_eq!([1, 3].map(|place| marked[1]["messages"][place]["weight"].clone()), [0, 1]);
}

#[test]
fn calls_made_before_any_result_are_one_turn_under_the_instructions_of_their_agent() {
    let mut instructed = agent();
    instructed["gen_ai.system_instructions"] = "Be brief.".into();
    let prompt = json!([said("user", "Both.")]);
    let requests = [(prompt, &[][..], calling("", "a", "ls")), (json!([]), &[], calling("", "b", "pwd"))];
    let rows = trl(&agent_trace(instructed, &requests, &["a", "b"]), "");
    assert_eq!(pluck(&rows[0]["messages"], "role"), json!(["system", "user", "assistant", "tool", "tool"]));
    assert_eq!(rows[0]["messages"][0]["content"], "Be brief.");
    assert_eq!(pluck(&rows[0]["messages"][2]["tool_calls"], "id"), json!(["a", "b"]));
}
