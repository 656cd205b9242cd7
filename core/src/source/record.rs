//! One record on its way into the ledger: where it is, and why it may give no event.

use std::borrow::Cow;
use std::fmt::Display;

use super::Limits;
use crate::json::{Fault, Json};

/// Where a record is within its origin.
#[derive(Debug, Clone, Copy, Default)]
pub struct Place<'a> {
    /// Set when the origin is several files.
    pub file: Option<&'a str>,
    pub line: Option<i64>,
    /// Set when the file is a JSON array, whose items may share a line.
    pub index: Option<i64>,
    pub table_name: Option<&'a str>,
    pub record_key: Option<&'a str>,
    pub sequence: Option<i64>,
}

impl<'a> Place<'a> {
    pub fn line(line: i64) -> Self {
        Self { line: Some(line), ..Self::default() }
    }

    /// The part that can be kept, for an event that is derived later and points back at a line.
    pub fn in_text(&self) -> Place<'static> {
        Place { line: self.line, index: self.index, ..Place::default() }
    }

    /// The `record_key` column: a row's key, or an item's index as `jq` writes it.
    #[inline]
    pub fn key(&self) -> Option<Cow<'a, str>> {
        let of_item = |index| format!("{}[{index}]", self.record_key.unwrap_or_default()).into();
        self.index.map(of_item).or(self.record_key.map(Cow::Borrowed))
    }

    pub fn row(table_name: &'a str, record_key: &'a str) -> Self {
        Self { table_name: Some(table_name), record_key: Some(record_key), ..Self::default() }
    }
}

/// One line or row, on its way into the ledger.
pub struct Record<'a> {
    pub place: Place<'a>,
    pub text: &'a str,
    /// What the first event keeps as its original JSON. The whole text, unless a reader narrows it.
    pub payload: Option<&'a str>,
    /// A line of only white space came before this one.
    pub follows_padded_blank: bool,
    pub(super) counted: bool,
}

impl<'a> Record<'a> {
    /// Stands for a record that is counted elsewhere, so that a derived event can point at it.
    pub fn reference(place: Place<'a>) -> Self {
        Self { place, text: "", payload: None, follows_padded_blank: false, counted: true }
    }

    /// Takes the record out of turn. It must be given to `Sink::read_held` later, or the ledger will not add up.
    pub fn hold(&mut self) -> Held {
        self.counted = true;
        Held { place: self.place.in_text(), text: self.text.to_owned() }
    }

    /// Leaves the record's place in the ledger to one of its parts, which must be read as a record later.
    pub fn defer(&mut self) {
        self.counted = true;
    }

    /// Reads the value at `path` within the record, such as `.messages[3]`.
    pub fn inside<T>(&mut self, path: impl Display, read: impl FnOnce(&mut Record) -> T) -> T {
        let key = format!("{}{path}", self.place.key().unwrap_or_default());
        let place = Place { index: None, record_key: Some(key.as_str()).filter(|key| !key.is_empty()), ..self.place };
        let mut part = Record { place, ..*self };
        let outcome = read(&mut part);
        self.counted = part.counted;
        outcome
    }

    /// Reads the same record from mended text.
    pub fn again_as<T>(&mut self, text: &str, read: impl FnOnce(&mut Record) -> T) -> T {
        let mut again = Record { text, payload: Some(text), ..*self };
        let outcome = read(&mut again);
        self.counted = again.counted;
        outcome
    }
}

/// A line whose meaning depends on one that is yet to come.
pub struct Held {
    pub(super) place: Place<'static>,
    pub text: String,
}

/// The kind of fault of a record that may be sound, and be read with a higher limit. It fails the command.
pub const PAST_LIMIT: &str = "past_limit";

/// How the few lines start that Git LFS leaves in the place of a file that it has not fetched.
pub const LFS_START: &str = "version https://git-lfs.github.com/spec/";
pub const LFS_ADVICE: &str = "it is a Git LFS pointer, and not the file itself; fetch that with `git lfs pull`";

/// Why a record gives no event.
pub struct Malformed {
    pub kind: &'static str,
    pub message: String,
}

impl Malformed {
    pub fn shape(message: impl Into<String>) -> Self {
        Self { kind: "invalid_record", message: message.into() }
    }

    pub fn is_invalid_json(&self) -> bool {
        self.kind == "invalid_json"
    }

    pub fn too_long(limit: usize) -> Self {
        Self { kind: PAST_LIMIT, message: format!("longer than {limit} bytes; raise the limit with --max-line") }
    }

    pub fn too_deep(limit: usize) -> Self {
        let message = format!("nested deeper than {limit} levels; raise the limit with --max-nesting");
        Self { kind: PAST_LIMIT, message }
    }

    pub fn json(fault: Fault, text: &str, limits: Limits) -> Self {
        // A reader that wants an object gives up at the first bracket, before it has seen the depth.
        let fault = Json::parse(text, limits.nesting).err().unwrap_or(fault);
        match (fault, serde_json::from_str::<serde::de::IgnoredAny>(text)) {
            (Fault::TooDeep, _) => Self::too_deep(limits.nesting),
            (Fault::Syntax, Ok(_)) => Self::shape("not a JSON object"),
            (Fault::Syntax, Err(_)) if text.starts_with(LFS_START) => Self::shape(LFS_ADVICE),
            (Fault::Syntax, Err(_)) if text.contains("}\r{") => {
                Self { kind: "invalid_json", message: "its lines end in CR alone; save it with LF or CRLF".into() }
            }
            (Fault::Syntax, Err(error)) if error.is_eof() => {
                Self { kind: "invalid_json", message: "invalid JSON: it ends early, as if cut off".into() }
            }
            (Fault::Syntax, Err(error)) => Self {
                kind: "invalid_json",
                message: format!("invalid JSON: {error}").replace(" at line 1 column ", " at column "),
            },
        }
    }
}
