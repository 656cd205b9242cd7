//! Scored runs: each source, and the statistics over them.

mod chat;
mod contrast;
mod damage;
pub mod harbor;
mod history;
mod identity;
mod inspect_logs;
mod openhands;
mod ordinary_files;
pub mod otel;
mod outcomes;
mod retries;
mod scores;
mod stats;
mod swe_bench;
mod tasks;
mod tau_bench;
mod tracers;
mod unmeasured;
mod verifiers;
