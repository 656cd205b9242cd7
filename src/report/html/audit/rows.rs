//! The table of sessions, each of which opens on its verdict, its findings and a short timeline.

use itertools::Itertools;
use minijinja::{Environment, Value, context};

use super::plots::{Plots, short_name};
use crate::analysis::stats::audit::Audit;
use crate::analysis::stats::browse::{Browse, Figure, Listed, Observation, SHOWN_EVIDENCE};
use crate::error::Result;
use crate::report::documents::explain::{observed, verdict_word};
use crate::report::html::page::input_words;
use crate::report::rows::cell;
use crate::report::{places, short_path};
use crate::wording::{capitalised, dollars, duration, figure, grouped, preview, shell_word};

/// The table stops here, which keeps the page under 10 MB whatever the sessions hold.
const TABLE_BYTES: usize = 6 << 20;
const MOST_FINDINGS: usize = 5;
/// With more inputs than fit here, a row's command names only its own file.
const LONGEST_INPUTS: usize = 200;

pub fn columns(browse: &Browse) -> Value {
    let column =
        |figure: &Figure| context! { name => figure.column, title => title(figure), is_numeric => figure.is_numeric };
    browse.figures.iter().map(column).collect()
}

pub fn title(figure: &Figure) -> String {
    match figure.column.as_str() {
        "session_type" => "Type".into(),
        "worker_spawns" => "Spawns".into(),
        "duration_ms" => "Duration".into(),
        "cost_usd" => "Cost".into(),
        "start_time" => "Date".into(),
        other => capitalised(&other.replace('_', " ")),
    }
}

/// Those that pass come first.
pub fn render(templates: &Environment, audit: &Audit, browse: &Browse, plots: &Plots) -> Result<Vec<Value>> {
    let (template, inputs) = (templates.get_template("session.html")?, input_words(&audit.reading));
    let (mut rows, mut bytes) = (Vec::new(), 0);
    for session in &browse.sessions {
        let row = template.render(context! {
            tags => plots.tags(session, audit),
            command => show_command(session, audit, &inputs),
            ..row(session, audit, &browse.figures)
        })?;
        bytes += row.len();
        if bytes > TABLE_BYTES {
            break;
        }
        rows.push((!session.passed, session.unit, Value::from_safe_string(row)));
    }
    rows.sort_by_key(|(is_dropped, unit, _)| (*is_dropped, *unit));
    Ok(rows.into_iter().map(|(.., row)| row).collect())
}

fn row(session: &Listed, audit: &Audit, figures: &[Figure]) -> Value {
    let verdicts = audit.rules.iter().zip(&session.observations).map(|(rule, Observation { verdict, values, evidence })| {
        context! {
            rule => (rule.name != rule.condition).then_some(&rule.name),
            verdict => verdict_word(*verdict),
            passed => verdict,
            condition => rule.condition,
            observed => preview(&observed(&values.clone().into()), 300),
            is_cut => evidence.len() > SHOWN_EVIDENCE,
            evidence => places(evidence.iter().take(SHOWN_EVIDENCE).map(|evidence| &evidence.locator), SHOWN_EVIDENCE),
        }
    });
    let findings = session.findings.iter().take(MOST_FINDINGS).map(|finding| {
        let place = places(finding.evidence.iter().take(4).map(|evidence| &evidence.locator), 4).into_iter().next();
        context! { check => finding.check, state => finding.state, summary => finding.summary, place }
    });
    let cells = figures.iter().zip(&session.figures).map(|(figure, value)| {
        context! { title => title(figure), is_numeric => figure.is_numeric, number => value.as_f64(), text => written(figure, value) }
    });
    let about = [&session.name, &session.first_prompt].into_iter().flatten().find(|text| !text.trim().is_empty());
    context! {
        id => preview(&session.key.session_id, 300),
        about => about.map(|text| preview(text, 110)),
        file => short_path(&session.file),
        passes_by_cell => session.passes_by_cell.iter().map(|passes| u8::from(*passes)).join(""),
        dropped_by => session.pattern.find('1').map(|index| short_name(index, &audit.rules[index])),
        cells => cells.collect::<Value>(),
        verdicts => verdicts.collect::<Value>(),
        findings => findings.collect::<Value>(),
        more_findings => session.findings.len().saturating_sub(MOST_FINDINGS),
        outline => session.outline,
    }
}

pub fn written(of: &Figure, value: &serde_json::Value) -> String {
    match (of.column.as_str(), value.as_i64(), value.as_f64()) {
        _ if value.is_null() => "-".into(),
        ("duration_ms", Some(millis), _) => duration(millis),
        ("cost_usd", _, Some(amount)) => dollars(amount),
        ("start_time", ..) => cell(value).chars().take(10).collect(),
        (_, Some(count), _) => grouped(count),
        (_, _, Some(number)) => figure(number),
        _ => preview(&cell(value), 60),
    }
}

fn show_command(session: &Listed, audit: &Audit, inputs: &str) -> String {
    let own_file = || shell_word(short_path(session.file.split("!/").next().unwrap_or_default()));
    let inputs = if inputs.len() > LONGEST_INPUTS { own_file() } else { inputs.into() };
    let is_for_reading =
        |flag: &&String| ["--source ", "--read-as ", "--map "].iter().any(|name| flag.starts_with(name));
    let flags = audit.command_flags.iter().filter(is_for_reading).map(|flag| format!(" {flag}")).join("");
    format!("sessift show {} {inputs}{flags}", shell_word(&session.key.session_id))
}
