//! Ratings from a file.

use serde_json::{Value, json};

use crate::support::*;

fn three_sessions() -> Sandbox {
    let sandbox = Sandbox::new();
    for id in ["007", "b", "c"] {
        sandbox.lines(&format!("in/{id}.jsonl"), &swarm::passing(id));
    }
    sandbox
}

#[test]
fn every_usual_way_to_save_them_gives_the_same_columns() {
    let sandbox = three_sessions();
    let tabs = "Session ID\tGood\tStars\r\n007\tyes\t4.5\r\nb\tNo\t2\r\nc\t\tN/A\r\n";
    let utf_16: Vec<u8> = format!("\u{feff}{tabs}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let rows = [
        json!({"session_id": "007", "good": true, "stars": 4.5}),
        json!({"session_id": "b", "good": false, "stars": 2}),
    ];
    let files: [(&str, Vec<u8>); 12] = [
        ("i.json", r#"{"session_id": {"0": "007", "1": "b"}, "good": {"0": true, "1": false}, "stars": {"0": 4.5, "1": 2}}"#.into()),
        ("j.json", r#"{"columns": ["session_id", "good", "stars"], "index": [0, 1], "data": [["007", true, 4.5], ["b", false, 2]]}"#.into()),
        ("k.json", json!({"judge": "a model", "ratings": rows}).to_string().into()),
        ("l.csv", "session_id,source,good,stars\n007,judge,y,450%\nb,human,n,200%\nc,human,None,\n".into()),
        ("a.csv", "Ratings; week 3\n\nsession_id,good,stars\nc,#REF!,\n007,true,4.5\nb,false,2\nb,false,2.0".into()),
        ("b.csv", "\u{feff}sep=;\r\nsession_id;GOOD;Stars;\r\n007;TRUE;4,5;\r\n;;;\r\n\r\n b ;FALSE;2;\r\n".into()),
        ("c.csv", ",session_id,label_good,stars\r0,007,yes,\"4,5\"\r1,b,0,2\r".into()),
        ("d.tsv", tabs.into()),
        ("e.txt", utf_16),
        ("f.jsonl", jsonl(&rows).into()),
        ("g.json", serde_json::to_vec_pretty(&rows).unwrap()),
        (
            "h.json",
            r#"{"007": {"good": true, "stars": 4.5}, "b": {"good": false, "stars": 2}, "c": {"stars": NaN}}"#.into(),
        ),
    ];
    for (name, bytes) in files {
        let listed =
            sandbox.write(name, bytes).table(&format!("sessions in --labels {name}"), "label_good label_stars");
        assert_eq!(listed, json!([[true, 4.5], [false, 2.0], [null, null]]), "{name}");
    }
}

#[test]
fn rows_that_match_nothing_are_counted_and_conflicts_are_named() {
    let sandbox = three_sessions();
    let run = |text: &str| sandbox.write("l.csv", text).run("audit in --labels l.csv");
    run("session_id,ok\nb,1\n\ngone,1\n7,0\n").says(0, &["2 of 3 rows of labels matched no session: l.csv:4, l.csv:5"]);
    run("session_id,ok\nb,1\nc,1\nb,0\n").says(1, &["`label_ok`", "l.csv:2 has 1 and l.csv:4 has 0"]);
    run("session_id,stars\n007,1\nb,about 2\nc,3\n")
        .says(0, &["`label_stars` is text, because l.csv:3 has \"about 2\""]);
    run("name,ok\nb,1\n").says(1, &["no column `session_id` or `task`"]);
    run("session_id,stars\nb,4,5\n").says(1, &["l.csv:2 has 3 cells"]);
    run("session_id,stars\nb,\"1,250\"\n").says(1, &["l.csv:2", "decimal point"]);
    run("").says(1, &["is empty"]);
    sandbox.write("l.csv", b"session_id,note\nb,caf\xe9\n").run("audit in --labels l.csv").says(1, &["not UTF-8"]);
}

#[test]
fn a_tasks_label_goes_to_its_attempts_in_the_named_run() {
    let sandbox = Sandbox::new();
    for run in ["a", "b"] {
        sandbox.lines(
            &format!("in/{run}.jsonl"),
            &runs::scored_rows(run, &[("1", &[Some(1.0), Some(0.0)]), ("2", &[Some(1.0)])]),
        );
    }
    sandbox.write("l.csv", "task,run,level\n1,,hard\n2,b,easy\n");
    let groups = sandbox.json("stats in --labels l.csv --by label_level")["groups"].clone();
    assert_eq!(pluck(&groups, "label_level sessions"), json!([["easy", 1], ["hard", 4], [Value::Null, 1]]));
}

fn four_tasks() -> Sandbox {
    let sandbox = Sandbox::new();
    let row = |(id, task)| json!({"id": id, "task": task, "messages": runs::conversation(task)});
    sandbox.lines("in/rows.jsonl", &[("w", "a"), ("x", "b"), ("y", "1.0"), ("z", "1")].map(row));
    sandbox
}

#[test]
fn numbers_and_ids_are_read_as_they_were_written() {
    let sandbox = four_tasks();
    for (text, expected) in [
        ("task;n\na;12.500\nb;0,5\n", json!([12500.0, 0.5, null, null])),
        ("task;n\na;1,250\nb;0.5\n", json!([1250.0, 0.5, null, null])),
        ("task;n\na;1.250\nb;1.234.567\n", json!([1250, 1_234_567, null, null])),
        ("task\tn\na\t1.250\nb\t7,5%\n", json!([1250.0, 0.075, null, null])),
        ("task,n\na,1.250\nb,33.3%\n", json!([1.25, 0.333, null, null])),
        ("task,n\na,007\nb,12\n", json!(["007", "12", null, null])),
        ("task,n\na,123456789012345678901\n", json!(["123456789012345678901", null, null, null])),
        ("task,n\na,\"5\"\" of\nit\"\nb,5\" more\n", json!(["5\" of\nit", "5\" more", null, null])),
        ("task\tn\na\t\"too long\nb\t\"so\" so\n", json!(["\"too long", "\"so\" so", null, null])),
        ("task,n\na,４．５\n", json!([4.5, null, null, null])),
        ("task,n\n1.0,7\n", json!([null, null, 7, null])),
        (r#"[{"task": 1.0, "n": 7}, {"task": 1, "n": 8}]"#, json!([null, null, 7, 8])),
    ] {
        assert_eq!(sandbox.write("l", text).table("sessions in --labels l --sort name", "label_n"), expected, "{text}");
    }
    sandbox.write("l", "task;n\na;0,5\n").write("m", "task,n\nb,1.250\n");
    assert_eq!(
        sandbox.table("sessions in --labels l --labels m --sort name", "label_n"),
        json!([0.5, 1.25, null, null])
    );
}

#[test]
fn what_could_be_read_in_two_ways_is_refused() {
    let sandbox = four_tasks();
    for (text, words) in [
        ("task;n\na;12.500\nb;7\n", "l:2: 12.500 could be 12.5 or 12500"),
        ("task,good,note\na,yes,\"too long\nb,no,fine\n", "l:2 has a cell that opens with a quote"),
        ("task,good,note\na,yes,\"too long\nb,no,\"fine\"\n", "l:2 has a cell that opens with a quote"),
        ("task,A+,A-\na,1,\nb,,2\n", "both be `label_a`"),
    ] {
        sandbox.write("l", text).run("sessions in --labels l").says(1, &[words]);
    }
}

#[test]
fn a_task_needs_its_prefix_only_where_two_fit() {
    let sandbox = Sandbox::new();
    let row = |task| json!({"task": task, "messages": runs::conversation(task)});
    sandbox.lines("in/rows.jsonl", &["law/1", "law/2", "math/1"].map(row)).write("l", "task,n\n2,7\nmath/1,8\n");
    assert_eq!(sandbox.table("sessions in --labels l --sort task", "label_n"), json!([null, 7, 8]));
    sandbox.write("l", "task,n\n1,7\n").run("sessions in --labels l").says(1, &["could be any of law/1, math/1"]);
}
