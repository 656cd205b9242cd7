//! A session's tokens, and the model that wrote most of them.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use crate::model::{Event, Sparse, Text, TokenCounts, add_counts, add_tokens, impl_empty};

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub tokens: Sparse<Tokens>,
    pub main_model: Option<Text>,
}

/// The sums of the columns in [`Event::TOKENS`].
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tokens(pub TokenCounts);

impl_empty!(Tokens);

#[derive(Default)]
pub struct UsageFollower {
    tokens: TokenCounts,
    /// Each of the agent's models, with the tokens that it wrote.
    models: Vec<(Text, Option<i64>)>,
    /// The main model of the session before, whose name is shared if it is the same.
    previous: Option<Text>,
}

impl UsageFollower {
    #[inline]
    pub fn push(&mut self, event: &Event) {
        let tokens = event.tokens();
        if tokens.iter().all(Option::is_none) && event.cost_usd.is_none() && event.reply.is_none() {
            return;
        }
        add_tokens(&mut self.tokens, tokens);
        let Some(model) = event.model.filter(|_| !event.is_others_request()) else { return };
        let place = self.models.iter().position(|(name, _)| name == model).unwrap_or_else(|| {
            self.models
                .push((self.previous.clone().filter(|name| name == model).unwrap_or_else(|| model.into()), None));
            self.models.len() - 1
        });
        let written = &mut self.models[place].1;
        *written = add_counts(*written, event.output_tokens);
    }

    /// Gives what it has learnt, and is then ready for another session.
    pub fn finish(&mut self) -> Usage {
        let main_model =
            self.models.drain(..).map(|(name, written)| (Reverse(written), name)).min().map(|(_, name)| name);
        self.previous.clone_from(&main_model);
        Usage { tokens: Tokens(std::mem::take(&mut self.tokens)).into(), main_model }
    }
}
