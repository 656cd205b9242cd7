//! Standard error: progress, warnings, errors, and what was read.

use std::io::{IsTerminal, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use itertools::Itertools;
use polars::prelude::{DataFrame, IntoLazy, col};
use serde::Deserialize;

use crate::analysis::frame::FrameExt;
use crate::corpus::Observer;
use crate::error::Error;
use crate::model::words::{counted, grouped};
use crate::model::{Locator, Summary};
use crate::report::{places, printable};

const MOST_FILE_WARNINGS: usize = 50;
const MOST_RECORD_WARNINGS: u32 = 10;
const PROGRESS_DELAY: Duration = Duration::from_secs(1);

/// A closed standard error must not stop the work, so a failure to write is not one.
pub fn say(message: impl AsRef<str>) {
    let _ = writeln!(std::io::stderr(), "{}", printable(message.as_ref()));
}

pub fn warn(message: impl AsRef<str>) {
    say(format!("warning: {}", message.as_ref()));
}

pub fn error(prefix: &str, error: &Error) {
    format!("{prefix}: {error}").lines().for_each(say);
    error.hint().into_iter().for_each(|hint| say(format!("hint: {hint}")));
}

/// A bar that appears on a terminal once its work has lasted a second, and goes when it is dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(template: &str) -> Self {
        let bar = ProgressBar::hidden()
            .with_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()));
        if std::io::stderr().is_terminal() {
            let later = bar.downgrade();
            std::thread::spawn(move || {
                std::thread::sleep(PROGRESS_DELAY);
                if let Some(bar) = later.upgrade().filter(|bar| !bar.is_finished()) {
                    bar.set_draw_target(ProgressDrawTarget::stderr());
                    bar.enable_steady_tick(Duration::from_millis(100));
                }
            });
        }
        Self(bar)
    }

    pub fn set(&self, done: usize, total: usize) {
        self.0.set_length(total as u64);
        self.0.set_position(done as u64);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

pub struct Console {
    progress: Progress,
    file_warnings: AtomicUsize,
    /// An export describes the archive itself.
    says_what_was_read: bool,
}

impl Console {
    pub fn new(says_what_was_read: bool) -> Self {
        let progress = Progress::new("{spinner} reading {bar:40} {percent}%");
        Self { progress, file_warnings: AtomicUsize::new(0), says_what_was_read }
    }

    fn warn_of_problems(&self, problems: &DataFrame) -> crate::Result<()> {
        #[derive(Deserialize)]
        struct Listed {
            message: String,
            #[serde(flatten)]
            locator: Locator,
        }
        let described = |problem: Listed| format!("{}: {}", places([&problem.locator], 1).concat(), problem.message);
        let is_whole_file = col("line").is_null().and(col("record_key").is_null());
        let of_files: Vec<Listed> = problems.clone().lazy().filter(is_whole_file.clone()).records()?;
        let of_records =
            problems.clone().lazy().filter(is_whole_file.not()).order_by(&["-malformed"]).limit(MOST_RECORD_WARNINGS);
        let unlisted = (problems.height() - of_files.len()).saturating_sub(MOST_RECORD_WARNINGS as usize);
        of_files.into_iter().for_each(|problem| self.warn(&described(problem)));
        of_records.records()?.into_iter().for_each(|problem| warn(described(problem)));
        if unlisted > 0 {
            warn(format!("and {}; `sessift query problems INPUT` lists them all", counted(unlisted, "more problem")));
        }
        Ok(())
    }
}

impl Observer for Console {
    fn started(&self, work: u64) {
        self.progress.0.set_length(work);
    }

    fn advanced(&self, work: u64) {
        self.progress.0.inc(work);
    }

    fn warn(&self, message: &str) {
        if self.file_warnings.fetch_add(1, Ordering::Relaxed) < MOST_FILE_WARNINGS {
            self.progress.0.suspend(|| warn(message));
        }
    }

    fn finished(&self, summary: &Summary, problems: &DataFrame) {
        self.progress.0.finish_and_clear();
        if problems.height() > 0 {
            self.warn_of_problems(problems).unwrap_or_else(|failure| error("warning", &failure));
        }
        let unlisted = self.file_warnings.load(Ordering::Relaxed).saturating_sub(MOST_FILE_WARNINGS);
        if unlisted > 0 {
            warn(format!("{} more files were skipped or could not be read", grouped(unlisted)));
        }
        for shared in &summary.overused_ids {
            warn(format!(
                "the id `{}` joins {} coordinators into one family, which is implausibly many",
                shared.id, shared.coordinators
            ));
        }
        let sources = summary.sources.iter().map(|(source, read)| {
            format!("{source} ({}, {})", counted(read.files, "file"), counted(read.ledger.records, "record"))
        });
        if self.says_what_was_read && !summary.sources.is_empty() {
            say(format!("read {}", sources.format(", ")));
        }
    }
}
