mod atif;
mod card;
mod evals;
mod faithful;
mod folders;
mod preference;
mod privacy;
mod training;
mod turns;

use serde_json::Value;

use crate::support::Sandbox;

/// Writes a dataset of all in `in` to `d`, and returns the lines of one of its files.
#[track_caller]
fn written(sandbox: &Sandbox, flags: &str, file: &str) -> Value {
    sandbox.ok(&format!("dataset in --profile all --out d --force {flags}"));
    sandbox.read_lines(&format!("d/{file}.jsonl"))
}

/// Every file of the dataset in `d`, with its name.
fn all_text(sandbox: &Sandbox) -> String {
    sandbox
        .tree("d")
        .iter()
        .map(|(name, bytes)| format!("{}\n{}\n", name.display(), String::from_utf8_lossy(bytes)))
        .collect()
}
