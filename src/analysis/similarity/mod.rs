//! How alike two texts are, by the runs of words that they share.

pub mod sketch;
pub mod template;
pub mod words;
