//! `filter --out` writes all or nothing, and harms no file.

use serde_json::json;
use sessift::{Corpus, Filter, FilterOptions, Selection};

use crate::filter::{SUCCESSES, names, rows};
use crate::support::claude_code::{in_session, text, user};
use crate::support::formats::{Attempt, Format, Run};
use crate::support::{Sandbox, finish, jsonl, packing};

#[test]
fn what_cannot_be_cut_is_refused_before_anything_is_written() {
    let sandbox = Sandbox::new();
    sandbox.lines("in/a.jsonl", &rows(0..4)).ok("export in --out archive");
    sandbox.write("a.zip", packing::zip(&vec![("b.jsonl".into(), jsonl(&rows(4..6)).into())]));
    let mixed = [in_session("a", &[user(0, "Go")]), in_session("b", &[user(1, "Hi")]), in_session("a", &[text(2)])];
    sandbox.lines("mixed.jsonl", &mixed.concat());
    sandbox.write("torn.json", json!(rows(0..4)).to_string().trim_end_matches(']'));
    let before = sandbox.tree("");
    for (arguments, cause) in [
        ("in @polly", "it is a database"),
        ("archive", "it is an archive"),
        ("in a.zip", "it is a zip or tar"),
        ("mixed.jsonl --session a", "the records of a, which passes, are mixed with those of b"),
        ("torn.json", "its JSON is cut off"),
    ] {
        sandbox.run(&format!("filter {arguments} --profile all --out new/out")).says(1, &[cause, "`sessift dataset`"]);
        sandbox.ok(&format!("filter {arguments}"));
    }
    let piped = std::fs::File::open(sandbox.path("in/a.jsonl")).unwrap();
    finish(sandbox.command("filter - --out new/out").stdin(piped)).says(1, &["it is a stream"]);
    sandbox.run("filter in --where 'score > 1' --out new/out").says(1, &["no session passes"]);
    assert!(sandbox.tree("") == before && !sandbox.path("new").exists());
}

#[test]
fn it_never_writes_among_its_inputs() {
    let sandbox = Sandbox::new();
    sandbox.lines("in/a.jsonl", &rows(0..4)).ok(SUCCESSES);
    std::fs::create_dir(sandbox.path("linked")).unwrap();
    for (link, target) in [("alias", "in"), ("linked/a.jsonl", "out/a.jsonl")] {
        std::os::unix::fs::symlink(sandbox.path(target), sandbox.path(link)).unwrap();
    }
    let before = sandbox.tree("");
    for (input, out, relation) in [
        ("in", "in", "is"),
        ("in", "in/new/out", "lies inside"),
        ("in", "alias/out", "lies inside"),
        ("in", "new/../in/out", "lies inside"),
        ("out", "out", "is"),
        ("out/a.jsonl", "out", "holds"),
        ("linked", "out", "holds"),
    ] {
        sandbox.run(&format!("filter {input} --out {out} --force")).says(1, &[&format!("{out} {relation} the input")]);
    }
    assert_eq!(sandbox.tree(""), before);
}

#[test]
fn force_replaces_only_what_a_filter_wrote() {
    let sandbox = Sandbox::new();
    sandbox.lines("in/deep/er/a.jsonl", &rows([0])).lines("in/b.jsonl", &rows([1])).ok("filter in --out out");
    sandbox.write("out/notes.txt", "mine").run(SUCCESSES).says(1, &["already holds", "--force"]);
    sandbox.ok(&format!("{SUCCESSES} --force"));
    assert_eq!(names(&sandbox), ["b.jsonl", "notes.txt"]);
    assert!(!sandbox.path("out/deep").exists());
    sandbox.write("own/notes.txt", "mine").run("filter in --out own --force").says(1, &["name a new or empty folder"]);
}

#[test]
fn a_file_or_report_that_changed_since_it_was_judged_is_an_error() {
    for changed in ["in/output.jsonl", "in/report.json"] {
        let sandbox = Sandbox::new();
        let attempts = vec![Attempt::new(0, "Done", false), Attempt::new(1, "Done", true)];
        Format::OpenHands.write(&sandbox, "in", &Run { id: "job".into(), attempts });
        let corpus = Corpus::open([sandbox.path("in")]).unwrap();
        let (selected, filter) = (corpus.select(&Selection::default()).unwrap(), Filter::profile("all").unwrap());
        let write = |out| {
            let mut options = FilterOptions::default();
            options.out = Some(sandbox.path(out));
            selected.filter(&filter, &options)
        };
        assert_eq!(write("first").unwrap().written.unwrap().sessions, 2);
        sandbox.write(changed, "\n".to_owned() + &sandbox.read(changed));
        assert!(write("second").unwrap_err().to_string().contains("has changed since it was judged"));
        assert!(!sandbox.path("second").exists());
    }
}
