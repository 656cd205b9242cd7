//! Polly's own rules: the states of its tasks, mail, integrations, applies and artifacts.

use polars::prelude::*;

use super::Producer;
use crate::analysis::findings::check::{Area, Check, Describe, Find, Reach};
use crate::analysis::findings::facts::{CheckFrame, Facts};
use crate::analysis::findings::phrase::{or_unknown, reason, task};
use crate::analysis::frame::{FrameExt, all, is, is_known, is_not, is_one_of, is_unknown};
use crate::error::Result;
use crate::model::vocabulary::*;
use crate::wording::preview;

const SOURCE: &str = "polly";

pub const POLLY: Producer =
    Producer { checks: CHECKS, further_cases: FURTHER_CASES, audits_turns: true, ..Producer::of(SOURCE) };

const fn check(area: Area, id: &'static str, impact: u8, find: Find, describe: Describe) -> Check {
    Check { id, area, reach: Reach::Producer(SOURCE), impact, find, describe }
}

const CHECKS: &[Check] = &[
    check(
        Area::Harness,
        "sequence_gap",
        95,
        |facts| Ok(facts.of(SEQUENCE_GAP).unresolved(&["seq"])),
        |hits| format!("Transcript {} missing from the store.", or_unknown(&hits[0].detail)),
    ),
    check(Area::Harness, "result_undelivered", 75, undelivered_results, |hits| {
        format!("The work on {} completed, but its result never reached the coordinator.", task(&hits[0]))
    }),
    check(Area::Harness, "accepted_not_applied", 78, unapplied_work, |hits| {
        format!("The changes of {} were accepted, but never applied.", task(&hits[0]))
    }),
    check(Area::Harness, "apply_unresolved", 90, unresolved_applies, |hits| {
        let (id, status) = (or_unknown(&hits[0].call_id), or_unknown(&hits[0].status));
        format!("Apply {id} was left as {status}, so the workspace may hold part of it{}", reason(&hits[0]))
    }),
    check(
        Area::Harness,
        "artifact_missing",
        70,
        |facts| Ok(artifacts(facts, "missing")),
        |hits| format!("Artifact {} is referred to, but is not in the store.", or_unknown(&hits[0].call_id)),
    ),
    check(
        Area::Harness,
        "artifact_corrupt",
        72,
        |facts| Ok(artifacts(facts, "corrupt")),
        |hits| format!("Artifact {} is corrupt: {}.", or_unknown(&hits[0].call_id), or_unknown(&hits[0].detail)),
    ),
    check(
        Area::Harness,
        "artifact_inaccessible",
        65,
        |facts| Ok(artifacts(facts, "inaccessible")),
        |hits| {
            format!(
                "Artifact {} is whole, but the session that refers to it neither owns it nor has it published.",
                or_unknown(&hits[0].call_id)
            )
        },
    ),
    check(Area::Process, "mail_undelivered", 20, undelivered_mail, |hits| {
        let mail = &hits[0];
        let fate = match mail.action.as_deref() {
            Some("request") if mail.recovered => "was never delivered, although it was answered",
            Some("request") => "was never delivered or answered",
            _ => "was never delivered",
        };
        let class = or_unknown(&mail.action).replace('_', "-").replace("info", "note");
        format!("A {class} to {} {fate}{}", or_unknown(&mail.name), reason(mail))
    }),
    check(Area::Process, "unreviewed_work", 62, unreviewed_work, |hits| {
        format!("The work on {} required a review and had none; it is {}.", task(&hits[0]), or_unknown(&hits[0].status))
    }),
];

const FURTHER_CASES: &[Check] = &[check(Area::Process, "edit_collision", 58, conflicted_integrations, |hits| {
    let paths = hits[0].paths.as_ref().map(|paths| format!(" in {}", preview(&paths.replace('\n', ", "), 200)));
    format!("Integration {} had conflicts{}.", or_unknown(&hits[0].call_id), paths.unwrap_or_default())
})];

/// Tasks, each with the `seq` of each of the four facts about it.
fn tasks(facts: &Facts) -> LazyFrame {
    let milestones = [
        ("completed", TASK_COMPLETED),
        ("delivered", TASK_DELIVERED),
        ("accepted", TASK_ACCEPTED),
        ("applied", TASK_APPLIED),
    ];
    let at_rest = facts.of(TASK).filter(col("in_progress").not().and(is_not("status", "canceled")));
    milestones
        .into_iter()
        .fold(at_rest, |tasks, (name, kind)| tasks.with_last(name, facts.of(kind), &["row", "task_id"]))
}

fn undelivered_results(facts: &Facts) -> Result<LazyFrame> {
    let must_deliver = is_unknown("action").or(is("action", "delivered"));
    let waiting = all([is("status", "running"), must_deliver, is_known("completed"), is_unknown("delivered")]);
    Ok(tasks(facts).filter(waiting).unresolved(&["task_id"]))
}

/// A task that is `done` with no apply had nothing to change.
fn unapplied_work(facts: &Facts) -> Result<LazyFrame> {
    let waiting = all([is("action", "applied"), is_not("status", "done"), is_known("accepted"), is_unknown("applied")]);
    Ok(tasks(facts).filter(waiting).unresolved(&["task_id"]))
}

fn unresolved_applies(facts: &Facts) -> Result<LazyFrame> {
    let unresolved = is("status", "recovery_required").or(is("status", "applying").and(col("in_progress").not()));
    Ok(facts.of(APPLY).filter(unresolved).unresolved(&["call_id"]))
}

fn artifacts(facts: &Facts, status: &str) -> LazyFrame {
    facts.of_where(ARTIFACT, is("status", status)).unresolved(&["call_id"])
}

/// Notices about a task's end are left to `result_undelivered`.
fn undelivered_mail(facts: &Facts) -> Result<LazyFrame> {
    let is_notice = is_one_of("action", &[mail::TASK_NOTICE, mail::WORKFLOW_NOTICE, mail::HARNESS_NOTICE]);
    let replies = facts.of(MAIL_SENT).with_column(col("reply_to").alias("call_id"));
    let recipients = facts.population.members.clone().lazy().select([
        col("unit"),
        col("session_id").alias("peer_id"),
        col("in_progress"),
        col("name"),
    ]);
    let recipient = [col("in_progress").first().alias("may_yet_read"), col("name").first().alias("recipient")];
    Ok(facts
        .of_where(MAIL_SENT, is("status", status::QUEUED).and(is_notice.not()))
        .with_last("answered", replies, &["unit", "call_id"])
        .look_up(recipients, &["unit", "peer_id"], recipient)
        .with_column(coalesce(&[col("recipient"), col("peer_id")]).alias("name"))
        .filter(col("in_progress").or(col("may_yet_read").fill_null(lit(false))).not())
        .findings(&["call_id"], is_known("answered")))
}

fn unreviewed_work(facts: &Facts) -> Result<LazyFrame> {
    let skipped_review = all([is("status", "done"), is("action", "reviewed"), is_unknown("reviewed")]);
    Ok(tasks(facts)
        .with_last("reviewed", facts.of(REVIEW_COMPLETED), &["row", "task_id"])
        .filter(is_unknown("accepted").and(is("status", "awaiting_review").or(skipped_review)))
        .unresolved(&["task_id"]))
}

fn conflicted_integrations(facts: &Facts) -> Result<LazyFrame> {
    let conflicts = facts.of_where(INTEGRATION, is("status", "conflicted").or(is_known("paths")));
    Ok(conflicts.findings(&["call_id"], is_one_of("status", &["superseded", "applied"])))
}
