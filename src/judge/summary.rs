//! What a judge was asked, what that cost, and what it said.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;
use serde_with::skip_serializing_none;

use super::answers::Answer;
use super::question::Question;
use super::reply::NoAnswer;
use crate::analysis::Unit;
use crate::model::Reading;

/// The result of [`Selected::ask`](crate::Selected::ask).
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct JudgeReport {
    pub(super) schema_version: u32,
    /// What is asked about.
    pub unit: Unit,
    /// How many of those.
    pub sessions: usize,
    /// The model.
    pub model: String,
    /// What had no reply when this call began.
    #[serde(flatten)]
    pub pending: Pending,
    /// What this call did.
    #[serde(flatten)]
    pub done: Done,
    /// What the answers are. It is empty unless they were written.
    pub questions: Vec<Answered>,
    #[serde(flatten)]
    pub(crate) reading: Reading,
}

/// The requests that are still to be paid for.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Pending {
    /// How many there are. Equal ones count once.
    pub requests: usize,
    /// The others, which have a stored reply.
    pub cached: usize,
    /// Their prompts' tokens, estimated from the bytes.
    pub input_tokens: u64,
    /// The most tokens that their replies may have.
    pub max_output_tokens: u64,
    /// Their likely cost at list prices, with short replies. It is null if the model has no price.
    pub cost_usd: Option<f64>,
    /// The most that they can cost.
    pub max_cost_usd: Option<f64>,
}

/// What was sent, read and written.
#[skip_serializing_none]
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Done {
    /// The replies that a server gave.
    pub replies: Option<usize>,
    /// What those cost at list prices.
    pub spent_usd: Option<f64>,
    /// The requests that were written to batch files.
    pub requests_written: Option<usize>,
    /// Those files.
    pub request_files: Option<Vec<PathBuf>>,
    /// The most that the requests in them can cost.
    pub written_max_cost_usd: Option<f64>,
    /// The cap left some requests out.
    pub stopped_at_cap: bool,
    /// The file of answers, if it was written.
    pub out: Option<PathBuf>,
}

/// The answers to one question.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Answered {
    /// Its name.
    pub name: String,
    /// Its rubric's version.
    pub rubric: String,
    /// How often each answer was given.
    pub answers: BTreeMap<String, usize>,
    /// How often there is none, by the cause.
    pub nulls: BTreeMap<&'static str, usize>,
    /// The quotes that were found in their transcripts.
    pub quotes: usize,
    /// Those that were not, and are dropped.
    pub quotes_dropped: usize,
    /// The sessions whose tool outputs lost their middles.
    pub shortened: usize,
    /// The sessions that were split.
    pub split: usize,
    /// For each cause, the first reason in words.
    #[serde(skip)]
    pub(crate) examples: BTreeMap<&'static str, String>,
}

impl Answered {
    pub(super) fn new(question: &Question) -> Self {
        Self { name: question.name.clone(), rubric: question.version.clone(), ..Self::default() }
    }

    pub(super) fn add(&mut self, answer: &Answer) {
        match &answer.value {
            Ok(value) => *self.answers.entry(value.as_str().map_or(value.to_string(), Into::into)).or_default() += 1,
            Err(why) => {
                *self.nulls.entry(why.into()).or_default() += 1;
                self.examples.entry(why.into()).or_insert_with(|| why.to_string());
            }
        }
        self.quotes += answer.quotes.len();
        self.quotes_dropped += answer.quotes_dropped;
        self.shortened += usize::from(answer.parts > 0 && answer.seen < 1.0);
        self.split += usize::from(answer.parts > 1);
    }
}

impl JudgeReport {
    /// The answers that are null because a request failed, and that the same call would ask for again.
    pub fn failed_requests(&self) -> usize {
        let cause = <&str>::from(NoAnswer::RequestFailed(String::new()));
        self.questions.iter().filter_map(|question| question.nulls.get(cause)).sum()
    }
}
