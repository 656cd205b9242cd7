//! A filter's cascade, and what it wrote.

use std::path::Path;

use super::audit::{outcome_of, steps};
use crate::report::Document;
use crate::source::FILTER_NOTES;
use crate::survivors::{Filtered, Written};
use crate::wording::{counted, grouped};

pub fn document(filtered: &Filtered) -> Document {
    let mut document = Document::new(outcome_of(filtered.unit, filtered.sessions, filtered.passed, &filtered.cascade));
    steps(&mut document, &filtered.cascade, &filtered.rules);
    if let Some(written) = &filtered.written {
        what_was_written(&mut document, written);
    }
    document
}

fn what_was_written(document: &mut Document, written: &Written) {
    let Written { out, sessions, files, .. } = written;
    document.heading("Written");
    document.text(format!(
        "Wrote {} to {out}, unchanged, in {}.",
        counted(*sessions, "session"),
        counted(*files, "file")
    ));
    let exceptions = [
        (written.workers_carried, "Workers that do not pass, but are inside the record of a session that does"),
        (
            written.workers_left_out,
            "Workers and earlier tries that pass, but are left out with the session that they are part of",
        ),
        (written.copies_left_out, "Further copies of the survivors, which are left out"),
        (written.malformed_left_out, "Malformed rows, which are left out"),
    ];
    for (count, what) in exceptions.into_iter().filter(|(count, _)| *count > 0) {
        document.item(format!("{what}: {}", grouped(count)), Vec::new());
    }
    document.text("Nothing is masked: credentials and personal details are as the inputs have them.");
    let notes = Path::new(out).join(FILTER_NOTES);
    document.text(format!("{} has the manifest, and the reason for each dropped session.", notes.display()));
}
