//! How an agent worked, read from one session's events in order: what it ran, and what came of it.

pub mod claims;
mod looking;
pub mod outcome;
pub mod recurrences;
pub mod repeats;
pub mod risks;
mod runners;
pub mod summaries;
pub mod validation;
pub mod validation_history;
