//! What a request, or a whole session, spent.

use crate::json::{Json, json_record};
use crate::model::model_name::is_same_model;
use crate::model::vocabulary::{purpose, region, tier};
use crate::model::{Event, Tokens, add_counts};

json_record!(
    /// The members of a `usage` object, under the names of every provider.
    pub UsageFields {
        input_tokens, output_tokens, cache_read_input_tokens, cache_creation_input_tokens, cache_creation,
        server_tool_use, service_tier, speed, inference_geo, iterations, output_tokens_details, input_tokens_details,
        prompt_tokens, completion_tokens, total_tokens, prompt_tokens_details, completion_tokens_details,
        cached_tokens, cache_read_tokens, prompt_cache_hit_tokens, cache_write_tokens, cache_write_input_tokens,
        reasoning_tokens, reasoning_output_tokens, thoughts_tokens, cost,
    }
);

/// A smaller difference between two sums of dollars comes from rounding.
pub const LEAST_COST: f64 = 1e-9;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Usage {
    /// The input includes what was cached.
    pub tokens: Tokens,
    /// Reasoning that the output leaves out.
    pub further_output: i64,
    /// Cache writes for an hour, and searches.
    pub extras: [Option<i64>; 2],
    pub tier: Option<&'static str>,
    pub region: Option<&'static str>,
    pub cost: Option<f64>,
}

/// A request that was paid for and is no reply in the conversation.
#[derive(Debug, Clone)]
pub struct SideRequest {
    /// Without one, it is that of the message that tells of it.
    pub model: Option<String>,
    pub usage: Usage,
    /// One of `vocabulary::purpose`.
    pub purpose: &'static str,
}

impl UsageFields<'_> {
    /// The requests to an advisor or for a compaction, which Anthropic leaves out of a reply's own figures.
    pub fn side_requests(&self) -> Vec<SideRequest> {
        let side_request = |request: Json| {
            let [kind, model] = request.pick(["type", "model"]);
            let purpose = match kind.tag() {
                "advisor_message" => purpose::ADVISOR,
                "compaction" => purpose::COMPACTION,
                _ => return None,
            };
            Some(SideRequest { model: model.filled().map(Into::into), usage: Usage::of(request), purpose })
        };
        self.iterations.items().into_iter().filter_map(side_request).collect()
    }
}

/// The value of `tier` for what a provider calls a speed or a service tier. The usual one has none.
pub fn tier_named(name: Json) -> Option<&'static str> {
    [tier::FAST, tier::PRIORITY, tier::FLEX, tier::BATCH].into_iter().find(|tier| *tier == name.tag())
}

impl Usage {
    /// Reads the `usage` of OpenAI's two APIs, of Anthropic's, and of those who copy them.
    pub fn of(usage: Json) -> Self {
        Self::of_fields(&usage.into())
    }

    pub fn of_fields(usage: &UsageFields) -> Self {
        let [cached, written, created] = (usage.prompt_tokens_details.or(usage.input_tokens_details)).pick([
            "cached_tokens",
            "cache_write_tokens",
            "cache_creation_tokens",
        ]);
        let [reasoning, thinking] = (usage.completion_tokens_details.or(usage.output_tokens_details))
            .pick(["reasoning_tokens", "thinking_tokens"]);
        // A gateway that writes a count under several names may leave some of them at 0.
        let most = |counts: &[Json]| counts.iter().filter_map(|count| count.amount()).max();
        // Only Anthropic's `input_tokens` leaves the cache out.
        let anthropic = [usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens];
        let with_cache = anthropic.into_iter().filter_map(Json::amount).reduce(i64::saturating_add);
        let tokens = [
            usage.prompt_tokens.amount().filter(|input| *input > 0 || with_cache.is_none()).or(with_cache),
            most(&[usage.completion_tokens, usage.output_tokens]),
            most(&[
                usage.cache_read_input_tokens,
                cached,
                usage.cached_tokens,
                usage.cache_read_tokens,
                usage.prompt_cache_hit_tokens,
            ]),
            most(&[
                usage.cache_creation_input_tokens,
                usage.cache_write_tokens,
                usage.cache_write_input_tokens,
                written,
                created,
            ]),
            most(&[reasoning, thinking, usage.reasoning_tokens, usage.reasoning_output_tokens, usage.thoughts_tokens]),
        ];
        let for_an_hour = usage.cache_creation.get("ephemeral_1h_input_tokens");
        let read = Self {
            tokens,
            extras: [for_an_hour, usage.server_tool_use.get("web_search_requests")].map(Json::amount),
            tier: tier_named(usage.speed).or(tier_named(usage.service_tier)),
            region: (usage.inference_geo.tag() == region::US).then_some(region::US),
            ..Self::default()
        };
        let read = read.costing(usage.cost).with_reasoning_as_in(usage.total_tokens);
        if !usage.prompt_tokens.is_set() && read.lacks_cache_in_input() { read.with_cache_added() } else { read }
    }

    /// From the input, the output, the cache's reads and writes, and the reasoning.
    pub fn counting(counts: [Json; 5]) -> Self {
        Self { tokens: counts.map(Json::amount), ..Self::default() }
    }

    /// Harnesses write 0 for a model that they have no price for.
    pub fn costing(self, dollars: Json) -> Self {
        Self { cost: dollars.number().filter(|dollars| *dollars > 0.0).or(self.cost), ..self }
    }

    /// Some providers leave the reasoning out of the output, which shows in their total of tokens.
    pub fn with_reasoning_as_in(self, total: Json) -> Self {
        let [input, output, .., reasoning] = self.tokens.map(|count| count.unwrap_or(0));
        let is_apart = total.amount() == Some(input + output + reasoning);
        Self { further_output: if is_apart { reasoning } else { 0 }, ..self }
    }

    /// True if the input is too small to include the cache's reads and writes.
    pub fn lacks_cache_in_input(&self) -> bool {
        self.tokens[0].is_some_and(|input| input < self.cached())
    }

    pub fn with_cache_added(mut self) -> Self {
        self.tokens[0] = self.tokens[0].map(|fresh| fresh + self.cached());
        self
    }

    fn cached(&self) -> i64 {
        let [_, _, read, written, _] = self.tokens;
        read.unwrap_or(0) + written.unwrap_or(0)
    }

    /// True if it has no figure at all, not even 0.
    pub fn is_unknown(&self) -> bool {
        self.tokens.iter().chain(&self.extras).all(Option::is_none) && self.further_output == 0 && self.cost.is_none()
    }

    pub fn has_tokens(&self) -> bool {
        self.tokens.iter().any(|count| *count > Some(0))
    }

    pub fn plus(mut self, other: Self) -> Self {
        for (sum, count) in self.counts_mut().zip(other.counts()) {
            *sum = add_counts(*sum, count);
        }
        self.further_output += other.further_output;
        self.cost = self.cost.into_iter().chain(other.cost).reduce(|sum, cost| sum + cost);
        self
    }

    /// What this total has that `counted` does not.
    pub fn beyond(mut self, counted: Self) -> Self {
        for (total, counted) in self.counts_mut().zip(counted.counts()) {
            *total = total.map(|total| total - counted.unwrap_or(0)).filter(|rest| *rest > 0 || counted.is_none());
        }
        self.further_output = (self.further_output - counted.further_output).max(0);
        self.cost = self.cost.map(|total| total - counted.cost.unwrap_or(0.0)).filter(|rest| *rest > LEAST_COST);
        self
    }

    fn counts(self) -> impl Iterator<Item = Option<i64>> {
        self.tokens.into_iter().chain(self.extras)
    }

    fn counts_mut(&mut self) -> impl Iterator<Item = &mut Option<i64>> {
        self.tokens.iter_mut().chain(&mut self.extras)
    }

    pub fn give_to(self, event: Event<'_>) -> Event<'_> {
        let event = event.with_tokens(self.tokens);
        let generated_tokens = event.output_tokens.map(|output| output + self.further_output);
        let ([cache_write_1h_tokens, web_searches], Self { tier, region, .. }) = (self.extras, self);
        Event { generated_tokens, cache_write_1h_tokens, web_searches, tier, region, cost_usd: self.cost, ..event }
    }
}

/// What each model spent, in the order in which they first came.
#[derive(Debug, Clone, Default)]
pub struct UsageByModel(Vec<(Option<String>, Usage)>);

impl UsageByModel {
    pub fn add(&mut self, model: Option<&str>, usage: Usage) {
        match self.0.iter_mut().find(|(name, _)| name.as_deref() == model) {
            Some((_, sum)) => *sum = sum.plus(usage),
            None if usage.is_unknown() => {}
            None => self.0.push((model.map(Into::into), usage)),
        }
    }

    pub fn add_all(&mut self, other: &Self) {
        other.iter().for_each(|(model, usage)| self.add(model, usage));
    }

    pub fn iter(&self) -> impl Iterator<Item = (Option<&str>, Usage)> + Clone {
        self.0.iter().map(|(model, usage)| (model.as_deref(), *usage))
    }

    pub fn total(&self) -> Usage {
        self.iter().map(|(_, usage)| usage).fold(Usage::default(), Usage::plus)
    }

    /// What each of these totals has that `counted` does not. The models keep their order.
    pub fn beyond(&self, counted: &Self) -> Self {
        let is_listed = |model| self.iter().any(|(name, _)| is_same_model(name, model));
        let (listed, aliased): (Vec<_>, Vec<_>) = counted.iter().partition(|(model, _)| is_listed(*model));
        let mut rests = self.clone();
        // A gateway may answer under another name than it was asked by. Those requests are in some total too.
        for (model, mut usage) in listed.into_iter().chain(aliased) {
            let may_hold_it = |name: Option<&str>| is_same_model(name, model) || !is_listed(model);
            for (_, rest) in rests.0.iter_mut().filter(|(name, _)| may_hold_it(name.as_deref())) {
                (*rest, usage) = (rest.beyond(usage), usage.beyond(*rest));
            }
        }
        rests
    }
}

crate::impl_empty!(Usage);
