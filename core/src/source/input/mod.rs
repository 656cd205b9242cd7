//! Finds what is to be read, and opens it: files, streams, compressed files, zips, tars and databases.

pub mod arrow;
pub mod compression;
pub mod container;
pub mod csv;
pub mod discover;
mod fingerprint;
pub mod limit;
pub mod lines;
pub mod links;
pub mod names;
pub mod outer;
pub mod parquet;
pub mod records;
pub mod related;
mod spliced;
pub mod sqlite;
pub mod table;
pub mod text;
mod values;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use crate::model::{Stamp, Text};

/// One thing to read.
#[derive(Debug, Clone, Default)]
pub struct Input {
    /// Where its bytes are now, which for a stream or a member is a scratch folder.
    pub path: PathBuf,
    /// The name of a stream or a member.
    pub alias: Option<String>,
    /// Where it really is, if `path` goes through a link.
    pub target: Option<Box<Path>>,
    pub form: Form,
    pub stamp: Stamp,
    /// The zip or tar on disk that it came out of.
    pub container: Option<Text>,
    /// The user named it, so it is more than a stray file if it cannot be read.
    pub is_named: bool,
    /// What an archive holds of this path already.
    pub earlier: Option<Earlier>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Form {
    #[default]
    File,
    /// A folder that a reader takes whole.
    Folder,
    /// A container whose members are inputs of their own, with why it ended early if it did.
    Unpacked(Option<Box<str>>),
    /// A folder that cannot be searched or a link that leads nowhere, with the cause.
    Unreachable(Box<str>),
}

/// An earlier reading of a file, which it may have grown from.
#[derive(Debug, Clone, Copy)]
pub struct Earlier {
    pub edition: i64,
    pub text_bytes: u64,
    pub is_unchanged: bool,
    /// The source that it was recognised as.
    pub source: Option<&'static str>,
    pub was_forced: bool,
}

impl Input {
    /// The name under which the origin is recorded.
    pub fn name(&self) -> Cow<'_, str> {
        self.alias.as_deref().or(self.path.to_str()).map_or_else(|| self.path.to_string_lossy(), Into::into)
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// The name as a path, for the sources that take ids from it.
    pub fn named_path(&self) -> &Path {
        self.alias.as_ref().map_or(&self.path, Path::new)
    }
}
