//! Where a session's records are in its file, so that the file can be cut. An archive stores none of this.

/// How an origin is divided into records, which are numbered from 1.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Layout {
    /// A folder or a document that can only be taken whole.
    #[default]
    Whole,
    Database,
    /// Lines. Blank ones have numbers too.
    Lines,
    /// The items of a JSON array, or objects that each take several lines.
    Values,
    /// The items of the list at this path in a JSON object.
    List(&'static str),
    /// JSON arrays, one after another.
    Arrays,
    /// The rows of a Parquet file.
    Rows,
    /// The rows of an Arrow file or stream.
    Batches,
    /// The rows of a CSV file, below its header.
    Delimited,
    /// The entries of an Inspect log's zip or of the folder that it was unzipped to, in the order of their names.
    Entries,
}

/// The numbers of a session's first and last record in one origin.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Extent {
    pub first: u32,
    pub last: u32,
}

impl Extent {
    pub fn of(record: u32) -> Self {
        Self { first: record, last: record }
    }

    /// `extents` are in order, and do not overlap.
    pub fn any_holds(extents: &[Self], record: u32) -> bool {
        extents.get(extents.partition_point(|it| it.last < record)).is_some_and(|it| it.first <= record)
    }

    #[inline]
    pub fn include(&mut self, record: u32) {
        (self.first, self.last) = (self.first.min(record), self.last.max(record));
    }
}
