//! The audit's page: plots whose every bar lists its sessions, and then the tables.

mod plots;
pub mod rows;

use minijinja::context;

use super::page;
use crate::analysis::Command;
use crate::analysis::filter::listing::Listing;
use crate::analysis::stats::audit::Audit;
use crate::analysis::stats::browse::Browse;
use crate::analysis::what_if::sweep::Sweep;
use crate::error::Result;
use crate::report::Document;
use crate::report::destination::Destination;
use crate::report::documents::{audit as sections, quality, what_if};
use crate::wording::{grouped, plural};
use plots::Plots;

pub fn write_audit(out: &mut Destination, audit: &Audit, browse: &Browse) -> Result<()> {
    let mut templates = page::templates()?;
    templates.add_template("plots.html", include_str!("plots.html"))?;
    templates.add_template("session.html", include_str!("session.html"))?;
    templates.add_template("audit.html", include_str!("page.html"))?;

    // On a page, far from the shell that made it, a command must name the inputs.
    let inputs = page::input_words(&audit.reading);
    let [mut judgement, mut diagnosis, mut tables] = <[Document; 3]>::default();
    quality::suggestion(&mut judgement, audit, &inputs);
    quality::against(&mut judgement, audit, &inputs);
    quality::representation(&mut judgement, audit);
    sections::diagnosis(&mut diagnosis, audit, &inputs);
    sections::cascade(&mut tables, audit);
    sections::groups(&mut tables, audit, out);
    if audit.is_about_swarms {
        sections::data_sections(&mut tables, audit);
        sections::other_profiles(&mut tables, audit);
    }
    sections::scores(&mut tables, audit);
    sections::ledger(&mut tables, audit, &inputs);
    let plots = Plots::new(audit, browse);
    let rows = rows::render(&templates, audit, browse, &plots)?;
    let content = context! {
        title => "Filter audit",
        own_style => page::own_code(include_str!("page.css")),
        script => page::own_code(include_str!("page.js")),
        outcome => sections::outcome(audit),
        relaxation => browse.sweep.as_ref().and_then(mildest_relaxation),
        skip_to => ["sessions", &format!("the {}", plural(audit.unit.noun()))],
        unit => audit.unit.noun(),
        units => plural(audit.unit.noun()),
        total => audit.sessions,
        total_in_words => grouped(audit.sessions),
        listed => grouped(rows.len()),
        left_out => Some(audit.sessions - rows.len() as u64).filter(|count| *count > 0).map(grouped),
        list_command => Command::sessions(Listing::default(), &audit.command_flags).line(&inputs),
        fixed_rules => browse.sweep.as_ref().map(|sweep| sweep.fixed_rules.join("; ")),
        notes => browse.sweep.as_ref().map(|sweep| &sweep.notes),
        more_lost_tasks => audit.representation.tasks_lost.len() > browse.attempts_at_lost_tasks.len(),
        columns => rows::columns(browse),
        judgement,
        diagnosis,
        tables,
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
