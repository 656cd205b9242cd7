//! `sessift tasks`.

use sessift::{Format, Result, TasksOptions, Unscored};

use super::options::{Scope, any_of, one_of, profile_help};
use super::output::{Output, ROWS};

const MATCHING: &str = "Only the rows that meet a condition over task, attempts, successes, success_rate, unverified, \
                        verified_success_rate and flag (repeatable)";

/// List each task with its attempts and its success rate, and flag the broken and the trivial ones
#[derive(clap::Args)]
#[command(mut_arg("profile", |flag| flag.help(profile_help("all"))))]
#[command(mut_arg("matching", |flag| flag.help(MATCHING)))]
#[command(after_help = "\
Every session counts unless a filter is given.

Examples:
  sessift tasks jobs/ --matching \"flag = 'broken'\"
  sessift tasks jobs/ --by run --matching 'success_rate BETWEEN 0.2 AND 0.8' --sort success_rate")]
pub struct Args {
    /// Give a task a row for each value of this column of sessions (repeatable)
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    by: Vec<String>,
    /// Sort by these columns; a - in front sorts downwards [default: task]
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', allow_hyphen_values = true)]
    sort: Vec<String>,
    /// How to count a session that has no score [default: as its own harness does]
    #[arg(long, value_name = "HOW", value_parser = any_of::<Unscored>())]
    unscored: Option<Unscored>,
    #[arg(long, default_value = "table", value_parser = one_of(ROWS))]
    format: Format,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(mut args: Args, out: &mut Output) -> Result<()> {
    let mut options = TasksOptions::default();
    options.matching = args.scope.take_matching();
    (options.by, options.sort, options.unscored) = (args.by, args.sort, args.unscored);
    let (filter, corpus) = args.scope.open_from_all(&options)?;
    out.report(&corpus.select(&args.scope.selection())?.tasks(&filter, &options)?, args.format)
}
