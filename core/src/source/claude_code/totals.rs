//! The totals that `claude -p` prints at the end of each turn, and what they have beyond the lines before them.

use crate::json::Json;
use crate::source::usage::{LEAST_COST, Usage, UsageByModel};

/// The cost and `modelUsage` have the workers too, and run on from turn to turn. A resumed run starts them again.
#[derive(Default)]
pub struct Totals {
    /// What the runs before the latest one spent.
    earlier: Claim,
    latest: Claim,
    /// What events have been given, in the session and its workers.
    counted: UsageByModel,
}

#[derive(Default)]
struct Claim {
    by_model: UsageByModel,
    cost: f64,
}

/// What a turn adds to its lines.
pub struct Rest {
    pub by_model: UsageByModel,
    /// What belongs to no one model. It has a cost, if only 0, whenever the turn has one.
    pub of_turn: Usage,
}

impl Totals {
    pub fn count(&mut self, lines: &UsageByModel) {
        self.counted.add_all(lines);
    }

    /// `own` is the turn's `usage`, which leaves the workers out, and `own_lines` what its lines have of that.
    pub fn end_turn(&mut self, own: Usage, own_lines: Usage, model_usage: Json, cost: Option<f64>) -> Rest {
        let claim = Claim { by_model: by_model(model_usage), cost: cost.unwrap_or(self.latest.cost) };
        let input = |usage: Usage| usage.tokens[0];
        let least_if_going_on = input(self.latest.by_model.total().plus(own));
        let has_restarted = claim.cost < self.latest.cost
            || input(claim.by_model.total()).is_some_and(|claimed| Some(claimed) < least_if_going_on);
        let before = std::mem::replace(&mut self.latest, claim);
        if has_restarted {
            self.earlier.by_model.add_all(&before.by_model);
            self.earlier.cost += before.cost;
        }

        let mut claimed = self.earlier.by_model.clone();
        claimed.add_all(&self.latest.by_model);
        let by_model = claimed.beyond(&self.counted);
        self.counted.add_all(&by_model);
        let uncounted = self.earlier.cost + self.latest.cost - self.counted.total().cost.unwrap_or(0.0);
        let cost = cost.map(|_| if uncounted > LEAST_COST { uncounted } else { 0.0 });
        let is_itemised = self.latest.by_model.total().has_tokens();
        let of_turn = Usage { cost, ..if is_itemised { Usage::default() } else { own.beyond(own_lines) } };
        self.counted.add(None, of_turn);
        Rest { by_model, of_turn }
    }
}

fn by_model(model_usage: Json) -> UsageByModel {
    let mut by_model = UsageByModel::default();
    model_usage.for_each_member(|model, usage| {
        let counts =
            ["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "thinkingTokens"];
        let [searches, cost] = usage.pick(["webSearchRequests", "costUSD"]);
        let usage = Usage::counting(usage.pick(counts)).with_cache_added().costing(cost);
        by_model.add(Some(model), Usage { extras: [None, searches.amount()], ..usage });
    });
    by_model
}
