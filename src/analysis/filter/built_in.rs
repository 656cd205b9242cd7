//! The one definition of each built-in rule, and of the profiles made of them.
//!
//! The flag, the profile key, the cascade, `explain`, sweeps and portable SQL all derive from this list.

use serde::Serialize;

use super::thinning::{DISPLACED_BY, DUPLICATE_OF, NEAR_DUPLICATE_OF};

pub const IS_COORDINATOR: &str = "isCoordinatorSession";
pub const MIN_EVENTS: &str = "minEvents";
pub const REQUIRE_SPAWN: &str = "requireWorkerSpawn";
pub const EXCLUDE_OVERLAP: &str = "excludeOverlap";
/// The rule that a dataset adds for its `--max-tokens`.
pub const MAX_TOKENS: &str = "maxTokens";
pub const REQUIRE_VALID: &str = "requireValid";
const EXCLUDE_DUPLICATES: &str = "excludeDuplicates";
pub const EXCLUDE_NEAR_DUPLICATES: &str = "excludeNearDuplicates";
/// How alike near duplicates are, unless the user says.
pub const USUAL_SHARE: f64 = 0.8;
pub const MAX_PER_TASK: &str = "maxPerTask";
pub const REQUIRE_REVIEW: &str = "requireReview";

/// The built-in rules, in the order of the cascade. The last three come after the user's own.
pub const BUILT_IN_RULES: &[BuiltInRule] = &[
    BuiltInRule {
        name: IS_COORDINATOR,
        flag: "exclude-worker-only",
        help: "Drop those that made no coordinating decision (isCoordinatorSession)",
        column: "coordinator_decisions",
        test: Test::AtLeastOne,
        shortfall: "not a coordinator",
    },
    BuiltInRule {
        name: MIN_EVENTS,
        flag: "min-events",
        help: "Drop those with fewer events; 0 turns the rule off",
        column: "events",
        test: Test::AtLeastThreshold,
        shortfall: "too few events",
    },
    BuiltInRule {
        name: REQUIRE_SPAWN,
        flag: "require-worker-spawn",
        help: "Drop those that spawned no worker",
        column: "worker_spawns",
        test: Test::AtLeastOne,
        shortfall: "no worker spawn",
    },
    BuiltInRule {
        name: REQUIRE_REVIEW,
        flag: "require-review",
        help: "Drop those with no review",
        column: "reviews",
        test: Test::AtLeastOne,
        shortfall: "no review",
    },
    BuiltInRule {
        name: "excludeTests",
        flag: "exclude-tests",
        help: "Drop the residue of a test suite",
        column: "test_reason",
        test: Test::IsNull,
        shortfall: "test residue",
    },
    BuiltInRule {
        name: REQUIRE_VALID,
        flag: "require-valid",
        help: "Drop those with a malformed line, or one that the source's own loader rejects",
        column: "invalid_lines",
        test: Test::IsZero,
        shortfall: "a line that the upstream loader rejects",
    },
    BuiltInRule {
        name: EXCLUDE_DUPLICATES,
        flag: "exclude-duplicates",
        help: "Of those left that have the same conversation, keep one",
        column: DUPLICATE_OF,
        test: Test::IsNoDuplicate,
        shortfall: "a duplicate",
    },
    BuiltInRule {
        name: EXCLUDE_NEAR_DUPLICATES,
        flag: "exclude-near-duplicates",
        help: "Of those left that did nearly the same at one task, or have no task and nearly the same prompt, keep one. \
               SHARE is how alike they must be [default: 0.8]; 0 turns the rule off",
        column: NEAR_DUPLICATE_OF,
        test: Test::IsNoNearDuplicate,
        shortfall: "a near duplicate",
    },
    BuiltInRule {
        name: MAX_PER_TASK,
        flag: "max-per-task",
        help: "Of those left, keep at most N for each task, chosen by --prefer and --seed; 0 turns the rule off",
        column: DISPLACED_BY,
        test: Test::IsWithinCap,
        shortfall: "past its task's cap",
    },
];

/// A rule that a flag or a profile's key turns on.
#[derive(Debug)]
pub struct BuiltInRule {
    pub(crate) name: &'static str,
    flag: &'static str,
    help: &'static str,
    /// The column of `sessions` that it observes.
    pub(crate) column: &'static str,
    pub(crate) test: Test,
    /// What a session that fails it is like, as in "20 with no worker spawn".
    pub(crate) shortfall: &'static str,
}

/// What a rule asks of its column.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Test {
    /// The user sets the number.
    AtLeastThreshold,
    AtLeastOne,
    IsNull,
    IsZero,
    IsNoDuplicate,
    /// The user may set how alike they are.
    IsNoNearDuplicate,
    /// The user sets the cap.
    IsWithinCap,
}

/// How a built-in rule is set.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Setting {
    /// On or off.
    Switch(bool),
    /// The least that passes, or a cap. Zero turns the rule off.
    Threshold(u32),
    /// A similarity from 0 to 1, for a rule that is otherwise a switch. Zero turns the rule off.
    Share(f64),
}

impl Setting {
    pub(crate) fn is_on(self) -> bool {
        !matches!(self, Self::Switch(false) | Self::Threshold(0) | Self::Share(0.0))
    }
}

impl BuiltInRule {
    /// Its name in the cascade, and its key in a profile.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Its command-line flag, without the dashes.
    pub fn flag(&self) -> &'static str {
        self.flag
    }

    /// What it drops.
    pub fn help(&self) -> &'static str {
        self.help
    }

    /// True if it takes a [`Setting::Threshold`], and false if a [`Setting::Switch`].
    pub fn has_threshold(&self) -> bool {
        matches!(self.test, Test::AtLeastThreshold | Test::IsWithinCap)
    }

    /// True if it takes a [`Setting::Share`] as well as a switch.
    pub fn has_share(&self) -> bool {
        self.test == Test::IsNoNearDuplicate
    }

    pub(crate) fn thins(&self) -> bool {
        matches!(self.test, Test::IsNoDuplicate | Test::IsNoNearDuplicate | Test::IsWithinCap)
    }

    pub(crate) fn off(&self) -> Setting {
        if self.has_threshold() { Setting::Threshold(0) } else { Setting::Switch(false) }
    }
}

/// A built-in filter with a name.
#[derive(Debug)]
pub struct Profile {
    pub(crate) name: &'static str,
    pub(crate) description: &'static str,
    /// The rules that it does not list are off.
    pub(crate) settings: &'static [(&'static str, Setting)],
    /// Its conditions, by name.
    pub(crate) rules: &'static [(&'static str, &'static str)],
}

const THREE_EVENTS: (&str, Setting) = (MIN_EVENTS, Setting::Threshold(3));
const COORDINATES: (&str, Setting) = (IS_COORDINATOR, Setting::Switch(true));
const SPAWNS: (&str, Setting) = (REQUIRE_SPAWN, Setting::Switch(true));
const REVIEWS: (&str, Setting) = (REQUIRE_REVIEW, Setting::Switch(true));

const NO_DUPLICATES: (&str, Setting) = (EXCLUDE_DUPLICATES, Setting::Switch(true));

// `docs/filter.md` has the reasons for these.
pub const CLEAN: &str = "clean";
const NOT_HOUSEKEEPING: (&str, &str) = ("notHousekeeping", "NOT housekeeping");
const DID_WORK: (&str, &str) =
    ("didWork", "tool_calls > 0 OR assistant_turns > 1 OR run IS NOT NULL AND assistant_turns > 0");
const ENDED_WELL: (&str, &str) =
    ("endedWell", "coalesce(ending, '') NOT IN ('error', 'limit') AND submitted IS NOT FALSE");
const NO_LONG_LOOP: (&str, &str) = ("noLongLoop", "coalesce(longest_loop, 0) < 4");

/// The built-in profiles. The first is the default.
pub const PROFILES: &[Profile] = &[
    Profile {
        name: "full-cycle",
        description: "3 or more events, a worker spawn and a review",
        settings: &[THREE_EVENTS, SPAWNS, REVIEWS],
        rules: &[],
    },
    Profile {
        name: "spawning",
        description: "3 or more events and a worker spawn",
        settings: &[THREE_EVENTS, SPAWNS],
        rules: &[],
    },
    Profile {
        name: "reviewing",
        description: "3 or more events and a review",
        settings: &[THREE_EVENTS, REVIEWS],
        rules: &[],
    },
    Profile {
        name: "coordinator",
        description: "a coordinator with 3 or more events",
        settings: &[COORDINATES, THREE_EVENTS],
        rules: &[],
    },
    Profile { name: "lenient", description: "3 or more events", settings: &[THREE_EVENTS], rules: &[] },
    Profile { name: "all", description: "every session", settings: &[], rules: &[] },
    Profile {
        name: CLEAN,
        description: "did some work, ended well, no long loop, no duplicates",
        settings: &[NO_DUPLICATES],
        rules: &[NOT_HOUSEKEEPING, DID_WORK, ENDED_WELL, NO_LONG_LOOP],
    },
    Profile {
        name: "solved",
        description: "clean, and a success",
        settings: &[NO_DUPLICATES],
        rules: &[NOT_HOUSEKEEPING, DID_WORK, ENDED_WELL, NO_LONG_LOOP, ("succeeded", "success")],
    },
];

impl Profile {
    /// What [`Filter::profile`](crate::Filter::profile) takes.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What it keeps.
    pub fn description(&self) -> &'static str {
        self.description
    }
}

pub fn rule_names() -> impl Iterator<Item = &'static str> {
    BUILT_IN_RULES.iter().map(|rule| rule.name)
}
