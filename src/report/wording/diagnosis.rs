//! An audit's diagnosis, and the reason for its suggestion, in words and as JSON.

use std::fmt;

use itertools::Itertools;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::analysis::filter::built_in::REQUIRE_REVIEW;
use crate::analysis::stats::diagnosis::{Claim, Leanings, NeededEvent, Side, Statement};
use crate::analysis::stats::suggestion::Misfit;
use crate::wording::{counted, duration, grouped, percent, plural};

impl Statement {
    /// Its kind, as a heading for people.
    pub fn title(&self) -> &'static str {
        match self.claim {
            Claim::NotRecorded { .. } => "Not recorded",
            Claim::SplitCaptures { .. } => "Split captures",
            Claim::OverusedId { .. } => "Overused id",
            Claim::NeverCaptured(_) => "Never captured",
            Claim::TestData { .. } => "Test data",
            Claim::StrictOrPoor { .. } => "Strict or poor",
            Claim::Bias { .. } => "Bias",
        }
    }

    /// The numbers in it, by name.
    pub fn figures(&self) -> Value {
        match &self.claim {
            Claim::NotRecorded { rule, fitting, .. } => {
                json!({"rule": rule, "suggested_profile": fitting.map(|(profile, _)| profile)})
            }
            Claim::SplitCaptures { events, as_sessions, as_families } => json!({
                "events": events,
                "passed_as_sessions": as_sessions.passed,
                "passed_as_families": as_families.passed,
                "families": as_families.of,
            }),
            Claim::OverusedId { id } => json!({"id": id}),
            Claim::NeverCaptured(needed) => json!({"kind": needed.kind}),
            Claim::TestData { tests, .. } => json!({"passed": tests.passed}),
            Claim::StrictOrPoor { coordinators, malformed, .. } => json!({
                "coordinators": coordinators.of,
                "coordinators_passed": coordinators.passed,
                "malformed": malformed,
            }),
            Claim::Bias { kept, dropped, .. } => json!({"kept": kept, "dropped": dropped}),
        }
    }
}

impl Serialize for Statement {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let keys = json!({
            "id": self.id(),
            "title": self.title(),
            "count": self.count,
            "statement": self.to_string(),
            "command": self.command,
            "figures": self.figures(),
        });
        keys.serialize(serializer)
    }
}

impl fmt::Display for Statement {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let noun = self.unit.noun();
        let those = counted(self.count, noun);
        match &self.claim {
            Claim::NotRecorded { rule, sources, columns, fitting } => {
                let (sources, columns) = (sources.join(", "), columns.join(" or "));
                let sources =
                    sources.rsplit_once(", ").map_or(sources.clone(), |(first, last)| format!("{first} and {last}"));
                // A source that can record reviews always does.
                let doubt = if rule == REQUIRE_REVIEW { "" } else { ", or did not here" };
                write!(out, "{rule} drops {those} for want of a record, not on the evidence: ")?;
                write!(out, "{sources} cannot record {columns}{doubt}.")?;
                let Some((profile, passed)) = fitting else { return Ok(()) };
                write!(out, " `--profile {profile}` fits, and passes {};", grouped(*passed))?;
                write!(out, " `--infer-reviews` guesses from workers' names.")
            }
            Claim::SplitCaptures { events, as_sessions, as_families } => write!(
                out,
                "Reviews and outcomes whose task was spawned in another session: {}, in {those}. \
                 {} of {} pass, against {} of {} (`--unit family`).",
                grouped(*events),
                grouped(as_sessions.passed),
                counted(as_sessions.of, "session"),
                grouped(as_families.passed),
                counted(as_families.of, "family"),
            ),
            Claim::OverusedId { id } => {
                write!(
                    out,
                    "The id `{id}` joins {} coordinators into one family. It is probably a placeholder.",
                    self.count
                )
            }
            Claim::NeverCaptured(NeededEvent { kind, effect, cause, .. }) => {
                write!(out, "No {kind} event occurs in the {those} that could record one. {effect}")?;
                cause.iter().try_for_each(|cause| write!(out, " {cause}"))
            }
            Claim::TestData { tests, all, example } => write!(
                out,
                "Test residue makes up {} of {} ({}) and {} of the {} that pass, for example {example}. \
                 `--exclude-tests` drops it.",
                grouped(tests.of),
                counted(all.of, noun),
                percent(tests.of, all.of),
                grouped(tests.passed),
                grouped(all.passed),
            ),
            Claim::StrictOrPoor { coordinators, all, malformed, records } => write!(
                out,
                "{} of {} pass ({}), against {} of all {}; {} are not coordinators. \
                 {} of records are malformed ({} of {}).",
                grouped(coordinators.passed),
                counted(coordinators.of, "coordinator"),
                percent(coordinators.passed, coordinators.of),
                percent(all.passed, all.of),
                plural(noun),
                percent(all.of - coordinators.of, all.of),
                percent(*malformed, *records),
                grouped(*malformed),
                grouped(*records),
            ),
            Claim::Bias { kept, dropped, leanings } => write!(
                out,
                "The {} kept against the {} dropped: {}.{}",
                counted(kept.sessions, "coordinator"),
                grouped(dropped.sessions),
                side_by_side(kept, dropped),
                favoured(*leanings),
            ),
        }
    }
}

fn side_by_side(kept: &Side, dropped: &Side) -> String {
    // A figure that either side lacks compares nothing.
    let pair = |name: &str, show: fn(&Side) -> Option<String>| {
        Some(format!("{name} {} against {}", show(kept)?, show(dropped)?))
    };
    let pairs = [
        pair("median duration", |side| side.median_duration_ms.map(|millis| duration(millis as i64))),
        pair("median events", |side| Some(side.median_events.to_string())),
        pair("mean failures", |side| Some(format!("{:.2}", side.mean_failures))),
        pair("mean violations", |side| side.mean_violations.map(|mean| format!("{mean:.2}"))),
    ];
    pairs.into_iter().flatten().join(", ")
}

/// A sentence after a space, or nothing.
fn favoured(leanings: Option<Leanings>) -> String {
    let Some(Leanings { longer, cleaner }) = leanings else {
        return " That is too few to draw a conclusion from.".into();
    };
    let runs = [longer.then_some("longer"), cleaner.then_some("cleaner")].into_iter().flatten().join(", ");
    if runs.is_empty() { runs } else { format!(" The filter favours {runs} runs, which can flatter the eval.") }
}

impl fmt::Display for Misfit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::NoRules => "The default profile, `all`, has no rules.",
            Self::ReviewsNotRecorded => {
                "The default profile asks for workers and their reviews, which these sessions do not record."
            }
            Self::PassesNone => {
                "The default profile asks for workers and their reviews, and passes none of these sessions."
            }
        })
    }
}
