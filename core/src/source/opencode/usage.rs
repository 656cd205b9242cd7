//! The tokens and cost of the request behind one message.

use crate::json::Json;
use crate::model::vocabulary::status;
use crate::model::{Event, Tokens};

/// OpenCode's `input` leaves the cache out, and the `input_tokens` column does not.
pub fn tokens_of(tokens: Json) -> Tokens {
    let [input, output, reasoning, cache] = tokens.pick(["input", "output", "reasoning", "cache"]);
    let [cache_read, cache_write] = cache.pick(["read", "write"]).map(Json::amount);
    let input = input.amount().map(|fresh| fresh + cache_read.unwrap_or(0) + cache_write.unwrap_or(0));
    [input, output.amount(), cache_read, cache_write, reasoning.amount()]
}

pub fn is_abortion(error: Json) -> bool {
    matches!(error.get("name").or(error.get("type")).tag(), "MessageAbortedError" | "aborted")
}

pub fn provider_of(message: Json<'_>) -> Option<&str> {
    let [provider, model] = message.pick(["providerID", "model"]);
    Some(provider.or(model.get("providerID")).tag()).filter(|provider| !provider.is_empty())
}

/// `event`, with what the message spent and whether it was interrupted.
pub fn of<'e>(message: Json<'e>, event: Event<'e>) -> Event<'e> {
    let [tokens, cost, error] = message.pick(["tokens", "cost", "error"]);
    let event = event.with_tokens(tokens_of(tokens));
    // Some releases have the reasoning inside `output`, which shows in their `total`.
    let without_reasoning = event.input_tokens.unwrap_or(0) + event.output_tokens.unwrap_or(0);
    let apart = event.reasoning_tokens.filter(|_| tokens.get("total").amount() != Some(without_reasoning));
    Event {
        generated_tokens: event.output_tokens.map(|output| output + apart.unwrap_or(0)),
        // OpenCode writes 0 for a model that it has no price for.
        cost_usd: cost.number().filter(|dollars| *dollars > 0.0),
        provider: provider_of(message),
        status: is_abortion(error).then_some(status::INTERRUPTED),
        ..event
    }
}
