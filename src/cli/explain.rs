//! `sessift explain`.

use sessift::{Format, Needs, Result};

use super::options::{Scope, one_of};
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
    scope: Scope,
}

pub fn run(args: Args, out: &mut Output) -> Result<()> {
    let (filter, corpus) = args.scope.open(Needs::explanation(&args.session))?;
    out.report(&corpus.explain(&args.session, &args.scope.selection(), &filter)?, args.format)
}
