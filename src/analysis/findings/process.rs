//! Checks on how the agents worked together.

use itertools::Itertools;
use polars::prelude::*;

use super::check::{Area, Check, HIT_COLUMNS, Hit};
use super::collisions::collisions;
use super::facts::{CheckFrame, Facts, without_cost};
use super::harness::tasks;
use super::phrase::{or_unknown, reason, task, who};
use crate::analysis::frame::{FrameExt, all, columns, is, is_kind, is_known, is_one_of, is_unknown};
use crate::error::Result;
use crate::model::Fact;
use crate::model::vocabulary::*;
use crate::wording::{counted, preview};

pub const CHECKS: &[Check] = &[
    Check::new(Area::Process, "mail_undelivered", Some(Fact::MailDelivery), 20, undelivered_mail, |hits| {
        let mail = &hits[0];
        let fate = match mail.action.as_deref() {
            Some("request") if mail.recovered => "was never delivered, although it was answered",
            Some("request") => "was never delivered or answered",
            _ => "was never delivered",
        };
        let class = or_unknown(&mail.action).replace('_', "-").replace("info", "note");
        format!("A {class} to {} {fate}{}", or_unknown(&mail.name), reason(mail))
    }),
    Check::new(Area::Process, "edit_collision", Some(Fact::Conversation), 58, edit_collisions, describe_collision),
    Check::new(Area::Process, "unreviewed_work", Some(Fact::TaskStates), 62, unreviewed_work, |hits| {
        format!("The work on {} required a review and had none; it is {}.", task(&hits[0]), or_unknown(&hits[0].status))
    }),
    Check::new(Area::Process, "rework", Some(Fact::TaskReviews), 25, rework, |hits| {
        format!(
            "Task {} was corrected after {} asked for changes{}",
            or_unknown(&hits[0].task_id),
            counted(hits.len(), "review"),
            reason(&hits[0])
        )
    }),
];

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

fn edit_collisions(facts: &Facts) -> Result<LazyFrame> {
    let collisions =
        without_cost(collisions(facts)?).with_columns([col("paths").alias("instance"), lit(false).alias("recovered")]);
    let conflicts = facts
        .of_where(INTEGRATION, is("status", "conflicted").or(is_known("paths")))
        .findings(&["call_id"], is_one_of("status", &["superseded", "applied"]));
    let shared = columns(HIT_COLUMNS);
    Ok(concat([collisions.select(&shared), conflicts.select(&shared)], UnionArgs::default())?)
}

fn describe_collision(hits: &[Hit]) -> String {
    let first = &hits[0];
    if first.subtype.as_deref() == Some(INTEGRATION.subtype) {
        let paths = first
            .paths
            .as_ref()
            .map(|paths| format!(" in {}", preview(&paths.replace('\n', ", "), 200)))
            .unwrap_or_default();
        return format!("Integration {} had conflicts{paths}.", or_unknown(&first.call_id));
    }
    let workers = hits.iter().take(4).map(who).join(", ");
    format!("{} changed {} at overlapping times: {workers}.", counted(hits.len(), "worker"), or_unknown(&first.paths))
}

fn unreviewed_work(facts: &Facts) -> Result<LazyFrame> {
    let skipped_review = all([is("status", "done"), is("action", "reviewed"), is_unknown("reviewed")]);
    Ok(tasks(facts)
        .with_last("reviewed", facts.of(REVIEW_COMPLETED), &["row", "task_id"])
        .filter(is_unknown("accepted").and(is("status", "awaiting_review").or(skipped_review)))
        .unresolved(&["task_id"]))
}

/// A rejection that was followed by another run of the task, or by its success.
fn rework(facts: &Facts) -> Result<LazyFrame> {
    let rejections = facts.of_where(REVIEW_COMPLETED, is("status", status::NEEDS_CHANGES).and(is_known("task_id")));
    let is_success = is_kind(SUBTASK_SUCCESS).or(is_kind(REVIEW_COMPLETED).and(is("status", status::APPROVED)));
    let placing = columns(["unit", "row", "seq", "timestamp", "task_id", "event_type", "subtype", "status"]);
    let outcomes = facts.any_of(&[SUBTASK_SUCCESS, SUBTASK_RETRY, REVIEW_COMPLETED]).select(placing).collect()?.lazy();
    let sequels = outcomes.clone().filter(is_success.clone().or(is_kind(SUBTASK_RETRY)));
    let rejections = with_followed(rejections, sequels, "is_redone");
    let rejections = with_followed(rejections, outcomes.filter(is_success), "succeeded");
    Ok(rejections.filter(col("is_redone")).findings(&["task_id"], col("succeeded")))
}

/// Adds whether one of `sequels` of the same task came later. Only the last need be compared.
fn with_followed(events: LazyFrame, sequels: LazyFrame, name: &str) -> LazyFrame {
    let untimed = sequels.clone().filter(is_unknown("timestamp"));
    // Where either has no time, only the order within one session tells.
    let last_by_order = when(is_known("timestamp")).then(col("last_untimed")).otherwise(col("last_seq"));
    let is_followed = col("last_time").gt_eq(col("timestamp")).or(last_by_order.gt(col("seq")));
    events
        .look_up(sequels.clone(), &["unit", "task_id"], [col("timestamp").max().alias("last_time")])
        .with_last("last_seq", sequels, &["row", "task_id"])
        .with_last("last_untimed", untimed, &["row", "task_id"])
        .with_column(is_followed.fill_null(lit(false)).alias(name))
        .drop(cols(["last_time", "last_seq", "last_untimed"]))
}
