//! `sessift search`.

use sessift::{Format, Result, Search};

use super::options::{Scope, one_of, profile_help};
use super::output::{Output, ROWS};

/// Find the messages, calls and results whose text matches a regular expression
#[derive(clap::Args)]
#[command(mut_arg("profile", |flag| flag.help(profile_help("all"))))]
#[command(after_help = "\
Every session is searched unless a filter is given.

Examples:
  sessift search 'permission denied' -i transcripts/
  sessift search 'push .*--force' archive/ --since 7d --format jsonl")]
pub struct Args {
    /// In the syntax of Rust's regex crate, as for ripgrep
    regex: String,
    /// Match upper and lower case alike
    #[arg(long, short)]
    ignore_case: bool,
    /// Take the pattern as plain text
    #[arg(long, short = 'F')]
    fixed_strings: bool,
    /// Show only the first N
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    #[arg(long, default_value = "table", value_parser = one_of(ROWS))]
    format: Format,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(args: Args, out: &mut Output) -> Result<()> {
    let pattern = if args.fixed_strings { regex::escape(&args.regex) } else { args.regex };
    let mut search = Search::new(&if args.ignore_case { format!("(?i){pattern}") } else { pattern })?;
    search.limit = args.limit;
    let (filter, corpus) = args.scope.open_from_all(&search)?;
    out.report(&corpus.select(&args.scope.selection())?.search(&search, &filter)?, args.format)
}
