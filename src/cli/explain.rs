//! `sessift explain`.

use sessift::{Format, Needs, Result};

use super::options::{Inputs, Judge, one_of};
use super::output::{DOCUMENTS, Output};

/// Explain one session's verdict, down to the file and line
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sessift explain ses_4aa1 captures/\n  sessift explain ses_4aa1 archive/ --unit family --format json"
)]
pub struct Args {
    /// An id, a unique prefix of one, or a name
    session: String,
    #[arg(long, default_value = "table", value_parser = one_of(DOCUMENTS))]
    format: Format,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    judge: Judge,
}

pub fn run(args: Args, out: &mut Output) -> Result<()> {
    let selection = args.judge.overrides.selection();
    let (filter, corpus) = args.judge.open(&args.inputs, Needs::explanation(&args.session).and(&selection))?;
    out.report(&corpus.explain(&args.session, &selection, &filter)?, args.format)
}
