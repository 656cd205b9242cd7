//! What a session's requests spent on each model, and the largest of them.

use serde::{Deserialize, Serialize};

use super::citations::{Citations, Topic};
use super::dollars::Dollars;
use super::prices::{Pricer, Request};
use crate::model::model_name::is_same_model;
use crate::model::vocabulary::{USAGE, purpose, status};
use crate::model::{Event, add_counts};

/// No request costs this many dollars.
const MOST_DOLLARS: f64 = 1e5;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spending {
    pub largest_request: Option<i64>,
    /// Some event has a count of tokens or a cost, if only 0.
    pub is_measured: bool,
    /// Some event stands for many requests, which include those of its workers.
    pub has_total: bool,
    /// The cost that the source recorded for all models together, beyond that of single requests.
    pub shared_cost: Option<Dollars>,
    pub models: Vec<OfModel>,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OfModel {
    pub name: Option<String>,
    pub input_tokens: Option<i64>,
    pub output_tokens: Option<i64>,
    pub recorded: Option<Dollars>,
    /// The source recorded the cost of all this model's requests, those of workers too.
    pub has_recorded_total: bool,
    /// Its source says that the input of some of its requests was never written.
    pub lacks_some_input: bool,
    /// The requests whose cost the session does not record.
    pub unrecorded: Estimate,
    /// The requests whose cost is in `Spending::shared_cost`.
    pub in_shared_cost: Estimate,
}

/// Some requests at their list prices.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    /// Of those that have a price.
    pub dollars: Option<Dollars>,
    pub unpriced: i64,
}

impl Estimate {
    pub fn is_empty(self) -> bool {
        self.dollars.is_none() && self.unpriced == 0
    }

    pub fn add(&mut self, other: Self) {
        self.dollars = Dollars::sum([self.dollars, other.dollars]);
        self.unpriced += other.unpriced;
    }
}

impl Spending {
    fn of_model(&mut self, name: Option<&str>) -> &mut OfModel {
        let place = self.models.iter().position(|model| model.name.as_deref() == name).unwrap_or_else(|| {
            // Nearly every session has one model, and a corpus can have a million sessions.
            self.models.reserve_exact(1);
            self.models.push(OfModel { name: name.map(Into::into), ..OfModel::default() });
            self.models.len() - 1
        });
        &mut self.models[place]
    }

    fn estimate(&mut self, request: &Request, pricer: &mut Pricer) {
        let dollars = pricer.price(request).map(Dollars::from);
        let estimate = Estimate { dollars, unpriced: i64::from(dollars.is_none()) };
        self.of_model(request.model.as_deref()).unrecorded.add(estimate);
    }

    fn record(&mut self, model: Option<&str>, cost: Dollars) {
        let recorded = &mut self.of_model(model).recorded;
        *recorded = Dollars::sum([*recorded, Some(cost)]);
    }

    /// A recorded total holds the cost of the requests before it, and not of those that follow.
    fn record_total(&mut self, total: &Event, cost: Dollars) {
        if total.detail == Some(purpose::REST_OF_MODEL) {
            self.record(total.model, cost);
            for model in self.models.iter_mut().filter(|model| is_same_model(model.name.as_deref(), total.model)) {
                (model.has_recorded_total, model.unrecorded) = (true, Estimate::default());
            }
        } else {
            self.shared_cost = Dollars::sum([self.shared_cost, Some(cost)]);
            self.models.iter_mut().for_each(|model| model.in_shared_cost.add(std::mem::take(&mut model.unrecorded)));
        }
    }
}

#[derive(Default)]
pub struct SpendingFollower {
    spending: Spending,
    /// A reply's later events can raise its tokens, so its request is priced when the next one comes.
    open: Option<(i64, Request)>,
    largest_seq: Option<i64>,
    latest_time: Option<i64>,
}

impl SpendingFollower {
    pub fn push(&mut self, event: &Event, pricer: &mut Pricer, citations: &mut Citations) {
        self.latest_time = event.timestamp.or(self.latest_time);
        let is_total = event.status == Some(status::TOTAL);
        // The rest of a total is below 0 where it corrects the costs of single requests.
        let least = if is_total { -MOST_DOLLARS } else { 0.0 };
        let recorded = event.cost_usd.filter(|dollars| (least..MOST_DOLLARS).contains(dollars)).map(Dollars::from);
        let most_tokens = event.tokens().into_iter().max().flatten();
        self.spending.is_measured |= most_tokens.is_some() || recorded.is_some();
        let has_tokens = event.is_billed();
        if event.is(USAGE) && event.status == Some(status::UNREAD) {
            self.spending.of_model(event.model).lacks_some_input = true;
        }
        if !has_tokens && recorded.is_none() {
            return;
        }
        citations.add(Topic::Request, event.seq);
        self.spending.has_total |= is_total;
        if !is_total && !event.is_others_request() && event.input_tokens > self.spending.largest_request {
            (self.spending.largest_request, self.largest_seq) = (event.input_tokens, event.seq);
        }
        let model = self.spending.of_model(event.model);
        model.input_tokens = add_counts(model.input_tokens, event.input_tokens);
        model.output_tokens = add_counts(model.output_tokens, event.output_tokens);
        match recorded {
            None => self.estimate(event, pricer),
            Some(cost) if !is_total => self.spending.record(event.model, cost),
            Some(cost) => {
                if has_tokens {
                    self.estimate(event, pricer);
                }
                self.close_request(pricer);
                self.spending.record_total(event, cost);
            }
        }
    }

    fn estimate(&mut self, event: &Event, pricer: &mut Pricer) {
        match (&mut self.open, event.reply) {
            (Some((reply, open)), _) if event.adds_to_reply(*reply) => open.add(event),
            (_, Some(reply)) => {
                self.close_request(pricer);
                self.open = Some((reply, Request::of(event, self.latest_time)));
            }
            (_, None) => self.spending.estimate(&Request::of(event, self.latest_time), pricer),
        }
    }

    fn close_request(&mut self, pricer: &mut Pricer) {
        if let Some((_, request)) = self.open.take() {
            self.spending.estimate(&request, pricer);
        }
    }

    pub fn finish(mut self, pricer: &mut Pricer, citations: &mut Citations) -> Spending {
        self.close_request(pricer);
        citations.add(Topic::LargestRequest, self.largest_seq);
        self.spending
    }
}
