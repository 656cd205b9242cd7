//! What a judge is asked, how, and within which limits.

use std::path::PathBuf;

use itertools::Itertools;

use super::endpoint::Endpoint;
use super::question::Question;
use super::request;
use crate::error::{Error, Result};

const MOST_CONCURRENT: usize = 256;

/// How the replies are got. Only [`Asking::Endpoint`] sends anything.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Asking {
    /// Only count the requests, their tokens and their cost.
    DryRun,
    /// Write the requests that have no reply yet to this OpenAI batch file.
    WriteRequests(PathBuf),
    /// Take the replies from the output files of such batches.
    ReadAnswers(Vec<PathBuf>),
    /// Ask an OpenAI-compatible server.
    Endpoint(Endpoint),
}

/// The options of [`Selected::ask`](crate::Selected::ask).
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct JudgeOptions {
    /// The model, as its server calls it.
    pub model: String,
    /// What each session is asked about.
    pub questions: Vec<Question>,
    /// How. It is a dry run to begin with.
    pub asking: Asking,
    /// The JSONL file of answers. The replies are kept beside it, in a file whose name ends in `.replies`.
    pub out: PathBuf,
    /// Ask only about so many of those that pass, at random by the filter's seed.
    pub sample: Option<usize>,
    /// The most that this call may spend, in US dollars.
    pub max_cost: Option<f64>,
    /// The model's window.
    pub context_tokens: u64,
    /// The most that a reply may have, its reasoning included. The default is 4,096, or a quarter of a smaller window.
    pub answer_tokens: Option<u64>,
    /// The requests in flight at one time.
    pub concurrency: usize,
    /// Ask again where a stored reply gave no answer.
    pub retry_null: bool,
    /// Show the judge the agent's private reasoning too.
    pub reasoning: bool,
    /// Replace names and addresses with stand-ins. Credentials are always masked.
    pub anonymize: bool,
}

impl JudgeOptions {
    /// For a dry run with the usual limits.
    pub fn new(model: &str, questions: Vec<Question>, out: impl Into<PathBuf>) -> Self {
        Self {
            model: model.into(),
            questions,
            asking: Asking::DryRun,
            out: out.into(),
            sample: None,
            max_cost: None,
            context_tokens: 128_000,
            answer_tokens: None,
            concurrency: 4,
            retry_null: false,
            reasoning: false,
            anonymize: false,
        }
    }

    /// Fails for whatever is wrong before any session is read.
    pub fn check(&self) -> Result<()> {
        if self.questions.is_empty() {
            return Err(Error::usage("there is no question").with_hint("give --question NAME=TEXT or --rubric"));
        }
        if let Some(name) = self.questions.iter().map(|question| &question.name).duplicates().next() {
            return Err(Error::usage(format!("two questions are named `{name}`")));
        }
        if !(1..=MOST_CONCURRENT).contains(&self.concurrency) {
            return Err(Error::usage(format!("--concurrency must be from 1 to {MOST_CONCURRENT}")));
        }
        if self.max_cost.is_some_and(|cap| !(0.0..f64::INFINITY).contains(&cap)) {
            return Err(Error::usage("--max-cost must be an amount of dollars, 0 or more"));
        }
        self.questions.iter().try_for_each(|question| request::room_for_transcript(question, self).map(drop))?;
        super::answers::AnswerFile::read(&self.out).map(drop)
    }

    pub(super) fn most_answer_tokens(&self) -> u64 {
        self.answer_tokens.unwrap_or((self.context_tokens / 4).min(4096))
    }
}
