//! `sessift capture`.

use std::path::PathBuf;

use super::output::Output;
use super::{Status, console};
use crate::error::Result;
use crate::report;
use crate::source::polly::{self, Selector};

/// Take a consistent snapshot of a live Polly store, and unpack the chosen runs
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sessift capture --latest 3 --out capture/\n  sessift capture --db other.db --session fix-login"
)]
pub struct Args {
    /// The store [default: ~/.pollytool/polly.db]
    #[arg(long, value_name = "PATH")]
    db: Option<PathBuf>,
    /// A new folder in an existing parent [default: a temporary folder]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The N root sessions with the latest activity of their own
    #[arg(long, value_name = "N", default_value_t = 1, allow_negative_numbers = true, conflicts_with = "sessions")]
    latest: i64,
    /// An exact name or a full id (repeatable)
    #[arg(long = "session", value_name = "NAME-OR-ID")]
    sessions: Vec<String>,
}

pub fn run(args: Args, out: &mut Output) -> Result<Status> {
    let selector =
        if args.sessions.is_empty() { Selector::Latest(args.latest) } else { Selector::Sessions(args.sessions) };
    match polly::capture(&args.db.or_else(polly::default_store).unwrap_or_default(), args.out.as_deref(), &selector) {
        Ok(report) => {
            report["warnings"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|warning| warning.as_str())
                .for_each(console::warn);
            report::write_json(out, &report).map(|()| Status::Done)
        }
        Err(error) => {
            // Scripts look for this prefix.
            console::error("Capture failed", &error);
            Ok(Status::Failed)
        }
    }
}
