//! The coding agents whose transcripts are messages in a known dialect, with little else around them.
//!
//! Each reader finds the messages in its records, and gives them to a [`Transcript`].

mod copilot_cli;
mod copilot_tokens;
mod cursor;
mod gemini_cli;
mod gemini_log;
mod pi;
mod transcript;

use std::path::Path;

pub use copilot_cli::CopilotCli;
pub use cursor::Cursor;
pub use gemini_cli::GeminiCli;
pub use pi::Pi;
use transcript::Transcript;

use crate::model::vocabulary::COMPACTED;
use crate::model::{Event, Fact, Seen};
use crate::source::reader::Payloads;

/// What all but Cursor record.
const FACTS: &[Fact] =
    &[Fact::Conversation, Fact::Results, Fact::Tokens, Fact::Times, Fact::ErrorFlags, Fact::ExitCodes, Fact::LostTurns];

/// For an agent whose compactions keep some turns beside their summary, and do not always say which.
struct WithOpaqueCompactions;

impl Payloads for WithOpaqueCompactions {
    fn seen(&self, event: &Event) -> Seen {
        if event.is(COMPACTED) && event.kept_events.is_none() { Seen::Unknown } else { Seen::AsRecorded }
    }
}

/// True for a file that lies beside a folder of this name.
fn lies_beside(path: &Path, folder: &str) -> bool {
    path.with_file_name(folder).is_dir()
}
