//! A command as a shell line.

use std::fmt;

use itertools::Itertools;

use crate::analysis::Command;
use crate::analysis::command::Question;
use crate::analysis::filter::listing::Listing;
use crate::wording::shell_word;

/// Stands for the inputs, where the user has just typed them.
pub const ANY_INPUT: &str = "INPUT";

impl Command {
    /// The line that runs it on `inputs`, which are quoted for the shell already.
    pub fn line(&self, inputs: &str) -> String {
        let flags = self.flags.iter().map(|flag| format!(" {flag}")).join("");
        match &self.question {
            Question::Sessions(listing) => format!("sessift sessions {inputs}{flags}{}", listing_flags(listing)),
            Question::Audit { profile } => format!("sessift audit {inputs}{flags} --profile {profile}"),
            Question::Query(sql) => format!("sessift query {} {inputs}{flags}", shell_word(sql)),
        }
    }
}

impl fmt::Display for Command {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.line(ANY_INPUT))
    }
}

/// The flags for the fields that a result sets, each after a space.
fn listing_flags(listing: &Listing) -> String {
    let valued = |flag: &str, value: Option<&String>| value.map(|value| format!(" --{flag} {}", shell_word(value)));
    let flags = [
        valued("dropped-by", listing.dropped_by.as_ref()),
        listing.not_recorded.then(|| " --not-recorded".into()),
        valued("type", listing.session_type.as_ref()),
        valued("matching", listing.matching.as_ref()),
    ];
    flags.into_iter().chain(listing.sort.iter().map(|key| valued("sort", Some(key)))).flatten().collect()
}
