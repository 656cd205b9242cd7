//! What an attempt handed in, and what its benchmark's tests made of that.

use std::path::Path;

use super::writer::Attempt;
use crate::model::vocabulary::{PATCH, VERIFIER_OUTPUT, VERIFIER_REPORT, problem};
use crate::model::{Event, Patch};
use crate::source::Sink;
use crate::source::input::compression::plain_or_compressed;
use crate::source::input::text::{read_whole, text_of};
use crate::source::record::{Place, Record};
use crate::source::texts::one_a_line;

/// A benchmark's own count of its tests.
#[derive(Debug, Clone, Default)]
pub struct TestReport {
    /// Absent where it does not say.
    pub has_run: Option<bool>,
    /// Those that passed, and those that failed.
    pub counts: Option<[i64; 2]>,
    /// The name of each test that failed.
    pub failures: Vec<String>,
}

impl Attempt {
    /// Tells of the patch that it submitted. A text that is no diff is none.
    pub fn submit_patch(&self, sink: &mut Sink, record: &mut Record, text: Option<&str>) {
        if let Some((text, patch)) = text.and_then(|text| Some((text, Patch::parse(text)?))) {
            let paths = one_a_line(patch.files);
            self.emit(sink, record, Event { paths: paths.as_deref(), ..Event::of_text(PATCH, None, text) });
        }
    }

    /// Tells what the benchmark's tests printed.
    pub fn verifier_printed(&self, sink: &mut Sink, record: &mut Record, output: &str) {
        self.emit(sink, record, Event::of_text(VERIFIER_OUTPUT, None, output));
    }

    /// Tells what they printed into a file, plain or compressed, if there is one.
    pub fn verifier_wrote(&self, sink: &mut Sink, path: &Path) {
        let Some(path) = Some(plain_or_compressed(path.into())).filter(|path| path.is_file()) else { return };
        let name = sink.name_of(&path);
        let record = &mut Record::reference(Place { file: Some(&name), ..Place::default() });
        match read_whole(&path, sink.limits.line_bytes as u64, "raise the limit with --max-line") {
            Ok(output) if output.is_empty() => {}
            Ok(output) => self.verifier_printed(sink, record, &text_of(&output)),
            Err(error) => {
                sink.note(record, problem::UNREADABLE_FILE, format!("the verifier's output is left out: {error}"))
            }
        }
    }

    pub fn verifier_reported(&self, sink: &mut Sink, record: &mut Record, report: &TestReport) {
        let given = &mut self.details(sink).given;
        // A trial in several steps has a report for each.
        let so_far = given.tests.unwrap_or_default();
        given.tests =
            report.counts.map(|counts| [0, 1].map(|side| so_far[side].saturating_add(counts[side]))).or(given.tests);
        given.verifier_ran = report.has_run.max(given.verifier_ran);
        let summary = match (report.counts, report.has_run) {
            (Some([passed, failed]), _) => format!("{passed} passed, {failed} failed"),
            (None, Some(false)) => "The tests did not run".into(),
            (None, _) => return,
        };
        let text = report.failures.iter().fold(summary.clone(), |text, name| text + "\nFAILED " + name);
        self.emit(sink, record, Event { detail: Some(&summary), ..Event::of_text(VERIFIER_REPORT, None, &text) });
    }
}
