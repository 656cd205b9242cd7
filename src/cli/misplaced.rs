//! An input that was typed where the command, or its own argument, belongs.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use clap::{ArgMatches, Command};
use itertools::Itertools;

/// For `sessift captures/ audit`, or `sessift captures/` alone.
pub fn before_command(program: &Command, words: &[OsString]) -> Option<String> {
    let is_command = |word: &OsString| program.find_subcommand(word).is_some();
    let mut words = words.to_vec();
    let leading_flags = words.iter().take_while(|word| word.to_string_lossy().starts_with('-')).count();
    words.rotate_left(leading_flags);
    words.first().filter(|first| !is_command(first) && Path::new(first).exists())?;
    let command = words.iter().position(is_command).map_or("audit".into(), |place| words.remove(place));
    // What the command takes itself goes before its inputs.
    let own = own_arguments(program.find_subcommand(&command)?).len();
    let inputs = words.iter().take_while(|word| Path::new(word).exists()).count();
    let leading = (inputs + own).min(words.len());
    words[..leading].rotate_left(inputs);
    Some(hint([vec![command], words].concat()))
}

/// For `sessift show captures/ ses_1`, or `sessift show captures/` alone.
pub fn before_argument(program: &Command, matches: &ArgMatches, words: &[OsString]) -> Option<String> {
    let (name, matches) = matches.subcommand()?;
    let own = own_arguments(program.find_subcommand(name)?);
    let values = |id: &str| matches.try_get_raw(id).ok().flatten().into_iter().flatten();
    let given = own.iter().map(|(id, _)| id.as_str()).chain(["named"]).flat_map(values).collect_vec();
    // `compare` takes profiles, which are files too.
    let is_input = |word: &&OsStr| Path::new(word).exists() && !word.to_string_lossy().ends_with(".toml");
    given.iter().copied().take(own.len()).find(is_input)?;
    let (inputs, others): (Vec<&OsStr>, Vec<&OsStr>) = given.iter().copied().partition(is_input);
    if others.len() > own.len() || inputs.len() > 1 && others.len() < own.len() {
        return None;
    }
    let missing = own[others.len()..].iter().map(|(_, name)| OsString::from(name));
    let ordered = others.into_iter().map(OsString::from).chain(missing).chain(inputs.into_iter().map(OsString::from));
    let flags = words.iter().filter(|word| *word != name && !given.contains(&word.as_os_str())).cloned();
    Some(hint([name.into()].into_iter().chain(ordered).chain(flags).collect()))
}

/// The id and the placeholder of each argument that a command takes before its inputs.
fn own_arguments(command: &Command) -> Vec<(String, String)> {
    let ids = command.get_positionals().map(|argument| argument.get_id().to_string()).collect_vec();
    let before_inputs = ids.iter().position(|id| id == "named").unwrap_or(0);
    ids[..before_inputs].iter().map(|id| (id.clone(), id.to_uppercase())).collect()
}

fn hint(words: Vec<OsString>) -> String {
    let quoted = |word: &OsString| shlex::try_quote(&word.to_string_lossy()).map(String::from).unwrap_or_default();
    format!("the inputs come last: sessift {}", words.iter().map(quoted).join(" "))
}
