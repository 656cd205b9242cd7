//! The command that makes a dataset again.

use std::path::PathBuf;

use itertools::Itertools;

use crate::choice::Choice;
use crate::dataset::options::DatasetOptions;
use crate::dataset::shape::{Actions, Cases};
use crate::wording::shell_word;

/// It leaves out the user's patterns and names, which would give away what they hide, and names no folder of theirs to write to.
pub fn of(inputs: &[PathBuf], options: &DatasetOptions) -> String {
    let sampling = &options.sampling;
    let number = |number: Option<usize>| number.map(|number| number.to_string());
    let has_seed = options.command_flags.iter().any(|flag| flag.starts_with("--seed"));
    let valued = [
        ("to", Some(options.format.name.to_owned())),
        ("cases", (options.cases != Cases::Session).then(|| options.cases.name().into())),
        ("steps", number(sampling.steps)),
        ("max-tokens", options.max_tokens.map(|most| most.to_string())),
        ("tokenizer", options.tokenizer.as_ref().map(|path| path.to_string_lossy().into())),
        ("actions", (options.actions != Actions::Recorded).then(|| options.actions.name().into())),
        ("mask-as", options.mask_as.map(|key| key.name().into())),
        ("sample", number(sampling.sample)),
        ("stratify", sampling.stratify.clone()),
        ("seed", (sampling.seed != 0 && !has_seed).then(|| sampling.seed.to_string())),
        ("limit", number(sampling.limit)),
        ("split", sampling.split.as_ref().map(|splits| splits.written())),
        ("split-by", sampling.split_by.clone()),
    ];
    let switches = [
        ("one-call-per-turn", options.one_call_per_turn),
        ("truncate", options.truncate),
        ("all-pairs", options.all_pairs),
        ("borrow-prompt", options.borrow_prompt),
        ("reasoning", options.reasoning),
        ("anonymize", options.anonymize),
        ("no-redact", !options.redact),
    ];
    let inputs = inputs.iter().sorted().map(|input| shell_word(&input.to_string_lossy()));
    let valued = valued.into_iter().chain(options.mask_turns.iter().map(|sql| ("mask-turns", Some(sql.clone()))));
    let valued = valued.filter_map(|(flag, value)| Some(format!("--{flag} {}", shell_word(&value?))));
    let switches = switches.into_iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| format!("--{flag}"));
    let words = inputs.chain(options.command_flags.iter().cloned()).chain(valued).chain(switches).join(" ");
    format!("sessift dataset {words} --out dataset")
}
