//! `sessift sql`.

use std::io::Write;

use sessift::{Dialect, Observer, Result, SqlArchives};

use super::console::Console;
use super::options::{Judge, Sources, any_of};
use super::output::Output;

/// Print the active filter as SQL over archives' plain Parquet, for DuckDB or Spark
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sessift sql --dialect duckdb laptop/ server/ | duckdb
  sessift sql --dialect spark --profile spawning s3a://bucket/a s3a://bucket/b > filter.sql")]
pub struct Args {
    /// The archives, as the engine will find them: folders or URLs [default: views that you define]
    #[arg(value_name = "ARCHIVE")]
    archives: Vec<String>,
    /// The engine that will run it
    #[arg(long, value_parser = any_of::<Dialect>())]
    dialect: Dialect,
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    judge: Judge,
}

pub fn run(args: Args, out: &mut Output) -> Result<()> {
    let (dialect, overrides) = (args.dialect, &args.judge.overrides);
    let archives = SqlArchives::open(&args.archives, &args.sources.names)?;
    archives.warnings().iter().for_each(|warning| Console.warned(warning));
    let script = match args.judge.named_profile() {
        Some(_) => archives.script(dialect, &overrides.selection(), &args.judge.filter()?)?,
        None => archives.script_for_default(dialect, &overrides.selection(), |default| overrides.over(default))?,
    };
    Ok(out.write_all(script.as_bytes())?)
}
