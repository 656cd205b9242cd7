//! `sessift export`.

use std::path::PathBuf;

use sessift::{ExportOptions, Format, Result};

use super::options::{Inputs, one_of};
use super::output::Output;

/// Write captures to a Parquet archive, or bring one up to date
#[derive(clap::Args)]
#[command(after_help = "\
A later export reads only what is new or changed. A session whose source has vanished stays.
The archive remembers --map and --read-as for each input. Another replaces it; --read-as auto ends that.

Examples:
  sessift export captures/ --out archive/
  sessift export --source claude-code --source codex --out ~/sessions")]
pub struct Args {
    /// An archive, or a new or empty folder
    #[arg(long, value_name = "ARCHIVE")]
    out: PathBuf,
    /// Remove the sessions that are certainly gone from these inputs, and list them
    #[arg(long)]
    prune: bool,
    /// Let --prune remove every session of an input
    #[arg(long, requires = "prune")]
    force: bool,
    #[arg(long, default_value = "table", value_parser = one_of(&[Format::Table, Format::Json]))]
    format: Format,
    #[command(flatten)]
    inputs: Inputs,
}

pub fn run(args: Args, out: &mut Output) -> Result<()> {
    let mut options = ExportOptions::default();
    options.read = args.inputs.options()?;
    options.prune = args.prune;
    options.force = args.force;
    let report = args.inputs.with_paths(|paths| sessift::export(&paths, &args.out, &options))?;
    out.report(&report, args.format)
}
