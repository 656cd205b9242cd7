//! `manifest.json`: the one file that says which others are live.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::file::path_for;
use super::{Part, StoredFile};
use crate::error::{Error, ErrorCode, Result};
use crate::model::Summary;
use crate::source::ColumnMap;

pub const MANIFEST: &str = "manifest.json";
/// Held by the one writer. It is also what marks a folder as ours before its first commit.
pub const LOCK: &str = ".sessift-lock";
/// The folders that hold an archive's files.
pub const FOLDERS: [&str; 7] = ["events", "sessions", "problems", "duplicates", "unknown", "kinds", "catalog"];
const FORMAT: &str = "sessift-archive";
/// A new column does not raise this. Only a change that an earlier release would misread does.
pub const FORMAT_VERSION: u64 = 3;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Manifest {
    format: String,
    pub format_version: u64,
    /// Every path that an export was given. The catalog has each file found under them.
    pub inputs: BTreeSet<String>,
    #[serde(default)]
    pub input_options: InputOptions,
    /// What `sessions`, `kinds`, the index and the parts' summaries were worked out with. Under another, they are not used.
    #[serde(default)]
    pub analysis: String,
    pub summary: Summary,
    pub parts: Vec<Part>,
    pub tables: Tables,
    /// Digests of the sessions that must never be exported again.
    pub forgotten: BTreeSet<String>,
}

/// The `--read-as` and `--map` that each input was last exported with, by its path.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct InputOptions {
    pub read_as: BTreeMap<String, String>,
    pub map: BTreeMap<String, ColumnMap>,
}

/// The files that are rewritten by every commit.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tables {
    pub sessions: StoredFile,
    pub kinds: StoredFile,
    pub problems: StoredFile,
    pub catalog: StoredFile,
    /// Which parts hold each session.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index: Option<StoredFile>,
}

impl Manifest {
    pub fn new(
        inputs: BTreeSet<String>,
        analysis: String,
        summary: Summary,
        parts: Vec<Part>,
        tables: Tables,
        forgotten: BTreeSet<String>,
    ) -> Self {
        let (format, input_options) = (FORMAT.into(), InputOptions::default());
        Self {
            format,
            format_version: FORMAT_VERSION,
            inputs,
            input_options,
            analysis,
            summary,
            parts,
            tables,
            forgotten,
        }
    }

    /// Keeps these options, but for those of a path that could be a trace of a forgotten session.
    pub fn remembering(self, mut input_options: InputOptions) -> Self {
        if !self.forgotten.is_empty() {
            input_options.read_as.retain(|input, _| self.inputs.contains(input));
            input_options.map.retain(|input, _| self.inputs.contains(input));
        }
        Self { input_options, ..self }
    }

    pub(super) fn parse(bytes: &[u8], root: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            format_version: u64,
        }
        let damaged = |error: &dyn std::fmt::Display| {
            Error::archive(format!("the archive is damaged: {}: {error}", root.join(MANIFEST).display()))
                .with_code(ErrorCode::ArchiveDamaged)
                .with_hint("restore it from a backup, or export the captures to a new folder")
        };
        let Version { format_version } = serde_json::from_slice(bytes).map_err(|error| damaged(&error))?;
        if format_version > FORMAT_VERSION {
            let message = format!(
                "{} has format version {format_version}; this sessift reads up to version {FORMAT_VERSION}",
                root.display()
            );
            return Err(Error::archive(message).with_code(ErrorCode::ArchiveTooNew).with_hint("upgrade sessift"));
        }
        let mut manifest: Self = serde_json::from_slice(bytes).map_err(|error| damaged(&error))?;
        let Tables { sessions, kinds, problems, catalog, index } = &mut manifest.tables;
        let parts = manifest.parts.iter_mut().flat_map(|part| {
            std::iter::once(&mut part.events)
                .chain(&mut part.duplicates)
                .chain(&mut part.unknown)
                .chain(&mut part.summary)
        });
        for file in parts.chain([sessions, kinds, problems, catalog]).chain(index) {
            if !has_proper_path(file) {
                return Err(damaged(&format_args!("`{}` is not the path of a file of this archive", file.path)));
            }
            file.location = root.join(&file.path);
        }
        Ok(manifest)
    }

    pub fn files(&self) -> impl Iterator<Item = &StoredFile> {
        let Tables { sessions, kinds, problems, catalog, index } = &self.tables;
        self.parts
            .iter()
            .flat_map(|part| part.files().chain(&part.summary))
            .chain([sessions, kinds, problems, catalog])
            .chain(index)
    }
}

/// Each file is in one of the archive's folders and is named by its digest, so it can replace no other file.
fn has_proper_path(file: &StoredFile) -> bool {
    let is_digest = file.sha256.len() == 64 && file.sha256.bytes().all(|digit| digit.is_ascii_hexdigit());
    let is_path = |folder: &&str| {
        ["parquet", "json.zst", super::derived::ENDING]
            .iter()
            .any(|ending| file.path == path_for(folder, &file.sha256, ending))
    };
    is_digest && FOLDERS.iter().any(is_path)
}

/// True for an archive, even a damaged or unfinished one, so that it is never read as captures.
pub fn is_archive(folder: &Path) -> bool {
    let manifest = folder.join(MANIFEST);
    let says_so = || {
        std::fs::read(&manifest)
            .is_ok_and(|bytes| memchr::memmem::find(&bytes, format!("\"{FORMAT}\"").as_bytes()).is_some())
    };
    folder.join(LOCK).is_file() || manifest.is_file() && says_so()
}
