//! The patch that an attempt submitted, and what its benchmark's tests printed.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::citations::{Citations, Topic};
use crate::analysis::conduct::summaries::TestSummary;
use crate::model::vocabulary::{PATCH, VERIFIER_OUTPUT, VERIFIER_REPORT};
use crate::model::{Event, Patch};

/// Finds a test file among paths that stand one a line. It keeps to the syntax that DuckDB and Spark share.
macro_rules! test_path {
    () => {
        concat!(
            r"(^|[\n/\\])((tests?|__tests__|spec)[/\\]|(tests|__tests__)(\n|$)|(conftest|tests)\.py)",
            // Outside such a folder only code is a test, and not `train_test.csv`.
            r"|((^|[\n/\\])test_[^\n/\\]*|[._](tests?|spec)|[a-z]Tests?)",
            r"\.(py|[cm]?[jt]sx?|go|rs|rb|java|kt|scala|cs|c|cc|cpp|php|swift|dart|exs|lua|pl|[rR]|sh|bats|\*)(\n|$)",
        )
    };
}
pub(crate) use test_path;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub patch: Option<PatchSize>,
    /// Absent if the output does not tell.
    pub verifier_ran: Option<bool>,
    /// The tests that passed and those that failed, by the output's summary.
    pub tests: Option<[i64; 2]>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct PatchSize {
    pub files: i64,
    pub lines: i64,
    pub test_files: i64,
}

impl Verdict {
    #[inline]
    pub fn push(&mut self, event: &Event, citations: &mut Citations) {
        let text = event.text.unwrap_or_default();
        if event.is(PATCH) {
            self.patch = Patch::parse(text).map(PatchSize::of);
            citations.add(Topic::Patch, event.seq);
        } else if event.is(VERIFIER_OUTPUT) {
            let TestSummary { has_run, counts: tests } = TestSummary::of(text);
            self.verifier_ran = self.verifier_ran.max((has_run || was_to_be_summed_up(text)).then_some(has_run));
            self.tests = [self.tests, tests].into_iter().flatten().reduce(|a, b| [0, 1].map(|side| a[side] + b[side]));
            citations.add(Topic::Verifier, event.seq);
        } else if event.is(VERIFIER_REPORT) {
            citations.add(Topic::Verifier, event.seq);
        }
    }
}

/// True for output that was setting up a test runner, or whose own script broke.
///
/// Any other verifier may be a script that checks things itself, and has no summary.
fn was_to_be_summed_up(output: &str) -> bool {
    static SIGNS: LazyLock<Regex> = LazyLock::new(|| {
        let signs = concat!(
            r"\b(pytest|uvx?|dpkg)\b|test session starts|command not found|sh: \d+: \S+: not found|test\.sh: line \d",
            r"|Could not resolve host|npm (ERR!|error) network",
        );
        Regex::new(signs).expect("valid")
    });
    SIGNS.is_match(output)
}

impl PatchSize {
    fn of(patch: Patch) -> Self {
        static TEST_PATH: LazyLock<Regex> = LazyLock::new(|| Regex::new(test_path!()).expect("valid"));
        let test_files = patch.files.iter().filter(|file| TEST_PATH.is_match(file)).count() as i64;
        Self { files: patch.files.len() as i64, lines: patch.lines, test_files }
    }
}
