//! Rules, and the verdicts that they give.

pub mod bound;
pub mod built_in;
pub mod draft;
pub mod evidence;
pub mod explain;
pub mod goodness;
pub mod judgements;
pub mod listing;
pub mod passing;
pub mod profile_file;
pub mod rule;
pub mod sample;
pub mod settings;
pub mod survivors;
pub mod thinning;
pub mod verdicts;
