//! An archive remembers `--map` and `--read-as` for each input.

use serde_json::json;

use crate::support::packing::zip;
use crate::support::runs::{numbered_rows, sessions_and_scores};
use crate::support::swarm::passing;
use crate::support::*;

#[test]
fn a_map_holds_for_the_grown_and_new_files_of_its_own_input() {
    let sandbox = Sandbox::new();
    sandbox.write("a/rows.jsonl", numbered_rows(0..2, "grade")).ok("export a --out archive --map score=grade");
    sandbox.write("b/other.jsonl", numbered_rows(10..12, "mark")).ok("export b --out archive --map score=mark");
    sandbox.lines("s.jsonl", &passing("s")).ok("export s.jsonl --out archive");
    sandbox.ok("forget s --archive archive");

    sandbox.write("a/rows.jsonl", numbered_rows(0..3, "grade")).write("b/other.jsonl", numbered_rows(10..13, "mark"));
    sandbox.write("a/new.zip", zip(&vec![("more.jsonl".into(), numbered_rows(20..21, "grade").into())]));
    sandbox.write("ab/unmapped.jsonl", numbered_rows(30..31, "grade")).ok("export a b ab --out archive");
    assert_eq!(sessions_and_scores(&sandbox, "archive"), json!([8, 7]));
    assert_eq!(sandbox.json("export a b ab --out archive")["files_read"], 0);
}

#[test]
fn another_map_replaces_those_of_an_input_and_of_all_under_it() {
    let sandbox = Sandbox::new();
    sandbox.write("in/rows.jsonl", numbered_rows(0..2, "grade"));
    sandbox.ok("export in/rows.jsonl --out archive --map score=typo");
    sandbox.ok("export in --out archive --map score=grade");
    sandbox.ok("export archive --out merged");
    sandbox.write("in/rows.jsonl", numbered_rows(0..3, "grade"));
    for archive in ["archive", "merged"] {
        sandbox.ok(&format!("export in/rows.jsonl --out {archive}"));
        assert_eq!(sessions_and_scores(&sandbox, archive), json!([3, 3]));
    }
}

#[test]
fn a_map_that_an_earlier_release_did_not_store_is_asked_for() {
    let sandbox = Sandbox::new();
    sandbox.write("in/rows.jsonl", numbered_rows(0..2, "grade")).ok("export in --out archive --map score=grade");
    archive::edit_origins(&sandbox, "archive", |origin| origin["reader_version"] = 1.into());
    let manifest = with(sandbox.read_json("archive/manifest.json"), json!({"input_options": {}}));
    sandbox.write_json("archive/manifest.json", &manifest).ok("export in --out archive");
    sandbox.write("in/rows.jsonl", numbered_rows(0..3, "grade"));
    sandbox.run("export in --out archive").says(1, &["rows.jsonl", "--map once more"]);
    assert_eq!(sessions_and_scores(&sandbox, "archive"), json!([2, 2]));
    sandbox.ok("export in --out archive --map score=grade");
    assert_eq!(sessions_and_scores(&sandbox, "archive"), json!([3, 3]));
}

#[test]
fn read_as_holds_until_it_is_set_to_auto() {
    let sandbox = Sandbox::new();
    let bare = [json!({"type": "user", "message": {"content": "hi"}})];
    sandbox
        .lines("in/first.jsonl", &bare)
        .write("in/empty.jsonl", "")
        .ok("export in --out archive --read-as claude-code");
    sandbox.lines("in/second.jsonl", &bare).ok("export in --out archive");
    assert_like(&sandbox.json("export in --out archive"), json!({"sessions": 2, "files_read": 0}));
    sandbox.ok("export in --out archive --read-as auto");
    sandbox.lines("in/third.jsonl", &passing("third")).ok("export in --out archive");
    let expected = json!([["claude-code", "first"], ["claude-code", "second"], ["swarm-tools", "third"]]);
    assert_eq!(sandbox.table("sessions archive", "source session_id"), expected);
}

#[test]
fn a_map_follows_its_input_and_holds_for_captures_beside_their_archive() {
    let sandbox = Sandbox::new();
    sandbox.write("in/rows.jsonl", numbered_rows(0..2, "grade")).ok("export in --out archive --map score=grade");
    std::fs::rename(sandbox.path("in"), sandbox.path("moved")).unwrap();
    sandbox.ok("export moved --out archive");
    assert_eq!(sessions_and_scores(&sandbox, "archive"), json!([2, 2]));
    sandbox.write("moved/rows.jsonl", numbered_rows(0..3, "grade"));
    assert_eq!(sessions_and_scores(&sandbox, "archive moved"), json!([3, 3]));
    sandbox.run("stats archive --map score=other").says(2, &["--map says how captures are read"]);
}
