//! The run sources: benchmark and rollout runs, whose sessions are attempts at tasks.
//!
//! Each is a thin envelope. It finds the messages, has `dialects` read them, and gives them to an `Attempt`.

pub mod attempt;
mod chat;
pub mod dialects;
pub mod documents;
mod harbor;
mod inspect;
mod openhands;
mod swe_bench;
mod tau_bench;
mod traces;
mod verifiers;
pub mod version_2;

pub use attempt::addresses::folder_names;
pub use attempt::{is_submit_tool, marked_if_rejection};
pub use chat::{Chat, ColumnMap, SAVED_SPLITS, SAVED_STATE};
pub use harbor::Harbor;
pub use inspect::Inspect;
pub use openhands::OpenHands;
pub use swe_bench::{MiniSweAgent, SweAgent};
pub use tau_bench::TauBench;
pub use traces::{LANGFUSE, LANGSMITH, OTEL};
pub use verifiers::Verifiers;
