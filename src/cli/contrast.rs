//! `sessift contrast`.

use std::io::Write;

use sessift::{Filter, Needs, Result};

use super::options::{Scope, profile_help};
use super::output::Output;
use super::stats::Counting;
use super::{Status, console};

/// Compare two groups of sessions: whether they score differently, and how they behave differently
#[derive(clap::Args)]
#[command(mut_arg("profile", |flag| flag.help(profile_help("all"))))]
#[command(after_help = "\
Every difference is B less A. Every session counts unless a filter is given.

Examples:
  sessift contrast \"run = 'baseline'\" \"run = 'candidate'\" jobs/ --fail-on regression
  sessift contrast success 'NOT success' jobs/")]
pub struct Args {
    /// A SQL condition over the sessions columns
    a: String,
    /// The condition of the group to compare it with
    b: String,
    /// Exit with 3 if B is detectably worse than A, or lacks some of A's tasks
    #[arg(long, value_name = "regression", value_parser = ["regression"], hide_possible_values = true)]
    fail_on: Option<String>,
    /// How much worse B may be, in the score's own units [default: 0]
    #[arg(long, value_name = "X", requires = "fail_on", value_parser = margin)]
    margin: Option<f64>,
    #[command(flatten)]
    counting: Counting,
    #[command(flatten)]
    scope: Scope,
}

fn margin(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|margin| (0.0..f64::INFINITY).contains(margin)).ok_or("give a number, 0 or more")
}

pub fn run(args: Args, out: &mut Output) -> Result<Status> {
    // A mistake in a condition shows before any capture is read.
    Filter::default().rule(&args.a, &args.a)?.rule(&args.b, &args.b)?;
    let options = args.counting.options();
    let (filter, corpus) = args.scope.open_from_all(Needs::contrast(&args.a, &args.b, &options))?;
    let selected = corpus.select(&args.scope.selection())?;
    let contrast = selected.contrast(&args.a, &args.b, &filter, &options)?;
    out.report(&contrast, args.counting.format)?;
    out.flush()?;
    let regression = args.fail_on.and_then(|_| contrast.regression(args.margin.unwrap_or(0.0)));
    regression.iter().for_each(|why| console::gate_not_met(&format!("--fail-on regression: {why}")));
    Ok(if regression.is_some() { Status::GateNotMet } else { Status::Done })
}
