//! What one row of a dataset is.

use serde::Serialize;
use strum::{EnumMessage, IntoStaticStr, VariantArray};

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
#[derive(Debug, Clone, Copy)]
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
}
