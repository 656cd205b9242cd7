//! Changes an archive. It only loses what it is told to lose, and otherwise ends up as a fresh export would.

pub(super) mod changes;
mod coverage;
#[cfg(test)]
mod crash_tests;
pub mod export;
pub mod forget;
mod misread;
mod prepare;
pub mod prune;
mod supersede;
mod upgrade;
