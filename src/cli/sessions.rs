//! `sessift sessions`.

use std::num::NonZeroUsize;

use clap::builder::PossibleValuesParser;
use sessift::{Format, Listing, Needs, Result};

use super::options::{Scope, one_of};
use super::output::{Output, ROWS};

/// List every session with its verdict, or the sessions behind one of the audit's totals
#[derive(clap::Args)]
#[command(mut_arg("matching", |flag| flag.help("Only those that meet this SQL condition; unlike --where, it changes no verdict (repeatable)")))]
#[command(after_help = "\
Examples:
  sessift sessions captures/ --passed --sort -events
  sessift sessions captures/ --dropped-by requireReview
  sessift sessions jobs/ --profile clean --sample 30 --stratify dropped_by
  sessift sessions captures/ --matching 'events = 1' --has-event review_completed
  sessift sessions transcripts/ --since 7d --sort -cost_usd --columns first_prompt,cost_usd --limit 10
  sessift sessions captures/ --scores --format csv > sessions.csv")]
pub struct Args {
    /// Only those that pass; with =false, those that do not
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    passed: Option<bool>,
    /// Only those whose first failed rule is this one
    #[arg(long, value_name = "RULE")]
    dropped_by: Option<String>,
    /// Only those that fail this rule, whatever the others say
    #[arg(long, value_name = "RULE")]
    fails: Option<String>,
    /// Only those that fail exactly one rule
    #[arg(long)]
    near_miss: bool,
    /// Only those dropped because their source cannot record what a rule asks for
    #[arg(long)]
    not_recorded: bool,
    /// Only those of this type
    #[arg(long = "type", value_name = "TYPE", value_parser = PossibleValuesParser::new(sessift::session_types()))]
    session_type: Option<String>,
    /// Only those with an event of this type or subtype
    #[arg(long, value_name = "KIND")]
    has_event: Option<String>,
    /// Take N of those at random
    #[arg(long, value_name = "N")]
    sample: Option<NonZeroUsize>,
    /// Sample in proportion from each value of this column, such as run or dropped_by
    #[arg(long, value_name = "COLUMN", requires = "sample")]
    stratify: Option<String>,
    /// Sort by these columns; a leading - sorts downwards [default: source,session_id]
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', allow_hyphen_values = true)]
    sort: Vec<String>,
    /// Show only these columns; `sessift columns` lists them
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    columns: Vec<String>,
    /// Show only the first N
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    /// Add swarm-tools' five scores
    #[arg(long)]
    scores: bool,
    #[arg(long, default_value = "table", value_parser = one_of(ROWS))]
    format: Format,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(mut args: Args, out: &mut Output) -> Result<()> {
    let mut listing = Listing::default();
    listing.passed = args.passed;
    listing.dropped_by = args.dropped_by;
    listing.fails = args.fails;
    listing.near_miss = args.near_miss;
    listing.not_recorded = args.not_recorded;
    listing.session_type = args.session_type;
    listing.has_event = args.has_event;
    listing.matching = args.scope.take_matching();
    listing.sample = args.sample.map(NonZeroUsize::get);
    listing.stratify = args.stratify;
    listing.sort = args.sort;
    listing.columns = args.columns;
    listing.is_brief = matches!(args.format, Format::Table | Format::Markdown);
    listing.limit = args.limit;
    let (filter, corpus) = args.scope.open(args.scores.then(Needs::scores).unwrap_or_default().and(&listing))?;
    let mut selected = corpus.select(&args.scope.selection())?;
    if args.scores {
        selected = selected.with_scores()?;
    }
    out.report(&selected.list(&filter, &listing)?, args.format)
}
