//! `sessift dataset`.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use clap::builder::{PossibleValue, PossibleValuesParser};
use sessift::{Actions, Cases, DATASET_FORMATS, DatasetOptions, MaskKey, Result, Splits};

use super::options::{Scope, any_of};
use super::output::Output;

/// Write the sessions that pass as an eval or as training data
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sessift dataset captures/ --profile clean --to inspect --cases task --out regression/
  sessift dataset jobs/ --profile solved --to trl --split train=0.9,test=0.1 --anonymize --out sft/
  sessift dataset jobs/ --to preference --max-tokens 32000 --out dpo/")]
pub struct Args {
    /// The format of the runner or trainer
    #[arg(long, value_parser = formats(), value_name = "FORMAT")]
    to: String,
    /// What each case asks
    #[arg(long, value_parser = any_of::<Cases>(), default_value = "session", value_name = "SHAPE")]
    cases: Cases,
    /// A new or empty folder
    #[arg(long, value_name = "FOLDER")]
    out: PathBuf,
    /// Replace the dataset that the folder holds, and keep the files that you added or edited
    #[arg(long)]
    force: bool,
    /// Take only the first N, in order of source and id
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Take N at random
    #[arg(long, value_name = "N")]
    sample: Option<NonZeroUsize>,
    /// Sample in proportion from each value of this sessions column
    #[arg(long, value_name = "COLUMN", requires = "sample")]
    stratify: Option<String>,
    /// With --cases step, take N steps of each session at random
    #[arg(long, value_name = "N")]
    steps: Option<NonZeroUsize>,
    /// Drop rows of more tokens (the rule maxTokens). Without --tokenizer they are estimated from bytes
    #[arg(long, value_name = "N")]
    max_tokens: Option<NonZeroU64>,
    /// Count tokens with this Hugging Face tokenizer, in its chat template: a folder, or its tokenizer.json
    #[arg(long, value_name = "PATH")]
    tokenizer: Option<PathBuf>,
    /// Cut a row that is over --max-tokens at the last whole turn that fits
    #[arg(long)]
    truncate: bool,
    /// How to write the actions that a model wrote as text
    #[arg(long, value_parser = any_of::<Actions>(), default_value = "recorded", value_name = "FORM")]
    actions: Actions,
    /// Do not train on a turn if one of its calls or results meets this condition over the events columns (repeatable)
    #[arg(long, value_name = "SQL")]
    mask_turns: Vec<String>,
    /// The trainer's key for such a turn [default: weight, for --to chat]
    #[arg(long, value_parser = any_of::<MaskKey>(), value_name = "KEY")]
    mask_as: Option<MaskKey>,
    /// Divide, such as train=0.8,test=0.2; a family, a task's attempts and duplicates stay together
    #[arg(long, value_name = "SHARES")]
    split: Option<Splits>,
    /// Keep equal values of this sessions column in one split, in place of a task's attempts
    #[arg(long, value_name = "COLUMN")]
    split_by: Option<String>,
    /// Give each tool call a turn of its own, for chat templates that drop a second one
    #[arg(long)]
    one_call_per_turn: bool,
    /// With --to preference, pair every better attempt with every worse one
    #[arg(long)]
    all_pairs: bool,
    /// With --to preference, also pair attempts that open differently, under the better one's prompt
    #[arg(long)]
    borrow_prompt: bool,
    /// Include the model's private reasoning
    #[arg(long, help_heading = "Privacy")]
    reasoning: bool,
    /// Replace names, email addresses and public IP addresses with consistent stand-ins
    #[arg(long, help_heading = "Privacy")]
    anonymize: bool,
    /// With --anonymize, also replace this name (repeatable)
    #[arg(long = "name", value_name = "TEXT", help_heading = "Privacy")]
    replaced_names: Vec<String>,
    /// With --anonymize, never replace this name (repeatable)
    #[arg(long = "keep-name", value_name = "TEXT", help_heading = "Privacy")]
    kept_names: Vec<String>,
    /// Also mask what this regular expression matches (repeatable)
    #[arg(long, value_name = "REGEX", help_heading = "Privacy")]
    redact: Vec<String>,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(args: Args, out: &mut Output) -> Result<()> {
    let mut options = DatasetOptions::new(&args.to)?;
    options.reasoning = args.reasoning;
    options.redact = out.masks_credentials;
    options.force = args.force;
    options.sampling.limit = args.limit.map(NonZeroUsize::get);
    options.sampling.sample = args.sample.map(NonZeroUsize::get);
    options.sampling.seed = args.scope.judge.overrides.seed.unwrap_or(0);
    options.sampling.stratify = args.stratify;
    options.sampling.split = args.split;
    options.sampling.split_by = args.split_by;
    options.sampling.steps = args.steps.map(NonZeroUsize::get);
    options.cases = args.cases;
    options.max_tokens = args.max_tokens.map(NonZeroU64::get);
    (options.tokenizer, options.truncate, options.actions) = (args.tokenizer, args.truncate, args.actions);
    (options.mask_turns, options.mask_as) = (args.mask_turns, args.mask_as);
    (options.names, options.kept_names) = (args.replaced_names, args.kept_names);
    options.one_call_per_turn = args.one_call_per_turn;
    options.all_pairs = args.all_pairs;
    options.borrow_prompt = args.borrow_prompt;
    options.anonymize = args.anonymize;
    options.redact_patterns = args.redact;
    options.command_flags = args.scope.flags_anywhere();
    options.check_destination(&args.out, &args.scope.named_paths())?;
    let (filter, corpus) = args.scope.open(&options)?;
    out.lines(corpus.select(&args.scope.selection())?.dataset(&filter, &args.out, &options)?)
}

fn formats() -> PossibleValuesParser {
    let values = DATASET_FORMATS.iter().map(|format| PossibleValue::new(format.name()).help(format.description()));
    PossibleValuesParser::new(values)
}
