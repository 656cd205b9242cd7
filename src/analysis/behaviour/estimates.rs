//! The column `estimated_cost_usd` of `events`.

use super::prices::{Pricer, Request};
use crate::model::Event;

/// Prices events in the order in which they are read.
pub struct Estimator {
    pricer: Pricer,
    fragment: Option<i64>,
    latest_time: Option<i64>,
    /// The latest reply, its request so far, and the price of that.
    open: Option<(i64, Request, f64)>,
}

impl Estimator {
    pub fn new(pricer: Pricer) -> Self {
        Self { pricer, fragment: None, latest_time: None, open: None }
    }

    /// An event that only raises the tokens of its reply costs what it adds to that reply's request.
    #[inline]
    pub fn estimate(&mut self, event: &Event) -> Option<f64> {
        if event.fragment != self.fragment {
            (self.fragment, self.latest_time, self.open) = (event.fragment, None, None);
        }
        self.latest_time = event.timestamp.or(self.latest_time);
        if event.model.is_none() || !event.is_billed() {
            return None;
        }
        let (request, before) = match self.open.take() {
            Some((reply, mut request, price)) if event.adds_to_reply(reply) => {
                request.add(event);
                (request, price)
            }
            _ => (Request::of(event, self.latest_time), 0.0),
        };
        let price = self.pricer.price(&request)?;
        self.open = event.reply.map(|reply| (reply, request, price));
        Some(price - before)
    }
}
