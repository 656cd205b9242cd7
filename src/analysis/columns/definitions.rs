//! The one definition of each column of `sessions`.
//!
//! The table, family totals, evidence, portable SQL and the docs' table all derive from this list. A question gets
//! only the columns that it names, so each says what it follows and which others it uses.
//!
//! A change to any value needs a new [`ANALYSIS_VERSION`], so that archives work it out again.

use super::column::Counted::{AnyWithStatus, Every, OfKinds, OfType, Where, WithStatus};
use super::column::Followed::{Flag, Float, Number, Text};
use super::column::{Counted, Followed, RollUp, SessionColumn, Value};
use super::observed::Observed;
use super::origins::SessionOrigins;
use crate::analysis::behaviour::aspects::Aspect::{
    self, Activity, Calls, Ending, Exchanges, FinalAnswer, Prompts, Spending, Submission, Usage, Verdict, Work,
};
use crate::analysis::behaviour::citations::Topic;
use crate::analysis::behaviour::prices::PRICE_TABLE;
use crate::model::vocabulary::*;
use crate::model::{Fact, identity};

/// Rises whenever the same events give another `sessions` table, or a part's summary has another form.
pub const ANALYSIS_VERSION: u32 = 5;

/// All that an archive's derived data depends on, beside its events.
pub fn analysis_key() -> String {
    let columns = identity(&column_names().collect::<Vec<_>>());
    format!("version {ANALYSIS_VERSION}, columns {columns:016x}, prices {PRICE_TABLE}")
}

/// True if the archive with this key has its costs from today's table of prices.
pub fn has_current_prices(key: &str) -> bool {
    key.rsplit_once("prices ").is_some_and(|(_, table)| table == PRICE_TABLE)
}

/// The columns of `sessions`, in order. A new one goes at the end, since CSV readers count positions.
#[rustfmt::skip]
pub const SESSION_COLUMNS: &[SessionColumn] = &[
    text("source", "The tool that captured it", RollUp::Shared, |session| Some(session.key().0)),
    text("session_id", "Its id, unique within the source", RollUp::FamilyId, |session| Some(session.key().1)),
    text("name", "Its title, or a worker's task", RollUp::Head, |session| {
        session.label(|fragment| &fragment.name).or_else(|| session.most_trusted().key_in_id())
    }),
    text("parent_id", "The session that spawned it", RollUp::Head, |session| session.parent_id()),
    column("family_id", "The session that its family is named after", Value::FamilyId, RollUp::Shared)
        .uses(&["coordinator_decisions"]),
    column("session_type", "coordinator, worker, solo, reviewer or other", Value::SessionType, RollUp::Recomputed),
    column("start_time", "The time of its earliest event", Value::EarliestEvent, RollUp::Least),
    column("end_time", "The time of its latest event", Value::LatestEvent, RollUp::Greatest),
    column("duration_ms", "From the start to the end", Value::Duration, RollUp::Recomputed),
    count("events", "Events of any type", Every),
    count("worker_spawns", "Workers started", OfKinds(&[WORKER_SPAWNED])),
    count("reviews", "Reviews finished, of any status", OfKinds(&[REVIEW_COMPLETED])).needs(Fact::Reviews),
    count("violations", "Breaches of the coordinator's protocol", OfType(VIOLATION)).needs(Fact::Violations),
    count("tool_calls", "Calls of tools", OfKinds(&[TOOL_CALL])).needs(Fact::Conversation),
    count("tool_results", "Results of tools", OfKinds(&[TOOL_RESULT])).needs(Fact::Results),
    count("tool_errors", "Results that the source calls errors", WithStatus(TOOL_RESULT, status::ERROR))
        .needs(Fact::ErrorFlags),
    tokens("input_tokens", "Tokens sent, cached ones included"),
    tokens("output_tokens", "Tokens written, as the source reports them"),
    number("problems", "Its rows in `problems`", RollUp::Sum, |session| Some(session.problems().count() as i64)),
    tokens("cache_read_tokens", "Input tokens read from the cache"),
    tokens("cache_write_tokens", "Input tokens written to the cache"),
    tokens("reasoning_tokens", "Tokens of private reasoning"),
    count("messages", "Messages of the user, the model and the harness", OfKinds(MESSAGES)).needs(Fact::Conversation),
    count("coordinator_decisions", "Decompositions, spawns and choices of strategy", OfKinds(COORDINATING)),
    count("decompositions", "Plans that split the work", OfKinds(&[DECOMPOSITION_COMPLETE]))
        .needs(Fact::Decompositions),
    count("subtask_successes", "Subtasks that succeeded", OfKinds(&[SUBTASK_SUCCESS])),
    count("subtask_failures", "Subtasks that failed", OfKinds(&[SUBTASK_FAILED])),
    count("subtask_retries", "Further runs of a subtask", OfKinds(&[SUBTASK_RETRY])).needs(Fact::TaskReviews),
    count("inferred_reviews", "Finished workers whose type or task names a review", NAMES_REVIEW),
    column("split_events", "Reviews and outcomes of tasks spawned elsewhere", Value::SplitEvents, RollUp::Sum)
        .uses(OF_FAMILY),
    number("invalid_lines", "Lines that `requireValid` objects to", RollUp::Sum, |session| session.invalid_lines())
        .about_storage(),
    flag("is_child", "Its source marks it as a worker", RollUp::Head, |session| session.most_trusted().is_child),
    flag("housekeeping", "The harness ran it for its own ends", RollUp::All, |session| {
        session.most_trusted().housekeeping
    }),
    flag("in_progress", "It was read in the middle of a turn", RollUp::Head, |session| {
        session.most_trusted().in_progress
    }),
    text("test_reason", "Why it looks like the residue of a test suite", RollUp::FirstKnown, |session| {
        session.label(|fragment| &fragment.extras.test_reason)
    }),
    text("project", "The folder that it worked in", RollUp::FirstKnown, |session| {
        session.label(|fragment| &fragment.extras.project)
    }),
    column("model", "The model under test, else the one that wrote most tokens", Value::MainModel, RollUp::FirstKnown),
    text("epic_id", "The first epic that it names", RollUp::FirstKnown, |session| {
        session.label(|fragment| &fragment.epic_id)
    }),
    text("spawn_call_id", "The parent's call that started it", RollUp::Head, |session| {
        session.label(|fragment| &fragment.extras.spawn_call_id)
    }).about_storage(),
    column("last_activity", "What `--latest` orders by", Value::LastActivity, RollUp::Head),
    number("snapshot_rank", "Higher in the newer of two snapshots", RollUp::Head, |session| {
        session.most_trusted().snapshot_rank
    }).about_storage(),
    text("file", "Its main origin", RollUp::Head, |session| Some(&session.most_trusted().origin)).about_storage(),
    count("failed_commands", "Shell commands that ran and failed", FAILED_COMMANDS).needs(Fact::ExitCodes)
        .uses(&["commands"]),
    count("failed_calls", "Calls where the tool itself failed or was refused", FAILED_CALLS).needs(Fact::ErrorFlags),
    tokens("generated_tokens", "Tokens written, reasoning included"),
    column("agent", "The harness", Value::Agent, RollUp::Head),
    text("agent_version", "Its version", RollUp::FirstKnown, |session| {
        session.detail(|details| details.given.agent_version.as_deref())
    }),
    text("run", "The job, log or results file that it belongs to", RollUp::FirstKnown, |session| {
        session.detail(|details| details.run.as_deref())
    }).needs(Fact::Attempts),
    text("task", "The problem, named alike across attempts and runs", RollUp::Head, |session| {
        session.of_attempt(|details| details.task.as_deref())
    }).needs(Fact::Attempts),
    column("attempt", "Which of its run's tries at the task it is, from 1", Value::Attempt, RollUp::Head)
        .needs(Fact::Attempts),
    column("score", "The benchmark's own number", Value::Float(|session| session.of_attempt(|it| it.score)), RollUp::Head)
        .needs(Fact::Attempts),
    column("success", "Its own flag, or else that its score is 1 on a scale from 0 to 1", Value::MaybeFlag(|session| {
        session.of_attempt(|details| details.success)
    }), RollUp::Head).needs(Fact::Attempts),
    flag("unscored_as_zero", "It has no score, and its harness counts that as 0", RollUp::Head, |session| {
        session.detail(|it| it.score).is_none() && session.of_attempt(|it| Some(it.unscored_as_zero)) == Some(true)
    }),
    followed("ending", "completed, error, limit, interrupted, or stopped without submitting", RollUp::Head, Text(|it| it.ending()))
        .cites(&[Topic::Ending]).follows(&[Ending, Submission]),
    followed("cost_usd", "What its requests cost, in US dollars. Null if any is unpriced",
        RollUp::SumUnless("unpriced_requests"), Float(|it| it.cost.whole())).cites(&[Topic::Request])
        .follows(COST).uses(OF_FAMILY),
    followed("cost_basis", "`recorded`, or `estimated` if any of it is", RollUp::Least, Text(|it| it.cost.basis))
        .follows(COST).uses(OF_FAMILY),
    followed("unpriced_models", "The models that it used and that have no price", RollUp::StoredIn("family_unpriced_models"),
        Text(|it| it.cost.unpriced_models.as_deref())).follows(COST).uses(OF_FAMILY),
    conversational("first_prompt", "The start of the first thing that it was asked", RollUp::Head, Text(|it| {
        it.conversation.first_prompt.as_deref()
    })).cites(&[Topic::FirstPrompt]).follows(&[Prompts]),
    conversational("user_turns", "Prompts of a person or a task", RollUp::Head, Number(|it| Some(it.conversation.prompts.into())))
        .cites(&[Topic::Prompt]).follows(&[Prompts]),
    conversational("assistant_turns", "Replies of the model", RollUp::Sum, Number(|it| Some(it.own.replies.into())))
        .cites(&[Topic::Reply]),
    count("interruptions", "Turns that were interrupted", INTERRUPTIONS).needs(Fact::Conversation),
    count("compactions", "Times that the context was compacted", OfType(COMPACTION)).uses(&["messages"]),
    of_results("edits", "Calls and commands that changed files", RollUp::Sum, Number(|it| Some(it.seen_edits()?.edits)))
        .cites(&[Topic::Edit]).follows(&[Work, Verdict]),
    of_results("files_edited", "The distinct paths that those changed", RollUp::StoredIn("family_files_edited"), Number(|it| {
        it.seen_edits()?.files_edited()
    })).cites(&[Topic::Edit]).follows(&[Work, Verdict]),
    conversational("commands", "Shell commands", RollUp::Sum, Number(|it| it.conversation.work.commands()))
        .cites(&[Topic::Command]).follows(&[Work]),
    of_results("validations", "Commands that ran a test, a build or a lint", RollUp::Sum, Number(|it| {
        it.conversation.work.validations()
    })).cites(&[Topic::Validation]).follows(&[Work]),
    of_results("last_validation", "passed, failed, or stale if edits followed it", RollUp::StoredIn("family_last_validation"),
        Text(|it| it.conversation.work.last_validation_word())).cites(&[Topic::LastValidation]).follows(&[Work]),
    of_results("longest_loop", "The most calls in a row with one tool, arguments and result", RollUp::Greatest, Number(|it| {
        Some(it.conversation.exchanges.longest_loop)
    })).cites(&[Topic::Loop]).follows(&[Exchanges]),
    conversational("peak_context_tokens", "The input of its largest request", RollUp::Greatest, Number(|it| {
        it.conversation.spending.largest_request
    })).cites(&[Topic::LargestRequest]).follows(&[Spending]),
    followed("active_ms", "Its time without the gaps of over five minutes", RollUp::StoredIn("family_active_ms"),
        Number(|it| it.own.activity.millis())).follows(&[Activity]),
    column("task_attempts", "The selected sessions with its task", Value::TaskAttempts, RollUp::Recomputed)
        .needs(Fact::Attempts),
    column("task_success_rate", "The share of those that succeeded", Value::TaskSuccessRate, RollUp::Recomputed)
        .needs(Fact::Attempts).uses(&["unscored_as_zero"]),
    conversational("conversation_hash", "Equal where all that was said is, apart from ids and times", RollUp::Head, Number(|it| {
        it.conversation.exchanges.hash
    })).about_storage().follows(&[Exchanges]),
    conversational("family_files_edited", "Its family's `files_edited`", RollUp::Head, Number(|it| it.family().files_edited))
        .about_storage().follows(&[Work, Verdict]).uses(OF_FAMILY),
    conversational("family_last_validation", "Its family's `last_validation`", RollUp::Head, Text(|it| it.family().last_validation))
        .about_storage().follows(&[Work]).uses(OF_FAMILY),
    followed("family_active_ms", "Its family's `active_ms`", RollUp::Head, Number(|it| it.family().active_ms))
        .about_storage().follows(&[Activity]).uses(OF_FAMILY),
    followed("priced_cost_usd", "What those of its requests cost that are priced", RollUp::Sum, Float(|it| it.cost.priced))
        .cites(&[Topic::Request]).follows(COST).uses(OF_FAMILY),
    followed("unpriced_requests", "Requests that have no price, or no count of tokens", RollUp::Sum, Number(|it| {
        it.cost.unpriced_requests
    })).follows(COST).uses(OF_FAMILY),
    followed("usage_by_model", "One session's tokens and cost by model, as JSON. Null if all are its `model`'s",
        RollUp::Head, Text(|it| it.cost.usage_by_model.as_deref())).about_storage().follows(COST).uses(OF_FAMILY),
    followed("family_unpriced_models", "Its family's `unpriced_models`", RollUp::Head, Text(|it| {
        it.family().unpriced_models.as_deref()
    })).about_storage().follows(COST).uses(OF_FAMILY),
    of_attempt("submitted", "It ended by its harness's own act of submitting", Flag(|it| it.submitted()))
        .cites(&[Topic::Submission]).follows(&[Submission]),
    count("format_errors", "Replies that the harness rejected as malformed", AnyWithStatus(status::FORMAT_ERROR))
        .needs(Fact::RejectedReplies),
    conversational("invalid_calls", "Calls whose arguments do not parse, or do not fit the declared tool", RollUp::Sum,
        Number(|it| Some(it.conversation.calls.invalid.into()))).cites(&[Topic::InvalidCall]).follows(&[Calls]),
    conversational("max_calls_per_turn", "The most calls in one reply", RollUp::Greatest, Number(|it| {
        Some(it.conversation.calls.most_in_a_reply.into())
    })).cites(&[Topic::MostCalls]).follows(&[Calls]),
    of_verifier("verifier_ran", "The benchmark's own tests ran", Flag(|it| it.verifier_ran())),
    of_verifier("tests_passed", "Those of them that passed", Number(|it| Some(it.tests()?[0]))),
    of_verifier("tests_failed", "Those that failed", Number(|it| Some(it.tests()?[1]))),
    of_patch("patch_files", "The files in the patch that it submitted", |it| Some(it.conversation.verdict.patch?.files)),
    of_patch("patch_lines", "The lines that the patch adds or removes", |it| Some(it.conversation.verdict.patch?.lines)),
    of_patch("patch_test_files", "The patch's files that are tests", |it| Some(it.conversation.verdict.patch?.test_files)),
    column("outcome", "solved, unverified, error, limit, stopped or failed", Value::Outcome, RollUp::Recomputed)
        .needs(Fact::Attempts).cites(&[Topic::Ending, Topic::Submission, Topic::Verifier]),
    conversational("final_answer", "The start of the last reply", RollUp::Head, Text(|it| it.conversation.final_answer.as_deref()))
        .cites(&[Topic::FinalAnswer]).follows(&[FinalAnswer]),
];

/// A cost depends on the main model, and on the totals that the rest of the family records.
const COST: &[Aspect] = &[Spending, Usage];
const OF_FAMILY: &[&str] = &["family_id"];
const MESSAGES: &[Kind] = &[USER_MESSAGE, ASSISTANT_MESSAGE, HARNESS_MESSAGE];
const COORDINATING: &[Kind] = &[DECOMPOSITION_COMPLETE, WORKER_SPAWNED, STRATEGY_SELECTED];
const NAMES_REVIEW: Counted = WithStatus(SUBTASK_SUCCESS, status::NAMES_REVIEW);
/// Some sources say that a command failed, and not with what code.
const FAILED_COMMANDS: Counted = Where(
    "event_type = 'TOOL' AND action = 'shell' AND layer IS NULL AND found_nothing IS NULL \
           AND coalesce(exit_code <> 0, status = 'error')",
);
/// A script that a step makes fail is one failed call, so steps do not count.
const FAILED_CALLS: Counted = Where(
    "subtype = 'call_denied' OR subtype = 'tool_result' \
     AND (layer IS NOT NULL OR status = 'error' AND coalesce(action, '') <> 'shell')",
);

const INTERRUPTIONS: Counted = Where(
    "subtype IN ('harness_message', 'marker', 'usage', 'turn') AND status = 'interrupted' \
     OR subtype = 'turn' AND layer = 'user cancellation'",
);

/// `reviews` under `--infer-reviews`, for sources that do not tie a review to a worker's task.
pub const REVIEWS_WITH_INFERRED: &str = "coalesce(reviews, 0) + inferred_reviews";

pub fn column_names() -> impl Iterator<Item = &'static str> + Clone {
    SESSION_COLUMNS.iter().map(|column| column.name)
}

pub fn column_named_exactly(name: &str) -> Option<&'static SessionColumn> {
    SESSION_COLUMNS.iter().find(|column| column.name == name)
}

/// The columns that count events, each with what it counts.
pub fn counting_columns() -> impl Iterator<Item = (&'static SessionColumn, Counted)> {
    SESSION_COLUMNS.iter().filter_map(|column| Some((column, column.counted()?)))
}

type Name = &'static str;
type Meaning = &'static str;

const fn column(name: Name, meaning: Meaning, value: Value, family: RollUp) -> SessionColumn {
    SessionColumn::new(name, meaning, value, family)
}

const fn count(name: Name, meaning: Meaning, counted: Counted) -> SessionColumn {
    column(name, meaning, Value::Count(counted), RollUp::Sum)
}

const fn followed(name: Name, meaning: Meaning, family: RollUp, value: Followed) -> SessionColumn {
    column(name, meaning, Value::Followed(value), family)
}

/// A column that comes from following a session's events, and is null unless they are a conversation.
const fn conversational(name: Name, meaning: Meaning, family: RollUp, value: Followed) -> SessionColumn {
    followed(name, meaning, family, value).needs(Fact::Conversation)
}

/// A column that takes knowing what the calls returned.
const fn of_results(name: Name, meaning: Meaning, family: RollUp, value: Followed) -> SessionColumn {
    followed(name, meaning, family, value).needs(Fact::Results)
}

const fn of_attempt(name: Name, meaning: Meaning, value: Followed) -> SessionColumn {
    followed(name, meaning, RollUp::Head, value).needs(Fact::Attempts)
}

const fn of_verifier(name: Name, meaning: Meaning, value: Followed) -> SessionColumn {
    of_attempt(name, meaning, value).cites(&[Topic::Verifier]).follows(&[Verdict])
}

const fn of_patch(name: Name, meaning: Meaning, value: fn(&Observed) -> Option<i64>) -> SessionColumn {
    of_attempt(name, meaning, Number(value)).cites(&[Topic::Patch]).follows(&[Verdict])
}

const fn tokens(name: Name, meaning: Meaning) -> SessionColumn {
    column(name, meaning, Value::Tokens, RollUp::Sum)
}

const fn text(
    name: Name,
    meaning: Meaning,
    family: RollUp,
    value: for<'a> fn(&SessionOrigins<'a>) -> Option<&'a str>,
) -> SessionColumn {
    column(name, meaning, Value::Text(value), family)
}

const fn number(
    name: Name,
    meaning: Meaning,
    family: RollUp,
    value: fn(&SessionOrigins) -> Option<i64>,
) -> SessionColumn {
    column(name, meaning, Value::Number(value), family)
}

const fn flag(name: Name, meaning: Meaning, family: RollUp, value: fn(&SessionOrigins) -> bool) -> SessionColumn {
    column(name, meaning, Value::Flag(value), family)
}
