//! Finds credentials: by their own shape, or by the name that they are assigned to.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use itertools::{Itertools, izip};
use regex::bytes::{Regex, RegexSet};

use super::made_up::is_made_up;
use super::plain::Plain;
use super::{assignments, private_keys, replaced};

struct Shape {
    kind: &'static str,
    /// A few letters that every match has. Most texts lack them, and are not searched further.
    cue: &'static str,
    /// Its first group is the secret. What surrounds that is kept, so the text still reads.
    pattern: &'static str,
}

const fn shape(kind: &'static str, cue: &'static str, pattern: &'static str) -> Shape {
    Shape { kind, cue, pattern }
}

#[rustfmt::skip]
const SHAPES: &[Shape] = &[
    shape("provider_key", "sk-", r"(sk-ant-[a-z]{3,5}\d\d-[\w-]{16,})"),
    shape("provider_key", "sk-",
        r"(?:^|[^A-Za-z0-9]|%[0-9A-F]{2})(sk-(?:ant|proj|or|svcacct|admin|live|test)-[\w-]{16,}|sk-[A-Za-z0-9]{20,})"),
    shape("provider_key", "AIza", r"(AIza[\w-]{35})"),
    shape("provider_key", "gsk_|xai-|pplx-|k_live_|k_test_",
        r"((?:gsk_|xai-|pplx-)[A-Za-z0-9]{32,}|[sr]k_(?:live|test)_[A-Za-z0-9]{16,})"),
    shape("aws_key", "AKIA|ASIA", r"((?:AKIA|ASIA)[A-Z0-9]{16})"),
    shape("aws_key", "(?i:ecr)",
        r#"(?i:aws_?secret_?key|secret[_ ]?access[_ ]?key)["']?[ \t=:]+["']?([A-Za-z0-9/+]{40})"#),
    shape("token", "gh[pousr]_|_pat_|glpat-", r"(gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{22,}|glpat-[\w-]{20,})"),
    shape("token", "xox", r"(xox[abeprs]-[A-Za-z0-9-]{10,})"),
    shape("token", "hf_|npm_|pypi-", r"(hf_[A-Za-z0-9]{30,}|npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{40,})"),
    shape("token", "eyJ", r"(eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,})"),
    shape("token", "(?i:rer) ", r"(?i:bearer) +([\w.~+/-]{20,}=*)"),
    shape("token", "(?i:riz)",
        r#"(?i:authorization["']?\]?[ \t]*[:=,][ \t]*\[?["']?(?:basic|bearer|token|api-?key)) +([\w.~+/-]{8,}=*)"#),
    shape("url_password", "://", r#"://[^\s/:"'\[(]*:([^\s/"'\[$<{][^\s/"']*)@"#),
    shape("secret", "curl ", r#"curl [^\n|;]*(?:-u|--user) +["']?[\w.@-]+:([^\s"'\[$<{][^\s"']*)"#),
    shape("secret", "mysql", r#"\bmysql(?:dump|admin)? (?:[^\n|;]* )?-p["']?([^\s"'\[$<{][^\s"']{3,})"#),
    shape("secret", "(?i:<pa)", r"(?i:<password>)([^\s<\[${][^\s<]{3,})</"),
    shape("token", "slack", r"hooks\.slack\.com/services/(T\w+/B\w+/\w{20,})"),
    // An archive of an earlier release can hold the start of a key, in a reason or a title that was cut short.
    shape("token", "…",
        r"\b((?:sk-|gsk_|[sr]k_live_|AIza|AKIA|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|eyJ)[\w.-]{6,})…"),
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
    static PATTERNS: [OnceLock<Regex>; SHAPES.len()] = [const { OnceLock::new() }; SHAPES.len()];
    let mut secrets = Vec::new();
    for (shape, compiled, _) in izip!(SHAPES, &PATTERNS, cued_shapes(text.as_bytes())).filter(|(.., is_cued)| *is_cued)
    {
        let pattern = compiled.get_or_init(|| Regex::new(&format!("(?-u){}", shape.pattern)).expect("valid"));
        let found = pattern.captures_iter(text.as_bytes()).filter_map(|found| found.get(1));
        secrets.extend(found.map(|secret| Secret { span: secret.range(), kind: shape.kind }));
    }
    secrets
}

/// For each shape, whether the text has its cue.
fn cued_shapes(text: &[u8]) -> [bool; SHAPES.len()] {
    static ANY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!("(?-u){}", SHAPES.iter().map(|shape| shape.cue).join("|"))).expect("valid")
    });
    static AT_START: LazyLock<RegexSet> =
        LazyLock::new(|| RegexSet::new(SHAPES.iter().map(|shape| format!("(?-u)^(?:{})", shape.cue))).expect("valid"));
    let (mut is_cued, mut from) = ([false; SHAPES.len()], 0);
    while let Some(cue) = ANY.find_at(text, from) {
        AT_START.matches(&text[cue.start()..]).iter().for_each(|shape| is_cued[shape] = true);
        // Cues can overlap.
        from = cue.start() + 1;
    }
    is_cued
}

#[cfg(test)]
mod tests {
    use regex_syntax::hir::{Class, Hir, HirKind};

    use super::*;

    /// Appends a random text that a pattern matches, or would but for its anchors.
    fn add_match(pattern: &Hir, dice: &mut fastrand::Rng, text: &mut Vec<u8>) {
        match pattern.kind() {
            HirKind::Empty | HirKind::Look(_) => {}
            HirKind::Literal(literal) => text.extend(&*literal.0),
            HirKind::Class(Class::Bytes(class)) => {
                text.extend(dice.choice(class.ranges()).map(|range| dice.u8(range.start()..=range.end())))
            }
            HirKind::Class(class) => panic!("{class:?} is not of bytes"),
            HirKind::Repetition(repeated) => {
                let times = (repeated.min + dice.u32(..3)).min(repeated.max.unwrap_or(u32::MAX));
                (0..times).for_each(|_| add_match(&repeated.sub, dice, text));
            }
            HirKind::Capture(group) => add_match(&group.sub, dice, text),
            HirKind::Concat(parts) => parts.iter().for_each(|part| add_match(part, dice, text)),
            HirKind::Alternation(choices) => add_match(&choices[dice.usize(..choices.len())], dice, text),
        }
    }

    #[test]
    fn whatever_a_pattern_matches_has_its_cue() {
        let mut dice = fastrand::Rng::with_seed(1);
        for (number, shape) in SHAPES.iter().enumerate() {
            let mut parser = regex_syntax::ParserBuilder::new().unicode(false).utf8(false).build();
            let pattern = parser.parse(shape.pattern).unwrap();
            for _ in 0..300 {
                let mut text = Vec::new();
                add_match(&pattern, &mut dice, &mut text);
                assert!(cued_shapes(&text)[number], "{}", String::from_utf8_lossy(&text));
            }
        }
        assert!(!cued_shapes(b"a plain sentence").contains(&true));
    }
}
