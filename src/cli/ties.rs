//! `sessift ties`, which `sessift.spark` runs on each share.

use std::io::Write;
use std::path::PathBuf;

use sessift::Result;

use super::output::Output;

/// Print digests of all that an archive's sessions may share with those of another, one a line
#[derive(clap::Args)]
#[command(hide = true, after_help = "Examples:\n  sessift ties archive/")]
pub struct Args {
    archive: PathBuf,
}

pub fn run(args: Args, out: &mut Output) -> Result<()> {
    Ok(sessift::ties(&args.archive)?.iter().try_for_each(|tie| writeln!(out, "{tie}"))?)
}
