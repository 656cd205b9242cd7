//! Finds credentials: by their own shape, or by the name that they are assigned to.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::bytes::{Regex, RegexSet};

use super::made_up::is_made_up;
use super::plain::Plain;
use super::{assignments, private_keys, replaced};

/// Each pattern's first group is the secret. What surrounds it is kept, so the text still reads.
const SHAPES: &[(&str, &str)] = &[
    ("provider_key", r"(sk-ant-[a-z]{3,5}\d\d-[\w-]{16,})"),
    (
        "provider_key",
        r"(?:^|[^A-Za-z0-9]|%[0-9A-F]{2})(sk-(?:ant|proj|or|svcacct|admin|live|test)-[\w-]{16,}|sk-[A-Za-z0-9]{20,})",
    ),
    ("provider_key", r"(AIza[\w-]{35})"),
    ("provider_key", r"((?:gsk_|xai-|pplx-)[A-Za-z0-9]{32,}|[sr]k_(?:live|test)_[A-Za-z0-9]{16,})"),
    ("aws_key", r"((?:AKIA|ASIA)[A-Z0-9]{16})"),
    ("aws_key", r#"(?i:aws_?secret_?key|secret[_ ]?access[_ ]?key)["']?[ \t=:]+["']?([A-Za-z0-9/+]{40})"#),
    ("token", r"(gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{22,}|glpat-[\w-]{20,})"),
    ("token", r"(xox[abeprs]-[A-Za-z0-9-]{10,})"),
    ("token", r"(hf_[A-Za-z0-9]{30,}|npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{40,})"),
    ("token", r"(eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,})"),
    ("token", r"(?i:bearer) +([\w.~+/-]{20,}=*)"),
    (
        "token",
        r#"(?i:authorization["']?\]?[ \t]*[:=,][ \t]*\[?["']?(?:basic|bearer|token|api-?key)) +([\w.~+/-]{8,}=*)"#,
    ),
    ("url_password", r#"://[^\s/:"'\[(]*:([^\s/"'\[$<{][^\s/"']*)@"#),
    ("secret", r#"curl [^\n|;]*(?:-u|--user) +["']?[\w.@-]+:([^\s"'\[$<{][^\s"']*)"#),
    ("secret", r#"\bmysql(?:dump|admin)? (?:[^\n|;]* )?-p["']?([^\s"'\[$<{][^\s"']{3,})"#),
    ("secret", r"(?i:<password>)([^\s<\[${][^\s<]{3,})</"),
    ("token", r"hooks\.slack\.com/services/(T\w+/B\w+/\w{20,})"),
    // An archive of an earlier release can hold the start of a key, in a reason or a title that was cut short.
    ("token", r"\b((?:sk-|gsk_|[sr]k_live_|AIza|AKIA|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|eyJ)[\w.-]{6,})…"),
];

/// How the stand-in for a credential starts.
pub const MARK: &str = "[REDACTED:";
/// Enough of what follows a cut to recognise any credential by.
pub const LOOK_AHEAD: usize = 400;

#[derive(Debug, PartialEq)]
pub struct Secret {
    pub span: Range<usize>,
    pub kind: &'static str,
}

impl Secret {
    pub fn replacement(self) -> (Range<usize>, String) {
        (self.span, format!("{MARK}{}]", self.kind))
    }
}

/// The credentials in `text`, in order.
pub fn find(text: &str) -> Vec<Secret> {
    let plain = Plain::of(text);
    let mut secrets = by_shape(&plain.text);
    secrets.extend(private_keys::find(&plain.text).into_iter().map(|span| Secret { span, kind: "private_key" }));
    secrets.extend(assignments::find(&plain.text).map(|span| Secret { span, kind: "secret" }));
    // A key with a provider's own prefix is masked whatever it says.
    secrets.retain(|it| !matches!(it.kind, "secret" | "url_password") || !is_made_up(&plain.text[it.span.clone()]));
    secrets.iter_mut().for_each(|secret| secret.span = plain.in_original(secret.span.clone()));
    merged(secrets)
}

pub fn mask(text: &str) -> Cow<'_, str> {
    match find(text) {
        secrets if secrets.is_empty() => text.into(),
        secrets => replaced(text, secrets.into_iter().map(Secret::replacement)).into(),
    }
}

/// The last place up to `limit` where `text` can be cut without leaving half a credential, which no pattern knows.
pub fn safe_cut(text: &str, limit: usize) -> usize {
    if limit >= text.len() {
        return text.len();
    }
    let cut = text.floor_char_boundary(limit);
    let secrets = find(&text[..text.floor_char_boundary(cut + LOOK_AHEAD)]);
    secrets.iter().find(|secret| secret.span.end >= cut).map_or(cut, |secret| cut.min(secret.span.start))
}

/// In order, with those that overlap as one. It has the kind of the one that starts first, or was found first.
pub fn merged(mut secrets: Vec<Secret>) -> Vec<Secret> {
    secrets.sort_by_key(|secret| secret.span.start);
    let join = |first: Secret, next: Secret| match next.span.start < first.span.end {
        true => Ok(Secret { span: first.span.start..first.span.end.max(next.span.end), ..first }),
        false => Err((first, next)),
    };
    secrets.into_iter().coalesce(join).collect()
}

fn by_shape(text: &str) -> Vec<Secret> {
    fn patterns() -> impl Iterator<Item = String> {
        SHAPES.iter().map(|(_, pattern)| format!("(?-u){pattern}"))
    }
    static ANY: LazyLock<RegexSet> = LazyLock::new(|| RegexSet::new(patterns()).expect("valid"));
    static EACH: LazyLock<Vec<Regex>> =
        LazyLock::new(|| patterns().map(|pattern| Regex::new(&pattern).expect("valid")).collect());
    let mut secrets = Vec::new();
    // Telling that none matches is quicker than telling which do.
    if !ANY.is_match(text.as_bytes()) {
        return secrets;
    }
    for index in ANY.matches(text.as_bytes()) {
        let found = EACH[index].captures_iter(text.as_bytes()).filter_map(|found| found.get(1));
        secrets.extend(found.map(|secret| Secret { span: secret.range(), kind: SHAPES[index].0 }));
    }
    secrets
}
