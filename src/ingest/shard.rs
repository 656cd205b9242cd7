//! The unit of work: some fragments, and a way to go over their events again.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;

use super::collector::{Collected, Collector};
use super::forgotten::Forgotten;
use super::job::Job;
use super::runs::version_2::add_addresses;
use crate::analysis::columns::definitions::{analysis_key, has_current_prices};
use crate::analysis::columns::tally::Tallied;
use crate::analysis::needs::Kept;
use crate::archive::{Catalog, Columns, Part, PartIndex, Snapshot, read_derived};
use crate::error::{Error, ErrorCode, Result};
use crate::model::{Event, Fragment, Origin, Text, Warning};
use crate::parallel::in_parallel;
use crate::source::{self, EventOutput, Input, Sink};

/// How a shard came into a run. Of two that hold the same, the later of these is kept.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Arrival {
    /// From another archive.
    Imported,
    #[default]
    Stored,
    /// From captures.
    Read,
}

/// The new id of each worker, by its parent's new id and its own earlier one.
pub type RenamedWorkers = HashMap<(String, String), String>;

#[derive(Default)]
pub struct Shard<'a> {
    pub origins: Vec<Origin>,
    pub fragments: Vec<Fragment>,
    pub warnings: Vec<Warning>,
    /// Absent for captures that were only counted.
    pub part: Option<Part>,
    /// Absent for a stored part that has not been looked at yet.
    pub collected: Option<Collected>,
    pub arrival: Arrival,
    /// Its part has estimated costs from an earlier table of prices.
    pub has_old_prices: bool,
    /// The captures it was read from. Empty for a stored part.
    inputs: &'a [Input],
}

impl<'a> Shard<'a> {
    /// A file that can be divided may keep so many `threads` busy.
    pub fn read(inputs: &'a [Input], job: &Job, keep_events: bool, threads: usize) -> Result<Self> {
        Ok(Self { inputs, ..Self::read_each(&inputs.iter().collect_vec(), job, keep_events, threads)? })
    }

    fn read_each(inputs: &[&Input], job: &Job, keep_events: bool, threads: usize) -> Result<Self> {
        let mut collector = Collector::new(job, if keep_events { job.kept } else { Kept::Nothing })?;
        let mut sink = Sink::new(&mut collector, job.options.limits);
        sink.threads = threads;
        sink.origins.reserve(inputs.len());
        sink.fragments.reserve(inputs.len());
        let mut buffer = Vec::new();
        for input in inputs {
            sink.only_records = job.only_records.get(&*input.name()).map(Vec::as_slice);
            source::read(input, &job.context(input), &mut buffer, &mut sink)?;
        }
        drop(buffer);
        let Sink { origins, mut fragments, warnings, .. } = sink;
        fragments.shrink_to_fit();
        let (mut collected, part) = collector.finish(&mut fragments)?;
        let unflagged = collected.unflagged.take();
        let mut shard =
            Self { origins, fragments, part, collected: Some(collected), arrival: Arrival::Read, ..Self::default() };
        if let Some(unflagged) = unflagged {
            shard = Self::rewrite(vec![shard], job, |event| {
                Some(Event { taken_back: unflagged.flag_of(&event), ..event })
            })?;
        }
        Ok(Self { warnings, ..shard })
    }

    /// An archive's parts as they are, and one more shard that only carries its origins.
    ///
    /// What it has forgotten is added to `forgotten`.
    pub fn stored(snapshot: &Snapshot, forgotten: &mut Forgotten) -> Result<Vec<Self>> {
        let Catalog { origins, parts, forgotten_history, former_attempts } = Catalog::read(&snapshot.manifest)?;
        forgotten.sessions.extend(snapshot.manifest.forgotten.iter().cloned());
        forgotten.history.extend(forgotten_history);
        forgotten.attempts.extend(former_attempts);
        if parts.len() != snapshot.manifest.parts.len() {
            return Err(Error::archive(format!(
                "the archive is damaged: the manifest of {} lists other parts than its catalog",
                snapshot.root.display()
            ))
            .with_code(ErrorCode::ArchiveDamaged));
        }
        let shards = parts.into_iter().zip(&snapshot.manifest.parts);
        let is_current = snapshot.manifest.analysis == analysis_key();
        let usable = |part: &Part| Part { summary: part.summary.clone().filter(|_| is_current), ..part.clone() };
        let has_old_prices = !has_current_prices(&snapshot.manifest.analysis);
        let shards = shards.map(|(fragments, part)| Self {
            fragments,
            part: Some(usable(part)),
            has_old_prices,
            ..Self::default()
        });
        let mut shards = shards.chain([Self { origins, ..Self::default() }]).collect_vec();
        if snapshot.manifest.format_version == 2 {
            add_addresses(&mut shards)?;
        }
        Ok(shards)
    }

    /// The shards of an archive that is an input.
    pub fn import(snapshot: &Snapshot, forgotten: &mut Forgotten) -> Result<Vec<Self>> {
        let mut shards = Self::stored(snapshot, forgotten)?;
        for shard in &mut shards {
            shard.arrival = Arrival::Imported;
            shard.origins.iter_mut().for_each(|origin| origin.via = Some(snapshot.name.clone()));
            shard.fragments.iter_mut().for_each(|fragment| fragment.extras.via = Some(snapshot.name.clone()));
        }
        Ok(shards)
    }

    /// For a stored part, takes its summary, or else goes over its events.
    pub fn ensure_collected(&mut self, job: &Job) -> Result<()> {
        let Some(part) = self.part.as_ref().filter(|_| self.collected.is_none()) else { return Ok(()) };
        if let Some(summary) = part.summary.as_ref().filter(|_| job.can_use_summaries()) {
            self.collected = Some(read_derived(summary)?);
            return Ok(());
        }
        let mut collector = Collector::new(job, Kept::Nothing)?;
        part.for_each_event(Columns::Only(&collector.wanted().events.names()), |event| {
            collector.push_stored(&event, self.fragments.get(event.fragment.unwrap_or(0) as usize));
        })?;
        self.collected = Some(collector.finish(&mut self.fragments)?.0);
        Ok(())
    }

    pub fn tallied(&self) -> Option<&Tallied> {
        self.collected.as_ref().map(|collected| &collected.tallied)
    }

    /// True for a stored part that is as the last export left it.
    pub fn is_untouched(&self) -> bool {
        self.arrival == Arrival::Stored && self.part.as_ref().is_some_and(|part| part.summary.is_some())
    }

    /// Reads the captures again, this time keeping the events. They may have grown meanwhile.
    pub fn ensure_part(&mut self, job: &Job) -> Result<()> {
        if self.part.is_none() {
            *self = Self::read(self.inputs, job, true, 1)?;
        }
        Ok(())
    }

    /// Its events, for a look that leaves the shard as it is.
    pub fn part_to_look_at(&self, job: &Job) -> Result<Option<Part>> {
        if self.part.is_some() { Ok(self.part.clone()) } else { Ok(Self::read(self.inputs, job, true, 1)?.part) }
    }

    /// Of a shard that was only counted, reads the captures of some fragments again, into a new one with a part.
    fn split_off(&mut self, fragments: &[u32], job: &Job) -> Result<Self> {
        let paths: HashSet<Text> =
            fragments.iter().map(|index| self.fragments[*index as usize].origin.clone()).collect();
        self.origins.retain(|origin| !paths.contains(&origin.path));
        self.fragments.iter_mut().for_each(|fragment| fragment.is_removed |= paths.contains(&fragment.origin));
        if let Some(collected) = &mut self.collected {
            let stays = |fragment: u32| !self.fragments[fragment as usize].is_removed;
            collected.copy_keys.retain(|(_, fragment)| stays(*fragment));
            collected.tallied.retain(stays);
        }
        Self::read_each(&self.inputs.iter().filter(|input| paths.contains(&*input.name())).collect_vec(), job, true, 1)
    }

    /// Copies `shards` into one new part, without the fragments marked as removed. Each row gets its fragment's
    /// session id, and `change` alters or drops it.
    pub fn rewrite(shards: Vec<Self>, job: &Job, change: impl Fn(Event) -> Option<Event>) -> Result<Self> {
        Self::rewrite_renaming(shards, &RenamedWorkers::default(), job, change)
    }

    /// Rewrites shards as [`Self::rewrite`] does, and gives the events that name a worker its new id.
    pub fn rewrite_renaming(
        shards: Vec<Self>,
        workers: &RenamedWorkers,
        job: &Job,
        change: impl Fn(Event) -> Option<Event>,
    ) -> Result<Self> {
        Self::rewrite_borrowing(shards, workers, job, &(), |event, ()| change(event))
    }

    /// Rewrites shards as [`Self::rewrite_renaming`] does, and lets the changed events borrow text from `texts`.
    pub fn rewrite_borrowing<T>(
        shards: Vec<Self>,
        workers: &RenamedWorkers,
        job: &Job,
        texts: &T,
        change: impl for<'e> Fn(Event<'e>, &'e T) -> Option<Event<'e>>,
    ) -> Result<Self> {
        let mut collector = Collector::new(job, job.kept.max(Kept::Unpriced))?;
        let mut merged = Self::default();
        for shard in shards {
            merged.arrival = shard.arrival;
            merged.origins.extend(shard.origins);
            let mut new_numbers = Vec::new();
            for fragment in shard.fragments {
                new_numbers.push((!fragment.is_removed).then_some(merged.fragments.len() as i64));
                merged.fragments.extend(Some(fragment).filter(|fragment| !fragment.is_removed));
            }
            let Some(part) = shard.part.filter(|_| new_numbers.iter().any(Option::is_some)) else { continue };
            part.for_each_event(Columns::All, |event| {
                let fragment = new_numbers.get(event.fragment.unwrap_or(0) as usize).copied().flatten();
                if let Some(number) = fragment
                    && let Some(event) = change(event, texts)
                {
                    let session_id = event.session_id.and(Some(&*merged.fragments[number as usize].session_id));
                    let mut event = Event { fragment, session_id, ..event };
                    if let Some((parent, worker)) = session_id.zip(event.peer_id).filter(|_| !workers.is_empty())
                        && let Some(renamed) = workers.get(&(parent.into(), worker.into()))
                    {
                        (event.peer_id, event.task_id) = (Some(renamed.as_str()), Some(renamed.as_str()));
                    }
                    collector.push_stored(&event, merged.fragments.get(number as usize));
                }
            })?;
        }
        let (collected, part) = collector.finish(&mut merged.fragments)?;
        Ok(Self { collected: Some(collected), part, ..merged })
    }

    pub fn without_removals(self, job: &Job) -> Result<Self> {
        if self.has_removals() { Self::rewrite(vec![self], job, |event| Some(event)) } else { Ok(self) }
    }

    pub fn has_removals(&self) -> bool {
        self.fragments.iter().any(|fragment| fragment.is_removed)
    }
}

/// Adds shards with parts for some `fragments`, which are listed by shard, of those that were only counted.
pub fn split_off_each(
    shards: &mut Vec<Shard>,
    fragments: &std::collections::HashMap<u32, Vec<u32>>,
    job: &Job,
) -> Result<()> {
    let to_split = (0..).zip(shards.iter_mut()).filter_map(|(number, shard)| Some((shard, fragments.get(&number)?)));
    let with_parts = in_parallel(to_split.collect(), |(shard, fragments)| shard.split_off(fragments, job))?;
    shards.extend(with_parts);
    Ok(())
}

pub fn origins<'a>(shards: &'a [Shard]) -> impl Iterator<Item = &'a Origin> {
    shards.iter().flat_map(|shard| &shard.origins)
}

/// Those that are not on their way out.
pub fn fragments<'a>(shards: &'a [Shard]) -> impl Iterator<Item = &'a Fragment> {
    shards.iter().flat_map(|shard| &shard.fragments).filter(|fragment| !fragment.is_removed)
}

/// Those that are not on their way out, each with where it is, on every core.
pub fn par_fragments<'a>(shards: &'a [Shard]) -> impl ParallelIterator<Item = (FragmentRef, &'a Fragment)> {
    shards.par_iter().enumerate().flat_map(|(number, shard)| {
        let fragments = shard.fragments.par_iter().enumerate().filter(|(_, fragment)| !fragment.is_removed);
        fragments.map(move |(index, fragment)| ((number as u32, index as u32), fragment))
    })
}

pub fn fragments_mut<'a>(shards: &'a mut [Shard]) -> impl Iterator<Item = &'a mut Fragment> {
    shards.iter_mut().flat_map(|shard| &mut shard.fragments).filter(|fragment| !fragment.is_removed)
}

/// A fragment's shard, and its number there.
pub type FragmentRef = (u32, u32);

pub fn fragment<'a>(shards: &'a [Shard], (shard, index): FragmentRef) -> &'a Fragment {
    &shards[shard as usize].fragments[index as usize]
}

pub fn fragment_mut<'a>(shards: &'a mut [Shard], (shard, index): FragmentRef) -> &'a mut Fragment {
    &mut shards[shard as usize].fragments[index as usize]
}

/// Where the fragments are that are not on their way out.
pub fn fragment_refs(shards: &[Shard]) -> impl Iterator<Item = FragmentRef> {
    let all = (0..)
        .zip(shards)
        .flat_map(|(number, shard)| (0..shard.fragments.len() as u32).map(move |index| (number, index)));
    all.filter(|at| !fragment(shards, *at).is_removed)
}

/// The index of the parts of those shards that have one.
pub fn index_of_parts(shards: &[Shard]) -> PartIndex {
    let with_parts = shards.iter().filter(|shard| shard.part.is_some()).zip(0..);
    with_parts.flat_map(|(shard, part)| shard.fragments.iter().map(move |it| (it.session_identity(), part))).collect()
}
