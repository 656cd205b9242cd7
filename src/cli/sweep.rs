//! `sessift sweep`.

use sessift::{Format, Needs, Result, VaryOptions};

use super::options::{Scope, one_of};
use super::output::{DOCUMENTS, Output};

const MOST_THRESHOLDS: u32 = 1000;

/// Count what each threshold on a column would pass, or each combination of the three switches and minEvents
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sessift sweep captures/\n  sessift sweep archive/ --range 1..10,20,50 --target 20\n  sessift sweep jobs/ --vary failed_commands --against success"
)]
pub struct Args {
    /// Try each threshold on this column, on top of the active filter
    #[arg(long, value_name = "COLUMN")]
    vary: Option<String>,
    /// Also count the good ones, for which this condition is true, and name the best threshold
    #[arg(long, value_name = "SQL", requires = "vary")]
    against: Option<String>,
    /// The values to try, such as 1..10 or 1,3,5 [default: taken from the data]
    #[arg(long, value_name = "RANGE", value_delimiter = ',', value_parser = range)]
    range: Vec<(u32, u32)>,
    /// List the smallest relaxations of the active filter that pass at least this many; with --vary, the thresholds that do
    #[arg(long, value_name = "N")]
    target: Option<u64>,
    #[arg(long, default_value = "table", value_parser = one_of(DOCUMENTS))]
    format: Format,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(args: Args, out: &mut Output) -> Result<()> {
    let thresholds: Vec<u32> = args.range.iter().flat_map(|(first, last)| *first..=*last).collect();
    let Some(column) = args.vary else {
        let (filter, corpus) = args.scope.open(Needs::sweep())?;
        return out
            .report(&corpus.select(&args.scope.selection())?.sweep(&filter, &thresholds, args.target)?, args.format);
    };
    let mut options = VaryOptions::default();
    options.against = args.against;
    options.target = args.target;
    options.values = thresholds.into_iter().map(f64::from).collect();
    let (filter, corpus) = args.scope.open(Needs::vary(&column, &options))?;
    out.report(&corpus.select(&args.scope.selection())?.vary(&filter, &column, &options)?, args.format)
}

/// Both ends are included.
fn range(text: &str) -> Result<(u32, u32), String> {
    let (first, last) =
        ["..=", "..", "-", ":"].iter().find_map(|separator| text.split_once(separator)).unwrap_or((text, text));
    let ends = first.trim().parse::<u32>().ok().zip(last.trim().parse().ok());
    ends.filter(|(first, last)| first <= last && last - first < MOST_THRESHOLDS)
        .ok_or_else(|| format!("write a number, or a rising range of at most {MOST_THRESHOLDS} numbers such as 1..10"))
}
