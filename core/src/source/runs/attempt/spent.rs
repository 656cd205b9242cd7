//! What an attempt's events have been given so far, and so what is left of a total that its source records.

use crate::source::usage::{LEAST_COST, Usage, UsageByModel};

#[derive(Default)]
pub struct Spent {
    /// With that of its workers.
    by_model: UsageByModel,
    /// Without that of its workers.
    own_cost: f64,
    /// Some request has tokens and no cost.
    lacks_a_cost: bool,
}

impl Spent {
    pub fn add(&mut self, model: Option<&str>, usage: Usage) {
        self.by_model.add(model, usage);
        self.own_cost += usage.cost.unwrap_or(0.0);
        self.lacks_a_cost |= usage.cost.is_none() && usage.has_tokens();
    }

    pub fn add_worker(&mut self, worker: &Self) {
        self.by_model.add_all(&worker.by_model);
        self.lacks_a_cost |= worker.lacks_a_cost;
    }

    pub fn total(&self) -> Usage {
        self.by_model.total()
    }

    /// Its cost is below 0 where the costs of the session's own requests add up to more than the total.
    pub fn rest_of(&self, total: Usage) -> Usage {
        let rest = self.settled(total, total.beyond(self.total()));
        let correction = total.cost.map(|total| total - self.own_cost).filter(|rest| *rest < -LEAST_COST);
        Usage { cost: correction.or(rest.cost), ..rest }
    }

    pub fn rest_of_each<'t>(&self, totals: &'t UsageByModel) -> Vec<(Option<&'t str>, Usage)> {
        let rests = totals.beyond(&self.by_model);
        totals.iter().zip(rests.iter()).map(|((model, total), (_, rest))| (model, self.settled(total, rest))).collect()
    }

    /// A cost of 0 says that the tokens without a cost are in the total, so that they are not priced again.
    fn settled(&self, total: Usage, rest: Usage) -> Usage {
        let must_say_so = total.cost.is_some() && (self.lacks_a_cost || rest.has_tokens());
        Usage { cost: rest.cost.or(must_say_so.then_some(0.0)), ..rest }
    }
}
