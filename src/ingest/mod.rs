//! Runs the readers in parallel, removes duplicates, and exports.
//!
//! Raw captures and archives meet here as [`shard::Shard`]s, so both go through the same code.

mod aliases;
mod assemble;
mod behaviours;
mod collector;
mod complete;
mod deduplicate;
mod events;
pub mod excerpt;
mod family_files;
mod file_sets;
mod forgotten;
mod forks;
mod found;
pub mod holdings;
mod input_options;
mod job;
pub mod load;
pub mod options;
mod printouts;
mod problems;
mod purge;
mod read;
mod runs;
mod sessions;
mod shard;
mod spool;
mod summary;
pub mod ties;
pub mod update;
mod warnings;

pub use events::scan as scan_parts;

use std::path::PathBuf;

use crate::error::{Error, ErrorCode};
use crate::source;

fn no_sessions(paths: &[PathBuf]) -> Error {
    let names = itertools::join(paths.iter().take(3).map(|path| path.display()), ", ");
    let sources = source::source_names().join(", ");
    Error::input(format!("no sessions found in {names}{}", if paths.len() > 3 { " and the other inputs" } else { "" }))
        .with_code(ErrorCode::NoSessions)
        .with_hint(format!("sessift reads captures of {sources}, and its own archives"))
}
