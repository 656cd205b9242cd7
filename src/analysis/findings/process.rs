//! Checks on how the agents worked together.

use itertools::Itertools;
use polars::prelude::*;

use super::check::{Area, Check, Hit};
use super::collisions::collisions;
use super::facts::{CheckFrame, Facts, without_cost};
use super::phrase::{or_unknown, reason, who};
use crate::analysis::frame::{FrameExt, columns, is, is_kind, is_known, is_unknown};
use crate::error::Result;
use crate::model::Fact;
use crate::model::vocabulary::*;
use crate::wording::counted;

pub const CHECKS: &[Check] = &[
    Check::new(Area::Process, "edit_collision", Some(Fact::Conversation), 58, edit_collisions, describe_collision),
    Check::new(Area::Process, "rework", Some(Fact::TaskReviews), 25, rework, |hits| {
        format!(
            "Task {} was corrected after {} asked for changes{}",
            or_unknown(&hits[0].task_id),
            counted(hits.len(), "review"),
            reason(&hits[0])
        )
    }),
];

fn edit_collisions(facts: &Facts) -> Result<LazyFrame> {
    Ok(without_cost(collisions(facts)?).with_columns([col("paths").alias("instance"), lit(false).alias("recovered")]))
}

fn describe_collision(hits: &[Hit]) -> String {
    let workers = hits.iter().take(4).map(who).join(", ");
    format!("{} changed {} at overlapping times: {workers}.", counted(hits.len(), "worker"), or_unknown(&hits[0].paths))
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
