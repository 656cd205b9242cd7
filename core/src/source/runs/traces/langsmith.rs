//! LangSmith's runs: as its SDK sends or lists them, as its command exports them, or in a bulk export.

use std::borrow::Cow;

use super::payloads::{conversation_in, is_filled, messages_in, reply_in, result_in, tools_of, unwrapped};
use super::span::{Format, Found, Kind, Piece, Span, id_of};
use crate::json::{Json, Opening, json_record};
use crate::model::{Details, Source, Tool};
use crate::source::runs::attempt::any_agent_source;
use crate::source::runs::attempt::labels::describe;
use crate::source::runs::dialects::{Answer, Message, Request, Usage, owned, time_of};

json_record!(Fields {
    id,
    run_id,
    trace_id,
    parent_run_id,
    dotted_order,
    run_type,
    name,
    start_time,
    end_time,
    error,
    inputs,
    outputs,
    extra,
    custom_metadata,
    token_usage,
    costs,
    prompt_tokens,
    completion_tokens,
    total_cost,
    feedback_stats,
    session_id,
    reference_example_id,
    thread_id,
});

const UUID_LENGTH: usize = 36;

pub struct LangSmith;

/// A bulk export has its objects as strings.
pub struct Run<'a> {
    fields: Fields<'a>,
    inputs: Cow<'a, str>,
    outputs: Cow<'a, str>,
    extra: Cow<'a, str>,
}

fn is_run(opening: &Opening) -> bool {
    opening.has("trace_id") && opening.has_any(&["run_type", "dotted_order"])
}

impl Format for LangSmith {
    type Span<'a> = Run<'a>;
    const SOURCE: &'static Source = &any_agent_source("langsmith", 1, "Runs from its SDK, its command or an export");

    fn is_export(opening: &Opening) -> bool {
        is_run(opening) || ["post", "patch", "runs"].iter().any(|key| is_run(&opening.inside(key)))
    }

    fn spans_in(record: Json<'_>) -> Option<Vec<Found<'_>>> {
        let [id, run_id, post, patch, runs] = record.pick(["id", "run_id", "post", "patch", "runs"]);
        let mut spans = Vec::from_iter(id.or(run_id).is_set().then(|| Found::at("", record)));
        [(".post", post), (".patch", patch), (".runs", runs)]
            .into_iter()
            .for_each(|(path, list)| spans.extend(Found::items(path, list)));
        let mut next = 0;
        while let Some(Found { path, json, .. }) = spans.get(next) {
            let children: Vec<Found> = Found::items(&format!("{path}.child_runs"), json.get("child_runs")).collect();
            spans.extend(children);
            next += 1;
        }
        (!spans.is_empty() || post.or(patch).or(runs).is_array()).then_some(spans)
    }

    fn span(json: Json<'_>) -> Run<'_> {
        let fields = Fields::from(json);
        let [inputs, outputs, extra] = [fields.inputs, fields.outputs, fields.extra].map(unwrapped);
        Run { fields, inputs, outputs, extra }
    }
}

impl Run<'_> {
    fn inputs(&self) -> Json<'_> {
        Json::trusted(&self.inputs)
    }

    fn outputs(&self) -> Json<'_> {
        Json::trusted(&self.outputs)
    }

    fn metadata(&self) -> Json<'_> {
        Json::trusted(&self.extra).get("metadata").or(self.fields.custom_metadata)
    }

    /// The fields of LangChain's reply, or the provider's whole response.
    fn reply(&self) -> Json<'_> {
        let generations = self.outputs().get("generations").items();
        let first = generations.first().map(|list| list.items().first().copied().unwrap_or(*list));
        let reply = first.map_or(self.outputs().get("output").or(self.outputs()), |first| first.get("message"));
        reply.get("kwargs").or(reply)
    }
}

impl Span for Run<'_> {
    fn ids(&self) -> [&str; 3] {
        let Fields { id, run_id, trace_id, parent_run_id, dotted_order, .. } = self.fields;
        let above =
            dotted_order.tag().rsplit('.').nth(1).and_then(|step| step.get(step.len().checked_sub(UUID_LENGTH)?..));
        let parent = Some(id_of(parent_run_id)).filter(|parent| !parent.is_empty()).or(above);
        [id_of(trace_id.or(id).or(run_id)), id_of(id.or(run_id)), parent.unwrap_or_default()]
    }

    fn piece(&self) -> Piece {
        match (self.fields.run_type.is_set(), self.fields.end_time.is_set()) {
            (false, _) => Piece::End,
            (true, false) => Piece::Start,
            (true, true) => Piece::Whole,
        }
    }

    fn kind(&self) -> Kind {
        match self.fields.run_type.tag() {
            "llm" => Kind::Model,
            "tool" => Kind::Tool,
            "chain" if self.ids()[2].is_empty() => Kind::Agent,
            _ => Kind::Other,
        }
    }

    fn name(&self) -> Option<String> {
        owned(self.fields.name)
    }

    fn during(&self) -> [Option<i64>; 2] {
        [self.fields.start_time, self.fields.end_time].map(time_of)
    }

    fn error(&self) -> Option<String> {
        owned(self.fields.error)
    }

    fn conversation(&self) -> Option<String> {
        let ids = self.metadata().pick(["thread_id", "session_id", "conversation_id"]);
        ids.into_iter().chain([self.fields.thread_id]).find_map(owned)
    }

    fn project(&self) -> &str {
        self.fields.session_id.tag()
    }

    fn model(&self) -> Option<String> {
        let [model, of_reply] = self.reply().pick(["model", "response_metadata"]);
        let exact = [model, of_reply.get("model_name"), of_reply.get("model")].into_iter();
        exact
            .chain([self.metadata().get("ls_model_name"), self.inputs().get("model")])
            .find_map(|name| Some(name.filled()?.into()))
    }

    fn provider(&self) -> Option<String> {
        owned(self.metadata().get("ls_provider"))
    }

    /// A chain's outputs repeat the usage of earlier replies, so only the service's totals are taken from one.
    fn usage(&self) -> Usage {
        let (fields, is_request) = (&self.fields, matches!(self.fields.run_type.tag(), "llm" | ""));
        let holders = [self.reply(), self.outputs(), self.metadata()].into_iter().filter(|_| is_request);
        let of_holder = |holder: Json| {
            let [own, providers, of_batch] = holder.pick(["usage_metadata", "usage", "llm_output"]);
            let [input, output, sent, written] =
                own.pick(["input_tokens", "output_tokens", "input_token_details", "output_token_details"]);
            let [read, created] = sent.pick(["cache_read", "cache_creation"]);
            let own = Usage::counting([input, output, read, created, written.get("reasoning")])
                .costing(own.get("total_cost"));
            [own, Usage::of(providers.or(of_batch.get("token_usage")))]
        };
        let absent = Json::default();
        let totals = [
            Usage::of(fields.token_usage),
            Usage::counting([fields.prompt_tokens, fields.completion_tokens, absent, absent, absent]),
        ];
        let usage = holders.flat_map(of_holder).chain(totals).find(Usage::has_tokens).unwrap_or_default();
        // The service writes its decimals as strings.
        let cost = fields.total_cost.or(fields.costs.get("total_cost"));
        usage.costing(Json::embedded(id_of(cost)))
    }

    fn has_messages(&self) -> bool {
        is_filled(self.inputs()) || is_filled(self.outputs())
    }

    fn input(&self) -> Vec<Message<'static>> {
        messages_in(self.inputs())
    }

    fn output(&self) -> Option<Message<'static>> {
        reply_in(self.outputs())
    }

    fn tools(&self) -> Vec<Tool> {
        [tools_of(self.inputs()), tools_of(Json::trusted(&self.extra).get("invocation_params"))].concat()
    }

    fn request(&self) -> Request<'static> {
        let id = owned::<String>(Json::trusted(&self.extra).get("tool_call_id")).map(Cow::from);
        let arguments = owned::<String>(self.inputs()).unwrap_or_default().into();
        Request {
            id: id.or_else(|| self.result()?.call_id),
            tool: self.name().unwrap_or_default().into(),
            arguments,
            needs_no_result: false,
        }
    }

    fn result(&self) -> Option<Answer<'static>> {
        result_in(
            Some(self.outputs())
                .filter(|outputs| is_filled(*outputs))
                .map(|outputs| outputs.get("output").or(outputs))?,
        )
    }

    /// No feedback is the headline.
    fn describe(&self, details: &mut Details) {
        if self.ids()[2].is_empty() {
            details.task = owned(self.fields.reference_example_id).or(details.task.take());
            let feedback = unwrapped(self.fields.feedback_stats);
            Json::trusted(&feedback).for_each_member(|name, stats| describe(details, name, stats.get("avg")));
        }
    }

    fn final_state(&self) -> Vec<Message<'static>> {
        conversation_in(self.inputs(), self.outputs())
    }
}
