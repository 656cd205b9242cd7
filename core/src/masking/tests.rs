//! Every key and person here is made up.

use serde_json::json;

use super::credentials::mask;
use super::*;
use crate::wording::preview;

const ALPHANUMERIC: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
const HEX: &str = "0123456789abcdef";

fn random(dice: &mut fastrand::Rng, alphabet: &str, length: usize) -> String {
    (0..length).map(|_| char::from(alphabet.as_bytes()[dice.usize(..alphabet.len())])).collect()
}

/// Text with `§` for the secret, and the alphabet and length of that.
const PLANTED: &[(&str, &str, usize)] = &[
    ("sk-ant-api03-§", ALPHANUMERIC, 80),
    ("sk-proj-§", ALPHANUMERIC, 48),
    ("AIza§", ALPHANUMERIC, 35),
    ("ghp_§", ALPHANUMERIC, 36),
    ("xoxb-1234-§", ALPHANUMERIC, 24),
    ("hf_§", ALPHANUMERIC, 34),
    ("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.§", ALPHANUMERIC, 43),
    ("\x1b[01;31msk-ant\x1b[m\x1b[K-api03-§", ALPHANUMERIC, 40),
    (r#"{"Authorization": "Basic §"}"#, ALPHANUMERIC, 24),
    ("authorization: bearer §", HEX, 16),
    (r#""SecretAccessKey": "§""#, ALPHANUMERIC, 40),
    ("smtp://me@mail.invalid:§@mail.invalid", ALPHANUMERIC, 12),
    ("curl -s -u me:§ https://x.invalid", ALPHANUMERIC, 12),
    ("1→-----BEGIN PRIVATE KEY-----\n     2→§\n", ALPHANUMERIC, 64),
    ("k.pem-26-§\nk.pem-27-ab==\nk.pem:28:-----END RSA PRIVATE KEY-----", ALPHANUMERIC, 64),
    ("DB_PASSWORD=§", "abcdefgh", 12),
    ("export SESSION_SECRET='§'", HEX, 32),
    ("POSTGRES_PASSWORD: §", "abcdefgh", 10),
    ("MAILGUN_KEY=§", HEX, 32),
    (r#"{"client_secret": "§"}"#, ALPHANUMERIC, 32),
    (r#"{"name": "API_TOKEN", "value": "§"}"#, HEX, 32),
    ("X-Api-Key: §", HEX, 32),
    ("Cookie: theme=dark; session=§", HEX, 32),
    (r#"api_key: str = "§""#, HEX, 32),
    ("https://x.invalid/?access_token=§&page=2", HEX, 40),
    ("mysql --password=§ shop", "abcdEFGH", 12),
    ("deploy --token § --yes", HEX, 40),
];

const SURROUNDINGS: &[fn(&str) -> String] = &[
    |text| text.into(),
    |text| format!("    12→{text}\n    13→next"),
    |text| format!("found:\x1b[01;31m\x1b[K {text}\x1b[m\x1b[K\n"),
    |text| json!(format!("key\t{text}\n")).to_string(),
    |text| json!({"output": json!({"stdout": format!("a\n{text}\nb")}).to_string()}).to_string(),
];

#[test]
fn every_planted_credential_is_masked_in_every_surrounding() {
    let mut dice = fastrand::Rng::with_seed(1);
    for _ in 0..20 {
        for (template, alphabet, length) in PLANTED {
            for surround in SURROUNDINGS {
                let secret = random(&mut dice, alphabet, *length);
                let text = surround(&template.replace('§', &secret));
                let masked = mask(&text);
                assert!(
                    !masked.contains(&secret[..8]) && !masked.contains(&secret[length - 8..]),
                    "{text} -> {masked}"
                );
            }
        }
    }
}

#[test]
fn no_cut_leaves_a_part_that_masking_would_miss() {
    let mut dice = fastrand::Rng::with_seed(2);
    for (template, alphabet, length) in PLANTED {
        let secret = random(&mut dice, alphabet, *length);
        let text = format!("failed: {}", template.replace('§', &secret));
        for limit in 1..text.len() {
            let shown = mask(&preview(&text, limit)).into_owned();
            assert!(!shown.contains(&secret[..6]), "{text} -> {shown}");
        }
    }
}

#[test]
fn only_the_secret_is_replaced() {
    let filler = "a1B2".repeat(10);
    for (text, expected) in [
        (format!("KEY=sk-ant-{filler};"), "KEY=[REDACTED:provider_key];"),
        (format!("\x1b[31mghp_{filler}\x1b[0m"), "\x1b[31m[REDACTED:token]\x1b[0m"),
        (format!(r#"{{\"apiKey\":\"{filler}\"}}"#), r#"{\"apiKey\":\"[REDACTED:secret]\"}"#),
        ("postgres://app:p@ss@db/x".into(), "postgres://app:[REDACTED:url_password]@db/x"),
        ("password: hunter2\nport: 1".into(), "password: [REDACTED:secret]\nport: 1"),
        (
            format!("a -----BEGIN RSA PRIVATE KEY-----\n{filler}\n-----END RSA PRIVATE KEY----- b"),
            "a [REDACTED:private_key] b",
        ),
        ("bad key sk-ant-api03-a1B2…".into(), "bad key [REDACTED:token]…"),
    ] {
        assert_eq!(mask(&text), expected);
        assert_eq!(mask(expected), expected);
    }
}

#[test]
fn a_password_that_a_person_chose_is_masked_whole() {
    for (template, password) in [
        ("DB_PASSWORD=§", "Tr0ub4dor(xyz"),
        ("export PGPASSWORD=§", "my.little.pony"),
        ("DB_PASSWORD=§", "read-Only-42"),
        ("DB_PASSWORD=§", "%9fKq2Lx8vTz"),
        ("password: §", "Ab3$kL9&Zq81mNp"),
        ("Server=db;Password=§;", "Wint3r_2024!"),
        ("Authorization: §", "a1B2c3D4e5F6g7H8"),
        ("mysql -u app -p§ shop", "S3cretPw99"),
        ("<password>§</password>", "hunter2"),
    ] {
        assert_eq!(mask(&template.replace('§', password)), template.replace('§', "[REDACTED:secret]"));
    }
}

#[test]
fn a_name_is_learnt_from_a_folder_and_not_from_a_route() {
    let mut masker = having_read("cd /home/jquill && curl GET /home/about");
    assert_eq!(masker.copy_of("jquill@laptop asks about it"), "user1@laptop asks about it");
}

#[test]
fn code_hashes_and_placeholders_are_left_alone() {
    let mut dice = fastrand::Rng::with_seed(3);
    for template in [
        "commit §",
        r#""sha256": "§""#,
        "password_hash = '§'",
        "CACHE_KEY=§",
        r#"{"key": "§", "nextPageToken": "§"}"#,
        "task-§",
        "token = tokenizer.next_token()",
        "login(user, password=password, api_key=settings.api_key2)",
        "const apiKey = process.env.API_KEY;",
        "API_KEY=${API_KEY} TOKEN=$(cat t) SECRET=<secret> DB_PASSWORD=",
        "OPENAI_API_KEY=your-key-here",
        "SECRET_KEY = os.environ['SECRET_KEY']",
        "password: string; secret: Uint8Array; max_tokens: 4096",
        r#"{"password": "Password", "token": "identifier", "eos_token": "<|im_end|>"}"#,
        "if password == other2: raise",
        "id-token: write",
        "connect(PASSWORD=settings.DB_PASSWORD)",
        "Authorization: Bearer $TOKEN",
        "PWD=/srv/shop2",
        r"/^https?:\/\/(?:\S+@)?/",
        "--- PASS: TestLogin2FA3x (0.00s)",
        "http://localhost:8080/a@b https://me:${TOKEN}@host",
        "if (pem.startsWith(\"-----BEGIN PRIVATE KEY-----\")) { parse(pem); } // -----END PRIVATE KEY-----",
    ] {
        let text = template.replace('§', &random(&mut dice, HEX, 40));
        assert_eq!(mask(&text), text);
    }
}

fn for_a_dataset() -> Masker {
    Masker::new(true, Vec::new(), Some(Names::default())).unwrap()
}

fn anonymous(paths: &[&str]) -> Masker {
    for_a_dataset()
        .for_session(|names| paths.iter().for_each(|path| names.learn_from_path(path)), [].into_iter())
        .unwrap()
}

fn having_read(text: &str) -> Masker {
    for_a_dataset().for_session(|_| {}, [text].into_iter()).unwrap()
}

#[test]
fn a_name_that_is_a_word_is_replaced_only_where_it_is_an_account() {
    for (text, expected) in [
        (
            "/home/worker/x: spawn a worker, mail ops@example.com",
            "/home/worker/x: spawn a worker, mail ops@example.com",
        ),
        ("/home/jan/x jan@box [jan, feb]", "/home/user1/x user1@box [jan, feb]"),
        ("/home/mark/x\n-rw-r--r-- 1 mark mark 0 mark it", "/home/user1/x\n-rw-r--r-- 1 user1 user1 0 mark it"),
        (
            "-rw-r--r-- 1 quorra quorra 0 a\nGET /home/settings 1.1.1.2",
            "-rw-r--r-- 1 user1 user1 0 a\nGET /home/settings 1.1.1.2",
        ),
        ("quorra:x:1001:/home/quorra:/bin/sh; grep quorra", "user1:x:1001:/home/user1:/bin/sh; grep user1"),
        ("/home/quorra/x; id -a quorra ; ask quorra", "/home/user1/x; id -a user1 ; ask user1"),
        ("/home/scout/x USER=scout sends a scout out", "/home/user1/x USER=user1 sends a scout out"),
    ] {
        assert_eq!(having_read(text).copy_of(text), expected);
    }
}

#[test]
fn a_real_name_is_learnt_from_a_fixed_shape() {
    for (text, expected) in [
        ("Author: Ilse Quorra <iq@shop.dev>\nask Ilse", "Author: Person1 <person1@example.invalid>\nask Person1"),
        ("#          Ilse Quorra <iq@example.com>", "#          Person1 <iq@example.com>"),
        ("Hi. I am Ilse Quorra <iq@example.com>", "Hi. I am Person1 <iq@example.com>"),
        ("Author: Quorra, Ilse <iq@example.com>", "Author: Person1 <iq@example.com>"),
        (r#"cd /home/ilse/app {"by": "Ilse Quorra"} ilse-quorra"#, r#"cd /home/user1/app {"by": "Person1"} Person1"#),
        (
            "cd /home/ilse/a; github.com/ilse-quorra/a, from ilse-quorra/fix, github.com/rust-lang/a",
            "cd /home/user1/a; github.com/user2/a, from user2/fix, github.com/rust-lang/a",
        ),
        ("git config user.name \"Ilse van Quorra\"", "git config user.name \"Person1\""),
        (r#"{ name = "Ilse Quorra", email = "" }"#, r#"{ name = "Person1", email = "" }"#),
        ("tree 1\nauthor Ilse Quorra <iq@example.com> 1", "tree 1\nauthor Person1 <iq@example.com> 1"),
        ("Copyright (c) 2024 Ilse Quorra\n", "Copyright (c) 2024 Person1\n"),
        ("Copyright (c) 2015-2016 Quorra <iq@example.com>", "Copyright (c) 2015-2016 user1 <iq@example.com>"),
        ("Copyright (c) 2021 Quorra, Ilse <iq@example.com>", "Copyright (c) 2021 Person1 <iq@example.com>"),
        ("Git user: Ilse Stone\nStone age, a stone here", "Git user: Person1\nStone age, a stone here"),
        ("Co-Authored-By: Claude Opus <noreply@shop.dev>", "Co-Authored-By: Claude Opus <noreply@shop.dev>"),
        ("Copyright 2024 Shop Software Foundation\n", "Copyright 2024 Shop Software Foundation\n"),
    ] {
        assert_eq!(having_read(text).copy_of(text), expected);
    }
}

#[test]
fn a_full_name_is_found_however_its_words_are_joined() {
    let dataset = for_a_dataset().with_full_names(["Ilse Quorra", "Zoë P. Lée", "vint"].map(String::from)).unwrap();
    for (text, expected) in [
        ("by Ilse A. Quorra, or Elsa Quorra", "by Person1, or Elsa Person1"),
        (r"cv/Ilse_Quorra_CV.pdf ilse.quorra\nILSE QUORRA", r"cv/Person1_CV.pdf Person1\nPerson1"),
        ("github.com/TheIlseQuorra2/site ilsequorra", "github.com/Person1/site Person1"),
        ("Zoë Lée", "Person2"),
        (
            "Ilse met a Quorra, elsilse quorra, Ilse Quorras, vint",
            "Ilse met a Quorra, elsilse quorra, Ilse Quorras, vint",
        ),
    ] {
        let mut session = dataset.for_session(|_| {}, [text].into_iter()).unwrap();
        assert_eq!(session.copy_of(text), expected);
    }
}

#[test]
fn a_value_that_is_plainly_made_up_stays() {
    for value in [
        "test-secret-key",
        "dummy",
        "fake_token_123",
        "postgres",
        "mysecretpassword",
        "testpass123",
        "changeme",
        "TestSecretKey",
        "password123",
    ] {
        let text = format!("SECRET_KEY='{value}' DB_PASSWORD={value} db://app:{value}@host");
        assert_eq!(mask(&text), text);
    }
    for value in ["test-9f3aB7c1d2", "Testing2024!", "sunshine", "contest2019", "dev_4417829"] {
        assert_eq!(mask(&format!("DB_PASSWORD={value}")), "DB_PASSWORD=[REDACTED:secret]");
    }
}

#[test]
fn a_credential_is_masked_everywhere_in_its_session() {
    let (mut masker, mut texts) =
        (anonymous(&[]), ["I use Kq7vLm2x, not xKq7vLm2xx", "DB_PASSWORD=Kq7vLm2x"].map(String::from));
    let mut mask_all = |masker: &mut Masker| texts.iter_mut().for_each(|text| masker.text(text));
    mask_all(&mut masker);
    masker.spread(mask_all);
    assert_eq!(texts, ["I use [REDACTED:secret], not xKq7vLm2xx", "DB_PASSWORD=[REDACTED:secret]"]);
}

#[test]
fn a_person_has_one_stand_in_however_the_name_is_written() {
    let mut masker = anonymous(&["/Users/jo.quill/shop", r"C:\Users\Tam Reed\shop", "/home/max"]);
    for (text, expected) in [
        ("/Users/jo.quill/shop/a.rs", "/Users/user1/shop/a.rs"),
        ("projects/-Users-jo-quill-shop", "projects/-Users-user1-shop"),
        (r"total 8\njo.quill staff", r"total 8\nuser1 staff"),
        ("%2FUsers%2Fjo.quill%2Fshop", "%2FUsers%2Fuser1%2Fshop"),
        (r"C:\\Users\\Tam Reed\\x C--Users-Tam-Reed-x", r"C:\\Users\\user2\\x C--Users-user2-x"),
        ("cd /home/max; max(a, b)", "cd /home/user3; max(a, b)"),
        (r"Jo <Jo.Quill@shop.dev>\njo.quill@shop.dev", r"Jo <person1@example.invalid>\nperson1@example.invalid"),
        ("\x1b[32mops@shop.dev", "\x1b[32mperson2@example.invalid"),
        ("8.8.8.8:53, web-93.184.216.34 and 8.8.8.8.", "198.18.0.1:53, web-198.18.0.2 and 198.18.0.1."),
        ("[2606:4700::6810:84e5]:443", "[2001:db8::3]:443"),
    ] {
        assert_eq!(masker.copy_of(text), expected);
    }
    for text in [
        "src/home/components ./home/x --home-dir /Users/Shared/x https://x.dev/home/about",
        "git@github.com:a/b icon@2x.png react@18.2.0 +@pytest.mark.slow x@self.weight",
        "pyerfa 2.0.1.4, cftime: 1.6.4.1",
        "127.0.0.1 10.0.0.8 192.168.1.1 0.0.0.0 255.255.255.0 version 1.2.3.4 x==4.5.1.2 1.3.6.1.4.1 2026:10:01",
    ] {
        assert_eq!(masker.copy_of(text), text);
    }
    assert_eq!(masker.people_seen(), PeopleSeen { user_names: 3, real_names: 0, emails: 2, ip_addresses: 3 });
}

#[test]
fn an_argument_is_masked_by_its_name() {
    let mut arguments = json!({
        "env": {"DB_PASSWORD": "correct horse", "HOME": "/srv"},
        "headers": [{"name": "Authorization", "value": "Basic bWU6aHVudGVyMg=="}],
        "max_tokens": "4096",
        "password": 12345678,
    });
    anonymous(&[]).value(&mut arguments);
    let expected = json!({
        "env": {"DB_PASSWORD": "[REDACTED:secret]", "HOME": "/srv"},
        "headers": [{"name": "Authorization", "value": "Basic [REDACTED:token]"}],
        "max_tokens": "4096",
        "password": "[REDACTED:secret]",
    });
    assert_eq!(arguments, expected);
}

#[test]
fn any_text_is_masked_without_a_panic() {
    let pieces = [
        "é",
        "…",
        "\\",
        "\\n",
        "\x1b[m",
        "\"",
        "@",
        "/home/",
        "TOKEN=",
        "password: ",
        "a1B2c3D4",
        " ",
        ".",
        "://",
        ":",
        "sk-",
        "x.dev",
    ];
    let (mut dice, mut masker) = (fastrand::Rng::with_seed(4), anonymous(&["/home/éa1"]));
    for _ in 0..5000 {
        let text: String = (0..12).map(|_| pieces[dice.usize(..pieces.len())]).collect();
        masker.value(&mut json!({"token": text}));
        assert!(preview(&text, 20).chars().count() <= 20);
    }
}
