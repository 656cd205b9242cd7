//! OpenTelemetry's OTLP JSON, with the attributes of GenAI or OpenInference.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::span::{Format, Found, Kind, Span};
use crate::json::{Json, Opening, json_record};
use crate::model::{Details, Source, Tool};
use crate::source::briefings::tools_in;
use crate::source::runs::attempt::any_agent_source;
use crate::source::runs::attempt::labels::score_of;
use crate::source::runs::dialects::{self, Answer, Message, Request, Role, Usage, content_of, owned};
use crate::source::usage::tier_named;

json_record!(Fields {
    trace_id = "traceId", span_id = "spanId", parent_id = "parentSpanId", name, start = "startTimeUnixNano",
    end = "endTimeUnixNano", status, attributes, events,
});

const DETAILS: &str = "gen_ai.client.inference.operation.details";

pub struct OtelSpan<'a> {
    fields: Fields<'a>,
    /// Each value, still in the wrapper that says its type.
    attributes: BTreeMap<&'a str, Json<'a>>,
    usage: OnceCell<Usage>,
}

pub struct Otel;

impl Format for Otel {
    type Span<'a> = OtelSpan<'a>;
    const SOURCE: &'static Source = &any_agent_source("otel", 6, "OpenTelemetry traces, as OTLP JSON");
    const HAS_A_FILE_PER_TRACE: bool = false;

    fn is_export(opening: &Opening) -> bool {
        opening.has("resourceSpans")
            || opening.inside("batches").has_any(&["resource", "scopeSpans", "instrumentationLibrarySpans"])
    }

    fn spans_in(batch: Json<'_>) -> Option<Vec<Found<'_>>> {
        let list = |object: Json<'_>, names: [&'static str; 2]| {
            names.into_iter().find(|name| object.get(name).is_array()).unwrap_or(names[0])
        };
        let mut spans = Vec::new();
        let resources = list(batch, ["resourceSpans", "batches"]);
        for (first, resource) in batch.get(resources).items().into_iter().enumerate() {
            let service = owned(OtelSpan::new(resource.get("resource")).get(&["service.name"]));
            let scopes = list(resource, ["scopeSpans", "instrumentationLibrarySpans"]);
            for (second, scope) in resource.get(scopes).items().into_iter().enumerate() {
                let path = format!(".{resources}[{first}].{scopes}[{second}].spans");
                spans.extend(
                    Found::items(&path, scope.get("spans")).map(|span| Found { service: service.clone(), ..span }),
                );
            }
        }
        let is_telemetry = || batch.members().iter().any(|(key, _)| key.starts_with("resource") || key == "batches");
        (!spans.is_empty() || is_telemetry()).then_some(spans)
    }

    fn span(json: Json<'_>) -> OtelSpan<'_> {
        OtelSpan::new(json)
    }
}

impl Span for OtelSpan<'_> {
    fn ids(&self) -> [&str; 3] {
        [self.fields.trace_id, self.fields.span_id, self.fields.parent_id].map(Json::tag)
    }

    fn kind(&self) -> Kind {
        match self.get(&["gen_ai.operation.name", "openinference.span.kind", "traceloop.span.kind"]).tag() {
            "execute_tool" | "TOOL" | "tool" => Kind::Tool,
            "invoke_agent" | "AGENT" | "agent" => Kind::Agent,
            "chat" | "generate_content" | "text_completion" | "LLM" => Kind::Model,
            _ if self.has_messages() || !self.usage().is_unknown() => Kind::Model,
            _ => Kind::Other,
        }
    }

    fn name(&self) -> Option<String> {
        owned(self.get(&["gen_ai.agent.name", "agent.name"]).or(self.fields.name))
    }

    fn during(&self) -> [Option<i64>; 2] {
        [self.fields.start, self.fields.end]
            .map(|nanos| nanos.integer().filter(|nanos| *nanos > 0).map(|nanos| nanos / 1000))
    }

    fn error(&self) -> Option<String> {
        let [code, message] = self.fields.status.pick(["code", "message"]);
        let of_exception = || {
            let event = self.fields.events.items().into_iter().rfind(|event| event.get("name").tag() == "exception")?;
            owned(Self::new(event).get(&["exception.message", "exception.type"]))
        };
        (code.integer() == Some(2) || code.tag() == "STATUS_CODE_ERROR")
            .then(|| owned(message).or_else(of_exception).unwrap_or("error".into()))
    }

    fn conversation(&self) -> Option<String> {
        owned(self.get(&["gen_ai.conversation.id", "session.id"]))
    }

    fn model(&self) -> Option<String> {
        owned(self.get(&["gen_ai.response.model", "gen_ai.request.model", "llm.model_name"]))
    }

    fn provider(&self) -> Option<String> {
        owned(self.get(&["gen_ai.provider.name", "llm.provider", "gen_ai.system", "llm.system"]))
    }

    fn usage(&self) -> Usage {
        *self.usage.get_or_init(|| self.parse_usage())
    }

    fn lacks_cache_in_input(&self) -> bool {
        let usage = self.usage();
        let [input, output, read, written, _] = usage.tokens.map(|count| count.unwrap_or(0));
        let is_apart_in_total = self.total_tokens().amount() == Some(input + output + read + written);
        usage.lacks_cache_in_input() || read + written > 0 && is_apart_in_total
    }

    fn has_messages(&self) -> bool {
        let openings = [
            "gen_ai.input.messages",
            "gen_ai.output.messages",
            "gen_ai.prompt.",
            "gen_ai.completion.",
            "llm.input_messages.",
            "llm.output_messages.",
        ];
        openings.iter().any(|opening| self.attributes.keys().any(|key| key.starts_with(opening)))
    }

    fn input(&self) -> Vec<Message<'static>> {
        let system = self.text(&["gen_ai.system_instructions"]).map(|text| {
            let parts = Json::embedded(&text);
            Message::new(
                Role::System,
                if parts.is_array() { content_of(parts).text.into_owned() } else { text.clone() },
            )
        });
        system
            .into_iter()
            .chain(self.messages("gen_ai.input.messages", ["gen_ai.prompt.", "llm.input_messages."], "user"))
            .collect()
    }

    fn output(&self) -> Option<Message<'static>> {
        self.messages("gen_ai.output.messages", ["gen_ai.completion.", "llm.output_messages."], "assistant")
            .into_iter()
            .next()
    }

    fn tools(&self) -> Vec<Tool> {
        let one_by_one = (0..).map_while(|index| self.text(&[&format!("llm.tools.{index}.tool.json_schema")]));
        let list = self
            .text(&["gen_ai.tool.definitions"])
            .unwrap_or_else(|| format!("[{}]", itertools::join(one_by_one, ",")));
        tools_in(Json::embedded(&list))
    }

    fn request(&self) -> Request<'static> {
        let tool = owned(self.get(&["gen_ai.tool.name", "tool.name", "traceloop.entity.name"])).or_else(|| self.name());
        let arguments = self.text(&[
            "gen_ai.tool.call.arguments",
            "input.value",
            "gcp.vertex.agent.tool_call_args",
            "traceloop.entity.input",
        ]);
        Request {
            id: owned::<String>(self.get(&["gen_ai.tool.call.id", "tool_call.id"])).map(Into::into),
            tool: tool.unwrap_or_default().into(),
            arguments: arguments.unwrap_or_default().into(),
            needs_no_result: false,
        }
    }

    fn result(&self) -> Option<Answer<'static>> {
        let text = self.text(&[
            "gen_ai.tool.call.result",
            "output.value",
            "gcp.vertex.agent.tool_response",
            "traceloop.entity.output",
        ])?;
        Some(Answer { text: text.into(), ..Answer::default() })
    }

    /// An evaluation is an event on the span that it is about.
    fn describe(&self, details: &mut Details) {
        let keys = &["gen_ai.evaluation.score.value"];
        let of_events = self.fields.events.items().into_iter().map(|event| OtelSpan::new(event).get(keys));
        details.score = score_of(of_events.fold(self.get(keys), Json::or)).or(details.score);
    }
}

impl<'a> OtelSpan<'a> {
    fn new(span: Json<'a>) -> Self {
        let fields = Fields::from(span);
        // A request's details may be on an event of its span. The span's own attributes come last, and so win.
        let details = fields.events.items().into_iter().filter(|event| event.get("name").tag() == DETAILS);
        let lists = details.map(|event| event.get("attributes")).chain([fields.attributes]);
        let attributes = lists.flat_map(Json::items).map(|attribute| attribute.pick(["key", "value"]));
        let attributes = attributes.map(|[key, value]| (key.tag(), value)).collect();
        Self { fields, attributes, usage: OnceCell::new() }
    }

    /// The scalar in the first of these attributes that it has.
    fn get(&self, keys: &[&str]) -> Json<'a> {
        keys.iter()
            .find_map(|key| self.attributes.get(key)?.members().first().map(|(_, value)| *value))
            .unwrap_or_default()
    }

    /// The text of an attribute that is a string, or the JSON of one that is structured.
    fn text(&self, keys: &[&str]) -> Option<String> {
        match unwrapped(*keys.iter().find_map(|key| self.attributes.get(key))?) {
            Value::String(text) => Some(text),
            other => Some(other.to_string()),
        }
    }

    fn parse_usage(&self) -> Usage {
        let usage = Usage::counting([
            self.get(&["gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"]),
            self.get(&["gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"]),
            self.get(&[
                "gen_ai.usage.cache_read.input_tokens",
                "gen_ai.usage.cache_read_input_tokens",
                "gen_ai.usage.details.cache_read_tokens",
                "gen_ai.usage.input_tokens.cached",
                "llm.token_count.prompt_details.cache_read",
            ]),
            self.get(&[
                "gen_ai.usage.cache_write.input_tokens",
                "gen_ai.usage.cache_write_input_tokens",
                "gen_ai.usage.cache_creation.input_tokens",
                "gen_ai.usage.cache_creation_input_tokens",
                "gen_ai.usage.details.cache_write_tokens",
                "gen_ai.usage.input_tokens.cache_write",
                "llm.token_count.prompt_details.cache_write",
            ]),
            self.get(&[
                "gen_ai.usage.reasoning.output_tokens",
                "gen_ai.usage.reasoning_tokens",
                "gen_ai.usage.details.reasoning_tokens",
                "gen_ai.usage.output_tokens.reasoning",
                "llm.token_count.completion_details.reasoning",
            ]),
        ]);
        let tier = tier_named(self.get(&["openai.response.service_tier", "gen_ai.openai.response.service_tier"]));
        Usage { tier, ..usage }
            .with_reasoning_as_in(self.total_tokens())
            .costing(self.get(&["llm.cost.total", "gen_ai.usage.cost"]))
    }

    fn total_tokens(&self) -> Json<'a> {
        self.get(&["gen_ai.usage.total_tokens", "llm.usage.total_tokens", "llm.token_count.total"])
    }

    fn messages(&self, whole: &str, flattened: [&str; 2], usual_role: &str) -> Vec<Message<'static>> {
        let text = self.text(&[whole]).unwrap_or_else(|| json!(self.unflattened(flattened, usual_role)).to_string());
        Json::embedded(&text).items().into_iter().filter_map(dialects::message).map(Message::into_owned).collect()
    }

    /// Gathers attributes such as `llm.input_messages.2.message.tool_calls.0.tool_call.id` into OpenAI's messages.
    fn unflattened(&self, prefixes: [&str; 2], usual_role: &str) -> Vec<Value> {
        type Lists<'k> = BTreeMap<(&'k str, usize), Map<String, Value>>;
        let mut messages: BTreeMap<usize, (Map<String, Value>, Lists)> = BTreeMap::new();
        for (key, value) in &self.attributes {
            let Some(path) = prefixes.iter().find_map(|prefix| key.strip_prefix(prefix)) else { continue };
            let is_wrapper = |word: &&str| matches!(*word, "message" | "message_content" | "tool_call" | "function");
            let words: Vec<&str> = path.split('.').filter(|word| !is_wrapper(word)).collect();
            let Some(Ok(index)) = words.first().map(|index| index.parse()) else { continue };
            let (fields, lists) = messages.entry(index).or_default();
            match words[1..] {
                [field] => fields.insert(field.into(), unwrapped(*value)),
                [list, item, field] => {
                    lists.entry((list, item.parse().unwrap_or(0))).or_default().insert(field.into(), unwrapped(*value))
                }
                _ => None,
            };
        }
        let assemble = |(mut fields, lists): (Map<String, Value>, Lists)| {
            let list = |name: &str| {
                lists.iter().filter(|((list, _), _)| *list == name).map(|(_, item)| item).collect::<Vec<_>>()
            };
            fields.entry("role").or_insert(usual_role.into());
            fields.entry("content").or_insert(json!(list("contents")));
            fields.entry("tool_calls").or_insert(json!(list("tool_calls")));
            fields.into()
        };
        messages.into_values().map(assemble).collect()
    }
}

/// A value without the wrappers that say its type.
fn unwrapped(value: Json) -> Value {
    let Some((kind, inner)) = value.members().into_iter().next() else { return Value::Null };
    let items = inner.get("values").items().into_iter();
    match kind.as_str() {
        "arrayValue" => items.map(unwrapped).collect(),
        "kvlistValue" => items
            .map(|item| (item.get("key").tag().to_owned(), unwrapped(item.get("value"))))
            .collect::<Map<_, _>>()
            .into(),
        "intValue" => inner.integer().into(),
        _ => inner.to_value(),
    }
}
