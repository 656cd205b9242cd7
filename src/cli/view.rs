//! `sessift view`.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use sessift::{Needs, Result, ViewOptions, Viewer};
use signal_hook::consts::TERM_SIGNALS;

use super::console;
use super::options::Scope;
use super::output::Output;

/// Tune a filter, read the sessions and rate them, in a browser
#[derive(clap::Args)]
#[command(after_help = "\
It listens on loopback only, and the first line that it prints is its address. Ctrl-C stops it.

Examples:
  sessift view jobs/ --profile clean
  sessift view archive/ --ratings mine.csv --port 8080 --no-open
  sessift audit jobs/ --profile profile.toml --labels ratings.csv --against label_good")]
pub struct Args {
    /// The CSV that ratings are saved to, which --labels reads
    #[arg(long, value_name = "FILE", default_value_os_t = ViewOptions::default().ratings)]
    ratings: PathBuf,
    /// The profile that the page's Save button writes
    #[arg(long, value_name = "FILE", default_value_os_t = ViewOptions::default().profile)]
    save_as: PathBuf,
    /// The port on 127.0.0.1 [default: a free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Only print the address, and do not open a browser
    #[arg(long)]
    no_open: bool,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(args: Args, out: &mut Output) -> Result<()> {
    let mut options = ViewOptions::default();
    (options.ratings, options.profile, options.port) = (args.ratings, args.save_as, args.port.unwrap_or(0));
    options.command_flags = args.scope.flags_but_filter();
    options.check()?;
    let (filter, corpus) = args.scope.open(Needs::everything())?;
    let viewer = Viewer::start(corpus, args.scope.selection(), filter, options)?;

    // Stopping in good order removes the temporary copy of the events.
    let is_stopped = Arc::new(AtomicBool::new(false));
    for signal in TERM_SIGNALS {
        signal_hook::flag::register(*signal, is_stopped.clone())?;
    }
    writeln!(out, "{}", viewer.address())?;
    out.flush()?;
    if !args.no_open && open::that_detached(viewer.address()).is_err() {
        console::note("no browser could be opened; open the address above in one");
    }
    console::note("Ctrl-C stops it");
    while !is_stopped.load(Ordering::Relaxed) {
        std::thread::sleep(Duration::from_millis(100));
    }
    Ok(())
}
