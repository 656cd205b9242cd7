//! How inputs are read, and who is told how it goes.

use std::path::PathBuf;
use std::sync::Arc;

use crate::analysis::Needs;
use crate::error::Result;
use crate::model::Warning;
use crate::source::{self, ColumnMap, Limits};

/// Told how long work goes, from any thread. The library itself never prints.
pub trait Observer: Send + Sync {
    /// A phase such as `reading` begins, with so many units of work.
    fn began(&self, _doing: &str, _work: u64) {}
    /// So many more units are done.
    fn advanced(&self, _work: u64) {}
    /// A warning, as soon as it is known. It is told even if the call then fails.
    fn warned(&self, _warning: &Warning) {}
}

impl Observer for () {}

/// How captures are read. The default reads every source, within the usual limits.
#[derive(Clone)]
#[non_exhaustive]
pub struct ReadOptions {
    /// Only these sources. Empty means all.
    pub sources: Vec<String>,
    /// Take every file to be of this source, whatever it looks like.
    ///
    /// An archive remembers this and `columns` for each input. [`ReadOptions::AUTO`] goes back to recognising files.
    pub read_as: Option<String>,
    /// The columns of `chat` rows that do not have their usual names.
    pub columns: ColumnMap,
    /// Bounds on a record and on a file.
    pub limits: Limits,
    /// What the questions that will be asked need. It is [`Needs::sessions`] to begin with. An export reads everything.
    pub needs: Needs,
    /// Files whose columns become the `label_*` columns. An export takes none.
    pub labels: Vec<PathBuf>,
    /// A file of prices, which come before the built-in ones. An export takes none.
    pub prices: Option<PathBuf>,
    /// A condition, such as `score >= 4`, that takes the place of the column `success`. An export takes none.
    pub success: Option<String>,
    /// An archive of the inputs, to read in their place. Reports and cards still name the inputs. An export takes none.
    pub from_export: Option<PathBuf>,
    /// Told of progress and warnings.
    pub observer: Arc<dyn Observer>,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            sources: Vec::new(),
            read_as: None,
            columns: ColumnMap::default(),
            limits: Limits::default(),
            needs: Needs::sessions(),
            labels: Vec::new(),
            prices: None,
            success: None,
            from_export: None,
            observer: Arc::new(()),
        }
    }
}

impl ReadOptions {
    /// The value of `read_as` that has files recognised by their content, whatever an archive remembers.
    pub const AUTO: &str = "auto";

    pub(crate) fn wants(&self, source: &str) -> bool {
        self.sources.is_empty() || self.sources.iter().any(|name| name == source)
    }

    pub(crate) fn check(&self) -> Result<()> {
        let read_as = self.read_as.iter().filter(|name| *name != Self::AUTO);
        self.sources.iter().chain(read_as).try_for_each(|name| source::reader_of(name).map(drop))
    }
}
