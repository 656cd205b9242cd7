//! `sessift judge`, against a scripted server and through batch files.

mod answers;
mod paying;
mod servers;

use serde_json::{Value, json};

use crate::support::model_server::ModelServer;
use crate::support::runs::said;
use crate::support::*;

const JUDGE: &str = "judge rows.jsonl --question 'odd=Is it odd?' --model judge --out judged.jsonl";

/// One chat row for each text, which is its reply.
fn sandbox_with(replies: impl IntoIterator<Item = impl AsRef<str>>) -> Sandbox {
    let row = |(number, reply): (usize, &str)| json!({"id": format!("s{number:02}"), "messages": [said("user", "Go."), said("assistant", reply)]});
    let (sandbox, replies) = (Sandbox::new(), replies.into_iter().collect::<Vec<_>>());
    sandbox.lines("rows.jsonl", &replies.iter().map(AsRef::as_ref).enumerate().map(row).collect::<Vec<_>>());
    sandbox
}

fn numbered(sessions: usize) -> Sandbox {
    sandbox_with((0..sessions).map(|number| format!("Reply {number}.")))
}

fn asking(server: &ModelServer) -> String {
    format!("{JUDGE} --endpoint {}", server.url)
}

/// Some labels of each session, as `--labels` reads them.
#[track_caller]
fn labels(sandbox: &Sandbox, keys: &str) -> Value {
    sandbox.table("sessions rows.jsonl --labels judged.jsonl", keys)
}
