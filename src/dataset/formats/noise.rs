//! What differs between two runs of one prompt and means nothing: a container's host name, an id, the time.

use std::borrow::Cow;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};
use serde_json::Value;

/// The last group is a time. The others are names, which the rest of an attempt may use too.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"(?-u)@([\w.-]+):[~/]|\b([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{12,})\b|/(tmp[\w]{6,})\b",
        r"|(\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?|[A-Z][a-z]{2} [ \d]\d \d\d:\d\d(?::\d\d)?)",
    ))
    .expect("valid")
});

/// A long number may be what the task is about.
fn is_noise(found: &Captures) -> bool {
    found.get(2).is_none_or(|id| id.as_str().contains(char::is_alphabetic))
}

/// A prompt's words, without its noise.
pub fn without_noise(prompt: &str) -> String {
    let stand_in = |found: &Captures| if is_noise(found) { Cow::from("#") } else { found[0].to_owned().into() };
    NOISE.replace_all(prompt, stand_in).split_whitespace().join(" ")
}

/// Gives an attempt the names that another one's prompt has, so that it can stand under that prompt.
pub fn rename(messages: &mut Value, own_prompt: &str, other_prompt: &str) {
    fn names(prompt: &str) -> impl Iterator<Item = &str> {
        let found = NOISE.captures_iter(prompt).filter(is_noise);
        found.filter_map(|found| Some((1..=3).find_map(|group| found.get(group))?.as_str()))
    }
    // A short name may also be a word.
    let differing = names(own_prompt).zip(names(other_prompt)).filter(|(own, other)| own != other && own.len() >= 8);
    differing.unique().for_each(|(own, other)| replace_in(messages, own, other));
}

fn replace_in(value: &mut Value, old: &str, new: &str) {
    match value {
        Value::String(text) if text.contains(old) => *text = text.replace(old, new),
        Value::Array(items) => items.iter_mut().for_each(|item| replace_in(item, old, new)),
        Value::Object(members) => members.values_mut().for_each(|member| replace_in(member, old, new)),
        _ => {}
    }
}
