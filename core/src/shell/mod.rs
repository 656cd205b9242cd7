//! Reads shell command lines. It runs nothing, and expands nothing.

mod parse;

pub use parse::{Command, Then, commands, is_assignment, program_in};
