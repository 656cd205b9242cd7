use std::collections::BTreeSet;

use serde_json::json;

use crate::support::*;

#[test]
fn each_source_reads_back_with_the_same_messages_calls_and_tokens() {
    let sandbox = Sandbox::new();
    sandbox.copy(&fixture("archive-v2"), "in/agents").copy(&fixture("archive-v2-runs"), "in/logs");
    sandbox.copy(&fixture("run-sources"), "in/runs");
    sandbox.copy(&with_samples_of("langfuse").path("in"), "in/langfuse");
    sandbox.ok("dataset in --profile all --reasoning --to atif --out d");
    let again = sandbox.run("audit d/trajectories --strict");
    assert_eq!(again.says(0, &["read harbor"]).err.lines().count(), 1);

    let figures = "tool_calls, input_tokens, output_tokens, generated_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens, compactions";
    let before = sandbox.json(&format!("query 'SELECT source, session_id, {figures} FROM sessions' in"));
    let after = sandbox.json(&format!(
        "query 'SELECT attr_source AS source, attr_session_id AS session_id, {figures} FROM sessions' d/trajectories"
    ));
    items(&after).iter().for_each(|session| assert!(items(&before).contains(session), "{session} is not in {before}"));
    let sources: BTreeSet<&str> = items(&after).iter().filter_map(|session| session["source"].as_str()).collect();
    assert_eq!(sources.len(), 13, "{sources:?}");

    let [original, read_back] = ["in", "d/trajectories"].map(|input| {
        sandbox.ok(&format!("dataset {input} --profile all --reasoning --actions calls --to chat --out chat --force"));
        itertools::sorted(items(&sandbox.read_lines("chat/chat.jsonl")).iter().map(|row| row["messages"].to_string()))
            .collect::<Vec<_>>()
    });
    assert_eq!(original, read_back);
}

#[test]
fn ids_that_make_one_file_name_get_a_file_each() {
    let sandbox = Sandbox::new();
    let row = |id: &str| json!({"id": id, "messages": crate::support::runs::conversation(id)});
    sandbox.lines("in/rows.jsonl", &["../a", "__/a", "../A"].map(row));
    sandbox.ok("dataset in --map id=id --to atif --out d");
    let names: BTreeSet<String> =
        sandbox.tree("d/trajectories").keys().map(|name| name.display().to_string().to_lowercase()).collect();
    assert_eq!(names.len(), 3);
}
