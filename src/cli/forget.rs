//! `sessift forget`.

use std::io::Write;
use std::path::PathBuf;

use super::options::Sources;
use super::output::Output;
use crate::corpus::{self, ReadOptions};
use crate::error::Result;
use crate::report::printable;

/// Remove one session from an archive for good
#[derive(clap::Args)]
#[command(after_help = "\
Later exports will not bring it back. Its workers are sessions of their own, and its capture is not touched.

Examples:
  sessift forget ses_4aa1d6e57ffeGfXIoIMNhTQ9JI --archive archive/")]
pub struct Args {
    /// An id, a unique prefix of one, or a name
    session: String,
    #[arg(long, value_name = "ARCHIVE")]
    archive: PathBuf,
    #[command(flatten)]
    sources: Sources,
}

pub fn run(args: Args, out: &mut Output) -> Result<()> {
    let id = corpus::forget(
        &args.archive,
        &args.session,
        &ReadOptions { sources: args.sources.names, ..ReadOptions::default() },
    )?;
    Ok(writeln!(out, "{}", printable(&format!("Removed {id} from {}.", args.archive.display())))?)
}
