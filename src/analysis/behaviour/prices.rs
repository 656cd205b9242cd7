//! The price of one request: by the user's own rates, else by the table of `genai-prices`.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use foldhash::HashMap;
use genai_prices::{Calculator, PriceRequest, Usage, UsageKey};
use regex::Regex;

use crate::model::Event;
use crate::model::model_name::{bare, is_local, is_local_provider, stem};
use crate::model::vocabulary::{region, status, tier};

/// The release of `genai-prices`, whose table is built in. A test holds it to Cargo.toml.
pub const PRICE_TABLE: &str = "0.2.1";

/// A total of many requests is priced as requests of this many input tokens, which is in no long-context tier.
const SHORT_REQUEST: f64 = 30_000.0;
/// A request with no time gets the latest price. Today's date would make the answer depend on the day.
const FAR_FUTURE_MICROS: i64 = 4_102_488_000_000_000;
/// What Anthropic adds to the price of tokens that must be served in the US. The table lacks it.
const US_SURCHARGE: f64 = 0.1;

/// What is billed.
#[derive(Debug, Clone, Default)]
pub struct Request {
    pub model: Option<String>,
    /// Its source names a provider that runs on the user's own hardware.
    is_local: bool,
    tier: Option<String>,
    is_in_us: bool,
    time: Option<i64>,
    is_total: bool,
    /// With the cache's reads and writes.
    input: f64,
    output: f64,
    cache_read: f64,
    /// With those for an hour.
    cache_write: f64,
    cache_write_1h: f64,
    searches: f64,
}

impl Request {
    pub fn of(event: &Event, time: Option<i64>) -> Self {
        let is_total = event.status == Some(status::TOTAL);
        let is_local = event.provider.is_some_and(is_local_provider);
        let mut request = Self { model: event.model.map(Into::into), is_local, time, is_total, ..Self::default() };
        request.add(event);
        request
    }

    pub fn add(&mut self, event: &Event) {
        let count = |count: Option<i64>| count.unwrap_or(0).max(0) as f64;
        self.tier = event.tier.map(Into::into).or(self.tier.take());
        self.is_in_us |= event.region == Some(region::US);
        self.output += count(event.generated_tokens.or(event.output_tokens));
        self.cache_read += count(event.cache_read_tokens);
        self.cache_write += count(event.cache_write_tokens);
        self.cache_write_1h = (self.cache_write_1h + count(event.cache_write_1h_tokens)).min(self.cache_write);
        self.input = (self.input + count(event.input_tokens)).max(self.cache_read + self.cache_write);
        self.searches += count(event.web_searches);
    }
}

/// Dollars for a token of fresh input, of output, read from the cache, and written to it for five minutes or an hour.
pub type Rates = [Option<f64>; 5];

/// The user's rates for one model.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ModelRates {
    pub usual: Rates,
    pub fast: Rates,
    /// For all of a request whose input is over this many tokens.
    pub long: Option<(f64, Rates)>,
}

impl ModelRates {
    fn price(&self, request: &Request) -> f64 {
        let long = self.long.filter(|(limit, _)| request.input > *limit && !request.is_total).map(|(_, rates)| rates);
        let fast = matches!(request.tier.as_deref(), Some(tier::FAST | tier::PRIORITY)).then_some(self.fast);
        let rate = |kind: usize| [long, fast, Some(self.usual)].into_iter().flatten().find_map(|rates| rates[kind]);
        let [input, output, cache_read, cache_write, cache_write_1h] = std::array::from_fn(rate);
        let billed = [
            (request.input - request.cache_read - request.cache_write, input),
            (request.output, output),
            (request.cache_read, cache_read.or(input)),
            (request.cache_write - request.cache_write_1h, cache_write.or(input)),
            (request.cache_write_1h, cache_write_1h.or(cache_write).or(input)),
        ];
        billed.into_iter().map(|(tokens, rate)| tokens * rate.unwrap_or(0.0)).sum()
    }
}

/// What the user gave. A model that is in neither gets the built-in price.
#[derive(Debug, Default)]
pub struct Prices {
    /// By name in lower case.
    pub models: HashMap<String, ModelRates>,
    pub table: Option<Calculator>,
}

/// Where a model's price was found.
#[derive(Clone)]
enum Listing {
    Own(Box<ModelRates>),
    InTable { is_users: bool, provider: String, name: String },
}

/// Looks each model up once.
#[derive(Default)]
pub struct Pricer {
    prices: Arc<Prices>,
    /// By name, for hosted providers and for local ones.
    listings: [HashMap<String, Option<Listing>>; 2],
}

impl Pricer {
    pub fn new(prices: Arc<Prices>) -> Self {
        Self { prices, listings: Default::default() }
    }

    pub fn price(&mut self, request: &Request) -> Option<f64> {
        let dollars = self.listed_price(request)?;
        let surcharged =
            if request.is_in_us { self.listed_price(&Request { searches: 0.0, ..request.clone() })? } else { 0.0 };
        Some(dollars + US_SURCHARGE * surcharged)
    }

    fn listed_price(&mut self, request: &Request) -> Option<f64> {
        let (model, side) = (request.model.as_deref()?, usize::from(request.is_local));
        if !self.listings[side].contains_key(model) {
            let listing = self.look_up(model, request.is_local || is_local(model));
            self.listings[side].insert(model.into(), listing);
        }
        match self.listings[side].get(model)?.as_ref()? {
            Listing::Own(rates) => Some(rates.price(request)),
            Listing::InTable { is_users, provider, name } => {
                list_price(self.table(*is_users)?, provider, name, request)
            }
        }
    }

    fn table(&self, is_users: bool) -> Option<&Calculator> {
        if is_users { self.prices.table.as_ref() } else { Some(Calculator::bundled()) }
    }

    fn look_up(&self, written: &str, runs_locally: bool) -> Option<Listing> {
        let model = &*written.to_lowercase();
        let bare = bare(model);
        // A rate that names a hosted provider says nothing of the same weights on the user's own machine.
        let applies = |name: &str| !runs_locally || !name.contains('/') || is_local(name);
        // Of several spellings of one model, the plainest.
        let alike = || self.prices.models.iter().filter(|(name, _)| stem(name) == stem(model) && applies(name));
        let exact = [model, bare].into_iter().find_map(|name| self.prices.models.get(name));
        if let Some(rates) =
            exact.or_else(|| alike().min_by_key(|(name, _)| (name.len(), *name)).map(|(_, rates)| rates))
        {
            return Some(Listing::Own(Box::new(rates.clone())));
        }
        if runs_locally {
            return None;
        }
        // OpenRouter's mark for a model that it serves at no charge.
        if model.ends_with(":free") {
            return Some(Listing::Own(Box::default()));
        }
        // `litellm` takes the provider from a prefix such as `anthropic/`. Bedrock's names have no slash.
        let mut routes = vec![(model, Some("litellm")), (bare, None), (bare, Some("aws"))];
        // OpenRouter's names are in lower case. With capitals, it is a repository of weights that anyone can serve.
        routes.extend((written == model).then_some((model, Some("openrouter"))));
        let usage = Usage::from([(UsageKey::INPUT_TOKENS, 1.0)]);
        for (is_users, (name, provider_id)) in itertools::iproduct!([true, false], routes) {
            let mut request = PriceRequest::new(name, &usage).with_timestamp(instant(FAR_FUTURE_MICROS));
            request.provider_id = provider_id;
            let found = self.table(is_users).and_then(|table| table.calculate(&request).ok());
            let found = found.filter(|found| is_users || !is_other_size(bare, &found.model_id));
            // The table also lists models that it has no price for.
            if let Some(found) = found.filter(|found| is_users || found.total_price > 0.0) {
                let provider = provider_id.filter(|_| name.contains('/')).map_or(found.provider_id, Into::into);
                return Some(Listing::InTable { is_users, provider, name: name.into() });
            }
        }
        None
    }
}

/// The table matches many names by their start, which would give a small distilled model the price of a large one.
fn is_other_size(name: &str, listed: &str) -> bool {
    static SIZE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"distill|\b\d+(\.\d+)?b\b").expect("valid"));
    let listed = listed.to_lowercase();
    SIZE.find(name).is_some_and(|size| !listed.contains(size.as_str()))
}

fn list_price(table: &Calculator, provider: &str, name: &str, request: &Request) -> Option<f64> {
    // A power of two, so that dividing by it is exact.
    let requests =
        if request.is_total { ((request.input / SHORT_REQUEST) as u64 + 1).next_power_of_two() as f64 } else { 1.0 };
    let counts = [
        (UsageKey::INPUT_TOKENS, request.input),
        (UsageKey::OUTPUT_TOKENS, request.output),
        (UsageKey::CACHE_READ_TOKENS, request.cache_read),
        (UsageKey::CACHE_WRITE_TOKENS, request.cache_write),
        (UsageKey::CACHE_WRITE_1H_TOKENS, request.cache_write_1h),
        (UsageKey::WEB_SEARCHES, request.searches),
    ];
    let usage: Usage =
        counts.into_iter().filter(|(_, count)| *count > 0.0).map(|(key, count)| (key, count / requests)).collect();
    let price = |time: i64, tier: Option<&str>| {
        let mut priced = PriceRequest::new(name, &usage).with_provider_id(provider).with_timestamp(instant(time));
        // Anthropic calls it a speed, and OpenAI a service tier. To the table, a batch is a kind of processing.
        let keys = ["speed", "service_tier", "processing"];
        priced.price_context.extend(tier.into_iter().flat_map(|tier| keys.map(|key| (key, tier))));
        Some(table.calculate(&priced).ok()?.total_price * requests)
    };
    let time = request.time.unwrap_or(FAR_FUTURE_MICROS);
    let usual = price(time, None)?;
    let Some(tier) = request.tier.as_deref().filter(|_| usual > 0.0) else { return Some(usual) };
    let in_tier = price(time, Some(tier))?;
    if in_tier != usual {
        return Some(in_tier);
    }
    if tier == tier::FAST && name.contains("claude") {
        return Some(usual * fast_claude_factor(name));
    }
    // The table knows a tier's rates only from the day that they were checked. Before it, their ratio stands in.
    let latest_usual = price(FAR_FUTURE_MICROS, None).filter(|dollars| *dollars > 0.0);
    Some(
        latest_usual
            .zip(price(FAR_FUTURE_MICROS, Some(tier)))
            .map_or(usual, |(latest, in_tier)| usual * in_tier / latest),
    )
}

/// The crate's table has no rates for Claude's fast speed. These are the factors that ccusage has.
fn fast_claude_factor(model: &str) -> f64 {
    let model = model.replace('.', "-");
    if model.contains("opus-4-6") || model.contains("opus-4-7") { 6.0 } else { 2.0 }
}

fn instant(micros: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_micros(micros.max(0).unsigned_abs())
}
