//! What one row of a dataset is.

use std::sync::Arc;

use foldhash::HashSet;
use serde::Serialize;
use strum::{EnumMessage, IntoStaticStr, VariantArray};

use super::tokenizer::Tokenizer;
use crate::model::{Event, identity_after};

/// What each case of a dataset asks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, EnumMessage, IntoStaticStr, VariantArray)]
#[serde(into = "&str")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Cases {
    /// The whole recording, to be judged or trained on.
    #[default]
    Session,
    /// The opening request, to be run again, with what the recording did as the reference.
    Task,
    /// The conversation up to one of the model's turns, with that turn as the target.
    Step,
}

/// How actions are written that the model wrote as text, as in Terminus and SWE-agent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, EnumMessage, IntoStaticStr, VariantArray)]
#[serde(into = "&str")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Actions {
    /// In the form that the prompt asks for: as recorded, or else rebuilt.
    #[default]
    Recorded,
    /// As tool calls, whatever the prompt says.
    Calls,
}

/// A trainer's key for whether a turn is trained on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, EnumMessage, IntoStaticStr, VariantArray)]
#[serde(into = "&str")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum MaskKey {
    /// OpenAI's.
    Weight,
    /// slime's.
    StepLossMask,
    /// LLaMA-Factory's.
    LossWeight,
}

/// How a format cuts a case into rows.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cut {
    Whole,
    /// A row for each stretch between two compactions.
    Contexts,
    /// Only the first of those, to be paired with another attempt's.
    Attempt,
    Opening,
    Steps,
}

/// The options that decide what rows a case gives. `DatasetOptions` says what each means.
#[derive(Debug, Clone)]
pub struct Shape {
    pub cases: Cases,
    pub cut: Cut,
    pub reasoning: bool,
    pub one_call_per_turn: bool,
    pub max_tokens: Option<u64>,
    pub steps: Option<usize>,
    pub seed: u64,
    pub all_pairs: bool,
    pub borrow_prompt: bool,
    /// A model is to learn the rows' replies or be tested on them. Otherwise a row is a recording, to be read.
    pub teaches: bool,
    /// The rows go into a chat template, and not to an API.
    pub is_for_templates: bool,
    pub actions: Actions,
    pub mask_as: Option<MaskKey>,
    /// The user asked for a key, so every reply has it, and not only those of a row with a masked one.
    pub always_has_key: bool,
    /// The [`reply_key`] of each reply that `--mask-turns` marks.
    pub masked_replies: Arc<HashSet<i64>>,
    pub tokenizer: Option<Arc<Tokenizer>>,
    pub truncate: bool,
}

impl Shape {
    pub fn masks_reply_of(&self, event: &Event) -> bool {
        let key = || Some(reply_key(event.source?, event.session_id?, event.reply?));
        !self.masked_replies.is_empty() && key().is_some_and(|key| self.masked_replies.contains(&key))
    }
}

pub fn reply_key(source: &str, session_id: &str, reply: i64) -> i64 {
    identity_after(reply, &[source, session_id])
}
