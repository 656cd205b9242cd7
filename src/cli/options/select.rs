//! Which sessions a command is about.

use clap::Args;
use sessift::{Selection, Timestamp};

use super::flags;

#[derive(Args)]
#[command(next_help_heading = "Select")]
pub struct Select {
    /// Only this session: an id, a unique prefix or a name (repeatable)
    #[arg(long = "session", value_name = "ID-OR-NAME")]
    sessions: Vec<String>,
    /// Only the N most recently active
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    latest: Option<u32>,
    /// Only those that start at or after this date or time, in UTC unless it has an offset; or in the last 12h, 7d or 2w
    #[arg(long, value_name = "TIME")]
    since: Option<Timestamp>,
    /// Only those that start before this date or time
    #[arg(long, value_name = "TIME")]
    until: Option<Timestamp>,
    /// Only those that meet this SQL condition; unlike --where, it is no rule, and the rest are not counted (repeatable)
    #[arg(long, value_name = "SQL")]
    pub matching: Vec<String>,
}

impl Select {
    pub fn narrow(&self, mut selection: Selection) -> Selection {
        selection.sessions = self.sessions.clone();
        selection.latest = self.latest;
        selection.since = self.since;
        selection.until = self.until;
        selection.matching = self.matching.clone();
        selection
    }

    pub fn flags(&self) -> Vec<String> {
        [
            flags("session", &self.sessions),
            flags("latest", self.latest),
            flags("since", self.since),
            flags("until", self.until),
            flags("matching", &self.matching),
        ]
        .concat()
    }
}
