//! What every command shares: `--quiet`, the manual, the default locations, binary formats and `--from-export`.

use std::io::Cursor;

use polars::prelude::*;
use serde_json::json;

use crate::support::*;

#[test]
fn quiet_leaves_only_results_errors_and_gates() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.jsonl", jsonl(&swarm::passing("a")) + "{broken\n").write("in/notes.json", "[1]");
    let usual = sandbox.run("audit in");
    usual.says(0, &["warning:", "read swarm-tools"]);
    for line in ["audit in --quiet", "-q audit in"] {
        let quiet = sandbox.run(line);
        assert_eq!((quiet.code, quiet.err.as_str(), &quiet.out), (0, "", &usual.out));
    }
    sandbox.run("audit in -q --strict").says(3, &["gate not met"]);
    sandbox.run("audit absent -q").says(1, &["error:", "absent"]);
}

#[test]
fn each_command_has_a_manual_page() {
    let sandbox = Sandbox::new();
    assert_has(&sandbox.ok("man"), &[".TH sessift 1", r"sessift\-dataset(1)"]);
    assert_has(&sandbox.ok("man audit"), &[".TH sessift-audit 1", r"\-\-fail\-under"]);
    sandbox.ok("man --out pages/man1");
    assert_eq!(sandbox.read("pages/man1/sessift-audit.1"), sandbox.ok("man audit"));
    sandbox.run("man nothing").says(2, &["unknown command `nothing`"]);
}

#[test]
fn a_hint_names_the_agents_whose_folders_exist() {
    let sandbox = Sandbox::new();
    sandbox.run("audit").says(1, &["no input was given", "no other agent's folder was found"]);

    // Reading either file would give a warning.
    sandbox.write("home/.claude/projects/shop/a.jsonl", "{broken\n").write("home/.codex/sessions/b.jsonl", "{broken\n");
    let is_hinted = |line: &str| {
        let run = sandbox.run(line);
        run.says(1, &["--source claude-code,codex"]);
        assert!(!run.err.contains("warning") && !run.err.contains("opencode"), "{}", run.err);
    };
    is_hinted("audit");
    is_hinted("export --out archive");
    std::fs::create_dir_all(sandbox.path("home/.config/swarm-tools/sessions")).unwrap();
    is_hinted("audit");
}

fn frame(sandbox: &Sandbox, line: &str) -> DataFrame {
    let [arrow, parquet] = ["arrow", "parquet"].map(|format| {
        let output = sandbox.command(&format!("{line} --format {format}")).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Cursor::new(output.stdout)
    });
    let frame = polars::io::ipc::IpcReader::new(arrow).finish().unwrap();
    assert!(frame.equals_missing(&ParquetReader::new(parquet).finish().unwrap()));
    frame
}

#[test]
fn arrow_and_parquet_keep_the_types_of_sessions() {
    let sandbox = Sandbox::new();
    sandbox.lines("in/a.jsonl", &swarm::passing("a")).lines("in/b.jsonl", &swarm::passing("b")[..1]);
    let listed = frame(&sandbox, "sessions in");
    let keys = sandbox.json("sessions in")[0].as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    assert_eq!(listed.get_column_names(), keys.iter().map(String::as_str).collect::<Vec<_>>());

    let column = |name: &str| listed.column(name).unwrap();
    assert_eq!(column("events").i64().unwrap().to_vec(), [Some(3), Some(1)]);
    assert_eq!(column("cost_usd").f64().unwrap().to_vec(), [None, None]);
    assert_eq!(column("start_time").dtype(), &DataType::Datetime(TimeUnit::Microseconds, Some(TimeZone::UTC)));
    assert_eq!(column("start_time").datetime().unwrap().physical().get(0), Some(EPOCH_SECONDS * 1_000_000));
    let failed = column("failed_rules").list().unwrap().get_as_series(1).unwrap();
    assert_eq!(failed.str().unwrap().iter().flatten().collect::<Vec<_>>(), ["minEvents", "requireReview"]);

    let none = frame(&sandbox, "sessions in --matching 'events > 9'");
    assert_eq!((none.height(), none.schema()), (0, listed.schema()));
}

#[test]
fn every_tabular_command_has_the_rows_of_its_csv() {
    let sandbox = Sandbox::new();
    for line in [
        "stats @runs --by run",
        "stats @codex --by task",
        "contrast success 'NOT success' @runs",
        "search test @codex",
        "search nowhere @codex",
        "query tool-usage @codex",
        "columns",
    ] {
        let (frame, csv) = (frame(&sandbox, line), sandbox.ok(&format!("{line} --format csv")));
        let mut csv = csv::Reader::from_reader(csv.as_bytes());
        assert_eq!(frame.get_column_names(), csv.headers().unwrap().iter().collect::<Vec<_>>(), "{line}");
        assert_eq!(frame.height(), csv.records().count(), "{line}");
    }
}

#[test]
fn an_export_can_be_read_in_its_inputs_place() {
    let sandbox = Sandbox::new();
    sandbox.lines("in/a.jsonl", &swarm::passing("a")).ok("export in --out archive");
    sandbox.lines("in/b.jsonl", &swarm::passing("b"));
    assert_eq!(sandbox.table("sessions in --from-export archive", "session_id"), json!(["a"]));
    sandbox.ok("dataset in --from-export archive --to evalite --out cases");
    assert_has(&sandbox.read("cases/README.md"), &["sessift dataset in --to evalite"]);
    sandbox.run("export in --from-export archive --out copy").says(2, &["takes no --from-export"]);
}
