//! `sessift contrast`.

use sessift::{Filter, Needs, Result};

use super::options::{Scope, profile_help};
use super::output::Output;
use super::stats::Counting;

/// Compare two groups of sessions: whether they score differently, and how they behave differently
#[derive(clap::Args)]
#[command(mut_arg("profile", |flag| flag.help(profile_help("all"))))]
#[command(after_help = "\
Every difference is B less A. Every session counts unless a filter is given.

Examples:
  sessift contrast \"run = 'baseline'\" \"run = 'candidate'\" jobs/
  sessift contrast success 'NOT success' jobs/")]
pub struct Args {
    /// A SQL condition over the sessions columns
    a: String,
    /// The condition of the group to compare it with
    b: String,
    #[command(flatten)]
    counting: Counting,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(args: Args, out: &mut Output) -> Result<()> {
    // A mistake in a condition shows before any capture is read.
    Filter::default().rule(&args.a, &args.a)?.rule(&args.b, &args.b)?;
    let options = args.counting.options();
    let (filter, corpus) = args.scope.open_from_all(Needs::contrast(&args.a, &args.b, &options))?;
    let selected = corpus.select(&args.scope.selection())?;
    out.report(&selected.contrast(&args.a, &args.b, &filter, &options)?, args.counting.format)
}
