//! Counts each request's tokens once. One reply is several lines that repeat its usage.

use foldhash::HashMap;

use crate::json::{Json, json_record};
use crate::model::vocabulary::tier;
use crate::model::{Event, Tokens};
use crate::source::running_totals::rise;

json_record!(pub Usage {
    fresh = "input_tokens",
    output = "output_tokens",
    cache_read = "cache_read_input_tokens",
    cache_write = "cache_creation_input_tokens",
    cache_creation,
    server_tool_use,
    speed,
    iterations,
});

impl Usage<'_> {
    pub fn tokens(&self) -> Tokens {
        let [fresh, output, cache_read, cache_write] =
            [self.fresh, self.output, self.cache_read, self.cache_write].map(Json::amount);
        let input = [fresh, cache_read, cache_write].into_iter().flatten().reduce(|sum, part| sum + part);
        [input, output, cache_read, cache_write, None]
    }
}

/// What a request is billed for.
#[derive(Clone, Copy, Default)]
pub struct Spent {
    pub tokens: Tokens,
    /// Cache writes for an hour, and searches.
    extras: [Option<i64>; 2],
    is_fast: bool,
}

impl Spent {
    pub fn of(usage: &Usage) -> Self {
        let for_an_hour = usage.cache_creation.get("ephemeral_1h_input_tokens");
        let extras = [for_an_hour, usage.server_tool_use.get("web_search_requests")].map(Json::amount);
        Self { tokens: usage.tokens(), extras, is_fast: usage.speed.tag() == tier::FAST }
    }

    /// How far this is above `most`, which it then raises.
    fn rise(self, most: &mut Self) -> Self {
        Self { tokens: rise(self.tokens, &mut most.tokens), extras: rise(self.extras, &mut most.extras), ..self }
    }

    pub fn give_to(self, event: Event<'_>) -> Event<'_> {
        let [cache_write_1h_tokens, web_searches] = self.extras;
        let tier = self.is_fast.then_some(tier::FAST);
        Event { cache_write_1h_tokens, web_searches, tier, ..event.with_tokens(self.tokens) }
    }

    /// For a stored event that has only its tokens. Searches are left out, since each line of a reply repeats them.
    pub fn complete(self, event: Event<'_>) -> Event<'_> {
        let [for_an_hour, _] = self.extras;
        let tier = self.is_fast.then_some(tier::FAST);
        Event { cache_write_1h_tokens: for_an_hour.min(event.cache_write_tokens), tier, ..event }
    }
}

#[derive(Default)]
pub struct Replies {
    /// For each `message.id`, its number and the most that any of its lines has claimed.
    by_id: HashMap<String, (i64, Spent)>,
    /// The same for the advisor's requests, by reply and place in it.
    advice: HashMap<(i64, usize), Spent>,
}

impl Replies {
    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    /// The reply's number, and how far this line raises what it spent.
    pub fn count(&mut self, id: &str, usage: &Usage) -> (i64, Spent) {
        let next = self.by_id.len() as i64;
        let id = if id.is_empty() { next.to_string() } else { id.to_owned() };
        let (reply, most) = self.by_id.entry(id).or_insert((next, Spent::default()));
        (*reply, Spent::of(usage).rise(most))
    }

    /// The model and the rise of each request to an advisor, which the reply's own figures leave out.
    pub fn count_advice<'j>(&mut self, reply: i64, usage: &Usage<'j>) -> Vec<(Json<'j>, Spent)> {
        let mut rises = Vec::new();
        if !usage.iterations.raw().is_some_and(|raw| raw.contains("advisor_message")) {
            return rises;
        }
        for (index, request) in usage.iterations.items().into_iter().enumerate() {
            if request.get("type").tag() == "advisor_message" {
                let rise = Spent::of(&request.into()).rise(self.advice.entry((reply, index)).or_default());
                rises.extend(rise.tokens.iter().any(|count| *count > Some(0)).then(|| (request.get("model"), rise)));
            }
        }
        rises
    }
}
