//! Scored runs: each source, and the statistics over them.

mod chat;
mod contrast;
mod damage;
mod harbor;
mod history;
mod inspect_logs;
mod namesakes;
mod openhands;
mod otel;
mod stats;
mod swe_bench;
mod tau_bench;
