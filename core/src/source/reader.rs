//! What a source implements: [`Reader`], and the side traits that it needs.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::input::lines::Lines;
use super::input::sqlite::Database;
use super::input::table::{EVERY_COLUMN, Table};
use super::record::{Malformed, Record};
use super::runs::documents::read_rows;
use super::{ColumnMap, Context, Input, Limits, Sink};
use crate::error::{Error, Result};
use crate::json::{Json, Opening};
use crate::model::{Briefing, Event, Seen, Source, Tokens};

/// Recognises one producer's captures, and reads them into events.
///
/// A reader does not search for its inputs, decompress them or decode them. Each input is shown to the readers in the
/// order of [`READERS`](super::READERS), one [`Probe`] after another, and the first reader to claim it is given its
/// [`Content`]. Every file is probed, so a probe should look at little more than what it is shown.
///
/// The reader gives sessions, events and faults to a [`Sink`], which keeps the ledger: each record must become an
/// event, or be ignored, a duplicate or malformed. A bad record is no error, and reading goes on after it. An error
/// means that the rest of the input cannot be read, and what came before it is kept.
///
/// A reader has no state, and reads many inputs at once. The same files must give the same events, because an export
/// reads an input again only when it has changed. So a reader reaches any other file through its [`Context`], which
/// notes that the input depends on that file.
///
/// Only `source`, `probe` and `read` are required. Each of the other methods gives a side trait, and a reader that
/// implements the trait returns itself from that method.
pub trait Reader: Sync {
    /// The source's name, the version of this reader, and what the source can record.
    fn source(&self) -> &'static Source;

    /// True if what the probe shows is enough to claim the input.
    fn probe(&self, probe: Probe) -> bool;

    /// Reads an input that this reader has claimed, or that the user has forced on it with `--read-as`.
    fn read(&self, input: &Input, content: Content, context: &Context, sink: &mut Sink) -> Result<()>;

    fn home(&self) -> Option<&dyn Home> {
        None
    }

    fn surroundings(&self) -> &dyn Surroundings {
        &Plain
    }

    fn payloads(&self) -> &dyn Payloads {
        &Plain
    }

    fn belongings(&self) -> &dyn Belongings {
        &Plain
    }

    fn live_store(&self) -> Option<&dyn LiveStore> {
        None
    }
}

/// One look at an input. A text file is shown in the order of these variants, from `Head` to `Name`.
#[derive(Clone, Copy)]
pub enum Probe<'a> {
    /// A folder. One that is claimed is a single input, and is not searched further.
    Folder(&'a Path),
    Database(&'a Database),
    /// A file that may be no text, and its first bytes.
    Binary(&'a Input, &'a [u8]),
    /// The columns of a table, as the keys of an object.
    Columns(&'a Opening<'a>),
    /// The first bytes of a text file.
    Head(&'a [u8]),
    /// One of the first records of a text file.
    Record(Json<'a>),
    /// The keys of one of the first records, and the user's `--map`.
    ///
    /// A record that is a whole run may be too long to hold, so the keys in a file's first bytes are shown first.
    Keys(&'a Opening<'a>, &'a ColumnMap),
    /// The name of a file whose content nobody has claimed. Claiming it makes a damaged capture count as one.
    Name(&'a str),
}

/// An input, opened in the form that it has.
pub enum Content<'a, 'buffer> {
    Text(&'a mut Lines<'buffer>),
    Database(&'a Database),
    Table(&'a Table),
    /// A file that was claimed by [`Probe::Binary`]. The reader opens it.
    Binary,
    /// The reader opens the files in it, and a change to any of them is a change to the input.
    Folder,
}

impl<'a, 'buffer> Content<'a, 'buffer> {
    /// The text, for a reader that takes no other form or has dealt with the others.
    pub fn into_text(self, reader: &dyn Reader) -> Result<&'a mut Lines<'buffer>> {
        match self {
            Self::Text(lines) => Ok(lines),
            other => Err(other.unexpected(reader)),
        }
    }

    /// Reads records that stand alone, whether they are JSON or the rows of a table.
    pub fn read_rows(
        self,
        reader: &dyn Reader,
        sink: &mut Sink,
        mut read: impl FnMut(&mut Sink, &mut Record, Json) -> Result<(), Malformed>,
    ) -> Result<()> {
        match self {
            Self::Table(table) => table.read(EVERY_COLUMN, sink, |sink, record, row| read(sink, record, row.json())),
            other => other.into_text(reader).map(|lines| read_rows(lines, sink, read)),
        }
    }

    /// The error for a form that the reader's producer never writes.
    pub fn unexpected(&self, reader: &dyn Reader) -> Error {
        let source = reader.source().name;
        Error::input(match self {
            Self::Text(_) => format!("it is text, and {source} writes none"),
            Self::Database(_) => format!("it is a database, and {source} keeps its sessions in none"),
            Self::Table(_) | Self::Binary | Self::Folder => format!("it is in no form that {source} writes"),
        })
    }
}

/// Where a producer writes unless it is told otherwise.
pub trait Home {
    /// The paths need not exist.
    fn default_locations(&self) -> Vec<PathBuf>;

    /// Personal transcripts are read from their default locations only when their source is asked for by name.
    fn is_personal(&self) -> bool {
        true
    }
}

/// What the files around a producer's captures are. Inputs are found with this, before any of them is read.
pub trait Surroundings {
    /// True for a file that lies among captures, is not one, and needs no mention.
    fn passes_over(&self, _path: &Path, _name: &str) -> bool {
        false
    }

    /// The files that are part of the capture at `path`, so that a change to one of them is a change to the capture.
    fn sidecars(&self, _path: &Path, _name: &str) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The name under which other captures look for this file.
    fn known_as<'n>(&self, _path: &'n Path, _name: &'n str) -> Option<&'n str> {
        None
    }

    /// The folder to read in place of a file that was named, and is only a part of a capture.
    fn folder_for<'p>(&self, _file: &'p Path) -> Option<&'p Path> {
        None
    }

    /// The folder of the run that an input is of. The configs and logs in it need no mention.
    fn run_folder<'i>(&self, _input: &'i Input, _limits: Limits) -> Option<&'i Path> {
        None
    }

    /// The files that an input links to and reads as parts of itself, by their names before any compression.
    fn links_in(&self, _input: &Input, _limits: Limits) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The files in a folder that the reader consults, such as a run's reports.
    fn companions(&self, _folder: &Path) -> Vec<PathBuf> {
        Vec::new()
    }
}

/// What the original JSON of stored events says. It is asked when the capture may be long gone.
pub trait Payloads {
    /// What the events of one session say of its instructions, tools and goal.
    fn briefing(&self, _events: &[Event]) -> Briefing {
        Briefing::default()
    }

    /// What the model saw of a message or a compaction.
    fn seen(&self, _event: &Event) -> Seen {
        Seen::AsRecorded
    }

    /// For a tool that prints a session's total so far in each run: how to read that from the record of a usage event.
    fn running_totals(&self) -> Option<fn(Json) -> Tokens> {
        None
    }

    /// Fills in what an earlier version of the reader left out of an event.
    ///
    /// It is called only if the source records [`Fact::Conversation`](crate::model::Fact::Conversation).
    fn complete<'e>(&self, event: Event<'e>) -> Event<'e> {
        event
    }
}

/// What goes with a capture when `filter` writes it to another folder.
///
/// Its sidecars and the files that it depends on go with it in any case, so that it reads the same there.
pub trait Belongings {
    /// The further files and folders that belong to the capture at `path`. They need not exist.
    fn of_capture(&self, _path: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// False for a file that captures depend on, and that those which are written can do without.
    fn is_needed(&self, _file: &Path, _limits: Limits) -> bool {
        true
    }
}

/// A store that its producer may still be writing to, and that holds more than events.
pub trait LiveStore {
    /// Looks at the store once more, and counts the rows at or past each session's watermark.
    fn rows_after(&self, store: &Path, watermarks: &[(&str, i64)]) -> Result<i64>;

    /// Writes the bytes of an artifact.
    fn write_artifact(&self, store: &Path, id: &str, out: &mut dyn Write) -> Result<()>;
}

/// The side traits of a reader that has nothing to add to their defaults.
struct Plain;

impl Surroundings for Plain {}
impl Payloads for Plain {}
impl Belongings for Plain {}
