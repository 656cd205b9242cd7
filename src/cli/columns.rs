//! `sessift columns`.

use sessift::{Format, Needs, Result};

use super::options::{Scope, one_of};
use super::output::{Output, ROWS};

/// List every column of sessions, with its type, its meaning and the sources that fill it
#[derive(clap::Args)]
#[command(after_help = "\
With an input, it also lists that input's attributes, labels and counts, and says which sources really fill each column.

Examples:
  sessift columns
  sessift columns jobs/ --labels ratings.csv")]
pub struct Args {
    #[arg(long, default_value = "table", value_parser = one_of(ROWS))]
    format: Format,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(args: Args, out: &mut Output) -> Result<()> {
    let inputs = &args.scope.inputs;
    if inputs.named.is_empty() {
        let mut columns = sessift::columns();
        let wanted = &inputs.sources.names;
        columns.retain(|column| wanted.is_empty() || column.sources.iter().any(|source| wanted.contains(source)));
        return out.report(columns.as_slice(), args.format);
    }
    let (filter, corpus) = args.scope.open_from_all(Needs::sessions())?;
    out.report(corpus.select(&args.scope.selection())?.columns(&filter)?.as_slice(), args.format)
}
