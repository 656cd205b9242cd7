//! swarm-tools' own rules: its columns, and the events that its scorers depend on.

use super::Producer;
use crate::analysis::providers::scores::SCORES;
use crate::analysis::stats::diagnosis::NeededEvent;
use crate::model::Fact;

pub const SWARM_TOOLS: Producer =
    Producer { columns: COLUMNS, needed_events: NEEDED_EVENTS, ..Producer::of("swarm-tools") };

const COLUMNS: &[&str] = &["violations", SCORES[0], SCORES[1], SCORES[2], SCORES[3], SCORES[4]];

const NEEDED_EVENTS: &[NeededEvent] = &[
    NeededEvent {
        kind: "decomposition_complete",
        columns: &["decompositions"],
        fact: Some(Fact::Decompositions),
        effect: "Time to First Spawn is always 0, and Spawn Efficiency only 0 or 1.",
        cause: Some(
            "swarm-tools had no emitter before 0.40, and until 0.42 it needed an argument that the wrapper never sent.",
        ),
    },
    NeededEvent {
        kind: "OUTCOME",
        columns: &["subtask_successes", "subtask_failures"],
        fact: Some(Fact::TaskReviews),
        effect: "Review Thoroughness is always 1.",
        cause: Some("The wrapper omits the required start_time, so a completion is refused before it is captured."),
    },
    NeededEvent {
        kind: "VIOLATION",
        columns: &["violations"],
        fact: Some(Fact::Violations),
        effect: "Zero violations is not evidence of discipline.",
        cause: Some(
            "The standard install lacks the tool hooks that record them, and since 0.49 a guard rejects the action first.",
        ),
    },
];
