//! Archives of earlier releases open whole, and an export brings them up to date. Never rewrite the fixtures.

use serde_json::json;

use crate::support::archive::*;
use crate::support::packing::gzip;
use crate::support::swarm::passing;
use crate::support::*;

const READING_COMMANDS: [&str; 8] = [
    "audit --scores",
    "sessions --unit family",
    "explain fix-login",
    "sweep",
    "compare all spawning",
    "inspect",
    "show fix-login",
    "query 'SELECT * FROM events ORDER BY source, session_id, seq'",
];

/// `archive-v1` and `archive-v2` were written from the five small samples and a torn line, which are not where they were.
#[test]
fn each_format_version_opens_whole_and_unchanged_and_answers_the_same_once_upgraded() {
    for version in [1, 2] {
        let sandbox = Sandbox::new();
        let untouched = sandbox.copy(&fixture(&format!("archive-v{version}")), "archive").tree("archive");
        assert_eq!(sandbox.read_json("archive/manifest.json")["format_version"], version);
        assert_like(
            &sandbox.json("sessions archive"),
            json!([
                {"source": "claude-code", "tool_calls": 3, "output_tokens": 200},
                {"source": "claude-code", "tool_calls": 0, "output_tokens": 50},
                {"source": "codex", "tool_calls": 1, "output_tokens": 70},
                {"source": "opencode", "tool_calls": 1, "output_tokens": 40},
                {"source": "polly", "tool_calls": 2, "output_tokens": 120},
                {"source": "polly", "tool_calls": 2, "output_tokens": 120},
                {"source": "swarm-tools", "tool_calls": null, "output_tokens": null},
                {"source": "swarm-tools", "tool_calls": null, "output_tokens": null},
                {"source": "swarm-tools", "tool_calls": null, "output_tokens": null},
            ]),
        );
        let events = rows_in(&sandbox, "archive/events");
        assert_like(
            &sandbox.json("audit archive"),
            json!({"events": events, "ledger/duplicate": 2, "ledger/malformed": 1}),
        );
        let answers = || READING_COMMANDS.map(|command| sandbox.json(&format!("{command} archive")));
        let before = answers();
        for command in
            ["verify archive", "sql --dialect duckdb archive", "dataset archive --profile all --to chat --out cases"]
        {
            sandbox.ok(command);
        }
        assert!(sandbox.tree("archive") == untouched);

        sandbox.write("empty/.keep", "").ok("export empty --out archive");
        assert_eq!(sandbox.read_json("archive/manifest.json")["format_version"], 3);
        assert_eq!(answers(), before);
        sandbox.lines("new.jsonl", &passing("new")).ok("export new.jsonl --out archive");
        assert_like(
            &sandbox.json("audit archive"),
            json!({"sessions": 10, "events": events + 3, "ledger/duplicate": 2}),
        );
    }
}

#[test]
fn an_export_says_which_version_it_upgraded() {
    for (name, version) in [("archive-v1", 1), ("archive-v2-every-source", 2)] {
        let sandbox = Sandbox::new();
        sandbox.copy(&fixture(name), "archive").write("empty/.keep", "");
        assert_has(&sandbox.ok("export empty --out archive"), &[&format!("upgraded from format version {version}")]);
    }
}

/// `archive-v2-overlapping` was written from four rows, a backup of them and the two that succeeded; and from an Inspect
/// log that failed, its retry, and that retry scored again. That version kept each row and sample in one run only.
#[test]
fn runs_that_version_2_took_attempts_from_are_whole_without_their_captures() {
    let sandbox = Sandbox::new();
    sandbox.copy(&fixture("archive-v2-overlapping"), "archive").write("empty/.keep", "");
    for _ in ["as it is", "upgraded"] {
        let expected = json!([["filtered", 2, 1.0], ["raw", 4, 0.5], ["retry", 4, 0.25], ["retry-scored", 4, 0.75]]);
        assert_eq!(pluck(&sandbox.json("stats archive --by run")["groups"], "run sessions mean"), expected);
        sandbox.ok("export empty --out archive");
    }
}

/// `archive-v2-forgotten` was written from `run-sources`. It has forgotten the trace and each attempt that failed.
#[test]
fn what_version_2_forgot_stays_out_when_it_is_read_again_or_scored_again() {
    let sandbox = Sandbox::new();
    sandbox.copy(&fixture("archive-v2-forgotten"), "archive").copy(&fixture("run-sources"), "in");
    let rescore = |file: &str, from: &str, to: &str| {
        assert!(sandbox.read(file).contains(from));
        sandbox.write(file, sandbox.read(file).replace(from, to));
    };
    let scores_after = |command: &str| {
        sandbox.ok(command);
        sandbox.table("sessions archive", "score")
    };
    sandbox.ok("export in --out whole");
    rescore("in/chat/rows.jsonl", r#""score":0,"#, r#""score":1,"#);
    assert_eq!(scores_after("export in --out archive"), json!(vec![1.0; 6]));
    rescore("in/chat/rows.jsonl", r#""score":1,"#, r#""score":0.125,"#);
    rescore("in/swe-agent/worse/shop__shop-1.traj", r#""instance_cost":"#, r#""instance_cost":1,"before":"#);
    assert_eq!(scores_after("export in --out archive"), json!([0.125, 1.0, 1.0, 1.0, 1.0, 1.0]));
    sandbox.copy(&fixture("archive-v2-forgotten"), "other").ok("export whole --out other");
    assert_eq!(sandbox.table("sessions other", "score"), json!(vec![1.0; 6]));
    sandbox.copy(&fixture("archive-v2-forgotten"), "old").ok("export old --out whole");
    assert_eq!(sandbox.table("sessions whole", "score"), json!(vec![1.0; 6]));
}

/// `archive-v1-costs` was written from one OpenCode export, with replies that cost $0.25 and nothing.
#[test]
fn a_new_column_comes_from_stored_payloads_and_stored_copy_keys_still_match() {
    let sandbox = Sandbox::new();
    sandbox.copy(&fixture("archive-v1-costs"), "archive");
    let costs = || sandbox.table("query 'SELECT cost_usd FROM events ORDER BY session_id, seq' archive", "cost_usd");
    assert_eq!(costs(), json!([0.25, null]));
    let reply = |created: i64, cost: f64| json!({"info": {"role": "assistant", "time": {"created": created}, "tokens": {"input": 5, "output": 7}, "cost": cost}, "parts": []});
    let fork =
        json!({"info": {"id": "ses_z", "title": "Work (fork #1)"}, "messages": [reply(1000, 0.25), reply(3000, 0.5)]});
    sandbox.write("fork.json", fork.to_string()).ok("export fork.json --out archive");
    assert_eq!(costs(), json!([0.25, null, 0.5]));
}

#[test]
fn an_archive_that_lacks_a_column_gets_it_from_its_events() {
    let sandbox = Sandbox::new();
    sandbox.ok("export @claude-code @polly --out archive");
    let expected = sandbox.json("sessions archive");
    edit_table(&sandbox, "archive", "/tables/sessions", |sessions| sessions.drop_many(["tool_calls", "name"]));
    // An archive from before these columns has no key for its analysis either.
    let mut manifest = sandbox.read_json("archive/manifest.json");
    manifest.as_object_mut().unwrap().remove("analysis");
    sandbox.write_json("archive/manifest.json", &manifest);
    assert_eq!(sandbox.json("sessions archive"), expected);
    assert_eq!(sandbox.json("export @claude-code --out archive")["files_read"], 0);
    assert_has(&contents(&sandbox, "archive/sessions"), &["fix-login"]);
}

#[test]
fn a_later_releases_columns_are_read_past_and_never_dropped() {
    let sandbox = Sandbox::new();
    sandbox.ok("export @polly --out archive");
    for table in ["/tables/sessions", "/parts/0/events"] {
        edit_table(&sandbox, "archive", table, |frame| {
            frame.hstack(&[frame.column("source").unwrap().clone().with_name("later".into())]).unwrap()
        });
    }
    for command in ["sessions", "query event-types"] {
        assert_eq!(sandbox.json(&format!("{command} archive")), sandbox.json(&format!("{command} @polly")));
    }
    for command in ["export @codex --out archive", "export archive --out copy", "forget fix-login --archive archive"] {
        sandbox.run(command).says(1, &["`later`", "upgrade"]);
    }
}

#[test]
fn files_are_read_again_once_their_reader_improves_or_recognises_them() {
    let sandbox = Sandbox::new();
    sandbox
        .lines("in/a.jsonl", &passing("a"))
        .write("in/torn.gz", gzip(b"{\"torn"))
        .copy(&samples().join("codex"), "in");
    let export = || sandbox.json("export in --out archive");
    assert_eq!(export()["files_read"], 3);
    edit_origins(&sandbox, "archive", |origin| {
        if origin["source"] != "codex" {
            origin["reader_version"] = (origin["reader_version"].as_u64().unwrap() - 1).into();
        }
    });
    assert_like(
        &export(),
        json!({"files_read": 2, "files_unchanged": 1, "ledger/duplicate": 0, "ledger/malformed": 1}),
    );
    assert_eq!(export()["files_read"], 0);
}

#[test]
fn records_of_unknown_types_are_stored_and_are_no_events() {
    let sandbox = Sandbox::new();
    let novel = |text: &str| json!({"type": "brand-new", "sessionId": "main", "text": text});
    let prompt = json!({"type": "user", "uuid": "u", "sessionId": "main", "message": {"content": "hi"}});
    sandbox.lines("in/main.jsonl", &[novel("FIRST"), prompt, novel("LAST")]).lines(
        "in/alone.jsonl",
        &[with(novel("ALONE"), json!({"sessionId": "alone", "uuid": "v", "isSidechain": false}))],
    );
    sandbox.ok("export in --out archive");
    assert_eq!(sandbox.json("audit archive"), sandbox.json("audit in"));
    std::fs::remove_dir_all(sandbox.path("in")).unwrap();
    sandbox.ok("export archive --out copy");
    assert_has(&contents(&sandbox, "copy/unknown"), &["FIRST", "LAST", "ALONE"]);
    assert_like(&sandbox.json("audit copy"), json!({"sessions": 1, "events": 1, "ledger/ignored": 3}));
}

#[test]
fn a_worker_is_read_again_when_its_sidecar_changes_compressed_or_not() {
    let sandbox = Sandbox::new();
    let prompt = json!({"type": "user", "uuid": "u", "sessionId": "main", "message": {"content": "go"}});
    sandbox.write("in/agent-a.jsonl.gz", gzip(jsonl(&[prompt]).as_bytes()));
    let name = || {
        sandbox.ok("export in --out archive");
        sandbox.json("sessions archive")[0]["name"].clone()
    };
    assert_eq!(name(), json!(null));
    sandbox.write("in/agent-a.meta.json.gz", gzip(br#"{"description":"Lint"}"#));
    assert_eq!(name(), "Lint");
    sandbox.write("in/agent-a.meta.json", r#"{"description":"Test"}"#);
    assert_eq!(name(), "Test");
    for sidecar in ["in/agent-a.meta.json", "in/agent-a.meta.json.gz"] {
        std::fs::remove_file(sandbox.path(sidecar)).unwrap();
    }
    assert_eq!(name(), "Test");
}

/// `archive-v2-runs` was written from the sample run `baseline`, in which 35 of 96 attempts succeed.
#[test]
fn the_scores_of_an_earlier_release_are_kept() {
    let sandbox = Sandbox::new();
    sandbox.copy(&fixture("archive-v2-runs"), "archive");
    assert_like(&sandbox.json("stats archive")["groups"], json!([{"sessions": 96, "tasks": 24, "successes": 35}]));
    sandbox.ok("export @runs --out archive");
    assert_eq!(sandbox.json("stats archive --by run"), sandbox.json("stats @runs --by run"));
}

/// `archive-v1-joined` was written from such a file, which that release took for one session.
#[test]
fn what_an_earlier_reader_misread_goes_when_its_records_turn_up_elsewhere() {
    let sandbox = Sandbox::new();
    let rollout =
        String::from_utf8(sandbox.copy(&samples().join("codex"), "one").tree("one").pop_first().unwrap().1).unwrap();
    let joined = rollout.clone() + &rollout.replace("000000000001", "000000000002").replace("T09:", "T10:");
    sandbox.copy(&fixture("archive-v1-joined"), "archive").write("in/moved.jsonl", joined);
    assert_eq!(pluck(&sessions_both_ways(&sandbox), "input_tokens"), json!([900, 900]));
}

/// `archive-v2-every-source` was written from the five small samples, the run `baseline` and `run-sources`.
#[test]
fn an_archive_of_every_source_holds_what_its_captures_do() {
    let sandbox = Sandbox::new();
    sandbox.copy(&fixture("archive-v2-every-source"), "archive").copy(&fixture("run-sources"), "runs");
    sandbox.ok("verify archive");
    let figures = "SELECT source, task, score, events, tool_calls, input_tokens, first_prompt FROM sessions ORDER BY source, task, score, events, input_tokens";
    let [stored, read] = ["archive", "@claude-code @codex @opencode @polly @swarm-tools @runs/baseline.json runs"]
        .map(|inputs| sandbox.json(&format!("query '{figures}' {inputs}")));
    assert_eq!(stored, read);
    assert_eq!(by_name(&stored, "source", "events").as_object().unwrap().len(), 13);
}

/// `archive-v2-xxh3` was written from the sample of Claude Code, and has both digests of each file.
#[test]
fn an_archive_with_both_digests_opens_whole() {
    let sandbox = Sandbox::new();
    sandbox.copy(&fixture("archive-v2-xxh3"), "archive").ok("verify archive");
    assert!(sandbox.read_json("archive/manifest.json")["parts"][0]["events"]["xxh3"].is_string());
    assert_like(&sandbox.json("sessions archive"), json!([{"tool_calls": 3, "output_tokens": 200}]));
    let calls = "query \"SELECT count(*) AS calls FROM events WHERE subtype = 'tool_call'\" archive";
    assert_eq!(sandbox.table(calls, "calls"), json!([3]));
}

/// `archive-v3` was written from the conformance samples, `run-sources`, and the small samples of the other sources.
#[test]
fn version_3_opens_whole_and_unchanged_with_every_source() {
    let sandbox = Sandbox::new();
    let untouched = sandbox.copy(&fixture("archive-v3"), "archive").tree("archive");
    assert_eq!(sandbox.read_json("archive/manifest.json")["format_version"], 3);
    let stored = [rows_in(&sandbox, "archive/sessions"), rows_in(&sandbox, "archive/events")];
    let totals = "query 'SELECT count(*) AS n, sum(events) AS events, count(DISTINCT source) AS sources FROM sessions'";
    let expected = json!([{"n": stored[0], "events": stored[1], "sources": 20}]);
    assert_eq!(sandbox.json(&format!("{totals} archive")), expected);
    for command in ["verify archive", "inspect archive", "dataset archive --profile all --to chat --out cases"] {
        sandbox.ok(command);
    }
    assert!(sandbox.tree("archive") == untouched);
    sandbox.write("empty/.keep", "").ok("export empty --out archive");
    assert_eq!(sandbox.json(&format!("{totals} archive")), expected);
}
