//! The options that mean the same in every command that takes them.

mod filter;
mod inputs;
mod select;

use std::path::PathBuf;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use sessift::{Choice, Corpus, Filter, Needs, Result, Selection};

pub use filter::{Judge, Overrides, profile_help};
pub use inputs::{Inputs, Sources};
pub use select::Select;

/// Everything that decides which sessions are read and how they are judged.
#[derive(clap::Args)]
pub struct Scope {
    #[command(flatten)]
    pub inputs: Inputs,
    #[command(flatten)]
    select: Select,
    #[command(flatten)]
    pub judge: Judge,
}

impl Scope {
    /// Reads the filter, and as much of the inputs as it, the selection and the `question` need.
    pub fn open(&self, question: impl Into<Needs>) -> Result<(Filter, Corpus)> {
        self.judge.open(&self.inputs, question.into().and(&self.selection()))
    }

    /// Opens them for a command that takes every session unless it is told otherwise.
    pub fn open_from_all(&self, question: impl Into<Needs>) -> Result<(Filter, Corpus)> {
        let filter = self.judge.filter_from_all()?;
        let corpus = self.inputs.read(Needs::from(&filter).and(question).and(&self.selection()))?;
        Ok((filter, corpus))
    }

    pub fn selection(&self) -> Selection {
        self.select.narrow(self.judge.overrides.selection())
    }

    /// For a command that applies `--matching` to its own rows, and not to the selection.
    pub fn take_matching(&mut self) -> Option<String> {
        match &std::mem::take(&mut self.select.matching)[..] {
            [] => None,
            [only] => Some(only.clone()),
            several => Some(format!("({})", several.join(") AND ("))),
        }
    }

    /// `sessions` judges before it matches. These rules make it thin among the same sessions as another command does.
    pub fn matching_as_rules(&self) -> Vec<String> {
        flags("where", &self.select.matching)
    }

    /// The flags that say what is read and selected, without those of the filter.
    pub fn flags_but_filter(&self) -> Vec<String> {
        [self.inputs.flags(), self.select.flags(), self.judge.overrides.unit_flags()].concat()
    }

    /// The inputs, and the profile in case it is a file.
    pub fn named_paths(&self) -> Vec<PathBuf> {
        self.inputs.named.iter().cloned().chain(self.judge.profile.iter().map(PathBuf::from)).collect()
    }

    /// These options again as flags.
    pub fn flags(&self) -> Vec<String> {
        [self.inputs.flags(), self.select.flags(), self.judge.flags()].concat()
    }

    /// These options as flags for a command that may run in another environment, so with the profile named.
    pub fn flags_anywhere(&self) -> Vec<String> {
        let from_environment = self.judge.named_profile().filter(|_| self.judge.profile.is_none());
        [flags("profile", from_environment), self.flags()].concat()
    }
}

/// A parser for some of a choice's values.
pub fn one_of<T: Choice>(values: &'static [T]) -> impl TypedValueParser<Value = T> {
    parser(values.iter().map(|value| PossibleValue::new(value.name())).collect())
}

/// A parser for all of them, with their descriptions in the long help.
pub fn any_of<T: Choice>() -> impl TypedValueParser<Value = T> {
    parser(T::ALL.iter().map(|value| PossibleValue::new(value.name()).help(value.description())).collect())
}

fn parser<T: Choice>(values: Vec<PossibleValue>) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(values).try_map(|name| T::named(&name).ok_or("unknown"))
}

/// `--flag value` for each value, quoted for a shell.
fn flags(flag: &str, values: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    let quoted = |value: String| shlex::try_quote(&value).map(String::from).unwrap_or_default();
    values.into_iter().map(|value| format!("--{flag} {}", quoted(value.to_string()))).collect()
}
