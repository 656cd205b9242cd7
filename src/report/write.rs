//! Writes any result in the format that is asked for.

use std::io::Write;

use itertools::Itertools;
use serde::Serialize;
use strum::{EnumMessage, IntoStaticStr, VariantArray};

use super::destination::Destination;
use super::documents::{
    audit, card, explain, filter, inspect, judge, lookup, outcomes, scores, sessions, tasks, thresholds, timeline,
    what_if,
};
use super::{Document, Table, frames, html, rows, text};
use crate::analysis::Row;
use crate::analysis::columns::catalogue::ColumnInfo;
use crate::analysis::filter::built_in::Profile;
use crate::analysis::filter::explain::Explanation;
use crate::analysis::filter::listing::SessionList;
use crate::analysis::findings::Inspection;
use crate::analysis::findings::timeline::{Correspondence, Timeline};
use crate::analysis::frame;
use crate::analysis::search::Matches;
use crate::analysis::sql::query::QueryResult;
use crate::analysis::stats::audit::Audit;
use crate::analysis::stats::scoring::{Contrast, Stats, TaskList};
use crate::analysis::what_if::comparison::Comparison;
use crate::analysis::what_if::sweep::Sweep;
use crate::analysis::what_if::thresholds::Thresholds;
use crate::choice::Choice;
use crate::dataset::output::about::About;
use crate::error::{Error, Result};
use crate::escape;
use crate::ingest::update::export::ExportReport;
use crate::judge::summary::JudgeReport;
use crate::model::Incomplete;
use crate::survivors::Filtered;

/// How a result is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, EnumMessage, IntoStaticStr, VariantArray)]
#[serde(into = "&str")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Format {
    /// Plain text, at most 100 columns wide.
    Table,
    /// Plain text, with bold headings for a terminal.
    Terminal,
    /// JSON.
    Json,
    /// One JSON object a line, for results that are rows.
    Jsonl,
    /// CSV, for results that are rows.
    Csv,
    /// Markdown.
    Markdown,
    /// One page that loads nothing.
    Html,
    /// An Arrow IPC file, for results that are rows.
    Arrow,
    /// A Parquet file, for results that are rows.
    Parquet,
}

impl Format {
    /// True if it is no text, and so not for a terminal.
    pub fn is_binary(self) -> bool {
        matches!(self, Self::Arrow | Self::Parquet)
    }
}

/// A result that can be printed as the command line prints it. Captured text stays text in every format.
pub trait Report {
    /// Writes it, with credentials masked in every format but Arrow and Parquet.
    ///
    /// A format that does not suit it is a usage error.
    fn write(&self, out: &mut dyn Write, format: Format) -> Result<()>;

    /// Writes it with its credentials, as `--no-redact` does. HTML still masks them.
    fn write_unmasked(&self, out: &mut dyn Write, format: Format) -> Result<()> {
        self.write(out, format)
    }
}

/// How one kind of result is laid out in each format.
trait Render {
    fn render(&self, out: &mut Destination, format: Format) -> Result<()>;
}

macro_rules! reports {
    ($($result:ty),*) => {$(
        impl Report for $result {
            fn write(&self, out: &mut dyn Write, format: Format) -> Result<()> {
                self.render(&mut Destination::new(out, true), format)
            }

            fn write_unmasked(&self, out: &mut dyn Write, format: Format) -> Result<()> {
                self.render(&mut Destination::new(out, format == Format::Html), format)
            }
        }
    )*};
}

reports! {
    Explanation, Sweep, Thresholds, Comparison, Inspection, Correspondence, ExportReport, Audit, Timeline, Stats,
    Contrast, [Profile], serde_json::Value, SessionList, Matches, [ColumnInfo], QueryResult, Filtered, TaskList,
    JudgeReport
}

/// Results that are their own JSON, and in other formats a document with this title. A page also says what was read.
macro_rules! documents {
    ($($result:ty: $title:literal, $document:expr, $reading:ident;)*) => {$(
        impl Render for $result {
            fn render(&self, out: &mut Destination, format: Format) -> Result<()> {
                match format {
                    Format::Json => write_json(out, self),
                    Format::Html => html::write_document(out, $title, &$document(self), Some(&self.$reading)),
                    _ => write_document(out, format, $title, &$document(self).noting(&self.$reading.incomplete)),
                }
            }
        }
    )*};
}

documents! {
    Explanation: "Verdict", explain::document, reading;
    Filtered: "Filter", filter::document, reading;
    JudgeReport: "Judge", judge::document, reading;
    Sweep: "Sweep", what_if::sweep, reading;
    Thresholds: "Sweep", thresholds::document, reading;
    Comparison: "Comparison", what_if::comparison, reading;
    Inspection: "Findings", inspect::document, reading;
    Correspondence: "Mail", timeline::mail, reading;
}

impl Render for ExportReport {
    fn render(&self, out: &mut Destination, format: Format) -> Result<()> {
        match format {
            Format::Json => write_json(out, self),
            _ => write_document(out, format, "Export", &outcomes::export(self).noting(&self.incomplete)),
        }
    }
}

impl Render for Audit {
    fn render(&self, out: &mut Destination, format: Format) -> Result<()> {
        match (format, &self.browse) {
            (Format::Json, _) => {
                let mut json = serde_json::to_value(self)?;
                for (index, name) in audit::group_names(self, out).into_iter().enumerate() {
                    json["groups"][index]["group"] = name.into();
                }
                write_json(out, &json)
            }
            (Format::Html, Some(browse)) => html::write_audit(out, self, browse),
            _ => {
                let document = audit::document(self, out).noting(&self.reading.incomplete);
                write_document(out, format, "Filter audit", &document)
            }
        }
    }
}

impl Render for Timeline {
    fn render(&self, out: &mut Destination, format: Format) -> Result<()> {
        match format {
            Format::Json => write_json(out, self),
            Format::Html => html::write_timeline(out, self),
            _ => {
                let document = timeline::timeline(self, out).noting(&self.reading.incomplete);
                write_document(out, format, "Timeline", &document)
            }
        }
    }
}

impl Render for Stats {
    fn render(&self, out: &mut Destination, format: Format) -> Result<()> {
        match format {
            Format::Json => write_json(out, self),
            Format::Csv | Format::Jsonl => write_listed(out, format, scores::stats_rows(self)),
            Format::Arrow | Format::Parquet => {
                frames::write(out, format, frames::of_rows(&scores::stats_rows(self), &self.by)?)
            }
            Format::Html => html::write_stats(out, self),
            _ => {
                let document = scores::stats(self, out).noting(&self.reading.incomplete);
                write_document(out, format, "Statistics", &document)
            }
        }
    }
}

impl Render for Contrast {
    fn render(&self, out: &mut Destination, format: Format) -> Result<()> {
        match format {
            Format::Json => write_json(out, self),
            Format::Csv | Format::Jsonl => write_listed(out, format, scores::contrast_rows(self)),
            Format::Arrow | Format::Parquet => {
                frames::write(out, format, frames::of_rows(&scores::contrast_rows(self), &[])?)
            }
            Format::Html => html::write_contrast(out, self),
            _ => write_document(out, format, "Contrast", &scores::contrast(self).noting(&self.reading.incomplete)),
        }
    }
}

impl Render for TaskList {
    fn render(&self, out: &mut Destination, format: Format) -> Result<()> {
        let frame = self.frame();
        let header = frame.columns().iter().map(|column| column.name().as_str()).collect_vec();
        match format {
            Format::Arrow | Format::Parquet => frames::write(out, format, self.frame()),
            Format::Json | Format::Jsonl | Format::Csv => {
                write_rows(out, format, &header, frame::rows(self.frame()), &[], |rows| Ok(rows::table(&header, rows)))
            }
            _ => {
                let rows = frame::rows(self.frame()).map(out.row_masker(&header)).collect_vec();
                write_document(out, format, "Tasks", &tasks::document(self, &rows).noting(&self.reading.incomplete))
            }
        }
    }
}

impl Render for [Profile] {
    fn render(&self, out: &mut Destination, format: Format) -> Result<()> {
        write_document(out, format, "Profiles", &what_if::profiles(self))
    }
}

impl Render for serde_json::Value {
    fn render(&self, out: &mut Destination, format: Format) -> Result<()> {
        if format == Format::Json { write_json(out, self) } else { Err(unsuitable(format)) }
    }
}

impl Render for SessionList {
    fn render(&self, out: &mut Destination, format: Format) -> Result<()> {
        if format.is_binary() {
            return frames::write(out, format, self.frame_with_failed_rules()?);
        }
        let header = self.columns.iter().map(String::as_str).collect_vec();
        write_rows(out, format, &header, self.rows()?, &self.reading.incomplete, |listed| {
            match self.has_chosen_columns {
                true => Ok(rows::chosen_table(&header, listed)),
                false => sessions::table(self, listed),
            }
        })
    }
}

impl Render for Matches {
    fn render(&self, out: &mut Destination, format: Format) -> Result<()> {
        if format.is_binary() {
            return frames::write(out, format, self.frame());
        }
        if !matches!(format, Format::Json | Format::Jsonl | Format::Csv) {
            let document = lookup::matches(self, out)?.noting(&self.reading.incomplete);
            return write_document(out, format, "Matches", &document);
        }
        let found = self.frame();
        let header = found.columns().iter().map(|column| column.name().as_str()).collect_vec();
        write_rows(out, format, &header, frame::rows(found.clone()), &self.reading.incomplete, |found| {
            Ok(rows::table(&header, found))
        })
    }
}

impl Render for [ColumnInfo] {
    fn render(&self, out: &mut Destination, format: Format) -> Result<()> {
        let listed = || serde_json::from_value::<Vec<Row>>(serde_json::to_value(self)?);
        match format {
            Format::Json | Format::Jsonl | Format::Csv => write_listed(out, format, listed()?),
            Format::Arrow | Format::Parquet => frames::write(out, format, frames::of_rows(&listed()?, &[])?),
            _ => write_document(out, format, "Columns", &lookup::columns(self)),
        }
    }
}

impl Render for QueryResult {
    fn render(&self, out: &mut Destination, format: Format) -> Result<()> {
        if format.is_binary() {
            return frames::write(out, format, self.frame());
        }
        let header = self.headings.iter().map(String::as_str).collect_vec();
        write_rows(out, format, &header, frame::rows(self.frame()), &self.reading.incomplete, |found| {
            Ok(rows::table(&header, found))
        })
    }
}

/// The Markdown of a dataset's `README.md`.
pub fn dataset_card(about: &About) -> Result<String> {
    let mut written = b"# Recorded agent sessions\n\n".to_vec();
    write_document(&mut Destination::new(&mut written, true), Format::Markdown, "", &card::document(about))?;
    Ok(String::from_utf8_lossy(&written).into_owned())
}

fn write_json(out: &mut Destination, value: &impl Serialize) -> Result<()> {
    let value = out.json(serde_json::to_value(value)?);
    Ok(writeln!(out, "{}", escape::json(&serde_json::to_string_pretty(&value)?))?)
}

fn write_document(out: &mut Destination, format: Format, title: &str, document: &Document) -> Result<()> {
    let document = &out.document(document);
    match format {
        Format::Table | Format::Terminal => text::write_terminal(out, document, format == Format::Terminal),
        Format::Markdown => text::write_markdown(out, document),
        Format::Html => html::write_document(out, title, document, None),
        _ => Err(unsuitable(format)),
    }
}

fn write_rows(
    out: &mut Destination,
    format: Format,
    header: &[&str],
    found: impl Iterator<Item = Row>,
    incomplete: &[Incomplete],
    table: impl FnOnce(&mut dyn Iterator<Item = Row>) -> Result<Table>,
) -> Result<()> {
    // Rows are masked whole, before a table cuts their text.
    let mut found = found.map(out.row_masker(header));
    match format {
        Format::Json => rows::write_json(out, found),
        Format::Jsonl => rows::write_jsonl(out, found),
        Format::Csv => {
            let header = header.iter().map(|name| out.text(name)).collect_vec();
            rows::write_csv(out, &header, found)
        }
        _ => {
            let mut document = Document::default();
            document.table(table(&mut found)?);
            write_document(out, format, "Rows", &document.noting(incomplete))
        }
    }
}

/// Rows that all have the first one's keys.
fn write_listed(out: &mut Destination, format: Format, listed: Vec<Row>) -> Result<()> {
    let first = listed.first().cloned().unwrap_or_default();
    let header = first.keys().map(String::as_str).collect_vec();
    write_rows(out, format, &header, listed.into_iter(), &[], |listed| Ok(rows::table(&header, listed)))
}

fn unsuitable(format: Format) -> Error {
    Error::usage(format!("this result cannot be written as {}", format.name()))
}
