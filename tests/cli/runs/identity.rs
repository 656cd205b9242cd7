//! A run is whole, whatever lies beside it or overwrites it, and a copy of it counts once.

use serde_json::{Value, json};

use super::{openhands, swe_bench, tau_bench};
use crate::support::formats::{Attempt, FORMATS, Format, Run};
use crate::support::runs::*;
use crate::support::*;

fn answer(task: &str, text: &str) -> Value {
    json!({"task": task, "score": 1, "messages": [said("user", task), said("assistant", text)]})
}

/// They agree on the first task, and not on the second.
fn write_run(sandbox: &Sandbox, name: &str) {
    sandbox.lines(&format!("in/{name}.jsonl"), &[answer("same", "4"), answer("other", name)]);
}

fn runs_of_the_shared_answer(sandbox: &Sandbox) -> Value {
    let sql = "SELECT run, count(*) AS n FROM sessions JOIN events USING (source, session_id) \
               WHERE text = '4' GROUP BY run ORDER BY run";
    by_name(&rows_both_ways(sandbox, sql), "run", "n")
}

#[test]
fn an_answer_that_two_runs_gave_counts_in_each_however_they_arrive() {
    let sandbox = Sandbox::new();
    write_run(&sandbox, "b");
    assert_eq!(runs_of_the_shared_answer(&sandbox), json!({"b": 1}));
    write_run(&sandbox, "a");
    assert_like(&sandbox.json("export in --out archive"), json!({"sessions_added": 2, "sessions_removed": 0}));
    assert_eq!(runs_of_the_shared_answer(&sandbox), json!({"a": 1, "b": 1}));
    sandbox.write("in/copy-of-b.jsonl", sandbox.read("in/b.jsonl"));
    assert_eq!(items(&sessions_both_ways(&sandbox)).len(), 4);
    assert_eq!(sandbox.json("audit in --profile all")["sessions"], 4);

    for name in ["a", "b"] {
        sandbox.ok(&format!("export in/{name}.jsonl --out only-{name}"));
    }
    for _ in 0..2 {
        assert_eq!(sandbox.json("export only-a only-b --out merged --prune")["sessions"], 4);
    }
    std::fs::remove_file(sandbox.path("in/a.jsonl")).unwrap();
    sandbox.ok("export in --out archive --prune");
    assert_eq!(items(&sessions_both_ways(&sandbox)).len(), 2);
}

#[test]
fn forgetting_one_of_them_leaves_the_other() {
    let sandbox = Sandbox::new();
    ["a", "b"].into_iter().for_each(|name| write_run(&sandbox, name));
    let [like, id] = [2, 3].map(|row| columns(&sandbox, "task run session_id")[row][2].clone());
    let said = sandbox.run(&format!("forget {id} --archive archive"));
    assert_has(&(said.out + &said.err), &[like.as_str().unwrap()]);
    for file in ["in/a.jsonl", "in/b.jsonl"] {
        sandbox.write(file, "\n".to_owned() + &sandbox.read(file)).ok("export in --out archive");
    }
    assert_eq!(sandbox.table("sessions archive --matching \"task = 'same'\"", "run"), json!(["a"]));
}

#[test]
fn a_crash_that_two_runs_share_is_a_failure_of_each() {
    let sandbox = Sandbox::new();
    for run in ["a", "b"] {
        let crashed = json!({"task_id": 0, "reward": 0.0, "info": {"error": "timeout"}, "traj": [], "trial": 0});
        let solved = with(tau_bench::trial(1, 0, 1.0), json!({"traj": conversation(run)}));
        sandbox.write_json(&format!("in/{run}-airline.json"), &json!([crashed, solved]));

        let history = json!([{"id": 0, "source": "user", "action": "message", "args": {"content": run}}]);
        let rows = [openhands::row("t-1", json!([])), openhands::row("t-2", history)];
        sandbox
            .lines(&format!("in/hands-{run}/output.jsonl"), &rows)
            .write_json(&format!("in/hands-{run}/report.json"), &json!({"resolved": ["t-2"]}));

        for (task, prompt) in [("a__a-1", "Alike."), ("a__a-2", run)] {
            sandbox.write_json(&format!("in/swe-{run}/{task}/{task}.traj"), &swe_bench::trajectory(prompt));
        }
        sandbox.write_json(&format!("in/swe-{run}/results.json"), &json!({"resolved": ["a__a-2"]}));
    }
    assert_eq!(sandbox.json("stats in --by run")["groups"].as_array().map(Vec::len), Some(6));
    assert_eq!(pluck(&sandbox.json("stats in --by run")["groups"], "mean"), json!(vec![0.5; 6]));
}

#[test]
fn an_id_that_is_the_questions_does_not_merge_its_answers() {
    let sandbox = Sandbox::new();
    for (run, text) in [("a", "4"), ("b", "5")] {
        let row = with(answer("sum", text), json!({"id": "6a862872-df07-4008-84a1-c3a127f6506f"}));
        sandbox.lines(&format!("in/{run}/rows.jsonl"), &[row]);
    }
    assert_eq!(events(&sandbox, "text", "subtype = 'assistant_message'"), json!(["4", "5"]));
}

/// A run of four tasks, of which the first `solved` are. All runs answer those alike.
fn run_of(id: &str, solved: u8) -> Run {
    let attempt = |task| Attempt::new(task, if task < solved { "Right" } else { id }, task < solved);
    Run { id: id.into(), attempts: (0..4).map(attempt).collect() }
}

fn means(sandbox: &Sandbox, input: &str) -> Value {
    pluck(&sandbox.json(&format!("stats {input} --by run"))["groups"], "run sessions mean")
}

#[test]
fn a_run_that_the_next_overwrites_stays_whole_until_it_is_pruned() {
    for format in [Format::Chat, Format::SweAgent, Format::Harbor] {
        let sandbox = Sandbox::new();
        format.write(&sandbox, "in/job", &run_of("first", 2)).ok("export in --out archive");
        format.write(&sandbox, "in/job", &run_of("second", 3));
        assert_eq!(means(&sandbox, "in archive"), json!([["job", 4, 0.75], ["job~1", 4, 0.5]]), "{format:?}");
        assert_like(&sandbox.json("export in --out archive"), json!({"sessions_added": 4, "sessions_removed": 0}));
        assert_eq!(means(&sandbox, "archive"), json!([["job", 4, 0.75], ["job~1", 4, 0.5]]), "{format:?}");
        sandbox.ok("export in --out archive --prune");
        assert_eq!(items(&sessions_both_ways(&sandbox)).len(), 4, "{format:?}");
    }
}

#[test]
fn a_filtered_and_a_rescored_copy_are_runs_of_their_own() {
    let sandbox = Sandbox::new();
    let rows = |scores: &[i64]| {
        let row = |(task, score): (usize, &i64)| with(answer(&format!("t{task}"), "4"), json!({"score": score}));
        scores.iter().enumerate().map(row).collect::<Vec<_>>()
    };
    sandbox
        .lines("in/raw.jsonl", &rows(&[1, 1, 0, 0]))
        .lines("in/filtered.jsonl", &rows(&[1, 1]))
        .lines("in/regraded.jsonl", &rows(&[1, 0, 0, 0]))
        .lines("in/backup/raw.jsonl", &rows(&[1, 1, 0, 0]));
    let expected = json!([["filtered", 2, 1.0], ["raw", 4, 0.5], ["regraded", 4, 0.25]]);
    assert_eq!(means(&sandbox, "in"), expected);
    sandbox.ok("export in --out archive");
    // Neither is an earlier edition of the run that it lay beside, even once that is read again.
    for name in ["filtered", "regraded", "backup/raw"] {
        std::fs::remove_file(sandbox.path(&format!("in/{name}.jsonl"))).unwrap();
    }
    sandbox.write("in/raw.jsonl", "\n".to_owned() + &sandbox.read("in/raw.jsonl")).ok("export in --out archive");
    assert_eq!(means(&sandbox, "archive"), expected);
}

#[test]
fn runs_with_one_name_take_on_what_tells_them_apart() {
    let sandbox = Sandbox::new();
    let files = [
        "a/gpt/eval.jsonl",
        "b/gpt/eval.jsonl",
        "llama/eval.jsonl",
        "x/night/results.jsonl",
        "y/night/results.jsonl",
        "one/data.jsonl",
        "one/results.jsonl",
        "set/test/0000.jsonl",
        "set/train/0000.jsonl",
        "set/train/0001.jsonl",
        "log.json",
        "log.jsonl",
    ];
    files.iter().for_each(|file| _ = sandbox.lines(&format!("in/{file}"), &[answer("sum", file)]));
    let names = [
        "a/gpt/eval",
        "b/gpt/eval",
        "llama/eval",
        "log.json",
        "log.jsonl",
        "one/data",
        "one/results",
        "set/test",
        "set/train",
        "set/train",
        "x/night",
        "y/night",
    ];
    assert_eq!(columns(&sandbox, "run"), json!(names));
}

#[test]
fn files_that_name_one_run_are_its_parts_unless_one_is_a_copy_of_some_of_another() {
    let sandbox = Sandbox::new();
    let row = |task: &str| with(answer(task, "4"), json!({"run": "gpt"}));
    sandbox.lines("in/monday.jsonl", &[row("a"), row("b")]).lines("in/tuesday.jsonl", &[row("c")]);
    assert_eq!(columns(&sandbox, "run"), json!(["gpt", "gpt", "gpt"]));
    sandbox.lines("in/best.jsonl", &[row("b")]);
    assert_eq!(columns(&sandbox, "run"), json!(["best/gpt", "monday/gpt", "monday/gpt", "monday/gpt"]));
}

#[test]
fn an_id_survives_a_move_growth_rescoring_and_other_runs() {
    for format in FORMATS.into_iter().filter(|format| *format != Format::Otel) {
        let (sandbox, mut run) = (Sandbox::new(), run_of("first", 0));
        let ids = |input: &str| sandbox.table(&format!("sessions {input}"), "session_id");
        format.write(&sandbox, "here/job", &run);
        run.attempts.iter_mut().for_each(|attempt| (attempt.replies, attempt.is_solved) = (2, true));
        format.write(&sandbox, "there/renamed", &run);
        format.write(&sandbox, "there/other", &run_of("second", 0));
        let (before, after) = (ids("here"), ids("there"));
        assert!(items(&after).len() == 8 && items(&before).iter().all(|id| items(&after).contains(id)), "{format:?}");
    }
}

#[test]
fn files_that_are_joined_or_rotated_count_each_attempt_once() {
    let sandbox = Sandbox::new();
    let [a, b, c] = ["a", "b", "c"].map(|name| jsonl(&[answer("one", name), answer("two", name)]));
    sandbox.write("in/a.jsonl", &a).write("in/b.jsonl", &b).ok("export in --out archive");
    sandbox.copy(&sandbox.path("archive"), "backup");
    ["in/a.jsonl", "in/b.jsonl"].into_iter().for_each(|file| std::fs::remove_file(sandbox.path(file)).unwrap());
    sandbox.write("in/all.jsonl", b.clone() + &a);
    assert_like(&sandbox.json("export in --out archive"), json!({"sessions_added": 0, "sessions_removed": 0}));
    sandbox.write("in/all.1.jsonl.gz", packing::gzip((b + &a).as_bytes())).write("in/all.jsonl", c);
    assert_eq!(columns(&sandbox, "run"), json!(["all", "all", "all.1", "all.1", "all.1", "all.1"]));
    sandbox.ok("export backup --out archive");
    assert_eq!(items(&sessions_both_ways(&sandbox)).len(), 6);
}

#[test]
fn a_file_that_is_read_while_it_is_written_again_is_no_new_run() {
    let sandbox = Sandbox::new();
    let text = jsonl(&["a", "b", "c"].map(|task| answer(task, "4")));
    sandbox.write("in/rows.jsonl", &text).ok("export in --out archive");
    sandbox.write("in/rows.jsonl", &text[..text.len() / 2]).ok("export in --out archive");
    assert_eq!(means(&sandbox, "archive"), json!([["rows", 3, 1.0]]));
    sandbox.write("in/rows.jsonl", &text);
    assert_eq!(items(&sessions_both_ways(&sandbox)).len(), 3);
    assert_eq!(ledger(&sandbox, "archive"), ledger(&sandbox, "in"));
}

#[test]
fn the_later_report_counts_although_it_is_smaller() {
    let sandbox = Sandbox::new();
    let mut run = run_of("job", 4);
    Format::SweAgent.write(&sandbox, "in/job", &run).ok("export in --out earlier");
    run.attempts.truncate(1);
    let (name, report) = Format::SweAgent.files(&run).pop().unwrap();
    sandbox.write(&format!("in/job/{name}"), report).ok("export in --out later");
    for inputs in ["earlier later", "later earlier"] {
        assert_eq!(means(&sandbox, inputs), json!([["job", 4, 0.25]]));
    }
    sandbox.ok("export earlier --out later");
    assert_eq!(means(&sandbox, "later"), json!([["job", 4, 0.25]]));
}

#[test]
fn a_row_that_moves_up_into_a_forgotten_ones_place_stays() {
    let sandbox = Sandbox::new();
    let rows = ["first", "private", "third"].map(|text| answer("sum", text));
    sandbox.lines("in/rows.jsonl", &rows);
    let id = events(&sandbox, "session_id", "text = 'private'")[0].clone();
    sandbox.ok(&format!("forget {id} --archive archive"));
    let replies = "query \"SELECT text FROM events WHERE subtype = 'assistant_message' ORDER BY text\" archive";
    for order in [[0, 2].as_slice(), &[1, 2, 0]] {
        sandbox.lines("in/rows.jsonl", &order.iter().map(|row| rows[*row].clone()).collect::<Vec<_>>());
        sandbox.ok("export in --out archive");
        assert_eq!(sandbox.table(replies, "text"), json!(["first", "third"]));
    }
}

#[test]
fn traces_of_two_folders_share_a_conversation_only_by_an_id_that_is_unique() {
    let sandbox = Sandbox::new();
    for folder in ["first", "second"] {
        Format::Otel.write(
            &sandbox,
            &format!("in/{folder}"),
            &Run { id: folder.into(), attempts: vec![Attempt::new(1, folder, true)] },
        );
    }
    sandbox.copy(&sandbox.path("in/first"), "in/old/copy");
    assert_eq!(columns(&sandbox, "session_id assistant_turns"), json!([["1~first", 1], ["1~second", 1]]));
    let unique = "6a862872-df07-4008-84a1-c3a127f6506f";
    for folder in ["first", "second"] {
        let text = sandbox.read(&format!("in/{folder}/traces.jsonl"));
        let named = text.replacen(r#"{"stringValue":"1"}"#, &json!({"stringValue": unique}).to_string(), 1);
        sandbox.write(&format!("days/{folder}/traces.jsonl"), named);
    }
    assert_eq!(sandbox.table("sessions days", "session_id"), json!([unique]));
}

#[test]
fn a_file_that_is_split_or_joined_before_its_original_goes_counts_each_attempt_once() {
    let [a, b] = ["a", "b"].map(|name| jsonl(&[answer("one", name), answer("two", name)]));
    let (whole, parts) = (vec![("in/all.jsonl", a.clone() + &b)], vec![("in/a.jsonl", a), ("in/b.jsonl", b)]);
    for (before, after) in [(&whole, &parts), (&parts, &whole)] {
        for exports_both in [false, true] {
            let sandbox = Sandbox::new();
            before.iter().for_each(|(file, text)| _ = sandbox.write(file, text));
            sandbox.ok("export in --out archive");
            after.iter().for_each(|(file, text)| _ = sandbox.write(file, text));
            if exports_both {
                sandbox.ok("export in --out archive");
            }
            before.iter().for_each(|(file, _)| std::fs::remove_file(sandbox.path(file)).unwrap());
            assert_eq!(items(&sessions_both_ways(&sandbox)).len(), 4);
        }
    }
}

#[test]
fn files_that_name_one_run_and_overlap_are_not_pooled() {
    let sandbox = Sandbox::new();
    let row = |task: &str| with(answer(task, "4"), json!({"run": "gpt"}));
    sandbox.lines("in/x.jsonl", &[row("a"), row("b")]).lines("in/y.jsonl", &[row("b"), row("c")]);
    assert_eq!(means(&sandbox, "in"), json!([["x/gpt", 2, 1.0], ["y/gpt", 2, 1.0]]));
}

#[test]
fn scores_stay_when_their_file_is_written_again_without_them() {
    let sandbox = Sandbox::new();
    sandbox.write("in/rows.jsonl", numbered_rows(0..3, "score")).ok("export in --out archive");
    sandbox.write("in/rows.jsonl", numbered_rows(0..3, "other")).ok("export in --out archive");
    assert_eq!(means(&sandbox, "archive"), json!([["rows", 3, null], ["rows~1", 3, 1.0]]));
}

#[test]
fn a_forgotten_attempt_stays_out_of_a_copy_with_other_columns_and_of_its_captures() {
    let sandbox = Sandbox::new();
    let rows = ["first", "private", "third"].map(|text| answer(text, text));
    sandbox.lines("in/rows.jsonl", &rows);
    let id = events(&sandbox, "session_id", "text = 'private'")[0].clone();
    sandbox.ok(&format!("forget {id} --archive archive"));
    sandbox.lines("in/sft.jsonl", &rows.clone().map(|row| json!({"messages": row["messages"]})));
    sandbox.lines("in/tagged.jsonl", &rows.map(|row| with(row, json!({"model": "m"}))));
    let counts = "query \"SELECT count(*) AS n FROM events WHERE text = 'private'\"";
    assert_eq!(sandbox.table(&format!("{counts} archive in"), "n"), json!([0]));
    assert_eq!(sandbox.json("export in --out archive")["sessions"], 6);
    assert_eq!(sandbox.table(&format!("{counts} archive"), "n"), json!([0]));
}

#[test]
fn another_models_like_short_answer_is_not_forgotten() {
    let sandbox = Sandbox::new();
    write_run(&sandbox, "a");
    let id = events(&sandbox, "session_id", "text = '4'")[0].clone();
    sandbox.ok(&format!("forget {id} --archive archive"));
    write_run(&sandbox, "b");
    sandbox.ok("export in --out archive");
    assert_eq!(means(&sandbox, "archive"), json!([["a", 1, 1.0], ["b", 2, 1.0]]));
}

#[test]
fn a_deleted_copy_of_a_trace_does_not_keep_it_in_its_run() {
    let sandbox = Sandbox::new();
    Format::Otel.write(&sandbox, "in/live", &run_of("job", 2));
    sandbox.copy(&sandbox.path("in/live"), "in/backup").ok("export in --out archive");
    std::fs::remove_dir_all(sandbox.path("in/backup")).unwrap();
    assert_eq!(columns(&sandbox, "run"), json!(vec!["live"; 4]));
}
