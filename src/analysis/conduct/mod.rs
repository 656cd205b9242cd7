//! How an agent worked, read from one session's events in order: what it ran, and what came of it.

mod looking;
pub mod outcome;
pub mod repeats;
mod runners;
mod summaries;
pub mod validation;
pub mod validation_history;
