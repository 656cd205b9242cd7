//! The rest of a verdict on a session: what worked, and how much the checks were able to see.

use itertools::Itertools;
use polars::prelude::*;
use serde::{Deserialize, Serialize, Serializer};

use super::check::{Area, Check, Reach};
use super::facts::Facts;
use super::finding::Finding;
use super::gaps::Gaps;
use super::remark::Remark;
use crate::analysis::conduct::outcome::Outcome;
use crate::analysis::frame::{FrameExt, all, columns, count, count_rows, counts, is, is_known, is_unknown, is_zero};
use crate::analysis::producers::{has_audited_turns, sources_that_audit_turns};
use crate::error::Result;
use crate::model::Fact;
use crate::model::vocabulary::*;

/// A root session with its family.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Root {
    /// Its source.
    pub source: String,
    /// The id of its root.
    pub session_id: String,
    /// The name of its root.
    pub name: Option<String>,
    /// The start of its first prompt.
    pub first_prompt: Option<String>,
    /// Its benchmark run, if it is an attempt.
    pub run: Option<String>,
    /// What was found.
    pub outcome: Remark,
    /// The sessions in the family.
    pub sessions: u64,
    /// Its earliest event, as RFC 3339.
    pub start_time: Option<String>,
    /// Its latest event.
    pub end_time: Option<String>,
    /// Nothing later than this was seen.
    pub cutoff: Option<String>,
    /// A turn was still open.
    pub in_progress: bool,
    /// How many findings it has.
    pub findings: usize,
    /// How many of those were not recovered from.
    pub unresolved: usize,
    /// What went well.
    pub worked: Vec<Remark>,
    /// What the checks could and could not see.
    pub coverage: Vec<Remark>,
    #[serde(skip)]
    pub(crate) gaps: Gaps,
}

/// How much one check could run on.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Coverage {
    /// The check.
    pub check: &'static str,
    /// Its area.
    pub area: Area,
    /// The sessions that record what it needs.
    pub sessions_covered: u64,
    /// All the sessions inspected.
    pub sessions: u64,
    /// Why the rest are not covered. In JSON it is one text, or null.
    #[serde(serialize_with = "as_one_text")]
    pub note: Vec<Remark>,
}

fn as_one_text<S: Serializer>(remarks: &[Remark], serializer: S) -> Result<S::Ok, S::Error> {
    (!remarks.is_empty()).then(|| remarks.iter().join(" ")).serialize(serializer)
}

#[derive(Deserialize)]
struct Totals {
    source: String,
    session_id: String,
    name: Option<String>,
    first_prompt: Option<String>,
    run: Option<String>,
    members: u64,
    start_time: Option<String>,
    end_time: Option<String>,
    in_progress: bool,
    problems: u64,
    invalid_lines: u64,
    tool_calls: Option<u64>,
    succeeded_calls: Option<u64>,
    subtask_successes: u64,
    approvals: Option<u64>,
    artifacts: Option<u64>,
    scripts: Option<u64>,
    turns: Option<u64>,
    audited_turns: Option<u64>,
    validation: Option<String>,
}

fn totals(facts: &Facts) -> Result<Vec<Totals>> {
    let tally = |name: &str| [len().alias(name)];
    let of_root = |frame: LazyFrame| frame.filter(col("session_id").eq(col("family_id")));
    let turns = of_root(facts.of(USER_MESSAGE));
    let audited = of_root(facts.of(TURN)).with_column(coalesce(&[col("task_id"), col("call_id")]));
    let passed = facts.conduct()?.iter().filter(|session| !session.validations.is_in_doubt()).filter_map(|session| {
        let last = session.validations.last.as_ref()?;
        (last.outcome == Outcome::Passed).then_some((session.row, last.seq, 0))
    });
    let passed = facts.events_at(passed)?.order_by(&["is_child", "row"]);
    let is_opaque = is("action", action::SCRIPT).and(col("status").neq_missing(lit(status::ITEMISED)));
    let units = facts.population.units.clone().lazy();
    units
        .select(columns([
            "unit",
            "source",
            "session_id",
            "name",
            "first_prompt",
            "run",
            "members",
            "start_time",
            "end_time",
            "in_progress",
            "problems",
            "invalid_lines",
            "tool_calls",
            "subtask_successes",
        ]))
        .look_up(
            facts.of_where(
                TOOL_RESULT,
                all([
                    is_known("tool"),
                    is_known("reply"),
                    is_unknown("failure"),
                    is("status", status::OK)
                        .and(is_zero("exit_code").fill_null(lit(true)))
                        .or(is_known("found_nothing")),
                ]),
            ),
            &["unit"],
            // A result may have no call, and a call several results.
            [concat_str(columns(["session_id", "call_id"]), "\n", true).n_unique().alias("succeeded_calls")],
        )
        .look_up(facts.of_where(REVIEW_COMPLETED, is("status", status::APPROVED)), &["unit"], tally("approvals"))
        .look_up(
            facts.of_where(ARTIFACT, is("status", status::OK)),
            &["unit"],
            [col("call_id").n_unique().alias("artifacts")],
        )
        .look_up(facts.of(TOOL_CALL), &["unit"], [count(is_opaque).alias("scripts")])
        .look_up(turns, &["unit"], tally("turns"))
        .look_up(audited, &["unit"], [col("task_id").n_unique().alias("audited_turns")])
        .look_up(passed, &["unit"], [col("command").first().alias("validation")])
        .records()
}

pub fn assess(facts: &Facts, findings: &[Finding], checks: &[&'static Check]) -> Result<(Vec<Root>, Vec<Coverage>)> {
    let sources = &facts.population.sources;
    let auditing = sources_that_audit_turns();
    let doubts = facts
        .conduct()?
        .iter()
        .filter(|session| session.validations.is_in_doubt())
        .counts_by(|session| session.unit as usize);
    let by_unit = findings.iter().into_group_map_by(|finding| finding.unit);
    let mut roots = Vec::new();
    for (unit, totals) in totals(facts)?.iter().enumerate() {
        let is_audited = checks.iter().any(|check| is_about_turns(check)) && auditing.contains(&totals.source.as_str());
        let doubts = doubts.get(&unit).filter(|_| checks.iter().any(|check| is_about_validations(check)));
        let gaps = Gaps {
            audits: is_audited
                .then(|| (totals.audited_turns.unwrap_or(0), totals.turns.max(totals.audited_turns).unwrap_or(0))),
            opaque_scripts: totals.scripts.unwrap_or(0),
            doubtful_validations: doubts.map_or(0, |sessions| *sessions as u64),
            bad_records: totals.problems,
            malformed: totals.invalid_lines,
            runs_in_progress: totals.in_progress.into(),
        };
        let unable =
            checks.iter().filter(|check| !check.runs_on(&totals.source, sources)).map(|check| check.id).collect_vec();
        let mut coverage = vec![Remark::ChecksRan(checks.len() - unable.len(), checks.len())];
        if !unable.is_empty() {
            coverage.push(Remark::CannotRun(totals.source.clone(), unable));
        }
        coverage.extend(gaps.remarks());
        roots.push(root(totals, by_unit.get(&unit).map_or(&[], Vec::as_slice), coverage, gaps));
    }

    let members = facts.population.counted_members().collect()?;
    let all_gaps: Gaps = roots.iter().map(|root| root.gaps).sum();
    let mut coverage = Vec::new();
    let covered = counts(&members, checks.iter().map(|check| check.covers(sources)))?;
    for (check, mut sessions_covered) in checks.iter().zip(covered) {
        let unable = roots
            .iter()
            .map(|root| root.source.as_str())
            .dedup()
            .filter(|source| !check.runs_on(source, sources))
            .map_into()
            .collect_vec();
        let mut notes = vec![(!unable.is_empty()).then_some(Remark::NotRecordedBy(unable))];
        if is_about_turns(check) {
            // Where turns are audited, only the roots that have an audit are covered.
            sessions_covered -= count_rows(&members, has_audited_turns())?;
            sessions_covered +=
                roots.iter().filter(|root| root.gaps.audits.is_some_and(|(audited, _)| audited > 0)).count() as u64;
            notes.insert(0, all_gaps.of_audits());
        } else if is_about_validations(check) {
            notes.push(all_gaps.of_validations());
        }
        coverage.push(Coverage {
            check: check.id,
            area: check.area,
            sessions_covered,
            sessions: members.height() as u64,
            note: notes.into_iter().flatten().collect(),
        });
    }
    Ok((roots, coverage))
}

fn is_about_turns(check: &Check) -> bool {
    matches!(check.reach, Reach::Recording(Fact::LostTurns | Fact::ProviderRetries))
}

fn is_about_validations(check: &Check) -> bool {
    check.id.starts_with("validation_")
}

fn root(totals: &Totals, findings: &[&Finding], coverage: Vec<Remark>, gaps: Gaps) -> Root {
    let unresolved = findings.iter().filter(|finding| finding.state == "unresolved").count();
    let harness = findings.iter().filter(|finding| finding.area == Area::Harness).count();
    let outcome = match findings.len() {
        0 => Remark::NothingFound(gaps.malformed),
        all => Remark::Found { harness, process: all - harness, unresolved },
    };
    let some = |count: Option<u64>| count.filter(|count| *count > 0);
    let worked = [
        some(totals.succeeded_calls).map(|calls| Remark::CallsSucceeded(calls, totals.tool_calls.unwrap_or(0))),
        some(Some(totals.subtask_successes)).map(Remark::SubtasksFinished),
        some(totals.approvals).map(Remark::Approvals),
        some(totals.artifacts).map(Remark::ArtifactsVerified),
        totals.validation.clone().map(Remark::ValidationPassed),
    ];
    Root {
        source: totals.source.clone(),
        session_id: totals.session_id.clone(),
        name: totals.name.clone(),
        first_prompt: totals.first_prompt.clone(),
        run: totals.run.clone(),
        outcome,
        sessions: totals.members,
        start_time: totals.start_time.clone(),
        end_time: totals.end_time.clone(),
        cutoff: totals.end_time.clone(),
        in_progress: totals.in_progress,
        findings: findings.len(),
        unresolved,
        worked: worked.into_iter().flatten().collect(),
        coverage,
        gaps,
    }
}
