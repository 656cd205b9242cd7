//! The run sources: benchmark and rollout runs, whose sessions are attempts at tasks.
//!
//! Each is a thin envelope. It finds the messages, has `dialects` read them, and gives them to an `Attempt`.

mod attempt;
mod chat;
mod dialects;
pub mod documents;
mod harbor;
mod inspect;
mod openhands;
mod otel;
mod swe_bench;
mod tau_bench;
pub mod version_2;

pub use attempt::addresses::folder_names;
pub use attempt::{is_submit_tool, marked_if_rejection};
pub use chat::{Chat, ColumnMap};
pub use harbor::Harbor;
pub use inspect::Inspect;
pub use openhands::OpenHands;
pub use otel::Otel;
pub use swe_bench::{MiniSweAgent, SweAgent};
pub use tau_bench::TauBench;
