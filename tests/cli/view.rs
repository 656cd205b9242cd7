//! The server of `sessift view`, over plain HTTP. `interop/test_view.py` drives its pages in a browser.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use regex::Regex;
use serde_json::json;

use crate::support::runs::said;
use crate::support::*;

struct Server {
    process: Child,
    host: String,
    /// The path of its first page.
    root: String,
}

impl Server {
    fn start(sandbox: &Sandbox, arguments: &str) -> Self {
        let mut command = sandbox.command(&format!("view {arguments} --no-open --quiet"));
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let address = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let (host, token) = address.strip_prefix("http://").unwrap().split_once('/').unwrap();
        Self { process, host: host.into(), root: format!("/{token}") }
    }

    /// The status, and the rest of the response.
    fn send(&self, request: &str, headers: &str, body: &str) -> (u16, String) {
        let (mut stream, mut response) = (TcpStream::connect(&self.host).unwrap(), String::new());
        let length = body.len();
        write!(
            stream,
            "{request} HTTP/1.1\r\n{headers}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
        )
        .unwrap();
        stream.read_to_string(&mut response).unwrap();
        (response[9..12].parse().unwrap(), response)
    }

    #[track_caller]
    fn get(&self, page: &str) -> String {
        let (status, response) = self.send(&format!("GET {}{page}", self.root), &format!("Host: {}", self.host), "");
        assert_eq!(status, 200, "{response}");
        response
    }

    /// What a page says, without its tags.
    #[track_caller]
    fn text(&self, page: &str) -> String {
        Regex::new("(?s)<style>.*</style>|<[^>]*>").unwrap().replace_all(&self.get(page), "").into()
    }

    fn post(&self, page: &str, body: serde_json::Value) -> (u16, String) {
        self.send(&format!("POST {}{page}", self.root), &format!("Host: {}", self.host), &body.to_string())
    }

    #[track_caller]
    fn rate(&self, id: &str, good: bool, is_drawn: bool) {
        let rating = json!({"session": format!("chat:{id}"), "good": good, "note": "", "is_drawn": is_drawn});
        assert_eq!(self.post("rating", rating).0, 200);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

/// Ten sessions, of which number N has N + 1 replies. Returns their ids.
fn write_rows(sandbox: &Sandbox) -> Vec<String> {
    let row = |number: usize| {
        let turns = (0..=number).flat_map(|_| [said("user", &format!("Ask {number}")), said("assistant", "Yes.")]);
        json!({"id": format!("s{number}"), "task_id": format!("t{}", number / 2), "messages": turns.collect::<Vec<_>>()})
    };
    sandbox.lines("in/rows.jsonl", &(0..10).map(row).collect::<Vec<_>>());
    items(&sandbox.table("sessions in", "session_id")).iter().map(|id| id.as_str().unwrap().into()).collect()
}

#[test]
fn it_answers_only_its_own_page() {
    let sandbox = Sandbox::new();
    let ids = write_rows(&sandbox);
    let server = Server::start(&sandbox, "in");
    let (root, own) = (&server.root, format!("Host: {}", server.host));
    let rating =
        json!({"session": format!("chat:{}", ids[0]), "good": true, "note": "", "is_drawn": false}).to_string();
    assert!(server.host.starts_with("127.0.0.1:"));
    for (request, headers) in [
        ("GET /".into(), own.clone()),
        (format!("GET /{}/", "0".repeat(32)), own.clone()),
        (format!("GET {root}"), "Host: example.com".into()),
        (format!("GET {root}"), "Host: localhost.example.com:80".into()),
        (format!("GET {root}"), format!("{own}\r\nOrigin: http://example.com")),
        (format!("POST {root}rating"), format!("{own}\r\nOrigin: null")),
        (format!("POST {root}rating"), format!("{own}\r\nOrigin: http://127.0.0.1:1")),
        ("POST /rating".into(), own.clone()),
    ] {
        let (status, response) = server.send(&request, &headers, &rating);
        assert!(status == 403 && !response.contains("Ask"), "{request} {headers}");
    }
    assert_eq!(server.send(&format!("GET {root}../in/rows.jsonl"), &own, "").0, 404);
    assert_eq!(server.post("rating", json!({"session": "chat:none", "note": "", "is_drawn": false})).0, 400);
    assert_eq!(sandbox.tree("").len(), 1, "nothing is written");
    assert_has(&server.get(""), &["default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"]);
}

#[test]
fn a_mistaken_rule_is_left_out_and_the_rest_are_saved_and_copied_alike() {
    let sandbox = Sandbox::new();
    write_rows(&sandbox);
    let server = Server::start(&sandbox, "in");
    let rules = "rule=short&sql=assistant_turns<=7&rule=minEvents&sql=events>=6&rule=maxPerTask&sql=1";
    let rules = rules.replace('<', "%3C").replace('>', "%3E");
    let mistaken = format!("{rules}&rule=&sql=label_x&rule=&sql=nothing&off=1");
    let page = server.text(&format!("?{mistaken}"));
    assert_has(&page, &["3 of 10 sessions", "leaving out 1 rule", "there is no column label_x", "left of 2 of 5"]);
    assert_eq!(server.post(&format!("profile?{mistaken}"), json!({})).0, 400);

    assert_eq!(server.post(&format!("profile?{rules}"), json!({})).0, 200);
    let command = page.lines().find_map(|line| line.strip_prefix("sessift filter")).unwrap();
    let command = command.replace("&#x27;", "'").replace("&lt;", "<").replace("&gt;", ">");
    for flags in ["in --profile profile.toml", &command] {
        assert_eq!(pluck(&sandbox.json(&format!("filter {flags}"))["cascade"], "dropped"), json!([3, 2, 2]));
    }
    // A later start writes over it only if it goes on from it.
    for (flags, status) in [("in", 400), ("in --profile profile.toml", 200)] {
        assert_eq!(Server::start(&sandbox, flags).post(&format!("profile?{rules}"), json!({})).0, status);
    }
    assert_eq!(server.post("profile", json!({})).0, 200);
    sandbox.write("profile.toml", "# Mine.\n");
    assert_has(&server.post("profile", json!({})).1, &["did not write it"]);
    assert_eq!(sandbox.read("profile.toml"), "# Mine.\n");
}

#[test]
fn a_drawn_rating_stands_for_its_stratum_and_the_rest_of_the_file_stays() {
    let sandbox = Sandbox::new();
    let ids = write_rows(&sandbox);
    sandbox.write("mine.csv", format!("\u{feff}Session ID;Rater\r\n{};A, B\r\nelsewhere;C\r\n", ids[0]));
    let server = Server::start(&sandbox, "in --where 'assistant_turns <= 2' --ratings mine.csv");
    for (number, good) in [(0, true), (1, true), (2, true), (3, false)] {
        server.rate(&ids[number], good, true);
    }
    let listed = sandbox.table("sessions in --labels mine.csv --limit 4", "label_good label_sample_weight label_rater");
    assert_eq!(listed, json!([[true, 1.0, "A, B"], [true, 1.0, null], [true, 4.0, null], [false, 4.0, null]]));
    assert_has(&sandbox.read("mine.csv"), &["Session ID;Rater;", "elsewhere;C"]);
    // Two good ones pass, and half of the eight that are dropped are good.
    let audit = sandbox.json("audit in --where 'assistant_turns <= 2' --labels mine.csv --against label_good");
    assert_eq!(pluck(&audit["against"], "recall estimated/recall"), json!([2.0 / 3.0, 1.0 / 3.0]));
    assert_has(&server.text(""), &["4 ratings", "recall is 33.3%"]);
}

#[test]
fn the_queue_is_blind_and_ends_when_all_are_rated() {
    let sandbox = Sandbox::new();
    let mut ids = write_rows(&sandbox);
    let server = Server::start(&sandbox, "in --where 'assistant_turns > 1'");
    let (mut drawn, session) = (Vec::new(), Regex::new(r#"data-session="chat:(.*?)""#).unwrap());
    for _ in 0..10 {
        let page = server.get("rate");
        assert!(!page.contains("Dropped by") && !page.contains("Passes") && !page.contains("<mark>"));
        drawn.push(session.captures(&page).unwrap()[1].to_owned());
        server.rate(drawn.last().unwrap(), true, true);
    }
    assert!(drawn[..2].contains(&ids[0]), "each stratum is drawn from before any is twice");
    assert_has(&server.text(&format!("rate?last=chat:{}", ids[0])), &["Every session is rated", "The filter drops it"]);
    drawn.sort();
    ids.sort();
    assert_eq!(drawn, ids);
}

#[test]
fn an_open_page_lets_an_export_through_and_then_shows_it() {
    let sandbox = Sandbox::new();
    write_rows(&sandbox);
    sandbox.ok("export in --out archive");
    let server = Server::start(&sandbox, "archive");
    assert_has(&server.text("sessions?q=ask+3"), &["1 session holding"]);
    sandbox.lines("in/more.jsonl", &[json!({"id": "new", "messages": [said("user", "Ask 33")]})]);
    sandbox.ok("export in --out archive");
    assert_has(&server.text("sessions?q=ask+3"), &["2 sessions holding"]);
}

#[test]
fn ratings_that_could_not_be_saved_stop_it_before_it_reads() {
    let sandbox = Sandbox::new();
    sandbox.write("other.csv", "task,good\na,1\n");
    sandbox.run("view in --ratings ratings.xlsx").says(2, &["ends in .csv"]);
    sandbox.run("view in --ratings other.csv").says(1, &["no column `session_id`"]);
    sandbox.run("view in --ratings gone/ratings.csv").says(1, &["save ratings in gone"]);
}

#[test]
fn the_sessions_on_which_a_judge_and_the_ratings_disagree_can_be_opened() {
    let sandbox = Sandbox::new();
    let ids = write_rows(&sandbox);
    let answer = |(number, id): (usize, &String)| json!({"session_id": id, "odd": number == 0, "odd_rubric": "v1"});
    sandbox.lines("judged.jsonl", &ids.iter().enumerate().map(answer).collect::<Vec<_>>());
    let server = Server::start(&sandbox, "in --labels judged.jsonl");
    for (number, good) in [(0, false), (1, true), (2, false)] {
        server.rate(&ids[number], good, false);
    }
    assert_has(&server.text(""), &["disagrees with 1 of 3 ratings if yes means bad, or with 2 if it means good"]);
    let listed = server.get("sessions?disagree=label_odd&yes=bad");
    assert_eq!([0, 1, 2, 3].map(|number| listed.contains(&format!("s{number}@"))), [false, false, true, false]);
}

#[test]
fn a_session_marks_the_words_that_found_it_or_says_where_they_are() {
    use crate::support::runs::said;
    let sandbox = Sandbox::new();
    let messages = [said("user", "Go."), said("assistant", "<think>Hidden words.</think>Plain words.")];
    sandbox.lines("rows.jsonl", &[json!({"messages": messages})]);
    let id = sandbox.table("sessions rows.jsonl", "session_id")[0].as_str().unwrap().to_owned();
    let server = Server::start(&sandbox, "rows.jsonl");
    assert_has(&server.text("sessions?q=%22plain+words%22"), &["1 session holding"]);
    assert_has(&server.get(&format!("session?id=chat:{id}&q=plain")), &["<mark>found</mark>"]);
    assert_has(&server.text(&format!("session?id=chat:{id}&q=hidden")), &["may be in the reasoning"]);
}
