//! `sessift forget`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use sessift::{ForgetOptions, Result};

use super::options::Sources;
use super::output::Output;
use super::{console, progress};

/// Remove one session from an archive for good
#[derive(clap::Args)]
#[command(after_help = "\
Later exports and merges will not bring it back, and its capture is not touched. An attempt of a run goes with its workers; those of a transcript are sessions of their own.

Examples:
  sessift forget ses_4aa1d6e57ffeGfXIoIMNhTQ9JI --archive archive/")]
pub struct Args {
    /// An id, a unique prefix of one, or a name; on a terminal, the last two are confirmed first
    session: String,
    #[arg(long, value_name = "ARCHIVE")]
    archive: PathBuf,
    #[command(flatten)]
    sources: Sources,
}

pub fn run(args: Args, out: &mut Output) -> Result<()> {
    let mut options = ForgetOptions::default();
    options.sources = args.sources.names;
    if io::stdin().is_terminal() {
        options.confirm = Some(ask);
    }
    out.lines(sessift::forget(&args.archive, &args.session, &options)?)
}

fn ask(session_id: &str) -> bool {
    progress::finish();
    console::ask(&format!("Remove {session_id} for good? [y/N]"));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).is_ok() && ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())
}
