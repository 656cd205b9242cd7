//! A filter as SQL that gives, in another engine, the verdicts that the library gives over the same archives.

use std::path::Path;

use itertools::Itertools;

use super::Corpus;
use crate::analysis::columns::tables::of_sources;
use crate::analysis::sql::portable::{Dialect, Script};
use crate::analysis::sql::reconcile::{Differences, Loaded, Stored, cannot_be_exact};
use crate::analysis::sql::scan::Archive;
use crate::analysis::{Filter, Needs, Population, Selection};
use crate::archive::{FORMAT_VERSION, Snapshot, read_table};
use crate::error::{Error, Result};
use crate::ingest::options::ReadOptions;
use crate::ingest::scan_parts;
use crate::model::Warning;
use crate::source;

/// The archives that a SQL script is to read.
///
/// Local folders are read here, and the script gets whatever it takes to see their sessions as a [`Corpus`] does.
/// URLs cannot be, so over those the script stops with an error wherever its verdicts might differ.
pub struct SqlArchives {
    /// Where an engine will find each, whatever folder it runs in.
    locations: Vec<String>,
    sources: Vec<String>,
    /// Present if there are archives, and all are local.
    read: Option<(Vec<Snapshot>, Corpus)>,
}

/// A filter as a SQL script over archives' plain Parquet. It is [`SqlArchives::open`] and [`SqlArchives::script`].
pub fn portable_sql(
    dialect: Dialect,
    archives: &[String],
    sources: &[String],
    selection: &Selection,
    filter: &Filter,
) -> Result<String> {
    SqlArchives::open(archives, sources)?.script(dialect, selection, filter)
}

impl SqlArchives {
    /// `archives` are folders or URLs; with none, the script expects views that you define. It keeps only `sources`,
    /// unless that is empty.
    pub fn open(archives: &[String], sources: &[String]) -> Result<Self> {
        let (mut locations, mut snapshots) = (Vec::new(), Vec::new());
        for archive in archives {
            if archive.contains("://") {
                locations.push(archive.clone());
            } else {
                snapshots.push(Snapshot::open(Path::new(archive))?);
                locations.push(std::path::absolute(archive)?.to_string_lossy().into_owned());
            }
        }
        let options = ReadOptions { sources: sources.to_vec(), needs: Needs::everything(), ..ReadOptions::default() };
        let are_local = !archives.is_empty() && snapshots.len() == archives.len();
        let corpus = are_local.then(|| Corpus::open_with(archives, options)).transpose()?;
        Ok(Self { locations, sources: sources.to_vec(), read: corpus.map(|corpus| (snapshots, corpus)) })
    }

    /// What looked wrong in the archives that could be read.
    pub fn warnings(&self) -> &[Warning] {
        self.read.as_ref().map_or(&[], |(_, corpus)| corpus.warnings())
    }

    /// The script for `filter`. Of `selection`, it takes the unit and whether reviews are inferred.
    pub fn script(&self, dialect: Dialect, selection: &Selection, filter: &Filter) -> Result<String> {
        self.render(dialect, selection, filter, false)
    }

    /// The script for the [default filter](Corpus::default_filter) of these archives, as `adjust` changes it.
    pub fn script_for_default(
        &self,
        dialect: Dialect,
        selection: &Selection,
        adjust: impl FnOnce(Filter) -> Result<Filter>,
    ) -> Result<String> {
        let default = self.read.as_ref().map(|(_, corpus)| corpus.default_filter()).transpose()?;
        let is_assumed = default.is_none();
        self.render(dialect, selection, &adjust(default.unwrap_or_default())?, is_assumed)
    }

    fn render(
        &self,
        dialect: Dialect,
        selection: &Selection,
        filter: &Filter,
        assumes_profile: bool,
    ) -> Result<String> {
        let has_backslash = |path: &&String| cfg!(unix) && path.contains('\\') && !path.contains("://");
        if let Some(path) = self.locations.iter().find(has_backslash).filter(|_| dialect == Dialect::Duckdb) {
            return Err(Error::usage(format!("DuckDB would take the backslash in {path} for a slash"))
                .with_hint("rename the folder, or name a link to it"));
        }
        let mut script = Script {
            dialect,
            archives: self.locations.iter().map(|root| Archive { root, files: None }).collect(),
            differences: None,
            assumes_profile,
            format_version: FORMAT_VERSION,
            sources: source::sources(),
            rules: &filter.rules(),
            counts: &filter.counts(),
            measures: &filter.measures,
            unit: selection.unit,
            infer_reviews: selection.infer_reviews,
            only_sources: &self.sources,
        };
        if let Some((snapshots, corpus)) = &self.read {
            let differences = self.differences(&script, snapshots, corpus)?;
            // What was found holds for these versions of the archives only. One archive alone needs no such care.
            if snapshots.len() > 1 || !differences.is_empty() {
                for (archive, snapshot) in script.archives.iter_mut().zip(snapshots) {
                    archive.files = Some(snapshot.manifest.files().map(|file| file.path.as_str()).unique().collect());
                }
            }
            script.differences = Some(differences);
        }
        script.render()
    }

    fn differences(&self, script: &Script, snapshots: &[Snapshot], corpus: &Corpus) -> Result<Differences> {
        let stored = |snapshot: &Snapshot| {
            let sessions = of_sources(read_table(&snapshot.manifest.tables.sessions)?, &self.sources)?;
            Ok::<_, Error>(Stored { sessions, events: scan_parts(snapshot.manifest.parts.iter().collect())? })
        };
        let events = corpus.loaded.events()?;
        let stored_files =
            snapshots.iter().flat_map(|snapshot| &snapshot.manifest.parts).map(|part| &part.events.sha256);
        let are_events_as_stored =
            stored_files.sorted().eq(events.parts.iter().map(|part| &part.events.sha256).sorted());
        if let Some(measure) = script.measures.first().filter(|_| !are_events_as_stored) {
            return Err(cannot_be_exact(format_args!("`{}` needs their events in one order", measure.column)));
        }
        let loaded = Loaded {
            population: &Population::select(&corpus.loaded.tables, &Selection::default())?,
            events: events.scan()?,
            needed: &script.needed_columns()?,
            counts: if are_events_as_stored { &[] } else { script.counts },
        };
        Differences::between(&loaded, &snapshots.iter().map(stored).collect::<Result<Vec<_>>>()?)
    }
}
