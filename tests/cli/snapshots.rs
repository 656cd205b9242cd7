//! What people read from each command on the samples. A change to it shows in review as a changed snapshot.
//!
//! After an intended change, run the tests with `INSTA_UPDATE=always` and read the diff.

use crate::support::*;

/// The name of each snapshot, and its command.
const COMMANDS: &[(&str, &str)] = &[
    ("audit", "audit samples/audit102"),
    ("audit_mixed", "audit samples --by source --scores --exclude-tests --require-valid --where 'violations = 0'"),
    ("audit_families", "audit samples --unit family --infer-reviews --profile coordinator --format markdown"),
    ("audit_gate", "audit samples/swarm-tools --fail-under 50"),
    ("audit_html", "audit samples/swarm-tools samples/codex --format html"),
    ("sessions", "sessions samples --matching 'events > 6' --sort -events"),
    ("sessions_scores", "sessions samples/audit102 --passed --scores"),
    ("sessions_csv", "sessions samples/polly samples/claude-code --format csv"),
    ("explain", "explain ses_4aa1 samples/audit102 --exclude-tests --where 'reviews < worker_spawns'"),
    ("explain_family", "explain ses_checker samples/swarm-tools --unit family"),
    ("explain_database", "explain fix-login samples/polly"),
    ("sweep", "sweep samples --target 30"),
    ("compare", "compare full-cycle spawning samples"),
    ("stats", "stats runs --by run"),
    ("stats_usage", "stats samples --by week --by model"),
    ("contrast", "contrast \"run = 'baseline'\" \"run = 'candidate'\" runs"),
    ("contrast_failures", "contrast success 'NOT success' runs"),
    ("sessions_attempts", "sessions runs --matching \"task = 'fix/3'\""),
    ("audit_suggestion", "audit samples/claude-code samples/opencode"),
    ("audit_against", "audit runs --profile clean --where 'tool_calls <= 2' --max-per-task 2 --against success"),
    ("sweep_vary", "sweep runs --vary tool_calls --against success --target 100"),
    ("search", "search -i failed samples/codex samples/claude-code"),
    ("columns", "columns"),
    ("profiles", "profiles"),
    ("profiles_file", "profiles spawning"),
    ("query_list", "query --list"),
    ("query", "query tool-usage samples"),
    ("inspect", "inspect samples/polly samples/claude-code samples/codex samples/opencode"),
    ("inspect_html", "inspect samples/polly --format html"),
    ("show", "show fix-login samples/polly"),
    ("show_html", "show 11111111 samples/claude-code --format html"),
    ("show_mail", "show fix-login samples/polly --mail"),
    ("show_workers", "show 11111111 samples/claude-code --reasoning"),
    ("show_record", "show ses_listing samples/opencode --seq 1"),
    ("dataset", "dataset samples --profile lenient --to chat --out cases"),
    ("export", "export samples --out archive"),
    ("verify", "verify archive-v1"),
    ("forget", "forget ses_builder --archive archive"),
    ("sql_duckdb", "sql --dialect duckdb"),
    ("sql_spark", "sql --dialect spark --unit family --infer-reviews s3a://bucket/a"),
    ("capture_failure", "capture --db samples/polly/polly.db --session nobody --out captured"),
];

#[test]
fn what_people_read_is_unchanged() {
    let sandbox = Sandbox::new();
    sandbox.copy_first_samples().copy(&samples().join("runs"), "runs").copy(&fixture("archive-v1"), "archive-v1");
    for (name, command) in COMMANDS {
        let run = sandbox.run(command);
        let seen = format!("$ sessift {command}\nexit {}\n--- stderr\n{}--- stdout\n{}", run.code, run.err, run.out);
        insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
            insta::assert_snapshot!(*name, sandbox.without_root(&seen));
        });
    }
}
