//! Recognises each producer's files and reads them into the model.
//!
//! To add a source, give it a folder with a [`Reader`] and a line in [`READERS`].

mod briefings;
mod calls;
mod claude_code;
mod codex;
pub mod cut;
mod failures;
mod input;
mod open;
mod opencode;
mod polly;
mod recognise;
mod record;
mod running_totals;
mod runs;
mod sink;
mod swarm_tools;
mod texts;
mod unfamiliar;
mod usage;
mod workers;

use std::borrow::Cow;
use std::io::Write;
use std::path::{Path, PathBuf};

pub use input::compression::plain_name;
pub use input::container::{Container, Unpacker};
pub use input::discover::{FILTER_NOTES, discover, input_path, stamp};
pub use input::limit::{Budget, is_fatal};
pub use input::lines::record_hashes;
pub use input::names::{ShardName, suggests_capture};
pub use input::parquet::parquet_rows;
pub use input::related::Related;
pub use input::text::read_whole;
pub use input::{Earlier, Form, Input};
pub use open::read;
pub use polly::{Capture, CaptureSelector, capture};
pub use running_totals::rise;
pub use runs::{ColumnMap, folder_names, version_2};
pub use sink::{EventOutput, Sink};

use crate::error::{Error, Result};
use crate::json::{Json, Opening};
use crate::model::{Briefing, Event, Fact, Seen, Source, Tokens};
use input::lines::Lines;
use input::sqlite::Database;

/// The first to recognise a file reads it, so `chat`, which takes any list of messages, is last.
pub static READERS: &[&dyn Reader] = &[
    &swarm_tools::SwarmTools,
    &polly::Polly,
    &claude_code::ClaudeCode,
    &codex::Codex,
    &opencode::OpenCode,
    &runs::Harbor,
    &runs::Inspect,
    &runs::SweAgent,
    &runs::MiniSweAgent,
    &runs::OpenHands,
    &runs::TauBench,
    &runs::Otel,
    &runs::Chat,
];

/// What a reader may know beyond its own file.
pub struct Context<'a> {
    pub related: &'a Related<'a>,
    /// The sources to read. Empty means all.
    pub sources: &'a [String],
    /// The source that every file is taken to be of, whatever it looks like.
    pub read_as: Option<&'static dyn Reader>,
    pub columns: &'a ColumnMap,
}

/// The one definition of a source. It has a `recognises_*` and a `read_*` method for each form that its captures take.
pub trait Reader: Sync {
    fn source(&self) -> &'static Source;

    /// Where the producer writes unless told otherwise. The paths need not exist.
    fn default_locations(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Personal transcripts are read from their default locations only when asked for by name.
    fn is_personal(&self) -> bool {
        true
    }

    /// True for a file that lies among captures, is not one, and needs no mention.
    fn passes_over(&self, _path: &Path, _name: &str) -> bool {
        false
    }

    /// Files that are read along with `path`, so that a change to them is a change to it.
    fn sidecars(&self, _path: &Path, _name: &str) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The name under which other captures look for this file.
    fn known_as<'n>(&self, _path: &'n Path, _name: &'n str) -> Option<&'n str> {
        None
    }

    /// The files behind a [`Related::dependency_on`] a path.
    fn companions(&self, _path: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The folder of the run that an input is of. Its configs and logs need no mention.
    fn run_folder<'i>(&self, _input: &'i Input, _limits: Limits) -> Option<&'i Path> {
        None
    }

    /// The folder to read in place of a file that was named, and is only a part of a capture.
    fn folder_for<'p>(&self, _file: &'p Path) -> Option<&'p Path> {
        None
    }

    /// Given the keys of one of the first records of a file, or as many as its first bytes hold.
    fn recognises_opening(&self, _opening: &Opening, _columns: &ColumnMap) -> bool {
        false
    }

    /// Given the name of a file that nobody has recognised. If it is damaged, that must count.
    fn recognises_name(&self, _name: &str) -> bool {
        false
    }

    /// Given the first bytes of a file that may be no text.
    fn recognises_binary(&self, _input: &Input, _head: &[u8]) -> bool {
        false
    }

    /// Given one of the first records of a file.
    fn recognises_line(&self, _line: Json) -> bool {
        false
    }

    /// Given the first bytes of a file.
    fn recognises_document(&self, _head: &[u8]) -> bool {
        false
    }

    fn recognises_database(&self, _database: &Database) -> bool {
        false
    }

    /// A recognised folder is one origin, and is not searched further.
    fn recognises_folder(&self, _path: &Path) -> bool {
        false
    }

    fn read_text(&self, _input: &Input, _lines: &mut Lines, _context: &Context, _sink: &mut Sink) -> Result<()> {
        Err(Error::input(format!("it is text, and {} writes none", self.source().name)))
    }

    /// Returns false if it turns out to be no capture.
    fn read_binary(&self, _input: &Input, _context: &Context, _sink: &mut Sink) -> Result<bool> {
        Ok(false)
    }

    fn read_database(&self, _database: &Database, _sink: &mut Sink) -> Result<()> {
        Err(Error::input(format!("it is a database, and {} keeps its sessions in none", self.source().name)))
    }

    fn read_folder(&self, _input: &Input, _context: &Context, _sink: &mut Sink) -> Result<()> {
        Ok(())
    }

    /// For a tool that prints a session's total so far in each run: how to read that from the record of a usage event.
    fn running_totals(&self) -> Option<fn(Json) -> Tokens> {
        None
    }

    /// Fills in, from its payload, what an earlier version left out of a stored event whose capture is gone.
    /// It is called only if the source records [`Fact::Conversation`].
    fn complete<'e>(&self, event: Event<'e>) -> Event<'e> {
        event
    }

    /// What the stored payloads of one session say of its instructions, tools and goal.
    fn briefing(&self, _events: &[Event]) -> Briefing {
        Briefing::default()
    }

    /// What the model saw of a stored message or compaction.
    fn seen(&self, _event: &Event) -> Seen {
        Seen::AsRecorded
    }

    /// Looks at a live store once more, and counts the rows at or past each session's watermark.
    fn rows_after(&self, _store: &Path, _watermarks: &[(&str, i64)]) -> Result<i64> {
        Ok(0)
    }

    /// Writes the bytes of an artifact that a store holds.
    fn write_artifact(&self, _store: &Path, _id: &str, _out: &mut dyn Write) -> Result<()> {
        Err(Error::input(format!("{} sessions have no artifacts", self.source().name)))
    }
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
    READERS.iter().any(|reader| reader.known_as(path, &file_name(path)).is_some())
}

pub fn reader_of(source: &str) -> Result<&'static dyn Reader> {
    let reader = READERS.iter().find(|reader| reader.source().name == source);
    reader.copied().ok_or_else(|| Error::unknown("source", source, source_names()))
}

/// The default locations of the named sources or, with none named, of those that hold no personal transcripts.
///
/// The paths need not exist.
pub fn default_locations(named: &[String]) -> Vec<PathBuf> {
    READERS
        .iter()
        .filter(|reader| {
            named.iter().any(|name| name == reader.source().name) || named.is_empty() && !reader.is_personal()
        })
        .flat_map(|reader| reader.default_locations())
        .collect()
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
