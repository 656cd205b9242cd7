//! Langfuse's traces, observations and scores: from its download button, its API, or an export of its tables.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use super::payloads::{conversation_in, is_filled, messages_in, reply_in, result_in, tools_of, unwrapped};
use super::span::{Format, Found, Kind, Span, id_of};
use crate::json::{Json, Opening, json_record};
use crate::model::{Details, Source, Tool};
use crate::source::briefings::tools_in;
use crate::source::runs::attempt::any_agent_source;
use crate::source::runs::attempt::labels::describe;
use crate::source::runs::dialects::{Answer, Message, Request, Role, Usage, owned, time_of};

// The API and the web page write camel case. The Python SDK and a bucket's files write snake case.
json_record!(pub Fields {
    id, name, kind = "type", timestamp, input, output, metadata, level, model, value, scores, usage, environment, release,
    trace_id, trace = "traceId", parent_observation_id, parent = "parentObservationId", start_time, start = "startTime",
    end_time, end = "endTime", session_id, session = "sessionId", project_id, project = "projectId", user_id, user = "userId",
    status_message, status = "statusMessage", usage_details, tokens = "usageDetails", cost_details, cost = "costDetails",
    string_value, text = "stringValue", observation_id, observation = "observationId", trace_name, of_trace = "traceName",
    provided_model_name, provided_model = "providedModelName", total_cost = "calculatedTotalCost",
});

/// The folders of a bucket export.
const TABLES: [&str; 4] = ["observations", "observations_v2", "traces", "scores"];
/// What frameworks put in front of a tool's name.
const PREFIXES: [&str; 2] = ["execute_tool ", "running tool: "];

pub struct Langfuse;

fn is_row(opening: &Opening) -> bool {
    let has = |keys: &[&str]| opening.has_any(keys);
    let is_observation = has(&["startTime", "start_time"]) && has(&["type"]) && !has(&["run_type"]);
    let is_score = has(&["dataType", "data_type"]) && has(&["value"]);
    let is_trace = opening.has_all(&["id", "timestamp", "name", "tags"])
        && has(&["projectId", "project_id", "htmlPath", "html_path", "bookmarked"]);
    has(&["traceId", "trace_id"]) && (is_observation || is_score) && has(&["id"]) || is_trace
}

impl Format for Langfuse {
    type Span<'a> = Fields<'a>;
    const SOURCE: &'static Source = &any_agent_source("langfuse", 1, "Traces from its page, its API or an export");

    fn is_export(opening: &Opening) -> bool {
        is_row(opening) || ["trace", "observations", "data"].iter().any(|key| is_row(&opening.inside(key)))
    }

    fn spans_in(record: Json<'_>) -> Option<Vec<Found<'_>>> {
        let [id, trace, observations, scores, data] = record.pick(["id", "trace", "observations", "scores", "data"]);
        // A download lists its observations again inside its trace, without their input and output.
        let own = id.is_set().then(|| Found::at("", record)).or(trace.is_object().then(|| Found::at(".trace", trace)));
        let mut spans = Vec::from_iter(own);
        spans.extend(Found::items(".observations", observations).chain(Found::items(".data", data)));
        spans.extend(Found::items(".scores", scores).filter(|_| !id.is_set()));
        (!spans.is_empty() || data.or(observations).is_array()).then_some(spans)
    }

    fn span(json: Json<'_>) -> Fields<'_> {
        json.into()
    }

    fn folders_with(folder: &Path) -> Vec<PathBuf> {
        match TABLES.iter().any(|table| folder.ends_with(table)) {
            true => TABLES.iter().map(|table| folder.with_file_name(table)).collect(),
            false => vec![folder.into()],
        }
    }
}

impl Fields<'_> {
    fn is_trace(&self) -> bool {
        !self.trace.or(self.trace_id).is_set()
    }

    fn describe_score(&self, details: &mut Details) {
        if !self.observation.or(self.observation_id).is_set() {
            describe(details, &self.name.text().unwrap_or_default(), self.value_of_score());
        }
    }

    /// A boolean has both a number and a text, and a category has a number that stands for nothing.
    fn value_of_score(&self) -> Json<'_> {
        let text = self.text.or(self.string_value);
        if text.filled().is_none() || matches!(text.tag(), "True" | "False") { self.value } else { text }
    }
}

impl Span for Fields<'_> {
    /// A trace is the span above all its observations.
    fn ids(&self) -> [&str; 3] {
        let trace = id_of(self.trace.or(self.trace_id).or(self.id));
        let parent = Some(id_of(self.parent.or(self.parent_observation_id))).filter(|parent| !parent.is_empty());
        if self.is_trace() { [trace, "trace", ""] } else { [trace, id_of(self.id), parent.unwrap_or("trace")] }
    }

    fn kind(&self) -> Kind {
        match self.kind.tag() {
            _ if self.is_trace() => Kind::Agent,
            _ if !self.start.or(self.start_time).is_set() => Kind::Note,
            "GENERATION" => Kind::Model,
            "TOOL" => Kind::Tool,
            "AGENT" => Kind::Agent,
            "SPAN" | "CHAIN" if self.ids()[2] == "trace" => Kind::Agent,
            _ if self.usage().has_tokens() => Kind::Model,
            _ => Kind::Other,
        }
    }

    fn name(&self) -> Option<String> {
        owned(self.name)
    }

    fn during(&self) -> [Option<i64>; 2] {
        [self.start.or(self.start_time).or(self.timestamp), self.end.or(self.end_time)].map(time_of)
    }

    fn error(&self) -> Option<String> {
        (self.level.tag() == "ERROR").then(|| owned(self.status.or(self.status_message)).unwrap_or("error".into()))
    }

    fn conversation(&self) -> Option<String> {
        owned(self.session.or(self.session_id))
    }

    fn project(&self) -> &str {
        self.project.or(self.project_id).tag()
    }

    fn model(&self) -> Option<String> {
        owned(self.model.or(self.provided_model).or(self.provided_model_name))
    }

    /// Its keys are separate buckets, except that a key with a dot is a part of another.
    fn usage(&self) -> Usage {
        let details = self.tokens.or(self.usage_details);
        let text = unwrapped(if is_filled(details) { details } else { self.usage });
        let buckets = Json::trusted(&text).members();
        let sum = |has_parts: bool, words: &[&str]| {
            let named =
                buckets.iter().filter(|(key, _)| words.iter().any(|word| key.contains(word)) && !key.contains("Cost"));
            named
                .filter(|(key, _)| has_parts || !key.contains('.'))
                .filter_map(|(_, count)| count.amount())
                .reduce(i64::saturating_add)
        };
        let tokens = [
            sum(false, &["input"]).or(sum(false, &["prompt_tokens"])),
            sum(false, &["output"]).or(sum(false, &["completion_tokens"])),
            sum(true, &["cache_read", "cached"]),
            sum(true, &["cache_creation", "cache_write"]),
            sum(true, &["reasoning"]),
        ];
        let cost = unwrapped(self.cost.or(self.cost_details));
        // Langfuse writes zeros for an observation that has no usage.
        let usage = Some(Usage { tokens, ..Usage::default() }).filter(Usage::has_tokens).unwrap_or_default();
        usage.costing(Json::trusted(&cost).get("total").or(self.total_cost))
    }

    fn has_messages(&self) -> bool {
        self.kind.tag() == "GENERATION" && (is_filled(self.input) || is_filled(self.output))
    }

    fn input(&self) -> Vec<Message<'static>> {
        let mut messages = messages_in(self.input);
        // Of a request to the Responses API, only the response has the instructions.
        let instructions = owned::<String>(Json::trusted(&unwrapped(self.output)).get("instructions"));
        if let Some(text) = instructions.filter(|_| messages.first().is_none_or(|first| first.role != Role::System)) {
            messages.insert(0, Message::new(Role::System, text));
        }
        messages
    }

    fn output(&self) -> Option<Message<'static>> {
        reply_in(self.output)
    }

    fn tools(&self) -> Vec<Tool> {
        let metadata = unwrapped(self.metadata);
        let [listed, attributes] = Json::trusted(&metadata).pick(["tools", "attributes"]);
        let attributes = unwrapped(attributes);
        let [of_otel, of_pydantic] =
            Json::trusted(&attributes).pick(["gen_ai.tool.definitions", "model_request_parameters"]);
        let of_pydantic = unwrapped(of_pydantic);
        let [functions, outputs] = Json::trusted(&of_pydantic).pick(["function_tools", "output_tools"]);
        let in_metadata = [listed, of_otel, functions, outputs].map(tools_in).concat();
        [tools_of(self.input), tools_of(self.output), in_metadata].concat()
    }

    fn request(&self) -> Request<'static> {
        let (name, metadata) = (self.name().unwrap_or_default(), unwrapped(self.metadata));
        let attributes = unwrapped(Json::trusted(&metadata).get("attributes"));
        let ids = Json::trusted(&attributes).pick(["gen_ai.tool.call.id", "ai.toolCall.id", "tool_call.id"]);
        let id = ids.into_iter().find_map(owned::<String>).map(Cow::from).or_else(|| self.result()?.call_id);
        Request {
            id,
            tool: PREFIXES.iter().fold(&*name, |name, prefix| name.trim_start_matches(prefix)).to_owned().into(),
            arguments: owned::<String>(Json::trusted(&unwrapped(self.input))).unwrap_or_default().into(),
            needs_no_result: false,
        }
    }

    fn result(&self) -> Option<Answer<'static>> {
        result_in(self.output)
    }

    /// No score is the headline, and for some a high one is bad.
    fn describe(&self, details: &mut Details) {
        if self.value.or(self.text).or(self.string_value).is_set() {
            return self.describe_score(details);
        }
        self.scores.items().into_iter().for_each(|score| Fields::from(score).describe_score(details));
        let name = if self.is_trace() { self.name } else { self.of_trace.or(self.trace_name) };
        let facts = [
            ("trace_name", name),
            ("user_id", self.user.or(self.user_id)),
            ("environment", self.environment),
            ("release", self.release),
        ];
        facts.into_iter().for_each(|(name, value)| describe(details, name, value));
    }

    fn final_state(&self) -> Vec<Message<'static>> {
        if self.is_trace() { conversation_in(self.input, self.output) } else { Vec::new() }
    }
}
