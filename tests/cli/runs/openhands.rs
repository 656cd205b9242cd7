use serde_json::{Value, json};

use crate::support::runs::*;
use crate::support::*;

fn old_events() -> [Value; 4] {
    [
        json!({"id": 0, "source": "user", "action": "message", "args": {"content": "Fix it."}}),
        json!({"id": 1, "source": "user", "observation": "null", "content": ""}),
        json!({"id": 2, "source": "agent", "action": "run", "args": {"command": "make"}}),
        json!({"id": 3, "source": "agent", "observation": "run", "cause": 2, "content": "no", "extras": {"exit_code": 2}}),
    ]
}

fn sdk_events() -> [Value; 3] {
    let action = json!({"kind": "TerminalAction", "command": "make"});
    let call = json!({"id": "c", "name": "terminal", "arguments": "{\"command\": \"make\"}"});
    [
        json!({"id": "a", "source": "user", "kind": "MessageEvent", "llm_message": said("user", "Fix it.")}),
        json!({"id": "b", "source": "agent", "kind": "ActionEvent", "tool_name": "terminal", "tool_call_id": "c", "tool_call": call, "action": action}),
        json!({"id": "c", "source": "environment", "kind": "ObservationEvent", "tool_call_id": "c", "observation": {"content": "no", "exit_code": 2}}),
    ]
}

pub fn row(task: &str, history: Value) -> Value {
    let metrics =
        json!({"accumulated_cost": 0.5, "accumulated_token_usage": {"prompt_tokens": 30, "completion_tokens": 3}});
    json!({"instance_id": task, "test_result": {"git_patch": "x"}, "history": history, "metrics": metrics})
}

#[test]
fn every_generation_gives_the_same_events() {
    let sandbox = Sandbox::new();
    let [a, b, c, d] = old_events();
    let rows = [row("t-1", json!(old_events())), row("t-2", json!([[a, b], [c, d]])), row("t-3", json!(sdk_events()))];
    sandbox
        .lines("in/run/output.jsonl", &rows)
        .lines("in/run/output.critic_attempt_1.jsonl", &rows[..1])
        .write_json("in/run/metadata.json", &json!({"agent_class": "CodeActAgent"}))
        .write_json("in/run/report.json", &json!({"resolved_ids": ["t-2"], "unresolved_ids": ["t-1", "t-3"]}));
    assert_no_warning(&sandbox);
    assert_eq!(
        columns(&sandbox, "task success messages input_tokens cost_usd"),
        json!([["t-1", false, 1, 30, 0.5], ["t-2", true, 1, 30, 0.5], ["t-3", false, 1, 30, 0.5]])
    );
    assert_eq!(
        events(&sandbox, "command exit_code", "subtype = 'tool_result'"),
        json!([["make", 2], ["make", 2], ["make", 2]])
    );
}

#[test]
fn a_row_without_history_is_still_an_attempt() {
    let sandbox = Sandbox::new();
    let crashed = json!({"instance_id": "t-1", "test_result": {}, "history": null, "error": "Maximum retries reached"});
    let solved = with(row("t-2", json!(old_events())), json!({"report": {"resolved": true}}));
    sandbox.lines("in/run/output.jsonl", &[crashed, solved]);
    assert_eq!(columns(&sandbox, "task ending score"), json!([["t-1", "error", null], ["t-2", "stopped", 1.0]]));
}

#[test]
fn the_sdks_folder_is_one_session_that_grows() {
    let sandbox = Sandbox::new();
    sandbox.write_json("in/chat/base_state.json", &json!({"id": "chat-1", "execution_status": "running"}));
    for (number, event) in sdk_events().iter().enumerate() {
        sandbox.write_json(&format!("in/chat/events/event-{number:05}-x.json"), event);
        assert_eq!(columns(&sandbox, "session_id events"), json!([["chat-1", number + 2]]));
    }
}
