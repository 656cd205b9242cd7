//! Turns a panic inside a library into an error about the input that caused it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::error::{Error, Result};

static GUARDS: AtomicUsize = AtomicUsize::new(0);

/// Runs a user's SQL. polars panics on some queries that it cannot plan, which is an error in the query.
pub fn guarded<T>(run: impl FnOnce() -> Result<T>) -> Result<T> {
    caught(run).unwrap_or_else(|| Err(Error::usage("polars cannot run this SQL")))
}

/// Nothing if it panics.
pub fn caught<T>(run: impl FnOnce() -> T) -> Option<T> {
    GUARDS.fetch_add(1, Ordering::Relaxed);
    let outcome = catch_unwind(AssertUnwindSafe(run));
    GUARDS.fetch_sub(1, Ordering::Relaxed);
    outcome.ok()
}

/// Stops the panics that sessift catches, and returns as errors, from also being printed.
///
/// This wraps the process's panic hook, so a program calls it once at its start.
pub fn silence_caught_panics() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if GUARDS.load(Ordering::Relaxed) == 0 {
            report(panic);
        }
    }));
}
