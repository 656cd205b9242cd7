//! How long a row is, and how much of it fits a limit.

use itertools::Itertools;
use serde_json::Value;

use super::conversation::openai::{as_completion, for_templates};
use super::conversation::{Tools, Turn, estimated_tokens};
use super::output::ledger::Reason;
use super::shape::Shape;

/// The turns of a row that are kept, and their tokens.
pub struct Fit {
    pub turns: usize,
    pub tokens: u64,
}

/// A row that cannot be written.
pub struct Misfit {
    pub reason: Reason,
    /// Of its shortest form, or 0 if they cannot be counted.
    pub tokens: u64,
    /// What its chat template said against it.
    pub refusal: Option<String>,
}

impl Misfit {
    pub fn refused(refusal: String) -> Self {
        Self { reason: Reason::TemplateRefuses, tokens: 0, refusal: Some(refusal) }
    }
}

impl Shape {
    /// Takes a row of so many tokens, unless they are too many.
    pub fn admit(&self, tokens: u64) -> Result<u64, Misfit> {
        let fits = self.max_tokens.is_none_or(|most| tokens <= most);
        if fits { Ok(tokens) } else { Err(Misfit { reason: Reason::TooLong, tokens, refusal: None }) }
    }

    /// A count stands under the estimate's name too, which programs read.
    pub fn note_tokens(&self, metadata: &mut Value, tokens: u64) {
        metadata["estimated_tokens"] = tokens.into();
        if self.tokenizer.is_some() {
            metadata["tokens"] = tokens.into();
        }
    }

    /// The tokens of a row that has all of these turns.
    pub fn tokens_of(&self, turns: &[Turn], tools: &Tools) -> Result<u64, Misfit> {
        match &self.tokenizer {
            Some(tokenizer) => tokenizer.count(for_templates(turns), tools.declarations()).map_err(Misfit::refused),
            None => Ok(estimated_tokens(tools.bytes() + turns.iter().map(Turn::bytes).sum::<usize>())),
        }
    }

    /// The tokens of a step, which ends before the results of its calls. Without a tokenizer, they are the `estimate`.
    pub fn tokens_of_step(&self, turns: &[Turn], tools: &Tools, estimate: u64) -> Result<u64, Misfit> {
        let (Some(tokenizer), Some((Turn::Reply(target), before))) = (&self.tokenizer, turns.split_last()) else {
            return Ok(estimate);
        };
        let messages = for_templates(before).into_iter().chain([as_completion(target)]).collect();
        tokenizer.count(messages, tools.declarations()).map_err(Misfit::refused)
    }

    /// All the turns or, where rows may be cut, those up to the last reply that fits with its results.
    pub fn fit(&self, turns: &[Turn], tools: &Tools) -> Result<Fit, Misfit> {
        let up_to = |end: usize| Ok(Fit { turns: end, tokens: self.admit(self.tokens_of(&turns[..end], tools)?)? });
        let mut best = up_to(turns.len());
        if !self.truncate || !matches!(best, Err(Misfit { reason: Reason::TooLong, .. })) {
            return best;
        }
        let is_trained =
            |turn: &Turn| turn.reply().is_some_and(|reply| reply.untrained.is_none() && reply.seq.is_some());
        let ends = turns.iter().positions(is_trained).map(|last| last + 1).collect_vec();
        let mut untried = &ends[..];
        while let Some(end) = untried.get(untried.len() / 2) {
            let (shorter, longer) = (&untried[..untried.len() / 2], &untried[untried.len() / 2 + 1..]);
            let tried = up_to(*end);
            untried = if tried.is_ok() { longer } else { shorter };
            if tried.is_ok() || best.is_err() {
                best = tried;
            }
        }
        best
    }
}
