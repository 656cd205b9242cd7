//! Writes, commits and opens archives: folders of Parquet files under a manifest.

mod catalog;
mod commit;
mod derived;
mod file;
mod manifest;
mod part;
mod snapshot;
mod storage;
mod table;
mod version_1;

pub use catalog::{Catalog, FormerAttempts};
pub use commit::Writer;
pub use derived::{PartIndex, read_derived, write_derived};
pub use file::{Staging, StoredFile};
pub use manifest::{FORMAT_VERSION, InputOptions, Manifest, Tables, is_archive};
pub use part::{Columns, Part, PartWriter, parquet_options};
pub use snapshot::{Snapshot, Verification};
pub use storage::{Disk, Storage};
pub use table::{read_columns, read_table, write_table};
