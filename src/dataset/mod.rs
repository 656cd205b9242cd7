//! Writes the sessions that pass as a dataset, in the shape that an eval runner or a trainer loads.
//!
//! `choosing` plans the cases. Each one's events become a `conversation`, which `drafts` cuts into rows. Those
//! are masked and measured on all cores. A format then writes them to the `output`, which keeps account.

pub mod case;
pub mod choosing;
mod conversation;
mod drafts;
pub mod format;
pub mod formats;
mod lengths;
pub mod options;
pub mod output;
pub mod shape;
pub mod survey;
mod tokenizer;
pub mod writer;
