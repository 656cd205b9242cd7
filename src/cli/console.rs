//! Standard error: warnings, errors and progress, as text for people or as JSON for programs.

use std::borrow::Cow;
use std::io::Write;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use itertools::Itertools;
use serde::Serialize;
use serde_json::json;
use sessift::{Error, Observer, Warning, WarningKind, masked, printable};

use super::progress;

const MOST_FILE_WARNINGS: usize = 50;

static FILE_WARNINGS: AtomicUsize = AtomicUsize::new(0);
static SETTINGS: OnceLock<Settings> = OnceLock::new();

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum MessageFormat {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Default)]
pub struct Settings {
    pub format: MessageFormat,
    pub is_quiet: bool,
    pub shows_credentials: bool,
}

/// Only the first call counts.
pub fn set_up(settings: Settings) {
    SETTINGS.get_or_init(|| settings);
}

fn settings() -> Settings {
    SETTINGS.get().copied().unwrap_or_default()
}

/// A message can quote a record or a cell.
fn as_shown(message: &str) -> Cow<'_, str> {
    if settings().shows_credentials { message.into() } else { masked(message) }
}

fn one_line(message: &str) -> String {
    printable(&as_shown(message)).into()
}

/// Prints one message, whose texts are masked and printable already. As text, it starts with `prefix`.
fn print(level: &str, code: impl Serialize, prefix: &str, message: &str, hint: Option<String>) {
    let text = match (settings().format, hint) {
        (MessageFormat::Json, hint) => {
            json!({"level": level, "code": code, "message": message, "hint": hint}).to_string()
        }
        (MessageFormat::Text, Some(hint)) => format!("{prefix}{message}\nhint: {hint}"),
        (MessageFormat::Text, None) => format!("{prefix}{message}"),
    };
    // A closed standard error must not stop the work, so a failure to write is not one.
    progress::suspend(|| drop(writeln!(std::io::stderr(), "{text}")));
}

/// A question to the user, which `--quiet` does not leave out.
pub fn ask(question: &str) {
    print("note", (), "", &one_line(question), None);
}

pub fn note(message: impl AsRef<str>) {
    if !settings().is_quiet {
        print("note", (), "", &one_line(message.as_ref()), None);
    }
}

pub fn warn(message: impl AsRef<str>) {
    warn_of(WarningKind::Doubt, message.as_ref());
}

fn warn_of(kind: WarningKind, message: &str) {
    if !settings().is_quiet {
        print("warning", kind, "warning: ", &one_line(message), None);
    }
}

pub fn gate_not_met(why: &str) {
    print("error", "gate_not_met", "gate not met: ", &one_line(why), None);
}

pub fn error(prefix: &str, error: &Error) {
    // A private key spans lines, so the message is masked before it is split.
    let message = as_shown(&error.to_string()).lines().map(printable).join("\n");
    print("error", error.code().to_string(), &format!("{prefix}: "), &message, error.hint().map(one_line));
}

/// Says how many warnings about files were too many to print.
pub fn count_unlisted_files() {
    let unlisted = FILE_WARNINGS.swap(0, Ordering::Relaxed).saturating_sub(MOST_FILE_WARNINGS);
    if unlisted > 0 {
        warn_of(WarningKind::Skipped, &format!("{unlisted} more files were skipped or could not be read"));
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
            warn_of(warning.kind, &warning.to_string());
        }
    }
}
