//! Data sets as people save them. `interop/test_inputs.py` has the files that other programs write.

use serde_json::{Value, json};

use crate::support::runs::*;
use crate::support::*;

#[test]
fn each_shape_of_a_row_reads_as_its_messages() {
    let (question, answer) = (said("user", "Add.\n\n2 and 2"), said("assistant", "4"));
    let messages = json!([question, answer]);
    let rejected = json!([question, said("assistant", "5")]);
    for row in [
        json!({"prompt": "Add.\n\n2 and 2", "completion": "4"}),
        json!({"instruction": "Add.", "input": "2 and 2", "output": "4"}),
        json!({"instruction": "Add.", "context": "2 and 2", "response": "4"}),
        json!({"messages": [question, {"role": "assistant", "content": null, "refusal": "4"}]}),
        json!({"messages": [question, {"role": "assistant", "content": "Hm.", "channel": "analysis"}, answer]}),
        json!({"prompt": "Add.\n\n2 and 2", "chosen": "4", "rejected": "5"}),
        json!({"prompt": "Add.\n\n2 and 2", "chosen": messages, "rejected": rejected}),
        json!({"chosen": messages, "rejected": rejected}),
        json!({"chosen": "\n\nHuman: Add.\n\n2 and 2\n\nAssistant: 4", "rejected": "\n\nHuman: Add.\n\nAssistant: 5"}),
        json!({"messages": {"role": ["user", "assistant"], "content": ["Add.\n\n2 and 2", "4"]}}),
        json!({"messages": [{"type": "human", "content": "Add.\n\n2 and 2"}, {"type": "ai", "data": {"content": "4"}}]}),
        json!({"version": 1, "data": [{"messages": messages}]}),
        json!({"data": [{"notes": "n".repeat(5000), "messages": messages}]}),
    ] {
        let sandbox = Sandbox::new();
        assert_no_warning(sandbox.write_json("in/rows.json", &row).write("in/README.md", "# Sums"));
        assert_eq!(chat_texts(&sandbox), json!([["Add.\n\n2 and 2", "4"]]), "{row}");
    }
}

#[test]
fn csv_rows_are_cited_by_their_lines_and_cut_as_they_were_written() {
    let cell =
        |prompt: &str| format!("\"{}\"", conversation(prompt).to_string().replace('"', "\"\"").replace("},{", "},\n{"));
    for (ending, delimiter) in [("\n", ','), ("\r\n", ';')] {
        let lines = [
            format!("\u{feff}solved{delimiter}id{delimiter}messages"),
            format!("False{delimiter}007{delimiter}{}", cell("One.")),
            format!("True{delimiter}8{delimiter}{}", cell("Two.")),
        ];
        let lines = lines.map(|line| line + ending);
        let sandbox = Sandbox::new();
        sandbox.write("in/rows.csv", lines.concat());
        assert_eq!(columns(&sandbox, "name attr_solved tool_calls"), json!([["007", false, 1], ["8", true, 1]]));
        assert_eq!(events(&sandbox, "line", "subtype = 'user_message'"), json!([2, 6]));
        sandbox.ok("filter in --where attr_solved --out kept");
        assert_eq!(sandbox.read("kept/rows.csv"), [&*lines[0], &lines[2]].concat());
    }
    let of_pandas = "messages\n\"[{'role': 'user', 'content': 'Hi'}]\"\n";
    Sandbox::new().write("rows.csv", of_pandas).run("sessions rows.csv").says(1, &["`messages`", "json.dumps"]);
}

#[test]
fn a_call_in_an_unknown_shape_is_told_and_never_trained_on() {
    let reply = |calls: Value| json!({"messages": [said("user", "List."), with(said("assistant", ""), calls), said("user", "So?"), said("assistant", "Done.")]});
    let known = [
        json!({"tool_calls": [r#"{"id": "c", "function": {"name": "ls", "arguments": "{}"}}"#]}),
        json!({"toolCalls": [{"toolCallId": "c", "toolName": "ls", "args": {}}]}),
        json!({"content": [{"type": "tool-call", "toolCallId": "c", "toolName": "ls", "input": {}}]}),
    ];
    assert_eq!(
        columns(Sandbox::new().lines("in/rows.jsonl", &known.map(reply)), "tool_calls problems"),
        json!([[1, 0], [1, 0], [1, 0]])
    );
    for unknown in [
        json!({"tool_calls": [{"invoke": "ls"}]}),
        json!({"tool_calls": "ls()"}),
        json!({"content": [{"type": "act", "do": "ls"}]}),
        json!({"role": "critic"}),
    ] {
        let sandbox = Sandbox::new();
        sandbox.lines("in/rows.jsonl", &[reply(unknown), json!({"messages": conversation("Fine.")})]);
        sandbox.run("dataset in --to chat --out rows").says(0, &["not read whole"]);
        assert_eq!(items(&sandbox.read_lines("rows/chat.jsonl")).len(), 1);
    }
}

#[test]
fn a_category_is_not_the_task() {
    let tasks = |names: &[&str], prompts: &[&str], flags: &str| {
        let row = |(number, prompt): (usize, &&str)| json!({"task": names[number % names.len()], "score": 1, "messages": conversation(prompt)});
        let sandbox = Sandbox::new();
        sandbox.lines("in/rows.jsonl", &prompts.iter().enumerate().map(row).collect::<Vec<_>>());
        sandbox.json(&format!("query 'SELECT count(DISTINCT task) AS tasks FROM sessions' in {flags}"))[0]["tasks"]
            .clone()
    };
    let distinct = ["Sort it.", "Add them.", "Name one.", "Why so?"];
    assert_eq!(tasks(&["default"], &["2+2?", "3+5?"], ""), 0);
    assert_eq!(tasks(&["geometry", "riddles"], &distinct, ""), 0);
    assert_eq!(tasks(&["geometry", "riddles"], &distinct, "--map task=task"), 2);
    assert_eq!(tasks(&["airline-1", "airline-2"], &distinct, ""), 2);
    assert_eq!(
        tasks(
            &["sort", "add"],
            &["On 3fa2b1c9, sort.", "On 77ab01de, add.", "On 9c0d11aa, sort.", "On 5e6f7a80, add."],
            ""
        ),
        2
    );
}

#[test]
fn an_answer_that_looks_like_json_stays_text_and_a_boolean_label_is_the_score() {
    let sandbox = Sandbox::new();
    sandbox.write("in/rows.csv", "prompt,completion,label\nList.,\"[1, 2]\",True\nMap.,\"{\"\"a\"\": 1}\",False\n");
    let mut answers = items(&events(&sandbox, "text", "subtype = 'assistant_message'")).to_vec();
    answers.sort_by_key(Value::to_string);
    assert_eq!(answers, [json!("[1, 2]"), json!("{\"a\": 1}")]);
    assert_eq!(
        sandbox.table("sessions in --passed --where success --columns first_prompt", "first_prompt"),
        json!(["List."])
    );
}
