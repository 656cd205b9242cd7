use serde_json::{Value, json};

use crate::support::runs::*;
use crate::support::*;

pub fn span(id: i64, parent: Option<i64>, attributes: Value) -> Value {
    let wrapped = |(key, value): (&String, &Value)| match value {
        Value::Number(number) => json!({"key": key, "value": {"intValue": number.to_string()}}),
        Value::String(text) => json!({"key": key, "value": {"stringValue": text}}),
        other => json!({"key": key, "value": {"stringValue": other.to_string()}}),
    };
    let time = ((EPOCH_SECONDS + id) * 1_000_000_000).to_string();
    json!({
        "traceId": "t1", "spanId": id.to_string(), "parentSpanId": parent.map(|parent| parent.to_string()), "name": "span",
        "startTimeUnixNano": time, "endTimeUnixNano": time,
        "attributes": attributes.as_object().unwrap().iter().map(wrapped).collect::<Value>(),
    })
}

pub fn batch(spans: &[Value]) -> Value {
    json!({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})
}

/// Children first, as an exporter writes them. The agent's span repeats the sum of its requests.
pub fn genai_spans() -> [Value; 4] {
    let message = |role: &str, part: Value| json!({"role": role, "parts": [part]});
    let prompt = message("user", json!({"type": "text", "content": "List."}));
    let call =
        message("assistant", json!({"type": "tool_call", "id": "c", "name": "bash", "arguments": {"command": "ls"}}));
    let result = message("tool", json!({"type": "tool_call_response", "id": "c", "response": "a.txt"}));
    let answer = message("assistant", json!({"type": "text", "content": "Done."}));
    let request = |input: Value, output: &Value, tokens: i64| {
        json!({
            "gen_ai.operation.name": "chat", "gen_ai.input.messages": input, "gen_ai.output.messages": [output],
            "gen_ai.usage.input_tokens": tokens,
        })
    };
    let tool = json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.id": "c", "gen_ai.tool.call.result": "a.txt"});
    let agent = json!({"gen_ai.operation.name": "invoke_agent", "gen_ai.conversation.id": "chat-1", "gen_ai.usage.input_tokens": 30});
    [
        span(2, Some(1), request(json!([prompt]), &call, 10)),
        span(3, Some(1), tool),
        span(4, Some(1), request(json!([prompt, call, result]), &answer, 20)),
        span(1, None, agent),
    ]
}

const COUNTS: &str = "session_id messages tool_calls tool_results input_tokens";

#[test]
fn history_and_usage_count_once() {
    let sandbox = Sandbox::new();
    let spans = genai_spans();
    sandbox.lines("in/traces.jsonl", &[batch(&spans[..2]), batch(&spans[1..])]);
    assert_eq!(columns(&sandbox, COUNTS), json!([["chat-1", 2, 1, 1, 30]]));
    assert_eq!(
        events(&sandbox, "line record_key", "text = 'Done.'"),
        json!([[2, ".resourceSpans[0].scopeSpans[0].spans[1]"]])
    );
}

#[test]
fn a_trace_that_is_exported_before_its_root_arrives_in_another_file_is_one_session() {
    let sandbox = Sandbox::new();
    let spans = genai_spans();
    sandbox.lines("in/first.jsonl", &[batch(&spans[..2])]);
    assert_eq!(columns(&sandbox, COUNTS), json!([["t1", 1, 1, 1, 10]]));
    sandbox.lines("in/second.jsonl", &[batch(&spans[2..])]);
    assert_eq!(columns(&sandbox, COUNTS), json!([["chat-1", 2, 1, 1, 30]]));
}

#[test]
fn openinference_has_flattened_messages_and_may_not_record_its_tools() {
    let sandbox = Sandbox::new();
    let call = "llm.output_messages.0.message.tool_calls.0.tool_call";
    let request = |tokens: i64| {
        json!({
            "openinference.span.kind": "LLM", "llm.model_name": "large", "llm.token_count.prompt": tokens,
            "llm.input_messages.0.message.role": "user", "llm.input_messages.0.message.content": "List.",
            format!("{call}.id"): tokens.to_string(), format!("{call}.function.name"): "bash",
            format!("{call}.function.arguments"): {"command": "ls"},
        })
    };
    sandbox.write_json("in/traces.json", &batch(&[span(1, None, request(10)), span(2, None, request(20))]));
    assert_eq!(columns(&sandbox, "model messages tool_calls input_tokens"), json!([["large", 1, 2, 30]]));
    assert_eq!(sandbox.json("inspect in")["findings"], json!([]));
}

#[test]
fn a_tool_that_raised_has_the_exception_as_its_result() {
    let sandbox = Sandbox::new();
    let mut tool = span(3, None, json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "lookup"}));
    let exception = with(span(0, None, json!({"exception.message": "No table."})), json!({"name": "exception"}));
    (tool["status"], tool["events"]) = (json!({"code": 2}), json!([exception]));
    sandbox.write_json("in/traces.json", &batch(&[tool]));
    assert_eq!(events(&sandbox, "status text", "subtype = 'tool_result'"), json!([["error", "No table."]]));
}
