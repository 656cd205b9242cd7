//! Answers "is my data poor, or my filter strict?" with statements that each have their evidence.

use itertools::Itertools;
use polars::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::audit::{Audit, Statement};
use super::representation::HANDFUL;
use crate::analysis::columns::added::SCORES;
use crate::analysis::columns::roll_up::{MEMBERS, families_with};
use crate::analysis::columns::tables::{can_record, can_record_sql};
use crate::analysis::filter::built_in::{PROFILES, REQUIRE_REVIEW};
use crate::analysis::frame::{FrameExt, any, count, count_rows, every_row, is, is_positive, quoted};
use crate::analysis::{Filter, Population, Unit, Verdicts};
use crate::error::Result;
use crate::model::{Fact, Summary};
use crate::wording::{counted, duration, grouped, percent, plural, shell_word};

/// A kind of event that rules or scores depend on.
struct Needed {
    kind: &'static str,
    columns: &'static [&'static str],
    /// What a source must record for it to occur.
    fact: Option<Fact>,
    /// What follows when it never does.
    effect: &'static str,
}

const NEEDED: [Needed; 5] = [
    Needed {
        kind: "worker_spawned",
        columns: &["worker_spawns"],
        fact: None,
        effect: "requireWorkerSpawn can pass nothing.",
    },
    Needed {
        kind: "review_completed",
        columns: &["reviews"],
        fact: Some(Fact::TaskReviews),
        effect: "requireReview can pass nothing.",
    },
    Needed {
        kind: "decomposition_complete",
        columns: &["decompositions"],
        fact: Some(Fact::Decompositions),
        effect: "Time to First Spawn is always 0, and Spawn Efficiency only 0 or 1.",
    },
    Needed {
        kind: "OUTCOME",
        columns: &["subtask_successes", "subtask_failures"],
        fact: Some(Fact::TaskReviews),
        effect: "Review Thoroughness is always 1.",
    },
    Needed {
        kind: "VIOLATION",
        columns: &["violations"],
        fact: Some(Fact::Violations),
        effect: "Zero violations is not evidence of discipline.",
    },
];

struct Diagnosis<'a> {
    audit: &'a Audit,
    population: &'a Population,
    verdicts: &'a Verdicts,
    flags: &'a [String],
    noun: &'static str,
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
    let mut diagnosis =
        Diagnosis { audit, population, verdicts, flags, noun: audit.unit.noun(), statements: Vec::new() };
    diagnosis.not_recorded()?;
    diagnosis.split_captures()?;
    diagnosis.overused_ids(summary);
    diagnosis.never_captured()?;
    diagnosis.test_data()?;
    diagnosis.strict_or_poor();
    diagnosis.bias()?;
    Ok(diagnosis.statements)
}

impl Diagnosis<'_> {
    fn state(
        &mut self,
        (id, title): (&'static str, &'static str),
        count: u64,
        statement: String,
        listing: &str,
        figures: Value,
    ) {
        let flags: String = self.flags.iter().map(|flag| format!(" {flag}")).collect();
        let command = format!("sessift sessions INPUT{flags} {listing}");
        self.statements.push(Statement { id, title, count, statement, command, figures });
    }

    fn not_recorded(&mut self) -> Result<()> {
        for (index, step) in self.audit.cascade.iter().enumerate().filter(|(_, step)| step.not_recorded > 0) {
            let unknown = Verdicts::passes_all(0..index).and(col(Verdicts::column(index)).is_null());
            let unknown = self.verdicts.lazy().filter(unknown).collect()?;
            let sources = unknown.column("source")?.str()?.iter().flatten().dedup().join(" and ");
            let observes = &self.verdicts.rules[index].observes;
            let lacking = observes.iter().filter(|name| unknown.column(name).is_ok_and(Column::has_nulls)).join(" or ");
            let mut statement = format!(
                "{} drops {} for want of a record, not on the evidence: {sources} cannot record {}, or did not here.",
                step.rule,
                counted(step.not_recorded, self.noun),
                if lacking.is_empty() { observes.join(" or ") } else { lacking },
            );
            let mut suggested = None;
            if step.rule == REQUIRE_REVIEW {
                statement = statement.replace(", or did not here", "");
                suggested = self.profile_without(&step.rule);
                if let Some((profile, passed)) = suggested {
                    statement += &format!(
                        " `--profile {profile}` fits, and passes {}; `--infer-reviews` guesses from workers' names.",
                        grouped(passed)
                    );
                }
            }
            let listing = format!("--dropped-by {} --not-recorded", shell_word(&step.rule));
            let figures = json!({"rule": step.rule, "suggested_profile": suggested.map(|(profile, _)| profile)});
            self.state(("not_recorded", "Not recorded"), step.not_recorded, statement, &listing, figures);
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
    fn yield_as_other_unit(&self) -> Result<(u64, u64)> {
        let members = &self.population.members;
        let units = match self.audit.unit {
            Unit::Session => {
                let judging = self.verdicts.rules.iter().filter(|rule| rule.thinning.is_none());
                let observed = judging.flat_map(|rule| &rule.observes).map(String::as_str);
                let needed = observed.chain(["source", "session_id", "task", "conversation_hash"]).unique();
                families_with(members, &needed.collect_vec())?.collect()?
            }
            // A rule about a family's size must still run, so each session is a family of one.
            Unit::Family => members.hstack(&[Column::new_scalar(MEMBERS.into(), 1_i64.into(), members.height())])?,
        };
        Ok((Verdicts::new(&units, self.verdicts.rules.clone())?.passed()?, units.height() as u64))
    }

    fn split_captures(&mut self) -> Result<()> {
        let events = self.verdicts.judged.column("split_events")?.i64()?.sum().unwrap_or(0);
        // The scores are worked out for one unit only.
        let uses_scores = self.verdicts.rules.iter().any(|rule| SCORES.iter().any(|score| rule.is_about(score)));
        if events > 0 && !uses_scores {
            let holders = count_rows(&self.verdicts.judged, is_positive("split_events"))?;
            let (own, other) = ((self.audit.passed, self.audit.sessions), self.yield_as_other_unit()?);
            let ((as_sessions, sessions), (as_families, families)) =
                if self.audit.unit == Unit::Session { (own, other) } else { (other, own) };
            let statement = format!(
                "Reviews and outcomes whose task was spawned in another session: {}, in {}. {} of {} pass, against {} of {} (`--unit family`).",
                grouped(events),
                counted(holders, self.noun),
                grouped(as_sessions),
                counted(sessions, "session"),
                grouped(as_families),
                counted(families, "family"),
            );
            let figures = json!({"events": events, "passed_as_sessions": as_sessions, "passed_as_families": as_families, "families": families});
            self.state(
                ("split_captures", "Split captures"),
                holders,
                statement,
                "--matching 'split_events > 0'",
                figures,
            );
        }
        Ok(())
    }

    fn overused_ids(&mut self, summary: &Summary) {
        for shared in &summary.overused_ids {
            let sql =
                format!("SELECT DISTINCT session_id FROM events WHERE {0} IN (epic_id, task_id)", quoted(&shared.id));
            self.statements.push(Statement {
                id: "overused_id",
                title: "Overused id",
                count: shared.coordinators as u64,
                statement: format!(
                    "The id `{}` joins {} coordinators into one family. It is probably a placeholder.",
                    shared.id, shared.coordinators
                ),
                command: format!("sessift query {} INPUT", shell_word(&sql)),
                figures: json!({"id": shared.id}),
            });
        }
    }

    fn never_captured(&mut self) -> Result<()> {
        let (sources, judged) = (&self.population.sources, &self.verdicts.judged);
        for Needed { kind, columns, fact, effect } in NEEDED {
            if count_rows(judged, any(columns.iter().copied().map(is_positive)))? > 0 {
                continue;
            }
            let could = count_rows(judged, fact.map_or_else(every_row, |fact| can_record(sources, fact)))?;
            if could == 0 {
                continue;
            }
            let able = fact.map_or("events >= 0".into(), |fact| can_record_sql(sources, fact));
            let present = self.verdicts.judged.column("source")?.str()?.iter().flatten().dedup().collect_vec();
            let gaps =
                sources.iter().filter(|source| present.contains(&source.name)).flat_map(|source| source.known_gaps);
            let causes: String = gaps.filter(|(gap, _)| *gap == kind).map(|(_, cause)| format!(" {cause}")).collect();
            let statement = format!(
                "No {kind} event occurs in the {} that could record one. {effect}{causes}",
                counted(could, self.noun)
            );
            self.state(
                ("never_captured", "Never captured"),
                could,
                statement,
                &format!("--matching {}", shell_word(&able)),
                json!({"kind": kind}),
            );
        }
        Ok(())
    }

    fn test_data(&mut self) -> Result<()> {
        let tests = self.verdicts.judged.select(["session_id", "passed"])?;
        let tests = tests.filter(&self.verdicts.judged.column("test_reason")?.is_not_null())?;
        let (total, passing) = (tests.height() as u64, tests.column("passed")?.bool()?.num_trues() as u64);
        if let Some(example) = tests.column("session_id")?.str()?.iter().flatten().next() {
            let statement = format!(
                "Test residue makes up {} of {} ({}) and {} of the {} that pass, for example {example}. `--exclude-tests` drops it.",
                grouped(total),
                counted(self.audit.sessions, self.noun),
                percent(total, self.audit.sessions),
                grouped(passing),
                grouped(self.audit.passed),
            );
            self.state(
                ("test_data", "Test data"),
                total,
                statement,
                "--matching 'test_reason IS NOT NULL'",
                json!({"passed": passing}),
            );
        }
        Ok(())
    }

    fn strict_or_poor(&mut self) {
        let audit = self.audit;
        let Some(coordinators) = audit.session_types.iter().find(|kind| kind.name == "coordinator") else { return };
        let others = audit.sessions - coordinators.sessions;
        let statement = format!(
            "{} of {} pass ({}), against {} of all {}; {} are not coordinators. {} of records are malformed ({} of {}).",
            grouped(coordinators.passed),
            counted(coordinators.sessions, "coordinator"),
            percent(coordinators.passed, coordinators.sessions),
            percent(audit.passed, audit.sessions),
            plural(self.noun),
            percent(others, audit.sessions),
            percent(audit.ledger.malformed, audit.ledger.records),
            grouped(audit.ledger.malformed),
            grouped(audit.ledger.records),
        );
        let figures = json!({"coordinators": coordinators.sessions, "coordinators_passed": coordinators.passed, "malformed": audit.ledger.malformed});
        self.state(
            ("strict_or_poor", "Strict or poor"),
            coordinators.sessions,
            statement,
            "--type coordinator",
            figures,
        );
    }

    fn bias(&mut self) -> Result<()> {
        #[derive(Serialize, Deserialize)]
        struct Side {
            sessions: u64,
            median_duration_ms: Option<f64>,
            median_events: f64,
            mean_failures: f64,
            mean_violations: Option<f64>,
        }
        let sides = self.verdicts.lazy().filter(is("session_type", "coordinator")).group_by([col("passed")]).agg([
            count(col("events").is_not_null()).alias("sessions"),
            col("duration_ms").median().alias("median_duration_ms"),
            col("events").median().alias("median_events"),
            col("subtask_failures").mean().alias("mean_failures"),
            col("violations").mean().alias("mean_violations"),
        ]);
        let Ok([kept, dropped]) = <[Side; 2]>::try_from(sides.order_by(&["-passed"]).records()?) else { return Ok(()) };
        // A figure that either side lacks compares nothing.
        let pair = |name: &str, show: &dyn Fn(&Side) -> Option<String>| {
            Some(format!("{name} {} against {}", show(&kept)?, show(&dropped)?))
        };
        let pairs = [
            pair("median duration", &|side| side.median_duration_ms.map(|millis| duration(millis as i64))),
            pair("median events", &|side| Some(side.median_events.to_string())),
            pair("mean failures", &|side| Some(format!("{:.2}", side.mean_failures))),
            pair("mean violations", &|side| side.mean_violations.map(|mean| format!("{mean:.2}"))),
        ];
        let mut statement = format!(
            "The {} kept against the {} dropped: {}.",
            counted(kept.sessions, "coordinator"),
            grouped(dropped.sessions),
            pairs.into_iter().flatten().join(", "),
        );
        let is_longer = kept.median_events > 1.5 * dropped.median_events;
        let violations = kept.mean_violations.zip(dropped.mean_violations);
        let is_cleaner =
            kept.mean_failures < dropped.mean_failures || violations.is_some_and(|(kept, dropped)| kept < dropped);
        let leanings =
            [is_longer.then_some("longer"), is_cleaner.then_some("cleaner")].into_iter().flatten().join(", ");
        if kept.sessions.min(dropped.sessions) < HANDFUL {
            statement += " That is too few to draw a conclusion from.";
        } else if !leanings.is_empty() {
            statement += &format!(" The filter favours {leanings} runs, which can flatter the eval.");
        }
        let total = kept.sessions + dropped.sessions;
        self.state(
            ("bias", "Bias"),
            total,
            statement,
            "--type coordinator --sort passed",
            json!({"kept": kept, "dropped": dropped}),
        );
        Ok(())
    }
}
