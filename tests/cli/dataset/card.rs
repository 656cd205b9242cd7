use serde_json::json;

use super::written;
use crate::support::runs::scored_rows;
use crate::support::*;

#[test]
fn the_card_tells_how_the_dataset_came_about_and_its_command_makes_it_again() {
    let sandbox = Sandbox::new();
    let (won, lost) = (Some(1.0), Some(0.0));
    sandbox.lines(
        "my runs/rows.jsonl",
        &scored_rows("r", &[("easy", &[won, won, won]), ("hard", &[lost, lost]), ("mixed", &[won, lost])]),
    );
    let mut first = sandbox.command(
        "dataset 'my runs' --where \"run <> 'a|b'\" --to trl --sample 3 --seed 5 --split train=0.7,test=0.3 --out d",
    );
    finish(first.env("SESSIFT_PROFILE", "solved")).says(0, &[]);
    let card = sandbox.read("d/README.md");
    assert_has(
        &card,
        &[
            "| chat | 3 |",
            "4 of 7 sessions passed",
            "| succeeded | 7 | 3 | 4 |",
            "Nothing is left of 1 of 3 tasks: hard",
        ],
    );
    assert_has(&card, &["1 session outside the sample", "estimated", "No credential was found"]);
    sandbox.ok(card.lines().find_map(|line| line.strip_prefix("sessift ")).unwrap());
    assert!(sandbox.tree("d") == sandbox.tree("dataset"));
}

#[test]
fn every_session_is_in_the_dataset_or_in_excluded() {
    let sandbox = Sandbox::new();
    sandbox.copy_first_samples().copy(&sandbox.path("samples"), "in");
    let excluded = written(&sandbox, "--to trl --min-events 2 --sample 20 --limit 19", "excluded");
    let manifest = sandbox.read_json("d/manifest.json");
    assert_eq!(json!(items(&excluded).len() + items(&manifest["session_ids"]).len()), manifest["sessions"]);
    let count = |reason: &str| items(&excluded).iter().filter(|line| line["reason"] == reason).count() as u64;
    let passed = manifest["passed"].as_u64().unwrap();
    assert_eq!([count("not_sampled"), count("past_limit")], [passed - 20, 1]);
    assert_eq!(json!(count("failed_rule") + passed), manifest["sessions"]);
}
