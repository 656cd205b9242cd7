//! Figures over many sessions: the audit, its diagnosis, and scores.

pub mod against;
pub mod audit;
pub mod breakdowns;
pub mod browse;
pub mod diagnosis;
pub mod histogram;
pub mod overview;
pub mod representation;
pub mod scores;
pub mod scoring;
pub mod shares;
pub mod strata;
pub mod suggestion;
