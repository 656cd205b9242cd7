//! The JSON that an event was read from.

use itertools::Itertools;
use serde_json::Value;

use crate::json::Json;
use crate::model::Event;
use crate::model::vocabulary::REASONING;

pub fn original_of(event: &Event, session: &[Event], with_reasoning: bool) -> Option<Value> {
    let of_record = session.iter().filter(|other| other.locator() == event.locator()).collect_vec();
    let mut record = Json::trusted(of_record.iter().find_map(|event| event.envelope.or(event.payload))?).to_value();
    if !with_reasoning && of_record.iter().any(|event| event.is(REASONING)) {
        withhold_reasoning(&mut record);
    }
    Some(record)
}

/// Every source keeps reasoning under a key or in a block of that name.
fn withhold_reasoning(value: &mut Value) {
    const NAMES: [&str; 3] = ["reasoning", "thinking", "redacted_thinking"];
    let withheld = || Value::from("(private reasoning; --reasoning shows it)");
    match value {
        Value::Object(members) if members.get("type").is_some_and(|kind| NAMES.iter().any(|name| kind == name)) => {
            *value = withheld()
        }
        Value::Object(members) => {
            members.iter_mut().for_each(|(key, member)| match NAMES.contains(&key.as_str()) && !member.is_number() {
                true => *member = withheld(),
                false => withhold_reasoning(member),
            })
        }
        Value::Array(items) => items.iter_mut().for_each(withhold_reasoning),
        _ => {}
    }
}
