//! `sessift audit`.

use std::io::Write;

use sessift::{AuditOptions, Format, Needs, Result};

use super::options::{Scope, one_of};
use super::output::{DOCUMENTS, Output};
use super::{Status, console};

/// Show what a filter keeps and drops, and why
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sessift audit captures/
  sessift audit archive/ --profile spawning --where 'violations = 0' --by day
  sessift audit jobs/ --profile clean --against success
  sessift audit captures/ --format html > audit.html
  sessift audit captures/ --fail-under 10 --strict")]
pub struct Args {
    /// Also give the cascade for each value of a column, or for each type, epic, or day, week or month in UTC
    #[arg(long, value_name = "COLUMN")]
    by: Option<String>,
    /// Judge the filter against a condition that is true for the good sessions, such as success or a label
    #[arg(long, value_name = "SQL")]
    against: Option<String>,
    /// Summarise swarm-tools' five scorers over those that pass
    #[arg(long)]
    scores: bool,
    /// Exit with 3 if fewer than this share pass
    #[arg(long, value_name = "PERCENT", value_parser = share)]
    fail_under: Option<f64>,
    /// Exit with 3 if any record is malformed, or any file cannot be read or is missing
    #[arg(long)]
    strict: bool,
    #[arg(long, default_value = "table", value_parser = one_of(DOCUMENTS))]
    format: Format,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(args: Args, out: &mut Output) -> Result<Status> {
    let mut options = AuditOptions::default();
    options.by_column = args.by;
    options.against = args.against;
    options.suggest = args.scope.judge.is_default();
    options.interactive = args.format == Format::Html;
    options.command_flags = args.scope.flags();
    let (filter, corpus) = args.scope.open(args.scores.then(Needs::scores).unwrap_or_default().and(&options))?;
    if filter.thins() {
        options.command_flags.extend(args.scope.matching_as_rules());
    }
    let mut selected = corpus.select(&args.scope.selection())?;
    if args.scores {
        selected = selected.with_scores()?;
    }
    let audit = selected.audit(&filter, &options)?;
    out.report(&audit, args.format)?;
    out.flush()?;

    let mut unmet = Vec::new();
    if let Some(least) = args.fail_under {
        unmet.extend(audit.falls_under(least).map(|why| format!("--fail-under {least}: {why}")));
    }
    if args.strict {
        unmet.extend(audit.read_faults().iter().map(|fault| format!("--strict: {fault}")));
    }
    unmet.iter().for_each(|gate| console::gate_not_met(gate));
    Ok(if unmet.is_empty() { Status::Done } else { Status::GateNotMet })
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.trim_end_matches('%')
        .parse()
        .ok()
        .filter(|share| (0.0..=100.0).contains(share))
        .ok_or("write a number from 0 to 100")
}
