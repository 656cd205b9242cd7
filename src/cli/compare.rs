//! `sessift compare`.

use sessift::{Filter, Format, Needs, Result};

use super::options::{Inputs, Overrides, Select, one_of};
use super::output::{DOCUMENTS, Output};

/// Compare two profiles, and list each session whose verdict flips
#[derive(clap::Args)]
#[command(after_help = "\
The filter flags apply to both profiles.

Examples:
  sessift compare full-cycle spawning captures/
  sessift compare full-cycle mine.toml archive/ --format json")]
pub struct Args {
    /// A built-in profile or a TOML file
    a: String,
    /// The profile to compare it with
    b: String,
    #[arg(long, default_value = "table", value_parser = one_of(DOCUMENTS))]
    format: Format,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    select: Select,
    #[command(flatten)]
    overrides: Overrides,
}

pub fn run(args: Args, out: &mut Output) -> Result<()> {
    let a = args.overrides.over(Filter::load(&args.a)?)?;
    let b = args.overrides.over(Filter::load(&args.b)?)?;
    let selection = args.select.narrow(args.overrides.selection());
    let corpus = args.inputs.read(Needs::from(&a).and(&b).and(&selection))?;
    let selected = corpus.select(&selection)?;
    out.report(&selected.compare((&args.a, &a), (&args.b, &b))?, args.format)
}
