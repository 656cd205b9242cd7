//! Reads captures and archives into tables, each session counted once.

use std::path::PathBuf;

use rayon::prelude::*;

use super::assemble::assemble;
use super::complete::complete;
use super::file_sets::refuse_missing;
use super::forgotten::Forgotten;
use super::found::Found;
use super::holdings::Holdings;
use super::job::Job;
use super::no_sessions;
use super::options::ReadOptions;
use super::parallel::in_parallel;
use super::problems;
use super::purge::purge;
use super::read::read_all;
use super::runs::{has_attempts, mark_stored, replace_editions, settle};
use super::shard::{Shard, fragments};
use super::update::changes::mark_past;
use super::warnings::Warnings;
use crate::analysis::Tables;
use crate::analysis::behaviour::prices::Prices;
use crate::analysis::columns::success::{unknown_success, with_success};
use crate::archive::{FORMAT_VERSION, InputOptions, Part, Snapshot, Staging, read_table};
use crate::error::{Error, Result};
use crate::model::{Fragment, Incomplete, Summary, Text, Warning};
use crate::side_files::{Labels, read_prices};
use crate::source::{self, ColumnMap, Related};

pub struct Loaded {
    pub tables: Tables,
    pub summary: Summary,
    pub warnings: Vec<Warning>,
    pub incomplete: Vec<Incomplete>,
    pub watermarks: Vec<Watermark>,
    pub holdings: Holdings,
    /// Present if the events were asked for.
    pub events: Option<KeptEvents>,
}

/// The transcript row that a session of a live store had reached when it was read.
pub struct Watermark {
    pub source: String,
    pub store: Text,
    pub session_id: String,
    pub next_sequence: i64,
}

/// Parts, with whatever must live as long as they are read.
pub struct KeptEvents {
    pub parts: Vec<Part>,
    pub found: Found,
    _scratch: Option<Staging>,
}

pub fn load(paths: &[PathBuf], options: &ReadOptions) -> Result<Loaded> {
    options.check()?;
    let warnings = Warnings::new(&*options.observer);
    let labels = Labels::read(&options.labels)?;
    let prices = options.prices.as_deref().map(read_prices).transpose()?;
    let to_read = options.from_export.as_ref().map_or(paths, std::slice::from_ref);
    let found = Found::search(to_read, options.limits, &warnings)?;
    refuse_idle_map(&found, options)?;
    let stored = match (&found.archives[..], &found.inputs[..]) {
        ([only], []) if prices.is_none() => stored_tables(only)?,
        _ => None,
    };
    let mut loaded = match stored {
        Some(tables) => from_archive(tables, found),
        None => from_shards(found, options, prices.unwrap_or_default(), &warnings)?,
    };
    loaded.summary.sources.retain(|source, _| options.wants(source));
    loaded.summary.partial_sets.retain(|set| set.source.as_ref().is_none_or(|source| options.wants(source)));
    loaded.tables = loaded.tables.of_sources(&options.sources)?;
    // Nothing more will be read, so an export need not wait for this corpus.
    loaded.events = loaded.events.filter(|_| options.keep_events);
    warnings.add_for_tables(&loaded.summary, &loaded.tables.problems)?;
    if loaded.tables.sessions.height() == 0 {
        return Err(no_sessions(paths));
    }
    warnings.add(labels.add_to(&mut loaded.tables.sessions)?);
    match &options.success {
        Some(condition) => loaded.tables.sessions = with_success(loaded.tables.sessions, condition)?,
        None => warnings.add(unknown_success(&loaded.tables.sessions)?),
    }
    let incomplete = problems::incomplete(&loaded.summary, &loaded.tables.problems)?;
    Ok(Loaded { warnings: warnings.take(), incomplete, ..loaded })
}

/// A map is for reading captures. With archives alone, another than their own would be passed over without a word.
fn refuse_idle_map(found: &Found, options: &ReadOptions) -> Result<()> {
    let may_have_it = |snapshot: &Snapshot| {
        let manifest = &snapshot.manifest;
        manifest.format_version < 3 || manifest.input_options.map.values().any(|map| *map == options.columns)
    };
    let is_given = options.columns != ColumnMap::default() && options.from_export.is_none();
    if is_given && found.inputs.is_empty() && !found.archives.is_empty() && !found.archives.iter().any(may_have_it) {
        return Err(Error::usage(
            "--map says how captures are read, and these archives were read with another map or none",
        )
        .with_hint("export their captures again with this --map"));
    }
    Ok(())
}

/// An archive's own tables, unless an earlier format worked them out or a column has been added since.
fn stored_tables(snapshot: &Snapshot) -> Result<Option<Tables>> {
    if snapshot.manifest.format_version < FORMAT_VERSION {
        return Ok(None);
    }
    let stored = &snapshot.manifest.tables;
    let Some(sessions) = Tables::with_todays_columns(&read_table(&stored.sessions)?) else { return Ok(None) };
    let (kinds, problems) = (read_table(&stored.kinds)?, read_table(&stored.problems)?);
    Ok(Some(Tables { sessions, kinds, problems, sources: source::sources() }))
}

/// One archive already holds every answer that reading would give.
fn from_archive(tables: Tables, found: Found) -> Loaded {
    let manifest = &found.archives[0].manifest;
    let (summary, parts) = (manifest.summary.clone(), manifest.parts.clone());
    let holdings = Holdings::new(&found);
    let events = Some(KeptEvents { parts, found, _scratch: None });
    Loaded { tables, summary, warnings: Vec::new(), incomplete: Vec::new(), watermarks: Vec::new(), holdings, events }
}

fn from_shards(found: Found, options: &ReadOptions, prices: Prices, warnings: &Warnings) -> Result<Loaded> {
    let mut holdings = Holdings::new(&found);
    let related = Related::new(&found.inputs, &[]);
    let (mut imported, mut forgotten, mut remembered) = (Vec::new(), Forgotten::default(), InputOptions::default());
    for snapshot in &found.archives {
        imported.extend(Shard::import(snapshot, &mut forgotten)?);
        remembered.import(&snapshot.manifest.input_options);
    }
    // Captures that are named beside their archive are read as it read them, unless options are given.
    remembered.follow_moves(&imported, &found.inputs);
    let job = Job::new(&related, options, warnings, None)
        .with_prices(prices)
        .with_input_options(remembered.unless_given(options));
    let mut imported = complete(imported, &job)?;
    let has_several = found.archives.len() + found.inputs.len() > 1;
    let is_outdated = found.archives.iter().any(|snapshot| snapshot.manifest.format_version < FORMAT_VERSION);
    mark_stored(&mut imported);
    forgotten.has_unchecked_ids = found.archives.len() > 1;
    // A run may be there several times, as it was at different times. Telling those apart takes their events.
    let may_have_editions = has_attempts(&imported) && (has_several || is_outdated);
    let may_have_forgotten = has_several && !forgotten.sessions.is_empty();
    let mut shards = read_all(&found.inputs, &job, options.keep_events || may_have_editions || may_have_forgotten)?;
    shards.extend(imported);
    refuse_missing(&shards, &found.inputs)?;
    if may_have_editions {
        mark_past(&mut shards, &found.inputs);
        replace_editions(&mut shards, &mut forgotten)?;
    }
    // What one archive has forgotten does not come back through another input.
    if may_have_forgotten {
        (shards, _) = purge(shards, &mut forgotten, &job)?;
    }
    shards = in_parallel(shards, |shard| shard.without_removals(&job))?;
    settle(&mut shards, &job)?;
    let assembled = assemble(&mut shards, &job)?;
    let watermarks = fragments(&shards).filter_map(Watermark::of).collect();
    holdings.fill(&mut shards, &assembled.sessions);
    // In parallel, since this also frees every fragment.
    let parts = shards.into_par_iter().filter_map(|shard| shard.part).collect();
    let scratch = job.into_scratch();
    let events = Some(KeptEvents { parts, _scratch: scratch, found });
    let (tables, summary) = (assembled.tables, assembled.summary);
    Ok(Loaded { tables, summary, warnings: Vec::new(), incomplete: Vec::new(), watermarks, holdings, events })
}

impl Watermark {
    fn of(fragment: &Fragment) -> Option<Self> {
        let next_sequence = fragment.extras.watermark.filter(|_| fragment.extras.via.is_none())?;
        let (source, session_id) = (fragment.source.to_string(), fragment.session_id.to_string());
        Some(Self { source, store: fragment.origin.clone(), session_id, next_sequence })
    }
}
