//! `sessift stats`.

use sessift::{Format, Result, StatsOptions, Unscored};

use super::options::{Scope, any_of, one_of, profile_help};
use super::output::{FIGURES, Output};

/// Give scores with their intervals, pass@k, tokens and cost, for each group
#[derive(clap::Args)]
#[command(mut_arg("profile", |flag| flag.help(profile_help("all"))))]
#[command(after_help = "\
Every session counts unless a filter is given.

Examples:
  sessift stats jobs/ --by run --by outcome
  sessift stats jobs/ --by run --sort -task_mean --shared-tasks
  sessift stats jobs/ --by model --where \"ending = 'completed'\" --format html > stats.html
  sessift stats jobs/ --labels judged.jsonl --labels ratings.csv --rate label_hacked --truth 'NOT label_good'
  sessift stats --source claude-code --by week --by model")]
pub struct Args {
    /// A column of sessions, or day, week or month in UTC (repeatable)
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    by: Vec<String>,
    /// Sort the groups by these figures or --by columns, such as -task_mean; a - in front sorts downwards
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', allow_hyphen_values = true)]
    sort: Vec<String>,
    /// Count only the tasks that every group has, and give each group's paired difference from the best
    #[arg(long)]
    shared_tasks: bool,
    /// Give the share that meets this condition, such as a judge's label, with its interval
    #[arg(long, value_name = "SQL")]
    rate: Option<String>,
    /// Correct that share by a condition that is known for a random sample, such as your ratings
    #[arg(long, value_name = "SQL", requires = "rate")]
    truth: Option<String>,
    #[command(flatten)]
    counting: Counting,
    #[command(flatten)]
    scope: Scope,
}

/// What `stats` and `contrast` share.
#[derive(clap::Args)]
pub struct Counting {
    /// How to count a session that has no score [default: as its own harness does]
    #[arg(long, value_name = "HOW", value_parser = any_of::<Unscored>())]
    unscored: Option<Unscored>,
    #[arg(long, default_value = "table", value_parser = one_of(FIGURES))]
    pub format: Format,
}

impl Counting {
    pub fn options(&self) -> StatsOptions {
        let mut options = StatsOptions::default();
        options.unscored = self.unscored;
        options.interactive = self.format == Format::Html;
        options
    }
}

pub fn run(args: Args, out: &mut Output) -> Result<()> {
    let mut options = args.counting.options();
    (options.by, options.sort, options.shared_tasks) = (args.by, args.sort, args.shared_tasks);
    (options.rate, options.truth) = (args.rate, args.truth);
    let (filter, corpus) = args.scope.open_from_all(&options)?;
    out.report(&corpus.select(&args.scope.selection())?.stats(&filter, &options)?, args.counting.format)
}
