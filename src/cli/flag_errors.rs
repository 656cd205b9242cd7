//! A command line that cannot be parsed, under `--message-format json`. As text, clap reports it itself.

use clap::error::{ContextKind, ErrorKind as Mistake};
use itertools::Itertools;
use sessift::{Error, ErrorKind};

/// The parser stops at its first error, which may come before the flag.
pub fn are_wanted_as_json() -> bool {
    let words = std::env::args_os().take_while(|word| word != "--");
    words
        .tuple_windows()
        .any(|(before, word)| word == "--message-format=json" || before == "--message-format" && word == "json")
}

pub fn convert(mistake: clap::Error) -> Error {
    let mut bare = clap::Error::new(mistake.kind());
    let mut hint = None;
    for (part, value) in mistake.context() {
        match part {
            ContextKind::SuggestedArg | ContextKind::SuggestedSubcommand | ContextKind::SuggestedValue => {
                hint = Some(format!("did you mean `{value}`?"));
            }
            ContextKind::Suggested => hint = hint.or(Some(value.to_string())),
            ContextKind::Usage => {}
            _ => drop(bare.insert(part, value.clone())),
        }
    }
    // clap gives a message only as it would print it, after its label.
    let rendered = bare.to_string();
    let mut message = rendered.split_once(": ").map_or(&*rendered, |(_label, message)| message).trim_end().to_owned();
    if let (Mistake::ValueValidation, Some(cause)) = (mistake.kind(), std::error::Error::source(&mistake)) {
        message += &format!(": {cause}");
    }
    let error = Error::new(ErrorKind::Usage, message).with_source(mistake);
    hint.into_iter().fold(error, Error::with_hint)
}
