//! Counts each request's tokens once. One reply is several lines that repeat its usage.

use foldhash::HashMap;

use crate::model::{Event, identity};
use crate::source::running_totals::rise;
use crate::source::usage::{SideRequest, Usage, UsageFields};

/// How far `usage` is above `most`, which it then raises. A line's own cost is left out, since each line repeats it.
fn rise_over(usage: Usage, most: &mut Usage) -> Usage {
    let (tokens, extras) = (rise(usage.tokens, &mut most.tokens), rise(usage.extras, &mut most.extras));
    Usage { tokens, extras, tier: usage.tier, region: usage.region, ..Usage::default() }
}

/// Fills in a stored event that has only its tokens. Searches are left out, since each line of a reply repeats them.
pub fn complete<'e>(event: Event<'e>, usage: Usage) -> Event<'e> {
    let ([.., reasoning], [for_an_hour, _]) = (usage.tokens, usage.extras);
    Event {
        reasoning_tokens: event.reasoning_tokens.or(reasoning.min(event.output_tokens)),
        cache_write_1h_tokens: for_an_hour.min(event.cache_write_tokens),
        tier: usage.tier,
        region: usage.region,
        ..event
    }
}

#[derive(Default)]
pub struct Replies {
    /// The latest reply of each `message.id`.
    by_id: HashMap<String, Reply>,
    count: i64,
    /// How many prompts and results the model has been given.
    inputs: usize,
    /// The most that has been claimed for each side request, by its reply and its place there.
    side_requests: HashMap<(i64, usize), Usage>,
}

#[derive(Default)]
struct Reply {
    number: i64,
    /// The identity of its `requestId`.
    request: Option<i64>,
    /// The most that any of its lines has claimed.
    most: Usage,
    /// `Replies::inputs` at its latest line.
    inputs: usize,
}

impl Reply {
    /// Some gateways give every reply one `message.id`. A result between two lines does not show that alone, since
    /// parallel calls are written that way too.
    fn is_other_than(&self, request: Option<i64>, usage: &Usage, inputs: usize) -> bool {
        let [own_input, input] = [&self.most, usage].map(|usage| usage.tokens[0].unwrap_or(0));
        match self.request.zip(request) {
            Some((own, other)) => own != other,
            None => self.inputs != inputs && own_input > 0 && input > 0 && own_input != input,
        }
    }
}

impl Replies {
    pub fn len(&self) -> i64 {
        self.count
    }

    /// Notes a prompt or a result.
    pub fn saw_input(&mut self) {
        self.inputs += 1;
    }

    /// The reply's number, and how far this line raises what it spent.
    pub fn count(&mut self, id: &str, request_id: &str, usage: &UsageFields) -> (i64, Usage) {
        let (usage, request) = (Usage::of_fields(usage), (!request_id.is_empty()).then(|| identity(&[request_id])));
        let id = if id.is_empty() { self.count.to_string() } else { id.to_owned() };
        let next = || Reply { number: self.count, request, ..Reply::default() };
        let reply = self.by_id.entry(id).or_insert_with(next);
        if reply.is_other_than(request, &usage, self.inputs) {
            *reply = next();
        }
        (reply.inputs, self.count) = (self.inputs, self.count.max(reply.number + 1));
        (reply.number, rise_over(usage, &mut reply.most))
    }

    /// The side requests that this line of a reply raises, each with its rise.
    pub fn count_side_requests(&mut self, reply: i64, usage: &UsageFields) -> Vec<SideRequest> {
        let mut requests = usage.side_requests();
        for (index, request) in requests.iter_mut().enumerate() {
            request.usage = rise_over(request.usage, self.side_requests.entry((reply, index)).or_default());
        }
        requests.retain(|request| request.usage.has_tokens());
        requests
    }
}
