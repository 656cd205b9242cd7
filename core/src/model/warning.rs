//! What a user should know about a read that went on regardless.

use std::fmt;

use serde::Serialize;

use super::origin::Locator;
use super::places;

/// Something that was skipped or looks wrong. It displays as one line.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Warning {
    /// What it is about.
    pub kind: WarningKind,
    /// The file, line or row, if it is about one.
    pub locator: Option<Locator>,
    /// The cause and, where it is known, what to do.
    pub message: String,
}

/// What a warning is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WarningKind {
    /// A stray file in a folder, which is no capture.
    Skipped,
    /// A capture or folder that could not be read, or a file that was named and not recognised.
    Unread,
    /// A bad or doubtful record. Only the first few have a warning; `problems` lists them all.
    BadRecord,
    /// Anything else.
    Doubt,
    /// A real share of a file is of a record type or tool that its reader does not know.
    Unfamiliar,
}

impl Warning {
    #[doc(hidden)]
    pub fn about_file(kind: WarningKind, file: impl ToString, message: impl ToString) -> Self {
        Self::about(kind, Locator { file: file.to_string(), ..Locator::default() }, message)
    }

    #[doc(hidden)]
    pub fn about(kind: WarningKind, locator: Locator, message: impl ToString) -> Self {
        Self { kind, locator: Some(locator), message: message.to_string() }
    }

    #[doc(hidden)]
    pub fn general(kind: WarningKind, message: impl ToString) -> Self {
        Self { kind, locator: None, message: message.to_string() }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.locator {
            None => out.write_str(&self.message),
            Some(locator) if self.kind == WarningKind::Skipped => write!(out, "{locator}: {}", self.message),
            Some(locator) => write!(out, "{}: {}", places([locator], 1).concat(), self.message),
        }
    }
}
