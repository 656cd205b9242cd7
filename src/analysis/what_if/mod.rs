//! What other rules and other thresholds would pass.

pub mod comparison;
pub mod held_out;
pub mod sweep;
pub mod thresholds;
mod trial;
pub mod variations;
