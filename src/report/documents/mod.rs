//! Each result as a document, before any format is chosen.

pub mod audit;
pub mod card;
pub mod explain;
pub mod filter;
pub mod inspect;
pub mod judge;
pub mod lookup;
pub mod outcomes;
pub mod quality;
mod rates;
pub mod scores;
pub mod sessions;
pub mod tasks;
pub mod thresholds;
pub mod timeline;
pub mod what_if;
