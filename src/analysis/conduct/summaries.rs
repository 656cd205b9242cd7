//! The lines with which test runners, compilers and linters sum up. They decide when the exit code is hidden.

use std::sync::LazyLock;

use regex::Regex;

use super::outcome::Outcome;
use crate::wording::without_colours;

/// Each is matched from the start of a line.
const TESTS_FAILED: &[&str] = &[
    r"=* ?(\d+ \w+, )*[1-9]\d* (failed|errors?)(, \d+ \w+)* in [\d.]+ ?s", // pytest
    r"FAILED (\((failures|errors)=|\S+::)",                                // unittest, pytest
    r"test result: FAILED\.|error: test failed",                           // cargo
    r"FAIL(\t\S+|$)|\s*--- FAIL: ",                                        // go
    r"\s*(Tests:?|Test (Files|Suites:)) +[1-9]\d* failed",                 // jest, vitest
    r"\s*[1-9]\d* (failing|failed|fail)$",                                 // mocha, playwright, bun
    r"(#|ℹ) fail [1-9]",                                                   // node
    r"(\d+ \w+, )+[1-9]\d* (failures?|errors)\b",                          // rspec, mix, minitest
    r"(\*\* )?TEST FAILED|Failed! +- Failed:|FAILURES!",                   // xcode, dotnet, phpunit
    r"\d+% tests passed, [1-9]\d* tests failed",                           // ctest
    r"DO \*NOT\* COMMIT!",                                                 // sympy
];

const OTHERS_FAILED: &[&str] = &[
    r"error: could not compile|== Compilation error in file ", // cargo, mix
    r"\S+(\(\d+,\d+\):|:\d+:\d+ -) error TS\d+|Found [1-9]\d* errors?( in |\.$)", // tsc, mypy, ruff
    r"✖ \d+ problems? \([1-9]",                                // eslint
    r"g?make(\[\d+\])?: \*\*\* .*Error \d+$",
    r"(\[\w+\] |\*\* )?(BUILD|Build) (FAILED|FAILURE)", // gradle, maven, xcode, dotnet
];

const PASSED: &[&str] = &[
    r"=* ?\d+ passed(, \d+ \w+)* in [\d.]+ ?s",
    r"OK( \(.*\))?$",
    r"test result: ok\.",
    r"ok +\t\S+",
    r"\s*(Tests:?|Test Files) +\d+ passed",
    r"\s*\d+ (passing|passed) \(",
    r"(#|ℹ) fail 0|\s*0 fail$",
    r"(\d+ \w+, )+0 failures",
    r"Success: no issues found|All checks passed!",
    r"(\[\w+\] |\*\* )?(BUILD|TEST) (SUCCESS|SUCCEEDED)|Build succeeded|Passed! +- ",
    r"100% tests passed|=* ?tests finished: \d+ passed",
];

/// The runner was never reached, or found nothing to run.
const NOT_STARTED: &[&str] = &[
    r".*(: command not found|command not found: |is not recognized as )|(\S+: )+(\d+: )?\S+: not found$",
    r"\S*python[\d.]*: No module named ",
    r".*\bcd(:\d+)?: .*([Nn]o such file or directory|can't cd)",
    r"npm (ERR!|error) (Missing script|enoent)|.*ERR_PNPM_NO_(SCRIPT|IMPORTER)|error:? (Command|Script) .*not found",
    r"g?make: \*\*\* No (rule to make target|targets specified)",
    r"error: (could not find `Cargo.toml`|no such command|unexpected argument|Failed to spawn)",
    r"ERROR: (file or directory not found|usage: )|=* ?no tests ran in |No tests? (files )?found",
    r"go: (go.mod file not found|cannot find main module)",
];

fn any_line(patterns: &[&str]) -> Regex {
    Regex::new(&format!("(?mR)^(?:{})", patterns.join("|"))).expect("valid")
}

pub struct Summary {
    pub says_tests_failed: bool,
    says_failed: bool,
    says_passed: bool,
    never_started: bool,
}

/// What the output of a benchmark's tests says of them. Unlike a [`Summary`], it takes no failed build for a verdict.
pub struct TestSummary {
    pub has_run: bool,
    /// Those that passed and those that failed, if the runner is pytest.
    pub counts: Option<[i64; 2]>,
}

impl TestSummary {
    pub fn of(output: &str) -> Self {
        static PYTEST: LazyLock<Regex> = LazyLock::new(|| any_line(&[r"=* ?(?<counts>(\d+ \w+(, )?)+) in [\d.]+ ?s"]));
        // Tools that set the tests up print `OK` or fail to build too, so only a line that counts tests will do.
        static OTHERS: LazyLock<Regex> = LazyLock::new(|| {
            any_line(&[
                r"Ran [1-9]\d* tests? in |test result: |(ok +|FAIL)\t\S+|\s*--- (FAIL|PASS): ",
                r"\s*(Tests:?|Test (Files|Suites:)) +\d+ (failed|passed)|\s*\d+ (passing|failing)|(#|ℹ) fail \d",
                r"\d+ (examples?|tests?|runs), .*\d+ failures?|\d+% tests passed|(\[\w+\] )?Tests run: [1-9]",
                r"\d+ ?(/|of) ?[1-9]\d* (tests|checks) passed|(PASS|FAIL)(ED)?: ",
            ])
        });
        let plain = without_colours(output);
        let counts = PYTEST.captures_iter(&plain).last().map(|line| {
            let parts = line["counts"].split(", ").filter_map(|part| part.split_once(' '));
            let of = |words: &[&str]| {
                parts
                    .clone()
                    .filter(|(_, word)| words.contains(word))
                    .filter_map(|(n, _)| n.parse::<u32>().ok())
                    .map(i64::from)
                    .sum()
            };
            [of(&["passed"]), of(&["failed", "error", "errors"])]
        });
        let counts = counts.filter(|counts| *counts != [0, 0]);
        Self { has_run: counts.is_some() || OTHERS.is_match(&plain), counts }
    }
}

impl Summary {
    pub fn of(output: &str) -> Self {
        static SIGNS: LazyLock<[Regex; 4]> =
            LazyLock::new(|| [TESTS_FAILED, OTHERS_FAILED, PASSED, NOT_STARTED].map(any_line));
        let plain = without_colours(output);
        let [says_tests_failed, says_others_failed, says_passed, never_started] =
            SIGNS.each_ref().map(|sign| sign.is_match(&plain));
        Self { says_tests_failed, says_failed: says_tests_failed || says_others_failed, says_passed, never_started }
    }

    /// A test's own output can hold such words too, but then the runner sums up as well.
    pub fn never_started(&self) -> bool {
        self.never_started && !self.says_failed && !self.says_passed
    }

    /// One runner sums up each suite, so any failure decides. If it ran twice, the failure may have been mended.
    pub fn outcome(&self, ran_twice: bool) -> Outcome {
        match (self.says_failed, self.says_passed) {
            (true, true) if ran_twice => Outcome::Unknown,
            (true, _) => Outcome::Failed,
            (false, true) => Outcome::Passed,
            (false, false) => Outcome::Unknown,
        }
    }
}
