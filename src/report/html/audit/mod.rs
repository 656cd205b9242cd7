//! The audit's page: plots whose every bar lists its sessions, and then the tables.

mod plots;
mod rows;

use std::io::Write;

use itertools::Itertools;
use minijinja::context;

use super::page;
use crate::analysis::stats::audit::Audit;
use crate::analysis::stats::browse::Browse;
use crate::analysis::what_if::sweep::Sweep;
use crate::error::Result;
use crate::report::Document;
use crate::report::document::Block;
use crate::report::documents::{audit as sections, quality, what_if};
use crate::wording::{grouped, plural};
use plots::Plots;

pub fn write_audit(out: &mut dyn Write, audit: &Audit, browse: &Browse) -> Result<()> {
    let mut templates = page::templates()?;
    templates.add_template("plots.html", include_str!("plots.html"))?;
    templates.add_template("session.html", include_str!("session.html"))?;
    templates.add_template("audit.html", include_str!("page.html"))?;

    let inputs = page::input_words(&audit.reading);
    let document_of = |parts: &[fn(&mut Document, &Audit)]| {
        let mut document = Document::default();
        parts.iter().for_each(|part| part(&mut document, audit));
        name_inputs(&mut document, &inputs);
        document
    };
    let command =
        |start: &str| [start, &inputs].into_iter().chain(audit.command_flags.iter().map(String::as_str)).join(" ");
    let plots = Plots::new(audit, browse);
    let rows = rows::render(&templates, audit, browse, &plots)?;
    let content = context! {
        title => "Filter audit",
        own_style => page::own_code(include_str!("page.css")),
        script => page::own_code(include_str!("page.js")),
        outcome => sections::outcome(audit),
        relaxation => mildest_relaxation(&browse.sweep),
        unit => audit.unit.noun(),
        units => plural(audit.unit.noun()),
        total => audit.sessions,
        total_in_words => grouped(audit.sessions),
        listed => grouped(rows.len()),
        left_out => Some(audit.sessions - rows.len() as u64).filter(|count| *count > 0).map(grouped),
        list_command => command("sessift sessions"),
        fixed_rules => browse.sweep.fixed_rules.join("; "),
        notes => browse.sweep.notes,
        columns => rows::columns(browse),
        judgement => document_of(&[quality::suggestion, quality::against, quality::representation]),
        diagnosis => document_of(&[sections::diagnosis]),
        tables => document_of(&[
            sections::cascade,
            |document, audit| sections::groups(document, audit, true),
            sections::data_sections,
            sections::other_profiles_and_scores,
            sections::ledger,
        ]),
        plots,
        rows,
    };
    page::write(out, &templates, "audit.html", content, Some(&audit.reading))
}

fn mildest_relaxation(sweep: &Sweep) -> Option<String> {
    let mildest = sweep.relaxations.as_ref()?.first()?;
    let (changes, passed) = (what_if::changes(sweep, mildest), grouped(mildest.passed));
    Some(format!("The mildest relaxation that passes more is {changes}: {passed} would pass."))
}

/// The commands in an audit say INPUT. On a page, far from the shell that made it, they must be whole.
fn name_inputs(document: &mut Document, inputs: &str) {
    let named = |text: &str| {
        let starts = ["sessift sessions ", "sessift audit ", "sessift query problems "];
        match starts.iter().find(|start| text.contains(&format!("{start}INPUT"))) {
            Some(start) => text.replacen(&format!("{start}INPUT"), &format!("{start}{inputs}"), 1),
            None => text.strip_suffix(" INPUT").map_or(text.into(), |command| format!("{command} {inputs}")),
        }
    };
    for block in &mut document.blocks {
        match block {
            Block::Text(text) => *text = named(text),
            Block::Item(_, commands) => commands.iter_mut().for_each(|command| *command = named(command)),
            _ => {}
        }
    }
}
