//! Which of the passing sessions go into a dataset, and into which split.

mod groups;
pub mod plan;
pub mod splits;
