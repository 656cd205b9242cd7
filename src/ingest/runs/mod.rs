//! Decides which run each attempt belongs to, by comparing runs as wholes.
//!
//! A reader gives each attempt an [`Address`](crate::model::Address) from its own file alone. Two steps follow:
//!
//! 1. [`replace_editions`] is needed only where an archive is involved. It compares what a run's files held at
//!    different times, and removes an earlier edition once a later one has all of its attempts.
//! 2. [`settle`] finds the copies and the retries among what is left, and gives out ids, run names and task names.
//!    It starts from the addresses each time, so captures and their archive come out alike.

mod attempt;
mod editions;
pub mod forgetting;
mod grouping;
mod ids;
mod links;
mod names;
mod pairing;
mod prefixes;
mod settle;
mod tasks;
pub mod version_2;

pub use attempt::{has_attempts, mark_stored};
pub use editions::replace_editions;
pub use settle::settle;
