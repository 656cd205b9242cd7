//! `sessift query`.

use sessift::{Format, Query, Result};

use super::options::{Scope, one_of};
use super::output::{Output, ROWS};

/// Run SQL, or a named query, over events, sessions, verdicts, problems, attributes and findings
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sessift query --list
  sessift query tool-usage transcripts/
  sessift query 'SELECT session_type, avg(events) FROM sessions GROUP BY 1' archive/")]
pub struct Args {
    /// A SELECT statement in polars' SQL, or a name from --list
    #[arg(value_name = "SQL-OR-NAME", required_unless_present = "list")]
    query: Option<String>,
    /// Describe the named queries
    #[arg(long)]
    list: bool,
    #[arg(long, default_value = "table", value_parser = one_of(ROWS))]
    format: Format,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(args: Args, out: &mut Output) -> Result<()> {
    let Some(name_or_sql) = args.query.filter(|_| !args.list) else { return out.report(&Query::list()?, args.format) };
    let query = Query::new(&name_or_sql)?;
    let (filter, corpus) = args.scope.open(&query)?;
    out.report(&corpus.select(&args.scope.selection())?.query(&query, &filter)?, args.format)
}
