//! A trial's `verifier` folder: what its tests printed, and their report in the Common Test Report Format.

use std::path::Path;

use crate::json::Json;
use crate::source::Sink;
use crate::source::record::Record;
use crate::source::runs::attempt::{Attempt, TestReport};
use crate::source::runs::dialects::owned;
use crate::source::runs::documents::Document;

/// `folder` is that of the trial, or of one of its steps.
pub fn read(folder: &Path, attempt: &Attempt, sink: &mut Sink) {
    let folder = folder.join("verifier");
    if !folder.is_dir() {
        return;
    }
    for name in ["test-stdout.txt", "test-stderr.txt"] {
        attempt.verifier_wrote(sink, &folder.join(name));
    }
    if let Some(document) = Document::open(&folder.join("ctrf.json"), sink) {
        attempt.verifier_reported(sink, &mut Record::reference(document.place()), &report_in(document.json()));
    }
}

fn report_in(ctrf: Json) -> TestReport {
    let [summary, tests] = ctrf.get("results").pick(["summary", "tests"]);
    let [all, passed, failed] = summary.pick(["tests", "passed", "failed"]).map(Json::amount);
    let failures = tests.items().into_iter().filter(|test| test.get("status").tag() == "failed");
    TestReport {
        // With no test, the output tells whether collecting them failed or nothing started.
        has_run: (all > Some(0)).then_some(true),
        counts: passed.zip(failed).map(Into::into),
        failures: failures.filter_map(|test| owned(test.get("name"))).collect(),
    }
}
