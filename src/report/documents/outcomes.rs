//! What the commands that write something say when they are done.

use std::fmt;

use crate::archive::Verification;
use crate::dataset::writer::{DatasetReport, people_in_words};
use crate::ingest::update::export::ExportReport;
use crate::ingest::update::forget::ForgetReport;
use crate::masking::PeopleSeen;
use crate::report::{Document, Table, incomplete, short_path};
use crate::wording::{counted, grouped};

const MOST_PRUNED: usize = 200;

pub fn export(report: &ExportReport) -> Document {
    let mut document = Document::new(format!(
        "Added {}, updated {} and removed {}; read {} ({} unchanged).",
        counted(report.sessions_added, "session"),
        grouped(report.sessions_updated),
        grouped(report.sessions_removed),
        counted(report.files_read, "file"),
        grouped(report.files_unchanged),
    ));
    let (sessions, records) = (counted(report.sessions, "session"), counted(report.ledger.records, "record"));
    document.text(format!("{} holds {sessions} from {records}.", report.out.display()));
    if let Some(version) = report.upgraded_from {
        document.text(format!(
            "It was upgraded from format version {version}; releases of that version cannot open it now."
        ));
    }
    let pruned = report.pruned.iter().take(MOST_PRUNED);
    let rows = pruned.map(|session| {
        let lost = if session.has_other_files { "this file's part" } else { "all of it" };
        [&session.session_id, &session.source, short_path(&session.file), lost].map(String::from)
    });
    document.section("Pruned", Table::new(["Session", "Source", "Was in", "Removed"], rows));
    if report.pruned.len() > MOST_PRUNED {
        document.text(format!("And {} more.", grouped(report.pruned.len() - MOST_PRUNED)));
    }
    document
}

impl fmt::Display for DatasetReport {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let noun = self.unit.noun();
        let (cases, judged) = (counted(self.cases, "case"), counted(self.sessions, noun));
        write!(out, "Wrote {cases} to {}; {} of {judged} passed.", self.out.display(), grouped(self.passed))?;
        if let Some(line) = incomplete::line(&self.incomplete) {
            write!(out, "\n{line}")?;
        }
        for left in &self.left_out {
            write!(out, "\nLeft out {} {}.", counted(left.count, left.unit), left.meaning)?;
        }
        if let Some(pairing) = self.pairing {
            write!(out, "\n{}", super::card::pairing_in_words(pairing))?;
        }
        super::card::worth_knowing(&self.checks).iter().try_for_each(|line| write!(out, "\n{line}"))?;
        if self.masked > 0 {
            write!(out, "\nMasked {}.", counted(self.masked, "credential"))?;
        }
        if let Some(matches) = self.own_matches {
            write!(out, "\nYour patterns matched {}.", counted(matches, "time"))?;
        }
        if self.anonymized && self.people != PeopleSeen::default() {
            write!(out, "\nReplaced {}.", people_in_words(self.people))?;
        }
        for name in &self.replaced_names {
            write!(out, "\n  {} became {}, {}", name.name, name.stand_in, counted(name.times, "time"))?;
        }
        if !self.replaced_names.is_empty() {
            write!(out, "\n--name adds a name, and --keep-name leaves one as it is.")?;
        }
        Ok(())
    }
}

impl fmt::Display for ForgetReport {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let archive = self.archive.display();
        let Some(id) = &self.removed else {
            return write!(out, "{archive} had forgotten it already; nothing was removed.");
        };
        write!(out, "Removed {id} from {archive}.")?;
        if !self.named_by.is_empty() {
            write!(
                out,
                "\nThese sessions stay. Each names it, shares its history, or is the same attempt in another run. Forget them too to leave no trace:"
            )?;
        }
        self.named_by.iter().try_for_each(|other| write!(out, "\n  {other}"))
    }
}

impl fmt::Display for Verification {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let files = counted(self.files, "file");
        match self.faults.len() {
            0 => write!(out, "The archive is whole: {files} ({} bytes) match the manifest.", grouped(self.bytes)),
            faults => write!(out, "The archive is damaged: {} of {files} do not match the manifest.", grouped(faults)),
        }
    }
}
