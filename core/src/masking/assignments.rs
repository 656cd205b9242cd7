//! Finds values that are assigned to secret-looking names: in `.env` lines, JSON, YAML, headers, flags and code.
//!
//! Code assigns variables, calls and types to such names all the time. So the less a value's place marks it as a
//! literal, the more it must look like a secret itself.

use std::ops::Range;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::bytes::Regex;

/// The end of a name that may be a secret's.
const NAME_END: &str =
    "(?i:secret|pass(?:w(?:or)?d|phrase)?|pwd|token|key(?:_base)?|credentials?|auth(?:orization)?|cookie)";
const LONGEST_NAME: usize = 80;
const LONGEST_VALUE: usize = 4096;

/// A key is a secret only after one of these.
#[rustfmt::skip]
const SECRET_KEYS: &[&str] = &[
    "api", "access", "secret", "private", "auth", "signing", "encryption", "master", "license", "account", "app",
    "client", "subscription", "service", "admin", "deploy",
];
/// After one of these, a token or a key is none.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "public", "pub", "publishable", "cache", "primary", "foreign", "sort", "partition", "idempotency", "storage", "gpg",
    "page", "next", "continuation", "cancellation", "pad", "eos", "bos", "unk", "sep", "cls", "mask", "stop", "start", "end",
];
/// A value with one of these words stands for a secret, or describes one.
#[rustfmt::skip]
const PLACEHOLDERS: &[&str] = &[
    "redacted", "your", "xxx", "xxxx", "placeholder", "true", "false", "null", "none", "nil", "undefined", "string",
    "required", "optional", "hidden", "text", "write", "read", "inherit",
];

#[derive(Clone, Copy, PartialEq)]
enum Name {
    /// A person chooses it, so it can be any word.
    Password,
    /// A machine makes it.
    Token,
    /// Only a value that looks random shows that it is a secret.
    Doubtful,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// `NAME=value`, `--name=value`, or the first as a whole line of YAML.
    Environment,
    Quoted,
    /// `name: value`, `name=value` or `--name value`.
    Bare,
    /// `name = value`, which is mostly code.
    Expression,
}

pub fn find(text: &str) -> impl Iterator<Item = Range<usize>> {
    static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
        let typed = r": ?&?\w+ =";
        let named_pair = r#",?\s+"?[vV]alue"?:"#;
        let sign = format!(r#"["']?\]?(?:{typed}|{named_pair}|[ \t]*(?::=|=>|[:=]))[ \t]*"#);
        Regex::new(&format!(r"(?-u){NAME_END}{sign}|--[a-z-]*(?:password|token|secret|key) +")).expect("valid")
    });
    ASSIGNMENT.find_iter(text.as_bytes()).filter_map(|found| {
        let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
        let before = text.as_bytes()[..found.start()].iter().rev().take(LONGEST_NAME).take_while(is_in_name).count();
        let name_end = found.start() + found.as_bytes().iter().take_while(is_in_name).count();
        let name = &text[found.start() - before..name_end];
        let rest = &text[found.end()..text.floor_char_boundary(found.end() + LONGEST_VALUE)];
        let value = secret_value(name, &text[name_end..found.end()], rest)?;
        Some(found.end() + value.start..found.end() + value.end)
    })
}

/// True if a member of this name could hold a credential that only the name gives away.
pub fn may_name_secret(name: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(&format!("(?-u){NAME_END}$")).expect("valid"));
    NAME.is_match(name.as_bytes())
}

/// Where in `rest`, which follows the `sign`, the secret is.
fn secret_value(name: &str, sign: &str, rest: &str) -> Option<Range<usize>> {
    let kind = kind_of(name)?;
    let line = rest.lines().next()?;
    let is_capitals = !name.contains(char::is_lowercase);
    let is_cookie = name.to_lowercase().ends_with("cookie");
    let quote = line.chars().next().filter(|first| "\"'`".contains(*first));
    let (place, value) = match quote {
        Some(quote) => (
            if is_capitals && sign == "=" { Place::Environment } else { Place::Quoted },
            line[1..].split(quote).next()?,
        ),
        None if is_cookie => (Place::Bare, line.split(['"', '\'']).next()?.trim_end()),
        None => {
            let word = line.split([' ', '\t', '"', '\'', '`']).next()?;
            let is_whole_line = word == line.trim_end() && !word.ends_with([',', ';']);
            let is_setting = sign == "=" && (is_capitals || name.starts_with("--"));
            if is_setting || is_capitals && is_whole_line && sign.ends_with(": ") {
                (Place::Environment, word.trim_end_matches([',', ';', ')', '\\']))
            } else {
                let place = if sign.trim_end().ends_with(" =") { Place::Expression } else { Place::Bare };
                // Only a query goes on after an ampersand.
                let ends_it = |letter: char| ",;)}]<\\".contains(letter) || letter == '&' && sign == "=";
                let value = word.split(ends_it).next()?;
                // One full stop ends a sentence, and three stand for what is left out.
                (place, value.strip_suffix('.').filter(|rest| !rest.ends_with('.')).unwrap_or(value))
            }
        }
    };
    let start = usize::from(quote.is_some());
    let is_secret = match quote {
        _ if is_cookie => value.contains('=') && value.split(['=', ';']).any(looks_random),
        None if is_code(value) && (place != Place::Environment || is_surely_code(line)) => false,
        _ => !is_placeholder(value) && is_secret(kind, place, value),
    };
    is_secret.then_some(start..start + value.len())
}

fn kind_of(name: &str) -> Option<Name> {
    let words = words_of(name);
    let is_capitals = !name.contains(char::is_lowercase);
    let mut from_last = words.iter().rev().map(String::as_str).skip_while(|word| *word == "base");
    match (from_last.next()?, from_last.next()) {
        ("pass" | "pwd", Some(_)) if is_capitals => Some(Name::Password),
        // A test's verdict, or the working folder.
        ("pass" | "pwd", None) if is_capitals => None,
        (last, _) if ["password", "passwd", "passphrase"].iter().any(|word| last.ends_with(word)) => {
            Some(Name::Password)
        }
        ("secret", _) if is_capitals => Some(Name::Password),
        ("token" | "key", Some(before)) if HARMLESS.contains(&before) => None,
        ("key", Some(before)) if SECRET_KEYS.contains(&before) => Some(Name::Token),
        ("key", Some(_)) if is_capitals => Some(Name::Doubtful),
        ("secret" | "token" | "apikey" | "authtoken" | "secretkey" | "accesskey", _) => Some(Name::Token),
        ("pass" | "pwd" | "credential" | "credentials" | "auth" | "authorization" | "cookie", _) => {
            Some(Name::Doubtful)
        }
        _ => None,
    }
}

fn is_secret(name: Name, place: Place, value: &str) -> bool {
    let has_digit = value.contains(|letter: char| letter.is_ascii_digit());
    // Such as a label, or the name of a field or of a variable.
    let names_one = || !has_digit && words_of(value).iter().any(|word| may_name_secret(word));
    let is_snake_case = value.contains('_') && !value.contains(char::is_uppercase);
    let is_phrase = value.contains(' ');
    match (name, place) {
        (Name::Password, Place::Environment) => value.len() >= 4,
        _ if is_phrase => false,
        (Name::Password, Place::Quoted) => value.len() >= 6 && !names_one(),
        (Name::Password, Place::Bare) => value.len() >= 6 && has_digit && !is_snake_case || looks_random(value),
        (Name::Token, Place::Environment) => value.len() >= 8,
        (Name::Token, Place::Quoted) if value.len() >= 24 && value.chars().all(char::is_alphanumeric) => !names_one(),
        (Name::Token, Place::Quoted) => value.len() >= 10 && has_digit && !value.contains('.') || looks_random(value),
        _ => looks_random(value),
    }
}

/// Its letters and digits, or its capitals and small letters, alternate more than those of words do.
fn looks_random(value: &str) -> bool {
    let pairs = || {
        value
            .bytes()
            .tuple_windows::<(u8, u8)>()
            .filter(|(a, b)| a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric())
    };
    let to_or_from_digits = pairs().filter(|(a, b)| a.is_ascii_digit() != b.is_ascii_digit()).count();
    let to_capitals = pairs().filter(|(a, b)| !a.is_ascii_uppercase() && b.is_ascii_uppercase()).count();
    value.len() >= 12 && to_or_from_digits >= 3
        || value.len() >= 20 && (to_capitals + to_or_from_digits) * 5 >= value.len()
}

fn is_placeholder(value: &str) -> bool {
    let is_reference = value.starts_with(['$', '{', '<', '[', '(', '=', ':', '~']) || value.contains("${");
    let is_format = value.starts_with('%') && (value.ends_with('%') || value.len() <= 4 || value.starts_with("%("));
    let is_place =
        value.contains("://") || value.starts_with(['/', '.']) && !value.contains('+') && !looks_random(value);
    let is_filler = value.ends_with("...") || value.contains("***") || value.chars().all_equal();
    let is_variable = value.contains('_') && value.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    let has_digit = value.contains(|letter: char| letter.is_ascii_digit());
    let says_so = || {
        !has_digit && !looks_random(value) && words_of(value).iter().any(|word| PLACEHOLDERS.contains(&word.as_str()))
    };
    is_reference || is_format || is_place || is_filler || is_variable || value.contains("[REDACTED") || says_so()
}

/// A call, an index, or a member of something.
fn is_code(value: &str) -> bool {
    static CODE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)^[&*]?[A-Za-z_][\w.:?!]*[(\[]|^[&*]?[A-Za-z_]+(?:(?:\??\.|::|->)[A-Za-z_]+\d*)+!?$")
            .expect("valid")
    });
    CODE.is_match(value.as_bytes())
}

/// In an `.env` line, a password can have a dot or a bracket. Code closes its brackets, or reads a setting.
fn is_surely_code(line: &str) -> bool {
    let line = line.trim_end().to_lowercase();
    line.ends_with([')', ']', '(', ',', ';'])
        || ["env", "self.", "settings.", "config."].iter().any(|word| line.contains(word))
}

/// In lower case, from `snake_case`, `kebab-case` or `camelCase`.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphanumeric() { letter } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}
