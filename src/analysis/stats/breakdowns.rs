//! The audit's counts: by category, rule, type, kind of event and profile.

use std::cmp::Reverse;

use itertools::Itertools;
use polars::prelude::*;
use serde::{Deserialize, Serialize};

use crate::analysis::columns::kind_counts::KindName;
use crate::analysis::columns::session_type::SESSION_TYPES;
use crate::analysis::filter::built_in::PROFILES;
use crate::analysis::filter::passing::passing_each_profile;
use crate::analysis::frame::{counts, is};
use crate::analysis::{Population, Verdicts};
use crate::error::Result;
use crate::model::Summary;

/// The sessions that pass, or that fail with so many events.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Category {
    /// `single_event`, `multi_event_failing`, `no_events` or `passing`.
    pub category: &'static str,
    /// How many.
    pub sessions: u64,
}

/// Some sessions that fail one rule.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct RuleCount {
    /// The rule.
    pub rule: String,
    /// How many.
    pub sessions: u64,
    /// Of those, the ones whose source cannot record what the rule asks for.
    pub not_recorded: u64,
}

/// The sessions of one type.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct TypeCount {
    /// The type.
    #[serde(rename = "type")]
    pub name: &'static str,
    /// How many.
    pub sessions: u64,
    /// How many of them pass.
    pub passed: u64,
}

/// The events of one kind.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct KindCount {
    /// Their type.
    pub event_type: String,
    /// Their subtype.
    pub subtype: Option<String>,
    /// How many.
    pub events: u64,
    /// How many sessions hold them.
    pub sessions: u64,
}

/// The sessions of one length.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EventCount {
    /// The events in each.
    pub events: u64,
    /// How many there are.
    pub sessions: u64,
}

/// A session that passes.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Passing {
    /// Its source.
    pub source: String,
    /// Its id.
    pub session_id: String,
    /// Its events.
    pub events: u64,
    /// The workers that it started.
    pub worker_spawns: u64,
    /// Its reviews, if its source records them.
    pub reviews: Option<u64>,
    /// From its first event to its last.
    pub duration_ms: Option<i64>,
}

/// What a built-in profile would pass.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct ProfileCount {
    /// The profile.
    pub profile: &'static str,
    /// How many.
    pub passed: u64,
}

/// The records of one type that hold no event.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct IgnoredType {
    /// Their source.
    pub source: String,
    /// The source's name for the type.
    pub record_type: String,
    /// How many.
    pub records: u64,
    /// False if the reader has never heard of it, which may mean that the format has changed.
    pub known: bool,
}

pub fn categories(verdicts: &Verdicts) -> Result<Vec<Category>> {
    let fails = || col("passed").not();
    let categories = [
        ("single_event", fails().and(col("events").eq(lit(1)))),
        ("multi_event_failing", fails().and(col("events").gt(lit(1)))),
        ("passing", col("passed")),
        ("no_events", fails().and(col("events").eq(lit(0)))),
    ];
    let numbers = counts(&verdicts.judged, categories.iter().map(|(_, condition)| condition.clone()))?;
    let categories =
        categories.into_iter().zip(numbers).map(|((category, _), sessions)| Category { category, sessions });
    Ok(categories.filter(|category| category.sessions > 0 || category.category != "no_events").collect())
}

/// For each rule, the sessions that meet `among` and fail that rule.
pub fn by_rule(verdicts: &Verdicts, among: impl Fn(usize) -> Expr) -> Result<Vec<RuleCount>> {
    let conditions = (0..verdicts.rules.len()).flat_map(|index| {
        [among(index).and(Verdicts::passes(index).not()), among(index).and(col(Verdicts::column(index)).is_null())]
    });
    let numbers = counts(&verdicts.judged, conditions)?;
    let rules = verdicts.rules.iter().zip(numbers.into_iter().tuples());
    Ok(rules
        .map(|(rule, (sessions, not_recorded))| RuleCount { rule: rule.name.clone(), sessions, not_recorded })
        .collect())
}

pub fn session_types(verdicts: &Verdicts) -> Result<Vec<TypeCount>> {
    let of_type = |name: &str| [is("session_type", name), is("session_type", name).and(col("passed"))];
    let numbers = counts(&verdicts.judged, SESSION_TYPES.iter().flat_map(|kind| of_type(kind.name)))?;
    let types = SESSION_TYPES.iter().zip(numbers.into_iter().tuples());
    let types = types.map(|(kind, (sessions, passed))| TypeCount { name: kind.name, sessions, passed });
    Ok(types.filter(|count| count.sessions > 0).collect())
}

/// The kinds of event in all the units, and in those that have only one event.
pub fn kinds(population: &Population) -> Result<[Vec<KindCount>; 2]> {
    let lengths = population.units.column("events")?.i64()?.iter().collect_vec();
    let names = population.kind_names();
    let [mut all, mut singles] = [(); 2].map(|()| KindHolders(vec![Default::default(); names.len()]));
    for (unit, kind, events) in population.kind_counts()? {
        all.add(unit, kind, events);
        if lengths[unit] == Some(1) {
            singles.add(unit, kind, events);
        }
    }
    Ok([all.counts(names), singles.counts(names)])
}

/// By the number of a kind, its events and the units that hold them.
struct KindHolders(Vec<(u64, Vec<u32>)>);

impl KindHolders {
    fn add(&mut self, unit: usize, kind: usize, events: u64) {
        let (total, units) = &mut self.0[kind];
        *total += events;
        units.push(unit as u32);
    }

    /// The commonest first.
    fn counts(self, names: &[KindName]) -> Vec<KindCount> {
        let mut counts = Vec::new();
        for ((event_type, subtype), (events, units)) in names.iter().cloned().zip(self.0).filter(|(_, it)| it.0 > 0) {
            let sessions = units.into_iter().sorted().dedup().count() as u64;
            counts.push(KindCount { event_type, subtype, events, sessions });
        }
        counts.sort_by_cached_key(|count| {
            (Reverse(count.events), count.event_type.clone(), count.subtype.is_none(), count.subtype.clone())
        });
        counts
    }
}

pub fn profiles(population: &Population) -> Result<Vec<ProfileCount>> {
    let judged = PROFILES.iter().zip(passing_each_profile(&population.units)?);
    Ok(judged
        .map(|(profile, passes)| ProfileCount { profile: profile.name, passed: passes.num_trues() as u64 })
        .collect())
}

/// Unknown types first, since they are the ones that need a look.
pub fn ignored_types(summary: &Summary) -> Vec<IgnoredType> {
    let mut types = Vec::new();
    for (source, read) in &summary.sources {
        for (known, counts) in [(false, &read.unknown), (true, &read.ignored)] {
            types.extend(counts.iter().map(|(label, records)| IgnoredType {
                source: source.clone(),
                record_type: label.clone(),
                records: *records,
                known,
            }));
        }
    }
    types.sort_by_key(|ignored| (ignored.known, std::cmp::Reverse(ignored.records)));
    types
}
