//! What the readers share to find a session's tools and targets in its payloads.

use crate::json::Json;
use crate::model::{Event, Tool};

pub fn payloads<'a>(events: &[Event<'a>]) -> impl Iterator<Item = Json<'a>> {
    events.iter().filter_map(|event| event.payload).map(Json::trusted)
}

/// The record that a session starts with.
pub fn first_payload<'a>(events: &[Event<'a>]) -> Json<'a> {
    payloads(events).next().unwrap_or_default()
}

/// A list of declarations in any provider's form, or the JSON text of one.
pub fn tools_in(list: Json) -> Vec<Tool> {
    let held = list.text();
    let declared = held.as_deref().map_or(list, Json::embedded).items();
    declared.into_iter().flat_map(functions_of).filter_map(tool).collect()
}

/// A namespace is no tool. It groups those that a call names.
fn functions_of(declared: Json<'_>) -> Vec<Json<'_>> {
    let [kind, functions] = declared.pick(["type", "tools"]);
    if kind.tag() == "namespace" { functions.items() } else { vec![declared] }
}

fn tool(declared: Json) -> Option<Tool> {
    let keys = ["name", "title", "description", "parameters", "input_schema", "inputSchema", "parameters_json_schema"];
    let as_text = declared.text();
    let declared = as_text.as_deref().map_or(declared, Json::embedded);
    let [name, title, description, parameters, snake_case, camel_case, of_pydantic] =
        declared.get("function").or(declared).pick(keys);
    let schema = parameters.or(snake_case).or(camel_case).or(of_pydantic);
    let held = schema.text();
    let schema = held.as_deref().map_or(schema, Json::embedded);
    Some(Tool {
        name: name.or(title).filled()?.into(),
        description: description.text().unwrap_or_default().into(),
        parameters: schema.is_object().then(|| without_nulls(schema.to_value())),
        seq: None,
    })
}

/// Parquet and Pydantic give each schema every other one's keys, as nulls.
pub fn without_nulls(schema: serde_json::Value) -> serde_json::Value {
    match schema {
        serde_json::Value::Object(members) => members
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key, without_nulls(value)))
            .collect(),
        serde_json::Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        scalar => scalar,
    }
}

/// One answer or a list of them. A boolean is a score, and none.
pub fn targets_in(target: Json) -> Vec<String> {
    let each = if target.is_array() { target.items() } else { vec![target] };
    let answers = each.into_iter().filter(|answer| answer.is_string() || answer.number().is_some());
    answers
        .filter_map(Json::text_or_raw)
        .map(|answer| answer.trim().to_owned())
        .filter(|answer| !answer.is_empty())
        .collect()
}
