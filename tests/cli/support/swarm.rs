//! swarm-tools lines, and a random folder of swarms that are split over files.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Sandbox, at};

pub fn line(session: &str, second: i64, subtype: &str, epic: &str, payload: Value) -> Value {
    let event_type = match subtype {
        "subtask_success" | "subtask_failed" => "OUTCOME",
        "coordinator_edited_file" => "VIOLATION",
        "prompt_generated" => "COMPACTION",
        _ => "DECISION",
    };
    json!({
        "session_id": session, "epic_id": epic, "timestamp": at(second), "event_type": event_type,
        format!("{}_type", event_type.to_lowercase()): subtype, "payload": payload,
    })
}

/// Two spawns and a review: the least that passes the default filter.
pub fn passing(session: &str) -> Vec<Value> {
    let [epic, first, second] = ["epic", "a", "b"].map(|id| format!("{session}-{id}"));
    vec![
        line(session, 0, "worker_spawned", &epic, json!({"bead_id": first})),
        line(session, 10, "worker_spawned", &epic, json!({"bead_id": second})),
        line(session, 60, "review_completed", &first, json!({"task_id": first, "status": "approved"})),
    ]
}

pub fn random_folder(sandbox: &Sandbox, folder: &str, seed: u64, swarms: usize) {
    let mut random = Rng::with_seed(seed);
    for swarm in 0..swarms {
        let (epic, start) = (format!("epic{swarm}"), swarm as i64 * 20_000);
        let names: Vec<String> = (0..4).map(|index| format!("ses_{:04x}_{swarm}_{index}", random.u16(..))).collect();
        let mut files = vec![Vec::new(); 4];
        let mut add = |file: usize, second, subtype, epic: &str, payload| {
            files[file].push(line(&names[file], start + second, subtype, epic, payload))
        };
        if random.bool() {
            add(0, 0, "strategy_selected", "planning", json!({}));
        }
        if random.bool() {
            add(0, 1, "decomposition_complete", &epic, json!({"subtask_count": random.u8(0..4)}));
        }
        for task in (0..random.usize(0..5)).map(|task| format!("task{swarm}-{task}")) {
            add(0, random.i64(0..400), "worker_spawned", &epic, json!({"bead_id": task}));
            let outcome = if random.u8(..4) == 0 { "subtask_failed" } else { "subtask_success" };
            add(random.usize(..3), 500, outcome, &task, json!({"bead_id": task}));
            for _ in 0..random.usize(..3) {
                add([0, 3][random.usize(..2)], 600, "review_completed", &task, json!({"task_id": task}));
            }
        }
        for _ in 0..[0, 0, 1, 6][random.usize(..4)] {
            add(random.usize(..4), 700, "coordinator_edited_file", "unknown", json!({}));
        }
        for (name, lines) in names.iter().zip(files).filter(|(_, lines)| !lines.is_empty()) {
            sandbox.lines(&format!("{folder}/{name}.jsonl"), &lines);
        }
    }
}
