//! Recognises each producer's files and reads them into the model.
//!
//! To add a source, give it a folder with a [`Reader`] and a line in [`READERS`].

mod agents;
mod briefings;
mod calls;
mod claude_code;
mod codex;
mod context;
pub mod cut;
mod derived;
mod failures;
mod input;
mod media;
mod open;
mod opencode;
mod polly;
pub mod reader;
mod reasoning;
mod recognise;
mod record;
mod running_totals;
mod runs;
mod session_index;
mod signature;
mod sink;
mod swarm_tools;
mod texts;
mod unfamiliar;
mod usage;
mod version_bumps;
mod workers;

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub use codex::without_wrapper;
pub use context::Context;
pub use derived::{Derived, Deriver};
pub use input::compression::plain_name;
pub use input::container::{Container, Unpacker};
pub use input::discover::{DATASET_FORMAT, FILTER_NOTES, discover, input_path, stamp};
pub use input::limit::{Budget, is_fatal};
pub use input::lines::record_hashes;
pub use input::names::{ShardName, suggests_capture};
pub use input::parquet::parquet_rows;
pub use input::related::Related;
pub use input::text::{JsonText, exact_text, read_whole, text_of};
pub use input::{Earlier, Form, Input};
pub use media::holds_media;
pub use open::read;
pub use polly::{Capture, CaptureSelector, capture};
pub use reader::Reader;
pub use reasoning::split_reasoning;
pub use running_totals::rise;
pub use runs::{ColumnMap, SAVED_SPLITS, SAVED_STATE, folder_names, is_submit_tool, marked_if_rejection, version_2};
pub use sink::{EventOutput, Sink};

use crate::error::{Error, Result};
use crate::model::{Fact, Source, Text};
use input::lines::Lines;
use reader::{Probe, Surroundings};

/// The first to recognise a file reads it, so `chat`, which takes any list of messages, is last.
pub static READERS: &[&dyn Reader] = &[
    &swarm_tools::SwarmTools,
    &polly::Polly,
    &claude_code::ClaudeCode,
    &codex::Codex,
    &opencode::OpenCode,
    &agents::Pi,
    &agents::GeminiCli,
    &agents::CopilotCli,
    &agents::Cursor,
    &runs::Harbor,
    &runs::Inspect,
    &runs::SweAgent,
    &runs::MiniSweAgent,
    &runs::OpenHands,
    &runs::TauBench,
    &runs::Verifiers,
    &runs::OTEL,
    &runs::LANGFUSE,
    &runs::LANGSMITH,
    &runs::Chat,
];

/// The first reader that claims what the probe shows.
fn claimant(probe: Probe) -> Option<&'static dyn Reader> {
    READERS.iter().copied().find(|reader| reader.probe(probe))
}

/// What each reader knows of the files around its captures.
pub fn surroundings() -> impl Iterator<Item = &'static dyn Surroundings> {
    READERS.iter().map(|reader| reader.surroundings())
}

/// Every source, with what it can record.
pub fn sources() -> Vec<&'static Source> {
    READERS.iter().map(|reader| reader.source()).collect()
}

/// The name of every source that sessift reads.
pub fn source_names() -> Vec<&'static str> {
    READERS.iter().map(|reader| reader.source().name).collect()
}

/// The version of a source's reader or, for a file of no source, a number that rises when any reader's does.
pub fn reader_version(source: Option<&str>) -> u32 {
    let versions = READERS.iter().map(|reader| reader.source());
    versions.filter(|known| source.is_none_or(|name| name == known.name)).map(|known| known.reader_version).sum()
}

/// True if the source of this name records that.
pub fn records(source: &str, fact: Fact) -> bool {
    READERS.iter().map(|reader| reader.source()).any(|known| known.name == source && known.records(fact))
}

/// True if other captures can refer to this one.
pub fn is_known_by_name(path: &Path) -> bool {
    surroundings().any(|it| it.known_as(path, &file_name(path)).is_some())
}

pub fn reader_of(source: &str) -> Result<&'static dyn Reader> {
    let reader = READERS.iter().find(|reader| reader.source().name == source);
    reader.copied().ok_or_else(|| Error::unknown("source", source, source_names()))
}

/// The default locations of the named sources or, with none named, of those that hold no personal transcripts.
///
/// The paths need not exist.
pub fn default_locations(named: &[String]) -> Vec<PathBuf> {
    let wanted_home = |reader: &&'static dyn Reader| {
        let is_named = named.iter().any(|name| name == reader.source().name);
        reader.home().filter(|home| is_named || named.is_empty() && !home.is_personal())
    };
    READERS.iter().filter_map(wanted_home).flat_map(|home| home.default_locations()).collect()
}

/// Bounds that keep one bad input from exhausting memory or disk. A read that reaches one fails.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Limits {
    /// The longest line or JSON document: 256 MiB to begin with.
    pub line_bytes: usize,
    /// The deepest JSON: 512 levels.
    pub nesting: usize,
    /// The most that one compressed file, zip or tar may unpack to.
    ///
    /// It is 0 to begin with, which allows any size, and refuses only what passes 2 GiB at over 1,000 to one.
    pub decompressed_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { line_bytes: 256 << 20, nesting: 512, decompressed_bytes: 0 }
    }
}

/// A path from the environment. An empty variable counts as unset.
fn path_from_env(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn in_home(relative: &str) -> Option<PathBuf> {
    std::env::home_dir().map(|home| home.join(relative))
}

/// For a path with no trailing separator. This is done for every file, and `Path::file_name` is much slower.
pub fn file_name(path: &Path) -> Cow<'_, str> {
    let bytes = path.as_os_str().as_encoded_bytes();
    let separator = memchr::memrchr2(b'/', std::path::MAIN_SEPARATOR as u8, bytes);
    input::text::text_of(&bytes[separator.map_or(0, |at| at + 1)..])
}

/// A file's name without its extension, or without both when it is compressed.
pub fn stem(path: &Path) -> String {
    let name = file_name(path);
    let name = plain_name(&name);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem).to_owned()
}

/// A source's name as a text that lasts for good, so that giving it to a million fragments counts no references.
fn shared_name(source: &Source) -> Text {
    static NAMES: LazyLock<Vec<Text>> =
        LazyLock::new(|| source_names().into_iter().map(Text::from).inspect(|name| _ = name.leak()).collect());
    NAMES.iter().find(|name| *name == source.name).cloned().unwrap_or_else(|| source.name.into())
}
