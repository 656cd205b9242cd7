//! How a dataset is to be written.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use regex::Regex;

use super::choosing::plan::Sampling;
use super::format::{DatasetFormat, Purpose};
use super::formats::DATASET_FORMATS;
use super::output::folder;
use super::shape::{Actions, Cases, Cut, MaskKey, Shape};
use super::tokenizer::Tokenizer;
use crate::analysis::expression::{Expression, regular_expression};
use crate::analysis::needs::Kept;
use crate::analysis::providers::counts::event_condition;
use crate::choice::Choice;
use crate::error::{Error, Result};
use crate::masking::{Masker, Names};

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
    /// How to write the actions that a model wrote as text.
    pub actions: Actions,
    /// SQL conditions over the `events` columns. A turn is not trained on if one of its calls or results meets one.
    pub mask_turns: Vec<String>,
    /// The key that marks such a turn, where the format has none of its own.
    pub mask_as: Option<MaskKey>,
    /// Leave out the rows that are longer. It is the rule `maxTokens` of the cascade.
    pub max_tokens: Option<u64>,
    /// A Hugging Face tokenizer's folder or file, to count tokens with. Without one, they are estimated.
    pub tokenizer: Option<PathBuf>,
    /// Cut a row that is too long at the last whole turn that fits.
    pub truncate: bool,
    /// Pair every better attempt with every worse one, and not each at most once.
    pub all_pairs: bool,
    /// Also pair attempts that open differently, under the better one's prompt.
    pub borrow_prompt: bool,
    /// Replace names, email addresses and public IP addresses with stand-ins.
    pub anonymize: bool,
    /// Further names to replace.
    pub names: Vec<String>,
    /// Names never to replace.
    pub kept_names: Vec<String>,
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
            actions: Actions::default(),
            mask_turns: Vec::new(),
            mask_as: None,
            max_tokens: None,
            tokenizer: None,
            truncate: false,
            all_pairs: false,
            borrow_prompt: false,
            anonymize: false,
            names: Vec::new(),
            kept_names: Vec::new(),
            redact_patterns: Vec::new(),
            command_flags: Vec::new(),
        })
    }

    /// It masks no reply yet.
    pub(crate) fn shape(&self) -> Result<Shape> {
        let Self {
            cases, reasoning, one_call_per_turn, max_tokens, all_pairs, borrow_prompt, actions, truncate, ..
        } = *self;
        let (cut, is_for_training) = (self.cut()?, self.format.purpose != Purpose::Reading);
        Ok(Shape {
            cases,
            cut,
            reasoning,
            one_call_per_turn,
            max_tokens,
            steps: self.sampling.steps,
            seed: self.sampling.seed,
            all_pairs,
            borrow_prompt,
            teaches: is_for_training || cut == Cut::Steps,
            is_for_templates: is_for_training,
            actions,
            mask_as: self.mask_key(),
            always_has_key: self.mask_as.is_some() || !self.mask_turns.is_empty(),
            masked_replies: Arc::default(),
            tokenizer: self.tokenizer.as_deref().map(Tokenizer::open).transpose()?.map(Arc::new),
            truncate,
        })
    }

    fn mask_key(&self) -> Option<MaskKey> {
        if let Purpose::Training(own) = self.format.purpose { self.mask_as.or(own) } else { None }
    }

    pub(crate) fn mask_conditions(&self) -> Result<Vec<Expression>> {
        let checked = |sql: &String| {
            event_condition(sql).map_err(|error| error.during("in --mask-turns, over the events columns"))
        };
        self.mask_turns.iter().map(checked).collect()
    }

    /// How much of each event the dataset reads. Only a condition can ask what one cost.
    pub(crate) fn kept(&self) -> Kept {
        if self.mask_turns.is_empty() { Kept::Unpriced } else { Kept::Whole }
    }

    pub(crate) fn masker(&self) -> Result<Masker> {
        Masker::new(
            self.redact,
            self.own_patterns()?,
            self.anonymize.then(|| Names::given(&self.names, &self.kept_names)),
        )
    }

    fn cut(&self) -> Result<Cut> {
        self.format.cut_for(self.cases).ok_or_else(|| {
            let able = DATASET_FORMATS.iter().filter(|format| format.cut_for(self.cases).is_some());
            Error::usage(format!("--to {} cannot hold --cases {}", self.format.name, self.cases.name()))
                .with_hint(format!("these can: {}", able.map(DatasetFormat::name).join(", ")))
        })
    }

    fn own_patterns(&self) -> Result<Vec<Regex>> {
        self.redact_patterns
            .iter()
            .map(|pattern| regular_expression(pattern).map_err(|error| error.during("in --redact")))
            .collect()
    }

    fn check_agreement(&self) -> Result<()> {
        let (cut, sampling) = (self.cut()?, &self.sampling);
        let is_one_text = self.format.purpose != Purpose::Reading && matches!(cut, Cut::Whole | Cut::Contexts);
        let masks_turns = !self.mask_turns.is_empty();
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
            (
                masks_turns && !is_one_text && cut != Cut::Steps,
                "--mask-turns needs --cases step, or --to trl, chat or huggingface",
            ),
            (
                self.mask_as.is_some() && !is_one_text && cut != Cut::Steps,
                "--mask-as needs --to trl, chat or huggingface",
            ),
            (
                masks_turns && is_one_text && self.mask_key().is_none(),
                "TRL has no key for a masked turn, and would train on it. Give --cases step, which makes no such turn a \
                 target, or name another trainer's key with --mask-as weight, step_loss_mask or loss_weight",
            ),
            (self.truncate && self.max_tokens.is_none(), "--truncate needs --max-tokens"),
            (
                self.truncate && !is_one_text,
                "--truncate cuts whole sessions, so it needs --to trl, chat or huggingface and no --cases",
            ),
            (
                !self.anonymize && self.names.len() + self.kept_names.len() > 0,
                "--name and --keep-name need --anonymize",
            ),
        ];
        match mistakes.into_iter().find(|(is_made, _)| *is_made) {
            Some((_, message)) => Err(Error::usage(message)),
            None => self.own_patterns().and(self.mask_conditions()).map(drop),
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
