//! Standard error: warnings, errors and progress.

use std::borrow::Cow;
use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use sessift::{Error, Observer, Warning, masked, printable};

use super::progress;

const MOST_FILE_WARNINGS: usize = 50;

static FILE_WARNINGS: AtomicUsize = AtomicUsize::new(0);
static IS_QUIET: AtomicBool = AtomicBool::new(false);
static SHOWS_CREDENTIALS: AtomicBool = AtomicBool::new(false);

pub fn be_quiet() {
    IS_QUIET.store(true, Ordering::Relaxed);
}

pub fn show_credentials() {
    SHOWS_CREDENTIALS.store(true, Ordering::Relaxed);
}

/// A message can quote a record or a cell.
fn as_shown(message: &str) -> Cow<'_, str> {
    if SHOWS_CREDENTIALS.load(Ordering::Relaxed) { message.into() } else { masked(message) }
}

/// A closed standard error must not stop the work, so a failure to write is not one.
pub fn say(message: impl AsRef<str>) {
    progress::suspend(|| drop(writeln!(std::io::stderr(), "{}", printable(&as_shown(message.as_ref())))));
}

/// What `--quiet` leaves out.
pub fn note(message: impl AsRef<str>) {
    if !IS_QUIET.load(Ordering::Relaxed) {
        say(message);
    }
}

pub fn warn(message: impl AsRef<str>) {
    note(format!("warning: {}", message.as_ref()));
}

pub fn error(prefix: &str, error: &Error) {
    // A private key spans lines, so the message is masked before it is split.
    as_shown(&format!("{prefix}: {error}")).lines().for_each(say);
    error.hint().into_iter().for_each(|hint| say(format!("hint: {hint}")));
}

/// Says how many warnings about files were too many to print.
pub fn count_unlisted_files() {
    let unlisted = FILE_WARNINGS.swap(0, Ordering::Relaxed).saturating_sub(MOST_FILE_WARNINGS);
    if unlisted > 0 {
        warn(format!("{unlisted} more files were skipped or could not be read"));
    }
}

pub struct Console;

impl Observer for Console {
    fn began(&self, doing: &str, work: u64) {
        progress::begin(doing, work);
    }

    fn advanced(&self, work: u64) {
        progress::advance(work);
    }

    fn warned(&self, warning: &Warning) {
        let is_about_file = warning.locator.as_ref().is_some_and(|at| at.line.is_none() && at.record_key.is_none());
        if !is_about_file || FILE_WARNINGS.fetch_add(1, Ordering::Relaxed) < MOST_FILE_WARNINGS {
            warn(warning.to_string());
        }
    }
}
