//! `filter --out` writes the survivors as they were.

use std::io::Read;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::claude_code::{in_session, of_agent, text, user};
use crate::support::formats::{Attempt, FORMATS, Format, Run};
use crate::support::packing::{self, gzip, zst};
use crate::support::runs::{conversation, said};
use crate::support::{Sandbox, assert_has, assert_like, items, jsonl, pluck, with};

pub const SUCCESSES: &str = "filter in --where success --out out";

/// A chat row, which is a success if its number is odd.
pub fn row(number: u32) -> Value {
    json!({"id": format!("r{number}"), "reward": number % 2, "messages": conversation(&format!("é {number}"))})
}

pub fn rows(numbers: impl IntoIterator<Item = u32>) -> Vec<Value> {
    numbers.into_iter().map(row).collect()
}

/// The files in `out`, apart from the notes.
pub fn names(sandbox: &Sandbox) -> Vec<String> {
    let all = sandbox.tree("out").into_keys().map(|path| path.display().to_string());
    all.filter(|name| !name.starts_with(".sessift-filter/")).collect()
}

#[test]
fn the_cascade_is_the_audits() {
    let sandbox = Sandbox::new();
    let keys = "unit sessions passed filter cascade incomplete";
    let [filtered, audit] = ["filter", "audit"].map(|command| sandbox.json(&format!("{command} @audit102")));
    assert_eq!(pluck(&filtered, keys), pluck(&audit, keys));
    assert_has(&sandbox.ok("filter @audit102"), &["3 of 102 sessions", "minEvents 3 102 74 28"]);
    assert!(sandbox.tree("").is_empty());
}

#[test]
fn every_run_format_reads_back_as_its_survivors() {
    let mut random = fastrand::Rng::with_seed(5);
    for format in FORMATS {
        let attempts = (0..8).map(|task| Attempt::new(task, "Done", task == 3 || task != 4 && random.bool()));
        let (sandbox, run) = (Sandbox::new(), Run { id: "job".into(), attempts: attempts.collect() });
        format.write(&sandbox, "in/gpt", &run);
        sandbox.ok(SUCCESSES);
        let sql = "SELECT run, task, score, events, conversation_hash FROM sessions WHERE";
        let after = sandbox.run(&format!("query '{sql} true ORDER BY 5' out --format json"));
        assert_eq!(after.err.lines().count(), 1, "{format:?}: {}", after.err);
        assert_eq!(after.out, sandbox.ok(&format!("query '{sql} success ORDER BY 5' in --format json")), "{format:?}");

        let survivors = Run { attempts: run.attempts.iter().filter(|it| it.is_solved).cloned().collect(), ..run };
        for (name, text) in format.files(&survivors).into_iter().filter(|(name, _)| name != "report.json") {
            assert_eq!(sandbox.read(&format!("out/gpt/{name}")), text, "{format:?}");
        }
        assert_eq!(names(&sandbox).len(), format.files(&survivors).len(), "{format:?}");
    }
}

#[test]
fn lines_keep_their_bytes_and_bad_ones_are_left_out() {
    let sandbox = Sandbox::new();
    let odd = format!("  {} \r\n", row(1).to_string().replace("\"reward\":1", "\"x\": NaN, \"reward\" : 1.00"));
    sandbox.write("in/a.jsonl", format!("\u{feff}{}\n\n{odd}{{\"cut\n{}\n{}", row(0), row(2), row(3)));
    let said = ["Wrote 2 sessions", "Malformed rows, which are left out: 1", "Nothing is masked", "Incomplete"];
    assert_has(&sandbox.ok(SUCCESSES), &said);
    assert_eq!(sandbox.read("out/a.jsonl"), format!("\u{feff}{odd}{}\n", row(3)));
    let dropped = sandbox.read("out/.sessift-filter/dropped.csv");
    let places = dropped.lines().map(|line| line.splitn(3, ',').last().unwrap()).collect_vec();
    assert_eq!(places, ["dropped_by,written,file,record", "success,false,a.jsonl,1", "success,false,a.jsonl,5"]);
    let manifest = sandbox.read_json("out/.sessift-filter/manifest.json");
    assert_like(&manifest, json!({"passed": 2, "written/masked": false, "incomplete/0/file": "a.jsonl"}));
}

#[test]
fn every_layout_of_json_keeps_any_choice_of_its_items() {
    type Layout = fn(&[Value]) -> Vec<u8>;
    let layouts: [Layout; 6] = [
        |rows| json!(rows).to_string().into(),
        |rows| format!("{:#}\n", json!(rows)).into(),
        |rows| rows.iter().map(|row| format!("{row:#}")).join("\n").into(),
        |rows| format!("\u{feff}{:#}", json!(rows)).encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |rows| format!("\u{feff}{}", jsonl(rows)).encode_utf16().flat_map(u16::to_be_bytes).collect(),
        |rows| rows.iter().map(|row| format!("{:#}\n", row["messages"])).collect::<String>().into(),
    ];
    let sandbox = Sandbox::new();
    let mut expected = Vec::new();
    for ((number, layout), choice) in layouts.iter().enumerate().cartesian_product(1..8) {
        let is_chosen = |index: &usize| choice >> index & 1 == 1;
        let item = |index: usize| {
            // Long enough to cross the reader's buffer.
            let prompt = format!("{number} {choice} {index} {}", "é\\\"".repeat(index * 20_000));
            let reply = [said("assistant", "Done.")].into_iter().filter(|_| is_chosen(&index));
            json!({"messages": std::iter::once(said("user", &prompt)).chain(reply).collect_vec()})
        };
        sandbox.write(&format!("in/{number}-{choice}.json"), layout(&(0..3).map(item).collect_vec()));
        expected
            .push((format!("out/{number}-{choice}.json"), layout(&(0..3).filter(is_chosen).map(item).collect_vec())));
    }
    sandbox.ok("filter in --where 'assistant_turns > 0' --out out");
    for (name, bytes) in expected {
        assert!(std::fs::read(sandbox.path(&name)).unwrap() == bytes, "{name}");
    }
}

#[test]
fn compression_is_kept() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.jsonl.gz", gzip(jsonl(&rows(0..4)).as_bytes()));
    sandbox.write("in/b.json.zst", zst(json!(rows(4..6)).to_string().as_bytes())).ok(SUCCESSES);
    let open = |name| std::fs::File::open(sandbox.path(name)).unwrap();
    let mut text = String::new();
    flate2::read::GzDecoder::new(open("out/a.jsonl.gz")).read_to_string(&mut text).unwrap();
    assert_eq!(text, jsonl(&rows([1, 3])));
    assert_eq!(zstd::decode_all(open("out/b.json.zst")).unwrap(), json!([row(5)]).to_string().as_bytes());
}

#[test]
fn shards_that_are_left_make_a_whole_set() {
    for start in [0, 1] {
        let sandbox = Sandbox::new();
        for (number, shard) in (start..).zip([rows([0, 1]), rows([2]), rows([3, 4])]) {
            sandbox.lines(&format!("in/data/train-0000{number}-of-00003.jsonl"), &shard);
        }
        sandbox.ok(SUCCESSES);
        assert_eq!(names(&sandbox), [start, start + 1].map(|number| format!("data/train-0000{number}-of-00002.jsonl")));
        assert_like(&sandbox.json("filter out"), json!({"sessions": 2, "incomplete": []}));
    }
}

#[test]
fn the_list_of_the_dropped_has_every_id_and_rule_as_text() {
    let ids = ["=1+1", "a,\"b\"", "é"];
    let rows = (0..).step_by(2).zip(ids).map(|(number, id)| with(row(number), json!({"id": id}))).chain([row(1)]);
    let sandbox = Sandbox::new();
    sandbox
        .lines("in/a,b.jsonl", &rows.collect_vec())
        .ok("filter in --map id=id --where coalesce(success,false) --out out");
    let mut list = csv::Reader::from_path(sandbox.path("out/.sessift-filter/dropped.csv")).unwrap();
    let lines: Vec<Vec<String>> = list.deserialize().try_collect().unwrap();
    let expected = ["'=1+1", "a,\"b\"", "é"].into_iter().zip(["1", "2", "3"]);
    let expected = expected.map(|(id, record)| ["chat", id, "coalesce(success,false)", "false", "a,b.jsonl", record]);
    assert_eq!(lines, expected.collect_vec());
}

#[test]
fn a_copy_is_written_once() {
    let sandbox = Sandbox::new();
    sandbox.lines("in/a.jsonl", &rows(0..4)).lines("in/backup/a.jsonl", &rows(0..4));
    assert_like(&sandbox.json(SUCCESSES), json!({"passed": 2, "written/sessions": 2, "written/copies_left_out": 2}));
    assert_eq!(names(&sandbox), ["a.jsonl"]);
}

#[test]
fn a_trial_keeps_the_rows_of_all_its_episodes() {
    let episode = |trial: u32, number: usize| {
        let turns = (0..=number).flat_map(|turn| [said("user", &format!("{trial} {turn}")), said("assistant", "ok")]);
        let labels = json!({"trial_name": format!("t{trial}"), "task": "t", "episode": format!("episode-{number}")});
        with(labels, json!({"reward": trial % 2, "conversations": turns.collect_vec()}))
    };
    let sandbox = Sandbox::new();
    let first = [episode(0, 0), episode(1, 0), episode(0, 1), episode(1, 1), episode(3, 0), episode(3, 1)];
    sandbox.lines("in/train-00000-of-00002.jsonl", &first);
    sandbox.lines("in/train-00001-of-00002.jsonl", &[episode(3, 2), episode(4, 0)]);
    assert_like(&sandbox.json(SUCCESSES), json!({"sessions": 4, "passed": 2, "written/copies_left_out": 0}));
    let kept = [episode(1, 0), episode(1, 1), episode(3, 0), episode(3, 1)];
    assert_eq!(sandbox.read("out/train-00000-of-00002.jsonl"), jsonl(&kept));
    assert_eq!(sandbox.read("out/train-00001-of-00002.jsonl"), jsonl(&[episode(3, 2)]));
}

#[test]
fn an_earlier_try_is_written_only_with_its_retry() {
    let sandbox = Sandbox::new();
    let output = |attempts: Vec<Attempt>| Format::OpenHands.files(&Run { id: "job".into(), attempts });
    let crashed = [0, 1].map(|task| Attempt { replies: 0, ..Attempt::new(task, "", false) });
    sandbox.write("in/output_errors.jsonl", &output(crashed.into())[0].1);
    for (name, text) in output(vec![Attempt::new(0, "Done", false), Attempt::new(1, "Done", true)]) {
        sandbox.write(&format!("in/{name}"), text);
    }
    let report = sandbox.json("filter in --where 'success OR parent_id IS NOT NULL' --out out");
    assert_like(&report, json!({"passed": 3, "written/sessions": 2, "written/workers_left_out": 1}));
    assert_has(&sandbox.read("out/.sessift-filter/dropped.csv"), &["parentDropped,false,output_errors.jsonl,1"]);
    let by_session = sandbox.tree("out");
    sandbox.ok("filter in --where success --unit family --out out --force");
    assert_eq!(
        sandbox.read("out/output_errors.jsonl").as_bytes(),
        by_session[std::path::Path::new("output_errors.jsonl")]
    );
    sandbox.ok(&format!("{SUCCESSES} --force"));
    assert_eq!(names(&sandbox), ["output.jsonl", "report.json"]);
}

#[test]
fn a_report_on_one_task_goes_with_it_even_if_only_its_folder_is_named() {
    let sandbox = Sandbox::new();
    for (task, is_solved) in [(1, true), (2, false)] {
        let run = Run { id: "job".into(), attempts: vec![Attempt::new(task, "Done", is_solved)] };
        let (name, text) = &Format::SweAgent.files(&run)[0];
        sandbox.write(&format!("in/shop__cart-{task}/{name}"), text);
        sandbox.write_json(&format!("in/shop__cart-{task}/report.json"), &json!({"resolved": is_solved}));
    }
    sandbox.write("in/preds.json", "{}");
    for input in ["in", "in/shop__cart-1"] {
        sandbox.ok(&format!("filter {input} --where success --out out --force"));
        assert_eq!(names(&sandbox), ["shop__cart-1/report.json", "shop__cart-1/shop__cart-1.traj"]);
        assert_eq!(sandbox.table("sessions out", "score"), json!([1.0]));
    }
}

#[test]
fn a_trial_takes_its_files_and_its_jobs_but_not_what_a_link_leads_out_to() {
    let sandbox = Sandbox::new();
    let attempts = vec![Attempt::new(0, "Done", false), Attempt::new(1, "Done", true)];
    Format::Harbor.write(&sandbox, "in", &Run { id: "job".into(), attempts });
    sandbox.write_json("in/result.json", &json!({"id": "job", "n_total_trials": 2}));
    sandbox.write("in/shop__cart-1__a/trial.log", "log").write("private.txt", "not of the trial");
    std::os::unix::fs::symlink(sandbox.path("private.txt"), sandbox.path("in/shop__cart-1__a/link.txt")).unwrap();
    sandbox.ok(SUCCESSES);
    let own = ["agent/trajectory.json", "result.json", "trial.log"].map(|name| format!("shop__cart-1__a/{name}"));
    assert_eq!(names(&sandbox), [&["result.json".to_owned()], &own[..]].concat());
}

#[test]
fn a_script_in_a_trial_can_still_be_run() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = Sandbox::new();
    Format::Harbor.write(&sandbox, "in", &Run { id: "job".into(), attempts: vec![Attempt::new(1, "Done", true)] });
    sandbox.write("in/shop__cart-1__a/solve.sh", "true");
    std::fs::set_permissions(sandbox.path("in/shop__cart-1__a/solve.sh"), PermissionsExt::from_mode(0o555)).unwrap();
    sandbox.ok(SUCCESSES);
    let mode = |name| sandbox.path("out/shop__cart-1__a").join(name).metadata().unwrap().permissions().mode() & 0o700;
    assert_eq!([mode("solve.sh"), mode("result.json")], [0o700, 0o600]);
}

#[test]
fn workers_go_with_their_family_or_with_the_file_that_they_are_in() {
    let sandbox = Sandbox::new();
    let inline = [user(0, "Go"), of_agent("a", user(1, "Look")), text(2), text(3)];
    sandbox.lines("in/main.jsonl", &inline).write("in/main/tool-results/t.txt", "long output");
    sandbox.lines("in/main/subagents/agent-b.jsonl", &[of_agent("b", user(4, "Test"))]);
    sandbox.write("in/main/subagents/agent-b.meta.json", "{}");
    sandbox.lines("in/other.jsonl", &in_session("other", &[user(9, "Hello")]));
    let command = "filter in --profile all --where 'assistant_turns > 0' --out out --force";
    assert_like(&sandbox.json(command), json!({"passed": 1, "written/sessions": 2, "written/workers_carried": 1}));
    assert_eq!(names(&sandbox), ["main/tool-results/t.txt", "main.jsonl"]);

    let report = sandbox.json(&format!("{command} --unit family"));
    assert_like(&report, json!({"passed": 1, "written/sessions": 3, "written/workers_carried": 0}));
    let (mut before, mut after) = (sandbox.tree("in"), sandbox.tree("out"));
    before.retain(|name, _| !name.ends_with("other.jsonl"));
    after.retain(|name, _| !name.starts_with(".sessift-filter"));
    assert_eq!(after, before);
}

#[test]
fn transcripts_in_one_file_are_parted_without_a_line_of_the_dropped() {
    let sandbox = Sandbox::new();
    let session = |id, second| in_session(id, &[user(second, id), text(second + 1)]);
    let of_b = vec![json!({"type": "file-history-snapshot", "snapshot": {"about": "b"}})];
    sandbox.lines("in/all.jsonl", &[session("a", 0), of_b, session("b", 10), session("c", 20)].concat());
    sandbox.ok("filter in --profile all --session a --session c --out out");
    assert_eq!(sandbox.read("out/all.jsonl"), jsonl(&[session("a", 0), session("c", 20)].concat()));
    assert_has(&sandbox.read("out/.sessift-filter/dropped.csv"), &["claude-code,b,notSelected,false,all.jsonl,4"]);
}

#[test]
fn a_transcript_starts_at_the_bookkeeping_above_its_first_message() {
    let sandbox = Sandbox::new();
    let session = |id, second| {
        let queued = json!({"type": "queue-operation", "sessionId": id, "content": id});
        [vec![queued], in_session(id, &[user(second, id), text(second + 1)])].concat()
    };
    let snapshot = vec![json!({"type": "file-history-snapshot", "snapshot": {}})];
    sandbox.lines("in/all.jsonl", &[snapshot, session("a", 0), session("b", 10), session("c", 20)].concat());
    sandbox.ok("filter in --profile all --session b --out out");
    assert_eq!(sandbox.read("out/all.jsonl"), jsonl(&session("b", 10)));
    let dropped = ["claude-code,a,notSelected,false,all.jsonl,1", "claude-code,c,notSelected,false,all.jsonl,8"];
    assert_has(&sandbox.read("out/.sessift-filter/dropped.csv"), &dropped);

    // A resumed session's file can have the history that it goes on from below its own first line.
    let resumed = session("e", 40);
    sandbox.lines("resumed.jsonl", &[&resumed[..1], &session("d", 30)[1..], &resumed[1..]].concat());
    sandbox.ok("filter resumed.jsonl --profile all --session e --out resumed");
    assert_eq!(sandbox.read("resumed/resumed.jsonl"), jsonl(&resumed[1..]));
}

#[test]
fn a_logs_reductions_do_not_bring_a_dropped_answer_along() {
    let sample =
        |id: u8| json!({"id": id, "epoch": 1, "messages": conversation("Add."), "scores": {"check": {"value": id}}});
    let reductions = json!([{"scorer": "check", "samples": [{"sample_id": 0, "answer": "private ]"}]}]);
    let header = json!({"eval": {"task_id": "t"}, "results": {"sample_reductions": reductions}});
    let sandbox = Sandbox::new();
    sandbox.write_json(
        "in/log.json",
        &with(header.clone(), json!({"samples": [sample(0), sample(1)], "reductions": reductions})),
    );
    let entries = [
        ("header.json", with(header, json!({"eval": {"task_id": "u"}}))),
        ("reductions.json", reductions),
        ("samples/0_epoch_1.json", sample(0)),
        ("samples/1_epoch_1.json", sample(1)),
    ];
    sandbox
        .write("in/log.eval", packing::zip(&entries.map(|(name, json)| (name.into(), json.to_string().into())).into()));
    assert_eq!(sandbox.json(SUCCESSES)["written"]["sessions"], 2);
    assert_like(&sandbox.read_json("out/log.json"), json!({"reductions": null, "samples/0/id": 1}));
    let mut log = zip::ZipArchive::new(std::fs::File::open(sandbox.path("out/log.eval")).unwrap()).unwrap();
    let entries = (0..log.len()).map(|index| std::io::read_to_string(log.by_index(index).unwrap()).unwrap());
    assert!(entries.chain([sandbox.read("out/log.json")]).all(|text| !text.contains("private")));
}

#[test]
fn an_unzipped_log_is_cut_as_its_zip_is() {
    let sandbox = Sandbox::new();
    let summaries = json!([{"id": 0, "epoch": 1}, {"id": 1, "epoch": 1}]);
    let header = json!({"eval": {"task_id": "t"}, "reductions": [{"answer": "private"}]});
    sandbox.write_json("in/log/header.json", &header).write_json("in/log/reductions.json", &header["reductions"]);
    sandbox.write_json("in/log/summaries.json", &summaries).write_json("in/log/_journal/summaries/1.json", &summaries);
    sandbox.write("in/log/log.eval", "the zip, with every sample");
    for id in [0, 1] {
        let sample =
            json!({"id": id, "epoch": 1, "messages": conversation("Add."), "scores": {"check": {"value": id}}});
        sandbox.write_json(&format!("in/log/samples/{id}_epoch_1.json"), &sample);
    }
    sandbox.ok(SUCCESSES);
    let written = ["_journal/summaries/1.json", "header.json", "samples/1_epoch_1.json", "summaries.json"];
    assert_eq!(names(&sandbox), written.map(|name| format!("log/{name}")));
    assert_eq!(sandbox.read("out/log/samples/1_epoch_1.json"), sandbox.read("in/log/samples/1_epoch_1.json"));
    assert_eq!(sandbox.read_json("out/log/header.json"), json!({"eval": {"task_id": "t"}, "reductions": null}));
    for name in [written[0], written[3]] {
        assert_eq!(sandbox.read_json(&format!("out/log/{name}")), json!([{"id": 1, "epoch": 1}]));
    }
}

#[test]
fn a_job_beside_a_part_of_it_and_a_file_beside_its_backup_are_written_whole() {
    let sandbox = Sandbox::new();
    let run =
        |tasks| Run { id: "job".into(), attempts: (0..tasks).map(|task| Attempt::new(task, "Done", true)).collect() };
    Format::Harbor.write(&sandbox, "in/job", &run(3));
    Format::Harbor.write(&sandbox, "in/best", &run(1));
    sandbox.lines("in/a.jsonl.bak", &rows(0..4)).lines("in/train.jsonl", &rows(0..4)).ok(SUCCESSES);
    assert_eq!(items(&sandbox.json("sessions out/job")).len(), 3);
    assert_eq!(sandbox.read_lines("out/train.jsonl").as_array().map(Vec::len), Some(2));
}
