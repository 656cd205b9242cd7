//! What every page has: its frame, its escaping, and the account of what was read.

use std::io::Write;

use itertools::Itertools;
use minijinja::{Environment, Value, context};

use crate::error::Result;
use crate::escape::shareable;
use crate::model::Reading;
use crate::report::{Document, Table, incomplete};
use crate::wording::{counted, grouped, listed, shell_word};

const MOST_INPUTS_IN_THE_TITLE: usize = 3;
const MOST_FILES: usize = 50;

pub fn templates() -> Result<Environment<'static>> {
    let mut templates = Environment::new();
    templates.set_trim_blocks(true);
    templates.set_lstrip_blocks(true);
    templates.set_formatter(|out, state, value| match value.as_str() {
        Some(text) if !value.is_safe() => minijinja::escape_formatter(out, state, &Value::from(shareable(text))),
        _ => minijinja::escape_formatter(out, state, value),
    });
    templates.add_template("page.html", include_str!("templates/page.html"))?;
    templates.add_template("blocks.html", include_str!("templates/blocks.html"))?;
    templates.add_template("charts.html", include_str!("templates/charts.html"))?;
    templates.add_template("steps.html", include_str!("templates/steps.html"))?;
    templates.add_global("skip_to", vec!["content", "the content"]);
    templates
        .add_global("policy", own_code("default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"));
    templates.add_global("style", own_code(include_str!("templates/style.css")));
    Ok(templates)
}

/// A style sheet or a script of ours, which is not escaped.
pub fn own_code(code: &'static str) -> Value {
    Value::from_safe_string(code.into())
}

/// Writes a template that extends `page.html`.
pub fn write(
    out: &mut dyn Write,
    templates: &Environment,
    name: &str,
    content: Value,
    reading: Option<&Reading>,
) -> Result<()> {
    Ok(writeln!(out, "{}", render(templates, name, content, reading)?)?)
}

pub fn render(templates: &Environment, name: &str, content: Value, reading: Option<&Reading>) -> Result<String> {
    let inputs = reading.map(|reading| listed(&reading.inputs, MOST_INPUTS_IN_THE_TITLE));
    let incomplete = reading.and_then(|reading| incomplete::line(&reading.incomplete));
    let filter = reading.and_then(|reading| reading.filter.as_ref());
    let page = context! { inputs, incomplete, filter, reading => reading.map(account), ..content };
    Ok(templates.get_template(name)?.render(page)?)
}

pub fn write_document(out: &mut dyn Write, title: &str, document: &Document, reading: Option<&Reading>) -> Result<()> {
    write(out, &templates()?, "page.html", context! { title, document }, reading)
}

/// The inputs as they stand in a command.
pub fn input_words(reading: &Reading) -> String {
    reading.inputs.iter().map(|input| shell_word(input)).join(" ")
}

fn account(reading: &Reading) -> Document {
    let mut document = Document::default();
    document.heading("Inputs");
    document.item(counted(reading.inputs.len(), "input"), first_of(reading.inputs.clone()));
    let sources = reading.sources.iter().map(|read| {
        [vec![read.source.clone()], [read.files, read.ledger.records, read.ledger.malformed].map(grouped).to_vec()]
            .concat()
    });
    document.table(Table::new(["Source", ">Files", ">Records", ">Malformed"], sources));
    if !reading.incomplete.is_empty() {
        let files = first_of(reading.incomplete.iter().map(incomplete::entry).collect());
        document.item(format!("{} skipped or only partly read", counted(reading.incomplete.len(), "file")), files);
    }
    document
}

fn first_of(mut lines: Vec<String>) -> Vec<String> {
    let rest = lines.split_off(MOST_FILES.min(lines.len())).len();
    lines.extend((rest > 0).then(|| format!("and {} more", grouped(rest))));
    lines
}
