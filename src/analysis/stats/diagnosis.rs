//! Answers "is my data poor, or my filter strict?" with statements that each have their evidence.

use itertools::Itertools;
use polars::prelude::*;
use serde::{Deserialize, Serialize};

use super::audit::Audit;
use super::representation::HANDFUL;
use crate::analysis::columns::roll_up::{MEMBERS, families_with};
use crate::analysis::columns::tables::{can_record, can_record_sql};
use crate::analysis::filter::built_in::{PROFILES, REQUIRE_REVIEW};
use crate::analysis::filter::listing::Listing;
use crate::analysis::frame::{FrameExt, any, count, count_rows, every_row, is, is_positive, quoted};
use crate::analysis::producers::producers_of;
use crate::analysis::providers::scores::SCORES;
use crate::analysis::{Command, Filter, Population, Unit, Verdicts};
use crate::error::Result;
use crate::model::{Fact, Summary};

/// One claim of a diagnosis, with a way to check it. It displays as the claim's sentences.
#[derive(Debug)]
#[non_exhaustive]
pub struct Statement {
    /// How many rows `command` lists.
    pub count: u64,
    /// A command that lists the sessions behind it.
    pub command: Command,
    pub(crate) unit: Unit,
    pub(crate) claim: Claim,
}

/// What a statement says. Each variant's comment tells what its `count` is of.
#[derive(Debug, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Claim {
    /// Those that a rule drops because `sources` lack `columns`. `fitting` is a profile without it.
    NotRecorded { rule: String, sources: Vec<String>, columns: Vec<String>, fitting: Option<(&'static str, u64)> },
    /// Those that hold events of a task that another session spawned.
    SplitCaptures { events: i64, as_sessions: Passed, as_families: Passed },
    /// The coordinators that share an id.
    OverusedId { id: String },
    /// Those that could record a kind of event, of which there is none.
    NeverCaptured(&'static NeededEvent),
    /// Those that are the residue of tests.
    TestData { tests: Passed, all: Passed, example: String },
    /// The coordinators.
    StrictOrPoor { coordinators: Passed, all: Passed, malformed: u64, records: u64 },
    /// The coordinators, kept or dropped. There are no `leanings` if either side is too small to tell.
    Bias { kept: Side, dropped: Side, leanings: Option<Leanings> },
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Passed {
    pub passed: u64,
    pub of: u64,
}

/// The coordinators that a filter keeps, or those that it drops.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Side {
    pub sessions: u64,
    pub median_duration_ms: Option<f64>,
    pub median_events: f64,
    pub mean_failures: f64,
    pub mean_violations: Option<f64>,
}

/// The runs that a filter favours.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Leanings {
    pub longer: bool,
    pub cleaner: bool,
}

impl Statement {
    /// Its kind, such as `not_recorded`.
    pub fn id(&self) -> &'static str {
        (&self.claim).into()
    }
}

/// A kind of event that rules or scores depend on.
#[derive(Debug)]
pub(crate) struct NeededEvent {
    pub kind: &'static str,
    /// The columns that count it.
    pub columns: &'static [&'static str],
    /// What a source must record for it to occur.
    pub fact: Option<Fact>,
    /// What follows when it never does.
    pub effect: &'static str,
    /// Why a producer is known to miss it.
    pub cause: Option<&'static str>,
}

const NEEDED_BY_RULES: &[NeededEvent] = &[
    NeededEvent {
        kind: "worker_spawned",
        columns: &["worker_spawns"],
        fact: None,
        effect: "requireWorkerSpawn can pass nothing.",
        cause: None,
    },
    NeededEvent {
        kind: "review_completed",
        columns: &["reviews"],
        fact: Some(Fact::TaskReviews),
        effect: "requireReview can pass nothing.",
        cause: None,
    },
];

struct Diagnosis<'a> {
    audit: &'a Audit,
    population: &'a Population,
    verdicts: &'a Verdicts,
    flags: &'a [String],
    statements: Vec<Statement>,
}

/// `flags` are what a listed command needs in order to give the sessions that were counted.
pub fn diagnose(
    audit: &Audit,
    population: &Population,
    verdicts: &Verdicts,
    summary: &Summary,
    flags: &[String],
) -> Result<Vec<Statement>> {
    let mut diagnosis = Diagnosis { audit, population, verdicts, flags, statements: Vec::new() };
    diagnosis.not_recorded()?;
    diagnosis.split_captures()?;
    diagnosis.overused_ids(summary);
    diagnosis.never_captured()?;
    diagnosis.test_data()?;
    if audit.is_about_swarms {
        diagnosis.strict_or_poor();
        diagnosis.bias()?;
    }
    Ok(diagnosis.statements)
}

impl Diagnosis<'_> {
    fn state(&mut self, claim: Claim, count: u64, command: Command) {
        self.statements.push(Statement { count, command, unit: self.audit.unit, claim });
    }

    fn all(&self) -> Passed {
        Passed { passed: self.audit.passed, of: self.audit.sessions }
    }

    fn not_recorded(&mut self) -> Result<()> {
        for (index, step) in self.audit.cascade.iter().enumerate().filter(|(_, step)| step.not_recorded > 0) {
            let unknown = Verdicts::passes_all(0..index).and(col(Verdicts::column(index)).is_null());
            let unknown = self.verdicts.lazy().filter(unknown).collect()?;
            let observes = &self.verdicts.rules[index].observes;
            let lacking = observes.iter().filter(|name| unknown.column(name).is_ok_and(Column::has_nulls));
            let lacking = lacking.cloned().collect_vec();
            let claim = Claim::NotRecorded {
                rule: step.rule.clone(),
                sources: unknown.column("source")?.str()?.iter().flatten().dedup().map_into().collect(),
                columns: if lacking.is_empty() { observes.clone() } else { lacking },
                fitting: (step.rule == REQUIRE_REVIEW).then(|| self.profile_without(&step.rule)).flatten(),
            };
            let listing = Listing { dropped_by: Some(step.rule.clone()), not_recorded: true, ..Listing::default() };
            self.state(claim, step.not_recorded, Command::sessions(listing, self.flags));
        }
        Ok(())
    }

    /// The strictest built-in profile that does without a rule and passes something.
    fn profile_without(&self, rule: &str) -> Option<(&'static str, u64)> {
        let fitting = PROFILES
            .iter()
            .zip(&self.audit.profiles)
            .find(|(profile, count)| count.passed > 0 && !Filter::of(profile).is_on(rule));
        fitting.map(|(profile, count)| (profile.name, count.passed))
    }

    /// How many pass, and of how many, when the other unit is judged.
    fn yield_as_other_unit(&self) -> Result<Passed> {
        let members = &self.population.members;
        let units = match self.audit.unit {
            Unit::Session => {
                let judging = self.verdicts.rules.iter().filter(|rule| rule.thinning.is_none());
                let observed = judging.flat_map(|rule| &rule.observes).map(String::as_str);
                let grouped_by = self.verdicts.rules.iter().filter_map(|rule| Some(rule.thinning?.group_column()));
                let preferred = self.verdicts.rules.iter().flat_map(|rule| &rule.prefer);
                let chosen_by = preferred.map(|key| key.trim_start_matches('-')).chain(grouped_by);
                let needed = observed.chain(chosen_by).chain(["source", "session_id", "task"]).unique();
                families_with(members, &needed.collect_vec())?.collect()?
            }
            // A rule about a family's size must still run, so each session is a family of one.
            Unit::Family => members.hstack(&[Column::new_scalar(MEMBERS.into(), 1_i64.into(), members.height())])?,
        };
        Ok(Passed { passed: Verdicts::new(&units, self.verdicts.rules.clone())?.passed()?, of: units.height() as u64 })
    }

    fn split_captures(&mut self) -> Result<()> {
        let events = self.verdicts.judged.column("split_events")?.i64()?.sum().unwrap_or(0);
        // The scores are worked out for one unit only.
        let uses_scores = self.verdicts.rules.iter().any(|rule| SCORES.iter().any(|score| rule.is_about(score)));
        if events > 0 && !uses_scores {
            let holders = count_rows(&self.verdicts.judged, is_positive("split_events"))?;
            let (own, other) = (self.all(), self.yield_as_other_unit()?);
            let (as_sessions, as_families) = if self.audit.unit == Unit::Session { (own, other) } else { (other, own) };
            let claim = Claim::SplitCaptures { events, as_sessions, as_families };
            self.state(claim, holders, Command::matching("split_events > 0", self.flags));
        }
        Ok(())
    }

    fn overused_ids(&mut self, summary: &Summary) {
        for shared in &summary.overused_ids {
            let sql =
                format!("SELECT DISTINCT session_id FROM events WHERE {0} IN (epic_id, task_id)", quoted(&shared.id));
            self.state(
                Claim::OverusedId { id: shared.id.to_string() },
                shared.coordinators as u64,
                Command::query(&sql),
            );
        }
    }

    fn never_captured(&mut self) -> Result<()> {
        let (sources, judged) = (&self.population.sources, &self.verdicts.judged);
        let producers = producers_of(judged)?;
        let of_producers = producers.iter().flat_map(|producer| producer.needed_events);
        // Only an orchestrator is expected to delegate. For the rest, a rule must ask for it to be worth saying.
        let is_asked_for = |needed: &&NeededEvent| {
            let is_ruled_on = |column: &&str| self.verdicts.rules.iter().any(|rule| rule.is_about(column));
            !producers.is_empty() || needed.columns.iter().any(is_ruled_on)
        };
        for needed @ NeededEvent { columns, fact, .. } in
            NEEDED_BY_RULES.iter().filter(is_asked_for).chain(of_producers)
        {
            if count_rows(judged, any(columns.iter().copied().map(is_positive)))? > 0 {
                continue;
            }
            let could = count_rows(judged, fact.map_or_else(every_row, |fact| can_record(sources, fact)))?;
            if could == 0 {
                continue;
            }
            let able = fact.map_or("events >= 0".into(), |fact| can_record_sql(sources, fact));
            self.state(Claim::NeverCaptured(needed), could, Command::matching(&able, self.flags));
        }
        Ok(())
    }

    fn test_data(&mut self) -> Result<()> {
        let found = self.verdicts.judged.select(["session_id", "passed"])?;
        let found = found.filter(&self.verdicts.judged.column("test_reason")?.is_not_null())?;
        let tests = Passed { passed: found.column("passed")?.bool()?.num_trues() as u64, of: found.height() as u64 };
        if let Some(example) = found.column("session_id")?.str()?.iter().flatten().next() {
            let claim = Claim::TestData { tests, all: self.all(), example: example.into() };
            self.state(claim, tests.of, Command::matching("test_reason IS NOT NULL", self.flags));
        }
        Ok(())
    }

    fn strict_or_poor(&mut self) {
        let Audit { session_types, ledger, .. } = self.audit;
        let Some(found) = session_types.iter().find(|kind| kind.name == "coordinator") else { return };
        let claim = Claim::StrictOrPoor {
            coordinators: Passed { passed: found.passed, of: found.sessions },
            all: self.all(),
            malformed: ledger.malformed,
            records: ledger.records,
        };
        self.state(claim, found.sessions, Command::sessions(coordinators(), self.flags));
    }

    fn bias(&mut self) -> Result<()> {
        let sides = self.verdicts.lazy().filter(is("session_type", "coordinator")).group_by([col("passed")]).agg([
            count(col("events").is_not_null()).alias("sessions"),
            col("duration_ms").median().alias("median_duration_ms"),
            col("events").median().alias("median_events"),
            col("subtask_failures").mean().alias("mean_failures"),
            col("violations").mean().alias("mean_violations"),
        ]);
        let Ok([kept, dropped]) = <[Side; 2]>::try_from(sides.order_by(&["-passed"]).records()?) else { return Ok(()) };
        let violations = kept.mean_violations.zip(dropped.mean_violations);
        let leanings = (kept.sessions.min(dropped.sessions) >= HANDFUL).then(|| Leanings {
            longer: kept.median_events > 1.5 * dropped.median_events,
            cleaner: kept.mean_failures < dropped.mean_failures
                || violations.is_some_and(|(kept, dropped)| kept < dropped),
        });
        let (total, listing) =
            (kept.sessions + dropped.sessions, Listing { sort: vec!["passed".into()], ..coordinators() });
        self.state(Claim::Bias { kept, dropped, leanings }, total, Command::sessions(listing, self.flags));
        Ok(())
    }
}

fn coordinators() -> Listing {
    Listing { session_type: Some("coordinator".into()), ..Listing::default() }
}
