//! Masks recognisable credentials.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex, RegexSet};
use serde_json::Value;

/// Each pattern's first group is the secret. What surrounds it is kept, so the text still reads.
const PATTERNS: [(&str, &str); 13] = [
    (
        "private_key",
        r"(?s)(-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(?:.*?-----END [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----|(?:[A-Za-z0-9+/=\s]|\\n)*))",
    ),
    (
        "provider_key",
        r"(?:^|[^A-Za-z0-9]|\\n)(sk-(?:ant|proj|or|svcacct|admin|live|test)-[A-Za-z0-9_-]{16,}|sk-[A-Za-z0-9]{20,})",
    ),
    ("provider_key", r"(AIza[A-Za-z0-9_-]{35})"),
    ("provider_key", r"((?:gsk_|xai-|pplx-)[A-Za-z0-9]{32,}|[sr]k_(?:live|test)_[A-Za-z0-9]{16,})"),
    ("aws_key", r"((?:AKIA|ASIA)[A-Z0-9]{16})"),
    ("aws_key", r#"(?i-u:aws_?secret_?(?:access_?)?key)\\?["']? ?[=:] ?\\?["']?([A-Za-z0-9/+]{40})"#),
    ("token", r"(gh[pousr]_[A-Za-z0-9]{30,}|github_pat_[A-Za-z0-9_]{22,}|glpat-[A-Za-z0-9_-]{20,})"),
    ("token", r"(xox[abeprs]-[A-Za-z0-9-]{10,})"),
    ("token", r"(hf_[A-Za-z0-9]{30,}|npm_[A-Za-z0-9]{36}|pypi-AgE[A-Za-z0-9_-]{40,})"),
    ("token", r"(eyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,})"),
    ("token", r"[Bb]earer ([A-Za-z0-9._~+/-]{20,}=*)"),
    ("token", r"[Aa]uthorization: Basic ([A-Za-z0-9+/]{8,}=*)"),
    ("url_password", r#"://[^ \t\n/:@"'\[]*:([^ \t\n/"'\[$<{][^ \t\n/"']*)@"#),
];

static REGEXES: LazyLock<Vec<Regex>> =
    LazyLock::new(|| PATTERNS.iter().map(|(_, pattern)| Regex::new(pattern).expect("valid")).collect());
static ANY: LazyLock<RegexSet> = LazyLock::new(|| RegexSet::new(PATTERNS.map(|(_, pattern)| pattern)).expect("valid"));

pub struct Redactor {
    is_on: bool,
    pub counts: BTreeMap<&'static str, u64>,
}

impl Redactor {
    pub fn new(is_on: bool) -> Self {
        Self { is_on, counts: BTreeMap::new() }
    }

    pub fn total(&self) -> u64 {
        self.counts.values().sum()
    }

    pub fn text(&mut self, text: &str) -> String {
        let mut text = text.to_owned();
        if !self.is_on || !ANY.is_match(&text) {
            return text;
        }
        for ((kind, _), regex) in PATTERNS.iter().zip(&*REGEXES) {
            let mask = |found: &Captures| {
                *self.counts.entry(kind).or_default() += 1;
                let (whole, secret) = (found.get_match(), found.get(1).unwrap_or(found.get_match()));
                format!("{}[REDACTED:{kind}]{}", &text[whole.start()..secret.start()], &text[secret.end()..whole.end()])
            };
            text = regex.replace_all(&text, mask).into_owned();
        }
        text
    }

    /// Masks every string in a tree, keys included.
    pub fn value(&mut self, value: Value) -> Value {
        match value {
            _ if !self.is_on => value,
            Value::String(text) => self.text(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.value(item)).collect(),
            Value::Object(members) => {
                Value::Object(members.into_iter().map(|(key, value)| (self.text(&key), self.value(value))).collect())
            }
            other => other,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_secrets_and_leaves_their_look_alikes() {
        let filler = "a1B2".repeat(10);
        let mut redactor = Redactor::new(true);
        for (text, expected) in [
            (format!("KEY=sk-ant-{filler};"), "KEY=[REDACTED:provider_key];"),
            (format!("ghp_{filler}"), "[REDACTED:token]"),
            (format!("Authorization: Bearer {filler}"), "Authorization: Bearer [REDACTED:token]"),
            ("postgres://app:p@ss@db/x".into(), "postgres://app:[REDACTED:url_password]@db/x"),
            (
                format!("a -----BEGIN RSA PRIVATE KEY-----\n{filler}\n-----END RSA PRIVATE KEY----- b"),
                "a [REDACTED:private_key] b",
            ),
            (format!("-----BEGIN PRIVATE KEY-----\n{filler}"), "[REDACTED:private_key]"),
        ] {
            assert_eq!(redactor.text(&text), expected);
        }
        for text in [format!("task-{filler}"), "http://localhost:8080/a@b".into(), "https://me:${TOKEN}@host".into()] {
            assert_eq!(redactor.text(&text), text);
        }
        assert_eq!(redactor.total(), 6);
    }
}
