//! `sessift filter`.

use std::path::PathBuf;

use sessift::{FilterOptions, Format, Result};

use super::options::{Scope, one_of};
use super::output::{DOCUMENTS, Output};

/// Print a filter's cascade, and write the sessions that pass unchanged, in their own format
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sessift filter rollouts/ --where success --max-per-task 2
  sessift filter rollouts/ --profile solved --out solved/
  sessift filter projects/ --profile clean --unit family --out clean/

Nothing that it writes is masked. `sessift dataset` masks, and also takes databases and archives.")]
pub struct Args {
    /// Write the rows and files of those that pass to this new or empty folder
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
    /// Replace what an earlier filter wrote there, and keep the files that you added
    #[arg(long, requires = "out")]
    force: bool,
    #[arg(long, default_value = "table", value_parser = one_of(DOCUMENTS))]
    format: Format,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(args: Args, out: &mut Output) -> Result<()> {
    let mut options = FilterOptions::default();
    (options.out, options.force) = (args.out, args.force);
    options.check_destination(&args.scope.inputs.named)?;
    let (filter, corpus) = args.scope.open(&options)?;
    out.report(&corpus.select(&args.scope.selection())?.filter(&filter, &options)?, args.format)
}
