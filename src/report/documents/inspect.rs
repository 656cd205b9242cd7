//! Findings as a document: the verdict on one session or, for many, the checks that fired and then the worst.

use std::cmp::Reverse;

use itertools::Itertools;

use crate::analysis::findings::Inspection;
use crate::analysis::findings::coverage::Root;
use crate::analysis::findings::finding::Finding;
use crate::analysis::findings::gaps::Gaps;
use crate::choice::Choice;
use crate::report::wording::nothing_found;
use crate::report::{Document, Table, places};
use crate::wording::{capitalised, counted, grouped, preview};

const MOST_ROOTS: usize = 30;
const MOST_FINDINGS: usize = 12;
const MOST_CLEAN_NAMED: usize = 3;

pub fn document(inspection: &Inspection) -> Document {
    let Inspection { roots, findings, .. } = inspection;
    let mut gaps: Gaps = roots.iter().map(|root| root.gaps).sum();
    gaps.malformed += inspection.stray_malformed;
    let sessions = counted(roots.len(), noun(roots));
    let mut document = Document::new(match roots.as_slice() {
        [_] if findings.is_empty() => nothing_found("", gaps.malformed),
        [only] => only.outcome.to_string(),
        _ if findings.is_empty() => nothing_found(&format!(" in {sessions}"), gaps.malformed),
        _ => format!(
            "{} in {} of {sessions}; {} unresolved.",
            counted(findings.len(), "finding"),
            grouped(roots.iter().filter(|root| root.findings > 0).count()),
            grouped(roots.iter().map(|root| root.unresolved).sum::<usize>())
        ),
    });
    if let Some(rows) = inspection.rows_after_cutoff.filter(|rows| *rows > 0) {
        document.text(format!("{} came after the cutoff and are not in this report.", counted(rows, "transcript row")));
    }
    if let [only] = roots.as_slice() {
        document.heading(title(only));
        verdict(&mut document, only, &findings.iter().collect_vec(), inspection.show_all);
        document.text(format!("Coverage: {}", only.coverage.iter().join(" ")));
    } else {
        document.section("Checks that fired", checks_that_fired(findings));
        worst_first(&mut document, inspection);
        coverage(&mut document, inspection, &gaps);
    }
    document
}

/// A session is inspected together with its workers.
fn noun(roots: &[Root]) -> &'static str {
    if roots.iter().any(|root| root.sessions > 1) { "family" } else { "session" }
}

/// An attempt's prompt is mostly its benchmark's template, so its name says more.
fn title(root: &Root) -> String {
    let (name, prompt) = (root.name.as_deref(), root.first_prompt.as_deref());
    match (&root.run, name, prompt) {
        (Some(run), ..) => format!("{} in the run {run}", preview(name.or(prompt).unwrap_or(&root.session_id), 60)),
        (_, Some(name), Some(prompt)) if !prompt.starts_with(name) => {
            preview(&format!("{}: {prompt}", preview(name, 30)), 90)
        }
        _ => preview(prompt.or(name).unwrap_or(&root.session_id), 90),
    }
}

fn checks_that_fired(findings: &[Finding]) -> Table {
    let counts = findings.iter().into_group_map_by(|finding| finding.check).into_iter().map(|(check, findings)| {
        let sessions = findings.iter().map(|finding| (&finding.source, &finding.session_id)).unique().count();
        let unresolved = findings.iter().filter(|finding| finding.state == "unresolved").count();
        (Reverse([sessions, findings.len(), unresolved]), check, findings[0].area.name())
    });
    let rows = counts
        .sorted()
        .map(|(Reverse(counts), check, area)| [vec![check.into(), area.into()], counts.map(grouped).to_vec()].concat());
    Table::new(["Check", "Area", ">Sessions", ">Findings", ">Unresolved"], rows)
}

/// A session is as bad as its worst unresolved finding.
fn worst_first(document: &mut Document, inspection: &Inspection) {
    let troubled = inspection.findings.iter().into_group_map_by(|finding| finding.unit);
    let worst_first = troubled.iter().sorted_by_key(|(unit, findings)| {
        let root = &inspection.roots[**unit];
        (Reverse((root.unresolved > 0, findings[0].impact, root.unresolved, root.findings, &root.end_time)), **unit)
    });
    let most = if inspection.show_all { usize::MAX } else { MOST_ROOTS };
    if troubled.len() > 1 {
        document.text("The worst come first: those with the gravest finding that is unresolved.");
    }
    for (number, (unit, findings)) in (1..).zip(worst_first.take(most)) {
        let root = &inspection.roots[*unit];
        document.heading(format!("{number}. {}", title(root)));
        document.text(root.outcome.to_string());
        verdict(document, root, findings, inspection.show_all);
    }
    let clean = inspection.roots.iter().filter(|root| root.findings == 0).collect_vec();
    if troubled.len() > most || !troubled.is_empty() && !clean.is_empty() {
        document.heading("The others");
    }
    if troubled.len() > most {
        document.text(format!(
            "Left out: {} with lesser findings; `--all` shows them.",
            counted(troubled.len() - most, noun(&inspection.roots))
        ));
    }
    if !troubled.is_empty() && !clean.is_empty() {
        let most = if inspection.show_all { usize::MAX } else { MOST_CLEAN_NAMED };
        let names = clean.iter().take(most).map(|root| &root.session_id).join(", ");
        let place = format!(
            " in {} ({names}{})",
            counted(clean.len(), noun(&inspection.roots)),
            if clean.len() > most { ", …" } else { "" }
        );
        document.text(nothing_found(&place, clean.iter().map(|root| root.gaps.malformed).sum()));
    }
}

/// Checks that could see the same number of sessions share a line.
fn coverage(document: &mut Document, inspection: &Inspection, gaps: &Gaps) {
    document.heading("Coverage");
    let by_reach = inspection.coverage.iter().into_group_map_by(|coverage| coverage.sessions_covered);
    for (covered, checks) in by_reach.into_iter().sorted_by_key(|(covered, _)| Reverse(*covered)) {
        let reach = match covered {
            0 if checks[0].sessions == 0 => "Did not run, since no session is selected".into(),
            0 => "Could not run, since no session records what they need".into(),
            _ => format!("Ran on {} of {}", grouped(covered), counted(checks[0].sessions, "session")),
        };
        document.item(format!("{reach}: {}.", checks.iter().map(|coverage| coverage.check).join(", ")), Vec::new());
    }
    gaps.remarks().for_each(|remark| document.item(remark.to_string(), Vec::new()));
}

fn verdict(document: &mut Document, root: &Root, findings: &[&Finding], show_all: bool) {
    let most = if show_all { usize::MAX } else { MOST_FINDINGS };
    let time = |time: &Option<String>| {
        time.as_ref().and_then(|time| time.get(..19)).map_or("unknown".into(), |time| time.replace('T', " "))
    };
    let span = match (&root.start_time, &root.cutoff) {
        (None, None) => String::new(),
        (start, cutoff) => format!(", from {} to the cutoff at {} UTC", time(start), time(cutoff)),
    };
    document.text(format!("{} {}, {}{span}.", root.source, root.session_id, counted(root.sessions, "session")));
    for (area, findings) in &findings.iter().take(most).chunk_by(|finding| finding.area) {
        document.text(format!("{}:", capitalised(area.name())));
        for finding in findings {
            let session = if finding.session_id == root.session_id {
                String::new()
            } else {
                format!(" In {}.", finding.session_id)
            };
            let evidence =
                places(finding.evidence.iter().map(|evidence| &evidence.locator), 4).into_iter().take(4).collect();
            document.item(format!("{} ({}): {}{session}", finding.check, finding.state, finding.summary), evidence);
        }
    }
    if findings.len() > most {
        let rest = findings[most..].iter().map(|finding| finding.check).unique().join(", ");
        document.text(format!("{} more ({rest}); `--all` shows them.", findings.len() - most));
    }
    if !root.worked.is_empty() {
        document.text(format!("What worked: {}", root.worked.iter().join(" ")));
    }
}
