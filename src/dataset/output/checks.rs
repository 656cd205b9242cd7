//! Reads each row as a curator would, and counts what one would want to know of before training on it.

use serde::Serialize;
use serde_json::Value;

use crate::dataset::conversation::{Reply, Turn};
use crate::masking::credentials::MARK;
use crate::model::Voice;
use crate::source::split_reasoning;

/// Counts over the model's turns that a dataset teaches: all those of a session's row, and the target of a step.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RowChecks {
    /// How many there are.
    pub turns: u64,
    /// Those with private reasoning in their text.
    pub with_reasoning: u64,
    /// Those that have no text, because it was all reasoning and that is left out.
    pub emptied: u64,
    /// Those that lack the reasoning that their prompt asks for between tags, because it is left out.
    pub without_asked_reasoning: u64,
    /// Those with calls, where the prompt asks for actions as text.
    pub against_prompt: u64,
    /// Those that were rebuilt from their calls, in the form that the prompt asks for.
    pub rebuilt: u64,
    /// Those that lost a call which had no result.
    pub missing_a_call: u64,
    /// Those that the model was given: in its prompt, or as what a compaction kept of an earlier context.
    pub repeated: u64,
    /// The empty results that stand for one that the source does not have.
    pub empty_results: u64,
    /// The masks in their text and their calls, which a model would learn to write.
    pub masks: u64,
    /// The other turns of the model, which are marked as not to be trained on.
    pub not_trained: u64,
    /// The rows that were cut short to fit.
    pub truncated_rows: u64,
    /// The conversations that have no request, or no reply.
    pub one_sided_rows: u64,
}

impl RowChecks {
    pub(crate) fn of(turns: &[Turn]) -> Self {
        let is_asked = turns.iter().any(|turn| turn.reply().is_none() && !turn.is_from(Voice::System));
        let is_one_sided = !is_asked || turns.iter().all(|turn| turn.reply().is_none());
        let of_row = Self { one_sided_rows: is_one_sided.into(), ..Self::default() };
        turns.iter().filter_map(Turn::reply).map(Self::of_reply).fold(of_row, Self::plus)
    }

    pub(crate) fn of_reply(reply: &Reply) -> Self {
        if reply.untrained.is_some() {
            return Self { not_trained: 1, ..Self::default() };
        }
        let in_calls: usize = reply.calls.iter().map(|call| masks_in(&call.arguments)).sum();
        Self {
            turns: 1,
            with_reasoning: split_reasoning(&reply.text).is_some().into(),
            emptied: (reply.has_lost_reasoning && reply.text.trim().is_empty()).into(),
            without_asked_reasoning: reply.lacks_asked_reasoning.into(),
            against_prompt: reply.is_against_prompt.into(),
            rebuilt: reply.is_rebuilt.into(),
            missing_a_call: (reply.is_altered && reply.seq.is_some()).into(),
            repeated: (reply.seq.is_none() || reply.is_given).into(),
            empty_results: reply.calls.iter().filter(|call| call.has_made_up_result()).count() as u64,
            masks: (reply.text.matches(MARK).count() + reply.reasoning.matches(MARK).count() + in_calls) as u64,
            ..Self::default()
        }
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            turns: self.turns + other.turns,
            with_reasoning: self.with_reasoning + other.with_reasoning,
            emptied: self.emptied + other.emptied,
            without_asked_reasoning: self.without_asked_reasoning + other.without_asked_reasoning,
            against_prompt: self.against_prompt + other.against_prompt,
            rebuilt: self.rebuilt + other.rebuilt,
            missing_a_call: self.missing_a_call + other.missing_a_call,
            repeated: self.repeated + other.repeated,
            one_sided_rows: self.one_sided_rows + other.one_sided_rows,
            empty_results: self.empty_results + other.empty_results,
            masks: self.masks + other.masks,
            not_trained: self.not_trained + other.not_trained,
            truncated_rows: self.truncated_rows + other.truncated_rows,
        }
    }
}

fn masks_in(value: &Value) -> usize {
    match value {
        Value::String(text) => text.matches(MARK).count(),
        Value::Array(items) => items.iter().map(masks_in).sum(),
        Value::Object(members) => members.values().map(masks_in).sum(),
        _ => 0,
    }
}
