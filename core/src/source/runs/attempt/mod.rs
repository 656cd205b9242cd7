//! What a reader does with a session once the dialects have read its messages.

pub mod addresses;
mod declared;
mod ending;
mod history;
pub mod labels;
mod rejections;
mod spent;
mod tools;
mod verdict;
mod writer;

pub use ending::Ending;
pub use history::History;
pub use rejections::marked_if_rejection;
pub use tools::is_submit_tool;
pub use verdict::TestReport;
pub use writer::{Attempt, OF_MISFITS};

use crate::model::{Fact, Source};

#[rustfmt::skip]
const OF_ANY_AGENT: &[Fact] = &[
    Fact::OtherAgents, Fact::RejectedReplies, Fact::Attempts, Fact::Conversation, Fact::Results, Fact::Tokens,
    Fact::Times, Fact::ErrorFlags, Fact::ExitCodes, Fact::LostTurns,
];
/// All of those but the first.
const OF_OWN_FORMAT: &[Fact] = OF_ANY_AGENT.split_at(1).1;
/// For an agent that leaves the replies that it rejected out of its history.
pub const WITHOUT_REJECTED_REPLIES: &[Fact] = OF_OWN_FORMAT.split_at(1).1;

/// A run source that is an agent's own format.
pub const fn run_source(name: &'static str, reader_version: u32, reads: &'static str) -> Source {
    Source { name, reads, reader_version, facts: OF_OWN_FORMAT }
}

/// One that holds any agent's sessions.
pub const fn any_agent_source(name: &'static str, reader_version: u32, reads: &'static str) -> Source {
    Source { name, reads, reader_version, facts: OF_ANY_AGENT }
}
