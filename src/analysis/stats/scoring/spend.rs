//! The tokens and cost of an attempt or of a group, and what that cost leaves out.

use std::collections::BTreeSet;

use crate::analysis::behaviour::{Dollars, Share, UNNAMED_MODEL};
use crate::model::add_counts;

#[derive(Debug, Clone, Default)]
pub struct Spend {
    pub input_tokens: Option<i64>,
    pub output_tokens: Option<i64>,
    /// The cost of the requests that have one.
    pub priced: Option<Dollars>,
    /// Some request has none.
    pub is_partial: bool,
    pub unpriced_models: BTreeSet<String>,
}

impl Spend {
    /// The cost of every request.
    pub fn cost(&self) -> Option<f64> {
        self.priced.filter(|_| !self.is_partial).map(f64::from)
    }

    pub fn plus(mut self, other: &Self) -> Self {
        self.input_tokens = add_counts(self.input_tokens, other.input_tokens);
        self.output_tokens = add_counts(self.output_tokens, other.output_tokens);
        self.priced = Dollars::sum([self.priced, other.priced]);
        self.is_partial |= other.is_partial;
        self.unpriced_models.extend(other.unpriced_models.iter().cloned());
        self
    }

    /// True if it shows no request.
    pub fn is_empty(&self) -> bool {
        self.input_tokens.max(self.output_tokens) <= Some(0) && self.priced.is_none() && !self.is_partial
    }
}

impl From<&Share> for Spend {
    fn from(share: &Share) -> Self {
        // Without counts of tokens, no price would help.
        let lacks_price = share.unpriced_requests > 0 && share.input_tokens.or(share.output_tokens).is_some();
        let name = || share.model.as_deref().unwrap_or(UNNAMED_MODEL).to_owned();
        Self {
            input_tokens: share.input_tokens,
            output_tokens: share.output_tokens,
            priced: share.priced_cost_usd,
            is_partial: share.unpriced_requests > 0 || share.is_in_undivided_total,
            unpriced_models: lacks_price.then(name).into_iter().collect(),
        }
    }
}
