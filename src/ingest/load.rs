//! Reads captures and archives into tables, each session counted once.

use std::path::PathBuf;

use rayon::prelude::*;

use super::assemble::{Assembled, assemble};
use super::complete::complete;
use super::family_files::keep_families;
use super::file_sets::refuse_missing;
use super::forgotten::Forgotten;
use super::found::Found;
use super::holdings::Holdings;
use super::job::Job;
use super::no_sessions;
use super::options::ReadOptions;
use super::problems;
use super::purge::purge;
use super::read::read_all;
use super::runs::{has_attempts, mark_stored, replace_editions, settle};
use super::shard::{Shard, index_of_parts};
use super::update::changes::mark_past;
use super::warnings::Warnings;
use crate::analysis::Tables;
use crate::analysis::behaviour::prices::Prices;
use crate::analysis::columns::added::ATTRIBUTE;
use crate::analysis::columns::definitions::analysis_key;
use crate::analysis::columns::kind_counts::KindCounts;
use crate::analysis::columns::success::{unknown_success, with_success};
use crate::analysis::needs::{Kept, Needs};
use crate::analysis::providers::counts::Count;
use crate::archive::{
    FORMAT_VERSION, InputOptions, Part, PartIndex, Snapshot, Staging, StoredFile, read_columns, read_table,
};
use crate::error::{Error, ErrorKind, Result};
use crate::model::{Fragment, Incomplete, Summary, Text, Warning};
use crate::parallel::in_parallel;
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
    events: Option<KeptEvents>,
    /// What it can answer.
    has: Needs,
}

impl Loaded {
    /// True if it has all that a question needs.
    pub fn covers(&self, needs: &Needs) -> bool {
        let (has, needs) = (&self.has, needs.clone().resolved());
        let has_count = |count: &Count| {
            has.events >= count.needs_kept() || self.tables.counted.iter().any(|(known, _)| *known == count.condition)
        };
        needs.built_in_columns().all(|column| has.has(column.name))
            && (has.attributes || !needs.attributes)
            && (has.kinds || !needs.kinds)
            && (has.places || !needs.places)
            && has.events >= needs.events
            && (has.events >= Kept::Unpriced || needs.families.iter().all(|family| has.families.contains(family)))
            && needs.streamed.iter().all(has_count)
    }

    pub fn events(&self) -> Result<&KeptEvents> {
        self.events.as_ref().ok_or_else(|| Error::new(ErrorKind::Compute, "the events were not kept"))
    }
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
    pub index: Index,
    pub found: Found,
    pub(super) _scratch: Option<Staging>,
}

/// Which parts hold each session. An archive's is read only if a question is about some of its sessions.
pub enum Index {
    Made(PartIndex),
    Stored(StoredFile),
}

pub fn load(paths: &[PathBuf], options: &ReadOptions) -> Result<Loaded> {
    options.check()?;
    let warnings = Warnings::new(&*options.observer);
    let labels = Labels::read(&options.labels)?;
    let prices = options.prices.as_deref().map(read_prices).transpose()?;
    let to_read = options.from_export.as_ref().map_or(paths, std::slice::from_ref);
    let found = Found::search(to_read, options.limits, &warnings)?;
    refuse_idle_map(&found, options)?;
    let of_labels = Needs::columns((!options.labels.is_empty()).then_some("family_id"));
    let of_success: Needs =
        options.success.iter().map(|sql| Needs::condition(sql).and(Needs::columns(["is_child"]))).collect();
    // A stream cannot be read twice, and the rest would have to be unpacked or merged twice.
    let is_read_once = !found.archives.is_empty() || found.inputs.iter().any(|input| input.alias.is_some());
    let of_sample = Needs::events(if is_read_once { options.needs.sampled_events } else { Kept::Nothing });
    let needs = options.needs.clone().and(of_sample).and(of_labels).and(of_success).resolved();
    let is_current = |snapshot: &Snapshot| {
        snapshot.manifest.format_version == FORMAT_VERSION && snapshot.manifest.analysis == analysis_key()
    };
    let mut loaded = match (&found.archives[..], &found.inputs[..]) {
        ([only], []) if prices.is_none() && is_current(only) => from_archive(found, needs)?,
        _ => from_shards(found, options, needs, prices, &warnings)?,
    };
    loaded.summary.sources.retain(|source, _| options.wants(source));
    loaded.summary.partial_sets.retain(|set| set.source.as_ref().is_none_or(|source| options.wants(source)));
    loaded.tables = loaded.tables.of_sources(&options.sources)?;
    let problems = problems::listed(&loaded.tables.problems)?;
    let incomplete = problems::incomplete(&loaded.summary, &problems);
    warnings.add_for_problems(&loaded.summary, problems);
    if loaded.tables.sessions.height() == 0 {
        return Err(no_sessions(paths));
    }
    warnings.add(labels.add_to(&mut loaded.tables.sessions)?);
    match &options.success {
        Some(condition) => loaded.tables.sessions = with_success(loaded.tables.sessions, condition)?,
        None => warnings.add(unknown_success(&loaded.tables.sessions)?),
    }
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

/// One archive of today's analysis already holds every answer that reading would give.
fn from_archive(found: Found, needs: Needs) -> Result<Loaded> {
    let manifest = &found.archives[0].manifest;
    let stored = &manifest.tables;
    let is_needed = |name: &str| needs.has(name) || needs.attributes && name.starts_with(ATTRIBUTE);
    let read_kinds = || KindCounts::of_table(&read_table(&stored.kinds)?);
    let (sessions, (kinds, problems)) = rayon::join(
        || read_columns(&stored.sessions, is_needed),
        || (needs.kinds.then(read_kinds).transpose(), read_table(&stored.problems)),
    );
    let tables = Tables {
        sessions: sessions?,
        kinds: kinds?.unwrap_or_default().into(),
        counted: Vec::new(),
        problems: problems?,
        sources: source::sources(),
    };
    let (summary, parts, holdings) = (manifest.summary.clone(), manifest.parts.clone(), Holdings::new(&found));
    let index = stored.index.clone().map_or(Index::Made(PartIndex::default()), Index::Stored);
    // If nothing more will be read, an export need not wait for this corpus.
    let needs_events = needs.events > Kept::Nothing || !needs.families.is_empty() || !needs.streamed.is_empty();
    let events = needs_events.then(|| KeptEvents { parts, index, found, _scratch: None });
    let has = Needs { events: if needs_events { Kept::Whole } else { Kept::Nothing }, ..needs };
    let (warnings, incomplete, watermarks) = Default::default();
    Ok(Loaded { tables, summary, warnings, incomplete, watermarks, holdings, events, has })
}

fn from_shards(
    found: Found,
    options: &ReadOptions,
    needs: Needs,
    prices: Option<Prices>,
    warnings: &Warnings,
) -> Result<Loaded> {
    let mut holdings = Holdings::new(&found);
    let related = Related::new(&found.inputs, &[]);
    let (mut imported, mut forgotten, mut remembered) = (Vec::new(), Forgotten::default(), InputOptions::default());
    for snapshot in &found.archives {
        imported.extend(Shard::import(snapshot, &mut forgotten)?);
        remembered.import(&snapshot.manifest.input_options);
    }
    // Captures that are named beside their archive are read as it read them, unless options are given.
    remembered.follow_moves(&imported, &found.inputs);
    // Comparing duplicates takes a part even if no question does, and the counts are then made again from that part.
    // Telling the editions of a run apart takes the original JSON.
    let has_payloads = !needs.families.is_empty() || !found.archives.is_empty();
    let least = needs.events.max(if has_payloads { Kept::Unpriced } else { Kept::WithoutOutputs });
    let kept = needs.streamed.iter().map(Count::needs_kept).fold(least, Kept::max);
    let job = Job::new(&related, options, warnings, None)
        .with_needs(needs.clone(), kept)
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
    let mut shards =
        read_all(&found.inputs, &job, needs.events > Kept::Nothing || may_have_editions || may_have_forgotten)?;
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
    if !needs.families.is_empty() && needs.events == Kept::Nothing {
        keep_families(&mut shards, &job)?;
    }
    let Assembled { tables, summary, sessions } = assemble(&mut shards, &job, &needs)?;
    if needs.places {
        holdings.fill(&mut shards, &sessions);
    }
    let needs_events = needs.events > Kept::Nothing || !needs.families.is_empty();
    let index = Index::Made(if needs_events { index_of_parts(&shards) } else { PartIndex::default() });
    let parts = shards.iter_mut().filter_map(|shard| shard.part.take()).collect();
    // In parallel, since this also frees every fragment.
    let watermarks = shards.into_par_iter().flat_map_iter(|shard| shard.fragments).filter_map(Watermark::of).collect();
    let tables = tables.finish()?;
    let scratch = job.into_scratch();
    let events = needs_events.then(|| KeptEvents { parts, index, _scratch: scratch, found });
    let (warnings, incomplete) = Default::default();
    Ok(Loaded { tables, summary, warnings, incomplete, watermarks, holdings, events, has: needs })
}

impl Watermark {
    fn of(fragment: Fragment) -> Option<Self> {
        let next_sequence =
            fragment.extras.watermark.filter(|_| fragment.extras.via.is_none() && !fragment.is_removed)?;
        let (source, session_id) = (fragment.source.to_string(), fragment.session_id.to_string());
        Some(Self { source, store: fragment.origin, session_id, next_sequence })
    }
}
