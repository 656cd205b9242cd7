//! How a dataset is to be written.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use regex::Regex;

use super::choosing::plan::Sampling;
use super::format::DatasetFormat;
use super::formats::DATASET_FORMATS;
use super::output::folder;
use super::shape::{Cases, Cut, Shape};
use crate::analysis::expression::regular_expression;
use crate::choice::Choice;
use crate::error::{Error, Result};

/// The format of a dataset, which of the passing sessions it takes, and what it leaves out of them.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct DatasetOptions {
    pub(super) format: &'static DatasetFormat,
    /// Which sessions to take, and how to split them.
    pub sampling: Sampling,
    /// Include the model's private reasoning.
    pub reasoning: bool,
    /// Mask credentials. This is on to begin with.
    pub redact: bool,
    /// Replace the dataset that the folder holds. Files that the user added or edited are never lost.
    pub force: bool,
    /// What each case asks. Not every format takes every kind.
    pub cases: Cases,
    /// Give each call a turn of its own, for the chat templates that drop a second one.
    pub one_call_per_turn: bool,
    /// Leave out the rows that are estimated to be longer. It is the rule `maxTokens` of the cascade.
    pub max_tokens: Option<u64>,
    /// Pair every better attempt with every worse one, and not each at most once.
    pub all_pairs: bool,
    /// Also pair attempts that open differently, under the better one's prompt.
    pub borrow_prompt: bool,
    /// Replace user names, email addresses and public IP addresses with stand-ins.
    pub anonymize: bool,
    /// Regular expressions whose matches are masked, whatever `redact` says.
    pub redact_patterns: Vec<String>,
    /// The flags that make the command line read, select and judge as was done, for the command in the card.
    pub command_flags: Vec<String>,
}

impl DatasetOptions {
    /// Every passing session, in the one of [`DATASET_FORMATS`] with this name.
    pub fn new(format: &str) -> Result<Self> {
        let unknown = || Error::unknown("format", format, DATASET_FORMATS.iter().map(DatasetFormat::name));
        let format = DATASET_FORMATS.iter().find(|known| known.name == format).ok_or_else(unknown)?;
        Ok(Self {
            format,
            sampling: Sampling::default(),
            reasoning: false,
            redact: true,
            force: false,
            cases: Cases::default(),
            one_call_per_turn: false,
            max_tokens: None,
            all_pairs: false,
            borrow_prompt: false,
            anonymize: false,
            redact_patterns: Vec::new(),
            command_flags: Vec::new(),
        })
    }

    pub(crate) fn shape(&self) -> Result<Shape> {
        let Self { cases, reasoning, one_call_per_turn, max_tokens, all_pairs, borrow_prompt, .. } = *self;
        let (cut, steps, seed) = (self.cut()?, self.sampling.steps, self.sampling.seed);
        Ok(Shape { cases, cut, reasoning, one_call_per_turn, max_tokens, steps, seed, all_pairs, borrow_prompt })
    }

    fn cut(&self) -> Result<Cut> {
        self.format.cut_for(self.cases).ok_or_else(|| {
            let able = DATASET_FORMATS.iter().filter(|format| format.cut_for(self.cases).is_some());
            Error::usage(format!("--to {} cannot hold --cases {}", self.format.name, self.cases.name()))
                .with_hint(format!("these can: {}", able.map(DatasetFormat::name).join(", ")))
        })
    }

    pub(super) fn own_patterns(&self) -> Result<Vec<Regex>> {
        self.redact_patterns
            .iter()
            .map(|pattern| regular_expression(pattern).map_err(|error| error.during("in --redact")))
            .collect()
    }

    fn check_agreement(&self) -> Result<()> {
        let (cut, sampling) = (self.cut()?, &self.sampling);
        let mistakes = [
            (
                [sampling.limit, sampling.sample, sampling.steps].contains(&Some(0)),
                "a dataset's limit, sample and steps must be at least 1",
            ),
            (sampling.steps.is_some() && cut != Cut::Steps, "--steps needs --cases step"),
            (
                sampling.split_by.is_some() && sampling.split.is_none(),
                "--split-by needs --split, such as --split train=0.8,test=0.2",
            ),
            (
                (self.all_pairs || self.borrow_prompt) && cut != Cut::Attempt,
                "--all-pairs and --borrow-prompt need --to preference",
            ),
        ];
        match mistakes.into_iter().find(|(is_made, _)| *is_made) {
            Some((_, message)) => Err(Error::usage(message)),
            None => self.own_patterns().map(drop),
        }
    }

    /// Fails if the options disagree, if a dataset cannot be written to `out`, or if replacing `out` would delete
    /// one of `inputs`.
    ///
    /// Writing checks this too. Calling it first spares the wait for the captures to be read.
    pub fn check_destination(&self, out: &Path, inputs: &[PathBuf]) -> Result<()> {
        self.check_agreement()?;
        folder::check(out, &folder::DATASET, self.force)?;
        let Ok(replaced) = out.canonicalize() else { return Ok(()) };
        let is_replaced = folder::is_part_of(&replaced, &folder::DATASET);
        let is_inside = |input: &&PathBuf| {
            // Standard input may be redirected from a file.
            let path = if input.as_os_str() == "-" { Path::new("/dev/stdin") } else { input };
            path.canonicalize().is_ok_and(|path| is_replaced(&path))
        };
        match inputs.iter().find(is_inside) {
            None => Ok(()),
            Some(input) => {
                Err(Error::input(format!("replacing {} would delete the input {}", out.display(), input.display()))
                    .with_hint("name another folder with --out"))
            }
        }
    }
}
