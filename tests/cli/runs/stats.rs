use serde_json::json;

use crate::support::runs::*;
use crate::support::*;

const YES: Option<f64> = Some(1.0);
const NO: Option<f64> = Some(0.0);

#[test]
fn errors_are_over_tasks_and_k_stops_at_the_fewest_attempts() {
    let sandbox = Sandbox::new();
    sandbox.lines(
        "in/rows.jsonl",
        &scored_rows("run", &[("a", &[YES, YES]), ("b", &[YES, NO, NO, NO]), ("c", &[NO, NO])]),
    );
    sandbox.ok("export in --out archive");
    let stats = sandbox.json("stats in");
    assert_eq!(stats, sandbox.json("stats archive"));
    let group = &stats["groups"][0];
    assert_like(group, json!({"sessions": 8, "tasks": 3, "successes": 3, "mean": 0.375}));
    // The tasks' means are 12, 3 and 0 twelfths.
    assert_near(&group["task_mean"], 5.0 / 12.0);
    assert_near(&group["stderr"], ((49.0 + 4.0 + 25.0) / 144.0 / 2.0 / 3.0_f64).sqrt());
    // Three of the six pairs of b's attempts have its success.
    assert_near(&group["pass_at_k"]["2"], (1.0 + 0.5) / 3.0);
    assert_near(&group["pass_hat_k"]["2"], 1.0 / 3.0);
    assert!(group["pass_at_k"]["3"].is_null());
}

#[test]
fn it_says_how_the_unscored_were_counted() {
    let sandbox = Sandbox::new();
    sandbox.lines("in/rows.jsonl", &scored_rows("run", &[("a", &[YES]), ("b", &[None])]));
    assert_has(
        &sandbox.ok("stats in"),
        &["is 1.0000 over 1 session at 1 task.", "Unscored: 1 session, left out of the scores"],
    );
    assert_has(&sandbox.ok("stats in --unscored zero"), &["is 0.5000", "Unscored: 1 session, counted as 0"]);
    assert_eq!(sandbox.json("contrast success 'NOT success' in --unscored zero")["b"]["sessions"], 1);
}

#[test]
fn a_session_with_replies_and_no_cost_leaves_its_group_without_one() {
    let sandbox = Sandbox::new();
    let rows = scored_rows("run", &[("a", &[YES, NO, YES])]).into_iter().zip([Some(0.1), Some(0.2), None]);
    sandbox.lines("in/rows.jsonl", &rows.map(|(row, cost)| with(row, json!({"cost": cost}))).collect::<Vec<_>>());
    assert_like(
        &sandbox.json("stats in")["groups"],
        json!([{"cost_usd": null, "priced_cost_usd": 0.3, "cost_per_success": null, "sessions_with_cost": 2}]),
    );
    assert_has(&sandbox.ok("stats in"), &["at least $0.300", "of the replies in 1 session"]);
    let with_cost = sandbox.json("stats in --where 'cost_usd > 0'");
    assert_like(&with_cost["groups"], json!([{"cost_usd": 0.3, "cost_per_success": 0.3}]));
}

#[test]
fn without_scores_the_groups_add_up_to_the_sessions() {
    let sandbox = Sandbox::new();
    let inputs = "@claude-code @codex @opencode @swarm-tools";
    let (groups, sessions) =
        (sandbox.json(&format!("stats {inputs} --by week --by model")), sandbox.json(&format!("sessions {inputs}")));
    let sum = |rows, key: &str| items(rows).iter().filter_map(|row| row[key].as_u64()).sum::<u64>();
    assert_eq!(sum(&groups["groups"], "sessions"), items(&sessions).len() as u64);
    assert_eq!(sum(&groups["groups"], "input_tokens"), sum(&sessions, "input_tokens"));
    assert!(items(&groups["groups"]).iter().all(|group| group["mean"].is_null()));
}

#[test]
fn a_mistake_is_named() {
    let sandbox = Sandbox::new();
    sandbox.run("stats @runs --by modle").says(2, &["`modle`", "model"]);
    sandbox.run("stats @runs --where 'score > 1'").says(1, &["the filter passes no session"]);
}

#[test]
fn captured_names_stay_text_in_every_form() {
    let sandbox = Sandbox::new();
    sandbox.lines("in/rows.jsonl", &scored_rows("=1+1<img src=x>\u{1b}[2J|", &[("<script>", &[YES, NO])]));
    let form = |format: &str| sandbox.ok(&format!("stats in --by run --format {format}"));
    assert!(!form("table").contains('\u{1b}') && !form("markdown").contains("2J|"));
    assert!(form("csv").lines().nth(1).unwrap().starts_with("'=1+1"));
    assert!(!form("html").contains("<img") && !form("html").contains("<script>"));
}
