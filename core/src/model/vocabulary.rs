//! The event kinds and column values that sources and analysis agree on.

use std::fmt;

/// An `event_type` with its `subtype`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Kind {
    pub event_type: &'static str,
    pub subtype: &'static str,
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{}", self.event_type, self.subtype)
    }
}

macro_rules! kinds {
    ($($event_type:ident { $($name:ident = $subtype:literal),* $(,)? })*) => {$(
        pub const $event_type: &str = stringify!($event_type);
        $(pub const $name: Kind = Kind { event_type: $event_type, subtype: $subtype };)*
    )*};
}

kinds! {
    DECISION {
        STRATEGY_SELECTED = "strategy_selected",
        DECOMPOSITION_COMPLETE = "decomposition_complete",
        WORKER_SPAWNED = "worker_spawned",
        REVIEW_COMPLETED = "review_completed",
    }
    VIOLATION {}
    OUTCOME {
        SUBTASK_SUCCESS = "subtask_success",
        SUBTASK_FAILED = "subtask_failed",
        SUBTASK_RETRY = "subtask_retry",
    }
    COMPACTION { COMPACTED = "compacted" }
    MESSAGE {
        USER_MESSAGE = "user_message",
        ASSISTANT_MESSAGE = "assistant_message",
        REASONING = "reasoning",
        HARNESS_MESSAGE = "harness_message",
    }
    TOOL {
        TOOL_CALL = "tool_call",
        TOOL_RESULT = "tool_result",
        // A command or edit with no result of its own: it ran inside a script, or ended in the background.
        TOOL_STEP = "tool_step",
    }
    MAIL { MAIL_SENT = "message_sent", MAIL_DELIVERED = "message_delivered" }
    STATE {
        USAGE = "usage",
        SESSION_CREATED = "session_created",
        SESSION_UPDATED = "session_updated",
        SEQUENCE_GAP = "sequence_gap",
        MARKER = "marker",
        TURN = "turn",
        PROVIDER_RETRY = "provider_retry",
        CALL_DENIED = "call_denied",
        // What a simulated user did, which is none of the agent's work.
        USER_TOOL_CALL = "user_tool_call",
        USER_TOOL_RESULT = "user_tool_result",
        ARTIFACT = "artifact",
        EXECUTION = "execution",
        TASK = "task",
        TASK_COMPLETED = "task_completed",
        TASK_DELIVERED = "task_delivered",
        TASK_ACCEPTED = "task_accepted",
        TASK_APPLIED = "task_applied",
        INTEGRATION = "integration",
        APPLY = "apply",
        // What an attempt submitted, what its benchmark's tests printed and counted, and a scorer's reasons.
        PATCH = "patch",
        VERIFIER_OUTPUT = "verifier_output",
        VERIFIER_REPORT = "verifier_report",
        GRADE = "grade",
    }
}

/// False for the placeholders that producers write where they have no id.
pub fn is_real_id(id: &str) -> bool {
    !matches!(id, "" | "unknown" | "planning")
}

/// Values of `status`.
pub mod status {
    pub const OK: &str = "ok";
    pub const ERROR: &str = "error";
    pub const APPROVED: &str = "approved";
    pub const NEEDS_CHANGES: &str = "needs_changes";
    /// On `subtask_success`: the worker's type or task names a review.
    pub const NAMES_REVIEW: &str = "names_review";
    /// On an assistant message: it ends the turn.
    pub const FINAL: &str = "final";
    /// On a reply's events: the model was given them in its prompt, and did not write them.
    pub const GIVEN: &str = "given";
    /// On a script's call: any command that it runs is recorded as a step.
    pub const ITEMISED: &str = "itemised";
    /// On a call: it ends the session, or the result of its reply's last call answers it too.
    pub const NEEDS_NO_RESULT: &str = "needs_no_result";
    /// On a turn.
    pub const COMPLETED: &str = "completed";
    pub const FAILED: &str = "failed";
    /// On any event that tells that a turn was interrupted.
    pub const INTERRUPTED: &str = "interrupted";
    /// On a harness message: it passes on what a person asked for, which `detail` has the start of.
    pub const REQUEST: &str = "request";
    /// On a harness message: the model got it in the user's turn, and not as its instructions.
    pub const ASIDE: &str = "aside";
    /// On a marker: it stands for a message or a call in a shape that no reader knows.
    pub const UNREAD: &str = "unread";
    /// On a marker: the next request did not go on from those before. Its `text` has it, unless it held more than text.
    pub const RESTART: &str = "restart";
    /// On a message or a result: with it the harness rejected a reply as malformed.
    pub const FORMAT_ERROR: &str = "format_error";
    /// On usage: it is that of several requests together.
    pub const TOTAL: &str = "total";
    pub const QUEUED: &str = "queued";
    pub const ADMITTED: &str = "admitted";
}

/// Values of a session's `ending`.
pub mod ending {
    pub const COMPLETED: &str = "completed";
    pub const ERROR: &str = "error";
    pub const LIMIT: &str = "limit";
    pub const INTERRUPTED: &str = "interrupted";
    /// Nothing cut an attempt short, and yet it never submitted.
    pub const STOPPED: &str = "stopped";
}

/// Values of an attempt's `outcome`. It has the first that fits.
pub mod outcome {
    pub const SOLVED: &str = "solved";
    pub const UNVERIFIED: &str = "unverified";
    pub const ERROR: &str = "error";
    pub const LIMIT: &str = "limit";
    pub const STOPPED: &str = "stopped";
    pub const FAILED: &str = "failed";
    pub const ALL: [&str; 6] = [SOLVED, UNVERIFIED, ERROR, LIMIT, STOPPED, FAILED];
}

/// Values of `tier`, beside any other that a provider has.
pub mod tier {
    pub const FAST: &str = "fast";
    pub const PRIORITY: &str = "priority";
    pub const FLEX: &str = "flex";
    pub const BATCH: &str = "batch";
}

/// Values of `region`.
pub mod region {
    pub const US: &str = "us";
}

/// Values of `detail` on usage that is not simply that of a reply.
pub mod purpose {
    /// These three are requests of another model than the agent, with a context of their own.
    pub const GRADER: &str = "grader";
    pub const ADVISOR: &str = "advisor";
    pub const TOOL: &str = "made by a tool";
    pub const COMPACTION: &str = "compaction";
    /// The harness could not parse the reply, and kept it out of the conversation.
    pub const REJECTED_REPLY: &str = "rejected reply";
    /// It is of a try that failed, after which the harness started the attempt again.
    pub const FAILED_TRY: &str = "failed try";
    /// A reply took several requests, and this is not its last.
    pub const EARLIER_STEP: &str = "earlier step";
    /// What the source's total for all models has beyond the requests that it lists.
    pub const REST: &str = "the rest of the total";
    /// What the source's total for one model has beyond the requests that it lists.
    pub const REST_OF_MODEL: &str = "the rest of the model's total";
}

/// Values of `action` on tool events.
pub mod action {
    pub const SHELL: &str = "shell";
    pub const EDIT: &str = "edit";
    pub const SPAWN: &str = "spawn";
    /// A program that calls other tools.
    pub const SCRIPT: &str = "script";
}

/// Values of `action` on mail, beside a peer message's own `info` and `reply`.
pub mod mail {
    pub const REQUEST: &str = "request";
    pub const FOLLOW_UP: &str = "follow_up";
    pub const WORKFLOW_NOTICE: &str = "workflow_notice";
    pub const REJECTION: &str = "rejection";
    pub const TASK_NOTICE: &str = "task_notice";
    pub const HARNESS_NOTICE: &str = "harness_notice";
}

/// Values of `failure`.
pub mod failure {
    pub const NOT_RUN: &str = "not_run";
    pub const TIMEOUT: &str = "timeout";
    pub const INTERRUPTED: &str = "interrupted";
    /// On a call: it does not fit the tool that was declared.
    pub const INVALID: &str = "invalid";
    /// On an execution: it stopped short and waits to be resumed.
    pub const STALLED: &str = "stalled";
}

/// Values of `layer`: where a failure arose. A command that ran and exited non-zero has none.
pub mod layer {
    pub const PROVIDER: &str = "provider";
    pub const RETRY_POLICY: &str = "retry policy";
    pub const TOOL_TIMEOUT: &str = "tool timeout";
    pub const SANDBOX: &str = "sandbox";
    /// A script of the user's or the project's own, which the harness asks before a call.
    pub const HOOK: &str = "hook";
    pub const STORAGE: &str = "storage";
    pub const SCHEDULER: &str = "scheduler";
    pub const USER: &str = "user cancellation";
    pub const UNKNOWN: &str = "unknown";
}

/// The values of `kind` in `problems` that can mean a missing session or score.
pub mod problem {
    pub const UNREADABLE_FILE: &str = "unreadable_file";
    /// A file in a folder that is named like a capture, and was not recognised as one.
    pub const SKIPPED_FILE: &str = "skipped_file";
    pub const LFS_POINTER: &str = "lfs_pointer";
    /// A file that a record says it goes on in.
    pub const MISSING_FILE: &str = "missing_file";
    pub const UNKNOWN_MESSAGE: &str = "unknown_message";
    pub const BAD_REPORT: &str = "bad_report";
    pub const BAD_SCORE: &str = "bad_score";
}

/// Most events of a conversation are of one of these kinds.
pub const USUAL: [Kind; 6] = [ASSISTANT_MESSAGE, USER_MESSAGE, TOOL_CALL, TOOL_RESULT, SESSION_CREATED, REASONING];
