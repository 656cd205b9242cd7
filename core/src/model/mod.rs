//! The neutral vocabulary that every source is read into and every later layer speaks.

mod address;
mod attributes;
mod briefing;
mod column_type;
mod compact;
mod details;
mod event;
mod event_columns;
mod fragment;
mod layout;
mod ledger;
pub mod model_name;
mod origin;
mod patch;
mod places;
mod reading;
mod source;
mod taken_back;
pub mod time;
pub mod vocabulary;
mod warning;

pub use crate::impl_empty;
pub use address::{Address, LocalTask, RunAddress, RunKind, digest_after};
pub use attributes::{Attributes, Scalar, column_name};
pub use briefing::{Briefing, Seen, Tool, Voice};
pub use column_type::{Cell, ColumnType};
pub use compact::{Empty, Sparse, Text};
pub use details::{Details, EPOCH_REDUCER, Given, UNFINISHED_RUN};
pub use event::{Event, EventBatchBuilder, EventRows, TokenCounts, Tokens, add_counts, add_tokens};
pub use event_columns::{EventColumns, Wanted};
pub use fragment::{AliasedSpawn, Fragment, name_in};
pub use layout::{Extent, Layout};
pub use ledger::{Ledger, PartialSet, SharedId, SourceRead, SourceSummary, Summary};
pub use origin::{Dependency, Locator, Origin, OriginKey, Problem, Replayed, Stamp};
pub use patch::Patch;
pub use places::{places, short_path};
pub use reading::{Incomplete, Reading};
pub use source::{Fact, FactSet, Source};
pub use taken_back::TakenBack;
pub use warning::{Warning, WarningKind};

/// A stable 64-bit identity for a list of strings. Archives store it, so it must never change.
#[inline]
pub fn identity(parts: &[&str]) -> i64 {
    identity_after(0, parts)
}

/// The identity of a list that starts with strings whose identity is `start`.
#[inline(always)]
pub fn identity_after(start: i64, parts: &[&str]) -> i64 {
    // Unlike a `fold`, this loop is inlined, and the hash of a constant part then takes few steps.
    let mut digest = start.cast_unsigned();
    for part in parts {
        digest = xxhash_rust::xxh3::xxh3_64_with_seed(part.as_bytes(), digest);
    }
    digest.cast_signed()
}
