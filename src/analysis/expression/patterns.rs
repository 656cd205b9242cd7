//! `LIKE` and regular expressions. Both become one regular expression in the syntax of the `regex` crate.

use super::dialect::Dialect;
use crate::error::{Error, Result};

pub fn from_like(pattern: &str, escape: Option<char>, ignores_case: bool) -> Result<String> {
    let mut expression = String::from(if ignores_case { r"(?is)\A" } else { r"(?s)\A" });
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match character {
            _ if Some(character) == escape => {
                let unfinished = || Error::usage(format!("the pattern '{pattern}' ends in its escape character"));
                expression += &regex::escape(&characters.next().ok_or_else(unfinished)?.to_string());
            }
            '%' => expression += ".*",
            '_' => expression.push('.'),
            _ => expression += &regex::escape(&character.to_string()),
        }
    }
    Ok(expression + r"\z")
}

pub fn regular_expression(expression: &str) -> Result<regex::Regex> {
    regex::Regex::new(expression).map_err(|error| {
        let message = error.to_string();
        let cause = message.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Error::usage(format!("'{expression}' is not a regular expression: {cause}"))
    })
}

/// Rewrites a regular expression for DuckDB's RE2 or Spark's Java. `None` if it uses syntax that they read otherwise.
pub fn translate(expression: &str, dialect: Dialect) -> Option<String> {
    // Java: Unicode classes and case, and only `\n` ends a line.
    let mut translated = String::from(dialect.pick("", "(?Ud)"));
    let mut in_class = false;
    let mut characters = expression.chars();
    while let Some(character) = characters.next() {
        let rest = characters.as_str();
        match character {
            '\\' => translated += &escaped(characters.next()?, in_class, dialect)?,
            // Classes within classes, and operations on classes.
            '[' if in_class || rest.starts_with(']') || rest.starts_with("^]") => return None,
            '&' | '-' | '~' if in_class && rest.starts_with(character) => return None,
            '[' | ']' => {
                in_class = character == '[';
                translated.push(character);
            }
            _ if in_class => translated.push(character),
            '(' if rest.starts_with('?') && !rest[1..].trim_start_matches(['i', 's', '-']).starts_with([':', ')']) => {
                return None;
            }
            // To Java a second `+` forbids backtracking, and RE2 refuses it.
            '*' | '+' | '?' | '}' if rest.starts_with(['+', '*']) => return None,
            // Java's `$` also matches before a last line break.
            '$' => translated += r"\z",
            _ => translated.push(character),
        }
    }
    Some(translated)
}

fn escaped(letter: char, in_class: bool, dialect: Dialect) -> Option<String> {
    // RE2's own `\d`, `\w` and `\s` are ASCII.
    let members = match letter.to_ascii_lowercase() {
        'd' => r"\p{Nd}",
        'w' => r"\p{L}\p{M}\p{Nd}\p{Nl}\p{Pc}",
        's' => r"\t-\r\x{85}\p{Z}",
        _ => {
            let is_shared = "AzbBnrtfx".contains(letter) || letter.is_ascii_punctuation() && !"<>".contains(letter);
            return is_shared.then(|| format!("\\{letter}"));
        }
    };
    match (dialect, in_class, letter.is_ascii_uppercase()) {
        (Dialect::Spark, ..) => Some(format!("\\{letter}")),
        (Dialect::Duckdb, true, true) => None,
        (Dialect::Duckdb, true, false) => Some(members.into()),
        (Dialect::Duckdb, false, is_negated) => Some(format!("[{}{members}]", if is_negated { "^" } else { "" })),
    }
}
