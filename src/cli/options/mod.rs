//! The options that mean the same in every command that takes them.

mod filter;
mod inputs;
mod select;

use std::path::PathBuf;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use sessift::{Choice, Corpus, Filter, Result, Selection};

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
    pub fn open(&self, keep_events: bool) -> Result<(Filter, Corpus)> {
        self.judge.open(&self.inputs, keep_events)
    }

    /// Reads the filter and the inputs, for a command that takes every session unless it is told otherwise.
    pub fn open_from_all(&self, keep_events: bool) -> Result<(Filter, Corpus)> {
        let filter = self.judge.filter_from_all()?;
        let corpus = self.inputs.read(keep_events || filter.needs_events())?;
        Ok((filter, corpus))
    }

    pub fn selection(&self) -> Selection {
        self.select.narrow(self.judge.overrides.selection())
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

/// True if SQL or a column's name may need the events, which are then best kept from the start.
pub fn may_need_events<'a>(texts: impl IntoIterator<Item = &'a String>) -> bool {
    texts.into_iter().map(|text| text.to_lowercase()).any(|text| text.contains("count_") || text.contains("score_"))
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
