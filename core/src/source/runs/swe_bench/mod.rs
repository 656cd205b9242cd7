//! The agents that are run on SWE-bench. Their trajectories have no score, which comes from a report in the run's folder.

mod mini;
mod reports;
mod swe_agent;

pub use mini::{MiniSweAgent, conversation as mini_conversation};
pub use reports::{address_of, is_report, report_files, score_from_reports, tests_in};
pub use swe_agent::{SweAgent, conversation as swe_agent_conversation};
