//! Writes the sessions that pass as a dataset, in the shape that an eval runner or a trainer loads.
//!
//! `choosing` plans the cases. Each one's events become a `conversation`, which `drafts` cuts into rows. A format
//! writes those to the `output`, which masks them and keeps account of what is left out.

pub mod case;
pub mod choosing;
mod conversation;
mod drafts;
pub mod format;
pub mod formats;
pub mod options;
pub mod output;
pub mod shape;
pub mod survey;
pub mod writer;
