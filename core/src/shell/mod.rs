//! Reads shell command lines. It runs nothing, and expands nothing.

mod edits;
mod folders;
mod parse;
mod programs;
mod scratch;
mod scripts;
mod searches;

pub use edits::{ShellEdits, is_unnamed};
pub use folders::folders;
pub use parse::{Command, Then, commands, is_assignment, program_in};
pub use scripts::in_patch_envelope;
pub use searches::{RELIABLE, found_nothing};

/// True if `word` is in a list that has a space between its words.
pub fn has(list: &str, word: &str) -> bool {
    // Most words are in no list, which one search shows sooner than cutting it up.
    !word.is_empty() && list.contains(word) && list.split(' ').any(|listed| listed == word)
}
