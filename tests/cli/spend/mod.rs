//! What was spent, and by whom. All inputs are synthetic.

mod runs;
mod totals;
mod transcripts;

use serde_json::{Value, json};

use crate::support::claude_code::record;
use crate::support::*;

/// Their list prices are $3 and $1 for a million tokens of input, and five times that for output.
const SONNET: &str = "claude-sonnet-4-6";
const HAIKU: &str = "claude-haiku-4-5";

/// A line of a Claude Code transcript that is a whole reply.
fn answer(second: i64, model: &str, usage: Value) -> Value {
    let message = json!({"id": format!("m{second}"), "model": model, "content": "ok", "usage": usage});
    with(record("assistant", second, message), json!({"timestamp": at(second).replace("2026-01", "2026-11")}))
}

fn tokens(input: i64, output: i64) -> Value {
    json!({"input_tokens": input, "output_tokens": output})
}

/// These keys of each group of `stats --by model`, which must be the same from the archive.
#[track_caller]
fn by_model(sandbox: &Sandbox, flags: &str, keys: &str) -> Value {
    sandbox.ok("export in --out archive");
    let [captures, archive] = ["in", "archive"].map(|input| sandbox.json(&format!("stats {input} --by model {flags}")));
    assert_eq!(captures["groups"], archive["groups"]);
    pluck(&captures["groups"], keys)
}
