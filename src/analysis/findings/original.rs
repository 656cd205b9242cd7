//! The JSON that an event was read from.
//!
//! Only a record's first event stores it. In a run, one record holds a whole conversation, and the `record_key` of each
//! event is the path to its own message.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use serde_json::Value;

use crate::json::Json;
use crate::model::Event;
use crate::model::vocabulary::REASONING;

const WITHHELD: &str = "(private reasoning; --reasoning shows it)";
/// The keys, and the types of block, that hold reasoning.
const REASONING_NAMES: [&str; 6] =
    ["reasoning", "reasoning_content", "reasoning_details", "thinking", "thinking_blocks", "redacted_thinking"];

/// A worker's events may lie in a record that its parent stores, so this looks through the whole `family`.
pub fn original_of<'a>(
    event: &Event,
    family: impl Iterator<Item = &'a Event<'a>>,
    is_of_run: bool,
    with_reasoning: bool,
) -> Option<Value> {
    let on_its_line = family.filter(|other| is_on_one_line(event, other)).collect_vec();
    let mut original = stored_for(event, &on_its_line)?;
    // A run keeps the providers' replies whole, with reasoning that gives no event.
    let may_reason = is_of_run || on_its_line.iter().any(|other| other.is(REASONING));
    if may_reason && !with_reasoning {
        withhold_reasoning(&mut original, true);
    }
    Some(original)
}

/// Or in one document, or in one row of a database.
fn is_on_one_line(a: &Event, b: &Event) -> bool {
    let is_one_row = a.table_name.is_none() || a.record_key == b.record_key;
    (a.file, a.line, a.table_name) == (b.file, b.line, b.table_name) && is_one_row
}

fn stored_for(event: &Event, on_its_line: &[&Event]) -> Option<Value> {
    let stored = on_its_line.iter().filter_map(|other| Some((other.record_key, other.envelope.or(other.payload)?)));
    if let Some((_, own)) = stored.clone().find(|(key, _)| *key == event.record_key) {
        return Some(Json::trusted(own).to_value());
    }
    let path = steps_of(event.record_key);
    let shared_steps = |key| steps_of(key).iter().zip(&path).take_while(|(a, b)| a == b).count();
    let (shared, record) = stored.map(|(key, text)| (shared_steps(key), text)).max_by_key(|(shared, _)| *shared)?;
    // Some of the steps that the two keys share lead to the record, and the rest lead on within it.
    let record = Json::trusted(record);
    Some((0..=shared).find_map(|outside| value_at(record, &path[outside..])).unwrap_or_else(|| record.to_value()))
}

/// `[3].messages[0]` has the steps `3`, `messages` and `0`.
fn steps_of(key: Option<&str>) -> Vec<&str> {
    key.unwrap_or_default().split(['.', '[', ']']).filter(|step| !step.is_empty()).collect()
}

fn value_at(json: Json, path: &[&str]) -> Option<Value> {
    let Some((step, rest)) = path.split_first() else { return json.is_set().then(|| json.to_value()) };
    // Data sets often hold a list as a string.
    let held = json.text();
    let json = held.as_deref().map_or(json, Json::embedded);
    let inner = if json.is_array() { *json.items().get(step.parse::<usize>().ok()?)? } else { json.get(step) };
    value_at(inner, rest)
}

fn withhold_reasoning(value: &mut Value, looks_into_strings: bool) {
    static TAGGED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)<think>.*?(</think>|\z)|\A.*?</think>").expect("valid"));
    let is_reasoning = |name: &str| REASONING_NAMES.contains(&name);
    match value {
        Value::Object(members) if members.get("type").and_then(Value::as_str).is_some_and(is_reasoning) => {
            *value = WITHHELD.into()
        }
        Value::Object(members) => {
            for (key, member) in members {
                match is_reasoning(key) && !member.is_number() {
                    true => *member = WITHHELD.into(),
                    false => withhold_reasoning(member, looks_into_strings),
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| withhold_reasoning(item, looks_into_strings)),
        Value::String(text) => {
            let held = looks_into_strings.then(|| held_without_reasoning(text)).flatten();
            *text = held.unwrap_or_else(|| TAGGED.replace_all(text, WITHHELD).into_owned());
        }
        _ => {}
    }
}

/// If `text` is JSON with reasoning in it, that JSON without.
fn held_without_reasoning(text: &str) -> Option<String> {
    let held = Json::embedded(text).to_value();
    let mut without = held.clone();
    withhold_reasoning(&mut without, false);
    (without != held).then(|| without.to_string())
}
