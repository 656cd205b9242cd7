//! What a sample's requests spent.

use crate::json::Json;
use crate::model::Event;
use crate::model::vocabulary::{USAGE, purpose};
use crate::source::Sink;
use crate::source::record::Record;
use crate::source::runs::attempt::Attempt;
use crate::source::runs::dialects::time_of;
use crate::source::usage::{Usage, UsageByModel};

/// What the request of a `model` event spent. A reply from Inspect's own cache was not paid for again.
pub fn usage_of_request(usage: Json, cache: Json) -> Usage {
    if cache.tag() == "read" {
        Usage { tokens: [Some(0), Some(0), None, None, None], ..Usage::default() }
    } else {
        usage_of(usage)
    }
}

pub fn usage_by_model(model_usage: Json) -> UsageByModel {
    let mut totals = UsageByModel::default();
    model_usage.for_each_member(|model, usage| totals.add(Some(model), usage_of(usage)));
    totals
}

/// Counts the requests of the tries that `retry_on_error` gave up, which the sample's own totals leave out.
pub fn spend_failed_tries(sink: &mut Sink, record: &mut Record, attempt: &mut Attempt, retries: Json) {
    for (number, retry) in retries.items().into_iter().enumerate() {
        for (index, entry) in retry.get("events").items().into_iter().enumerate() {
            let [kind, model, output, cache, time] = entry.pick(["event", "model", "output", "cache", "timestamp"]);
            let (usage, model) = (usage_of_request(output.get("usage"), cache), model.filled());
            if kind.tag() == "model" && usage.has_tokens() {
                let (model, detail) = (model.as_deref(), Some(purpose::FAILED_TRY));
                record.inside(format_args!(".error_retries[{number}].events[{index}]"), |record| {
                    attempt.spend(sink, record, usage, Event { model, detail, ..Event::of(USAGE, time_of(time)) })
                });
            }
        }
    }
}

/// Releases and providers differ in what the input and the output include. The total shows which it is.
fn usage_of(usage: Json) -> Usage {
    let counts =
        ["input_tokens", "output_tokens", "input_tokens_cache_read", "input_tokens_cache_write", "reasoning_tokens"];
    let mut read = Usage::counting(usage.pick(counts)).costing(usage.get("total_cost"));
    let [input, output, cache_read, cache_write, reasoning] = read.tokens.map(|count| count.unwrap_or(0));
    let cached = cache_read + cache_write;
    let unexplained = usage.get("total_tokens").amount().map_or(cached, |total| total - input - output);
    let is_cache_inside = cached <= input && (unexplained == 0 || unexplained == reasoning && reasoning != cached);
    let cache_apart = if is_cache_inside { 0 } else { cached };
    read.tokens[0] = read.tokens[0].map(|input| input + cache_apart);
    read.further_output = if unexplained - cache_apart == reasoning { reasoning } else { 0 };
    read
}
