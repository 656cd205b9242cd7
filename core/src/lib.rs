//! The part of sessift that does without polars: it reads captures into events, and masks their text.
//!
//! It is a crate of its own so that a reader builds and is tested in seconds. Programs should use the `sessift`
//! crate, which exports what they need of it. Anything else here may change in any release.

#![forbid(unsafe_code)]

mod cued;
pub mod digest;
pub mod error;
pub mod guard;
pub mod json;
pub mod masking;
pub mod model;
pub mod paths;
pub mod private;
pub mod shell;
pub mod source;
pub mod value;
pub mod wording;
