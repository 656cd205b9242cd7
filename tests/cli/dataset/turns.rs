//! Curation inside a session: turns that are not trained on, and rows that must fit.

use serde_json::{Value, json};

use super::faithful::{calling, chat_rows, reasons, trl};
use crate::support::runs::said;
use crate::support::*;

fn result(id: &str, text: &str) -> Value {
    json!({"role": "tool", "tool_call_id": id, "content": text})
}

fn stumbling() -> Sandbox {
    chat_rows(&[json!([
        said("user", "go"),
        calling("first", "a", "cat x"),
        result("a", "no such file"),
        calling("second", "b", "cat y"),
        result("b", "hello"),
        said("assistant", "done"),
    ])])
}

fn of_replies(row: &Value, key: &str) -> Value {
    items(&row["messages"]).iter().filter(|it| it["role"] == "assistant").map(|it| it[key].clone()).collect()
}

const FAILED: &str = "--mask-turns \"subtype = 'tool_result' AND text LIKE 'no such%'\"";

#[test]
fn a_masked_turn_has_the_trainers_key_and_is_no_target() {
    let sandbox = stumbling();
    let rows = trl(&sandbox, &format!("{FAILED} --mask-as step_loss_mask"));
    assert_eq!(of_replies(&rows[0], "step_loss_mask"), json!([0, 1, 1]));
    sandbox.ok(&format!("dataset in --to chat --out chat {FAILED}"));
    assert_eq!(of_replies(&sandbox.read_lines("chat/chat.jsonl")[0], "weight"), json!([0, 1, 1]));
    let steps = trl(&sandbox, &format!("{FAILED} --cases step"));
    assert_eq!(pluck(&steps, "completion/0/content metadata/step"), json!([["second", 2], ["done", 3]]));
    sandbox.run(&format!("dataset in --to trl --out x {FAILED}")).says(2, &["TRL has no key", "--mask-as"]);
    sandbox.run("dataset in --to chat --out x --mask-turns 'edits > 0'").says(2, &["--mask-turns", "edits"]);
}

#[test]
fn a_data_sets_own_weight_is_kept_or_its_row_is_left_out() {
    let wrong = with(said("assistant", "5"), json!({"weight": 0}));
    let sandbox = chat_rows(&[json!([said("user", "2+2?"), wrong, said("user", "No."), said("assistant", "4")])]);
    sandbox.ok("dataset in --to chat --out chat");
    assert_eq!(of_replies(&sandbox.read_lines("chat/chat.jsonl")[0], "weight"), json!([0, 1]));
    sandbox.run("dataset in --to trl --out x").says(1, &["not to be trained on", "--mask-as"]);
}

/// Each word is a token, and its template writes a message as its role, its text and the names of its calls.
fn with_tokenizer(sandbox: &Sandbox) {
    let model = json!({"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"});
    let truncation = json!({"direction": "Right", "max_length": 2, "strategy": "LongestFirst", "stride": 0});
    let tokenizer = json!({
        "version": "1.0", "truncation": truncation, "padding": null, "added_tokens": [], "normalizer": null,
        "pre_tokenizer": {"type": "WhitespaceSplit"}, "post_processor": null, "decoder": null, "model": model,
    });
    let template = "{{ bos_token }} {% for m in messages %}{% if 'boom' in m.content %}{{ raise_exception('No booms') }}{% endif %}\
        {{ m.role }} {% generation %}{{ m.content.strip() }} {% endgeneration %}\
        {% for call in m.tool_calls or [] %}{{ call.function.name }} {% endfor %}{% endfor %}";
    sandbox
        .write_json("words/tokenizer.json", &tokenizer)
        .write_json("words/tokenizer_config.json", &json!({"chat_template": template, "bos_token": {"content": "S"}}));
}

#[test]
fn a_tokenizer_makes_the_limit_a_true_cap() {
    let sandbox = stumbling();
    with_tokenizer(&sandbox);
    // The start takes 1, and the messages 2, 3, 4, 3, 2 and 2.
    let tokens = |flags: &str| pluck(&trl(&sandbox, &format!("--tokenizer words {flags}")), "metadata/tokens");
    assert_eq!(tokens("--max-tokens 17"), json!([17]));
    assert_eq!(tokens("--cases step"), json!([6, 13, 17]));
    assert_eq!(tokens("--cases step --max-tokens 16"), json!([6, 13]));
    assert_eq!(reasons(&sandbox), json!(["too_many_tokens"]));
    assert_eq!(
        [tokens("--max-tokens 16 --truncate"), tokens("--max-tokens 14 --truncate")],
        [json!([15]), json!([10])]
    );
    assert_eq!(sandbox.read_lines("out/train.jsonl")[0]["metadata"]["truncated"], true);
    sandbox.run("dataset in --to trl --out x --tokenizer words --max-tokens 9 --truncate").says(1, &["maxTokens"]);
}

#[test]
fn a_tokenizer_that_cannot_count_says_why() {
    let sandbox = chat_rows(&[json!([said("user", "boom"), said("assistant", "Oh.")])]);
    with_tokenizer(&sandbox);
    sandbox.run("dataset in --to trl --out x --tokenizer words/tokenizer.json").says(1, &["No booms"]);
    sandbox.run("dataset in --to trl --out x --tokenizer in").says(1, &["tokenizer.json", "save_pretrained"]);
    sandbox.run("dataset in --to trl --out x --tokenizer in/rows.jsonl").says(1, &["is no tokenizer"]);
}

#[test]
fn a_credential_is_masked_throughout_its_row_and_a_rule_can_drop_it() {
    let leaky = json!([said("user", "DB_PASSWORD=Kq7vLm2x9"), said("assistant", "I log in with Kq7vLm2x9.")]);
    let made_up = json!([said("user", "Test it."), said("assistant", "SECRET_KEY='test-secret-key'")]);
    let sandbox = chat_rows(&[leaky, made_up.clone()]);
    assert!(!trl(&sandbox, "").to_string().contains("Kq7"));
    assert_eq!(sandbox.read_json("out/manifest.json")["checks"]["masks"], 1);
    assert_eq!(pluck(&trl(&sandbox, "--where 'credentials = 0'"), "messages"), json!([made_up]));
}

#[test]
fn a_name_is_replaced_only_in_the_sessions_that_show_it_and_is_told_only_on_the_terminal() {
    let shows = "cd /home/quorra/x; ask quorra or Vint. Author: Ilse Marwick <im@shop.dev>";
    let row = |text| json!([said("user", text), said("assistant", "Done.")]);
    let sandbox = chat_rows(&[row(shows), row("A quorra is a bird.")]);
    let told = sandbox.ok("dataset in --to trl --out out --anonymize --name Vint --keep-name 'Ilse Marwick'");
    assert_has(&told, &["quorra became user1, 2 times", "Vint became user2, 1 time"]);
    let mut prompts = items(&pluck(&sandbox.read_lines("out/train.jsonl"), "messages/0/content")).to_vec();
    prompts.sort_by_key(Value::to_string);
    assert_eq!(
        prompts,
        ["A quorra is a bird.", "cd /home/user1/x; ask user1 or user2. Author: Ilse Marwick <person1@example.invalid>"]
    );
    let described = sandbox.read("out/README.md") + &sandbox.read("out/manifest.json");
    assert!(!described.contains("quorra") && !described.contains("Vint"));
}

#[test]
fn a_full_name_that_one_session_gives_away_is_replaced_in_the_others() {
    let row = |text| json!([said("user", text), said("assistant", "Done.")]);
    let texts = ["See Ilse A. Marwick, in Ada_Vint.pdf", "Author: Ilse Marwick <im@shop.dev>", "Marwick is a town."];
    let rows = trl(&chat_rows(&texts.map(row)), "--anonymize --name 'Ada Vint'").to_string();
    assert_has(&rows, &["See Person", ".pdf", "Marwick is a town."]);
    assert_eq!([rows.matches("Marwick").count(), rows.matches("Vint").count()], [1, 0]);
}
