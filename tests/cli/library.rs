//! The library, as a program outside the crate uses it.

use serde_json::json;
use sessift::polars::prelude::{col, lit};
use sessift::{
    AuditOptions, Corpus, DatasetOptions, ErrorKind, Filter, Format, InspectOptions, Needs, Query, ReadOptions, Report,
    Selection, Setting, Unit, WarningKind,
};

use crate::support::swarm::passing;
use crate::support::*;

#[test]
fn it_gives_the_command_lines_answers_without_being_told_to_keep_events() {
    let (sandbox, filter) = (Sandbox::new(), Filter::default());
    let corpus = Corpus::open([samples()]).unwrap();
    let all = corpus.select(&Selection::default()).unwrap();
    let lenient = Filter::profile("lenient").unwrap();
    let answers: [(&str, Box<dyn Report>); 7] = [
        ("audit", Box::new(all.audit(&filter, &AuditOptions::default()).unwrap())),
        ("sweep --target 9", Box::new(all.sweep(&filter, &[], Some(9)).unwrap())),
        ("compare full-cycle lenient", Box::new(all.compare(("full-cycle", &filter), ("lenient", &lenient)).unwrap())),
        ("inspect", Box::new(all.inspect(&InspectOptions::default()).unwrap())),
        ("query tool-usage", Box::new(all.query(&Query::new("tool-usage").unwrap(), &filter).unwrap())),
        ("explain fix-login", Box::new(corpus.explain("fix-login", &Selection::default(), &filter).unwrap())),
        ("show fix-login", Box::new(corpus.family("fix-login").unwrap().timeline(false).unwrap())),
    ];
    for (command, answer) in answers {
        let mut written = Vec::new();
        answer.write(&mut written, Format::Json).unwrap();
        assert_eq!(String::from_utf8(written).unwrap(), sandbox.ok(&format!("{command} @ --format json")), "{command}");
    }
}

#[test]
fn a_selection_has_its_own_rows_and_events() {
    let corpus = Corpus::open([samples()]).unwrap();
    let mut selection = Selection::default();
    selection.sessions = vec!["ses_checker".into()];
    selection.unit = Unit::Family;
    let family = corpus.select(&selection).unwrap();
    assert_eq!(family.frame().unwrap().column("members").unwrap().i64().unwrap().get(0), Some(3));
    let events = family.events().unwrap();
    assert_eq!(events.clone().filter(col("session_id").eq(lit("ses_checker"))).collect().unwrap().height(), 1);
    assert_eq!(events.filter(col("source").neq(lit("swarm-tools"))).collect().unwrap().height(), 0);
}

#[test]
fn warnings_are_values() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.jsonl", jsonl(&passing("a")) + "{torn").write("in/notes.txt", "hello");
    let corpus = Corpus::open([sandbox.path("in")]).unwrap();
    let warnings: Vec<_> =
        corpus.warnings().iter().map(|warning| (warning.kind, warning.locator.as_ref().unwrap().line)).collect();
    assert_eq!(warnings, [(WarningKind::Skipped, None), (WarningKind::BadRecord, Some(4))]);
}

#[test]
fn inputs_that_change_before_the_events_are_needed_are_not_mixed_with_the_old_counts() {
    let sandbox = Sandbox::new();
    sandbox.lines("a.jsonl", &passing("a")[..1]);
    let mut options = ReadOptions::default();
    options.needs = Needs::everything();
    let counted = Corpus::open([sandbox.path("a.jsonl")]).unwrap();
    let kept = Corpus::open_with([sandbox.path("a.jsonl")], options).unwrap();
    sandbox.lines("a.jsonl", &passing("a"));
    assert_has(&counted.family("a").err().unwrap().to_string(), &["changed"]);
    assert_eq!(kept.family("a").unwrap().timeline(false).unwrap().entries.len(), 1);
}

#[test]
fn a_mistaken_name_or_setting_is_a_usage_error() {
    let mut options = ReadOptions::default();
    options.sources = vec!["claude".into()];
    let mistakes = [
        Corpus::open_with([samples()], options).err(),
        DatasetOptions::new("chats").err(),
        Filter::default().set("requireReviews", Setting::Switch(false)).err(),
        Filter::default().set("minEvents", Setting::Switch(true)).err(),
        json!({}).write(&mut Vec::new(), Format::Csv).err(),
    ];
    assert_eq!(mistakes.map(|error| error.unwrap().kind()), [ErrorKind::Usage; 5]);
}

#[test]
fn each_built_in_rule_has_a_flag_and_a_profile_key_that_agree() {
    let sandbox = Sandbox::new();
    for rule in sessift::BUILT_IN_RULES {
        let value = if rule.has_threshold() { "4" } else { "true" };
        sandbox.write("one.toml", format!("extends = 'all'\n{} = {value}", rule.name()));
        let by_flag = sandbox.json(&format!("audit @audit102 --profile all --{}={value}", rule.flag()));
        assert_eq!(pluck(&by_flag["cascade"], "rule"), json!([rule.name()]));
        assert_eq!(by_flag["cascade"], sandbox.json("audit @audit102 --profile one.toml")["cascade"]);
    }
}

#[test]
fn a_corpus_and_its_answers_can_cross_threads() {
    fn shareable<T: Send + Sync>() {}
    shareable::<(Corpus, Filter, sessift::Verdicts, sessift::Error)>();
    let corpus = Corpus::open([samples().join("audit102")]).unwrap();
    let passed = std::thread::spawn(move || corpus.judge(&Filter::default()).unwrap().passed().unwrap());
    assert_eq!(passed.join().unwrap(), 3);
}

#[test]
fn leaving_out_outputs_changes_no_session_even_where_a_copy_has_it_followed_again() {
    let sandbox = Sandbox::new();
    let read = |second: i64, content: &str| {
        let id = format!("read{second}");
        let call = claude_code::call(second, &id, "Read", json!({"file_path": "a.py"}));
        vec![call, claude_code::result(second + 1, &id, content, false, json!({}))]
    };
    let hidden_failure = claude_code::shell(7, "pytest | tail", 0, "1 failed in 0.1s");
    let lines =
        [vec![claude_code::user(0, "go")], read(1, "one"), read(3, "two"), read(5, "two"), hidden_failure].concat();
    sandbox.lines("in/whole.jsonl", &lines).lines("in/start.jsonl", &lines[..3]);
    let open = |keep_outputs: bool| {
        let mut options = ReadOptions::default();
        options.needs =
            if keep_outputs { Needs::everything() } else { Needs::sessions().and(&InspectOptions::default()) };
        Corpus::open_with([sandbox.path("in")], options).unwrap()
    };
    let (full, lean) = (open(true), open(false));
    let sessions = lean.sessions();
    assert!(sessions.equals_missing(&full.sessions()));
    assert_eq!(sessions["longest_loop"].i64().unwrap().get(0), Some(2));
    assert_eq!(sessions["last_validation"].str().unwrap().get(0), Some("failed"));
    // A question that needs the outputs gets them, whatever the corpus was opened for.
    let events = lean.select(&Selection::default()).unwrap().events().unwrap();
    let outputs = events.filter(col("subtype").eq(lit("tool_result"))).select([col("text").drop_nulls()]);
    assert_eq!(outputs.collect().unwrap().height(), 4);
}
