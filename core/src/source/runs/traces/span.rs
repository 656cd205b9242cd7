//! What a tracing format has to tell. Spans, observations and runs are all called spans here.

use std::path::{Path, PathBuf};

use crate::json::{Json, Opening};
use crate::model::{Details, Source, Text, Tool, identity};
use crate::source::runs::dialects::{Answer, Message, Request, Usage};

pub trait Format: Sync + 'static {
    type Span<'a>: Span;
    const SOURCE: &'static Source;
    /// An export has a file for each trace, so its folder is the run.
    const HAS_A_FILE_PER_TRACE: bool = true;

    /// True for the keys of one of its records, or for the columns of one of its tables.
    fn is_export(opening: &Opening) -> bool;

    /// The spans of a record. Nothing if it is no record of this format.
    fn spans_in(record: Json<'_>) -> Option<Vec<Found<'_>>>;

    fn span(json: Json<'_>) -> Self::Span<'_>;

    /// The folders whose files are read as one stream with those of `folder`.
    fn folders_with(folder: &Path) -> Vec<PathBuf> {
        vec![folder.into()]
    }
}

/// A span in its record.
pub struct Found<'a> {
    pub path: String,
    pub json: Json<'a>,
    /// The application that made it, where the record says that apart from its spans.
    pub service: Option<Text>,
}

impl<'a> Found<'a> {
    pub fn at(path: impl Into<String>, json: Json<'a>) -> Self {
        Self { path: path.into(), json, service: None }
    }

    pub fn items(path: &str, list: Json<'a>) -> impl Iterator<Item = Self> {
        let items = list.items().into_iter().enumerate().filter(|(_, item)| item.is_object());
        items.map(move |(index, item)| Self::at(format!("{path}[{index}]"), item))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Other,
    /// A score or the like, which is about its trace and is no step of it.
    Note,
    Model,
    Tool,
    Agent,
}

/// A span's start and its end can be written apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Piece {
    Start,
    End,
    Whole,
}

/// The identity of a span's trace and id.
pub type SpanKey = i64;

pub trait Span {
    /// Its trace's id, its own and its parent's.
    fn ids(&self) -> [&str; 3];
    fn kind(&self) -> Kind;
    fn name(&self) -> Option<String>;
    fn during(&self) -> [Option<i64>; 2];
    fn error(&self) -> Option<String>;
    /// The id that joins its trace to others.
    fn conversation(&self) -> Option<String>;
    fn model(&self) -> Option<String>;
    /// As it is written, so its input may leave the cache out.
    fn usage(&self) -> Usage;
    fn has_messages(&self) -> bool;
    /// The messages that a model was sent.
    fn input(&self) -> Vec<Message<'static>>;
    /// A model's reply. Of several choices, the first.
    fn output(&self) -> Option<Message<'static>>;
    /// The tools that were declared to a model.
    fn tools(&self) -> Vec<Tool>;
    /// The call that a tool ran for.
    fn request(&self) -> Request<'static>;
    /// What a tool returned, if that is recorded.
    fn result(&self) -> Option<Answer<'static>>;

    fn key(&self) -> SpanKey {
        identity(&self.ids()[..2])
    }

    fn piece(&self) -> Piece {
        Piece::Whole
    }

    /// What its conversation's id is unique in.
    fn project(&self) -> &str {
        ""
    }

    fn provider(&self) -> Option<String> {
        None
    }

    /// True if its figures show that its input leaves the cache out.
    fn lacks_cache_in_input(&self) -> bool {
        false
    }

    /// Gives its session the score, task and attributes that it has.
    fn describe(&self, details: &mut Details);

    /// For an agent, the conversation as it ended. It is read if no request of the agent is recorded.
    fn final_state(&self) -> Vec<Message<'static>> {
        Vec::new()
    }
}

/// An id's text, even where a table has taken it for a number.
pub fn id_of(value: Json<'_>) -> &str {
    if value.is_string() || !value.is_set() { value.tag() } else { value.raw().unwrap_or_default() }
}
