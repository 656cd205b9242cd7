//! Checks on the harness. A command that exits non-zero is never one of its faults: it may be a probe.

use polars::prelude::*;

use super::check::{Area, Check};
use super::facts::{CheckFrame, Facts, without_cost};
use super::phrase::{calls, costing, layer, or_unknown, reason};
use crate::analysis::frame::{FrameExt, all, is, is_kind, is_known, is_not, is_unknown, is_zero};
use crate::analysis::producers::has_audited_turns;
use crate::error::Result;
use crate::model::Fact;
use crate::model::vocabulary::*;
use crate::wording::{counted, preview};

pub const CHECKS: &[Check] = &[
    Check::new(Area::Harness, "unpaired_tool_call", Some(Fact::Conversation), 60, unpaired_calls, |hits| {
        format!("{} got no result, although the session went on.", calls(hits))
    }),
    Check::new(Area::Harness, "orphan_tool_result", Some(Fact::Conversation), 55, orphan_results, |hits| {
        format!(
            "{} came with no matching call in the session (id {}).",
            counted(hits.len(), "tool result"),
            or_unknown(&hits[0].call_id)
        )
    }),
    Check::new(Area::Harness, "duplicate_tool_result", Some(Fact::Conversation), 50, duplicate_results, |hits| {
        format!(
            "The {} call {} got {}.",
            or_unknown(&hits[0].tool),
            or_unknown(&hits[0].call_id),
            counted(hits.len(), "result")
        )
    }),
    Check::new(Area::Harness, "turn_not_completed", Some(Fact::LostTurns), 80, unfinished_turns, |hits| {
        let ending = format!("ended as {}{}", or_unknown(&hits[0].status), costing(hits, "after"));
        format!("{} {ending}{}{}", counted(hits.len(), "turn"), layer(&hits[0]), reason(&hits[0]))
    }),
    Check::new(Area::Harness, "provider_retries", Some(Fact::ProviderRetries), 30, provider_retries, |hits| {
        format!(
            "One turn waited for {}{}{}",
            counted(hits.len(), "provider retry"),
            costing(hits, "in all"),
            reason(&hits[0])
        )
    }),
    Check::new(
        Area::Harness,
        "tool_not_run",
        Some(Fact::Conversation),
        35,
        |facts| Ok(failed_calls(facts, failure::NOT_RUN, &["tool", "layer"])),
        |hits| {
            let asked = hits[0].command.as_ref().or(hits[0].paths.as_ref());
            let first = if hits.len() > 1 { "first " } else { "" };
            let asked = asked.map(|asked| format!(", {first}`{}`,", preview(asked, 200))).unwrap_or_default();
            format!("{}{asked} never ran{}{}", calls(hits), layer(&hits[0]), reason(&hits[0]))
        },
    ),
    Check::new(
        Area::Harness,
        "tool_timeout",
        Some(Fact::Conversation),
        45,
        |facts| Ok(failed_calls(facts, failure::TIMEOUT, &["tool", "command"])),
        |hits| {
            let command =
                hits[0].command.as_ref().map(|command| format!(": `{}`", preview(command, 200))).unwrap_or_default();
            format!("{} timed out{}{}{command}.", calls(hits), costing(hits, "costing"), layer(&hits[0]))
        },
    ),
    Check::new(Area::Harness, "execution_failed", None, 85, failed_executions, |hits| {
        let how = if hits[0].subtype.as_deref() == Some(EXECUTION.subtype) { "stalled" } else { "failed" };
        let what = hits[0]
            .peer_id
            .as_ref()
            .map_or_else(|| format!("task {}", or_unknown(&hits[0].task_id)), |worker| format!("worker {worker}"));
        format!("{} of {what} {how}{}{}", counted(hits.len(), "run"), layer(&hits[0]), reason(&hits[0]))
    }),
];

/// A call is only unpaired once the session has moved past it, and only if no unreadable record could be its result.
fn unpaired_calls(facts: &Facts) -> Result<LazyFrame> {
    let has_moved_on = col("last_reply").gt(col("reply")).or(follows("last_turn"));
    Ok(facts
        .of_where(TOOL_CALL, col("status").neq_missing(lit(status::NEEDS_NO_RESULT)))
        .with_last("result", facts.of(TOOL_RESULT), &["row", "call_id"])
        .with_last(
            "last_turn",
            facts.matching(is_kind(USER_MESSAGE).or(is_kind(TURN).and(is("status", status::COMPLETED)))),
            &["row"],
        )
        .look_up(replies(facts), &["row"], [col("reply").max().alias("last_reply")])
        .join_on(interrupted_replies(facts)?, &["row", "reply"], JoinType::Anti)
        .filter(all([is_unknown("result"), is_zero("problems"), has_moved_on]))
        .unresolved(&["tool"]))
}

/// The `row` and `reply` of each reply that a person stopped.
fn interrupted_replies(facts: &Facts) -> Result<LazyFrame> {
    let is_interruption =
        || is("layer", layer::USER).or(is_kind(HARNESS_MESSAGE).and(is("status", status::INTERRUPTED)));
    let events = facts
        .matching(is_kind(TOOL_CALL).or(is_kind(ASSISTANT_MESSAGE)).or(is_interruption()))
        .order_by(&["row", "seq"]);
    let latest_reply = col("reply").fill_null_with_strategy(FillNullStrategy::Forward(None)).over([col("row")])?;
    Ok(events.with_column(latest_reply).filter(is_interruption()).select([col("row"), col("reply")]))
}

/// A person who stops a turn or declines a call has not met a fault.
fn is_not_by_user() -> Expr {
    col("layer").neq_missing(lit(layer::USER))
}

fn replies(facts: &Facts) -> LazyFrame {
    facts.any_of(&[TOOL_CALL, ASSISTANT_MESSAGE, REASONING])
}

/// A capture with a result before its first prompt or call has only lost its beginning.
fn orphan_results(facts: &Facts) -> Result<LazyFrame> {
    let spoken = facts.any_of(&[USER_MESSAGE, TOOL_CALL]).order_by(&["row", "seq"]);
    let first = |name: &str| col(name).first().alias(format!("first_{name}"));
    // A reader holds a result back in case its call follows, so its `seq` can be later than its line.
    let is_above = col("file").eq(col("first_file")).and(col("line").lt(col("first_line")));
    Ok(facts
        .of_where(TOOL_RESULT, is_unknown("reply"))
        .look_up(spoken, &["row"], [first("seq"), first("file"), first("line")])
        .filter(is_zero("problems").and(col("first_seq").lt(col("seq"))).and(is_above.fill_null(lit(false)).not()))
        .unresolved(&["call_id"]))
}

/// A script can send output more than once by design, and two files of one session can each use an id.
fn duplicate_results(facts: &Facts) -> Result<LazyFrame> {
    let results = facts.of_where(TOOL_RESULT, is_known("reply").and(col("action").neq_missing(lit(action::SCRIPT))));
    let repeated = results
        .clone()
        .look_up(results, &["row", "call_id"], [len().alias("results")])
        .look_up(facts.of(TOOL_CALL), &["row", "call_id"], [len().alias("calls")])
        .filter(col("results").gt(col("calls").fill_null(lit(1))).and(is_zero("problems")));
    Ok(without_cost(repeated).unresolved(&["call_id"]))
}

/// Where turns are audited, one is recovered when the same input, retried, completes. Elsewhere a later reply is enough.
fn unfinished_turns(facts: &Facts) -> Result<LazyFrame> {
    let latest = [col("seq").max().alias("replied"), col("reply").max().alias("last_reply")];
    let has_replied = follows("replied").and(col("last_reply").neq_missing(col("reply")));
    Ok(facts
        .of_where(TURN, is_not("status", status::COMPLETED).and(is_not_by_user()))
        .with_last("completed", facts.of_where(TURN, is("status", status::COMPLETED)), &["row", "task_id"])
        .look_up(replies(facts), &["row"], latest)
        .findings(&["status", "layer"], when(has_audited_turns()).then(follows("completed")).otherwise(has_replied)))
}

fn provider_retries(facts: &Facts) -> Result<LazyFrame> {
    // The turn may have been lost, and is then recovered by a later reply as its retries are.
    let got_through = follows("replied").and(is_unknown("lost").or(col("replied").gt(col("lost"))));
    Ok(facts
        .of(PROVIDER_RETRY)
        .with_last("lost", facts.of_where(TURN, is("status", status::FAILED)), &["row", "call_id"])
        .with_last("replied", replies(facts), &["row"])
        .findings(&["call_id"], when(has_audited_turns()).then(is("status", status::COMPLETED)).otherwise(got_through)))
}

/// Recovered when the same tool later succeeds in that session.
fn failed_calls(facts: &Facts, failure: &str, fold: &[&str]) -> LazyFrame {
    let succeeded = facts.of_where(TOOL_RESULT, is("status", status::OK).and(is_unknown("failure")));
    let failed = facts.matching(is("failure", failure).and(is_not_by_user())).with_last(
        "succeeded",
        succeeded,
        &["row", "tool"],
    );
    // The wait before a refusal is the user's time to think, not a cost of the call.
    if failure == failure::NOT_RUN { without_cost(failed) } else { failed }.findings(fold, follows("succeeded"))
}

fn failed_executions(facts: &Facts) -> Result<LazyFrame> {
    let successes = facts.of(SUBTASK_SUCCESS);
    let later_in_session = col("succeeded_in").eq(col("row")).and(follows("succeeded"));
    let latest = [
        col("timestamp").max().alias("succeeded_at"),
        col("row").sort_by([col("seq")], Default::default()).last().alias("succeeded_in"),
        col("seq").max().alias("succeeded"),
    ];
    Ok(facts
        .matching(is_kind(SUBTASK_FAILED).or(is("failure", failure::STALLED)).and(is_not_by_user()))
        .look_up(successes, &["unit", "task_id"], latest)
        .findings(&["task_id", "peer_id", "subtype"], later_in_session.or(col("succeeded_at").gt(col("timestamp")))))
}

/// True where the `seq` in this column is later than the event's own.
fn follows(column: &str) -> Expr {
    col(column).gt(col("seq"))
}
