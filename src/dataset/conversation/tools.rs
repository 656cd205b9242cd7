//! The tools of a conversation: as they were declared, or else as its calls show them to be.

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::turn::Call;
use crate::masking::Masker;
use crate::model::Tool;

#[derive(Debug, Clone, Default)]
pub struct Tools {
    /// Each with whether its parameters are inferred.
    tools: Vec<(Tool, bool)>,
}

impl Tools {
    pub fn new<'a>(declared: &[Tool], calls: impl Iterator<Item = &'a Call>) -> Self {
        let mut arguments = calls.map(|call| (call.tool.as_str(), &call.arguments)).into_group_map();
        let mut tools = declared.iter().unique_by(|tool| &tool.name).cloned().collect_vec();
        // By name, since the order of first use would tell a model under test what to call first.
        let undeclared = arguments.keys().filter(|name| declared.iter().all(|tool| tool.name != **name)).sorted();
        tools.extend(undeclared.map(|name| Tool {
            name: (*name).into(),
            description: String::new(),
            parameters: None,
            seq: None,
        }));
        let complete = |mut tool: Tool| {
            let is_inferred = tool.parameters.is_none();
            tool.parameters.get_or_insert_with(|| schema_of(&arguments.remove(tool.name.as_str()).unwrap_or_default()));
            // Some templates fail without one.
            if tool.description.is_empty() {
                tool.description = format!("The {} tool.", tool.name);
            }
            (tool, is_inferred)
        };
        Self { tools: tools.into_iter().map(complete).collect() }
    }

    pub fn declarations(&self) -> Vec<Value> {
        self.tools.iter().map(|(tool, _)| declaration(tool)).collect()
    }

    pub fn recorded(&self) -> Vec<Value> {
        self.declared().map(|tool| declaration(&tool)).collect()
    }

    /// `recorded`, `inferred`, `partly inferred` or `none`.
    pub fn basis(&self) -> &'static str {
        match self.tools.iter().filter(|(_, is_inferred)| *is_inferred).count() {
            _ if self.tools.is_empty() => "none",
            0 => "recorded",
            inferred if inferred == self.tools.len() => "inferred",
            _ => "partly inferred",
        }
    }

    pub fn bytes(&self) -> usize {
        self.declarations().iter().map(|tool| tool.to_string().len()).sum()
    }

    /// The declared ones alone, from which those of two attempts together can be made.
    pub fn declared(&self) -> impl Iterator<Item = Tool> {
        self.tools.iter().filter(|(_, is_inferred)| !is_inferred).map(|(tool, _)| tool.clone())
    }

    pub fn mask(&mut self, masker: &mut Masker) {
        self.tools.iter_mut().for_each(|(tool, _)| mask_tool(tool, masker));
    }
}

pub fn mask_tool(tool: &mut Tool, masker: &mut Masker) {
    masker.text(&mut tool.name);
    masker.text(&mut tool.description);
    tool.parameters.iter_mut().for_each(|schema| masker.value(schema));
}

/// The narrowest simple schema that all these arguments meet.
fn schema_of(calls: &[&Value]) -> Value {
    let names = calls.iter().filter_map(|arguments| arguments.as_object()).flat_map(Map::keys).unique().collect_vec();
    let given = |name: &str| calls.iter().filter_map(|arguments| arguments.get(name)).collect_vec();
    let properties: Map<String, Value> = names.iter().map(|name| ((*name).clone(), type_of(&given(name)))).collect();
    let required = names.iter().filter(|name| given(name).len() == calls.len()).collect_vec();
    json!({"type": "object", "properties": properties, "required": required})
}

fn type_of(values: &[&Value]) -> Value {
    let name = |value: &&Value| match value {
        Value::Null => None,
        Value::Bool(_) => Some("boolean"),
        Value::Number(_) if values.iter().any(|value| value.is_f64()) => Some("number"),
        Value::Number(_) => Some("integer"),
        Value::String(_) => Some("string"),
        Value::Array(_) => Some("array"),
        Value::Object(_) => Some("object"),
    };
    match values.iter().filter_map(name).unique().collect_vec()[..] {
        [] => json!({"type": "string"}),
        ["array"] => {
            let items = values.iter().filter_map(|value| value.as_array()).flatten().collect_vec();
            json!({"type": "array", "items": type_of(&items)})
        }
        [only] => json!({"type": only}),
        ref several => json!({"type": several}),
    }
}

/// In the form of OpenAI's API, which chat templates take too.
fn declaration(tool: &Tool) -> Value {
    let function = json!({"name": tool.name, "description": tool.description, "parameters": tool.parameters});
    json!({"type": "function", "function": function})
}
