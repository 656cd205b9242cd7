//! Self-contained HTML pages. The templates escape every value, and no data is ever put into a script.

mod charts;
mod grid;
mod plots;

use std::io::Write;

use minijinja::{Environment, Value, context};

use super::document::Block;
use super::documents::audit as sections;
use super::documents::explain::{observed, verdict_word};
use super::documents::quality;
use super::documents::scores::Named;
use super::escape::shareable;
use super::{Document, places, short_path};
use crate::analysis::Rule;
use crate::analysis::stats::audit::Audit;
use crate::analysis::stats::browse::{Browse, Listed, Observation, SHOWN_EVIDENCE};
use crate::analysis::stats::scoring::Contrast;
use crate::error::Result;
use crate::wording::{duration, grouped, plural, preview};
use charts::Charts;
use grid::Grid;
use plots::{Plots, tags};

/// The session table stops here, which keeps the page under 10 MB whatever the sessions hold.
const TABLE_BYTES: usize = 6 << 20;

fn templates() -> Result<Environment<'static>> {
    let mut templates = Environment::new();
    templates.set_trim_blocks(true);
    templates.set_lstrip_blocks(true);
    templates.set_formatter(|out, state, value| match value.as_str() {
        Some(text) if !value.is_safe() => minijinja::escape_formatter(out, state, &Value::from(shareable(text))),
        _ => minijinja::escape_formatter(out, state, value),
    });
    templates.add_template("page.html", include_str!("templates/page.html"))?;
    templates.add_template("blocks.html", include_str!("templates/blocks.html"))?;
    templates.add_template("plots.html", include_str!("templates/plots.html"))?;
    templates.add_template("session.html", include_str!("templates/session.html"))?;
    templates.add_template("audit.html", include_str!("templates/audit.html"))?;
    templates.add_template("scores.html", include_str!("templates/scores.html"))?;
    templates.add_global("scores_style", Value::from_safe_string(include_str!("templates/scores.css").into()));
    templates.add_global("style", Value::from_safe_string(include_str!("templates/style.css").into()));
    templates.add_global("script", Value::from_safe_string(include_str!("templates/audit.js").into()));
    Ok(templates)
}

pub fn write_document(out: &mut dyn Write, title: &str, document: &Document) -> Result<()> {
    Ok(writeln!(out, "{}", templates()?.get_template("page.html")?.render(context! { title, document })?)?)
}

/// The charts come between the document's lead and the rest of it.
pub fn write_scores(
    out: &mut dyn Write,
    title: &str,
    mut document: Document,
    groups: &[Named],
    contrast: Option<&Contrast>,
) -> Result<()> {
    let lead = Document { blocks: document.blocks.extract_if(.., |block| matches!(block, Block::Lead(_))).collect() };
    let (charts, grid) = (Charts::new(groups, contrast), Grid::new(groups));
    let conclusion = contrast.map(|contrast| &contrast.conclusion);
    let page = context! { title, lead, conclusion, document, charts, grid };
    Ok(writeln!(out, "{}", templates()?.get_template("scores.html")?.render(page)?)?)
}

pub fn write_audit(out: &mut dyn Write, audit: &Audit, browse: &Browse) -> Result<()> {
    let (rules, sweep) = (&audit.rules, &browse.sweep);
    let templates = templates()?;
    let buckets = sections::buckets(&audit.event_counts);
    let (mut rows, mut bytes) = (Vec::new(), 0);
    for session in &browse.sessions {
        let row = templates.get_template("session.html")?.render(session_context(
            session,
            rules,
            tags(session, audit, &buckets),
        ))?;
        bytes += row.len();
        if bytes > TABLE_BYTES {
            break;
        }
        rows.push((!session.passed, session.unit, Value::from_safe_string(row)));
    }
    rows.sort_by_key(|(is_dropped, unit, _)| (*is_dropped, *unit));

    let (mut diagnosis, mut tables) = (Document::default(), Document::default());
    let mut judgement = Document::default();
    quality::suggestion(&mut judgement, audit);
    quality::against(&mut judgement, audit);
    quality::representation(&mut judgement, audit);
    sections::diagnosis(&mut diagnosis, audit);
    sections::filter_sections(&mut tables, audit);
    sections::data_sections(&mut tables, audit);
    sections::passing_sections(&mut tables, audit);
    sections::ledger(&mut tables, audit);
    let page = templates.get_template("audit.html")?.render(context! {
        title => "Filter audit",
        outcome => sections::outcome(audit),
        unit => audit.unit.noun(),
        units => plural(audit.unit.noun()),
        total => grouped(audit.sessions),
        listed => grouped(rows.len()),
        left_out => Some(audit.sessions - rows.len() as u64).filter(|count| *count > 0).map(grouped),
        notes => sweep.notes,
        plots => Plots::new(audit, rules, &browse.patterns, sweep, &buckets),
        rows => rows.into_iter().map(|(.., row)| row).collect::<Value>(),
        judgement,
        diagnosis,
        tables,
    })?;
    Ok(writeln!(out, "{page}")?)
}

fn session_context(session: &Listed, rules: &[Rule], tags: String) -> Value {
    let text = |text: &str| preview(text, 300);
    let verdicts = rules.iter().zip(&session.observations).map(|(rule, Observation { verdict, values, evidence })| {
        context! {
            rule => rule.name,
            verdict => verdict_word(*verdict),
            passed => verdict,
            condition => rule.condition,
            observed => preview(&observed(&values.clone().into()), 300),
            is_cut => evidence.len() > SHOWN_EVIDENCE,
            evidence => places(evidence.iter().take(SHOWN_EVIDENCE).map(|evidence| &evidence.locator), SHOWN_EVIDENCE),
        }
    });
    context! {
        tags,
        id => text(&session.session_id),
        name => text(session.name.as_deref().unwrap_or_default()),
        source => text(&session.source),
        kind => text(&session.session_type),
        file => short_path(&session.file),
        counts => [Some(session.events), Some(session.worker_spawns), session.reviews],
        duration_ms => session.duration_ms,
        duration => session.duration_ms.map(duration),
        dropped_by => session.dropped_by,
        verdicts => verdicts.collect::<Value>(),
    }
}
