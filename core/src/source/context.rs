//! A reader's way to everything beyond its own input.

use std::path::{Path, PathBuf};

use super::input::compression::plain_or_compressed;
use super::{ColumnMap, Input, Reader, Related, Sink};

/// What a reader may know beyond its own input.
///
/// Its methods lead to other files, and note in the sink that the input depends on them, even on those that are not
/// there. An export then reads the input again when one of them appears or changes. If one vanishes, the archive
/// keeps what it gave. [Sidecars](super::reader::Surroundings::sidecars) are part of the input, and need no note.
pub struct Context<'a> {
    pub related: &'a Related<'a>,
    /// The sources to read. Empty means all.
    pub sources: &'a [String],
    /// The source that every file is taken to be of, whatever it looks like.
    pub read_as: Option<&'static dyn Reader>,
    pub columns: &'a ColumnMap,
}

impl<'a> Context<'a> {
    /// The file at `path`, or the one that it has been compressed to, if there is either.
    pub fn neighbour(&self, path: &Path, sink: &mut Sink) -> Option<PathBuf> {
        if sink.is_read_in_place() {
            let mut dependency = self.related.dependency_on_file(path);
            // A file that a whole run shares does not tell when one of its attempts was written.
            dependency.stamp.latest_ns = 0;
            sink.depends_on(dependency);
        }
        Some(plain_or_compressed(path.into())).filter(|file| file.is_file())
    }

    /// Notes that more of the input's sessions is in the file at `path` or, if that is a folder, in the reader's
    /// [companions](super::reader::Surroundings::companions) there. The sessions count as written when those were.
    pub fn continues_in(&self, reader: &dyn Reader, path: &Path, sink: &mut Sink) {
        if sink.is_read_in_place() {
            sink.depends_on(self.related.dependency_on(reader, path));
        }
    }

    /// The other inputs that are [known as](super::reader::Surroundings::known_as) `name`, such as a fork's parent.
    pub fn captures_named(&self, name: &str, sink: &mut Sink) -> &'a [Input] {
        sink.depends_on(self.related.dependency(name));
        self.related.named(name)
    }
}
