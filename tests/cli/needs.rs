//! What is asked for changes how much is read, and never a value.

use std::path::PathBuf;

use fastrand::Rng;
use itertools::Itertools;
use parquet::file::properties::WriterProperties;
use serde_json::{Value, json};
use sessift::polars::prelude::{ChunkAgg, Column};
use sessift::{Corpus, Filter, Listing, Needs, ReadOptions, Selection, Unit};

use crate::support::*;

const COUNTS: [(&str, &str); 5] = [
    ("peeks", "subtype = 'tool_call' AND text ~ 'git (log|show)'"),
    ("failures", "exit_code <> 0 OR status = 'error'"),
    ("paired", "subtype = 'tool_result' AND tool = 'bash' AND call_id LIKE 'c%' AND reply > 1"),
    ("everything", "true"),
    ("kept", "NOT taken_back AND length(text) > 5"),
];

/// Synthetic rows with calls in fields and in text, failures, edits, usage, repeated ids and a duplicate.
fn rollouts(dice: &mut Rng) -> Vec<Value> {
    let commands = ["git log -3", "pytest -q", "ls", "rm -rf build"];
    let outputs = ["Exit code: 0\n3 passed", "Exit code: 1\n1 failed", "é \"quoted\"\n"];
    let mut rows = (0..24).map(|number| {
        let mut messages = vec![json!({"role": "user", "content": format!("Task {}", dice.u8(0..6)), "logprob": 0.5})];
        for turn in 0..dice.usize(0..5) {
            let (id, command) = (format!("c{turn}"), json!({"command": dice.choice(commands)}));
            let (tool, arguments) = if dice.bool() { ("bash", command) } else { ("edit", json!({"path": "tests/a.py"})) };
            let call = json!({"id": id, "function": {"name": tool, "arguments": arguments.to_string()}});
            let usage = json!({"prompt_tokens": dice.u16(..), "completion_tokens": dice.u8(..)});
            let in_text = format!("<think>Hm.</think><tool_call>{}</tool_call>", json!({"name": tool, "arguments": arguments}));
            messages.push(match dice.u8(0..4) {
                0 => json!({"role": "assistant", "content": in_text}),
                _ => json!({"role": "assistant", "tool_calls": [call], "usage": usage, "timestamp": at(turn as i64)}),
            });
            messages.push(json!({"role": "tool", "tool_call_id": id, "content": dice.choice(outputs)}));
        }
        messages.push(json!({"role": "assistant", "content": "Done."}));
        json!({
            "id": format!("r{}", number % 22), "task_id": format!("t{}", number % 5), "messages": messages,
            "model": dice.choice(["gpt-4o", "unlisted"]), "reward": dice.choice([Some(0.0), Some(1.0), Some(0.25), None]),
            "split": dice.choice(["easy", "hard"]), "metadata": {"level": dice.u8(0..3)},
        })
    });
    let mut rows = rows.by_ref().collect_vec();
    rows.push(rows[3].clone());
    rows
}

/// Synthetic rows whose messages have only the usual four members, which a table's reader has a shorter way for.
fn usual_rows(dice: &mut Rng) -> Vec<Value> {
    let roles = ["user", "assistant", "assistant", "assistant", "tool", "tool", "system", "Assistant", "critic"];
    let in_text = r#"<tool_call>{"name": "bash", "arguments": {"command": "git log"}}</tool_call>"#;
    let texts = ["Hello", "", "a < b", "<think>Hm.</think>So.", "[THINK]Hm.[/THINK]", in_text, "Format error: again"];
    let texts = texts.into_iter().chain(["<tool_response>1</tool_response>"]).map(Some).chain([None]).collect_vec();
    let ids = [Some("c1"), Some("c2"), Some(""), None];
    let message = |dice: &mut Rng| {
        let calls = (0..dice.usize(..3)).map(|_| {
            let (name, arguments) = (dice.choice([Some("bash"), Some("bash"), None]), r#"{"command": "git show"}"#);
            json!({"id": dice.choice(ids), "type": "function", "function": {"name": name, "arguments": arguments}})
        });
        let calls = Some(calls.collect_vec()).filter(|_| dice.u8(..3) == 0);
        let (role, content, id) = (dice.choice(roles), dice.choice(&texts), dice.choice(ids));
        if dice.u8(..40) == 0 {
            Value::Null
        } else {
            json!({"role": role, "content": content, "tool_calls": calls, "tool_call_id": id})
        }
    };
    let row = |number: u32| {
        let opening = json!({"role": "user", "content": format!("Task {}", number % 9)});
        let messages = [opening].into_iter().chain((0..dice.usize(..9)).map(|_| message(dice))).collect_vec();
        let [system, response] = [(); 2].map(|()| (dice.u8(..6) == 0).then_some("More"));
        json!({"id": format!("r{number}"), "messages": messages, "system": system, "response": response})
    };
    (0..150).map(row).collect()
}

fn write_parquet(sandbox: &Sandbox, name: &str, rows: &[Value]) {
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(4)).build();
    sandbox.write(name, tables::parquet_of(rows, properties));
}

fn filter_for(columns: &[String]) -> Filter {
    let used = COUNTS.into_iter().filter(|(name, _)| columns.contains(&format!("count_{name}")));
    used.fold(Filter::profile("all").unwrap(), |filter, (name, sql)| filter.count(name, sql).unwrap())
}

/// These columns, from a corpus that is opened for them alone or else for everything.
fn values(inputs: &[PathBuf], columns: &[String], unit: Unit, is_narrow: bool) -> Vec<Column> {
    let (mut listing, mut selection, mut options) = (Listing::default(), Selection::default(), ReadOptions::default());
    (listing.columns, selection.unit) = (columns.to_vec(), unit);
    let filter = filter_for(columns);
    options.needs = if is_narrow { Needs::from(&listing).and(&filter).and(&selection) } else { Needs::everything() };
    let corpus = Corpus::open_with(inputs, options).unwrap();
    assert_eq!(
        corpus.sessions().column("first_prompt").is_ok(),
        !is_narrow || columns.contains(&"first_prompt".into())
    );
    corpus.select(&selection).unwrap().list(&filter, &listing).unwrap().frame().unwrap().into_columns()
}

fn every_column() -> Vec<String> {
    let built_in = sessift::columns().into_iter().map(|column| column.name).filter(|name| name != "members");
    built_in.chain(COUNTS.map(|(name, _)| format!("count_{name}"))).collect()
}

/// Asks for every column once, a few at a time, and compares each with its `expected` values.
fn assert_alike_in_any_company(inputs: &[PathBuf], expected: &[Column], unit: Unit, size: usize, dice: &mut Rng) {
    let mut shuffled = expected.iter().collect_vec();
    dice.shuffle(&mut shuffled);
    for together in shuffled.chunks(size) {
        let names = together.iter().map(|column| column.name().to_string()).collect_vec();
        for (found, expected) in values(inputs, &names, unit, true).iter().zip_eq(together) {
            assert!(found.equals_missing(expected), "{inputs:?} with {names:?}: {found:?}, not {expected:?}");
        }
    }
}

#[test]
fn a_column_is_the_same_from_jsonl_parquet_and_an_archive_whichever_others_are_asked_for() {
    for seed in 0..2 {
        let (sandbox, mut dice) = (Sandbox::new(), Rng::with_seed(seed));
        let rows = rollouts(&mut dice);
        write_parquet(sandbox.lines("lines/rows.jsonl", &rows), "table/rows.parquet", &rows);
        sandbox.ok("export table --out archive");
        let mut columns = every_column().into_iter().filter(|name| name != "file").collect_vec();
        columns.extend(["attr_split", "attr_level"].map(String::from));
        let expected = values(&[sandbox.path("lines")], &columns, Unit::Session, false);

        // The rows themselves say what two of them must be.
        let of = |name: &str| expected.iter().find(|column| column.name() == name).unwrap().i64().unwrap().sum();
        let messages = rows.iter().flat_map(|row| items(&row["messages"])).collect_vec();
        let replies = messages.iter().filter(|message| message["role"] == "assistant");
        assert_eq!(of("assistant_turns"), Some(replies.clone().count() as i64));
        assert_eq!(
            of("count_peeks"),
            Some(replies.filter(|reply| reply.to_string().contains("git log")).count() as i64)
        );

        for (form, size) in [("table", 1 + seed as usize), ("lines", 4), ("archive", 8)] {
            assert_alike_in_any_company(&[sandbox.path(form)], &expected, Unit::Session, size, &mut dice);
        }
    }
}

#[test]
fn usual_messages_give_the_same_columns_from_a_table_as_from_jsonl() {
    let (sandbox, mut dice) = (Sandbox::new(), Rng::with_seed(3));
    let rows = usual_rows(&mut dice);
    write_parquet(sandbox.lines("lines/rows.jsonl", &rows), "table/rows.parquet", &rows);
    let columns = every_column().into_iter().filter(|name| name != "file").collect_vec();
    let expected = values(&[sandbox.path("lines")], &columns, Unit::Session, false);
    assert_alike_in_any_company(&[sandbox.path("table")], &expected, Unit::Session, 1, &mut dice);
}

#[test]
fn rows_that_differ_only_in_their_letters_are_no_copies_however_little_is_read() {
    let rows = |answer: &str| {
        let messages = json!([{"role": "user", "content": "A or B?"}, {"role": "assistant", "content": answer}]);
        [1, 2].map(|id| json!({"id": id, "reward": 1, "messages": messages}))
    };
    for names in [["a", "b", "c"].map(String::from), [0, 1, 2].map(|shard| format!("a-0000{shard}-of-00003"))] {
        let sandbox = Sandbox::new();
        for (name, answer) in names.iter().zip(["A", "B", "A"]) {
            write_parquet(&sandbox, &format!("in/{name}.parquet"), &rows(answer));
        }
        assert_eq!(sandbox.json("filter in --where success")["sessions"], 4, "{names:?}");
    }
}

#[test]
fn a_column_of_any_source_is_the_same_whichever_others_are_asked_for() {
    let transcripts = ["claude-code", "codex", "opencode", "polly", "swarm-tools"].map(|name| samples().join(name));
    let inputs = transcripts.into_iter().chain([fixture("run-sources")]).collect_vec();
    for (unit, size) in [(Unit::Session, 2), (Unit::Family, 4)] {
        let expected = values(&inputs, &every_column(), unit, false);
        assert_alike_in_any_company(&inputs, &expected, unit, size, &mut Rng::with_seed(1));
    }
}

#[test]
fn an_alias_that_looks_like_a_count_needs_no_events() {
    let sandbox = Sandbox::new();
    sandbox.copy(&samples().join("audit102"), "in");
    let query = sessift::Query::new("SELECT count(*) AS count_all FROM sessions").unwrap();
    let (filter, mut options) = (Filter::profile("all").unwrap(), ReadOptions::default());
    options.needs = Needs::from(&query);
    let corpus = Corpus::open_with([sandbox.path("in")], options).unwrap();
    std::fs::remove_dir_all(sandbox.path("in")).unwrap();
    let selected = corpus.select(&Selection::default()).unwrap();
    let count = selected.query(&query, &filter).unwrap().frame();
    assert_eq!(count["count_all"].get(0).unwrap().extract::<u64>(), Some(102));
    assert!(selected.events().is_err(), "the events were not kept, and their files are gone");
}

#[test]
fn a_dataset_prices_the_events_only_for_a_condition_and_a_later_question_has_them_priced() {
    let (sandbox, mut dear) = (Sandbox::new(), claude_code::text(4));
    dear["message"]["model"] = "claude-sonnet-4-5".into();
    let records = [claude_code::user(1, "Hello"), claude_code::text(2), claude_code::user(3, "Again"), dear];
    sandbox.lines("in/main.jsonl", &records);
    for sample in ["", "--sample 1"] {
        sandbox.ok(&format!(
            "dataset in --to chat --mask-turns 'estimated_cost_usd > 0' --mask-as weight {sample} --out out --force"
        ));
        let messages = &sandbox.read_lines("out/chat.jsonl")[0]["messages"];
        assert_eq!([&messages[1]["weight"], &messages[3]["weight"]], [1, 0]);
    }

    let mut options = ReadOptions::default();
    options.needs = Needs::from(&sessift::DatasetOptions::new("chat").unwrap());
    let corpus = Corpus::open_with([sandbox.path("in")], options).unwrap();
    let events = corpus.select(&Selection::default()).unwrap().events().unwrap().collect().unwrap();
    assert_eq!(events["estimated_cost_usd"].null_count(), events.height() - 1);
}

/// An archive of two parts, and the file of the one that holds `other`.
fn two_parts(sandbox: &Sandbox) -> PathBuf {
    let row = |id: &str| json!({"id": id, "messages": [{"role": "user", "content": id}]});
    sandbox.lines("in/a.jsonl", &[row("other")]).ok("export in --out archive");
    let file = sandbox.read_json("archive/manifest.json")["parts"][0]["events"]["path"].as_str().unwrap().to_owned();
    sandbox.lines("in/b.jsonl", &[row("wanted")]).ok("export in --out archive");
    sandbox.path("archive").join(file)
}

/// Makes a file unreadable without changing its size, which is all that opening an archive checks.
fn garble(file: &PathBuf) {
    let mut bytes = std::fs::read(file).unwrap();
    bytes[8] ^= 0xff;
    std::fs::write(file, bytes).unwrap();
}

#[test]
fn show_and_explain_open_only_the_parts_of_the_family() {
    let sandbox = Sandbox::new();
    garble(&two_parts(&sandbox));
    assert_has(&sandbox.ok("show wanted archive"), &["wanted"]);
    assert_has(&sandbox.ok("explain wanted archive"), &["b.jsonl"]);
    sandbox.run("show other archive").says(1, &["does not match its digest"]);
}

#[test]
fn an_export_of_one_more_file_reads_no_stored_event() {
    let sandbox = Sandbox::new();
    garble(&two_parts(&sandbox));
    sandbox.lines("in/c.jsonl", &[json!({"messages": [{"role": "user", "content": "third"}]})]);
    assert_eq!(sandbox.json("export in --out archive")["sessions"], 3);
    let prompts = sandbox.table("sessions archive --sort first_prompt", "first_prompt");
    assert_eq!(prompts, json!(["other", "third", "wanted"]));
}

#[test]
fn what_another_analysis_worked_out_is_never_used() {
    let sandbox = Sandbox::new();
    sandbox.ok("export @claude-code --out archive");
    let (expected, mut manifest) = (sandbox.json("sessions archive"), sandbox.read_json("archive/manifest.json"));
    let todays = manifest["analysis"].clone();
    for derived in [&manifest["tables"]["sessions"], &manifest["parts"][0]["summary"]] {
        garble(&sandbox.path("archive").join(derived["path"].as_str().unwrap()));
    }
    sandbox.run("sessions archive").says(1, &["does not match its digest"]);
    manifest["analysis"] = "version 0".into();
    sandbox.write_json("archive/manifest.json", &manifest);
    assert_eq!(sandbox.json("sessions archive"), expected);
    sandbox.ok("export @claude-code --out archive");
    assert_eq!(sandbox.read_json("archive/manifest.json")["analysis"], todays);
}

/// If this fails because a column has changed on purpose, raise `ANALYSIS_VERSION`, and then accept the snapshot.
#[test]
fn snapshots_tie_the_analysis_version_to_the_values() {
    let sandbox = Sandbox::new();
    sandbox.copy(&samples(), "in").ok("export in --out archive");
    let analysis = sandbox.read_json("archive/manifest.json")["analysis"].as_str().unwrap().to_owned();
    let prices = analysis.rsplit(' ').next().unwrap();
    assert_has(include_str!("../../Cargo.toml"), &[&format!("genai-prices = \"={prices}\"")]);
    let values = sandbox.without_root(&sandbox.ok("query 'SELECT * FROM sessions' archive --profile all --format csv"));
    let seen = format!("{analysis}\nvalues {:016x}", xxhash_rust::xxh3::xxh3_64(values.as_bytes()));
    insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!("analysis", seen);
    });
}

#[test]
fn messages_with_only_the_usual_members_are_read_from_parquet_as_from_jsonl() {
    let call = json!({"id": "c", "function": {"name": "f", "arguments": "{}"}});
    let messages = json!([
        {"role": "User", "content": "Go."},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "ok"},
        {},
        {"role": "narrator", "content": "Meanwhile"},
        {"role": "assistant", "content": "<think>Hm.</think>Done."},
    ]);
    let (sandbox, rows) = (Sandbox::new(), [json!({"messages": messages})]);
    write_parquet(sandbox.lines("rows.jsonl", &rows), "rows.parquet", &rows);
    for file in ["rows.jsonl", "rows.parquet"] {
        let events = sandbox.json(&format!("query 'SELECT subtype, text FROM events ORDER BY seq' {file}"));
        let found = items(&events).iter().skip(1).map(|event| json!([event["subtype"], event["text"]])).collect_vec();
        let expected = json!([
            ["user_message", "Go."],
            ["tool_call", "{}"],
            ["tool_result", "ok"],
            ["marker", null],
            ["marker", null],
            ["reasoning", "Hm."],
            ["assistant_message", "Done."],
        ]);
        assert_eq!(json!(found), expected, "{file}");
    }
}

#[test]
fn the_nulls_that_parquet_pads_arguments_with_make_no_other_conversation() {
    let row = |arguments: Value| {
        let call = json!({"id": "c", "function": {"name": "f", "arguments": arguments}});
        json!({"messages": [{"role": "user", "content": "Go."}, {"role": "assistant", "tool_calls": [call]}]})
    };
    let (sandbox, rows) = (Sandbox::new(), [row(json!({"a": 1})), row(json!({"b": 1}))]);
    write_parquet(sandbox.lines("rows.jsonl", &rows), "rows.parquet", &rows);
    let hashes = |file| {
        sandbox.table(
            &format!("sessions {file} --columns conversation_hash --sort conversation_hash"),
            "conversation_hash",
        )
    };
    assert_eq!(hashes("rows.parquet"), hashes("rows.jsonl"));
    assert_ne!(hashes("rows.jsonl")[0], hashes("rows.jsonl")[1]);
}

#[test]
fn failed_rules_can_be_asked_for_alone_and_a_near_name_is_pointed_to() {
    let sandbox = Sandbox::new();
    sandbox.lines("rows.jsonl", &[json!({"messages": [{"role": "user", "content": "Go."}], "reward": 1})]);
    assert_eq!(sandbox.json("sessions rows.jsonl --columns failed_rules"), json!([{"failed_rules": []}]));
    sandbox.run("filter rows.jsonl --where 'reward > 0'").says(2, &["`score`"]);
    sandbox.run("sessions rows.jsonl --count x=true --columns x").says(2, &["`count_x`"]);
}
