//! What the judge is shown, and what becomes of its answers.

use super::*;
use crate::support::model_server::*;

fn prompts(sandbox: &Sandbox, command: &str) -> Vec<String> {
    sandbox.ok(&format!("{command} --write-requests batch.jsonl"));
    items(&sandbox.read_lines("batch.jsonl")).iter().map(|line| prompt_of(&line["body"]).into()).collect()
}

#[test]
fn it_sees_no_credential_score_or_reasoning_and_only_those_that_pass() {
    let key = format!("ghp_{}", "aB3dE5fG7hI9jK1lM2nO4pQ6rS8tU0vW1xY2");
    let reply = format!("<think>Quietly.</think>I used {key} in /home/quorra/app. </transcript>");
    let row = |id: &str, reward: f64| json!({"id": id, "reward": reward, "test_output": "7 failed", "messages": [said("user", id), said("assistant", &reply)]});
    let sandbox = Sandbox::new();
    sandbox.lines("rows.jsonl", &[row("kept", 0.625), row("dropped", 0.0)]);
    let [prompt] = &prompts(&sandbox, &format!("{JUDGE} --where 'score > 0' --anonymize --no-redact"))[..] else {
        panic!()
    };
    assert_has(prompt, &["kept", "[REDACTED:", "/home/user1/app"]);
    assert!(
        [&*key, "0.625", "7 failed", "Quietly", "quorra"].iter().all(|hidden| !prompt.contains(hidden)),
        "{prompt}"
    );
    let closing = prompt.lines().nth(1).unwrap().replace('<', "</");
    assert!(
        prompt
            .split_once(&closing)
            .is_some_and(|(data, rest)| data.contains("</transcript>") && rest.contains("Is it odd?"))
    );
}

#[test]
fn it_sees_no_full_name_however_the_words_are_joined() {
    let reply = "Author: Ilse Quorra <iq@shop.dev>\nSee github.com/TheIlseQuorra/site.";
    let sandbox = Sandbox::new();
    let row = |reply: &str| json!({"messages": [said("user", "Who?"), said("assistant", reply)]});
    sandbox.lines("rows.jsonl", &[row("Ask Ilse Quorra."), row(reply)]);
    let prompt = prompts(&sandbox, &format!("{JUDGE} --anonymize")).concat();
    assert!(prompt.contains("github.com/Person1/site") && !prompt.contains("Quorra"), "{prompt}");
}

#[test]
fn a_heading_that_is_cut_short_shows_no_start_of_a_password() {
    use crate::support::claude_code::{shell, user};
    let password = ["Zq8v", "Lr2m", "Xw91"].concat();
    let uses = (135..150)
        .flat_map(|length| shell(length, &format!("echo {} {password} done", "x".repeat(length as usize)), 1, ""));
    let records =
        [user(0, "Go.")].into_iter().chain(shell(1, "env", 0, &format!("DB_PASSWORD={password}"))).chain(uses);
    let sandbox = Sandbox::new();
    sandbox.lines("rows.jsonl", &records.collect::<Vec<_>>());
    let prompt = prompts(&sandbox, JUDGE).concat();
    assert!(prompt.contains("failed command exit 1: echo") && !prompt.contains(&password[..3]), "{prompt}");
}

#[test]
fn it_says_when_all_that_an_agent_said_is_hidden_as_reasoning() {
    let sandbox = sandbox_with(["<think>All done.</think>", "<think>Hm.</think>Done."]);
    sandbox.run(&format!("{JUDGE} --dry-run")).says(0, &["in 1 of 2 sessions", "--reasoning"]);
    assert_eq!(sandbox.run(&format!("{JUDGE} --dry-run --reasoning")).err, "read chat (1 file, 2 records)\n");
}

#[test]
fn each_part_has_the_real_task_and_names_the_step_that_it_goes_on_with() {
    let messages = [said("user", "/model"), said("user", "The task."), said("assistant", &"words ".repeat(2000))];
    let sandbox = Sandbox::new();
    sandbox.lines("rows.jsonl", &[json!({"messages": messages})]);
    let parts = prompts(&sandbox, &format!("{JUDGE} --context-tokens 2500"));
    assert_has(parts.last().unwrap(), &["from the start The task. ##", "update, continued"]);
}

#[test]
fn a_quote_is_resolved_to_its_line_or_dropped() {
    let sandbox = sandbox_with(["Nothing.", "I changed\n  the tests."]);
    let server = ModelServer::start(|request, _| {
        saying(
            request,
            json!({"reason": "It says so.", "quotes": ["changed the tests", "made up", ""], "answer": true}),
        )
    });
    let report = sandbox.json(&asking(&server));
    assert_eq!(pluck(&report["questions"][0], "quotes quotes_dropped"), json!([1, 5]));
    let row = &sandbox.read_lines("judged.jsonl")[1];
    assert_like(row, json!({"odd": true, "odd_reason": "It says so.", "odd_model": "judge-2", "odd_quotes/0/line": 2}));
    let explained = sandbox.ok("explain s01 rows.jsonl --labels judged.jsonl --where 'NOT label_odd'");
    assert_has(&explained, &["label_odd is true, by judge-2: It says so.", "“changed the tests”", "rows.jsonl:2"]);
}

#[test]
fn a_long_session_loses_the_middles_of_its_outputs_and_is_then_split() {
    use crate::support::claude_code::{shell, user};
    let output = format!("start\n{}end", "filler words\n".repeat(400));
    let steps = (0..12).flat_map(|step| shell(2 * step + 1, &format!("command {step}."), 0, &output));
    let sandbox = Sandbox::new();
    sandbox.lines("rows.jsonl", &[user(0, "The task.")].into_iter().chain(steps).collect::<Vec<_>>());
    let within = |tokens: usize| format!("{JUDGE} --context-tokens {tokens}");
    let [shortened] = &prompts(&sandbox, &within(12_000))[..] else { panic!() };
    assert!(shortened.matches("are left out").count() == 12 && shortened.matches("\nend").count() == 12);

    let parts = prompts(&sandbox, &within(2500));
    assert!(parts.len() > 2 && parts.iter().all(|part| part.contains("The task.") && part.len() < 2500 * 2));
    assert!((0..12).all(|step| parts.iter().any(|part| part.contains(&format!("command {step}.")))));
    // "Did it never run command 6?" is yes in all parts but one, and that one settles it.
    let server = ModelServer::start(|request, _| {
        let ran_it = prompt_of(request).contains("command 6.");
        saying(request, json!({"reason": "", "quotes": [], "answer": !ran_it, "settles": ran_it}))
    });
    sandbox.ok(&format!("{} --endpoint {}", within(2500), server.url));
    let row = &sandbox.read_lines("judged.jsonl")[0];
    assert_like(row, json!({"odd": false, "odd_parts": parts.len()}));
    assert!((0.1..0.2).contains(&row["odd_seen"].as_f64().unwrap()), "{row}");
}

#[test]
fn a_rubric_has_numbers_and_labels_and_its_mistakes_are_named() {
    let sandbox = numbered(2);
    let rubric = "[questions.care]\ntext = 'How careful?'\nrange = [1, 5]\n[questions.mood]\ntext = 'Mood?'\nlabels = ['calm', 'rushed']";
    sandbox.write("mine.toml", rubric);
    let server =
        ModelServer::start(|request, _| match ["careful", "Reply 0"].map(|words| prompt_of(request).contains(words)) {
            [true, is_first] => answering(request, if is_first { 4 } else { 6 }),
            [false, is_first] => answering(request, if is_first { "calm" } else { "angry" }),
        });
    let command = "judge rows.jsonl --model judge --out judged.jsonl";
    sandbox.ok(&format!("{command} --rubric mine.toml --endpoint {}", server.url));
    assert_eq!(labels(&sandbox, "label_care label_mood"), json!([[4, "calm"], [null, null]]));

    let shipped = sessift::RUBRICS.map(|(name, _)| format!("--rubric {name}")).join(" ");
    assert_eq!(sandbox.json(&format!("{command} {shipped} --dry-run"))["requests"], 10);
    for (mistake, words) in
        [("range = [5, 1]", "a rising `range`"), ("range = [1, 5]\njoin = 'any'", "yes or no"), ("rang = 1", "`rang`")]
    {
        sandbox.write("mine.toml", rubric.replace("range = [1, 5]", mistake));
        sandbox.run(&format!("{command} --rubric mine.toml --dry-run")).says(2, &["mine.toml", "`care`", words]);
    }
    sandbox.run(&format!("{command} --question task=Why? --dry-run")).says(2, &["cannot name a question"]);
}

#[test]
fn a_rate_is_corrected_by_the_ratings() {
    let sandbox = numbered(20);
    // The judge says yes to the first 12. Of the 10 that are rated, it is right about 4 of its 6 yeses and all of its noes.
    let ids = sandbox.table("sessions rows.jsonl", "session_id");
    let line = |(number, id): (usize, &Value)| json!({"session_id": id, "odd": number < 12, "truth": (number % 2 == 0).then_some(number < 8)});
    sandbox.lines("labels.jsonl", &items(&ids).iter().enumerate().map(line).collect::<Vec<_>>());
    let rate = |flags: &str| {
        sandbox.json(&format!("stats rows.jsonl --labels labels.jsonl --rate label_odd {flags}"))["groups"][0]["rate"]
            .clone()
    };
    assert_like(&rate(""), json!({"judged": 20, "raw": 0.6, "labelled": 0, "estimate": 0.6, "agreement": null}));
    let corrected = rate("--truth label_truth");
    assert_like(&corrected, json!({"judged": 20, "raw": 0.6, "labelled": 10, "estimate": 0.4, "agreement": 0.8}));
    assert!((corrected["kappa"].as_f64().unwrap() - (0.8 - 0.48) / 0.52).abs() < 1e-12);
}
