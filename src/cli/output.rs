//! Standard output, and the formats that results take there.

use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};

use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::Serialize;

use super::progress;
use crate::analysis::Row;
use crate::error::Result;
use crate::report::{self, Document, Table};

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Table,
    Json,
    Jsonl,
    Csv,
    Markdown,
    Html,
}

impl Format {
    pub const DOCUMENTS: &[Self] = &[Self::Table, Self::Json, Self::Markdown];
    pub const REPORTS: &[Self] = &[Self::Table, Self::Json, Self::Markdown, Self::Html];
    pub const ROWS: &[Self] = &[Self::Table, Self::Json, Self::Jsonl, Self::Csv, Self::Markdown];

    /// A parser for the formats that suit a command.
    pub fn among(formats: &'static [Self]) -> impl TypedValueParser<Value = Self> {
        PossibleValuesParser::new(formats.iter().filter_map(Self::to_possible_value))
            .try_map(|name| Self::from_str(&name, false))
    }
}

pub struct Output {
    writer: BufWriter<StdoutLock<'static>>,
    pub is_terminal: bool,
    has_begun: bool,
}

impl Output {
    pub fn new() -> Self {
        Self {
            writer: BufWriter::with_capacity(1 << 16, io::stdout().lock()),
            is_terminal: io::stdout().is_terminal(),
            has_begun: false,
        }
    }

    /// Prints a result as its JSON, or as the document made from it.
    pub fn result(
        &mut self,
        format: Format,
        result: &impl Serialize,
        document: impl FnOnce() -> Document,
    ) -> Result<()> {
        match format {
            Format::Json => report::write_json(self, result),
            _ => self.document(format, &document()),
        }
    }

    pub fn document(&mut self, format: Format, document: &Document) -> Result<()> {
        let is_styled = self.is_terminal && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        match format {
            Format::Markdown => report::write_markdown(self, document),
            Format::Html => report::html::write_document(self, "Findings", document),
            _ => report::write_terminal(self, document, is_styled),
        }
    }

    pub fn rows<Rows: Iterator<Item = Row>>(
        &mut self,
        format: Format,
        columns: &[&str],
        rows: Rows,
        table: impl FnOnce(Rows) -> Table,
    ) -> Result<()> {
        match format {
            Format::Json => report::rows::write_json(self, rows),
            Format::Jsonl => report::rows::write_jsonl(self, rows),
            Format::Csv => report::rows::write_csv(self, columns, rows),
            _ => {
                let mut document = Document::default();
                document.table(table(rows));
                self.document(format, &document)
            }
        }
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !std::mem::replace(&mut self.has_begun, true) {
            progress::finish();
        }
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}
